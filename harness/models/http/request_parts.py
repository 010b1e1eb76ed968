"""What the encoders of all APIs do alike."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from pydantic_core import to_json

from harness.core.messages import Message
from harness.core.views import leading_instructions

NO_TEXT = "(no text)"
"""Servers refuse an empty result."""


def body_start(fields: Mapping[str, Any], list_name: bytes) -> bytes:
    """A body up to the bracket that opens its list of messages. Fields of None are left out."""
    given = {name: value for name, value in fields.items() if value is not None}
    return b'%s,"%s":[' % (to_json(given)[:-1], list_name)


def system_text(messages: Sequence[Message]) -> tuple[str, int]:
    """The leading instructions as one text, and where the other messages start."""
    leading = leading_instructions(messages)
    return "\n\n".join(each.text for each in leading if not each.is_empty), len(leading)


def as_users_text(instruction: Message) -> str:
    """For a server that takes instructions only at the start."""
    return f"[Instruction] {instruction.text}"


@lru_cache(maxsize=1024)
def valid_name(name: str) -> str:
    return re.sub(r"[^a-zA-Z0-9_-]", "_", name)[:64] or "unnamed"
