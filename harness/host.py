"""The Host: the one place where a Runner is joined to a stored session."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, Unpack, cast

from .core import external_tools
from .core.closing import Closeable
from .core.errors import ConfigError, TurnCancelledError
from .core.events import AnyEvent, TurnFinished
from .core.loop.drive import Agent, check_agent, drive
from .core.loop.running_turn import Hooks, check_options
from .core.loop.turn_loop import Messages, checked_key, checked_metadata, from_caller
from .core.loop.waiting_calls import Approvals
from .core.protocols import Store
from .core.records import plain
from .core.requests import ToolSpec
from .core.snapshot import RunSnapshot
from .core.threads import (
    call_function,
    call_in_callers_thread,
    in_storage_thread,
    iterate_sync,
    resolved,
    run_sync,
    to_the_end,
)
from .runner import ResumeOptions, Runner, TurnOptions

log = logging.getLogger(__name__)


class CallOptions(Hooks, total=False):
    """What every call of a Host takes."""

    wait: float
    """Seconds to wait for the session's lock, in place of the Host's own."""


class SendOptions(CallOptions, TurnOptions, total=False):
    """What a call that starts a turn takes."""

    external_tools: Sequence[ToolSpec]
    """More tools for this turn alone. Their calls wait for `resume` to be given a result."""


class HostResumeOptions(CallOptions, ResumeOptions, total=False):
    """What a call that finishes a turn takes."""


class TurnSetup(NamedTuple):
    """The Runner and instructions for one session's turn. `Host.setup_for` returns it."""

    runner: Runner
    system: str | None = None
    metadata: Mapping[str, Any] = {}
    """Merged into the snapshot's, and stored with the turn."""


