"""Sessions in Postgres: the same lines as in a file, one row each."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import UTC
from typing import Any, Self

from harness.core.errors import ConfigError, missing_extra
from harness.core.protocols import SessionInfo
from harness.sessions.journal.lines import VERSION
from harness.sessions.listing import PARENT_MARKER, WORKSPACE_MARKER, folder_in, parent_in
from harness.sessions.store import JournalStore, checked_limit, is_id, not_found, taken

from .lease import IS_HELD, LeaseRenewer
from .writer import PostgresWriter, read_lines

_LIST = """
SELECT id, title, updated_at, turns,
       CASE WHEN format > %(format)s THEN 'newer_format' ELSE status END
FROM harness_sessions
WHERE lines > 0 AND id > %(after)s AND id >= %(prefix)s AND starts_with(id, %(prefix)s)
ORDER BY id LIMIT %(limit)s
"""
_LINES_WITH = """
SELECT line FROM harness_lines
WHERE session = %(id)s AND position(%(marker)s IN line) > 0 ORDER BY number
"""


class PostgresStore(JournalStore):
    """Keeps sessions in the database at `dsn`, where it makes its tables on first use.

    Args:
        lease: Seconds of silence after which a writer can be replaced.
        patience: Seconds for which a statement waits for an answer, or is retried after a lost
            connection. A store's first connection is not retried.
        connections: The size of the pool that all open sessions share. One more renews leases.
    """

    def __init__(
        self, dsn: str, *, lease: float = 4, patience: float = 30, connections: int = 10
    ) -> None:
        super().__init__()
        if not (0 < lease <= 86_400 and 0 <= patience <= math.inf and connections >= 1):
            raise ConfigError(
                "PostgresStore needs a lease above 0 and up to 86400 seconds, a patience of 0 or "
                f"more and at least 1 connection, not {lease}, {patience} and {connections}."
            )
        try:
            from .database import Database
        except ImportError as error:
            raise missing_extra("postgres", "A store in Postgres") from error

        self._options = dsn, lease, patience, connections
        self._database = Database(dsn, connections, patience)
        self._renewals = Database(dsn, 1, patience=0)
        self._renewers: dict[int, LeaseRenewer] = {}
        self.dsn, self.lease = dsn, lease
        self.url = self._database.url
        """Where it is, without the password."""

    def __repr__(self) -> str:
        return f"PostgresStore({self.url!r})"

    def __getstate__(self) -> tuple[Any, ...]:
        """A store that is sent to another process makes its own connections there."""
        return self._options

    def __setstate__(self, options: tuple[Any, ...]) -> None:
        dsn, lease, patience, connections = options
        PostgresStore.__init__(self, dsn, lease=lease, patience=patience, connections=connections)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc: object) -> None:
        self.close()

    def close(self) -> None:
        """Close its connections. If it is used again, it makes new ones."""
        self._database.close()
        self._renewals.close()

    @property
    def location(self) -> str:
        return self.url

    def __contains__(self, id: str) -> bool:
        query = "SELECT 1 FROM harness_sessions WHERE id = %(id)s AND lines > 0"
        return is_id(id) and bool(self._database.run("Sessions can't be read", query, {"id": id}))

    def is_open(self, id: str) -> bool:
        return is_id(id) and bool(self._database.run("Sessions can't be read", IS_HELD, {"id": id}))

    def list(
        self, prefix: str = "", limit: int | None = None, after: str | None = None
    ) -> list[SessionInfo]:
        limit = checked_limit(limit)
        if prefix and not is_id(prefix):
            return []
        page = {
            "prefix": prefix,
            # Postgres takes no NUL and no lone surrogate as text, and no id holds one.
            "after": (after or "").partition("\0")[0].encode(errors="replace").decode(),
            "limit": limit and min(limit, sys.maxsize),
            "format": VERSION,
        }
        rows = self._database.run("Sessions can't be listed", _LIST, page)
        return [
            SessionInfo(id, title.decode(), updated_at.astimezone(UTC), turns, status)
            for id, title, updated_at, turns, status in rows
        ]

    def parent_of(self, id: str) -> str | None:
        return parent_in(self._lines_with(id, PARENT_MARKER)) if is_id(id) else None

    def _folder_of(self, id: str) -> str | None:
        return folder_in(self._lines_with(id, WORKSPACE_MARKER))

    def _lines_with(self, id: str, marker: bytes) -> Iterator[bytes]:
        """The lines that hold the marker. The server picks them, so no whole journal is fetched."""
        rows = self._database.run(
            "Sessions can't be listed", _LINES_WITH, {"id": id, "marker": marker}
        )
        return (line for (line,) in rows)

    def _lock(self, id: str) -> PostgresWriter:
        # By process: a forked child must not keep its parent's leases alive.
        renewer = self._renewers.setdefault(os.getpid(), LeaseRenewer(self._renewals, self.lease))
        return PostgresWriter(id, self._database, renewer)

    def _read(self, id: str) -> Iterator[bytes]:
        if not (lines := read_lines(self._database, id)):
            raise not_found(id)
        return iter(lines)

    def _create(self, id: str, lines: Iterable[bytes]) -> None:
        if id not in self:
            with closing(self._lock(id)) as writer:
                if writer.is_new:
                    return writer.extend([*lines])
        raise taken(id)
