"""What the user allows once and for all: at a prompt, by a mode, and in the config file."""

import json
from pathlib import Path

import pytest
from platformdirs import user_state_path

from harness import ConfigError
from harness.config import SavedPermissions, Settings, load_config, open_host
from harness.safety import Permission
from tests.support.servers import Call, Say


def calls(name, **arguments):
    return Say(calls=[Call(name, arguments)])


@pytest.fixture
def root(tmp_path, monkeypatch):
    (root := tmp_path / "project").mkdir()
    monkeypatch.chdir(root)
    (root / "check.sh").write_text('echo "checked $*"\n')
    return root


@pytest.fixture
def run(command, flags, server, root):
    """The exit code of a turn with one call and nobody to ask: 3 if the call waits."""

    def run(call, *more):
        server.reply(call)
        return command("run", *flags, "--skills", "files,shell", *more, "Go").exit_code

    return run


@pytest.fixture
def configure(tmp_path, monkeypatch):
    def configure(text):
        (tmp_path / "config.toml").write_text(text)
        monkeypatch.setenv("HARNESS_CONFIG", str(tmp_path / "config.toml"))
        return Settings().with_config(load_config())

    return configure


@pytest.mark.parametrize(("answer", "in_another_session"), [("a", 3), ("p", 0)])
def test_one_answer_covers_a_prefix_after_a_restart_until_it_is_removed(
    run, chat, flags, root, server, terminal, answer, in_another_session
):
    commands = ["sh check.sh", "sh check.sh -q | tail -1", "ls && sh check.sh all"]
    server.reply(*(calls("shell", command=each) for each in commands), Say("All three ran."))
    terminal.run("harness", *flags, "--session", "s", "--skills", "shell", "--root", str(root))
    terminal.wait_for_prompt()
    terminal.enter("Check it")
    terminal.wait_for("always allow `sh check.sh …` in this session   p: in this project")
    terminal.wait_for("Allow?")
    terminal.enter(answer)
    terminal.wait_for_prompt(after="All three ran.")
    terminal.enter("/exit")
    terminal.exit_code()
    again = calls("shell", command="sh check.sh again")
    assert run(again, "--session", "s") == 0
    assert run(again) == in_another_session
    assert [path.name for path in root.iterdir()] == ["check.sh"]
    assert "1. `sh check.sh …`, in this " in chat(["/permissions"], "--session", "s").stdout
    chat(["/permissions remove 1"], "--session", "s")
    assert run(again, "--session", "s") == 3


def test_a_permission_holds_only_in_its_project_and_sandbox_and_not_for_a_server(
    root, tmp_path, server, store
):
    SavedPermissions(Settings()).add(given := Permission("write_file"))
    assert SavedPermissions(Settings()).all() == [given]
    assert not SavedPermissions(Settings(root=str(tmp_path))).all()
    assert not SavedPermissions(Settings(sandbox="bubblewrap")).all()
    server.reply(calls("write_file", path="a", content=""))
    with open_host(Settings(model="test-model", base_url=server.url), store) as host:
        assert host.send_sync("s", "Go").status == "awaiting_approval"


def test_a_permissions_file_that_was_edited_allows_nothing(root):
    SavedPermissions(Settings()).add(Permission("mkdir"))
    [path] = user_state_path("harness").glob("permissions/*/*.json")
    path.write_text(path.read_text().replace("mkdir", "delete"))
    assert not SavedPermissions(Settings()).all()


@pytest.mark.parametrize(
    ("call", "code"),
    [
        (calls("write_file", path="src/a.py", content=""), 0),
        (calls("move", source="check.sh", destination="test.sh"), 0),
        (calls("write_file", path=".github/workflows/ci.yml", content=""), 3),
        (calls("move", source="check.sh", destination=".profile"), 3),
        (calls("delete", path="check.sh"), 3),
        (calls("shell", command="sh check.sh"), 3),
    ],
)
def test_accepting_edits_still_asks_for_the_rest(run, call, code):
    assert run(call, "--accept-edits") == code


def test_the_chat_can_switch_to_accepting_edits(chat, root, server):
    server.reply(calls("write_file", path="a", content="new"))
    assert chat(["/accept-edits", "Go"]).exit_code == 0
    assert (root / "a").read_text() == "new"


