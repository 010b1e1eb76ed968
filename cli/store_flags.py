"""Printed commands must look in the store that is in use, and never show its password."""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable
from typing import TYPE_CHECKING

from harness import HarnessError, SessionError, sessions

from .wording import without_python

if TYPE_CHECKING:
    from harness.sessions import JournalStore


def store_flags(store: JournalStore) -> list[str]:
    if isinstance(store, sessions.FileStore):
        return [] if store.dir == sessions.FileStore().dir else ["--session-dir", str(store.dir)]
    # The variable may hold the password, which a flag without one would override.
    if isinstance(store, sessions.PostgresStore) and store.dsn != os.environ.get("HARNESS_STORE"):
        return ["--store", store.url]
    return []


def error_text(error: HarnessError, open_store: Callable[[], JournalStore]) -> str:
    """The error's words. If they end with a command, the store's flags are added to it."""
    if isinstance(error, SessionError) and error.command:
        return f"{error} {shlex.join(store_flags(open_store()))}".rstrip()
    return without_python(str(error))