class Host(Closeable):
    """Runs turns in stored sessions. For each call it opens the session, waits for its lock,
    stores every step, and closes it. One Host serves any number of sessions, from any thread.

    Args:
        runner: Runs the turns.
        store: Keeps the sessions.
        system: Instructions, which stand in place of a transcript's leading system message.
        wait: Seconds that a call waits for another in the same session. Then it raises
            SessionBusyError. This Host's own calls go in the order that they came.
    """

    def __init__(
        self, runner: Runner, store: Store, *, system: str | None = None, wait: float = 30
    ) -> None:
        if not isinstance(runner, Runner):
            raise ConfigError(f"{runner!r:.80} is no Runner. Pass Runner(model, tools=[...]).")
        if not hasattr(store, "open"):
            raise ConfigError(f'{store!r:.80} is no store. Pass one, such as FileStore("DIR").')
        self.runner, self.store, self.system, self.wait = runner, store, system, wait
        self._calls: list[_Call] = []
        """Oldest first."""

    async def send(
        self, id: str, messages: Messages, **options: Unpack[SendOptions]
    ) -> RunSnapshot:
        """Run a turn in the session, which is created if it is new.

        A `key` that an earlier turn has runs nothing, and gives the session up to that turn.
        """
        return await self._start_send(id, messages, options).result()

    def stream(
        self, id: str, messages: Messages, **options: Unpack[SendOptions]
    ) -> AsyncGenerator[AnyEvent, None]:
        """Run a turn as `send` does, and give its events. The turn goes on if the reader leaves,
        until `cancel` stops it."""
        return _events_of(partial(self._start_send, id, messages), options)

    async def resume(
        self, id: str, approvals: Approvals | None = None, **options: Unpack[HostResumeOptions]
    ) -> RunSnapshot:
        """Finish the session's unfinished or waiting turn. An idle session comes back unchanged."""
        return await (await self._start_resume(id, approvals, options)).result()

    def stream_resume(
        self, id: str, approvals: Approvals | None = None, **options: Unpack[HostResumeOptions]
    ) -> AsyncGenerator[AnyEvent, None]:
        """Finish a turn as `resume` does, and give its events. The turn goes on if the reader
        leaves, until `cancel` stops it."""
        return _events_of(partial(self._start_resume, id, approvals), options)

    async def drive(self, id: str, agent: Agent, **options: Unpack[CallOptions]) -> RunSnapshot:
        """Run an agent's turns in the session, until it is done or a call must wait."""
        check_options(options, CallOptions)
        check_agent(agent)
        turns = _AgentTurns(self._run_turn, self._resume)
        return await self._start(
            id, options, lambda snapshot, given: drive(turns, agent, snapshot, **given)
        ).result()

    async def compact(
        self, id: str, focus: str | None = None, **options: Unpack[CallOptions]
    ) -> RunSnapshot:
        """Run the middleware without a turn, so that AutoCompact summarises now."""

        async def compact(snapshot: RunSnapshot, given: dict[str, Any]) -> RunSnapshot:
            runner, _ = await self._set_up(snapshot, resuming=False)
            return await runner.compact(snapshot, focus, **given)

        check_options(options, CallOptions)
        await in_storage_thread(self.store.load, id)
        return await self._start(id, options, compact).result()

    async def revise(
        self, id: str, change: Callable[[RunSnapshot], RunSnapshot], *, wait: float | None = None
    ) -> RunSnapshot:
        """Store `change(snapshot)` without running a turn, as for `edit_summary`."""

        async def revise(snapshot: RunSnapshot, given: dict[str, Any]) -> RunSnapshot:
            if (changed := await call_in_callers_thread(change, snapshot)) is not snapshot:
                await to_the_end(given["checkpoint"](changed))
            return changed

        await in_storage_thread(self.store.load, id)
        return await self._start(id, {"wait": wait}, revise).result()

    async def cancel(self, id: str) -> bool:
        """Stop this Host's calls in the session, which raise TurnCancelledError. It returns once
        the session is free, and the turn can be resumed. False if there was nothing to stop."""
        return await _stop([call for call in self._calls.copy() if call.id == id])

    async def is_running(self, id: str) -> bool:
        """Whether this Host has a call under way in the session, or waiting for it."""
        return any(call.id == id for call in self._calls.copy())

    async def aclose(self) -> None:
        """Stop every turn, and leave it resumable. The Runner and the store stay open."""
        await _stop(self._calls.copy())

    async def setup_for(self, snapshot: RunSnapshot, *, resuming: bool) -> TurnSetup:
        """Choose the Runner and instructions for a session's turn. Override it to vary them by
        session. `resuming` is true if the turn has already begun."""
        return TurnSetup(self.runner, self.system)

    def send_sync(self, id: str, messages: Messages, **options: Unpack[SendOptions]) -> RunSnapshot:
        return run_sync(self.send(id, messages, **options))

    def stream_sync(
        self, id: str, messages: Messages, **options: Unpack[SendOptions]
    ) -> Iterator[AnyEvent]:
        return iterate_sync(self.stream(id, messages, **options))

    def resume_sync(
        self, id: str, approvals: Approvals | None = None, **options: Unpack[HostResumeOptions]
    ) -> RunSnapshot:
        return run_sync(self.resume(id, approvals, **options))

    def stream_resume_sync(
        self, id: str, approvals: Approvals | None = None, **options: Unpack[HostResumeOptions]
    ) -> Iterator[AnyEvent]:
        return iterate_sync(self.stream_resume(id, approvals, **options))

    def drive_sync(self, id: str, agent: Agent, **options: Unpack[CallOptions]) -> RunSnapshot:
        return run_sync(self.drive(id, agent, **options))

    def compact_sync(
        self, id: str, focus: str | None = None, **options: Unpack[CallOptions]
    ) -> RunSnapshot:
        return run_sync(self.compact(id, focus, **options))

    def revise_sync(
        self, id: str, change: Callable[[RunSnapshot], RunSnapshot], *, wait: float | None = None
    ) -> RunSnapshot:
        return run_sync(self.revise(id, change, wait=wait))

    def cancel_sync(self, id: str) -> bool:
        return run_sync(self.cancel(id))

    def is_running_sync(self, id: str) -> bool:
        return run_sync(self.is_running(id))

    def _start_send(self, id: str, messages: Messages, options: Mapping[str, Any]) -> _Call:
        check_options(options, SendOptions)
        checked = from_caller(messages)  # Before opening, so that a refusal creates no session.
        checked_key(options.get("key"))
        checked_metadata(options.get("metadata"))
        if specs := options.get("external_tools"):
            options = {**options, "external_tools": external_tools.checked_specs(specs)}
        return self._start(
            id, options, lambda snapshot, given: self._run_turn(snapshot, checked, **given)
        )

    async def _start_resume(
        self, id: str, approvals: Approvals | None, options: Mapping[str, Any]
    ) -> _Call:
        check_options(options, HostResumeOptions)
        await in_storage_thread(self.store.load, id)  # Opening would create a mistyped id.
        return self._start(
            id, options, lambda snapshot, given: self._resume(snapshot, approvals, **given)
        )

    def _start(self, id: str, options: Mapping[str, Any], work: _Work) -> _Call:
        """Each call is a task of its own, so that `cancel` stops the turn and not its caller."""
        given = dict(options)
        wait, also = given.pop("wait", None), given.pop("checkpoint", None)
        earlier = [call for call in self._calls.copy() if call.id == id]

        async def in_session() -> RunSnapshot:
            left = await _after(earlier, self.wait if wait is None else wait)
            async with self.store.open(id, left) as session:

                async def checkpoint(snapshot: RunSnapshot) -> None:
                    await session.checkpoint(snapshot)
                    call.snapshot = snapshot
                    if also:
                        await call_function(also, snapshot)

                call.snapshot = session.snapshot
                return await work(session.snapshot, given | {"checkpoint": checkpoint})

        def forget(_: object) -> None:
            self._calls.remove(call)
            call.ended.set_result(None)

        call = _Call(id, asyncio.create_task(in_session()))
        self._calls.append(call)
        call.task.add_done_callback(forget)
        return call

    async def _run_turn(
        self, snapshot: RunSnapshot, messages: Messages, **options: Any
    ) -> RunSnapshot:
        key, specs = options.get("key"), options.pop("external_tools", None) or ()
        snapshot = snapshot.up_to_key(key)  # So that a repeat's `text` is its own answer.
        if key is not None and snapshot.status != "idle" and snapshot.turns[-1].key == key:
            rest = {name: options[name] for name in options.keys() - {"key", "metadata"}}
            return await self._resume(snapshot, **rest)  # It is the open turn, sent again.
        runner, own = await self._set_up(snapshot, resuming=False)
        runner = _with_external(runner, specs)
        if own := {**own, **external_tools.metadata_for(specs, snapshot)}:
            options["metadata"] = {**(options.get("metadata") or {}), **own}
        return await runner.run_turn(snapshot, messages, **options)

    async def _resume(
        self, snapshot: RunSnapshot, approvals: Approvals | None = None, **options: Any
    ) -> RunSnapshot:
        runner, own = await self._set_up(snapshot, resuming=True)
        if snapshot.status != "idle":
            runner = _with_external(runner, external_tools.stored_specs(snapshot))
        if own and snapshot.status != "idle":  # The turn's next checkpoint stores it.
            snapshot = snapshot.model_copy(update={"metadata": snapshot.metadata | plain(own)})
        return await runner.resume(snapshot, approvals, **options)

    async def _set_up(
        self, snapshot: RunSnapshot, *, resuming: bool
    ) -> tuple[Runner, Mapping[str, Any]]:
        runner, system, metadata = await self.setup_for(snapshot, resuming=resuming)
        return runner.with_system(system) if system else runner, metadata


