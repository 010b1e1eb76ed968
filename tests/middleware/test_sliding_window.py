import pytest

from harness import ConfigError, Message, RunSnapshot
from harness.middleware import AutoCompact, SlidingWindow
from harness.testing import call
from tests.support.conversations import (
    RULES,
    Summaries,
    cache_misses,
    filler,
    history,
    labels,
    read,
    scripted,
    sizes,
)

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize(
    ("window", "kept"),
    [
        (SlidingWindow(3), "a3 q4 a4"),
        (SlidingWindow(4, cut_to=0.5), "q4 a4"),
        (SlidingWindow(turns=2), "q3 a3 q4 a4"),
        (SlidingWindow(turns=2, cut_to=0.5), "q4 a4"),
        (SlidingWindow(turns=5), "q0 a0 q1 a1 q2 a2 q3 a3 q4 a4"),
        (SlidingWindow(tokens=550), "q4 a4"),
        (SlidingWindow(tokens=550, cut_to=1), "a2 q3 a3 q4 a4"),
    ],
)
async def test_window_holds_its_size_besides_the_instructions_and_the_request(window, kept):
    snapshot = await scripted(window).run_turn(history(5, 100), "Now")
    assert labels(snapshot.sent(0)) == ["Follow", *kept.split(), "Now"]


@pytest.mark.parametrize(("messages", "groups"), [(1, 1), (2, 1), (3, 1), (4, 2), (7, 2)])
async def test_a_cut_never_falls_among_parallel_results(messages, groups):
    three = [call("read", tokens=1)] * 3
    runner = scripted(SlidingWindow(messages), replies=[three] * 3, tools=[read])
    snapshot = await runner.run_turn(RunSnapshot(), [RULES, "Go"])
    assert labels(snapshot.sent(-1)) == ["Follow", "Go", *["call", "abc", "abc", "abc"] * groups]


@pytest.mark.parametrize(
    "window",
    [
        SlidingWindow(tokens=1_500),
        SlidingWindow(40, cut_to=0.5),
        SlidingWindow(turns=20, cut_to=0.5),
    ],
)
async def test_a_deep_cut_is_stored_and_seldom_moves(window):
    runner, snapshot = scripted(window), history(0)
    for n in range(60):
        snapshot = await runner.run_turn(snapshot, f"q{n} {filler(50)}")
    assert 2 <= cache_misses(runner) <= 4


async def test_a_wider_window_brings_messages_back():
    snapshot = await scripted(SlidingWindow(1)).run_turn(history(3), "Now")
    snapshot = await scripted(SlidingWindow(50)).run_turn(snapshot, "Again")
    assert snapshot.sent(-1) == list(snapshot.transcript[:-1])


async def test_a_message_window_also_keeps_within_the_models_window():
    runner = scripted(SlidingWindow(100), context_window=1_000)
    await runner.run_turn(history(20, 100), "Now")
    assert sizes(runner)[0] <= 750


async def test_turns_without_a_user_message_are_trimmed_too():
    runner = scripted(SlidingWindow(2), replies=[call("read", tokens=1)], tools=[read])
    snapshot = await runner.run_turn(RunSnapshot(), "Watch")
    for n in range(6):
        snapshot = await runner.run_turn(snapshot, Message.developer(f"tick{n}"))
    assert labels(snapshot.sent(-1)) == ["Watch", "tick4", "Done.", "tick5"]


async def test_results_are_still_seen_when_the_instructions_alone_pass_the_window():
    runner = scripted(SlidingWindow(tokens=500), replies=[call("read", tokens=100)], tools=[read])
    snapshot = await runner.run_turn(RunSnapshot(), [Message.system(filler(600)), "Go"])
    assert snapshot.sent(-1)[-1].text == filler(100)


@pytest.mark.parametrize("window", [SlidingWindow(tokens=700, cut_to=1), SlidingWindow(4)])
async def test_an_earlier_summary_stays_whole_and_takes_room_in_the_window(window):
    runner = scripted(AutoCompact(2_000, summarizer=Summaries(300), kept_share=0), window)
    snapshot = await runner.run_turn(history(10, 100), "Now")
    assert labels(snapshot.sent(0)) == ["Follow", "[Summary", "a8", "q9", "a9", "Now"]
    assert not any("truncated" in each.text for each in snapshot.sent(0))


@pytest.mark.parametrize(
    "settings", [{}, {"messages": 0}, {"messages": 2, "turns": 2}, {"tokens": 9, "cut_to": 2}]
)
def test_wrong_settings_are_refused(settings):
    with pytest.raises(ConfigError, match=r"at (least|most) 1"):
        SlidingWindow(**settings)
