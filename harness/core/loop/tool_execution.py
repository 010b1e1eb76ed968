"""Running one tool, and putting whatever happens into words for the model."""

from __future__ import annotations

import asyncio
import inspect
import logging
import math
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any

from harness.core.clipping import MAX_STORED_CHARS, clip
from harness.core.errors import ConfigError, ToolError
from harness.core.messages import Message, ToolCall, result_of
from harness.core.threads import in_own_thread, resolved
from harness.core.tools import Tool
from harness.core.transcript import END_TURN

from .hung_calls import limiting_hung_calls
from .tool_values import Content, ValueReader

log = logging.getLogger(__name__)

RESULT_CHARS = 50_000


@dataclass(frozen=True)
class ToolLimits:
    """The seconds that a tool may take unless it sets its own, and the size of its result."""

    timeout: float
    result_chars: int


class CallInterrupted(asyncio.CancelledError):
    """A cancellation, with the result in which the cancelled tool says how far it got."""

    def __init__(self, result: Message) -> None:
        self.result = result


async def execute(
    tool: Tool,
    call: ToolCall,
    arguments: dict[str, Any],
    limits: ToolLimits,
    hint: Callable[[str], str],
) -> Message:
    """`hint` gives the words for the mark of a cut, from the text that is stored."""
    seconds = limits.timeout if tool.timeout is None else tool.timeout
    deadline = asyncio.timeout(None if math.isinf(seconds) else seconds)
    cancellations = _cancellations()
    try:
        async with deadline:
            with limiting_hung_calls(tool.name):
                content = await _run(tool, arguments, ValueReader(deadline.expired))
        return clipped(_success(call, content), limits.result_chars, hint)
    except ToolError as error:
        text = f"Error: {error}"
        if _cancellations() > cancellations:
            result = result_of(call, "error", text, interrupted=True)
            raise CallInterrupted(clipped(result, limits.result_chars, hint)) from error
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        if isinstance(error, asyncio.CancelledError) and _cancellations():
            raise
        log.info("The tool %s failed", tool.name, exc_info=True)
        text = f"Error: {type(error).__name__}: {error}"
        if deadline.expired():
            text = (
                f"Error: {tool.name} timed out after {seconds:g} s. "
                "It may still be running, and its effect is unknown."
            )
    return clipped(result_of(call, "error", text), limits.result_chars, hint)


def result_from(call: ToolCall, value: Any) -> Message:
    """The result for a value that a caller gives, as if the tool had returned or raised it."""
    if isinstance(value, BaseException):
        kind = "" if isinstance(value, ToolError) else f"{type(value).__name__}: "
        return result_of(call, "error", f"Error: {kind}{value}")
    try:
        result = _success(call, ValueReader(lambda: False).read(value))
    except ToolError as error:
        raise ConfigError(
            f"{value!r:.80} can't be the result of {call.name}. Give text, or what JSON can hold."
        ) from error
    return result.with_text(clip(result.text, MAX_STORED_CHARS))


def clipped(result: Message, chars: int, hint: Callable[[str], str] = lambda stored: "") -> Message:
    """The result, cut with a mark if it is longer than that. The whole is kept beside it."""
    if len(text := result.text) <= chars:
        return result
    stored = clip(text, MAX_STORED_CHARS)
    return replace(result, text=clip(text, chars, hint(stored)), uncut=stored)


def _success(call: ToolCall, content: Content) -> Message:
    kind = END_TURN if content.ends_turn else ""
    return result_of(
        call,
        "ok",
        content.text,
        images=content.images,
        files=content.files,
        details=content.details,
        kind=kind,
    )


async def _run(tool: Tool, arguments: dict[str, Any], reader: ValueReader) -> Content:
    """Call the tool and read its value, which for an iterator is where the work happens."""

    def call_and_read() -> Any:
        # On one thread, because a database cursor may only be read where it was made.
        value = tool.function(**arguments)
        return value if isinstance(value, Awaitable | AsyncIterator) else reader.read(value)

    if inspect.iscoroutinefunction(tool.function):
        value = await tool.function(**arguments)
    else:
        value = await resolved(await in_own_thread(call_and_read))
    if isinstance(value, Content):
        return value
    if isinstance(value, AsyncIterator):
        value = await reader.collect(value)
    if isinstance(value, str | None):
        return reader.read(value)
    return await in_own_thread(lambda: reader.read(value))


def _cancellations() -> int:
    task = asyncio.current_task()
    return task.cancelling() if task else 0
