import random
import uuid
from datetime import datetime, timedelta
from itertools import count

import pytest

from harness import ContextMiddleware, Runner, RunSnapshot, ToolContext
from harness.middleware import AutoCompact, RuntimeMetadata
from harness.sessions import from_openai
from harness.testing import RecordedModel, RecordMismatchError, ScriptedModel, call
from tests.support.conversations import Quarters, filler, history, play, random_conversation, read
from tests.support.servers import Call, Fail, Say
from tests.support.stored_conversations import talk, texts

DAYS = count()


def price(item: str, ctx: ToolContext) -> str:
    """What an item costs."""
    time = datetime(2030, 1, 1) + timedelta(next(DAYS), minutes=next(DAYS))
    return f"{item}: {ctx.deps or 3} euros\nat {time:%A} {time.isoformat()}, quote {uuid.uuid4()}"


def played(model, deps=None, **options):
    runner, snapshot = Runner(model, **options), RunSnapshot()
    for messages in model.inputs:
        snapshot = runner.run_turn_sync(snapshot, messages, deps=deps)
    model.assert_finished()
    return snapshot


SHOP = {"tools": [price], "instructions": "Sell.", "middleware": [RuntimeMetadata()]}


@pytest.fixture
def recorded(server, make_runner, store):
    busy = Fail(503, {}, headers={"Retry-After": "0"})
    server.reply(busy, Call("price", {"item": "tea"}), "Three euros.", Say("By", finish="length"))
    talk(store, "s", "How much is tea?", "Thanks", runner=make_runner(**SHOP))
    return type(store)(store.dir).load("s")


def test_an_unchanged_program_gets_the_recorded_replies_whatever_the_times_and_ids(recorded):
    snapshot = played(RecordedModel(recorded), **SHOP)
    assert [snapshot.answer(n) for n in range(2)] == ["Three euros.", "By"]
    assert [turn.stop_reason for turn in snapshot.turns] == ["answer", "length"]
    assert texts(snapshot)[2] != texts(recorded)[2]


class Cold(ContextMiddleware):
    def context(self, messages, ctx):
        ctx.request.settings["temperature"] = 0
        return messages


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"deps": 4}, ["request 2", "-  tea: 3 euros\n+  tea: 4 euros"]),
        ({"instructions": "Buy."}, ["request 1", "-  Sell.\n+  Buy."]),
        ({"tools": [price, read]}, ["+tool read:"]),
        ({"middleware": [RuntimeMetadata(), Cold()]}, ["+setting temperature:"]),
    ],
)
def test_the_first_request_that_differs_raises_with_a_diff(recorded, change, said):
    with pytest.raises(RecordMismatchError) as caught:
        played(RecordedModel(recorded), **SHOP | change)
    assert [each for each in said if each not in str(caught.value)] == []


def test_more_text_can_be_ignored(recorded):
    assert played(RecordedModel(recorded, ignore=[r"\d euros\n"]), deps=4, **SHOP).text == "By"


def test_a_run_that_stops_early_or_goes_on_is_a_mismatch(recorded):
    with pytest.raises(RecordMismatchError, match="ended before request 1, with 3 to go"):
        RecordedModel(recorded).assert_finished()
    snapshot = played(model := RecordedModel(recorded), **SHOP)
    with pytest.raises(RecordMismatchError, match="after the last one"):
        Runner(model).run_turn_sync(snapshot, "More")


def test_summaries_are_played_back_with_the_usage_that_sized_the_views(server, make_runner, store):
    server.reply(*(f"Reply {n}" for n in range(40)))
    options = {"middleware": [AutoCompact(1_500)]}
    talk(store, "s", *(f"{n} {filler(300)}" for n in range(10)), runner=make_runner(**options))
    recorded = type(store)(store.dir).load("s")
    assert sum(each.purpose == "summary" for each in recorded.requests) > 1
    assert played(RecordedModel(recorded), **options).middleware_state == recorded.middleware_state


def test_sub_agents_may_ask_in_any_order_and_their_mismatch_fails_the_run():
    def team(lead, child, instructions="Dig."):
        helper = Runner(child, instructions=instructions).as_tool("dig", "Digs.")
        return Runner(lead, tools=[helper])

    lead = ScriptedModel([[call("dig", task="a"), call("dig", task="b")], "Done"])
    echo = ScriptedModel(then=lambda prompt: prompt.messages[-1].text * 2)
    recorded = team(lead, echo).run_turn_sync(RunSnapshot(), "Go")
    recorded = recorded.revised(children=dict(reversed(recorded.children.items())))
    model = RecordedModel(recorded)
    again = team(model, model).run_turn_sync(RunSnapshot(), "Go")
    assert sorted(texts(again)) == sorted(texts(recorded))

    model = RecordedModel(recorded)
    with pytest.raises(RecordMismatchError, match=r"(?s)^[^:]*sub-agent call_1_.*\+  Sleep\."):
        team(model, model, "Sleep.").run_turn_sync(RunSnapshot(), "Go")


def test_an_imported_conversation_is_played_back_by_its_messages():
    assert texts(played(RecordedModel(history(3)), instructions="New.")) == texts(history(3))
    model = RecordedModel(from_openai([{"role": r, "content": r} for r in ("user", "assistant")]))
    with pytest.raises(RecordMismatchError, match="before message 1"):
        Runner(model).run_turn_sync(RunSnapshot(), "Other")


@pytest.mark.anyio
@pytest.mark.parametrize("seed", range(5))
async def test_any_conversation_plays_back_as_it_went(seed):
    compact = AutoCompact(3_000, summarizer=lambda messages: "The gist.")
    runner, recorded = await play(random_conversation(random.Random(seed)), [compact])
    model, snapshot = RecordedModel(recorded), RunSnapshot()
    options = {"max_steps": 200, "max_result_chars": 2_000_000, "guardrails": None}
    again = Runner(
        model, tools=[read], middleware=runner.middleware, token_counter=Quarters(), **options
    )
    for messages in model.inputs:
        snapshot = await again.run_turn(snapshot, messages)
    model.assert_finished()
    assert texts(snapshot) == texts(recorded)
