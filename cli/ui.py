"""`harness ui`: the viewer, in a browser."""

from __future__ import annotations

import threading
import webbrowser
from contextlib import ExitStack
from typing import Any
from urllib.parse import quote

import click

from .hosting import announced, host_from, login_options, port_option, with_token
from .options import conversation_options, open_store


@click.command()
@port_option("ui_port", 8765)
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@login_options
@conversation_options
def ui(
    port: int,
    no_browser: bool,
    user: str | None,
    password: str | None,
    trust_loopback: bool,
    **options: Any,
) -> None:
    """Read sessions and workflow runs, and chat, in a browser, on this machine.

    Reading needs no model or key. The model is set up when you first send a message.
    """
    from harness.server import Access, DeferredHost, create_app, listen, redirect_page, serve_app

    if options["latest"]:
        raise click.UsageError("The viewer lists the latest session first. Leave out --continue.")
    access = with_token(Access(user=user, password=password, trust_loopback=trust_loopback))
    store = open_store(options["session_dir"])
    session = options["session"]
    page = "" if session is None else f"#/sessions/{quote(session, safe='')}"
    with listen(access.host, port) as listener, ExitStack() as stack:
        host = DeferredHost(lambda: stack.enter_context(host_from(None, options, store)), store)
        app = create_app(host, access=access, workflow_runs=True)
        words = "The viewer is at {}  (Ctrl-C stops it)"
        url = stack.enter_context(announced(words, listener, access, page))
        if not no_browser:
            if access.token:
                url = stack.enter_context(redirect_page(url, listener.getsockname()[1])).as_uri()
            # Some browsers return only when they are closed.
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        serve_app(app, listener)
