"""Claude's cache marks, by every route to it."""

import json
from contextlib import contextmanager

import pytest

from harness import Runner, RunSnapshot
from harness.middleware import RuntimeMetadata
from harness.models import model_named
from tests.support.servers import Call, ChatServer, Say
from tests.support.servers.dialects import LiteLLMProxyServer, OpenRouterServer
from tests.support.servers.messages import MessagesServer

ROUTES = {
    "anthropic/claude-sonnet-4-5": MessagesServer,
    "openrouter/anthropic/claude-sonnet-4.5": OpenRouterServer,
    "litellm/anthropic/claude-sonnet-4-5": MessagesServer,
    "claude-sonnet-4-5": LiteLLMProxyServer,
}


def clock():
    """The time."""
    return "noon"


@contextmanager
def running(name, server_class, middleware=(), **options):
    with server_class() as server:
        url = server.url.removesuffix("/v1") if name.startswith("litellm") else server.url
        model = model_named(name, base_url=url, api_key="key", **options)
        shaping = {"instructions": "Be brief", "middleware": middleware}
        with Runner(model, tools=[clock], max_retries=0, **shaping) as runner:
            yield server, runner


def marked(node):
    """The text of each block or message that has a mark."""
    if isinstance(node, list):
        return [text for each in node for text in marked(each)]
    if not isinstance(node, dict):
        return []
    if "cache_control" not in node:
        return marked([node.get(key) for key in ("system", "messages", "content")])
    content = node.get("text") or node["content"]
    return [content if isinstance(content, str) else content[0]["text"]]


@pytest.mark.parametrize("middleware", [[], [RuntimeMetadata()]], ids=["plain", "with the time"])
@pytest.mark.parametrize("name", ROUTES)
def test_marks_end_the_instructions_and_what_the_next_request_will_have(name, middleware):
    with running(name, ROUTES[name], middleware) as (server, runner):
        server.reply(Call("clock"), "Noon", "Yes")
        runner.run_turn_sync(runner.run_turn_sync(RunSnapshot(), "Time?"), "Sure?")
    assert not server.refusals
    assert list(map(marked, server.requests)) == [
        ["Be brief", "Time?"],
        ["Be brief", "Time?", "noon"],
        ["Be brief", "noon", "Sure?"],
    ]


@pytest.mark.parametrize("name", ROUTES)
def test_marks_can_be_turned_off(name):
    with running(name, ROUTES[name], extra={"cache_control": None}) as (server, runner):
        server.reply("Hello")
        runner.run_turn_sync(RunSnapshot(), "Hi")
    assert b"cache_control" not in server.bodies[0]


def test_other_models_get_no_marks():
    with running("openrouter/openai/gpt-4.1", OpenRouterServer) as (server, runner):
        runner.run_turn_sync(RunSnapshot(), "Hi")
    assert b"cache_control" not in server.bodies[0]


def test_a_gateway_that_refuses_marks_is_sent_them_once():
    with running("claude-sonnet-4-5", ChatServer) as (server, runner):
        snapshot = runner.run_turn_sync(runner.run_turn_sync(RunSnapshot(), "Hi"), "More")
    assert snapshot.text == "You said: More"
    assert [b"cache_control" in body for body in server.bodies] == [True, False, False]


def test_moving_marks_do_not_cost_bound_thinking_through_litellm():
    with running("litellm/anthropic/claude-sonnet-5-5", MessagesServer) as (server, runner):
        server.reply(*(Say(f"Answer {n}", reasoning=f"Thought {n}") for n in range(4)))
        snapshot = RunSnapshot()
        for _ in range(4):
            snapshot = runner.run_turn_sync(snapshot, "Hi")
    assert not server.refusals
    assert json.dumps(server.requests[-1]).count("Thought") == 3
