"""The chat with its input piped: a message or a command a line."""

import os
import shlex
import shutil
from pathlib import Path

import pytest

from harness import Message, tool
from tests.support.servers import Call, Fail, Say


def texts(store, id):
    return [message.text for message in store.load(id).transcript]


def test_answers_alone_go_to_stdout(chat):
    result = chat(["one", "", "  ", "two"])
    assert (result.exit_code, result.stdout) == (0, "You said: one\nYou said: two\n")


def test_the_command_printed_on_leaving_resumes_the_chat(chat, command, sent):
    program, *words = shlex.split(chat(["one"]).stderr.splitlines()[-1])
    assert program == "harness"
    assert command(*words, stdin="two\n").exit_code == 0
    assert sent() == ["one", "You said: one", "two"]


def test_a_turn_whose_tool_the_chat_lacks_is_not_offered_for_finishing(command, flags, tmp_path):
    examples = shutil.copytree(Path(__file__).parents[2] / "sessions.example", tmp_path / "copies")
    result = command(*flags, "--session-dir", str(examples), "--session", "killed", stdin="Hi\n")

    assert "This chat lacks the tools to finish it" in result.stderr
    assert "/resume" not in result.stderr
    assert (result.exit_code, result.stdout) == (0, "You said: Hi\n")


def test_that_command_has_the_path_of_a_program_that_is_not_on_the_path(chat, monkeypatch):
    monkeypatch.setattr("sys.argv", [".venv/bin/harness"])
    assert "  .venv/bin/harness --session " in chat(["one"]).stderr


def test_the_key_is_neither_printed_nor_stored(chat, store, server):
    result = chat(["one"], "--api-key", "sk-very-secret", "--session", "s")
    assert server.headers[0]["Authorization"] == "Bearer sk-very-secret"
    assert "very-secret" not in result.output + (store.dir / "s.jsonl").read_text()


@pytest.mark.parametrize("leave", ["/exit", "/quit", "/EXIT "])
def test_nothing_is_sent_after_leaving(chat, server, leave):
    assert chat(["one", leave, "two"]).exit_code == 0
    assert len(server.requests) == 1


def test_a_chat_with_no_message_leaves_no_session(chat, store):
    assert "Resume" not in chat(["/help"], "--session", "s").stderr
    assert not store.list()


def test_input_with_a_byte_order_mark_and_crlf_is_read_as_if_clean(command, flags, sent):
    command(*flags, stdin=b"\xef\xbb\xbfone\r\n\r\ntwo")
    assert sent() == ["one", "You said: one", "two"]


def test_input_that_is_not_utf8_is_refused_by_name(command, flags):
    result = command(*flags, stdin="café".encode("utf-16"))
    assert result.exit_code == 2
    assert "not UTF-8" in result.stderr


def test_help_lists_the_commands(chat):
    listed = {line.split()[0] for line in chat(["/help"]).stdout.splitlines()}
    assert listed >= {"/help", "/tools", "/history", "/save", "/clear", "/exit", "/fork", "/rewind"}


def test_history_numbers_the_turns(chat):
    shown = chat(["one", "two", "/history"]).stdout
    assert shown.endswith("── turn 0\n> one\nYou said: one\n── turn 1\n> two\nYou said: two\n")


@pytest.mark.parametrize(("line", "text"), [("/etc/hosts?", "/etc/hosts?"), ("//help", "/help")])
def test_a_message_may_start_with_a_slash(chat, sent, line, text):
    chat([line])
    assert sent() == [text]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("/nope", "no command /nope"),
        ("/clear all", "takes nothing"),
        ("/save", "Name the copy"),
        ("/save ../out", "can't be a session's id"),
        ("/save s", "already a session"),
        ("/fork s", "already a session"),
        ("/rewind 5", "no turn 5"),
        ("/rewind last", "takes the number"),
    ],
)
def test_a_bad_command_is_explained_and_the_session_goes_on(chat, store, line, words):
    result = chat(["one", line, "two"], "--session", "s")
    assert result.exit_code == 1
    assert words in result.stderr
    assert texts(store, "s") == ["one", "You said: one", "two", "You said: two"]


def test_clear_starts_a_new_session_with_the_same_instructions(chat, store, sent):
    chat(["one", "/clear", "two"], "--session", "s", "--system", "Be brief.")
    assert sent() == ["Be brief.", "two"]
    assert texts(store, "s") == ["one", "You said: one"]


