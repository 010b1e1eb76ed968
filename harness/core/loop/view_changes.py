"""Working out what each middleware did to a view, for the record of the request."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import chain, compress, count, pairwise, repeat
from operator import attrgetter, is_, is_not
from typing import NamedTuple

from harness.core.messages import Message
from harness.core.records import begins_with
from harness.core.request_record import at_position
from harness.core.requests import Change
from harness.core.snapshot import RunSnapshot
from harness.core.views import View

_MOST_RANGES = 8
_LONG_VIEW = 200
_NOTHING = object()
_position = attrgetter("position")


class _Pass(NamedTuple):
    """What one middleware was given and what it returned, with the messages that it wrote."""

    before: Sequence[Message]
    after: Sequence[Message]
    written: dict[int, Message]
    """By their index in `after`."""
    authors: dict[int, str]
    """The same, in the form of `View.authors`."""
    added: int

    def leads_to(self, before: Sequence[Message], after: Sequence[Message]) -> bool:
        """Whether both views have only grown since, and hold the very messages that it wrote."""
        return (
            len(after) >= len(self.after)
            and all(map(is_, self.written.values(), map(after.__getitem__, self.written)))
            and begins_with(after, self.after)
            and begins_with(before, self.before)
        )


@dataclass
class ViewChanges:
    """The changes of one request's middleware, in order.

    A middleware that drops nothing, such as one that clears results, returns a view as long as the
    session. So its last pass is remembered, and only the messages that are new since then are read.
    """

    snapshot: RunSnapshot
    start: View
    authors: dict[int, str]
    """Each message that a middleware wrote is entered here."""
    on_invalid: Callable[[], None]
    """Raises for a view that holds something other than a message."""
    found: list[Change] = field(default_factory=list)

    def note(self, author: str, before: Sequence[Message], after: Sequence[Message]) -> None:
        # The memory rides on the first turn, so it is freed with its session.
        turns = self.snapshot.turns
        passes: dict[str, _Pass] = turns[0].memo(_Pass, lambda _: {}) if turns else {}
        last = passes.pop(author, None)
        if not (last and last.leads_to(before, after)):
            last = _Pass((), (), {}, {}, 0)
        now = self._extended(last, author, before, after)
        self.authors |= now.authors
        kept = set(map(_position, after[len(last.after) :]))
        if len(before) > len(after) and self._is_whole(len(last.before)):
            size = len(self.snapshot.transcript)
            dropped = _gaps(kept, size - self.start.untouched, size)
        else:
            given = set(map(_position, before[len(last.before) :]))
            dropped = _ranges(sorted(given.difference(kept, [None])))
        if len(after) >= _LONG_VIEW and not dropped:
            passes[author] = now
        self.found.append(Change(author, dropped, len(now.written) - now.added, now.added))

    def _is_whole(self, known: int) -> bool:
        """Whether the view to read is known to hold the transcript, with nothing dropped."""
        return bool(self.start.untouched) and not (known or any(c.dropped for c in self.found))

    def _extended(
        self, last: _Pass, author: str, before: Sequence[Message], after: Sequence[Message]
    ) -> _Pass:
        transcript, written, added = self.snapshot.transcript, {}, last.added
        known = len(last.after)
        # A message that stands where it stood was not written here.
        differs = map(is_not, after[known:], chain(before[known:], repeat(_NOTHING)))
        for index in compress(count(known), differs):
            if not isinstance(message := after[index], Message):
                self.on_invalid()
            original = at_position(message.position, transcript)
            if original is not message and id(message) not in self.authors:
                written[index] = message
                added += not original
        if not written:
            return last._replace(before=before, after=after)
        authors = dict.fromkeys(map(id, written.values()), author)
        return _Pass(before, after, last.written | written, last.authors | authors, added)


def _gaps(kept: set[int | None], start: int, stop: int) -> tuple[tuple[int, int], ...]:
    """The ranges from `start` to `stop` that were not kept, found without a look at them."""
    inside = sorted(each for each in kept if each is not None and start <= each < stop)
    edges = [start - 1, *inside, stop]
    gaps = tuple((low + 1, high) for low, high in pairwise(edges) if high > low + 1)
    return gaps if len(gaps) <= _MOST_RANGES else ((gaps[0][0], gaps[-1][1]),)


def _ranges(positions: list[int]) -> tuple[tuple[int, int], ...]:
    """Sorted positions as ranges, found by halving: most drops are one or two long runs."""
    ranges: list[tuple[int, int]] = []
    spans = [(0, len(positions))] if positions else []
    while spans:
        low, high = spans.pop()
        start, stop = positions[low], positions[high - 1] + 1
        if stop - start > high - low:
            spans += [((low + high) // 2, high), (low, (low + high) // 2)]
        elif ranges and ranges[-1][1] == start:
            ranges[-1] = (ranges[-1][0], stop)
        elif len(ranges) < _MOST_RANGES:
            ranges.append((start, stop))
        else:
            return ((positions[0], positions[-1] + 1),)
    return tuple(ranges)
