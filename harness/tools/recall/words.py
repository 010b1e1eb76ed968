"""Preparing text and queries for FTS5, whose tokenizer splits only at spaces and punctuation."""

from __future__ import annotations

import re
import string
import unicodedata
from itertools import pairwise

# Thai, Lao, kana, Han and Hangul: scripts in which a space doesn't end each word.
_UNSPACED = "\u0e00-\u0eff\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7a3\U00020000-\U0003ffff"
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
_WORD = re.compile(r"\w+")
_COMPOUND = re.compile(r"\b(?![A-Z]?[a-z]+\b)\w{3,120}\b")
_PART_BOUNDARY = re.compile(
    r"_+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=\d)(?=\D)|(?<=\D)(?=\d)"
)
# It begins with a set of characters, which Python scans for far faster than for a boundary.
_SIGN_OF_PARTS = re.compile(r"[A-Z0-9_](?:(?<=_)|(?<=\w[A-Z])|(?<=[A-Za-z]\d)|(?<=\d)[a-z])")
_ESCAPED_CHARACTER = re.compile(r"\\u(?![dD][89a-fA-F])([0-9a-fA-F]{4})")
_ESCAPED_SPACE = re.compile(r"\\[nrt](?=(\w+))")
_PUNCTUATION = string.punctuation.replace("_", "").encode()
_PUNCTUATION_TO_SPACES = bytes.maketrans(_PUNCTUATION, b" " * len(_PUNCTUATION))
_MAX_SPELLINGS = 200_000
_STOP_WORDS = frozenset(
    _WORD.findall(
        "a about an and any are as at be been but by can could did do does for from had has have "
        "he her him his how i if in is it its me my of on or our s she should so t that the their "
        "them there they this to us was we were what when where which who why will with would you "
        "your"
    )
)


class Spellings(dict[str, str]):
    """What is indexed for each word, worked out once."""

    def __missing__(self, word: str) -> str:
        if len(self) > _MAX_SPELLINGS:
            self.clear()
        spelling = self[word] = word if _is_plain(word) else _split(word)
        return spelling


def indexable(text: str, known: Spellings) -> str:
    """The text with each identifier followed by its parts, and unspaced scripts spaced out."""
    text = _unescaped(text)
    if _is_plain(text):
        return text
    words = text.encode().translate(_PUNCTUATION_TO_SPACES).decode().split()
    return " ".join(map(known.__getitem__, words))


def phrases_of(query: str) -> list[str]:
    """What to look for, each quoted, so that nothing in the query is read as FTS5 syntax."""
    query = unicodedata.normalize("NFKC", query)
    found: list[str] = []
    for run in _UNSPACED_RUN.findall(query):
        found += [" ".join(pair) for pair in pairwise(run)] or [run]
    for chunk in _split_at_spaces(_UNSPACED_RUN.sub(" ", query)):
        words = _WORD.findall(_split(chunk))
        # The words in their order too, so that the very path beats others from the same folders.
        found += words if len(words) < 2 or "'" in chunk else [*words, " ".join(words)]
    unique = dict.fromkeys(each.lower() for each in found)
    telling = [each for each in unique if each not in _STOP_WORDS]
    return [f'"{each}"' for each in telling or unique]


def _split_at_spaces(text: str) -> list[str]:
    return text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").split()


def _unescaped(text: str) -> str:
    """Calls and many results are JSON. `\\new` may be a folder or a line, so it counts as both."""
    if "\\" not in text:
        return text
    text = _ESCAPED_CHARACTER.sub(lambda match: chr(int(match[1], 16)), text)
    return " ".join([text, *_ESCAPED_SPACE.findall(text)])


def _is_plain(text: str) -> bool:
    return text.isascii() and not _SIGN_OF_PARTS.search(text)


def _split(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
        text = _UNSPACED_RUN.sub(lambda run: f" {' '.join(run[0])} ", text)
    return _COMPOUND.sub(lambda word: _with_parts(word[0]), text)


def _with_parts(word: str) -> str:
    parts = _PART_BOUNDARY.split(word)
    if len(parts) == 1:
        return word
    return " ".join(["".join(parts), *(part for part in parts if len(part) > 1)])
