"""Model options, named connections, /model, pictures, and where a resumed session may go."""

import base64
import os
import shlex
from pathlib import Path

import pytest

from harness import Runner
from harness.config import Settings
from harness.config.routing import rerouted
from tests.support.servers import ChatServer, Say

PNG = b"\x89PNG\r\n\x1a\n" + bytes(16)


@pytest.fixture
def other():
    with ChatServer() as other:
        yield other
    assert not other.refusals


@pytest.fixture
def configure(server, other, monkeypatch):
    """Writes the user's file: `home` is `server`, with no key, and `work` is `other`, with one."""
    monkeypatch.setenv("OPENAI_API_KEY", "openai-key")
    monkeypatch.setenv("WORK_KEY", "work-key")
    path = Path(os.environ["XDG_CONFIG_HOME"], "harness", "config.toml")
    path.parent.mkdir(parents=True)

    def write(top="", work="", work_url=other.url):
        path.write_text(
            f'{top}\n[connections.home]\nbase_url = "{server.url}"\nmodel = "small"\n'
            f'[connections.work]\nbase_url = "{work_url}"\nmodel = "big"\n'
            f'key_variable = "WORK_KEY"\n{work}'
        )

    write()
    return write


def seen(server):
    keys = (headers.get("Authorization", "").removeprefix("Bearer ") for headers in server.headers)
    return [(request["model"], key) for request, key in zip(server.requests, keys, strict=True)]


def test_options_reach_the_request_and_the_command_that_resumes(chat, command, server):
    words = "--temperature 0 --max-output-tokens 9 --reasoning-effort low --extra top_p=0.5"
    printed = chat(["one"], *words.split(), "--extra", "user=me").stderr.splitlines()[-1]
    command(*shlex.split(printed)[1:], stdin="two")
    wanted = {"temperature": 0, "max_tokens": 9, "reasoning_effort": "low", "top_p": 0.5}
    assert len(server.requests) == 2
    assert all(each.items() >= (wanted | {"user": "me"}).items() for each in server.requests)


@pytest.mark.parametrize(
    "words",
    [
        "--temperature nan",
        "--timeout 0",
        "--cost-cap -1",
        "--extra x",
        "--extra x={",
        "--provider x",
    ],
)
def test_a_bad_option_is_refused_before_anything_is_sent(chat, server, words):
    result = chat(["one"], *words.split())
    assert (result.exit_code, server.requests) == (2, [])
    assert words.split()[0][2:] in result.stderr


def test_provider_says_the_same_as_the_prefix(chat, server):
    assert chat(["one", "/model"], "--provider", "Ollama").stdout.endswith(
        f"ollama/test-model at {server.url}\n"
    )


def test_a_token_cap_stops_the_chat_and_a_higher_one_resumes_it(chat, server):
    server.reply(Say("a", usage={"prompt_tokens": 70, "completion_tokens": 30}))
    assert "its cap is 100" in chat(["one", "two"], "-s", "s", "--token-cap", 100).stderr
    assert chat(["/resume"], "-s", "s", "--token-cap", 900).stdout == "You said: two\n"


def test_a_cost_cap_stops_the_chat(chat, server):
    server.reply(Say("a", usage={"prompt_tokens": 7, "completion_tokens": 3, "cost": 2}))
    assert "cap" in chat(["one", "two"], "--cost-cap", 1).stderr
    assert len(server.requests) == 1


def test_flags_beat_variables_which_beat_the_connection_and_the_defaults(
    command, configure, other, monkeypatch
):
    configure('model = "work"\ntemperature = 0.1\nextra = {top_p = 0.5, seed = 1}')
    command("run", "hi")
    configure('model = "work"\ntemperature = 0.1\nextra.top_p = 0.5', "temperature = 0.2")
    command("run", "hi")
    monkeypatch.setenv("HARNESS_TEMPERATURE", "0.3")
    command("run", "hi")
    command("--temperature", 0.4, "--extra", "seed=2", "run", "hi")
    assert [each["temperature"] for each in other.requests] == [0.1, 0.2, 0.3, 0.4]
    assert (other.requests[-1]["top_p"], other.requests[-1]["seed"]) == (0.5, 2)


