"""Looking for a text in messages, whatever its letter case, accents and spacing."""

from __future__ import annotations

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from .errors import ConfigError
from .messages import Message
from .records import well_formed

MAX_QUERY_CHARS = 10_000
_ASCII = bytes(range(128))
# As in the arguments of a call, which are JSON inside JSON.
_ESCAPED_TWICE = re.compile(rb"\\\\u[0-9a-fA-F]{4}(?:\\\\u[0-9a-fA-F]{4})*")
_CHARS_BEFORE, _CHARS_AFTER = 30, 90

# Latin, Greek and Cyrillic accents, and Hebrew and Arabic vowel points. Other scripts' marks are
# part of the spelling.
_ACCENTS = re.compile("[\u0300-\u036f\u05b0-\u05bd\u05c1\u05c2\u064b-\u0652]+")
# Unicode doesn't take these apart, though people type them as the plain character.
_PLAIN = dict(zip("øłđħı’‘“”", "oldhi''\"\"", strict=True))  # noqa: RUF001
_NOT_PLAIN = re.compile(f"[{''.join(_PLAIN)}]")


@dataclass(frozen=True)
class Excerpt:
    """A match as it was written, with the text on either side. All three are on one line."""

    before: str
    match: str
    after: str

    def __str__(self) -> str:
        return self.before + self.match + self.after


class Query:
    """A text to look for. It is no pattern: each character stands for itself."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_QUERY_CHARS:
            raise ConfigError(f"A search takes {MAX_QUERY_CHARS:,} characters. Look for a part.")
        if not (words := folded(well_formed(text)).split()):
            raise ConfigError("There is no text to look for. Give a word or a phrase.")
        self._pattern = re.compile(r"\s+".join(map(re.escape, words)))
        self._longest_word = max(re.findall(r"\w+", " ".join(words)), key=len, default="")

    def is_in(self, text: str) -> bool:
        return self._pattern.search(folded(text)) is not None

    def is_sent_in(self, message: Message) -> bool:
        return any(map(self.is_in, sent_texts(message)))

    def may_be_in_json(self, data: bytes) -> bool:
        """False only if no string in this JSON has it, which takes no parsing to tell."""
        word = self._longest_word
        if word.encode() in data.lower():
            return True
        data = _ESCAPED_TWICE.sub(_unescaped, data)
        # Folding is slow, and the few characters beyond ASCII rarely have a part in the word.
        others = data.translate(None, _ASCII).decode(errors="replace")
        if set(word).isdisjoint(folded(others)) and not _ACCENTS.search(others):
            return False
        return word in folded(data.decode(errors="replace"))

    def excerpt(self, message: Message) -> Excerpt | None:
        """Its first match in the message, or else in the part of a result that was cut."""
        for text in (*sent_texts(message), message.uncut):
            if found := self._pattern.search(folded(text)):
                start, stop = found.span() if text.isascii() else _unfolded(text, *found.span())
                return _excerpt(text, start, stop)
        return None


def folded(text: str) -> str:
    """The text in lower case and without accents."""
    if text.isascii():
        return text.lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", _NOT_PLAIN.sub(lambda found: _PLAIN[found[0]], bare))


def sent_texts(message: Message) -> Iterator[str]:
    """What a model reads in a message: its text, and its calls."""
    yield message.text
    for call in message.tool_calls:
        yield f"{call.name} {call.arguments}"
        if "\\" in call.arguments:  # JSON has escaped a quote, a line break or a letter.
            yield from _strings_in(call.args)


def _unescaped(escapes: re.Match[bytes]) -> bytes:
    units = bytes.fromhex(escapes[0].replace(b"\\\\u", b"").decode())
    return units.decode("utf-16-be", "replace").encode()


def _strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings_in(each)


def _unfolded(text: str, start: int, stop: int) -> tuple[int, int]:
    """Where a span of the folded text is in the text itself, whose length may differ."""

    def folded_length(length: int) -> int:
        return len(folded(text[:length]))

    lengths = range(len(text) + 1)
    first = bisect_right(lengths, start, key=folded_length) - 1
    last = bisect_left(lengths, stop, key=folded_length)
    accents = _ACCENTS.match(text, last)
    return first, accents.end() if accents else last


def _excerpt(text: str, start: int, stop: int) -> Excerpt:
    first, last = max(0, start - _CHARS_BEFORE), stop + _CHARS_AFTER
    before = ("…" if first else "") + text[first:start]
    after = text[stop:last] + ("…" if last < len(text) else "")
    return Excerpt(*(re.sub(r"\s+", " ", part) for part in (before, text[start:stop], after)))
