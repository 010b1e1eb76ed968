"""The ledger's entries: what each tool call was about, in a few words."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from harness.core.messages import Message, ToolCall

_NAMING_WORDS = frozenset({
    "path", "filepath", "file", "filename", "dir", "directory", "folder", "source", "destination",
    "url", "uri", "id", "name", "table", "repo", "repository", "branch",
})  # fmt: skip
"""A parameter whose name ends in one of these, or in its plural, names a thing."""
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_LONGEST_NAME = 300
_LONGEST_GIST = 80
_MOST_NAMES = 20


class Entry(NamedTuple):
    """A tool, and one thing that it was called on."""

    tool: str
    subject: str
    is_name: bool
    """Whether the subject is a whole path, address or id, and not the gist of the arguments."""


def entries_of(message: Message) -> tuple[Entry, ...]:
    return message.memo("ledger", _entries_of) if message.tool_calls else ()


def ledger_lines(entries: Iterable[Entry]) -> list[str]:
    """A line for each subject, with the tools that were called on it."""
    tools: dict[str, dict[str, None]] = defaultdict(dict)
    for each in entries:
        tools[each.subject][each.tool] = None
    return [f"- {', '.join(names)}: {subject}" for subject, names in tools.items()]


def _entries_of(message: Message) -> tuple[Entry, ...]:
    return tuple(entry for call in message.tool_calls for entry in _entries_of_call(call))


def _entries_of_call(call: ToolCall) -> list[Entry]:
    tool, arguments = gist(call.name), call.args
    values = (each for key, value in arguments.items() if _names(key) for each in _plain(value))
    # One line each, so that no argument can pass for another part of the message.
    names = [each for each in values if len(each) <= _LONGEST_NAME and each.isprintable()]
    if names:
        return [Entry(tool, name, True) for name in names[:_MOST_NAMES]]
    subject = gist(", ".join(each for value in arguments.values() for each in _plain(value)))
    return [Entry(tool, subject, False)] if subject else []


def _names(parameter: str) -> bool:
    words = _WORD.findall(parameter)
    return bool(words) and words[-1].lower().removesuffix("s") in _NAMING_WORDS


def _plain(value: Any) -> list[str]:
    """The value, or the items of a list, if they are text or numbers."""
    items = value if isinstance(value, list) else [value]
    return [str(each) for each in items if type(each) in (str, int, float) and each != ""]


def gist(text: str) -> str:
    line = " ".join(text[: 4 * _LONGEST_GIST].split())
    return line if len(line) <= _LONGEST_GIST else line[:_LONGEST_GIST] + "…"
