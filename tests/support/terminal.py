"""Real terminals for tests: shells in a tmux server of the test's own."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from tests.support.requirements import need

_PATIENCE = 60

both_layouts = pytest.mark.parametrize("layout", [[], ["--tui"]], ids=["scrolling", "tui"])


class Terminal:
    """A shell that is typed at and read as a person would. `harness` is on its PATH."""

    def __init__(self, tmux, name):
        self._tmux, self._name = tmux, name
        self._commands = 0

    def run(self, *words):
        """Start a command on an empty screen. `exit_code` waits for its end."""
        self._commands += 1
        start = f"[command {self._commands}]"
        self.enter(
            rf"printf '\033[H\033[2J\033[3J{start}\n'; {shlex.join(map(str, words))}; "
            f'echo "[command {self._commands} exited $?]"'
        )
        self.wait_until(
            lambda screen: screen.startswith(start) or self._is_full_screen(), "a clean screen"
        )

    def type(self, text):
        self._send("send-keys", "-l", "--", text.removesuffix(";") + r"\;" * text.endswith(";"))

    def press(self, *keys):
        """Keys by tmux's names, such as Enter, Tab, Up, C-c or M-Enter."""
        self._send("send-keys", *keys)

    def enter(self, text):
        self.type(text)
        self.press("Enter")

    def paste(self, text):
        self._tmux("load-buffer", "-", input=text)
        self._send("paste-buffer", "-p")

    def resize(self, columns, rows):
        self._send("resize-window", "-x", str(columns), "-y", str(rows))

    @property
    def screen(self):
        """All the text, with what has scrolled away, and with wrapped lines joined."""
        lines = self._send("capture-pane", "-p", "-J", "-S", "-").splitlines()
        return "\n".join(line.rstrip() for line in lines).rstrip()

    @property
    def styled(self):
        """The text with the escape codes of its styles and links."""
        return self._send("capture-pane", "-p", "-e", "-S", "-")

    @property
    def rows_scrolled_away(self):
        return int(self._send("display-message", "-p", "#{history_size}"))

    @property
    def title(self):
        return self._send("display-message", "-p", "#{pane_title}").strip()

    def wait_until(self, holds, what, patience=_PATIENCE):
        """Return the screen once `holds` is true of it. tmux has no such event, so this polls."""
        deadline = time.monotonic() + patience
        while not holds(screen := self.screen):
            assert time.monotonic() < deadline, f"Never saw {what}. The screen:\n{screen}"
            time.sleep(0.03)
        return screen

    def wait_for(self, text):
        return self.wait_until(lambda screen: text in screen, repr(text))

    def wait_for_prompt(self, after=""):
        """Wait until the chat shows an empty prompt, below that text."""
        return self.wait_until(
            lambda screen: after in screen and screen.endswith("\n>"), f"a prompt after {after!r}"
        )

    def exit_code(self):
        mark = f"[command {self._commands} exited "
        screen = self.wait_until(lambda screen: "]" in screen.partition(mark)[2], "the exit code")
        return int(screen.partition(mark)[2].partition("]")[0])

    def _is_full_screen(self):
        return self._send("display-message", "-p", "#{alternate_on}").strip() == "1"

    def _send(self, verb, *arguments):
        return self._tmux(verb, "-t", self._name, *arguments)


@pytest.fixture
def open_terminal(tmp_path):
    """Opens terminals in `tmp_path`. All get the environment as it is when the first is opened."""
    need(shutil.which("tmux"), "tmux is not installed")
    names = []
    with tempfile.TemporaryDirectory() as folder:  # A socket's path must be short.
        command = ["tmux", "-u", "-f", os.devnull, "-S", f"{folder}/tmux"]

        def tmux(*arguments, input=None):
            path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
            env = os.environ | {"PATH": path, "LC_ALL": "C.UTF-8", "HISTFILE": "", "PS1": "$ "}
            return subprocess.check_output(
                [*command, *arguments], input=input, env=env, encoding="utf-8"
            )

        def open_one(columns=120, rows=40):
            names.append(f"terminal-{len(names)}")
            size = ["-x", str(columns), "-y", str(rows)]
            tmux("new-session", "-d", "-s", names[-1], "-c", tmp_path, *size, "bash", "--norc")
            terminal = Terminal(tmux, names[-1])
            terminal.wait_until(bool, "the shell's prompt")
            return terminal

        yield open_one
        if names:
            tmux("kill-server")


@pytest.fixture
def terminal(open_terminal):
    return open_terminal()
