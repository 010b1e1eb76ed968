"""What is kept of a command's output, in memory that is bounded whatever its length."""

from __future__ import annotations

from harness.safety.secrets import MARGIN, masked

from .redraws import RecentLines

_KEPT_BYTES = 15_000  # Of each end.


class CommandOutput:
    """The start and the end of a stream, with redrawn lines collapsed and secrets masked."""

    def __init__(self) -> None:
        self._recent = RecentLines()
        self._head = self._tail = b""
        self._size = 0
        self._taken = ""
        """The end of what `take` has given, in which a secret may have begun."""

    @property
    def redraws(self) -> int:
        """How many versions of lines were replaced by later ones."""
        return self._recent.redraws

    def add(self, data: bytes) -> None:
        settled = self._recent.add(data)
        self._head, self._tail = self._ends_with(settled)
        self._size += len(settled)

    def take(self) -> str:
        """The text since the last call. An unfinished last line comes again, as it then is."""
        text = str(self)
        finished = b"".join(self._ends_with(bytes(self._recent))).rpartition(b"\n")
        self._taken = (self._taken + _decoded(finished[0] + finished[1]))[-MARGIN:]
        self._recent.clear()
        self._head, self._tail, self._size = b"", b"", 0
        return text

    def __str__(self) -> str:
        recent, start = bytes(self._recent), len(self._taken)
        first, last = self._ends_with(recent)
        both = first + last
        if (lost := self._size + len(recent) - 2 * _KEPT_BYTES) <= 0:
            return masked(self._taken + _decoded(both), start)
        head, tail = self._taken + _decoded(first), _decoded(both[-_KEPT_BYTES - MARGIN :])
        head = masked(head, start, start + len(_decoded(both[:_KEPT_BYTES])))
        tail = masked(tail, len(tail) - len(_decoded(both[-_KEPT_BYTES:])))
        return f"{head}\n[{lost:,} bytes left out]\n{tail}"

    def _ends_with(self, more: bytes) -> tuple[bytes, bytes]:
        room = _KEPT_BYTES + MARGIN - len(self._head)
        return self._head + more[:room], (self._tail + more[room:])[-_KEPT_BYTES - MARGIN :]


def report(output: str, ending: str) -> str:
    """A command's output, and then how it stands, in brackets on a line of its own."""
    gap = "\n" if output and not output.endswith("\n") else ""
    return f"{output}{gap}[{ending}]"


def ending_of(code: int) -> str:
    return f"exit code {code}" if code >= 0 else f"killed by signal {-code}"


def _decoded(data: bytes) -> str:
    return data.decode(errors="replace").replace("\0", "\ufffd")
