"""Real runs in the viewer: its routes, and its page in Chromium."""

# ruff: noqa: F811

import re
import shlex
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from itertools import pairwise

import pytest
from click.testing import CliRunner
from fastapi.testclient import TestClient
from playwright.sync_api import expect

from harness import Runner
from harness.config.settings import Settings
from harness.server import Access, create_app
from harness.testing import ScriptedModel
from harness.workflows import index
from harness.workflows.runs import Runs
from harness_cli.main import harness
from tests.support.browser import browser, harness_ui, in_thread, page  # noqa: F401
from tests.support.repositories import repo  # noqa: F401
from tests.support.servers import Call, Say

TAG = "<img src=x onerror=alert(1)>"
FLOW = """
version: 2
name: export
workspace: {isolation: inline}
nodes:
  - {id: gate, type: human, question: "Release ${{ inputs.task }}?", timeout: 3600000,
     depends_on: [status, formats]}
  - {id: status, type: command, command: [git, status]}
  - id: formats
    type: foreach
    depends_on: [status]
    items: [JSON, CSV]
    max_items: 2
    steps:
      - {id: draft, type: agent, prompt: "Draft the ${{ item }} export"}
      - id: review
        type: agent
        prompt: Review it
        guards: [{value: "${{ output }}", equals: Good, feedback: "${{ output }}"}]
        retry: {max_attempts: 2, from: draft}
"""
ASKS_FIRST = """
version: 2
name: export
workspace: {isolation: inline}
nodes:
  - {id: status, type: command, command: [git, status]}
  - {id: gate, type: human, question: "Draft it?", timeout: 3600000, depends_on: [status]}
  - {id: draft, type: agent, prompt: Draft it, depends_on: [gate]}
"""
FLOW_COMMAND = [sys.executable, "-m", "harness_cli", "flow"]
OUTPUT = {"capture_output": True, "text": True, "check": True}
REPLIES = [Say(text) for text in ("First draft", TAG, "Second draft", "Good", "CSV draft", "Good")]


@pytest.fixture
def runs(repo, server, monkeypatch, tmp_path):
    repo.commit({"flow.yaml": FLOW})
    monkeypatch.chdir(tmp_path)  # Outside the repository, so the index has to name it.
    return Runs(repo.path, Settings(model="test-model", base_url=server.url))


def start(runs):
    return runs.start_sync(f"exports {TAG}", workflow=runs.root / "flow.yaml", slug="export")


def client_of(store, **options):
    app = create_app(Runner(ScriptedModel()), store, workflow_runs=True, **options)
    return TestClient(app, base_url="http://127.0.0.1")


@pytest.fixture
def parked(runs, server, store):
    """A client, and the path of a run that waits at its question."""
    server.reply(*REPLIES)
    assert start(runs).status == "parked"
    client = client_of(store)
    [run] = client.get("/api/runs").json()["runs"]
    return client, f"/api/runs/{run['id']}"


def test_a_run_is_given_in_running_order_with_edges_attempts_and_usage(parked, runs):
    client, path = parked
    run = client.get(path).json()
    steps = [f"formats.{item}.{step}" for item in (0, 1) for step in ("draft", "review")]
    order = ["status", "formats", *steps]
    assert [node["key"] for node in run["nodes"]] == [*order, "gate"]
    assert {(e["from"], e["to"]) for e in run["edges"] if e["kind"] == "then"} == {
        *pairwise(order),
        ("status", "gate"),
        ("formats", "gate"),
    }
    assert {"from": steps[1], "to": steps[0], "kind": "retry"} in run["edges"]
    assert [each["status"] for each in run["nodes"][3]["attempts"]] == ["rejected", "succeeded"]
    assert run["usage"]["input_tokens"] == runs.load("export").usage.input_tokens > 0
    answer = ["cd", str(runs.root), "&&", "harness", "flow", "answer", "export", "yes"]
    assert shlex.split(run["question"]["commands"][0]) == answer


