"""Each provider's keys, request fields, opaque fields and errors."""

import pytest

from harness import ConfigError, ContextOverflowError, Message, ModelError, Runner, RunSnapshot
from harness.models import model_named
from harness.models.connection import connect, default_model
from harness.models.providers import PROVIDERS
from harness.sessions import from_openai
from tests.support.servers import Call, Fail, Raw, Say, dialects
from tests.support.servers.chat_completions import chunk

PRESETS = [each for each in PROVIDERS.values() if each.base_url and each.key_variable]
PRESETS.remove(PROVIDERS["responses"])  # Another API at OpenAI's address.


def ls():
    """List files."""
    return "a.txt"


def turn(server, name="m", snapshot=None, **options):
    model = model_named(name, base_url=server.url, **options)
    with Runner(model, tools=[ls], max_retries=0) as runner:
        snapshot = runner.run_turn_sync(snapshot or RunSnapshot(), "Hi")
    return RunSnapshot.model_validate_json(snapshot.model_dump_json())


@pytest.mark.parametrize("preset", PRESETS, ids=lambda preset: preset.name)
def test_preset_gets_its_own_key_and_no_other(preset, monkeypatch):
    for other in PRESETS:
        monkeypatch.setenv(other.key_variable, f"key-of-{other.name}")
    ways = [(f"{preset.name}/m", None), ("m", preset.base_url.upper().replace("HTTPS", "https"))]
    ways += [(f"{other.name}/m", preset.base_url) for other in PRESETS]
    assert {connect(*way, None).api_key for way in ways} == {f"key-of-{preset.name}"}
    monkeypatch.delenv(preset.key_variable)
    for way in ways:
        with pytest.raises(ConfigError, match=preset.key_variable):
            connect(*way, None)


@pytest.mark.parametrize("url", [None, "http://127.0.0.1:11434/v1"])
def test_ollama_gets_no_key(url, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key-of-openai")
    assert connect("qwen3" if url else "ollama/qwen3", url, None).api_key is None


def test_key_that_shows_its_provider_picks_it_and_goes_to_no_other():
    assert default_model(api_key="gsk_123").startswith("groq/")
    with pytest.raises(ConfigError, match="key for groq"):
        connect("gpt-4.1", None, "gsk_123")


def test_name_with_a_slash_reaches_a_router_whole():
    url = PROVIDERS["openrouter"].base_url
    connection = connect("openai/gpt-4.1", url + "/chat/completions", "key")
    assert (connection.name, connection.base_url) == ("openrouter/openai/gpt-4.1", url)


@pytest.mark.parametrize("key", [None, "key-of-groq"])
def test_openais_variables_stay_out_of_another_providers_headers(server, monkeypatch, key):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "secret")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Key: secret\nauthorization: Bearer secret")
    turn(server, "groq/m", api_key=key)
    assert "secret" not in str(server.headers[0])
    assert server.headers[0]["Authorization"] == (key and f"Bearer {key}")


def test_wrong_key_names_its_variable_and_is_not_shown(server, monkeypatch):
    monkeypatch.setenv("MISTRAL_API_KEY", "a-long-secret")
    monkeypatch.setenv("MISTRAL_BASE_URL", server.url)
    server.reply(Fail(401, "Bad key a-long-secret"))
    with pytest.raises(ModelError, match=r"Bad key \[key\].*MISTRAL_API_KEY"):
        turn(server, "mistral/m")


@pytest.mark.parametrize(
    ("name", "override", "field"),
    [
        ("gpt-5", None, "max_completion_tokens"),
        ("qwen3", None, "max_tokens"),
        ("gpt-5", "max_tokens", "max_tokens"),
    ],
)
def test_output_limit_has_the_providers_name(server, name, override, field):
    turn(server, name, max_output_tokens=50, limit_field=override)
    assert {k: v for k, v in server.requests[0].items() if k.startswith("max_")} == {field: 50}


def test_groq_gets_no_speaker_names():
    with dialects.GroqServer() as server:
        history = from_openai([{"role": "user", "content": "Hello", "name": "ann"}])
        assert turn(server, "groq/m", history).text == "You said: Hi"


def test_mistrals_ids_follow_the_model_to_any_server(server):
    server.reply(Call("ls", id="ls:0"))
    snapshot = turn(server, "qwen3")
    server.call_id_pattern = r"[a-zA-Z0-9]{9}"
    assert turn(server, "mistralai/Devstral-Small", snapshot).text == "You said: Hi"


