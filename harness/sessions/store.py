"""What FileStore and PostgresStore share: the Store's calls, the rule for ids, and errors."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial

from harness.core.errors import (
    ConfigError,
    SessionBusyError,
    SessionError,
    SessionExistsError,
    SessionNotFoundError,
)
from harness.core.protocols import Session, SessionInfo
from harness.core.snapshot import RunSnapshot

from . import input_history
from .journal.cache import JournalCache
from .journal.journal import Journal
from .journal.lines import with_version
from .journal.tail import JournalTail
from .listing import RecentSession, folder_in, parent_in
from .session import OpenSession, Writer


class JournalStore(ABC):
    """A Store that keeps each session as a journal: the base of FileStore and PostgresStore."""

    def __init__(self) -> None:
        self._cache = JournalCache()

    def open(self, id: str, wait: float = 0) -> Session:
        """Create or load a session and lock it, waiting that many seconds for another writer."""
        return OpenSession(checked_id(id), partial(self._lock, id), wait, self._cache)

    def load(self, id: str) -> RunSnapshot:
        """The last checkpoint, with no lock."""
        return self._cache.read(id, self.read_journal(id)).snapshot

    def fork(
        self, id: str, new_id: str, turn: int | None = None, *, before: int | None = None
    ) -> RunSnapshot:
        """Copy a session: as it stands, to the end of one `turn`, or as it was `before` one."""
        from .fork import fork_lines  # It needs the loop, which reading a session doesn't.

        return self.write_journal(new_id, fork_lines(id, [*self.read_journal(id)], turn, before))

    def delete(self, id: str) -> None:
        """Remove a session and the lines typed in its chats, unless a writer has it."""
        if checked_id(id) not in self:
            raise not_found(id)
        with closing(self._lock(id)) as writer:
            self._remove_typed_lines(id)  # First, so that after a failure it can be tried again.
            writer.delete()
            self._cache.forget(id)

    def newest_first(
        self, may_match: Callable[[bytes], bool] | None = None
    ) -> Iterator[RecentSession]:
        """Sessions by their last change, with their folders. Each is read only when it is reached.

        A store may leave out those whose whole journal fails `may_match`, if that saves it time.
        """
        for info in self.by_last_change():
            yield RecentSession(info, self._folder_of(info.id))

    def by_last_change(self) -> Iterator[SessionInfo]:
        """The listing, latest first."""
        return iter(sorted(self.list(), key=lambda info: info.updated_at, reverse=True))

    def parent_of(self, id: str) -> str | None:
        """The session that this one was forked from, found without loading it."""
        return parent_in(self._readable_lines(id))

    def is_open(self, id: str) -> bool:
        """Whether a writer has the session now, in any process. False if the store can't tell."""
        return False

    def read_journal(self, id: str) -> Iterator[bytes]:
        """The session's whole lines, unchecked."""
        return self._read(checked_id(id))

    def write_journal(self, id: str, lines: Sequence[bytes]) -> RunSnapshot:
        """Create a session from the lines of a journal, all at once."""
        journal = Journal.read(checked_id(id), lines)
        if journal.version > 1:
            lines = [with_version(lines[0], journal.version), *lines[1:]]
        self._create(id, lines)
        return journal.snapshot

    def _folder_of(self, id: str) -> str | None:
        return folder_in(self._readable_lines(id))

    def _readable_lines(self, id: str) -> Iterator[bytes]:
        with suppress(SessionError):  # A session that can't be read is still listed and removed.
            yield from self._read(id)

    def _remove_typed_lines(self, id: str) -> None:
        try:
            input_history.remove_lines(self.location, id, partial(self._readable_lines, id))
        except OSError as error:
            raise SessionError(
                f'Session "{id}" was not removed, because its lines can\'t be taken out of the '
                f"input history: {error}. Put that right, and remove it again."
            ) from error

    @property
    @abstractmethod
    def location(self) -> str:
        """The folder or URL that tells this store from others, with no password in it."""

    @abstractmethod
    def __contains__(self, id: str) -> bool: ...

    @abstractmethod
    def list(
        self, prefix: str = "", limit: int | None = None, after: str | None = None
    ) -> Sequence[SessionInfo]:
        """Sessions in order of id. `after` is the last id of the page before."""

    @abstractmethod
    def _lock(self, id: str) -> Writer:
        """Raises SessionBusyError at once if another writer has the session."""

    @abstractmethod
    def _read(self, id: str) -> Iterator[bytes]: ...

    @abstractmethod
    def _create(self, id: str, lines: Iterable[bytes]) -> None: ...


def tail_of(store: JournalStore, id: str) -> JournalTail:
    """Follow the session's checkpoints from now on, with no lock."""
    return JournalTail(id, partial(store.read_journal, id), store._cache)


def is_id(id: object) -> bool:
    return (
        isinstance(id, str) and bool(re.fullmatch(r"\w[\w.@+=-]*", id)) and len(id.encode()) <= 200
    )


def checked_id(id: str) -> str:
    if not is_id(id):
        raise ConfigError(
            f"{id!r:.80} can't be a session's id. Use up to 200 letters, digits and _ . @ + = -, "
            "starting with a letter or a digit."
        )
    return id


def checked_limit(limit: int | None) -> int | None:
    if limit is not None and limit < 0:
        raise ConfigError(f"A page can't have {limit} sessions. Give a limit of 0 or more.")
    return limit


def not_found(id: str) -> SessionNotFoundError:
    return SessionNotFoundError(
        f'There is no session "{id}". List them with: ', command="harness sessions ls"
    )


def taken(id: str) -> SessionExistsError:
    return SessionExistsError(f'There is already a session "{id}". Choose another name.')


def busy(id: str, holder: str) -> SessionBusyError:
    return SessionBusyError(
        f'Session "{id}" is open in {holder}. Close it there, or work on a copy:\n  ',
        command=f"harness sessions fork {id} {id}-2",
    )
