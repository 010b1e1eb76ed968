"""A turn's events as an async iterator."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, Callable, Coroutine
from typing import Any, cast

from harness.core.events import AnyEvent, Emit, Event, Listener
from harness.core.threads import call_in_callers_thread, to_the_end


async def stream_events(
    run: Callable[[Emit], Coroutine[Any, Any, object]], on_event: Listener | None
) -> AsyncGenerator[AnyEvent, None]:
    """Yield what `run` emits. Closing the iterator cancels it."""
    events: asyncio.Queue[Event | None] = asyncio.Queue()

    async def hear(event: Event) -> None:
        if on_event:
            await call_in_callers_thread(on_event, event)
        events.put_nowait(event)

    task = asyncio.create_task(run(hear))
    task.add_done_callback(lambda _: events.put_nowait(None))
    try:
        while event := await events.get():
            yield cast(AnyEvent, event)
        task.result()
    finally:
        task.cancel()
        await to_the_end(asyncio.gather(task, return_exceptions=True))
