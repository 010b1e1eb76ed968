"""The random token of a server that has no password, and the private files that hold it."""

from __future__ import annotations

import html
import os
import secrets
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from platformdirs import user_state_path

from harness.core.errors import ConfigError


def new_token() -> str:
    """A random token. Make one for each start of the server.

    While a server is down, another account can listen on its port and collect the old token from
    open pages and scripts.
    """
    return secrets.token_urlsafe(32)


def token_file(token: str, port: int) -> AbstractContextManager[Path]:
    """Keep the token in a private file for the user's scripts, until the block ends."""
    return _private_file(f"server-{port}.token", token)


def redirect_page(url: str, port: int) -> AbstractContextManager[Path]:
    """A page that leads to `url`. A browser is given this, since every account on the machine
    can read the arguments of a process."""
    page = f'<!doctype html><meta http-equiv="refresh" content="0; url={html.escape(url)}">'
    return _private_file(f"server-{port}.html", page)


@contextmanager
def _private_file(name: str, text: str) -> Iterator[Path]:
    # The file tools withhold what is in a folder of this name.
    path = user_state_path("harness", appauthor=False) / "secrets" / name
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.unlink(missing_ok=True)  # A killed server leaves its file behind.
        with open(path, "x", opener=lambda file, flags: os.open(file, flags, 0o600)) as file:
            file.write(text)
    except OSError as error:
        raise ConfigError(
            f"The server's token can't be kept in {path}: {error.strerror}. Make that folder "
            "writable, or set HARNESS_SERVER_USER and HARNESS_SERVER_PASSWORD."
        ) from error
    try:
        yield path
    finally:
        with suppress(OSError):
            if path.read_text() == text:  # Otherwise it belongs to the next server on this port.
                path.unlink()
