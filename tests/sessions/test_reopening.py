import copy
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import FileStore, Runner, SessionCorruptError, SessionExistsError, ToolResult
from harness.testing import ScriptedModel, call
from tests.support.stored_conversations import talk


def reopened(store, id):
    with store.open(id) as session:
        return session.snapshot


def test_a_session_that_was_just_closed_is_not_parsed_again(any_store):
    left = talk(any_store, "s", "one", "two")
    again = reopened(any_store, "s")
    assert again == any_store.load("s")
    assert again.transcript[0] is left.transcript[0]


def test_what_another_writer_did_meanwhile_is_seen(any_store):
    talk(any_store, "s", "one")
    other = copy.deepcopy(any_store)
    assert talk(other, "s", "two") == reopened(any_store, "s")
    other.delete("s")
    assert talk(other, "s", "uno", "dos") == reopened(any_store, "s")


def test_nothing_that_was_never_stored_comes_back(any_store):
    with any_store.open("s") as session:
        options = {"output": set[int], "metadata": {"a": [1]}, "checkpoint": session.checkpoint}
        left = Runner(ScriptedModel("[1]")).run_turn_sync(session.snapshot, "Go", **options)
    left.metadata["a"].append(2)
    again = reopened(any_store, "s")
    assert (left.output, again.output, again.metadata) == ({1}, [1], {"a": [1]})


def test_damage_since_the_last_opening_is_still_found(file_store):
    talk(file_store, "s", "one", "two")
    path = file_store.dir / "s.jsonl"
    path.write_bytes(path.read_bytes().replace(b"Re: one", b"Re: won"))
    with pytest.raises(SessionCorruptError):
        file_store.open("s")


def test_the_oldest_are_let_go_once_there_are_too_many_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr("harness.sessions.journal.cache.MAX_BYTES", 0)
    store = FileStore(tmp_path)
    first, *_, last = (talk(store, id, "x" * 20_000) for id in "abcd")
    assert reopened(store, "d").transcript[0] is last.transcript[0]
    assert reopened(store, "a").transcript[0] is not first.transcript[0]


def test_a_session_larger_than_the_limit_is_kept_beside_small_ones(tmp_path, monkeypatch):
    monkeypatch.setattr("harness.sessions.journal.cache.MAX_BYTES", 10_000)
    store = FileStore(tmp_path)
    large = talk(store, "large", "x" * 100_000)
    for id in "abcdef":
        talk(store, id, "x" * 2_000)
    assert reopened(store, "large").transcript[0] is large.transcript[0]


def test_loads_parse_a_session_once_even_when_they_come_together(any_store):
    talk(any_store, "s", *["word " * 50] * 20)
    cold = copy.deepcopy(any_store)
    with ThreadPoolExecutor(8) as threads:
        loaded = list(threads.map(cold.load, ["s"] * 16))
    assert len({id(each.transcript[0]) for each in loaded}) == 1
    assert reopened(cold, "s").transcript[0] is loaded[0].transcript[0]


def test_loads_beside_a_writer_give_checkpoints_and_do_not_disturb_it(any_store):
    runner, stored = Runner(ScriptedModel(then="ok")), {}
    with any_store.open("s") as session, ThreadPoolExecutor(4) as threads:
        stored[0], loads = session.snapshot, []

        async def checkpoint(snapshot):
            stored[snapshot.revision] = snapshot
            loads.extend(threads.submit(any_store.load, "s") for _ in range(3))
            await session.checkpoint(snapshot)

        for n in range(5):
            runner.run_turn_sync(session.snapshot, "Go", metadata={"n": n}, checkpoint=checkpoint)
    assert all(each.result() == stored[each.result().revision] for each in loads)
    assert any_store.load("s") == copy.deepcopy(any_store).load("s") == stored[max(stored)]


@pytest.mark.parametrize(
    "change",
    [
        lambda snapshot: snapshot.metadata["a"].append(2),
        lambda snapshot: snapshot.middleware_state.update(mine=1),
        lambda snapshot: snapshot.blobs.clear(),
        lambda snapshot: snapshot.transcript[-2].details.clear(),
        lambda snapshot: snapshot.requests[0].settings.update(temperature=1),
        lambda snapshot: Runner(ScriptedModel()).resume_sync(snapshot, output=set[int]),
    ],
)
def test_what_a_reader_does_to_its_snapshot_reaches_no_later_one(file_store, change):
    def look() -> ToolResult:
        """Look."""
        return ToolResult("seen", details={"rows": 3})

    runner = Runner(ScriptedModel([call("look")], then="[1]"), tools=[look])
    with file_store.open("s") as session:
        options = {"output": set[int], "metadata": {"a": [1]}, "checkpoint": session.checkpoint}
        runner.run_turn_sync(session.snapshot, "Go", **options)
    change(file_store.load("s"))
    for later in (file_store.load("s"), reopened(file_store, "s")):
        assert later == FileStore(file_store.dir).load("s")
        assert later.output == [1]


def test_a_taken_id_is_an_error_of_its_own(any_store):
    talk(any_store, "s", "one")
    with pytest.raises(SessionExistsError, match='already a session "s"'):
        any_store.fork("s", "s")
