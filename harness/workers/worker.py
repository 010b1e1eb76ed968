"""A worker: one of a pool of processes that run sessions' jobs."""

from __future__ import annotations

import asyncio
import signal
from collections.abc import Callable, Mapping
from datetime import timedelta
from importlib import import_module
from typing import Self

import temporalio.worker
from temporalio.client import Client

from harness.core.errors import ConfigError
from harness.core.loop.drive import Agent
from harness.core.protocols import Store
from harness.host import Host, as_host
from harness.models.remote import RemoteModel
from harness.runner import Runner

from .activity import HEARTBEAT_SECONDS, JobActivity, MakeDeps
from .connection import DEFAULT_QUEUE, checked_queue, connect
from .failures import PoolUnavailableError
from .workflow import SessionWorkflow


class Worker:
    """Runs jobs from a Temporal queue, while inside `async with` or `serve`.

    Args:
        temporal: The server's HOST:PORT, or a connected `temporalio` client.
        runner: A Host, or a Runner to make one of. Its turns run on this event loop.
        store: With a Runner, the store that all workers and clients of the queue share.
        agents: What a client can `drive`, by name.
        deps: Makes a job's `deps` from the session's id and the client's `caller`. Sync or async.
        queue: Temporal's task queue. Each application needs its own.
        max_jobs: How many run here at once.
        attempts: A job fails after this many attempts in a row with no reply from the model.
        grace: Seconds that running jobs get at shutdown, before they move to another worker.
    """

    def __init__(
        self,
        temporal: str | Client,
        runner: Runner | Host,
        store: Store | None = None,
        *,
        agents: Mapping[str, Agent] | None = None,
        deps: MakeDeps | None = None,
        queue: str = DEFAULT_QUEUE,
        max_jobs: int = 100,
        attempts: int = 8,
        grace: float = 10,
    ) -> None:
        if min(max_jobs, attempts) < 1 or not grace >= 0:
            raise ConfigError("max_jobs and attempts must be 1 or more, and grace 0 or more.")
        if not (deps is None or callable(deps)):
            raise ConfigError(f"{deps!r:.80} makes no deps. Give a function(session_id, caller).")
        for name, agent in (agents or {}).items():
            if not hasattr(agent, "decide"):
                raise ConfigError(f'"{name}" is no agent. It needs a decide(snapshot) method.')
        self._activity = JobActivity(as_host(runner, store), dict(agents or {}), deps, attempts)
        self._temporal, self._queue = temporal, checked_queue(queue)
        self._max_jobs, self._grace = max_jobs, grace

    async def __aenter__(self) -> Self:
        self._polling = await (await self._connected()).__aenter__()
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *exc: object) -> None:
        await self._polling.__aexit__(kind, *exc)

    async def serve(self, on_ready: Callable[[], object] = lambda: None) -> None:
        """Take jobs until SIGINT or SIGTERM. Call it on the main thread."""
        if isinstance(self._activity.host.runner.model, RemoteModel):
            import_module("openai")  # In the first turn, it would hold up the heartbeats.
        stop = asyncio.Event()
        try:
            async with self:
                for number in (signal.SIGINT, signal.SIGTERM):
                    asyncio.get_running_loop().add_signal_handler(number, stop.set)
                on_ready()
                await stop.wait()
        except RuntimeError as error:  # The SDK's word for a namespace or a key that is refused.
            raise PoolUnavailableError(f"Temporal refused this worker: {error}") from error

    async def _connected(self) -> temporalio.worker.Worker:
        return temporalio.worker.Worker(
            await connect(self._temporal),
            task_queue=self._queue,
            workflows=[SessionWorkflow],
            activities=[self._activity.attempt],
            workflow_runner=temporalio.worker.UnsandboxedWorkflowRunner(),
            max_concurrent_activities=self._max_jobs,
            graceful_shutdown_timeout=timedelta(seconds=self._grace),
            max_heartbeat_throttle_interval=timedelta(seconds=HEARTBEAT_SECONDS),
            # A cached workflow waits for its own worker, even a dead one. Ours are quick to replay.
            max_cached_workflows=0,
            # A workflow task's short timeout runs from when it is taken, so few are taken at once.
            max_concurrent_workflow_tasks=4,
            # Each open poll of a frozen worker swallows a task, until that times out.
            max_concurrent_workflow_task_polls=1,
            max_concurrent_activity_task_polls=1,
            disable_eager_activity_execution=True,
        )
