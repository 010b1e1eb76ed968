"""The table of slash commands, and how a line reaches one."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from harness import ConfigError

if TYPE_CHECKING:
    from harness.tools import Skill

    from ...chat.controller import Chat
    from ...chat.typed_lines import TypedLine

Handler = Callable[["Chat", str], Awaitable[None]]


@dataclass(frozen=True)
class SlashCommand:
    """A slash command: how it is typed, its line in /help, and the function that runs it."""

    usage: str
    help: str
    run: Handler


COMMANDS: dict[str, SlashCommand] = {}


def command(usage: str, help: str) -> Callable[[Handler], Handler]:
    """Register a function of the chat and the rest of the line, under a usage like "/save NAME"."""

    def register(run: Handler) -> Handler:
        COMMANDS[usage.split()[0]] = SlashCommand(usage, help, run)
        return run

    return register


def is_command(line: str) -> bool:
    """It may name a skill too. A path such as /etc/hosts, or several lines, is a message."""
    return bool(re.fullmatch(r"/\w[\w.-]*([ \t].*)?", line.strip()))


async def run_command(chat: Chat, line: TypedLine) -> None:
    """A command outranks a skill of the same name."""
    name, *rest = line.text.split(maxsplit=1)
    argument = "".join(rest)
    if found := COMMANDS.get(name.lower()):
        if argument and " " not in found.usage:
            raise ConfigError(f"{found.usage} takes nothing after it.")
        await found.run(chat, argument)
    elif skill := _skill_named(name[1:], chat.conversation.skills):
        await chat.send_line(line, skill.request(argument))
    elif re.fullmatch(r"/[A-Za-z][A-Za-z-]*", name):
        raise ConfigError(
            f"There is no command {name}. /help lists them, and /{name} sends it as a message."
        )
    else:  # Such as /notes.txt.
        await chat.send_line(line)


def _skill_named(name: str, skills: dict[str, Skill]) -> Skill | None:
    alike = (skill for skill in skills.values() if skill.name.casefold() == name.casefold())
    return skills.get(name) or next(alike, None)