def test_only_a_runs_own_attempts_can_be_read_and_only_behind_the_login(parked, runs, store):
    client, path = parked
    attempt, sessions = f"{path}/sessions/formats.0.draft-1", runs.folder("export").sessions
    assert client.get(attempt).json()["text"] == "First draft"
    sessions.fork("formats.0.draft-1", "stray")
    for other in ("/api/runs/export", f"{path}/sessions/stray", f"{path}/sessions/stray/requests"):
        assert client.get(other).status_code == 404
    assert client.delete(attempt).status_code == 405
    guarded = client_of(store, access=Access(user="me", password="a long secret"))
    for each in ("/api/runs", path, attempt, f"{attempt}/requests/0"):
        assert guarded.get(each).status_code == 401
        assert guarded.get(each, auth=("me", "a long secret")).status_code == 200
    assert (
        TestClient(create_app(Runner(ScriptedModel()), store), "http://127.0.0.1")
        .get(path)
        .status_code
        == 404
    )
    sessions.dir.symlink_to(sessions.dir.rename(runs.root / "elsewhere"))
    assert "through a link" in client.get(attempt).json()["error"]["message"]


def test_looking_at_an_expired_dead_or_damaged_run_says_so_and_stores_nothing(parked, runs):
    (client, path), folder = parked, runs.folder("export")
    state, snapshot = folder.read(), folder.path / "state.json"
    past = datetime(2020, 1, 1, tzinfo=UTC)
    folder.write(state.but(question=state.question.but(expires_at=past)))
    stored, run = snapshot.read_bytes(), client.get(path).json()
    assert (run["question"]["expired"], run["question"]["commands"]) == (True, [])
    assert run["resume"].endswith("harness flow resume export")
    assert snapshot.read_bytes() == stored
    folder.write(state.but(status="running", question=None))
    assert client.get(path).json()["status"] == "interrupted"
    assert folder.read().status == "running"
    snapshot.write_text("{")
    assert "is damaged" in client.get(path).json()["error"]["message"]
    assert client.get("/api/runs").json()["runs"] == []


def test_the_commands_ask_for_a_secret_again_and_a_moved_run_gets_none(
    page, repo, server, store, tmp_path
):
    repo.commit({"flow.yaml": ASKS_FIRST})
    runs = Runs(repo.path, Settings(model="test-model", base_url=server.url, api_key="a-secret"))
    assert start(runs).status == "parked"
    with in_thread(create_app(Runner(ScriptedModel()), store, workflow_runs=True)) as url:
        page.goto(f"{url}#/runs")
        page.get_by_label("Runs").get_by_role("link").click()
        expect(page.locator(".command").first).to_contain_text("answer export --api-key KEY yes")
        folder = runs.folder("export")
        folder.write(folder.read().but(status="interrupted", question=None))
        expect(page.locator(".command")).to_contain_text(["resume export --api-key KEY"])
        page.locator(".graph").get_by_text("status", exact=True).click()
        expect(page.locator(".about pre")).to_have_text(re.compile(r"^On branch .*\n[^{]*code 0$"))

        page.goto("about:blank")
        page.problems.clear()
        index.add(moved := repo.path.rename(tmp_path / "moved"))
        page.goto(f"{url}#/runs")
        page.get_by_label("Runs").get_by_role("link").click()
        expect(page.locator(".standing")).to_contain_text("If you moved the repository, move it")
        expect(page.locator(".command")).to_have_count(0)
        page.close()
    shown = subprocess.run([*FLOW_COMMAND, "show", "export"], cwd=moved, **OUTPUT).stdout
    assert ("move it back" in shown, "Carry it on" in shown) == (True, False)


def test_a_question_shows_the_changes_that_it_is_about(page, repo, server, store):
    repo.commit({"flow.yaml": ASKS_FIRST})
    runs = Runs(repo.path, Settings(model="test-model", base_url=server.url))
    question, folder = start(runs).question, runs.folder("export")
    diff = "".join(
        f"diff --git a/{name} b/{name}\n--- a/{name}\n+++ b/{name}\n@@ -1 +1 @@\n-old\n+{TAG}\n"
        for name in ("one", "two")
    )
    folder.write(folder.read().but(question=question.but(diff=diff)))
    with in_thread(create_app(Runner(ScriptedModel()), store, workflow_runs=True)) as url:
        page.goto(f"{url}#/runs")
        page.get_by_label("Runs").get_by_role("link").click()
        expect(page.locator(".standing .added")).to_have_text([f"+{TAG}"] * 2)
        expect(page.locator(".standing .removed")).to_have_text(["-old"] * 2)
        page.close()


