"""Runs the project's checks on a ChangeSet. Their exit codes decide, and no model has a say."""

from harness.workflows import git
from harness.workflows.active_run import blocking
from harness.workflows.definition.spec import ChecksNode
from harness.workflows.verification import OPT_OUT, run_checks
from harness.workflows.visit import Ending, NodeFailed, Succeeded, Visit, WorkRejected


async def perform(node: ChecksNode, visit: Visit) -> Ending:
    state, changes = visit.run.state, visit.to(node.changes).state.changes
    assert changes
    if not (commands := state.checks.commands):
        return NodeFailed(f"The run has no checks. Resume it with --check. {OPT_OUT}", final=True)
    await blocking(git.verify, state.checkout, changes)
    failures = await run_checks(visit.run, commands, state.workflow.timeout_of(node), changes.paths)
    await blocking(git.verify, state.checkout, changes)
    if failures:
        return WorkRejected("\n\n".join(map(str, failures)))
    return Succeeded({"commands": [*commands], "changes": changes.id})
