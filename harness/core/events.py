"""What listeners hear while a turn runs. An event that reports a stored step follows its
checkpoint."""

# Each event narrows `type` to a literal, by which a type checker tells them apart.
# pyright: reportIncompatibleVariableOverride=false

from __future__ import annotations

from collections.abc import Awaitable, Callable
from copy import copy
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Self

from .event_json import answer_json, fields_json
from .messages import Message, ToolCall
from .requests import Request
from .snapshot import CallPath, PendingCall, RunSnapshot


class Event:
    """The base of all events. Middleware may emit subclasses of its own."""

    type: ClassVar[str] = "event"
    path: CallPath = ()
    """The calls that lead to the sub-agent that it comes from. See `child_events=`."""

    def from_child(self, call_id: str) -> Self:
        """This event as the agent that made that call passes it on."""
        passed = copy(self)
        object.__setattr__(passed, "path", (call_id, *self.path))
        return passed

    def to_json(self) -> dict[str, Any]:
        """The event in JSON's own types, as the server sends it."""
        return self._source_json() | fields_json(self)

    def _source_json(self) -> dict[str, Any]:
        return {"type": self.type, "path": list(self.path)} if self.path else {"type": self.type}


Emit = Callable[[Event], Awaitable[None]]


@dataclass(frozen=True)
class TurnStarted(Event):
    """The caller's messages are stored, or an unfinished turn is taken up again."""

    type: ClassVar[Literal["turn_started"]] = "turn_started"
    turn: int


@dataclass(frozen=True)
class RequestStarted(Event):
    """A request is stored, and is about to be sent."""

    type: ClassVar[Literal["request_started"]] = "request_started"
    index: int
    request: Request


@dataclass(frozen=True)
class Delta(Event):
    """A piece of a reply that is still arriving."""

    position: int | None = field(default=None, kw_only=True, compare=False)
    """The position that the reply will have in the transcript. The Runner fills it in."""


@dataclass(frozen=True)
class TextDelta(Delta):
    """A piece of the reply's text has arrived."""

    type: ClassVar[Literal["text_delta"]] = "text_delta"
    text: str


@dataclass(frozen=True)
class ReasoningDelta(Delta):
    """A piece of the model's reasoning has arrived."""

    type: ClassVar[Literal["reasoning_delta"]] = "reasoning_delta"
    text: str


@dataclass(frozen=True)
class ToolCallDelta(Delta):
    """A piece of a call's arguments has arrived. `index` is the call's place in the reply."""

    type: ClassVar[Literal["tool_call_delta"]] = "tool_call_delta"
    index: int
    name: str
    arguments: str


@dataclass(frozen=True)
class Retrying(Event):
    """A request failed and will be sent again. Drop any partial text shown for it."""

    type: ClassVar[Literal["retrying"]] = "retrying"
    reason: str
    delay: float = 0


@dataclass(frozen=True)
class RequestFinished(Event):
    """A request has ended. `message` is the reply as it joined the transcript. A failure, a summary
    or a rejected answer has none."""

    type: ClassVar[Literal["request_finished"]] = "request_finished"
    index: int
    request: Request
    message: Message | None = None


@dataclass(frozen=True)
class ApprovalRequested(Event):
    """A call waits for approval."""

    type: ClassVar[Literal["approval_requested"]] = "approval_requested"
    call: PendingCall


@dataclass(frozen=True)
class ResultRequested(Event):
    """An external tool's call waits for its result."""

    type: ClassVar[Literal["result_requested"]] = "result_requested"
    call: PendingCall


@dataclass(frozen=True)
class ToolStarted(Event):
    """A call's start is stored, and its tool is about to run."""

    type: ClassVar[Literal["tool_started"]] = "tool_started"
    call: ToolCall


@dataclass(frozen=True)
class ToolProgress(Event):
    """A running tool has called `ctx.progress`."""

    type: ClassVar[Literal["tool_progress"]] = "tool_progress"
    call: ToolCall
    text: str


@dataclass(frozen=True)
class ToolFinished(Event):
    """A call has its result, also if it was refused and never started."""

    type: ClassVar[Literal["tool_finished"]] = "tool_finished"
    call: ToolCall
    result: Message


@dataclass(frozen=True)
class Compacted(Event):
    """A summary now stands for the messages before position `through`."""

    type: ClassVar[Literal["compacted"]] = "compacted"
    middleware: str
    through: int
    tokens_before: int
    tokens_after: int


@dataclass(frozen=True)
class Notice(Event):
    """Something that a person should know, and that doesn't stop the turn.

    `code` names its kind. "answer_problem" is an Assistant's doubtful answer, "reply_rejected" a
    check's rejection, and "state_reset" a middleware's invalid state. A code that ends in
    "_left_out" or "_refused" names what the model would not take. "prompt_cut" means that the
    server seems to have cut the prompt. "injection" and "workspace" are a Toolkit's warnings.
    """

    type: ClassVar[Literal["notice"]] = "notice"
    code: str
    text: str


@dataclass(frozen=True)
class TurnFinished(Event):
    """The last event: the turn has ended, or waits. One with a `path` is a sub-agent's."""

    type: ClassVar[Literal["turn_finished"]] = "turn_finished"
    snapshot: RunSnapshot

    def to_json(self) -> dict[str, Any]:
        """The event as JSON, with the turn's outcome in place of the whole snapshot."""
        return self._source_json() | answer_json(self.snapshot)


AnyEvent = (
    TurnStarted
    | RequestStarted
    | TextDelta
    | ReasoningDelta
    | ToolCallDelta
    | Retrying
    | RequestFinished
    | ApprovalRequested
    | ResultRequested
    | ToolStarted
    | ToolProgress
    | ToolFinished
    | Compacted
    | Notice
    | TurnFinished
)
"""The built-in events. A type checker narrows it on `event.type == "text_delta"`."""

Listener = Callable[[AnyEvent], object]
