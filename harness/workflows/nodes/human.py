"""A question for a person. It is stored with its deadline, so any process can settle it."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from datetime import timedelta

from pydantic import JsonValue

from harness.core.errors import ConfigError
from harness.core.threads import call_function
from harness.workflows import git
from harness.workflows.active_run import ActiveRun, blocking
from harness.workflows.definition.gates import NO, YES, is_gate, yes_or_no
from harness.workflows.definition.spec import HumanNode
from harness.workflows.endings import closed, failed, sent_back
from harness.workflows.state import Question, RunState, now
from harness.workflows.visit import Ending, Stopped, Succeeded, Visit

MAX_DIFF_CHARS = 200_000


async def perform(node: HumanNode, visit: Visit) -> Ending:
    run = visit.run
    if not visit.attempt.notes and not run.state.question:
        asked = Question(
            node=visit.key,
            text=visit.text(node.question),
            choices=_choices(visit, node.choices),
            expires_at=now() + timedelta(milliseconds=node.timeout),
            fallback=node.fallback,
            diff=await blocking(_uncommitted_diff, run.state),
        )
        await visit.record("question_asked", run.state.but(question=asked), text=asked.text)
    if run.state.question:
        await _ask(visit, run.state.question.but(choices=_choices(visit, node.choices)))
        await settle_if_expired(run)
    if output := visit.attempt.notes:
        if _at_gate(visit) and yes_or_no(output["answer"]) != YES:
            return await _decline(visit)
        return Succeeded(output)
    if run.state.question:
        state = visit.with_node(visit.with_attempt(run.state, status="waiting"), status="waiting")
        await run.store(state.but(status="parked"))
    return Stopped()


async def take_answer(run: ActiveRun, question: Question, answer: JsonValue) -> None:
    """Stores the answer. Raises ConfigError, and changes nothing, if the question rules it out."""
    answer = _allowed(answer, _choices(Visit.at(run, question.node), question.choices))
    await _settle(run, question, "question_answered", {"answer": answer, "expired": False})


async def settle_if_expired(run: ActiveRun) -> None:
    """Takes the fallback, or fails the run and gives up its worktree."""
    if not (question := run.state.question) or now() < question.expires_at:
        return
    if question.fallback is not None:
        output: dict[str, JsonValue] = {"answer": question.fallback, "expired": True}
        await _settle(run, question, "question_expired", output)
    else:
        await _fail(run, question)


def _uncommitted_diff(state: RunState) -> str:
    """Of the ChangeSet that the files still match, which is the only one that can be committed."""
    for changes in (node.changes for node in reversed(state.nodes.values())):
        if changes and changes.changes and changes.baseline == state.baseline:
            with suppress(git.GitError):
                diff = git.diff_of(state.checkout, changes)
                rest = f"\n\\ The rest is cut. The files are in {state.checkout.path}"
                return diff if len(diff) <= MAX_DIFF_CHARS else diff[:MAX_DIFF_CHARS] + rest
    return ""


async def _decline(visit: Visit) -> Stopped:
    output = visit.attempt.notes
    reason = "No answer came, and the fallback is no." if output["expired"] else "The answer is no."
    state = visit.with_node(closed(visit, "rejected", reason), status="failed", output=output)
    state = state.but(
        status="cancelled", reason=f"{visit.key}: {reason}", checkout_status="releasing"
    )
    await visit.record("attempt_rejected", state, text=reason)
    return Stopped()


async def _fail(run: ActiveRun, question: Question) -> None:
    visit = Visit.at(run, question.node)
    reason = f"Nobody answered by {question.expires_at:%Y-%m-%d %H:%M:%S} UTC."
    state = closed(visit, "failed", reason).but(question=None, checkout_status="releasing")
    if state.checkout.isolation == "worktree":  # What is not committed goes with it.
        for key, node in run.state.nodes.items():
            if node.changes and node.changes.changes and node.changes.baseline == state.baseline:
                state = sent_back(Visit.at(run, key), state, None)
    if visit.item:
        loop = visit.to(visit.item.foreach.id)
        state = loop.with_attempt(state, status="failed", reason=reason, ended_at=now())
        state = loop.with_node(state, status="failed")
    await visit.record("question_expired", failed(visit, state, reason), text=reason)


async def _ask(visit: Visit, question: Question) -> None:
    if not visit.run.ask:
        return
    try:
        async with asyncio.timeout((question.expires_at - now()).total_seconds()):
            answer = await call_function(visit.run.ask, question)
    except TimeoutError:
        # The loop's clock is not the wall's, and may be a moment ahead of it.
        await visit.run.store(visit.run.state.but(question=question.but(expires_at=now())))
        return
    if answer is not None and now() < question.expires_at:
        try:
            await take_answer(visit.run, question, answer)
        except ConfigError as error:
            await visit.record("answer_refused", visit.run.state, text=str(error))


async def _settle(
    run: ActiveRun, question: Question, event: str, output: dict[str, JsonValue]
) -> None:
    visit = Visit.at(run, question.node)
    status = "running" if run.state.status == "running" else "ready"
    state = visit.with_attempt(run.state, notes=output).but(question=None, status=status)
    await visit.record(event, state, data=output)


def _at_gate(visit: Visit) -> bool:
    """Whether the question is a gate. Other kinds of node ask here too, and read the answer."""
    return isinstance(visit.node, HumanNode) and is_gate(visit.node, visit.run.state.workflow)


def _choices(visit: Visit, own: tuple[str, ...]) -> tuple[str, ...]:
    return (YES, NO) if _at_gate(visit) else own


def _allowed(answer: JsonValue, choices: tuple[str, ...]) -> JsonValue:
    if not choices or answer in choices:
        return answer
    for choice in choices:
        if choice.casefold() in (str(answer).strip().casefold(), yes_or_no(answer)):
            return choice
    raise ConfigError(f"{answer!r:.200} is not a choice. Answer one of: {', '.join(choices)}.")
