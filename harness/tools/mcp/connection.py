"""The connection to one MCP server, made again after it breaks. All of it runs on one loop."""

from __future__ import annotations

import asyncio
import logging
from collections import deque
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from contextvars import ContextVar
from typing import Any

import anyio
import httpx2
from mcp import Client, MCPError, types
from mcp.shared.exceptions import ConnectionClosedError

from harness.core.errors import ConfigError, ToolError

from .mending import mend
from .servers import McpServer
from .transports import LONGEST_LINE, log, over_http, over_pipes, over_sse

# With no handler at all, Python prints the SDK's tracebacks over the application's screen.
for _sdk_logger in ("mcp", "client"):
    logging.getLogger(_sdk_logger).addHandler(logging.NullHandler())

MAX_TOOLS = 2000
_LAST_LINES = 12
# What a server answers to a transport that it doesn't speak.
_OTHER_TRANSPORT = (400, 404, 405, 406)
# What it answers to a session that it has forgotten. The protocol says 404, and many say 400.
_UNKNOWN_SESSION = (400, 404)

_call_statuses: ContextVar[list[int]] = ContextVar("call_statuses")
"""The HTTP statuses of one call's requests. The SDK sends each in its caller's context."""


class ServerLink:
    """The way to one MCP server, which connects again if the server has gone away."""

    def __init__(self, server: McpServer) -> None:
        self.server = server
        self._this = f'The MCP server "{server.name}"'
        self._connections: list[_Connection] = []

    async def start(self) -> list[types.Tool]:
        connection = await self._connection()
        if connection.client is None:
            said = f" Its last output: {words}" if (words := connection.last_words) else ""
            raise ConfigError(f"{self._this} did not start: {connection.failure}.{said}")
        names = [each.name for each in connection.tools]
        if self.server.include_tools and not any(map(self.server.offers, names)):
            raise ConfigError(
                f"{self._this} has none of the tools that are to be included. "
                f"It has: {', '.join(names):.1000}."
            )
        return connection.tools

    async def call(
        self, name: str, arguments: dict[str, Any], *, may_resend: bool = True
    ) -> types.CallToolResult:
        """Sends the call again only if a restarted server turned it away without running it."""
        connection = await self._connection()
        if connection.client is None:  # Its stderr may hold secrets, so the model gets none.
            raise ToolError(
                f"{self._this} stopped and did not start again: {connection.failure}. "
                "This call was not run."
            )
        statuses: list[int] = []
        try:
            return await connection.call(name, arguments, statuses)
        except MCPError as error:
            closed = isinstance(error, ConnectionClosedError)
            if not closed and (429 in statuses or await connection.still_works()):
                raise ToolError(f"{self._this} answered: {error}") from error
            connection.ended.set()
            if not (statuses and all(each in _UNKNOWN_SESSION for each in statuses)):
                what = "stopped answering" if closed else f'failed with "{error}"'
                raise ToolError(
                    f"{self._this} {what}, so the effect of this call is unknown. "
                    "It was not repeated. The next call connects anew."
                ) from error
            if not may_resend:
                raise ToolError(f"{self._this} refused this call: {error}") from error
        return await self.call(name, arguments, may_resend=False)

    async def close(self) -> None:
        for connection in self._connections:
            connection.close()
        await asyncio.gather(*(each.task for each in self._connections))

    async def _connection(self) -> _Connection:
        self._connections = [each for each in self._connections if not each.task.done()]
        if not self._connections or self._connections[-1].ended.is_set():
            self._connections.append(_Connection(self.server))
        connection = self._connections[-1]
        await connection.settled.wait()
        return connection


