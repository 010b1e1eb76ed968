import gc
import json
import random
import tracemalloc
from dataclasses import replace

import pytest

from harness import Image, Message, Prompt, Runner, RunSnapshot, ToolCall
from harness.core.tokens import Estimate
from harness.middleware import ClearToolResults, RuntimeMetadata, SlidingWindow
from harness.models import model_named
from harness.models.chat import request as chat_request
from harness.models.responses import request as responses_request
from harness.testing import ScriptedModel, call


def random_group(rng, number):
    if rng.random() < 0.6:
        role = rng.choice(["user", "user", "assistant", "system"])
        return [Message(role, rng.choice(["", f"text {number}"]))]
    calls = tuple(ToolCall(f"c{number}_{n}", "look") for n in range(rng.randint(1, 3)))
    images = rng.choice([(), (Image.from_bytes(b"png"),)])
    results = [Message("tool", "seen", tool_call_id=call.id, images=images) for call in calls]
    return [Message("assistant", "", calls), *results]


@pytest.mark.parametrize("name", ["m", "gemma-3", "openai/gpt-4.1", "responses/m"])
def test_what_is_remembered_of_earlier_requests_never_changes_a_body(name):
    settings = model_named(name, base_url="http://127.0.0.1:9/v1").settings
    api, items = (responses_request, "input") if "responses" in name else (chat_request, "messages")
    rng, groups, scratch = random.Random(1), [], {}
    for number in range(100):
        groups.append(random_group(rng, number))
        if rng.random() < 0.2:
            del groups[(at := rng.randrange(len(groups))) : at + rng.randint(1, 9)]
        view = [message for group in groups for message in group] + [Message.user(f"{number}")]
        unseen = [message.with_text(message.text) for message in view]
        body = api.encode_request(Prompt(view, (), settings, scratch))
        assert body == api.encode_request(Prompt(unseen, (), settings))
        assert json.loads(body)[items][-1]["role"] == "user"


def encoding_runner(**options):
    """Its model encodes each request as chat completions do, and calls a tool in each turn."""
    settings = model_named("openai/gpt-4.1", base_url="http://127.0.0.1:9/v1").settings

    def look() -> str:
        """Look."""
        return "seen " * 100

    def reply(prompt):
        chat_request.encode_request(replace(prompt, settings=settings))
        model.prompts.clear()
        return "Done." if any(m.role == "tool" for m in prompt.messages[-2:]) else call("look")

    model = ScriptedModel(then=reply)
    return Runner(model, tools=[look], token_counter=Estimate(), **options)


@pytest.mark.parametrize(
    "middleware",
    [[], [SlidingWindow(turns=1)], [ClearToolResults(100), RuntimeMetadata({"os": "Linux"})]],
)
def test_a_session_holds_one_body_whatever_middleware_does_to_its_requests(middleware):
    runner = encoding_runner(instructions="x" * 200_000, middleware=middleware)
    snapshot = runner.run_turn_sync(RunSnapshot(), "Go")
    tracemalloc.start()
    try:
        for _ in range(12):
            snapshot = runner.run_turn_sync(snapshot, "Go")
        gc.collect()
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held < 600_000


def test_a_turn_encodes_no_old_message_again(monkeypatch):
    runner, snapshot, encoded = encoding_runner(), RunSnapshot(), []
    for text in ("one", "two"):
        snapshot = runner.run_turn_sync(snapshot, text)
    encode = chat_request.encode_message
    monkeypatch.setattr(chat_request, "encode_message", lambda m: encoded.append(m) or encode(m))
    runner.run_turn_sync(snapshot, "three")
    assert {message.text for message in encoded if message.role == "user"} == {"three"}
