import pytest

from harness import ConfigError, ContextOverflowError, Message, ModelError, RunSnapshot
from harness.middleware import AutoCompact
from harness.testing import ScriptedModel, call
from tests.support.conversations import (
    RULES,
    Summaries,
    cache_misses,
    filler,
    history,
    labels,
    read,
    scripted,
    size,
    sizes,
)

pytestmark = pytest.mark.anyio


async def test_a_conversation_that_fits_is_sent_whole():
    snapshot = await scripted(AutoCompact(2_000)).run_turn(history(5, 100), "Now")
    assert [(each.purpose, each.changes) for each in snapshot.requests] == [("turn", ())]


async def test_older_messages_give_way_to_a_summary_by_the_runners_model(server, make_runner):
    server.reply("The port is 8421.", "Done.")
    events, runner = [], make_runner(middleware=[AutoCompact(2_000, keep_recent=3)])
    snapshot = await runner.run_turn(history(11, 100), "Now", on_event=events.append)
    assert labels(snapshot.sent(-1)) == ["Follow", "[Summary", "q10", "a10", "Now"]
    assert all(word in snapshot.sent(0)[-1].text for word in ("Goal", "Decisions", "Remaining"))
    assert snapshot.requests[0].purpose == "summary"
    [event] = [each for each in events if each.type == "compacted"]
    assert event.through == snapshot.middleware_state["auto_compact"]["through"] == 21
    assert event.tokens_after < 2_000 < event.tokens_before


async def test_a_resumed_session_is_not_compacted_again(store):
    first = scripted(AutoCompact(2_000, summarizer=Summaries()), then=ModelError("Down."))
    async with store.open("chat") as session:
        with pytest.raises(ModelError):
            await first.run_turn(history(12, 100), "Now", checkpoint=session.checkpoint)
    second = scripted(AutoCompact(2_000, summarizer=(summaries := Summaries())))
    snapshot = await second.run_turn(await second.resume(store.load("chat")), "More")
    assert summaries.given == []
    assert snapshot.sent(1) == list(first.model.prompts[0].messages)
    assert snapshot.sent(2)[1] == snapshot.sent(1)[1]


async def test_compaction_is_rare_and_deep_and_rolls_its_summary_on():
    summaries, events, snapshot = Summaries(), [], history(0)
    runner = scripted(AutoCompact(2_000, keep_recent=100, summarizer=summaries))
    for n in range(60):
        snapshot = await runner.run_turn(snapshot, f"q{n} {filler(100)}", on_event=events.append)
    after = [each.tokens_after for each in events if each.type == "compacted"]
    assert 2 <= cache_misses(runner) == len(after) <= 5
    assert max(after) < 1_100 < max(sizes(runner)) <= 2_000
    assert "summary1" in summaries.given[1][0].text
    covered = [each.position for given in summaries.given for each in given if each.position]
    assert covered == list(range(1, snapshot.middleware_state["auto_compact"]["through"]))


async def test_the_request_alone_is_never_summarised_to_no_gain():
    summaries = Summaries()
    compact = AutoCompact(2_000, summarizer=summaries)
    runner = scripted(compact, replies=[call("read", tokens=9_000)], tools=[read])
    await runner.run_turn(RunSnapshot(), filler(500))
    assert summaries.given == []
    assert max(sizes(runner)) <= 2_000


@pytest.mark.parametrize("instructions", [1_860, 1_900, 2_500])
async def test_instructions_that_fill_the_budget_do_not_bring_a_summary_each_step(instructions):
    summaries, replies = Summaries(), [call("read", tokens=20)] * 30
    runner = scripted(AutoCompact(2_000, summarizer=summaries), replies=replies, tools=[read])
    await runner.run_turn(RunSnapshot(), [Message.system(filler(instructions)), "Go"])
    assert 1 <= len(summaries.given) <= 6


async def test_a_history_of_three_windows_is_summarised_in_pieces_that_fit():
    runner = scripted(AutoCompact(), context_window=2_000)
    snapshot = await runner.run_turn(history(30, 100), "Now")
    assert len(snapshot.requests) > 3
    assert max(sizes(runner)) <= 1_500
    seen = {each.position for prompt in runner.model.prompts for each in prompt.messages}
    assert seen >= set(range(62))


@pytest.mark.parametrize(("window", "most"), [(800, 600), (150, 250)])
async def test_pieces_are_clipped_to_the_window_of_the_summarisers_own_model(window, most):
    small = ScriptedModel(then="In short.")
    small.context_window = window
    snapshot = await scripted(AutoCompact(3_000, summarizer=small)).run_turn(
        history(2, 5_000), "Go"
    )
    assert max(size(prompt.messages) for prompt in small.prompts) <= most
    assert "In short." in snapshot.sent(-1)[1].text


