"""Naming what middleware did. The record has who changed a message; its kind tells how."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from harness.core.messages import Message
from harness.core.request_record import at_position
from harness.core.requests import Request
from harness.core.snapshot import RunSnapshot
from harness.core.tokens import Meter
from harness.middleware.kinds import CLEARED, CLIPPED, SUMMARY

from .findings import Effect, SentMessage, Treatment
from .unlabelled import kind_of_added, kind_of_changed

LeftOut = Mapping[int, tuple[str, Treatment]]
"""By position: the middleware that left a message out, and how."""

_TREATMENTS: dict[str, Treatment] = {CLEARED: "cleared", CLIPPED: "clipped"}


def is_summary(message: Message) -> bool:
    return message.position is None and (message.kind or kind_of_added(message.text)) == SUMMARY


def summary_blobs(snapshot: RunSnapshot) -> dict[str, str]:
    """The text of each summary that was ever sent, by the digest under which views name it."""
    messages = {name: b.get("message") for name, b in snapshot.blobs.items() if isinstance(b, dict)}
    return {
        name: data.get("text", "")
        for name, data in messages.items()
        if isinstance(data, dict)
        and "position" not in data
        and (data.get("kind") or kind_of_added(data.get("text", ""))) == SUMMARY
    }


def treatment_of(message: Message, original: Message | None) -> Treatment:
    """How a middleware came by a message that is not the transcript's own."""
    if original is None:
        return "added"
    is_labelled = message.kind != original.kind
    kind = message.kind if is_labelled else kind_of_changed(message, original)
    return _TREATMENTS.get(kind, "edited")


def left_out(snapshot: RunSnapshot, request: Request, sent: Sequence[SentMessage]) -> LeftOut:
    if not request.changes:
        return {}
    kept = {each.message.position for each in sent}
    summarised = {
        each.middleware: summarised_through(snapshot, each.middleware, each.message.text)
        for each in sent
        if each.kind == "summary" and each.middleware
    }
    # Scattered drops are recorded as one wide range, so a narrower range has the better claim.
    ranges = [(range(*span), c.middleware) for c in request.changes for span in c.dropped]
    found: dict[int, tuple[str, Treatment]] = {}
    for positions, by in sorted(ranges, key=lambda each: len(each[0])):
        for position in positions:
            if position not in kept and position not in found:
                covered = position < summarised.get(by, 0)
                found[position] = (by, "summarised" if covered else "dropped")
    return found


def summarised_through(snapshot: RunSnapshot, middleware: str, text: str) -> int:
    """Where a summary ends. A stored request may have dropped later messages beside it."""
    state: Any = snapshot.middleware_state.get(middleware)
    for stored in (state, state.get("previous")) if isinstance(state, dict) else ():
        match stored:
            case {"summary": str(summary), "through": int(through)}:
                # What is kept of the history follows the summary, after an empty line.
                if summary and f"{text}\n\n".partition("\n")[2].startswith(f"{summary}\n\n"):
                    return through
    # An older summary stands for what the first request that held it left out.
    names = {name for name, each in summary_blobs(snapshot).items() if each == text}
    first = next(r for r in snapshot.requests if r.changes and not names.isdisjoint(r.view))
    stops = (stop for c in first.changes if c.middleware == middleware for _, stop in c.dropped)
    through = max(stops, default=0)
    # The user's request of that time was summarised too, though it stayed until its turn ended.
    while (pinned := at_position(through, snapshot.transcript)) and pinned.role == "user":
        through += 1
    return through


def effects(
    sent: Sequence[SentMessage], missing: LeftOut, transcript: Sequence[Message], meter: Meter
) -> Iterator[Effect]:
    treated: dict[tuple[str, Treatment], list[tuple[int | None, int]]] = defaultdict(list)
    for position in sorted(missing):
        treated[missing[position]].append((position, 0))
    for each in sent:
        if each.middleware and each.treatment:
            position_then = None if each.treatment == "added" else each.message.position
            treated[each.middleware, each.treatment].append((position_then, each.tokens))
    for (middleware, treatment), messages in treated.items():
        positions = sorted(at for at, _ in messages if at is not None)
        before = meter(transcript[at] for at in positions)
        after = sum(tokens for _, tokens in messages)
        yield Effect(middleware, treatment, len(messages), _ranges(positions), before, after)


def _ranges(positions: Sequence[int]) -> tuple[tuple[int, int], ...]:
    runs = (list(run) for _, run in groupby(enumerate(positions), lambda pair: pair[1] - pair[0]))
    return tuple((run[0][1], run[-1][1] + 1) for run in runs)
