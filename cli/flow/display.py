"""The words and layout of `harness flow`. Callers print them through `Printer`."""

from __future__ import annotations

import json
import shlex
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from textwrap import indent
from typing import Any

from harness import Usage
from harness.workflows import AttemptState, Question, RunEvent, RunFolder, RunState

from ..sessions.display import age, table_lines
from ..terminal import counted, one_line
from ..wording import program, without_python

WITHOUT_SHELL = (
    "Agents can't run the project's programs themselves. To allow it, add "
    "--sandbox bubblewrap (or docker), or --allow-unsafe-shell."
)
_EXCERPT_LINES = 12


def outcome(state: RunState) -> Iterator[str]:
    """The lines that say how the run stands, and what it has left behind."""
    verb = "" if state.status in ("succeeded", "failed") else "is "
    verification = state.verification if state.status == "succeeded" else None
    ending = ", unverified: the project's checks were not run" * (verification == "unverified")
    yield f'Run "{state.slug}" {verb}{state.status}{ending}.'
    if verification == "verified":
        for command in state.passed_checks[-1]["commands"]:
            yield f"Check passed: {one_line(command, 200)}"
    if state.reason:
        yield indent(excerpt(state.reason), "  ")
    checkout = state.checkout
    if state.baseline and state.baseline.head != checkout.start:
        made = f"{checkout.start:.12}..{state.baseline.head:.12}"
        yield f"Commits: {made} on {checkout.branch or 'HEAD'}"
    if checkout.left_out:
        yield left_out(checkout.left_out)
    if state.pull_request:
        yield f"Pull request: {state.pull_request.url}"
    if checkout.isolation == "worktree" and state.checkout_status == "open":
        yield f"Worktree: {checkout.path}"
    if checkout.aside.exists():
        yield f"Copies of files that no commit holds: {checkout.aside}"
    if state.usage.total_tokens:
        yield f"Usage: {_usage(state.usage)}"
    if state.question:
        yield from question_lines(state.question)


def left_out(commits: int) -> str:
    return (
        f"The run leaves out {counted(commits, 'commit')} that you have not pushed, "
        "since a pull request would publish that work."
    )


def next_step(state: RunState) -> Iterator[str]:
    """The command that carries the run on, if there is one."""
    flags = state.secret_flags
    if state.status == "parked":
        yield f"Answer with: {_command('flow', 'answer', state.slug, 'ANSWER', *flags)}"
    elif state.status in ("interrupted", "ready", "failed"):
        yield f"Carry it on with: {_command('flow', 'resume', state.slug, *flags)}"


def flag_words(flags: Mapping[str, object]) -> list[str]:
    """The flags as they are typed, with a placeholder for a secret."""
    words = []
    for name, value in flags.items():
        shown = name.rpartition("_")[2].upper() if value is None else str(value)
        words += [f"--{name.replace('_', '-')}", *([] if value is True else [shown])]
    return words


def question_lines(question: Question) -> Iterator[str]:
    yield f"{question.node} asks: {indent(question.text, '  ').strip()}"
    if question.choices:
        yield f"Choices: {', '.join(question.choices)}"
    then = "the run fails" if question.fallback is None else f"it is {_value(question.fallback)}"
    yield f"With no answer by {question.expires_at.astimezone():%Y-%m-%d %H:%M:%S}, {then}."


def listing(runs: Sequence[tuple[Path, RunState]]) -> list[str]:
    rows = [
        (s.slug, age(s.created_at), _status(s), s.workflow.name, str(root), one_line(s.task, 50))
        for root, s in runs
    ]
    return _table(("SLUG", "AGE", "STATUS", "WORKFLOW", "REPOSITORY", "TASK"), rows)


def details(folder: RunFolder, state: RunState, events: Sequence[RunEvent] | None) -> Iterator[str]:
    yield from outcome(state)
    yield f"Workflow: {state.workflow.name}, started {state.created_at.astimezone():%Y-%m-%d %H:%M}"
    if state.task:
        yield f"Task: {one_line(state.task, 300)}"
    for name, used in state.connections.items():
        yield f"Provider {name}: {used}"
    if state.flags:
        yield f"Flags: {shlex.join(flag_words(state.flags))}"
    yield ""
    yield from _table(("NODE", "ATTEMPT", "STATUS", "TIME", "USAGE", "NOTE"), [*_attempts(state)])
    yield from _totals("NODE", state.usage_by_node)
    yield from _totals("PROVIDER", state.usage_by_provider)
    if events:
        yield ""
        yield from _table(("AT", "EVENT", "NODE", "DETAILS"), [*map(_event, events)])
    yield ""
    if ids := [attempt.session_id for _, attempt in state.attempts() if attempt.session_id]:
        place = ("--session-dir", str(folder.sessions.dir))
        yield f"Read a transcript (NODE-ATTEMPT): {_command('sessions', 'show', ids[-1], *place)}"
    yield f"State and audit log: {folder.path}"
    yield from next_step(state) if folder.is_trusted() else [folder.why_untrusted]