class _Connection:
    """One run of a server. It has its own task, as the SDK's contexts must end where they began."""

    def __init__(self, server: McpServer) -> None:
        self.server = server
        self.client: Client | None = None
        self.tools: list[types.Tool] = []
        self.failure = f"it gave no answer in {server.start_timeout:g} s"
        self.settled = asyncio.Event()
        self.ended = asyncio.Event()
        self._stderr: deque[str] = deque(maxlen=_LAST_LINES)
        self._status = 0
        self._older = server.sse or not server.url
        """Whether to begin with "initialize" and, over HTTP, to use SSE.

        A program gets that first, since many exit or hang at the newer protocol's first message.
        """
        self._scope = anyio.CancelScope(deadline=anyio.current_time() + server.start_timeout)
        self.task = asyncio.create_task(self._live())

    @property
    def last_words(self) -> str:
        return " | ".join(self._stderr.copy())[-LONGEST_LINE:]

    def close(self) -> None:
        self.ended.set()
        if not self.settled.is_set():
            self._scope.cancel()

    async def call(
        self, name: str, arguments: dict[str, Any], statuses: list[int]
    ) -> types.CallToolResult:
        assert self.client
        token = _call_statuses.set(statuses)
        try:
            return await self.client.call_tool(name, arguments)
        finally:
            _call_statuses.reset(token)

    async def still_works(self) -> bool:
        """Asks whether the server still knows our session, since no standard error says so."""
        if self.server.url and self.client:
            try:
                await self.client.list_tools()
            except MCPError:
                return False
        return True

    async def _live(self) -> None:
        try:
            with self._scope:
                try:
                    await self._serve()
                except Exception as error:
                    if self.client or not self._speaks_another_way(error):
                        raise
                    self._older = not self._older
                    await self._serve()
        except Exception as error:
            self.failure = self._explain(error)
            log.info("The MCP server %s failed: %s", self.server.name, self.failure)
        finally:
            self.ended.set()
            self.settled.set()

    def _speaks_another_way(self, error: BaseException) -> bool:
        if self.server.url:
            return self._status in _OTHER_TRANSPORT
        error = _first(error)
        return isinstance(error, MCPError) and not isinstance(error, ConnectionClosedError)

    async def _serve(self) -> None:
        async with Client(
            self._watched(self._transport()),
            cache=None,
            mode="legacy" if self._older else "auto",
            # A tool that breaks its own output schema has still done its work.
            validate_tool_results=False,
        ) as client:
            self.tools = await _all_tools(client)
            self.client = client
            self._scope.deadline = float("inf")
            self.settled.set()
            await self.ended.wait()

    def _transport(self) -> AbstractAsyncContextManager[Any]:
        if not self.server.url:
            return over_pipes(self.server, self._stderr.append)
        return (over_sse if self._older else over_http)(self.server, self._note_status)

    @asynccontextmanager
    async def _watched(self, transport: AbstractAsyncContextManager[Any]) -> AsyncIterator[Any]:
        """Notices a server that ends between calls, so that the next call isn't lost on it."""
        send, receive = anyio.create_memory_object_stream[Any]()

        async def relay(messages: Any) -> None:
            with send, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                async for each in messages:
                    if isinstance(reply := getattr(each, "message", None), types.JSONRPCResponse):
                        mend(reply.result)
                    await send.send(each)
            if self.client:  # Until then, the other way may still be tried.
                log.info("The MCP server %s has ended", self.server.name)
                self.ended.set()

        async with transport as (read, write), receive, anyio.create_task_group() as group:
            group.start_soon(relay, read)
            yield receive, write
            group.cancel_scope.cancel()

    async def _note_status(self, response: httpx2.Response) -> None:
        is_post = response.request.method == "POST"
        if is_post or self._older:
            self._status = response.status_code
        if is_post:
            _call_statuses.get([]).append(response.status_code)
        if is_post and self._older and response.is_error:
            # The SDK sends nothing more after this, and would leave the caller waiting.
            self.failure = f"it answered HTTP {response.status_code}"
            self.close()

    def _explain(self, error: BaseException) -> str:
        error = _first(error)
        if self._status >= 400:
            what = "headers" if self._status in (401, 403) else "url"
            return f'it answered HTTP {self._status}. Check its "{what}"'
        if isinstance(error, ConnectionClosedError):
            return 'it can\'t be reached. Check its "url"' if self.server.url else "it exited"
        if isinstance(error, OSError) and error.filename:
            return f'{error.strerror}: "{error.filename}". Check its "command" and "cwd"'
        return " ".join(str(error).split())[:300].rstrip(".") or type(error).__name__


def _first(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


async def _all_tools(client: Client) -> list[types.Tool]:
    if client.server_capabilities.tools is None:
        return []
    tools: dict[str, types.Tool] = {}
    cursor = None
    for _ in range(MAX_TOOLS):
        page = await client.list_tools(cursor=cursor)
        tools.update((each.name, each) for each in page.tools)
        if len(tools) > MAX_TOOLS or (cursor and page.next_cursor == cursor):
            break
        if not (cursor := page.next_cursor):
            return list(tools.values())
    raise ConfigError(f"its list of tools has no end, or over {MAX_TOOLS:,} tools")
