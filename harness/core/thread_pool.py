"""A pool of threads that goes on working after the main thread has returned."""

from __future__ import annotations

import threading
import weakref
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import partial
from queue import SimpleQueue
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

_Jobs = SimpleQueue[Callable[[], None] | None]


class ThreadPool(ThreadPoolExecutor):
    """Runs functions, in the order given, on up to `size` daemon threads.

    Python's own pools refuse work once the main thread returns, although other threads may be in
    the middle of a turn, and they hold up the exit for a function that hangs. This takes their
    name as a base only because an event loop accepts nothing else as its default executor.
    """

    def __init__(self, size: int, name: str) -> None:
        super().__init__(size)
        self._size, self._name, self._started = size, name, 0
        self._jobs: _Jobs = SimpleQueue()
        self._idle: deque[None] = deque()  # An item for each thread that has nothing to do.
        self._starting = threading.RLock()
        weakref.finalize(self, self._jobs.put, None).atexit = False

    def submit(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        future: Future[T] = Future()
        self.start(partial(settle, future, partial(function, *args, **kwargs)))
        return future

    def start(self, job: Callable[[], None]) -> None:
        """Run a job that never raises, and that reports its end by itself."""
        try:
            self._idle.pop()
        except IndexError:
            self._add_thread()
        self._jobs.put(job)

    def _add_thread(self) -> None:
        with self._starting:
            if self._started == self._size:
                return
            work = partial(_work, self._jobs, self._idle)
            try:
                threading.Thread(target=work, name=self._name, daemon=True).start()
                self._started += 1
            except RuntimeError:  # The process may have no more threads. Those here will do.
                if not self._started:
                    raise


class OutlivingExecutor(ThreadPoolExecutor):
    """An application's own executor, and a ThreadPool in its place once Python has ended it."""

    def __init__(self, own: Executor | None) -> None:
        super().__init__()
        self._own = own or ThreadPoolExecutor(thread_name_prefix="asyncio")
        self._spare = ThreadPool(32, "harness-spare")

    def submit(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        try:
            return self._own.submit(function, *args, **kwargs)
        except RuntimeError as error:
            if "shutdown" not in str(error):  # With no thread to start, it has queued the function.
                raise
        return self._spare.submit(function, *args, **kwargs)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._own.shutdown(wait, cancel_futures=cancel_futures)


def settle(future: Future[T], function: Callable[[], T]) -> None:
    """Give the future the function's value or error, unless it was cancelled."""
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(function())
        except StopIteration:  # An asyncio future refuses it, and would never finish.
            future.set_exception(RuntimeError("StopIteration"))
        except BaseException as error:
            future.set_exception(error)


def _work(jobs: _Jobs, idle: deque[None]) -> None:
    while job := jobs.get():
        job()
        del job  # Or an idle thread would keep a whole session in memory.
        idle.append(None)
    jobs.put(None)  # The pool is gone, which the next thread must learn too.
