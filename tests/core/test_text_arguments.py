"""A list or object argument that arrives as JSON text is accepted."""

import json

import pytest
from pydantic import BaseModel

from harness import Runner, RunSnapshot, Tool, ToolCall, Verdict, tool
from harness.testing import ScriptedModel, call


def label(names: list[str]) -> str:
    return "+".join(names)


def run(*replies, tools=(label,)):
    runner = Runner(ScriptedModel(list(replies)), tools=tools)
    return runner.run_turn_sync(RunSnapshot(), "Go")


class Edit(BaseModel):
    lines: list[int]


def apply(edits: list[Edit] | None, note: str = "", either: list[int] | str = "") -> str:
    return repr(([each.lines for each in edits], note, either))


@pytest.mark.parametrize(
    "edits", ['[{"lines": [1]}]', ['{"lines": [1]}'], [{"lines": "[1]"}], '[{"lines": "[1]"}]']
)
def test_json_text_is_decoded_at_any_depth_but_not_where_text_is_allowed(edits):
    snapshot = run(call("apply", edits=edits, note="[2]", either="[3]"), "Done", tools=[apply])
    assert snapshot.transcript[2].text == "([[1]], '[2]', '[3]')"


@pytest.mark.parametrize(("names", "outcome"), [('["a"]', "ok"), ("[1]", "error"), ("[a", "error")])
def test_decoded_arguments_are_still_checked_against_a_schema(names, outcome):
    schema = {"properties": {"names": {"type": "array", "items": {"type": "string"}}}}
    tools = [Tool.from_schema("label", "", schema, label)]
    assert run(call("label", names=names), "Done", tools=tools).transcript[2].outcome == outcome


def test_a_guard_judges_the_arguments_that_the_tool_would_get():
    def guard(call, ctx):
        return Verdict("deny" if any(each == "root" for each in call.args["names"]) else "allow")

    snapshot = run(call("label", names='["root"]'), "Done", tools=[tool(label, guard=guard)])
    assert snapshot.transcript[2].outcome == "denied"


def test_a_person_is_asked_about_the_arguments_that_the_tool_would_get():
    model = ScriptedModel([[call("label", names='["a"]'), call("apply", edits=[])], "Done"])
    asking = tool(label, guard=lambda call, ctx: Verdict("ask"), parallel=False)
    runner = Runner(model, tools=[asking, apply])
    waiting = runner.run_turn_sync(RunSnapshot(), "Go")
    assert ([each.args for each in waiting.pending], len(waiting.transcript)) == (
        [{"names": ["a"]}],
        2,
    )
    done = runner.resume_sync(waiting, {waiting.pending[0].id: True})
    assert done.transcript[2].text == "a"
    assert done.transcript[1].tool_calls[0].args == {"names": '["a"]'}


def test_all_the_arguments_may_come_as_one_json_text():
    twice = ToolCall("a", "label", json.dumps('{"names": ["a", "b"]}'))
    assert run(twice, "Done").transcript[2].text == "a+b"
