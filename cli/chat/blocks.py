"""The pieces that a terminal shows. Each can be laid out again at another width."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from prompt_toolkit.formatted_text import StyleAndTextTuples as Row
from prompt_toolkit.utils import get_cwidth

from ..terminal import Line, Style, printable

_FENCE = re.compile(r"( *)(`{3,}(?=[^`]*$)|~{3,})")
_MARGINS = ("  ← ", "  | ", "    ")
_LIVE_LINES = 60
_LIVE_CHARACTERS = 4000


def toolkit_style(style: Style) -> str:
    """A style as prompt_toolkit names it."""
    return style if style in ("", "dim", "bold") else f"fg:ansi{style}"


@dataclass(frozen=True)
class Plain:
    """Text that is shown as it is, in one style."""

    text: str
    style: str = ""
    remark: bool = True
    """The chat's own words, which a redirected standard output doesn't get."""

    def rows(self, width: int) -> list[Row]:
        lines = printable(self.text).expandtabs().split("\n")
        return [[(self.style, part)] for line in lines for part in _hanging(line, width)]


@dataclass(frozen=True)
class Prose:
    """Markdown."""

    text: str

    def rows(self, width: int) -> list[Row]:
        from .markdown import rendered

        return rendered(self.text, width) or Plain(self.text).rows(width)


@dataclass(frozen=True)
class Clipped:
    """Lines that take one row each, however long they are."""

    lines: tuple[Line, ...]

    def rows(self, width: int) -> list[Row]:
        plain = (Plain(line.text[: 2 * width], toolkit_style(line.style)) for line in self.lines)
        return [each.rows(width)[0] for each in plain]


Block = Plain | Prose


class BlockSplitter:
    """Cuts streaming Markdown where later text can't change it, looking at each line once."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._partial: list[str] = []
        self._fence: re.Match[str] | None = None

    def feed(self, text: str) -> Iterator[Block]:
        """The blocks that this text finishes."""
        *ends, rest = text.split("\n")
        for end in ends:
            line, self._partial = "".join([*self._partial, end]).removesuffix("\r"), []
            yield from self._take(line)
        if rest:
            self._partial.append(rest)

    def finish(self) -> Iterator[Block]:
        if self._partial:
            yield from self.feed("\n")
        self._fence = None
        yield from self._cut()

    @property
    def unfinished(self) -> Block | None:
        """The end of the open block: so little that drawing it takes the same time at any size."""
        partial = "".join(self._partial[-_LIVE_CHARACTERS:])
        text = "\n".join([*self._lines[-_LIVE_LINES:], partial])[-_LIVE_CHARACTERS:]
        if self._fence and not text.startswith(self._lines[0]):
            text = f"{self._fence[2]}\n{text}"
        return Prose(text.rstrip()) if text.strip() else None

    def _take(self, line: str) -> Iterator[Block]:
        if self._fence:
            closing = line.strip()
            indent = len(line) - len(line.lstrip()) - len(self._fence[1])
            closes = closing.startswith(self._fence[2]) and not closing.strip(closing[0])
            if closes and indent < 4:
                self._fence = None
        else:
            if self._starts_a_block(line):
                yield from self._cut()
                yield Plain("", remark=False)
            self._fence = _FENCE.match(line)
        if self._lines or line.strip():
            self._lines.append(line)

    def _starts_a_block(self, line: str) -> bool:
        if not self._lines or self._lines[-1].strip() or not line[:1].strip():
            return False
        # A list that numbers every item "1." is counted up only if it stays whole.
        return not (line.startswith("1. ") and self._lines[0].startswith("1. "))

    def _cut(self) -> Iterator[Block]:
        lines, self._lines = self._lines, []
        if lines:
            yield Prose("\n".join(lines).rstrip())


def _hanging(line: str, width: int) -> Iterator[str]:
    """The rows of a result's or a question's line all stay behind its margin."""
    margin = line[:4] if line.startswith(_MARGINS) and width > 8 else ""
    for part in _folded(line[len(margin) :], width - len(margin)):
        yield margin + part
        margin = margin.replace("←", " ")


def _folded(line: str, width: int) -> Iterator[str]:
    start = used = 0
    for index, character in enumerate(line):
        cells = get_cwidth(character)
        if used and used + cells > width:
            # After a space if one is near. No space is dropped: a diff may hinge on it.
            end = line.rfind(" ", (start + index) // 2, index) + 1 or index
            yield line[start:end]
            start, used = end, get_cwidth(line[end:index])
        used += cells
    yield line[start:]
