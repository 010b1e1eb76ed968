"""Content blocks as Anthropic's API writes them, and as pi and training sets vary them."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

Chat = dict[str, Any]
"""A message in OpenAI's chat format."""

_TEXTS = ("text", "input_text", "output_text", "summary_text", "reasoning_text")
_CALLS = ("tool_use", "toolCall", "tool_call", "tool-call")
_RESULTS = ("tool_result", "tool-result")


def without_blocks(message: Chat) -> list[Chat]:
    """The results that a message's content holds, and then the message with its calls and
    reasoning in fields of their own."""
    content = message.get("content")
    if not isinstance(content, list) or not any(isinstance(each, Mapping) for each in content):
        return [message]
    results, parts, calls, thoughts = [], [], [], []
    for block in content:
        kind = block.get("type") if isinstance(block, Mapping) else None
        if kind in _RESULTS:
            results += without_blocks(_result(block))
        elif kind in _CALLS and message.get("role") == "assistant":
            calls.append(_call(block))
        elif kind in ("thinking", "reasoning") and isinstance(text := _words(block), str):
            thoughts.append(text)
        elif kind != "redacted_thinking":  # Only the provider that wrote it could read it.
            parts.append(_part(block) if kind else block)
    rest = message | {"content": parts}
    if calls:
        rest["tool_calls"] = [*(message.get("tool_calls") or ()), *calls]
    if thoughts:
        rest["reasoning_content"] = "\n\n".join(thoughts)
    return results if results and not (parts or calls or thoughts) else [*results, rest]


def call_of(id: Any, name: Any, arguments: Any) -> dict[str, Any]:
    """A call in OpenAI's format. Free text, such as a patch, becomes the argument "input"."""
    if isinstance(arguments, str) and arguments.strip():
        with suppress(ValueError):
            if isinstance(json.loads(arguments), dict):
                return {"id": id, "function": {"name": name, "arguments": arguments}}
    if arguments and not isinstance(arguments, Mapping):
        arguments = {"input": arguments}
    return {"id": id, "function": {"name": name, "arguments": arguments or None}}


def _first(block: Mapping[str, Any], *keys: str) -> Any:
    return next((block[key] for key in keys if block.get(key) is not None), None)


def _words(block: Mapping[str, Any]) -> Any:
    return _first(block, "text", "thinking", "value", "content")


def _call(block: Mapping[str, Any]) -> dict[str, Any]:
    if isinstance(value := block.get("value"), str):
        block = json.loads(value)
    arguments = _first(block, "input", "arguments", "args")
    return call_of(_first(block, "id", "toolCallId"), _first(block, "name", "toolName"), arguments)


def _result(block: Mapping[str, Any]) -> Chat:
    return {
        "role": "tool",
        "tool_call_id": _first(block, "tool_use_id", "toolCallId"),
        "content": _first(block, "content", "output", "result", "value", "text"),
        "is_error": block.get("is_error"),
    }


def _part(block: Mapping[str, Any]) -> Mapping[str, Any]:
    """The block as a part in OpenAI's format. One with no such form stays as it is."""
    match block:
        case {"type": kind} if kind in _TEXTS:
            words = _words(block)
            if words is None and len(block) > 1:
                raise ValueError(f'a part of the type "{kind}" has no "text"')
            return {"type": "text", "text": words}
        case {"type": "image", "source": {"media_type": kind, "data": data}} | {
            "type": "image",
            "mimeType": kind,
            "data": data,
        }:
            return {"type": "image_url", "image_url": f"data:{kind};base64,{data}"}
        case {"type": "image", "source": {"url": url}} | {"type": "input_image", "image_url": url}:
            return {"type": "image_url", "image_url": url}
        case {"type": "document", "source": {"type": "text", "data": text}}:
            return {"type": "text", "text": text}
        case {"type": "document", "source": {"type": "base64", "data": data}}:
            return {"type": "file", "file": {"filename": block.get("title"), "file_data": data}}
    return block
