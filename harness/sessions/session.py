"""An open session: the one writer of a journal, in any store."""

from __future__ import annotations

import asyncio
import os
import threading
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import closing, suppress
from typing import Protocol, Self

from harness.core.errors import HarnessError, SessionBusyError, SessionError
from harness.core.snapshot import RunSnapshot
from harness.core.threads import Done, in_storage_thread, run_sync, running_loop, to_the_end

from .journal.cache import JournalCache
from .journal.journal import Journal
from .journal.lines import with_version

_POLL_SECONDS = 0.02


class OverwrittenError(SessionError):
    """From a Writer: the stored bytes were changed in place, so only memory has the session."""

    def __init__(self, rescue: Callable[[Iterable[bytes]], SessionError]) -> None:
        super().__init__("Another program changed the session.")
        self.rescue = rescue
        """Keeps these lines, and gives the error that tells the caller where they are."""


class Writer(Protocol):
    """A store's exclusive hold on one journal."""

    def read(self) -> Iterable[bytes] | None:
        """Its whole lines, or None if the session is new."""

    def append(self, line: bytes) -> None:
        """Store a line durably. Raises SessionError if it can't."""

    def mark(self, version: int) -> None:
        """Durably put that format version in the header. Raises SessionError if it can't."""

    def delete(self) -> None: ...

    def discard(self) -> None:
        """Remove the journal that this writer began, and nothing that was there before."""

    def close(self) -> None: ...


class OpenSession:
    """A locked session that takes checkpoints, for use in `with` or `async with`.

    Outside an event loop the lock is taken at once. Inside one, it is taken on entering.
    """

    def __init__(
        self, id: str, lock: Callable[[], Writer], wait: float, cache: JournalCache
    ) -> None:
        self.id = id
        self._lock, self._wait, self._cache = lock, wait, cache
        self._writer: Writer | None = None
        self._closed = self._is_new = False
        self._failure: BaseException | None = None
        self._writing = threading.Lock()
        self._queued: threading.Event | None = None
        self._process = os.getpid()
        if running_loop() is None:
            self.__enter__()

    @property
    def snapshot(self) -> RunSnapshot:
        """The last checkpoint."""
        self.__enter__()
        return self._snapshot

    def checkpoint(self, snapshot: RunSnapshot) -> Awaitable[None]:
        """Store a descendant of the last checkpoint. Await it inside an event loop; outside one,
        it is done when it returns."""
        if running_loop() is None:
            self._write(snapshot)
            return Done()
        done = threading.Event()
        written = in_storage_thread(self._write_after, self._queued, snapshot, done)
        self._queued = done
        return to_the_end(written)

    def close(self) -> None:
        """Let checkpoints under way finish, and release the lock."""
        if os.getpid() != self._process:
            return
        if self._queued:
            self._queued.wait()
        with self._writing:
            self._closed = True
            if writer := self._writer:
                self._writer = None
                with closing(writer):
                    self._cache.keep(self._journal)

    def __enter__(self) -> Self:
        if self._writer is None and not self._closed:
            if self._wait:
                run_sync(self.__aenter__())
            else:
                self._open()
        return self

    def __exit__(self, *exc: object) -> None:
        try:
            if any(isinstance(each, Exception) for each in exc):
                self._remove_if_unused()
        finally:
            self.close()

    async def __aenter__(self) -> Self:
        # The wait is spent on the loop: waiters must not take the threads that the holder needs.
        deadline = time.monotonic() + self._wait
        while self._writer is None and not self._closed:
            try:
                await to_the_end(in_storage_thread(self._try_to_open, deadline))
                if self._writer is None:
                    await asyncio.sleep(_POLL_SECONDS)
            except asyncio.CancelledError:
                await self.__aexit__()
                raise
        return self

    async def __aexit__(self, *exc: object) -> None:
        await to_the_end(in_storage_thread(self.__exit__, *exc))

    def _remove_if_unused(self) -> None:
        """A first message that is refused must not leave an empty session behind."""
        if self._is_new and not self._queued and os.getpid() == self._process:
            with self._writing, suppress(SessionError):
                if self._writer and not (self._snapshot.revision or self._failure):
                    self._writer.discard()

    def _try_to_open(self, deadline: float) -> None:
        """Tries once. It raises only past the deadline, as an error could hide a cancellation."""
        try:
            self._open()
        except SessionBusyError:
            if time.monotonic() >= deadline:
                raise

    def _open(self) -> None:
        writer = self._lock()
        try:
            if (lines := writer.read()) is None:
                self._journal, header = Journal.start(self.id)
                writer.append(header)
                self._is_new = True
            else:
                self._journal = self._cache.read(self.id, lines)
        except BaseException:
            writer.close()
            raise
        self._snapshot, self._writer = self._journal.snapshot, writer

    def _write_after(
        self, earlier: threading.Event | None, snapshot: RunSnapshot, done: threading.Event
    ) -> None:
        try:
            if earlier:
                earlier.wait()
            self._write(snapshot)
        finally:
            done.set()

    def _write(self, snapshot: RunSnapshot) -> None:
        if os.getpid() != self._process:  # A forked child has the file, but not the lock.
            raise SessionBusyError(
                f'Session "{self.id}" belongs to process {self._process}, which forked this one. '
                "Open sessions in the process that writes to them."
            )
        with self._writing:
            if self._writer is None:
                raise SessionError(f'Session "{self.id}" is not open. Write to it inside `with`.')
            if self._failure:
                raise SessionError(
                    f'Session "{self.id}" takes no more checkpoints after a failed write. '
                    "Open it again to go on from the last one."
                ) from self._failure
            line, version = None, self._journal.version
            try:
                if line := self._journal.record(snapshot):
                    # The mark comes first, so that no older release ever reads the line.
                    if self._journal.version > version:
                        self._writer.mark(self._journal.version)
                    self._writer.append(line)
            except BaseException as error:
                # Only a refusal is sure to leave the journal in step with what is stored.
                if line or not isinstance(error, HarnessError):
                    self._failure = error
                if isinstance(error, OverwrittenError):
                    raise error.rescue(lines_of(self.id, self._snapshot)) from None
                raise
            self._snapshot = snapshot


def lines_of(id: str, snapshot: RunSnapshot) -> list[bytes]:
    """A whole journal that leads to this snapshot in one checkpoint."""
    journal, header = Journal.start(id)
    line = journal.record(snapshot)
    return [with_version(header, journal.version), *filter(None, [line])]
