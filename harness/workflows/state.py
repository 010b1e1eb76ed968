"""A run as frozen data: all that another process needs to carry it on."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime
from typing import Any, Literal, Self

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, JsonValue

from harness.core.usage import Usage

from .definition.spec import AgentNode, Node, Retry, Workflow
from .git import Baseline, ChangeSet, Checkout, PullRequest
from .providers.protocol import Fingerprint

RunStatus = Literal["running", "interrupted", "parked", "ready", "succeeded", "failed", "cancelled"]
"""`interrupted`: no process has it. `parked`: it waits for an answer. `ready`: its question took
the fallback while somebody only looked, and resuming carries it on."""
NodeStatus = Literal["pending", "running", "waiting", "succeeded", "skipped", "failed"]
AttemptStatus = Literal["running", "waiting", "succeeded", "rejected", "failed", "interrupted"]


def now() -> datetime:
    return datetime.now(UTC)


class RunRecord(BaseModel):
    """The base of the frozen records that a run stores."""

    model_config = ConfigDict(frozen=True)

    def but(self, **changes: Any) -> Self:
        """A copy with these fields changed."""
        return self.model_copy(update=changes)


class AttemptState(RunRecord):
    """One attempt at a node: when it ran, how it ended and what it used."""

    number: int
    """From 1, and never reused within its node."""
    status: AttemptStatus = "running"
    started_at: AwareDatetime = Field(default_factory=now)
    ended_at: AwareDatetime | None = None
    reason: str | None = None
    """Why it failed or was rejected."""
    provider: str | None = None
    session_id: str | None = None
    """In `RunFolder.sessions`. Only an agent's attempt has one."""
    usage: Usage = Usage()
    notes: dict[str, JsonValue] = {}
    """What the node stored before it acted, so that it can tell after a kill what happened."""


class NodeState(RunRecord):
    """How far a node has come, with all its attempts."""

    id: str
    status: NodeStatus = "pending"
    attempts: tuple[AttemptState, ...] = ()
    spent: int = 0
    """Its failures and rejections, against `max_attempts`. Failing the run resets it."""
    feedback: str | None = None
    """Why its work was rejected, for its next attempt."""
    output: JsonValue = None
    changes: ChangeSet | None = None
    """A writing node's."""

    @property
    def is_done(self) -> bool:
        return self.status in ("succeeded", "skipped")


class Question(RunRecord):
    """What a parked run asks a person, and what happens if nobody answers in time."""

    node: str
    """A key of `RunState.nodes`."""
    text: str
    choices: tuple[str, ...] = ()
    expires_at: AwareDatetime
    fallback: JsonValue = None
    diff: str = ""
    """The run's changes that are not committed yet."""


class Checks(RunRecord):
    """The shell commands whose exit codes decide whether a change may be committed."""

    commands: tuple[str, ...] = ()
    waived: bool = False
    """The user chose to go without."""
    tried: bool = False
    """They have been seen to run here."""

    @property
    def is_decided(self) -> bool:
        return bool(self.commands) or self.waived


class RunEvent(RunRecord):
    """A line of the audit log, and what `on_event` is given."""

    type: str
    """run_started, run_resumed, run_parked, run_succeeded, run_failed, run_cancelled,
    run_interrupted; attempt_started, attempt_resumed, attempt_succeeded, attempt_rejected,
    attempt_failed, attempt_interrupted; node_skipped; question_asked, question_answered,
    question_expired, answer_refused; changes_captured, committed, delivered; checkout_opened,
    checkout_released, checkout_kept; checks_tried."""
    at: AwareDatetime = Field(default_factory=now)
    slug: str
    node: str | None = None
    attempt: int | None = None
    text: str = ""
    data: dict[str, JsonValue] = {}


