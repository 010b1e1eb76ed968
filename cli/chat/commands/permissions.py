"""The command that lists and removes what runs unasked."""

from __future__ import annotations

from typing import TYPE_CHECKING

from harness import ConfigError

from ...terminal import printable
from .registry import command

if TYPE_CHECKING:
    from harness.safety import Permission

    from ...chat.controller import Chat


@command("/permissions [remove N|all]", "List what you have always allowed here, or remove it.")
async def permissions(chat: Chat, line: str) -> None:
    given = _given(chat)
    match line.lower().split():
        case []:
            _list(chat, given)
            return
        case ["remove", "all"]:
            removed = given
        case ["remove", number] if number in map(str, range(1, len(given) + 1)):
            removed = [given[int(number) - 1]]
        case _:
            raise ConfigError("Use /permissions remove N, with a number from /permissions, or all.")
    for each in removed:
        chat.conversation.permissions.remove(each)
        chat.front.note(f"Removed: {_described(each)}")


@command("/accept-edits", "Stop asking before edits to files, or ask again.")
async def accept_edits(chat: Chat, _: str) -> None:
    chat.conversation.accept_edits(not chat.conversation.settings.accept_edits)
    chat.front.note(_mode(chat))


def _given(chat: Chat) -> list[Permission]:
    conversation = chat.conversation
    return conversation.permissions.for_session(conversation.snapshot.transcript)


def _list(chat: Chat, given: list[Permission]) -> None:
    lines = [f"{number}. {_described(each)}" for number, each in enumerate(given, 1)]
    chat.front.show("\n".join(lines) or "You have allowed nothing always in this folder.")
    chat.front.note(_mode(chat))


def _described(permission: Permission) -> str:
    words = printable(str(permission)).replace("\n", "\\n")
    return f"{words}, in this {'session' if permission.session else 'project'}"


def _mode(chat: Chat) -> str:
    if chat.conversation.settings.no_approval:
        return "With --no-approval, nothing asks."
    if chat.conversation.settings.accept_edits:
        return "Edits run unasked, except to hidden files. Deleting and commands still ask."
    return "Edits ask first. /accept-edits changes that."
