"""Anthropic's Messages API: thinking, cache marks, its errors, and moving between providers."""

import json
import sys

import pytest

from harness import ConfigError, ContextOverflowError, Message, ModelError, Runner, RunSnapshot
from harness.core.messages import Image
from harness.middleware import ContextMiddleware, RuntimeMetadata, SlidingWindow
from harness.models import model_named
from tests.support.servers import Call, ChatServer, Fail, Raw, Say
from tests.support.servers.dialects import DeepSeekServer
from tests.support.servers.messages import MessagesServer, named

CLAUDE = "anthropic/claude-sonnet-5-5"
PICTURE = Image.from_bytes(b"picture")


@pytest.fixture
def server():
    with MessagesServer() as server:
        yield server
    assert not server.refusals


def look(at: str = ""):
    """Look at something."""
    return PICTURE if at == "screen" else f"saw {at}"


def turn(server, snapshot=None, say="Hi", *, name=CLAUDE, tools=(look,), middleware=(), **options):
    """One turn, stored and loaded again."""
    model = model_named(name, **{"base_url": server.url} | options)
    with Runner(model, tools=tools, middleware=middleware, max_retries=0) as runner:
        snapshot = runner.run_turn_sync(snapshot or RunSnapshot(), say)
    return RunSnapshot.model_validate_json(snapshot.model_dump_json())


def blocks(request, kind):
    return [b for message in request["messages"] for b in message["content"] if b["type"] == kind]


def thoughts(server):
    return [block["thinking"] for block in blocks(server.requests[-1], "thinking")]


def thinking_turn(server, snapshot=None, n=1, **options):
    server.reply(Say("Wait", [Call("look")], f"plan {n}"), Say("Done", reasoning=f"check {n}"))
    return turn(server, snapshot, **options)


def test_signed_and_redacted_blocks_go_back_in_their_places_after_a_restart(server):
    server.redacts = True
    snapshot = turn(server, thinking_turn(server))
    kinds = [block["type"] for block in server.requests[-1]["messages"][1]["content"]]
    assert kinds == ["thinking", "text", "redacted_thinking", "tool_use"]
    assert thoughts(server) == ["plan 1", "check 1"]
    assert json.dumps(snapshot.transcript[1].to_json()).count("plan 1") == 1


def test_thinking_is_left_out_once_older_turns_are_trimmed_and_newer_thinking_is_kept(server):
    snapshot = thinking_turn(server, thinking_turn(server), 2)
    snapshot = thinking_turn(server, snapshot, 3, middleware=[SlidingWindow(turns=1)])
    assert len(blocks(server.requests[-1], "tool_use")) == 2
    assert thoughts(server) == ["plan 3"]
    turn(server, snapshot)
    assert thoughts(server) == ["plan 1", "check 1", "plan 2", "check 2"]


class Rewrite(ContextMiddleware):
    id = "rewrite"

    def __init__(self, position):
        self.position = position

    def context(self, messages, ctx):
        return [m.with_text("Other") if m.position == self.position else m for m in messages]


@pytest.mark.parametrize(("position", "kept"), [(0, []), (2, []), (3, ["plan 1"])])
def test_thinking_is_left_out_from_a_rewritten_message_on(server, position, kept):
    snapshot = thinking_turn(server, say=[Message.system("Be brief"), Message.user("Hi")])
    turn(server, snapshot, middleware=[Rewrite(position)])
    assert thoughts(server) == kept
    assert b"Other" in server.bodies[-1]


def test_thinking_is_left_out_when_the_tools_change(server):
    def listen():
        """Listen."""

    turn(server, thinking_turn(server), tools=[look, listen])
    assert thoughts(server) == []


def test_a_model_that_binds_no_thinking_gets_it_back_after_any_change(server):
    options = {"name": "anthropic/claude-haiku-4-5", "reasoning_effort": "low"}
    thinking_turn(server, middleware=[RuntimeMetadata()], **options)
    assert thoughts(server) == ["plan 1"]


def test_thinking_goes_to_no_other_endpoint(server):
    with MessagesServer() as other:
        turn(other, thinking_turn(server))
    assert thoughts(other) == []


