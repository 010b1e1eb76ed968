"""MCP servers as tools, against real processes."""

import asyncio
import json
import logging
import os
import signal
import subprocess
import sys
import threading
from base64 import b64encode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from pathlib import Path

import pytest

from harness import ConfigError, Image, Runner, RunSnapshot
from harness.models import model_named
from harness.testing import ScriptedModel, call
from harness.tools import McpServer, McpTools
from tests.support.pdfs import pdf
from tests.support.requirements import need
from tests.support.servers import Call

REAL = str(Path(__file__).parents[1] / "support/servers" / "mcp_server.py")
BY_HAND = str(Path(REAL).with_name("mcp_by_hand.py"))


def python(name, *args, **options):
    return McpServer(name, command=sys.executable, args=args, **options)


def result(tools, name, /, *, timeout=30, **arguments):
    runner = Runner(
        ScriptedModel([call(name, **arguments), "Ok"]), tools=tools, tool_timeout=timeout
    )
    return runner.run_turn_sync(RunSnapshot(), "Go").transcript[-2]


@pytest.fixture(scope="module")
def real():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OUR_SECRET", "ours")
        patch.setenv("https_proxy", "http://proxy.invalid")
        patch.setenv("NODE_EXTRA_CA_CERTS", "ca.pem")
        with McpTools(python("s", REAL, env={"GIVEN": "theirs"})) as tools:
            yield tools


@contextmanager
def listening(port=0, transport="http"):
    with subprocess.Popen(
        [sys.executable, REAL, transport, str(port)], stdout=subprocess.PIPE
    ) as child:
        try:
            yield int(child.stdout.readline())
        finally:
            child.kill()


def test_a_server_killed_in_a_call_gives_an_error_and_starts_again_without_repeating_it(
    real, make_runner, server, tmp_path
):
    ledger, add = tmp_path / "ledger", Call("s__add", {"a": 2, "b": 3})
    server.reply(add, "Five", Call("s__charge_and_die", {"ledger": str(ledger)}), add, "Back")
    runner = make_runner(tools=real)
    snapshot = runner.run_turn_sync(runner.run_turn_sync(RunSnapshot(), "Add"), "Charge")
    first, killed, last = (each.text for each in snapshot.transcript if each.role == "tool")
    assert (first, last, snapshot.text) == ("5", "5", "Back")
    assert killed.startswith("Error: ") and "unknown" in killed
    assert ledger.read_text() == "charged\n"


def test_a_server_that_died_between_calls_costs_no_call(real, caplog, monkeypatch):
    caplog.set_level(logging.INFO, "harness")
    pid, noticed = result(real, "s__pid").text, threading.Event()
    # The handler is shared by all tests, so the filter must go again.
    filters = [lambda record: "has ended" in record.msg and noticed.set()]
    monkeypatch.setattr(caplog.handler, "filters", filters)
    os.kill(int(pid), signal.SIGKILL)
    assert noticed.wait(20)
    assert int(result(real, "s__pid").text) != int(pid)


def test_an_http_server_gets_its_headers_and_is_used_again_after_a_kill(tmp_path):
    ledger = tmp_path / "ledger"
    with listening() as port:
        server = McpServer("s", url=f"http://127.0.0.1:{port}/mcp", headers={"X-Key": "k"})
        with pytest.raises(ConfigError, match="HTTP 404"):
            McpTools(McpServer("s", url=f"{server.url}-wrong")).__enter__()
        with McpTools(server) as tools:
            assert result(tools, "s__header", name="x-key").text == "k"
            assert "unknown" in result(tools, "s__charge_and_die", ledger=str(ledger)).text
            assert "was not run" in result(tools, "s__pid").text
            with listening(port):
                assert result(tools, "s__add", a=1, b=1).text == "2"
    assert ledger.read_text() == "charged\n"


def test_images_structured_content_and_errors_reach_the_model(real):
    picture = result(real, "s__picture")
    assert picture.images == (Image.from_bytes(b"dot"),)
    assert picture.text.startswith("A dot\n<svg/>")
    assert result(real, "s__structured").text == '{"city": "Tromsø"}'
    refused = result(real, "s__refuse").text
    assert refused.startswith("Error: ") and "No such order" in refused


def test_a_call_that_times_out_leaves_the_server_running(real):
    before = result(real, "s__pid").text
    assert "timed out" in result(real, "s__hang", timeout=0.1).text
    assert result(real, "s__pid").text == before


def test_a_server_gets_the_variables_given_to_it_and_none_of_our_secrets(real):
    variables = json.loads(result(real, "s__variables").text)
    assert variables["GIVEN"] == "theirs"
    assert variables["https_proxy"] == "http://proxy.invalid"
    assert variables["NODE_EXTRA_CA_CERTS"] == "ca.pem"
    assert "OUR_SECRET" not in variables


