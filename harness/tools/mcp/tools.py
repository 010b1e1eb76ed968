"""The tools of MCP servers."""

from __future__ import annotations

import asyncio
import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from harness.core.errors import ConfigError, ToolError, missing_extra
from harness.core.messages import ToolCall
from harness.core.threads import in_own_thread, to_the_end
from harness.core.tools import Tool

from .files import read_servers
from .servers import McpServer

if TYPE_CHECKING:
    from anyio.from_thread import BlockingPortal
    from mcp import types

    from .connection import ServerLink

_LONGEST_NAME = 64


class McpTools:
    """Runs servers for the length of a `with` or `async with` block, and iterates their tools.

    The connections live on an event loop of their own, so turns on any loop can share them.

    Args:
        sources: Servers, and paths of MCP files.
        on_failure: Gets one line for each server that is wrong or won't start, and the rest go on.
            Without it, such a server is a ConfigError.
        root: What `${workspaceFolder}` means in a file that is not in a project's `.vscode` or
            `.cursor` folder.
    """

    def __init__(
        self,
        *sources: McpServer | str | Path,
        on_failure: Callable[[str], None] | None = None,
        root: str | Path = ".",
    ) -> None:
        self._on_failure = on_failure or _refuse
        self._servers: dict[str, McpServer] = {}
        folder = Path(root).expanduser().resolve()
        for source in sources:
            if isinstance(source, McpServer):
                self._add(source)
            else:
                for server in read_servers(source, folder, self._on_failure):
                    self._add(server)
        self._held = ExitStack()
        self._portal: BlockingPortal | None = None
        self._tools: list[Tool] = []

    def __iter__(self) -> Iterator[Tool]:
        if self._portal is None:
            raise ConfigError("The MCP servers aren't running. Use: with McpTools(...) as tools")
        return iter(self._tools)

    def __enter__(self) -> Self:
        with ExitStack() as undo:
            undo.callback(self.__exit__)
            portal, links = self._open()
            self._adopt(portal, links, portal.call(_start_all, links))
            undo.pop_all()
        return self

    def __exit__(self, *exc: object) -> None:
        self._portal = None
        self._held.close()

    async def __aenter__(self) -> Self:
        try:
            portal, links = await to_the_end(in_own_thread(self._open))
            started = await asyncio.wrap_future(portal.start_task_soon(_start_all, links))
            self._adopt(portal, links, started)
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *exc: object) -> None:
        await to_the_end(in_own_thread(self.__exit__))

    def _add(self, server: McpServer) -> None:
        if self._servers.setdefault(server.name, server) != server:
            self._on_failure(f'Two MCP servers are named "{server.name}". Rename the second.')

    def _open(self) -> tuple[BlockingPortal, list[ServerLink]]:
        try:
            from anyio.from_thread import start_blocking_portal

            from .connection import ServerLink
        except ImportError as error:
            raise missing_extra("mcp", "An MCP server") from error
        portal = self._held.enter_context(start_blocking_portal(name="harness-mcp"))
        links = [ServerLink(server) for server in self._servers.values()]
        self._held.callback(portal.call, _close_all, links)
        return portal, links

    def _adopt(
        self,
        portal: BlockingPortal,
        links: list[ServerLink],
        started: list[list[types.Tool] | BaseException],
    ) -> None:
        offered: list[tuple[ServerLink, types.Tool]] = []
        for link, outcome in zip(links, started, strict=True):
            if isinstance(outcome, list):
                offered += [(link, each) for each in outcome]
            elif isinstance(outcome, ConfigError):
                self._on_failure(str(outcome))
            else:
                raise outcome
        names = _names([(link.server.name, each.name) for link, each in offered])
        self._tools = [
            self._tool(portal, name, link, listed)
            for name, (link, listed) in zip(names, offered, strict=True)
            if link.server.offers(listed.name)
        ]
        self._portal = portal

    def _tool(
        self, portal: BlockingPortal, name: str, link: ServerLink, listed: types.Tool
    ) -> Tool:
        from .results import content_of

        server = link.server

        async def call(**arguments: Any) -> Any:
            if self._portal is not portal:
                raise ToolError(f'The MCP server "{server.name}" was closed. The call was not run.')
            sent = portal.start_task_soon(link.call, listed.name, arguments)
            return content_of(await asyncio.wrap_future(sent))

        hints = listed.annotations if server.trust_hints else None
        read_only = bool(hints and hints.read_only_hint)
        return Tool(
            name,
            listed.description or listed.title or "",
            {"type": "object", "properties": {}} | listed.input_schema,
            call,
            # The server checks the arguments: its schema may be in a draft that we would misread.
            ToolCall.parse,
            idempotent=read_only or bool(hints and hints.idempotent_hint),
            read_only=read_only,
            timeout=server.timeout,
            parallel=read_only,
        )


def _refuse(problem: str) -> None:
    raise ConfigError(problem)


async def _start_all(links: list[ServerLink]) -> list[list[types.Tool] | BaseException]:
    return await asyncio.gather(*(link.start() for link in links), return_exceptions=True)


async def _close_all(links: list[ServerLink]) -> None:
    await asyncio.gather(*(link.close() for link in links))


def _names(pairs: list[tuple[str, str]]) -> list[str]:
    """Tool names that providers take. They ignore order, so that stored calls find them again."""
    plain = [re.sub(r"[^a-zA-Z0-9_-]|^(?=[0-9-])", "_", "__".join(pair)) for pair in pairs]
    counts = Counter(plain)
    return [
        name if counts[name] == 1 and len(name) <= _LONGEST_NAME else _marked(name, pair)
        for name, pair in zip(plain, pairs, strict=True)
    ]


def _marked(name: str, pair: tuple[str, str]) -> str:
    mark = "_" + hashlib.sha256(ascii(pair).encode()).hexdigest()[:8]
    return name[: _LONGEST_NAME - len(mark)] + mark
