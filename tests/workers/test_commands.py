import asyncio
import socket
import threading

import httpx2
import pytest
from click.testing import CliRunner

from harness import ConfigError
from harness.server import session_router
from harness.server.worker_turns import WorkerTurns
from harness.workers import WorkerClient
from harness_cli.main import harness
from tests.support.servers import Call, Say
from tests.support.worker_processes import WORKER_APP, harness_process, line_with


@pytest.mark.anyio
async def test_api_runs_approves_cancels_and_resumes_on_a_worker(
    temporal_address, queue, store, server, client, tmp_path
):
    pool = ["--temporal", temporal_address, "--queue", queue, "--session-dir", store.dir]
    chat = ["--model", "test-model", "--base-url", server.url, "--system", "Be brief"]
    write = Call("write_file", {"path": "note.txt", "content": "Hi"})
    server.reply(Say(calls=[write]), "Written", Say("Never", hold=threading.Event()), "Resumed")
    with (
        harness_process(tmp_path, "worker", *pool, *chat) as worker,
        harness_process(tmp_path, "serve", *pool, "--port", 0) as api,
    ):
        line_with("Taking jobs", worker)
        url, token = line_with("Serving on", api).split()[2].split("/?token=")
        options = {"base_url": f"{url}/api/sessions", "trust_env": False, "timeout": 60}
        async with httpx2.AsyncClient(**options, params={"token": token}) as http:
            first = {"json": {"message": "Write"}, "headers": {"Idempotency-Key": "k"}}
            (pending,) = (await http.post("/s/turns", **first)).json()["pending"]
            approved = await http.post("/s/approvals", json={"approvals": {pending["id"]: True}})
            assert approved.json()["text"] == "Written"
            assert (tmp_path / "note.txt").read_text() == "Hi"
            assert (await http.post("/s/turns", **first)).json()["text"] == "Written"

            held = asyncio.create_task(http.post("/s/turns", json={"message": "More"}))
            await asyncio.to_thread(server.wait_for, 3)
            assert (await http.post("/s/turns", json={"message": "No"})).status_code == 409
            assert (await http.post("/s/cancel", json={})).json()["cancelled"]
            assert (await held).json()["status"] == "unfinished"

            events = await http.post("/s/resume", json={}, headers={"Accept": "text/event-stream"})
            assert "event: turn_finished" in events.text and "Resumed" in events.text
            assert "event: request_finished" in events.text
    said = [each for each in store.load("s").transcript if each.role in ("system", "user")]
    assert [each.text for each in said if not each.injected] == ["Write", "More"]
    assert all(sent["messages"][0]["content"].startswith("Be brief") for sent in server.requests)


def test_a_driven_agent_keeps_the_workers_system_and_workspace(
    temporal_address, queue, store, server, client, tmp_path
):
    (root := tmp_path / "root").mkdir()
    pool = ["--temporal", temporal_address, "--queue", queue, "--session-dir", store.dir]
    chat = ["--model", "test-model", "--base-url", server.url, "--system", "Be brief"]
    agent = ["--root", root, "--agent", f"buyer={WORKER_APP}:Buyer"]
    with harness_process(tmp_path, "worker", *pool, *chat, *agent) as worker:
        line_with("Taking jobs", worker)
        snapshot = client.drive_sync("s", "buyer")
    assert server.requests[0]["messages"][0]["content"].startswith("Be brief")
    assert snapshot.metadata["workspace"]["root"] == str(root)


def test_instructions_that_no_worker_would_get_are_refused(store):
    with pytest.raises(ConfigError, match="harness worker --system"):
        session_router(WorkerTurns(WorkerClient("127.0.0.1:1", store)), store, system="Be brief")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (f"worker --app {WORKER_APP}:runner", "Can't connect to Temporal at 127.0.0.1"),
        ("serve --port 0", "Can't connect to Temporal at 127.0.0.1"),
        ("serve --port 0 --temporal nowhere", "Write HOST:PORT"),
        ("serve --port 0 --model m", "Give it to `harness worker`"),
        (f"worker --app {WORKER_APP}:runner --model m", "--model has no effect with --app"),
        (f"worker --agent {WORKER_APP}:Buyer", "must be NAME=MODULE:NAME"),
        (f"worker --app {WORKER_APP}:runner --agent a={WORKER_APP}:runner", '"a" is no agent'),
        (f"worker --deps {WORKER_APP}:missing", 'has no "missing"'),
    ],
)
def test_mistake_is_one_line(words, message):
    command, *rest = words.split()
    with socket.socket() as closed:  # Ours, and not listening.
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        result = CliRunner().invoke(
            harness, [command, "--temporal", address, *rest], catch_exceptions=False
        )
    assert result.exit_code and message in result.stderr
