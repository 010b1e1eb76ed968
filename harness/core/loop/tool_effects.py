"""What a running tool does through its `ctx`, from the loop or from its own thread."""

from __future__ import annotations

import asyncio
from collections import deque
from typing import Any

from harness.core.errors import ConfigError
from harness.core.events import Emit, ToolProgress
from harness.core.messages import ToolCall


class NoEffects:
    """For a guard, a preview, a policy or an approver, which only judge a call."""

    def update_metadata(self, values: dict[str, Any]) -> None:
        raise ConfigError("Only a running tool can update metadata, not what judges its call.")

    def progress(self, text: str) -> None:
        pass


class CallEffects:
    """Passes one call's progress on in order, and holds its metadata until it has a result."""

    def __init__(self, call: ToolCall, emit: Emit) -> None:
        self.metadata: dict[str, Any] = {}
        self._call, self._emit = call, emit
        self._loop = asyncio.get_running_loop()
        self._unsent: deque[str] = deque()
        self._sender: asyncio.Task[None] | None = None
        self._is_open = True

    def update_metadata(self, values: dict[str, Any]) -> None:
        self.metadata |= values

    def progress(self, text: str) -> None:
        if self._is_open:  # A tool that timed out may run on, but its call is over.
            self._unsent.append(text)
            self._loop.call_soon_threadsafe(self._start_sending)

    async def flush(self) -> None:
        """Wait until the listener has heard everything. Raises what the listener raised."""
        self._is_open = False
        if self._sender:
            await self._sender
        await self._send()

    def close(self) -> None:
        self._is_open = False
        if self._sender:
            self._sender.cancel()

    def _start_sending(self) -> None:
        last = self._sender
        if self._is_open and (last is None or (last.done() and not last.exception())):
            self._sender = self._loop.create_task(self._send())

    async def _send(self) -> None:
        while self._unsent:
            await self._emit(ToolProgress(self._call, self._unsent.popleft()))
