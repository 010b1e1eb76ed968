"""The lock of a session in Postgres: a lease on its row, which runs out unless it is renewed.

Each step is a single statement, so a client that freezes holds no lock in the database. Each can
be repeated, because a client that loses its connection can't know whether the statement ran.
"""

from __future__ import annotations

import asyncio
import os
import socket
import threading
import time
from contextlib import suppress
from datetime import timedelta
from typing import TYPE_CHECKING
from uuid import uuid4
from weakref import WeakSet

from harness.core.errors import SessionBusyError, SessionError
from harness.sessions.store import busy

from .schema import DURABLY

if TYPE_CHECKING:
    from .database import Database

_RENEWALS_A_LEASE = 4

# Nobody could renew while the server was down, so a lease runs from its start at the earliest.
_TAKE = f"""
INSERT INTO harness_sessions AS s (id, writer, holder, lease, renewed_at)
VALUES (%(id)s, %(writer)s, %(holder)s, %(lease)s, clock_timestamp())
ON CONFLICT (id) DO UPDATE
SET writer = excluded.writer, holder = excluded.holder, lease = excluded.lease,
    renewed_at = clock_timestamp()
WHERE s.writer IS NULL OR s.writer = excluded.writer
   OR greatest(s.renewed_at, pg_postmaster_start_time()) + s.lease < clock_timestamp()
RETURNING lines, {DURABLY}
"""

# A locked row is being written to, which renews it too. Waiting for it would risk the others.
_RENEW = """
UPDATE harness_sessions SET renewed_at = clock_timestamp()
WHERE id IN (
    SELECT id FROM harness_sessions
    JOIN unnest(%(ids)s::text[], %(writers)s::uuid[]) AS ours (id, writer) USING (id, writer)
    FOR NO KEY UPDATE OF harness_sessions SKIP LOCKED
)
"""

_RELEASE = """
WITH unused AS (
    DELETE FROM harness_sessions WHERE id = %(id)s AND writer = %(writer)s AND lines = 0
)
UPDATE harness_sessions SET writer = NULL, holder = NULL
WHERE id = %(id)s AND writer = %(writer)s AND lines > 0
"""

_HOLDER = "SELECT holder FROM harness_sessions WHERE id = %(id)s"

IS_HELD = """
SELECT 1 FROM harness_sessions
WHERE id = %(id)s AND writer IS NOT NULL AND renewed_at + lease >= clock_timestamp()
"""


class Lease:
    """One writer's hold on a session. Making one takes it, or raises SessionBusyError."""

    def __init__(self, id: str, database: Database, renewer: LeaseRenewer) -> None:
        self.id, self.token = id, uuid4()
        self._database, self._renewer = database, renewer
        failure = f'Session "{id}" can\'t be opened'
        terms = {
            "holder": f"process {os.getpid()} on {socket.gethostname()}",
            "lease": timedelta(seconds=renewer.seconds),
        }
        if not (taken := database.run(failure, _TAKE, self.identity | terms)):
            rows = database.run(failure, _HOLDER, self.identity)
            raise busy(id, (rows and rows[0][0]) or "another process")
        self.lines_at_start: int = taken[0][0]
        renewer.keep(self)

    @property
    def identity(self) -> dict[str, object]:
        """The values by which a statement checks that this lease still holds."""
        return {"id": self.id, "writer": self.token}

    def release(self) -> None:
        self._renewer.drop(self)
        with suppress(SessionError, asyncio.CancelledError):  # Then the lease runs out by itself.
            self._database.run("", _RELEASE, self.identity, within=self._renewer.seconds)

    def lost(self) -> SessionBusyError:
        """The error for a statement that found the session in other hands."""
        return SessionBusyError(
            f'Session "{self.id}" is no longer this process\'s to write: another took it over '
            f"after {self._renewer.seconds:g} s of silence, or the database was rolled back. "
            "Open it again to go on from what is stored."
        )


class LeaseRenewer:
    """Renews all of a store's leases in one statement, on a thread that ends with the last."""

    def __init__(self, database: Database, seconds: float) -> None:
        self.seconds = seconds
        self._database = database
        self._leases: WeakSet[Lease] = WeakSet()  # A forgotten session is let go.
        self._renewing = False
        self._lock = threading.Lock()

    def keep(self, lease: Lease) -> None:
        with self._lock:
            self._leases.add(lease)
            if not self._renewing:
                threading.Thread(target=self._renew, name="harness-leases", daemon=True).start()
                self._renewing = True

    def drop(self, lease: Lease) -> None:
        with self._lock:
            self._leases.discard(lease)

    def _renew(self) -> None:
        while True:
            time.sleep(self.seconds / _RENEWALS_A_LEASE)
            with self._lock:
                held = {lease.token: lease.id for lease in self._leases}
                if not held:
                    self._renewing = False
                    return
            with suppress(SessionError):  # The next round tries again.
                self._database.run("", _RENEW, {"ids": [*held.values()], "writers": [*held]})
