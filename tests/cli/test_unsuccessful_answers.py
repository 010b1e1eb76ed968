"""A script can tell an answer that is no success from one that is."""

import json

import pytest

from tests.support.pdfs import pdf
from tests.support.servers import Call, Say

STEP = Call("calculator", {"expression": "1+1"})
PNG = b"\x89PNG\r\n\x1a\n" + bytes(32)


@pytest.mark.parametrize(
    ("replies", "printed", "problem", "words"),
    [
        ([Say("Half", finish="length")], "Half", "cut", "--max-output-tokens"),
        ([Say("Half", finish="content_filter")], "Half", "filtered", "content filter"),
        ([Say("")], "", "empty", "empty"),
        ([STEP, Say("Half")], "Half", "step_limit", "--max-steps"),
    ],
)
def test_run_prints_what_there_is_and_exits_with_4(
    command, flags, server, replies, printed, problem, words
):
    server.reply(*replies, *replies)
    result = command("run", *flags, "--max-steps=1", "hi")
    assert (result.exit_code, result.stdout, words in result.stderr) == (4, f"{printed}\n", True)
    result = command("run", *flags, "--max-steps=1", "--json", "hi")
    assert (result.exit_code, json.loads(result.stdout)["problem"]) == (4, problem)


def test_only_the_turn_that_lost_its_picture_exits_with_4(command, flags, tmp_path):
    (picture := tmp_path / "a.png").write_bytes(PNG)
    assert command("run", *flags, "--image", picture, "Total?").exit_code == 0
    blind = ["run", *flags, "--model=deepseek/deepseek-chat", "--session=s"]
    result = command(*blind, "--image", picture, "Total?")
    assert (result.exit_code, "without seeing a picture" in result.stderr) == (4, True)
    assert command(*blind, "Thanks").exit_code == 0


def test_files_reach_the_model_and_a_pdf_that_it_cannot_read_exits_with_4(
    command, flags, server, tmp_path
):
    (report := tmp_path / "a.pdf").write_bytes(pdf())
    (notes := tmp_path / "b.txt").write_text("Words")
    attached = ["--file", report, "--file", notes, "Total?"]
    assert command("run", *flags, *attached).exit_code == 0
    text, file = server.requests[0]["messages"][-1]["content"]
    assert ("Words" in text["text"], file["file"]["filename"]) == (True, "a.pdf")
    result = command("run", *flags, "--model=deepseek/deepseek-chat", *attached)
    assert (result.exit_code, "without seeing a PDF" in result.stderr) == (4, True)


def test_an_approved_turn_that_ends_cut_off_exits_with_4(command, flags, server, tmp_path):
    server.reply(Call("write_file", {"path": "a", "content": "x"}), Say("Half", finish="length"))
    assert command("run", *flags, "--session=s", f"--root={tmp_path}", "Write").exit_code == 3
    result = command("sessions", "approve", "s", *flags)
    assert (result.exit_code, result.stdout) == (4, "Half\n")


def test_a_piped_chat_goes_on_after_a_cut_answer_and_exits_with_4(chat, server):
    server.reply(Say("Half", finish="length"), Say("Whole"))
    result = chat(["one", "two"])
    assert (result.exit_code, result.stdout) == (4, "Half\nWhole\n")


def test_a_failed_summary_gives_the_command_that_resumes_the_turn(command, flags, server, chat):
    small = ["--session=s", "--compact-tokens=3000", "--skills=none"]
    server.reply("Noted.", *[Say("Goal:", finish="length")] * 3, "The answer.")
    command("run", *flags, *small, "word " * 4_000)
    result = command("run", *flags, *small, "Which?")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "/resume" in result.stderr and "--window" in result.stderr
    assert chat(["/resume"], "--session=s", "--window=1").stdout == "The answer.\n"
