"""The part of a test server that every dialect shares: HTTP, the script and the record."""

import json
import socket
import socketserver
import sys
import threading
from abc import ABC, abstractmethod
from collections import deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler

from tests.support.servers.script import Fail, Raw, Say, spelled_out


class Malformed(Exception):
    """A request that a real provider would refuse with 400."""


def require(condition, reason):
    if not condition:
        raise Malformed(reason)


def json_object(source, what):
    """Parse text or bytes without Python's tolerance of UTF-16, NaN and lone surrogates."""
    try:
        value = json.loads(source.decode() if isinstance(source, bytes) else source)
        json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
    except ValueError as error:
        raise Malformed(f"{what} must be valid JSON in UTF-8: {error}") from None
    require(isinstance(value, dict), f"{what} must be a JSON object")
    return value


def event(data):
    """One server-sent event."""
    if isinstance(data, bytes):
        return data
    return f"data: {data if isinstance(data, str) else json.dumps(data)}\n\n".encode()


class LoopbackServer(ABC):
    """Answers from a script and records what it is sent. A subclass supplies the dialect.

    `requests`, `headers` and `bodies` line up, and hold refused requests too; a body that can't
    be parsed is None in `requests`. A refused request takes no reply from the queue. An exception
    in `respond` is raised again when the `with` block ends.
    """

    path: str
    end_marker = b""

    def __init__(self, api_key=None, models=None, window=None, usage=True, tls=None):
        self.api_key = api_key
        self.models = models
        self.window = window
        self.usage = usage

        self.requests = []
        self.headers = []
        self.bodies = []
        self.refusals = []
        self.connections = 0

        self._script = deque()
        self._recorded = threading.Condition()
        self._listener = _Listener(self)
        if tls:
            self._listener.socket = tls.wrap_socket(self._listener.socket, server_side=True)
        self.port = self._listener.server_address[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}/v1"

    def __enter__(self):
        self._listener.thread.start()
        return self

    def __exit__(self, *_):
        self.close()
        if self._listener.errors:
            raise self._listener.errors[0]

    def close(self):
        """Stop listening and cut every connection."""
        self._listener.close()

    def reply(self, *replies):
        """Queue a reply for each of the next requests."""
        self._script.extend([spelled_out(reply) for reply in replies])

    def respond(self, request):
        """The reply when the queue is empty. A test may assign any function of the request."""
        return f"You said: {self.last_user_text(request)}"

    def own_api(self, path):
        """The JSON that a provider answers at a path outside the dialect, or None."""
        return

    def wait_for(self, n_requests, timeout=30):
        """Block until that many requests have arrived in all."""
        with self._recorded:
            if not self._recorded.wait_for(lambda: len(self.requests) >= n_requests, timeout):
                raise TimeoutError(f"{len(self.requests)} of {n_requests} requests arrived")

    @abstractmethod
    def check(self, request):
        """Raise Malformed if the request breaks a rule of the dialect."""

    @abstractmethod
    def objection(self, request, headers):
        """The Fail for a well-formed request with the wrong key, model or size, or None."""

    @abstractmethod
    def error_body(self, status, message):
        """The dialect's JSON for an error."""

    @abstractmethod
    def last_user_text(self, request):
        """What the default reply echoes."""

    @abstractmethod
    def stream(self, say, request):
        """Yield the answer's events, and `say.hold` at the place to wait."""

    def _receive(self, path, headers, body):
        """Record a request, and return it with its reply."""
        with self._recorded:
            request = None
            try:
                request = json_object(body, "the body")
                self.check(request)
                reply = self.objection(request, headers)
            except Malformed as reason:
                self.refusals.append(str(reason))
                reply = Fail(400, str(reason))
            if path.partition("?")[0] != self.path:
                reply = Fail(404, f"Invalid URL (POST {path})")
            if reply is None and self._script:
                reply = self._script.popleft()
            self.bodies.append(body)
            self.headers.append(headers)
            self.requests.append(request)
            self._recorded.notify_all()
        # Outside the lock, so that `respond` may wait for other requests.
        return request, reply or spelled_out(self.respond(request))


class _Listener(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, owner):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.owner = owner
        self.clients = set()
        self.errors = []
        self.closed = threading.Event()
        self.thread = threading.Thread(target=self._accept, daemon=True)

    def _accept(self):
        while not self.closed.is_set():
            self.handle_request()

    def process_request(self, client, address):
        if not self.closed.is_set():
            self.owner.connections += 1
        self.clients.add(client)
        super().process_request(client, address)

    def close_request(self, client):
        self.clients.discard(client)
        super().close_request(client)

    def handle_error(self, client, address):
        # Tests kill clients on purpose; anything else is a fault in the test or the server.
        if not isinstance(error := sys.exception(), ConnectionError):
            self.errors.append(error)

    def close(self):
        if self.closed.is_set():
            return
        self.closed.set()
        # A connection wakes the accepting thread at once, where serve_forever would poll.
        socket.create_connection(self.server_address).close()
        self.thread.join()
        self.server_close()
        for client in self.clients.copy():
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)


class _Connection(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        answer = self.server.owner.own_api(self.path)
        self._fail(Fail(200, answer) if answer else Fail(404, f"Invalid URL (GET {self.path})"))

    def do_POST(self):
        owner = self.server.owner
        length = int(self.headers["Content-Length"] or 0)
        body = self.rfile.read(length)
        if not body or len(body) < length:
            raise ConnectionAbortedError("the client died in mid-request")
        if answer := owner.own_api(self.path):
            self._fail(Fail(200, answer))
            return
        request, reply = owner._receive(self.path, self.headers, body)
        match reply:
            case Fail():
                self._fail(reply)
            case Say():
                self._stream(owner.stream(reply, request))
                self._end(owner.end_marker)
            case Raw(drop=True):
                self._stream(reply.chunks)
                self.close_connection = True
            case Raw():
                self._stream(reply.chunks)
                self._end(owner.end_marker if reply.done else b"")

    def _fail(self, fail):
        body = fail.body
        if isinstance(body, str):
            body = self.server.owner.error_body(fail.status, body)
        if not isinstance(body, bytes):
            body = json.dumps(body).encode()
        headers = {"Content-Type": "application/json", "Content-Length": len(body), **fail.headers}
        self._begin(fail.status, headers)
        self.wfile.write(body)

    def _stream(self, items):
        self._begin(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        for item in items:
            if isinstance(item, threading.Event):
                self._wait(item)
            else:
                self.wfile.write(_chunk(event(item)))

    def _wait(self, hold):
        while not hold.wait(0.02):
            if self.server.closed.is_set():
                raise ConnectionAbortedError("the server closed")

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def _end(self, marker):
        self.wfile.write(_chunk(marker) + b"0\r\n\r\n")

    def log_message(self, *_):
        pass


def _chunk(data):
    # An empty chunk would end the body.
    return b"%x\r\n%s\r\n" % (len(data), data) if data else b""
