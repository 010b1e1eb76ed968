import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from harness.workflows import Runs
from tests.support.repositories import github, repo  # noqa: F401
from tests.support.servers import Call, Say

APPROVED = json.dumps({"approved": True, "feedback": "Fine."})
REJECTED = json.dumps({"approved": False, "feedback": "It lacks a \x1b[2Jnewline."})
PLAN = json.dumps(
    {"title": "Export", "summary": "Adds it.", "tasks": [{"title": "Add it", "description": "."}]}
)
GATE = '{id: gate, type: human, question: "Release?", timeout: 3600000, choices: [yes, no]}'
WRITER = "{id: write, type: agent, access: write, prompt: Write.}"
CHECKED = ("--check", "true", "--allow-unsafe-shell")
NO_SHELL = "Agents can't run the project's programs"


@pytest.fixture
def project(repo, monkeypatch):  # noqa: F811
    monkeypatch.chdir(repo.path)
    return repo


@pytest.fixture
def flow(command, project):
    return lambda *words: command("flow", *words)


@pytest.fixture
def model(server):
    return ["--model", "test-model", "--base-url", server.url]


@pytest.fixture
def workflow(tmp_path):
    """Writes a file with these nodes, and gives the flags that run it as "one"."""

    def write(*nodes, top=""):
        file = tmp_path / "small.yaml"
        file.write_text(f"version: 2\nname: small\n{top}\nnodes: [{', '.join(nodes)}]\n")
        return ["--workflow", str(file), "--slug", "one"]

    return write


@pytest.fixture
def shown(flow):
    return lambda slug="one": json.loads(flow("show", slug, "--json").stdout)


@pytest.fixture
def spawn(project):
    started = []

    def start(*words):
        argv = [sys.executable, "-m", "harness_cli", "flow", *words]
        started.append(subprocess.Popen(argv, stdin=subprocess.DEVNULL))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


def writes(content, path="export.py"):
    return Call("write_file", {"path": path, "content": content}), "Done."


def worktree(project):
    return project.path / ".harness/runs/one/worktree"


def test_feature_dev_commits_what_was_approved_after_one_rejection(flow, project, server, model):
    paid = Say(PLAN, usage={"prompt_tokens": 100, "completion_tokens": 10, "cost": 0.25})
    server.reply(paid, *writes("x"), REJECTED, *writes("y\n", "more.py"), APPROVED, APPROVED)
    done = flow("run", "add JSON export", "--slug", "one", "--no-checks", *model)
    assert done.exit_code == 0, done.output
    assert project.subjects("harness/one") == ["Add it", "Start"]
    assert project.git("show", "harness/one:more.py") == "y"
    assert not worktree(project).exists()
    assert NO_SHELL in done.stderr.splitlines()[1]
    assert done.stderr.count("Task 1 of 1: Add it\n") == 1
    assert "tasks.0.validate: rejected after" in done.stderr
    assert "tasks.0.implement: started, attempt 2" in done.stderr
    assert "on harness/one" in done.stdout
    assert "succeeded, unverified" in done.stdout and "unverified" in flow("ls").stdout

    text = flow("show", "one", "--tail", "2").stdout
    assert "100 in, 10 out, $0.2500" in text
    assert "at least $0.2500" in text
    assert "run_succeeded" in text
    assert "run_started" not in text
    assert "\x1b" not in text + done.output
    report = json.loads(flow("show", "one", "--json").stdout)
    usage, attempts = report["usage"], report["nodes"]["tasks.0.validate"]["attempts"]
    assert [each["status"] for each in attempts] == ["rejected", "succeeded"]
    spent = sum(each["usage"]["input_tokens"] for each in attempts)
    assert usage["by_node"]["validate"]["input_tokens"] == spent
    assert "cost" not in usage["by_node"]["validate"]
    assert usage["by_provider"] == {"harness": usage["run"]}


def test_feature_pr_opens_one_draft(flow, github, server, model):  # noqa: F811
    server.reply(PLAN, *writes("x"), APPROVED, APPROVED)
    done = flow("run", "export", "--workflow", "feature-pr", *CHECKED, *model)
    assert done.exit_code == 0, done.output
    [pull] = github.pulls
    assert (pull["title"], pull["isDraft"]) == ("Export", True)
    assert f"Pull request: {pull['url']}" in done.stdout
    assert "is verified by" in pull["body"] and "Check passed: true" in done.stdout
    assert NO_SHELL not in done.stderr


