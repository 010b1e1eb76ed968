"""`harness serve`: sessions over HTTP."""

from __future__ import annotations

from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import click

from .hosting import announced, host_from, login_options, port_option, refuse_session, with_token
from .options import (
    conversation_options,
    from_config,
    open_store,
    queue_option,
    refuse_chat_options,
)

if TYPE_CHECKING:
    from harness.workers import WorkerClient


@click.command()
@click.option(
    "--host",
    default=from_config("server", "host", "127.0.0.1"),
    help="The address to bind.  [default: 127.0.0.1]",
)
@port_option("port", 8000)
@click.option("--app", metavar="MODULE:NAME", help="Serve your own Runner.")
@click.option("--temporal", metavar="ADDRESS", help="Run turns on `harness worker` processes.")
@queue_option
@login_options
@click.option(
    "--allow-host",
    metavar="NAME",
    multiple=True,
    help="A name by which clients reach the server, such as a proxy's. Repeatable.",
)
@conversation_options
def serve(
    host: str,
    port: int,
    app: str | None,
    temporal: str | None,
    queue: str,
    user: str | None,
    password: str | None,
    trust_loopback: bool,
    allow_host: tuple[str, ...],
    **options: Any,
) -> None:
    """Serve sessions over HTTP.

    Clients need the token that is printed, unless you set a user and a password. An address that
    other machines can reach needs those, and TLS in front.
    """
    from harness.server import Access, TurnHost, create_app, listen, serve_app

    refuse_session(options, "A request")
    access = with_token(Access(host, user, password, trust_loopback, allow_host))
    with listen(host, port) as listener, ExitStack() as stack:
        turn_host: TurnHost
        if temporal is None:
            store = open_store(options["session_dir"])
            turn_host = stack.enter_context(host_from(app, options, store))
        else:
            turn_host = _pool_at(temporal, queue, options | {"app": app})
        # An app's clients have no business with this user's repositories.
        api = create_app(turn_host, access=access, workflow_runs=app is None)
        with announced("Serving on {}", listener, access):
            serve_app(api, listener)


def _pool_at(temporal: str, queue: str, options: dict[str, Any]) -> WorkerClient:
    from harness.workers import WorkerClient

    refuse_chat_options(options, "with --temporal. Give it to `harness worker`")
    client = WorkerClient(temporal, open_store(options["session_dir"]), queue=queue)
    client.connect_sync()
    return client
