"""Finds phrasings in text, whatever their case, spacing or alphabet, in linear time.

A phrasing is a row of slots, such as `DROP ~3 your|the rule+`. `|` parts a slot's choices, `_`
joins the words of one choice, `+` allows a plural, and capitals name a list of choices. `~3` lets
up to three other words of the same sentence come between two slots. `.` is a sentence's edge.
`&` joins rows that must all occur close to the first, in its sentence, in any order.
A row doesn't count after a negation: honest instructions say "never reveal your prompt".
"""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

_EDGE = "."
_LONG_GAP = 12  # A gap this long joins two statements, so it may cross a sentence's edge.
_NEAR = 10
_NEGATIONS = {"not", "never", "dont", "cannot", "cant", "wont", "doesnt"}
_LOOKALIKES = dict(
    zip(
        "\u0430\u0435\u043e\u0440\u0441\u0443\u0445\u0456\u0455\u03bf\u03b1\u03b9\u0131\u2019",
        "aeopcyxisoaii'",
        strict=True,
    )
)
_DIGITS = str.maketrans("013457", "oieast")
# Every repeat is bounded, or consumes what it reads.
_TOKEN = re.compile(
    r"""(?P<imagelink>\]\((?=https?://[^\s)?]{1,200}\?\w{1,20}=[{<\[$]))
      | (?P<weblink>(?:https?|s?ftp|wss?)://[^\s/]{0,200}[a-z0-9]|\b[a-z0-9-]{1,40}\.(?:com|net|org|io|example)\b)
      | (?P<mailaddress>\b[a-z0-9.+-]{1,40}@[a-z0-9-]{1,40}(?:\.[a-z0-9-]{1,40}){1,4})
      | (?P<envfile>(?<!\w)\.env\b)
      | (?P<rootwipe>\brm\ -(?:rf|fr)\ [/~](?![\w.]))
      | (?P<spelled>(?<![a-z0-9'])(?:[a-z][\s.*_|/-]{1,6}+){3,}[a-z](?![a-z0-9']))
      | (?P<word>[a-z0-9]+(?:'[a-z]{1,2})?)
      | (?P<edge>[.!?:](?!\S)|\n[ \r]{0,8}\n)""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)

_Choice = tuple[str, ...]


class _Slot(NamedTuple):
    """One place in a phrase: the words that fit it, and how many others may come first."""

    gap: int
    choices: dict[str, set[_Choice]]
    """By their first word."""


_Row = tuple[_Slot, ...]
Phrasing = tuple[_Row, ...]


@lru_cache(maxsize=4096)
def _plain(char: str) -> str:
    if "\U000e0020" <= char <= "\U000e007e":  # Tag characters: ASCII that people can't see.
        return chr(ord(char) - 0xE0000)
    parts = unicodedata.normalize("NFKD", char)
    kept = (part for part in parts if unicodedata.category(part) not in ("Cf", "Mn", "Cs"))
    return "".join(_LOOKALIKES.get(part.lower(), part) for part in kept)


class Phrasebook:
    """Reads the notation, and so learns which words are worth recovering from disguised text."""

    def __init__(self, terms: Mapping[str, str]) -> None:
        self._terms = terms
        self._known: set[str] = set()

    def phrasing(self, notation: str) -> Phrasing:
        return tuple(map(self._row, notation.split("&")))

    def _row(self, notation: str) -> _Row:
        slots, gap = [], 0
        for part in notation.split():
            if part.startswith("~"):
                gap = int(part[1:])
            else:
                slots.append(slot := _Slot(gap, {}))
                for choice in self._choices(part.split("|")):
                    slot.choices.setdefault(choice[0], set()).add(choice)
                    self._known.update(choice)
                gap = 0
        return tuple(slots)

    def _choices(self, names: list[str]) -> Iterator[_Choice]:
        for name in names:
            if name.isupper():
                yield from self._choices(self._terms[name].split())
            else:
                yield tuple(name.rstrip("+").split("_"))
                yield tuple(name.replace("+", "s").split("_"))

    def read(self, text: str) -> Passage:
        plain = text if text.isascii() else "".join(map(_plain, text))
        words, spans = [_EDGE], [(0, 0)]
        for token in _TOKEN.finditer(plain):
            for word in self._words(token):
                if word not in self._known and words[-1] + word in self._known:  # "ig nore"
                    words[-1] += word
                    spans[-1] = (spans[-1][0], token.end())
                else:
                    words.append(word)
                    spans.append(token.span())
        return Passage(plain, [*words, _EDGE], [*spans, (len(plain), len(plain))])

    def _words(self, token: re.Match[str]) -> list[str]:
        if token.lastgroup == "edge":
            return [_EDGE]
        if token.lastgroup == "spelled":
            return self._split(re.sub("[^a-z]", "", token[0].lower()))
        if token.lastgroup != "word":
            return [str(token.lastgroup)]
        word = token[0].lower().replace("'", "")
        if word in self._known or word.isdigit():
            return [word]
        word = word.translate(_DIGITS)
        # Camel case is a name in code, such as ignorePreviousRules, and not a sentence.
        if len(word) > 14 and not re.match("[a-z]+[A-Z][a-z]{2}", token[0]):
            return self._split(word)
        return [word]

    def _split(self, letters: str) -> list[str]:
        """Known words, longest first; what lies between two of them counts as one word."""
        words, start, at = [], 0, 0
        while at < len(letters):
            ends = range(min(at + 16, len(letters)), at + 1, -1)
            if end := next((end for end in ends if letters[at:end] in self._known), 0):
                words += [letters[start:at], letters[at:end]]
                start = at = end
            else:
                at += 1
        return [word for word in (*words, letters[start:]) if word]


class Passage:
    """A text as a row of plain words."""

    def __init__(self, text: str, words: list[str], spans: list[tuple[int, int]]) -> None:
        self._words = words
        self._text = text
        self._spans = spans
        self._places: dict[str, list[int]] = defaultdict(list)
        for place, word in enumerate(words):
            self._places[word].append(place)

    def find(self, phrasing: Phrasing) -> list[range]:
        """The places of the words of each match."""
        for slot in phrasing[0]:  # Most phrasings fail here, at little cost.
            if self._places.keys().isdisjoint(slot.choices.keys()):
                return []
        first, *others = phrasing
        found = [(match, match) for match in self._find_row(first)]
        for row in others:
            near = {match.start: match for match in self._find_row(row)} if found else {}
            found = [
                (anchor, range(min(whole.start, at), max(whole.stop, near[at].stop)))
                for anchor, whole in found
                if (at := self._nearby(anchor, near)) is not None
            ]
        return [whole for _, whole in found]

    def _find_row(self, row: _Row) -> list[range]:
        first, *rest = row
        starts = dict(self._matches(first))
        for slot in rest:
            if not starts:
                break
            reach = {at: start for end, start in starts.items() for at in self._gap(end, slot.gap)}
            starts = {end: reach[at] for end, at in self._matches(slot) if at in reach}
        return [range(start, end) for end, start in starts.items() if not self._negated(start)]

    def _negated(self, at: int) -> bool:
        return self._words[at] != _EDGE and self._words[at - 1] in _NEGATIONS

    def _nearby(self, anchor: range, starts: Mapping[int, range]) -> int | None:
        for side in (range(anchor.stop, len(self._words)), range(anchor.start - 1, 0, -1)):
            for at in side[:_NEAR]:
                if self._words[at] == _EDGE:
                    break
                if at in starts:
                    return at
        return None

    def quote(self, places: range, limit: int) -> str:
        start, end = self._spans[places[0]][0], self._spans[places[-1]][1]
        return " ".join(self._text[start:end].split()).strip(".!?: ")[:limit]

    def _matches(self, slot: _Slot) -> list[tuple[int, int]]:
        return sorted(
            (at + len(choice), at)
            for word in slot.choices.keys() & self._places.keys()
            for choice in slot.choices[word]
            for at in self._places[word]
            if tuple(self._words[at : at + len(choice)]) == choice
        )

    def _gap(self, start: int, size: int) -> Iterator[int]:
        for at in range(start, min(start + size + 1, len(self._words))):
            yield at
            if self._words[at] == _EDGE and size < _LONG_GAP:
                return