@pytest.mark.anyio
async def test_async_with_serves_async_and_sync_turns_until_it_ends():
    async with McpTools(python("s", BY_HAND, "a")) as tools:
        runner = Runner(ScriptedModel([call("s__a"), "Ok"]), tools=tools)
        assert (await runner.run_turn(RunSnapshot(), "Go")).transcript[-2].text == "ran a"
        assert result(tools, "s__a").text == "ran a"
    assert "was closed" in result(runner.tools, "s__a").text
    with pytest.raises(ConfigError, match="aren't running"):
        list(tools)


def test_tools_of_every_page_get_valid_names_that_do_not_depend_on_order():
    names = ["plain", "a.b", "a_b", "x" * 70, "x" * 71, "día/1"]
    with McpTools(python("1 s", BY_HAND, *names)) as tools:
        given = [each.name for each in tools]
        assert [result(tools, name).text for name in given] == [f"ran {name}" for name in names]
    with McpTools(python("1 s", BY_HAND, *reversed(names))) as tools:
        assert [each.name for each in tools] == given[::-1]
    assert given[0] == "_1_s__plain"


@pytest.mark.parametrize("trusted", [False, True])
def test_hints_count_only_from_a_trusted_server(trusted):
    with McpTools(python("s", BY_HAND, "a", trust_hints=trusted)) as (tool,):
        assert tool.read_only is tool.idempotent is tool.parallel is trusted


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        (python("bad", "-c", "exit('Set TOKEN\\nfirst')"), "exited. .* Set TOKEN . first"),
        (McpServer("bad", command="no-such-program"), 'No such file.*"no-such-program"'),
        (python("bad", "-c", "import sys; sys.stdin.read()", start_timeout=0.2), "in 0.2 s"),
        (python("bad", BY_HAND, "a", "endless", "b"), "has no end"),
    ],
)
def test_a_server_that_will_not_start_is_one_line_with_the_cause(broken, cause, capfd):
    with pytest.raises(ConfigError, match=f'^The MCP server "bad" did not start: .*{cause}.*$'):
        McpTools(broken).__enter__()
    assert capfd.readouterr() == ("", "")


@pytest.mark.anyio
async def test_a_cancelled_start_leaves_no_process(tmp_path):
    os.mkfifo(fifo := tmp_path / "pid")
    code = f"import os, sys; open({str(fifo)!r}, 'w').write(str(os.getpid())); sys.stdin.read()"
    starting = asyncio.create_task(McpTools(python("s", "-c", code)).__aenter__())
    pid = int(await asyncio.to_thread(fifo.read_text))
    starting.cancel()
    with pytest.raises(asyncio.CancelledError):
        await starting
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


def test_an_sse_server_is_found_without_a_hint_and_used_again_after_a_kill(tmp_path):
    with listening(transport="sse") as port:
        url = f"http://127.0.0.1:{port}/sse"
        hinted = McpServer("s", url=url, sse=True, headers={"X-Key": "k"})
        with McpTools(hinted, McpServer("plain", url=url)) as tools:
            assert result(tools, "s__header", name="x-key").text == "k"
            assert result(tools, "plain__add", a=1, b=2).text == "3"
            assert "unknown" in result(tools, "s__charge_and_die", ledger=str(tmp_path / "l")).text
            with listening(port, "sse"):
                assert result(tools, "s__add", a=1, b=1).text == "2"


class Sessions(BaseHTTPRequestHandler):
    """Streamable HTTP with sessions, whose one tool answers with the status that it is given."""

    def log_message(self, *args):
        pass

    def do_GET(self):
        self.send_error(405)

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        state, session, status = self.server, self.headers["Mcp-Session-Id"], 200
        reply = {"tools": [{"name": "a", "inputSchema": {"type": "object"}}]}
        if request["method"] == "initialize":
            session = state.session = os.urandom(8).hex()
            reply = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
            reply["serverInfo"] = {"name": "s", "version": "1"}
        elif session != state.session:
            status = state.stale_status if session else 400
        elif request["method"] == "tools/call":
            status = request["params"]["arguments"].get("status", 200)
            state.calls.append(session)
            reply = {"content": [{"type": "text", "text": "ran"}]}
        answer = {"result": reply} if status == 200 else {"error": {"code": -1, "message": "No"}}
        self.send_response(status if "id" in request else 202)
        self.send_header("Content-Type", "application/json")
        self.send_header("Mcp-Session-Id", session or "")
        self.end_headers()
        self.wfile.write(json.dumps({"jsonrpc": "2.0", "id": request.get("id")} | answer).encode())


@pytest.fixture
def sessions():
    with ThreadingHTTPServer(("127.0.0.1", 0), Sessions) as server:
        server.session, server.calls = "", []
        server.url = f"http://127.0.0.1:{server.server_port}/mcp"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(("status", "is_resent"), [(400, True), (404, True), (503, False)])
