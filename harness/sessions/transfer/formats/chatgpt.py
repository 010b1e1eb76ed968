"""conversations.json, from ChatGPT's export. Edits and second tries make each one a tree."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from harness.core.messages import Message

from .blocks import call_of
from .conversation import (
    OTHER_BRANCHES,
    ParsedConversation,
    as_one,
    at,
    conversation_of,
    field_of,
    has_words,
    joined_replies,
    timed,
    way_to,
)
from .messages import read_message

_CUSTOM_INSTRUCTIONS = ("user_profile", "user_instructions", "model_set_context")


def read(conversation: Mapping[str, Any]) -> ParsedConversation:
    nodes = field_of(conversation, "mapping", dict)
    parents = {id: node.get("parent") for id, node in nodes.items()}
    parents |= {
        child: id
        for id, node in nodes.items()
        for child in node.get("children") or ()
        if child in nodes
    }
    last = conversation.get("current_node")
    if last not in nodes:
        branching = set(parents.values())
        last = next((id for id in reversed(nodes) if id not in branching), None)
    way = [id for id in way_to(last, parents) if nodes[id].get("message")]
    messages: list[Message] = []
    for id in way:
        with at(f"message {id}"):
            message = nodes[id]["message"]
            for each in timed(_messages(id, message), message.get("create_time")):
                if each.role == "tool" and messages and messages[-1].tool_calls:
                    messages.append(replace(each, tool_call_id=messages[-1].tool_calls[0].id))
                elif each.role == "tool" and messages and messages[-1].tool_call_id:
                    messages[-1] = as_one([messages[-1], each])  # A search gives one for each page.
                elif each.role != "tool" or each.opaque or not each.is_empty:  # Not a spinner.
                    messages.append(each)
    others = sum(bool(node.get("message")) for node in nodes.values()) - len(way)
    about = {"from": "ChatGPT", "title": conversation.get("title")}
    return conversation_of(joined_replies(messages), about, {OTHER_BRANCHES: others})


def _messages(id: str, message: Mapping[str, Any]) -> list[Message]:
    role, content = message["author"]["role"], message.get("content") or {}
    if instructions := [content[key] for key in _CUSTOM_INSTRUCTIONS if content.get(key)]:
        return read_message({"role": "system", "content": instructions})
    if thoughts := content.get("thoughts"):
        text = "\n\n".join(each.get("content") or each.get("summary") or "" for each in thoughts)
        return read_message({"role": "assistant", "reasoning": text})
    if content.get("content_type") == "reasoning_recap":  # Such as "Thought for 5 seconds".
        return read_message({"role": "assistant", "reasoning": content.get("content")})
    parts, tool = _parts(content), message.get("recipient") or "all"
    if role == "assistant" and tool != "all" and all(isinstance(each, str) for each in parts):
        return read_message({"role": role, "tool_calls": [call_of(id, tool, "\n".join(parts))]})
    name = message["author"].get("name") if role == "tool" else None
    return read_message({"role": role, "name": name, "content": parts})


def _parts(content: Mapping[str, Any]) -> list[Any]:
    """The text, and whatever else it holds. A picture is only the name of a file in the export."""
    if "parts" in content:
        return [part if isinstance(part, str) else _part(part) for part in content["parts"] if part]
    texts = [content.get(key) for key in ("title", "url", "text", "result", "summary")]
    return list(filter(None, texts)) or ([_part(content)] if has_words(content) else [])


def _part(part: Mapping[str, Any]) -> Any:
    return part.get("text") or {"type": part.get("content_type"), **part}
