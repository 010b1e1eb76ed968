"""Deciding on waiting calls, also where their tools are not at hand."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from harness.core.errors import ConfigError, HarnessError
from harness.core.loop.tool_execution import result_from
from harness.core.loop.waiting_calls import Results, with_answers
from harness.core.messages import CHANGED_BY_CHECK, Approval, Message, ToolCall
from harness.core.snapshot import RunSnapshot, id_in_tree


class AlreadyDecidedError(HarnessError):
    """A call was given another answer before."""


def answers_for(
    snapshot: RunSnapshot, answer: Approval, call_ids: Sequence[str] = ()
) -> dict[str, Approval]:
    """Gives the same answer to each call named, or by default to each that waits.

    If none waits, it goes to the calls that are decided but still open, so that a repeated command
    succeeds.
    """
    waiting = _waiting_for_approval(snapshot)
    decided = [
        id_in_tree(path, id)
        for path, agent in snapshot.walk()
        for id, state in agent.calls.items()
        if state.approval
    ]
    answers = dict.fromkeys(call_ids or waiting or decided, answer)
    check_decidable(snapshot, answers)
    return answers


def check_decidable(snapshot: RunSnapshot, approvals: Mapping[str, Approval]) -> None:
    """Refuse to seem to decide a call that was never asked about, or was decided otherwise."""
    earlier, waiting = decisions(snapshot), _waiting_for_approval(snapshot)
    for id, answer in approvals.items():
        if id not in earlier and id not in waiting:
            those = ", ".join(waiting) or "none"
            raise ConfigError(f'No call "{id:.100}" waits for approval. Waiting: {those}.')
        if earlier.get(id, answer).allow != answer.allow:
            raise AlreadyDecidedError(
                f"{id} was already {'denied' if answer.allow else 'approved'}, and the first "
                "answer stands. A new message in the session closes any call that has not started."
            )


def check_answerable(snapshot: RunSnapshot, results: Results) -> None:
    """Refuse to seem to answer a call that waits for no result, or that has another one."""
    waiting = [call.id for call in snapshot.pending if call.kind == "result"]
    for id in sorted(results.keys() - waiting):
        if (earlier := _result_of(snapshot, id)) is None:
            those = ", ".join(waiting) or "none"
            raise ConfigError(f'No call "{id:.100}" waits for a result. Waiting: {those}.')
        if earlier.kind == CHANGED_BY_CHECK:  # The words that it was given in were not kept.
            continue
        if (earlier.uncut or earlier.text) != result_from(ToolCall(id, ""), results[id]).text:
            raise AlreadyDecidedError(
                f"{id} has another result already, and the first stands. Send a message instead."
            )


def with_approvals(snapshot: RunSnapshot, approvals: Mapping[str, bool | Approval]) -> RunSnapshot:
    """The snapshot with these answers, to be checkpointed. The next `resume` acts on them.

    The first answer to a call stands. If none is new, the same snapshot comes back.
    """
    answered = with_answers(snapshot, approvals, {})
    return snapshot if answered is snapshot else answered.revised()


def with_results(snapshot: RunSnapshot, results: Results) -> RunSnapshot:
    """The same as `with_approvals`, for the calls of external tools."""
    answered = with_answers(snapshot, {}, results)
    return snapshot if answered is snapshot else answered.revised()


def decisions(snapshot: RunSnapshot) -> dict[str, Approval]:
    """Every answer that was given, by pending id, whether or not it has been acted on."""
    given: dict[str, Approval] = {}
    for path, agent in snapshot.walk():
        closed = {each.tool_call_id: each.approval for each in agent.transcript}
        answers = closed | {id: state.approval for id, state in agent.calls.items()}
        given |= {id_in_tree(path, id): answer for id, answer in answers.items() if id and answer}
    return given


def _result_of(snapshot: RunSnapshot, id: str) -> Message | None:
    """The result that a call has, whether or not its turn has taken it up."""
    for path, agent in snapshot.walk():
        given = (state.result for state in agent.calls.values() if state.result)
        for result in (*given, *agent.transcript):
            if result.tool_call_id and id_in_tree(path, result.tool_call_id) == id:
                return result
    return None


def _waiting_for_approval(snapshot: RunSnapshot) -> list[str]:
    return [call.id for call in snapshot.pending if call.kind == "approval"]
