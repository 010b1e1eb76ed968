"""Connections to Postgres: pooled, retried across a restart, and with no password in any error."""

from __future__ import annotations

import logging
import os
import re
import threading
import time
import weakref
from collections.abc import Mapping
from concurrent import futures
from typing import Any
from urllib.parse import quote, urlencode

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import ConnectionPool

from harness.core.errors import ConfigError, SessionError
from harness.core.thread_pool import settle

from .schema import migrate
from .waiting import BoundedConnection, Wait

# Without these, a server that vanishes without a word would be waited for for many minutes.
_DEFAULTS = {
    "connect_timeout": "10",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "keepalives_count": "3",
    "tcp_user_timeout": "10000",
    "fallback_application_name": "harness",
}
_SECRET = re.compile("password|secret|_key$")
_RETRY_SECONDS = 0.05
_POOL_WAIT_SECONDS = 1

_Pool = ConnectionPool[BoundedConnection]

# The pool warns of each failure that is retried here. Unasked, that shouldn't reach a terminal.
logging.getLogger("psycopg.pool").addHandler(logging.NullHandler())


class Database:
    """Runs single statements on a pool of connections, and retries while the server is away.

    It keeps nothing on a connection, since behind a pooler each statement may get another.
    """

    def __init__(self, dsn: str, connections: int, patience: float) -> None:
        given = _parsed(dsn)
        self.url = _url({name: x for name, x in given.items() if not _SECRET.search(name)})
        self._settings: dict[str, Any] = {
            **_DEFAULTS,
            **given,
            "client_encoding": "UTF8",
            "autocommit": True,
            "prepare_threshold": None,
        }
        self._size, self._patience = connections, patience
        self._pools: dict[int, _Pool] = {}  # By process: a fork shares no connection.
        self._openings: dict[int, futures.Future[_Pool]] = {}
        weakref.finalize(self, _close, self._pools)

    def run(
        self, failure: str, statement: str, values: Mapping[str, Any], within: float | None = None
    ) -> list[Any]:
        """The rows of one statement, committed. It may run more than once, so it must bear that."""
        patience = self._patience if within is None else min(within, self._patience)
        try:
            return self._retried(statement, values, Wait(patience))
        except psycopg.Error as error:
            reason = (str(error).splitlines() or [type(error).__name__])[0]
            # Not chained: psycopg's error holds the connection, and so the password.
            raise SessionError(
                f"{failure}: {reason} ({self.url}). Check that Postgres is running and that the "
                "URL and password are right, then try again."
            ) from None

    def close(self) -> None:
        _close(self._pools)

    def _retried(self, statement: str, values: Mapping[str, Any], wait: Wait) -> list[Any]:
        while True:
            pool = self._pools.get(os.getpid()) or self._first_pool(wait)
            try:
                with pool.connection(_POOL_WAIT_SECONDS) as connection:
                    connection.limit = wait
                    cursor = connection.execute(statement, values, binary=True)
                    return cursor.fetchall() if cursor.description is not None else []
            except psycopg.OperationalError:
                wait.check_cancelled()
                if wait.is_over:
                    raise
                time.sleep(_RETRY_SECONDS)

    def _first_pool(self, wait: Wait) -> _Pool:
        """Callers share one attempt, on a thread of its own, so that each of them can leave."""
        own: futures.Future[_Pool] = futures.Future()
        if (opening := self._openings.setdefault(os.getpid(), own)) is own:
            threading.Thread(target=settle, args=[own, self._open], daemon=True).start()
        while not futures.wait([opening], _RETRY_SECONDS).done:
            wait.check_cancelled()
        return opening.result()

    def _open(self) -> _Pool:
        try:
            if os.getpid() not in self._pools:
                self._pools[os.getpid()] = self._migrated_pool()
            return self._pools[os.getpid()]
        finally:
            del self._openings[os.getpid()]

    def _migrated_pool(self) -> _Pool:
        # Outside the pool, which would answer a wrong password with a wait and no reason.
        with BoundedConnection.connect(**self._settings) as connection:
            connection.limit = Wait(self._patience)
            migrate(connection, self.url)
        return ConnectionPool(
            connection_class=BoundedConnection,
            kwargs=self._settings,
            min_size=0,
            max_size=self._size,
            reconnect_timeout=0,  # Its growing delays would outlast a lease once the server is up.
            open=True,
        )


def _close(pools: dict[int, _Pool]) -> None:
    if pool := pools.pop(os.getpid(), None):
        pool.close(timeout=0)


def _parsed(dsn: str) -> dict[str, str]:
    """libpq's complaints quote the text, and an unescaped password spills into other fields."""
    try:
        fields = {name: str(value) for name, value in conninfo_to_dict(dsn).items()}
    except (psycopg.Error, UnicodeError):
        fields = {}
    spilled = "@" in fields.get("host", "") + fields.get("dbname", "")
    if not fields or spilled or not re.fullmatch(r"[\d,]*", fields.get("port", "")):
        raise ConfigError(
            "The Postgres URL is not valid. Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
            "with any @ / ? % or space in the password percent-encoded, such as %40 for @."
        )
    return fields


def _url(fields: dict[str, str]) -> str:
    user = f"{quote(fields.pop('user'), safe='')}@" if "user" in fields else ""
    place = ""
    if re.fullmatch(r"[\w.-]+", fields.get("host", "")):  # Not a socket, IPv6 or a list of hosts.
        place = fields.pop("host") + (f":{fields.pop('port')}" if "port" in fields else "")
    name = quote(fields.pop("dbname", ""), safe="")
    query = urlencode(fields, quote_via=quote)
    return f"postgresql://{user}{place}/{name}{'?' if query else ''}{query}"