def _with_external(runner: Runner, specs: Sequence[ToolSpec]) -> Runner:
    return runner.with_tools(external_tools.tools_beside(runner.tools, specs)) if specs else runner


_Work = Callable[[RunSnapshot, dict[str, Any]], Awaitable[RunSnapshot]]
"""What a call does in its open session, given the snapshot and the options for the Runner."""


@dataclass(frozen=True)
class _AgentTurns:
    """What `drive` runs its turns with, so that each is set up as the Host's own are."""

    run_turn: Callable[..., Any]
    resume: Callable[..., Any]


@dataclass(eq=False)
class _Call:
    """One call of a Host, from waiting for the session until it is closed again."""

    id: str
    task: asyncio.Task[RunSnapshot]
    snapshot: RunSnapshot | None = None
    """The last checkpoint, once the session is open."""
    ended: Future[None] = field(default_factory=Future)
    """Unlike the task, it can be waited for from another thread's loop."""

    async def result(self) -> RunSnapshot:
        try:
            return await self.task  # Cancelling the caller cancels the task, and waits for it.
        except asyncio.CancelledError:
            if cast(asyncio.Task[Any], asyncio.current_task()).cancelling():
                raise
        error = TurnCancelledError(f'The turn in "{self.id}" was cancelled. Resume it to go on.')
        error.snapshot = self.snapshot
        raise error

    def cancel(self) -> None:
        def cancel_once() -> None:
            if not self.task.cancelling():  # A second time would cut its last checkpoint short.
                self.task.cancel()

        self.task.get_loop().call_soon_threadsafe(cancel_once)

    def log_failure(self) -> None:
        """For a turn whose reader has left."""
        if not self.task.cancelled() and (error := self.task.exception()):
            log.warning('The turn in "%s" failed: %s', self.id, error, exc_info=error)


