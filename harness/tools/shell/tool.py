"""The shell tool: the rules judge a command, and bash runs it, in a sandbox if there is one."""

from __future__ import annotations

import asyncio
import math
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from harness.core.errors import ConfigError, ToolError
from harness.core.messages import ToolCall
from harness.core.threads import in_own_thread
from harness.core.tools import Tool, ToolContext, Verdict, tool
from harness.safety.environment import UNATTENDED, command_environment
from harness.safety.git_programs import GIT_READ_ONLY, git_program_risk
from harness.safety.paths import StrPath, Workspace
from harness.safety.sandboxes import Launch, Sandbox, clean_up
from harness.safety.secrets import MASK
from harness.safety.shell import Classification, classify_command
from harness.tools.masking import masking

from .process import run_process

# Without the second, `python -m pip` would run the workspace's pip.py.
_UNASKED = GIT_READ_ONLY | {"PYTHONSAFEPATH": "1"}


def shell_tool(
    root: StrPath,
    *,
    sandbox: Sandbox | None = None,
    allowed_installs: Iterable[str] = (),
    timeout: float = 120,
    variables: Mapping[str, str] | None = None,
) -> Tool:
    """A tool that runs a bash command in `root`, for at most `timeout` seconds.

    `variables` are set for every command, over those that it would have.
    """
    if os.name != "posix":
        raise ConfigError("The shell tool needs Linux or macOS. On Windows, use WSL.")
    if not timeout > 0:
        raise ConfigError("The shell's timeout must be above 0, or math.inf for none.")
    if isinstance(allowed_installs, str):
        raise ConfigError(f'allowed_installs takes a list of names: ["{allowed_installs}"].')
    folder, installs = Workspace(root).root, tuple(allowed_installs)

    def guard(call: ToolCall, ctx: ToolContext[Any]) -> Verdict:
        command = made.validate(call)["command"]
        found = _classify(command, folder, installs)
        if found.tier == "blocked":
            return Verdict("deny", _refusal(found))
        if found.tier == "ask":
            return Verdict("ask", found.reason)
        if _mentions_git(command) and (risk := git_program_risk(folder)):
            return Verdict("ask", risk)
        return Verdict("allow", found.reason)

    def environments(command: str) -> tuple[dict[str, str], dict[str, str]]:
        """The host's variables for this command, and those that also belong in a sandbox."""
        found = _classify(command, folder, installs)
        if found.tier == "blocked":
            raise ToolError(_refusal(found))
        safe = found.tier == "safe"
        # An allowed install must find the project's own pip. A read, or a sandbox's launcher,
        # must not be a program that the workspace supplied.
        reads = safe and not (installs and _classify(command, folder, ()).tier != "safe")
        host = command_environment(distrust=folder if reads or sandbox else None)
        return host, {**UNATTENDED, **(variables or {}), **(_UNASKED if safe else {})}

    async def shell(command: str) -> str:
        host, own = await in_own_thread(environments, command)
        argv = ["bash", "--norc", "-c", "--", command]
        launch = sandbox.wrap(argv, folder, own) if sandbox else Launch(argv)
        code, output = await _run(launch, folder, host | own, timeout)
        if code and sandbox:
            await _require_working(sandbox, folder)
        if code is None:
            raise ToolError(_report(output, f"timed out after {timeout:g} s, and was killed"))
        return _report(output, f"exit code {code}" if code >= 0 else f"killed by signal {-code}")

    # The Runner's timeout would throw away the output so far, so the tool keeps its own.
    made = tool(
        shell,
        description=_describe(sandbox, timeout),
        guard=guard,
        parallel=False,
        timeout=math.inf,
    )
    return masking(made)


def _classify(command: str, root: Path, installs: tuple[str, ...]) -> Classification:
    if re.search("[\0\ud800-\udfff]", command):
        raise ToolError("The command holds a NUL or a broken character. Write it as an escape.")
    if mask := MASK.search(command):
        raise ToolError(
            f"{mask[0]} only stands for a secret, and a command would use or write the mask "
            "itself. Leave it out, or change the file with edit_file, which keeps the secret."
        )
    return classify_command(command, root, allowed_installs=installs)


def _mentions_git(command: str) -> bool:
    return bool(re.search(r"\bgit\b", re.sub(r"""\\\n|["'\\]""", "", command), re.IGNORECASE))


def _refusal(found: Classification) -> str:
    return f"The command is blocked: {found.reason}"


async def _run(
    launch: Launch, root: Path, variables: dict[str, str], timeout: float
) -> tuple[int | None, str]:
    try:
        code, output = await run_process(launch.argv, root, variables, timeout)
    except OSError as error:
        raise ToolError(f'Nothing ran, because "{launch.argv[0]}" can\'t start: {error}') from error
    except asyncio.CancelledError:
        await asyncio.shield(in_own_thread(clean_up, launch, root))
        raise
    if code is None and not await asyncio.shield(in_own_thread(clean_up, launch, root)):
        output += f"\n[it may still be running: `{' '.join(launch.cleanup)}` failed]"
    return code, output


async def _require_working(sandbox: Sandbox, root: Path) -> None:
    """An exit code alone doesn't say whether the command failed, or the sandbox around it."""
    try:
        await in_own_thread(sandbox.check, root)
    except ConfigError as error:
        raise ToolError(str(error)) from error


def _report(output: str, ending: str) -> str:
    gap = "\n" if output and not output.endswith("\n") else ""
    return f"{output}{gap}[{ending}]"


def _describe(sandbox: Sandbox | None, timeout: float) -> str:
    text = (
        "Run a bash command in the workspace, and get its output and exit code. Each call is a "
        "new shell with no input and no terminal, and its background jobs end with it."
    )
    if not math.isinf(timeout):
        text += f" It is killed after {timeout:g} seconds."
    if sandbox:
        text += " There is no network, and only changes in the workspace last."
    return text
