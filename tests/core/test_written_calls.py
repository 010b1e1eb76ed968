"""A reply that is only a tool call written as text is never the answer."""

import pytest

from harness import ModelError, Runner, RunSnapshot
from harness.testing import ScriptedModel, call


def label(names: list[str]) -> str:
    return "+".join(names)


def run(*replies, tools=(label,), **options):
    runner = Runner(ScriptedModel(list(replies)), tools=tools)
    return runner.run_turn_sync(RunSnapshot(), "Go", **options)


AS_JSON = '{"name": "label", "arguments": {"names": ["a"]}}'
BAR = "\uff5c"


@pytest.mark.parametrize(
    "written",
    [
        AS_JSON,
        f"```json\n{AS_JSON}\n```",
        f"<tool_call>\n{AS_JSON}\n</tool_call>\n",
        f"[TOOL_CALLS][{AS_JSON}]",
        '[TOOL_CALLS]label[ARGS]{"names": []}',
        '<|python_tag|>{"type": "function", "name": "label", "parameters": {}}',
        "<function=label>\n<parameter=names>\n[]\n</parameter>\n</function>\n</tool_call>",
        "<tool_call>label\n<arg_key>names</arg_key><arg_value>[]</arg_value></tool_call>",
        '<minimax:tool_call><invoke name="label"></invoke></minimax:tool_call>',
        f'<{BAR}DSML{BAR}invoke name="label">\n</{BAR}DSML{BAR}invoke>',
        f"{AS_JSON}\n{AS_JSON}",
        '<|tool_call>call:label{names:["a"]}<tool_call|>',
        '[label(names=["a"])]',
        '```tool_code\nprint(default_api.label(names=["a"]))\n```',
        'label {"names": ["a"]}',
        "<|tool_call_begin|>functions.label:0<|tool_call_argument_begin|>{}<|tool_call_end|>",
    ],
)
def test_a_written_call_goes_back_to_the_model_and_is_not_run(written):
    events = []
    snapshot = run(written, call("label", names=["b"]), "Done", on_event=events.append)
    assert snapshot.text == "Done"
    assert "call to label as text" in snapshot.sent(1)[-1].text
    assert [each.text for each in snapshot.transcript if each.role == "tool"] == ["b"]
    assert sum(each.type == "retrying" for each in events) == 1


@pytest.mark.parametrize(
    "answer",
    [
        f"Qwen writes <tool_call>{AS_JSON}</tool_call>",
        f"<tool_call>{AS_JSON}</tool_call> is how Qwen writes it.",
        f"<tool_call>{AS_JSON.replace('label', 'labels')}</tool_call>",
        '<input name="label">',
        '{"name": "label"}',
        '```python\nlabel(names=["a"])\n```',
        "label (the tool)",
        f"{AS_JSON} is JSON (see above)",
        '{"name": "label", "description": "Adds labels", "parameters": {}}',
    ],
)
def test_an_answer_that_only_looks_like_a_call_stands(answer):
    assert run(answer).text == answer


def test_a_typed_answer_may_describe_a_call():
    assert run(AS_JSON, output=dict).output["name"] == "label"


def test_a_model_that_keeps_writing_calls_fails_with_a_turn_that_can_be_resumed():
    runner = Runner(ScriptedModel([AS_JSON] * 4 + ["Done"]), tools=[label])
    with pytest.raises(ModelError, match="3 times in a row") as caught:
        runner.run_turn_sync(RunSnapshot(), "Go")
    assert (len(caught.value.snapshot.requests), caught.value.snapshot.text) == (3, "")
    assert runner.resume_sync(caught.value.snapshot).text == "Done"
