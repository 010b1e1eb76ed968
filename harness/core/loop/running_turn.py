"""A turn while it runs: its changing snapshot, its checkpoints and its listener."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypedDict, cast

from harness.core.approver import Approver
from harness.core.errors import ConfigError
from harness.core.events import Event, Listener
from harness.core.messages import Message, ToolCall
from harness.core.protocols import Checkpoint, Gate
from harness.core.read_only import read_only
from harness.core.snapshot import CallPath, CallState, PendingCall, RunSnapshot
from harness.core.threads import (
    call_in_callers_thread,
    in_storage_thread,
    keep_default_executor_working,
    resolved,
    to_the_end,
)
from harness.core.tools import Tool, ToolContext, ToolEffects
from harness.core.transcript import Transcript

from .sent_results import SentResults
from .tool_effects import NoEffects
from .unused_replies import UnusedReplies

if TYPE_CHECKING:
    from .caps import Caps
    from .concurrency import Slots
    from .output import Output


class Inbox(Protocol):
    """A `queue.Queue` or an `asyncio.Queue` of messages or strings."""

    def empty(self) -> bool:
        """Whether no message is waiting."""

    def get_nowait(self) -> Message | str:
        """Take the oldest message."""


class Hooks(TypedDict, total=False):
    """What every way of running takes."""

    checkpoint: Checkpoint | None
    on_event: Listener | None
    child_events: bool
    """True lets the listener hear sub-agents too. Their events have a `path`."""
    deps: Any
    inbox: Inbox | None


def check_options(given: Mapping[str, object], options: type) -> None:
    """Refuse an option that this TypedDict doesn't have, since it would be ignored or misread."""
    if unknown := given.keys() - options.__annotations__.keys():
        known = ", ".join(options.__annotations__)
        raise ConfigError(f"There is no option {min(unknown)}= here. This call takes {known}.")


@dataclass(frozen=True)
class Oversight:
    """What a Runner holds its own calls and requests to, and those of its sub-agents."""

    gate: Gate | None
    approver: Approver | None
    caps: Caps

    def __post_init__(self) -> None:
        if self.gate is not None and not hasattr(self.gate, "check"):
            raise ConfigError(f"{self.gate!r:.80} is no policy. It needs a check() method.")
        if self.approver is not None and not hasattr(self.approver, "approve"):
            raise ConfigError(
                f"{self.approver!r:.80} is no approver. It needs an approve() method."
            )


class Ancestor(NamedTuple):
    """An agent above a sub-agent in the tree."""

    turn: RunningTurn
    oversight: Oversight


