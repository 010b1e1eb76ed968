import os
import tempfile

import pytest
from click.testing import CliRunner

from harness_cli.main import harness
from tests.support.default_instructions import without_default_instructions


@pytest.fixture
def command():
    """Runs `harness` in this process. `stdin` goes to descriptor 0, where the command reads it."""

    def run(*words, stdin=""):
        with tempfile.TemporaryFile() as file:
            file.write(stdin.encode() if isinstance(stdin, str) else stdin)
            file.seek(0)
            before = os.dup(0)
            os.dup2(file.fileno(), 0)
            try:
                return CliRunner().invoke(harness, [*map(str, words)], catch_exceptions=False)
            finally:
                os.dup2(before, 0)
                os.close(before)

    return run


@pytest.fixture
def flags(server, store):
    """The flags that point the command at `server` and `store`."""
    return ["--model", "test-model", "--base-url", server.url, "--session-dir", str(store.dir)]


@pytest.fixture
def chat(command, flags):
    """Pipes lines to a chat, with any more flags."""
    return lambda lines, *more: command(*flags, *more, stdin="".join(f"{x}\n" for x in lines))


@pytest.fixture
def sent(server):
    """Gives the texts of the last request, apart from the default instructions."""
    return lambda: without_default_instructions(
        message["content"] for message in server.requests[-1]["messages"]
    )
