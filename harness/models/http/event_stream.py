"""From the bytes of a response, as a rule server-sent events, to its JSON chunks.

An SDK's reader takes its maker's streams only. It fails on other servers' keep-alives, loses a
last event that no blank line follows, and reads a body that isn't a stream as an empty one.
"""

from __future__ import annotations

import json
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from typing import Any

from pydantic_core import from_json

from harness.models.errors import EndlessReplyError, UnreadableReplyError

MAX_BODY_BYTES = 200_000_000

# Servers leave control characters unescaped, and NaN could not be stored.
_decode = json.JSONDecoder(strict=False, parse_constant=lambda _: None).decode


class EventReader:
    """Parses the bytes of one response into JSON chunks, as they arrive."""

    def __init__(self) -> None:
        self.done = False
        self._size = 0
        self._line = bytearray()
        self._data: list[bytes] = []
        self._is_error = False
        self._other_lines: list[bytes] = []

    def feed(self, received: bytes) -> Iterator[Any]:
        """The chunks that these bytes complete."""
        self._size += len(received)
        if self._size > MAX_BODY_BYTES:
            raise EndlessReplyError(f"{MAX_BODY_BYTES:,} bytes")
        *events, rest = received.split(b"\n\n")
        for event in events:
            if (chunk := self._plain_event(event)) is not None:
                yield chunk
            else:
                yield from self._feed_lines(event + b"\n\n")
        if rest:
            yield from self._feed_lines(rest)

    def finish(self) -> Iterator[Any]:
        """What is left at the end: an unterminated event, or a body that was never a stream."""
        yield from self._read([bytes(self._line), b""])
        if self._other_lines and not self.done:
            body = b"\n".join(self._other_lines)
            if (whole := _parsed(body)) is None:
                raise UnreadableReplyError(
                    f"it held {body[:100].decode(errors='replace')!r}, not events"
                )
            yield whole

    def _plain_event(self, event: bytes) -> Any:
        """A short cut for most events: one whole line of data."""
        if self._line or self._data or self._is_error or self.done:
            return None
        return _parsed(event[6:]) if event.startswith(b"data: {") and b"\n" not in event else None

    def _feed_lines(self, received: bytes) -> Iterable[Any]:
        self._line += received
        if b"\n" in received or b"\r" in received:
            lines = bytes(self._line).splitlines(keepends=True)
            self._line = bytearray(b"" if lines[-1].endswith(b"\n") else lines.pop())
            return self._read(lines)
        return ()

    def _read(self, lines: list[bytes]) -> Iterator[Any]:
        for line in lines:
            if self.done:
                return
            line = line.removeprefix(BOM_UTF8).strip()
            name, _, value = line.partition(b":")
            if not line:
                if self._data:
                    yield from self._held_event()
                self._is_error = False
            elif name in (b"data", b"error"):
                self._is_error |= name == b"error"
                if value.lstrip() == b"[DONE]":
                    yield from self._held_event()
                    self.done = True
                elif not self._data and (chunk := _parsed(value)) is not None:
                    yield {"error": chunk} if self._is_error else chunk
                else:
                    self._data.append(value)
            elif name == b"event":
                self._is_error = value.lstrip() == b"error"
            elif name not in (b"", b"id", b"retry"):
                self._other_lines.append(line)

    def _held_event(self) -> Iterator[Any]:
        """An event whose first line was no JSON: one of several lines, a keep-alive, or damage."""
        data, self._data = b"\n".join(self._data).strip(), []
        chunk = _parsed(data)
        if self._is_error:
            yield {"error": chunk or data.decode(errors="replace") or "an error"}
        elif chunk is not None:
            yield chunk
        elif b"{" in data:  # Skipping it could lose words from the middle of an answer.
            raise UnreadableReplyError("a piece of it was not valid JSON")


def _parsed(data: bytes) -> Any:
    try:
        return from_json(data, allow_inf_nan=False)
    except ValueError:
        return _parsed_leniently(data)


def _parsed_leniently(data: bytes) -> Any:
    try:
        return _decode(data.decode(errors="replace"))
    except (ValueError, RecursionError):
        return None