def test_pr_fix_pushes_to_the_pull_requests_own_branch(flow, github, server, model):  # noqa: F811
    number = github.open_pull_request(comments=["Please add an export."])
    server.reply(*writes("x"), APPROVED)
    done = flow("pr-fix", number, *CHECKED, *model)
    assert done.exit_code == 0, done.output
    assert "Please add an export." in json.dumps(server.requests[0])
    assert github.remote.subjects("feature")[0] == "Address review comments on #1"
    assert len(github.pulls) == 1


def test_checks_are_given_or_confirmed_or_waived_before_any_work(flow, project, server, model):
    refused = flow("run", "export", *model)
    assert refused.exit_code == 2 and "--no-checks" in refused.stderr
    assert "exclude each other" in flow("run", "export", *CHECKED, "--no-checks").stderr
    assert not server.requests
    server.reply(json.dumps(json.loads(PLAN) | {"check": "make test"}))
    project.commit({"Makefile": "test:\n"})
    parked = flow("run", "export", "--allow-unsafe-shell", *model)
    assert parked.exit_code == 3 and "make test" in parked.stdout


def test_a_parked_run_is_answered_from_another_process(flow, workflow, spawn, shown, tmp_path):
    parked = flow("run", *workflow(GATE), "--mode", "async")
    assert parked.exit_code == 3
    assert "flow answer one ANSWER" in parked.stdout
    assert "Answer one of: yes, no" in flow("answer", "one", "maybe").stderr
    assert flow("answer", "one", "--json", "{").exit_code == 2
    assert flow("resume", "one").exit_code == 3
    os.chdir(tmp_path)
    assert spawn("answer", "one", "--json", '"yes"').wait() == 0
    assert shown()["nodes"]["gate"]["output"] == {"answer": "yes", "expired": False}


def test_a_question_is_asked_at_a_terminal(project, workflow, terminal, shown):
    terminal.enter(f"cd {project.path}")
    terminal.run("harness", "flow", "run", *workflow(GATE))
    terminal.wait_for("Answer:")
    terminal.enter("y")
    terminal.wait_for("Type one of the choices.")
    terminal.enter("es")
    assert terminal.exit_code() == 0
    assert shown()["nodes"]["gate"]["output"]["answer"] == "yes"


def test_a_killed_run_shows_as_interrupted_and_resumes(flow, workflow, spawn, server, model, shown):
    server.reply(Say("Never ends.", hold=threading.Event()), "Done.")
    process = spawn("run", *workflow(WRITER), *model)
    server.wait_for(1)
    assert shown()["status"] == "running"
    process.kill()
    process.wait()
    assert "one" in flow("ls", "--status", "interrupted").stdout
    text = flow("show", "one").stdout
    assert "flow resume one" in text
    assert f"Provider harness: test-model at {server.url}" in text
    assert "has changed" in flow("resume", "one", "--model", "other").stderr
    resumed = flow("resume", "one")
    assert resumed.exit_code == 0
    assert f"with {' '.join(model)}" in resumed.stderr
    assert shown()["nodes"]["write"]["output"] == "Done."


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux proves who holds a lock.")
def test_kill_stops_only_the_process_that_holds_the_lock(
    flow, project, workflow, spawn, server, model, shown
):
    server.reply(Say("Never ends.", hold=threading.Event()))
    process = spawn("run", *workflow(WRITER), *model)
    server.wait_for(1)
    assert "--kill" in flow("clean", "one", "--force").stderr
    pid_file = worktree(project).with_name("pid")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        pid_file.write_text(str(bystander.pid))
        assert "left alone" in flow("clean", "one", "--kill").stderr
        assert bystander.poll() is None
    pid_file.write_text(str(process.pid))
    assert flow("clean", "one", "--kill").exit_code == 0
    assert process.wait() in (130, -signal.SIGKILL)
    assert shown()["status"] == "cancelled"
    assert not worktree(project).exists()


def test_clean_keeps_uncommitted_work_until_forced(flow, project, workflow, shown):
    flow("run", *workflow(GATE))
    (work := worktree(project) / "mine.txt").write_text("mine")
    assert flow("clean", "--force", "--prune").exit_code == 0  # It has not ended.
    for flags in ([], ["--prune"], ["--kill"]):
        assert "uncommitted work" in flow("clean", "one", *flags).stderr
    assert work.exists()
    assert shown()["status"] == "parked"
    assert flow("clean", "one", "--force").exit_code == 0
    assert not work.exists()
    assert (shown()["status"], shown()["question"]) == ("cancelled", None)
    assert flow("clean", "--prune").exit_code == 0
    assert 'no run "one"' in flow("show", "one").stderr


