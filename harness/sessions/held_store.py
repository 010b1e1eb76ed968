"""A store that keeps one session locked between turns, as a chat does with its own."""

from __future__ import annotations

from collections.abc import Awaitable, Sequence
from contextlib import ExitStack, suppress
from typing import Self

from harness.core.errors import SessionError
from harness.core.protocols import Session, SessionInfo
from harness.core.snapshot import RunSnapshot

from .ids import new_session_id
from .session import lines_of
from .store import JournalStore


class HeldStore:
    """Wraps a store for a Host. Opening the held session lends it out, and its lock stays taken.

    A new session that never gets a checkpoint is removed again when it is released.
    """

    def __init__(self, store: JournalStore) -> None:
        self._store = store
        self._held: _LentSession | None = None
        self._lock = ExitStack()

    def hold(self, id: str | None = None) -> str:
        """Lock this session or a new one, and give its id. If that fails, the last stays held."""
        id = new_session_id() if id is None else id
        is_new = id not in self._store
        session, lock = self._store.open(id), ExitStack()
        if is_new:
            lock.callback(self._remove_if_unused, session)
        lock.enter_context(session)
        self.close()
        self._held, self._lock = _LentSession(session), lock
        return id

    def close(self) -> None:
        """Release the held session. Another may be held later."""
        self._held = None
        self._lock.close()

    def open(self, id: str, wait: float = 0) -> Session:
        if self._held is None or self._held.id != id:
            return self._store.open(id, wait)
        if self._held.has_failed:  # It takes no more checkpoints until it is opened again.
            self._lock.close()
            if id not in self._store:  # To open it would go on from an empty session.
                self._store.write_journal(id, lines_of(id, self._held.snapshot))
            self.hold(id)
        return self._held

    def load(self, id: str) -> RunSnapshot:
        return self._held.snapshot if self._held and self._held.id == id else self._store.load(id)

    def delete(self, id: str) -> None:
        self._store.delete(id)

    def fork(
        self, id: str, new_id: str, turn: int | None = None, *, before: int | None = None
    ) -> RunSnapshot:
        return self._store.fork(id, new_id, turn, before=before)

    def list(
        self, prefix: str = "", limit: int | None = None, after: str | None = None
    ) -> Sequence[SessionInfo]:
        return self._store.list(prefix, limit, after)

    def _remove_if_unused(self, session: Session) -> None:
        with suppress(SessionError):
            if not session.snapshot.revision:
                self._store.delete(session.id)


class _LentSession:
    """An open session that stays open when its borrower leaves the `with` block."""

    def __init__(self, session: Session) -> None:
        self._session, self.id, self.has_failed = session, session.id, False

    @property
    def snapshot(self) -> RunSnapshot:
        return self._session.snapshot

    def checkpoint(self, snapshot: RunSnapshot) -> Awaitable[None]:
        return self._session.checkpoint(snapshot)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc: object) -> None:
        self.has_failed |= isinstance(exc[1], SessionError)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc: object) -> None:
        self.__exit__(*exc)
