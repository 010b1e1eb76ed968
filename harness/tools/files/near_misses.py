"""What the model probably meant, when a path or an edit's text is not there."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Iterable
from difflib import SequenceMatcher, get_close_matches
from heapq import nlargest
from pathlib import PurePath

from harness.safety.secrets import masked
from harness.tools.injection_warnings import with_warning

from .text import escaped

_MAX_PATHS = 3
_MAX_SHOWN_LINES = 20
_MAX_SHOWN_CHARS = 1500
_MAX_COMPARED_LINES = 50_000
_MAX_COMPARED_CHARS = 200


def path_hint(wanted: str, names: Iterable[str]) -> str:
    """A sentence that offers the workspace's most similar paths, or "" if none is near."""
    by_base: dict[str, list[str]] = {}
    for name in names:
        by_base.setdefault(_loosely(PurePath(name).name), []).append(name)
    base = _loosely(PurePath(wanted).name)[:_MAX_COMPARED_CHARS]
    bases = [base] if base in by_base else [b for b in by_base if PurePath(b).stem == base]
    bases = bases or get_close_matches(base, by_base, _MAX_PATHS, cutoff=0.75)
    candidates = [name for each in bases for name in by_base[each]][:1000]
    nearest = nlargest(_MAX_PATHS, candidates, key=lambda name: _likeness(name, wanted))
    # As JSON, so that a character which looks like a space can be seen and typed.
    quoted = (json.dumps(name, ensure_ascii=not name.isprintable()) for name in nearest)
    return f" Did you mean {' or '.join(quoted)}? Call again with that path." if nearest else ""


def text_hint(wanted: str, text: str) -> str:
    """A sentence that offers the file's lines most like `wanted`, or "" if none is near."""
    lines = masked(text).splitlines()[:_MAX_COMPARED_LINES]
    wanted_lines = wanted.strip().splitlines() or [""]
    offset, anchor = max(enumerate(wanted_lines), key=lambda each: len(each[1].strip()))
    words = set(_words(anchor))
    # Shared words are cheap to count, and leave few places for the slow comparison.
    likely = nlargest(50, range(len(lines)), lambda n: len(words.intersection(_words(lines[n]))))
    size = min(len(wanted_lines), _MAX_SHOWN_LINES)

    def likeness(start: int) -> float:
        return sum(map(_likeness, lines[start : start + size], wanted_lines)) / size

    start = max((max(0, each - offset) for each in likely), key=likeness, default=None)
    if start is None or likeness(start) < 0.5:
        return ""
    shown = escaped("\n".join(lines[start : start + size])[:_MAX_SHOWN_CHARS])
    offer = f"Did you mean {json.dumps(shown, ensure_ascii=False)}, at line {start + 1}?"
    return f"{with_warning(offer, 'this text', read_as=shown)} Call again with that old_text."


def _likeness(one: str, other: str) -> float:
    one, other = (_loosely(each.strip()[:_MAX_COMPARED_CHARS]) for each in (one, other))
    return SequenceMatcher(None, one, other, autojunk=False).ratio()


def _words(line: str) -> list[str]:
    return re.findall(r"\w+", line[:_MAX_COMPARED_CHARS].casefold())


def _loosely(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
