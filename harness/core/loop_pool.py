"""The event loops that run the work of blocking callers, one for each thread that is calling."""

from __future__ import annotations

import asyncio
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from .thread_pool import ThreadPool

MAX_IDLE_LOOPS = 16


class PooledLoop:
    """An event loop on a daemon thread. It outlasts its callers, so that connections do too."""

    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        # Large, so that tools that are stuck in `to_thread` leave room for DNS.
        self.loop.set_default_executor(ThreadPool(256, "harness-default"))
        self.borrower = threading.current_thread()
        self.loans = 0
        self._ended = False
        self.thread = threading.Thread(target=self._serve, name="harness-loop", daemon=True)
        self.thread.start()

    def retire(self) -> None:
        """Close the loop once its tasks have ended, such as a turn whose reader has left."""
        asyncio.run_coroutine_threadsafe(self._stop_when_free(), self.loop)

    def _serve(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self.loop):
            while not self._ended:
                # A task that raises one of these stops its loop. Its caller still gets the error.
                with suppress(KeyboardInterrupt, SystemExit):
                    self.loop.run_forever()

    async def _stop_when_free(self) -> None:
        while others := asyncio.all_tasks() - {asyncio.current_task()}:
            await asyncio.wait(others)
        self._ended = True
        self.loop.stop()


class LoopPool:
    """Lends each thread a loop that no other thread is using.

    The oldest free loop goes first, so a program with one thread always gets the same one.
    """

    def __init__(self) -> None:
        self._start_empty()
        if hasattr(os, "register_at_fork"):  # Threads don't survive a fork.
            os.register_at_fork(after_in_child=self._start_empty)

    def _start_empty(self) -> None:
        self._loops: list[PooledLoop] = []
        # Reentrant, because the garbage collector may close a stream at any moment.
        self._lock = threading.RLock()

    @contextmanager
    def lend(self) -> Iterator[PooledLoop]:
        thread = threading.current_thread()
        with self._lock:
            own = [each for each in self._loops if each.loans and each.borrower is thread]
            if not (usable := own or self._idle()):
                usable = [PooledLoop()]
                self._loops += usable
            lent = usable[0]
            lent.borrower = thread
            lent.loans += 1
        try:
            yield lent
        finally:
            with self._lock:
                lent.loans -= 1
                while len(idle := self._idle()) > MAX_IDLE_LOOPS:
                    self._loops.remove(idle[-1])
                    idle[-1].retire()

    def _idle(self) -> list[PooledLoop]:
        return [each for each in self._loops if not each.loans]
