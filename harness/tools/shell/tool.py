"""The shell tool: the rules judge a command, and bash runs it, in a sandbox if there is one."""

from __future__ import annotations

import asyncio
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from harness.core.errors import ConfigError, ToolError
from harness.core.messages import ToolCall
from harness.core.threads import in_own_thread
from harness.core.tools import Tool, ToolContext, ToolResult, Verdict, tool
from harness.safety.environment import UNATTENDED, command_environment
from harness.safety.git_programs import GIT_READ_ONLY, git_program_risk
from harness.safety.paths import StrPath, Workspace
from harness.safety.sandboxes import Launch, Sandbox
from harness.safety.secrets import MASK
from harness.safety.shell import Classification, classify_command
from harness.tools.masking import masking

from .background import BackgroundCommands
from .output import ending_of, report
from .process import RunningCommand

DEFAULT_TIMEOUT = 120

_Seconds = Annotated[float, Field(ge=0)]
# Python holds back what it prints to a pipe, so a running program would seem to say nothing.
_UNBUFFERED = {"PYTHONUNBUFFERED": "1"}
# Without the second, `python -m pip` would run the workspace's pip.py.
_UNASKED = GIT_READ_ONLY | {"PYTHONSAFEPATH": "1"}


def shell_tool(
    root: StrPath,
    *,
    sandbox: Sandbox | None = None,
    allowed_installs: Iterable[str] = (),
    timeout: float = DEFAULT_TIMEOUT,
    max_timeout: float = 0,
    background: BackgroundCommands | None = None,
    variables: Mapping[str, str] | None = None,
) -> Tool:
    """A tool that runs a bash command in `root`, for at most `timeout` seconds.

    Args:
        max_timeout: The most seconds that the model may ask for, if that is more than `timeout`.
        background: With it, the model may leave commands running.
        variables: Set for every command, over those that it would have.
    """
    if os.name != "posix":
        raise ConfigError("The shell tool needs Linux or macOS. On Windows, use WSL.")
    if not timeout > 0:
        raise ConfigError("The shell's timeout must be above 0, or math.inf for none.")
    if isinstance(allowed_installs, str):
        raise ConfigError(f'allowed_installs takes a list of names: ["{allowed_installs}"].')
    folder, installs = Workspace(root).root, tuple(allowed_installs)
    usual, longest, commands = timeout, max(timeout, max_timeout), background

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
        return host, {
            **UNATTENDED,
            **_UNBUFFERED,
            **(variables or {}),
            **(_UNASKED if safe else {}),
        }

    async def launcher(command: str, *, outlasts_shell: bool) -> Callable[[], RunningCommand]:
        host, own = await in_own_thread(environments, command)
        argv = ["bash", "--norc", "-c", "--", command]
        launch = sandbox.wrap(argv, folder, own) if sandbox else Launch(argv)
        return partial(RunningCommand, launch, folder, host | own, outlasts_shell=outlasts_shell)

    async def shell(
        command: str, timeout: _Seconds | None = None, ctx: ToolContext[Any] | None = None
    ) -> str | ToolResult:
        start = await launcher(command, outlasts_shell=False)
        code, output = await _run(start(), min(timeout or usual, longest), ctx)
        if code and sandbox:
            await _require_working(sandbox, folder)
        text = report(output, ending_of(code))
        return ToolResult(text, {"exit_code": code}) if ctx else text

    async def shell_with_background(
        command: str,
        timeout: _Seconds | None = None,
        background: bool = False,
        ctx: ToolContext[Any] | None = None,
    ) -> str | ToolResult:
        if not (background and commands and ctx):
            return await shell(command, timeout, ctx)
        return await commands._start(await launcher(command, outlasts_shell=True), ctx)

    made = tool(
        shell_with_background if commands else shell,
        name="shell",
        description=_describe(sandbox, usual, longest, has_background=bool(commands)),
        guard=guard,
        parallel=False,
        timeout=math.inf,  # It keeps its own, which the model may set.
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
    command: RunningCommand, seconds: float, ctx: ToolContext[Any] | None
) -> tuple[int, str]:
    try:
        code = await command.wait(seconds, ctx.progress if ctx else None)
    except asyncio.CancelledError:
        await command.stop()
        if not ctx:
            raise
        # The Runner stores this as the result, and goes on with the cancellation.
        raise ToolError(report(command.output, "interrupted, and killed before its end")) from None
    if code is None:
        await command.stop()
        raise ToolError(report(command.output, f"timed out after {seconds:g} s, and was killed"))
    return code, command.output


async def _require_working(sandbox: Sandbox, root: Path) -> None:
    """An exit code alone doesn't say whether the command failed, or the sandbox around it."""
    try:
        await in_own_thread(sandbox.check, root)
    except ConfigError as error:
        raise ToolError(str(error)) from error


def _describe(sandbox: Sandbox | None, usual: float, longest: float, has_background: bool) -> str:
    text = (
        "Run a bash command in the workspace, and get its output and exit code. Each call is a "
        "new shell with no input and no terminal, and jobs started with & end with it."
    )
    if not math.isinf(usual):
        limit = "" if math.isinf(longest) else f", up to {longest:g}"
        text += f" It is killed after {usual:g} seconds, or as many as timeout says{limit}."
    if has_background:
        text += " Set background to leave a server or a long job running."
    if sandbox:
        text += " There is no network, and only changes in the workspace last."
    return text
