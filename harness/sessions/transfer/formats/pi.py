"""pi's session files, from ~/.pi/agent/sessions. Since its version 2, the lines form a tree."""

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
    way_to,
)
from .messages import read_message


def is_line(line: Mapping[str, Any]) -> bool:
    return line.get("type") == "message" and isinstance(line.get("message"), dict)


def read(lines: Sequence[Line]) -> ParsedConversation:
    about: dict[str, Any] = {"from": "pi"}
    said: dict[str, list[Message]] = {}
    parents: dict[str, str | None] = {}
    left_out: Counter[str] = Counter()
    last = None
    for where, line in lines:
        if line.get("type") == "session":
            about["folder"] = line.get("cwd")
            continue
        id = where if str(line.get("id", where)) in parents else str(line.get("id", where))
        parent = line.get("parentId", last)
        is_lost = parent is not None and str(parent) not in parents
        parents[id] = last if is_lost else str(parent)
        with at(where):
            said[id] = timed(_messages(line.get("message", line)), line.get("timestamp"))
        left_out[NOT_MESSAGES] += not said[id]
        last = id
    messages = [message for id in way_to(last, parents) for message in said[id]]
    left_out[OTHER_BRANCHES] = sum(map(len, said.values())) - len(messages)
    return conversation_of(joined_replies(messages), about, left_out)


def _messages(entry: Mapping[str, Any]) -> list[Message]:
    match entry:
        case {"role": "toolResult", "content": content}:
            fields = {"tool_call_id": entry.get("toolCallId"), "name": entry.get("toolName")}
            failed = entry.get("isError")
            return read_message({"role": "tool", "content": content, "is_error": failed} | fields)
        case {"role": "user" | "assistant" as role, "content": content}:
            return read_message({"role": role, "content": content})
        case {"role": "bashExecution", "command": command, "output": output}:
            # The user ran some of these with "!!", which keeps them from the model.
            ran = Message("user", f"The user ran: {command}\n{output}")
            return [] if entry.get("excludeFromContext") else as_notes([ran])
        case {"summary": content} | {"content": content}:
            return as_notes(read_message({"role": "user", "content": content}))
    return []
