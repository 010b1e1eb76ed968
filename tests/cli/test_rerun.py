"""`harness sessions rerun`."""

import json

import pytest

from harness import Runner
from tests.support.servers import Call
from tests.support.stored_conversations import talk


@pytest.fixture
def rerun(command, store):
    return lambda *words: command("sessions", "rerun", "s", *words, "--session-dir", store.dir)


def test_both_replies_are_shown_and_nothing_is_run_or_stored(chat, rerun, server, store, tmp_path):
    server.reply("First", "Second", Call("write_file", {"path": "new.txt", "content": "\x1b"}))
    chat(["one", "two"], "--session", "s", "--root", tmp_path, "--temperature", 0.5)
    stored = (store.dir / "s.jsonl").read_bytes()
    shown = rerun("--request", 0).stdout
    assert server.requests[-1] == server.requests[0]
    assert shown.index("First") < shown.index("call write_file") < shown.index("not run")
    assert (store.dir / "s.jsonl").read_bytes() == stored
    assert not (tmp_path / "new.txt").exists()


def test_another_model_and_other_instructions_go_to_the_same_endpoint(chat, rerun, server):
    chat(["one"], "--session", "s", "--system", "Be brief.")
    result = rerun("--model", "other", "--system", "Be kind.", "--temperature", 0, "--json")
    body = server.requests[-1]
    assert (body["model"], body["temperature"]) == ("other", 0)
    assert [each["content"] for each in body["messages"]] == ["Be kind.", "one"]
    assert json.loads(result.stdout)["new"]["model"] == "other"


def test_an_endpoint_that_only_the_session_names_is_not_used(rerun, server, store):
    with Runner("test-model", base_url=server.url) as runner:
        talk(store, "s", "one", runner=runner)
    assert f"--base-url {server.url}" in rerun().stderr
    assert len(server.requests) == 1


def test_a_request_to_an_applications_own_model_needs_another_named(rerun, store):
    talk(store, "s", "one")
    assert "Name one with --model" in rerun().stderr
