"""`harness sessions`: working with stored sessions."""

from __future__ import annotations

import sys
from dataclasses import asdict
from pathlib import Path
from typing import IO, get_args

import click

from harness import HarnessError
from harness.sessions import (
    ExportFormat,
    check_session,
    export_format_for,
    export_session,
    import_file,
    salvage_session,
    write_private_file,
)

from ..exits import Exit
from ..options import open_store, session_ids, store_options
from ..store_flags import error_text
from ..terminal import counted, printable
from . import display
from .approvals import answer, approve, deny
from .choosing import child_option, load_agent
from .context import context
from .replay import replay
from .rerun import rerun
from .search import search


@click.group()
@store_options
def sessions(session_dir: str | None) -> None:
    """Search, read, inspect, approve, copy, move and check stored sessions."""


sessions.add_command(answer)
sessions.add_command(approve)
sessions.add_command(context)
sessions.add_command(deny)
sessions.add_command(replay)
sessions.add_command(rerun)
sessions.add_command(search)


@sessions.command()
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list.")
@store_options
def ls(as_json: bool, session_dir: str | None) -> None:
    """List sessions, newest first."""
    found = [*open_store(session_dir).newest_first()]
    if as_json:
        click.echo(display.as_json([asdict(info) | {"folder": folder} for info, folder in found]))
    elif found:
        _say(*display.listing(found))
    else:
        click.echo("There are no sessions yet.", err=True)


@sessions.command()
@click.argument("id", shell_complete=session_ids)
@click.option("--turn", type=int, metavar="N", help="Only this turn, from 0. The last is -1.")
@child_option
@store_options
def show(id: str, turn: int | None, child: str | None, session_dir: str | None) -> None:
    """Print a session's messages, turn by turn."""
    snapshot = load_agent(session_dir, id, child)
    if turn is not None and not -len(snapshot.turns) <= turn < len(snapshot.turns):
        problem = f'"{id}" has no turn {turn}. It has {len(snapshot.turns)}, from 0.'
        raise click.BadParameter(problem, param_hint="--turn")
    for block in display.session(id, snapshot, turn, child or ""):
        _say(block)


@sessions.command()
@click.argument("id", shell_complete=session_ids)
@click.argument("new_id")
@click.option("--turn", type=int, metavar="N", help="End with this turn, from 0. The last is -1.")
@click.option("--before", type=int, metavar="N", help="End before this turn, to send it anew.")
@store_options
def fork(
    id: str, new_id: str, turn: int | None, before: int | None, session_dir: str | None
) -> None:
    """Copy a session, whole or up to the end of a turn."""
    if turn is not None and before is not None:
        raise click.UsageError("--turn and --before exclude each other. Pass only one.")
    snapshot = open_store(session_dir).fork(id, new_id, turn, before=before)
    _say(f'Forked "{id}" as "{new_id}": {display.size(snapshot)}.')
    if turn is not None or before is not None:
        _say("What tools did in later turns is not undone.")


@sessions.command()
@click.argument("id", shell_complete=session_ids)
@click.option(
    "--format",
    type=click.Choice(get_args(ExportFormat), case_sensitive=False),
    help="Markdown to read, OpenAI's messages, or Harness's own, which loses nothing.  "
    "[default: openai for FILE.json, harness for FILE.jsonl, else markdown]",
)
@click.option(
    "-o", "--output", metavar="FILE", default="-", help="Write a new, private file and not stdout."
)
@store_options
def export(id: str, format: ExportFormat | None, output: str, session_dir: str | None) -> None:
    """Write a session as Markdown, OpenAI messages or a journal."""
    format = format or export_format_for(output)
    data = export_session(open_store(session_dir), id, format)
    if output != "-":
        write_private_file(Path(output), data)
    elif format == "markdown" or sys.stdout.isatty():
        click.echo(printable(data.decode()), nl=False)
    else:  # JSON for a program must arrive byte for byte.
        click.echo(data, nl=False)


@sessions.command("import")
@click.argument("file", type=click.File("rb"))
@click.argument("id", required=False)
@store_options
def import_(file: IO[bytes], id: str | None, session_dir: str | None) -> None:
    """Store the conversations in FILE as new sessions.

    FILE is a Harness export, a session of Claude Code, Codex, pi or nep-0/harness, ChatGPT's
    conversations.json, or messages in OpenAI's, Anthropic's or ShareGPT's format; - is stdin.
    ID is the file's name by default. Several become ID-1, ID-2 and so on.
    """
    name = str(getattr(file, "name", "stdin"))
    for each in import_file(open_store(session_dir), file, name, id):
        _say(f'Imported "{each.id}": {display.size(each.snapshot)}.', *display.counts(each.repairs))


@sessions.command()
@click.argument("id", required=False, shell_complete=session_ids)
@click.option("--salvage", "new_id", metavar="NEW_ID", help="Save what can be read as NEW_ID.")
@store_options
def check(id: str | None, new_id: str | None, session_dir: str | None) -> None:
    """Verify one session, or all. Exits with 1 if any is damaged."""
    store = open_store(session_dir)
    if new_id is not None:
        if id is None:
            raise click.UsageError("Name the session: harness sessions check ID --salvage NEW_ID")
        _say(*display.salvaged(id, new_id, salvage_session(store, id, new_id)))
    elif id is not None:
        _say(display.sound(id, check_session(store, id)))
    else:
        infos, failed = store.list(), 0
        for info in infos:
            try:
                _say(display.sound(info.id, check_session(store, info.id)))
            except HarnessError as error:
                failed += 1
                _say(error_text(error, lambda: store))
        _say(f"{len(infos) - failed} of {counted(len(infos), 'session')} sound.")
        if failed:
            sys.exit(Exit.FAILED)


@sessions.command()
@click.argument("ids", metavar="ID...", nargs=-1, required=True, shell_complete=session_ids)
@store_options
def rm(ids: tuple[str, ...], session_dir: str | None) -> None:
    """Delete sessions for good. If one is not there, none is deleted."""
    store = open_store(session_dir)
    # Missing ones come first, so that their error comes before anything is deleted.
    for id in sorted(dict.fromkeys(ids), key=store.__contains__):
        store.delete(id)
        _say(f'Removed "{id}".')


def _say(*lines: str) -> None:
    click.echo(printable("\n".join(lines)))
