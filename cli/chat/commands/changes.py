"""Commands that show and take back what the file tools changed."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from harness import ConfigError

from .registry import command

if TYPE_CHECKING:
    from harness.tools import FileChanges, UndoReport

    from ...chat.controller import Chat

SHELL_STAYS = "What shell commands did is not undone."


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
    question = f"The last changes are from turn {turn}. Undo those?"
    if is_earlier and not await chat.front.confirm(question):
        return
    changes = changes_since(chat, turn)
    report = restore(chat, changes)
    await conversation.host.revise(conversation.stored_id, lambda now: changes.noted(now, report))


def changes_since(chat: Chat, turn: int) -> FileChanges:
    from harness.tools import FileChanges

    return FileChanges(chat.conversation.snapshot, chat.conversation.settings.folder, turn)


def restore(chat: Chat, changes: FileChanges) -> UndoReport:
    """Not in a thread, so that Ctrl-C can't stop it halfway."""
    report = changes.undo()
    lines = [f"Restored {name}" for name in report.restored]
    lines += [f"Left {name} as it is: {why}." for name, why in report.left.items()]
    if changes.has_unknown_calls:
        lines.append("A file tool was cut off. If it changed anything, that is not undone.")
    chat.front.show("\n".join([*lines, SHELL_STAYS]))
    return report
