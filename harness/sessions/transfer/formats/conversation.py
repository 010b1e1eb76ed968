"""What every reader gives, and the few things that most of them need."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from harness.core.messages import Message
from harness.core.records import plain
from harness.core.snapshot import RunSnapshot
from harness.sessions.transfer.transcript_repair import RepairedTranscript

Line = tuple[str, dict[str, Any]]
"""A line of a program's session file: where it is, such as "line 7", and its object."""

OTHER_BRANCHES = "messages on abandoned branches left out"
NOT_MESSAGES = "lines that are not messages left out"


@dataclass(frozen=True)
class ParsedConversation:
    """A conversation that was read from another format, and is not stored yet."""

    snapshot: RunSnapshot
    repairs: Counter[str]
    id: str | None = None
    """What it was called where it came from."""


def conversation_of(
    messages: Sequence[Message],
    about: Mapping[str, Any] | None = None,
    left_out: Mapping[str, int] | None = None,
) -> ParsedConversation:
    """Builds a conversation. `about` goes to the metadata, and `left_out` to the report."""
    repaired = RepairedTranscript(messages)
    repaired.repairs.update(left_out or {})
    repaired.repairs["messages with parts that are stored but never sent"] = sum(
        message.opaque is not None for message in messages
    )
    metadata = {"imported": plain(dict(about))} if about else {}
    snapshot = repaired.snapshot().model_copy(update={"metadata": metadata})
    return ParsedConversation(snapshot, +repaired.repairs)


def joined_replies(messages: Iterable[Message]) -> list[Message]:
    """For formats that record a reply's reasoning, text and calls apart. Empty ones are dropped."""
    runs: list[list[Message]] = []
    for message in messages:
        if runs and _continues(runs[-1][-1], message):
            runs[-1].append(message)
        else:
            runs.append([message])
    whole = (run[0] if len(run) == 1 else as_one(run) for run in runs)
    return [m for m in whole if m.role == "tool" or m.reasoning or m.opaque or not m.is_empty]


def _continues(before: Message, piece: Message) -> bool:
    """Whether the piece belongs to the reply before it. Text after a call starts a new reply."""
    return before.role == piece.role == "assistant" and not (before.tool_calls and piece.text)


def as_one(pieces: Sequence[Message]) -> Message:
    """The first message, with the content of them all."""
    unsent = [part for each in pieces if each.opaque for part in each.opaque["imported"]["content"]]
    return replace(
        pieces[0],
        text="\n\n".join(each.text for each in pieces if each.text),
        reasoning="\n\n".join(each.reasoning for each in pieces if each.reasoning),
        tool_calls=tuple(call for each in pieces for call in each.tool_calls),
        images=tuple(image for each in pieces for image in each.images),
        files=tuple(file for each in pieces for file in each.files),
        opaque={"imported": {"content": unsent}} if unsent else None,
    )


def as_notes(messages: Iterable[Message]) -> list[Message]:
    """What a program put in the conversation. A note begins no turn, and gives no title."""
    return [
        each if each.role == "tool" else replace(each, role="user", injected=True, tool_calls=())
        for each in messages
    ]


def timed(messages: Iterable[Message], when: Any) -> list[Message]:
    """`when` is in ISO format or seconds since 1970. Anything else gives no time."""
    time = None
    with suppress(ValueError, TypeError, OverflowError, OSError):
        is_text = isinstance(when, str)
        time = datetime.fromisoformat(when) if is_text else datetime.fromtimestamp(when, UTC)
        time = time.astimezone(UTC)
    return [replace(each, time=time) for each in messages]


def way_to(last: Hashable, parents: Mapping[Any, Any]) -> list[Any]:
    """The ids from the root of a tree to `last`."""
    way: dict[Hashable, None] = {}
    while last in parents and last not in way:
        way[last] = None
        last = parents[last]
    return list(reversed(way))


@contextmanager
def at(where: str) -> Iterator[None]:
    """Say where in the file a value was wrong, or of another type than its format has there."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{where}: {error}") from error
    except (TypeError, AttributeError, KeyError) as error:
        raise ValueError(f"{where}: it is not as its format has it") from error


def has_words(value: Any) -> bool:
    """Whether the value holds prose, and not only ids, names and numbers."""
    text = json.dumps(value, separators=(",", ":"), ensure_ascii=False, default=str)
    return " " in text or not text.isascii()


def lowered(data: Mapping[Any, Any]) -> dict[str, Any]:
    return {str(key).lower(): value for key, value in data.items()}


def field_of(fields: Mapping[str, Any], key: str, kind: type) -> Any:
    """A list or an object, which is empty if it is missing or null."""
    value = fields.get(key)
    if value is not None and not isinstance(value, kind):
        expected = "a list" if kind is list else "an object"
        raise ValueError(f'"{key}" must be {expected}, not {value!r:.40}')
    return value or kind()
