"""A seal on what the user named, since a session may come from anyone and claim anything."""

from __future__ import annotations

import hmac
import json
import os
import secrets
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from platformdirs import user_state_path

from harness.sessions.durable_files import sync

_KEY_BYTES = 32


def seal_of(value: object) -> str | None:
    """Only this user on this machine can make it. None if there is nowhere to keep the key."""
    try:
        key = _key()
    except OSError:
        return None
    text = json.dumps(value, sort_keys=True).encode()
    return hmac.new(key, text, "sha256").hexdigest() if len(key) == _KEY_BYTES else None


def is_sealed(value: object, seal: object) -> bool:
    own = seal_of(value)
    return own is not None and hmac.compare_digest(ascii(own), ascii(seal))


def key_path() -> Path:
    return user_state_path("harness", appauthor=False) / "workspace.key"  # Tools withhold *.key.


def _key() -> bytes:
    path = key_path()
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with NamedTemporaryFile(dir=path.parent) as draft, suppress(FileExistsError):
            draft.write(secrets.token_bytes(_KEY_BYTES))
            draft.flush()
            sync(draft.fileno())
            os.link(draft.name, path)  # Of two processes that start at once, the first wins.
    return path.read_bytes()
