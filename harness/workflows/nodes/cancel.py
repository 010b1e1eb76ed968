"""Ends the run, with a reason."""

from harness.workflows.definition.spec import CancelNode
from harness.workflows.visit import Ending, RunCancelled, Visit


async def perform(node: CancelNode, visit: Visit) -> Ending:
    return RunCancelled(visit.text(node.reason))
