"""The calls that are running, each with its time and the end of its output so far."""

from __future__ import annotations

import time
from collections.abc import Hashable
from dataclasses import dataclass, field

from ..terminal import Line

_LINES_SHOWN = 8
_KEPT_CHARACTERS = 4000


@dataclass
class RunningCall:
    """One call, or one command of the user's."""

    title: str
    output: str = ""
    started: float = field(default_factory=time.monotonic)

    def add(self, text: str) -> None:
        """Take the next piece of output. A CR starts its line again."""
        lines = (self.output + text).replace("\r\n", "\n").split("\n")[-_LINES_SHOWN - 1 :]
        redrawn = (line[line.rfind("\r", 0, -1) + 1 :][-_KEPT_CHARACTERS:] for line in lines)
        self.output = "\n".join(redrawn)

    def lines(self, remark: str = "") -> list[Line]:
        last = self.output.rstrip().split("\n")[-_LINES_SHOWN:] if self.output.strip() else []
        output = (Line(f"    {each.rstrip()}") for each in last)
        return [Line(self.title + remark, "cyan"), *output]


class RunningCalls(dict[Hashable, RunningCall]):
    """Oldest first."""

    def lines(self) -> list[Line]:
        return [line for call in self.values() for line in call.lines(_time_of(call))]


def _time_of(call: RunningCall) -> str:
    seconds = int(time.monotonic() - call.started)
    return f" ({seconds} s)" if seconds else ""
