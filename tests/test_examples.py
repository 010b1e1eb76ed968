"""The programs in docs/examples/ keep the promises of their first lines."""

import ast
import json
import runpy
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from importlib import import_module
from pathlib import Path

import pytest

from harness import FileStore, RunSnapshot
from tests.support.doc_pages import README, python_blocks
from tests.support.pdfs import pdf
from tests.support.servers import Call, Say

EXAMPLES = Path(__file__).parent.parent / "docs" / "examples"


@pytest.fixture(autouse=True)
def as_a_user(isolated, server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HARNESS_MODEL", "gpt-4.1")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)


def command(example, *arguments):
    return [sys.executable, EXAMPLES / f"{example}.py", *arguments]


def run(*arguments, stdin=""):
    done = subprocess.run(command(*arguments), input=stdin, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def contents(request):
    return [message.get("content") for message in request["messages"]]


def test_each_users_tools_see_that_users_rows_alone(server):
    server.reply(Call("add_todo", {"text": "milk"}), "Noted.")
    assert run("turn_per_message", "user1", "m1", "Remind me of milk") == "Noted.\n"
    server.reply(Call("add_todo", {"text": "tea"}), Call("list_todos"), "Just tea.")
    assert run("turn_per_message", "user2", "m1", "Add tea, and list") == "Just tea.\n"

    assert json.loads(contents(server.requests[-1])[-1]) == ["tea"]
    assert b"milk" not in server.bodies[-1]
    assert contents(server.requests[-1])[0] == "You keep the to-do list of user2."


def test_a_guest_is_offered_no_tool_that_writes_and_cannot_call_one(server):
    server.reply(Call("add_todo", {"text": "milk"}), Call("list_todos"), "I can't.")
    run("turn_per_message", "guest", "m1", "Remind me of milk")
    assert [each["function"]["name"] for each in server.requests[0]["tools"]] == ["list_todos"]
    assert contents(server.requests[-1])[-1] == "[]"


def test_a_message_delivered_again_gets_its_own_answer_and_runs_nothing(server):
    server.reply(Call("add_todo", {"text": "milk"}), "Noted.", "You are welcome.")
    run("turn_per_message", "user1", "m1", "Remind me of milk")
    run("turn_per_message", "user1", "m2", "Thanks")
    assert contents(server.requests[-1])[-2:] == ["Noted.", "Thanks"]

    assert run("turn_per_message", "user1", "m1", "Remind me of milk") == "Noted.\n"
    assert len(server.requests) == 3
    with closing(sqlite3.connect("todos.db")) as db:
        assert db.execute("SELECT user, text FROM todos").fetchall() == [("user1", "milk")]


def test_the_readmes_program_goes_on_after_a_kill_and_books_once(server):
    [block] = python_blocks(README)
    program = [sys.executable, "-c", block.content]
    held = Say("Never finished.", hold=threading.Event())
    server.reply(Call("book_hotel", {"city": "Oslo"}), held, "You have room 12.")
    with subprocess.Popen(program, stdout=subprocess.PIPE, text=True) as first:
        try:
            server.wait_for(2)
        finally:
            first.kill()
        assert first.stdout.read() == "Booking in Oslo\n"
    again = subprocess.run(program, capture_output=True, text=True, check=True)
    assert again.stdout.startswith("You have room 12.\n")
    assert server.requests[2] == server.requests[1]


def test_the_agents_progress_survives_a_kill(server):
    server.reply("One.", Say("Never finished.", hold=threading.Event()), "Two.", "Three.")
    with subprocess.Popen(command("autonomous_agent", "tides")) as agent:
        try:
            server.wait_for(2)
        finally:
            agent.kill()
    progress = FileStore(".sessions").load("report").metadata
    assert progress == {"written": {"Background": "One."}, "writing": "Findings"}

    report = "# Background\nOne.\n# Findings\nTwo.\n# Open questions\nThree.\n"
    assert run("autonomous_agent", "tides") == report
    assert server.requests[2] == server.requests[1]
    assert run("autonomous_agent", "tides") == report
    assert len(server.requests) == 4


def test_notes_replace_earlier_turns_and_are_reused_after_a_restart(server):
    long = "tide " * 800
    server.reply("Seen.", "It is about tides.", "Sure.", "Bye.")
    assert run("custom_compaction", stdin=f"{long}\nGo on\n") == "Seen.\nSure.\n"
    assert run("custom_compaction", stdin="Thanks\n") == "Bye.\n"

    assert contents(server.requests[1])[:2] == [long.strip(), "Seen."]
    notes = "Notes so far:\nIt is about tides."
    assert "\n".join(contents(server.requests[3])).split() == f"{notes} Go on Sure. Thanks".split()
    snapshot = FileStore(".sessions").load("notes")
    assert [each.purpose for each in snapshot.requests] == ["turn", "summary", "turn", "turn"]
    assert snapshot.transcript[0].text == long.strip()


def test_notes_are_taken_on_request_and_reported(server, make_runner):
    notes = runpy.run_path(str(EXAMPLES / "custom_compaction.py"))["Notes"]
    runner, events = make_runner(middleware=[notes(max_tokens=500)]), []
    snapshot = runner.run_turn_sync(runner.run_turn_sync(RunSnapshot(), "One"), "Two")
    server.reply("It began with one.")
    snapshot = runner.compact_sync(snapshot, on_event=events.append)

    assert snapshot.middleware_state["notes"]["notes"] == "It began with one."
    assert [each.type for each in events].count("compacted") == 1


def test_an_invoice_is_read_from_a_pdf(server):
    Path("invoice.pdf").write_bytes(pdf())
    server.reply('{"supplier": "Acme", "due": "2027-01-31", "total": 12.5}')
    assert run("read_a_pdf", "invoice.pdf") == "Pay Acme 12.50 by 2027-01-31.\n"
    assert b"data:application/pdf;base64," in server.bodies[0]


def test_the_handbook_is_forced_for_the_first_request_alone(server):
    server.reply(Call("look_up", {"topic": "returns"}), "Yes, within 30 days.")
    assert run("forced_first_tool", "Can I send back a lamp?") == "Yes, within 30 days.\n"
    forced = {"type": "function", "function": {"name": "look_up"}}
    assert [each.get("tool_choice") for each in server.requests] == [forced, None]


def test_the_support_desk_hides_cards_refuses_passwords_and_holds_back_promises(server):
    server.reply("We will refund you.", "I will pass this on.", *["We will refund you."] * 3)
    assert run("checked_support", "Twice on 4111 1111 1111 1111") == "I will pass this on.\n"
    assert run("checked_support", "My password is hunter2").startswith("Please don't")
    assert run("checked_support", "Promise it") == "A colleague will write to you.\n"
    kept = b"".join([*server.bodies, *(f.read_bytes() for f in Path().rglob("*.jsonl"))])
    assert (b"[card number]" in kept, b"4111 1" in kept, b"hunter2" in kept) == (True, False, False)


def test_a_research_team_goes_on_after_a_kill(server):
    Path("notes.txt").write_text("High tide is at noon.")
    finding, task = '{"answer":"Noon.","files":["notes.txt"]}', '{"task": "When is high tide?"}'
    server.reply(
        Call("research", task),
        Call("read_file", {"path": "notes.txt"}),
        Say("Never finished.", hold=threading.Event()),
        finding,
        "At noon.",
    )
    with subprocess.Popen(command("research_team", "Tides?"), stdout=subprocess.DEVNULL) as team:
        try:
            server.wait_for(3)
        finally:
            team.kill()
    assert run("research_team", "Tides?") == f"research {task}\nAt noon.\n"
    assert server.requests[3] == server.requests[2]
    assert "High tide is at noon." in contents(server.requests[3])[-1]
    assert contents(server.requests[4])[-1] == finding


def test_a_handoff_changes_instructions_and_tools_and_lasts_a_restart(server):
    server.reply(Call("transfer", {"to": "billing"}), Call("refund", {"order": 7}), "Done.", "Bye.")
    assert (run("handoff", "Refund order 7"), run("handoff", "Thanks")) == ("Done.\n", "Bye.\n")
    sent = [(contents(each)[0].split()[0], len(each["tools"])) for each in server.requests]
    assert sent == [("Greet", 1), ("Settle", 2), ("Settle", 2), ("Settle", 2)]
    assert contents(server.requests[2])[-1] == "Order 7 is refunded."


def test_a_question_is_answered_by_a_later_process(server):
    server.reply(Call("ask_user", {"question": "From where?"}), "Go to Bergen.")
    assert run("question_to_the_user", "Plan a trip") == "From where?\n"
    assert run("question_to_the_user", "Oslo") == "Go to Bergen.\n"
    answer = server.requests[1]["messages"][-1]
    assert (answer["role"], answer["content"]) == ("tool", "Oslo")


@pytest.mark.parametrize("example", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.name)
def test_an_example_imports_public_names_only(example):
    for node in ast.walk(ast.parse(example.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "harness":
            public = getattr(import_module(node.module), "__all__", ())
            assert {alias.name for alias in node.names} <= set(public)
