"""The JSON that the API takes and gives."""

from __future__ import annotations

import base64
from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from harness.core.answers import AnswerProblem
from harness.core.errors import ConfigError, ToolError
from harness.core.event_json import answer_json, message_json
from harness.core.files import File
from harness.core.messages import Approval, Message
from harness.core.protocols import SessionInfo
from harness.core.snapshot import RunSnapshot, Status

from .errors import Failure

MAX_FILES = 100


class _Given(BaseModel):
    """A request's body. An unknown field or a value of the wrong type is refused."""

    model_config = ConfigDict(extra="forbid", strict=True)


class NewFile(_Given):
    """A PDF, a picture or a text file. Its type comes from its content."""

    name: str = Field(examples=["notes.txt"])
    data: str = Field(description="Its bytes, in base64.", examples=["SGVsbG8K"])

    def read(self) -> File:
        try:
            content = base64.b64decode("".join(self.data.split()), validate=True)
        except ValueError as error:
            raise ConfigError(f"The data of {self.name:.80} is not base64. Encode it.") from error
        return File.from_bytes(content, self.name)


class NewTurn(_Given):
    """A message that starts a turn."""

    message: str = Field(examples=["What is the weather in Oslo?"])
    files: list[NewFile] = Field(default=[], max_length=MAX_FILES)

    def read(self) -> Message:
        """The message with its files, which are checked. That is slow for a large PDF."""
        if not (self.message.strip() or self.files):
            raise ConfigError("The message is empty; send some text.")
        return Message.user(self.message, files=[each.read() for each in self.files])


class Decision(_Given):
    """The answer to one call that waits for approval."""

    allow: bool
    reason: str = Field(default="", description="Why it is denied. The model is told.")


class Decisions(_Given):
    """Answers to the calls that wait for approval."""

    approvals: dict[str, bool | Decision] = Field(min_length=1, description="By call id.")

    def made_by(self, who: str) -> dict[str, Approval]:
        return {
            id: Approval(each, by=who)
            if isinstance(each, bool)
            else Approval(each.allow, each.reason, who)
            for id, each in self.approvals.items()
        }


class CallResults(_Given):
    """What the calls of external tools gave, such as the user's answer to `ask_user`."""

    results: dict[str, Any] = Field(default={}, description="Text or any JSON, by call id.")
    errors: dict[str, str] = Field(default={}, description="Why a call failed, by call id.")

    def read(self) -> dict[str, Any]:
        if both := self.results.keys() & self.errors.keys():
            raise ConfigError(f"{min(both):.100} has a result and an error. Give it only one.")
        if not (self.results or self.errors):
            raise ConfigError('No call is answered. Send {"results": {"CALL_ID": "the result"}}.')
        return self.results | {id: ToolError(text) for id, text in self.errors.items()}


class NewFork(_Given):
    """Where a copy of a session ends, and what it is named."""

    new_id: str | None = Field(default=None, description="By default, this id and a suffix.")
    turn: int | None = Field(
        default=None, description="The last turn to keep, from 0. By default, all."
    )
    before: int | None = Field(default=None, description="In place of that, the first to drop.")


class _Read(BaseModel):
    """Part of an answer, read from the attributes of one of the library's records."""

    model_config = ConfigDict(from_attributes=True)


class TokenUsage(_Read):
    """The tokens that requests used, and their cost."""

    input_tokens: int
    output_tokens: int
    cached_tokens: int
    cache_write_tokens: int
    reasoning_tokens: int
    estimated: bool
    cost: float | None = Field(description="In US dollars.")
    cost_estimated: bool
    cost_partial: bool


class WaitingCall(_Read):
    """A tool call that waits for an approval or a result."""

    id: str = Field(description="Unique among the session's agents.")
    kind: Literal["approval", "result"]
    path: list[str] = Field(description="The calls that lead to the sub-agent that made it.")
    name: str
    arguments: str
    reason: str
    preview: str
    asked_at: datetime


class Answer(BaseModel):
    """A turn's status and answer."""

    session: str
    turn: int | None
    status: Status
    text: str
    stop_reason: str | None
    problem: AnswerProblem | None = Field(description="Null, or why `text` is incomplete.")
    pending: list[WaitingCall]
    usage: TokenUsage

    @classmethod
    def of(cls, id: str, snapshot: RunSnapshot, turn: int | None = None) -> Self:
        """The answer of one turn, by default the last."""
        return cls.model_validate({"session": id} | answer_json(snapshot, turn))


class Cancelled(Answer):
    """How the last turn stands after a request to cancel it."""

    cancelled: bool = Field(description="False if no turn was running.")


