"""Chats that outgrow the window, and the commands for their summary."""

import json

import pytest

from harness.middleware import read_summary
from harness_cli.chat.piped_front import PipedFront
from tests.support.servers import Call, Fail, Say

LONG = [f"{n} " + "word " * 150 for n in range(14)]


@pytest.fixture
def compacted(chat, server):
    """Session "s", whose summary has dropped a port number."""
    server.reply("Noted.", "Done.", "A server runs.")
    chat(["Use port 8443.", "Start it.", "/compact"], "--session", "s")
    return lambda lines, *more: chat(lines, "--session", "s", *more)


def test_with_no_flag_the_chat_compacts_near_the_window(chat, server):
    server.respond = lambda request: "Short."
    assert "Summarised" not in chat(LONG).stderr
    result = chat(LONG, "--context-window", "2048")
    assert "Summarised older messages" in result.stderr
    assert "--context-window 2048" in result.stderr.splitlines()[-1]


def test_a_script_compacts_too_and_prints_the_answer_alone(chat, command, flags, server, store):
    server.respond = lambda request: "Short."
    chat(LONG, "--session", "s")
    result = command("run", *flags, "--session", "s", "--context-window", "2048", "Go on")
    assert result.stdout == "Short.\n"
    assert read_summary(store.load("s"))


@pytest.mark.parametrize(("compact", "more"), [(["/compact"], []), ([], ["--window", "2"])])
def test_recall_reaches_a_message_that_is_out_of_view(chat, server, sent, compact, more):
    summary = ["A server runs."] * len(compact)
    server.reply("A", "B", *summary, Say("", calls=[Call("recall", {"query": "port"})]), "C")
    chat(["Use port 8443.", "Start it.", *compact, "Which was it?"], *more)
    assert "8443" in sent()[-1]


@pytest.mark.parametrize(
    "words",
    [
        "gemma3:latest does not support tools",
        '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set',
    ],
)
def test_a_model_that_takes_no_tools_still_chats(chat, server, words):
    server.reply(Fail(400, words))
    result = chat(["one", "two"])
    assert (result.exit_code, result.stdout) == (0, "You said: one\nYou said: two\n")
    assert "goes on without them" in result.stderr
    assert ["tools" in each for each in server.requests] == [True, False, False]


def test_tools_says_so_once_the_server_has_refused_them(chat, server):
    server.reply(Fail(400, "gemma3:latest does not support tools"))
    before, after = chat(["/tools", "one", "/tools"]).stdout.split("You said: one\n")
    assert ("read_file" in before, after) == (True, "This model can't call tools.\n")


def test_compact_passes_its_focus_to_the_model(chat, sent):
    assert "Summarised" in chat(["a", "b", "/compact the port numbers"]).stderr
    assert "the port numbers" in sent()[-1]


@pytest.mark.parametrize(("lines", "more"), [([], []), (["a"], []), (["a", "b"], ["--window", 2])])
def test_compact_says_when_there_is_nothing_to_do(chat, server, lines, more):
    assert "nothing to compact" in chat([*lines, "/compact"], *more).stderr
    assert len(server.requests) == len(lines)


def test_a_failed_compaction_says_why(chat, server):
    server.reply("A", "B", Fail(400, "Not today"))
    result = chat(["a", "b", "/compact", "/summary"])
    assert "Not today" in result.stderr
    assert "nothing to compact" not in result.stderr
    assert result.stdout.endswith("There is no summary.\n")


def test_an_edit_is_stored_at_once_and_sent_from_then_on(compacted, sent):
    assert compacted(["/summary"]).stdout == "A server runs.\n"
    compacted(["/summary edit A server runs on 8443."])
    compacted(["next"])
    assert sent()[0].splitlines()[1] == "A server runs on 8443."


def test_an_undo_is_stored_at_once_and_brings_the_messages_back(compacted, sent):
    compacted(["/summary undo"])
    compacted(["next"])
    assert sent() == ["Use port 8443.", "Noted.", "Start it.", "Done.", "next"]


@pytest.mark.parametrize(
    ("script", "said", "kept"),
    [
        (r"""printf '\357\273\277One\r\nTwo\r\n' > "$1" """, "is replaced", "One\nTwo"),
        ("true", "is unchanged", "A server runs."),
        ("exit 1", "Set EDITOR", "A server runs."),
        (r"""printf '\377\376x' > "$1" """, "saves UTF-8", "A server runs."),
        (""": > "$1" """, "empty summary", "A server runs."),
    ],
)
def test_the_summary_is_edited_in_an_editor(
    compacted, store, tmp_path, monkeypatch, script, said, kept
):
    (tmp_path / "editor").write_text(script)
    monkeypatch.setenv("VISUAL", f"sh {json.dumps(str(tmp_path / 'editor'))}")
    monkeypatch.setattr(PipedFront, "interactive", True)
    assert said in compacted(["/summary edit"]).stderr
    assert read_summary(store.load("s")).summary == kept


@pytest.mark.parametrize(
    ("line", "said"), [("/summary edit", "needs a terminal"), ("/summary undo 2", "Use /summary")]
)
def test_a_summary_command_that_cannot_run_changes_nothing(compacted, store, line, said):
    before = store.load("s").revision
    assert said in compacted([line]).stderr
    assert store.load("s").revision == before


def test_a_summary_that_a_window_leaves_unsent_is_shown_as_such(compacted):
    assert "not sent" in compacted(["/summary"], "--window", "2").stderr
