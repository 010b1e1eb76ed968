"""The workers' client: it gives jobs to a pool, with the calls that a Host has."""

from __future__ import annotations

import asyncio
import time
from collections.abc import (
    AsyncGenerator,
    AsyncIterator,
    Awaitable,
    Callable,
    Coroutine,
    Iterator,
    Mapping,
    Sequence,
)
from contextlib import asynccontextmanager, contextmanager
from datetime import timedelta
from functools import partial, wraps
from typing import Any, ParamSpec, TypedDict, TypeVar, Unpack
from uuid import uuid4

from temporalio import client as temporal
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError, RPCStatusCode

from harness.core.errors import ConfigError, SessionBusyError, SessionNotFoundError
from harness.core.events import AnyEvent, Event, Listener, Notice, TurnFinished
from harness.core.external_tools import checked_specs
from harness.core.loop.approvals import as_approval
from harness.core.loop.running_turn import check_options
from harness.core.loop.streaming import stream_events
from harness.core.loop.tool_execution import result_from
from harness.core.loop.turn_loop import Messages, from_caller
from harness.core.loop.waiting_calls import Approvals, Results, check_answers
from harness.core.messages import ToolCall
from harness.core.protocols import Store
from harness.core.records import digest, plain
from harness.core.requests import ToolSpec
from harness.core.snapshot import RunSnapshot
from harness.core.threads import (
    call_in_callers_thread,
    in_storage_thread,
    iterate_sync,
    run_sync,
)
from harness.sessions.store import checked_id
from harness.sessions.stored_steps import StoredSteps

from .connection import DEFAULT_QUEUE, checked_queue, connect, reaching_temporal
from .failures import PoolUnavailableError
from .following import follow
from .job import Job
from .orders import DriveOrder, Order, ResumeOrder, TurnOrder
from .workflow import BUSY, MAX_UPDATE_BYTES, NOT_NOW, SessionWorkflow

P = ParamSpec("P")
T = TypeVar("T")

_TASK_TIMEOUT = timedelta(seconds=3)  # How long a worker that died can hold up a workflow.
_ASK_AGAIN_SECONDS = 0.2
_ON_WORKER = Notice("on_worker", "The turn runs on a worker. Its replies come whole.")


class JobOptions(TypedDict, total=False):
    """The options of a job: those of a Host that can be sent to another process."""

    caller: Any
    """JSON for the workers' `deps` function."""
    deps: Any
    """Sent as `caller`, so that code written for a Host works with a pool."""
    on_event: Listener | None
    """The listener gets a Notice once the job is accepted, each stored step, and TurnFinished."""
    child_events: bool
    """True lets the listener hear the stored steps of sub-agents too."""
    wait: float
    """Seconds to wait for the session to be free. Without it, the job waits in line."""


class TurnJobOptions(JobOptions, total=False):
    """What a call that starts a turn takes."""

    key: str | None
    metadata: Mapping[str, Any] | None
    external_tools: Sequence[ToolSpec]


