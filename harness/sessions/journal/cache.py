"""The sessions that a store used last, kept so that a load or an open needn't parse them again.

The stored lines stay the truth: each is checked on every reading, and any difference but new
lines at the end discards what was kept.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable
from typing import NamedTuple
from weakref import WeakValueDictionary

from pydantic_core import to_json

from harness.core.snapshot import RunSnapshot

from .journal import Journal

MAX_BYTES = 16_000_000
"""The limit on the kept journals' lines, besides the room for large ones. They take about four
times their size in memory."""

ROOM_FOR_LARGEST = 3
"""The limit grows by this many times the largest kept journal. The larger a session, the more it
costs to parse again, so none is too large to keep, and a few small ones can't push it out."""


class _Kept(NamedTuple):
    """A journal that nobody writes to, and the fingerprint that it had when it was kept."""

    journal: Journal
    fingerprint: int


class JournalCache:
    """A store's recent journals. Readers and writers on any thread each get a copy of their own."""

    def __init__(self) -> None:
        self._kept: dict[str, _Kept] = {}  # The least recently used is first.
        self._size = self._largest = 0
        self._lock = threading.RLock()
        self._parsing: WeakValueDictionary[tuple[int, str], threading.Lock] = WeakValueDictionary()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """A store that is sent to another process arrives with an empty cache."""
        return JournalCache, ()

    def read(self, id: str, lines: Iterable[bytes]) -> Journal:
        """The journal of these lines. Only those that were not seen before are parsed."""
        if (kept := self._kept.get(id)) is None:
            with self._lock:  # By process: a forked child would wait for a thread that it lacks.
                parsing = self._parsing.setdefault((os.getpid(), id), threading.Lock())
            with parsing:  # Of readers that come together, one parses, and the rest reuse that.
                if (kept := self._kept.get(id)) is None:
                    return self.keep(Journal.read(id, lines))
        lines = list(lines)
        untouched = kept.fingerprint == _fingerprint(kept.journal.snapshot)
        caught_up = kept.journal.caught_up(lines) if untouched else None
        if caught_up and caught_up.size == kept.journal.size:
            self._put(kept)  # It is the same, but now the most recently used.
            return caught_up
        return self.keep(caught_up or Journal.read(id, lines))

    def keep(self, journal: Journal) -> Journal:
        """Keep a copy of the journal, and give the journal back."""
        self._put(_Kept(journal.copy(), _fingerprint(journal.snapshot)))
        return journal

    def _put(self, kept: _Kept) -> None:
        with self._lock:
            if earlier := self._kept.pop(kept.journal.name, None):
                self._size -= earlier.journal.size
            self._kept[kept.journal.name] = kept
            self._size += kept.journal.size
            self._largest = max(self._largest, kept.journal.size)
            while self._size > MAX_BYTES + ROOM_FOR_LARGEST * self._largest:
                self.forget(next(iter(self._kept)))

    def forget(self, id: str) -> None:
        with self._lock:
            if kept := self._kept.pop(id, None):
                self._size -= kept.journal.size
                if kept.journal.size == self._largest:
                    sizes = (each.journal.size for each in self._kept.values())
                    self._largest = max(sizes, default=0)


def _fingerprint(snapshot: RunSnapshot) -> int:
    """Copies share their frozen records. This changes if a caller edits a dict inside one."""
    details = [message.details for message in snapshot.transcript if message.details]
    setups = {id(request.setup): request.setup for request in snapshot.requests}
    settings = [setup.settings for setup in setups.values()]
    children = [_fingerprint(child) for child in snapshot.children.values()]
    return hash(to_json((details, settings, snapshot.blobs, children), fallback=repr))
