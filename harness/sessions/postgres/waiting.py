"""Waiting for Postgres, with an end. The client keeps the time: a server that is frozen or behind
a pooler can't be asked to."""

from __future__ import annotations

import asyncio
import time
from contextlib import suppress
from typing import Any, TypeVar

import psycopg
from psycopg.abc import PQGen

from harness.core.threads import caller_is_cancelled

T = TypeVar("T")

LEAST_SECONDS = 2
"""What the server always gets to answer, even with no patience, or after a cancellation."""


class Wait:
    """The time that one statement has, over all of its attempts."""

    def __init__(self, patience: float) -> None:
        self._patience, self._began = patience, time.monotonic()
        self._cancelled_at: float | None = None

    @property
    def is_over(self) -> bool:
        return time.monotonic() - self._began >= self._patience

    def check(self, silent_since: float) -> None:
        """Give up on a server that says nothing. One that is sending a long session may go on."""
        self.check_cancelled()
        now = time.monotonic()
        if self.is_over and now - silent_since >= LEAST_SECONDS:
            raise psycopg.OperationalError(
                f"no answer in {now - self._began:.0f} s, so the server is stalled or another "
                "transaction holds a lock"
            )

    def check_cancelled(self) -> None:
        """A healthy server still gets to store the last step of a cancelled turn."""
        if caller_is_cancelled():
            self._cancelled_at = self._cancelled_at or time.monotonic()
            if time.monotonic() - self._cancelled_at >= LEAST_SECONDS:
                raise asyncio.CancelledError


class BoundedConnection(psycopg.Connection[Any]):
    """A connection that gives up a statement, and closes, when its `limit` says so."""

    limit = Wait(0)

    def wait(self, gen: PQGen[T], *args: Any, **kwargs: Any) -> T:
        try:
            return super().wait(self._watched(gen), *args, **kwargs)
        except (psycopg.OperationalError, asyncio.CancelledError):
            if self.pgconn.transaction_status == psycopg.pq.TransactionStatus.ACTIVE:
                # Or the server would go on waiting for the lock. An older libpq has no timeout.
                if psycopg.capabilities.has_cancel_safe():
                    with suppress(psycopg.Error):
                        self.cancel_safe(timeout=1)
                self.pgconn.finish()
            raise

    def _watched(self, gen: PQGen[T]) -> PQGen[T]:
        """psycopg wakes this ten times a second, with nothing ready if the server is silent."""
        heard = time.monotonic()
        try:
            wanted = next(gen)
            while True:
                if ready := (yield wanted):
                    heard = time.monotonic()
                else:
                    self.limit.check(heard)
                wanted = gen.send(ready)
        except StopIteration as end:
            result: T = end.value
            return result