def test_prune_keeps_the_files_that_a_finished_run_set_aside(flow, project, workflow):
    flow("run", *workflow("{id: make, type: command, command: [touch, made.txt]}"))
    assert flow("clean", "--prune").exit_code == 1
    assert worktree(project).with_name("uncommitted").joinpath("made.txt").exists()


def test_a_damaged_run_is_named_and_can_be_deleted(flow, project, workflow):
    flow("run", *workflow(GATE))
    worktree(project).with_name("state.json").write_text("{")
    assert "is damaged" in flow("ls").stderr
    assert "--force --prune" in flow("clean", "one", "--prune").stderr
    assert flow("clean", "one", "--force", "--prune").exit_code == 0
    assert "runs/one" not in project.git("worktree", "list")


def test_ls_spans_repositories_and_scan_rebuilds_its_index(flow, project, workflow, tmp_path):
    def slugs(*flags):
        return [run["slug"] for run in json.loads(flow("ls", "--json", *flags).stdout)]

    flow("run", *workflow(GATE))
    project.git("clone", ".", str(tmp_path / "other"))
    os.chdir(tmp_path / "other")
    flow("run", *workflow('{id: ok, type: command, command: ["true"]}'), "--slug", "two")
    assert slugs() == ["two", "one"]
    assert slugs("--cwd") == ["two"]
    assert slugs("--cwd", project.path) == slugs("--status", "parked") == ["one"]
    assert slugs("--workflow", "feature-dev") == []
    shutil.rmtree(Path(os.environ["XDG_DATA_HOME"], "harness/run-index"))
    os.chdir(tmp_path)
    assert slugs() == []
    assert f"{project.path}: 1 run" in flow("scan").stdout
    assert slugs() == ["two", "one"]


def test_inputs_keep_what_was_typed_and_inline_works_in_the_checkout(flow, project, workflow):
    node = '{id: make, type: command, command: [touch, "${{ inputs.v }}", "${{ inputs.more }}"]}'
    flags = workflow(node, top="inputs: {v: {}, more: {}}")
    inputs = ["--input", "v=1.10", "--input", 'more=["a b", "c"]']
    assert flow("run", *flags, "--isolation", "inline", *inputs).exit_code == 0
    assert {"1.10", "a b", "c"} <= set(os.listdir(project.path))


def test_a_failed_run_says_how_to_go_on_without_repeating_the_key(flow, workflow, model):
    flags = workflow('{id: suite, type: command, command: ["false"]}', WRITER)
    failed = flow("run", *flags, *model, "--api-key", "secret-word")
    assert failed.exit_code == 1
    assert "flow resume one --api-key KEY" in failed.stdout
    assert "secret-word" not in failed.output


def test_check_gives_file_and_line_also_outside_a_repository(flow, workflow, tmp_path):
    os.chdir(tmp_path)
    assert "is sound" in flow("check", "feature-pr").stdout
    wrong = flow("check", workflow("{id: a, type: cancel, reason: r, depends_on: [b]}")[1])
    assert wrong.exit_code == 2
    assert 'small.yaml:4: There is no node "b"' in wrong.stderr


def test_what_stops_a_start_is_one_line_and_leaves_no_run(flow, project, tmp_path, monkeypatch):
    def complaint(*words):
        [line] = flow("run", *words).stderr.splitlines()
        return line

    assert "needs a value for: task" in complaint(" ")
    assert 'Did you mean "feature-dev"' in complaint("x", "--workflow", "feature-de")
    assert Runs(project.path).list() == []
    os.chdir(tmp_path)
    assert "is not in a git repository" in complaint("x")
    monkeypatch.setenv("PATH", "")
    assert "Install git" in complaint("x")


def test_none_replaces_the_cap_and_the_sandbox_that_a_run_kept(flow, workflow, shown):
    flow("run", *workflow(GATE), "--token-cap", "5", "--sandbox", "bubblewrap")
    answered = flow("answer", "one", "yes", "--token-cap", "NONE", "--sandbox", "none")
    assert answered.exit_code == 0
    assert "with --token-cap none --sandbox none." in answered.stderr
    assert shown()["flags"] == {"token_cap": "none", "sandbox": "none"}
