"""Lines that are entered and not yet taken: by the running turn as a steer, or else by the chat."""

from __future__ import annotations

import asyncio
import re
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from .commands import is_command

if TYPE_CHECKING:
    from harness import Message


class TypedLine(NamedTuple):
    """One entry. What it asks for is read from `shown`, so a long paste is only ever text."""

    shown: str
    """With a mark in the place of each long paste."""
    text: str

    @property
    def is_command(self) -> bool:
        return is_command(self.shown)

    @property
    def is_shell_command(self) -> bool:
        """Not a Markdown picture, and not several lines."""
        return bool(re.fullmatch(r"!!?\s*[^\s!\[].*", self.shown))

    @property
    def message_text(self) -> str:
        """Two slashes send the name of a command as text."""
        is_escaped = self.shown.startswith("/") and is_command(self.shown[1:])
        return self.text[1:] if is_escaped else self.text


class TypedLines:
    """One queue for both, so that a line that comes too late for its turn can't be lost.

    A turn takes nothing past a command: what follows /clear is meant for the next session.
    """

    def __init__(
        self, on_taken: Callable[[TypedLine], None], as_steer: Callable[[TypedLine], Message]
    ) -> None:
        self.waiting: deque[TypedLine] = deque()
        self._on_taken, self._as_steer = on_taken, as_steer
        self._changed = asyncio.Event()
        self._closed = False

    def put(self, line: TypedLine) -> None:
        self.waiting.append(line)
        self._changed.set()

    def close(self) -> None:
        self._closed = True
        self._changed.set()

    async def next(self) -> TypedLine | None:
        while not (self.waiting or self._closed):
            self._changed.clear()
            await self._changed.wait()
        return self._take() if self.waiting else None

    def empty(self) -> bool:
        return not self.waiting or self.waiting[0].is_command or self.waiting[0].is_shell_command

    def get_nowait(self) -> Message:
        return self._as_steer(self._take())

    def _take(self) -> TypedLine:
        self._on_taken(line := self.waiting.popleft())
        return line
