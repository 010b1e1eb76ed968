"""The model's questions and its sub-agents, in the chat, `harness run` and `harness sessions`."""

import json
import shlex

import pytest

from harness import Host
from tests.support import asking_team
from tests.support.servers import Call, Say

ASKING = ("--skills", "files,ask-user", "--session", "s")
TEAM = ("--app", "tests.support.asking_team:runner")


def ask(id="q", choices=("red", "blue")):
    return Call("ask_user", {"question": "Which\x1b[2J colour?", "choices": [*choices]}, id=id)


def wait_for_question(terminal):
    terminal.wait_until(lambda s: "2. blue" in s and s.endswith("\nAnswer:"), "the question")


def printed(result):
    return shlex.split(result.stderr.splitlines()[-1])[1:]


@pytest.fixture
def sessions(command, store):
    return lambda verb, *more: command("sessions", verb, "s", *more, "--session-dir", store.dir)


@pytest.fixture
def team_waits(store):
    return Host(asking_team.runner, store).send_sync("s", "Paint").pending[0]


@pytest.mark.parametrize(
    ("choices", "typed", "answer"),
    [(("red", "blue"), "2", "blue"), (("red",), "green", "green"), (("2", "1"), "2", "2")],
)
def test_a_run_with_no_terminal_prints_the_command_that_answers(
    command, flags, server, sent, choices, typed, answer
):
    server.reply(Say(calls=[ask(choices=choices)]), "Painted.")
    waiting = command("run", *flags, *ASKING, "Paint")
    assert (waiting.exit_code, waiting.stdout) == (3, "")
    assert ("colour?" in waiting.stderr, "\x1b[2J" in waiting.stderr) == (True, False)
    done = command(*(typed if word == "TEXT" else word for word in printed(waiting)))
    assert (done.exit_code, done.stdout, sent()[-1]) == (0, "Painted.\n", answer)


def test_the_model_has_no_way_to_ask_unless_the_user_gives_it_one(command, flags, server):
    command("run", *flags, "Paint")
    assert "ask_user" not in json.dumps(server.requests[0])
    assert "ask-user" not in json.dumps(server.requests[0])


def test_a_piped_chat_stops_at_a_question(chat, server):
    server.reply(Say(calls=[ask()]))
    result = chat(["Paint", "Next"], *ASKING)
    assert (result.exit_code, len(server.requests)) == (3, 1)
    assert "sessions answer s q TEXT" in result.stderr


def test_one_of_several_questions_must_be_named(command, flags, server, sessions, sent):
    server.reply(Say(calls=[ask("q1"), ask("q2")]), "Painted.")
    report = json.loads(command("run", *flags, *ASKING, "--json", "Paint").stdout)
    assert (report["status"], report["pending"][0]["kind"]) == ("awaiting_result", "result")
    unnamed = sessions("answer", "red")
    assert (unnamed.exit_code, "q1, q2" in unnamed.stderr) == (2, True)
    assert sessions("answer", "q1").exit_code == 2
    assert sessions("answer", "q2", "No paint", "--error", *flags).exit_code == 3
    assert command("sessions", "answer", "s", "-", *flags, stdin="red").stdout == "Painted.\n"
    assert sent()[-2:] == ["red", "Error: No paint"]


def test_a_sub_agents_question_and_approval_are_answered_in_turn(team_waits, sessions, command):
    asking = sessions("answer", "blue", *TEAM)
    assert (asking.exit_code, "A sub-agent's paint needs approval" in asking.stderr) == (3, True)
    assert command(*printed(asking)).stdout == "The wall: painted blue\n"


def test_without_the_tools_an_answer_is_recorded_and_stands(team_waits, sessions, store):
    assert "recorded" in sessions("answer", "blue").stderr
    other = sessions("answer", team_waits.id, "red", *TEAM)
    assert (other.exit_code, "the first stands" in other.stderr) == (1, True)
    assert "colour: blue" in sessions("answer", team_waits.id, "blue", *TEAM).stderr


def test_show_leads_to_a_sub_agent_and_says_what_it_waits_for(team_waits, sessions):
    shown, waits = sessions("show").stdout, f"Waiting for a result: ask_user [{team_waits.id}]"
    assert (f"--child {team_waits.path[0]}" in shown, waits in shown) == (True, True)
    child = sessions("show", "--child", team_waits.path[0]).stdout
    assert ("Which colour?" in child, waits in child) == (True, True)
    assert team_waits.path[0] in sessions("show", "--child", "mistyped").stderr


def test_a_fork_can_end_before_a_turn(team_waits, sessions, store):
    assert sessions("fork", "t", "--before", 0).exit_code == 0
    assert not store.load("t").turns


def test_a_chat_shows_a_sub_agents_calls_but_not_its_text(chat, server, tmp_path):
    (tmp_path / "a.txt").write_text("42")
    server.reply(
        Call("delegate_reading", {"task": "Read a.txt"}),
        Say("Child's words.", calls=[Call("read_file", {"path": "a.txt"})]),
        "It says 42.",
        "So: 42.",
    )
    result = chat(["Go"], "--skills", "sub-agent", "--root", tmp_path)
    assert (result.stdout, "\n  → read_file" in result.stderr) == ("So: 42.\n", True)


def test_a_chat_asks_again_after_a_restart_and_takes_the_answer(terminal, flags, server, sent):
    server.reply(Say(calls=[ask()]), "Painted.")
    terminal.run("harness", *flags, *ASKING)
    terminal.wait_for_prompt()
    terminal.enter("Paint")
    wait_for_question(terminal)
    terminal.press("C-c")
    terminal.wait_for_prompt(after="/resume")
    terminal.press("C-d")
    terminal.exit_code()

    terminal.run("harness", *flags, "--session", "s")
    wait_for_question(terminal)
    terminal.enter("2")
    terminal.wait_for_prompt(after="Painted.")
    assert sent()[-1] == "blue"


def test_a_run_at_a_terminal_asks_there(terminal, flags, server, sent):
    server.reply(Say(calls=[ask()]), "Painted.")
    terminal.run("harness", "run", *flags, *ASKING, "Paint")
    wait_for_question(terminal)
    terminal.enter("a warm grey")
    assert (terminal.exit_code(), sent()[-1]) == (0, "a warm grey")
