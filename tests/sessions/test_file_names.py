"""The names that an id leaves on a disk: on one that ignores letter case, and after deletion."""

import errno
import fcntl
import os
import sys
from contextlib import nullcontext, suppress
from pathlib import Path

import pytest

from harness import FileStore, SessionBusyError, SessionError, SessionNotFoundError
from tests.support.stored_conversations import keep, talk, texts


@pytest.fixture
def ignoring_case(monkeypatch, tmp_path):
    """Makes the disk find a name in any letter case, and keep the one that it was made with."""

    def found(path):
        if isinstance(path, int) or not Path(path).is_relative_to(tmp_path):
            return path
        folder, name = os.path.split(path)
        with suppress(OSError):
            name = next((x for x in os.listdir(folder) if x.casefold() == name.casefold()), name)
        return os.path.join(folder, name)

    def finding(real):
        return lambda path, *args, **options: real(found(path), *args, **options)

    for name in ("open", "stat", "lstat", "unlink", "mkdir"):
        monkeypatch.setattr(os, name, finding(getattr(os, name)))
    monkeypatch.setattr(os, "replace", lambda old, new, real=os.replace: real(old, found(new)))


@pytest.mark.usefixtures("ignoring_case")
@pytest.mark.parametrize("ids", [("Ann", "ann", "ANN"), ("ann", "Ann", "aNN"), ("é", "É")])
def test_ids_that_differ_in_case_never_share_a_session(store, ids):
    for id in ids:
        assert id not in store
        with pytest.raises(SessionNotFoundError):
            store.load(id)
        talk(store, id, id)
    assert (store.dir / f"{ids[0]}.jsonl").name in os.listdir(store.dir)
    assert [(info.id, info.title) for info in store.list()] == [(id, id) for id in sorted(ids)]
    with store.open(ids[0]), store.open(ids[1]):
        pass
    store.delete(ids[0])
    assert ids[0] not in store
    for id in ids[1:]:
        assert texts(talk(FileStore(store.dir), id, "more"))[::2] == [id, "more"]


def test_on_a_disk_that_minds_case_each_file_has_its_sessions_id(store):
    for id in ("Ann", "ann"):
        keep(store, id)
    if not (store.dir / "ANN.jsonl").exists():
        assert sorted(path.stem for path in store.dir.glob("*.jsonl")) == ["Ann", "ann"]


def traces(store):
    return [str(path) for path in store.dir.rglob("*ann@*")]


@pytest.mark.parametrize("removed_by_hand", [False, True])
def test_deleting_leaves_no_file_with_the_id(store, removed_by_hand):
    talk(store, "ann@example.com", "one")
    path = store.dir / "ann@example.com.jsonl"
    path.write_bytes(path.read_bytes() + b'{"transcript":[{"te')
    talk(store, "ann@example.com", "two")
    (store.dir / ".locks" / "ann@example.com.draft").write_text("left by a crash")
    assert len(traces(store)) == 4
    if removed_by_hand:
        path.unlink()
    with pytest.raises(SessionNotFoundError) if removed_by_hand else nullcontext():
        store.delete("ann@example.com")
    assert traces(store) == []


def test_a_writer_that_locks_a_file_which_a_deletion_removed_keeps_no_false_lock(
    store, monkeypatch
):
    keep(store, "a")

    def delete_first(*args, real=fcntl.flock):
        monkeypatch.setattr(fcntl, "flock", real)
        store.delete("a")
        real(*args)

    monkeypatch.setattr(fcntl, "flock", delete_first)
    with store.open("a", wait=10), pytest.raises(SessionBusyError):
        store.open("a")


@pytest.mark.parametrize(
    ("failure", "is_stored"), [(0, True), (errno.ENOTSUP, True), (errno.EIO, False)]
)
def test_on_macos_a_checkpoint_waits_for_the_drive(store, monkeypatch, failure, is_stored):
    flushed = []

    def control(descriptor, command):
        flushed.append((command, os.fstat(descriptor).st_size))
        if failure:
            raise OSError(failure, os.strerror(failure))

    with store.open("a") as session, monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "darwin")
        patch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
        patch.setattr(fcntl, "fcntl", control)
        with suppress(SessionError):
            session.checkpoint(session.snapshot.revised(metadata={"n": 1}))
    assert store.load("a").revision == is_stored
    assert flushed[-1] == (51, (store.dir / "a.jsonl").stat().st_size)
