"""Text on its way to a terminal, which would obey the control characters in it."""

from typing import Literal, NamedTuple

from harness import printable

__all__ = ["Line", "Style", "counted", "one_line", "printable"]

Style = Literal["", "dim", "bold", "red", "yellow", "green", "cyan"]


class Line(NamedTuple):
    """A line of text in one style. It is not printable yet."""

    text: str
    style: Style = ""


def one_line(text: str, width: int = 80) -> str:
    """The start of the text, printable and on one line of at most `width` characters."""
    line = printable(" ".join(text.split(maxsplit=width)[:width])[: width + 1])
    return line if len(line) <= width else line[: width - 1] + "…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
