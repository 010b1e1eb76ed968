import sys
import threading

import pytest

from harness import RunSnapshot, Usage, UsageCapError
from harness.models import prices
from tests.support.scripted_runs import cancelled
from tests.support.servers import Say

OPENAI = "https://api.openai.com/v1"
TOKENS = {"prompt_tokens": 1000, "completion_tokens": 100}


@pytest.fixture
def billed(make_runner):
    """A Runner that talks to the loopback server, and is on record as talking to `endpoint`."""

    def make(model, endpoint=None, extra=None, **options):
        runner = make_runner(model, **options)
        runner.model.settings |= {"endpoint": endpoint} if endpoint else {}
        runner.model.settings |= {"extra": extra} if extra else {}
        return runner

    return make


@pytest.fixture
def usage_at(billed, server):
    def ask(model, endpoint=None, extra=None, **usage):
        server.reply(Say("Hi", usage=TOKENS | usage))
        return billed(model, endpoint, extra).run_turn_sync(RunSnapshot(), "Hello").usage

    return ask


def test_cached_tokens_cost_less_and_reasoning_is_not_charged_twice(usage_at):
    usage = usage_at(
        "gpt-4.1",
        OPENAI,
        prompt_tokens_details={"cached_tokens": 600},
        completion_tokens_details={"reasoning_tokens": 40},
    )
    assert usage.cost == pytest.approx((400 * 2 + 600 * 0.5 + 100 * 8) / 1e6)
    assert usage.cost_estimated


def test_writing_to_the_cache_costs_more(usage_at):
    details = {"cached_tokens": 600, "cache_write_tokens": 300}
    endpoint, unmarked = "https://api.anthropic.com", {"cache_control": None}
    usage = usage_at("claude-haiku-4-5", endpoint, unmarked, prompt_tokens_details=details)
    assert usage.cost == pytest.approx((100 * 1 + 600 * 0.1 + 300 * 1.25 + 100 * 5) / 1e6)


def test_a_service_tier_has_its_own_price(usage_at):
    in_chat = {"seed": 1}  # This server has no Responses API.
    flex = usage_at("gpt-5", OPENAI, in_chat | {"service_tier": "flex"})
    assert flex.cost == pytest.approx(usage_at("gpt-5", OPENAI, in_chat).cost / 2)


def test_more_cached_tokens_than_input_are_priced_as_all_cached(usage_at):
    usage = usage_at("gpt-4.1", OPENAI, prompt_tokens_details={"cached_tokens": 5000})
    assert usage.cost == pytest.approx((1000 * 0.5 + 100 * 8) / 1e6)


@pytest.mark.parametrize("cost", [0, 0.25])
def test_a_reported_cost_stands(usage_at, cost):
    usage = usage_at("gpt-4.1", OPENAI, cost=cost)
    assert (usage.cost, usage.cost_estimated) == (cost, False)


@pytest.mark.parametrize(
    ("model", "endpoint"),
    [
        ("gpt-4.1", None),
        ("gpt-4.1", "https://gateway.example/v1"),
        ("gpt-4.1", "https://api.openai.com.gateway.example/v1"),
        ("no-such-model", OPENAI),
        ("ollama/gpt-oss:120b-cloud", None),
        ("ollama/qwen3", "https://gateway.example/v1"),
    ],
)
def test_another_endpoint_or_an_unknown_model_gets_no_estimate(usage_at, model, endpoint):
    usage = usage_at(model, endpoint)
    assert (usage.cost, usage.cost_estimated) == (None, False)


@pytest.mark.parametrize("model", ["ollama/qwen3", "local/any"])
def test_a_model_on_this_machine_costs_nothing(usage_at, model):
    usage = usage_at(model)
    assert (usage.cost, usage.cost_estimated) == (0, False)


@pytest.mark.anyio
async def test_an_interrupted_answer_is_priced_too(billed, server):
    server.reply(Say("A long answer", hold=threading.Event()))
    snapshot = await cancelled(billed("gpt-4.1", OPENAI), lambda event: event.type == "text_delta")
    assert snapshot.usage.estimated and snapshot.usage.cost > 0


def test_a_failing_price_list_does_not_cost_the_reply(usage_at, monkeypatch, caplog):
    monkeypatch.setattr("genai_prices.types.ModelInfo.calc_price", lambda *a, **k: 1 / 0)
    usage = usage_at("gpt-4.1", OPENAI)
    assert (usage.output_tokens, usage.cost) == (100, None)
    assert "could not be estimated" in caplog.text


def test_a_cost_cap_names_the_missing_extra_and_works_once_it_is_there(billed, monkeypatch):
    runner = billed("gpt-4.1", OPENAI, cost_cap=5)
    prices._listing_at.cache_clear()
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "genai_prices.data", None)
        first = runner.run_turn_sync(RunSnapshot(), "One")
        with pytest.raises(UsageCapError, match=r"\.\[prices\]") as caught:
            runner.run_turn_sync(first, "Two")
    prices._listing_at.cache_clear()
    assert runner.resume_sync(caught.value.snapshot).usage.cost_partial


def test_litellm_is_priced_by_its_prefix_unless_a_variable_sends_it_elsewhere(monkeypatch):
    def cost(model):
        return prices.priced(Usage(1_000_000), {"provider": "litellm", "model": model}).cost

    monkeypatch.setenv("OPENAI_API_BASE", "https://gateway.example/v1")
    assert cost("gemini/gemini-2.5-flash") == pytest.approx(0.3)
    assert cost("openai/gpt-4.1") is cost("openai_like/gpt-4.1") is None
