"""Sub-agents: a call that is answered by a turn of another Runner, inside the caller's snapshot."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, NoReturn, Unpack

from harness.core.context import ContextMiddleware
from harness.core.errors import (
    ConfigError,
    HarnessError,
    MiddlewareError,
    ModelError,
    Rejected,
    UsageCapError,
)
from harness.core.messages import Message, ToolCall
from harness.core.snapshot import MAX_DEPTH, RunSnapshot
from harness.core.tools import Tool, ToolOptions, tool

from .call_results import child_failure, child_result, close_turn
from .caps import Caps
from .hiding import behind_parents
from .instructions import Instructions
from .output import Output
from .running_turn import Oversight, RunningTurn

if TYPE_CHECKING:
    from .turn_loop import TurnLoop

log = logging.getLogger(__name__)

_WRONG_SETUP = (401, 402, 404)
"""The statuses for a bad key, no credit, and a model that doesn't exist."""


@dataclass(frozen=True, eq=False, kw_only=True)
class SubAgent(Tool):
    """A tool whose calls are answered by another Runner's loop, in place of a function."""

    loop: TurnLoop = field(repr=False)
    output: Any = None
    """The type of answer that it must give, if any."""

    @classmethod
    def of(
        cls, loop: TurnLoop, name: str, description: str, output: Any, options: ToolOptions
    ) -> SubAgent:
        if refused := options.keys() & {"timeout", "external", "idempotent"}:
            raise ConfigError(
                f"A sub-agent takes no {min(refused)}=. Set that on its own tools, and bound it "
                "as a whole with max_steps on its Runner."
            )
        if output is not None:
            Output(output)  # A type that can't be an output is refused now, not in mid-turn.
        agent = cls(**_fields_of(_task_tool(name, description, options)), loop=loop, output=output)
        if agent.depth > MAX_DEPTH:
            raise ConfigError(f"Sub-agents may nest {MAX_DEPTH} deep. Flatten the team.")
        return agent

    @property
    def depth(self) -> int:
        return 1 + max((each.depth for each in self.loop.tool_step.sub_agents), default=0)

    async def run(
        self, call: ToolCall, task: str, parent: RunningTurn, oversight: Oversight
    ) -> Message | None:
        """Start or resume the call's child. Its result, or None if it waits for an answer."""
        if not task.strip():
            return child_failure(call, RunSnapshot(), "The task is empty.")
        turn = parent.child_turn(call.id, oversight)
        try:
            if turn.snapshot.turns:
                child = await self.loop.resume(turn, {}, {}, self.output)
            else:
                metadata = parent.snapshot.metadata
                child = await self.loop.begin(turn, task, None, metadata, self.output)
        except HarnessError as error:
            if error is turn.callers_error or _can_be_put_right(error):
                raise
            log.warning("The sub-agent %s failed: %s", call.name, error)
            return _after_failure(call, turn, parent, error)
        return child_result(call, child) if child.status == "idle" else None


@dataclass(frozen=True, eq=False, kw_only=True)
class SameModelAgent(Tool):
    """A sub-agent with no Runner of its own. It runs on the model, and within the limits, of
    whichever Runner has it among its tools."""

    instructions: str
    tools: Sequence[Tool]
    middleware: Sequence[ContextMiddleware]

    @classmethod
    def of(
        cls,
        name: str,
        description: str,
        *,
        instructions: str,
        tools: Sequence[Tool],
        middleware: Sequence[ContextMiddleware],
        **options: Unpack[ToolOptions],
    ) -> SameModelAgent:
        made = _fields_of(_task_tool(name, description, options))
        return cls(**made, instructions=instructions, tools=tools, middleware=middleware)

    def under(self, parent: TurnLoop) -> SubAgent:
        """The parent's policy, approver and caps reach it as they reach any sub-agent."""
        oversight = Oversight(None, None, Caps(None, None))
        step = replace(
            parent.model_step,
            instructions=Instructions(self.instructions),
            middleware=behind_parents(parent.model_step.middleware, self.middleware),
            caps=oversight.caps,
            reply_checks=(),
        )
        loop = replace(parent, model_step=step, input_checks=())
        return SubAgent(**_fields_of(self), loop=loop.with_tools(self.tools, oversight))


def _task_tool(name: str, description: str, options: ToolOptions) -> Tool:
    def delegate(task: str) -> NoReturn:
        """What the model is shown of the arguments.

        Args:
            task: The whole task, with every fact that it needs. The agent sees nothing else.
        """
        raise ConfigError(
            f'The sub-agent "{name}" runs only as a tool of a Runner. Pass it in tools= as it '
            "is, or call its own Runner's run_turn."
        )

    # It is idempotent because a rerun goes on from the child's last step.
    return replace(tool(delegate, name=name, description=description, **options), idempotent=True)


def _fields_of(made: Tool) -> dict[str, Any]:
    return {each.name: getattr(made, each.name) for each in fields(Tool)}


def _can_be_put_right(error: HarnessError) -> bool:
    """Such an error stops the whole tree, so that a resume keeps all that the child has done.
    The parent's model could only start the task again, and meet the same error."""
    if isinstance(error, ModelError):
        return error.transient or error.status in _WRONG_SETUP
    return isinstance(error, UsageCapError | ConfigError | MiddlewareError)


def _after_failure(
    call: ToolCall, turn: RunningTurn, parent: RunningTurn, error: HarnessError
) -> Message:
    if turn.snapshot.answer_problem():  # The same words as if a crash had come in between.
        return child_result(call, turn.snapshot)
    if turn.snapshot.status != "idle":
        close_turn(turn, "failed")
        parent.note_child(call.id, turn.snapshot.revised())  # Stored with the result.
    cause = f"A check rejected the task: {error}" if isinstance(error, Rejected) else str(error)
    return child_failure(call, turn.snapshot, cause)
