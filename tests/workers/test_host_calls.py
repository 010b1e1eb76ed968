"""The calls that the workers' client shares with a Host."""

import asyncio
import threading

import pytest

from harness import (
    Action,
    ConfigError,
    Host,
    Image,
    IncompleteAnswerError,
    Message,
    Policy,
    Reply,
    Runner,
    SessionBusyError,
    SessionNotFoundError,
    ToolContext,
    ToolError,
    ToolResult,
    TurnCancelledError,
)
from harness.testing import ScriptedModel, call
from harness.tools import ask_user
from harness.workers import Worker, WorkerClient
from tests.support.live_server import Held
from tests.support.own_store import OwnStore

pytestmark = pytest.mark.anyio

SHOWN = [("call", "name"), ("message", "text"), ("result", "text"), ("request", "outcome")]


class OneTurn:
    def decide(self, snapshot):
        return Action("Go", done=True)


@pytest.fixture(params=["host", "workers"])
def front_for(request, store, client, start_worker):
    """Gives a Host, or the client of a worker that has the same Host."""

    async def start(runner):
        host = Host(runner, store, system="Be brief.")
        if request.param == "host":
            return host
        await start_worker(host, deps=lambda id, caller: caller)
        return client

    return start


async def test_a_turn_is_sent_approved_and_streamed(front_for):
    def pay(ctx: ToolContext[str]) -> str:
        return f"paid by {ctx.deps}"

    model = ScriptedModel([call("pay")], then=lambda prompt: prompt.messages[-1].text)
    front = await front_for(Runner(model, tools=[pay], policy=Policy()))
    waiting = await front.send("s", "Pay", key="k", metadata={"n": 1}, deps="ann")
    done = await front.resume("s", {waiting.pending[0].id: True}, deps="bo")
    assert (done.text, done.metadata, done.sent(1)[0].text) == ("paid by bo", {"n": 1}, "Be brief.")
    events = [event async for event in front.stream("s", "Thanks")]
    assert (events[-1].type, events[-1].snapshot.text) == ("turn_finished", "Thanks")
    with pytest.raises(SessionNotFoundError):
        await front.resume("mistyped")


async def test_a_sub_agents_calls_are_given_their_results(front_for):
    questions = [call("ask_user", question=text) for text in ("Colour?", "Size?", "Photo?")]
    child = Runner(ScriptedModel([questions, "Blue."]), tools=[ask_user])
    model = ScriptedModel(
        [call("helper", task="Ask")], then=lambda prompt: prompt.messages[-1].text
    )
    front = await front_for(Runner(model, tools=[child.as_tool("helper", "Help.")]))
    colour, size, photo = (each.id for each in (await front.send("s", "Paint")).pending)
    with pytest.raises(ConfigError, match="No call has the id"):
        await front.resume("s", results={"mistyped": 1})

    half = await front.resume("s", results={colour: ToolResult({"b": 255}, {"by": "Ann"})})
    assert (half.status, len(half.pending)) == ("awaiting_result", 2)
    picture = Image("https://example.com/a.png")
    done = await front.resume("s", results={size: ToolError("Unknown."), photo: picture})
    given = done.children["call_1_0"].transcript[2:5]
    assert [(each.name, each.outcome, each.text, each.images, each.details) for each in given] == [
        ("ask_user", "ok", '{"b":255}', (), {"by": "Ann"}),
        ("ask_user", "error", "Error: Unknown.", (), None),
        ("ask_user", "ok", "", (picture,), None),
    ]
    assert done.text == "Blue."


async def test_a_turn_outlives_its_reader_and_keeps_others_out_until_it_is_cancelled(front_for):
    held = Held(asyncio.Event(), asyncio.Event())
    front = await front_for(Runner(held))
    events = front.stream("s", "One")
    await anext(events)
    await events.aclose()
    await held.reached.wait()
    assert await front.is_running("s")
    with pytest.raises(SessionBusyError):
        await front.send("s", "Two", wait=0.3)
    assert await front.cancel("s")

    held.reached.clear()
    resuming = asyncio.create_task(front.resume("s"))
    await held.reached.wait()
    await front.cancel("s")
    with pytest.raises(TurnCancelledError) as raised:
        await resuming
    assert raised.value.snapshot.status == "unfinished"


async def test_an_option_that_no_worker_could_honour_is_an_error(client, store):
    for asked in (
        client.send("s", "Hi", output=int),
        anext(client.stream("s", "Hi", inbox=asyncio.Queue())),
        client.resume("s", key="k"),
        client.drive("s", "agent", metadata={}),
    ):
        with pytest.raises(ConfigError, match="There is no option"):
            await asked
    with pytest.raises(ConfigError, match="only one"):
        await client.send("s", "Hi", deps=1, caller=2)
    assert store.list() == []


