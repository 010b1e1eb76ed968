"""Following one text through a session's requests: which had it, and what took it out."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cache
from itertools import groupby
from typing import Any, Literal, NamedTuple

from pydantic_core import to_json

from harness.core.messages import Message, Role
from harness.core.request_record import at_position, message_in, parts_of, reading_request
from harness.core.requests import Setup
from harness.core.snapshot import RunSnapshot
from harness.core.text_search import Excerpt, Query
from harness.core.transcript import Transcript

from .findings import Treatment
from .treatments import is_summary, summarised_through, treatment_of

Holder = Literal["message", "summary", "instructions", "added", "tools"]
Loss = Treatment | Literal["not_yet", "cut", "withdrawn"]


@dataclass(frozen=True)
class TextSource:
    """A message of the transcript that has the text."""

    position: int
    role: Role
    excerpt: Excerpt
    cut: bool
    """It is only in the part of a result that was cut for its size, and so was never sent."""


@dataclass(frozen=True)
class TextSpan:
    """A run of turn requests that all had the text in one place, or lacked it for one reason."""

    first: int
    last: int
    held: bool
    reason: Holder | Loss
    """Where they had it, or why they didn't."""
    middleware: str | None
    position: int | None
    """Of the message that had it, or that lost it."""


@dataclass(frozen=True)
class TextTrace:
    """Where a text is in the transcript, and what became of it in the requests."""

    text: str
    sources: tuple[TextSource, ...]
    spans: tuple[TextSpan, ...]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def find_text(snapshot: RunSnapshot, text: str) -> TextTrace:
    """Which turn requests had the text, ignoring case, accents and spacing, and why others didn't.

    Raises ConfigError if the text is empty.
    """
    tracer = _Tracer(snapshot, Query(text))
    return TextTrace(text, tracer.sources, tuple(tracer.spans()))


class _Fate(NamedTuple):
    """What became of the text in one request."""

    held: bool
    reason: Holder | Loss
    middleware: str | None = None
    position: int | None = None


class _Written(NamedTuple):
    """A message that a middleware added or changed."""

    message: Message
    middleware: str | None
    has_text: bool


class _Tracer:
    """Reads each request's ranges and not its messages, so a long session takes no longer than
    its record does to read."""

    def __init__(self, snapshot: RunSnapshot, query: Query) -> None:
        self._snapshot, self._query = snapshot, query
        self._transcript = Transcript.of(snapshot.transcript)
        self.sources = tuple(
            TextSource(position, message.role, excerpt, cut=not query.is_sent_in(message))
            for position, message in enumerate(self._transcript)
            if (excerpt := query.excerpt(message))
        )
        self._whole = [each.position for each in self.sources if not each.cut]
        self._cut = [each.position for each in self.sources if each.cut]
        whole, self._ordered = set(self._whole), self._transcript.in_call_order()
        self._indexes = [at for at, each in enumerate(self._ordered) if each.position in whole]
        self._written = cache(self._read_blob)
        self._in_tools = cache(self._is_in_tools)
        self._summary_end = cache(lambda by, text: summarised_through(snapshot, by, text))
        self._last_held: _Fate | None = None
        self._blamed: dict[int, str | None] = {}
        self._idle_claims: set[tuple[int, str]] = set()

    def spans(self) -> Iterator[TextSpan]:
        requests = enumerate(self._snapshot.requests)
        for fate, run in groupby((k for k, each in requests if each.purpose == "turn"), self._fate):
            indexes = [*run]
            yield TextSpan(indexes[0], indexes[-1], *fate)

    def _fate(self, k: int) -> _Fate:
        with reading_request(k):
            parts = parts_of(k, self._snapshot.requests, self._transcript)
            written = [self._written(part) for part in parts if isinstance(part, str)]
        ranges = [range(part[0], part[1]) for part in parts if not isinstance(part, str)]
        if held := self._holder(k, ranges, written):
            self._last_held = held
            if (at := held.position) is not None:
                self._idle_claims |= {(at, by) for span, by in self._dropped_in(k) if at in span}
            return held
        return self._loss(k, ranges, written)

    def _holder(self, k: int, ranges: list[range], written: list[_Written]) -> _Fate | None:
        for span in ranges:
            at = bisect_left(self._indexes, span.start)
            if at < len(self._indexes) and self._indexes[at] in span:
                return _Fate(True, "message", None, self._ordered[self._indexes[at]].position)
        for message, middleware, has_text in written:
            if has_text:
                return _Fate(True, _place(message), middleware, message.position)
        return _Fate(True, "tools") if self._in_tools(self._snapshot.requests[k].setup) else None

    def _loss(self, k: int, ranges: list[range], written: list[_Written]) -> _Fate:
        """What happened to the newest message that had it by then."""
        dropped = self._dropped_in(k)
        changed = {each.message.position: each for each in written}
        stops = [span.stop for span in (*ranges, *(span for span, _ in dropped))]
        known = max([0, *stops, *(at + 1 for at in changed if at is not None)])

        if (position := _last_below(self._whole, known)) is None:
            if (position := _last_below(self._cut, known)) is not None:
                return _Fate(False, "cut", None, position)
            if self._last_held:
                return _Fate(False, "withdrawn", self._last_held.middleware)
            return _Fate(False, "not_yet")
        if stub := changed.get(position):
            original = at_position(position, self._transcript)
            return _Fate(False, treatment_of(stub.message, original), stub.middleware, position)
        by = self._who_dropped(position, dropped)
        summaries = (w.message for w in written if w.middleware == by and is_summary(w.message))
        is_covered = by and any(position < self._summary_end(by, each.text) for each in summaries)
        return _Fate(False, "summarised" if is_covered else "dropped", by, position)

    def _who_dropped(self, position: int, dropped: list[tuple[range, str]]) -> str | None:
        """Scattered drops are recorded as one wide range, so several may claim a message. A claim
        is weak if it was made while the message was still sent, and strong if it is the one that
        held in the last request. Otherwise the narrowest is the best."""
        claims = [
            ((position, by) in self._idle_claims, by != self._blamed.get(position), len(span), by)
            for span, by in dropped
            if position in span
        ]
        self._blamed[position] = min(claims)[-1] if claims else None
        return self._blamed[position]

    def _dropped_in(self, k: int) -> list[tuple[range, str]]:
        changes = self._snapshot.requests[k].changes
        return [(range(*span), each.middleware) for each in changes for span in each.dropped]

    def _read_blob(self, name: str) -> _Written:
        blob: Any = self._snapshot.blobs.get(name)
        message = message_in(blob, self._transcript)
        return _Written(message, blob.get("by"), self._query.is_sent_in(message))

    def _is_in_tools(self, setup: Setup) -> bool:
        parts = ((each.name, each.description, to_json(each.parameters)) for each in setup.tools)
        return any(self._query.is_in(f"{a}\n{b}\n{c.decode()}") for a, b, c in parts)


def _place(message: Message) -> Holder:
    if message.position is not None:
        return "message"
    if is_summary(message):
        return "summary"
    return "instructions" if message.is_instruction else "added"


def _last_below(positions: list[int], stop: int) -> int | None:
    at = bisect_left(positions, stop)
    return positions[at - 1] if at else None
