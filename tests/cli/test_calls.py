"""How calls, results and errors read in the chat."""

import pytest

from harness.safety import classify_command
from tests.support.servers import Call, Fail


@pytest.fixture
def shown(chat, server, tmp_path):
    """Has the model make one call, and gives all that a chat then prints."""

    def shown(call, *commands):
        server.reply(call, "Done.")
        return chat(["Go", *commands], "--root", tmp_path, "--no-approval")

    return shown


@pytest.mark.parametrize(
    ("name", "arguments", "line"),
    [
        ("read_file", {"start_line": 2, "path": "a.py"}, "read_file a.py start_line=2"),
        ("grep", {"path": "src", "pattern": "x", "glob": "a b"}, 'grep x src glob="a b"'),
        ("write_file", {"content": "text", "path": "a.py"}, "write_file a.py"),
        ("plan", {"steps": ["one step"] * 9, "title": "A\nB"}, "plan A ⏎ B steps=(9 items)"),
        ("read_file", {"path": "\x1b[2J"}, r"read_file \x1b[2J"),
        ("list_files", {}, "list_files"),
    ],
)
def test_a_call_reads_as_words(shown, name, arguments, line):
    assert f"→ {line}\n  ← " in shown(Call(name, arguments)).stderr


def test_arguments_that_cant_be_read_are_told_in_plain_words_and_can_be_expanded(shown):
    result = shown(Call("read_file", '{"path": "a.p'), "/expand")
    assert "→ read_file (its arguments can't be read)\n  ← It was not run" in result.stderr
    assert "JSON" not in result.stderr
    assert '{"path": "a.p\n' in result.stdout


def test_a_cut_result_names_the_number_that_expands_it(shown, tmp_path):
    (tmp_path / "a.txt").write_text("".join(f"line {n}\n" for n in range(50)))
    result = shown(Call("grep", {"pattern": "line", "path": "a.txt"}), "/expand 2", "/expand 99")
    assert "line 2\n    … 47 lines more (/expand 2)\n" in result.stderr
    assert "line 49" in result.stdout
    assert "/expand takes the number" in result.stderr


def test_an_error_gives_a_flag_and_no_python(chat, server):
    server.reply(Call("list_files"), Call("list_files"), Fail(401, "No key."))
    errors = chat(["Go", "Again"], "--max-steps", 1).stderr
    assert "or raise --max-steps.\n" in errors
    assert "with --api-key, or" in errors
    assert "Python" not in errors


@pytest.mark.parametrize("construct", ["while ls; do ls; done", "case a in b) ls;; esac"])
def test_a_question_about_a_command_quotes_it_and_not_the_parser(construct, tmp_path):
    reason = classify_command(construct, tmp_path).reason
    assert reason == f"uses {construct}, which is too involved to check"
