"""Finds what is new in a client's request, and ignores the history that comes with it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

from ag_ui import core as ag
from pydantic import BaseModel, ConfigDict, ValidationError

from harness.core.errors import ConfigError, ToolError
from harness.core.events import Notice
from harness.core.messages import Approval, Message
from harness.core.records import well_formed
from harness.core.requests import ToolSpec
from harness.core.snapshot import PendingCall, RunSnapshot
from harness.sessions.approvals import AlreadyDecidedError, check_answerable, check_decidable

from .messages import OWN_ID, read_content


class _Decision(BaseModel):
    """Whether the call may run."""

    # Running a call as it was, when a client sent edited arguments, would be worse than refusing.
    model_config = ConfigDict(extra="forbid", strict=True, title="Decision")

    approved: bool
    reason: str = ""


@dataclass
class RunInput:
    """A new message with its id, if there is one, and answers to the calls that wait."""

    tools: list[ToolSpec]
    message: Message | None = None
    key: str | None = None
    approvals: dict[str, Approval] = field(default_factory=dict)
    results: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, body: ag.RunAgentInput, snapshot: RunSnapshot, who: str) -> Self:
        tools = [ToolSpec(t.name, t.description, t.parameters or {}) for t in body.tools or ()]
        given = cls(tools)
        if new := _unanswered(body.messages, snapshot):
            given.message = read_content(each.content for each in new)
            given.key = well_formed(new[-1].id) or None
        waiting = {call.id for call in snapshot.pending if call.kind == "result"}
        for message in body.messages:
            if isinstance(message, ag.ToolMessage) and message.tool_call_id in waiting:
                given.results.setdefault(message.tool_call_id, _result_in(message))
        for entry in body.resume or ():
            given._take(entry, who)
        return given

    def late_answers(self, snapshot: RunSnapshot) -> Iterator[Notice]:
        """A notice for each answer that differs from the one that its call already has.

        After an error, a client would keep the interrupt open and refuse to go on without it.
        """
        checks = [partial(check_decidable, snapshot, {id: a}) for id, a in self.approvals.items()]
        checks += [partial(check_answerable, snapshot, {id: r}) for id, r in self.results.items()]
        for check in checks:
            try:
                with suppress(ConfigError):  # The turn refuses an id that no call ever had.
                    check()
            except AlreadyDecidedError as error:
                yield Notice("already_decided", str(error))

    def _take(self, entry: ag.ResumeEntry, who: str) -> None:
        kind, _, id = entry.interrupt_id.partition(":")
        is_cancelled = entry.status == "cancelled"
        if kind == "approval":
            decision = _Decision(approved=False) if is_cancelled else _decision_in(entry.payload)
            self.approvals[id] = Approval(decision.approved, well_formed(decision.reason), who)
        elif kind == "result":
            self.results[id] = ToolError("The user gave none.") if is_cancelled else entry.payload
        else:
            raise ConfigError(f'No interrupt has the id "{entry.interrupt_id:.100}".')


def interrupt_for(call: PendingCall) -> ag.Interrupt:
    """A waiting call as an interrupt. Its id has the kind, since a call may wait for both."""
    is_approval = call.kind == "approval"
    return ag.Interrupt(
        id=f"{call.kind}:{call.id}",
        reason="tool_call" if is_approval else "input_required",
        message=call.reason or str(call.args.get("question", call.name)),
        tool_call_id=call.path[0] if call.path else call.id,
        response_schema=_Decision.model_json_schema() if is_approval else None,
        metadata={"name": call.name, "arguments": call.args, "preview": call.preview},
    )


def _unanswered(messages: list[ag.Message], snapshot: RunSnapshot) -> list[ag.UserMessage]:
    """The user's messages at the end. Only the very last may be stored already, as a repeat."""
    keys = {turn.key for turn in snapshot.turns}
    found: list[ag.UserMessage] = []
    for message in reversed(messages):
        # An empty reply is only a placeholder, which a page shows while it waits.
        is_reply = isinstance(message, ag.AssistantMessage) and (
            message.content or message.tool_calls
        )
        if is_reply or message.role == "tool" or message.id.startswith(OWN_ID):
            break
        if isinstance(message, ag.UserMessage):
            if found and message.id in keys:
                break
            found.append(message)
    return found[::-1]


def _decision_in(payload: Any) -> _Decision:
    try:
        return _Decision.model_validate(
            {"approved": payload} if isinstance(payload, bool) else payload
        )
    except ValidationError:
        raise ConfigError(
            'Answer an approval with {"approved": true}, or {"approved": false, "reason": "…"}.'
        ) from None


def _result_in(message: ag.ToolMessage) -> object:
    if message.error:
        return ToolError(message.error)
    content = read_content([message.content])
    attached = [*content.images, *content.files]
    return [content.text, *attached] if attached else content.text
