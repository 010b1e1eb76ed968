"""Which of OpenAI's two APIs a name with no prefix goes to."""

from dataclasses import replace

import pytest

from harness import Runner, RunSnapshot
from harness.models import model_named
from harness.models.providers import PROVIDERS
from harness.models.responses.routing import is_at_openai
from tests.support.servers import Call, Fail, Say
from tests.support.servers.openai_address import OpenAIServer


@pytest.fixture
def gateway():
    with OpenAIServer() as server:
        yield server


@pytest.fixture
def openai(gateway, monkeypatch):
    """The same server, standing at OpenAI's own address."""
    monkeypatch.setitem(PROVIDERS, "openai", replace(PROVIDERS["openai"], base_url=gateway.url))
    return gateway


def clock():
    """The time."""
    return "noon"


def turn(server, name, snapshot=None, **options):
    model = model_named(name, base_url=server.url, api_key="key", **options)
    with Runner(model, tools=[clock], max_retries=0) as runner:
        snapshot = runner.run_turn_sync(snapshot or RunSnapshot(), "Hi")
    return RunSnapshot.model_validate_json(snapshot.model_dump_json())


@pytest.mark.parametrize(
    ("name", "api"),
    [
        *((name, "responses") for name in ("gpt-5.6-sol", "openai/gpt-6.2-astra", "o3", "gpt-5")),
        *((name, "chat") for name in ("gpt-4.1", "gpt-5-chat-latest", "gpt-5-search-api")),
    ],
)
def test_at_openai_a_model_that_reasons_goes_to_responses_by_its_name(openai, name, api):
    assert turn(openai, name).text == "You said: Hi"
    assert openai.apis == [api]


@pytest.mark.parametrize(
    ("host", "is_openai"),
    [("api.openai.com", True), ("eu.api.openai.com", True), ("notapi.openai.com", False)],
)
def test_openais_regional_addresses_are_its_own(host, is_openai):
    assert is_at_openai({"endpoint": f"https://{host}/v1"}) is is_openai


@pytest.mark.parametrize("name", ["gpt-5.6-sol", "compatible/gpt-5.6-sol"])
def test_elsewhere_one_refusal_moves_the_session_to_responses_for_good(gateway, name):
    gateway.reply(Say(calls=[Call("clock")], reasoning="Look"), "Noon")
    snapshot = turn(gateway, name, turn(gateway, name))
    assert gateway.apis == ["chat", "responses", "responses", "responses"]
    assert [(each.outcome, each.settings.get("api")) for each in snapshot.requests[:2]] == [
        ("error", None),
        ("ok", "responses"),
    ]
    turn(gateway, name, snapshot, reasoning_effort="none")
    assert gateway.apis[-1] == "chat"


def test_a_model_that_only_responses_serves_is_asked_there(gateway):
    only = "This model is only supported in v1/responses and not in v1/chat/completions."
    gateway.reply(Fail(404, only))
    assert turn(gateway, "o3-pro").text == "You said: Hi"
    assert gateway.apis == ["chat", "responses"]


def test_a_session_begun_in_chat_completions_goes_on_in_responses(openai):
    openai.reply(Call("clock"), "Noon")
    snapshot = turn(openai, "gpt-5.4-mini", extra={"seed": 1})
    assert turn(openai, "gpt-5.4-mini", snapshot).text == "You said: Hi"
    assert (openai.apis, openai.refusals) == (["chat", "chat", "responses"], [])
    assert openai.requests[-1]["input"][2]["output"] == "noon"


def test_fields_written_for_chat_completions_go_under_their_new_names(openai):
    schema = {"name": "answer", "schema": {"type": "object"}}
    extra = {"verbosity": "low", "reasoning_effort": "high"}
    extra["response_format"] = {"type": "json_schema", "json_schema": schema}
    turn(openai, "gpt-5", extra=extra, max_output_tokens=99, limit_field="max_completion_tokens")
    (sent,) = openai.requests
    assert sent["text"] == {"format": {"type": "json_schema", **schema}, "verbosity": "low"}
    assert (sent["reasoning"], sent["max_output_tokens"]) == ({"effort": "high"}, 99)
