"""Steering, approvals and the two layouts, in a real terminal."""

import re
import threading

import pytest

from tests.support.servers import Call, Say
from tests.support.terminal import both_layouts


def edit(path):
    return Call("edit_file", {"path": path, "old_text": "old", "new_text": "new"})


def write(path):
    return Call("write_file", {"path": path, "content": "text\n"})


def wait_for_question(terminal, after=""):
    return terminal.wait_until(
        lambda screen: after in screen and screen.endswith("\nAllow?"), f"a question on {after!r}"
    )


@pytest.fixture
def start(terminal, flags):
    def start(*more, saying):
        terminal.run("harness", *flags, "--session", "s", *more)
        terminal.wait_for_prompt()
        terminal.enter(saying)

    return start


@both_layouts
def test_an_edit_of_several_files_is_approved_denied_and_steered(
    terminal, start, server, sent, tmp_path, layout
):
    for name in "ab":
        (tmp_path / f"{name}.txt").write_text(f"old {name}\n")
    go_on = threading.Event()
    server.reply(
        Say("Renaming in two files.", calls=[edit("a.txt"), edit("b.txt")], hold=go_on),
        Say("# Done\n\nI changed **one** file.", usage={"prompt_tokens": 900}),
    )
    start(*layout, "--context-window", 9000, saying="Rename old to new")
    terminal.wait_for("Renaming")
    terminal.enter("Keep it short")
    terminal.wait_for("Queued: Keep it short")
    go_on.set()
    assert "| -old a\n  | +new a" in wait_for_question(terminal, "+new a")
    terminal.enter("y")
    wait_for_question(terminal, "+new b")
    terminal.resize(60, 50)
    terminal.enter("Leave b alone")
    screen = terminal.wait_for_prompt("Done\n\nI changed one file.")

    assert [(tmp_path / f"{x}.txt").read_text() for x in "ab"] == ["new a\n", "old b\n"]
    assert "Leave b alone" in sent()[-2]
    assert sent()[-1] == "Keep it short"
    assert re.findall(r"→ (.*)\n  ← ", screen) == ["edit_file a.txt", "edit_file b.txt"]
    assert screen.count("Keep it short") == screen.count("Renaming in two files.") == 1
    assert len(re.findall(r"step 2/25 · context 9\d\d \(10%\) · 0:\d\d", screen)) == 1
    terminal.press("C-d")
    assert terminal.exit_code() == 0
    assert "Resume with this command" in terminal.screen


def test_a_line_begun_before_a_question_steers_and_always_is_asked_once(
    terminal, start, server, sent, tmp_path
):
    go_on = threading.Event()
    server.reply(Say("Writing now.", calls=[write("a"), write("b")], hold=go_on), "Written.")
    start(saying="Write")
    terminal.wait_for("Writi")
    terminal.type("y")
    terminal.wait_for("steer> y")
    go_on.set()
    terminal.wait_for("A question waits")
    terminal.enter("es")
    wait_for_question(terminal, "Queued: yes")
    assert not (tmp_path / "a").exists()
    terminal.enter("a")
    assert terminal.wait_for_prompt("Written.").count("needs approval") == 1
    assert (tmp_path / "b").exists()
    assert sent()[-1] == "yes"


def test_a_steer_that_its_turn_never_took_is_the_next_message(terminal, start, server, store):
    server.reply(Say("Onceupon a very long time", hold=threading.Event()), "Shorter.")
    start(saying="A story")
    terminal.wait_for("Onceupon")
    terminal.enter("Be brief")
    terminal.type("half a line")
    terminal.wait_for("steer> half a line")
    terminal.press("C-c")
    terminal.wait_until(lambda x: "Shorter." in x and x.endswith("\n> half a line"), "the draft")
    assert store.load("s").messages_of(1)[0].text == "Be brief"


def test_a_piped_chat_leaves_the_turn_waiting_and_a_terminal_asks_again(
    terminal, chat, flags, server, store, tmp_path
):
    server.reply(Say(calls=[write("a")]), "Written.")
    result = chat(["Write", "y"], "--session", "s", "--root", tmp_path)
    assert result.exit_code == 3
    assert "harness sessions approve s" in result.stderr

    terminal.run("harness", *flags, "--session", "s")
    wait_for_question(terminal, "write_file needs approval")
    terminal.press("C-c")
    terminal.wait_for_prompt("Stopped.")
    assert store.load("s").status == "awaiting_approval"
    terminal.enter("/resume")
    wait_for_question(terminal, "> /resume")
    terminal.enter("y")
    terminal.wait_for_prompt("Written.")
    assert (tmp_path / "a").read_text() == "text\n"


def test_the_full_screen_scrolls_and_wraps_again_after_a_resize(terminal, start, server):
    server.reply("\n\n".join(f"Part {n} " + "word " * 14 + f"end{n}." for n in range(30)))
    start("--tui", saying="Go")
    assert "Part 0 " not in terminal.wait_for_prompt("end29.")
    terminal.press("PageUp", "PageUp")
    assert "end29." not in terminal.wait_for("> Go\nPart 0 ")
    terminal.resize(40, 20)
    terminal.wait_for("> Go\nPart 0 " + "word " * 5 + "word\n")
    terminal.press("C-End")
    assert "more below" not in terminal.wait_for_prompt("end29.")


def test_markdown_is_styled_as_it_streams_and_printed_once(terminal, start, server):
    code = "\n".join(f"line_{n} = {n}" for n in range(80))
    server.reply(f"A **bold** [docs](https://example.com/a)\n\n```python\n{code}\n```\n\nThe end.")
    start(saying="Go")
    screen = terminal.wait_for_prompt("The end.")
    assert f"> Go\nA bold docs (https://example.com/a)\n\n{code}\n\nThe end.\n" in screen
    assert "\x1b[1mbold" in terminal.styled
    assert "\x1b]8" not in terminal.styled


def test_redirected_output_gets_the_answer_plain(terminal, flags, server, tmp_path):
    server.reply("**Bold**\n\n- item")
    terminal.run("sh", "-c", 'harness "$@" > out', "sh", *flags)
    terminal.wait_for_prompt()
    terminal.enter("Go")
    terminal.wait_for_prompt("step 1")
    terminal.press("C-d")
    assert terminal.exit_code() == 0
    assert (tmp_path / "out").read_text() == "**Bold**\n\n- item\n"


def test_the_full_screen_is_refused_in_a_pipe(chat):
    result = chat(["Hi"], "--tui")
    assert (result.exit_code, "--tui needs a terminal" in result.stderr) == (2, True)
