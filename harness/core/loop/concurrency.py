"""Which calls may run at the same time, within one reply and across a tree of sub-agents."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Coroutine, Iterator, Mapping
from contextlib import asynccontextmanager
from itertools import groupby
from typing import Any

from harness.core.messages import ToolCall
from harness.core.tools import Tool

from .sub_agent import SubAgent


def batches(calls: list[ToolCall], tools: Mapping[str, Tool]) -> Iterator[list[ToolCall]]:
    """Runs of calls that may overlap, in call order."""
    for overlap, run in groupby(calls, lambda c: c.name not in tools or tools[c.name].parallel):
        batch = list(run)
        yield from [batch] if overlap else ([call] for call in batch)


async def together(jobs: list[Coroutine[Any, Any, None]]) -> None:
    """Run the jobs at once. None outlives this call, and the first error is raised as it is."""
    if len(jobs) == 1:
        return await jobs[0]
    try:
        async with asyncio.TaskGroup() as group:
            for job in jobs:
                group.create_task(job)
    except BaseExceptionGroup as errors:
        raise errors.exceptions[0] from errors.exceptions[0].__cause__
    return None


class Slots:
    """What all the agents of one tree wait their turn for."""

    def __init__(self, limit: int) -> None:
        self.question = asyncio.Lock()
        """Held while the approver is asked, since a person answers one question at a time."""
        # By depth: with one pool, parents could fill it and leave no slot for their children.
        self._by_depth: dict[int, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(limit))
        self._door = asyncio.Lock()
        self._running = 0
        self._none_running = asyncio.Event()

    @asynccontextmanager
    async def hold(self, tool: Tool, depth: int) -> AsyncIterator[None]:
        """Wait until the tool may run. One that is not parallel overlaps no other in the tree."""
        async with self._by_depth[depth]:
            if isinstance(tool, SubAgent):  # It does nothing itself. Its own calls come here.
                yield
            elif tool.parallel:
                async with self._beside_others():
                    yield
            else:
                async with self._door:
                    if self._running:
                        await self._none_running.wait()
                    yield

    @asynccontextmanager
    async def _beside_others(self) -> AsyncIterator[None]:
        async with self._door:
            self._running += 1
            self._none_running.clear()
        try:
            yield
        finally:
            self._running -= 1
            if not self._running:
                self._none_running.set()