async def test_a_piece_that_overflows_the_summariser_is_halved():
    def picky(prompt):
        return ContextOverflowError("Too long.") if size(prompt.messages) > 600 else "In short."

    runner = scripted(AutoCompact(2_000, summarizer=ScriptedModel(then=picky)))
    snapshot = await runner.run_turn(history(12, 100), "Now")
    assert "In short." in snapshot.sent(-1)[1].text


async def test_an_error_of_the_listener_is_not_taken_for_a_failed_summary():
    def hear(event):
        if event.type == "request_started" and event.request.purpose == "summary":
            raise InterruptedError

    with pytest.raises(InterruptedError):
        await scripted(AutoCompact(2_000)).run_turn(history(12, 100), "Now", on_event=hear)


async def test_a_turn_of_a_hundred_tool_rounds_keeps_its_request_word_for_word():
    summaries, replies = Summaries(), [call("read", tokens=100)] * 100
    runner = scripted(AutoCompact(2_000, summarizer=summaries), replies=replies, tools=[read])
    snapshot = await runner.run_turn(RunSnapshot(), [RULES, f"Task {filler(200)}"])
    assert 3 <= len(summaries.given) <= 12
    assert max(sizes(runner)) <= 2_000
    assert all(set(snapshot.transcript[:2]) <= set(p.messages) for p in runner.model.prompts)


async def test_a_finished_task_is_history_and_the_current_one_is_pinned():
    async def summarize(messages):
        return " ".join(labels(messages))

    replies = ["Finished", *[call("read", tokens=300)] * 8]
    runner = scripted(AutoCompact(2_000, summarizer=summarize), replies=replies, tools=[read])
    snapshot = await runner.run_turn(await runner.run_turn(history(0), "TaskA"), "TaskB")
    view = snapshot.sent(-1)
    assert labels(each for each in view if each.role == "user") == ["[Summary", "TaskB"]
    assert "TaskA Finished" in view[1].text


async def test_an_overlong_summary_is_clipped_in_the_view_and_stored_whole():
    runner = scripted(AutoCompact(2_000, summarizer=lambda messages: "x" * 40_000))
    snapshot = await runner.run_turn(history(12, 100), "Now")
    assert sizes(runner)[0] < 1_600
    assert snapshot.middleware_state["auto_compact"]["summary"] == "x" * 40_000


async def test_compact_summarises_now_with_its_focus():
    runner = scripted(AutoCompact(50_000), replies=["The port is 8421."])
    snapshot = await runner.run_turn(await runner.compact(history(4), "the port"), "Now")
    assert "the port" in snapshot.sent(0)[-1].text
    assert labels(snapshot.sent(1)) == ["Follow", "[Summary", "q2", "a2", "q3", "a3", "Now"]


async def test_compact_asks_no_model_when_there_is_nothing_to_gain():
    assert (await scripted(AutoCompact()).compact(history(1))).requests == ()


@pytest.mark.parametrize("settings", [{"max_tokens": 0}, {"keep_recent": -1}, {"summarizer": 8}])
def test_wrong_settings_are_refused(settings):
    with pytest.raises(ConfigError, match=next(iter(settings))):
        AutoCompact(**settings)


async def test_the_summary_request_repeats_the_tools_and_the_start_of_the_request_before():
    runner = scripted(AutoCompact(2_000), replies=[call("read", tokens=600)] * 4, tools=[read])
    snapshot = await runner.run_turn(RunSnapshot(), [RULES, "Go"])
    k = [each.purpose for each in snapshot.requests].index("summary")
    *repeated, _ = snapshot.sent(k)
    assert repeated == snapshot.sent(k - 1)[: len(repeated)]
    assert snapshot.requests[k].tools == snapshot.requests[k - 1].tools != ()


@pytest.mark.parametrize(
    "reply", [["Let me look.", call("read", tokens=1)], " ", ContextOverflowError("Too long.")]
)
async def test_a_model_that_writes_no_summary_beside_its_tools_is_asked_without_them(reply):
    runner = scripted(AutoCompact(2_000), replies=[reply, "In short."], tools=[read])
    snapshot = await runner.run_turn(history(11, 100), "Now")
    assert [len(each.tools) for each in snapshot.requests] == [1, 0, 1]
    assert "In short." in snapshot.sent(-1)[1].text
    assert not any(each.tool_calls for each in snapshot.transcript)
