"""Where two texts or lists differ, found in a bounded number of passes over them.

`difflib` finds smaller differences, but can take quadratic time, and this runs in a checkpoint.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_MAX_DEPTH = 12
_PROBED_EIGHTHS = (4, 2, 6, 1, 7, 3, 5, 0)


class Difference(NamedTuple):
    """A range of the old sequence, and the range of the new one that took its place."""

    old_start: int
    old_stop: int
    start: int
    stop: int


def text_differences(old: str, new: str) -> Iterator[Difference]:
    """The differences in order. All that lies between them is the same in both."""
    return _differences(old, new, Difference(0, len(old), 0, len(new)), (32,), _MAX_DEPTH)


def list_differences(old: Sequence[bytes], new: Sequence[bytes]) -> Iterator[Difference]:
    """As for text, with a character standing for each distinct item."""
    everything = Difference(0, len(old), 0, len(new))
    if len(distinct := {*old, *new}) > sys.maxunicode:
        return iter([everything])
    letters = {item: chr(number) for number, item in enumerate(distinct)}
    before, after = ("".join([letters[item] for item in each]) for each in (old, new))
    return _differences(before, after, everything, (16, 1), _MAX_DEPTH)


def _differences(
    old: str, new: str, within: Difference, probe_sizes: Sequence[int], depth: int
) -> Iterator[Difference]:
    """Trim what the two share at their ends, and split the rest at a piece that both hold."""
    old_start, old_stop, start, stop = within
    head = _shared_start(old[old_start:old_stop], new[start:stop])
    old_start, start = old_start + head, start + head
    tail = _shared_start(old[old_start:old_stop][::-1], new[start:stop][::-1])
    old_stop, stop = old_stop - tail, stop - tail
    if depth and (shared := _shared_piece(old[old_start:old_stop], new[start:stop], probe_sizes)):
        old_cut, cut = old_start + shared[0], start + shared[1]
        for half in (old_start, old_cut, start, cut), (old_cut, old_stop, cut, stop):
            yield from _differences(old, new, Difference(*half), probe_sizes, depth - 1)
    elif old_start < old_stop or start < stop:
        yield Difference(old_start, old_stop, start, stop)


def _shared_start(one: str, other: str) -> int:
    """Found by halving, since a loop over the characters would be a hundred times slower."""
    low, high = 0, min(len(one), len(other))
    while low < high:
        middle = (low + high + 1) // 2
        if one.startswith(other[low:middle], low):
            low = middle
        else:
            high = middle - 1
    return low


def _shared_piece(old: str, new: str, sizes: Sequence[int]) -> tuple[int, int] | None:
    """Where some piece starts in each. If the new text has it many times, the nearest counts."""
    for size in sizes:
        for eighths in _PROBED_EIGHTHS if size <= len(old) else ():
            at = (len(old) - size) * eighths // 8
            piece = old[at : at + size]
            if found := {new.find(piece, at), new.rfind(piece, 0, at + size)} - {-1}:
                return at, min((abs(each - at), each) for each in found)[1]
    return None
