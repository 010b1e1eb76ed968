"""The journal: a session as a header, and then a line for each checkpoint with what changed.

docs/internals/file-format.md specifies it. Every store keeps these same lines.
"""

from __future__ import annotations

from collections.abc import Iterable
from copy import copy
from typing import Any, Self

from pydantic import ValidationError

from harness.core.errors import ConfigError, SessionCorruptError, SessionError
from harness.core.snapshot import RunSnapshot

from .changes import NoDescendantError, Stored
from .lines import VERSION, check_header, checksum, new_header, seal, unseal
from .read_back import check_readable
from .reading import SnapshotBuilder, collector_paused
from .versions import version_needed


class Journal:
    """What a session's lines add up to so far, from which its next line is worked out."""

    def __init__(
        self, name: str, snapshot: RunSnapshot, crc: int, size: int, version: int = 1
    ) -> None:
        self.name = name
        self.size = size
        self.version = version
        """The format version that its lines need. A store marks the header with it."""
        self._crc = crc
        self._stored = Stored.of(snapshot)
        self._title = _title_of(snapshot)

    @property
    def snapshot(self) -> RunSnapshot:
        return self._stored.snapshot

    @classmethod
    def start(cls, name: str) -> tuple[Self, bytes]:
        """A new journal, and its header."""
        line, crc = seal(new_header(), 0)
        return cls(name, RunSnapshot(), crc, len(line)), line

    @classmethod
    @collector_paused()
    def read(cls, name: str, lines: Iterable[bytes]) -> Self:
        """Replay whole lines. Raises SessionCorruptError at the first that is damaged."""
        builder, number, crc, size, version = SnapshotBuilder(), 0, 0, 0, 1
        try:
            for number, line in enumerate(lines, 1):
                if number == 1:
                    check_header(line, name)
                entry, crc = unseal(line, crc)
                size += len(line)
                if number > 1:
                    version = entry.get("version", version)
                    builder.apply(entry)
            if number == 0:
                raise ValueError("it has no header")
            return cls(name, builder.snapshot(), crc, size, _checked(version))
        except (ValueError, TypeError, KeyError, IndexError, AttributeError) as error:
            raise SessionCorruptError(
                f'Session "{name}" is damaged at line {number or 1}: {error!s:.300}. It was left '
                "as it is. Save what can be read into a copy:\n  ",
                command=f"harness sessions check {name} --salvage {name}-salvaged",
                line=number or 1,
            ) from error

    def caught_up(self, lines: Iterable[bytes]) -> Self | None:
        """The journal of these lines, if they begin with its own and none is damaged.

        Its own are only checked, which is far quicker than reading them.
        """
        lines, crc, size, builder = iter(lines), 0, 0, None
        try:
            for line in lines:
                crc, size = checksum(line, crc), size + len(line)
                if size >= self.size:
                    break
            if (crc, size) != (self._crc, self.size):
                return None
            stored, version = self.copy(), self.version
            for line in lines:
                entry, crc = unseal(line, crc)
                size += len(line)
                version = entry.get("version", version)
                builder = builder or SnapshotBuilder(stored.snapshot)
                builder.apply(entry)
            if builder is None:
                return stored
            return type(self)(self.name, builder.snapshot(), crc, size, _checked(version))
        except (ValueError, TypeError, KeyError, IndexError, AttributeError):
            return None

    def copy(self) -> Self:
        """A journal of the same lines, without what a caller changed in place or attached."""
        other = copy(self)
        other._stored = self._stored.untouched()
        return other

    def record(self, new: RunSnapshot) -> bytes | None:
        """The line that takes the journal to this descendant, or None if nothing has changed."""
        try:
            return self._record(new)
        except NoDescendantError:
            raise SessionError(
                f"This snapshot (revision {new.revision}) doesn't descend from what session "
                f'"{self.name}" holds (revision {self.snapshot.revision}): it is stale, or from '
                "another session. Go on from session.snapshot."
            ) from None
        except ConfigError:
            raise
        except ValueError as error:
            reason = str(error)
            if isinstance(error, ValidationError):
                first = error.errors()[0]
                reason = f"{first['input']!r:.60} in {first['loc'][-1]!r}: {first['msg']}"
            raise ConfigError(
                f'This snapshot can\'t be stored in session "{self.name}" ({reason:.200}). '
                "Correct that value, and go on from session.snapshot."
            ) from error

    def _record(self, new: RunSnapshot) -> bytes | None:
        entry, stored = self._stored.changes_to(new)
        if entry is None:
            return None
        if (title := self._title or _title_of(new)) != self._title:
            entry = {"title": title} | entry
        if self.version < VERSION and (needed := version_needed(entry)) > self.version:
            entry["version"] = needed
        line, crc = seal(entry | {"now": f"{len(new.turns)} {new.status}"}, self._crc)
        check_readable(line, stored)
        self._stored, self._title, self._crc = stored, title, crc
        self.size += len(line)
        self.version = entry.get("version", self.version)
        return line


def _checked(version: Any) -> int:
    if version not in range(1, VERSION + 1):
        raise ValueError(f"a line needs version {version!r:.20}, which its header doesn't state")
    return int(version)


def _title_of(snapshot: RunSnapshot) -> str:
    asked = (m for m in snapshot.transcript if m.role == "user" and not m.injected)
    texts = (m.text for m in asked if not m.is_empty)
    own_words = next(texts, "")[:400].partition("\n\n[File: ")[0]
    return " ".join(own_words.split())[:80]