class RunningTurn:
    """Changes are made in memory, and `save` stores them before anything that can't be undone."""

    def __init__(
        self,
        snapshot: RunSnapshot,
        *,
        checkpoint: Checkpoint | None = None,
        on_event: Listener | None = None,
        child_events: bool = False,
        deps: Any = None,
        inbox: Inbox | None = None,
        **unknown: object,
    ) -> None:
        check_options(unknown, Hooks)
        if not isinstance(snapshot, RunSnapshot):
            raise ConfigError(
                f"{snapshot!r:.80} is no snapshot. Pass session.snapshot, or a new RunSnapshot()."
            )
        if not (checkpoint is None or callable(checkpoint)):
            raise ConfigError(f"{checkpoint!r:.80} can't be called. Pass session.checkpoint.")
        if not isinstance(snapshot.transcript, Transcript):
            snapshot = snapshot.model_copy(
                update={"transcript": Transcript.of(snapshot.transcript)}
            )
        self.snapshot = self.saved = snapshot
        self.deps = deps
        self.inbox = inbox
        self.output: Output | None = None
        self.recallable: Callable[[RunningTurn], Awaitable[Sequence[Message]]] | None = None
        """Gives the transcript without what middleware hides."""
        self.unused_replies: UnusedReplies | None = None
        """Set until the first request of a resumed turn is shaped."""
        self.ceilings: dict[str, int] = {}
        """By model: the most tokens that a request may have, once it has reported an overflow."""
        self.scratch: dict[str, dict[str, Any]] = {}
        """By middleware: what it remembers for this run alone."""
        self.callers_error: BaseException | None = None
        """What the checkpoint or the listener raised. It goes back to the caller as it is."""
        self.path: CallPath = ()
        self.ancestors: tuple[Ancestor, ...] = ()
        """Outermost first. Only a sub-agent has any."""
        self.slots: Slots | None = None
        """Shared by the whole tree, once there is one."""
        self.waiting_children: set[str] = set()
        """The calls whose sub-agents can go no further in this run."""
        self._child_events = child_events
        self._checkpoint = checkpoint
        self._on_event = on_event
        self._saving = asyncio.Lock()
        self._failed_save: BaseException | None = None

    @property
    def transcript(self) -> Transcript:
        return self.snapshot.transcript

    @property
    def index(self) -> int:
        return len(self.snapshot.turns) - 1

    @property
    def messages(self) -> tuple[Message, ...]:
        return self.snapshot.messages_of(-1)

    @property
    def steps(self) -> int:
        """Read from the transcript, so that the count survives a resume."""
        return sum(each.role == "assistant" and not each.interrupted for each in self.messages)

    @property
    def is_over(self) -> bool:
        return self.snapshot.turns[-1].stop_reason is not None

    def update(self, **fields: Any) -> None:
        self.snapshot = self.snapshot.model_copy(update=fields)

    def append(self, *messages: Message) -> Message:
        """Add messages, and return the last as it now stands in the transcript."""
        answered = {message.tool_call_id for message in messages}
        calls = {id: state for id, state in self.snapshot.calls.items() if id not in answered}
        self.update(transcript=self.transcript.extended(messages), calls=calls)
        return self.transcript[-1]

    def tell_model(self, kind: str, text: str) -> None:
        """Add a note from the Runner, unless a crash came just after the same one."""
        if self.transcript[-1].kind != kind:
            self.append(Message("user", text, injected=True, kind=kind))

    def call_state(self, call_id: str) -> CallState:
        return self.snapshot.calls.get(call_id) or CallState()

    def context_of(self, call: ToolCall, effects: ToolEffects | None = None) -> ToolContext[Any]:
        return ToolContext(
            self.deps,
            read_only(self.snapshot.metadata),
            self.transcript,
            call.id,
            self.call_state(call.id).key or "",
            text_as_sent=SentResults(self.snapshot).text_of,
            _effects=effects or NoEffects(),
        )

    async def offered(self, tools: Iterable[Tool]) -> list[Tool]:
        """Those of the tools whose `offered` condition holds now, or that have none."""
        return [
            tool
            for tool in tools
            if not tool.offered or await call_in_callers_thread(tool.offered, self.transcript)
        ]

    def note_call(self, call_id: str, **fields: Any) -> None:
        state = replace(self.call_state(call_id), **fields)
        self.update(calls=self.snapshot.calls | {call_id: state})

    def pending_call(self, call: ToolCall) -> PendingCall:
        """A call that waits, as the caller knows it."""
        return cast(PendingCall, PendingCall.if_waiting(call, self.call_state(call.id), self.path))

    def note_child(self, call_id: str, child: RunSnapshot) -> None:
        self.update(children=self.snapshot.children | {call_id: child})

    def child_turn(self, call_id: str, oversight: Oversight) -> RunningTurn:
        """The turn of that call's sub-agent. Its checkpoints and events go through this one."""

        async def checkpoint(child: RunSnapshot) -> None:
            self.note_child(call_id, child)
            await self.save()

        async def hear(event: Event) -> None:
            await self.emit(event.from_child(call_id))

        turn = RunningTurn(
            self.snapshot.children.get(call_id) or RunSnapshot(),
            checkpoint=checkpoint,
            on_event=hear if self._child_events else None,
            child_events=self._child_events,
            deps=self.deps,
        )
        turn.path, turn.slots = (*self.path, call_id), self.slots
        turn.ancestors = (*self.ancestors, Ancestor(self, oversight))
        return turn

    def amend(self, **fields: Any) -> None:
        turns = self.snapshot.turns
        self.update(turns=(*turns[:-1], replace(turns[-1], **fields)))

    def end(self, stop_reason: str) -> None:
        self.amend(stop_reason=stop_reason)

    async def emit(self, event: Event) -> None:
        if self._on_event:
            try:
                await call_in_callers_thread(self._on_event, event)
            except Exception as error:
                self.callers_error = error
                raise

    async def save(self) -> None:
        """Checkpoint what has changed. It finishes even if the turn is cancelled meanwhile."""
        keep_default_executor_working()  # Here, because every request and tool follows a save.
        if self._checkpoint is None:
            self.saved = self._next_revision()
        elif self.snapshot is not self.saved:
            await to_the_end(self._store(self._checkpoint))

    def _next_revision(self) -> RunSnapshot:
        if self.snapshot is not self.saved:
            self.snapshot = self.snapshot.revised()
        return self.snapshot

    async def _store(self, checkpoint: Checkpoint) -> None:
        async with self._saving:
            if self._failed_save:
                raise self._failed_save
            if (snapshot := self._next_revision()) is self.saved:
                return
            try:
                if inspect.iscoroutinefunction(checkpoint):
                    await checkpoint(snapshot)
                else:
                    await resolved(await in_storage_thread(checkpoint, snapshot))
            except BaseException as error:
                self._failed_save = self.callers_error = error
                raise
            self.saved = snapshot
