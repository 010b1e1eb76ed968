"""Help, and leaving."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...terminal import one_line
from .registry import COMMANDS, command

if TYPE_CHECKING:
    from ...chat.controller import Chat

_KEYS = """
@FILE sends a file along. !COMMAND runs in bash, and !!COMMAND does so privately.
Ctrl-J adds a line, Ctrl-G opens your editor, and Up and Ctrl-R recall input.
Esc stops an answer, Ctrl-O expands a result, and Ctrl-T shows reasoning."""


@command("/help", "List the commands.")
async def show_help(chat: Chat, _: str) -> None:
    width = max(len(each.usage) for each in COMMANDS.values())
    for _name, each in sorted(COMMANDS.items()):
        chat.front.show(f"{each.usage:{width}}  {each.help}")
    for name, skill in chat.conversation.skills.items():
        if f"/{name.lower()}" not in COMMANDS:
            usage = one_line(f"/{name} {skill.argument_hint}")
            chat.front.show(f"{usage:{width}}  Skill: {one_line(skill.description, 70)}")
    if chat.front.interactive:
        chat.front.note(_KEYS)


@command("/quit", "The same as /exit.")
@command("/exit", "Leave. The session is kept.")
async def leave(chat: Chat, _: str) -> None:
    chat.leave()
