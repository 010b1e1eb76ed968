"""What `serve`, `ui` and `worker` share: the Host that their options describe, and the login."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING, Any

import click

from .options import F, from_config, refuse_chat_options, settings_from
from .printer import Printer
from .wording import model_in_use

if TYPE_CHECKING:
    from socket import socket

    from harness import Host, Store
    from harness.server import Access


def login_options(command: F) -> F:
    """Adds `user`, `password` and `trust_loopback`."""
    user = click.option("--user", envvar="HARNESS_SERVER_USER", help="[env: HARNESS_SERVER_USER]")
    password = click.option(
        "--password",
        envvar="HARNESS_SERVER_PASSWORD",
        help="Other users can see a flag, so prefer the variable.  [env: HARNESS_SERVER_PASSWORD]",
    )
    trust = click.option(
        "--trust-loopback",
        is_flag=True,
        help="Ask no token or password of any account on this machine. Not behind a proxy.",
    )
    return user(password(trust(command)))


def port_option(key: str, usual: int) -> Callable[[F], F]:
    """Adds `port`, with this key of the config file's [server] behind it."""
    default, help = from_config("server", key, usual), f"0 is any.  [default: {usual}]"
    return click.option("--port", type=click.IntRange(0, 65535), default=default, help=help)


def with_token(access: Access) -> Access:
    """Other accounts can reach loopback too, so a server with no password gets a token."""
    from harness.server import new_token

    if access.password or access.trust_loopback:
        return access
    return replace(access, token=new_token())


@contextmanager
def announced(words: str, listener: socket, access: Access, page: str = "") -> Iterator[str]:
    """Print the server's address, with any token in it, and keep the token in its file."""
    from harness.server import token_file, url_of

    if not access.token:
        url = url_of(listener) + (page and f"/{page}")
        click.echo(words.format(url), err=True)
        yield url
        return
    with token_file(access.token, listener.getsockname()[1]) as path:
        url = f"{url_of(listener)}/?token={access.token}{page}"
        click.echo(f"{words.format(url)}\nScripts can read the token from {path}", err=True)
        yield url


def refuse_session(options: dict[str, Any], named_by: str) -> None:
    if options["session"] is not None or options["latest"]:
        raise click.UsageError(f"{named_by} names its session. Leave out --session and --continue.")


def host_from(app: str | None, options: dict[str, Any], store: Store) -> Host:
    """The Host for the Runner that `app` names, or else for the chat's options. Close it."""
    from harness.config import Settings, open_host, routed

    if app is not None:
        refuse_chat_options(options, f"with --app. Set it in {app}", but=["system"])
        return open_host(Settings(system=options["system"]), store, app=app)
    settings, note = routed(settings_from(options), None, embedded=True), Printer().note
    note(model_in_use(settings))
    import_module("openai")  # In the first turn, it would hold up every other request.
    return open_host(settings, store, notify=note)
