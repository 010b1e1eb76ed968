"""Pinned messages, which no built-in middleware drops, clears or clips."""

import json
import random

import pytest

from harness import ContextMiddleware, Message, RunSnapshot
from harness.middleware import AutoCompact, SlidingWindow, view_problem
from harness.testing import call
from tests.support.conversations import (
    Summaries,
    filler,
    play,
    random_conversation,
    random_stack,
    read,
    scripted,
    sizes,
)

pytestmark = pytest.mark.anyio


class PinAt(ContextMiddleware):
    def __init__(self, *positions):
        self.positions = positions

    def context(self, messages, ctx):
        return [each.pin() if each.position in self.positions else each for each in messages]


@pytest.mark.parametrize("seed", range(24))
async def test_any_stack_keeps_any_pinned_message_word_for_word_in_a_valid_view(seed):
    rng = random.Random(seed)
    conversation, pins = random_conversation(rng), rng.sample(range(16), 3)
    stack = [PinAt(*pins), *random_stack(rng)]
    runner, snapshot = await play(conversation, stack, context_window=2_500)
    replies = [each for each in snapshot.transcript if each.role == "assistant"]
    for prompt, reply in zip(runner.model.prompts, replies, strict=True):
        assert view_problem(prompt.messages) is None
        pinned = {snapshot.transcript[at].pin() for at in pins if at < reply.position}
        assert pinned <= set(prompt.messages)


@pytest.mark.parametrize(
    "middleware", [SlidingWindow(tokens=1_000), AutoCompact(1_000, summarizer=Summaries())]
)
async def test_a_pin_is_stored_with_its_message_and_counts_in_the_budget(store, middleware):
    contract = f"The contract. {filler(400)}"
    runner = scripted(middleware, replies=["Ok", call("read", tokens=3_000)], tools=[read])
    for message in [Message.user(contract).pin(), *(f"q{n} {filler(100)}" for n in range(12))]:
        async with type(store)(store.dir).open("chat") as session:
            await runner.run_turn(session.snapshot, message, checkpoint=session.checkpoint)
    for prompt in runner.model.prompts:
        assert [each.text for each in prompt.messages if "contract" in each.text] == [contract]
    assert max(sizes(runner)) <= 1_000


async def test_a_session_with_a_pin_is_marked_for_the_releases_that_would_drop_it(store):
    async with store.open("chat") as session:
        pinned = Message.user("Keep").pin()
        await scripted().run_turn(RunSnapshot(), pinned, checkpoint=session.checkpoint)
    assert json.loads(next(iter(store.read_journal("chat"))))["version"] == 2
