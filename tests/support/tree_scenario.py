"""A conversation to crash, with sub-agents two deep, approvals, compaction and growing state.

Each call has a label that follows from its place in the conversation, whatever was stored.
"""

import asyncio
from collections import Counter

from pydantic import BaseModel

from harness import ContextMiddleware, Runner, ToolContext, tool
from harness.core.tokens import Estimate
from harness.middleware import AutoCompact
from harness.testing import ScriptedModel, call
from tests.support.crash_scenarios import note

TURNS = 2


async def work(ctx, label):
    ctx.deps(label)
    await asyncio.sleep(0)
    return f"Result of {label}. " + "Lorem ipsum. " * 20


@tool
async def send(ctx: ToolContext, label: str) -> str:
    """Send a letter."""
    return await work(ctx, label)


@tool
async def pay(ctx: ToolContext, label: str) -> str:
    """Pay a bill."""
    return await work(ctx, label)


@tool(idempotent=True)
async def look(ctx: ToolContext, label: str) -> str:
    """Look something up."""
    return await work(ctx, label)


class Diary(ContextMiddleware):
    """Adds to a text at each request, which soon is stored as splices."""

    id = "diary"

    class State(BaseModel):
        """The text so far."""

        text: str = ""

    def context(self, messages, ctx):
        ctx.state.text += "Another request. " * 40
        return messages


def agent(names, helper=None, **options):
    """It answers each task by calling these tools, and its helper."""

    def reply(prompt):
        model.prompts.clear()
        last = prompt.messages[-1]
        if not prompt.tools:
            return "Errands were run."
        if last.role != "user" or not last.text.startswith("Errand"):
            return "All done."
        calls = [call(name.split()[0], label=f"{last.text}/{name}") for name in names]
        return [*calls, call("helper", task=f"{last.text}/helper")] if helper else calls

    model = ScriptedModel(then=reply)
    tools = [send, pay, look, *([helper.as_tool("helper", "Help.")] if helper else [])]
    return Runner(model, tools=tools, token_counter=Estimate(), **options)


def tree_runner():
    child = agent(["send", "pay refused"], agent(["pay"]))
    middleware = [Diary(), AutoCompact(max_tokens=700, keep_recent=2)]
    policy = {"pay": "ask", "*": "allow"}
    return agent(["send", "look", "pay"], child, middleware=middleware, policy=policy)


def finish(runner, session, checkpoint, ran):
    """Take the session from wherever it stands to the end. `ran(label)` hears of each tool run."""
    hooks = {"checkpoint": checkpoint, "deps": ran}
    while (snapshot := session.snapshot).status != "idle" or len(snapshot.turns) < TURNS:
        if snapshot.status == "idle":
            runner.run_turn_sync(snapshot, f"Errand {len(snapshot.turns)}", **hooks)
        else:
            answers = {each.id: "refused" not in each.args["label"] for each in snapshot.pending}
            runner.resume_sync(snapshot, answers, **hooks)
    return snapshot


def run_until_killed(pipe, store, id, log):
    """Notes each checkpoint and tool run in the log, and tells the pipe of each checkpoint."""

    def checkpoint(snapshot):
        session.checkpoint(snapshot)
        note(log, "acknowledged", snapshot.revision)
        pipe.send(False)

    with store.open(id) as session:
        finish(tree_runner(), session, checkpoint, lambda label: note(log, "ran", label))
    pipe.send(True)
    pipe.recv()


def calls_in(snapshot):
    """For each label in the tree: whether its call's start is stored, and its result or None."""
    found = {}
    for _, each in snapshot.walk():
        results = {message.tool_call_id: message for message in each.transcript}
        for made in (made for message in each.transcript for made in message.tool_calls):
            if label := made.args.get("label"):
                assert label not in found, f"{label} was asked for twice"
                started = made.id in each.calls and each.calls[made.id].started
                found[label] = started, results.get(made.id)
    return found


def check_crash(stored, runs):
    """Every tool that ran is on record. Gives the number of runs that each must stay at."""
    calls = calls_in(stored)
    for label in runs:
        assert any(calls.get(label, ())), f"{label} ran with no start on record"
    return {label: runs.count(label) for label, (_, result) in calls.items() if result}


def check_end(end, runs, crashes):
    """`crashes` has a pair for each: what was stored then, and what `check_crash` gave."""
    asked = [message.text for message in end.transcript if message.role == "user"]
    assert asked == [f"Errand {turn}" for turn in range(TURNS)]
    assert [(each.status, each.text) for _, each in end.walk()] == [("idle", "All done.")] * (
        1 + 2 * TURNS
    )
    assert any(request.purpose == "summary" for request in end.requests)
    times, agents = Counter(runs), dict(end.walk())
    for label, (_, result) in calls_in(end).items():
        assert times[label] <= 1 or result.name == "look", f"{label} ran twice"
        if "refused" in label:
            assert (result.outcome, times[label]) == ("denied", 0)
        else:
            assert times[label] if result.outcome == "ok" else "effect is unknown" in result.text
    for stored, finished in crashes:
        assert finished == {label: times[label] for label in finished}, "a finished call ran again"
        for path, each in stored.walk():
            assert agents[path].transcript[: len(each.transcript)] == each.transcript
