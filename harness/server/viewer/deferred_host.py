"""A host whose model is set up at the first message, so that reading sessions needs none."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping
from typing import Any

from harness.core.messages import Approval, Message
from harness.core.protocols import Store
from harness.core.snapshot import RunSnapshot
from harness.core.threads import in_own_thread
from harness.host import Host


class DeferredHost:
    """Opens a Host when a turn first needs it. If that fails, the next turn tries again."""

    def __init__(self, open_host: Callable[[], Host], store: Store) -> None:
        self.store = store
        self._open_host = open_host
        self._opening: asyncio.Future[Host] | None = None
        self._host: Host | None = None

    async def send(self, id: str, messages: Message, **options: Any) -> RunSnapshot:
        return await (await self.opened()).send(id, messages, **options)

    async def resume(
        self, id: str, approvals: Mapping[str, Approval], **options: Any
    ) -> RunSnapshot:
        await in_own_thread(lambda: self.store.load(id))  # A mistyped id must not start a model.
        return await (await self.opened()).resume(id, approvals, **options)

    async def cancel(self, id: str) -> bool:
        return self._host is not None and await self._host.cancel(id)

    async def is_running(self, id: str) -> bool:
        return self._host is not None and await self._host.is_running(id)

    async def opened(self) -> Host:
        if self._opening is None or (self._opening.done() and self._opening.exception()):
            self._opening = in_own_thread(self._open_host)
        # A turn that is cancelled meanwhile leaves the model loading for the next one.
        self._host = await asyncio.shield(self._opening)
        return self._host
