"""What is recorded is what is sent, in every API."""

import json

import pytest

from harness import ConfigError, MiddlewareError, ModelError, Runner, RunSnapshot
from harness.core.model import Prompt
from harness.core.requests import ToolSpec
from harness.middleware import ContextMiddleware
from harness.models import model_named
from harness.models.chat.request import encode_request
from tests.support.servers import ChatServer, Fail
from tests.support.servers.messages import MessagesServer
from tests.support.servers.openai_address import OpenAIServer
from tests.support.servers.responses import ResponsesServer

APIS = {
    "chat": ("gpt-4.1", ChatServer),
    "responses": ("responses/gpt-4.1", ResponsesServer),
    "anthropic": ("anthropic/claude-sonnet-4-5", MessagesServer),
    "litellm": ("litellm/openai/gpt-4.1", ChatServer),
}
NAMED_IN_CHAT = {"type": "function", "function": {"name": "refund"}}
NAMED = {"responses": {"type": "function", "name": "refund"}}
SEARCH = {"type": "web_search"}


def refund():
    """Refund the order."""


def look_up():
    """Look the order up."""


class Setting(ContextMiddleware):
    def __init__(self, settings):
        self.settings = settings

    def context(self, messages, ctx):
        ctx.request.settings.update(self.settings)
        return messages


class Api:
    def __init__(self, kind, name, server):
        self.kind, self.name, self.server = kind, name, server

    def sent(self, settings=(), tools=(look_up, refund), **options):
        """The request of a turn in which a middleware adds these settings."""
        model = model_named(self.name, base_url=self.server.url, **options)
        with Runner(model, tools=tools, middleware=[Setting(settings)], max_retries=0) as runner:
            runner.run_turn_sync(RunSnapshot(), "Hi")
        return self.server.requests[-1]


@pytest.fixture(params=APIS)
def api(request):
    name, server_class = APIS[request.param]
    with server_class() as server:
        yield Api(request.param, name, server)
    assert not server.refusals


def only(*kinds):
    return pytest.mark.parametrize("api", kinds, indirect=True)


@only("chat", "responses", "litellm")
@pytest.mark.parametrize("choice", ["auto", "none", "required", "refund"])
def test_a_tool_choice_is_sent_in_openais_terms(api, choice):
    expected = NAMED.get(api.kind, NAMED_IN_CHAT) if choice == "refund" else choice
    assert api.sent({"tool_choice": choice})["tool_choice"] == expected


@only("anthropic")
@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"tool_choice": "auto"}, {"type": "auto"}),
        ({"tool_choice": "required"}, {"type": "any"}),
        ({"tool_choice": "refund"}, {"type": "tool", "name": "refund"}),
        ({"tool_choice": "none", "parallel_tool_calls": False}, {"type": "none"}),
        ({"parallel_tool_calls": False}, {"type": "auto", "disable_parallel_tool_use": True}),
        ({"parallel_tool_calls": True}, None),
    ],
)
def test_a_tool_choice_is_sent_in_anthropics_terms(api, settings, expected):
    assert api.sent(settings).get("tool_choice") == expected


@only("anthropic")
def test_claude_with_a_thinking_budget_is_forced_with_its_thinking_off(api):
    forced = {"tool_choice": "required"}
    request = api.sent(forced, reasoning_effort="low")
    assert (request["tool_choice"], request.get("thinking")) == ({"type": "any"}, None)
    request = api.sent(forced | {"reasoning_effort": "none"}, reasoning_effort="low")
    assert (request["tool_choice"], request["thinking"]) == ({"type": "any"}, {"type": "disabled"})
    api.name = "anthropic/claude-sonnet-4-6"
    assert api.sent(forced, reasoning_effort="low")["thinking"]["type"] == "adaptive"


def test_llama_cpp_is_given_a_named_tool_alone_and_must_call_it():
    tools = (ToolSpec("look_up", "", {}), ToolSpec("refund", "", {}))
    settings = {"provider": "local", "model": "m", "tool_choice": "refund"}
    request = json.loads(encode_request(Prompt([], tools, settings)))
    assert [tool["function"]["name"] for tool in request["tools"]] == ["refund"]
    assert request["tool_choice"] == "required"
    assert b"tool" not in encode_request(Prompt([], tools, settings | {"tool_choice": "none"}))


def test_any_other_setting_is_a_field_and_beats_extra(api):
    extra = {"top_p": 0.9, "temperature": 0.9}
    request = api.sent({"top_p": 0.5, "temperature": 0}, extra=extra)
    assert (request["top_p"], request["temperature"]) == (0.5, 0)


@only("chat", "litellm")
def test_seed_and_parallel_tool_calls_are_sent(api):
    request = api.sent({"seed": 7, "parallel_tool_calls": False})
    assert (request["seed"], request["parallel_tool_calls"]) == (7, False)


def test_settings_of_none_are_unset(api):
    unset = dict.fromkeys(["temperature", "max_output_tokens", "extra", "top_p"])
    assert not api.sent(unset, temperature=1, extra={"top_p": 1}).keys() & {"temperature", "top_p"}


