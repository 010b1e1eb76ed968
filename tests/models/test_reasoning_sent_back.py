"""Reasoning goes back to the model that wrote it, in the form that it came in."""

import pytest

from harness import Runner, RunSnapshot
from harness.models import model_named
from tests.support.servers import Call, Raw, Say, dialects
from tests.support.servers.chat_completions import chunk
from tests.support.servers.messages import MessagesServer

CALL = {"index": 0, "id": "abcdefghi", "function": {"name": "clock", "arguments": "{}"}}
THINKING = {"type": "thinking", "thinking": [{"type": "text", "text": "My plan"}]}


def clock():
    """The time."""
    return "noon"


def turn(server, name, snapshot=None):
    with Runner(model_named(name, base_url=server.url), tools=[clock], max_retries=0) as runner:
        snapshot = runner.run_turn_sync(snapshot or RunSnapshot(), "Time?")
    assert not server.refusals
    return RunSnapshot.model_validate_json(snapshot.model_dump_json())


@pytest.mark.parametrize(
    ("name", "server_class", "thought"),
    [
        ("ollama/gpt-oss:20b", dialects.ReasoningFieldServer, {"reasoning": "My plan"}),
        ("groq/openai/gpt-oss-120b", dialects.GroqServer, {"reasoning": "My plan"}),
        ("qwen3", dialects.ReasoningFieldServer, {"reasoning": "My plan"}),
        ("mistral/mistral-small-latest", dialects.MistralServer, {"content": [THINKING]}),
        ("minimax-m2", dialects.TemplateServer, {"content": "<think>\nMy plan\n</think>\n\n"}),
    ],
)
def test_reasoning_goes_back_as_it_came_and_to_no_other_model(name, server_class, thought):
    with server_class() as server:
        server.reply(Raw([chunk(**thought), chunk("tool_calls", tool_calls=[CALL])]), "Noon")
        snapshot = turn(server, name, turn(server, name))
        turn(server, f"{name}-other", snapshot)
    _, in_the_loop, after_a_reload, for_another = server.requests
    assert thought.items() <= in_the_loop["messages"][1].items()
    assert after_a_reload["messages"][1] == in_the_loop["messages"][1]
    assert "My plan" not in str(for_another)
    assert snapshot.model_dump_json().count("My plan") == 1


def test_think_tags_of_a_finished_answer_stay_out(server):
    server.reply("<think>My plan</think>Noon")
    turn(server, "qwen3", turn(server, "qwen3"))
    assert server.requests[1]["messages"][1] == {"role": "assistant", "content": "Noon"}


def test_deepseek_gets_its_reasoning_through_litellm():
    with dialects.DeepSeekServer() as server:
        server.reply(Say(calls=[Call("clock")], reasoning="My plan"), "Noon")
        turn(server, "litellm/deepseek/deepseek-reasoner")
    assert server.requests[1]["messages"][1]["reasoning_content"] == "My plan"


class UnsignedServer(MessagesServer):
    """Serves open models through the Messages API, so it signs nothing."""

    def check_thinking(self, request):
        """Any thinking is taken."""

    def blocks(self, say, request):
        for block, deltas in super().blocks(say, request):
            yield block, [each for each in deltas if each["type"] != "signature_delta"]


def test_unsigned_thinking_goes_back_to_an_open_model_and_never_to_claude():
    with UnsignedServer() as server:
        server.reply(Say(calls=[Call("clock")], reasoning="My plan"), "Noon")
        turn(server, "anthropic/claude-haiku-4-5", turn(server, "anthropic/qwen3"))
    assert [b"My plan" in body for body in server.bodies] == [False, True, False]
