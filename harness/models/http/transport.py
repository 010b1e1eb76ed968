"""The layer beneath an SDK's HTTP client: HTTP/1.1 on asyncio's sockets, parsed by llhttp.

The client's own transport parses in Python, and was a third of a turn's CPU. The client still
builds requests, follows redirects, decompresses, and talks to proxies.
"""

from __future__ import annotations

import asyncio
import re
import selectors
import socket
import ssl
import sys
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from functools import partial
from typing import cast

import httptools
import httpx2

from harness.models.quirks import HANGS_UP_UNANNOUNCED

_IDLE_SECONDS = 4
"""Less than the 5 after which uvicorn and Node hang up, or a request could cross it."""
_PROBE_SECONDS = 60
if sys.platform == "darwin":
    _PROBE_AFTER = socket.TCP_KEEPALIVE
else:
    _PROBE_AFTER = socket.TCP_KEEPIDLE
_MAX_HEAD_BYTES = 1_000_000
_MAX_UNREAD_BYTES = 1_000_000
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)
_HEADER = re.compile(rb"[\w!#$%&'*+.^`|~-]+: [^\0\r\n]*")


class Transport(httpx2.AsyncBaseTransport):
    """Sends requests whose body is bytes, and keeps their connections for the next ones."""

    def __init__(self, tls: ssl.SSLContext) -> None:
        self._tls = tls
        self._open: dict[tuple[str, bytes], set[_Connection]] = defaultdict(set)

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        head, body = _head_of(request), await request.aread()
        timeouts = request.extensions["timeout"]
        known = self._open[request.url.scheme, request.url.netloc]
        connection = next((each for each in known if each.is_reusable), None)
        connection = connection or await self._connect(request.url, known, timeouts["connect"])
        incoming = connection.send(head, body, timeouts["read"])
        try:
            await incoming.wait_for(lambda: incoming.status)
        except BaseException:
            await incoming.aclose()
            raise
        return httpx2.Response(incoming.status, headers=incoming.headers, stream=incoming)

    async def aclose(self) -> None:
        for known in self._open.values():
            for connection in known:
                connection.socket.abort()
        await asyncio.sleep(0)  # The loop closes the sockets on its next pass.

    async def _connect(
        self, url: httpx2.URL, known: set[_Connection], seconds: float
    ) -> _Connection:
        if url.scheme not in ("http", "https"):
            raise httpx2.UnsupportedProtocol(f"{url.scheme!r:.40} is neither http nor https")
        tls, usual_port = (self._tls, 443) if url.scheme == "https" else (None, 80)
        try:
            async with asyncio.timeout(seconds):
                _, connection = await asyncio.get_running_loop().create_connection(
                    partial(_Connection, known),
                    url.raw_host.decode(),
                    url.port or usual_port,
                    ssl=tls,
                    happy_eyeballs_delay=0.25,
                )
        except TimeoutError as error:
            raise httpx2.ConnectTimeout("the server did not answer in time") from error
        except OSError as error:
            raise httpx2.ConnectError(str(error) or type(error).__name__) from error
        return connection


class _Connection(asyncio.Protocol):
    """One connection, which carries one request at a time. It is in `known` while it is open."""

    socket: asyncio.Transport

    def __init__(self, known: set[_Connection]) -> None:
        self._known = known
        self._incoming: _Incoming | None = None
        self._expiry: asyncio.TimerHandle | None = None

    @property
    def is_reusable(self) -> bool:
        """The loop may have been blocked, and not yet have seen the expiry or the server leave."""
        if not self._expiry or self.socket.is_closing():
            return False
        with _Selector() as selector:
            selector.register(self.socket.get_extra_info("socket"), selectors.EVENT_READ)
            has_news = selector.select(0)
        return not has_news and asyncio.get_running_loop().time() < self._expiry.when()

    def send(self, head: bytes, body: bytes, timeout: float) -> _Incoming:
        if self._expiry:
            self._expiry.cancel()
        self._incoming, self._expiry = _Incoming(self, timeout), None
        if self.socket.is_closing():
            self.connection_lost(None)
        else:
            # Joined, or sliced as bytes, a long session's megabytes would be copied again.
            self.socket.write(head)
            self.socket.write(memoryview(body))
        return self._incoming

    def release(self, incoming: _Incoming, *, keep: bool) -> None:
        if incoming is not self._incoming:  # It was closed before.
            return
        self._incoming = None
        if keep and not self.socket.is_closing() and not self.socket.get_write_buffer_size():
            self._expiry = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self.socket.abort)
        else:
            self.socket.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.socket = cast(asyncio.Transport, transport)
        self._known.add(self)
        # A model may think in silence for longer than a router remembers a connection.
        raw = transport.get_extra_info("socket")
        with suppress(OSError):  # macOS refuses if the server has already hung up.
            raw.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, True)
            raw.setsockopt(socket.IPPROTO_TCP, _PROBE_AFTER, _PROBE_SECONDS)

    def data_received(self, data: bytes) -> None:
        if self._incoming:
            self._incoming.feed(data)
        else:  # It answers no request, and must not be taken for the answer to the next.
            self.socket.abort()

    def eof_received(self) -> None:
        """The loop would first wait to send the rest of a request that the server has refused."""
        self.connection_lost(None)

    def connection_lost(self, error: Exception | None) -> None:
        self._known.discard(self)
        if self._incoming:
            self._incoming.cut_off(error)


