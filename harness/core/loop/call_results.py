"""Giving a call its one result, and the honest words for a call that will not run or finish."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from pydantic_core import to_json

from harness.core.events import ToolFinished
from harness.core.messages import Message, ToolCall, result_of
from harness.core.snapshot import CallState, RunSnapshot

from .running_turn import RunningTurn
from .tool_execution import RESULT_CHARS, clipped

_EFFECT_UNKNOWN = (
    "Error: this call was interrupted after it started, and its effect is unknown. "
    "Check whether it took effect before you repeat it."
)
_NO_RESULT = (
    "Error: this call was handed out, but the conversation went on without its result. "
    "Whether it had any effect is unknown."
)


async def finish(call: ToolCall, result: Message, turn: RunningTurn) -> None:
    await turn.emit(await store_result(call, result, turn))


async def store_result(call: ToolCall, result: Message, turn: RunningTurn) -> ToolFinished:
    """Gives the event that is still to be sent."""
    stored = _append(call, result, turn)
    await turn.save()
    return ToolFinished(call, stored)


def close_turn(turn: RunningTurn, stop_reason: str) -> None:
    """End the turn here, leaving no call without a result, and no sub-agent unfinished."""
    for call in turn.transcript.open_calls:
        _append(call, closing_result(call, turn.snapshot), turn)
    turn.end(stop_reason)


def ended_child(child: RunSnapshot) -> RunSnapshot:
    """A sub-agent whose call has its result is never resumed, so its turn must not stay open."""
    if child.status == "idle":
        return child
    close_turn(turn := RunningTurn(child), "interrupted")
    return turn.snapshot.revised()


def closing_result(call: ToolCall, snapshot: RunSnapshot) -> Message:
    """The honest result for an open call that will not be run, or not any further."""
    state = snapshot.calls.get(call.id, CallState())
    if child := snapshot.children.get(call.id):
        return clipped(child_result(call, child), RESULT_CHARS)
    if state.result:
        return clipped(state.result, RESULT_CHARS)
    if state.handed_out_at:
        return result_of(call, "error", _NO_RESULT, interrupted=True)
    if state.started:
        return result_of(call, "error", _EFFECT_UNKNOWN, interrupted=True)
    if state.approval and not state.approval.allow:
        return denied(call, state.approval.reason)
    if state.waiting:
        return denied(call, "the conversation went on without an approval")
    text = "Error: the turn was interrupted before this call started. It was not run."
    return result_of(call, "error", text, interrupted=True)


def denied(call: ToolCall, reason: str) -> Message:
    why = f"Reason: {reason}" if reason else "Don't repeat it; find another way, or ask the user."
    return result_of(call, "denied", f"Denied: this call was not run. {why}")


def child_result(call: ToolCall, child: RunSnapshot) -> Message:
    """What a parent is told of its sub-agent. Only a whole answer is a success."""
    if child.status != "idle":
        return replace(child_failure(call, child, "It was interrupted."), interrupted=True)
    if problem := child.answer_problem():
        return child_failure(call, child, problem.description)
    is_typed = child.turns[-1].output_schema is not None
    return result_of(
        call, "ok", to_json(child.output, fallback=str).decode() if is_typed else child.text
    )


def child_failure(call: ToolCall, child: RunSnapshot, cause: str) -> Message:
    """With what it did on the way, so that the parent doesn't repeat that blindly."""
    text = f"Error: the sub-agent did not complete its task. {cause}"
    if ran := Counter(name for _, each in child.walk() for name in _tools_started(each)):
        counts = ", ".join(f"{name} ({count})" for name, count in ran.items())
        text += f" These calls of its may have taken effect: {counts}."
    if child.text.strip():
        text += f" Its last words, which are not a finished answer:\n{child.text}"
    return result_of(call, "error", text)


def _tools_started(agent: RunSnapshot) -> list[str]:
    ended = [each.name or "" for each in agent.transcript if each.outcome in ("ok", "error")]
    states = ((call.name, agent.calls.get(call.id, CallState())) for call in agent.open_calls)
    return ended + [name for name, state in states if state.started or state.handed_out_at]


def _append(call: ToolCall, result: Message, turn: RunningTurn) -> Message:
    if child := turn.snapshot.children.get(call.id):
        turn.note_child(call.id, ended_child(child))
    return turn.append(replace(result, approval=turn.call_state(call.id).approval))