def test_gemmas_template_gets_user_messages_joined(make_runner, server):
    make_runner("gemma-3-4b").run_turn_sync(RunSnapshot(), [Message.user("A"), Message.user("B")])
    assert server.requests[0]["messages"] == [{"role": "user", "content": "A\n\nB"}]


def sent_back(server_class, name, reply, elsewhere):
    """The reply as its provider sees it next. No other provider sees its secret."""
    with server_class() as server:
        server.reply(reply)
        snapshot = turn(server, name)
        turn(server, name, snapshot)
    turn(elsewhere, "gpt-4.1", snapshot)
    assert b"secret" not in elsewhere.bodies[0]
    return server.requests[-1]["messages"][1]


def test_deepseeks_reasoning_goes_back_to_it_alone(server):
    reply = Say(calls=[Call("ls")], reasoning="A secret")
    message = sent_back(dialects.DeepSeekServer, "deepseek/deepseek-reasoner", reply, server)
    assert message["reasoning_content"] == "A secret"


def test_geminis_signature_goes_back_to_it_alone(server):
    signature = {"google": {"thought_signature": "secret"}}
    call = {"id": "", "function": {"name": "ls", "arguments": "{}"}}
    reply = Raw([chunk("stop", tool_calls=[call | {"extra_content": signature}, call])])
    message = sent_back(dialects.GeminiServer, "gemini/gemini-3-flash", reply, server)
    assert [each.get("extra_content") for each in message["tool_calls"]] == [signature, None]


def test_openrouters_reasoning_blocks_go_back_whole_to_it_alone(server):
    text, sealed = {"type": "reasoning.text", "index": 0}, {"type": "reasoning.encrypted"}
    pieces = [text | {"text": "A "}, text | {"text": "secret"}, text | {"signature": "s"}]
    blocks = [sealed | {"data": "1"}, sealed | {"data": "2"}]
    chunks = [chunk(reasoning_details=[each]) for each in pieces + blocks]
    reply = Raw([*chunks, chunk(content="Hi"), chunk("stop")])
    message = sent_back(dialects.OpenRouterServer, "openrouter/a/b", reply, server)
    assert message["reasoning_details"] == [text | {"text": "A secret", "signature": "s"}, *blocks]


def error(message="", **fields):
    return {"error": {"message": message, **fields}}


@pytest.mark.parametrize(
    ("status", "body", "window"),
    [
        (400, error(code="context_length_exceeded"), None),
        (400, error("prompt is too long: 210000 tokens > 200000 maximum"), 200_000),
        (400, error("input and max_tokens exceed context limit: 1900 + 900 > 2000"), 2000),
        (413, error(type="request_too_large"), None),
        (413, b"<html><title>413 Request Entity Too Large</title></html>", None),
        (400, error("This model's maximum context length is 65536 tokens."), 65_536),
        (400, [error("Count (9000) exceeds the maximum number of tokens allowed (8192).")], 8192),
        (400, error(type="exceed_context_size_error", n_ctx=4096), 4096),
        (400, {"message": "too large for model with 32768 maximum context length"}, 32_768),
        (400, error("Provider returned error", metadata={"raw": "prompt is too long"}), None),
        (400, {"error": "The model is loaded with context length of only 4096 tokens"}, 4096),
    ],
)
def test_overflow_is_recognised(server, status, body, window):
    server.reply(Fail(status, body))
    with pytest.raises(ContextOverflowError) as caught:
        turn(server)
    assert caught.value.window == window


@pytest.mark.parametrize(
    ("fail", "words", "transient", "wait"),
    [
        (Fail(429, error("Spent", code="insufficient_quota")), "Spent", False, None),
        (Fail(429, "Slow", {"Retry-After": "7"}), "Slow", True, 7),
        (Fail(429, "Slow", {"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}), "Slow", True, 0),
        (Fail(429, "Slow", {"Retry-After": "soon"}), "Slow", True, None),
        (Fail(429, [error("Slow", details=[{"retryDelay": "9s"}])]), "Slow", True, 9),
        (Fail(400, error("Bad call", code="tool_use_failed")), "Bad call", True, None),
        (Fail(400, error("Failed", metadata={"raw": "Upstream"})), "Upstream", False, None),
        (Fail(401, "Who?"), "No API key was sent. Pass this server's key", False, None),
        (Fail(502, b"<html><title>Bad Gateway</title>"), "502: Bad Gateway", True, None),
    ],
)
def test_other_failures_say_whether_and_when_to_retry(server, fail, words, transient, wait):
    server.reply(fail)
    with pytest.raises(ModelError, match=words) as caught:
        turn(server)
    failure = caught.value
    assert (type(failure), failure.transient, failure.retry_after) == (ModelError, transient, wait)
