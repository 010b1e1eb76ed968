"""What a tool can do beyond giving a value: metadata, progress and ending the turn."""

import asyncio
import copy
import json
import threading

import pytest
from pydantic import BaseModel

from harness import EndTurn, FileStore, Host, OutputError, ToolContext, ToolError, Verdict, tool
from harness.sessions import salvage_session
from harness.testing import call
from tests.support.scripted_runs import (
    EMPTY,
    Checkpoints,
    echo,
    failed,
    reloaded,
    results,
    scripted,
)

pytestmark = pytest.mark.anyio


async def run_once(function, **options):
    runner = scripted(call("f"), "Done.", tools=[tool(function, name="f", description="F.")])
    return await runner.run_turn(EMPTY, "Go", **options)


async def test_metadata_is_stored_in_the_checkpoint_of_the_result():
    def f(ctx: ToolContext):
        ctx.update_metadata(cart=[*ctx.metadata["cart"], "tea"])
        return json.dumps(ctx.metadata)

    saved = Checkpoints()
    done = await run_once(f, metadata={"cart": ["milk"], "user": 7}, checkpoint=saved.save)
    assert (
        done.metadata == json.loads(results(done)[0].text) == {"cart": ["milk", "tea"], "user": 7}
    )
    assert all(("tea" in each.metadata["cart"]) == bool(results(each)) for each in saved)


def fails_afterwards(ctx: ToolContext):
    ctx.update_metadata(paid=True)
    raise ToolError("Declined.")


def stores_no_json(ctx: ToolContext):
    ctx.update_metadata(paid=True, by=object())


def assigns(ctx: ToolContext):
    ctx.metadata["paid"] = True


def appends(ctx: ToolContext):
    ctx.metadata["cart"].append("tea")


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (fails_afterwards, "Declined"),
        (stores_no_json, "can't be stored as JSON"),
        (assigns, "ctx.update_metadata"),
        (appends, "ctx.update_metadata"),
    ],
)
async def test_a_change_that_is_not_stored_is_an_error(function, words):
    done = await run_once(function, metadata={"cart": []})
    assert (done.metadata, results(done)[0].outcome) == ({"cart": []}, "error")
    assert words in results(done)[0].text


async def test_a_copy_of_the_metadata_can_be_changed():
    def f(ctx: ToolContext):
        mine = copy.deepcopy(ctx.metadata)
        mine["cart"].append("tea")
        ctx.update_metadata(**mine)

    assert (await run_once(f, metadata={"cart": []})).metadata == {"cart": ["tea"]}


async def test_a_guard_cannot_update_metadata():
    def guard(call, ctx):
        ctx.update_metadata(seen=True)
        return Verdict("allow")

    runner = scripted(call("echo"), "Done.", tools=[tool(echo.function, guard=guard)])
    done = await runner.run_turn(EMPTY, "Go")
    assert (done.metadata, results(done)[0].outcome) == ({}, "denied")


async def test_progress_is_heard_in_order_while_the_tool_runs():
    heard, first_heard = [], threading.Event()

    def f(ctx: ToolContext):
        ctx.progress("0")
        assert first_heard.wait(10)
        for number in range(1, 50):
            ctx.progress(str(number))

    async def hear(event):
        await asyncio.sleep(0)
        if event.type.startswith("tool_"):
            heard.append(getattr(event, "text", event.type))
        if event.type == "tool_progress":
            first_heard.set()

    assert results(await run_once(f, on_event=hear))[0].outcome == "ok"
    assert heard == ["tool_started", *map(str, range(50)), "tool_finished"]


@tool
async def end(value: str | dict = "Bye.") -> EndTurn:
    """End the turn."""
    return EndTurn(value)


async def test_a_tool_ends_the_turn_once_its_siblings_have_finished():
    calls = [call("end", value="First."), call("echo"), call("end", value="Second.")]
    runner, saved = scripted(calls, tools=[end, echo]), Checkpoints()
    done = await runner.run_turn(EMPTY, "Go", checkpoint=saved.save)
    for each in (done, reloaded(done), await runner.resume(reloaded(saved[-2]))):
        assert (each.text, each.turns[0].stop_reason) == ("First.", "tool")
        assert (each.answer_problem(), len(results(each)), len(each.requests)) == (None, 3, 1)

    after = await scripted("Hello.").run_turn(done, "Hi")
    assert (after.answer(0), after.text) == ("First.", "Hello.")


async def test_a_value_that_ends_a_typed_turn_must_be_of_its_type():
    class Total(BaseModel):
        total: int

    runner = scripted(call("end", value={"total": 3}), call("end"), tools=[end])
    assert (await runner.run_turn(EMPTY, "Go", output=Total)).output == Total(total=3)
    invalid = await failed(runner, error=OutputError, output=Total)
    assert (invalid.output, invalid.turns[0].stop_reason) == (None, "invalid_output")


async def test_calls_past_the_limit_wait_and_are_not_stored_as_started():
    saved = Checkpoints()
    calls = [call("echo", text=str(number)) for number in range(9)]
    runner = scripted(calls, "Done.", tools=[echo], max_parallel_calls=2)
    done = await runner.run_turn(EMPTY, "Go", checkpoint=saved.save)
    assert [each.outcome for each in results(done)] == ["ok"] * 9
    assert max(len(each.calls) for each in saved) == 2


async def test_a_listener_that_fails_on_progress_does_not_lose_the_result():
    def f(ctx: ToolContext):
        ctx.progress("Paying")
        return "Paid."

    def hear(event):
        if event.type == "tool_progress":
            raise OSError("The window was closed.")

    saved = Checkpoints()
    with pytest.raises(OSError, match="window"):
        await run_once(f, on_event=hear, checkpoint=saved.save)
    assert [each.text for each in results(saved[-1])] == ["Paid."]


def test_a_tool_can_be_tested_with_a_context_made_by_hand():
    ctx = ToolContext(None, {"cart": []}, call_id="c1")
    ctx.progress("Adding")
    ctx.update_metadata(cart=["tea"])
    assert ctx.metadata == {"cart": ["tea"]}


async def test_a_result_that_ends_the_turn_marks_the_session_at_once(tmp_path):
    """A version 1 reader that found the turn still open would ask the model to go on."""
    store, versions = FileStore(tmp_path), []

    def note(snapshot):
        versions.append(
            (len(results(snapshot)), json.loads(next(store.read_journal("s")))["version"])
        )

    await Host(scripted(call("end"), tools=[end]), store).send("s", "Go", checkpoint=note)
    assert set(versions) == {(0, 1), (1, 2)}


async def test_an_answer_from_a_tool_survives_a_salvage(tmp_path):
    store = FileStore(tmp_path)
    await Host(scripted(call("end"), tools=[end]), store).send("s", "Go")
    path = tmp_path / "s.jsonl"
    path.write_bytes(path.read_bytes().replace(b'"Go"', b'"No"'))
    salvage_session(store, "s", "copy")
    assert store.load("copy").text == "Bye."
