"""Which session `--continue` opens, and the saved copies that it passes over."""

from __future__ import annotations

from pydantic_core import to_json

from harness.core.errors import SessionCorruptError, SessionNotFoundError
from harness.sessions.store import JournalStore

from .folders import as_stored, folder_of
from .stored_workspace import workspace_of


def latest_id(store: JournalStore, folder: str) -> str:
    """Of this folder's sessions, the one that changed last."""
    quoted = to_json(stored := as_stored(folder))
    for info, its_folder in store.newest_first(lambda x: quoted in x or b'"workspace"' not in x):
        is_damaged = info.status == "damaged"
        # With no folder, it is an application's session, or one whose folder can't be read.
        may_be_here = its_folder in (stored, None) and (info.turns or is_damaged)
        if may_be_here and _can_continue(store, info.id, stored, is_damaged):
            return info.id
    raise SessionNotFoundError(
        f"There is no session to continue in {folder}. Leave out --continue to start one, or "
        "open another with --session ID. List them with: ",
        command="harness sessions ls",
    )


async def save_copy(store: JournalStore, id: str, name: str) -> None:
    """Copy a session. The copy is never the latest, until a turn of its own replaces the mark."""
    store.fork(id, name)
    async with store.open(name) as copy:
        if workspace := workspace_of(copy.snapshot):
            metadata = copy.snapshot.metadata | {"workspace": workspace | {"saved_as": name}}
            await copy.checkpoint(copy.snapshot.revised(metadata=metadata))


def _can_continue(store: JournalStore, id: str, folder: str, is_damaged: bool) -> bool:
    """A damaged session counts if it may be this folder's, so that nobody misses the damage."""
    try:
        # Searching a journal is far quicker than loading it, and most are another folder's.
        if not _mentions(store, id, folder):
            return is_damaged and not _mentions(store, id, "workspace")
        snapshot = store.load(id)
    except SessionCorruptError:
        return True
    except SessionNotFoundError:  # It was removed after it was listed.
        return False
    is_saved_copy = workspace_of(snapshot).get("saved_as") == id
    return folder_of(snapshot) == folder and not is_saved_copy


def _mentions(store: JournalStore, id: str, text: str) -> bool:
    quoted = to_json(text)
    return any(quoted in line for line in store.read_journal(id))
