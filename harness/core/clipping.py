"""Cutting the middle out of a text that is too long, and the mark that says so."""

from __future__ import annotations

import re

CUT = re.compile(r"\[\.\.\. truncated: the middle of [\d,]+ characters is cut\.")
"""The mark that `clip` writes, for keeping it out of files."""

MAX_STORED_CHARS = 10_000_000
"""A longer result loses its middle for good."""

RECALL = "recall"
"""The name of the built-in tool that reads what was cut."""


def clip(text: str, limit: int, hint: str = "") -> str:
    """The start and the end of the text, around a mark, in `limit` characters if the mark fits."""
    if len(text) <= limit:
        return text
    mark = f"\n[... truncated: the middle of {len(text):,} characters is cut.{hint} ...]\n"
    room = max(0, limit - len(mark))
    return text[: room - room // 4] + mark + text[len(text) - room // 4 :]


def recall_hint(tool: str | None, position: int | None, text: str, *, images: bool = False) -> str:
    """The words that point the model to a stored text, if it has a tool that can read it.

    They promise no more than that tool has: it shows no images, and a huge text isn't all stored.
    """
    if not (tool and text) or position is None:
        return ""
    is_cut = len(text) >= MAX_STORED_CHARS
    what = "its start and its end" if is_cut else "its text" if images else "it all"
    return f" {tool}(position={position}) has {what}."
