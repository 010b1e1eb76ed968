"""Running a command that a person typed, which no rule judges."""

from __future__ import annotations

import math
import os
from collections.abc import Callable

from harness.safety.environment import UNATTENDED
from harness.safety.paths import StrPath, Workspace
from harness.safety.sandboxes import Launch

from .output import ending_of, report
from .process import RunningCommand


async def run_command(
    command: str, root: StrPath = ".", on_output: Callable[[str], None] | None = None
) -> str:
    """Run a person's own bash command, with their variables and no time limit.

    It gives the output and the exit code as the shell tool does. Cancelling it kills the command.
    Never pass it a model's text: the shell rules and the sandbox don't apply.
    """
    launch = Launch(["bash", "--norc", "-c", "--", command])
    variables = {**os.environ, **UNATTENDED}
    running = RunningCommand(launch, Workspace(root).root, variables, outlasts_shell=False)
    try:
        code = await running.wait(math.inf, on_output)
    finally:
        await running.stop()
    assert code is not None
    return report(running.output, ending_of(code))
