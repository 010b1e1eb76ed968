"""A job that Temporal has accepted, and its result, which is read from the store."""

from __future__ import annotations

from contextlib import suppress

from pydantic_core import from_json
from temporalio.client import WorkflowUpdateFailedError, WorkflowUpdateHandle

from harness.core.errors import IncompleteAnswerError, SessionError, SessionNotFoundError
from harness.core.protocols import Store
from harness.core.snapshot import RunSnapshot
from harness.core.threads import in_storage_thread, run_sync
from harness.sessions.journal.journal import Journal
from harness.sessions.store import JournalStore

from .connection import reaching_temporal
from .failures import from_failure


class Job:
    """Work that Temporal has stored. It goes on whether or not anyone waits for it."""

    def __init__(
        self, id: str, key: str | None, update: WorkflowUpdateHandle[int], store: Store
    ) -> None:
        self._id, self._update, self._store = id, update, store
        self.key = key
        """The key of the job's turn. A resume and a drive have none."""

    async def result(self) -> RunSnapshot:
        """The session as this job left it. Raises what the Runner raised on the worker.

        A store of your own has no past revisions. If a later job has written since, a turn's
        result is cut at that turn's end, and any other is the session as it stands.
        """
        try:
            with reaching_temporal():
                revision = await self._update.result()
        except WorkflowUpdateFailedError as failure:
            error, failed_at = from_failure(failure)
            with suppress(SessionError):
                error.snapshot = await in_storage_thread(self._snapshot_at, failed_at)
                if isinstance(error, IncompleteAnswerError):  # Replies are kept out of Temporal.
                    error.text = error.snapshot.text
            raise error from None
        return (await in_storage_thread(self._snapshot_at, revision)).up_to_key(self.key)

    def result_sync(self) -> RunSnapshot:
        return run_sync(self.result())

    def _snapshot_at(self, revision: int | None) -> RunSnapshot:
        """The session at that revision, or as it stands. The next job may have added to it."""
        with suppress(SessionNotFoundError):
            latest = self._store.load(self._id)
            if revision is None or latest.revision == revision:
                return latest
            if latest.revision > revision:
                return self._rewound(latest, revision)
        raise SessionError(
            f'A worker finished the job, but this store lacks its end of "{self._id}". '
            "Give the workers and their clients the same store."
        )

    def _rewound(self, latest: RunSnapshot, revision: int) -> RunSnapshot:
        if not isinstance(self._store, JournalStore):  # The Store protocol has no past revisions.
            return latest
        lines = [*self._store.read_journal(self._id)]
        return Journal.read(self._id, _up_to(revision, lines)).snapshot


def _up_to(revision: int, lines: list[bytes]) -> list[bytes]:
    """The journal's lines up to a revision. A line names its own only if it skips some."""
    reached = 0
    for number, line in enumerate(lines[1:], 1):
        if (reached := from_json(line).get("revision", reached + 1)) > revision:
            return lines[:number]
    return lines
