"""Runs its steps for each item. Every step has a state of its own, so a resume repeats none."""

from collections.abc import Awaitable, Callable, Sequence

from pydantic import JsonValue

from harness.workflows.definition.spec import ForeachNode
from harness.workflows.endings import closed
from harness.workflows.substitution import substitute
from harness.workflows.visit import Ending, ForeachItem, NodeFailed, Stopped, Succeeded, Visit

RunNodes = Callable[[Sequence[Visit]], Awaitable[None]]


async def perform(node: ForeachNode, visit: Visit, run_nodes: RunNodes) -> Ending:
    items = substitute(node.items, visit.scope)
    if items is None:  # The output of a skipped node.
        items = []
    if not isinstance(items, list):
        return NodeFailed(f"Its items must be a list, and are {items!r:.200}.")
    if len(items) > node.max_items:
        return NodeFailed(f"It has {len(items):,} items, and max_items is {node.max_items}.")
    outputs: list[JsonValue] = []
    for index, value in enumerate(items):
        item = ForeachItem(node, index, value, len(items))
        steps = [Visit(visit.run, step, item) for step in node.steps]
        await run_nodes(steps)
        if visit.run.state.status != "running":
            return await _stop_with_the_run(visit)
        outputs.append({step.node.id: step.state.output for step in steps})
    return Succeeded(outputs)


async def _stop_with_the_run(visit: Visit) -> Stopped:
    state = visit.run.state
    if state.status == "parked":
        state = visit.with_node(visit.with_attempt(state, status="waiting"), status="waiting")
    elif state.status == "failed":
        state = visit.with_node(closed(visit, "failed", state.reason), status="failed")
    else:
        state = visit.with_node(closed(visit, "interrupted", state.reason), status="skipped")
    await visit.run.store(state)
    return Stopped()
