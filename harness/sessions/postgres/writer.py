"""Reading and writing one session's rows. Every write checks the lease, and can be repeated."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from harness.sessions.journal.lines import check_header, with_version
from harness.sessions.listing import listed_in

from .lease import Lease, LeaseRenewer
from .schema import DURABLY

if TYPE_CHECKING:
    from .database import Database

# The count is `total` already if an earlier try was committed and its answer was lost.
_APPEND = f"""
WITH held AS (
    UPDATE harness_sessions
    SET lines = %(total)s, updated_at = clock_timestamp(), renewed_at = clock_timestamp(),
        format = coalesce(format, %(format)s), title = coalesce(%(title)s, title),
        turns = coalesce(%(turns)s, turns), status = coalesce(%(status)s, status)
    WHERE id = %(id)s AND writer = %(writer)s AND lines IN (%(before)s, %(total)s)
    RETURNING id
), added AS (
    INSERT INTO harness_lines (session, number, line)
    SELECT id, %(before)s + place, line
    FROM held, unnest(%(lines)b::bytea[]) WITH ORDINALITY AS new (line, place)
    ON CONFLICT (session, number) DO UPDATE SET line = excluded.line
)
SELECT {DURABLY} FROM held
"""

_HEADER = "SELECT line FROM harness_lines WHERE session = %(id)s AND number = 1"

_MARK = """
WITH held AS (
    UPDATE harness_sessions SET format = %(format)s
    WHERE id = %(id)s AND writer = %(writer)s
    RETURNING id
)
UPDATE harness_lines SET line = %(header)b FROM held WHERE session = held.id AND number = 1
RETURNING number
"""

_DELETE = f"""
WITH gone AS (
    DELETE FROM harness_sessions WHERE id = %(id)s AND writer = %(writer)s RETURNING {DURABLY}
)
SELECT FROM harness_sessions WHERE id = %(id)s AND writer IS DISTINCT FROM %(writer)s
"""

# A missing row reads as a blank line, so that it shows as damage even at the end.
_READ = """
SELECT coalesce(line, '\\x0a')
FROM generate_series(1, (SELECT lines FROM harness_sessions WHERE id = %(id)s)) AS place
LEFT JOIN harness_lines ON session = %(id)s AND number = place
ORDER BY place
"""


def read_lines(database: Database, id: str) -> list[bytes]:
    return [line for (line,) in database.run(f'Session "{id}" can\'t be read', _READ, {"id": id})]


class PostgresWriter:
    """Appends to one session, and holds its lease until it is closed or replaced."""

    def __init__(self, id: str, database: Database, renewer: LeaseRenewer) -> None:
        self.id = id
        self._database = database
        self._lease = Lease(id, database, renewer)
        self._count = self._lease.lines_at_start

    @property
    def is_new(self) -> bool:
        return self._count == 0

    def read(self) -> list[bytes] | None:
        return None if self.is_new else read_lines(self._database, self.id)

    def append(self, line: bytes) -> None:
        self.extend([line])

    def extend(self, lines: list[bytes]) -> None:
        """All of them are stored, or none."""
        total = self._count + len(lines)
        version = check_header(lines[0], self.id) if self.is_new else None
        counts = {"before": self._count, "total": total, "format": version}
        failed = "may lack its last checkpoint"
        if not self._run(failed, _APPEND, lines=lines, **counts, **_columns(lines)):
            raise self._lease.lost()
        self._count = total

    def mark(self, version: int) -> None:
        failed = f"can't be marked as format version {version}"
        headers = [with_version(line, version) for (line,) in self._run(failed, _HEADER)]
        if not (headers and self._run(failed, _MARK, header=headers[0], format=version)):
            raise self._lease.lost()

    def delete(self) -> None:
        if self._run("can't be deleted", _DELETE):
            raise self._lease.lost()

    discard = delete

    def close(self) -> None:
        self._lease.release()

    def _run(self, failure: str, statement: str, **values: Any) -> list[Any]:
        values |= self._lease.identity
        return self._database.run(f'Session "{self.id}" {failure}', statement, values)


def _columns(lines: Sequence[bytes]) -> dict[str, Any]:
    """What the lines change in a listing. The title is kept as bytes, since it may hold a NUL."""
    title, turns, status = listed_in(lines)
    return {"title": title.encode() if title else None, "turns": turns, "status": status}
