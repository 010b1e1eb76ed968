"""What goes over the wire beneath the SDK: framing, kept connections, and servers that fail."""

import asyncio
import gzip
import json
import socket
import socketserver
import threading
from contextlib import contextmanager
from queue import SimpleQueue

import httpx2
import pytest

from harness import ModelError, Runner, RunSnapshot
from harness.models.http.transport import Transport

pytestmark = pytest.mark.anyio

OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"


def event(text="", finish=None):
    choice = {"delta": {"content": text}, "finish_reason": finish}
    return b"data: %s\n\n" % json.dumps({"choices": [choice]}).encode()


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def sized(body, head=OK):
    return head + b"Content-Length: %d\r\n\r\n%s" % (len(body), body)


BODY = event("Hello") + event(finish="stop") + b"data: [DONE]\n\n"
WHOLE = CHUNKED + chunk(BODY) + chunk(b"")


class RawServer(socketserver.ThreadingTCPServer):
    """Answers each request with the next of these bytes, and closes a connection after the last."""

    daemon_threads = True

    def __init__(self, answers):
        super().__init__(("127.0.0.1", 0), None)
        self.answers, self.connections, self.ended = list(answers), [], SimpleQueue()

    def finish_request(self, connection, address):
        self.connections.append(connection)
        with connection.makefile("rb") as file:
            while self.answers and file.peek():
                head = b"".join(iter(file.readline, b"\r\n"))
                file.read(int(head.lower().partition(b"content-length:")[2].split()[0]))
                connection.sendall(self.answers.pop(0))
        self.ended.put(connection)


@contextmanager
def answering(*answers):
    with RawServer(answers) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_address[1]}/v1"
        try:
            with Runner("any", base_url=url, max_retries=0) as runner:
                yield server, runner
        finally:
            server.shutdown()


async def ask(runner, **options):
    return (await runner.run_turn(RunSnapshot(), "Hi", **options)).text


@pytest.mark.parametrize(
    "answer",
    [
        sized(BODY),
        b"HTTP/1.0 200 OK\r\n\r\n" + BODY.removesuffix(b"\n\ndata: [DONE]\n\n"),
        b"HTTP/1.1 103 Early Hints\r\nContent-Encoding: gzip\r\n\r\n" + WHOLE,
        b"HTTP/1.1 200 OK\nContent-Length: %d\n\n%s" % (len(BODY), BODY),
        OK + b"Content-Length: 3\r\n" + WHOLE.removeprefix(OK),
        CHUNKED + chunk(BODY) + b"0\r\nTrailer: yes\r\n\r\n",
        sized(gzip.compress(BODY), OK + b"Content-Encoding: gzip\r\n"),
        sized(BODY, OK + b"Content-Security-Policy: a;\r\n b\r\n"),
        sized(BODY, OK + b"Set-Cookie: a=\x01\r\n"),
    ],
    ids=["sized", "closed", "hints", "LF", "two lengths", "trailer", "gzip", "folded", "control"],
)
async def test_a_reply_is_read_however_it_is_framed(answer):
    with answering(answer) as (_, runner):
        assert await ask(runner) == "Hello"


@pytest.mark.parametrize(("name", "connections"), [(b"llama.cpp", 2), (b"uvicorn", 1)])
async def test_a_connection_is_not_kept_to_a_server_that_hangs_up_unannounced(name, connections):
    answer = sized(BODY, OK + b"Server: %s\r\n" % name)
    with answering(answer, answer) as (server, runner):
        assert [await ask(runner), await ask(runner)] == ["Hello", "Hello"]
    assert len(server.connections) == connections


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (b"", "closed it before"),
        (CHUNKED + chunk(event("Hel")), "closed it before"),
        (sized(event("Hel"))[:-1], "closed it before"),
        (b"SSH-2.0-OpenSSH_9.2\r\n", "not valid HTTP"),
        (OK + b"Padding: " + b"x" * 1_000_001, "headers are longer"),
        (sized(b"Overloaded", b"HTTP/1.1 503 Busy\r\n")[:-1], "closed it before"),
    ],
    ids=["nothing", "chunks cut", "size cut", "no HTTP", "endless head", "refusal cut"],
)
async def test_a_broken_answer_is_an_error_that_may_be_retried(answer, words):
    with answering(answer) as (_, runner), pytest.raises(ModelError, match=words) as caught:
        await ask(runner)
    assert caught.value.transient


