import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from http.client import HTTPConnection
from urllib.parse import urlsplit

import openai
import pytest

from harness import Assistant, Runner
from harness.core.errors import ConfigError
from harness.models.local.server import start_local
from harness.models.local.weights import DEFAULT_MODEL, FALLBACK_MODEL, find_weights
from tests.support.real_model import GRANITE, WINDOW, need_local_extra


@pytest.fixture(autouse=True)
def local_extra():
    need_local_extra()


def ask(server, text, api_key=None):
    key = api_key or server.api_key
    with openai.OpenAI(base_url=server.base_url, api_key=key, max_retries=0) as client:
        reply = client.chat.completions.create(
            model="local",
            messages=[{"role": "user", "content": text}],
            temperature=0,
            max_tokens=12,
        )
    return reply.choices[0].message.content


def connect(base_url):
    return socket.create_connection(("127.0.0.1", urlsplit(base_url).port), timeout=30)


def program(body):
    """A Python program with a `server`, in a process group of its own as in a terminal."""
    start = f"""
import signal
from harness.models.local.server import start_local
signal.signal(signal.SIGINT, lambda *_: None)
server = start_local({GRANITE!r})
"""
    return subprocess.Popen(
        [sys.executable, "-u", "-c", start + body],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def test_a_prompt_past_the_window_is_refused_with_the_window(llama):
    with pytest.raises(openai.BadRequestError) as refusal:
        ask(llama, "word " * 3000)
    assert refusal.value.body["n_ctx"] == llama.context_window == WINDOW


def test_a_request_with_another_key_is_refused(llama):
    with pytest.raises(openai.AuthenticationError):
        ask(llama, "Hi", api_key="wrong")
    assert llama.api_key not in repr(llama)


def test_a_relative_path_chats_silently_until_it_is_closed(granite, monkeypatch, capfd):
    monkeypatch.chdir(granite.parent)
    with start_local(granite.name, context_window=512) as server:
        assert (server.source, server.supports_tools) == (str(granite), True)
        assert "Paris" in ask(server, "What is the capital of France?")
    server.close()
    with pytest.raises(ConnectionRefusedError):
        connect(server.base_url)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("front", [Runner, Assistant])
def test_a_model_given_by_name_is_started_with_the_window_asked_for(front, granite):
    with front(f"local/{granite}", context_window=512) as made:
        assert getattr(made, "runner", made).model.context_window == 512


@pytest.mark.parametrize(("given", "used"), [(None, 0), (0.5, 0.5)])
def test_the_fallback_runs_at_temperature_0_unless_told_otherwise(
    local_model, granite, given, used
):
    with Runner(local_model(FALLBACK_MODEL, temperature=given)) as runner:
        assert runner.model.settings["temperature"] == used


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
def test_the_server_survives_ctrl_c_and_the_program_then_exits_cleanly(granite):
    body = """
import openai
client = openai.OpenAI(base_url=server.base_url, api_key=server.api_key, max_retries=0)
print("ready")
input()
messages = [{"role": "user", "content": "Tell me about Paris."}]
reply = client.chat.completions.create(model="", messages=messages, max_tokens=8, temperature=0)
print(reply.usage.completion_tokens)
"""
    with program(body) as chat:
        assert chat.stdout.readline() == "ready\n"
        os.killpg(chat.pid, signal.SIGINT)
        assert chat.communicate("\n") == ("8\n", "")
    assert chat.returncode == 0


def test_the_server_ends_when_its_program_is_killed(granite):
    with program("print(server.base_url); input()") as chat:
        base_url = chat.stdout.readline().strip()
        connection = connect(base_url)
        chat.kill()
    with connection, suppress(ConnectionError):
        connection.recv(1)
    # A living server hangs up on an idle client too, but it would answer the next one.
    with pytest.raises(ConnectionError):
        client = HTTPConnection(urlsplit(base_url).netloc)
        client.request("GET", "/health")
        client.getresponse()


def test_a_missing_extra_gives_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "xllamacpp", None)
    with pytest.raises(ConfigError, match=r"pip install .*\[local\]"):
        start_local()


@pytest.mark.parametrize("source", ["missing.gguf", "models/missing.GGUF", "qwen", "", "."])
def test_a_bad_path_is_refused_with_what_to_give_instead(source):
    with pytest.raises(ConfigError, match=r"No local model at .* owner/name"):
        start_local(source)


def test_a_file_that_is_no_gguf_is_refused(tmp_path):
    (tmp_path / "page.gguf").write_text("<html>")
    with pytest.raises(ConfigError, match="is not a GGUF file"):
        start_local(str(tmp_path / "page.gguf"))


def test_a_truncated_gguf_is_refused_with_the_reason(granite, tmp_path):
    with granite.open("rb") as whole:
        (tmp_path / "cut.gguf").write_bytes(whole.read(4_000_000))
    with pytest.raises(ConfigError, match=r"could not load .*cut\.gguf: .*corrupted or incomplete"):
        start_local(str(tmp_path / "cut.gguf"))


