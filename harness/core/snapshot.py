"""The snapshot: the whole state of a session."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache, partial
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, model_validator
from pydantic_core import from_json

from .answers import AnswerProblem, problem_of
from .errors import ConfigError
from .messages import Approval, Message, ToolCall
from .records import Record
from .request_record import restore
from .requests import Request, Setup
from .schemas import json_in
from .text_arguments import with_text_decoded
from .transcript import Transcript, ending_result
from .usage import Usage, total_of

Status = Literal["idle", "unfinished", "awaiting_approval", "awaiting_result"]

CallPath = tuple[str, ...]
"""The ids of the calls that lead to a sub-agent, outermost first. The lead's is empty."""

MAX_DEPTH = 8
"""How deep sub-agents may nest."""


def id_in_tree(path: CallPath, call_id: str) -> str:
    """Call ids repeat between sub-agents, so a caller is given them with their path."""
    return "/".join((*path, call_id))


@dataclass(frozen=True, slots=True)
class Turn(Record):
    """One call of `run_turn`: the caller's messages, and all that followed until the next."""

    start: int
    key: str | None = None
    stop_reason: str | None = None
    """None while unfinished. Then `"answer"`, `"tool"` for an EndTurn, `"length"`,
    `"content_filter"`, `"max_steps"`, `"guardrail"`, `"policy_abort"`, `"invalid_output"`,
    `"interrupted"` by a new turn, or `"failed"` for a sub-agent that its parent went on without."""
    output_schema: str | None = None
    """The digest of the JSON Schema that its answer must meet."""
    output_type: str | None = field(default=None, kw_only=True)
    """The name of the Python type that the schema was made from."""
    output_has_validators: bool = field(default=False, kw_only=True)
    """Whether that type checks more than its schema says, so that no resume can do without it."""
    typed_answer: tuple[Any] | None = field(
        default=None, kw_only=True, repr=False, compare=False, metadata={"stored": False}
    )
    """The answer as the type that the caller asked for. It is in a tuple, since it may be None."""


@dataclass(frozen=True, slots=True)
class CallState(Record):
    """What is known of a call that has no result yet."""

    key: str | None = None
    """Random, and set when the call starts."""
    asked_at: datetime | None = None
    reason: str = ""
    preview: str = ""
    approval: Approval | None = None
    basis: str = ""
    """The digest of the preview's details, which an approval then covers in place of its text."""
    handed_out_at: datetime | None = None
    """When an external tool's call began to wait for its result."""
    result: Message | None = None
    """The result that the caller gave it, until the turn takes that up."""

    @property
    def started(self) -> bool:
        """Whether its tool has begun to run."""
        return self.key is not None

    @property
    def waiting(self) -> bool:
        """Whether it waits for approval."""
        return self.asked_at is not None and self.approval is None

    @property
    def awaits_result(self) -> bool:
        """Whether it is an external tool's call that still waits for its result."""
        return self.handed_out_at is not None and self.result is None


@dataclass(frozen=True, slots=True)
class PendingCall(ToolCall):
    """A call that waits for an approval or a result. Its `id` is unique in the whole tree."""

    reason: str = field(kw_only=True)
    asked_at: datetime = field(kw_only=True)
    preview: str = field(default="", kw_only=True)
    """What it would do, such as a diff, if its tool can tell."""
    kind: Literal["approval", "result"] = field(default="approval", kw_only=True)
    path: CallPath = field(default=(), kw_only=True)
    """The calls that lead to the sub-agent that made it."""

    @classmethod
    def if_waiting(cls, call: ToolCall, state: CallState, path: CallPath) -> PendingCall | None:
        """The call as a PendingCall, or None if its state shows that it isn't waiting."""
        if not (since := state.handed_out_at or state.asked_at):
            return None
        made = partial(cls, id_in_tree(path, call.id), call.name, call.arguments, asked_at=since)
        if state.awaits_result:
            return made(path=path, reason="", kind="result")
        return (
            made(path=path, reason=state.reason, preview=state.preview) if state.waiting else None
        )


