"""A middleware's own request that was answered before a crash is not sent again."""

import json

import pytest

from harness import ContextMiddleware, Message, MiddlewareError, Runner, RunSnapshot
from harness.middleware import AutoCompact
from harness.sessions import from_openai
from harness.testing import ScriptedModel


def test_a_summary_in_pieces_goes_on_after_a_crash_at_any_checkpoint():
    roles = ["user", "assistant"] * 10
    history = from_openai([{"role": r, "content": f"{n} word" * 50} for n, r in enumerate(roles)])

    def runner():
        model = ScriptedModel(then=lambda prompt: f"Up to {prompt.messages[-2].text[:2]}")
        return Runner(model, middleware=[AutoCompact(600)])

    def answered(snapshot):
        return [each.purpose for each in snapshot.requests if each.outcome == "ok"]

    stored = []
    unbroken = runner().run_turn_sync(history, "Go on", checkpoint=stored.append)
    assert answered(unbroken).count("summary") > 2
    for crashed in stored:
        resumed = runner().resume_sync(RunSnapshot.model_validate_json(crashed.model_dump_json()))
        assert answered(resumed) == answered(unbroken)
        assert resumed.middleware_state == unbroken.middleware_state


def test_a_reply_that_the_middleware_could_not_use_is_asked_for_anew():
    class Topics(ContextMiddleware):
        async def context(self, messages, ctx):
            topics = json.loads((await ctx.complete("List the topics as JSON.")).text)
            return [Message.system(topics[0]), *messages]

    runner = Runner(ScriptedModel(["Tides", '["tides"]', "Done."]), middleware=[Topics()])
    with pytest.raises(MiddlewareError) as failure:
        runner.run_turn_sync(RunSnapshot(), "Hi")
    assert runner.resume_sync(failure.value.snapshot).text == "Done."
