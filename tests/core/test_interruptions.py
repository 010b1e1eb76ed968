import asyncio
import threading

import pytest

from harness import ConfigError, ContextOverflowError, ModelError, ToolContext, tool
from harness.testing import call
from tests.support.scripted_runs import (
    EMPTY,
    Checkpoints,
    cancelled,
    echo,
    failed,
    results,
    scripted,
    texts,
)
from tests.support.servers import Say

pytestmark = pytest.mark.anyio


async def stopped_among_calls():
    """`echo` has finished, `hang` has started, and `later` has not. With the key of `hang`."""
    keys = []

    async def hang(ctx: ToolContext[None]):
        keys.append(ctx.key)
        await asyncio.Event().wait()

    tools = [hang, echo, tool(echo.function, name="later", parallel=False)]
    runner = scripted([call("hang"), call("echo"), call("later")], tools=tools)
    return await cancelled(runner, lambda event: event.type == "tool_finished"), keys[0]


async def test_the_start_of_a_call_is_stored_before_its_tool_runs():
    saved = Checkpoints()

    async def look(ctx: ToolContext[None]):
        return saved[-1].calls[ctx.call_id].key == ctx.key

    runner = scripted(call("look"), "Done", tools=[look])
    assert by_name(await runner.run_turn(EMPTY, "Go", checkpoint=saved.save)) == {"look": "true"}


async def test_a_request_is_stored_before_it_is_sent():
    saved = Checkpoints()
    runner = scripted(lambda prompt: " ".join(each.outcome for each in saved[-1].requests))
    assert (await runner.run_turn(EMPTY, "Go", checkpoint=saved.save)).text == "started"


def by_name(snapshot):
    return {result.name: result.text for result in results(snapshot)}


@pytest.mark.parametrize("idempotent", [False, True])
async def test_resume_runs_only_what_never_started_or_is_safe_to_repeat(idempotent):
    snapshot, key = await stopped_among_calls()

    def again(ctx: ToolContext[None]):
        return f"ran with {ctx.key}"

    tools = [tool(again, name=name, idempotent=idempotent) for name in ("hang", "echo", "later")]
    told = by_name(await scripted("Done", tools=tools).resume(snapshot))
    assert (snapshot.status, told["echo"]) == ("unfinished", "echo")
    assert told["later"].startswith("ran with")
    assert (f"ran with {key}" if idempotent else "effect is unknown") in told["hang"]


async def test_a_new_message_closes_open_calls_honestly():
    snapshot, _ = await stopped_among_calls()
    told = by_name(await scripted("Done").run_turn(snapshot, "Leave it"))
    assert "effect is unknown" in told["hang"]
    assert "was not run" in told["later"]


async def test_open_calls_stop_a_resume_without_their_tools_and_a_compaction():
    snapshot, _ = await stopped_among_calls()
    with pytest.raises(ConfigError, match="hang, later, which this agent lacks") as raised:
        await scripted("Done", tools=[echo]).resume(snapshot)
    assert raised.value.snapshot == snapshot
    with pytest.raises(ConfigError, match="Resume it"):
        await scripted().compact(snapshot)


async def test_a_turn_resumes_to_the_same_end_from_each_of_its_checkpoints():
    def reply(prompt):
        return "Done" if prompt.messages[-1].role == "tool" else [call("echo"), call("made_up")]

    runner, saved = (
        scripted(then=reply, tools=[tool(echo.function, idempotent=True)]),
        Checkpoints(),
    )
    whole = await runner.run_turn(EMPTY, "Go", checkpoint=saved.save)
    assert [each.revision for each in saved] == list(range(1, whole.revision + 1))
    for snapshot in saved:
        assert texts((await runner.resume(snapshot)).transcript) == texts(whole.transcript)


async def test_a_cancelled_answer_is_kept_as_interrupted_and_asked_for_again(server, make_runner):
    server.reply(Say("One two three", hold=threading.Event()), "In full")
    runner = make_runner()
    snapshot = await cancelled(runner, lambda event: event.type == "text_delta")
    assert (snapshot.transcript[-1].text, snapshot.transcript[-1].interrupted) == ("One t", True)
    assert (snapshot.text, snapshot.requests[0].outcome) == ("", "cancelled")
    resumed = await runner.resume(snapshot)
    assert (resumed.text, resumed.sent(-1)[-1].injected) == ("In full", True)