class _Incoming(httpx2.AsyncByteStream):
    """One response as it arrives. The parser calls the methods whose names start with `on_`."""

    def __init__(self, connection: _Connection, timeout: float) -> None:
        self.status = 0
        """Set once the head is whole."""
        self.headers: list[tuple[bytes, bytes]] = []
        self._connection, self._timeout = connection, timeout
        self._unread = bytearray()
        self._head_bytes = 0
        self._is_whole = self._keeps_alive = False
        self._error: Exception | None = None
        self._arrived = asyncio.Event()
        self._timer: asyncio.TimerHandle | None = None
        self._parser = httptools.HttpResponseParser(self)
        # These protect a server from smuggled requests. A client should read what it can.
        self._parser.set_dangerous_leniencies(
            lenient_headers=True,
            lenient_chunked_length=True,
            lenient_optional_cr_before_lf=True,
            lenient_spaces_after_chunk_size=True,
        )

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while True:
            await self.wait_for(lambda: self._unread or self._is_whole)
            if not (data := bytes(self._unread)):
                return
            self._unread.clear()
            if len(data) > _MAX_UNREAD_BYTES:
                self._connection.socket.resume_reading()
            yield data

    async def aclose(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._connection.release(self, keep=self._keeps_alive and not self._unread)

    async def wait_for(self, condition: Callable[[], object]) -> None:
        """What came before a failure is given first, since it may be the whole reply."""
        loop = asyncio.get_running_loop()
        deadline = loop.time() + self._timeout
        while not condition():
            if self._error:
                raise self._error
            if loop.time() >= deadline:
                raise httpx2.ReadTimeout("the server stayed silent")
            # An earlier wait's timer will do: a new one would cost more than parsing a piece.
            self._timer = self._timer or loop.call_at(deadline, self._wake)
            self._arrived.clear()
            await self._arrived.wait()

    def feed(self, data: bytes) -> None:
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            self._fail(f"its answer is not valid HTTP ({error})")
        if not self.status:
            self._head_bytes += len(data)
            if self._head_bytes > _MAX_HEAD_BYTES:
                self._fail(f"its headers are longer than {_MAX_HEAD_BYTES:,} bytes")
        elif len(self._unread) > _MAX_UNREAD_BYTES:
            self._connection.socket.pause_reading()
        self._arrived.set()

    def cut_off(self, error: Exception | None) -> None:
        names = {name.lower() for name, _ in self.headers}
        if self.status and not (error or names & {b"content-length", b"transfer-encoding"}):
            self._is_whole = True  # A body of no stated length ends with its connection.
        self._fail(str(error or "") or "the server closed it before its answer was complete")

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self.status:
            self.headers.append((name, value.strip()))

    def on_headers_complete(self) -> None:
        if self._parser.get_status_code() < 200:  # The real answer is still to come.
            self.headers.clear()
        elif not self.status:
            self.status = self._parser.get_status_code()

    def on_body(self, data: bytes) -> None:
        if not self._is_whole:
            self._unread += data

    def on_message_complete(self) -> None:
        if self.status:
            servers = (value for name, value in self.headers if name.lower() == b"server")
            hangs_up = not HANGS_UP_UNANNOUNCED.isdisjoint(servers)
            self._is_whole = True
            self._keeps_alive = self._parser.should_keep_alive() and not hangs_up

    def _wake(self) -> None:
        self._timer = None
        self._arrived.set()

    def _fail(self, reason: str) -> None:
        self._error = self._error or httpx2.ReadError(reason)
        self._connection.socket.abort()
        self._arrived.set()


def _head_of(request: httpx2.Request) -> bytes:
    lines = [b"%s: %s" % header for header in request.headers.raw]
    if not all(map(_HEADER.fullmatch, lines)):  # The header isn't shown, as it may hold a key.
        raise httpx2.LocalProtocolError("a header of the request holds a character that none may")
    start = b"%s %s HTTP/1.1" % (request.method.encode(), request.url.raw_path)
    return b"\r\n".join([start, *lines, b"\r\n"])
