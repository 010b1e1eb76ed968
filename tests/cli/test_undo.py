"""/diff, /undo and /rewind. Each `chat` is a new start of the command."""

import pytest

from tests.support.servers import Call, Fail, Say

SAME = ("--session", "s", "--accept-edits")


def edit(old, new):
    return Say(calls=[Call("edit_file", {"path": "a.txt", "old_text": old, "new_text": new})])


@pytest.fixture
def file(chat, server, tmp_path, monkeypatch):
    """Two turns have made "two" and then "three" of its "one"."""
    (root := tmp_path / "project").mkdir()
    monkeypatch.chdir(root)
    (root / "a.txt").write_text("one\n")
    server.reply(edit("one", "two"), Say("Done."), edit("two", "three"), Say("Done."))
    chat(["First", "Second"], *SAME)
    return root / "a.txt"


def test_diff_shows_the_last_turn_or_the_session(file, chat):
    assert "-two\n+three" in chat(["/diff"], *SAME).stdout
    assert "-one\n+three" in chat(["/diff all"], *SAME).stdout


def test_each_undo_goes_a_turn_back_after_a_restart_and_says_what_it_leaves(file, chat):
    said = chat(["/undo"], *SAME).stdout
    assert (file.read_text(), "Restored a.txt" in said) == ("two\n", True)
    assert "shell commands did is not undone" in said
    chat(["/undo"], *SAME)
    assert file.read_text() == "one\n"
    assert "have changed nothing" in chat(["/undo"], *SAME).stderr


def test_the_model_is_told_at_that_place_in_every_later_request(file, chat, sent, store):
    chat(["/undo"], *SAME)
    chat(["Third", "Fourth"], *SAME)
    assert sent()[-3].startswith("[The user undid your changes to: a.txt.")
    assert sent()[-3].endswith("\n\nThird")
    assert sent()[-1] == "Fourth"
    assert store.load("s").transcript[-4].text == "Third"


def test_the_model_is_still_told_after_a_rewind_to_before_the_undo(file, chat, sent):
    said = chat(["/undo", "Third", "/rewind", "Fourth", "/diff all"], *SAME).stdout
    assert sent()[-1].startswith("[The user undid your changes to: a.txt.")
    assert "-one\n+two" in said


def test_a_stopped_turn_that_is_resumed_after_an_undo_is_told_in_every_request(
    file, chat, server, sent
):
    server.reply(edit("three", "four"), Fail(400, "Refused"), Say("Done."))
    chat(["Third", "/undo", "/resume", "Fourth"], *SAME)
    assert file.read_text() == "three\n"
    assert "[The user undid your changes to: a.txt." in sent()[-3]
    assert sent()[-2:] == ["Done.", "Fourth"]


def test_undo_says_that_it_removed_a_new_file(file, chat, server):
    server.reply(Call("write_file", {"path": "b.txt", "content": "new"}))
    assert "Removed b.txt" in chat(["Third", "/undo"], *SAME).stdout


def test_undo_leaves_the_users_later_edit(file, chat):
    file.write_text("mine\n")
    assert "Left a.txt as it is: it has changed since." in chat(["/undo"], *SAME).stdout
    assert file.read_text() == "mine\n"


def test_a_rewind_that_nobody_can_be_asked_about_leaves_the_files(file, chat):
    assert "effects of any tools that ran remain" in chat(["/rewind"], *SAME).stderr
    assert file.read_text() == "three\n"


def test_rewind_offers_to_restore_the_files_of_the_turns_that_it_drops(
    file, flags, terminal, chat, sent
):
    terminal.run("harness", *flags, *SAME, "--root", str(file.parent))
    terminal.wait_for_prompt()
    terminal.enter("/rewind 0")
    terminal.wait_for("Restore a.txt too?")
    terminal.enter("y")
    terminal.wait_for("Restored a.txt")
    assert file.read_text() == "two\n"
    terminal.enter("/exit")
    terminal.exit_code()
    chat(["Back in the original"], *SAME)
    assert sent()[-1].startswith("[The user undid your changes to: a.txt.")
