"""Each way in which a provider says that a request is too large, and errors that only look so."""

import pytest

from harness import ContextOverflowError, ModelError, Runner, RunSnapshot
from harness.middleware import AutoCompact
from tests.support.servers import Fail
from tests.support.servers.dialects import GroqServer

A_MINUTE = "This would exceed your organization's rate limit of 1,000 input tokens per minute"
PER_MINUTE = "Request too large for gpt-4o in organization org-1 on tokens per min (TPM): "


@pytest.fixture
def failure(server, make_runner):
    def failure(fail):
        server.reply(fail)
        with pytest.raises(ModelError) as caught:
            make_runner(max_retries=0).run_turn_sync(RunSnapshot(), "Some words. " * 1000)
        return caught.value

    return failure


@pytest.mark.parametrize(
    ("words", "window"),
    [
        ("prompt too long; exceeded max context length by 9 tokens", None),
        ("The total length of all messages is too long.", None),
        ("User input tokens exceeds 8192 tokens", 8192),
        ("Input length (265330) exceeds model's maximum context length (262144).", 262_144),
        ("Input length 9000 exceeds the maximum allowed input length of 8,192 tokens.", 8192),
        ("The input (9000 tokens) is longer than the model's context length (8192 tokens).", 8192),
        ("prompt token count of 70000 exceeds the limit of 64000", 64_000),
        ("invalid params, context window exceeds limit", None),
        ("Your request exceeded model token limit: 262144 (requested: 291351)", 262_144),
        ("Prompt has 9000 tokens, but the configured context size is 8192 tokens", 8192),
        ("Prompt exceeds max length", None),
        ("Range of input length should be [1, 30720]", 30_720),
        ("Please reduce the length of the messages or completion.", None),
        ("Current length is 9000 while limit is 8192", 8192),
        ("too many tokens: size limit exceeded by 11326 tokens", None),
        ("Input tokens exceed the configured limit of 272000 tokens.", 272_000),
        ("Invalid 'messages[1].content': string too long. Expected at most 10485760.", None),
        ("Request payload size exceeds the limit: 20971520 bytes.", None),
        ("max_tokens is too large: 2000. This model's maximum context length is 4096", 4096),
    ],
)
def test_an_overflow_is_known_by_its_words(failure, words, window):
    error = failure(Fail(400, words))
    assert (type(error), error.window) == (ContextOverflowError, window)


@pytest.mark.parametrize(
    ("fail", "window"),
    [
        (Fail(429, PER_MINUTE + "Limit 30000, Requested 45000."), 30_000),
        (Fail(429, A_MINUTE), 1000),
        (Fail(429, "Token rate limit exceeded", {"x-ratelimit-limit-tokens": "1000"}), 1000),
    ],
)
def test_a_request_larger_than_a_whole_rate_limit_is_an_overflow(failure, fail, window):
    error = failure(fail)
    assert (type(error), error.window) == (ContextOverflowError, window)


@pytest.mark.parametrize(
    ("fail", "transient"),
    [
        (Fail(429, PER_MINUTE + "Limit 30000, Used 29000, Requested 4500."), True),
        (Fail(429, A_MINUTE, {"anthropic-ratelimit-input-tokens-remaining": "10"}), True),
        (Fail(429, "Slow down", {"x-ratelimit-limit-tokens": "30000"}), True),
        (Fail(429, "Too many tokens, please wait before trying again."), True),
        (Fail(504, "context deadline exceeded"), True),
        (Fail(400, "Invalid 'tools[0].function.description': string too long."), False),
        (Fail(400, "max_tokens is too large: 99999. This model supports at most 16384."), False),
        (Fail(400, "The maximum tokens you requested exceeds the model limit of 4096"), False),
        (Fail(422, {"detail": [{"msg": "Field required", "input": "prompt is too long"}]}), False),
    ],
)
def test_an_error_that_no_smaller_view_would_cure_is_no_overflow(failure, fail, transient):
    error = failure(fail)
    assert (type(error), error.transient) == (ModelError, transient)


def test_a_session_goes_on_past_the_tokens_a_minute_of_its_key():
    snapshot = RunSnapshot()
    with (
        GroqServer() as server,
        Runner("groq/any", base_url=server.url, middleware=[AutoCompact()]) as runner,
    ):
        server.tokens_a_minute, server.respond = 8000, lambda _: "Noted."
        for _ in range(8):
            snapshot = runner.run_turn_sync(snapshot, "some words " * 600)
    assert snapshot.text == "Noted."
    assert "overflow" in {each.outcome for each in snapshot.requests}