def test_what_a_killed_attempt_paid_for_is_in_the_runs_total(page, runs, server, store):
    usage = {"prompt_tokens": 700, "completion_tokens": 30, "cost": 0.25}
    read = Say(calls=[Call("read_file", {"path": "README.md"})], usage=usage)
    server.reply(read, Say("First draft", hold=threading.Event()))
    flags = ["--workflow=flow.yaml", "--slug=export", "--model=test-model"]
    command = [*FLOW_COMMAND, "run", *flags, f"--base-url={server.url}", "exports"]
    with (
        in_thread(create_app(Runner(ScriptedModel()), store, workflow_runs=True)) as url,
        subprocess.Popen(command, cwd=runs.root, stdin=subprocess.DEVNULL) as process,
    ):
        try:
            page.goto(f"{url}#/runs")
            page.get_by_label("Runs").get_by_role("link").click()
            expect(page.locator(".readout")).to_contain_text("Request 1")
        finally:
            process.kill()
        total = re.compile(r"interrupted.*730 tokens · \$0.25")
        expect(page.locator(".run > header")).to_contain_text(total)
        page.close()
    shown = subprocess.run([*FLOW_COMMAND, "show", "export"], cwd=runs.root, **OUTPUT).stdout
    assert "Usage: 700 in, 30 out, $0.2500" in shown
    assert runs.folder("export").read().usage.cost == 0.25


@pytest.mark.parametrize("own_app", [False, True])
def test_harness_serve_has_the_runs_unless_it_serves_an_app(own_app, server, tmp_path, monkeypatch):
    source = "from harness import Runner\nfrom harness.testing import ScriptedModel\n"
    (tmp_path / "runless_app.py").write_text(source + "runner = Runner(ScriptedModel())")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    apps, chat = [], ["--model=test-model", f"--base-url={server.url}"]
    monkeypatch.setattr("harness.server.serve_app", lambda app, _: apps.append(app))
    flags = ["--app=runless_app:runner"] if own_app else chat
    result = CliRunner().invoke(harness, ["serve", "--port=0", "--trust-loopback", *flags])
    assert result.exit_code == 0, result.output
    client = TestClient(apps[0], base_url="http://127.0.0.1")
    assert client.get("/api/runs").status_code == (404 if own_app else 200)
    assert ("runs" in client.get("/viewer/pages").json()) is not own_app


def test_the_page_follows_a_run_that_another_process_writes(page, runs, server, store):
    hold, read = threading.Event(), Say(calls=[Call("read_file", {"path": "README.md"})])
    server.reply(read, Say("First draft", hold=hold), *REPLIES[1:])
    rows = page.get_by_label("Transcript", exact=True)
    with (
        harness_ui(f"--session-dir={store.dir}", cwd=runs.root) as (url, _),
        ThreadPoolExecutor(1) as pool,
    ):
        running = pool.submit(start, runs)
        try:
            page.goto(f"{url}#/runs")
            page.get_by_label("Runs").get_by_role("link").click()
            expect(rows).to_contain_text("# Project")
            expect(rows).not_to_contain_text("First draft")
            page.get_by_role("link", name="Attempt 1 of formats.0.draft: running").click()
            expect(page).to_have_url(re.compile("attempt=1$"))
            link = page.get_by_role("link", name="Attempt 1 of formats.0.draft").element_handle()
        finally:
            hold.set()
        expect(rows).to_contain_text("First draft")
        assert running.result().status == "parked"
        expect(page.locator(".question")).to_have_text(f"Release exports {TAG}?")
        # A click is lost if its link is replaced while the button is down.
        assert link.evaluate("link => link.isConnected && link.dataset.state") == "succeeded"
        expect(page.locator(".command")).to_contain_text(["answer export yes", "answer export no"])
        expect(page.locator(".graph .edge")).to_have_count(9)
        for key in ("ArrowDown", "ArrowRight", "Enter"):
            page.keyboard.press(key)
        expect(page.locator(".about")).to_contain_text(re.compile(f"rejected.*{re.escape(TAG)}"))
        expect(rows).to_contain_text("Review it")
        page.get_by_role("slider").press("Enter")
        expect(page.get_by_label("What the model saw")).to_contain_text("Review it")
        expect(page.locator("main img, main textarea")).to_have_count(0)
        page.emulate_media(color_scheme="dark")
        expect(page.locator(".graph .name").first).to_have_css("fill", "rgb(226, 229, 234)")
        page.close()
