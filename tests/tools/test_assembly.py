"""The tools and middleware that the chat, Assistant and workflow agents share."""

import pytest

from harness import Assistant, ContextMiddleware, Message, Runner, RunSnapshot
from harness.middleware import AutoCompact, ClearToolResults, SlidingWindow
from harness.testing import ScriptedModel, call
from harness.tools import Toolkit, recall, runner_parts, tools_on_offer
from tests.support.conversations import Summaries, read


class Shorten(ContextMiddleware):
    def context(self, messages, ctx):
        return [m.with_text(m.text[:10]) if m.role == "tool" else m for m in messages]


def has_recall(model):
    return [recall.spec in prompt.tools for prompt in model.prompts]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [False, False, False]),
        ({"middleware": [SlidingWindow(1)]}, [False, False, True]),
        ({"middleware": [ClearToolResults(100)]}, [False, False, True]),
        ({"middleware": [AutoCompact(9_000, 0, Summaries())]}, [False, False, True]),
        ({"middleware": [SlidingWindow(tokens=3_000)]}, [False, True, True]),
        ({"middleware": [Shorten()]}, [False, True, True]),
        ({"max_result_chars": 500}, [False, True, True]),
    ],
    ids=["whole", "dropped", "cleared", "summarised", "clipped", "shortened", "cut"],
)
def test_recall_is_offered_once_something_is_out_of_view(tmp_path, options, expected):
    model = ScriptedModel([call("read", tokens=4_500), call("read", tokens=4_501), "Done"])
    assistant = Assistant(model, tmp_path, tools=[read], policy={"read": "allow"}, **options)
    assistant.run_sync("Go")
    assert has_recall(model) == expected


def test_instructions_in_place_of_a_system_message_hide_nothing(tmp_path):
    model = ScriptedModel("Done")
    (tmp_path / "AGENTS.md").write_text("Use tabs.")
    toolkit = Toolkit(tmp_path)
    runner = Runner(model, **runner_parts(toolkit))
    runner.run_turn_sync(RunSnapshot(), [Message.system("Be kind."), Message.user("Go")])
    first, _ = model.prompts[0].messages
    assert first.kind == "instructions" and first.text.startswith("Be kind.\n\n")
    assert first.text.endswith("Use tabs.")
    assert has_recall(model) == [False]


def test_a_plain_runner_always_offers_recall(tmp_path):
    model, toolkit = ScriptedModel(then="Done"), Toolkit(tmp_path)
    Runner(model, tools=[recall]).run_turn_sync(RunSnapshot(), "Go")
    Runner(model, tools=toolkit.tools, middleware=[toolkit]).run_turn_sync(RunSnapshot(), "Go")
    assert has_recall(model) == [True, True]
    assert "shell" not in {each.name for each in model.prompts[1].tools}


def test_only_chooses_among_the_built_in_tools(tmp_path):
    parts = runner_parts(Toolkit(tmp_path), tools=[read], only=lambda tool: tool.read_only)
    names = {each.name for each in parts["tools"]}
    assert {"read", "read_file", "calculator"} <= names and "write_file" not in names


def test_the_tools_on_offer_are_those_that_the_model_was_given(tmp_path):
    model, toolkit = (
        ScriptedModel(["One", call("load_skill", name="shell"), "Two"]),
        Toolkit(tmp_path),
    )
    runner = Runner(model, **runner_parts(toolkit, trimming=[SlidingWindow(1)]))
    snapshot = RunSnapshot()
    for text in ("Go", "On"):
        snapshot = runner.run_turn_sync(snapshot, text)
        listed = tools_on_offer(runner.tools, toolkit, snapshot)
        assert tuple(each.spec for each in listed) == model.prompts[-1].tools
