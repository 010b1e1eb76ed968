"""A unified diff, with a colour for each line."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .terminal import Line, Style

_HUNK = re.compile(r"@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@")
_STYLES: dict[str, Style] = {"+": "green", "-": "red", "\\": "dim"}


def diff_lines(diff: str, *, headings: bool = True) -> Iterator[Line]:
    """The lines of a diff of any number of files, with or without those that name the files."""
    # Only a hunk's length tells the heading "--- a/x" from the removal of "-- a/x".
    old = new = 0
    for line in diff.removesuffix("\n").split("\n"):
        if old > 0 or new > 0 or line.startswith("\\"):
            old -= not line.startswith(("+", "\\"))
            new -= not line.startswith(("-", "\\"))
            yield Line(line, _STYLES.get(line[:1], ""))
        elif hunk := _HUNK.match(line):
            old, new = int(hunk[1] or 1), int(hunk[2] or 1)
            yield Line(line, "cyan")
        elif not line.startswith(("--- ", "+++ ", "diff ", "index ")):
            yield Line(line)
        elif headings:
            yield Line(line, "bold")
