import json

import pytest

from harness import Message, ModelError, Runner, RunSnapshot
from harness.core.messages import Image
from harness.models import model_named
from harness.models.connection import connect
from harness.models.providers import PROVIDERS
from tests.support.servers import Call, Fail, Raw, Say
from tests.support.servers.responses import ResponsesServer


@pytest.fixture
def responses():
    with ResponsesServer() as server:
        yield server
    assert not server.refusals


def get_weather(city: str):
    """Current weather in a city."""
    return "Sunny, 21 C"


def turn(url, snapshot=None, messages="Hi", name="responses/gpt-5", **options):
    model = model_named(name, base_url=url, **options)
    with Runner(model, tools=[get_weather], max_retries=0) as runner:
        snapshot = runner.run_turn_sync(snapshot or RunSnapshot(), messages)
    return RunSnapshot.model_validate_json(snapshot.model_dump_json())


def kinds(request):
    return [item.get("role", item["type"]) for item in request["input"]]


def test_reasoning_goes_back_unchanged_and_in_place_after_a_reload(responses):
    calls = [Call("get_weather", {"city": "Oslo"})] * 2
    responses.reply(Say(calls=calls, reasoning="Look"), Say("Sunny", reasoning="Seen"))
    turn(responses.url, turn(responses.url))
    last = responses.requests[-1]
    assert kinds(last) == [
        *("user", "reasoning", "function_call", "function_call"),
        *("function_call_output", "function_call_output", "reasoning", "assistant", "user"),
    ]
    assert [last["input"][i] for i in (1, 6)] == [item for item, _ in responses.issued.values()]
    assert last["input"][7]["phase"] == "final_answer"


def test_rejected_reasoning_is_left_out_and_newer_reasoning_is_sent(responses):
    rejected = Fail(400, {"error": {"message": "No", "code": "invalid_encrypted_content"}})
    first = Say(calls=[Call("get_weather", {"city": "Oslo"})], reasoning="Look")
    responses.reply(first, Say("Sunny", reasoning="Seen"), rejected, Say("Yes", reasoning="New"))
    snapshot = turn(responses.url, turn(responses.url, turn(responses.url)))
    assert [kinds(each).count("reasoning") for each in responses.requests] == [0, 1, 2, 0, 1]
    assert snapshot.transcript[1].tool_calls[0].opaque


def test_reasoning_goes_to_no_other_server_or_api(responses, server):
    responses.reply(Say("Yes", reasoning="private"))
    snapshot = turn(responses.url)
    turn(server.url, snapshot, name="gpt-5")
    with ResponsesServer() as other:
        turn(other.url, snapshot)
    assert b"private" not in server.bodies[0] + other.bodies[0]


def test_reasoning_that_led_to_nothing_is_stored_and_not_sent(responses):
    responses.reply(Say(reasoning="Long", finish="length"))
    snapshot = turn(responses.url, turn(responses.url))
    assert snapshot.transcript[1].reasoning == "Long"
    assert "reasoning" not in kinds(responses.requests[-1])


def test_settings_and_usage_have_this_apis_names(responses):
    details = {"input_tokens_details": {"cached_tokens": 3}, "output_tokens": 9}
    responses.reply(Say("Hi", usage=details | {"output_tokens_details": {"reasoning_tokens": 7}}))
    extra = {"reasoning": {"summary": "auto"}}
    usage = turn(responses.url, max_output_tokens=50, reasoning_effort="low", extra=extra).usage
    assert (usage.cached_tokens, usage.output_tokens, usage.reasoning_tokens) == (3, 9, 7)
    assert responses.requests[0]["reasoning"] == {"effort": "low", "summary": "auto"}
    assert responses.requests[0]["max_output_tokens"] == 50


def test_users_image_is_an_input_part(responses):
    image = Image.from_bytes(b"picture")
    turn(responses.url, messages=[Message.user("", images=[image])])
    part = {"type": "input_image", "image_url": image.url, "detail": "auto"}
    assert responses.requests[0]["input"][0]["content"] == [part]


def test_another_makers_model_gets_one_leading_system_message(responses):
    messages = [Message.system("A"), Message.developer("B"), Message.user("C"), Message.system("D")]
    turn(responses.url, messages=messages, name="responses/qwen3")
    assert kinds(responses.requests[0]) == ["system", "user", "user"]


@pytest.mark.parametrize(("code", "transient"), [("server_error", True), ("invalid_prompt", False)])
@pytest.mark.parametrize("kind", ["error", "response.failed"])
def test_failure_inside_a_stream_is_classified(responses, kind, code, transient):
    error = {"code": code, "message": "No good"}
    event = error if kind == "error" else {"response": {"status": "failed", "error": error}}
    delta = {"type": "response.output_text.delta", "delta": "Half"}
    responses.reply(Raw([delta, {"type": kind, **event}]))
    with pytest.raises(ModelError, match="No good") as caught:
        turn(responses.url)
    assert caught.value.transient == transient


def test_answer_that_is_not_streamed_is_read(responses):
    item = {"type": "message", "content": [{"type": "refusal", "refusal": "I can't"}]}
    whole = {"object": "response", "status": "completed", "error": None, "output": [item]}
    responses.reply(Raw([json.dumps(whole).encode()]))
    snapshot = turn(responses.url)
    assert (snapshot.text, snapshot.turns[-1].stop_reason) == ("I can't", "content_filter")


def test_streamed_refusal_finishes_as_filtered(responses):
    end = {"type": "response.completed", "response": {"status": "completed"}}
    responses.reply(Raw([{"type": "response.refusal.delta", "delta": "No"}, end]))
    snapshot = turn(responses.url)
    assert (snapshot.text, snapshot.turns[-1].stop_reason) == ("No", "content_filter")


def test_each_address_gets_its_own_key_and_keeps_the_api(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key-of-openai")
    monkeypatch.setenv("GROQ_API_KEY", "key-of-groq")
    for url, key in ((None, "key-of-openai"), (PROVIDERS["groq"].base_url, "key-of-groq")):
        connection = connect("responses/m", url, None)
        assert (connection.name, connection.api_key) == ("responses/m", key)
