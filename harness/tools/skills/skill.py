"""Skills: tools with instructions, on from the start or once the model loads them."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any

from harness.core.errors import ConfigError
from harness.core.messages import Message
from harness.core.tools import Tool

MAX_DESCRIPTION_CHARS = 8_000
MAX_INSTRUCTION_CHARS = 500_000

SKILL_REQUEST = "skill:"
"""With a skill's name after it, the `kind` of a message with which the user loads that skill."""


@dataclass(frozen=True)
class Skill:
    """Tools with instructions. Until it is loaded, the model sees only its name and description."""

    name: str
    description: str
    instructions: str = ""
    tools: Sequence[Tool | Callable[..., Any]] = ()
    folder: Path | None = None
    """Once the skill is loaded, the model may read the files in it."""
    _: KW_ONLY
    for_model: bool = True
    """Whether the model is told of it and may load it. If not, only the user can."""
    for_user: bool = True
    """Whether it is among the skills that a user is shown."""
    argument_hint: str = ""
    """What a user writes after its name, such as "[issue number]"."""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w.-]{0,63}", self.name):
            raise ConfigError(
                f"{self.name!r:.80} can't name a skill. Use up to 64 letters, digits and dashes."
            )
        limits = {"description": MAX_DESCRIPTION_CHARS, "instructions": MAX_INSTRUCTION_CHARS}
        for part, limit in limits.items():
            if len(getattr(self, part)) > limit:
                raise ConfigError(
                    f'Shorten the {part} of the skill "{self.name}" to {limit:,} characters.'
                )

    def request(self, arguments: str = "") -> Message:
        """The user's message that loads this skill and asks for it. Send it to start a turn."""
        text = f'Use the skill "{self.name}".'
        if arguments := arguments.strip():
            text += f"\n\nARGUMENTS: {arguments}"
        return Message("user", text, kind=SKILL_REQUEST + self.name)

    @property
    def briefing(self) -> str:
        """What the model reads once it has the skill."""
        files = f'Read the files of this skill with read_skill_file(skill="{self.name}", path=...).'
        return f"{self.instructions}\n\n{files}".strip() if self.folder else self.instructions
