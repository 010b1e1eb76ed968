import asyncio
import secrets
from unittest.mock import AsyncMock, Mock

import pytest

from harness import (
    Action,
    Approval,
    ConfigError,
    File,
    FileStore,
    HarnessError,
    Host,
    Image,
    Message,
    ModelError,
    Policy,
    Rejected,
    Runner,
    SessionBusyError,
    SessionError,
    SessionNotFoundError,
    ToolContext,
)
from harness.sessions.journal.journal import Journal
from harness.testing import ScriptedModel, call
from harness.workers import JobCancelledError, PoolUnavailableError, Worker, WorkerClient
from tests.support.pdfs import pdf

pytestmark = pytest.mark.anyio


def echo(prompt):
    return prompt.messages[-1].text.upper()


def asked(snapshot):
    return [each.text for each in snapshot.transcript if each.role == "user"]


class Held:
    """A Runner whose first turn stays in a tool until it is let go."""

    def __init__(self):
        self.entered, self.let_go = asyncio.Event(), asyncio.Event()

        async def hold() -> str:
            self.entered.set()
            await self.let_go.wait()
            return "held"

        self.runner = Runner(ScriptedModel([call("hold")], then=echo), tools=[hold])


async def history_of(client, queue, id):
    return await (await client.connect()).get_workflow_handle(f"{queue}/{id}").fetch_history()


async def test_jobs_run_in_order_and_each_gives_its_own_answer(client, start_worker, store):
    held = Held()
    await start_worker(held.runner)
    await start_worker(held.runner)
    jobs = [await client.start_turn("s", text) for text in ("a", "b", "c")]
    await held.entered.wait()
    assert (await (await client.start_turn("other", "free")).result()).text == "FREE"
    with pytest.raises(SessionBusyError, match="3 unfinished"):
        await client.start_turn("s", "d", wait_in_line=False)
    held.let_go.set()
    assert [(await job.result()).text for job in reversed(jobs)] == ["C", "B", "HELD"]
    assert asked(store.load("s")) == ["a", "b", "c"]
    assert not await client.is_running("s")


async def test_messages_metadata_and_key_arrive_as_they_were_given(client, start_worker):
    await start_worker(Runner(ScriptedModel(["Once"])))
    picture = Image("data:image/png;base64,AAAA")
    messages = [Message.system("Be brief"), Message.user("汉\0\ud800", images=[picture])]
    for _ in range(2):
        job = await client.start_turn("s", messages, key="k", metadata={"n": 1})
        snapshot = await job.result()
    assert [each.text for each in snapshot.transcript] == ["Be brief", "汉\0\ufffd", "Once"]
    assert snapshot.transcript[1].images == (picture,) and snapshot.metadata == {"n": 1}


async def test_approved_tool_runs_with_the_workers_deps(client, start_worker):
    def pay(ctx: ToolContext[str]) -> str:
        return ctx.deps

    runner = Runner(ScriptedModel([call("pay")], then=echo), tools=[pay], policy=Policy())
    await start_worker(runner, deps=lambda id, caller: f"{id} {caller}")
    (pending,) = (await (await client.start_turn("s", "Pay")).result()).pending
    job = await client.start_resume("s", {pending.id: Approval(True, by="bo")}, caller="bo")
    snapshot = await job.result()
    assert snapshot.text == "S BO" and snapshot.transcript[2].approval.by == "bo"


async def test_agent_is_driven_by_name_and_its_transcript_stays_out_of_temporal(
    client, start_worker, queue
):
    class Counter:
        def decide(self, snapshot):
            return Action("x" * 1_000_000, done=len(snapshot.turns) == 2)

    await start_worker(Runner(ScriptedModel(then="Counted")), agents={"counter": Counter()})
    assert len((await (await client.start_drive("s", "counter")).result()).turns) == 3
    assert sum(each.ByteSize() for each in (await history_of(client, queue, "s")).events) < 5000
    with pytest.raises(ConfigError, match=r'no agent "other"\. It has: counter'):
        await (await client.start_drive("s", "other")).result()


