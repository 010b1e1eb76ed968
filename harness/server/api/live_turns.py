"""The turns that this server's clients follow: each one's events, and then its answer."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from starlette.concurrency import run_in_threadpool

from harness.core import errors
from harness.core.events import Event, Notice, TurnFinished
from harness.core.loop.waiting_calls import Results, with_answers
from harness.core.messages import CHANGED_BY_CHECK, Approval, Message
from harness.core.requests import ToolSpec
from harness.core.snapshot import RunSnapshot
from harness.sessions.stored_steps import StoredSteps

from .bodies import Answer
from .errors import Failure, busy, cancelled_at_start, key_reused, shutting_down
from .event_feed import HEARTBEAT, HEARTBEAT_SECONDS, LAST_ID, Feed, frame
from .turn_host import TurnHost

HostCall = Callable[..., Awaitable[RunSnapshot]]

_POLL_SECONDS = 0.5
_STORED_ID = "stored"


class LiveTurn:
    """One `send` or `resume` on the host, which any number of clients can follow."""

    def __init__(self, key: str | None = None, message: Message | None = None) -> None:
        self.key, self.message = key, message
        self.feed = Feed()
        self.has_events = False
        self.task: asyncio.Task[Answer | Failure]
        self._outcome: Answer | Failure
        self._begun, self._over = asyncio.Event(), asyncio.Event()
        self._readers: list[asyncio.Queue[Event | None]] = []

    async def hear(self, event: Event) -> None:
        # The last event waits until the session is released, so that the next turn finds it free.
        if event.path or not isinstance(event, TurnFinished):
            self.has_events = True
            self._begun.set()
            for reader in () if event.path else self._readers:
                reader.put_nowait(event)
            await self.feed.add(event)

    async def own_events(self) -> AsyncIterator[Event | None]:
        """The turn's events from now on, without those of sub-agents.

        None means that it is time for a heartbeat. A caller that reads as soon as it has started
        the turn misses nothing.
        """
        self._readers.append(reader := asyncio.Queue[Event | None]())
        try:
            while not (self._over.is_set() and reader.empty()):
                try:
                    async with asyncio.timeout(HEARTBEAT_SECONDS):
                        event = await reader.get()
                except TimeoutError:
                    event = None
                yield event
        finally:
            self._readers.remove(reader)

    def is_last_in(self, snapshot: RunSnapshot) -> bool:
        """Whether the session's last turn is this one. A resume has no message of its own."""
        return bool(snapshot.turns) and (
            not self.message or _began_with(snapshot, -1, self.message)
        )

    def end(self, outcome: Answer | Failure) -> None:
        self._outcome = outcome
        self.feed.close(_last_frame(outcome))
        self._begun.set()
        self._over.set()
        for reader in self._readers:
            reader.put_nowait(None)

    async def begun(self) -> None:
        """Wait for the first event. A refusal raises here, while it can still be an HTTP status."""
        await self._begun.wait()
        if not self.has_events:
            await self.answer()

    async def answer(self) -> Answer:
        await self._over.wait()
        if isinstance(self._outcome, Failure):
            raise self._outcome
        return self._outcome


