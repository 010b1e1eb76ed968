"""A session's workflow. It runs the session's jobs in order, and ends when none is left.

It holds nothing of the session, so the next job simply starts it again, with an empty history.
Temporal replays this code: a change must issue the same commands, or use `workflow.patched`.
"""

from __future__ import annotations

import asyncio
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError

from harness.core.errors import SessionError

from .failures import JobCancelledError, to_failure

ACTIVITY = "harness.job"
BUSY = "Busy"
NOT_NOW = "Ending"
"""The workflow can't take this job now, so the client should ask again."""

MAX_OPEN_JOBS = 8  # Temporal allows ten updates at a time, and a cancellation is one.
MAX_UPDATE_BYTES = 200_000
"""A larger order follows its update as a signal. A workflow task's answer repeats every update,
even a refused one, and the order that it starts. Past 4 MiB, Temporal may close the workflow."""
MAX_JOBS_A_RUN = 32
_MAX_HISTORY_BYTES = 4_000_000
_DELIVERY_SECONDS = 30
_SILENCE = timedelta(seconds=4)  # As long as a Postgres lease, which must run out too.


@workflow.defn(name="harness.session")
class SessionWorkflow:
    """The line of one session's jobs. Each job is an update, which runs one activity."""

    def __init__(self) -> None:
        self._one_at_a_time = asyncio.Lock()
        self._open_keys: list[str] = []
        self._taken = self._ended = self._cancelled = 0
        self._large_orders: dict[str, bytes] = {}
        """By the id of their update. Each is empty until it is delivered."""
        self._activity: workflow.ActivityHandle[int] | None = None

    @workflow.run
    async def run(self) -> None:
        await workflow.wait_condition(workflow.all_handlers_finished)

    @workflow.update
    async def job(self, order: bytes, key: str, wait_in_line: bool) -> int:
        """Run a job in its turn, and return the revision at which it left the session.

        An empty `order` stands for a large one, which follows through `deliver`.
        """
        self._taken = number = self._taken + 1
        self._open_keys.append(key)
        update = workflow.current_update_info()
        assert update
        if not order:
            self._large_orders[update.id] = b""
        try:
            async with self._one_at_a_time:
                order = order or await self._delivered(update.id, number)
                if number > self._cancelled:
                    self._activity = _start(order)
                    return await self._activity
        except (ActivityError, asyncio.CancelledError):
            if number > self._cancelled:
                raise
        finally:
            self._ended += 1
            self._open_keys.remove(key)
            self._large_orders.pop(update.id, None)
        raise to_failure(JobCancelledError("The job was cancelled. What it stored is kept."))

    @job.validator
    def admit(self, order: bytes, key: str, wait_in_line: bool) -> None:
        is_repeat = key in self._open_keys
        if len(self._open_keys) >= (MAX_OPEN_JOBS if wait_in_line or is_repeat else 1):
            count = len(self._open_keys)
            text = f"The session is busy, with {count} unfinished job(s). Wait, or cancel them."
            raise ApplicationError(text, type=BUSY)
        history = workflow.info().get_current_history_size()
        if self._taken >= MAX_JOBS_A_RUN or (self._taken and history > _MAX_HISTORY_BYTES):
            raise ApplicationError("This run takes no more jobs.", type=NOT_NOW)
        if not order and not all(self._large_orders.values()):  # The history doesn't show it yet.
            raise ApplicationError("Another large order is on its way.", type=NOT_NOW)

    @workflow.signal
    def deliver(self, update_id: str, order: bytes) -> None:
        if update_id in self._large_orders:
            self._large_orders[update_id] = order

    @workflow.update
    async def cancel(self) -> bool:
        """Cancel the jobs taken so far, and wait until they have let go of the session."""
        self._cancelled = last = self._taken
        had_jobs = self._ended < last
        if self._activity:
            self._activity.cancel()
        await workflow.wait_condition(lambda: self._ended >= last)
        return had_jobs

    async def _delivered(self, update_id: str, number: int) -> bytes:
        try:
            await workflow.wait_condition(
                lambda: bool(self._large_orders[update_id]) or number <= self._cancelled,
                timeout=_DELIVERY_SECONDS,
            )
        except TimeoutError:
            lost = SessionError("The job's input never reached Temporal. Send it again.")
            raise to_failure(lost) from None
        return self._large_orders[update_id]


def _start(order: bytes) -> workflow.ActivityHandle[int]:
    return workflow.start_activity(
        ACTIVITY,
        order,
        result_type=int,
        start_to_close_timeout=timedelta(days=365),
        heartbeat_timeout=_SILENCE,
        # The activity decides when to give up, since only it knows whether attempts get anywhere.
        retry_policy=RetryPolicy(timedelta(seconds=0.1), backoff_coefficient=1),
        cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
    )
