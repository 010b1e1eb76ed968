"""A run as the viewer's JSON: its graph unrolled, in the order in which the nodes run."""

from __future__ import annotations

import json
import shlex
from collections.abc import Iterator
from dataclasses import asdict
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from harness.core.records import well_formed
from harness.core.usage import Usage
from harness.workflows.definition.graph import running_order
from harness.workflows.definition.spec import ForeachNode, Node
from harness.workflows.run_folder import RunFolder
from harness.workflows.state import AttemptState, NodeState, Question, RunState, now
from harness.workflows.visit import ForeachItem

Json = dict[str, Any]

_MAX_TEXT = 10_000


def summary_of(id: str, root: Path, run: RunState) -> Json:
    return {
        "id": id,
        "slug": run.slug,
        "repository": well_formed(str(root)),
        "workflow": run.workflow.name,
        "task": _clipped(run.task),
        "status": run.status,
        "verification": run.verification if run.status == "succeeded" else None,
        "created_at": run.created_at,
    }


def detail_of(id: str, folder: RunFolder, run: RunState) -> Json:
    root, places, trusted = folder.root, list(_places(run)), folder.is_trusted()
    resumable = run.status in ("interrupted", "ready", "failed") or _has_expired(run.question)
    resume = _command(root, "resume", run.slug, *run.secret_flags)
    is_stuck = not trusted and (resumable or run.status == "parked")
    return summary_of(id, root, run) | {
        "usage": _usage(run.usage),
        "reason": _clipped(run.reason or ""),
        "branch": run.checkout.branch,
        "pull_request": run.pull_request and run.pull_request.url,
        "question": run.question and _question(root, run, run.question, trusted),
        "resume": resume if resumable and trusted else None,
        "obstacle": folder.why_untrusted if is_stuck else None,
        "nodes": [_node(run, node, item) for node, item in places],
        "edges": [edge for node, item in places for edge in _edges(node, item)],
    }


def _places(run: RunState) -> Iterator[tuple[Node, ForeachItem | None]]:
    """A foreach is followed by its steps for each item reached, or before that for its first."""
    for node in running_order(run.workflow):
        yield node, None
        if isinstance(node, ForeachNode):
            yield from ((step, item) for item in _items(run, node) for step in node.steps)


def _items(run: RunState, node: ForeachNode) -> Iterator[ForeachItem]:
    items = (ForeachItem(node, index) for index in count())
    return takewhile(
        lambda item: not item.index or _key(node.steps[0].id, item) in run.nodes, items
    )


def _key(id: str, item: ForeachItem | None) -> str:
    return item.key_of(id) if item else id


def _node(run: RunState, node: Node, item: ForeachItem | None) -> Json:
    state = run.nodes.get(key := _key(node.id, item)) or NodeState(id=node.id)
    return {
        "key": key,
        "id": node.id,
        "type": node.type,
        "description": _clipped(node.description),
        "foreach": item and item.foreach.id,
        "item": item and item.index,
        "status": _status(run, state.status),
        "output": _clipped(_as_text(node, state.output)),
        "attempts": [_attempt(run, attempt) for attempt in state.attempts],
    }


def _as_text(node: Node, output: object) -> str:
    match node.type, output:
        case _, None | str():
            return str(output or "")
        case "command", {"exit_code": code, "stdout": str(stdout), "stderr": str(stderr)}:
            errors = stderr and f"Standard error:\n{stderr.rstrip()}"
            return "\n\n".join(filter(None, [stdout.rstrip(), errors, f"Exit code {code}"]))
        case "checks", {"commands": list(commands)}:
            return "\n".join(f"Passed: {command}" for command in commands)
    return json.dumps(output, indent=2, ensure_ascii=False)


def _attempt(run: RunState, attempt: AttemptState) -> Json:
    return attempt.model_dump(exclude={"notes", "usage"}) | {
        "status": _status(run, attempt.status),
        "reason": _clipped(attempt.reason or ""),
        "usage": _usage(attempt.usage),
    }


def _status(run: RunState, status: str) -> str:
    return "interrupted" if (status, run.status) == ("running", "interrupted") else status


def _edges(node: Node, item: ForeachItem | None) -> Iterator[Json]:
    key = _key(node.id, item)
    for source in [_step_before(node, item)] if item else node.depends_on:
        yield {"from": source, "to": key, "kind": "then"}
    if (retry := getattr(node, "retry", None)) and retry.from_:
        yield {"from": key, "to": _key(retry.from_, item), "kind": "retry"}


def _step_before(step: Node, item: ForeachItem) -> str:
    ids = [each.id for each in item.foreach.steps]
    if at := ids.index(step.id):
        return item.key_of(ids[at - 1])
    return (
        ForeachItem(item.foreach, item.index - 1).key_of(ids[-1]) if item.index else item.foreach.id
    )


def _question(root: Path, run: RunState, question: Question, trusted: bool) -> Json:
    """A question with the command for each answer, if the run is parked and can take one."""
    expired = _has_expired(question)
    takes_answer = run.status == "parked" and trusted and not expired
    answers = (question.choices or ["YOUR ANSWER"]) if takes_answer else []
    return {
        "node": question.node,
        "text": _clipped(question.text),
        "diff": well_formed(question.diff),
        "expires_at": question.expires_at,
        "expired": expired,
        "commands": [_answering(root, run, each) for each in answers],
    }


def _has_expired(question: Question | None) -> bool:
    return question is not None and question.expires_at <= now()


def _answering(root: Path, run: RunState, answer: str) -> str:
    end_of_flags = ["--"] if answer.startswith("-") else []
    return _command(root, "answer", run.slug, *run.secret_flags, *end_of_flags, answer)


def _command(root: Path, *words: str) -> str:
    return well_formed(f"cd {shlex.quote(str(root))} && harness flow {shlex.join(words)}")


def _usage(usage: Usage) -> Json:
    return {name: value for name, value in asdict(usage).items() if name != "unknown"}


def _clipped(text: str) -> str:
    rest = len(text) - _MAX_TEXT
    return well_formed(text if rest <= 0 else f"{text[:_MAX_TEXT]}… and {rest:,} more characters")
