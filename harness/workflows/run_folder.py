"""A run on disk.

.harness/runs/<slug>/
    state.json    the snapshot, replaced whole
    audit.jsonl   what happened, only ever appended to
    aside/        ends of the audit log that a crash tore
    sessions/     a stored session for each attempt of an agent
    scratch/      a folder for each attempt of a validator
    worktree/     where the run works, unless it is inline
    uncommitted/  copies of what no commit holds: a released worktree's, or inline the user's
    ignored.json  inline, the size and time of each of the user's ignored files at the start
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import ValidationError

from harness.config.seal import is_sealed, key_path, seal_of
from harness.core.errors import ConfigError, HarnessError
from harness.sessions.durable_files import make_folder, open_journal, sync, sync_folder, write_whole
from harness.sessions.file_store import FileStore
from harness.sessions.json_lines import mend_end, whole_lines

from .git.checkouts import RUNS, ignore_runs
from .state import RunEvent, RunState

VERSION = 2
"""Version 1 had no checks."""

_SLUG = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")
_LOOKING_SECONDS = 0.5  # Whoever only looks takes the lock for an instant.


class RunError(HarnessError):
    """A run could not be read, stored or carried on."""


class RunNotFoundError(RunError):
    """The repository has no run of that slug."""


class RunBusyError(RunError):
    """Another process has the run."""


class RunFolder:
    """Reads, writes and locks the files of one run."""

    def __init__(self, root: Path, slug: str) -> None:
        if not _SLUG.fullmatch(slug):
            raise ConfigError(
                f"{slug!r} can't name a run. Use up to 64 lower-case letters, digits, - and _."
            )
        self.root, self.slug = root.resolve(), slug
        self.path = self.root / RUNS / slug
        if self.path.resolve() != self.path:
            raise RunError(f"{self.path} leads elsewhere through a link. Remove the link.")
        self.sessions = FileStore(self.path / "sessions")
        self._snapshot = self.path / "state.json"

    @classmethod
    def all_in(cls, root: Path) -> list[RunFolder]:
        found = sorted(path.parent for path in (root.resolve() / RUNS).glob("*/state.json"))
        return [cls(root, p.name) for p in found if _SLUG.fullmatch(p.name) and p.resolve() == p]

    def exists(self) -> bool:
        return os.path.lexists(self._snapshot)

    def create(self) -> None:
        with self._reporting():
            ignore_runs(self.root)
            make_folder(self.path)

    def is_unused(self) -> bool:
        """Whether no run is stored here. A start that was killed early may have left a lock."""
        return {path.name for path in self.path.glob("*")} <= {"lock", "pid", "state.draft"}

    @contextmanager
    def locked(self, wait: float = _LOOKING_SECONDS) -> Iterator[None]:
        """Holds the run's OS lock, which dies with the process. Raises RunBusyError."""
        lock = FileLock(self.path / "lock", mode=0o600, thread_local=False, fallback_to_soft=False)
        with self._reporting():
            try:
                lock.acquire(timeout=wait)
            except Timeout:
                holder = f"process {pid}" if (pid := self._pid()) else "another process"
                raise RunBusyError(
                    f'Run "{self.slug}" is running in {holder}. Wait for it, or stop it there.'
                ) from None
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def held(self) -> Iterator[None]:
        """Holds the lock and stores this process's id, so that `holder` can name it."""
        with self.locked():
            with self._reporting(), open_journal(self.path / "pid", "wb") as file:
                file.write(b"%d" % os.getpid())
            try:
                yield
            finally:
                (self.path / "pid").unlink(missing_ok=True)

    def holder(self) -> int | None:
        """The id of the process that is running it now, if any."""
        try:
            with self.locked(wait=0):
                return None
        except RunBusyError:
            return self._pid()

    def read(self) -> RunState:
        """The state as stored. Unless `is_trusted`, it is only fit to be shown."""
        return self._parse(self._document())

    def is_trusted(self) -> bool:
        """Whether this user's Harness wrote the snapshot, in this very folder."""
        return self._is_sealed(self._document())

    @property
    def why_untrusted(self) -> str:
        return (
            f'Run "{self.slug}" was not started by you in this folder, or was edited since. '
            "It names commands to run, so it can be shown but not carried on. "
            "If you moved the repository, move it back. Otherwise start a new run."
        )

    def read_trusted(self) -> RunState:
        if not self._is_sealed(document := self._document()):
            raise RunError(self.why_untrusted)
        return self._parse(document)

    def write(self, state: RunState) -> None:
        run = state.model_dump(mode="json")
        if not (seal := seal_of([str(self.path), run])):
            raise RunError(
                f"Run \"{self.slug}\" can't be sealed: {key_path()} is damaged or can't be "
                "written. Put that right, and retry."
            )
        document = json.dumps({"version": VERSION, "seal": seal, "run": run}).encode()
        with self._reporting():
            write_whole(self._snapshot, [document], self.path / "state.draft")

    def log(self, event: RunEvent) -> None:
        path = self.path / "audit.jsonl"
        with self._reporting(), open_journal(path, "a+b") as file:
            is_new = not mend_end(file, self.path / "aside")
            file.write(json.dumps(event.model_dump(mode="json")).encode() + b"\n")
            file.flush()
            sync(file.fileno())
            if is_new:
                sync_folder(self.path)

    def events(self) -> list[RunEvent]:
        if not (path := self.path / "audit.jsonl").exists():
            return []
        with self._reporting(), open_journal(path, "rb") as file:
            try:
                return [RunEvent.model_validate(json.loads(line)) for line in whole_lines(file)]
            except (ValueError, RecursionError):
                raise RunError(f"{path} has a line that is no event. Remove it.") from None

    def _document(self) -> dict[str, Any]:
        if not self.exists():
            raise RunNotFoundError(
                f'There is no run "{self.slug}" in {self.root}. List them with: harness flow ls'
            )
        with self._reporting(), open_journal(self._snapshot, "rb") as file:
            try:
                document = json.load(file)
            except (ValueError, RecursionError):
                raise self._damaged("it is not JSON") from None
        if not isinstance(document, dict) or not {"version", "run"} <= document.keys():
            raise self._damaged("it holds no run")
        if document["version"] not in (1, VERSION):
            raise RunError(f"{self._snapshot} is from a newer Harness. Upgrade to read it.")
        return document

    def _parse(self, document: dict[str, Any]) -> RunState:
        try:
            return RunState.model_validate(document["run"])
        except ValidationError as error:
            first = error.errors()[0]
            raise self._damaged(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None

    def _is_sealed(self, document: dict[str, Any]) -> bool:
        return is_sealed([str(self.path), document["run"]], document.get("seal"))

    def _pid(self) -> int | None:
        with suppress(OSError, ValueError), open_journal(self.path / "pid", "rb") as file:
            return int(file.read(20))
        return None

    def _damaged(self, cause: str) -> RunError:
        return RunError(f"{self._snapshot} is damaged ({cause}). Restore it, or start a new run.")

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise RunError(
                f'Run "{self.slug}" can\'t be read or stored: {error}. Put that right, and retry.'
            ) from error
