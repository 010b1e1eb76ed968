"""Following a journal that another process is writing."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from harness.core.errors import SessionNotFoundError
from harness.core.snapshot import RunSnapshot

from .cache import JournalCache
from .journal import Journal


class JournalTail:
    """Gives each checkpoint that is stored from now on, in a session that may not exist yet."""

    def __init__(self, id: str, read: Callable[[], Iterable[bytes]], cache: JournalCache) -> None:
        self._read = read
        lines = self._lines()
        self._journal = cache.read(id, lines) if lines else Journal.start(id)[0]
        self._seen = len(lines)

    @property
    def snapshot(self) -> RunSnapshot:
        """The last checkpoint that was read."""
        return self._journal.snapshot

    def new_checkpoints(self) -> Iterator[RunSnapshot]:
        lines = self._lines()
        while self._seen < len(lines):
            so_far, journal = lines[: self._seen + 1], self._journal
            self._journal = journal.caught_up(so_far) or Journal.read(journal.name, so_far)
            self._seen += 1
            yield self.snapshot

    def _lines(self) -> list[bytes]:
        with suppress(SessionNotFoundError):
            return [*self._read()]
        return []
