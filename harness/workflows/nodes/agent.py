"""An agent's attempt: one stored session, between two checks of the files."""

from __future__ import annotations

import json

from harness.core.errors import HarnessError
from harness.workflows import git
from harness.workflows.active_run import blocking
from harness.workflows.agent_writes import reject_ignored_work
from harness.workflows.definition.spec import BRANCH, AgentNode
from harness.workflows.git.differences import named, scan
from harness.workflows.providers import AgentResult, Attempt, reported_usage
from harness.workflows.substitution import rejection
from harness.workflows.visit import Ending, Succeeded, Visit, WorkRejected, time_limit

from .confirm_check import PROPOSE, is_to_propose, with_check

_CHECKS = "The runtime runs these checks itself, and commits no change that fails one:"


async def perform(node: AgentNode, visit: Visit) -> Ending:
    checkout = visit.run.state.checkout
    held = await _what_must_not_change(node, visit)
    if held:
        await blocking(git.verify, checkout, held)
    result = await _ask(node, visit, await _attempt_for(node, visit, held))
    if held:
        await blocking(git.verify, checkout, held)
    output = result.text if node.output is None else result.output
    if feedback := rejection(node.guards, {**visit.scope, "output": output}):
        return WorkRejected(feedback, output)
    return Succeeded(output, None if held else await _capture(visit))


async def _what_must_not_change(node: AgentNode, visit: Visit) -> git.ChangeSet | None:
    """The files that a read-only agent must leave as they are. None for an agent that writes.

    For a validator they are the ChangeSet under review. For any other reader they are the files as
    its attempt first found them.
    """
    state = visit.run.state
    assert state.baseline
    if node.access == "write":
        return None
    if visit.writer:
        return visit.writer.state.changes
    if node.validates == BRANCH:
        return git.ChangeSet(baseline=state.baseline, changes=())
    if "found" not in visit.attempt.notes:
        found = named(await blocking(scan, state.checkout.path, state.baseline.head))
        await visit.store_attempt(notes={"found": found})
    as_found = {"head": state.baseline.head, "uncommitted": visit.attempt.notes["found"]}
    return git.ChangeSet(baseline=git.Baseline.model_validate(as_found), changes=())


async def _attempt_for(node: AgentNode, visit: Visit, held: git.ChangeSet | None) -> Attempt:
    run, checkout = visit.run, visit.run.state.checkout
    session_id = f"{visit.key}-{visit.attempt.number}"
    parts = [visit.text(node.prompt).rstrip()]
    scratch = None
    if node.validates and held:
        scratch = run.folder.path / "scratch" / session_id
        paths = held.paths if visit.writer else await blocking(git.committed_paths, checkout)
        listed = json.dumps(paths, indent=0, ensure_ascii=False)
        parts += [f"The changed paths:\n{listed}", f"Your scratch folder: {scratch}"]
    schema = node.output
    if is_to_propose(node, run.state):
        schema = with_check(schema)
        parts.append(PROPOSE)
    elif commands := run.state.checks.commands:
        parts.append("\n".join([_CHECKS, *commands]))
    if feedback := visit.state.feedback:
        parts.append(f"The last attempt was rejected. Put this right:\n{feedback}")
    if failure := visit.failure_before:
        parts.append(f"The last attempt failed:\n{failure}")
    return Attempt(
        prompt="\n\n".join(parts),
        folder=checkout.path,
        project=checkout.root,
        store=run.folder.sessions,
        session_id=session_id,
        access=node.access,
        scratch=scratch,
        schema=schema,
        model=node.model,
    )


async def _ask(node: AgentNode, visit: Visit, attempt: Attempt) -> AgentResult:
    run, workflow = visit.run, visit.run.state.workflow
    name = workflow.provider_of(node)
    assert run.provider_named
    provider = run.provider_named(name)
    await visit.store_attempt(provider=name, session_id=attempt.session_id)
    try:
        async with time_limit(workflow.timeout_of(node)):
            result = await provider.run(attempt)
    except HarnessError:
        if attempt.session_id in run.folder.sessions:  # A failed attempt was paid for too.
            session = await blocking(run.folder.sessions.load, attempt.session_id)
            await visit.store_attempt(usage=reported_usage(session))
        raise
    await visit.store_attempt(usage=result.usage)
    return result


async def _capture(visit: Visit) -> git.ChangeSet:
    state = visit.run.state
    assert state.baseline
    allow_paths = state.workflow.workspace.allow_paths
    changes = await blocking(git.capture, state.checkout, state.baseline, allow_paths=allow_paths)
    await reject_ignored_work(visit)
    allowed = [finding.model_dump(mode="json") for finding in changes.allowed]
    data = {"changes": changes.id, "paths": changes.paths, "allowed": allowed}
    await visit.record("changes_captured", state, data=data)
    return changes
