"""Commands that finish, copy or leave the session. None destroys anything."""

from __future__ import annotations

import re
from functools import partial
from typing import TYPE_CHECKING

from harness import ConfigError, config

from .changes import changes_since, files_of, restore
from .registry import command

if TYPE_CHECKING:
    from ...chat.controller import Chat

_EFFECTS_REMAIN = "The effects of any tools that ran remain."


@command("/resume", "Finish a turn that was stopped or failed.")
async def resume(chat: Chat, _: str) -> None:
    if chat.conversation.snapshot.status == "idle":
        chat.front.note("There is no unfinished turn.")
    else:
        await chat.resume()


@command("/sessions", "Choose another session to go on in. This one is kept.")
async def sessions(chat: Chat, _: str) -> None:
    from ..picker import pick_session

    if not chat.front.interactive:
        raise ConfigError("/sessions needs a terminal. `harness sessions ls` lists them.")
    conversation = chat.conversation
    async with chat.front.stepped_aside():
        id = await pick_session(conversation.store, conversation.settings.folder, conversation.id)
    if id is not None:
        async with conversation.store.open(id):  # If it is busy or damaged, this chat goes on.
            chat.leave(for_session=id)


@command("/clear", "Start a new session. This one is kept.")
async def clear(chat: Chat, _: str) -> None:
    kept = "" if chat.conversation.is_empty else f" {_kept(chat.conversation.id)}"
    chat.conversation.clear()
    chat.front.note(f"This is a new session.{kept}")


@command("/save NAME", "Keep a copy under this name, and stay here.")
async def save(chat: Chat, name: str) -> None:
    if not name:
        raise ConfigError("Name the copy: /save NAME. The session itself is saved as it goes.")
    await config.save_copy(chat.conversation.store, chat.conversation.stored_id, name)
    chat.front.note(f'Saved a copy as "{name}". Open it with --session {name}')


@command("/fork [NAME]", "Go on in a copy. This session is kept.")
async def fork(chat: Chat, name: str) -> None:
    original = chat.conversation.id
    chat.conversation.fork(name)
    chat.front.note(f'Now in the copy "{chat.conversation.id}". {_kept(original)}')
    chat.front.note(_EFFECTS_REMAIN)


@command("/rewind [TURN]", "Undo the last turn, or all after TURN, in a copy.")
async def rewind(chat: Chat, turn: str) -> None:
    from harness.tools import UndoNotes

    conversation, original = chat.conversation, chat.conversation.id
    if turn and not re.fullmatch(r"[0-9]{1,9}", turn):
        raise ConfigError("/rewind takes the number of the last turn to keep. /history has them.")
    turns = len(conversation.snapshot.turns)
    first_dropped = int(turn) + 1 if turn else turns - 1
    changes = changes_since(chat, first_dropped) if 0 <= first_dropped < turns else None
    restored = ""
    if changes and await chat.front.confirm(f"Restore {files_of(changes)} too?"):
        restored = await restore(chat, changes)
    before = conversation.snapshot
    if turn:
        conversation.fork(turn=int(turn))
    else:
        conversation.undo_turn()
    if conversation.is_empty:
        chat.front.note("Back at the start, in a new session.")
    else:
        carry_over = partial(UndoNotes.carried_over, before)
        await conversation.host.revise(conversation.stored_id, carry_over)
        last = len(conversation.snapshot.turns) - 1
        chat.front.note(f'Back at the end of turn {last}, in the copy "{conversation.id}".')
    chat.front.note(_kept(original) if restored else f"{_kept(original)} {_EFFECTS_REMAIN}")
    if chat.front.interactive:
        chat.recap()
    if restored:  # Last, or the recap would scroll it out of sight.
        chat.front.show(restored)


def _kept(id: str | None) -> str:
    return f'Session "{id}" is kept as it was.'
