"""`harness sessions rerun`: send one stored request again, and show both replies."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Iterator
from contextlib import aclosing
from typing import TYPE_CHECKING, Any

import click

from harness import config
from harness.config import SETTINGS

from ..options import session_ids, setting_options, settings_from, store_options
from ..terminal import one_line, printable
from .choosing import child_option, load_agent, request_option
from .display import indented

if TYPE_CHECKING:
    from harness import Model, RunSnapshot
    from harness.inspection import Rerun, RerunReply

_ADDRESS = ("model", "provider", "base_url", "api_key", "timeout")
_TUNING = ("temperature", "max_output_tokens", "reasoning_effort")
_ENDINGS = {"length": "It was cut off at the output limit.", "content_filter": "It was filtered."}


@click.command()
@click.argument("id", shell_complete=session_ids)
@request_option
@child_option
@click.option(
    "--system",
    "--instructions",
    "instructions",
    metavar="TEXT",
    help="In place of the request's leading system message.",
)
@setting_options(*(SETTINGS[name] for name in (*_ADDRESS, *_TUNING)))
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object.")
@store_options
def rerun(
    id: str,
    k: int,
    child: str | None,
    instructions: str | None,
    as_json: bool,
    session_dir: str | None,
    **options: Any,
) -> None:
    """Send one request again, and show both replies.

    By default it goes to the model that it went to then. No tool is run, and the session stays as
    it is.
    """
    from harness.inspection import request_index

    snapshot = load_agent(session_dir, id, child)
    k = request_index(snapshot, k)
    settings = config.routed_like(settings_from(options), snapshot.requests[k])
    model = settings.open_model(lambda line: click.echo(printable(line), err=True))
    changed = {name: options[name] for name in _TUNING if options[name] is not None}
    result = asyncio.run(_sent_again(snapshot, k, model, instructions, changed))
    if as_json:
        click.echo(json.dumps(result.to_json(), indent=2))
    else:
        click.echo(printable("\n".join(_lines(result))))


async def _sent_again(
    snapshot: RunSnapshot, k: int, model: Model, instructions: str | None, changed: dict[str, Any]
) -> Rerun:
    from harness import inspection

    async with aclosing(model):
        return await inspection.rerun(
            snapshot, k, model, instructions=instructions, settings=changed
        )


def _lines(result: Rerun) -> Iterator[str]:
    yield from _reply(f"Request {result.request}, as recorded", result.recorded)
    yield from _reply("\nSent again", result.new)
    if ending := _ENDINGS.get(result.finish):
        yield ending
    if result.new.message and result.new.message.tool_calls:
        yield "Its calls were not run."


def _reply(heading: str, reply: RerunReply) -> Iterator[str]:
    usage, message = reply.usage, reply.message
    tokens = f", {usage.input_tokens:,} tokens in and {usage.output_tokens:,} out" if usage else ""
    yield f"{heading} ({one_line(reply.model)}{tokens}):"
    if message is None:
        yield "  No reply is on record."
        return
    if message.text or not message.tool_calls:
        yield indented(message.text or "(no text)")
    for call in message.tool_calls:
        yield from (f"  call {one_line(call.name)}:", indented(call.arguments))
