import subprocess
import sys

import pytest

from harness import ModelError, Runner, RunSnapshot
from harness.middleware import SlidingWindow
from tests.support.servers import ChatServer, Fail, Raw

PROGRAM = """
import os, sys
from harness import ModelError, Runner, RunSnapshot

def stay_here(event, args):
    if event == "socket.getaddrinfo" and args[0] not in ("127.0.0.1", b"127.0.0.1"):
        print("Looked up", args[0], flush=True)
        os._exit(1)

sys.addaudithook(stay_here)
tables = os.environ.get("TIKTOKEN_CACHE_DIR")
with Runner("litellm/openai/gpt-4o", base_url=sys.argv[1]) as runner:
    try:
        runner.run_turn_sync(RunSnapshot(), "Hi")
    except ModelError:
        print(runner.run_turn_sync(RunSnapshot(), "Hi").text)
assert "FROM_DOTENV" not in os.environ and os.environ.get("TIKTOKEN_CACHE_DIR") == tables
"""


class AnthropicBehindLiteLLM(ChatServer):
    path = "/v1/messages"
    end_marker = b""

    def check(self, request):
        """What LiteLLM sends is its own affair."""


def block(index, start, *deltas):
    yield {"type": "content_block_start", "index": index, "content_block": start}
    yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
    yield {"type": "content_block_stop", "index": index}


USAGE = {"input_tokens": 10, "output_tokens": 5}
BEGUN = [
    {"type": "message_start", "message": {"id": "m", "role": "assistant", "usage": USAGE}},
    *block(
        0,
        {"type": "thinking", "thinking": ""},
        {"type": "thinking_delta", "thinking": "Let me "},
        {"type": "thinking_delta", "thinking": "think"},
        {"type": "signature_delta", "signature": "signed"},
    ),
    *block(1, {"type": "text", "text": ""}, {"type": "text_delta", "text": "Yes"}),
]
ENDING = [
    {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": USAGE},
    {"type": "message_stop"},
]


@pytest.fixture
def claude():
    with AnthropicBehindLiteLLM() as server:
        name, url = "litellm/anthropic/claude-sonnet-5-5", server.url.removesuffix("/v1")
        with Runner(name, base_url=url, max_retries=0) as runner:
            yield server, runner


def test_nothing_is_downloaded_printed_or_read_from_a_dotenv(server, tmp_path, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "*")  # A proxy would hide where a request goes.
    monkeypatch.setenv("no_proxy", "*")
    (tmp_path / ".env").write_text("FROM_DOTENV=1")
    server.usage = False
    server.reply(Fail(400, "No"), "Hello")
    command = [sys.executable, "-c", PROGRAM, server.url]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.stdout, done.stderr, done.returncode) == ("Hello\n", "", 0)


def test_signed_thinking_goes_back_whole_and_no_variables_key_goes_with_it(claude, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "a-long-secret")
    server, runner = claude
    server.reply(*[Raw(BEGUN + ENDING)] * 2)
    runner.run_turn_sync(runner.run_turn_sync(RunSnapshot(), "Hi"), "More")
    thinking = {"type": "thinking", "thinking": "Let me think", "signature": "signed"}
    assert server.requests[1]["messages"][1]["content"][0] == thinking
    assert "a-long-secret" not in str(server.headers[0])


def test_ending_that_litellm_makes_up_is_not_believed(claude):
    server, runner = claude
    server.reply(Raw(BEGUN))
    with pytest.raises(ModelError) as caught:
        runner.run_turn_sync(RunSnapshot(), "Hi")
    assert caught.value.transient


def test_signed_thinking_is_not_sent_after_a_trimmed_prefix(claude):
    server, runner = claude
    server.reply(*[Raw(BEGUN + ENDING)] * 3)
    snapshot = runner.run_turn_sync(runner.run_turn_sync(RunSnapshot(), "Hi"), "More")
    with Runner(runner.model, middleware=[SlidingWindow(turns=1)]) as trimming:
        trimming.run_turn_sync(snapshot, "Again")
    assert b"Yes" in server.bodies[2] and b"signed" not in server.bodies[2]
    assert b"thinking_prefix" not in b"".join(server.bodies)