async def test_a_driven_agent_has_the_hosts_instructions(client, start_worker, store):
    host = Host(Runner(ScriptedModel(["Gone"])), store, system="Be brief.")
    await start_worker(host, agents={"one": OneTurn()})
    assert [each.text for each in (await client.drive("s", "one")).sent(0)] == ["Be brief.", "Go"]


async def test_a_cut_answer_keeps_its_text_after_a_later_job(client, start_worker):
    cut = Reply(Message("assistant", "Half an ans"), finish="length")
    await start_worker(Runner(ScriptedModel([cut, "Later"])), agents={"one": OneTurn()})
    job = await client.start_drive("s", "one")
    await client.send("s", "Next")
    with pytest.raises(IncompleteAnswerError) as raised:
        await job.result()
    assert (raised.value.text, raised.value.problem) == ("Half an ans", "cut")


async def test_the_documented_store_is_enough_even_after_a_later_job(
    temporal_address, store, queue
):
    own = OwnStore(store)
    client = WorkerClient(temporal_address, own, queue=queue)
    async with Worker(temporal_address, Runner(ScriptedModel(["A", "B"])), own, queue=queue):
        first = await client.start_turn("s", "a")
        assert (await client.send("s", "b")).text == (await client.resume("s")).text == "B"
        snapshot = await first.result()
    assert (snapshot.text, len(snapshot.requests)) == ("A", 1)


async def test_each_call_has_a_blocking_twin(client, start_worker):
    await start_worker(Runner(ScriptedModel(["A", "B", "C"])), agents={"one": OneTurn()})

    def blocking():
        return [
            client.send_sync("s", "a").text,
            [*client.stream_sync("s", "b")][-1].snapshot.text,
            client.drive_sync("s", "one").text,
            client.resume_sync("s").text,
            client.cancel_sync("other"),
            client.is_running_sync("other"),
        ]

    assert await asyncio.to_thread(blocking) == ["A", "B", "C", "C", False, False]


async def test_a_blocking_call_runs_its_plain_listener_on_the_callers_thread(front_for):
    front, threads = await front_for(Runner(ScriptedModel(then="Hi"))), set()

    def blocking():
        front.send_sync("s", "a", on_event=lambda event: threads.add(threading.current_thread()))
        return threading.current_thread()

    assert {await asyncio.to_thread(blocking)} == threads


async def test_a_listener_hears_the_stored_steps_that_a_hosts_would(client, start_worker, store):
    def pay() -> str:
        return "Paid"

    async def heard_from(front, id):
        events = []
        waiting = await front.send(id, "Pay", on_event=events.append)
        approved = {waiting.pending[0].id: True}
        waiting = await front.resume(id, approved, on_event=events.append)
        await front.resume(id, results={waiting.pending[0].id: "Blue"}, on_event=events.append)
        await front.send(id, "Thanks", on_event=events.append)
        return [
            (each.type, *(getattr(getattr(each, part, None), name, None) for part, name in SHOWN))
            for each in events
            if each.type not in ("notice", "text_delta")
        ]

    def runner():
        script = [call("pay"), [call("ask_user", question="Colour?"), call("unknown")], "Done"]
        model = ScriptedModel(script, then="Welcome")
        return Runner(model, tools=[pay, ask_user], policy={"pay": "ask", "*": "allow"})

    await start_worker(runner())
    assert await heard_from(client, "far") == await heard_from(Host(runner(), store), "near")


@pytest.mark.parametrize("kind", [lambda store: store, OwnStore], ids=["journal", "own"])
async def test_a_stream_has_its_own_turns_steps_while_they_happen(
    temporal_address, store, queue, kind
):
    in_line, heard = asyncio.Event(), asyncio.Event()

    async def hold(first: bool) -> str:
        await (in_line if first else heard).wait()
        return "Held"

    script = [call("hold", first=True), "One", call("hold", first=False), "Two"]
    client, types = WorkerClient(temporal_address, kind(store), queue=queue), []
    runner = Runner(ScriptedModel(script), tools=[hold])
    async with Worker(temporal_address, runner, store, queue=queue, grace=0), asyncio.timeout(20):
        await client.start_turn("s", "Ahead")
        async for event in client.stream("s", "Mine"):
            in_line.set()
            types.append(event.type)
            if event.type == "tool_started":
                heard.set()
    request = ["request_started", "request_finished"]
    tool = ["tool_started", "tool_finished"]
    assert types == ["notice", "turn_started", *request, *tool, *request, "turn_finished"]
