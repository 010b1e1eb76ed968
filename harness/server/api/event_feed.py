"""A turn's latest events, as server-sent events that each client reads at its own pace."""

from __future__ import annotations

import asyncio
import secrets
from collections import deque
from collections.abc import AsyncIterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

from pydantic_core import to_json
from starlette.responses import StreamingResponse

from harness.core import events
from harness.core.records import well_formed

MAX_BYTES = 128_000
"""How much of a turn's events is kept. The last few are kept whatever their size."""
_ALWAYS_KEPT = 8
_BURST_BYTES = MAX_BYTES // 16
HEARTBEAT_SECONDS = 15
HEARTBEAT = b": waiting\n\n"
LAST_ID = "end"
EVENT_STREAM = "text/event-stream"


class _Frame(NamedTuple):
    """One event as it is sent."""

    data: bytes
    is_of_child: bool


class Feed:
    """One turn's latest events. The turn never waits: a reader that falls behind gets `reset`."""

    def __init__(self) -> None:
        self._name = secrets.token_hex(4)  # An id from an earlier run must not count in this one.
        self._frames: deque[_Frame] = deque()
        self._count = self._size = self._burst = 0
        self._reply: dict[str, list[str]] = {"text": [], "reasoning": []}
        self._last: bytes | None = None
        self._changed = asyncio.Event()
        self._heartbeat: asyncio.TimerHandle | None = None

    async def add(self, event: events.Event) -> None:
        if not event.path:
            self._follow_reply(event)
        self._count += 1
        added = frame(f"{self._name}-{self._count}", event.type, event.to_json())
        self._frames.append(_Frame(added, bool(event.path)))
        self._size += len(added)
        while self._size > MAX_BYTES and len(self._frames) > _ALWAYS_KEPT:
            self._size -= len(self._frames.popleft().data)
        self._changed.set()
        self._burst += len(added)
        if self._burst > _BURST_BYTES:  # A reply that arrives at once must not outrun every reader.
            self._burst = 0
            await asyncio.sleep(0)

    def close(self, last: bytes) -> None:
        self._last = last
        if self._heartbeat:
            self._heartbeat.cancel()
        self._changed.set()

    async def read(
        self, last_event_id: str | None = None, child_events: bool = False
    ) -> AsyncIterator[bytes]:
        seen = self._place_of(last_event_id)
        while True:
            if seen is None or seen < self._count:
                unseen, seen = self._after(seen, child_events), self._count
                yield unseen or HEARTBEAT
            elif self._last:
                yield self._last
                return
            elif not await self._changes_soon():
                yield HEARTBEAT

    def _place_of(self, event_id: str | None) -> int | None:
        """How many events the client has. None if its id is not from this feed."""
        if event_id in (None, "", LAST_ID):
            return 0
        name, _, number = str(event_id).partition("-")
        is_ours = name == self._name and number.isdecimal() and len(number) < 20
        return int(number) if is_ours and int(number) <= self._count else None

    def _after(self, seen: int | None, child_events: bool) -> bytes:
        if seen is not None and (missed := self._count - seen) <= len(self._frames):
            unseen = reversed([*islice(reversed(self._frames), missed)])
            return b"".join(each.data for each in unseen if child_events or not each.is_of_child)
        reply = {name: well_formed("".join(parts)) for name, parts in self._reply.items()}
        return frame(f"{self._name}-{self._count}", "reset", reply)

    async def _changes_soon(self) -> bool:
        """Wait for an event. False if a heartbeat is due first. All readers share one timer."""
        count, loop = self._count, asyncio.get_running_loop()
        self._heartbeat = self._heartbeat or loop.call_later(HEARTBEAT_SECONDS, self._beat)
        self._changed.clear()
        await self._changed.wait()
        return self._count > count or bool(self._last)

    def _beat(self) -> None:
        self._heartbeat = None
        self._changed.set()

    def _follow_reply(self, event: events.Event) -> None:
        """Keep the reply under way, which a late client can't get from the store."""
        match event:
            case events.TextDelta(text):
                self._reply["text"].append(text)
            case events.ReasoningDelta(text):
                self._reply["reasoning"].append(text)
            case events.RequestFinished() | events.Retrying():
                self._reply = {"text": [], "reasoning": []}


def event_stream(frames: AsyncIterator[bytes]) -> StreamingResponse:
    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}  # The second is for nginx.
    return StreamingResponse(frames, media_type=EVENT_STREAM, headers=headers)


def frame(id: str, type: str, data: Mapping[str, Any]) -> bytes:
    body = to_json({"type": type, **data}, fallback=str, inf_nan_mode="null")
    return b"id: %b\nevent: %b\ndata: %b\n\n" % (id.encode(), type.encode(), body)
