"""What the chat shows of calls, reasoning and its own state, in a real terminal."""

import re
import subprocess
import threading

import pytest

from tests.support.servers import Call, Say
from tests.support.terminal import both_layouts

UNASKED = ["--skills", "files,shell", "--no-approval", "--allow-unsafe-shell"]


@pytest.fixture
def start(terminal, flags):
    def start(*more, saying):
        terminal.run("harness", *flags, "--session", "s", *more)
        terminal.wait_for_prompt()
        terminal.enter(saying)

    return start


def context_size(screen):
    return int(re.findall(r"context ~?([\d,]+)", screen)[-1].replace(",", ""))


@both_layouts
def test_a_command_shows_its_output_as_it_comes_and_then_its_end(
    terminal, start, server, tmp_path, layout
):
    (tmp_path / "job.sh").write_text(
        "seq 101 120; printf '10%%\\r50%%'; until [ -e go ]; do sleep 0.05; done; "
        "printf '\\rall done\\n'; exit 3"
    )
    server.reply(Call("shell", {"command": "sh job.sh"}), "It failed.")
    start(*UNASKED, *layout, saying="Run it")
    assert "10%" not in terminal.wait_for("    120\n    50%")
    (tmp_path / "go").touch()
    screen = terminal.wait_for_prompt("It failed.")
    assert re.search(r"→ shell sh job.sh\n  ← … 1\d lines more \(/expand 2\)\n", screen)
    assert ("    120\n    all done\n" in screen, "101" in screen.split()) == (True, False)
    assert re.search(r"\x1b\[31m +\[exit code 3\]", terminal.styled)
    terminal.press("C-o")
    terminal.wait_for("\n101\n102\n")


@both_layouts
def test_a_stopped_command_leaves_its_output_on_the_screen(terminal, start, server, layout):
    server.reply(Call("shell", {"command": "echo so-far-$((1 + 1)); sleep 600"}))
    start(*UNASKED, *layout, saying="Run it")
    terminal.wait_for("so-far-2")
    terminal.press("C-c")
    assert terminal.wait_for_prompt("    so-far-2\nStopped.").count("so-far-2") == 1


@both_layouts
def test_an_edit_is_a_coloured_diff_and_an_answer_is_rendered_also_on_resuming(
    terminal, start, flags, server, tmp_path, layout
):
    (tmp_path / "a.sql").write_text("same\n-- old\n")
    edit = Call("edit_file", {"path": "a.sql", "old_text": "-- old", "new_text": "++ new"})
    server.reply(edit, "It is **mended**.")
    start("--no-approval", *layout, saying="Mend it")
    for _ in ("new", "resumed"):
        screen = terminal.wait_for_prompt("It is mended.")
        assert "→ edit_file a.sql\n  ← Replaced 1 in a.sql.\n    @@ -1,2 +1,2 @@\n" in screen
        assert "\x1b[31m    --- old" in terminal.styled
        assert "\x1b[32m    +++ new" in terminal.styled
        terminal.press("C-d")
        assert terminal.exit_code() == 0
        terminal.run("harness", *flags, "--continue", *layout)


def test_the_recap_of_a_long_turn_begins_with_what_was_asked(
    terminal, chat, flags, server, tmp_path
):
    server.reply(*(Call("grep", {"pattern": f"word{n}"}) for n in range(8)), "Found nothing.")
    chat(["Look for them"], "--session", "s", "--root", tmp_path)
    terminal.run("harness", *flags, "--session", "s")
    screen = terminal.wait_for_prompt("Found nothing.")
    assert "> Look for them\n(/history shows what came before.)\n→ grep word2" in screen


def test_a_diff_that_was_just_approved_is_not_shown_again(terminal, start, server):
    write = [Call("write_file", {"path": x, "content": f"text of {x}\n"}) for x in "ab"]
    server.reply(*write, "Written.")
    start(saying="Write")
    terminal.wait_until(lambda screen: screen.endswith("\nAllow?"), "a question")
    terminal.enter("a")
    screen = terminal.wait_for_prompt("Written.")
    assert (screen.count("+text of a"), screen.count("+text of b")) == (1, 1)


@both_layouts
def test_reasoning_is_hidden_until_it_is_asked_for(terminal, start, server, layout):
    server.reply(
        Say("One.", reasoning="First thought."),
        Say("Twotwotwo and more", reasoning="Second\nthought.", hold=threading.Event()),
    )
    start(*layout, saying="Count")
    assert "First thought." not in terminal.wait_for_prompt("Thinking…\nOne.")
    terminal.enter("/reasoning")
    terminal.wait_for_prompt("First thought.")
    terminal.enter("/clear")
    terminal.enter("Again")
    terminal.wait_for("Thinking…\nSecond\nthought.\nTwotwo")


@both_layouts
def test_the_step_limit_offers_to_go_on(terminal, start, server, store, layout):
    look = Call("list_files")
    server.reply(look, "Halfway.", look, look, "Instead.")
    start("--max-steps", 1, *layout, saying="Work")
    question = "The turn has used its 1 step. Go on? [Y/n]"
    assert "step 1/1" in terminal.wait_until(lambda x: x.endswith(question), "the offer")
    terminal.press("Enter")
    terminal.wait_until(lambda x: x.count(question) == 2 and x.endswith(question), "another")
    terminal.enter("Do the other thing")
    assert "max_steps" not in terminal.wait_for_prompt("Instead.")
    asked = [store.load("s").messages_of(turn)[0].text for turn in range(3)]
    assert asked == ["Work", "Go on.", "Do the other thing"]


def test_the_bar_follows_the_branch_and_keeps_its_figures_in_a_narrow_window(
    terminal, start, tmp_path
):
    git = ["git", "-C", tmp_path]
    subprocess.run([*git, "init", "-q", "-b", "first"], check=True)
    start(saying="Hi")
    bar = f"{tmp_path.name} (first) · no sandbox · test-model · step 1/25 · context "
    terminal.wait_for(bar)
    subprocess.run([*git, "switch", "-q", "-c", "fix/second"], check=True)
    terminal.wait_for("(fix/second)")
    terminal.enter("/accept-edits")
    terminal.wait_for("no sandbox · accepts edits · ")
    terminal.resize(40, 20)
    terminal.wait_for("\n step 1/25 · context ")


def test_the_context_size_follows_the_summary_also_after_a_restart(
    terminal, start, chat, flags, server, tmp_path
):
    server.reply(*["word " * 2000] * 4, *["Short."] * 3, "The summary.", "Short.")
    chat(["Hi"] * 6, "--session", "s", "--root", tmp_path)
    start(saying="Hi")
    before = context_size(terminal.wait_for_prompt("step 1/25"))
    terminal.enter("/compact")
    compacted = context_size(terminal.wait_for_prompt("/summary shows"))
    terminal.enter("/summary undo")
    assert context_size(terminal.wait_for_prompt("There is no summary now.")) == before
    server.reply("The summary.")
    terminal.enter("/compact")
    terminal.press("C-d")
    assert terminal.exit_code() == 0

    terminal.run("harness", *flags, "--session", "s")
    restarted = context_size(terminal.wait_for_prompt("context ~"))
    terminal.enter("Hi")
    real = context_size(terminal.wait_for_prompt("step 1/25"))
    assert real < before / 2
    assert (compacted, restarted) == pytest.approx((real, real), rel=0.3)
