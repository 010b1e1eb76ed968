"""A run whose lock this process holds."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, ParamSpec, TypeVar

from pydantic import JsonValue

from harness.config import Settings
from harness.core.threads import (
    call_in_callers_thread,
    in_own_thread,
    in_storage_thread,
    to_the_end,
)

from . import git
from .attempt_usage import with_usage_so_far
from .definition.spec import AgentNode
from .providers import AgentProvider
from .run_folder import RunFolder
from .state import Question, RunEvent, RunState, now

P = ParamSpec("P")
T = TypeVar("T")

RunListener = Callable[[RunEvent], object]
QuestionHandler = Callable[[Question], JsonValue | Awaitable[JsonValue]]


@dataclass
class ActiveRun:
    """A run that this process has locked. Every change to its state is stored through here."""

    folder: RunFolder
    state: RunState
    on_event: RunListener | None = None
    ask: QuestionHandler | None = None
    provider_named: Callable[[str], AgentProvider] | None = None
    settings: Settings | None = None
    """This and `provider_named` are None in a process that runs no node."""

    async def store(self, state: RunState) -> None:
        self.state = state.but(updated_at=now())
        await to_the_end(in_storage_thread(self.folder.write, self.state))

    async def record(self, type: str, state: RunState, **details: Any) -> None:
        """Stores the state, logs the event that led to it, and only then tells the listener."""
        event = RunEvent(type=type, slug=state.slug, **details)
        await self.store(state.but(last_event=event))
        await to_the_end(in_storage_thread(self.folder.log, event))
        if self.on_event:
            await call_in_callers_thread(self.on_event, event)

    async def take_over(self) -> None:
        """Completes the audit log and the status that a process left when it died."""
        if (last := self.state.last_event) and self.folder.events()[-1:] != [last]:
            self.folder.log(last)
        if self.state.status == "running":
            state = await blocking(with_usage_so_far, self.state, self.folder.sessions)
            await self.record("run_interrupted", state.but(status="interrupted"))

    async def open_checkout(self) -> None:
        state = self.state
        await blocking(git.open_checkout, state.checkout)
        agents = [node for node in state.workflow.walk() if isinstance(node, AgentNode)]
        if agents and not state.baseline:
            # A validator should change nothing, but it may be allowed any command.
            may_overwrite = any(node.access == "write" or node.validates for node in agents)
            if state.checkout.isolation == "inline" and may_overwrite:
                await blocking(git.set_aside, state.checkout)
            state = state.but(baseline=await blocking(git.take_baseline, state.checkout))
        if state.checkout_status != "open":
            opened = state.but(checkout_status="open")
            data = {"left_out": state.checkout.left_out}
            await self.record("checkout_opened", opened, text=str(state.checkout.path), data=data)

    async def release_checkout(self) -> None:
        """Removes the worktree if the run's ending calls for it. A failure here only keeps it."""
        if self.state.checkout_status != "releasing":
            return
        try:
            checkout, failed = self.state.checkout, self.state.status == "failed"
            said = await blocking(git.release_keeping_work, checkout, may_resume=failed)
        except (git.GitError, OSError) as error:
            kept = self.state.but(checkout_status="open")
            await self.record("checkout_kept", kept, text=str(error))
        else:
            released = self.state.but(checkout_status="released")
            await self.record("checkout_released", released, text=said)


async def blocking(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Runs git or file work in a thread, to its end: if abandoned, it could race a second try."""
    return await to_the_end(in_own_thread(lambda: function(*args, **kwargs)))
