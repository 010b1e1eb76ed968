"""Calls that wait for a result from outside."""

import pytest

from harness import (
    Action,
    Assistant,
    ConfigError,
    EndTurn,
    FileStore,
    Host,
    Policy,
    ToolError,
    ToolResult,
    drive,
    tool,
)
from harness.sessions import with_results
from harness.testing import ScriptedModel, call
from harness.tools import ask_user
from tests.support.scripted_runs import EMPTY, Checkpoints, echo, reloaded, results, scripted, texts

pytestmark = pytest.mark.anyio


@tool(external=True)
def pick(question: str = "") -> str:
    """Ask the user."""
    raise AssertionError("The body of an external tool is never run.")


async def waiting_on(*calls, tools=(pick, echo), **options):
    runner = scripted(list(calls), then="Done.", tools=tools, **options)
    return runner, reloaded(await runner.run_turn(EMPTY, "Go"))


async def test_the_turn_waits_for_the_result_while_siblings_run():
    runner, waiting = await waiting_on(call("pick", question="Which?"), call("echo"))
    [asked] = waiting.pending
    assert (waiting.status, asked.kind, asked.path) == ("awaiting_result", "result", ())
    assert (asked.args, texts(results(waiting))) == ({"question": "Which?"}, ["echo"])
    assert await runner.resume(waiting) == waiting

    done = await runner.resume(waiting, results={asked.id: "blue"})
    assert (done.text, texts(results(done))) == ("Done.", ["echo", "blue"])


@pytest.mark.parametrize(
    ("value", "outcome", "text"),
    [
        ({"rgb": [0, 0, 255]}, "ok", '{"rgb":[0,0,255]}'),
        (None, "ok", "Done."),
        ("", "ok", ""),
        (ToolResult("blue", {"by": "Ann"}), "ok", "blue"),
        (EndTurn("blue"), "ok", "blue"),
        (ToolError("She left."), "error", "Error: She left."),
    ],
)
async def test_a_result_is_whatever_a_tool_may_give(value, outcome, text):
    runner, waiting = await waiting_on(call("pick"))
    done = await runner.resume(waiting, results={waiting.pending[0].id: value})
    assert [(each.outcome, each.text) for each in results(done)] == [(outcome, text)]
    assert done.text == ("blue" if isinstance(value, EndTurn) else "Done.")


async def test_a_long_result_is_cut_like_any_other():
    runner, waiting = await waiting_on(call("pick"), max_result_chars=300)
    [result] = results(await runner.resume(waiting, results={waiting.pending[0].id: "x" * 999}))
    assert (len(result.text) < 500, result.uncut) == (True, "x" * 999)


async def test_a_result_is_stored_first_and_the_first_stands():
    (runner, waiting), saved = await waiting_on(call("pick")), Checkpoints()
    id = waiting.pending[0].id
    await runner.resume(waiting, results={id: "blue"}, checkpoint=saved.save)
    for stored in [*map(reloaded, saved), with_results(waiting, {id: "blue"})]:
        assert texts(results(await runner.resume(stored, results={id: "red"}))) == ["blue"]
    assert texts(results(await runner.run_turn(reloaded(saved[0]), "Never mind"))) == ["blue"]


@pytest.mark.parametrize(
    ("answers", "words"),
    [
        ({"results": {"z": 1}}, "No call has the id z. Pending: call_1_0, call_1_1"),
        ({"results": {"call_1_1": 1}}, "It waits for approval"),
        ({"approvals": {"call_1_0": True}}, "waits for a result, not an approval"),
        ({"results": {"call_1_0": object()}}, "can't be the result of pick"),
        ({"results": ["blue"]}, "must be a dict by call id"),
    ],
)
async def test_a_wrong_answer_is_refused_and_nothing_is_stored(answers, words):
    runner, waiting = await waiting_on(call("pick"), call("echo"), policy=Policy(allow="pick"))
    assert waiting.status == "awaiting_approval"
    saved = Checkpoints()
    with pytest.raises(ConfigError, match=words):
        await runner.resume(waiting, **answers, checkpoint=saved.save)
    assert not saved


async def test_the_policy_is_asked_before_a_call_is_handed_out():
    _, denied = await waiting_on(call("pick"), policy=Policy(deny="pick"))
    assert (results(denied)[0].outcome, denied.pending) == ("denied", ())

    runner, waiting = await waiting_on(call("pick"), policy=Policy(ask="pick"))
    [asked], heard = waiting.pending, []
    approved = await runner.resume(waiting, {asked.id: True}, on_event=heard.append)
    assert (asked.kind, approved.pending[0].kind) == ("approval", "result")
    assert [each.call for each in heard if each.type == "result_requested"] == [*approved.pending]
    done = await runner.resume(approved, {asked.id: True}, results={asked.id: "blue"})
    assert (results(done)[0].text, results(done)[0].approval.allow) == ("blue", True)


async def test_a_call_that_runs_alone_does_not_overtake_one_that_waits():
    alone = tool(echo.function, parallel=False)
    runner, waiting = await waiting_on(call("pick"), call("echo"), tools=[pick, alone])
    assert not results(waiting)
    done = await runner.resume(waiting, results={waiting.pending[0].id: "blue"})
    assert texts(results(done)) == ["blue", "echo"]


async def test_a_new_message_closes_what_waits():
    runner, waiting = await waiting_on(call("pick"))
    moved_on = await runner.run_turn(waiting, "Never mind")
    late = await runner.resume(moved_on, results={waiting.pending[0].id: "blue"})
    assert (late, results(late)[0].outcome) == (moved_on, "error")
    assert "went on without its result" in results(late)[0].text


async def test_a_host_takes_the_answer_to_ask_user_and_an_agent_goes_on(tmp_path):
    class Twice:
        def decide(self, snapshot):
            return Action("Go", done=len(snapshot.turns) == 1)

    runner = scripted(call("ask_user", question="Which?"), then="Ok.", tools=[ask_user], policy={})
    host = Host(runner, FileStore(tmp_path))
    waiting = await host.drive("s", Twice())
    assert [each.status for each in FileStore(tmp_path).list()] == ["awaiting_result"]
    assert b'"version":2' in next(host.store.read_journal("s"))
    assert await drive(runner, Twice(), waiting) == waiting

    await host.resume("s", results={waiting.pending[0].id: "blue"})
    done = await host.drive("s", Twice())
    assert (len(done.turns), texts(results(done))) == (2, ["blue"])


async def test_an_assistant_takes_the_answer_to_its_question(tmp_path):
    model = ScriptedModel([call("ask_user", question="Which?")], then=lambda p: p.messages[-1].text)
    assistant = Assistant(model, tmp_path, tools=[ask_user], memory=False)
    assert await assistant.run("Paint it") == ""
    assert await assistant.resume(results={assistant.snapshot.pending[0].id: "blue"}) == "blue"


async def test_no_more_of_a_result_is_stored_than_of_a_tools(monkeypatch):
    monkeypatch.setattr("harness.core.loop.tool_execution.MAX_STORED_CHARS", 300)
    _, waiting = await waiting_on(call("pick"))
    [state] = with_results(waiting, {waiting.pending[0].id: "x" * 999}).calls.values()
    assert len(state.result.text) < 500
