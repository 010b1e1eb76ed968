"""How a run changes when an attempt ends. Each change is one write, so a kill can't split it."""

from __future__ import annotations

from graphlib import TopologicalSorter

from .definition.spec import Retry
from .state import AttemptStatus, RunState, now
from .visit import Ending, NodeFailed, RunCancelled, Succeeded, Visit, WorkRejected


async def end_attempt(visit: Visit, ending: Ending) -> None:
    retry: Retry = getattr(visit.node, "retry", Retry())
    match ending:
        case Succeeded(output, changes):
            state = closed(visit, "succeeded")
            state = visit.with_node(
                state, status="succeeded", output=output, changes=changes, feedback=None
            )
            await visit.record("attempt_succeeded", state)
        case WorkRejected(feedback, output):
            state = visit.with_node(closed(visit, "rejected", feedback), output=output)
            state = sent_back(visit.to(retry.from_) if retry.from_ else visit, state, feedback)
            state = _count_attempt(visit, state, retry.max_attempts, feedback)
            await visit.record("attempt_rejected", state, text=feedback)
        case NodeFailed(reason, final):
            allowed = 0 if final else retry.max_attempts
            state = _count_attempt(visit, closed(visit, "failed", reason), allowed, reason)
            await visit.record("attempt_failed", state, text=reason)
        case RunCancelled(reason):
            state = visit.with_node(closed(visit, "succeeded"), status="succeeded")
            state = state.but(status="cancelled", reason=reason, checkout_status="releasing")
            await visit.record("attempt_succeeded", state)


def closed(visit: Visit, status: AttemptStatus, reason: str | None = None) -> RunState:
    """The run's state with the node's current attempt ended."""
    return visit.with_attempt(visit.run.state, status=status, reason=reason, ended_at=now())


def failed(visit: Visit, state: RunState, reason: str) -> RunState:
    """Fails the run at this node, which gets all its attempts again if the run is resumed."""
    state = visit.with_node(state, status="failed", spent=0)
    return state.but(status="failed", reason=f"{visit.key}: {reason}")


def sent_back(target: Visit, state: RunState, feedback: str | None) -> RunState:
    """Marks the target to run again, and all that depends on it, whose verdicts are now stale."""
    stale = _dependents_of(target)
    nodes = {
        key: node.but(status="pending") if {key, key.partition(".")[0]} & stale else node
        for key, node in state.nodes.items()
    }
    return target.with_node(state.but(nodes=nodes), feedback=feedback)


def _count_attempt(visit: Visit, state: RunState, allowed: int, reason: str) -> RunState:
    """Counts a failed or rejected attempt, and fails the run if it was the last one allowed."""
    if (spent := visit.state.spent + 1) >= allowed:
        return failed(visit, state, reason)
    return visit.with_node(state, status="pending", spent=spent)


def _dependents_of(target: Visit) -> set[str]:
    if item := target.item:
        steps = [step.id for step in item.foreach.steps]
        return {item.key_of(id) for id in steps[steps.index(target.node.id) :]}
    needs = {node.id: node.depends_on for node in target.run.state.workflow.nodes}
    found = {target.key}
    for id in TopologicalSorter(needs).static_order():
        if found.intersection(needs[id]):
            found.add(id)
    return found