async def test_a_turn_cancelled_before_any_text_adds_no_message():
    runner = scripted()
    runner.model.reply = lambda *_: asyncio.Event().wait()
    snapshot = await cancelled(runner, lambda event: event.type == "request_started")
    assert (texts(snapshot.transcript), snapshot.requests[0].outcome) == (["Go"], "cancelled")


async def test_a_checkpoint_finishes_though_its_turn_is_cancelled_twice():
    entered, release, saved = asyncio.Event(), asyncio.Event(), []

    async def checkpoint(snapshot):
        entered.set()
        await release.wait()
        saved.append(snapshot)

    turn = asyncio.create_task(scripted("Hello").run_turn(EMPTY, "Hi", checkpoint=checkpoint))
    await entered.wait()
    for _ in range(2):
        turn.cancel()
        await asyncio.sleep(0)
    release.set()
    with pytest.raises(asyncio.CancelledError):
        await turn
    assert [texts(each.transcript) for each in saved] == [["Hi"]]


async def test_after_a_failed_checkpoint_nothing_more_is_stored_or_sent():
    attempts = []

    def checkpoint(snapshot):
        if results(snapshot):
            attempts.append(threading.current_thread())
            raise OSError("disk full")

    runner = scripted([call("echo")] * 3, "Done", tools=[echo])
    with pytest.raises(OSError, match="disk full"):
        await runner.run_turn(EMPTY, "Go", checkpoint=checkpoint)
    assert (len(attempts), len(runner.model.prompts)) == (1, 1)
    assert threading.current_thread() not in attempts


@pytest.mark.parametrize("kind", ["text_delta", "tool_started"])
async def test_a_listeners_error_comes_back_as_it_is(kind):
    runner = scripted(["Look", call("echo"), call("echo")], tools=[echo])
    with pytest.raises(ZeroDivisionError):
        await runner.run_turn(EMPTY, "Go", on_event=lambda event: event.type == kind and 1 / 0)


def busy(retry_after=0):
    return ModelError("busy", transient=True, retry_after=retry_after)


async def test_a_transient_failure_is_recorded_announced_and_retried():
    events = []
    snapshot = await scripted(busy(), busy(), "Up").run_turn(EMPTY, "Go", on_event=events.append)
    assert [(r.outcome, r.error) for r in snapshot.requests] == [("error", "busy")] * 2 + [
        ("ok", "")
    ]
    assert [event.reason for event in events if event.type == "retrying"] == ["busy", "busy"]
    assert texts(snapshot.transcript) == ["Go", "Up"]


async def test_a_turn_can_be_cancelled_while_it_backs_off():
    delays = []
    snapshot = await cancelled(
        scripted(busy(), busy(None), "Up"),
        lambda event: event.type == "retrying" and (delays.append(event.delay) or event.delay),
    )
    assert 0.75 <= delays[1] <= 1
    assert (snapshot.status, len(snapshot.requests)) == ("unfinished", 2)


@pytest.mark.parametrize(
    ("error", "outcomes"),
    [
        (busy(), ["error"] * 3),
        (busy(retry_after=3600), ["error"]),
        (ModelError("refused"), ["error"]),
        (KeyError("a bug in the model object"), ["error"]),
        (ContextOverflowError("too long", window=10), ["overflow"]),
    ],
)
async def test_a_lasting_failure_carries_the_last_checkpoint_which_resumes(error, outcomes):
    saved = Checkpoints()
    snapshot = await failed(scripted(then=error), checkpoint=saved.save)
    assert (snapshot, snapshot.status) == (saved[-1], "unfinished")
    assert [request.outcome for request in snapshot.requests] == outcomes
    assert texts((await scripted("Up").resume(snapshot)).transcript) == ["Go", "Up"]


async def test_a_request_cancelled_while_it_is_stored_is_recorded_as_cancelled():
    saved = []

    async def checkpoint(snapshot):
        saved.append(snapshot)
        if len(saved) == 2:
            turn.cancel()

    runner = scripted("Hi")
    turn = asyncio.create_task(runner.run_turn(EMPTY, "Go", checkpoint=checkpoint))
    with pytest.raises(asyncio.CancelledError):
        await turn
    assert [request.outcome for request in saved[-1].requests] == ["cancelled"]
