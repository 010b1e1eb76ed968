"""A long paste stands as one short mark in the input line, until the line is sent."""

import re

from ..terminal import counted

_MAX_LINES = 5
_MAX_CHARACTERS = 1000
_MARK = re.compile(r"\[paste \d+: [\d,]+ \w+\]")


class Pastes:
    """The long pastes of one chat, by their marks."""

    def __init__(self) -> None:
        self._texts: dict[str, str] = {}

    def folded(self, pasted: str) -> str:
        """What goes into the line: the text itself, or a mark for it."""
        text = pasted.replace("\r\n", "\n").replace("\r", "\n")
        lines = text.rstrip("\n").count("\n") + 1
        if lines <= _MAX_LINES and len(text) <= _MAX_CHARACTERS:
            return text
        size = counted(lines, "line") if lines > 1 else counted(len(text), "character")
        mark = f"[paste {len(self._texts) + 1}: {size}]"
        self._texts[mark] = text
        return mark

    def unfolded(self, line: str) -> str:
        return _MARK.sub(lambda mark: self._texts.get(mark[0], mark[0]), line)

    def mark_at_end(self, text: str) -> str:
        return next((mark for mark in self._texts if text.endswith(mark)), "")
