"""A store that keeps one session locked between a Host's turns."""

import errno
import os
import shutil
from contextlib import closing

import pytest

from harness import Host, Runner, SessionBusyError, SessionError
from harness.sessions import HeldStore
from harness.testing import ScriptedModel


@pytest.fixture
def held(store):
    with closing(HeldStore(store)) as held:
        yield held


def test_the_session_stays_locked_between_turns(held, store):
    host = Host(Runner(ScriptedModel(then="Hi")), held)
    held.hold("s")
    for _ in range(2):
        host.send_sync("s", "Hello")
        with pytest.raises(SessionBusyError):
            store.open("s")
    held.close()
    with store.open("s") as session:
        assert len(session.snapshot.turns) == 2


def test_the_session_goes_on_after_a_write_that_failed(held, monkeypatch):
    def full_disk(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    host = Host(Runner(ScriptedModel(then="Hi")), held)
    host.send_sync(held.hold("s"), "one")
    with monkeypatch.context() as patch, pytest.raises(SessionError):
        patch.setattr(os, "fsync", full_disk)
        host.send_sync("s", "two")
    assert host.send_sync("s", "three").text == "Hi"


def test_a_removed_file_that_could_not_be_put_back_at_first_comes_back_from_memory(held, store):
    host = Host(Runner(ScriptedModel(then="Hi")), held)
    host.send_sync(held.hold("s"), "one")
    shutil.rmtree(store.dir)
    store.dir.touch()
    for _ in range(2):
        with pytest.raises(SessionError):
            host.send_sync("s", "two")
    store.dir.unlink()
    host.send_sync("s", "three")
    assert [message.text for message in store.load("s").transcript][::2] == ["one", "three"]


def test_the_held_session_is_kept_if_the_next_cannot_be_had(held, store):
    held.hold("s")
    with store.open("taken"), pytest.raises(SessionBusyError):
        held.hold("taken")
    with pytest.raises(SessionBusyError):
        store.open("s")


def test_a_new_session_that_gets_no_message_is_removed(held, store):
    held.hold("unused")
    held.hold("next")
    assert "unused" not in store
