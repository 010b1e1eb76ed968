"""What a person can type in the chat, in a real terminal."""

import shlex
import threading
from importlib.metadata import version

import pytest

from tests.support.servers import Call, Say
from tests.support.terminal import both_layouts


def write_skill(folder, name):
    path = folder / ".harness" / "skills" / name / "SKILL.md"
    path.parent.mkdir(parents=True)
    path.write_text(f"---\nname: {name}\ndescription: Mend one issue.\n---\nRead it twice.\n")


@pytest.fixture
def start(terminal, flags):
    def start(*more):
        terminal.run("harness", *flags, "--session", "s", *more)
        terminal.wait_for_prompt()

    return start


def test_a_prompt_on_the_command_line_is_the_first_message(terminal, flags, tmp_path, store):
    (tmp_path / "a.txt").write_text("alpha\n")
    terminal.run("harness", "run what @a.txt says", *flags, "--session", "s")
    terminal.wait_for_prompt("You said: run what")
    assert store.load("s").transcript[0].text.endswith("says\n\n[File: a.txt]\n```\nalpha\n```")
    assert store.list()[0].title == "run what @a.txt says"


def test_a_prompt_with_piped_input_is_one_turn(command, flags, sent):
    result = command(*flags, "Review this:", stdin="one\n!two\n")
    assert (result.exit_code, sent()[-1]) == (0, "Review this:\n\none\n!two")


@pytest.mark.parametrize("word", ["sesions", "Run", "help"])
def test_a_mistyped_command_is_no_prompt_unless_it_follows_two_dashes(
    command, flags, server, sent, word
):
    result = command(*flags, word)
    assert (result.exit_code, "No such command" in result.stderr, server.requests) == (2, True, [])
    assert (command(*flags, "--", word).exit_code, sent()[-1]) == (0, word)


def test_the_version_is_printed(command):
    assert command("--version").stdout == f"harness {version('harness')}\n"


@both_layouts
def test_a_file_is_completed_and_sent_along(terminal, start, server, sent, tmp_path, layout):
    for name in ("src/my parser.py", "build/parser.o", ".env"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"text of {name}\n")
    (tmp_path / ".gitignore").write_text("build/\n")
    server.reply("Seen.")
    start(*layout)
    terminal.enter("/tools")  # It waits for what completion needs too.
    terminal.wait_for_prompt("read_file")
    terminal.type("Explain @pars")
    assert "parser.o" not in terminal.wait_for("src/my parser.py")
    terminal.press("Tab")
    terminal.enter("and @.env, to @nobody.")
    assert "Not attached: .env" in terminal.wait_for_prompt("Seen.")
    assert sent()[-1] == (
        'Explain @"src/my parser.py" and @.env, to @nobody.\n\n'
        "[File: src/my parser.py]\n```\ntext of src/my parser.py\n```"
    )


def test_a_steer_takes_its_file_along(terminal, start, server, sent, tmp_path):
    (tmp_path / "a.txt").write_text("alpha\n")
    go_on = threading.Event()
    server.reply(Say("Looking now.", calls=[Call("list_files")], hold=go_on), "Seen.")
    start()
    terminal.enter("Go")
    terminal.wait_for("Looki")
    terminal.enter("Mind @a.txt!")
    terminal.wait_for("Queued:")
    go_on.set()
    terminal.wait_for_prompt("Seen.")
    assert sent()[-1] == "Mind @a.txt!\n\n[File: a.txt]\n```\nalpha\n```"


@both_layouts
def test_a_shell_command_runs_at_once_and_goes_with_the_next_message(
    terminal, start, server, sent, layout
):
    server.reply("Seen.")
    start(*layout)
    terminal.enter("!!echo kept-$((1 + 1))")
    terminal.wait_for_prompt("kept-2\n[exit code 0]")
    terminal.enter("!echo begun-$((1 + 2)); sleep 600")
    terminal.wait_for("begun-3")
    terminal.press("Escape")
    assert "begun-3" in terminal.wait_for_prompt("Stopped.")
    terminal.enter("!echo shared-$((2 + 2)); exit 3")
    terminal.wait_for_prompt("shared-4\n[exit code 3]")
    assert server.requests == []
    terminal.enter("Why?")
    terminal.wait_for_prompt("Seen.")
    assert sent()[-1] == (
        "Why?\n\n[File: the user's terminal]\n```\n"
        "$ echo shared-$((2 + 2)); exit 3\nshared-4\n[exit code 3]\n```"
    )


