"""The thread that waits inside a `_sync` twin, and meanwhile runs the turn's plain functions.

They would otherwise run on the event loop, where they lack the caller's database connection and
transaction, and where Django refuses every query.
"""

from __future__ import annotations

import asyncio
import contextvars
import math
import sys
import threading
import time
from collections.abc import Callable, Coroutine
from functools import cached_property
from queue import SimpleQueue
from typing import Any, TypeVar, cast

from .loop_pool import PooledLoop
from .thread_pool import ThreadPool

T = TypeVar("T")

PATIENCE_SECONDS = 1.0
"""How long a stream's reader may stay away before another thread stands in for it."""
_POLL_SECONDS = 0.05

current_caller: contextvars.ContextVar[BlockingCaller | None] = contextvars.ContextVar(
    "current_caller", default=None
)


class BlockingCaller:
    """The blocking side of one call of a twin, or of one stream from its start to its end."""

    def __init__(self, pooled: PooledLoop) -> None:
        self.loop = pooled.loop
        self._pooled = pooled
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        self._expected_until = math.inf

    def wait_for(self, work: Coroutine[Any, Any, T]) -> T:
        """Run the work on the loop, and its plain functions here, until it ends.

        Ctrl-C cancels the work, and waits until it has stored what it must.
        """
        tasks: list[asyncio.Task[T]] = []
        job: _Job | None = None

        def start() -> None:
            current_caller.set(self)
            tasks.append(self.loop.create_task(work))
            tasks[0].add_done_callback(lambda _: self._jobs.put(None))

        def cancel(interrupted: _Job | None) -> None:
            if not tasks:
                start()
            tasks[0].cancel()
            if interrupted:
                interrupted.outcome.cancel()

        def run_jobs() -> None:
            nonlocal job
            while not (tasks and tasks[0].done()):
                if job := self._jobs.get():
                    job.run()

        self._pooled.borrower = threading.current_thread()  # A stream may change hands.
        self._expected_until = math.inf
        try:
            self.loop.call_soon_threadsafe(start)
            run_jobs()
        except BaseException:
            self.loop.call_soon_threadsafe(cancel, job)
            run_jobs()
            raise
        finally:
            self._expected_until = time.monotonic() + PATIENCE_SECONDS
        return tasks[0].result()

    def clean_up(self, work: Coroutine[Any, Any, object]) -> None:
        """Like `wait_for`, but safe wherever the garbage collector may close a stream."""
        if sys.is_finalizing() or not self._pooled.thread.is_alive():  # At exit, or after a fork.
            work.close()
        elif threading.current_thread() is self._pooled.thread:
            asyncio.run_coroutine_threadsafe(work, self.loop)
        else:
            self.wait_for(work)

    def leave(self) -> None:
        """Work that goes on from here has its functions run by a stand-in."""
        self._expected_until = -math.inf

    async def call(self, function: Callable[[], T]) -> T:
        """Run a plain function on the caller's thread, or on a stand-in if the caller is gone."""
        job = _Job(function)
        if self._is_expected:
            self._jobs.put(job)
        self._hand_over_once_gone(job)
        value, error = await job.outcome
        if error is not None:
            raise error
        return cast(T, value)

    def _hand_over_once_gone(self, job: _Job) -> None:
        if job.outcome.done():
            return
        if self._is_expected:
            self.loop.call_later(_POLL_SECONDS, self._hand_over_once_gone, job)
        else:
            self._stand_in.submit(job.run)

    @property
    def _is_expected(self) -> bool:
        return time.monotonic() < self._expected_until

    @cached_property
    def _stand_in(self) -> ThreadPool:
        """One thread, so that the functions keep their order and share a database connection."""
        return ThreadPool(1, "harness-stand-in")


class _Job:
    """One call of a plain function. The first thread to try runs it, unless it was cancelled."""

    def __init__(self, function: Callable[[], object]) -> None:
        # The error is part of the result, because a future refuses to fail with StopIteration.
        self.outcome: asyncio.Future[tuple[object, BaseException | None]] = asyncio.Future()
        self._function = function
        self._context = contextvars.copy_context()
        self._taken = threading.Lock()

    def run(self) -> None:
        if self.outcome.done() or not self._taken.acquire(blocking=False):
            return
        value, failure = None, None
        try:
            value = self._context.run(self._function)
        except BaseException as error:
            on_main_thread = threading.current_thread() is threading.main_thread()
            if on_main_thread and isinstance(error, KeyboardInterrupt | SystemExit):
                raise  # A signal is meant for the whole call, not for the function that it met.
            failure = error
        self.outcome.get_loop().call_soon_threadsafe(self._finish, value, failure)

    def _finish(self, value: object, failure: BaseException | None) -> None:
        if not self.outcome.done():
            self.outcome.set_result((value, failure))
