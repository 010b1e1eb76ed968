"""The ways to a server: a program's pipes, streamable HTTP, and the older SSE."""

from __future__ import annotations

import logging
import os
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any, TextIO

import httpx2
from mcp import StdioServerParameters, stdio_client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from harness.models.http.network import http_options

from .servers import McpServer

log = logging.getLogger("harness.tools.mcp_link")

LONGEST_LINE = 800
_MAX_EVENT_BYTES = 64_000_000
# Without these, npx and uvx can't fetch a server behind a company's proxy, nor can it reach out.
_NETWORK_VARIABLES = """
    HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY NODE_USE_ENV_PROXY
    SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE GIT_SSL_CAINFO PIP_CERT
    NODE_EXTRA_CA_CERTS NODE_USE_SYSTEM_CA NPM_CONFIG_CAFILE DENO_CERT UV_NATIVE_TLS UV_SYSTEM_CERTS
    """

OnResponse = Callable[[httpx2.Response], Awaitable[None]]


@asynccontextmanager
async def over_pipes(server: McpServer, on_stderr: Callable[[str], None]) -> AsyncIterator[Any]:
    names = _NETWORK_VARIABLES.split()
    # Programs differ on which letter case wins, so a variable that is given replaces both.
    given = {name.upper() for name in server.env}
    inherited = {
        name: value
        for name, value in os.environ.items()
        if name.upper() in names and name.upper() not in given
    }
    program = StdioServerParameters(
        command=os.path.expanduser(server.command or ""),
        args=[str(each) for each in server.args],
        env={**inherited, **server.env},
        cwd=os.path.expanduser(server.cwd) if server.cwd else None,
        encoding_error_handler="replace",
    )
    with _stderr_pipe(server.name, on_stderr) as stderr:
        async with stdio_client(program, stderr) as streams:
            yield streams


@asynccontextmanager
async def over_http(server: McpServer, on_response: OnResponse) -> AsyncIterator[Any]:
    async with (
        _http_client(server, on_response) as http,
        streamable_http_client(
            server.url or "",
            http_client=http,
            max_sse_event_size=_MAX_EVENT_BYTES,
            keep_open_on_network_error=True,
        ) as streams,
    ):
        yield streams


@asynccontextmanager
async def over_sse(server: McpServer, on_response: OnResponse) -> AsyncIterator[Any]:
    async with sse_client(
        server.url or "",
        httpx_client_factory=lambda *_, **__: _http_client(server, on_response),
        max_sse_event_size=_MAX_EVENT_BYTES,
    ) as streams:
        yield streams


def _http_client(server: McpServer, on_response: OnResponse) -> httpx2.AsyncClient:
    return httpx2.AsyncClient(
        headers=dict(server.headers),
        timeout=httpx2.Timeout(30, read=None),
        event_hooks={"response": [on_response]},
        **http_options(server.url or ""),
    )


@contextmanager
def _stderr_pipe(name: str, on_line: Callable[[str], None]) -> Iterator[TextIO]:
    reading, writing = os.pipe()

    def drain() -> None:
        with open(reading, encoding="utf-8", errors="replace") as pipe:
            while line := pipe.readline(LONGEST_LINE):
                if line := line.strip():
                    on_line(line)
                    log.debug("%s: %s", name, line)

    thread = threading.Thread(target=drain, name="harness-mcp-stderr", daemon=True)
    thread.start()
    try:
        with open(writing, "w") as pipe:
            yield pipe
    finally:
        thread.join(0.5)  # A process that the server left behind may keep the pipe open.
