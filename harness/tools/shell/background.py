"""Commands that run on while the conversation does, and the tools that read and stop them."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Callable
from typing import Any

from harness.core.closing import Closeable
from harness.core.errors import ToolError
from harness.core.tools import Tool, ToolContext, ToolResult, Verdict, tool
from harness.tools.masking import masking

from .output import ending_of, report
from .process import RunningCommand

MAX_RUNNING = 10
MAX_WAIT_SECONDS = 600

_DETAILS_KEY = "background_command"
_START_SECONDS = 1.0  # Enough to see most commands fail that are going to.


class BackgroundCommands(Closeable):
    """Holds the commands that a `shell_tool` starts in the background. Closing it kills them.

    Give a Runner its `tools` too. A session reaches only the commands that it started.
    """

    def __init__(self) -> None:
        self._commands: dict[str, RunningCommand] = {}
        """By the random key of the call that started each, which its result's details keep."""
        self.tools: tuple[Tool, ...] = (masking(self._reader()), masking(self._stopper()))

    async def _start(
        self, launch: Callable[[], RunningCommand], ctx: ToolContext[Any]
    ) -> ToolResult:
        keys = _keys_of_session(ctx)
        running = [
            str(id)
            for id, key in enumerate(keys, 1)
            if key in self._commands and self._commands[key].is_running
        ]
        if len(running) >= MAX_RUNNING:
            raise ToolError(f"Stop a background command first. These run: {', '.join(running)}.")
        command = launch()
        try:
            code = await command.wait(_START_SECONDS)
        except asyncio.CancelledError:
            await command.stop()  # With no result, nobody would know its id.
            raise
        if code is not None:
            return ToolResult(report(command.output, ending_of(code)), {"exit_code": code})
        self._commands[ctx.key] = command
        ending = f"running in the background with id {len(keys) + 1}"
        return ToolResult(report(command.read(), ending), {_DETAILS_KEY: ctx.key})

    async def aclose(self) -> None:
        commands, self._commands = self._commands, {}
        await asyncio.gather(*(each.stop() for each in commands.values()))

    def _command(self, id: int, ctx: ToolContext[Any]) -> RunningCommand:
        keys = _keys_of_session(ctx)
        if not 1 <= id <= len(keys):
            known = ", ".join(map(str, range(1, len(keys) + 1))) or "none"
            raise ToolError(f"No background command has the id {id}. The ids are: {known}.")
        if not (command := self._commands.get(keys[id - 1])):
            raise ToolError("That command ended with the program that started it. Start it again.")
        return command

    def _reader(self) -> Tool:
        @tool(guard=_allow, read_only=True, polls=True, timeout=math.inf)
        async def read_command(id: int, ctx: ToolContext[Any], wait: float = 0) -> str:
            """Get a background command's new output, after `wait` seconds or once it ends."""
            command = self._command(id, ctx)
            code = await command.wait(min(wait, MAX_WAIT_SECONDS))
            return report(command.read(), "still running" if code is None else ending_of(code))

        return read_command

    def _stopper(self) -> Tool:
        @tool(guard=_allow, idempotent=True, parallel=False, timeout=math.inf)
        async def stop_command(id: int, ctx: ToolContext[Any]) -> str:
            """Kill a background command."""
            command = self._command(id, ctx)
            ending = "stopped" if command.is_running else "it had already ended"
            await command.stop()
            return report(command.read(), ending)

        return stop_command


def _allow(*_: object) -> Verdict:
    return Verdict("allow")


def _keys_of_session(ctx: ToolContext[Any]) -> list[str]:
    """In the order of their ids, which count from 1."""
    details = (message.details for message in ctx.transcript if message.details)
    return [str(each[_DETAILS_KEY]) for each in details if _DETAILS_KEY in each]