async def test_a_slow_listener_gets_a_long_reply_that_was_cut_only_after_its_end():
    async def listen(heard):
        await asyncio.sleep(0)

    piece = "word " * 2_000
    body = event(piece) * 400 + event(finish="stop")
    with answering(CHUNKED + chunk(body)) as (_, runner):
        assert await ask(runner, on_event=listen) == piece * 400


async def test_one_connection_carries_one_request_after_another():
    with answering(WHOLE, sized(BODY), WHOLE) as (server, runner):
        assert [await ask(runner) for _ in range(3)] == ["Hello"] * 3
        assert len(server.connections) == 1


@pytest.mark.parametrize("more", [b"Connection: close\r\n", b""], ids=["asked", "unfinished"])
async def test_a_connection_that_is_not_clean_is_not_used_again(more):
    first = sized(BODY, OK + more) if more else CHUNKED + chunk(BODY)
    with answering(first, WHOLE) as (server, runner):
        assert [await ask(runner), await ask(runner)] == ["Hello"] * 2
        assert len(server.connections) == 2


async def test_a_connection_that_the_server_closed_while_the_loop_was_blocked_is_not_used():
    with answering(WHOLE, WHOLE) as (server, runner):
        await ask(runner)
        server.connections[0].shutdown(socket.SHUT_RDWR)
        server.ended.get()
        assert await ask(runner) == "Hello"


async def test_a_cancelled_request_hangs_up_so_that_the_model_stops():
    def cancel(heard):
        if heard.type == "text_delta":
            turn.cancel()

    with answering(CHUNKED + chunk(event("Hel")), WHOLE) as (server, runner):
        turn = asyncio.create_task(ask(runner, on_event=cancel))
        await asyncio.wait([turn])
        assert await asyncio.to_thread(server.ended.get) is server.connections[0]


async def test_a_header_with_a_line_break_is_neither_sent_nor_shown():
    with answering(WHOLE) as (server, _), pytest.raises(httpx2.LocalProtocolError) as caught:
        url = f"http://127.0.0.1:{server.server_address[1]}"
        request = httpx2.Request("GET", url, headers={"Key": "secret\r\nOther: 1"})
        await Transport(None).handle_async_request(request)
    assert "secret" not in str(caught.value)


async def test_a_refusal_is_read_though_the_server_takes_no_more_of_the_request():
    async def refuse(reader, writer):
        writer.write(b"HTTP/1.0 401 Unauthorized\r\n\r\nNo key")
        writer.write_eof()
        writers.append(writer)

    writers = []
    async with await asyncio.start_server(refuse, "127.0.0.1") as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        async with httpx2.AsyncClient(transport=Transport(None), timeout=10) as client:
            assert (await client.post(url, content=bytes(20_000_000))).text == "No key"
        writers[0].close()


async def test_a_silent_connection_is_probed_so_that_no_router_forgets_it(monkeypatch):
    def connect(self, address, connect=socket.socket.connect):
        opened.append(self)
        connect(self, address)

    opened = []
    monkeypatch.setattr(socket.socket, "connect", connect)
    with answering(WHOLE, WHOLE) as (_, runner):
        await ask(runner)
        assert opened[-1].getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)


async def test_https_to_a_server_without_tls_suggests_http():
    with answering() as (server, _):
        server.finish_request = lambda to, _: to.recv(9999) and to.sendall(sized(b""))
        url = f"https://127.0.0.1:{server.server_address[1]}/v1"
        async with Runner("any", base_url=url, max_retries=0) as runner:
            with pytest.raises(ModelError, match="with http://"):
                await ask(runner)
