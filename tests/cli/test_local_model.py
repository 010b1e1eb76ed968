"""The chat with a real model on this machine."""

import shutil
from pathlib import Path
from urllib.parse import quote

import pytest

from harness import FileStore
from tests.support.real_model import GRANITE, need_local_extra

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
FROZEN = Path(__file__).parent / "frozen"


def test_with_no_key_the_model_asks_to_write_a_file_and_writes_it_once_approved(
    granite, open_terminal, tmp_path, monkeypatch
):
    # No hub, and a cache that holds only the fallback: else the chat might take the default model.
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    notes = tmp_path / "cache" / "harness" / "models"
    notes.mkdir(parents=True)
    (notes / f"{quote(GRANITE, safe='')}.path").write_text(str(granite))
    terminal = open_terminal()
    terminal.run("harness")
    terminal.wait_for_prompt()
    terminal.enter("Create a file called hello.txt containing the text hello world")
    # The model first reads the descriptions of all the tools, which takes a minute or more.
    screen = terminal.wait_until(lambda shown: shown.endswith("\nAllow?"), "a question", 400)
    assert "+hello world" in screen
    assert not (tmp_path / "hello.txt").exists()

    terminal.enter("y")
    terminal.wait_for_prompt("Wrote ")
    assert (tmp_path / "hello.txt").read_text().strip() == "hello world"
    terminal.press("C-d")
    assert terminal.exit_code() == 0

    terminal.run("harness", "--continue")
    assert "Wrote " in terminal.wait_for_prompt(f"Using local/{GRANITE} on this machine")


@pytest.mark.timeout(600)
def test_a_session_of_smollm2_goes_on_with_it_without_tools_and_in_its_window(command, tmp_path):
    need_local_extra()
    store = FileStore(shutil.copytree(FROZEN, tmp_path / "copies"))
    result = command(
        *("--session-dir", store.dir, "--session", "smollm2"),
        *("--context-window", "9000", "--temperature", "0"),
        stdin="What is the capital of Spain?\n/tools\n",
    )
    assert f"Using local/{SMOLLM2} on this machine" in result.stderr
    assert "window is 8,192 tokens at most" in result.stderr
    assert result.stdout.endswith("This model can't call tools.\n")
    snapshot = store.load("smollm2")
    assert (len(snapshot.turns), "Madrid" in snapshot.text) == (3, True)
