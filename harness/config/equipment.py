"""What the model is given to work with: the tools, middleware and policy of a workspace."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from warnings import catch_warnings

from harness.core.context import ContextMiddleware
from harness.core.errors import ConfigError
from harness.core.protocols import Gate
from harness.core.tools import Tool
from harness.safety import Policy
from harness.tools import Skill, Toolkit, ask_user, calculator, runner_parts
from harness.tools.shell.tool import DEFAULT_TIMEOUT
from harness.tools.undo.notes import UndoNotes

from .file import Config, beside
from .setting import NONE
from .settings import Settings
from .stored_system import WithoutReplacedSystem
from .stored_workspace import USUAL_SKILLS

# The model can't load it: a question would stop a script that expects none.
_ASK_USER = Skill("ask-user", "Let the model ask you questions.", tools=[ask_user], for_model=False)


class Equipment(NamedTuple):
    """A Runner's tools, middleware and policy. `runner_parts` makes the first two."""

    tools: Sequence[Tool | Callable[..., Any]]
    middleware: Sequence[ContextMiddleware]
    policy: Gate


def workspace_equipment(settings: Settings, mcp_tools: Sequence[Tool]) -> Equipment:
    """Raises ConfigError for an unknown skill, a missing root or a sandbox that can't start."""
    try:
        toolkit = _toolkit(settings)
    except ConfigError as error:
        if "sandbox" not in settings.kept:
            raise
        remedy = "This session keeps its sandbox until --sandbox none lifts it."
        raise ConfigError(f"{error}\n{remedy}") from error
    more_tools = [*([] if settings.skills == (NONE,) else [calculator]), *mcp_tools]
    parts = runner_parts(toolkit, optional_tools=more_tools, trimming=settings.trimming())
    middleware = [WithoutReplacedSystem(), UndoNotes(), *parts["middleware"]]
    return Equipment(parts["tools"], middleware, _policy(settings, parts["tools"]))


def _policy(settings: Settings, tools: Sequence[Tool | Callable[..., Any]]) -> Policy:
    rules = settings.config.table("policy")
    if settings.no_approval:
        policy = Policy(allow="*", deny=rules.get("deny", ()))
    else:
        policy = Policy(**rules, default="tool")
    # The file serves every project, so a rule for a tool that is not here is no mistake.
    with catch_warnings(action="ignore"):
        policy.check_names([each.name for each in tools if isinstance(each, Tool)])
    return policy


def _toolkit(settings: Settings) -> Toolkit:
    skills, config = settings.skills or USUAL_SKILLS, settings.config
    if "shell" in skills and not settings.may_have_shell:
        raise ConfigError(
            "With --no-approval, the shell would run any command on this machine unasked. "
            "Add --sandbox bubblewrap, --sandbox docker or --allow-unsafe-shell."
        )
    without = [] if settings.may_have_shell else ["shell"]
    if skills == (NONE,):
        skills, without = (), ["*"]
    return Toolkit(
        settings.root or ".",
        skills,
        more_skills=[_ASK_USER],
        without=without,
        asks_to_read_outside=not settings.no_approval,
        memory=_memory(config),
        sandbox=settings.chosen_sandbox(),
        allowed_installs=config.table("shell").get("allowed_installs", ()),
        shell_timeout=config.table("shell").get("timeout", DEFAULT_TIMEOUT),
        search=config.table("web").get("search"),
    )


def _memory(config: Config) -> bool | Path:
    table = config.table("memory")
    if not table.get("enabled", True):
        return False
    return beside(config.path, table["path"]) if "path" in table else True