async def test_history_stays_bounded_in_a_session_that_is_never_idle(
    client, start_worker, queue, monkeypatch
):
    monkeypatch.setattr("harness.workers.workflow.MAX_JOBS_A_RUN", most := 4)
    texts = [str(number) for number in range(most + 2)]
    may_answer = {text: asyncio.Event() for text in texts}

    class Waiting(ScriptedModel):
        async def reply(self, prompt, emit):
            await may_answer[prompt.messages[-1].text].wait()
            return await super().reply(prompt, emit)

    await start_worker(Runner(Waiting(then=echo)))
    job = await client.start_turn("s", texts[0])
    for number, text in enumerate(texts[1:], 1):
        starting = asyncio.create_task(client.start_turn("s", text))
        await asyncio.wait([starting], timeout=0.5 if number == most else None)
        may_answer[texts[number - 1]].set()
        await job.result()
        job = await starting
    may_answer[texts[-1]].set()
    assert asked(await job.result()) == texts
    events = (await history_of(client, queue, "s")).events
    assert sum(each.HasField("activity_task_scheduled_event_attributes") for each in events) <= 2


async def test_passing_failure_is_retried_without_a_second_message(client, start_worker):
    model = ScriptedModel([ModelError("Overloaded", transient=True), "Done"])
    await start_worker(Runner(model, max_retries=0))
    snapshot = await (await client.start_turn("s", "Go")).result()
    assert [each.text for each in snapshot.transcript] == ["Go", "Done"]


@pytest.mark.parametrize(("transient", "requests"), [(False, 1), (True, 2)])
async def test_failure_that_lasts_ends_the_job(client, start_worker, transient, requests):
    model = ScriptedModel(then=ModelError("No", status=499, transient=transient))
    await start_worker(Runner(model, max_retries=0), attempts=2)
    with pytest.raises(ModelError, match="No") as raised:
        await (await client.start_turn("s", "Go")).result()
    assert len(model.prompts) == requests
    assert raised.value.status == 499 and raised.value.snapshot.status == "unfinished"


async def test_a_workers_checks_reject_to_the_client_and_its_stream_hides_a_rejected_answer(
    client, start_worker, store
):
    def forbid(message, ctx):
        if "BAD" in message.text:
            raise Rejected("Not that.")

    model = ScriptedModel([ModelError("Down"), "BAD", "Good"])
    await start_worker(Runner(model, input_checks=[forbid], reply_checks=[forbid]))
    with pytest.raises(Rejected) as raised:
        await client.send("s", "BAD")
    assert (raised.value.reason, store.list()) == ("Not that.", [])
    report = File.from_bytes(pdf(), "a.pdf")
    with pytest.raises(ModelError):
        await client.send("s", Message.user("Read", files=[report]))
    *steps, last = [event async for event in client.stream_resume("s")]
    assert (last.snapshot.text, last.snapshot.transcript[0].files) == ("Good", (report,))
    assert "BAD" not in repr(steps)


async def test_attempts_that_get_somewhere_are_not_counted(client, start_worker):
    def step() -> None: ...

    failure = ModelError("Overloaded", transient=True)
    model = ScriptedModel([call("step"), failure, call("step"), failure, "Done"])
    await start_worker(Runner(model, tools=[step], max_retries=0), attempts=1)
    assert (await (await client.start_turn("s", "Go")).result()).text == "Done"


async def test_job_that_keeps_losing_its_worker_is_given_up(
    temporal_address, store, queue, client, start_worker
):
    was_asked = asyncio.Event()

    class Silent(ScriptedModel):
        async def reply(self, prompt, emit):
            was_asked.set()
            await asyncio.Event().wait()

    async with Worker(temporal_address, Runner(Silent()), store, queue=queue, grace=0):
        job = await client.start_turn("s", "Go")
        await was_asked.wait()
    await start_worker(Runner(ScriptedModel(["Too late"])), attempts=1)
    with pytest.raises(HarnessError, match="Workers died or froze"):
        await job.result()


async def test_applications_own_error_is_logged_and_not_sent(client, start_worker, caplog):
    await start_worker(Runner(ScriptedModel()), deps=lambda id, caller: {}["private"])
    with pytest.raises(HarnessError, match="failed with KeyError") as raised:
        await (await client.start_turn("s", "Go")).result()
    assert "private" in caplog.text and "private" not in str(raised.value)


