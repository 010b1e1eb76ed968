"""The loop of a run: one ready node at a time, with each step stored before the next."""

from __future__ import annotations

from collections.abc import Sequence

from harness.core.errors import ConfigError, HarnessError

from .active_run import ActiveRun
from .definition.spec import ChecksNode, ConfirmCheckNode
from .endings import closed, end_attempt, sent_back
from .git import ChangesDriftedError, ChangesRejectedError, HeadMovedError
from .nodes import perform
from .run_folder import RunError
from .state import AttemptState, RunState
from .substitution import holds
from .visit import Ending, NodeFailed, Stopped, Visit

_NOT_RETRIED = (ConfigError, ChangesDriftedError, HeadMovedError)


async def run_until_stopped(run: ActiveRun) -> RunState:
    """Runs nodes until the run parks or ends."""
    await run_nodes([Visit(run, node) for node in run.state.workflow.nodes])
    if run.state.status == "running":
        await run.record(
            "run_succeeded", run.state.but(status="succeeded", checkout_status="releasing")
        )
    else:
        await run.record(f"run_{run.state.status}", run.state, text=run.state.reason or "")
    await run.release_checkout()
    return run.state


async def run_nodes(visits: Sequence[Visit]) -> None:
    while visit := next(filter(_is_ready, visits), None):
        if _is_skipped(visit):
            skipped = visit.with_node(visit.run.state, status="skipped", output=None, changes=None)
            await visit.record("node_skipped", skipped)
        else:
            await _begin_attempt(visit)
            await end_attempt(visit, await _attempt(visit))


def _is_ready(visit: Visit) -> bool:
    if visit.run.state.status != "running" or visit.state.is_done:
        return False
    return bool(visit.item) or all(visit.to(id).state.is_done for id in visit.node.depends_on)


def _is_skipped(visit: Visit) -> bool:
    if visit.writer and visit.writer.state.status == "skipped":
        return True
    checks = visit.run.state.checks
    if isinstance(visit.node, ChecksNode) and checks.waived:
        return True
    # A question that was asked is closed by its node.
    if isinstance(visit.node, ConfirmCheckNode) and checks.is_decided and not visit.state.attempts:
        return True
    return not all(holds(condition, visit.scope) for condition in visit.node.when)


async def _begin_attempt(visit: Visit) -> None:
    """Starts an attempt, or resumes one that a kill or a question left open, at no cost."""
    state, attempts = visit.run.state, visit.state.attempts
    data = {"item": visit.item.described()} if visit.item else {}
    if visit.state.status in ("running", "waiting"):
        state = visit.with_node(visit.with_attempt(state, status="running"), status="running")
        await visit.record("attempt_resumed", state, data=data)
    else:
        attempts = (*attempts, AttemptState(number=len(attempts) + 1))
        state = visit.with_node(state, status="running", attempts=attempts)
        await visit.record("attempt_started", state, data=data)


async def _attempt(visit: Visit) -> Ending:
    try:
        return await perform(visit, run_nodes)
    except RunError:
        raise  # The run can't be stored, so neither can this.
    except (HarnessError, OSError) as error:
        about_files = isinstance(error, ChangesDriftedError | ChangesRejectedError)
        if about_files and (writer := visit.writer) and _was_resumed_after_failing(visit):
            # The files were not put back, so they are to be implemented and validated again.
            state = sent_back(writer, closed(visit, "rejected", str(error)), str(error))
            state = visit.with_node(state, status="pending")
            await visit.record("attempt_rejected", state, text=str(error))
            return Stopped()
        return NodeFailed(str(error), final=isinstance(error, _NOT_RETRIED))


def _was_resumed_after_failing(visit: Visit) -> bool:
    return visit.failure_before is not None and not visit.state.spent
