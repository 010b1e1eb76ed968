"""The `harness flow` commands that run no node."""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from harness import HarnessError

from ..exits import Exit
from ..printer import Printer
from ..terminal import counted
from .options import ONE_RUN, provider_options, run_settings

if TYPE_CHECKING:
    from harness.workflows import RunState

_STATUSES = ("running", "interrupted", "parked", "ready", "succeeded", "failed", "cancelled")
_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
_json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@click.command()
@click.argument("name", metavar="[NAME|FILE]", default="feature-dev")
@provider_options
def check(name: str, **options: Any) -> None:
    """Check a workflow, with no worktree and no request."""
    from harness.workflows import check_workflow, current_repository, validators_without_shell

    from .display import WITHOUT_SHELL

    settings = run_settings(options)
    found = check_workflow(name, current_repository() or Path(), settings)
    nodes = counted(len(list(found.walk())), "node")
    Printer().show(f'Workflow "{found.name}" is sound: {nodes}, outcome {found.outcome.type}.')
    if validators_without_shell(found, settings):
        Printer().note(WITHOUT_SHELL)


@click.command()
@click.option(
    "--status",
    "statuses",
    type=click.Choice(_STATUSES, case_sensitive=False),
    multiple=True,
    help="Only runs with this status. Repeatable.",
)
@click.option("--workflow", "-w", metavar="NAME", help="Only runs of this workflow.")
@click.option(
    "--cwd",
    metavar="[DIR]",
    type=_FOLDER,
    is_flag=False,
    flag_value=".",
    help="Only runs of this repository, or of the one that holds DIR.",
)
@_json_option
def ls(statuses: tuple[str, ...], workflow: str | None, cwd: Path | None, as_json: bool) -> None:
    """List your runs in all repositories, newest first."""
    from .display import listing, summary

    found = [
        (root, state)
        for root, state in _readable(cwd)
        if state.status in (statuses or _STATUSES) and workflow in (None, state.workflow.name)
    ]
    if as_json:
        click.echo(json.dumps([summary(*each) for each in found]))
    elif found:
        Printer().show("\n".join(listing(found)))
    elif statuses or workflow:
        Printer().note("No run matches.")
    else:
        Printer().note('There are no runs. Start one with: harness flow run "TASK"')


@click.command()
@ONE_RUN
@click.option(
    "--tail",
    metavar="[N]",
    type=click.IntRange(min=1),
    is_flag=False,
    flag_value=20,
    help="Add the last N lines of the audit log, or 20.",
)
@_json_option
def show(slug: str, tail: int | None, as_json: bool) -> None:
    """Show a run: its attempts, its usage and what to do next."""
    from harness.workflows import Runs

    from .display import details, report

    runs = Runs(find_repository(slug))
    state, folder = runs.load(slug), runs.folder(slug)
    events = folder.events()[-tail:] if tail else None
    if as_json:
        click.echo(json.dumps(report(folder, state, events)))
    else:
        Printer().show_diff(state.question.diff if state.question else "")
        Printer().show("\n".join(details(folder, state, events)))


@click.command()
@click.argument("folders", metavar="[DIR]...", type=_FOLDER, nargs=-1)
def scan(folders: tuple[Path, ...]) -> None:
    """Rebuild the index from the runs found under DIR, or here."""
    from harness.workflows import current_repository, rebuild_index

    counts: dict[Path, int] = {}
    for folder in folders or [current_repository() or Path()]:
        counts |= rebuild_index(folder)
    lines = [f"{root}: {counted(count, 'run')}" for root, count in sorted(counts.items())]
    Printer().show("\n".join(lines) or "No runs were found.")


@click.command()
@click.argument("slugs", metavar="[SLUG]...", nargs=-1)
@click.option("--force", is_flag=True, help="Discard uncommitted work too.")
@click.option("--kill", is_flag=True, help="First stop the process that is running it.")
@click.option("--prune", is_flag=True, help="Also delete its state, audit log and transcripts.")
def clean(slugs: tuple[str, ...], force: bool, kill: bool, prune: bool) -> None:
    """Remove the worktrees of runs. Their commits stay.

    A named run that has not ended is cancelled. With no SLUG, this cleans the runs of this
    repository that have ended.
    """
    from harness.workflows import Runs

    if kill and not slugs:
        raise click.UsageError("--kill needs the slug of the run to stop.")
    chosen = [(find_repository(slug), slug) for slug in dict.fromkeys(slugs)] or [
        (root, state.slug) for root, state in _readable(Path()) if state.needs_cleaning(prune=prune)
    ]
    printer, code = Printer(), Exit.DONE
    for root, slug in chosen:
        try:
            Runs(root).clean(slug, force=force, kill=kill, prune=prune)
            printer.show(f'{"Deleted" if prune else "Cleaned"} run "{slug}".')
        except HarnessError as error:
            printer.error(str(error))
            code = Exit.FAILED
    if not chosen:
        printer.note("No run that has ended has anything to clean.")
    sys.exit(code)


def find_repository(slug: str) -> Path:
    """The repository that has the run. If it is not the current one, the user is told."""
    from harness.workflows import current_repository, repository_of

    if (root := repository_of(slug)) != current_repository():
        Printer().note(f'Run "{slug}" is in {root}.')
    return root


def _readable(within: Path | None) -> list[tuple[Path, RunState]]:
    """The runs that can be read, newest first. The others are named on standard error."""
    from harness.workflows import every_run

    found = []
    for root, state in every_run(within):
        if isinstance(state, Exception):
            Printer().note(f"Left out: {state}")
        else:
            found.append((root, state))
    return sorted(found, key=lambda each: each[1].created_at, reverse=True)
