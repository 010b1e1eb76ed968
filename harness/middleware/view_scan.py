"""Deriving something from a long view, without reading all of it at each request."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from harness.core.context import Context
from harness.core.messages import Message

T = TypeVar("T")


def scanned(
    messages: list[Message],
    ctx: Context,
    scan: Callable[[T | None, int, int], T],
    *,
    name: str,
    settings: Hashable = None,
) -> T:
    """What `scan(found, start, stop)` makes of the view, by adding `messages[start:stop]` to what
    it found before them. Messages that middleware added at either end are not scanned.

    If the settings are those of the last scan of this name, and the view has only grown, just the
    new messages are scanned. So nothing outlives a change that earlier middleware makes.
    """
    start, stop = 0, len(messages)
    while stop and messages[stop - 1].position is None:
        stop -= 1
    while start < stop and messages[start].position is None:
        start += 1
    # The memory rides on the first turn, so it is freed with its session. Forks share that turn,
    # so an entry is taken out while it is in use.
    memory: dict[Any, Any] = ctx.turns[0].memo(scanned, lambda _: {}) if ctx.turns else {}
    key, found, done = (ctx.middleware_id, name), None, start
    last_settings, seen, last_found = memory.pop(key, (None, None, None))
    if seen is not None and last_settings == (settings, start) and len(seen) <= stop:
        known = len(seen)
        # Made equal at both ends, the lists are compared by address, with no copy of either.
        seen[:start] = messages[:start]
        seen += messages[known:]
        if seen == messages:
            found, done = last_found, known
    if found is None:
        seen = messages.copy()
    del seen[stop:]
    found = scan(found, done, stop)
    memory[key] = ((settings, start), seen, found)
    return found
