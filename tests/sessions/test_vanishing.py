"""A session's file that another program removes, replaces or overwrites while it is open."""

import os
import shutil

import pytest

from harness import FileStore, SessionBusyError, SessionError
from tests.support.stored_conversations import echo, talk, texts


@pytest.fixture
def session(store):
    """Session "a", open after one turn."""
    with store.open("a") as session:
        say(session, "one")
        yield session


def say(session, text):
    return echo().run_turn_sync(session.snapshot, text, checkpoint=session.checkpoint)


def stored(store, id="a"):
    return FileStore(store.dir).load(id)


def set_aside(store):
    """The one copy that was set aside, as a session."""
    (copy,) = store.dir.glob(".aside/a/*")
    shutil.copy(copy, store.dir / "copy.jsonl")
    return stored(store, "copy")


REMOVALS = [
    pytest.param(os.unlink, id="removed"),
    pytest.param(lambda path: path.rename(path.with_suffix(".old")), id="moved"),
    pytest.param(lambda path: path.unlink() or path.touch(), id="made anew"),
    pytest.param(lambda path: shutil.rmtree(path.parent), id="folder removed"),
]


def test_a_draft_that_a_power_cut_left_as_a_second_name_does_not_empty_the_file(store, session):
    (store.dir / ".locks" / "a.draft").hardlink_to(path := store.dir / "a.jsonl")
    path.unlink()
    assert say(session, "two") == stored(store)


@pytest.mark.parametrize("remove", REMOVALS)
def test_a_removed_file_is_written_back_and_stays_locked(store, session, remove):
    before = (path := store.dir / "a.jsonl").read_bytes()
    remove(path)
    assert say(session, "two") == stored(store)
    assert path.read_bytes().startswith(before)
    with pytest.raises(SessionBusyError):
        store.open("a")


@pytest.mark.parametrize("remove", REMOVALS)
def test_a_removed_file_is_written_back_on_closing(store, session, remove):
    remove(store.dir / "a.jsonl")
    session.close()
    assert stored(store) == session.snapshot


def test_a_session_that_took_the_name_meanwhile_is_left_alone(store, session):
    shutil.rmtree(store.dir)
    other = talk(FileStore(store.dir), "a", "other")
    with pytest.raises(SessionError, match="replaced while open"):
        say(session, "two")
    session.close()
    assert (stored(store), texts(set_aside(store))) == (other, ["one", "Re: one"])


def test_a_file_that_was_replaced_after_the_last_checkpoint_is_set_aside(store, session):
    talk(store, "b", "other")
    os.replace(store.dir / "b.jsonl", store.dir / "a.jsonl")
    session.close()
    assert texts(set_aside(store)) == ["one", "Re: one"]


def test_an_emptied_file_is_written_back_from_memory(store, session):
    os.truncate(store.dir / "a.jsonl", 0)
    with pytest.raises(SessionError, match="written back"):
        say(session, "two")
    session.close()
    assert stored(store) == session.snapshot
    assert len(talk(store, "a", "three").turns) == 2


@pytest.mark.parametrize("change", [lambda data: data + b"{}\n", lambda data: data[:200]])
def test_an_overwritten_file_is_left_and_the_session_is_set_aside(store, session, change):
    path = store.dir / "a.jsonl"
    path.write_bytes(theirs := change(path.read_bytes()))
    with pytest.raises(SessionError, match=r"another program(.|\n)*sessions import"):
        say(session, "two")
    assert (path.read_bytes(), texts(set_aside(store))) == (theirs, ["one", "Re: one"])
