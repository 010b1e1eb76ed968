"""The tables, and the numbered steps that bring a database up to them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from harness.core.errors import SessionError

if TYPE_CHECKING:
    from psycopg import Connection

# Step n leads to version n. Add to the end, and never edit a step that was released.
MIGRATIONS = (
    """
    CREATE TABLE harness_sessions (
        id text COLLATE "C" PRIMARY KEY,
        lines integer NOT NULL DEFAULT 0,
        format integer,
        title bytea NOT NULL DEFAULT '',
        turns integer NOT NULL DEFAULT 0,
        status text NOT NULL DEFAULT 'idle',
        updated_at timestamptz NOT NULL DEFAULT now(),
        writer uuid,
        holder text,
        lease interval,
        renewed_at timestamptz
    );
    CREATE TABLE harness_lines (
        session text COLLATE "C" REFERENCES harness_sessions ON DELETE CASCADE,
        number integer,
        line bytea NOT NULL,
        PRIMARY KEY (session, number)
    );
    """,
)

DURABLY = """CASE WHEN current_setting('synchronous_commit') = 'off'
    THEN set_config('synchronous_commit', 'on', true) END"""
"""A column that makes its transaction wait for the disk, on a server that is set not to."""

_LOCK = int.from_bytes(b"harness")
_BEGIN = f"""
SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
SET LOCAL idle_in_transaction_session_timeout = '10s';
SELECT pg_advisory_xact_lock({_LOCK});
CREATE TABLE IF NOT EXISTS harness_migrations (
    version integer PRIMARY KEY,
    applied_at timestamptz NOT NULL DEFAULT now()
);
"""


def migrate(connection: Connection[Any], url: str) -> None:
    """Processes that start together take turns, and all but the first find nothing to do."""
    if _version(connection, url) == len(MIGRATIONS):
        return  # So that everyday use needs no right to create tables.
    with connection.transaction():
        connection.execute(_BEGIN)
        done = _version(connection, url)
        for version, step in enumerate(MIGRATIONS[done:], done + 1):
            connection.execute(step)
            connection.execute("INSERT INTO harness_migrations (version) VALUES (%s)", [version])


def _version(connection: Connection[Any], url: str) -> int:
    [(table,)] = connection.execute("SELECT to_regclass('harness_migrations')")
    if table is None:
        return 0
    [(version,)] = connection.execute("SELECT coalesce(max(version), 0) FROM harness_migrations")
    if version > len(MIGRATIONS):
        raise SessionError(
            f"The database {url} has schema version {version}, which is newer than this Harness "
            f"knows (version {len(MIGRATIONS)}). Upgrade Harness to use it."
        )
    return int(version)
