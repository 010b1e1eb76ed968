"""Autonomous agents: an Agent decides each next turn from the snapshot alone."""

from __future__ import annotations

from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, Unpack

from harness.core.answers import require_whole_answer
from harness.core.errors import ConfigError
from harness.core.messages import Message
from harness.core.snapshot import RunSnapshot
from harness.core.threads import call_function, run_sync

from .output import Output
from .running_turn import Hooks, RunningTurn, check_options
from .turn_loop import Messages, TurnOptions, checked_metadata, reporting
from .waiting_calls import Approvals, Results


@dataclass(frozen=True)
class Action:
    """What an agent does next: send messages, be done, or both, for one last turn.

    `metadata` is merged into the snapshot's by top-level key, and is stored together with the
    messages.
    """

    messages: Sequence[Message | str] | str = ()
    done: bool = False
    metadata: Mapping[str, Any] = field(default_factory=dict)
    output: Any = None
    """The type of that turn's answer, which the next `decide` finds in `snapshot.output`."""


class Agent(Protocol):
    """Decides each next turn of an autonomous run."""

    def decide(self, snapshot: RunSnapshot) -> Action | Awaitable[Action]:
        """Choose the next turn. It may be async. After a crash, it may be asked again about the
        same snapshot."""


class RunsTurns(Protocol):
    """What `drive` needs of a Runner."""

    async def run_turn(
        self, snapshot: RunSnapshot, messages: Messages, **options: Unpack[TurnOptions]
    ) -> RunSnapshot:
        """Run a turn, as `Runner.run_turn` does."""

    async def resume(
        self,
        snapshot: RunSnapshot,
        approvals: Approvals | None = None,
        *,
        results: Results | None = None,
        output: Any = None,
        **hooks: Unpack[Hooks],
    ) -> RunSnapshot:
        """Finish a turn, as `Runner.resume` does."""


def check_agent(agent: object) -> None:
    if not hasattr(agent, "decide"):
        raise ConfigError(f"{agent!r:.80} is no agent. It needs a decide(snapshot) method.")


async def drive(
    runner: RunsTurns, agent: Agent, snapshot: RunSnapshot, **hooks: Unpack[Hooks]
) -> RunSnapshot:
    """Finish an unfinished turn, then run the agent's turns until it is done or one must wait.

    A turn whose answer is cut off or filtered raises IncompleteAnswerError.
    """
    check_agent(agent)
    check_options(hooks, Hooks)
    if snapshot.status != "idle":
        snapshot = await runner.resume(snapshot, **hooks)
        require_whole_answer(snapshot)
    while snapshot.status == "idle":
        action = await call_function(agent.decide, Output.restored_in(snapshot))
        if not isinstance(action, Action) or not (action.messages or action.done):
            error = ConfigError("decide() must return an Action with messages, or with done=True.")
            error.snapshot = snapshot
            raise error
        if action.messages:
            snapshot = await runner.run_turn(
                snapshot, action.messages, metadata=action.metadata, output=action.output, **hooks
            )
            require_whole_answer(snapshot)
        elif action.metadata:
            turn = RunningTurn(snapshot, **hooks)
            with reporting(turn):
                turn.update(metadata=turn.snapshot.metadata | checked_metadata(action.metadata))
                await turn.save()
            snapshot = turn.saved
        if action.done:
            break
    return snapshot


def drive_sync(
    runner: RunsTurns, agent: Agent, snapshot: RunSnapshot, **hooks: Unpack[Hooks]
) -> RunSnapshot:
    """The blocking form of `drive`."""
    return run_sync(drive(runner, agent, snapshot, **hooks))
