"""Items of OpenAI's Responses API, which Codex and the OpenAI Agents SDK store."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .blocks import Chat, call_of


def is_item(data: Mapping[str, Any]) -> bool:
    """An item that is not a message. A message has a role, and is read like any other."""
    kind = str(data.get("type"))
    return "role" not in data and kind.endswith(("reasoning", "_call", "_output", "compaction"))


def as_chat(item: Mapping[str, Any]) -> Chat:
    id = item.get("call_id")
    match item:
        case {"type": "reasoning"}:
            parts = [*(item.get("summary") or ()), *(item.get("content") or ())]
            return {"role": "assistant", "reasoning": "\n\n".join(part["text"] for part in parts)}
        case {"type": "function_call", "arguments": given} | {
            "type": "custom_tool_call",
            "input": given,
        }:
            return {"role": "assistant", "tool_calls": [call_of(id, item.get("name"), given)]}
        case {"type": "local_shell_call", "action": action}:
            return {"role": "assistant", "tool_calls": [call_of(id, "local_shell", action)]}
        case {"call_id": _, "output": output}:
            return {"role": "tool", "tool_call_id": id, "content": output}
    return {"role": "assistant", "content": [dict(item)]}  # Such as a search on OpenAI's side.