def test_a_project_folder_is_not_read(command, server, tmp_path, monkeypatch):
    for name in ("config.toml", "harness.toml", ".harness/config.toml"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        text = f'model = "p"\n[connections.p]\nbase_url = "{server.url}"\nmodel = "m"'
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    assert "No model is named" in command("run", "hi").stderr


def test_model_moves_between_connections_and_each_gets_only_its_own_key(
    command, configure, server, other
):
    command("-m", "home", stdin="1\n/model work\n2\n/model bigger\n3\n/model home\n4\n")
    assert seen(server) == [("small", ""), ("small", "")]
    assert seen(other) == [("big", "work-key"), ("bigger", "work-key")]
    assert len(server.requests[-1]["messages"]) == 8


def test_a_model_that_cannot_be_had_leaves_the_current_one(chat, server):
    result = chat(["/model deepseek/deepseek-chat", "one"], "--api-key", "mine")
    assert "Set DEEPSEEK_API_KEY" in result.stderr
    assert seen(server) == [("test-model", "mine")]


def test_a_connections_key_does_not_follow_another_base_url(command, configure, server):
    command("run", "-m", "work", "--base-url", server.url, "hi")
    assert seen(server) == [("big", "")]


@pytest.mark.parametrize("variable", ["HARNESS_BASE_URL", "OPENAI_BASE_URL"])
@pytest.mark.parametrize("named", [True, False], ids=["connection", "base URL"])
def test_a_resumed_session_stays_whatever_the_variables_and_the_file_say(
    command, configure, server, other, monkeypatch, variable, named
):
    first = ["-m", "work/first"] if named else ["-m", "first", "--base-url", other.url]
    command("run", *first, "-s", "s", "one")
    configure('model = "home"')
    monkeypatch.setenv(variable, server.url)
    monkeypatch.setenv("HARNESS_MODEL", "usual")
    command("run", "-s", "s", "two")
    command("run", "-s", "s", "-m", "second", "three")
    key = "work-key" if named else ""
    assert seen(other) == [("first", key), ("first", key), ("second", key)]
    assert not server.requests
    command("run", "-s", "s", "--base-url", server.url, "four")
    assert seen(server) == [("usual", "openai-key" if variable == "OPENAI_BASE_URL" else "")]


def test_a_session_does_not_follow_a_connection_that_has_moved(command, configure, server):
    command("run", "-m", "work", "-s", "s", "one")
    configure(work_url=server.url)
    assert command("run", "-s", "s", "two").exit_code == 2
    assert not server.requests
    assert command("run", "-s", "s", "-m", "work", "two").exit_code == 0


@pytest.mark.parametrize("claim", [{}, {"connection": "work"}, {"provider": "deepseek"}])
@pytest.mark.parametrize("more", [[], ["--api-key", "mine"], ["-m", "another"]])
def test_a_session_from_elsewhere_directs_no_key_to_its_endpoint(
    command, configure, server, other, store, monkeypatch, claim, more
):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "deepseek-key")
    monkeypatch.setenv("OPENAI_BASE_URL", other.url)
    with Runner("theirs", base_url=server.url, api_key="x") as runner, store.open("s") as session:
        runner.model.settings.update(claim)
        runner.run_turn_sync(session.snapshot, "one", checkpoint=session.checkpoint)
    result = command("run", "--session-dir", store.dir, "-s", "s", *more, "two")
    assert (result.exit_code, len(server.requests), other.requests) == (2, 1, [])
    assert server.url in result.stderr


def test_an_endpoint_that_had_no_key_gets_none_on_resuming(command, server, monkeypatch):
    command("run", "-m", "m", "--base-url", server.url, "-s", "s", "one")
    monkeypatch.setenv("OPENAI_API_KEY", "openai-key")
    command("run", "-s", "s", "two")
    assert seen(server) == [("m", ""), ("m", "")]


def test_a_session_stays_where_a_providers_variable_sent_it(command, server, other, monkeypatch):
    monkeypatch.setenv("GROQ_API_KEY", "groq-key")
    monkeypatch.setenv("GROQ_BASE_URL", server.url)
    command("run", "-m", "groq/m", "-s", "s", "one")
    command("run", "-s", "s", "two")
    monkeypatch.setenv("GROQ_BASE_URL", other.url)
    command("run", "-s", "s", "three")
    assert seen(server) == [("m", "groq-key"), ("m", "groq-key"), ("m", "")]
    assert not other.requests


def test_a_passed_key_does_not_follow_model_to_another_of_litellms_providers():
    settings = Settings(model="litellm/xai/large", api_key="mine")
    assert rerouted(settings, "litellm/xai/small").api_key == "mine"
    assert rerouted(settings, "litellm/groq/small").api_key is None


def test_a_picture_goes_with_one_message_under_its_real_type(command, flags, chat, sent, tmp_path):
    (path := tmp_path / "a picture.jpg").write_bytes(PNG)
    url = f"data:image/png;base64,{base64.b64encode(PNG).decode()}"
    command("run", *flags, "--image", path, "look")
    assert url in str(sent()[0])
    chat([f"/image '{path}'", "look", "again"])
    assert url in str(sent()[0])
    assert sent()[-1] == "again"


@pytest.mark.parametrize(("name", "cause"), [("none.png", "can't be read"), ("t.png", "not a PNG")])
def test_what_is_no_picture_is_refused(command, flags, server, tmp_path, name, cause):
    (tmp_path / "t.png").write_text("text")
    assert cause in command("run", *flags, "--image", tmp_path / name, "look").stderr
    assert not server.requests
