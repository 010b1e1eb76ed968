"""Which file holds which session.

It is `<id>.jsonl`. But where the disk takes "Ann" and "ann" for one name, the id that comes second
gets `<id>~<digest>.jsonl`. No id holds a tilde.
"""

from __future__ import annotations

import os
import unicodedata
from pathlib import Path

from harness.core.records import digest

from .durable_files import exists
from .store import is_id

SUFFIX = ".jsonl"


def path_of(folder: Path, id: str) -> Path:
    """The session's file, or the one that it would get."""
    usual, second = id + SUFFIX, _second_name(id)
    taken = exists(f"{folder}/{second}") or _is_another_spelling(folder, id)
    return folder / (second if taken else usual)


def id_of(name: str) -> str | None:
    """The id of the session in a file of this name. None for any other file."""
    id = name.removesuffix(SUFFIX).partition("~")[0]
    return id if is_id(id) and (name == id + SUFFIX or name == _second_name(id)) else None


def _second_name(id: str) -> str:
    return f"{id}~{digest(id)}{SUFFIX}"


def _is_another_spelling(folder: Path, id: str) -> bool:
    """Whether the usual name leads to a file that was made for another id."""
    name = id + SUFFIX
    if not (exists(f"{folder}/{id}{SUFFIX.upper()}") and exists(f"{folder}/{name}")):
        return False  # The name is free, or this disk minds letter case.
    # Only a listing tells how a name is spelt. HFS+ lists accents apart from their letters.
    if not {name, unicodedata.normalize("NFD", name)}.isdisjoint(os.listdir(folder)):
        return False
    return exists(f"{folder}/{name}")  # It may have been deleted since the first look.