def summary(root: Path, state: RunState) -> dict[str, Any]:
    kept = {"slug", "status", "reason", "created_at", "updated_at", "question", "pull_request"}
    return state.model_dump(mode="json", include=kept) | {
        "workflow": state.workflow.name,
        "verification": state.verification,
        "task": state.task,
        "repository": str(root),
        "branch": state.checkout.branch,
    }


def report(folder: RunFolder, state: RunState, events: Sequence[RunEvent] | None) -> dict[str, Any]:
    kept = {"inputs", "checkout", "checkout_status", "connections", "flags", "checks", "nodes"}
    usage = {
        "run": state.usage.to_json(),
        "by_node": {id: used.to_json() for id, used in state.usage_by_node.items()},
        "by_provider": {name: used.to_json() for name, used in state.usage_by_provider.items()},
    }
    return {
        **summary(folder.root, state),
        **state.model_dump(mode="json", include=kept),
        "usage": usage,
        **({} if events is None else {"events": [e.model_dump(mode="json") for e in events]}),
    }


def duration(time: timedelta) -> str:
    seconds = max(time.total_seconds(), 0)
    return f"{seconds:.1f}s" if seconds < 60 else str(timedelta(seconds=round(seconds)))


def excerpt(text: str) -> str:
    """Shortens a message to its first line, which says what failed, and its last, which say why."""
    lines = [x if len(x) <= 600 else f"{x[:600]}…" for x in without_python(text).splitlines()]
    if (hidden := len(lines) - _EXCERPT_LINES) > 1:
        lines[1 : hidden + 1] = [f"… {counted(hidden, 'line')} more in `harness flow show --json`"]
    return "\n".join(lines)


def _status(state: RunState) -> str:
    unverified = (state.status, state.verification) == ("succeeded", "unverified")
    return "succeeded, unverified" if unverified else state.status


def _attempts(state: RunState) -> Iterator[tuple[str, ...]]:
    for node in state.workflow.nodes:
        keys = [key for key in state.nodes if key.partition(".")[0] == node.id]
        for key in keys or [node.id]:
            found = state.nodes.get(key)
            if not found or not found.attempts:
                yield key, "", found.status if found else "pending"
            for attempt in found.attempts if found else ():
                yield key, *_attempt(attempt, state)


def _attempt(attempt: AttemptState, state: RunState) -> tuple[str, ...]:
    was_cut_off = attempt.status == "running" and state.status == "interrupted"
    answer = f"Answer: {_value(attempt.notes['answer'])}" if "answer" in attempt.notes else ""
    return (
        str(attempt.number),
        "interrupted" if was_cut_off else attempt.status,
        duration(attempt.ended_at - attempt.started_at) if attempt.ended_at else "",
        _usage(attempt.usage),
        one_line(attempt.reason or answer, 60),
    )


def _totals(heading: str, totals: Mapping[str, Usage]) -> list[str]:
    rows = [(name, _usage(used)) for name, used in totals.items() if used.total_tokens]
    return ["", *_table((heading, "TOTAL USAGE"), rows)] if rows else []


def _usage(usage: Usage) -> str:
    if not usage.total_tokens:
        return ""
    words = f"{'about ' * usage.estimated}{usage.input_tokens:,} in, {usage.output_tokens:,} out"
    if usage.cost is None:
        return words
    return f"{words}, {'at least ' * usage.cost_partial}${usage.cost:,.4f}"


def _event(event: RunEvent) -> tuple[str, ...]:
    said = one_line(event.text or (_value(event.data) if event.data else ""), 100)
    return f"{event.at.astimezone():%Y-%m-%d %H:%M:%S}", event.type, event.node or "", said


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    from rich.table import Table

    table = Table(*headings)
    for row in rows:
        table.add_row(*(one_line(cell, 400) for cell in row))
    return table_lines(table)


def _value(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _command(*words: str) -> str:
    return shlex.join([program(), *words])
