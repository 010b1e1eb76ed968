"""What a workflow asks of whoever does an agent node's work."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Protocol

from harness.core.answers import AnswerProblem
from harness.core.errors import IncompleteAnswerError
from harness.core.protocols import Store
from harness.core.snapshot import RunSnapshot
from harness.core.usage import Usage

Capability = Literal["structured_output", "read_only", "write", "shell", "resume", "cost"]


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """One try at a node. Running it again under the same `session_id` never repeats an answer."""

    prompt: str
    folder: Path
    project: Path | None = None
    """The user's checkout, whose toolchain the agent's commands get."""
    store: Store
    session_id: str
    access: Literal["read", "write"] = "read"
    scratch: Path | None = None
    """Lets a reader run the project's checks, which may write here. It is made if need be."""
    schema: dict[str, Any] | None = None
    """A JSON Schema for the output."""
    model: str | None = None
    """Another model at the provider's endpoint."""


@dataclass(frozen=True)
class AgentResult:
    """An agent's answer, and what the attempt used."""

    text: str
    output: Any
    """The answer as JSON, valid against the attempt's schema, or None without one."""
    usage: Usage

    @classmethod
    def of(cls, snapshot: RunSnapshot) -> AgentResult:
        """Reads an attempt's ended session. Raises HarnessError if it has no whole answer."""
        problem = snapshot.answer_problem()
        # A node's prompt has no picture, and an agent that comes across one is told of the gap.
        if problem and problem not in (AnswerProblem.IMAGE_LEFT_OUT, AnswerProblem.FILE_LEFT_OUT):
            raise IncompleteAnswerError(
                f"The agent gave no whole answer. {problem.description} "
                f"See its transcript (stop reason: {snapshot.turns[-1].stop_reason}).",
                text=snapshot.text,
                problem=problem,
            )
        return cls(snapshot.text, snapshot.output, reported_usage(snapshot))


@dataclass(frozen=True)
class Fingerprint:
    """Where a provider sends a run's work. It holds no secret, so it may be stored."""

    type: str
    endpoint: str | None
    key_variable: str | None
    model: str | None

    def __str__(self) -> str:
        return (self.model or self.type) + (f" at {self.endpoint}" if self.endpoint else "")


class AgentProvider(Protocol):
    """Does the work of agent nodes."""

    @property
    def capabilities(self) -> frozenset[Capability]: ...

    def fingerprint(self) -> Fingerprint:
        """Raises ConfigError if the provider can't run as it is set up. Asks no model."""

    async def run(self, attempt: Attempt) -> AgentResult:
        """Raises HarnessError if the attempt fails. Cancelling it stops the agent."""


def reported_usage(snapshot: RunSnapshot) -> Usage:
    """What a session used, also one that failed, with no cost from a price list."""
    used = (request.usage for request in snapshot.requests_in_tree() if request.usage)
    return sum(
        (replace(u, cost=None, cost_estimated=False) if u.cost_estimated else u for u in used),
        Usage(),
    )
