"""A job's events, read from the store as its steps arrive there. None passes through Temporal."""

from __future__ import annotations

import asyncio
import time

from harness.core.errors import HarnessError
from harness.core.events import Emit
from harness.core.snapshot import RunSnapshot
from harness.core.threads import in_storage_thread
from harness.sessions.stored_steps import StoredSteps

from .job import Job

_LEAST_PAUSE_SECONDS = 0.05
_QUIET_PAUSE_SECONDS = 0.4
_PAUSE_TO_READING = 10  # So that following a long session takes a tenth of a core at most.


async def follow(job: Job, stored: StoredSteps, emit: Emit) -> RunSnapshot:
    """Emit an event for each step that the job stores, and return its result."""
    result, pause = asyncio.create_task(job.result()), _LEAST_PAUSE_SECONDS
    try:
        while True:
            is_over = bool((await asyncio.wait([result], timeout=pause))[0])
            began = time.monotonic()
            steps = await in_storage_thread(stored.take, job.key)
            pause = _LEAST_PAUSE_SECONDS if steps else min(pause * 1.5, _QUIET_PAUSE_SECONDS)
            pause = max(pause, (time.monotonic() - began) * _PAUSE_TO_READING)
            for revision, event in steps:
                if not _is_after(result, revision):
                    await emit(event)
            if is_over:
                return result.result()
    finally:
        result.cancel()
        await asyncio.gather(result, return_exceptions=True)


def _is_after(result: asyncio.Task[RunSnapshot], revision: int) -> bool:
    """Whether that checkpoint is known to be a later job's."""
    if not result.done():
        return False
    error = result.exception()
    end = error.snapshot if isinstance(error, HarnessError) else result.result()
    return end is not None and revision > end.revision