def test_fields_about_tools_are_left_out_of_a_request_with_no_tools(api):
    extra = {"tool_choice": "required", "parallel_tool_calls": False}
    assert not api.sent(tools=(), extra=extra).keys() & {"tools", *extra}


@only("chat")
@pytest.mark.parametrize("key", ["model", "provider", "endpoint"])
def test_a_middleware_is_told_how_to_change_the_model(api, key):
    with pytest.raises(MiddlewareError, match=r"ctx\.request\.model"):
        api.sent({key: "another"})
    assert not api.server.requests


def test_hosted_tools_are_added_to_the_runners(api):
    hosted = {"type": "web_search_20250305", "name": "web"} if api.kind == "anthropic" else SEARCH
    *own, last = api.sent(extra={"tools": [hosted]})["tools"]
    assert [tool.get("function", tool)["name"] for tool in own] == ["look_up", "refund"]
    assert last.items() >= hosted.items()
    assert len(api.sent(tools=(), extra={"tools": [hosted]})["tools"]) == 1


def test_an_extra_tool_cannot_take_the_name_of_one_of_the_runners(api):
    with pytest.raises(ConfigError, match="both have a tool called refund"):
        api.sent(extra={"tools": [NAMED.get(api.kind, NAMED_IN_CHAT)]})


@pytest.mark.parametrize("name", [name for name, _ in APIS.values()])
@pytest.mark.parametrize("field", ["model", "messages", "input", "system", "instructions", "tools"])
def test_extra_cannot_replace_what_is_recorded(server, name, field):
    with pytest.raises(ConfigError, match=f'"{field}"'):
        model_named(name, base_url=server.url, extra={field: None})


@pytest.mark.parametrize(
    "extra", [{"extra_body": {"messages": []}}, {"extra_body": {"tools": []}}, {"api_key": "k"}]
)
def test_litellms_own_arguments_cannot_either(extra):
    with pytest.raises(ConfigError, match="extra field"):
        model_named("litellm/openai/m", extra=extra)


@only("chat")
@pytest.mark.parametrize("settings", [{"messages": []}, {"extra": {"model": "m"}}, {"timeout": 1}])
def test_a_middlewares_settings_cannot_either(api, settings):
    with pytest.raises(ConfigError, match=r"extra field|no setting of a request"):
        api.sent(settings)
    assert not api.server.requests


class Delegating:
    name = "delegating"

    def __init__(self, model, settings):
        self.model, self.settings = model, settings

    async def reply(self, prompt, emit):
        return await self.model.reply(prompt, emit)


def delegated(model, settings, added=()):
    wrapper = Delegating(model, settings)
    with Runner(wrapper, tools=[refund], middleware=[Setting(added)], max_retries=0) as runner:
        return runner.run_turn_sync(RunSnapshot(), "Hi")


@pytest.mark.parametrize("whose", ["none", "labels", "another model's"])
def test_a_model_that_is_delegated_to_is_asked_for_as_itself(api, whose):
    another = model_named("other", base_url=api.server.url, max_output_tokens=9, extra={"n": 2})
    settings = {"none": {}, "labels": {"strategy": "cheapest"}}.get(whose, another.settings)
    model = model_named(api.name, base_url=api.server.url, max_output_tokens=77)
    delegated(model, settings, {"tool_choice": "refund", "temperature": 0.5, "top_p": 0.25})
    request = api.server.requests[0]
    assert request["model"] == api.name.rpartition("/")[2]
    assert (request["temperature"], request["top_p"]) == (0.5, 0.25)
    assert "refund" in str(request["tool_choice"])
    assert 77 in request.values()
    assert not request.keys() & {"n", "strategy"}


@only("anthropic")
def test_a_thinking_model_takes_no_temperature_from_another(api):
    another = model_named("other", base_url=api.server.url, temperature=0)
    delegated(
        model_named(api.name, base_url=api.server.url, reasoning_effort="low"), another.settings
    )
    assert "temperature" not in api.server.requests[0]


def test_a_model_that_is_delegated_to_prices_its_own_reply(server):
    assert delegated(model_named("ollama/qwen3", base_url=server.url), {}).usage.cost == 0


@only("anthropic")
def test_a_refused_tool_choice_comes_with_its_remedy(api):
    api.server.reply(Fail(400, "This tool_choice is unknown"))
    with pytest.raises(ModelError, match='Leave tool_choice at "auto"'):
        api.sent({"tool_choice": "required"})


@pytest.mark.parametrize(
    ("choice", "words"), [("required", "one of your tools"), ("refund", "the tool refund")]
)
def test_a_model_that_cannot_be_forced_is_asked_for_the_call_in_a_message(choice, words):
    with MessagesServer() as server:
        api = Api("anthropic", "anthropic/claude-sonnet-5-5", server)
        request = api.sent({"tool_choice": choice})
    assert (len(server.refusals), request["tool_choice"]) == (1, {"type": "auto"})
    assert server.last_user_text(request) == f"[Instruction] Reply with a call to {words}."


def test_a_model_that_is_delegated_to_follows_what_its_server_refused():
    with OpenAIServer() as server:
        assert delegated(model_named("gpt-5.6-sol", base_url=server.url), {}).text == "You said: Hi"
    assert server.apis == ["chat", "responses"]
