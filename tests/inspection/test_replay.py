import json
import random
import re

import pytest
from click.testing import CliRunner

from harness import ConfigError, Message, RunSnapshot
from harness.inspection import replay, replay_sync
from harness.middleware import AutoCompact, ContextMiddleware, SlidingWindow
from harness.sessions import from_openai
from harness.testing import ScriptedModel, call
from harness.tools import Toolkit, recall
from harness_cli.main import harness
from tests.support.conversations import (
    filler,
    history,
    labels,
    play,
    random_conversation,
    read,
    scripted,
    sizes,
)

pytestmark = pytest.mark.anyio


def chat(*tokens):
    """Messages of exactly these sizes, by the user and the assistant in turn."""
    roles = ["user", "assistant"] * len(tokens)
    pairs = zip(roles, tokens, strict=False)
    return from_openai([{"role": role, "content": filler(n - 4)} for role, n in pairs])


class Shape(ContextMiddleware):
    def __init__(self, function):
        self.context = function


def test_sending_everything_pays_in_full_only_for_what_is_new():
    result = replay_sync(chat(2_000, 100, 400, 100))
    assert (result.requests, result.tokens_sent, result.largest_view) == (2, 4_500, 2_500)
    assert result.cached_share == 2_000 / 4_500
    assert (result.cost, result.relative_cost) == (2_000 * 0.1 + 2_500 * 1.25, 1)


@pytest.mark.parametrize(("prefix", "cached"), [(1_023, 0), (1_024, 1_024)])
def test_a_short_prefix_is_not_cached(prefix, cached):
    assert replay_sync(chat(prefix, 10, 10, 10)).cached_tokens == cached


def test_a_change_at_the_start_misses_the_cache_for_all_that_follows():
    clock = Shape(lambda messages, ctx: [Message.system(f"{len(messages)}"), *messages])
    result = replay_sync(history(10, 2_000), [clock])
    assert result.cached_tokens == 0
    assert result.relative_cost > 3


@pytest.mark.parametrize(("model", "cached"), [(None, 2_000), ("other", 0)])
def test_a_middlewares_own_request_is_billed_and_each_model_has_its_own_cache(model, cached):
    async def ask(messages, ctx):
        assert ctx.count_tokens([await ctx.complete(messages, model)]) == 4 + 300
        return messages

    result = replay_sync(chat(2_000, 10), [Shape(ask)], summary_tokens=300)
    assert (result.summary_requests, result.tokens_sent, result.cached_tokens) == (1, 4_000, cached)


@pytest.mark.parametrize(("tools", "shared"), [(True, True), (False, False)])
async def test_a_request_without_the_recorded_tools_shares_no_prefix(tools, shared):
    async def ask(messages, ctx):
        await ctx.complete(messages, tools=tools)
        return messages

    snapshot = await scripted(tools=[read]).run_turn(RunSnapshot(), filler(2_000))
    assert bool((await replay(snapshot, [Shape(ask)])).cached_tokens) is shared


def test_no_summariser_is_called_and_the_middleware_is_left_as_it_was():
    model, given = ScriptedModel(), []
    for summarizer in (model, given.append, "gpt-4.1-mini"):
        compact = AutoCompact(5_000, summarizer=summarizer)
        assert replay_sync(history(30, 200), [compact]).summary_requests > 1
        assert compact.summarizer is summarizer
    assert model.prompts == given == []


