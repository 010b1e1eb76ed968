from itertools import count

import pytest

from harness import (
    ConfigError,
    GuardrailError,
    Guardrails,
    ModelError,
    Policy,
    PolicyAbortError,
    RunSnapshot,
    ToolCall,
    ToolError,
    tool,
)
from harness.testing import call
from tests.support.scripted_runs import EMPTY, echo, results, scripted


@tool
def fail(why: str) -> str:
    raise ToolError(why)


@tool(read_only=True)
def look(at: int) -> int:
    return at


def run(*replies, **options):
    return scripted(*replies, "Done", tools=[echo, fail, look], **options).run_turn_sync(
        EMPTY, "Go"
    )


SAME = call("echo", text="a")
LOOPS = {
    "identical_calls": [SAME] * 5,
    "identical_failures": [call("fail", why="a")] * 3,
    "failed_steps": [[call("fail", why=f"{n}"), call("nothing")] for n in range(3)],
    "tool_errors": [[call("fail", why=f"{n}"), SAME] for n in range(10)],
}


@pytest.mark.parametrize("setting", LOOPS)
def test_a_turn_is_halted_at_the_count_and_not_before(setting):
    assert run(*LOOPS[setting][:-1]).text == "Done"
    with pytest.raises(GuardrailError, match=setting) as caught:
        run(*LOOPS[setting])
    halted = caught.value.snapshot
    assert (halted.status, halted.turns[-1].stop_reason) == ("idle", "guardrail")
    next_turn = scripted(*LOOPS[setting][:-1], "Again", tools=[echo, fail])
    assert next_turn.run_turn_sync(halted, "Try again").text == "Again"


@pytest.mark.parametrize("guardrails", [None, Guardrails(identical_calls=None), Guardrails(7)])
def test_a_guardrail_can_be_raised_or_switched_off(guardrails):
    assert run(*[SAME] * 6, guardrails=guardrails).text == "Done"


def test_polling_a_job_that_moves_on_is_no_loop():
    progress = count()
    runner = scripted(
        *[call("poll")] * 8, "Done", tools=[tool(lambda: next(progress), name="poll")]
    )
    assert runner.run_turn_sync(EMPTY, "Go").text == "Done"


def test_a_tool_that_polls_may_give_the_same_result_for_long_and_draws_no_warning():
    poll = tool(lambda: "Running", name="poll", polls=True, read_only=True)
    done = scripted(*[call("poll")] * 12, "Done", tools=[poll]).run_turn_sync(EMPTY, "Go")
    assert done.text == "Done"
    assert not any(each.injected for each in done.transcript)


HEALTHY = {
    "every other step fails": [
        each for n in range(20) for each in (call("echo", text=f"{n}"), call("fail", why=f"{n}"))
    ],
    "one call of three always fails": [
        [call("fail", why=f"{n}"), call("echo", text=f"{n}"), SAME] for n in range(20)
    ],
    "one wide step fails": [[call("fail", why=f"{n}") for n in range(12)], SAME],
    "a call is denied now and then": [
        call("look", at=0) if n % 10 == 0 else call("echo", text=f"{n}") for n in range(40)
    ],
}


@pytest.mark.parametrize("story", HEALTHY)
def test_a_long_run_that_gets_over_its_mishaps_is_not_halted(story):
    assert run(*HEALTHY[story], max_steps=50, policy=Policy(allow="*", deny="look")).text == "Done"


@pytest.mark.parametrize("setting", ["tool_errors", "identical_calls"])
def test_a_count_above_the_usual_window_is_still_reached(setting):
    steps = (LOOPS[setting] * 4)[:20]
    with pytest.raises(GuardrailError, match=f"(?s)20 .*{setting}"):
        run(*steps, guardrails=Guardrails(**{setting: 20}))


def test_another_call_ends_a_run_but_another_spelling_does_not():
    assert run(*[SAME] * 4, call("echo", text="b"), *[SAME] * 4).text == "Done"
    with pytest.raises(GuardrailError):
        run(*[SAME] * 4, ToolCall("", "echo", '{ "text" : "a" }'))


def test_counts_survive_a_resume():
    with pytest.raises(ModelError) as first:
        run(*[SAME] * 4, ModelError("down"))
    stored = RunSnapshot.model_validate_json(first.value.snapshot.model_dump_json())
    with pytest.raises(GuardrailError):
        scripted(SAME, tools=[echo]).resume_sync(stored)


def test_a_call_denied_three_times_aborts_the_turn():
    other, policy = call("echo", text="b"), Policy(deny="echo")
    assert run(SAME, other, SAME, other, policy=policy).text == "Done"
    with pytest.raises(PolicyAbortError) as caught:
        run(SAME, other, SAME, other, SAME, policy=policy)
    assert caught.value.snapshot.turns[-1].stop_reason == "policy_abort"
    assert len(results(caught.value.snapshot)) == 5


def test_the_model_is_warned_after_each_ten_reads_in_a_row():
    def warnings(*replies):
        return [each.position for each in run(*replies).transcript if each.injected]

    reads = [call("look", at=n) for n in range(21)]
    assert warnings(*reads) == [21, 42]
    assert warnings(*reads[:9], SAME, *reads[:9]) == []


def test_a_count_below_one_is_refused():
    with pytest.raises(ConfigError, match="None switches it off"):
        Guardrails(tool_errors=0)