def test_calls_are_told_as_text_when_no_tools_are_offered(server):
    server.reply(Say(calls=[Call("look", {"at": "screen"}), Call("look", {"at": "sky"})]), "Seen")
    turn(server, turn(server), tools=[])
    assert b"saw sky" in server.bodies[-1]
    assert len(blocks(server.requests[-1], "image")) == 1


@pytest.mark.parametrize(
    ("model", "options", "thinking", "effort"),
    [
        ("claude-opus-4-6", {"reasoning_effort": "minimal"}, {"type": "adaptive"}, "low"),
        ("claude-opus-5-5", {"reasoning_effort": "max"}, {"display": "summarized"}, "max"),
        ("claude-haiku-4-5", {"reasoning_effort": "medium"}, {"budget_tokens": 8192}, None),
        ("claude-haiku-4-5", {"reasoning_effort": "none"}, {"type": "disabled"}, None),
        ("claude-sonnet-5-5", {"reasoning_effort": "none"}, {"type": "between_tools"}, None),
        ("claude-opus-5-5", {"reasoning_effort": "none"}, {"type": "adaptive"}, "low"),
        ("claude-sonnet-5-5", {}, {"display": "summarized"}, None),
        (
            "claude-opus-4-5-20251101",
            {"reasoning_effort": "high", "max_output_tokens": 2000},
            {"budget_tokens": 1500},
            None,
        ),
    ],
)
def test_effort_is_asked_for_as_the_model_takes_it(server, model, options, thinking, effort):
    turn(server, name=f"anthropic/{model}", **options)
    assert thinking.items() <= server.requests[0]["thinking"].items()
    assert server.requests[0].get("output_config", {}).get("effort") == effort


def test_output_limit_with_no_room_to_think_is_refused_at_once():
    with pytest.raises(ConfigError, match="Raise --max-output-tokens"):
        model_named(
            "anthropic/claude-haiku-4-5", api_key="k", reasoning_effort="low", max_output_tokens=900
        )


def test_cache_marks_end_the_instructions_this_request_and_the_last(server):
    snapshot = turn(server, turn(server, say=[Message.system("Be brief"), Message.user("Hi")]))
    turn(server, snapshot)
    request = server.requests[-1]
    marked = ["cache_control" in message["content"][-1] for message in request["messages"]]
    assert marked == [False, False, True, False, True]
    assert "cache_control" in request["system"][-1]
    turn(server, snapshot, extra={"cache_control": None})
    assert b"cache_control" not in server.bodies[-1]


def test_input_tokens_include_those_read_from_and_written_to_the_cache(server):
    counts = {"input_tokens": 5, "cache_read_input_tokens": 900, "cache_creation_input_tokens": 95}
    details = {"output_tokens": 40, "output_tokens_details": {"thinking_tokens": 30}}
    server.reply(Say("Hi", usage=counts | details))
    usage = turn(server).usage
    assert (usage.input_tokens, usage.cached_tokens, usage.cache_write_tokens) == (1000, 900, 95)
    assert (usage.output_tokens, usage.reasoning_tokens) == (40, 30)


def test_images_go_as_data_or_by_address(server):
    url = "https://example.com/a.png"
    server.reply("Seen")
    turn(server, say=[Message.user(" ", images=[PICTURE, Image(url)])])
    assert [block["source"] for block in blocks(server.requests[0], "image")] == [
        {"type": "base64", "media_type": "image/png", "data": "cGljdHVyZQ=="},
        {"type": "url", "url": url},
    ]


@pytest.mark.parametrize(
    ("kind", "transient"), [("overloaded_error", True), ("invalid_request_error", False)]
)
def test_error_inside_a_stream_is_classified_like_its_status(server, kind, transient):
    server.reply(Raw([named("ping"), named("error", error={"type": kind, "message": "Not now"})]))
    with pytest.raises(ModelError, match="Not now") as caught:
        turn(server)
    assert caught.value.transient is transient


@pytest.mark.parametrize(
    "fail",
    [
        Fail(413, "Request exceeds the maximum allowed number of bytes."),
        Fail(400, "input length and `max_tokens` exceed context limit: 198000 + 8192 > 200000"),
    ],
)
def test_overflow_signs_are_recognised(server, fail):
    server.reply(fail)
    with pytest.raises(ContextOverflowError):
        turn(server)