def test_piped_lines_run_no_command_and_read_no_file(chat, sent, tmp_path):
    (tmp_path / "a.txt").write_text("alpha\n")
    lines = ["!touch made", "See @a.txt", "/a.txt is odd"]
    chat(lines, "--root", tmp_path)
    assert [text for text in sent() if text in lines] == lines
    assert not (tmp_path / "made").exists()


@both_layouts
def test_escape_stops_a_turn_but_alt_keys_do_not(terminal, start, server, store, layout):
    server.reply(Say("Onceupon a very long time", hold=threading.Event()))
    start(*layout)
    terminal.enter("A story")
    terminal.wait_for("Onceupon")
    terminal.type("two")
    terminal.press("M-b")
    terminal.type("one ")
    assert "Stopped." not in terminal.wait_for("steer> one two")
    terminal.press("Escape")
    terminal.wait_until(lambda x: "Stopped." in x and x.endswith("\n> one two"), "the draft")
    assert store.load("s").transcript[-1].interrupted


@both_layouts
def test_a_long_paste_is_one_line_and_only_ever_text(
    terminal, start, server, sent, tmp_path, layout
):
    (tmp_path / "a.txt").write_text("alpha\n")
    pasted = "\n".join(f"line {n} @a.txt" for n in range(40))
    server.reply("Seen.")
    start(*layout)
    terminal.paste("!touch made " + "x" * 2000)
    terminal.wait_for("> [paste 1: 2,012 characters]")
    terminal.press("BSpace")
    terminal.paste(pasted)
    terminal.press("C-j")
    terminal.enter("Why?")
    assert "line 39" not in terminal.wait_for_prompt("> [paste 2: 40 lines]\n  Why?\nSeen.")
    assert sent()[-1] == f"{pasted}\nWhy?"


@both_layouts
def test_the_line_is_handed_to_the_editor(terminal, flags, server, sent, layout):
    server.reply("Seen.")
    editor = shlex.join(["sh", "-c", 'echo " and more" >> "$0"'])
    terminal.run("env", f"VISUAL={editor}", "harness", *flags, *layout)
    terminal.wait_for_prompt()
    terminal.type("A draft")
    terminal.press("C-g")
    terminal.wait_for("> A draft and more")
    terminal.press("Enter")
    terminal.wait_for_prompt("Seen.")
    assert sent()[-1] == "A draft and more"


def test_a_skill_is_completed_and_loaded_as_a_command(terminal, start, server, sent, tmp_path):
    write_skill(tmp_path, "fix-issue")
    server.reply("Mended.")
    start()
    terminal.enter("/help")
    terminal.wait_for_prompt("Skill: Mend one issue.")
    terminal.type("/fix")
    terminal.wait_until(lambda screen: screen.count("Mend one issue.") == 2, "the menu")
    terminal.press("Tab")
    terminal.enter(" 12")
    terminal.wait_for_prompt("Mended.")
    assert "Read it twice." in sent()[0]
    assert sent()[-1].endswith("ARGUMENTS: 12")


def test_a_mistyped_skill_is_not_sent(chat, server, tmp_path):
    write_skill(tmp_path, "fix-issue")
    result = chat(["/fix-isue 12"], "--root", tmp_path)
    assert ("There is no command /fix-isue" in result.stderr, server.requests) == (True, [])


@pytest.mark.parametrize("words", ["--session", "run -s", "sessions show", "sessions rm other"])
def test_the_shell_completes_session_ids(command, chat, store, monkeypatch, words):
    for id in ("notes", "nothing", "other"):
        chat(["Hi"], "--session", id)
    line = f"harness --store {store.dir} {words} no"
    monkeypatch.setenv("_HARNESS_COMPLETE", "bash_complete")
    monkeypatch.setenv("COMP_WORDS", line)
    monkeypatch.setenv("COMP_CWORD", str(line.count(" ")))
    assert command().stdout.split() == ["plain,notes", "plain,nothing"]
