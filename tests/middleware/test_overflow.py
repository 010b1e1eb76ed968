"""A provider that says a request is too long."""

import pytest

from harness import ContextMiddleware, ContextOverflowError, Message, RunSnapshot
from harness.middleware import AutoCompact, SlidingWindow
from tests.support.conversations import Quarters, Summaries, filler, history, scripted, size

pytestmark = pytest.mark.anyio

POLICIES = [
    SlidingWindow(500),
    AutoCompact(summarizer=Summaries()),
    AutoCompact(50_000, summarizer=Summaries()),
]


def outcomes(snapshot):
    return [request.outcome for request in snapshot.requests]


@pytest.mark.parametrize("policy", POLICIES)
async def test_view_is_shrunk_and_sent_again_and_stays_small(server, make_runner, policy):
    server.window = 2_000
    server.reply("One.", "Two.")
    events, runner = [], make_runner(middleware=[policy])
    snapshot = await runner.run_turn(history(40, 100), "Now", on_event=events.append)
    snapshot = await runner.run_turn(snapshot, "More")
    assert (outcomes(snapshot), snapshot.text) == (["overflow", "ok", "ok"], "Two.")
    assert [each.type for each in events].count("retrying") == 1


@pytest.mark.parametrize("policy", POLICIES)
async def test_history_gives_way_to_a_request_that_nearly_fills_the_window(policy):
    def picky(prompt):
        return ContextOverflowError("Too long.") if size(prompt.messages) > 2_000 else "Done."

    snapshot = await scripted(policy, then=picky).run_turn(history(3, 80), filler(1_600))
    assert outcomes(snapshot) == ["overflow", "ok"]


async def test_without_middleware_the_session_is_intact_and_resumes_with_one(server, make_runner):
    server.window = 2_000
    server.reply("Done.")
    with pytest.raises(ContextOverflowError, match=r"intact.*AutoCompact") as caught:
        await make_runner().run_turn(history(40, 100), "Now")
    snapshot = caught.value.snapshot
    assert (outcomes(snapshot), snapshot.transcript[-1].text) == (["overflow"], "Now")
    assert (await make_runner(middleware=[SlidingWindow(4)]).resume(snapshot)).text == "Done."


@pytest.mark.parametrize("policy", POLICIES)
async def test_a_request_too_long_by_itself_is_not_sent_twice_and_ends_nothing(
    server, make_runner, policy
):
    server.window = 2_000
    server.reply("Done.")
    runner = make_runner(middleware=[policy], token_counter=Quarters())
    with pytest.raises(ContextOverflowError, match="shorten the message") as caught:
        await runner.run_turn(RunSnapshot(), filler(5_000))
    assert (outcomes(caught.value.snapshot), caught.value.window) == (["overflow"], 2_000)
    assert (await runner.run_turn(caught.value.snapshot, "Shorter")).text == "Done."


async def test_retries_are_bounded_and_each_has_a_lower_budget():
    class Shrinks(ContextMiddleware):
        def context(self, messages, ctx):
            seen.append((ctx.reason, ctx.budget))
            return [Message.user(filler(min(ctx.budget, 1_000)))]

    seen = []
    with pytest.raises(ContextOverflowError):
        await scripted(Shrinks(), then=ContextOverflowError("No.")).run_turn(RunSnapshot(), "Hi")
    reasons, budgets = zip(*seen, strict=True)
    assert reasons == ("request", *["overflow"] * 4)
    assert list(budgets) == sorted(set(budgets), reverse=True)


async def test_an_output_limit_that_fills_the_window_is_named_as_the_cause():
    runner = scripted(AutoCompact(), context_window=2_000)
    runner.model.settings = {"max_output_tokens": 2_000}
    with pytest.raises(ContextOverflowError, match="Lower --max-output-tokens"):
        await runner.run_turn(RunSnapshot(), "Hi")
