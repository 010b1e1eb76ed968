"""`--system`: instructions that a session remembers, outside its transcript."""

import json
import os

import pytest

from harness import Host, Message
from tests.support.default_instructions import without_default_instructions


@pytest.fixture
def system(store):
    """Gives the texts of the system messages that a session's last request held."""
    return lambda id="s": without_default_instructions(
        each.text for each in store.load(id).sent(-1) if each.role == "system"
    )


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.setenv("HARNESS_CONFIG", str(tmp_path / "config.toml"))
    return lambda text: (tmp_path / "config.toml").write_text(f'system = "{text}"')


@pytest.fixture
def old_session(make_runner, store):
    """Session "s" as version 0.1 of the command stored it: each `--system` is a message."""
    host = Host(make_runner(), store)
    workspace = {"root": os.getcwd(), "skills": None, "sandbox": None}
    for text in ("In French.", "In German.", "In Dutch."):
        host.send_sync("s", [Message.system(text), "hi"], metadata={"workspace": workspace})


def test_a_session_remembers_its_last_one_outside_the_transcript(chat, store, system):
    for flags, expected in [
        (["--system", "Be brief."], ["Be brief."]),
        ([], ["Be brief."]),
        (["--system", "Be kind."], ["Be kind."]),
        ([], ["Be kind."]),
        (["--system", ""], []),
        ([], []),
    ]:
        chat(["hi"], "-s", "s", *flags)
        assert system() == expected
    assert not any(message.is_instruction for message in store.load("s").transcript)


def test_the_config_files_is_for_sessions_that_have_none(chat, config, system, make_runner, store):
    config("Usual.")
    chat(["hi"], "-s", "plain")
    chat(["hi"], "-s", "own", "--system", "Own.")
    Host(make_runner(), store).send_sync("app", [Message.system("The app's."), "hi"])
    config("Newer.")
    for id, expected in {"plain": "Newer.", "own": "Own.", "app": "The app's."}.items():
        chat(["hi"], "-s", id)
        assert system(id) == [expected]


def test_of_several_in_an_old_transcript_only_the_last_is_sent(old_session, chat, config, system):
    config("Usual.")
    for _ in range(2):
        chat(["hi"], "-s", "s")
        assert system() == ["In Dutch."]


@pytest.mark.parametrize(
    ("lines", "more"), [([], []), (["/compact"], []), ([], ["--window", "2"]), (["/fork"], [])]
)
def test_none_in_an_old_transcript_comes_back_beside_a_newer_one(
    old_session, chat, server, lines, more
):
    server.requests.clear()
    server.respond = lambda request: "Fine."
    chat([*lines, "hi"], "-s", "s", "--system", "Be kind.", *more)
    chat(["hi"], "--continue", *more)
    assert "Be kind." in json.dumps(server.requests[-1])
    assert not any(old in json.dumps(server.requests) for old in ("French", "German", "Dutch"))


def test_an_applications_later_system_message_is_not_taken_for_one(
    chat, make_runner, store, system
):
    host = Host(make_runner(), store)
    host.send_sync("s", "hi")
    host.send_sync("s", [Message.system("The user has paid."), "hi"])
    for _ in range(2):
        chat(["hi"], "-s", "s", "--system", "Be kind.")
        assert system() == ["Be kind.", "The user has paid."]
