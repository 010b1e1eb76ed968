"""One command's process group, which is read as it runs and never outlives this process."""

from __future__ import annotations

import asyncio
import os
import selectors
import signal
import subprocess
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

from harness.core.errors import ToolError
from harness.safety.sandboxes import Launch, clean_up

from .output import CommandOutput, report

_PIPE_BYTES = 1024 * 1024  # The most that a pipe can hold.
_POLL_SECONDS = 0.05
_PROGRESS_SECONDS = 0.1
# Its input closes when this process ends, even by SIGKILL. Its arguments are a sandbox's clean-up.
_WATCHER = 'read group || exit; read _; kill -s KILL -- "-$group"; exec "$@"'


class RunningCommand:
    """A running command. It has a thread of its own, so it can outlast a turn and its event loop.

    Args:
        outlasts_shell: Whether to go on while a job that the shell left still has its output open.
    """

    def __init__(
        self, launch: Launch, root: Path, variables: Mapping[str, str], *, outlasts_shell: bool
    ) -> None:
        self._launch, self._root, self._variables = launch, root, variables
        self._outlasts_shell = outlasts_shell
        self._whole, self._unread, self._lock = CommandOutput(), CommandOutput(), threading.Lock()
        self._stopping = threading.Event()
        self._ended: Future[int] = Future()
        self._ended.set_running_or_notify_cancel()  # So that no waiter can cancel it.
        # Started on that thread too, because bubblewrap dies with the thread that started it.
        threading.Thread(target=self._settle, daemon=True).start()

    @property
    def is_running(self) -> bool:
        return not self._ended.done()

    @property
    def output(self) -> str:
        """All that it has printed, less the middle if that is long."""
        with self._lock:
            return _with_redraws(str(self._whole), self._whole.redraws)

    def read(self) -> str:
        """What it has printed since the last read."""
        with self._lock:
            return self._unread.take()

    async def wait(
        self, seconds: float, progress: Callable[[str], None] | None = None
    ) -> int | None:
        """The exit code, or None if it still runs.

        `progress` gets each next piece of output. One that starts with CR replaces the last line.
        """
        loop, ended = asyncio.get_running_loop(), asyncio.wrap_future(self._ended)
        deadline, last_line = loop.time() + seconds, ""
        try:
            while True:
                left = max(0, deadline - loop.time())
                await asyncio.wait([ended], timeout=min(left, _PROGRESS_SECONDS))
                has_ended = ended.done()
                if progress and (text := self.read()) != last_line:
                    progress(text[len(last_line) :] if text.startswith(last_line) else f"\r{text}")
                    last_line = text.rpartition("\n")[2]
                if has_ended:
                    return ended.result()
                if not left:
                    return None
        finally:
            ended.cancel()

    async def stop(self) -> None:
        """Kill the whole group, and wait until its last output is in."""
        self._stopping.set()
        with suppress(ToolError):
            await asyncio.shield(asyncio.wrap_future(self._ended))

    def _settle(self) -> None:
        try:
            self._ended.set_result(self._run())
        except Exception as error:
            self._ended.set_exception(error)

    def _run(self) -> int:
        with self._start("/bin/sh", "-c", _WATCHER, "sh", *self._launch.cleanup) as watcher:
            assert watcher.stdin
            try:
                with self._start(*self._launch.argv, stdin=subprocess.DEVNULL) as process:
                    watcher.stdin.write(b"%d\n" % process.pid)
                    self._follow(process)
            finally:
                watcher.kill()
        if self._stopping.is_set() and not clean_up(self._launch, self._root):
            cleanup = " ".join(self._launch.cleanup)
            self._add(f"\n[it may still be running: `{cleanup}` failed]".encode())
        return process.returncode

    def _start(self, *argv: str, stdin: int = subprocess.PIPE) -> subprocess.Popen[bytes]:
        try:
            return subprocess.Popen(
                argv,
                cwd=self._root,
                env=self._variables,
                bufsize=0,
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except OSError as error:
            raise ToolError(f'Nothing ran, because "{argv[0]}" can\'t start: {error}') from error

    def _follow(self, process: subprocess.Popen[bytes]) -> None:
        """Not until the pipe closes: a child that left the group may hold that for ever."""
        assert process.stdout
        os.set_blocking(pipe := process.stdout.fileno(), False)
        try:
            with selectors.DefaultSelector() as selector:
                selector.register(pipe, selectors.EVENT_READ)
                is_open = True
                while not self._stopping.is_set():
                    if process.poll() is not None and not (is_open and self._outlasts_shell):
                        break
                    if not is_open:
                        with suppress(subprocess.TimeoutExpired):
                            process.wait(_POLL_SECONDS)
                    elif selector.select(_POLL_SECONDS):
                        is_open = self._read_from(pipe)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
        self._read_from(pipe)

    def _read_from(self, pipe: int) -> bool:
        """Whether the pipe is still open."""
        try:
            data = os.read(pipe, _PIPE_BYTES)
        except BlockingIOError:
            return True
        self._add(data)
        return bool(data)

    def _add(self, data: bytes) -> None:
        with self._lock:
            self._whole.add(data)
            self._unread.add(data)


def _with_redraws(text: str, redraws: int) -> str:
    """A file whose lines end in a bare CR looks like a progress bar, so the loss is told."""
    return report(text, f"redrawn lines left out: {redraws:,}") + "\n" if redraws else text