async def _events_of(
    start: Callable[[Mapping[str, Any]], _Call | Awaitable[_Call]], options: Mapping[str, Any]
) -> AsyncGenerator[AnyEvent, None]:
    """Start a call with these options, and yield its events."""
    events: asyncio.Queue[AnyEvent | None] = asyncio.Queue()
    is_read, listener = True, options.get("on_event")

    async def hear(event: AnyEvent) -> None:
        if listener:
            await call_in_callers_thread(listener, event)
        # The last event waits until the session is closed, so that the next call finds it free.
        if is_read and (event.path or not isinstance(event, TurnFinished)):
            events.put_nowait(event)

    call = await resolved(start({**options, "on_event": hear}))
    call.task.add_done_callback(lambda _: events.put_nowait(None))
    try:
        while event := await events.get():
            yield event
    except BaseException:
        is_read = False
        call.task.add_done_callback(lambda _: call.log_failure())
        raise
    yield TurnFinished(await call.result())


async def _after(calls: list[_Call], seconds: float) -> float:
    """Wait for these calls, since a lock keeps no order. Gives the seconds that are left."""
    if not calls:
        return seconds
    deadline = time.monotonic() + seconds
    await asyncio.wait([asyncio.wrap_future(call.ended) for call in calls], timeout=seconds)
    return max(0, deadline - time.monotonic())


async def _stop(calls: list[_Call]) -> bool:
    stopping = []
    for call in calls:
        with suppress(RuntimeError):  # Its loop is closed, so it runs no more.
            call.cancel()
            stopping.append(asyncio.wrap_future(call.ended))
    if stopping:
        await asyncio.wait(stopping)
    return bool(stopping)


def as_host(runner: Runner | Host, store: Store | None, system: str | None = None) -> Host:
    """Makes a Host for a function that takes either one, or a Runner and a store."""
    if isinstance(runner, Host):
        if store is not None and store is not runner.store:
            raise ConfigError("A Host has its own store. Leave out the one after it.")
        return runner
    if store is None:
        raise ConfigError("A Runner needs a store for its sessions. Pass one after it.")
    return Host(runner, store, system=system)
