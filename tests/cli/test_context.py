"""`harness sessions context` and /context."""

import json

import pytest

from harness import Runner
from harness.testing import ScriptedModel, call
from tests.support.stored_conversations import talk


@pytest.fixture
def context(command, store):
    return lambda *words: command("sessions", "context", "s", *words, "--session-dir", store.dir)


def test_the_chat_and_the_command_show_the_same_bars_drops_and_break(chat, context):
    flags = ["--session", "s", "--window", 2, "--skills", "none"]
    said = chat(["one", "two", "three", "four", "/context"], *flags).stdout
    shown = context().stdout
    assert said.endswith(shown)
    assert shown.startswith("Request 3 (of 0-3): turn 3, test-model, ok")
    for part in ("user         █", "dropped", "It broke because #", "The provider reported"):
        assert part in shown


def test_json_has_the_request_that_was_asked_for(chat, context):
    chat(["one", "two"], "--session", "s", "--skills", "none")
    data = json.loads(context("--request", 0, "--json").stdout)
    assert (data["request"], data["prefix"]) == (0, None)
    assert [each["message"]["text"] for each in data["messages"]] == ["one"]


def test_a_long_request_shows_its_ends_unless_all_is_asked_for(chat, context):
    chat([f"line {n}" for n in range(10)], "--session", "s", "--skills", "none")
    assert "… 7 more" in context().stdout and "line 4" not in context().stdout
    assert "line 4" in context("--all").stdout


def test_control_characters_in_a_message_are_spelled_out(chat, context):
    chat(["\x1b[2Jgone"], "--session", "s")
    assert "\\x1b[2Jgone" in context().stdout


def test_a_request_that_is_not_there_is_wrong_usage(chat, context):
    chat(["one"], "--session", "s")
    result = context("--request", 5)
    assert result.exit_code == 2 and "no request 5" in result.stderr


@pytest.mark.parametrize(
    ("line", "error"), [("/context", "no request yet"), ("/context --find", "no text")]
)
def test_the_chat_says_why_it_has_nothing_to_show(chat, line, error):
    assert error in chat([line]).stderr


@pytest.mark.parametrize("line", ["/context is 4711", '/context "4711"', "/context --find 4711"])
def test_both_say_which_requests_had_a_text_and_what_took_it_out(chat, context, line):
    flags = ["--session", "s", "--window", 2, "--skills", "none"]
    said = chat(["one", "It is 4711", "three", "four", line], *flags).stdout
    for shown in (said, context("--find", "4711").stdout):
        assert "The last request did not have it." in shown
        assert "Requests 1-2  yes  in #2" in shown
        assert "Request 3     no   sliding_window dropped #3" in shown
    assert "in no message" in context("--find", "4712").stdout
    assert json.loads(context("--find", "4711", "--json").stdout)["spans"][1]["held"]
    assert context("--find", "4711", "--request", 0).exit_code == 2


def test_wire_prints_the_body_that_the_server_got(chat, context, server):
    chat(["one", "two"], "--session", "s")
    assert json.loads(context("--wire", "--request", 0).stdout) == server.requests[0]
    assert "tools" in server.requests[0]


def test_a_sub_agents_requests_are_named_and_can_be_inspected(context, store):
    child = Runner(ScriptedModel(["Found"]), instructions="Dig.").as_tool("dig", "Digs.")
    lead = Runner(ScriptedModel([call("dig", task="Go"), "Done"]), tools=[child])
    talk(store, "s", "Hi", runner=lead)
    assert "--child with: call_1_0" in context().stdout
    assert "Dig." in context("--child", "call_1_0").stdout
    assert "in the instructions" in context("--child", "call_1_0", "--find", "dig.").stdout
    assert "These did: call_1_0" in context("--child", "other").stderr
