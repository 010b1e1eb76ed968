"""Ollama's window is learnt, and a prompt that a server cut without a word is an overflow."""

import asyncio

import pytest

from harness import ContextOverflowError, Message, Runner, RunSnapshot
from harness.middleware import AutoCompact, SlidingWindow
from harness.models import model_named
from tests.support.servers import Say
from tests.support.servers.ollama import CuttingServer

PAGE = "The cat sat on the mat. " * 200


@pytest.fixture
def ollama():
    with CuttingServer() as server:
        yield server


def test_requests_are_sized_for_the_window_that_ollama_runs_with(ollama):
    snapshot = RunSnapshot()
    with Runner("ollama/qwen3", base_url=ollama.url, middleware=[AutoCompact()]) as runner:
        ollama.respond = lambda _: "Noted."
        snapshot = runner.run_turn_sync(snapshot, [PAGE] * 2)
        for _ in range(6):
            snapshot = runner.run_turn_sync(snapshot, PAGE)
        assert (runner.model.context_window, ollama.cuts) == (4096, 0)
        ollama.context_length = 32_768
        runner.run_turn_sync(snapshot, "After a restart")
        assert runner.model.context_window == 32_768


@pytest.mark.parametrize(("given", "window"), [(None, 4096), (2000, 2000), (32_000, 4096)])
def test_the_window_is_learnt_before_the_model_is_first_used(ollama, given, window):
    model = model_named("ollama/qwen3", base_url=ollama.url, context_window=given)
    asyncio.run(model.learn_window())
    assert model.context_window == window


@pytest.mark.parametrize("name", ["ollama/qwen3", "qwen3"])
@pytest.mark.parametrize("messages", [PAGE * 5, [Message.user(PAGE * 3), PAGE * 2 + "."]])
def test_the_reply_to_a_cut_prompt_is_dropped(ollama, name, messages):
    with (
        Runner(name, base_url=ollama.url) as runner,
        pytest.raises(ContextOverflowError, match=r"window of 4,096.*OLLAMA_CONTEXT") as caught,
    ):
        runner.run_turn_sync(RunSnapshot(), messages)
    assert {each.role for each in caught.value.snapshot.transcript} == {"user"}


def test_a_prompt_that_another_server_cut_is_made_smaller_and_sent_again(server, make_runner):
    snapshot = make_runner().run_turn_sync(RunSnapshot(), PAGE * 10)
    server.reply(Say("From a part", usage={"prompt_tokens": 2048}), "From all of it")
    runner = make_runner("compatible/any", middleware=[SlidingWindow(tokens=50_000)])
    assert runner.run_turn_sync(snapshot, "More").text == "From all of it"


@pytest.mark.parametrize(
    ("name", "text", "read"),
    [
        ("compatible/any", PAGE * 10, 2500),
        ("compatible/any", "-" * 100_000, 2048),
        ("ollama/qwen3", " " * 100_000 + "x", 2048),
        ("ollama/big-cloud", PAGE * 10, 2048),
    ],
    ids=["counts badly", "rules", "spaces", "cloud"],
)
def test_a_low_count_alone_is_not_taken_for_a_cut(server, make_runner, name, text, read):
    server.reply(Say("Read", usage={"prompt_tokens": read}))
    assert make_runner(name).run_turn_sync(RunSnapshot(), text).text == "Read"
