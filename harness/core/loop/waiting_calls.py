"""Noting a caller's answers to the calls that wait, anywhere in a tree of sub-agents.

An answer is only noted here. It is stored before the tool step acts on it, and the first stands.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from harness.core.errors import ConfigError, Rejected
from harness.core.messages import ASK_USER, CHANGED_BY_CHECK, Approval, Message, ToolCall, result_of
from harness.core.snapshot import CallPath, CallState, RunSnapshot, id_in_tree

from .approvals import as_approval
from .checks import Check, checked_input
from .running_turn import RunningTurn
from .tool_execution import result_from

Approvals = Mapping[str, bool | Approval]
Results = Mapping[str, Any]


class ReadResult(NamedTuple):
    """A caller's value that is already a message, the form in which it reaches a worker."""

    message: Message


def check_answers(approvals: object, results: object) -> None:
    for name, given in (("approvals", approvals), ("results", results)):
        if not isinstance(given, Mapping):
            raise ConfigError(f"{name} must be a dict by call id, not {given!r:.80}.")


def with_answers(snapshot: RunSnapshot, approvals: Approvals, results: Results) -> RunSnapshot:
    """The snapshot with these answers, by pending id. If none is new, the same one comes back."""
    check_answers(approvals, results)
    found = {id: _find(snapshot, id) for id in (*approvals, *results)}
    for id, answer in approvals.items():
        approval, (path, call, state) = as_approval(answer), found[id]
        if call and state.waiting:
            snapshot = _with_state(snapshot, path, call.id, replace(state, approval=approval))
        elif state.awaits_result and not state.approval:
            raise ConfigError(f"{id} waits for a result, not an approval. Pass it in results=.")
    for id, value in results.items():
        path, call, state = found[id]
        if call and state.awaits_result:
            state = replace(state, result=_result_for(call, value))
            snapshot = _with_state(snapshot, path, call.id, state)
        elif call and not state.result:
            first = " It waits for approval, so resume with that first." if state.waiting else ""
            raise ConfigError(f"{id} doesn't wait for a result.{first}")
    return snapshot


async def check_users_answers(
    checks: Sequence[Check], turn: RunningTurn, new: Collection[str] = ()
) -> None:
    """Put each answer to `ask_user` through the input checks, since it is the user's own words.

    One of the `new` ids raises Rejected. One that was stored earlier, where the checks were not at
    hand, can't be given again, so it becomes an error.
    """
    for path, agent in turn.snapshot.walk() if checks else ():
        for call in agent.open_calls:
            state = agent.calls.get(call.id, CallState())
            if call.name != ASK_USER or not state.result or state.result.kind == CHANGED_BY_CHECK:
                continue
            try:
                result = await _checked_answer(checks, state.result, turn)
            except Rejected as rejection:
                if id_in_tree(path, call.id) in new:
                    raise
                text = f"Error: the user's answer was rejected: {rejection.reason}"
                result = result_of(call, "error", text, kind=CHANGED_BY_CHECK)
            turn.snapshot = _with_state(turn.snapshot, path, call.id, replace(state, result=result))


async def _checked_answer(checks: Sequence[Check], result: Message, turn: RunningTurn) -> Message:
    said = Message.user(result.text, images=result.images, files=result.files)
    if (passed := await checked_input(checks, said, turn)) is said:
        return result
    return replace(
        result, text=passed.text, images=passed.images, files=passed.files, kind=passed.kind
    )


def _result_for(call: ToolCall, value: Any) -> Message:
    if isinstance(value, ReadResult):
        return replace(value.message, tool_call_id=call.id, name=call.name)
    return result_from(call, value)


def _find(snapshot: RunSnapshot, id: str) -> tuple[CallPath, ToolCall | None, CallState]:
    """Where the call is, the call itself if it is still open, and its state."""
    for path, agent in snapshot.walk():
        own = str(id).removeprefix(id_in_tree(path, ""))
        if id == id_in_tree(path, own) and own in agent.transcript.call_ids:
            call = next((each for each in agent.open_calls if each.id == own), None)
            return path, call, agent.calls.get(own, CallState())
    waiting = ", ".join(call.id for call in snapshot.pending) or "none"
    raise ConfigError(f"No call has the id {id!s:.200}. Pending: {waiting}.")


def _with_state(snapshot: RunSnapshot, path: CallPath, id: str, state: CallState) -> RunSnapshot:
    if not path:
        return snapshot.model_copy(update={"calls": snapshot.calls | {id: state}})
    child = _with_state(snapshot.children[path[0]], path[1:], id, state).revised()
    return snapshot.model_copy(update={"children": snapshot.children | {path[0]: child}})
