import pytest

from harness import ConfigError, ContextMiddleware, ModelError, RunSnapshot
from harness.inspection import rerun_sync
from harness.middleware import AutoCompact, RuntimeMetadata, SlidingWindow
from harness.models import model_named
from harness.testing import ScriptedModel, call
from tests.support.conversations import history, read, scripted
from tests.support.servers import Fail


class Tuned(ContextMiddleware):
    def context(self, messages, ctx):
        ctx.request.settings.update(temperature=0.3, tool_choice="auto", own_field=1)
        return messages


def test_the_same_model_gets_the_same_body_and_another_what_any_model_takes(server, make_runner):
    runner = make_runner(tools=[read], middleware=[Tuned(), RuntimeMetadata()])
    snapshot = runner.run_turn_sync(runner.run_turn_sync(RunSnapshot(), "One"), "Two")
    server.reply(Fail(503, {}, headers={"Retry-After": "0"}), "Again")
    result = rerun_sync(snapshot, 0, runner.model)
    assert server.requests[-1] == server.requests[0]
    assert (result.recorded.message, result.new.message.text) == (snapshot.transcript[1], "Again")

    rerun_sync(snapshot, 0, model_named("other", base_url=server.url), settings={"seed": 7})
    expected = server.requests[0] | {"model": "other", "seed": 7}
    del expected["own_field"]
    assert server.requests[-1] == expected


@pytest.mark.parametrize("before", [None, "Be brief."])
@pytest.mark.parametrize(("given", "sent"), [("Be kind.", ["Be kind.", "Hi"]), ("", ["Hi"])])
def test_other_instructions_stand_in_place_of_the_recorded_ones(before, given, sent):
    snapshot = scripted(instructions=before).run_turn_sync(RunSnapshot(), "Hi")
    rerun_sync(snapshot, -1, model := ScriptedModel(["Hello"]), instructions=given)
    assert [each.text for each in model.prompts[0].messages] == sent


def test_a_call_in_the_new_reply_is_shown_and_not_run():
    runs = []
    snapshot = scripted(tools=[read, _noting(runs)]).run_turn_sync(RunSnapshot(), "Hi")
    result = rerun_sync(snapshot, 0, ScriptedModel([call("note")]))
    assert (result.new.message.tool_calls[0].name, runs) == ("note", [])


def _noting(runs):
    def note():
        runs.append(1)

    return note


def test_each_request_is_paired_with_its_own_reply():
    busy = ModelError("Busy", transient=True, retry_after=0)
    replies = [busy, ["Wait", call("read", tokens=1)], "One", "Two"]
    runner = scripted(SlidingWindow(turns=1), replies=replies, tools=[read])
    snapshot = runner.run_turn_sync(runner.run_turn_sync(history(3), "Go"), "On")
    recorded = [rerun_sync(snapshot, k, ScriptedModel(["x"])).recorded.message for k in range(4)]
    assert [each and each.text for each in recorded] == [None, "Wait", "One", "Two"]


def test_the_reply_to_a_request_for_a_summary_is_stored_with_it(store):
    runner = scripted(AutoCompact(3_000), replies=["The gist"])
    with store.open("s") as session:
        session.checkpoint(history(8, 200))
        runner.run_turn_sync(session.snapshot, "Go", checkpoint=session.checkpoint)
    result = rerun_sync(type(store)(store.dir).load("s"), 0, ScriptedModel(["Another"]))
    assert (result.recorded.message.text, result.new.message.text) == ("The gist", "Another")


def test_a_request_that_is_not_there_is_refused():
    with pytest.raises(ConfigError, match="no request 3"):
        rerun_sync(scripted().run_turn_sync(RunSnapshot(), "Hi"), 3, ScriptedModel())