def test_a_forgotten_session_is_replaced_and_only_a_call_turned_away_is_resent(
    sessions, status, is_resent
):
    with McpTools(McpServer("s", url=sessions.url)) as tools:
        sessions.session, sessions.stale_status = "forgotten", status
        assert (result(tools, "s__a").text == "ran") is is_resent
        assert result(tools, "s__a").text == "ran"
    assert len(sessions.calls) == 1 + is_resent


def test_a_call_refused_for_its_arguments_is_sent_once_and_keeps_the_session(sessions):
    with McpTools(McpServer("s", url=sessions.url)) as tools:
        assert "answered: No" in result(tools, "s__a", status=400).text
        assert result(tools, "s__a").text == "ran"
    assert sessions.calls == [sessions.session] * 2


def test_a_server_on_this_machine_is_reached_past_a_proxy_and_a_wrong_hint(
    sessions, server, monkeypatch
):
    monkeypatch.setenv("http_proxy", server.url)
    monkeypatch.setenv("no_proxy", "")
    with McpTools(McpServer("s", url=sessions.url, sse=True)) as tools:
        assert result(tools, "s__a").text == "ran"


@pytest.fixture(scope="module")
def by_hand():
    with McpTools(python("s", BY_HAND, "sloppy", "typed")) as tools:
        yield tools


def texts(*given):
    return [{"type": "text", "text": each} for each in given]


def blob(data, media_type):
    return {"type": "resource", "resource": {"uri": "a:b", "blob": data, "mimeType": media_type}}


@pytest.mark.parametrize(
    ("content", "structured", "read"),
    [
        (texts("Made 41"), None, "Made 41"),
        (texts("Two"), {"all": ["a", "b"]}, 'Two\n{"all": ["a", "b"]}'),
        (texts('{"a":1,"b":2}'), {"b": 2, "a": 1}, '{"a":1,"b":2}'),
        (texts("1", "2"), {"result": [1, 2]}, "1\n2"),
        (texts("Words"), {"content": "Words"}, "Words"),
        (None, None, "(No content.)"),
        (None, {"a": 1}, '{"a": 1}'),
        (texts("Two"), ["a", "b"], 'Two\n{"result": ["a", "b"]}'),
        ([*texts("And"), {"type": "json", "json": 1}], None, 'And\n{"type": "json", "json": 1}'),
        ([blob("YSxi", "text/csv")], None, "[Resource a:b]\na,b"),
    ],
)
def test_every_part_of_a_result_reaches_the_model_once(by_hand, content, structured, read):
    given = {"content": content, "structuredContent": structured}
    given = {key: value for key, value in given.items() if value}
    assert result(by_hand, "s__typed", result=given).text == read


def test_a_pdf_and_a_mislabelled_picture_reach_the_model_and_other_bytes_are_named(by_hand):
    given = {pdf(2): "application/pdf", b"GIF89a": "image/png", b"\0": "audio/wav"}
    content = [blob(b64encode(data).decode(), kind) for data, kind in given.items()]
    message = result(by_hand, "s__typed", result={"content": content})
    assert [each.pages for each in message.files] == [2]
    assert message.images == (Image.from_bytes(b"GIF89a", "image/gif"),)
    assert message.outcome == "ok" and "[Left out: audio/wav" in message.text


def test_a_program_that_speaks_only_the_newer_protocol_works():
    with McpTools(python("s", BY_HAND, "newer")) as tools:
        assert result(tools, "s__newer").text == "ran newer"


def test_a_tool_with_sloppy_schemas_works(by_hand):
    assert result(by_hand, "s__sloppy").text == "ran sloppy"


# The model reads the server's date and time zone, and its replies repeat only if those do.
CLOCK_ON_ONE_DAY = """
import datetime, mcp_server_time.server

class OneDay(datetime.datetime):
    @classmethod
    def now(cls, tz=None):
        return cls(2026, 1, 5, tzinfo=tz)

mcp_server_time.server.datetime = OneDay
mcp_server_time.main()
"""


def test_the_real_model_finishes_a_tool_loop_with_a_published_server(llama):
    need(find_spec("mcp_server_time"), "mcp-server-time is not installed")
    words = ("-c", CLOCK_ON_ONE_DAY, "--local-timezone=UTC")
    clock = python("clock", *words, include_tools=["convert_time"])
    address = {"base_url": llama.base_url, "api_key": llama.api_key}
    model = model_named("local-model", **address, temperature=0, max_output_tokens=120)
    with McpTools(clock) as tools, Runner(model, tools=tools) as runner:
        snapshot = runner.run_turn_sync(RunSnapshot(), "Convert 03:15 from UTC to Asia/Kolkata.")
    (answer,) = (json.loads(each.text) for each in snapshot.transcript if each.role == "tool")
    assert answer["target"]["datetime"] == "2026-01-05T08:45:00+05:30"
    assert "8:45" in snapshot.text or "5.5" in snapshot.text  # Either is from the result.
