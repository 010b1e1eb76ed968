"""The lock that gives a session's file one writer."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from .durable_files import exists, make_folder, reporting
from .store import busy


def lock_file_of(session_file: Path) -> Path:
    return session_file.parent / ".locks" / f"{session_file.stem}.lock"


def is_locked(session_file: Path) -> bool:
    """Whether a writer has the session now.

    Trying the lock would refuse a writer who came at that moment, so it is tried only if its last
    holder's pid is alive. The pid alone proves nothing, since a restart reuses it.
    """
    from filelock import FileLock, Timeout

    file = lock_file_of(session_file)
    try:
        pid = int(file.with_suffix(".pid").read_text())
        if os.name == "posix":  # On Windows this signal is Ctrl-C.
            os.kill(pid, 0)
        with FileLock(file, mode=0o600, blocking=False, fallback_to_soft=False):
            return False
    except Timeout:
        return True
    except (OSError, ValueError, OverflowError):
        return False


class SessionLock:
    """An OS lock, which dies with its process. Making one takes it, or raises SessionBusyError."""

    def __init__(self, session_file: Path, id: str) -> None:
        from filelock import FileLock, Timeout  # Late, since a listing needs no lock.

        self._file = lock_file_of(session_file)
        self.folder, self._pid_file = self._file.parent, self._file.with_suffix(".pid")
        with reporting(f'Session "{id}" can\'t be opened'):
            make_folder(self.folder)
            # The fallback is a marker file, which would outlive a killed process.
            self._lock = FileLock(
                self._file, mode=0o600, thread_local=False, fallback_to_soft=False
            )
            try:
                self._lock.acquire(blocking=False)
            except Timeout:
                raise busy(id, self._holder()) from None
        self.was_abandoned = os.path.lexists(self._pid_file)
        """Whether the holder before this one died without releasing it."""
        with suppress(OSError):  # A full disk must not keep a session from being deleted.
            self._pid_file.write_text(str(os.getpid()))

    @property
    def has_vanished(self) -> bool:
        """Whether its file was removed, so that it no longer keeps anybody out."""
        return not exists(self._file)

    def release(self, *, remove: bool = False) -> None:
        """Releases the lock. Removing its file is safe: whoever locks a removed one tries again."""
        with suppress(OSError):
            self._pid_file.unlink(missing_ok=True)
            if remove:
                self._file.unlink()
        self._lock.release()

    def _holder(self) -> str:
        try:
            return f"process {int(self._pid_file.read_text())}"
        except (OSError, ValueError):
            return "another process"
