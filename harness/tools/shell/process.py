"""Running a process group to its end, with bounded time and memory."""

from __future__ import annotations

import asyncio
import math
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from harness.core.threads import in_own_thread
from harness.safety.secrets import MARGIN, masked

_KEPT_BYTES = 15_000  # Of each end.
_PIPE_BYTES = 1024 * 1024  # The most that a pipe can hold.


class CommandOutput:
    """The start and the end of a stream of any length, with masks for its secrets."""

    def __init__(self) -> None:
        self._head = self._tail = b""
        self._size = 0

    def add(self, data: bytes) -> None:
        room = _KEPT_BYTES + MARGIN - len(self._head)
        self._head += data[:room]
        self._tail = (self._tail + data[room:])[-_KEPT_BYTES - MARGIN :]
        self._size += len(data)

    def __str__(self) -> str:
        both = self._head + self._tail
        if (lost := self._size - 2 * _KEPT_BYTES) <= 0:
            return masked(_decoded(both))
        head, tail = _decoded(self._head), _decoded(both[-_KEPT_BYTES - MARGIN :])
        head = masked(head, 0, len(_decoded(both[:_KEPT_BYTES])))
        tail = masked(tail, len(tail) - len(_decoded(both[-_KEPT_BYTES:])))
        return f"{head}\n[{lost:,} bytes left out]\n{tail}"


def _decoded(data: bytes) -> str:
    return data.decode(errors="replace").replace("\0", "\ufffd")


async def run_process(
    argv: Sequence[str], cwd: Path, variables: Mapping[str, str], timeout: float
) -> tuple[int | None, str]:
    """The exit code (None at a timeout) and the output. However it ends, the group is killed."""
    loop = asyncio.get_running_loop()
    output = CommandOutput()
    # Not asyncio's own: that waits for the pipe, which a background child may hold for ever.
    process = subprocess.Popen(
        argv,
        cwd=cwd,
        env=variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    assert process.stdout
    pipe = process.stdout.fileno()

    def read() -> None:
        with suppress(BlockingIOError):
            if data := os.read(pipe, _PIPE_BYTES):
                output.add(data)
            else:
                loop.remove_reader(pipe)

    try:
        os.set_blocking(pipe, False)
        loop.add_reader(pipe, read)
        async with asyncio.timeout(None if math.isinf(timeout) else timeout):
            code = await in_own_thread(process.wait)
    except TimeoutError:
        code = None
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        read()
        loop.remove_reader(pipe)
        process.stdout.close()
    return code, str(output)