def test_a_bad_window_is_refused_before_any_download(hub):
    with pytest.raises(ConfigError, match="no context window"):
        start_local("acme/model", context_window=0)


@pytest.mark.parametrize(
    ("suffix", "files", "chosen"),
    [
        ("", ["m-F16.gguf", "m-Q2_K.gguf", "m-Q4_K_M.gguf", "README.md"], "m-Q4_K_M.gguf"),
        ("", ["m.q8_0.gguf", "m.f16.gguf"], "m.q8_0.gguf"),
        ("", ["only.gguf", "mmproj-F16.gguf", "imatrix.gguf"], "only.gguf"),
        (":q8_0", ["m-Q4_K_M.gguf", "m-Q8_0.gguf"], "m-Q8_0.gguf"),
        (":F16", ["a-BF16.gguf", "longer-F16.gguf"], "longer-F16.gguf"),
    ],
)
def test_only_the_chosen_quantisation_is_downloaded(hub, suffix, files, chosen):
    hub.publish("acme/model", *files)
    weights = find_weights("acme/model" + suffix, None)
    assert (weights.source, weights.path.name) == ("acme/model" + suffix, chosen)
    assert hub.downloads == [chosen]


def test_all_parts_of_a_split_model_lie_beside_the_first(hub):
    parts = ["m-Q4_K_M-00001-of-00002.gguf", "m-Q4_K_M-00002-of-00002.gguf"]
    hub.publish("acme/model", *(f"Q4_K_M/{part}" for part in reversed(parts)), "m-Q8_0.gguf")
    first = find_weights("acme/model", None).path
    assert first.name == parts[0]
    assert first.with_name(parts[1]).is_file()


def test_an_absent_quantisation_lists_those_that_exist(hub):
    hub.publish("acme/model", "m-Q4_K_M.gguf", "m-Q8_0.gguf")
    with pytest.raises(ConfigError, match=r"no Q9 quantisation.*m-Q4_K_M, m-Q8_0"):
        start_local("acme/model:Q9")


def test_an_unknown_repository_is_an_error_and_not_a_fallback(hub):
    hub.publish(FALLBACK_MODEL, "small.gguf")
    with pytest.raises(ConfigError, match=r"refused acme/typo .*Check the name"):
        start_local("acme/typo")


def test_the_default_is_used_when_the_hub_serves_it(hub):
    hub.publish(DEFAULT_MODEL, "m-Q4_K_M.gguf")
    assert find_weights(None, None).source == DEFAULT_MODEL


def test_a_refused_default_falls_back_in_one_line_and_later_works_offline(hub):
    hub.publish(FALLBACK_MODEL, "small.gguf")
    lines = []
    first = find_weights(None, lines.append)
    assert first.source == FALLBACK_MODEL
    assert f"refused {DEFAULT_MODEL} (HTTP 403); using {FALLBACK_MODEL}" in lines[0]

    hub.stop()
    lines.clear()
    assert find_weights(None, lines.append) == first
    (line,) = lines
    assert "can't be reached" in line


def test_a_default_that_is_listed_but_not_served_falls_back_too(hub):
    hub.repositories[DEFAULT_MODEL] = {"m.gguf": None}
    hub.publish(FALLBACK_MODEL, "small.gguf")
    assert find_weights(None, None).source == FALLBACK_MODEL


def test_a_first_start_offline_is_one_error(hub):
    hub.stop()
    lines = []
    with pytest.raises(ConfigError, match=r"can't be reached.*Go online"):
        start_local(notify=lines.append)
    assert lines == []


@pytest.mark.parametrize(
    ("variable", "value"), [("all_proxy", "socks://127.0.0.1:1"), ("SSL_CERT_FILE", "gone.pem")]
)
def test_a_variable_that_stops_the_download_is_named(hub, monkeypatch, variable, value):
    from huggingface_hub import close_session

    close_session()  # Its client reads the variables once.
    monkeypatch.setenv(variable, value)
    with pytest.raises(ConfigError, match=f"{variable} names"):
        find_weights("acme/model", None)


def test_deleted_weights_are_downloaded_again(hub):
    hub.publish("acme/model", "m.gguf")
    find_weights("acme/model", None).path.resolve().unlink()
    assert find_weights("acme/model", None).path.read_bytes() == b"GGUFm.gguf"


@pytest.mark.parametrize("notify", [None, lambda line: None])
def test_a_download_shows_progress_only_with_notify(hub, capfd, monkeypatch, notify):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    hub.publish("acme/model", "m.gguf")
    find_weights("acme/model", notify)
    shown = capfd.readouterr().err
    assert "m.gguf" in shown if notify else shown == ""
