"""Finding sessions by age and folder without loading them."""

import os

import pytest

from harness.config import latest_id
from tests.support.stored_conversations import echo


def work_in(store, id, *folders, text="Hi"):
    with store.open(id) as session:
        for folder in folders:
            metadata = {"workspace": {"root": folder, "skills": None}} if folder else {"n": 1}
            echo().run_turn_sync(
                session.snapshot, text, checkpoint=session.checkpoint, metadata=metadata
            )


@pytest.mark.parametrize(
    "folders", [[None], ["/a"], [None, "/a"], ["/a", '/"é"'], ["/a", "/b", "/a"]]
)
def test_a_sessions_folder_is_that_of_its_last_turn(any_store, folders):
    work_in(any_store, "s", *folders, text='{"workspace":{"root":"/other","skills":null}}')
    assert [*any_store.newest_first()] == [(any_store.list()[0], folders[-1])]


def test_files_are_found_newest_first_whatever_their_size(store):
    for second, (id, folder, size) in enumerate(
        [("b", "/a", 9), ("c", "/b", 200_000), ("a", "/c", 9)]
    ):
        work_in(store, id, folder, text="x" * size)
        os.utime(store.dir / f"{id}.jsonl", (second, second))
    assert [(info.id, folder) for info, folder in store.newest_first()] == [
        ("a", "/c"),
        ("c", "/b"),
        ("b", "/a"),
    ]
    assert [latest_id(store, folder) for folder in ("/a", "/b", "/c")] == ["b", "c", "a"]


def test_the_latest_session_is_found_without_opening_older_files(store, monkeypatch):
    for id in ("old", "new"):
        work_in(store, id, "/a")
    os.utime(store.dir / "old.jsonl", (0, 0))
    opened, real = [], os.open
    monkeypatch.setattr(os, "open", lambda path, *rest: opened.append(path) or real(path, *rest))
    assert latest_id(store, "/a") == "new"
    assert {os.path.basename(path) for path in opened} == {"new.jsonl"}


def test_a_store_tells_a_forks_parent_and_whether_a_session_is_open(any_store):
    with any_store.open("a") as session:
        session.checkpoint(session.snapshot.revised(metadata={"note": '["set",["parent"],"x"]'}))
        assert (any_store.is_open("a"), any_store.is_open("b")) == (True, False)
    any_store.fork("a", "b")
    any_store.fork("b", "c")
    assert [any_store.parent_of(id) for id in "abcd"] == [None, "a", "b", None]
    assert not any_store.is_open("a")


def test_a_session_is_not_open_because_another_process_has_its_dead_writers_pid(file_store):
    with file_store.open("a"):
        [pid_file] = file_store.dir.glob(".locks/*.pid")
        pid = pid_file.read_text()
    pid_file.write_text(pid)
    assert not file_store.is_open("a")
