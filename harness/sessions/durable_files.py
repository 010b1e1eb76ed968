"""Files that survive a crash, and that only their owner can read."""

from __future__ import annotations

import errno
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from harness.core.errors import SessionError

_SAFE_FLAGS = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_BINARY", 0)


def exists(path: str | Path) -> bool:
    """Unlike `os.path.lexists`, it doesn't take a failing disk for a name that is free."""
    try:
        os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return False
    return True


def open_journal(path: str | Path, mode: str, buffering: int = -1) -> IO[bytes]:
    return open(path, mode, buffering, opener=open_descriptor)


def open_descriptor(path: str, flags: int = os.O_RDONLY) -> int:
    """Private when created, and never through a link, which could lead out of the folder."""
    return os.open(path, flags | _SAFE_FLAGS, 0o600)


def write_whole(path: Path, pieces: Iterable[bytes], draft: Path) -> None:
    """Write a file by way of a draft, so that it appears whole or not at all."""
    # A power cut in an earlier rename can leave the draft as a second name of the real file.
    draft.unlink(missing_ok=True)
    try:
        with open_journal(draft, "wb") as file:
            file.writelines(pieces)
            file.flush()
            sync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(path.parent)


@contextmanager
def reporting(what: str) -> Iterator[None]:
    """Turn an OSError into a SessionError that starts with these words."""
    try:
        yield
    except OSError as error:
        where = f" ({error.filename})" if error.filename else ""
        raise SessionError(
            f"{what}: {error.strerror or error}{where}. Put that right, and open the session again."
        ) from error


def make_folder(folder: Path) -> None:
    """Create a folder and its parents, so that a power cut can't lose the way to it."""
    if folder.is_dir():
        return
    if folder.parent.is_dir():
        with suppress(OSError):  # Whoever made the parent may not have synced its name.
            sync_folder(folder.parent.parent)
    else:
        make_folder(folder.parent)
    folder.mkdir(mode=0o700, exist_ok=True)
    sync_folder(folder.parent)


def sync(descriptor: int) -> None:
    """Wait until what was written would survive a power cut."""
    os.fsync(descriptor)
    if sys.platform == "darwin":  # There, fsync leaves the data in the drive's own cache.
        import fcntl

        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        except OSError as error:
            # A network share has no drive to flush. Any other failure means that data may be lost.
            if error.errno not in (errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOTTY, errno.EINVAL):
                raise


def sync_folder(folder: Path) -> None:
    if os.name == "posix":  # Windows can't open a folder.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            sync(descriptor)
        finally:
            os.close(descriptor)
