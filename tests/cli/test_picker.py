"""Choosing a session from a list, in a real terminal."""

import re

import pytest

from tests.support.terminal import both_layouts


@pytest.fixture
def sessions(chat, tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    chat(["Mend the parser", "It drops a zebra"], "--session", "one", "--root", tmp_path)
    chat(["Write the docs"], "--session", "two", "--root", tmp_path)
    chat(["Plan a trip"], "--session", "three", "--root", elsewhere)


def test_resume_lists_this_folders_sessions_first_and_opens_the_chosen_one(
    terminal, sessions, flags
):
    terminal.run("harness", *flags, "--resume")
    rows = re.findall(r"(?:now|\d+[sm])  (\S+) +(.*)  \w+\n", terminal.wait_for("3 sessions"))
    assert [title for _, title in rows] == ["Write the docs", "Mend the parser", "Plan a trip"]
    assert rows[2][0].endswith("/elsewhere")
    terminal.press("Down", "Enter")
    terminal.wait_for_prompt("You said: It drops a zebra")


@both_layouts
def test_a_chat_moves_to_a_session_found_by_a_word_in_its_middle(
    terminal, sessions, flags, store, layout
):
    terminal.run("harness", *flags, "--session", "two", *layout)
    terminal.wait_for_prompt()
    terminal.enter("/sessions")
    terminal.wait_for("2 sessions")
    terminal.type("ZEBRA")
    assert "Mend the parser" in terminal.wait_for("1 session.")
    terminal.press("Enter")
    terminal.wait_for_prompt('Resuming session "one"')
    terminal.enter("Again")
    terminal.wait_for_prompt("You said: Again")
    assert len(store.load("one").turns) == 3
    with store.open("two") as left:
        assert len(left.snapshot.turns) == 1


def test_backing_out_or_choosing_a_busy_session_leaves_the_chat_as_it_is(
    terminal, sessions, flags, store
):
    terminal.run("harness", *flags, "--session", "two")
    terminal.wait_for_prompt()
    terminal.enter("/sessions")
    terminal.wait_for("2 sessions")
    terminal.press("Escape")
    terminal.wait_for_prompt("> /sessions")
    with store.open("one"):
        terminal.enter("/sessions")
        terminal.wait_for("2 sessions")
        terminal.press("Enter")
        terminal.wait_for_prompt("harness sessions fork one")
    terminal.enter("Still here")
    terminal.wait_for_prompt("You said: Still here")
    assert len(store.load("two").turns) == 2


def test_without_a_terminal_there_is_no_list(chat):
    assert "--resume needs a terminal" in chat([], "--resume").stderr
    assert "/sessions needs a terminal" in chat(["/sessions"]).stderr