class RunSnapshot(BaseModel):
    """Everything needed to continue a session in any process. Frozen; round-trips through JSON."""

    model_config = ConfigDict(frozen=True, extra="allow", defer_build=True)

    transcript: Transcript = Field(default_factory=Transcript)
    """Every message of the session, whatever middleware has left out of requests."""
    turns: tuple[Turn, ...] = ()
    requests: tuple[Request, ...] = ()
    """Every request to a model, with those that failed and those for summaries."""
    calls: dict[str, CallState] = Field(default_factory=dict)
    """The state of open calls, by id."""
    children: dict[str, RunSnapshot] = Field(default_factory=dict)
    """The whole state of each sub-agent, by the id of the call that started it."""
    middleware_state: dict[str, Any] = Field(default_factory=dict)
    metadata: dict[str, Any] = Field(default_factory=dict)
    """The application's own JSON. Stored, never sent."""
    blobs: dict[str, Any] = Field(default_factory=dict)
    """What requests name by digest: setups, and messages that middleware wrote."""
    parent: str | None = None
    """The session that this one was forked from."""
    revision: int = 0
    """How many checkpoints led here."""

    @property
    def status(self) -> Status:
        """ "idle" between turns, and "unfinished" after a crash, a cancellation or an error. While
        calls wait it is "awaiting_approval" if any needs one, or else "awaiting_result"."""
        if not self.turns or self.turns[-1].stop_reason:
            return "idle"
        if not (kinds := {call.kind for call in self.pending}):
            return "unfinished"
        return "awaiting_approval" if "approval" in kinds else "awaiting_result"

    @property
    def pending(self) -> tuple[PendingCall, ...]:
        """The calls that wait for an approval or a result, with those of sub-agents."""
        return tuple(self._pending(()))

    @property
    def open_calls(self) -> list[ToolCall]:
        """The calls that have no result yet, with the arguments that their tools would get."""
        calls = Transcript.of(self.transcript).open_calls
        return [with_text_decoded(call, self.requests) for call in calls]

    @property
    def text(self) -> str:
        """The answer of the last turn, or "" if it has none."""
        return self.answer(-1) if self.turns else ""

    @property
    def output(self) -> Any:
        """The last turn's structured answer, or None. Types aren't stored, so after a load this
        is plain JSON, until `resume` is given the type again."""
        if not (self.turns and self.turns[-1].output_schema):
            return None
        if self.turns[-1].stop_reason in (None, "invalid_output") or not self.text:
            return None
        if typed := self.turns[-1].typed_answer:
            return typed[0]
        try:
            return from_json(json_in(self.text))
        except ValueError:  # The turn was closed before its answer was checked.
            return None

    @property
    def usage(self) -> Usage:
        """The total of every request, with those of summaries and sub-agents."""
        return total_of([each.usage for each in self.requests_in_tree() if each.usage])

    @property
    def summary_usage(self) -> Usage:
        """The part of `usage` that middleware spent on requests of its own."""
        requests = self.requests_in_tree()
        return total_of([each.usage for each in requests if each.purpose != "turn" and each.usage])

    def walk(self, path: CallPath = ()) -> Iterator[tuple[CallPath, RunSnapshot]]:
        """This snapshot and then each sub-agent's, at any depth, with the path that leads to it."""
        yield path, self
        for call_id, child in self.children.items():
            yield from child.walk((*path, call_id))

    def child(self, id: str) -> RunSnapshot:
        """The sub-agent, at any depth, that the call with this id started: "call_1/call_2"."""
        found = {"/".join(path): agent for path, agent in self.walk() if path}
        if id not in found:
            those = ", ".join([*found][-20:]) or "none"
            raise ConfigError(f'No call "{id:.100}" started a sub-agent. These did: {those}.')
        return found[id]

    def requests_in_tree(self) -> list[Request]:
        """The requests of this session and of all its sub-agents."""
        return [request for _, agent in self.walk() for request in agent.requests]

    def revised(self, **fields: Any) -> RunSnapshot:
        """The next revision, with these fields replaced. It is ready to be checkpointed."""
        if unknown := fields.keys() - vars(self).keys():
            raise ConfigError(f"A snapshot has no field {min(unknown)}. Keep your own in metadata.")
        return self.model_copy(update=fields | {"revision": self.revision + 1})

    def up_to_turn(self, turn: int) -> RunSnapshot:
        """This snapshot without the turns after that one, to be read. Its metadata and middleware
        state are still today's: to go on from an earlier turn, fork the session."""
        kept = range(len(self.turns))[turn] + 1
        if kept == len(self.turns):
            return self
        earlier = {
            "transcript": Transcript(self.transcript[: self.turns[kept].start]),
            "turns": self.turns[:kept],
            "requests": tuple(each for each in self.requests if (each.turn or 0) < kept),
            "calls": {},
            "children": self._children_started_in(self.transcript[: self.turns[kept].start]),
        }
        return self.model_copy(update=earlier)

    def up_to_key(self, key: str | None) -> RunSnapshot:
        """`up_to_turn` for the turn that has this key. With no such turn, all of the snapshot."""
        keyed = (index for index, each in enumerate(self.turns) if each.key == key)
        index = None if key is None else next(keyed, None)
        return self if index is None else self.up_to_turn(index)

    def messages_of(self, turn: int) -> tuple[Message, ...]:
        """The messages of the turn with this index."""
        turn = range(len(self.turns))[turn]
        stop = self.turns[turn + 1].start if turn + 1 < len(self.turns) else None
        return self.transcript[self.turns[turn].start : stop]

    def answer(self, turn: int | str) -> str:
        """The answer that ended the turn of that index or key, or "" if none did."""
        if isinstance(turn, str):
            turn = {each.key: index for index, each in enumerate(self.turns)}[turn]
        if self.turns[turn].stop_reason == "tool":
            ending = ending_result(self.messages_of(turn))
            return (ending.uncut or ending.text) if ending else ""
        for last in self.messages_of(turn)[-1:]:
            if last.role == "assistant" and not last.tool_calls and not last.interrupted:
                return last.text
        return ""

    def answer_problem(self, turn: int = -1) -> AnswerProblem | None:
        """What is wrong with that turn's answer. None if nothing is, or if the turn is not over."""
        return problem_of(self, range(len(self.turns))[turn]) if self.turns else None

    def usage_of(self, turn: int) -> Usage:
        """The tokens and cost of the turn with this index, its sub-agents included."""
        turn = range(len(self.turns))[turn]
        own = [each.usage for each in self.requests if each.turn == turn and each.usage]
        children = self._children_started_in(self.messages_of(turn)) if self.children else {}
        return total_of([*own, *(child.usage for child in children.values())])

    def sent(self, k: int) -> list[Message]:
        """The messages of request `k`, as they were after middleware."""
        restored = restore(k, self.requests, Transcript.of(self.transcript), self.blobs)
        return [message for message, _ in restored]

    def __repr_args__(self) -> Iterator[tuple[str, Any]]:
        """Counts in place of contents, so that a log line or a failed assertion stays short."""
        yield "status", self.status
        yield "turns", len(self.turns)
        yield "messages", len(self.transcript)
        if self.children:
            yield "children", len(self.children)
        if pending := self.pending:
            yield "pending", len(pending)
        if text := self.text:
            yield "text", text if len(text) <= 60 else f"{text[:59]}…"

    def _pending(self, path: CallPath) -> Iterator[PendingCall]:
        for call in self.open_calls if self.calls else ():
            state = self.calls.get(call.id)
            if state and (waiting := PendingCall.if_waiting(call, state, path)):
                yield waiting
            if child := self.children.get(call.id):
                yield from child._pending((*path, call.id))

    def _children_started_in(self, messages: Iterable[Message]) -> dict[str, RunSnapshot]:
        ids = (call.id for message in messages for call in message.tool_calls)
        return {id: self.children[id] for id in ids if id in self.children}

    @model_validator(mode="before")
    @classmethod
    def _look_up_setups(cls, data: Any) -> Any:
        if not isinstance(data, dict) or not data.get("requests"):
            return data

        @cache
        def setup(name: str) -> Setup:
            blob = data["blobs"][name]
            return _setups().validate_python(blob | {"tools": data["blobs"][blob["tools"]]})

        try:
            requests = [
                each | {"setup": setup(each["setup"])} if isinstance(each, dict) else each
                for each in data["requests"]
            ]
        except (KeyError, TypeError) as error:
            raise ValueError(f"a request's setup is missing ({error})") from error
        return data | {"requests": requests}


@cache
def _setups() -> TypeAdapter[Setup]:
    return TypeAdapter(Setup)