def test_each_stand_in_summary_is_new_text():
    summaries = []

    async def ask(messages, ctx):
        summaries.append((await ctx.complete("Sum up.")).text)
        return messages

    replay_sync(history(3), [Shape(ask)])
    assert [len(each) // 10 for each in set(summaries)] == [399] * 3


@pytest.mark.parametrize("seed", range(10))
async def test_a_replay_sends_what_a_live_run_sent(seed):
    conversation = random_conversation(random.Random(seed))
    middleware = [SlidingWindow(turns=2, id="turns"), SlidingWindow(tokens=1_500)]
    runner, snapshot = await play(conversation, middleware)
    result, live = await replay(snapshot, middleware), sizes(runner)
    assert (result.requests, result.tokens_sent) == (len(live), sum(live))
    assert (result.largest_view, result.invalid_views) == (max(live), ())


@pytest.mark.parametrize(
    ("context", "problem"),
    [
        (lambda messages, ctx: messages[-1:], "does not follow its call"),
        (lambda messages, ctx: 1 / 0 if messages[-1].role == "tool" else messages, "ZeroDivision"),
    ],
)
async def test_invalid_views_are_named_and_the_replay_goes_on(context, problem):
    runner = scripted(replies=[call("read", tokens=5)], tools=[read])
    snapshot = await runner.run_turn(await runner.run_turn(RunSnapshot(), "Read"), "Thanks")
    result = await replay(snapshot, [Shape(context)])
    [invalid] = result.invalid_views
    assert (result.requests, invalid.position) == (3, 3)
    assert '"Shape"' in invalid.problem
    assert problem in invalid.problem


def facts_as_json(messages, ctx):
    async def shape():
        facts = json.loads((await ctx.complete(messages)).text) if len(messages) > 2 else []
        return [*map(Message.system, facts), messages[-1]]

    return shape()


def test_what_middleware_asked_for_an_invalid_view_is_not_billed():
    result = replay_sync(history(5, 200), [Shape(facts_as_json)])
    assert (len(result.invalid_views), result.summary_requests) == (4, 0)
    assert result.tokens_sent == result.largest_view


async def a_reply(messages):
    return Message("assistant", f'["{len(messages)}"]')


@pytest.mark.parametrize("complete", [lambda messages: f'["{len(messages)}"]', a_reply])
def test_a_function_can_stand_in_for_the_model(complete):
    result = replay_sync(history(3), [Shape(facts_as_json)], complete=complete)
    assert [labels(view) for view in result.views] == [["q0"], ["4", "q1"], ["6", "q2"]]
    assert result.summary_requests == 2


def test_each_view_stays_as_it_was_when_later_ones_grow_from_it():
    views = replay_sync(history(4), [SlidingWindow(turns=2, cut_to=1)]).views
    assert [(view.position, " ".join(labels(view[1:]))) for view in views] == [
        (2, "q0"),
        (4, "q0 a0 q1"),
        (6, "q0 a0 q1 a1 q2"),
        (8, "q1 a1 q2 a2 q3"),
    ]
    assert [view[-1].position for view in views] == [1, 3, 5, 7]


def test_a_replay_tells_what_was_kept():
    result = replay_sync(history(5), [SlidingWindow(turns=1)])
    assert result.kept.user_share == pytest.approx((1 + 1 / 2 + 1 / 3 + 1 / 4) / 4)
    shares = [result.share_with(text) for text in ("Q1", "the rules", "a4", "never")]
    assert shares == [2 / 4, 1, None, None]


def test_the_window_sets_the_budget():
    result = replay_sync(history(30, 200), [AutoCompact()], context_window=4_000)
    assert 2_000 < result.largest_view <= 3_000


@pytest.mark.parametrize(
    "options", [{"summary_tokens": 0}, {"context_window": 0}, {"complete": "x"}]
)
def test_wrong_options_are_refused(options):
    with pytest.raises(ConfigError, match=next(iter(options))):
        replay_sync(history(1), **options)


async def test_auto_compact_is_cached_and_cheap_on_a_long_task_with_instructions_and_tools():
    runner = scripted(replies=[call("read", tokens=500)] * 350, tools=[read], max_steps=400)
    snapshot = await runner.run_turn(RunSnapshot(), [Message.system(filler(1_500)), "Go"])
    result = await replay(snapshot, [AutoCompact(16_000)])
    assert result.largest_view <= 16_000
    assert result.cached_share >= 0.9
    assert result.relative_cost <= 0.25


@pytest.fixture
def command(store):
    for id, snapshot in {"chat": history(30, 200), "new": history(0)}.items():
        with store.open(id) as session:
            session.checkpoint(snapshot)
    start = ["sessions", "--session-dir", str(store.dir), "replay"]
    return lambda *words: CliRunner().invoke(harness, [*start, *words], catch_exceptions=False)


def test_the_command_reports_the_policy_that_its_flags_name(command):
    shown = json.loads(command("chat", "--compact-tokens", "5000", "--json").stdout)
    expected = replay_sync(history(30, 200), [AutoCompact(5_000)])
    assert (shown["relative_cost"], shown["invalid_views"]) == (expected.relative_cost, [])
    largest = replay_sync(history(30, 200), [SlidingWindow(6)]).largest_view
    assert f"Largest view   {largest:,} tokens" in command("chat", "--window", "6").stdout
    assert "Cost           100.0%" in command("chat").stdout


POLICIES = """
from harness import ContextMiddleware
from harness.middleware import AutoCompact, SlidingWindow

window = SlidingWindow(turns=1)

def stack():
    return [AutoCompact(5_000)]

class Broken(ContextMiddleware):
    def context(self, messages, ctx):
        return []
"""


def test_the_command_sets_policies_side_by_side(command, tmp_path, monkeypatch):
    (tmp_path / "tried_policies.py").write_text(POLICIES)
    monkeypatch.syspath_prepend(tmp_path)
    names = [f"tried_policies:{name}" for name in ("window", "stack", "Broken")]
    words = ["chat", *(f"--middleware={name}" for name in names), "--find", "Q0", "--find", "zz"]
    shown = command(*words).stdout
    rows = {cells[0]: cells[1:] for cells in (re.split("  +", x) for x in shown.splitlines())}
    assert rows["Policy"] == names
    compacted = replay_sync(history(30, 200), [AutoCompact(5_000)]).share_with("q0")
    assert rows['Has "Q0"'] == ["6.7%", f"{compacted:.1%}", "-"]
    assert rows["Invalid views"] == ["0", "0", "30"]
    assert rows["Cost"][2] == rows["User's words"][2] == "-"
    assert '"zz" is in no request' in shown and "no user message" in shown
    listed = json.loads(command(*words, "--json").stdout)
    assert [each["policy"] for each in listed] == names
    assert listed[0]["texts"] == {"Q0": 2 / 30, "zz": None}


@pytest.mark.parametrize(
    ("words", "code", "said"),
    [
        (["new"], 0, "nothing to replay"),
        (["missing"], 1, "missing"),
        (["chat", "--window", "0"], 2, "--window"),
        (["chat", "--middleware", "json:__name__"], 2, "is no middleware"),
        (["chat", "--middleware", "no_such_module:x"], 2, "no module"),
        (["chat", "--find", " "], 2, "no text"),
    ],
)
def test_the_command_says_why_there_is_no_report(command, words, code, said):
    result = command(*words)
    assert (result.exit_code, said in result.output) == (code, True)


@pytest.mark.parametrize("system", ["", "In place of the rules."])
def test_a_replay_sends_the_instructions_and_tools_that_each_request_had(tmp_path, system):
    toolkit = Toolkit(tmp_path, system=filler(500))
    replies = [call("load_skill", name="shell"), "One", "Two"]
    runner = scripted(toolkit, replies=replies, tools=toolkit.tools, instructions=filler(900))
    snapshot = from_openai([{"role": "system", "content": filler(200)}])
    for text in ("Go", "On"):
        snapshot = runner.with_system(system).run_turn_sync(snapshot, text)
    replayed = replay_sync(snapshot)
    assert (replayed.tokens_sent, replayed.relative_cost) == (sum(sizes(runner)), 1)


def test_a_replayed_toolkit_does_not_add_its_text_twice(tmp_path):
    toolkit = Toolkit(tmp_path, system=filler(500))
    runner = scripted(toolkit, tools=toolkit.tools)
    snapshot = runner.run_turn_sync(RunSnapshot(), "Go")
    assert replay_sync(snapshot, [toolkit]).tokens_sent == sum(sizes(runner))


def test_a_middleware_that_offers_the_applications_own_tools_can_be_replayed():
    class OwnTools(ContextMiddleware):
        def context(self, messages, ctx):
            ctx.request.tools = [recall]
            return messages

    snapshot = from_openai(
        [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "?"}]
    )
    result = replay_sync(snapshot, [OwnTools()])
    assert not result.invalid_views and result.tokens_sent > replay_sync(snapshot).tokens_sent
