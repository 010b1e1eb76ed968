"""`harness flow`: its subcommands, and those of them that run nodes."""

from __future__ import annotations

import asyncio
import json
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..exits import Exit
from ..printer import Printer
from .options import ONE_RUN, checks_from, run_settings, running_options
from .records import check, clean, find_repository, ls, scan, show
from .trust import trust, trust_at_terminal

if TYPE_CHECKING:
    from harness.workflows import Runs, RunState

_EXITS = {"succeeded": Exit.DONE, "parked": Exit.AWAITING_APPROVAL}

_slug_option = click.option(
    "--slug", metavar="S", help="The run's name, and its branch's.  [default: made up]"
)


def _workflow_option(default: str) -> Callable[[Any], Any]:
    help = "A name in .harness/workflows/, your own folder or the bundled ones, or a file."
    return click.option(
        "--workflow", "-w", metavar="NAME|FILE", default=default, show_default=True, help=help
    )


@click.group(commands=[check, clean, ls, scan, show, trust])
def flow() -> None:
    """Take a request to a validated commit and a draft pull request.

    \b
      harness flow run "add JSON export" --check "pytest -q"
      harness flow run "add JSON export" --workflow feature-pr

    Exit codes: 0 succeeded, 1 failed or cancelled, 2 wrong usage, 3 parked, 130 interrupted.
    """


@flow.command()
@click.argument("task", nargs=-1)
@_workflow_option("feature-dev")
@_slug_option
@click.option(
    "--input",
    "inputs",
    metavar="NAME=VALUE",
    multiple=True,
    help="An input of the workflow. VALUE is JSON, or else text. Repeatable.",
)
@click.option(
    "--isolation",
    type=click.Choice(["worktree", "inline"], case_sensitive=False),
    help="Work on a branch of its own, or in this checkout.  [default: the workflow's]",
)
@click.option(
    "--allow-path",
    "allow_paths",
    metavar="PATTERN",
    multiple=True,
    help="Let these paths be committed although they would be rejected. Repeatable.",
)
@running_options
def run(task: tuple[str, ...], inputs: tuple[str, ...], **options: Any) -> None:
    """Start a workflow for TASK in this repository."""
    chosen = {name: options.pop(name) for name in ("workflow", "slug", "isolation", "allow_paths")}
    given = dict(map(_input, inputs))
    _run_and_exit(lambda runs: runs.start(_text(task), inputs=given, **chosen), Path(), **options)


@flow.command("pr-fix")
@click.argument("number", type=click.IntRange(min=1))
@click.argument("task", nargs=-1)
@_workflow_option("review-fix")
@_slug_option
@running_options
def pr_fix(number: int, task: tuple[str, ...], **options: Any) -> None:
    """Address the review comments on pull request NUMBER."""
    chosen = {name: options.pop(name) for name in ("workflow", "slug")}
    _run_and_exit(
        lambda runs: runs.fix_pull_request(number, _text(task), **chosen), Path(), **options
    )


@flow.command()
@ONE_RUN
@running_options
def resume(slug: str, **options: Any) -> None:
    """Carry on a run that was interrupted, failed or parked."""
    _run_and_exit(lambda runs: runs.resume(slug), find_repository(slug), **options)


@flow.command()
@ONE_RUN
@click.argument("words", metavar="ANSWER", nargs=-1)
@click.option("--json", "is_json", is_flag=True, help="ANSWER is JSON, not text.")
@running_options
def answer(slug: str, words: tuple[str, ...], is_json: bool, **options: Any) -> None:
    """Answer a parked run's question, and carry the run on."""
    if not (text := _text(words)):
        raise click.UsageError("The answer is empty. Give one after the run's slug.")
    try:
        value = _json(text) if is_json else text
    except ValueError as error:
        raise click.UsageError(f"The answer is not JSON: {error}. Check its quotes.") from None
    _run_and_exit(lambda runs: runs.answer(slug, value), find_repository(slug), **options)


def _run_and_exit(
    work: Callable[[Runs], Awaitable[RunState]], root: Path, mode: str, **options: Any
) -> None:
    """Does the work, shows its progress, and exits with the code for how the run ended."""
    from harness.workflows import Runs, UntrustedError

    from .display import next_step, outcome
    from .progress import Progress, ask_at_terminal

    checks = checks_from(options.pop("check"), options.pop("no_checks"))
    settings, printer, progress = run_settings(options), Printer(), Progress()
    asks = mode == "sync" and sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()
    ask = ask_at_terminal if asks else None
    runs = Runs(root, settings, checks=checks, on_event=progress.show, ask=ask)

    async def run_asking_for_trust() -> RunState:
        try:
            return await work(runs)
        except UntrustedError as error:
            if not (asks and await trust_at_terminal(error.files)):
                raise
        return await work(runs)

    try:
        state = asyncio.run(run_asking_for_trust())
    except KeyboardInterrupt:
        if progress.slug and runs.folder(progress.slug).exists():
            state = runs.load(progress.slug)
            printer.show("\n".join(["", *outcome(state), *next_step(state)]))
        raise
    if state.question and not asks:
        printer.show_diff(state.question.diff)
    printer.show("\n".join([*outcome(state), *next_step(state)]))
    sys.exit(_EXITS.get(state.status, Exit.FAILED))


def _text(words: tuple[str, ...]) -> str:
    return " ".join(words).strip().encode(errors="replace").decode()


def _input(pair: str) -> tuple[str, Any]:
    """Parses NAME=VALUE. A word such as 1.10 stays text unless it reads back as written."""
    name, equals, text = pair.encode(errors="replace").decode().partition("=")
    if not (name.strip() and equals):
        raise click.UsageError("--input takes NAME=VALUE, such as --input version=1.2.0")
    with suppress(ValueError):
        value = _json(text)
        if isinstance(value, list | dict | str) or (
            value is not None and json.dumps(value) == text
        ):
            return name.strip(), value
    return name.strip(), text


def _json(text: str) -> Any:
    """Parses JSON. Raises ValueError, also for a value that a run could not store."""
    from pydantic_core import from_json

    value = from_json(text)
    json.dumps(value, allow_nan=False)
    return value
