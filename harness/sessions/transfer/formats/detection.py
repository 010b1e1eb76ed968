"""Telling a file's format from its content, and giving it to that format's reader."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from . import chatgpt, claude_code, codex, go_harness, messages, pi
from .conversation import ParsedConversation, at, conversation_of, lowered

MAX_CONVERSATIONS = 10_000

_SESSION_FILES = (codex, claude_code, pi)
"""Formats with one conversation in a file, and a line for each thing that happened."""
_OBJECTS: dict[str, Callable[[Mapping[str, Any]], ParsedConversation]] = {
    "mapping": chatgpt.read,
    **dict.fromkeys(messages.LIST_KEYS, messages.read_object),
    "transcript": go_harness.read,
}
"""Formats with an object for each conversation, by the key that it has."""
_UNKNOWN = (
    "its format is unknown. Harness reads its own exports, session files of Claude Code, Codex and "
    "pi, ChatGPT's conversations.json, and messages in OpenAI's, Anthropic's or ShareGPT's format"
)


def read_conversations(values: Sequence[tuple[str, Any]]) -> list[ParsedConversation]:
    """From a file's JSON values and where each is. Raises ValueError, saying what is wrong."""
    match values:
        case [(_, [first, *_] as listed)] if not messages.is_message(first):
            word = "conversation" if _is_conversation(first) else "item"
            values = [(f"{word} {number}", each) for number, each in enumerate(listed, 1)]
    if not _is_conversation(values[0][1]):
        return [_read_lines(values)]
    if len(values) > MAX_CONVERSATIONS:
        raise ValueError(f"it holds over {MAX_CONVERSATIONS:,} conversations. Split it")
    conversations = []
    for where, value in values:
        with at(where):
            conversations.append(_read_conversation(value))
    return conversations


def _is_conversation(value: Any) -> bool:
    if isinstance(value, dict):
        return not messages.is_message(value) and not lowered(value).keys().isdisjoint(_OBJECTS)
    return isinstance(value, list)


def _read_conversation(value: Any) -> ParsedConversation:
    if not _is_conversation(value):
        raise ValueError(
            f'expected a list of messages, or an object with "messages", not {value!r:.60}'
        )
    if isinstance(value, list):
        return conversation_of(messages.read_list(value))
    keys = lowered(value).keys()
    return next(read for key, read in _OBJECTS.items() if key in keys)(value)


def _read_lines(values: Sequence[tuple[str, Any]]) -> ParsedConversation:
    places, lines = zip(*values, strict=True)
    if messages.is_message(lines[0]):
        return conversation_of(messages.read_list(lines, places))
    if conversation := read_session_file(values):
        return conversation
    raise ValueError(_UNKNOWN)


def read_session_file(values: Sequence[tuple[str, Any]]) -> ParsedConversation | None:
    """None if these are not the lines of a program's session file."""
    lines = [line for _, line in values]
    if all(isinstance(line, dict) for line in lines):
        for format in _SESSION_FILES:
            if any(map(format.is_line, lines)):
                conversation: ParsedConversation = format.read(values)
                if not conversation.snapshot.transcript:
                    raise ValueError("it holds no messages")
                return conversation
    return None
