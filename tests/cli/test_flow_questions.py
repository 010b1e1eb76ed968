"""What `harness flow` asks at a terminal: gates, and trust in a repository's own files."""

import json
import os

import pytest

from harness.workflows import Runs
from tests.support.repositories import repo  # noqa: F401
from tests.support.scripted_agents import gate, in_order, sh, writes

OWN = ".harness/workflows/feature-dev.yaml"


def workflow(*nodes):
    return json.dumps({"version": 2, "name": "own", "nodes": in_order(*nodes)})


@pytest.fixture
def project(repo, monkeypatch):  # noqa: F811
    monkeypatch.chdir(repo.path)
    return repo


@pytest.fixture
def run_at(project, terminal):
    terminal.enter(f"cd {project.path}")
    return lambda *words: terminal.run("harness", "flow", "run", "--slug", "r", *words)


def test_keys_typed_before_a_gate_do_not_answer_it(project, terminal, run_at, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    project.write({"flow.yaml": workflow(sh("wait", 'cat "$1"', str(pipe)), gate())})
    run_at("--workflow", "flow.yaml")
    terminal.wait_for("wait: started")
    terminal.enter("yes")
    terminal.wait_for("\nyes")
    pipe.write_text("")
    terminal.wait_for("Answer:")
    terminal.enter("no")
    assert terminal.exit_code() == 1
    assert Runs(project.path).load("r").status == "cancelled"


def test_keys_that_follow_one_answer_do_not_answer_the_next_question(project, terminal, run_at):
    project.write({"flow.yaml": workflow(gate(), gate(id="second", question="Really?"))})
    run_at("--workflow", "flow.yaml")
    terminal.wait_for("Answer:")
    terminal.press("y", "e", "s", "Enter", "y", "e", "s", "Enter")
    terminal.wait_for("Really?")
    terminal.enter("no")
    assert terminal.exit_code() == 1
    assert Runs(project.path).load("r").nodes["second"].output["answer"] == "no"


def test_a_gate_before_a_commit_shows_the_diff_also_when_the_run_is_parked(
    project, terminal, run_at, command, server
):
    nodes = [
        {"id": "write", "type": "agent", "prompt": "Write.", "access": "write"},
        gate(),
        {"id": "commit", "type": "commit", "changes": "write", "message": "Add it"},
    ]
    project.commit({"flow.yaml": workflow(*nodes)})
    server.reply(*writes("new.txt"))
    run_at("--workflow", "flow.yaml", "--no-checks", "-m", "test-model", "--base-url", server.url)
    diff = "+++ b/new.txt\n@@ -0,0 +1 @@\n+text\n"
    assert f"{diff}gate asks: Release?" in terminal.wait_for("Answer:")
    terminal.press("C-d")
    assert terminal.exit_code() == 3
    assert diff in command("flow", "show", "r").stdout
    assert command("flow", "answer", "r", "yes").exit_code == 0
    assert diff not in command("flow", "show", "r").stdout


def test_a_repositorys_workflow_is_shown_and_runs_once_the_user_agrees(project, terminal, run_at):
    project.commit({OWN: workflow(sh("a", "true # marker"))})
    for answer, code in [("no", 2), ("yes", 0)]:
        assert not Runs(project.path).list()
        run_at()
        assert "marker" in terminal.wait_for("Answer:").replace("\n", "")
        terminal.enter(answer)
        assert terminal.exit_code() == code


def test_with_no_terminal_the_refusal_names_the_command_that_trusts(command, project):
    project.commit({OWN: workflow(sh("a", "true"))})
    refused = command("flow", "run")
    assert refused.exit_code == 2 and "harness flow trust feature-dev" in refused.stderr
    assert OWN in command("flow", "trust", "feature-dev").stdout
    assert command("flow", "run").exit_code == 0
