"""A node at its place in a run, and the ways in which an attempt at it can end."""

from __future__ import annotations

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from pydantic import JsonValue

from harness.core.errors import HarnessError

from .active_run import ActiveRun
from .definition.spec import BRANCH, AgentNode, ChecksNode, CommitNode, ForeachNode, Node
from .git import ChangeSet
from .state import AttemptState, NodeState, RunState, step_key
from .substitution import Scope, substitute_text


@dataclass(frozen=True)
class Succeeded:
    """The node did its job. `changes` are those of an agent that writes."""

    output: JsonValue = None
    changes: ChangeSet | None = None


@dataclass(frozen=True)
class WorkRejected:
    """The node did its job, and found the work wanting."""

    feedback: str
    output: JsonValue = None


@dataclass(frozen=True)
class NodeFailed:
    """The node could not do its job."""

    reason: str
    final: bool = False
    """Another attempt could not do better."""


@dataclass(frozen=True)
class RunCancelled:
    """The node ends the whole run as cancelled."""

    reason: str


@dataclass(frozen=True)
class Stopped:
    """Nothing is left to store: the run parked or ended, or the work was sent back."""


Ending = Succeeded | WorkRejected | NodeFailed | RunCancelled | Stopped


class TimeLimitError(HarnessError):
    """An attempt was stopped at its node's timeout."""


@dataclass(frozen=True)
class ForeachItem:
    """One item of a foreach node's list."""

    foreach: ForeachNode
    index: int
    value: JsonValue = None
    count: int = 0
    """Of the whole list."""

    def described(self) -> dict[str, JsonValue]:
        """The item's number and a title, for an event. The title is its name or its first text."""
        fields = self.value if isinstance(self.value, dict) else {"title": self.value}
        texts = (fields.get("title"), fields.get("name"), *fields.values())
        title = next((x for x in texts if x and isinstance(x, str)), json.dumps(self.value))
        return {"number": self.index + 1, "count": self.count, "title": title[:200]}

    def key_of(self, id: str) -> str:
        is_step = any(step.id == id for step in self.foreach.steps)
        return step_key(self.foreach.id, self.index, id) if is_step else id


@dataclass(frozen=True)
class Visit:
    """A node at its place in a run, with the means to read and change its state."""

    run: ActiveRun
    node: Node
    item: ForeachItem | None = None

    @classmethod
    def at(cls, run: ActiveRun, key: str) -> Visit:
        """The visit with that key. It lacks an item's value, so it can't substitute templates."""
        nodes = {node.id: node for node in run.state.workflow.walk()}
        *outer, id = key.split(".")
        if outer and isinstance(foreach := nodes[outer[0]], ForeachNode):
            return cls(run, nodes[id], ForeachItem(foreach, int(outer[1])))
        return cls(run, nodes[id])

    @property
    def key(self) -> str:
        return self.item.key_of(self.node.id) if self.item else self.node.id

    @property
    def state(self) -> NodeState:
        return self.run.state.nodes.get(self.key) or NodeState(id=self.node.id)

    @property
    def attempt(self) -> AttemptState:
        return self.state.attempts[-1]

    @property
    def failure_before(self) -> str | None:
        """Why the attempt before this one failed, if it did."""
        before = self.state.attempts[-2:-1]
        return before[0].reason if before and before[0].status == "failed" else None

    @property
    def writer(self) -> Visit | None:
        """The node whose ChangeSet this one checks, validates or commits."""
        match self.node:
            case AgentNode(validates=str(id)) | ChecksNode(changes=id) | CommitNode(changes=id) if (
                id != BRANCH
            ):
                return self.to(id)
        return None

    @property
    def scope(self) -> Scope:
        state, checkout = self.run.state, self.run.state.checkout
        keys = {n.id: self.item.key_of(n.id) if self.item else n.id for n in state.workflow.walk()}
        reached = {id: state.nodes[key] for id, key in keys.items() if key in state.nodes}
        return {
            "inputs": state.inputs,
            "run": {
                "slug": state.slug,
                "branch": checkout.branch,
                "base": checkout.start,
                "verification": state.verification,
            },
            "nodes": {id: {"status": n.status, "output": n.output} for id, n in reached.items()},
            **({"item": self.item.value, "index": self.item.index} if self.item else {}),
        }

    def to(self, id: str) -> Visit:
        """The visit of the node with that id, within the same item if it is a step."""
        return Visit.at(self.run, self.item.key_of(id) if self.item else id)

    def text(self, template: str) -> str:
        return substitute_text(template, self.scope)

    def with_node(self, state: RunState, **changes: Any) -> RunState:
        node = state.nodes.get(self.key) or self.state
        return state.but(nodes={**state.nodes, self.key: node.but(**changes)})

    def with_attempt(self, state: RunState, **changes: Any) -> RunState:
        *earlier, last = state.nodes[self.key].attempts
        return self.with_node(state, attempts=(*earlier, last.but(**changes)))

    async def store_attempt(self, **changes: Any) -> None:
        await self.run.store(self.with_attempt(self.run.state, **changes))

    async def record(self, type: str, state: RunState, **details: Any) -> None:
        attempt = len(state.nodes[self.key].attempts) or None
        await self.run.record(type, state, node=self.key, attempt=attempt, **details)


@asynccontextmanager
async def time_limit(milliseconds: int) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(milliseconds / 1000):
            yield
    except TimeoutError:
        raise TimeLimitError(f"It was stopped at its timeout of {milliseconds:,} ms.") from None
