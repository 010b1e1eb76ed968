"""Durable writes to one session's file, under its lock."""

from __future__ import annotations

import os
import shlex
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

from harness.core.errors import SessionBusyError, SessionError

from .durable_files import exists, open_journal, reporting, sync, sync_folder, write_whole
from .file_lock import SessionLock, lock_file_of
from .file_names import SUFFIX
from .journal.lines import with_version
from .json_lines import mend_end, set_aside, whole_lines
from .session import OverwrittenError

_PIECE = 1 << 20
_READ_BUFFER = 1 << 16


class _ReplacedError(OSError):
    """Another file has the session's name, and the one that was held has been set aside."""


class FileWriter:
    """Appends to one session's file, and holds its lock until it is closed.

    The lock doesn't bind `rm`, an editor or git. So the file is held open, which keeps its bytes
    within reach whatever becomes of its name, and the name is checked before each write.
    """

    def __init__(self, path: Path, id: str) -> None:
        self._path, self._id = path, id
        self._aside = _aside_of(path)
        self._file: IO[bytes] | None = None
        self._size = 0
        self._is_mended = self._is_aside = False
        self._lock: SessionLock | None = SessionLock(path, id)
        self._draft = self._lock.folder / f"{path.stem}.draft"

    def read(self) -> Iterator[bytes] | None:
        with reporting(f'Session "{self._id}" can\'t be read'):
            if not exists(self._path):
                return None
            file = self._hold()
            if self._lock and self._lock.was_abandoned:
                # The killed writer may not have synced its last step, which this one will act on.
                sync(file.fileno())
                sync_folder(self._path.parent)
        return self._lines(file)

    def append(self, line: bytes) -> None:
        if self._file is None:
            return self.create([line])
        with reporting(
            f'A checkpoint of session "{self._id}" failed, and the one before it stands'
        ):
            file = self._at_the_end(self._file)
            try:
                written = 0
                while written < len(line):
                    written += file.write(line[written:])
                sync(file.fileno())
            except OSError:
                with suppress(OSError):
                    file.truncate(self._size)
                    sync(file.fileno())
                raise
        self._size += len(line)
        return None

    def mark(self, version: int) -> None:
        assert self._file, "a session has its header before any checkpoint"
        with reporting(f'Session "{self._id}" can\'t be marked as format version {version}'):
            file = self._at_the_end(self._file)
            file.seek(0)
            header = with_version(file.readline(), version)
            file.seek(0)
            file.write(header)
            sync(file.fileno())
            file.seek(self._size)

    def create(self, lines: Iterable[bytes]) -> None:
        """The file appears whole or not at all."""
        with reporting(f'Session "{self._id}" can\'t be created'):
            write_whole(self._path, lines, self._draft)
            self._hold()

    def delete(self) -> None:
        with reporting(f'Session "{self._id}" can\'t be deleted'):
            if exists(self._aside):
                shutil.rmtree(self._aside)
                sync_folder(self._aside.parent)
            self._draft.unlink(missing_ok=True)
            self._path.unlink(missing_ok=True)
            sync_folder(self._path.parent)

    def discard(self) -> None:
        if file := self._file:
            with reporting(f'Session "{self._id}" can\'t be deleted'):
                self._named(file).close()
                self._file = None
                self._path.unlink()

    def close(self) -> None:
        try:
            with reporting(f'Session "{self._id}" was removed while open, and can\'t be put back'):
                if self._file and not self._is_aside:
                    with suppress(_ReplacedError):
                        self._named(self._file)
        finally:
            self._release()

    def _release(self) -> None:
        try:
            if self._file:
                self._file.close()
        finally:
            if self._lock:  # With no session, its lock would be the only trace of the id.
                self._lock.release(remove=not os.path.lexists(self._path))

    def _hold(self) -> IO[bytes]:
        earlier, self._file = self._file, open_journal(self._path, "r+b", buffering=0)
        self._size, self._is_mended = self._file.seek(0, os.SEEK_END), False
        if earlier:
            earlier.close()
        return self._file

    def _lines(self, file: IO[bytes]) -> Iterator[bytes]:
        with (
            reporting(f'Session "{self._id}" can\'t be read'),
            open(file.fileno(), "rb", _READ_BUFFER, closefd=False) as buffered,
        ):
            yield from whole_lines(buffered)

    def _at_the_end(self, file: IO[bytes]) -> IO[bytes]:
        """The file that has the session's name, ready for the next line."""
        if os.fstat(file.fileno()).st_size != self._size:
            raise OverwrittenError(self._rescue)
        file = self._named(file)
        if not self._is_mended:
            self._size, self._is_mended = mend_end(file, self._aside), True
        return file

    def _named(self, file: IO[bytes]) -> IO[bytes]:
        """The held file, written back first if it has been removed."""
        with suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(file.fileno()), os.lstat(self._path)):
                return file
        if self._keep_lock() and _is_vacant(self._path):
            write_whole(self._path, _content(file), self._draft)
            return self._hold()
        copy, self._is_aside = set_aside(_content(file), self._aside, SUFFIX), True
        raise _ReplacedError(f"its file was replaced while open, and the old one is now {copy}")

    def _keep_lock(self) -> bool:
        """Take the lock again if it went with the folder. False if another writer was quicker."""
        if self._lock and self._lock.has_vanished:
            self._lock.release()
            self._lock = None
            with suppress(SessionBusyError):
                self._lock = SessionLock(self._path, self._id)
        return self._lock is not None

    def _rescue(self, lines: Iterable[bytes]) -> SessionError:
        """Keep the session as memory has it: in its own file, if that was emptied."""
        what = f'A checkpoint of session "{self._id}" failed: another program changed its file'
        with reporting(what):
            if self._keep_lock() and _is_vacant(self._path):
                self.create(lines)
                return SessionError(f"{what}, so it was written back. Open the session again.")
            copy = set_aside(lines, self._aside, SUFFIX)
        return SessionError(
            f"{what}. The session as it stood is now {copy}. To go on from there:\n  ",
            command=f"harness sessions import {shlex.quote(str(copy))} {self._id}-2",
        )


def has_leftovers(path: Path) -> bool:
    """Whether a lock, or bytes that were set aside, outlived this session's file."""
    return exists(lock_file_of(path)) or exists(_aside_of(path))


def _is_vacant(path: Path) -> bool:
    """Whether a file can be put there without destroying anything."""
    return not (exists(path) and os.lstat(path).st_size)


def _aside_of(path: Path) -> Path:
    return path.parent / ".aside" / path.stem


def _content(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(0)
    return iter(lambda: file.read(_PIECE), b"")
