"""A command's latest lines, as a terminal would show them once its progress bars have redrawn."""

from __future__ import annotations

import re

_ROWS = 100
"""How far up a redraw can reach."""
_ROW_BYTES = 32_000
_CONTROL = re.compile(
    rb"(\r(?!\n)|\x08|\x1b\[[0-?]{0,40}[ -/]?[@-~]|\x1b\][^\a\x1b\n]{0,2000}(?:\a|\x1b\\)|\x1b\(B)"
)
_UNFINISHED_CONTROL = re.compile(
    rb"(\r|\x1b\(?|\x1b\[[0-?]{0,40}[ -/]?|\x1b\][^\a\x1b\n]{0,2000}\x1b?)\Z"
)
_VERTICAL_MOVE = re.compile(rb"\x1b\[(\d{0,4})([ABEF])")
_TO_LINE_START = re.compile(rb"\r|\x1b\[[01]?G|\x1b\[2K")


class RecentLines:
    """Keeps the last version of each line, and drops colours and other terminal codes."""

    def __init__(self) -> None:
        self.redraws = 0
        self._rows, self._row = [b""], 0
        self._overwrites = False
        self._held = b""

    def __bytes__(self) -> bytes:
        return b"\n".join(self._rows)

    def add(self, data: bytes) -> bytes:
        """Gives the text that has scrolled out of any redraw's reach."""
        data = self._held + data
        unfinished = _UNFINISHED_CONTROL.search(data, max(0, len(data) - 2100))
        cut = unfinished.start() if unfinished else len(data)
        data, self._held = data[:cut], data[cut:]
        settled = []
        for index, piece in enumerate(_CONTROL.split(data)):
            if index % 2:
                self._obey(piece)
            elif piece:
                self._write(piece)
                settled.append(self._scroll())
        return b"".join(settled)

    def clear(self) -> None:
        """Forget all but the unfinished line."""
        self._rows, self._row, self.redraws = self._rows[-1:], 0, 0

    def _obey(self, control: bytes) -> None:
        if control == b"\b":
            self._rows[self._row] = self._rows[self._row][:-1]
        elif move := _VERTICAL_MOVE.fullmatch(control):
            rows = int(move[1] or 1) * (-1 if move[2] in b"AF" else 1)
            self._row = min(max(self._row + rows, 0), len(self._rows) - 1)
            self._overwrites = True
        elif _TO_LINE_START.fullmatch(control):
            self._overwrites = True

    def _write(self, text: bytes) -> None:
        line, line_end, rest = text.partition(b"\n")
        self._put(line)
        if not line_end:
            return
        above_the_last = self._row < len(self._rows) - 1
        # What is going to scroll away at once needn't be split.
        for line in rest.split(b"\n") if above_the_last else rest.rsplit(b"\n", _ROWS):
            self._row, self._overwrites = self._row + 1, True
            if self._row == len(self._rows):
                self._rows.append(b"")
            self._put(line)

    def _put(self, text: bytes) -> None:
        if self._overwrites and text.strip(b"\r"):
            self.redraws += bool(self._rows[self._row].strip())
            self._rows[self._row], self._overwrites = b"", False
        self._rows[self._row] += text

    def _scroll(self) -> bytes:
        rows = self._rows
        gone = len(rows) - 1 if len(rows[-1]) > _ROW_BYTES else max(0, len(rows) - _ROWS)
        settled = b"".join(row + b"\n" for row in rows[:gone])
        del rows[:gone]
        self._row = max(0, self._row - gone)
        if len(rows[-1]) > _ROW_BYTES:
            settled, rows[-1] = settled + rows[-1], b""
        return settled
