import os

import pytest

from harness.tools import Memory
from tests.support.servers import Call, Say


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path / "work"


@pytest.fixture
def configure(tmp_path, monkeypatch):
    monkeypatch.setenv("HARNESS_CONFIG", str(tmp_path / "config.toml"))
    return (tmp_path / "config.toml").write_text


@pytest.fixture
def run(command, flags):
    return lambda *more: command("run", *flags, *more, "Go")


def offered(server):
    return {each["function"]["name"] for each in server.requests[-1].get("tools", ())}


def test_the_chat_starts_with_files_and_none_leaves_no_tools(chat, server):
    chat(["Hi"])
    assert {"read_file", "load_skill"} <= offered(server) and "shell" not in offered(server)
    chat(["Hi"], "--skills", "none")
    assert offered(server) == set()


def test_a_waiting_write_lands_in_its_own_folder_wherever_it_is_approved(
    run, command, flags, server, root, tmp_path, monkeypatch
):
    server.reply(Call("write_file", {"path": "a.txt", "content": "A"}), Say("Done"))
    assert run("-s", "s").exit_code == 3
    monkeypatch.chdir(tmp_path)
    assert command("sessions", "approve", "s", *flags).exit_code == 0
    assert (root / "a.txt").exists() and not (tmp_path / "a.txt").exists()


def test_no_approval_writes_in_the_root_but_cannot_load_the_shell(run, server, tmp_path):
    server.reply(
        Call("write_file", {"path": "a.txt", "content": "A"}),
        Call("load_skill", {"name": "shell"}),
        Call("shell", {"command": "touch b.txt"}),
        Say("Done"),
    )
    assert run("--no-approval", "--root", tmp_path).exit_code == 0
    assert (tmp_path / "a.txt").exists() and not (tmp_path / "b.txt").exists()


def test_a_shell_loaded_earlier_is_gone_under_no_approval(run, server):
    server.reply(Call("load_skill", {"name": "shell"}), Say("Loaded"), Say("Done"))
    run("-s", "s")
    assert "shell" in offered(server)
    run("-s", "s", "--no-approval")
    assert "shell" not in offered(server)


def test_the_unsafe_shell_runs_unasked(run, server, root):
    server.reply(Call("shell", {"command": "touch b.txt"}), Say("Done"))
    run("--no-approval", "--skills", "shell", "--allow-unsafe-shell")
    assert (root / "b.txt").exists()


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ("--skills shell --no-approval", "--allow-unsafe-shell"),
        ("--skills flies", "These are: files, shell"),
        ("--skills none,web", "no other skill"),
        ("--root missing", "does not exist"),
        ("--sandbox docker", "[docker]"),
        ("--sandbox bubblewrap", "bwrap"),
    ],
)
def test_what_cannot_work_is_refused_at_the_start(chat, monkeypatch, more, cause):
    monkeypatch.setenv("PATH", "/nowhere")
    result = chat([], *more.split())
    assert result.exit_code == 2 and cause in result.stderr


def test_the_config_sets_search_and_memory(run, server, configure, tmp_path, sent):
    configure('[web]\nsearch = "duckduckgo"\n[memory]\npath = "m.db"\n')
    Memory(tmp_path / "m.db").save("fact", "Likes tea")
    run("--skills", "Web, memory")
    assert "web_search" in offered(server) and "Likes tea" in sent()[0]
    configure("[memory]\nenabled = false\n")
    assert "switched off" in run("--skills", "memory").stderr


def test_a_listed_install_does_not_ask(run, server, configure, tmp_path, monkeypatch):
    (tmp_path / "pip").write_text("#!/bin/sh\n")
    (tmp_path / "pip").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    configure('[shell]\nallowed_installs = ["ruff"]\n')
    for package, code in [("ruff", 0), ("black", 3)]:
        server.reply(Call("shell", {"command": f"pip install {package}"}))
        assert run("--skills", "shell").exit_code == code


def test_the_config_file_sets_the_shells_timeout(run, server, configure):
    configure("[shell]\ntimeout = 0.05\n")
    server.reply(Call("shell", {"command": "sleep 600"}))
    run("--skills", "shell", "--no-approval", "--allow-unsafe-shell")
    assert "timed out after 0.05 s" in server.requests[-1]["messages"][-1]["content"]


def test_a_background_command_ends_with_the_chat(chat, server, root):
    server.reply(
        Call("shell", {"command": "echo $$ >pid; exec sleep 600", "background": True}),
        Say("Started"),
        Call("shell", {"command": "until test -s pid; do sleep 0.1; done; kill -0 $(cat pid)"}),
    )
    chat(["Serve", "Is it up?"], "--skills", "shell", "--no-approval", "--allow-unsafe-shell")
    assert server.requests[-1]["messages"][-1]["content"] == "[exit code 0]"
    with pytest.raises(ProcessLookupError):
        os.kill(int((root / "pid").read_text()), 0)


def test_the_resume_command_has_the_same_powers(chat, root):
    result = chat(["Hi"], "--skills", "files,web", "--root", ".", "--no-approval")
    assert f"--skills files,web --root {root} --no-approval" in result.output


def test_tools_lists_what_the_model_is_offered_with_the_calculator(chat, server, root):
    server.reply(Say("Hello."))
    lines = chat(["Hi", "/tools"]).stdout.splitlines()
    assert {line.split()[0] for line in lines if "  " in line} == offered(server)
    assert "calculator" in offered(server)
