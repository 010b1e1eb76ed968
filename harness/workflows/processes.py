"""A run's commands as processes, with none of the environment's secrets.

A process group is killed when it exits, at its timeout, and when the run's own process dies.
"""

from __future__ import annotations

import asyncio
import os
import signal
import subprocess
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from harness.core.errors import HarnessError
from harness.safety import Sandbox
from harness.safety.environment import UNATTENDED, command_environment
from harness.safety.sandboxes import Launch, clean_up
from harness.tools.shell.output import CommandOutput

from .active_run import blocking
from .project import Toolchain
from .providers.shell_allowance import ShellAllowance

# Its input ends when our process does, however that comes about.
_WATCH = 'read group && { read never; kill -s KILL -- "-$group"; }'
_DRAIN_SECONDS = 1  # A child that left the group may hold the pipes for ever.


@dataclass(frozen=True)
class CommandResult:
    """How a command ended. Its exit code is None if it was stopped at its timeout."""

    exit_code: int | None
    stdout: str
    stderr: str

    @property
    def output(self) -> str:
        return f"{self.stdout}{self.stderr}".rstrip()


async def run_command(
    argv: Sequence[str],
    folder: Path,
    toolchain: Toolchain,
    allowance: ShellAllowance,
    milliseconds: int,
) -> CommandResult:
    """Runs a command, in the user's sandbox if any. Raises ConfigError if the sandbox is broken."""
    sandbox = await blocking(allowance.sandbox_for, {folder: True}, toolchain, milliseconds // 1000)
    launch, variables = await blocking(_launch, argv, folder, toolchain, sandbox)
    streams, code = _Streams(), None
    try:
        async with _started(launch.argv, folder, variables, streams) as process:
            with suppress(TimeoutError):
                await asyncio.wait_for(streams.exited.wait(), milliseconds / 1000)
                code = process.get_returncode()
    finally:
        if code is None:
            await blocking(clean_up, launch, folder)
    if code and sandbox:  # The code alone doesn't say whether the command failed, or the sandbox.
        await blocking(sandbox.check, folder)
    return CommandResult(code, str(streams.out), str(streams.err))


def _launch(
    argv: Sequence[str], folder: Path, toolchain: Toolchain, sandbox: Sandbox | None
) -> tuple[Launch, dict[str, str]]:
    if sandbox:  # Its launcher must not be a program that the project supplied.
        return sandbox.wrap(argv, folder, UNATTENDED), command_environment(distrust=toolchain.root)
    return Launch(argv), command_environment() | toolchain.variables(folder)


class _Streams(asyncio.SubprocessProtocol):
    """Collects what a process prints, and tells when it has ended."""

    def __init__(self) -> None:
        self.out, self.err = CommandOutput(), CommandOutput()
        self.exited, self.drained = asyncio.Event(), asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        (self.out if fd == 1 else self.err).add(data)

    def process_exited(self) -> None:
        self.exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set()


@asynccontextmanager
async def _started(
    argv: Sequence[str], folder: Path, variables: Mapping[str, str], streams: _Streams
) -> AsyncIterator[asyncio.SubprocessTransport]:
    with subprocess.Popen(
        ["/bin/sh", "-c", _WATCH], stdin=subprocess.PIPE, bufsize=0, start_new_session=True
    ) as watcher:
        assert watcher.stdin
        try:
            process, _ = await asyncio.get_running_loop().subprocess_exec(
                lambda: streams,
                *argv,
                cwd=folder,
                env=variables,
                stdin=subprocess.DEVNULL,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise HarnessError(f"{argv[0]!r} can't be run: {error}.") from error
        try:
            watcher.stdin.write(b"%d\n" % process.get_pid())
            yield process
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.get_pid(), signal.SIGKILL)
            watcher.kill()
            with suppress(TimeoutError):
                await asyncio.wait_for(streams.drained.wait(), _DRAIN_SECONDS)
            process.close()