@pytest.mark.parametrize("path", ["", "/v1/", "/v1/messages"])
def test_base_url_works_however_much_of_the_path_it_has(server, monkeypatch, path):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "key-of-anthropic")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
    server.api_key = "key-of-anthropic"
    assert turn(server, base_url=server.url.removesuffix("/v1") + path).text == "You said: Hi"


def test_no_other_credential_stands_in_for_a_missing_key(server, monkeypatch):
    for name in ("ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY"):
        monkeypatch.setenv(name, "secret")
    turn(server)
    assert not {"authorization", "x-api-key"} & {name.lower() for name in server.headers[0]}


def test_the_sdk_reports_nothing_about_this_machine(server):
    turn(server)
    assert not [name for name in server.headers[0] if name.lower().startswith("x-stainless")]


def test_a_temperature_with_thinking_is_refused_before_any_turn():
    with pytest.raises(ConfigError, match="no temperature when it thinks"):
        model_named(CLAUDE, api_key="k", temperature=0.2, reasoning_effort="low")


def test_a_reply_that_failed_its_schema_is_dropped_and_may_be_asked_for_again(server):
    server.reply(Say(calls=[Call("look")], finish="schema_enforcement_failed"))
    with pytest.raises(ModelError, match="didn't match its schema") as caught:
        turn(server)
    assert (caught.value.transient, len(caught.value.snapshot.transcript)) == (True, 1)


def test_no_call_of_a_refused_reply_is_run(server):
    server.reply(Say(calls=[Call("look")] * 2, finish="refusal"), "Sorry")
    assert [each.outcome for each in turn(server).transcript[2:4]] == ["error", "error"]


@pytest.mark.parametrize("reason", ["pause_turn", "server_timeout"])
def test_a_paused_reply_does_not_pass_for_a_whole_answer(server, reason):
    paused = {"type": "message", "content": [{"type": "text", "text": "So"}]}
    server.reply(Raw([paused | {"stop_reason": reason}]))
    assert turn(server).turns[-1].stop_reason == "length"


def test_missing_sdk_is_named_with_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "anthropic", None)
    with pytest.raises(ConfigError, match=r"\[anthropic\]"):
        model_named(CLAUDE, api_key="k")


def test_session_moves_from_openai_to_anthropic_to_deepseek_and_back(server, store):
    with ChatServer() as openai, DeepSeekServer() as deepseek:
        openai.reasoning_key = "reasoning"  # Shown, and not taken back.
        there = [("gpt-5", openai), (CLAUDE, server), ("deepseek/deepseek-reasoner", deepseek)]
        before = ()
        for n, (name, host) in enumerate(there + there[1::-1]):
            calls = [Call("look", {"at": at}, f"look:{at}") for at in ("screen", f"sky {n}")]
            host.reply(Say(calls=calls, reasoning=f"thought {n}"), f"answer {n}")
            question = Message.user(f"question {n}", images=[PICTURE])
            runner = Runner(name, base_url=host.url, tools=[look], max_retries=0)
            with runner, store.open("moving") as session:
                runner.run_turn_sync(session.snapshot, [question], checkpoint=session.checkpoint)
            transcript, sent = tuple(store.load("moving").transcript), host.bodies[-1].decode()
            assert transcript[:-5] == before
            assert (transcript[-4].reasoning, transcript[-1].text) == (
                f"thought {n}",
                f"answer {n}",
            )
            assert all(f"question {k}" in sent and f"saw sky {k}" in sent for k in range(n + 1))
            assert sent.count("cGljdHVyZQ==") == (0 if host is deepseek else 2 * (n + 1))
            own = {server: [1, 3], deepseek: [2], openai: []}[host]
            assert [k for k in range(5) if f"thought {k}" in sent] == [k for k in own if k <= n]
            before = transcript
    assert not openai.refusals + deepseek.refusals


def test_llama_cpp_says_its_window_when_it_overflows(llama):
    model = model_named("anthropic/local", base_url=llama.base_url, api_key=llama.api_key)
    with Runner(model) as runner, pytest.raises(ContextOverflowError) as caught:
        runner.run_turn_sync(RunSnapshot(), "word " * 3000)
    assert caught.value.window == llama.context_window