class TurnPlace(BaseModel):
    """Where a turn starts in the transcript, and why it stopped."""

    index: int
    start: int = Field(description="The position of its first message.")
    stop_reason: str | None
    warning: str = Field(description="What is wrong with its answer, in words, if anything is.")

    @classmethod
    def of(cls, snapshot: RunSnapshot, index: int) -> Self:
        turn, problem = snapshot.turns[index], snapshot.answer_problem(index)
        warning = problem.description if problem else ""
        return cls(index=index, start=turn.start, stop_reason=turn.stop_reason, warning=warning)


class ChildState(BaseModel):
    """A sub-agent's status and size."""

    id: str = Field(description="Pass it as `child` to read the sub-agent.")
    call_id: str = Field(description="The call that started it.")
    status: Status
    message_count: int
    request_count: int
    usage: TokenUsage

    @classmethod
    def of(cls, parent: str, call_id: str, child: RunSnapshot) -> Self:
        return cls(
            id=f"{parent}/{call_id}" if parent else call_id,
            call_id=call_id,
            status=child.status,
            message_count=len(child.transcript),
            request_count=len(child.requests),
            usage=TokenUsage.model_validate(child.usage),
        )


class SessionState(BaseModel):
    """A session, with one range of its messages."""

    id: str
    status: Status
    running: bool = Field(description="A turn is under way, so `unfinished` needs no resume.")
    text: str = Field(description="The last turn's answer.")
    warning: str = Field(description="What is wrong with that answer, in words, if anything is.")
    error: str = Field(description="Why the last request failed, if the turn is unfinished.")
    pending: list[WaitingCall]
    usage: TokenUsage
    parent: str | None
    started_at: datetime | None = Field(description="When its first message was stored.")
    open_elsewhere: bool = Field(
        default=False, description="Its turn is not over, and another writer has the session."
    )
    stop_reason: str | None = Field(description="Why the last turn ended, if it has.")
    revision: int
    message_count: int
    turn_count: int
    request_count: int
    start: int = Field(description="The position of the first of `messages`.")
    messages: list[dict[str, Any]] = Field(description="Empty fields are left out.")
    turns: list[TurnPlace] = Field(description="Those that `messages` belong to.")
    children: list[ChildState] = Field(description="The sub-agents that `messages` started.")

    @classmethod
    def of(
        cls,
        id: str,
        session: RunSnapshot,
        running: bool,
        start: int | None,
        limit: int,
        child: str = "",
    ) -> Self:
        """The state of the session's own agent, or of the sub-agent that `child` names."""
        snapshot = agent_in(session, child)
        count, turns = len(snapshot.transcript), snapshot.turns
        start = -limit if start is None else start
        start = min(start, count) if start >= 0 else max(count + start, 0)
        stops = [*(turn.start for turn in turns[1:]), count]
        failed = snapshot.requests and snapshot.status == "unfinished"
        messages = snapshot.transcript[start : start + limit]
        below = f"{child}/" if child else ""
        return cls.model_validate(
            {
                "id": id,
                "status": snapshot.status,
                "running": running and not (child and snapshot.status == "idle"),
                "text": snapshot.text,
                "warning": problem.description if (problem := snapshot.answer_problem()) else "",
                "error": snapshot.requests[-1].error if failed else "",
                "pending": [call for call in session.pending if call.id.startswith(below)],
                "usage": snapshot.usage,
                "parent": snapshot.parent,
                "started_at": snapshot.transcript[0].time if count else None,
                "stop_reason": turns[-1].stop_reason if turns else None,
                "revision": snapshot.revision,
                "message_count": count,
                "turn_count": len(turns),
                "request_count": len(snapshot.requests),
                "start": start,
                "messages": [*map(message_json, messages)],
                "children": [
                    ChildState.of(child, call.id, snapshot.children[call.id])
                    for message in messages
                    for call in message.tool_calls
                    if call.id in snapshot.children
                ],
                "turns": [
                    TurnPlace.of(snapshot, index)
                    for index, turn in enumerate(turns)
                    if max(turn.start, start) < min(stops[index], start + limit)
                ],
            }
        )


def agent_in(session: RunSnapshot, child: str) -> RunSnapshot:
    try:
        return session.child(child) if child else session
    except ConfigError as error:
        raise Failure(404, "not_found", str(error)) from None


class SessionPage(BaseModel):
    """One page of the list of sessions."""

    sessions: list[SessionInfo]
    next: str | None = Field(description="Pass it as `after` for the next page. Null on the last.")


class Timeline(BaseModel):
    """A session's requests to the model, in order."""

    requests: list[dict[str, Any]] = Field(description="Each a `harness.inspection.RequestPoint`.")


class ErrorDetail(BaseModel):
    """An error: a code for programs, and a message for people."""

    code: str
    message: str


class Failed(BaseModel):
    """The body of every answer that is an error."""

    error: ErrorDetail
