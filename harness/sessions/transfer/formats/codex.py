"""Codex's session files, from ~/.codex/sessions.

Each line wraps an item of the Responses API, or an event. The earliest files have bare items.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from harness.core.messages import Message

from .conversation import (
    NOT_MESSAGES,
    OTHER_BRANCHES,
    Line,
    ParsedConversation,
    as_notes,
    at,
    conversation_of,
    joined_replies,
    timed,
)
from .messages import is_message, read_message

_WRITTEN_BY_THE_PROGRAM = (
    "<environment_context>",
    "<user_instructions>",
    "# AGENTS.md instructions",
    "<turn_aborted>",
    "<user_shell_command>",
    "<skill>",
)


def is_line(line: Mapping[str, Any]) -> bool:
    is_wrapped = line.get("type") in ("session_meta", "response_item") and "payload" in line
    is_early_header = line.keys() - {"instructions", "git"} == {"id", "timestamp"}
    return is_wrapped or is_early_header or line.get("record_type") == "state"


def read(lines: Sequence[Line]) -> ParsedConversation:
    messages: list[Message] = []
    about: dict[str, Any] = {"from": "Codex"}
    left_out: Counter[str] = Counter()
    for where, line in lines:
        item = line.get("payload", line)
        with at(where):
            match line.get("type"), item:
                case ("session_meta", _) | (None, {"instructions": _}):
                    # Its instructions are about Codex's own tools, so they are kept and not sent.
                    instructions = item.get("base_instructions") or item.get("instructions")
                    about |= {"folder": item.get("cwd"), "instructions": instructions}
                case "event_msg", {"type": "thread_rolled_back", "num_turns": int(turns)}:
                    left_out[OTHER_BRANCHES] += _roll_back(messages, turns)
                case "compacted", {"message": str(summary)} if summary:
                    messages += as_notes([Message("user", summary)])
                case kind, _ if (kind == "response_item" or item is line) and is_message(item):
                    messages += timed(_messages(item), line.get("timestamp"))
                case _:
                    left_out[NOT_MESSAGES] += 1
    return conversation_of(joined_replies(messages), about, left_out)


def _messages(item: Mapping[str, Any]) -> list[Message]:
    messages = read_message(item)
    last = messages[-1]
    is_note = last.role == "user" and last.text.lstrip().startswith(_WRITTEN_BY_THE_PROGRAM)
    # Its developer messages describe Codex's sandbox, and must not pass for today's rules.
    return as_notes(messages) if is_note or last.is_instruction else messages


def _roll_back(messages: list[Message], turns: int) -> int:
    """Remove the last turns, and count their messages."""
    before = len(messages)
    while turns > 0 and messages:
        last = messages.pop()
        turns -= last.role == "user" and not last.injected
    return before - len(messages)