def _blocking(method: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    @wraps(method)
    def twin(*args: P.args, **kwargs: P.kwargs) -> T:
        return run_sync(method(*args, **kwargs))

    return twin


class WorkerClient:
    """Gives jobs to the workers of a queue. A session's jobs run one at a time, in order.

    `send`, `stream`, `resume` and `drive` wait for the job's end, as a Host's do. The `start_`
    calls return a Job once it is accepted: each takes `caller=`, JSON for the workers' `deps`
    function, and without `wait_in_line` raises SessionBusyError if the session has a job.

    Args:
        temporal: The server's HOST:PORT, or a connected `temporalio` client.
        store: The workers' store. Results are read from it.
        queue: The workers' task queue.
        timeout: Seconds to wait for a worker to accept a job or a cancellation.
    """

    def __init__(
        self,
        temporal: str | temporal.Client,
        store: Store,
        *,
        queue: str = DEFAULT_QUEUE,
        timeout: float = 30,
    ) -> None:
        self._temporal, self.store = temporal, store
        self._queue, self._timeout = checked_queue(queue), timeout

    async def send(
        self, id: str, messages: Messages, **options: Unpack[TurnJobOptions]
    ) -> RunSnapshot:
        """Run a turn on a worker, in a session that is created if it is new."""
        check_options(options, TurnJobOptions)
        key, metadata = options.pop("key", None), options.pop("metadata", None)
        specs = options.pop("external_tools", ())
        start = partial(
            self.start_turn,
            id,
            from_caller(messages),
            key=key,
            metadata=metadata,
            external_tools=specs,
        )
        return await self._run(id, start, options)

    def stream(
        self, id: str, messages: Messages, **options: Unpack[TurnJobOptions]
    ) -> AsyncGenerator[AnyEvent, None]:
        """`send` as events. The job goes on if the reader leaves: `cancel` stops it."""
        return stream_events(
            lambda hear: self.send(id, messages, **options | {"on_event": hear}),
            options.get("on_event"),
        )

    async def resume(
        self,
        id: str,
        approvals: Approvals | None = None,
        *,
        results: Results | None = None,
        **options: Unpack[JobOptions],
    ) -> RunSnapshot:
        """Finish the session's unfinished or waiting turn on a worker."""
        check_options(options, JobOptions)
        return await self._run(
            id, partial(self.start_resume, id, approvals, results=results), options
        )

    def stream_resume(
        self,
        id: str,
        approvals: Approvals | None = None,
        *,
        results: Results | None = None,
        **options: Unpack[JobOptions],
    ) -> AsyncGenerator[AnyEvent, None]:
        """`resume` as events. The job goes on if the reader leaves: `cancel` stops it."""
        return stream_events(
            lambda hear: self.resume(
                id, approvals, results=results, **options | {"on_event": hear}
            ),
            options.get("on_event"),
        )

    async def drive(self, id: str, agent: str, **options: Unpack[JobOptions]) -> RunSnapshot:
        """Run the turns of the workers' agent of this name, until it is done or must wait."""
        check_options(options, JobOptions)
        return await self._run(id, partial(self.start_drive, id, agent), options)

    async def start_turn(
        self,
        id: str,
        messages: Messages,
        *,
        key: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        external_tools: Sequence[ToolSpec] = (),
        caller: Any = None,
        wait_in_line: bool = True,
    ) -> Job:
        """Begin a `send`, without waiting for its end."""
        if not (isinstance(key, str | None) and isinstance(metadata, Mapping | None)):
            raise ConfigError("A turn's key must be text, and its metadata a dict.")
        order = TurnOrder(
            session=checked_id(id),
            caller=plain(caller),
            messages=from_caller(messages),
            key=uuid4().hex if key is None else plain(key),  # So that no retry adds them again.
            metadata=plain(metadata or {}),
            external_tools=checked_specs(external_tools),
        )
        return await self._submit(order, order.key, wait_in_line)

    async def start_resume(
        self,
        id: str,
        approvals: Approvals | None = None,
        *,
        results: Results | None = None,
        caller: Any = None,
        wait_in_line: bool = True,
    ) -> Job:
        """Begin a `resume`, without waiting for its end."""
        # Asked first: a job that is about to create the session may end during the load.
        has_job = await self.is_running(id)
        try:
            await in_storage_thread(self.store.load, id)
        except SessionNotFoundError:
            if not has_job:
                raise
        check_answers(approvals := approvals or {}, results := results or {})
        order = ResumeOrder(
            session=id,
            caller=plain(caller),
            approvals=plain({call: as_approval(answer) for call, answer in approvals.items()}),
            results={
                str(call): result_from(ToolCall("", str(call)), value)
                for call, value in results.items()
            },
        )
        return await self._submit(order, None, wait_in_line)

    async def start_drive(
        self, id: str, agent: str, *, caller: Any = None, wait_in_line: bool = True
    ) -> Job:
        """Begin a `drive`, without waiting for its end."""
        if not isinstance(agent, str):
            raise ConfigError("Give the agent's name. The agent itself lives on the workers.")
        order = DriveOrder(session=checked_id(id), caller=plain(caller), agent=plain(agent))
        return await self._submit(order, None, wait_in_line)

    async def cancel(self, id: str) -> bool:
        """Stop the session's running job and drop those in line. False if it had none."""
        async with self._needing_a_worker():
            with reaching_temporal(), _unless_ended():
                return await (await self._handle(id)).execute_update(SessionWorkflow.cancel)
        return False

    async def is_running(self, id: str) -> bool:
        """Whether the session has a job, from this client or any other."""
        with reaching_temporal(), _unless_ended():
            described = await (await self._handle(id)).describe()
            return described.status is temporal.WorkflowExecutionStatus.RUNNING
        return False

    async def connect(self) -> temporal.Client:
        """Connect now. Otherwise the first call does."""
        self._temporal = await connect(self._temporal)
        return self._temporal

    def stream_sync(
        self, id: str, messages: Messages, **options: Unpack[TurnJobOptions]
    ) -> Iterator[AnyEvent]:
        return iterate_sync(self.stream(id, messages, **options))

    def stream_resume_sync(
        self,
        id: str,
        approvals: Approvals | None = None,
        *,
        results: Results | None = None,
        **options: Unpack[JobOptions],
    ) -> Iterator[AnyEvent]:
        return iterate_sync(self.stream_resume(id, approvals, results=results, **options))

    send_sync = _blocking(send)
    resume_sync = _blocking(resume)
    drive_sync = _blocking(drive)
    start_turn_sync = _blocking(start_turn)
    start_resume_sync = _blocking(start_resume)
    start_drive_sync = _blocking(start_drive)
    cancel_sync = _blocking(cancel)
    is_running_sync = _blocking(is_running)
    connect_sync = _blocking(connect)

    async def _run(
        self, id: str, start: Callable[..., Awaitable[Job]], options: JobOptions
    ) -> RunSnapshot:
        """Start a job, and wait for its result."""
        if "caller" in options and "deps" in options:
            raise ConfigError("deps= is sent to the workers as caller=. Pass only one of them.")
        start = partial(start, caller=options.get("caller", options.get("deps")))
        wait, listener = options.get("wait"), options.get("on_event")
        if listener is None:
            return await (await _once_free(start, wait)).result()

        async def start_followed(wait_in_line: bool) -> tuple[StoredSteps, Job]:
            of_children = options.get("child_events", False)
            steps = await in_storage_thread(StoredSteps, self.store, checked_id(id), of_children)
            return steps, await start(wait_in_line=wait_in_line)

        async def emit(event: Event) -> None:
            await call_in_callers_thread(listener, event)

        steps, job = await _once_free(start_followed, wait)
        await emit(_ON_WORKER)
        snapshot = await follow(job, steps, emit)
        await emit(TurnFinished(snapshot))
        return snapshot

    async def _submit(self, order: Order, key: str | None, wait_in_line: bool) -> Job:
        encoded, name = order.encode(), uuid4().hex if key is None else digest(key)
        is_large = len(encoded) > MAX_UPDATE_BYTES
        while True:
            async with self._needing_a_worker():
                with reaching_temporal():
                    update = await (await self.connect()).start_update_with_start_workflow(
                        SessionWorkflow.job,
                        args=[b"" if is_large else encoded, name, wait_in_line],
                        start_workflow_operation=self._start_of(order.session),
                        wait_for_stage=temporal.WorkflowUpdateStage.ACCEPTED,
                    )
            if await _was_taken(update):
                if is_large:
                    await asyncio.shield(self._deliver(order.session, update.id, encoded))
                return Job(order.session, key, update, self.store)
            await asyncio.sleep(_ASK_AGAIN_SECONDS)

    async def _deliver(self, id: str, update_id: str, order: bytes) -> None:
        with reaching_temporal(), _unless_ended():  # If it was cancelled, its result says so.
            await (await self._handle(id)).signal(SessionWorkflow.deliver, args=[update_id, order])

    def _start_of(self, id: str) -> temporal.WithStartWorkflowOperation[SessionWorkflow, None]:
        return temporal.WithStartWorkflowOperation(
            SessionWorkflow.run,
            id=self._workflow_id(id),
            task_queue=self._queue,
            id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
            task_timeout=_TASK_TIMEOUT,
        )

    async def _handle(self, id: str) -> temporal.WorkflowHandle[Any, Any]:
        return (await self.connect()).get_workflow_handle(self._workflow_id(checked_id(id)))

    def _workflow_id(self, id: str) -> str:
        return f"{self._queue}/{id}"

    @asynccontextmanager
    async def _needing_a_worker(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(self._timeout):
                yield
        except TimeoutError:
            raise PoolUnavailableError(
                f'No worker on the queue "{self._queue}" answered within {self._timeout:g} s. '
                "Start one with: harness worker. It may then still act on this request."
            ) from None


async def _once_free(start: Callable[..., Awaitable[T]], seconds: float | None) -> T:
    """Start a job, waiting up to `seconds` for its session to be free, or else in line.

    A timed wait polls, because a job that has joined the line can't be taken out alone.
    """
    if seconds is None:
        return await start(wait_in_line=True)
    deadline = time.monotonic() + seconds
    while True:
        try:
            return await start(wait_in_line=False)
        except SessionBusyError:
            if time.monotonic() >= deadline:
                raise
        await asyncio.sleep(_ASK_AGAIN_SECONDS)


async def _was_taken(update: temporal.WorkflowUpdateHandle[int]) -> bool:
    """Whether the workflow accepted the job. Raises SessionBusyError if it has too many.

    A refusal arrives with Temporal's first answer, so there is nothing to wait for.
    """
    try:
        async with asyncio.timeout(0):
            with reaching_temporal():
                await update.result()
    except TimeoutError:
        pass
    except temporal.WorkflowUpdateFailedError as failure:
        refusal = getattr(failure.cause, "type", None)
        if refusal == BUSY:
            raise SessionBusyError(getattr(failure.cause, "message", "")) from None
        return refusal != NOT_NOW
    return True


@contextmanager
def _unless_ended() -> Iterator[None]:
    """Ignore that the session has no workflow, which only means that it has no job."""
    try:
        yield
    except RPCError as error:
        if error.status is not RPCStatusCode.NOT_FOUND:
            raise
