"""Admitting one call: it is found ready to run, given its refusal, or left to wait for approval."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from harness.core.errors import ToolError
from harness.core.events import ApprovalRequested
from harness.core.messages import Message, ToolCall, result_of
from harness.core.protocols import Gate
from harness.core.records import now
from harness.core.tools import Tool

from .approvals import Shown, preview_of, verdict_on
from .call_results import closing_result, denied, finish
from .running_turn import RunningTurn

_CHANGED_SINCE_APPROVAL = (
    "this call was not run, because what it would do has changed since it was shown for "
    "approval. Read the current state again, then make a new call."
)


@dataclass(frozen=True)
class Ready:
    """A call with valid arguments, for a tool that was on offer."""

    call: ToolCall
    tool: Tool
    arguments: dict[str, Any]


async def admit(
    call: ToolCall, tools: Mapping[str, Tool], gate: Gate | None, turn: RunningTurn
) -> Ready | None:
    """The call, ready to run. Otherwise it is given its result, or left pending."""
    state = turn.call_state(call.id)
    tool = tools.get(call.name)
    if state.started and not (tool and tool.idempotent):
        await finish(call, closing_result(call, turn.snapshot), turn)
        return None
    try:
        ready = _prepare(call, tools)
    except ValueError as problem:
        await finish(call, result_of(call, "error", str(problem)), turn)
        return None
    verdict = await verdict_on(call, ready.tool, gate, turn)
    if verdict.action == "deny":
        await _refuse(call, denied(call, verdict.reason), turn)
    elif state.approval and not state.approval.allow:
        await finish(call, closing_result(call, turn.snapshot), turn)
    elif state.approval or (verdict.action == "allow" and state.asked_at is None):
        return ready
    else:
        await _ask_or_fail(ready, verdict.reason, turn)
    return None


async def still_as_approved(ready: Ready, turn: RunningTurn) -> bool:
    """False, and the call gets its error, if it would no longer do what a person was shown."""
    state = turn.call_state(ready.call.id)
    # A rerun's first run may have changed its preview.
    if not state.approval or state.started:
        return True
    if not (state.preview or state.basis):  # Only the arguments were shown, as after an import.
        return True
    try:
        shown = await preview_of(ready.call, ready.tool, turn)
        if shown.basis != state.basis if state.basis else shown.text != state.preview:
            raise ToolError(_CHANGED_SINCE_APPROVAL)
    except ToolError as error:
        await _fail(ready.call, error, turn)
        return False
    return True


def _prepare(call: ToolCall, tools: Mapping[str, Tool]) -> Ready:
    """Raises ValueError with the words for the model."""
    if call.cut_off:
        raise ValueError(
            "Error: your reply was cut off at the output limit, so this call was not run. "
            "Send it again with shorter arguments, in several calls if need be."
        )
    if (tool := tools.get(call.name)) is None:
        known = f"The tools are: {', '.join(tools)}." if tools else "There are none."
        raise ValueError(f'Error: there is no tool named "{call.name:.100}". {known}')
    try:
        call.parse()
    except ValueError as error:
        raise ValueError(
            f"Error: the arguments are not a valid JSON object ({error}). Send the call again."
        ) from error
    try:
        return Ready(call, tool, tool.validate(call))
    except Exception as error:
        raise ValueError(f"Error: invalid arguments for {tool.name}: {error}") from error


async def _ask_or_fail(ready: Ready, reason: str, turn: RunningTurn) -> None:
    """Nobody is asked about a call whose preview says that it can't work."""
    try:
        shown = await preview_of(ready.call, ready.tool, turn)
    except ToolError as error:
        # An earlier call may yet make it possible, such as by creating the file that it edits.
        if turn.transcript.open_calls[0].id == ready.call.id:
            await _fail(ready.call, error, turn)
    else:
        await _leave_pending(ready.call, reason, shown, turn)


async def _leave_pending(call: ToolCall, reason: str, shown: Shown, turn: RunningTurn) -> None:
    state = turn.call_state(call.id)
    if not state.waiting:
        turn.note_call(
            call.id, asked_at=now(), reason=reason, preview=shown.text, basis=shown.basis
        )
        await turn.save()
        await turn.emit(ApprovalRequested(turn.pending_call(call)))
    elif shown != (state.preview, state.basis):  # An earlier call has changed what it would do.
        turn.note_call(call.id, preview=shown.text, basis=shown.basis)
        await turn.save()


async def _fail(call: ToolCall, error: ToolError, turn: RunningTurn) -> None:
    await _refuse(call, result_of(call, "error", f"Error: {error}"), turn)


async def _refuse(call: ToolCall, refusal: Message, turn: RunningTurn) -> None:
    """A call that started before a crash can't be told that it was not run."""
    has_started = turn.call_state(call.id).started
    await finish(call, closing_result(call, turn.snapshot) if has_started else refusal, turn)