@pytest.fixture
def outside(tmp_path):
    (folder := tmp_path / "library").mkdir()
    (folder / "notes.txt").write_text("From outside")
    (folder / ".env").write_text("From outside too")
    return folder


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("read_file", {"path": "../library/notes.txt"}),
        ("grep", {"path": "../library", "pattern": "F"}),
    ],
)
def test_reading_outside_the_root_asks_and_then_reads(
    run, command, flags, sent, outside, name, arguments
):
    assert run(calls(name, **arguments), "--session", "s") == 3
    command("sessions", "approve", "s", *flags)
    assert "From outside" in sent()[-1]
    assert "too" not in sent()[-1]


@pytest.mark.parametrize(
    ("path", "more"),
    [
        ("../library/notes.txt", ["--no-approval", "--skills", "files"]),
        ("../library/.env", []),
        ("../library/missing.txt", []),
        ("/proc/self/status", []),
        ("link/notes.txt", []),
    ],
)
def test_some_reads_outside_are_refused_with_no_question(run, root, store, outside, path, more):
    (root / "link").symlink_to(outside)
    assert run(calls("read_file", path=path), "--session", "s", *more) == 0
    assert store.load("s").transcript[2].outcome == "denied"


def test_always_for_a_read_outside_covers_that_folder_alone(run, root, outside, tmp_path):
    SavedPermissions(Settings()).add(Permission("read_file", folder=str(outside)))
    (tmp_path / "library2").mkdir()
    assert run(calls("list_files", path=str(outside))) == 0
    assert run(calls("list_files", path=f"{outside}2")) == 3


def test_the_files_policy_allows_asks_and_denies_also_with_no_approval(run, configure, root):
    configure('[policy]\nallow = ["mkdir", "github_*"]\nask = ["grep"]\ndeny = ["delete"]')
    assert (run(calls("mkdir", path="made")), run(calls("grep", pattern="x"))) == (0, 3)
    run(calls("delete", path="check.sh"), "--no-approval", "--skills", "files")
    assert sorted(path.name for path in root.iterdir()) == ["check.sh", "made"]


def test_a_denial_in_the_file_beats_a_permission_and_accepting_edits(run, configure, root):
    configure('[policy]\ndeny = ["write_file"]')
    SavedPermissions(Settings()).add(Permission("write_file"))
    run(calls("write_file", path="a", content=""), "--accept-edits")
    assert not (root / "a").exists()


def test_a_misspelt_denial_in_the_file_stops_the_command(command, flags, configure, root):
    configure('[policy]\ndeny = ["Delete"]')
    assert 'Did you mean "delete"?' in command("run", *flags, "Go").stderr


def test_lasting_choices_come_from_the_file_and_a_flag_beats_them(
    configure, tmp_path, store, server
):
    (tmp_path / "servers.json").write_text(json.dumps({"mcpServers": {}}))
    settings = configure(
        """
        skills = ["Files", "shell"]
        mcp = ["servers.json"]
        accept_edits = true
        sandbox = "Bubblewrap"
        sandbox_limits = { memory_mb = 512 }
        bubblewrap = { readable = ["/opt"] }
        tools = { timeout = 90 }
        guardrails = { tool_errors = 20, identical_calls = false }
        """
    )
    assert (settings.skills, settings.accept_edits) == (("files", "shell"), True)
    assert settings.mcp == (str(tmp_path / "servers.json"),)
    sandbox, limits = settings.chosen_sandbox(), settings.limits()
    assert (sandbox.memory_mb, sandbox.readable) == (512, [Path("/opt")])
    guardrails = limits["guardrails"]
    assert (limits["tool_timeout"], guardrails.tool_errors, guardrails.identical_calls) == (
        90,
        20,
        None,
    )
    flagged = Settings(sandbox="none", skills=("web",), mcp=("b.json",)).with_config(
        settings.config
    )
    assert (flagged.chosen_sandbox(), flagged.skills, flagged.mcp[1:]) == (
        None,
        ("web",),
        ("b.json",),
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('skills = "files"', "skills must be a list of names"),
        ('sandbox = "jail"', 'sandbox must be "bubblewrap" or'),
        ("[guardrails]\ndenials = true", "guardrails.denials must be a whole number"),
        ("[server]\nport = 70000", "server.port must be"),
    ],
)
def test_a_wrong_choice_in_the_file_is_named(configure, text, cause):
    with pytest.raises(ConfigError, match=cause):
        configure(text)


def test_the_file_gives_the_servers_address_and_the_full_screen(command, flags, configure, root):
    configure('[server]\nhost = "192.0.2.1"\n[chat]\ntui = true')
    assert 'Binding "192.0.2.1"' in command("serve", *flags).stderr  # It has no password.
    assert command(*flags, stdin="Hi\n").exit_code == 0  # A pipe has no screen to fill.