class LiveTurns:
    """Runs turns as tasks of their own, so that clients can leave, rejoin or repeat a request."""

    def __init__(self, host: TurnHost) -> None:
        self.host, self.store = host, host.store
        self._turns: dict[str, LiveTurn] = {}
        self._stopping = False
        self._line = asyncio.Lock()

    async def send(
        self, id: str, message: Message, key: str | None, deps: Any, tools: Sequence[ToolSpec] = ()
    ) -> LiveTurn:
        """Begin a turn, or find the one that has this key."""
        await self._wait_in_line()
        if key is not None and (repeated := await self._with_key(id, key, message)):
            return repeated
        call = partial(self.host.send, id, message, key=key, external_tools=tools, deps=deps)
        return self._start(id, LiveTurn(key, message), call)

    async def resume(
        self, id: str, approvals: Mapping[str, Approval], results: Results, deps: Any
    ) -> LiveTurn:
        await self._wait_in_line()
        call = partial(self.host.resume, id, approvals, results=results, deps=deps)
        return self._start(id, LiveTurn(), call)

    async def record(self, id: str, approvals: Mapping[str, Approval], results: Results) -> None:
        """Store answers, without going on with their turn."""
        if await self.is_running(id):
            raise busy(id)
        async with self.store.open(id) as session:
            await session.checkpoint(with_answers(session.snapshot, approvals, results).revised())

    def running(self, id: str) -> LiveTurn | None:
        return self._turns.get(id)

    async def cancel(self, id: str) -> bool:
        """Returns once the turn's clients have their answer, and the session is free."""
        turn = self._turns.get(id)
        cancelled = await self.host.cancel(id)
        if turn and not (cancelled or turn.has_events):  # The host has not taken it up yet.
            cancelled = turn.task.cancel()
        if turn and cancelled:
            await asyncio.wait([turn.task])
        return cancelled

    def followed(self) -> set[str]:
        """The sessions in which a client of this server has a turn under way."""
        return set(self._turns)

    async def is_running(self, id: str) -> bool:
        return id in self._turns or await self.host.is_running(id)

    async def load(self, id: str) -> RunSnapshot:
        # Not on the storage threads: readers must not hold up checkpoints.
        return await run_in_threadpool(self.store.load, id)

    async def load_or_new(self, id: str) -> RunSnapshot:
        with suppress(errors.SessionNotFoundError):
            return await self.load(id)
        return RunSnapshot()

    def events(
        self, id: str, last_event_id: str | None, child_events: bool
    ) -> AsyncIterator[bytes]:
        if turn := self._turns.get(id):
            return turn.feed.read(last_event_id, child_events)
        return self._outcome_in_store(id, child_events)

    def open(self) -> None:
        self._stopping = False
        self._line = asyncio.Lock()  # This may be another loop.

    async def stop(self) -> None:
        """Take no more turns, and leave those under way resumable."""
        self._stopping = True
        tasks = [turn.task for turn in self._turns.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _wait_in_line(self) -> None:
        # A burst starts one by one. Moving in step, its turns would all get their first token
        # last, and hold up the loop until their connections to the model timed out.
        async with self._line:
            await asyncio.sleep(0)

    async def _with_key(self, id: str, key: str, message: Message) -> LiveTurn | None:
        """The ended or running turn that has this key. None if it has to be started or resumed."""
        snapshot = await self.load_or_new(id)
        index, running = _turn_with_key(snapshot, key, message), self._turns.get(id)
        if running and running.key == key:
            if running.message != message:
                raise key_reused()
            return running
        if index is None:
            return None
        if snapshot.turns[index].stop_reason or snapshot.pending:
            (stored := LiveTurn()).end(Answer.of(id, snapshot, index))
            return stored
        is_resumed = running and not running.message
        return running if is_resumed else None

    def _start(self, id: str, turn: LiveTurn, call: HostCall) -> LiveTurn:
        if self._stopping:
            raise shutting_down()
        if id in self._turns:
            raise busy(id)

        def end(task: asyncio.Task[Answer | Failure]) -> None:
            del self._turns[id]
            stopped = shutting_down() if self._stopping else cancelled_at_start()
            turn.end(stopped if task.cancelled() else task.result())

        self._turns[id] = turn
        turn.task = asyncio.create_task(self._outcome(id, turn, call))
        turn.task.add_done_callback(end)
        return turn

    async def _outcome(self, id: str, turn: LiveTurn, call: HostCall) -> Answer | Failure:
        try:
            snapshot = await self._snapshot_after(id, turn, call)
            return Answer.of(id, snapshot, _turn_with_key(snapshot, turn.key, turn.message))
        except Exception as error:
            return Failure.of(error)

    async def _snapshot_after(self, id: str, turn: LiveTurn, call: HostCall) -> RunSnapshot:
        try:
            return await call(on_event=turn.hear, child_events=True, wait=0)
        except (errors.MaxStepsError, errors.GuardrailError, errors.OutputError) as error:
            # The turn has ended, and a repeat of its key must get the same answer as this one.
            await turn.hear(Notice("turn_halted", str(error)))
            return error.snapshot or await self.load(id)
        except errors.TurnCancelledError as error:
            if not (turn.has_events and error.snapshot and turn.is_last_in(error.snapshot)):
                raise cancelled_at_start() from None
            return error.snapshot

    async def _outcome_in_store(self, id: str, child_events: bool) -> AsyncIterator[bytes]:
        """Events read from the store, for a turn that is over or that was begun elsewhere."""
        try:
            if await self.is_running(id):
                async for frames in self._stored_steps(id, child_events):
                    yield frames
            yield _last_frame(Answer.of(id, await self.load(id)))
        except errors.HarnessError as error:
            yield _last_frame(Failure.of(error))

    async def _stored_steps(self, id: str, child_events: bool) -> AsyncIterator[bytes]:
        stored = await run_in_threadpool(StoredSteps, self.store, id, child_events)
        yield frame(_STORED_ID, "reset", {"text": "", "reasoning": ""})  # For its earlier steps.
        is_running = True
        while is_running:
            if self._stopping:
                raise shutting_down()
            await asyncio.sleep(_POLL_SECONDS)
            is_running = await self.is_running(id)
            steps = await run_in_threadpool(stored.take)
            frames = [frame(_STORED_ID, event.type, event.to_json()) for _, event in steps]
            yield b"".join(frames) or HEARTBEAT


def _turn_with_key(snapshot: RunSnapshot, key: str | None, message: Message | None) -> int | None:
    """The index of the turn that has this key. It is an error if its message was another."""
    if key is None or message is None:
        return None
    for index, turn in enumerate(snapshot.turns):
        if turn.key == key:
            if not _began_with(snapshot, index, message):
                raise key_reused()
            return index
    return None


def _began_with(snapshot: RunSnapshot, turn: int, message: Message) -> bool:
    first = next((each for each in snapshot.messages_of(turn) if each.role == "user"), None)
    # Nothing is kept of what a check took out, not even a digest, so there is none to compare.
    return first is not None and (
        first.kind == CHANGED_BY_CHECK or _content(first) == _content(message)
    )


def _content(message: Message) -> object:
    return message.text, message.images, message.files


def _last_frame(outcome: Answer | Failure) -> bytes:
    if isinstance(outcome, Failure):
        # Not "error", which a browser's EventSource uses for a lost connection.
        return frame(LAST_ID, "turn_failed", outcome.to_json())
    return frame(LAST_ID, TurnFinished.type, outcome.model_dump(mode="json"))
