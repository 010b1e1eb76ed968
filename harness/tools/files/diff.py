"""A change to a file, as a diff for the person who is asked."""

from __future__ import annotations

import difflib
import io
import re
from collections.abc import Iterable
from itertools import takewhile
from operator import eq
from typing import AnyStr

from harness.safety.secrets import secrets_in, with_masks

from .text import escaped

MAX_DIFF_LINES = 5000
_CONTEXT_LINES = 3


def diff(before: str | None, after: str, name: str) -> str:
    old, new = _lines(before or ""), _lines(after)
    # Comparing takes quadratic time, so the ends that are the same stay out of it.
    head = same_lines(old, new)
    tail = same_lines(old[head:][::-1], new[head:][::-1])
    head, tail = max(0, head - _CONTEXT_LINES), max(0, tail - _CONTEXT_LINES)
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    if min(len(old), len(new)) > MAX_DIFF_LINES:
        return ""  # Comparing them could take minutes. The person is shown the arguments.
    names = ("/dev/null" if before is None else f"a/{name}", f"b/{name}")
    shown = _masked_lines(before or "", after)
    lines = (
        re.sub(r"(?<=[-+])\d+", lambda start: str(int(start[0]) + head), line)
        if line.startswith("@@")
        else line[0] + escaped(shown.get(line[1:], line[1:]))
        for line in difflib.unified_diff(old, new, *names, n=_CONTEXT_LINES)
    )
    return "".join(
        line.rstrip("\r\n") + "\n"
        if line.endswith(("\n", "\r"))
        else f"{line}\n\\ No newline at end of file\n"
        for line in lines
    )


def _masked_lines(before: str, after: str) -> dict[str, str]:
    """A preview is stored, so the file's secrets are masked. What the model adds never is."""
    if not (values := {before[each.start : each.end] for each in secrets_in(before)}):
        return {}
    shown: dict[str, str] = {}
    for text in (after, before):
        secrets = (each for each in secrets_in(text) if text[each.start : each.end] in values)
        pairs = zip(_lines(text), _lines(with_masks(text, secrets)), strict=True)
        shown |= {real: masked for real, masked in pairs if real != masked}
    return shown


def _lines(text: str) -> list[str]:
    return io.StringIO(text, newline="").readlines()


def same_lines(old: Iterable[AnyStr], new: Iterable[AnyStr]) -> int:
    """How many lines they begin with in common."""
    return sum(takewhile(bool, map(eq, old, new)))
