"""`harness sessions context`: what one request held, and which requests held a text."""

from __future__ import annotations

import json
import sys

import click
from click.core import ParameterSource

from ..context_display import explained
from ..options import session_ids, store_options
from ..terminal import one_line, printable
from ..trace_display import traced
from .choosing import child_option, load_agent, request_option

_CHILDREN_SHOWN = 10


@click.command()
@click.argument("id", shell_complete=session_ids)
@request_option
@child_option
@click.option("--find", "text", metavar="TEXT", help="Say which requests had this text, and why.")
@click.option("--wire", is_flag=True, help="Print the request's body as the provider got it.")
@click.option("--all", "show_all", is_flag=True, help="Shorten no list of messages or requests.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with the messages in full.")
@store_options
def context(
    id: str,
    k: int,
    child: str | None,
    text: str | None,
    wire: bool,
    show_all: bool,
    as_json: bool,
    session_dir: str | None,
) -> None:
    """Explain what a request held, and what middleware did to it."""
    from harness.inspection import explain_request, find_text, wire_body

    names_request = click.get_current_context().get_parameter_source("k") != ParameterSource.DEFAULT
    if text is not None and (wire or names_request):
        raise click.UsageError("--find looks in every request. Leave out --wire and --request.")
    snapshot = load_agent(session_dir, id, child)
    if wire:
        _print_body(wire_body(snapshot, k))
    elif as_json:
        found = explain_request(snapshot, k) if text is None else find_text(snapshot, text)
        click.echo(json.dumps(found.to_json(), indent=2))
    else:
        if text is None:
            requests = len(snapshot.requests)
            shown = explained(explain_request(snapshot, k), requests, every_message=show_all)
        else:
            shown = traced(find_text(snapshot, text), show_all=show_all)
        click.echo(printable(shown))
        _name_children([f"{child}/{each}" if child else each for each in snapshot.children])


def _print_body(body: bytes) -> None:
    if sys.stdout.isatty():
        click.echo(printable(json.dumps(json.loads(body), indent=2, ensure_ascii=False)))
    else:  # A program gets it byte for byte.
        click.echo(body, nl=False)


def _name_children(ids: list[str]) -> None:
    if ids:
        more = "…, " if len(ids) > _CHILDREN_SHOWN else ""
        listed = ", ".join(one_line(each, 400) for each in ids[-_CHILDREN_SHOWN:])
        click.echo(f"\nSub-agents made requests of their own. See --child with: {more}{listed}")
