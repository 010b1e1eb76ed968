"""What is remembered between requests, to spare reading a long view, changes nothing."""

import random

import pytest

from harness import ContextMiddleware, Message, RunSnapshot
from harness.inspection import explain_request
from harness.middleware import AutoCompact, ClearToolResults, RuntimeMetadata
from harness.sessions import from_openai
from harness.testing import call
from tests.support.conversations import filler, read, scripted

pytestmark = pytest.mark.anyio


class Moody(ContextMiddleware):
    """Does to one message what the turn's deps say."""

    def context(self, messages, ctx):
        action, position = ctx.deps
        index = next(i for i, each in enumerate(messages) if each.position == position)
        chosen = messages[index]
        messages[index : index + 1] = {
            "keep": [chosen],
            "drop": [],
            "pin": [chosen.pin()],
            "edit": [chosen.with_text("Edited")],
            "add": [chosen, Message.user("Added")],
        }[action]
        return messages


def long_history():
    messages = []
    for n in range(80):
        function = {"name": "read", "arguments": "{}"}
        messages += [
            {"role": "user", "content": f"q{n}"},
            {"role": "assistant", "tool_calls": [{"id": f"c{n}", "function": function}]},
            {"role": "tool", "tool_call_id": f"c{n}", "content": filler(30)},
        ]
    return from_openai(messages)


async def record_of(seed, *, restarting):
    rng = random.Random(seed)
    stack = [Moody(), ClearToolResults(200), RuntimeMetadata({"os": "Linux"}, time=False)]
    rng.shuffle(stack)
    stack.append(AutoCompact(2_500, summarizer=lambda messages: "In short."))
    runner = scripted(*stack, replies=[call("read", tokens=30), "Done."] * 24, tools=[read])
    snapshot, mood = long_history(), ("keep", 0)
    for n in range(24):
        if rng.random() < 0.3:
            mood = rng.choice(["keep", "drop", "pin", "edit", "add"]), rng.choice([3, 237])
        if restarting:
            snapshot = RunSnapshot.model_validate_json(snapshot.model_dump_json())
        snapshot = await runner.run_turn(snapshot, f"Next {n}", deps=mood)
    return [
        (request.changes, [(m.middleware, m.message.text) for m in explain(snapshot, k)])
        for k, request in enumerate(snapshot.requests)
    ]


def explain(snapshot, k):
    return explain_request(snapshot, k).messages


@pytest.mark.parametrize("seed", range(8))
async def test_a_session_held_open_sends_and_records_what_one_that_restarts_does(seed):
    assert await record_of(seed, restarting=False) == await record_of(seed, restarting=True)
