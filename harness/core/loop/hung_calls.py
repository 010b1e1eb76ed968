"""Tool calls whose threads were given up on. Python can't stop them, so their number is limited."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from harness.core.errors import ToolError
from harness.core.threads import started_threads

MAX_OF_A_TOOL = 64
MAX_IN_ALL = 128
"""Past this, one hung call is enough to pause a tool."""
PAUSE_SECONDS = 30

_tool_of: dict[threading.Thread, str] = {}
_next_trial: dict[str, float] = {}
"""For each tool whose last call hung, when it may be tried again if too many have."""


@contextmanager
def limiting_hung_calls(tool: str) -> Iterator[None]:
    """Around a call: refuse a tool that keeps hanging, before it takes every session's threads."""
    if tool in _next_trial:
        _check_room_for(tool)
    threads: list[threading.Thread] = []
    outer = started_threads.set(threads)
    try:
        yield
    except Exception:
        _next_trial.pop(tool, None)
        raise
    except BaseException:  # A timeout arrives as a cancellation.
        for thread in filter(threading.Thread.is_alive, threads):
            _tool_of[thread], _next_trial[tool] = tool, time.monotonic() + PAUSE_SECONDS
        raise
    else:
        _next_trial.pop(tool, None)
    finally:
        started_threads.reset(outer)


def _check_room_for(tool: str) -> None:
    for thread in _tool_of.copy():
        if not thread.is_alive():
            _tool_of.pop(thread, None)
    hung = [*_tool_of.copy().values()]
    if (own := hung.count(tool)) < (1 if len(hung) >= MAX_IN_ALL else MAX_OF_A_TOOL):
        return
    if time.monotonic() < _next_trial.get(tool, 0):
        raise ToolError(
            f"{tool} was not run, because {own} earlier call(s) to it have hung and are still "
            "running. Go on without it, and tell the user."
        )
    _next_trial[tool] = time.monotonic() + PAUSE_SECONDS
