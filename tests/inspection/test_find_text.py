import random

import pytest

from harness import ConfigError, ContextMiddleware, Runner, RunSnapshot
from harness.inspection import find_text
from harness.middleware import AutoCompact, ClearToolResults, SlidingWindow
from harness.testing import ScriptedModel, call
from tests.support.conversations import (
    filler,
    play,
    random_conversation,
    random_stack,
    read,
    scripted,
)


def fetch(padding: int) -> str:
    """Gives a record."""
    return f"{filler(padding)}the code is Zürich-7 {filler(padding)}"


def talk(runner, *texts, snapshot=None):
    snapshot = snapshot or RunSnapshot()
    for text in texts:
        snapshot = runner.run_turn_sync(snapshot, text)
    return snapshot


def story(snapshot, text):
    spans = find_text(snapshot, text).spans
    return [(s.first, s.last, s.held, s.reason, s.middleware, s.position) for s in spans]


def test_a_window_is_named_for_dropping_the_message_that_had_it():
    snapshot = talk(scripted(SlidingWindow(turns=1, id="w")), "Hi", "In Zürich", "a", "b", "c")
    assert story(snapshot, "ZURICH") == [
        (0, 0, False, "not_yet", None, None),
        (1, 2, True, "message", None, 2),
        (3, 4, False, "dropped", "w", 2),
    ]
    [source] = find_text(snapshot, "ZURICH").sources
    assert (source.position, source.role, source.excerpt.match) == (2, "user", "Zürich")


@pytest.mark.parametrize(
    ("summary", "last"),
    [
        ("Nothing.", (False, "summarised", "auto_compact", 0)),
        ("It is in Zurich.", (True, "summary", "auto_compact", None)),
    ],
)
def test_a_summary_either_keeps_it_or_is_named_for_losing_it(summary, last):
    runner = scripted(AutoCompact(2_000, summarizer=lambda messages: summary, kept_share=0))
    snapshot = talk(runner, "In Zürich", *[filler(400)] * 6)
    assert [each[2:] for each in story(snapshot, "zürich")] == [(True, "message", None, 0), last]


def test_a_cleared_result_is_told_from_one_that_was_cut_before_any_request():
    replies = [call("fetch", padding=300), *[call("read", tokens=600)] * 8]
    options = {"replies": replies, "tools": [fetch, read]}
    cleared = talk(scripted(ClearToolResults(2_000, id="clear"), **options), "Go")
    assert story(cleared, "zurich-7")[-1][2:] == (False, "cleared", "clear", 2)
    cut = talk(scripted(max_result_chars=1_000, **options), "Go")
    assert story(cut, "zurich-7")[1:] == [(1, 9, False, "cut", None, 2)]
    assert find_text(cut, "zurich-7").sources[0].cut


def test_instructions_tools_and_escaped_arguments_are_searched_too():
    replies = [call("read", tokens=1, note='say "hi"\nagain')]
    first = talk(scripted(instructions="Be brief.", replies=replies, tools=[read]), "Go")
    snapshot = talk(scripted(instructions="Be kind."), "On", snapshot=first)
    assert [each[2:5] for each in story(snapshot, "be brief")] == [
        (True, "instructions", "instructions"),
        (False, "withdrawn", "instructions"),
    ]
    assert story(snapshot, "text of that size")[0][:4] == (0, 1, True, "tools")
    assert story(snapshot, '"hi" again')[-1] == (1, 2, True, "message", None, 1)


@pytest.mark.anyio
@pytest.mark.parametrize("seed", range(10))
async def test_the_spans_agree_with_what_each_request_held(seed):
    rng = random.Random(seed)
    _, snapshot = await play(random_conversation(rng), random_stack(rng))
    turn_requests = [k for k, each in enumerate(snapshot.requests) if each.purpose == "turn"]
    for text in ("abc " * 150, "abc " * 900, "truncated", "done"):
        spans = [span for span in find_text(snapshot, text).spans if span.held]
        for k in turn_requests:
            texts = [t for m in snapshot.sent(k) for t in (m.text, *map(str, m.tool_calls))]
            held = any(text.strip() in each.lower() for each in texts)
            assert any(span.first <= k <= span.last for span in spans) == held


def test_a_blank_text_is_refused():
    with pytest.raises(ConfigError, match="no text to look for"):
        find_text(RunSnapshot(), " \n")


def test_hiding_here_and_there_and_a_later_summary_are_each_blamed_for_their_own():
    class HideNotes(ContextMiddleware):
        def context(self, messages, ctx):
            return [each for each in messages if not each.text.startswith("Note")]

    runner = scripted(HideNotes(), AutoCompact(600, summarizer=lambda messages: "Chat."))
    snapshot = talk(runner, *([f"Note {n}.", filler(100)] for n in range(20)))
    assert [span[3:5] for span in story(snapshot, "Note 3.")[1:]] == [("dropped", "HideNotes")]

    runner = scripted(HideNotes(), AutoCompact(2_000, summarizer=lambda _: "Chat.", kept_share=0))
    early = ([f"Note {n}.", f"Day {n}."] for n in range(10))
    snapshot = talk(runner, *early, *[filler(200)] * 30)
    assert story(snapshot, "Day 3.")[-1][3:5] == ("summarised", "auto_compact")


def test_a_redaction_at_the_start_of_a_result_is_an_edit():
    class Redact(ContextMiddleware):
        def context(self, messages, ctx):
            return [
                each.with_text(each.text.replace("the code is Zürich-7", "*")) for each in messages
            ]

    def report() -> str:
        """Gives a record."""
        return "the code is Zürich-7, and it opens the door of the shed behind the house"

    model = ScriptedModel([call("report"), "Done."])
    snapshot = talk(Runner(model, tools=[report], middleware=[Redact()]), "Go")
    assert story(snapshot, "Zürich-7")[-1][3:5] == ("edited", "Redact")
