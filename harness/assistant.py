"""Assistant: a Runner with tools for a workspace, a policy, and someone to ask."""

from __future__ import annotations

import warnings
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Iterator, Mapping
from contextlib import asynccontextmanager
from os import PathLike
from threading import Lock
from typing import Any, Literal, Self, Unpack, cast

from .core.answers import require_whole_answer
from .core.approver import Approver
from .core.closing import Closeable
from .core.context import ContextMiddleware
from .core.errors import ConfigError, SessionBusyError, SessionNotFoundError, listed
from .core.events import AnyEvent, Event, Notice, TurnFinished
from .core.loop.running_turn import Hooks
from .core.loop.streaming import stream_events
from .core.loop.turn_loop import Messages
from .core.loop.waiting_calls import Approvals, Results
from .core.model import Model
from .core.protocols import Gate, Store
from .core.snapshot import RunSnapshot
from .core.threads import call_in_callers_thread, iterate_sync, run_sync
from .core.tools import Tool
from .host import Host
from .runner import Runner, TurnOptions
from .safety import Sandbox, sandbox_named
from .safety.approvers import TerminalApprover
from .sessions import FileStore
from .tools import Skill, Toolkit, runner_parts

Handler = Callable[[Any], object]


class Assistant(Closeable):
    """One conversation about one folder. It reads freely, and asks before it changes anything.

    Args:
        skills: Those that are on from the start: files, and memory unless it is off.
        tools: Your own, always offered. The default policy asks about each.
        middleware: Replaces the trimming, which clears old results and then summarises.
        policy: A dict adjusts the defaults, and a Policy replaces them.
        approver: With None, a question leaves the turn waiting for `resume`.
        session: The id under which the conversation is kept in `store`, by default the user's.
        options: Passed to the Runner. For the arguments that are not listed here, see Toolkit.
    """

    def __init__(
        self,
        model: str | Model | None = None,
        root: str | PathLike[str] = ".",
        *,
        skills: str | Iterable[str | Skill] | None = None,
        more_skills: Iterable[Skill] = (),
        without: str | Iterable[str] = (),
        system: str = "",
        memory: bool | str | PathLike[str] = True,
        sandbox: Sandbox | str | None = None,
        allowed_installs: Iterable[str] = (),
        search: str | None = None,
        tools: Iterable[Tool | Callable[..., Any]] = (),
        middleware: Iterable[ContextMiddleware] | None = None,
        policy: Gate | Mapping[str, Any] | None = None,
        approver: Approver | Literal["terminal"] | None = "terminal",
        session: str | None = None,
        store: Store | None = None,
        **options: Any,
    ) -> None:
        if store is not None and session is None:
            raise ConfigError('A store needs the id to keep this under. Pass session="NAME" too.')
        if isinstance(approver, str) and approver != "terminal":
            raise ConfigError(f'approver is an Approver, "terminal" or None, not "{approver}".')
        usual_skills = ["files", "memory"] if memory else ["files"]
        self._toolkit = toolkit = Toolkit(
            root,
            usual_skills if skills is None else skills,
            more_skills=listed("more_skills", more_skills),
            without=without,
            memory=memory,
            sandbox=sandbox_named(sandbox, None) if isinstance(sandbox, str) else sandbox,
            allowed_installs=allowed_installs,
            search=search,
        )
        trimming = None if middleware is None else listed("middleware", middleware)
        self.runner = Runner(
            model,
            **runner_parts(toolkit, tools=listed("tools", tools), trimming=trimming),
            policy={} if policy is None else policy,
            approver=TerminalApprover() if isinstance(approver, str) else approver,
            **options,
        )
        if system:
            self.runner = self.runner.with_system(system)
        if session is None:
            store = cast(Store, _SessionInMemory())
        # A stored session is locked only during a turn, so another process can answer for it.
        self._host = Host(self.runner, FileStore() if store is None else store, wait=0)
        self._id = "assistant" if session is None else session
        self._handlers: list[tuple[str | type[Event], Handler]] = []

    @property
    def snapshot(self) -> RunSnapshot:
        """The conversation so far. Its `pending` holds the calls that wait."""
        try:
            return self._host.store.load(self._id)
        except SessionNotFoundError:
            return RunSnapshot()

    def on(self, event: str | type[Event], handler: Handler) -> None:
        """Call a sync or async handler with each event of a class, or of a type. "*" is all."""
        types = sorted({each.type for each in _kinds_of(Event)})
        if isinstance(event, str) and event not in ("*", *types):
            raise ConfigError(f'No event has the type "{event}". These are: {", ".join(types)}.')
        self._handlers.append((Event if event == "*" else event, handler))

    async def run(self, prompt: Messages, **options: Unpack[TurnOptions]) -> str:
        """Run a turn and return its answer, which is empty if the turn waits.

        An answer that is cut off or filtered raises IncompleteAnswerError, which has its `text`.
        """
        return _answer(await self._host.send(self._id, prompt, **self._with_handlers(options)))

    async def resume(
        self,
        approvals: Approvals | None = None,
        *,
        results: Results | None = None,
        **options: Unpack[Hooks],
    ) -> str:
        """Finish a turn that was interrupted, or that waits for approvals or results."""
        try:
            snapshot = await self._host.resume(
                self._id, approvals, results=results, **self._with_handlers(options)
            )
        except SessionNotFoundError:
            if approvals or results:
                raise
            return ""  # A program may resume at each start, its very first included.
        return _answer(snapshot)

    def run_stream(
        self, prompt: Messages, **options: Unpack[TurnOptions]
    ) -> AsyncGenerator[AnyEvent, None]:
        """Run a turn and give its events. The last holds the snapshot. Closing the stream cancels
        the turn."""
        return stream_events(
            lambda hear: self.run(prompt, **options | {"on_event": hear}), options.get("on_event")
        )

    def run_sync(self, prompt: Messages, **options: Unpack[TurnOptions]) -> str:
        return run_sync(self.run(prompt, **options))

    def resume_sync(
        self,
        approvals: Approvals | None = None,
        *,
        results: Results | None = None,
        **options: Unpack[Hooks],
    ) -> str:
        return run_sync(self.resume(approvals, results=results, **options))

    def run_stream_sync(
        self, prompt: Messages, **options: Unpack[TurnOptions]
    ) -> Iterator[AnyEvent]:
        return iterate_sync(self.run_stream(prompt, **options))

    async def aclose(self) -> None:
        """Kill the commands that the model left running, and close the Runner."""
        await self._toolkit.aclose()
        await self.runner.aclose()

    def _with_handlers(self, options: Hooks) -> Any:
        """The options of a run, with a listener that also calls the handlers given to `on`."""
        listener = options.get("on_event")

        async def on_event(event: Event) -> None:
            if notice := _doubt_about(event):
                await self._tell(notice, listener)
            await self._tell(event, listener)

        return options | {"on_event": on_event}

    async def _tell(self, event: Event, listener: Handler | None) -> None:
        handlers = [
            handler
            for kind, handler in self._handlers
            if (event.type == kind if isinstance(kind, str) else isinstance(event, kind))
        ]
        handlers += [listener] if listener else []
        if isinstance(event, Notice) and not handlers:
            warnings.warn(event.text, stacklevel=1)
        for handler in handlers:
            await call_in_callers_thread(handler, event)


