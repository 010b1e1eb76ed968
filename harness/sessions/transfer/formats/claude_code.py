"""Claude Code's session files, from ~/.claude/projects.

The lines form a tree, since a user can rewind. Each block of a reply has a line of its own.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import filterfalse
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

_WRITTEN_BY_THE_PROGRAM = re.compile(
    r"\[Request interrupted by|<(command-|local-command-|bash-|ide_|system-reminder|task-notif)"
)
_MARKS_OF_A_NOTE = ("isMeta", "isCompactSummary", "isApiErrorMessage")
_COMMAND_PARTS = re.compile(r"<command-(name|args)>(.*?)</command-\1>", re.DOTALL)


def is_line(line: Mapping[str, Any]) -> bool:
    return line.get("type") in ("user", "assistant") and isinstance(line.get("message"), dict)


def read(lines: Sequence[Line]) -> ParsedConversation:
    said: dict[int, list[Message]] = {}
    for index, (where, line) in enumerate(lines):
        with at(where):
            if messages := _messages(line):
                said[index] = timed(messages, line.get("timestamp"))
    # A sub-agent's own file has nothing but its lines.
    main = [index for index in said if not _is_sub_agents(lines[index][1])] or list(said)
    kept = list(_current_branch([line for _, line in lines], {i: said[i] for i in main}))
    left_out = {
        OTHER_BRANCHES: len(main) - len(kept),
        "messages of sub-agents left out": len(said) - len(main),
        NOT_MESSAGES: len(lines) - len(said),
    }
    about = {"from": "Claude Code", "folder": lines[main[-1]][1].get("cwd")}
    messages = joined_replies(message for index in kept for message in said[index])
    return conversation_of(_with_commands_as_typed(messages), about, left_out)


def _is_sub_agents(line: Mapping[str, Any]) -> bool:
    return bool(line.get("isSidechain") or line.get("parent_tool_use_id"))


def _messages(line: Mapping[str, Any]) -> list[Message]:
    match line:
        case {"type": "attachment", "attachment": {"type": "queued_command", "prompt": typed}}:
            return _from_users_side(typed)
        case {"message": message} if is_line(line):
            said = {"role": line["type"], "content": message.get("content")}
            if any(map(line.get, _MARKS_OF_A_NOTE)):
                return as_notes(read_message(said))
            is_reply = line["type"] == "assistant"
            return read_message(said) if is_reply else _from_users_side(said["content"])
    return []


def _from_users_side(content: Any) -> list[Message]:
    """One line may hold both the user's words and the program's, such as an editor's open file."""
    blocks = content if isinstance(content, list) else [{"type": "text", "text": content or ""}]
    notes = [Message("user", b["text"], injected=True) for b in blocks if _is_the_programs(b)]
    others = list(filterfalse(_is_the_programs, blocks))
    said = read_message({"role": "user", "content": others}) if others else []
    return notes + said if notes and _is_the_programs(blocks[0]) else said + notes


def _is_the_programs(block: Any) -> bool:
    text = str(block.get("text")).strip() if isinstance(block, Mapping) else ""
    return text.endswith((">", "]")) and bool(_WRITTEN_BY_THE_PROGRAM.match(text))


def _with_commands_as_typed(messages: list[Message]) -> list[Message]:
    """A slash command that the model answered is a request, though it is stored as markup."""
    command = None
    for index, message in enumerate(messages):
        if message.injected and message.text.startswith("<command-"):
            command = index
        elif message.role == "assistant" and command is not None:
            note = messages[command]
            parts = dict(_COMMAND_PARTS.findall(note.text))
            typed = f"{parts.get('name', note.text)} {parts.get('args', '')}".strip()
            messages[command] = replace(note, text=typed, injected=False)
            command = None
        elif not message.injected or message.text.startswith("<local-command-std"):
            command = None
    return messages


def _current_branch(
    lines: Sequence[Mapping[str, Any]], said: Mapping[int, list[Message]]
) -> Iterator[int]:
    """The indexes of the messages that lead to the last one, in order."""
    index_of: dict[str, int] = {}
    parents: dict[int, int | None] = {}
    previous = None
    for index, line in enumerate(lines):
        id = str(line.get("uuid", index))
        if id in index_of:  # A resumed session may write its history again.
            parents[index] = None
            continue
        # After a compaction or a lost line the parent is missing, and the past is still wanted.
        parent = str(line.get("parentUuid") or line.get("logicalParentUuid"))
        index_of[id], parents[index] = index, index_of.get(parent, previous)
        previous = index if index in said else previous
    way = set(way_to(previous, parents))
    # Parallel calls fork the tree: a result's parent is its own call, not the line before it.
    replies = {_reply_id(lines[index]) for index in way if index in said} - {None}
    open_calls: set[str | None] = set()
    for index in filter(said.__contains__, index_of.values()):
        answered = {message.tool_call_id for message in said[index]}
        if index in way or _reply_id(lines[index]) in replies or answered & open_calls:
            open_calls -= answered
            open_calls.update(call.id for message in said[index] for call in message.tool_calls)
            yield index


def _reply_id(line: Mapping[str, Any]) -> str | None:
    id = line["message"].get("id") if line["type"] == "assistant" else None
    return str(id) if id else None
