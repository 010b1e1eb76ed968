"""A file's text after an edit or a rewrite, with its line ends, secrets and stray bytes kept."""

from __future__ import annotations

import io
import re
from collections import Counter, defaultdict, deque
from itertools import islice

from harness.core.errors import ToolError
from harness.safety.secrets import MASK

from .near_misses import text_hint
from .stand_ins import StandIns, require_still_masked
from .text import MAX_TEXT_BYTES, TextFile

_LINE_END = re.compile(r"(?:\r\n|\r(?!\n)|(?<!\r)\n)")
# In encodings such as GBK and Shift JIS, a character's second byte can look like ASCII.
_INSIDE_A_CHARACTER = re.compile("(?<=[\udc80-\udcff])[@-~]")


def replaced(file: TextFile, old: str, new: str, everywhere: bool) -> tuple[str, int]:
    """Any line end in `old` matches any in the text, and `new` takes those of its place."""
    if not old:
        raise ToolError("old_text is empty. Give the text to replace, or use write_file.")
    if old == new:
        raise ToolError("old_text and new_text are the same, so nothing would change.")
    text, stand_ins = file.text, StandIns(file.text)
    pattern = re.compile(_LINE_END.pattern.join(map(stand_ins.pattern, _LINE_END.split(old))))
    _require_match(pattern, text, old, everywhere)
    last = max(text.rfind("\n"), text.rfind("\r"))
    nearest, size = _LINE_END.search(text), len(text)

    def replacement(match: re.Match[str]) -> str:
        nonlocal nearest, size
        if (size := size + len(new) - len(match[0])) > MAX_TEXT_BYTES:
            raise ToolError(f"The edit would take the file over {MAX_TEXT_BYTES:,} bytes.")
        if not (file.named or file.mark) and _INSIDE_A_CHARACTER.match(text, match.start()):
            raise ToolError(
                "old_text starts just after a byte that is not UTF-8, so it may split a character. "
                "Name the file's encoding, or start old_text earlier."
            )
        if nearest and nearest.start() < match.start() <= last:
            nearest = _LINE_END.search(text, match.start())
        lines = _LINE_END.split(stand_ins.restored(new, *match.span()))
        return (nearest[0] if nearest else "\n").join(lines)

    after, count = pattern.subn(replacement, text)
    if MASK.search(new):
        require_still_masked(pattern.sub(lambda _: new, text), after)
    return after, count


def rewritten(file: TextFile, content: str) -> str:
    """A line that stays keeps its own end, and a new one gets the file's most common."""
    stand_ins = StandIns(file.text)
    content = content.removeprefix("\ufeff") if file.mark else content
    after = stand_ins.restored(content, 0, len(file.text))
    if MASK.search(content):
        require_still_masked(content, after)
    if not (ends := Counter(_LINE_END.findall(file.text))):
        return after
    usual: str = ends.most_common(1)[0][0]
    if len(ends) == 1:
        return usual.join(_LINE_END.split(after))
    own = defaultdict[str, deque[str]](deque)
    for line in io.StringIO(file.text, newline=""):
        own[bare := line.rstrip("\r\n")].append(line[len(bare) :] or usual)
    *lines, rest = _LINE_END.split(after)
    return "".join(line + (own[line].popleft() if own[line] else usual) for line in lines) + rest


def _require_match(pattern: re.Pattern[str], text: str, old: str, everywhere: bool) -> None:
    if not (first := pattern.search(text)):
        spacing = "".join(old.split()) in "".join(text.split())
        hint = "It differs only in whitespace. " if spacing else ""
        remedy = text_hint(old, text) or "Call read_file, and copy the text exactly."
        raise ToolError(f"old_text was not found. {hint}{remedy}")
    if not everywhere and (second := pattern.search(text, first.start() + 1)):
        matches = [first, second, *islice(pattern.finditer(text, second.end()), 8)]
        lines = ", ".join(str(text.count("\n", 0, each.start()) + 1) for each in matches)
        raise ToolError(
            f"old_text matches more than one place, at lines {lines}. "
            "Include more of the text around one of them, or set replace_all."
        )
