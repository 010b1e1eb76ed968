"""What every Store must do."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from harness import (
    ConfigError,
    Host,
    Image,
    Message,
    Reply,
    Runner,
    RunSnapshot,
    SessionBusyError,
    SessionError,
    SessionNotFoundError,
    Usage,
)
from harness.testing import ScriptedModel
from tests.support.servers import Call
from tests.support.stored_conversations import (
    changed,
    checkpoints_of,
    child,
    echo,
    hold,
    keep,
    paying,
    talk,
    texts,
)


@pytest.fixture
def store(any_store, uncached_loads):
    return any_store


def test_a_new_session_is_empty_and_stored_at_once(store):
    with store.open("a") as session:
        assert (session.id, session.snapshot) == ("a", RunSnapshot())
        assert store.load("a") == RunSnapshot()


def test_each_checkpoint_loads_as_it_was_given_while_the_writer_has_the_lock(store):
    with store.open("a") as session:
        for snapshot in checkpoints_of(paying([]), "one", "two"):
            session.checkpoint(snapshot)
            assert store.load("a") == session.snapshot == snapshot


@pytest.mark.anyio
async def test_with_and_async_with_both_work_in_a_loop(store):
    async with store.open("a") as session:
        await echo().run_turn(session.snapshot, "one", checkpoint=session.checkpoint)
    with store.open("a") as session:
        await session.checkpoint(await echo().run_turn(session.snapshot, "two"))
    assert texts(store.load("a")) == ["one", "Re: one", "two", "Re: two"]


def test_an_error_releases_the_lock_and_a_closed_session_takes_no_checkpoint(store):
    with pytest.raises(ZeroDivisionError), store.open("a") as session:
        raise ZeroDivisionError
    with pytest.raises(SessionError, match="not open"):
        session.checkpoint(RunSnapshot(metadata={"late": True}))
    assert talk(store, "a").metadata == {}


def test_a_second_writer_is_told_the_process_and_offered_a_fork(store):
    with child(hold, store, "a") as (process, pipe):
        pipe.recv()
        with pytest.raises(SessionBusyError, match=rf"(?s)process {process.pid}\b.*fork a a-2"):
            talk(store, "a")
        assert store.fork("a", "a-2").parent == "a"


def test_the_lock_dies_with_its_process(store):
    with child(hold, store, "a") as (_, pipe):
        pipe.recv()
    with store.open("a", wait=10) as session:
        assert session.snapshot == RunSnapshot()


@pytest.mark.parametrize("wait", [0, 0.05])
def test_a_second_writer_in_the_same_thread_is_refused_and_the_first_keeps_its_lock(store, wait):
    with store.open("a"):
        for _ in range(2):
            with pytest.raises(SessionBusyError), store.open("a", wait=wait):
                pass


def test_the_lock_is_not_tied_to_the_thread_that_took_it(store):
    with ThreadPoolExecutor(1) as thread:
        session = thread.submit(lambda: store.open("a").__enter__()).result()
    with pytest.raises(SessionBusyError):
        talk(store, "a")
    session.checkpoint(RunSnapshot(metadata={"n": 1}))
    session.__exit__(None, None, None)
    assert talk(store, "a").metadata == {"n": 1}


def test_waiting_threads_each_see_what_the_last_one_stored(store):
    def add_turn(number):
        with store.open("a", wait=60) as session:
            echo().run_turn_sync(session.snapshot, str(number), checkpoint=session.checkpoint)

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(add_turn, range(8)))
    assert sorted(texts(store.load("a"))[::2]) == list("01234567")


@pytest.mark.anyio
async def test_more_waiting_tasks_than_storage_threads_all_get_their_turn(store):
    async def count():
        async with store.open("a", wait=60) as session:
            n = session.snapshot.metadata.get("n", 0)
            await session.checkpoint(changed(session.snapshot, metadata={"n": n + 1}))

    await asyncio.gather(*(count() for _ in range(40)))
    assert store.load("a").metadata == {"n": 40}


@pytest.mark.anyio
@pytest.mark.parametrize("held", [False, True])
async def test_a_cancelled_open_leaves_no_lock(store, held):
    async with store.open("a" if held else "other"):
        session = store.open("a", wait=60)
        opening = asyncio.create_task(session.__aenter__())
        await asyncio.sleep(0)
        opening.cancel()
        await asyncio.wait([opening], timeout=30)
        assert opening.cancelled()
    assert talk(store, "a", "one").text == "Re: one"


@pytest.mark.anyio
async def test_checkpoints_under_way_are_stored_in_order_before_the_session_closes(store):
    snapshots = checkpoints_of(echo(), *"abcdefghij")
    with store.open("a") as session:
        writes = [session.checkpoint(snapshot) for snapshot in snapshots]
    await asyncio.gather(*writes)
    assert store.load("a") == snapshots[-1]


@pytest.mark.anyio
async def test_a_cancelled_checkpoint_is_stored_before_the_cancellation_goes_on(store):
    async with store.open("a") as session:
        asyncio.current_task().cancel()
        with pytest.raises(asyncio.CancelledError):
            await session.checkpoint(RunSnapshot(metadata={"text": "x" * 1_000_000}))
        asyncio.current_task().uncancel()
        assert "text" in session.snapshot.metadata


def test_checkpoints_from_many_threads_leave_a_sound_session(store):
    together = threading.Barrier(8)

    def write(name):
        together.wait()
        for n in range(5):
            session.checkpoint(RunSnapshot(metadata={name: n}))

    with store.open("a") as session, ThreadPoolExecutor(8) as threads:
        list(threads.map(write, "abcdefgh"))
    assert store.load("a") == session.snapshot


def test_every_stale_snapshot_is_refused_and_the_session_goes_on(store):
    snapshots = checkpoints_of(paying([]), "one", "two")
    with store.open("a") as session:
        for index, snapshot in enumerate(snapshots):
            session.checkpoint(snapshot)
            for stale in [RunSnapshot(), *snapshots[:index]]:
                with pytest.raises(SessionError, match="stale"):
                    session.checkpoint(stale)
    assert store.load("a") == snapshots[-1]


def test_resuming_a_stale_snapshot_cannot_run_a_started_call_again(store):
    before, started = [each for each in checkpoints_of(paying([]), "one") if each.open_calls]
    payments = []
    keep(store, "a", before, started)
    with store.open("a") as session, pytest.raises(SessionError, match="stale"):
        paying(payments).resume_sync(before, checkpoint=session.checkpoint)
    assert (payments, store.load("a")) == ([], started)


def test_a_turn_from_just_before_an_update_of_metadata_cannot_undo_it(store):
    stale = talk(store, "a", "one")
    keep(store, "a", changed(stale, metadata={"done": True}, revision=stale.revision + 1))
    with store.open("a") as session, pytest.raises(SessionError, match="stale"):
        echo().run_turn_sync(stale, "two", checkpoint=session.checkpoint)
    assert store.load("a").metadata == {"done": True}


def test_a_longer_snapshot_of_another_session_is_refused(store):
    ours = talk(store, "a", "one")
    with pytest.raises(SessionError, match="another session"):
        keep(store, "a", talk(store, "b", "uno", "dos"))
    assert store.load("a") == ours


@pytest.mark.parametrize(
    ("part", "change"),
    [
        ("transcript", {"text": "Never said"}),
        ("turns", {"stop_reason": None}),
        ("requests", {"outcome": "error"}),
    ],
)
def test_a_later_revision_that_rewrites_what_is_finished_is_refused(store, part, change):
    ours = talk(store, "a", "one")
    *earlier, last = getattr(ours, part)
    rewritten = {part: (*earlier, replace(last, **change)), "revision": ours.revision + 1}
    with pytest.raises(SessionError, match="doesn't descend"):
        keep(store, "a", changed(ours, **rewritten))
    assert store.load("a") == ours


def test_snapshots_that_went_through_json_still_descend(store):
    for snapshot in checkpoints_of(paying([]), "one", "two"):
        keep(store, "a", RunSnapshot.model_validate_json(snapshot.model_dump_json()))
        assert store.load("a") == snapshot


@pytest.mark.parametrize("stride", [2, 3, 5, 11, 100])
def test_one_checkpoint_may_hold_several_steps_or_turns(store, stride):
    snapshots = checkpoints_of(paying([]), "one", "two", "three", "four")
    for snapshot in [*snapshots[stride::stride], snapshots[-1]]:
        keep(store, "a", snapshot)
        assert store.load("a") == snapshot


def test_the_same_checkpoint_twice_adds_nothing(store):
    snapshot = talk(store, "a", "one")
    lines = list(store.read_journal("a"))
    keep(store, "a", snapshot, snapshot)
    assert list(store.read_journal("a")) == lines


def test_metadata_loads_with_its_types_and_order_after_any_change(store):
    values = [1, True, 1.0, None, [], [1], [1, 2], [True, 2, 3], [2], {}, {"a": 1, "b": {"c": [1]}}]
    values += [{"a": 1, "b": {"c": [1, 2]}}, {"b": {}, "a": 1}, {"z": 0, "a": 1}, {"a": 1}, 2**80]
    with store.open("a") as session:
        for value in values:
            session.checkpoint(RunSnapshot(metadata={"value": value}))
            assert repr(store.load("a").metadata) == repr({"value": value})


def test_metadata_changed_in_place_is_stored(store):
    with store.open("a") as session:
        for n in range(3):
            session.snapshot.metadata.setdefault("seen", []).append(n)
            session.checkpoint(session.snapshot)
    assert store.load("a").metadata == {"seen": [0, 1, 2]}


@pytest.mark.parametrize(
    "spoil",
    [
        lambda s: changed(s, metadata={"x": float("nan")}),
        lambda s: changed(s, metadata={"x": object()}),
        lambda s: changed(s, metadata={"x": 10**5000}),
        lambda s: changed(s, metadata=None),
        lambda s: changed(s, blobs={}),
        lambda s: changed(s, turns=(*s.turns[:-1], replace(s.turns[-1], key=5))),
        lambda s: echo().run_turn_sync(s, Message.user("", images=[Image("https://a.test", 5)])),
        lambda s: Runner(
            ScriptedModel([Reply(Message("assistant", "Hi"), Usage(0, None))])
        ).run_turn_sync(s, "Hi"),
    ],
)
def test_a_snapshot_that_would_not_load_is_refused_and_costs_nothing(store, spoil):
    good = checkpoints_of(echo(), "one")[-1]
    with store.open("a") as session:
        with pytest.raises(ConfigError, match="can't be stored"):
            session.checkpoint(spoil(good))
        session.checkpoint(good)
    assert store.load("a") == good


def test_half_an_emoji_and_a_nul_are_stored_and_the_next_request_is_valid(
    store, server, make_runner
):
    def read() -> str:
        """Read."""
        return "a\ud83d b\x00 c\u2028 d\r\n"

    server.reply(Call("read"))
    runner = make_runner(tools=[read])
    assert talk(store, "a", "Go \udc00\x00", runner=runner) == store.load("a")
    talk(store, "a", "More", runner=runner)
    assert server.requests[-1]["messages"][2]["content"] == "a\ufffd b\x00 c\u2028 d\r\n"


def test_keys_deps_and_tool_code_are_not_stored(store, server, make_runner):
    def look() -> str:
        """Look."""
        return "secret-code"[:0] + "seen"

    server.reply(Call("look"))
    with store.open("a") as session:
        make_runner(api_key="secret-key", tools=[look]).run_turn_sync(
            session.snapshot, "Go", checkpoint=session.checkpoint, deps="secret-deps"
        )
    stored = b"".join(store.read_journal("a"))
    assert b"seen" in stored
    assert b"secret" not in stored


def test_list_pages_through_the_ids_in_order(store):
    def ids(**options):
        return [info.id for info in store.list(**options)]

    assert ids() == []
    for id in ["b", "a_1", "a.2", "a", "ax1", "B2", "a-3"]:
        keep(store, id)
    assert ids() == ["B2", "a", "a-3", "a.2", "a_1", "ax1", "b"]
    assert ids(prefix="a_") == ["a_1"]
    assert ids(prefix="a", limit=2) == ["a", "a-3"]
    assert ids(prefix="a", limit=2, after="a-3") == ["a.2", "a_1"]
    assert ids(after="az") == ["b"]
    assert ids(after="b") == ids(limit=0) == []
    with pytest.raises(ConfigError, match="limit"):
        ids(limit=-1)


def test_list_agrees_with_every_checkpoint(store):
    text = 'Say\n"now":"9 idle" é'
    with store.open("a") as session:
        assert [(i.title, i.turns, i.status) for i in store.list()] == [("", 0, "idle")]
        session.checkpoint(RunSnapshot(metadata={"title": "no", "now": "7 idle"}))
        for snapshot in checkpoints_of(paying([]), text, "x" * 10_000):
            session.checkpoint(snapshot)
            (info,) = store.list()
            assert info.title == 'Say "now":"9 idle" é'
            assert (info.turns, info.status) == (len(snapshot.turns), snapshot.status)
    assert abs(datetime.now(UTC) - info.updated_at) < timedelta(hours=1)


def test_delete_removes_one_session_and_frees_its_name(store):
    talk(store, "a", "one")
    fork = store.fork("a", "b")
    store.delete("a")
    assert [info.id for info in store.list()] == ["b"]
    assert store.load("b") == fork
    assert talk(store, "a") == RunSnapshot()


def test_an_open_session_cannot_be_deleted(store):
    with store.open("a"), pytest.raises(SessionBusyError):
        store.delete("a")
    assert "a" in store


def test_a_missing_session_is_named_and_not_created(store):
    for action in (store.load, store.delete, lambda id: store.fork(id, "b")):
        with pytest.raises(SessionNotFoundError, match='"gone"'):
            action("gone")
    assert not store.list()


@pytest.mark.parametrize("id", ["a", "7", "v1.2", "a.jsonl", "me@x.test", "чат", "x" * 200])
def test_ordinary_names_are_ids(store, id):
    assert talk(store, id, "one") == store.load(id)
    assert [info.id for info in store.list()] == [id]


@pytest.mark.parametrize(
    "id", ["", "..", "../a", "/a", "a\\b", ".a", "-a", "a b", "a\n", "a\0", "é" * 101, None]
)
def test_other_names_are_refused_everywhere(store, id):
    keep(store, "a")
    forks = (lambda id: store.fork(id, "b"), lambda id: store.fork("a", id))
    for action in (store.open, store.load, store.delete, *forks):
        with pytest.raises(ConfigError, match="session's id"):
            action(id)


@pytest.mark.parametrize("is_new", [True, False])
def test_a_refused_first_message_leaves_no_session_that_was_not_there(any_store, is_new):
    if not is_new:
        with any_store.open("s"):
            pass
    with pytest.raises(ConfigError, match="needs a user message"):
        Host(Runner(ScriptedModel()), any_store).send_sync("s", Message.system("Be brief."))
    assert [info.id for info in any_store.list()] == ([] if is_new else ["s"])