class RunState(RunRecord):
    """The whole state of a run, as it is stored after each step."""

    slug: str
    status: RunStatus = "running"
    reason: str | None = None
    """Why it failed or was cancelled."""
    created_at: AwareDatetime = Field(default_factory=now)
    updated_at: AwareDatetime = Field(default_factory=now)
    workflow: Workflow
    """Its own copy, with the prompts."""
    inputs: dict[str, JsonValue]
    checkout: Checkout
    checkout_status: Literal["planned", "open", "releasing", "released"] = "planned"
    baseline: Baseline | None = None
    """What the next ChangeSet is measured from."""
    connections: dict[str, Fingerprint] = {}
    """By provider's name."""
    flags: dict[str, JsonValue] = {}
    """The settings that it was given, by name. In place of a secret stands None."""
    checks: Checks = Checks()
    nodes: dict[str, NodeState] = {}
    """By id, or for a step of a foreach by `step_key`. One that was never reached is absent."""
    question: Question | None = None
    pull_request: PullRequest | None = None
    """The one that it delivered, or the one that it was started to fix."""
    last_event: RunEvent | None = None
    """The snapshot is stored first, so a kill may have kept this one out of the audit log."""

    @property
    def task(self) -> str:
        return str(self.inputs.get("task", ""))

    @property
    def has_ended(self) -> bool:
        return self.status in ("succeeded", "failed", "cancelled")

    @property
    def secrets_to_give_again(self) -> list[str]:
        """The settings that held a secret, which is not stored, if an agent has yet to run."""
        if not agents_ahead(self.workflow, self.nodes):
            return []
        return [name for name, value in self.flags.items() if value is None]

    @property
    def secret_flags(self) -> list[str]:
        """`secrets_to_give_again` as a command's words, such as --api-key KEY."""
        return [
            word
            for name in self.secrets_to_give_again
            for word in (f"--{name.replace('_', '-')}", name.rpartition("_")[2].upper())
        ]

    def needs_cleaning(self, *, prune: bool = False) -> bool:
        """Whether it has ended, and `Runs.clean` would find something to remove."""
        return self.has_ended and (prune or self.checkout_status != "released")

    @property
    def verification(self) -> Literal["verified", "unverified"] | None:
        """Whether the project's checks have passed on all of its changes.

        None for a workflow that commits nothing, or that has commands of its own for checks.
        """
        kinds = {node.type for node in self.workflow.walk()}
        if "checks" not in kinds and ("commit" not in kinds or "command" in kinds):
            return None
        passed = {str(output["changes"]) for output in self.passed_checks}
        made = {n.changes.id for n in self.nodes.values() if n.changes and n.changes.changes}
        return "verified" if passed and made <= passed else "unverified"

    @property
    def passed_checks(self) -> list[dict[str, Any]]:
        """The output of each checks node that has succeeded."""
        ids = {node.id for node in self.workflow.walk() if node.type == "checks"}
        passed = [n for n in self.nodes.values() if n.id in ids and n.status == "succeeded"]
        return [node.output for node in passed if isinstance(node.output, dict)]

    def attempts(self) -> Iterator[tuple[str, AttemptState]]:
        """Every attempt, with its node's key."""
        return ((key, attempt) for key, node in self.nodes.items() for attempt in node.attempts)

    @property
    def usage(self) -> Usage:
        return sum((attempt.usage for _, attempt in self.attempts()), Usage())

    @property
    def usage_by_node(self) -> dict[str, Usage]:
        """Usage by node id. A step of a foreach has that of all its items."""
        return self._usage_by(lambda key, _: self.nodes[key].id)

    @property
    def usage_by_provider(self) -> dict[str, Usage]:
        return self._usage_by(lambda _, attempt: attempt.provider or "")

    def _usage_by(self, group: Callable[[str, AttemptState], str]) -> dict[str, Usage]:
        totals: dict[str, Usage] = {}
        for key, attempt in self.attempts():
            if attempt.provider:
                name = group(key, attempt)
                totals[name] = totals.get(name, Usage()) + attempt.usage
        return totals


def nodes_ahead(workflow: Workflow, nodes: Mapping[str, NodeState]) -> list[Node]:
    """The nodes that have yet to run, or all of them if a rejection can still send work back."""
    ahead = [node for node in workflow.nodes if not (node.id in nodes and nodes[node.id].is_done)]
    left = list(workflow.model_copy(update={"nodes": ahead}).walk())
    if any(getattr(node, "retry", Retry()).from_ for node in left):
        return list(workflow.walk())
    return left


def agents_ahead(workflow: Workflow, nodes: Mapping[str, NodeState]) -> list[AgentNode]:
    return [node for node in nodes_ahead(workflow, nodes) if isinstance(node, AgentNode)]


def step_key(foreach: str, index: int, step: str) -> str:
    return f"{foreach}.{index}.{step}"