class _SessionInMemory:
    """As much of a Store as a Host uses, for one conversation that is not stored."""

    def __init__(self) -> None:
        self.snapshot = RunSnapshot()
        self._lock = Lock()

    @asynccontextmanager
    async def open(self, id: str, wait: float = 0) -> AsyncIterator[Self]:
        if not self._lock.acquire(blocking=False):
            raise SessionBusyError("This Assistant is in a turn. Wait for it, or make another.")
        try:
            yield self
        finally:
            self._lock.release()

    async def checkpoint(self, snapshot: RunSnapshot) -> None:
        self.snapshot = snapshot

    def load(self, id: str) -> RunSnapshot:
        return self.snapshot


def _answer(snapshot: RunSnapshot) -> str:
    require_whole_answer(snapshot)
    return snapshot.text


def _doubt_about(event: Event) -> Notice | None:
    """At the turn's end, what is wrong with an answer that is returned all the same."""
    if event.path or not isinstance(event, TurnFinished):
        return None
    problem = event.snapshot.answer_problem()
    if problem is None or problem.breaks_text:
        return None
    return Notice("answer_problem", problem.description)


def _kinds_of(kind: type[Event]) -> list[type[Event]]:
    return [each for child in kind.__subclasses__() for each in (child, *_kinds_of(child))]
