"""Repairs answers that break the protocol, which the SDK would refuse whole for one bad part."""

from __future__ import annotations

import json
from typing import Any

from mcp import types
from pydantic import TypeAdapter, ValidationError

_BLOCK: TypeAdapter[types.ContentBlock] = TypeAdapter(types.ContentBlock)


def mend(result: dict[str, Any]) -> None:
    """Changes the result of a call, or of a request for the tools, in place."""
    if not result or result.keys() & {"content", "structuredContent", "isError"}:
        content = result.get("content") or []
        blocks = content if isinstance(content, list) else [content]
        result["content"] = [_block(each) for each in blocks]
        if not isinstance(structured := result.get("structuredContent"), dict | None):
            result["structuredContent"] = {"result": structured}
    elif isinstance(tools := result.get("tools"), list):
        result["tools"] = [_tool(each) for each in tools if _parts(each, name=str)]


def _tool(tool: dict[str, Any]) -> dict[str, Any]:
    """Only what is used here, since a wrong icon or output schema would cost every tool.

    A part of the wrong type counts as absent: PHP, for one, writes an empty object as [].
    """
    schema = _parts(tool, inputSchema=dict).get("inputSchema", {})
    others = {key: value for key, value in schema.items() if key not in ("properties", "required")}
    return _parts(tool, name=str, title=str, description=str) | {
        "inputSchema": others | _parts(schema, properties=dict, required=list) | {"type": "object"},
        "annotations": _parts(tool.get("annotations"), readOnlyHint=bool, idempotentHint=bool),
    }


def _parts(given: Any, **kinds: type) -> dict[str, Any]:
    """The values under these keys that are of these types."""
    found = given if isinstance(given, dict) else {}
    return {key: found[key] for key, kind in kinds.items() if isinstance(found.get(key), kind)}


def _block(block: Any) -> Any:
    """A block of a kind that we don't know goes to the model as its JSON."""
    try:
        kind = _BLOCK.validate_python(block).type
    except ValidationError:
        text = block if isinstance(block, str) else json.dumps(block, ensure_ascii=False)
        return {"type": "text", "text": text}
    return block | {"type": kind}
