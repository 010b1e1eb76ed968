"""Putting new bytes in a file, without losing what somebody else has just put there."""

from __future__ import annotations

import os
import stat
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from harness.core.errors import ToolError
from harness.sessions.durable_files import sync

from .text import read_bytes


def changed_error(name: str) -> ToolError:
    return ToolError(
        f'"{name}" has changed since you last saw it, so it was left as it is. Read it again.'
    )


def save(path: Path, data: bytes, expected: bytes | None, mode: int = 0o666) -> None:
    """Replace `expected`, or with None make a file of that mode. Mode, owner and hard links stay.

    A reader, or a crash, finds the old content or the new, unless the file has hard links.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    old = None if expected is None else path.stat()
    draft = path.with_name(f".harness-{uuid4().hex}.tmp")
    try:
        _write_draft(draft, data, old, mode)
        # Checked after the slow part, so that only an instant is left for another writer.
        if expected is None:
            path.touch(exist_ok=False)
        elif read_bytes(path) != expected:
            raise changed_error(path.name)
        if expected is not None and path.stat().st_nlink > 1:
            _overwrite_linked(path, data, expected)
        else:
            draft.replace(path)
    except FileExistsError:
        raise changed_error(path.name) from None
    finally:
        draft.unlink(missing_ok=True)


def _write_draft(draft: Path, data: bytes, old: os.stat_result | None, new_mode: int) -> None:
    mode = 0o600 if old else new_mode
    with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        file.write(data)
        file.flush()
        if old:
            with suppress(PermissionError, AttributeError):
                os.chown(draft, old.st_uid, old.st_gid)
            draft.chmod(stat.S_IMODE(old.st_mode))
        sync(file.fileno())


def _overwrite_linked(path: Path, data: bytes, old: bytes) -> None:
    """A rename would part the file from its other names. A crash leaves the whole draft."""
    try:
        _overwrite(path, data)
    except OSError:
        _overwrite(path, old)
        raise


def _overwrite(path: Path, data: bytes) -> None:
    with path.open("r+b") as file:
        file.write(data)
        file.truncate()
        sync(file.fileno())
