"""`harness sessions search`: find sessions by what was said in them."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from ..exits import Exit
from ..options import open_store, store_options
from ..terminal import counted, one_line, printable
from . import display

if TYPE_CHECKING:
    from harness.sessions import SessionMatch


@click.command()
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@click.option(
    "--limit",
    type=click.IntRange(min=1),
    default=20,
    metavar="N",
    show_default=True,
    help="The most sessions to show.",
)
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list.")
@store_options
def search(words: tuple[str, ...], limit: int, as_json: bool, session_dir: str | None) -> None:
    """Find the sessions that have a text, newest first.

    Case, accents and spacing are ignored. Exits with 1 if no session has it.
    """
    from harness.sessions import search_sessions

    text = " ".join(words)
    found = search_sessions(open_store(session_dir), text, limit=limit)
    if as_json:
        click.echo(display.as_json(found.sessions))
    elif found.sessions:
        click.echo(printable("\n\n".join("\n".join(_lines(each)) for each in found.sessions)))
    else:
        click.echo(f'No session has "{one_line(text)}".', err=True)
    if found.has_more:
        click.echo("Older sessions have it too. Raise --limit to see them.", err=True)
    if found.unreadable:
        ids = ", ".join(found.unreadable)
        click.echo(f"These could not be read: {ids}. See: harness sessions check", err=True)
    if not found.sessions:
        sys.exit(Exit.FAILED)


def _lines(session: SessionMatch) -> Iterator[str]:
    info, folder = session.info, display.short_folder(session.folder)
    facts = [info.id, display.age(info.updated_at), folder, one_line(info.title, 50)]
    yield "  ".join(filter(None, facts))
    for match in session.matches:
        child = f" in {one_line('/'.join(match.path), 400)}" if match.path else ""
        yield f"  #{match.position} {match.role}{child}: {one_line(str(match.excerpt), 140)}"
    if more := session.count - len(session.matches):
        yield f"  … and {counted(more, 'more message')}"
