from dataclasses import dataclass, replace
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel, field_validator

from harness import Action, ConfigError, FileStore, Host, ModelError, drive_sync
from harness.testing import call
from tests.support.scripted_runs import EMPTY, echo, reloaded, results, scripted


def at_most_ten(amount):
    if amount > 10:
        raise ValueError("too much")
    return amount


class Refund(BaseModel):
    amount: int

    _capped = field_validator("amount")(at_most_ten)


@dataclass
class Checked:
    amount: int

    def __post_init__(self):
        at_most_ten(self.amount)


class Plain(BaseModel):
    type: str


def asking(*answers):
    return scripted(call("echo"), *answers, tools=[echo], policy={"ask": "echo"})


def waiting_for(runner, output):
    waiting = reloaded(runner.run_turn_sync(EMPTY, "Go", output=output))
    return waiting, {waiting.pending[0].id: True}


@pytest.mark.parametrize("kind", [Refund, Checked])
def test_validators_run_after_an_approval_that_does_not_name_the_type(kind, tmp_path):
    runner = asking('{"amount": 99}', '{"amount": 9}')
    waiting = Host(runner, FileStore(tmp_path)).send_sync("s", "Go", output=kind)
    done = Host(runner, FileStore(tmp_path)).resume_sync("s", {waiting.pending[0].id: True})
    assert done.output == kind(amount=9)


@pytest.mark.parametrize(
    ("kind", "bad", "good"),
    [
        (list[Refund], '[{"amount": 99}]', '[{"amount": 9}]'),
        (Annotated[int, AfterValidator(at_most_ten)], "99", "9"),
    ],
)
def test_a_type_with_validators_that_cannot_be_found_must_be_given_again(kind, bad, good):
    runner = asking(bad, good)
    waiting, approvals = waiting_for(runner, kind)
    with pytest.raises(ConfigError, match="output=") as raised:
        runner.resume_sync(waiting, approvals)
    assert (raised.value.snapshot, len(runner.model.prompts)) == (waiting, 1)
    done = runner.resume_sync(waiting, approvals, output=kind)
    assert (done.text, len(results(done))) == (good, 1)


@pytest.mark.parametrize("name", [f"{__name__}:Plain", "this:s", "os:system", "builtins:type"])
def test_a_stored_name_of_something_else_is_not_taken_for_the_type(name, capsys):
    runner = asking()
    waiting, approvals = waiting_for(runner, Refund)
    other = waiting.revised(turns=(replace(waiting.turns[0], output_type=name),))
    with pytest.raises(ConfigError, match="output="):
        runner.resume_sync(other, approvals)
    assert not capsys.readouterr().out  # Importing `this` would print.


def test_the_stored_schema_is_enough_for_a_type_with_no_validators():
    runner = asking("[1]", '[{"type": "a"}]')
    assert runner.resume_sync(*waiting_for(runner, list[Plain])).output == [{"type": "a"}]


class Refunder:
    def decide(self, snapshot):
        if not snapshot.turns:
            return Action("How much?", output=Refund)
        return Action(done=True, metadata={"amount": snapshot.output.amount})


def test_an_agent_gets_its_typed_answer_wherever_a_crash_comes():
    saved = []
    runner = scripted('{"amount": 99}', '{"amount": 9}')
    assert drive_sync(runner, Refunder(), EMPTY, checkpoint=saved.append).metadata == {"amount": 9}
    for each in saved:
        again = scripted('{"amount": 99}', '{"amount": 9}', then=ModelError("No more"))
        assert drive_sync(again, Refunder(), reloaded(each)).metadata == {"amount": 9}
