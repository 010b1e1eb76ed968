"""Commands that show and take back what the file tools changed."""

from __future__ import annotations

import asyncio
import os
from typing import TYPE_CHECKING

from harness import ConfigError

from ...terminal import counted
from .registry import command

if TYPE_CHECKING:
    from harness.tools import FileChanges

    from ...chat.controller import Chat

SHELL_STAYS = "What shell commands did is not undone."
_NAMES_WIDTH = 44


@command("/diff [all]", "Show what the file tools changed in the last turn, or in the session.")
async def diff(chat: Chat, scope: str) -> None:
    if scope.lower() not in ("", "all", "session", "turn"):
        raise ConfigError("Use /diff for the last turn that changed a file, or /diff all.")
    changes = changes_since(chat, 0)
    if (turn := changes.last_turn) is not None and scope.lower() in ("", "turn"):
        changes = changes_since(chat, turn)
        chat.front.note(f"Turn {turn} changed this. /diff all shows the whole session.")
    if shown := await asyncio.to_thread(changes.diff):
        chat.front.show_diff(shown)
    else:
        chat.front.show("The file tools have changed no file.")


@command("/undo", "Restore the files that the last turn changed. Shell commands are not undone.")
async def undo(chat: Chat, _: str) -> None:
    conversation = chat.conversation
    if (turn := changes_since(chat, 0).last_turn) is None:
        chat.front.note(f"The file tools have changed nothing in this folder. {SHELL_STAYS}")
        return
    is_earlier = chat.front.interactive and turn < len(conversation.snapshot.turns) - 1
    changes = changes_since(chat, turn)
    question = f"Undo turn {turn}, which changed {files_of(changes)}?"
    if not is_earlier or await chat.front.confirm(question):
        chat.front.show(await restore(chat, changes))


def changes_since(chat: Chat, turn: int) -> FileChanges:
    from harness.tools import FileChanges

    return FileChanges(chat.conversation.snapshot, chat.conversation.settings.folder, turn)


def files_of(changes: FileChanges) -> str:
    """Their names, or their number if the names would not fit in a question."""
    names = ", ".join(paths := changes.paths)
    return names if len(names) <= _NAMES_WIDTH else counted(len(paths), "file")


async def restore(chat: Chat, changes: FileChanges) -> str:
    """Take the changes back, put that on record, and give what to tell the user."""
    conversation = chat.conversation
    report = changes.undo()  # Not in a thread, so that Ctrl-C can't stop it halfway.
    await conversation.host.revise(conversation.stored_id, lambda now: changes.noted(now, report))
    lines = []
    for name in report.restored:
        exists = os.path.lexists(os.path.join(conversation.settings.folder, name))
        lines.append(f"Restored {name}" if exists else f"Removed {name}")
    lines += [f"Left {name} as it is: {why}." for name, why in report.left.items()]
    if changes.has_unknown_calls:
        lines.append("A file tool was cut off. If it changed anything, that is not undone.")
    return "\n".join([*lines, SHELL_STAYS])