async def test_cancel_stops_the_turn_and_drops_those_in_line(client, start_worker, store):
    held = Held()
    await start_worker(held.runner)
    assert not await client.cancel("s")
    jobs = [await client.start_turn("s", text) for text in ("a", "b")]
    await held.entered.wait()
    assert await client.cancel("s")
    async with store.open("s") as session:
        assert session.snapshot.status == "unfinished"
    for job in jobs:
        with pytest.raises(JobCancelledError):
            await job.result()
    snapshot = await (await client.start_resume("s")).result()
    assert asked(snapshot) == ["a"] and "EFFECT IS UNKNOWN" in snapshot.text


async def test_job_goes_on_when_its_caller_stops_waiting(client, start_worker):
    held = Held()
    await start_worker(held.runner)
    job = await client.start_turn("s", "a")
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(job.result(), 0.05)
    held.let_go.set()
    assert (await job.result()).text == "HELD"


async def test_client_with_another_store_is_told_so(
    temporal_address, queue, start_worker, tmp_path
):
    await start_worker(Runner(ScriptedModel(["Hi"])))
    client = WorkerClient(temporal_address, FileStore(tmp_path / "other"), queue=queue)
    with pytest.raises(SessionError, match="the same store"):
        await (await client.start_turn("s", "Hi")).result()


def test_bad_jobs_and_a_missing_pool_are_named(temporal_address, store, queue):
    client = WorkerClient(temporal_address, store, queue=queue, timeout=0.3)
    with pytest.raises(ConfigError, match="at most 1,900,000"):
        client.start_turn_sync("s", "x" * 2_000_000)
    with pytest.raises(ConfigError, match="empty"):
        client.start_turn_sync("s", " ")
    with pytest.raises(ConfigError, match="JSON"):
        client.start_turn_sync("s", "Hi", caller=object())
    with pytest.raises(SessionNotFoundError):
        client.start_resume_sync("s")
    with pytest.raises(PoolUnavailableError, match="Start one with: harness worker"):
        client.start_turn_sync("s", "Hi")


async def test_largest_message_gets_through(client, start_worker):
    await start_worker(Runner(ScriptedModel(["Read"])))
    assert (await (await client.start_turn("s", "word " * 379_000)).result()).text == "Read"


@pytest.mark.parametrize(("size", "count"), [(1_890_000, 4), (199_000, 8)])
async def test_large_jobs_that_wait_together_for_a_worker_all_run(
    client, start_worker, size, count
):
    async def send(number):
        return (await client.send("s", f"{number} " + secrets.token_hex(size // 2))).text

    sending = [asyncio.create_task(send(number)) for number in range(count)]
    while not await client.is_running("s"):
        await asyncio.sleep(0.05)
    await asyncio.wait(sending, timeout=0.5)  # Until the rest have reached Temporal too.
    await start_worker(Runner(ScriptedModel(then=lambda prompt: prompt.messages[-1].text[0])))
    assert await asyncio.gather(*sending) == [*map(str, range(count))]


async def test_a_large_job_whose_client_died_does_not_hold_up_the_line(
    client, start_worker, monkeypatch
):
    monkeypatch.setattr("harness.workers.workflow._DELIVERY_SECONDS", 0.1)
    monkeypatch.setattr(client, "_deliver", AsyncMock())
    await start_worker(Runner(ScriptedModel(then=echo)))
    lost = await client.start_turn("s", "word " * 100_000)
    assert asked(await client.send("s", "next")) == ["next"]
    with pytest.raises(SessionError, match="never reached"):
        await lost.result()


async def test_a_late_result_is_the_session_as_its_job_left_it_and_is_read_once(
    client, start_worker, store, monkeypatch
):
    runner = Runner(ScriptedModel(then=echo))
    await start_worker(runner)
    job = await client.start_turn("s", "a")
    on_time = await job.result()
    for _ in range(10):
        await Host(runner, store).send("s", "later")
    read = Mock(wraps=Journal.read)
    monkeypatch.setattr(Journal, "read", read)
    assert await job.result() == on_time
    assert read.call_count <= 2