def test_a_saved_copy_stays_as_it_was_when_the_chat_is_continued(chat, store):
    chat(["one", "/save copy"], "--session", "s")
    chat(["two"], "--continue")
    assert texts(store, "copy") == ["one", "You said: one"]
    assert texts(store, "s")[2] == "two"


def test_continue_opens_the_session_that_changed_last(chat, sent, store):
    for time, id in enumerate("abc"):
        chat([f"to {id}"], "--session", id)
        os.utime(store.dir / f"{id}.jsonl", (time, time))  # Quick writes can get the same time.
    chat(["to a"], "--session", "a")
    chat(["again"], "--continue")
    assert sent()[::2] == ["to a", "to a", "again"]


def test_fork_goes_on_in_a_copy(chat, store):
    result = chat(["one", "/fork copy", "two"], "--session", "s")
    assert texts(store, "s") == ["one", "You said: one"]
    assert texts(store, "copy")[::2] == ["one", "two"]
    assert "effects of any tools that ran remain" in result.stderr


@pytest.mark.parametrize(
    ("lines", "kept"),
    [(["/rewind"], ["a", "b"]), (["/rewind 0"], ["a"]), (["/rewind"] * 3, [])],
)
def test_rewind_drops_turns_from_a_copy_only(chat, store, sent, lines, kept):
    chat(["a", "b", "c"], "--session", "s", "--system", "Be brief.")
    result = chat([*lines, "d"], "--session", "s")
    assert [text for text in sent() if "You said" not in text] == ["Be brief.", *kept, "d"]
    assert len(store.load("s").turns) == 3
    assert "effects of any tools that ran remain" in result.stderr


def test_a_window_limits_what_is_sent_and_not_what_is_kept(chat, store, sent):
    chat(["a", "b", "c"], "--session", "s", "--window", "2", "--system", "Be brief.")
    assert sent() == ["Be brief.", "b", "You said: b", "c"]
    assert len(store.load("s").transcript) == 6


def test_a_summary_is_announced_and_not_shown_as_an_answer(chat, server):
    server.respond = lambda request: "Short."
    result = chat([f"{n} " + "word " * 150 for n in range(12)], "--compact-tokens", "1500")
    assert "Summarised older messages" in result.stderr
    assert result.stdout == "Short.\n" * 12


def test_a_failed_turn_can_be_finished_later(chat, server, store):
    server.reply(Fail(400, "Not today"))
    assert chat(["one"], "--session", "s").exit_code == 1
    result = chat(["/resume"], "--session", "s")
    assert "unfinished: its request failed" in result.stderr
    assert (result.exit_code, texts(store, "s")) == (0, ["one", "You said: one"])


def test_calls_in_flight_are_named_and_a_new_message_moves_on(chat, server, store, make_runner):
    @tool
    def pay() -> str:
        """Pay."""
        return "paid"

    server.reply(Call("pay"))
    with store.open("s") as session, pytest.raises(InterruptedError):

        async def checkpoint(snapshot):
            if any(message.role == "tool" for message in snapshot.transcript):
                raise InterruptedError
            await session.checkpoint(snapshot)

        runner = make_runner(tools=[pay])
        runner.run_turn_sync(session.snapshot, [Message.user("Pay")], checkpoint=checkpoint)
    result = chat(["next"], "--session", "s")
    assert "pay (started; its effect is unknown)" in result.stderr
    assert result.stdout.endswith("You said: next\n")


def test_control_characters_are_spelled_out_and_stored_as_they_came(chat, server, store):
    text = "a\x1b[2J\x07\x9b\r\u202eb"
    server.reply(Say(text, calls=[Call("missing", {"x": text})]), Fail(400, text))
    result = chat(["one", "/history"], "--session", "s")
    assert result.stdout.count(r"a\x1b[2J\x07\x9b\r\u202eb") >= 2
    assert not set(result.output) & set("\x1b\x07\x9b\r\u202e")
    assert texts(store, "s")[1] == text


def test_a_busy_session_is_refused_with_a_fork_command_that_works(chat, command, store):
    chat(["one"], "--session", "s")
    with store.open("s"):
        result = chat(["two"], "--session", "s")
        assert result.exit_code == 1
        assert command(*shlex.split(result.stderr.splitlines()[-1])[1:]).exit_code == 0
    assert texts(store, "s-2") == texts(store, "s") == ["one", "You said: one"]
