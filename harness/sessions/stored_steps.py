"""The events of a turn that runs elsewhere, worked out from what it stores."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress

from harness.core import events
from harness.core.errors import SessionError, SessionNotFoundError
from harness.core.messages import REJECTED, Message
from harness.core.protocols import Store
from harness.core.snapshot import RunSnapshot

from .store import JournalStore, tail_of


class StoredSteps:
    """Reports the steps that a session takes from now on. Making one reads the store."""

    def __init__(self, store: Store, id: str, child_events: bool = False) -> None:
        self._store, self._id, self._child_events = store, id, child_events
        self._tail = tail_of(store, id) if isinstance(store, JournalStore) else None
        self._last = self._tail.snapshot if self._tail else self._loaded()
        self._started_turn: int | None = None

    def take(self, key: str | None = None) -> list[tuple[int, events.Event]]:
        """The events since the last call, each with its revision. With a key, only its turn's."""
        steps: list[tuple[int, events.Event]] = []
        with suppress(SessionError):  # The turn goes on, and the next reading makes up for this.
            for new in self._tail.new_checkpoints() if self._tail else [self._loaded()]:
                steps += ((new.revision, event) for event in self._events_up_to(new, key))
                self._last = new
        return steps

    def _events_up_to(self, new: RunSnapshot, key: str | None) -> Iterator[events.Event]:
        old = self._last
        for turn in range(max(0, len(old.turns) - 1), len(new.turns)):
            if key in (None, new.turns[turn].key):
                until = new.up_to_turn(turn)
                found = [*_events_between(old, until), *_new_waits(old, until)]
                found = [event for event in found if self._child_events or not event.path]
                if turn != self._started_turn and (found or turn >= len(old.turns)):
                    self._started_turn = turn
                    yield events.TurnStarted(turn)
                yield from found

    def _loaded(self) -> RunSnapshot:
        with suppress(SessionNotFoundError):
            return self._store.load(self._id)
        return RunSnapshot()


def _events_between(old: RunSnapshot, new: RunSnapshot) -> Iterator[events.Event]:
    """What the last turn has gained. With a store of the user's own, that may be several steps."""
    turn = len(new.turns) - 1
    changed = (
        index
        for index in range(max(0, len(old.requests) - 1), len(new.requests))
        if new.requests[index].turn == turn
    )
    calls = {call.id: call for call in old.open_calls}
    started = {id for id, state in old.calls.items() if state.started}
    for message in new.transcript[max(len(old.transcript), new.turns[turn].start) :]:
        if message.role == "assistant" and not message.interrupted:
            calls |= {call.id: call for call in message.tool_calls}
            yield from _request_events(old, new, changed, message)
        elif call := calls.get(message.tool_call_id or ""):
            yield from _child_events(old, new, call.id)
            yield events.ToolFinished(call, message)
    yield from _request_events(old, new, changed, None)
    for call in new.open_calls:
        if call.id in new.calls and new.calls[call.id].started and call.id not in started:
            yield events.ToolStarted(call)
        yield from _child_events(old, new, call.id)


def _child_events(old: RunSnapshot, new: RunSnapshot, call_id: str) -> Iterator[events.Event]:
    """What the sub-agent of that call has gained, if it has one."""
    before, child = old.children.get(call_id), new.children.get(call_id)
    if child is None or (before and before.revision == child.revision):
        return
    found: list[events.Event] = [] if before else [events.TurnStarted(0)]
    found += _events_between(before or RunSnapshot(), child)
    if child.status == "idle" and not (before and before.status == "idle"):
        found.append(events.TurnFinished(child))
    yield from (event.from_child(call_id) for event in found)


def _new_waits(old: RunSnapshot, new: RunSnapshot) -> Iterator[events.Event]:
    known = {(call.id, call.kind) for call in old.pending}
    for waiting in new.pending:
        if (waiting.id, waiting.kind) not in known:
            kind = events.ResultRequested if waiting.kind == "result" else events.ApprovalRequested
            event: events.Event = kind(waiting)
            for call_id in reversed(waiting.path):
                event = event.from_child(call_id)
            yield event


def _request_events(
    old: RunSnapshot, new: RunSnapshot, indexes: Iterable[int], reply: Message | None
) -> Iterator[events.Event]:
    """The events of these requests, up to the one that gave this reply."""
    for index in indexes:
        request = new.requests[index]
        if index >= len(old.requests):
            yield events.RequestStarted(index, request)
        elif old.requests[index].outcome != "started":
            continue
        gave_reply = reply and (request.purpose, request.outcome) == ("turn", "ok")
        if request.outcome not in ("started", "cancelled"):
            is_shown = gave_reply and reply and reply.kind != REJECTED
            yield events.RequestFinished(index, request, reply if is_shown else None)
        if gave_reply:
            return
