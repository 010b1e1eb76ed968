"""An MCP result, as the text and images that a model reads."""

from __future__ import annotations

import base64
import json
from contextlib import suppress
from typing import Any

from mcp import types

from harness.core.errors import ToolError
from harness.core.messages import Image


def content_of(result: types.CallToolResult) -> str | list[str | Image]:
    """Raises ToolError if the server marked the result as one."""
    parts = [_part(block) for block in result.content]
    texts = [each.text for each in result.content if isinstance(each, types.TextContent)]
    structured = result.structured_content
    if structured is not None and not _repeats(structured, texts):
        parts.append(json.dumps(structured, ensure_ascii=False))
    text = "\n".join(part for part in parts if isinstance(part, str) and part)
    images = [part for part in parts if isinstance(part, Image)]
    if result.is_error:
        text = text or "The tool failed, and its server gave no reason."
        raise ToolError(text + "\n[Left out: an image, which an error can't hold.]" * len(images))
    return [text, *images] if images else text or "(No content.)"


def _repeats(structured: Any, texts: list[str]) -> bool:
    """Whether the texts hold the same data, which the model needs only once.

    SDKs wrap a value that is no object under one key, and send a list as a text for each item.
    """
    values = [structured]
    if isinstance(structured, dict) and len(structured) == 1:
        values += structured.values()
    blocks = [{"type": "text", "text": text} for text in texts]
    parsed = [_parsed(text) for text in texts]
    forms = [*texts, *parsed, texts, parsed, blocks] if texts else []
    return any(value in forms for value in values)


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _part(block: types.ContentBlock) -> str | Image:
    match block:
        case types.TextContent():
            return block.text
        case types.ImageContent() | types.AudioContent():
            return _binary(block.data, block.mime_type)
        case types.ResourceLink():
            return f"[Resource {block.name}: {block.uri}] {block.description or ''}".rstrip()
    resource = block.resource
    if isinstance(resource, types.TextResourceContents):
        return f"[Resource {resource.uri}]\n{resource.text}"
    content = _binary(resource.blob, resource.mime_type or "binary")
    return f"[Resource {resource.uri}]\n{content}" if isinstance(content, str) else content


def _binary(encoded: str, media_type: str) -> str | Image:
    """An image, or text such as CSV or SVG that was sent as bytes."""
    try:
        data = base64.b64decode(encoded)
        with suppress(UnicodeError):
            is_text = not media_type.startswith(("image/", "audio/")) or "svg" in media_type
            if is_text and b"\0" not in data and not data.startswith(b"%PDF"):
                return data.decode("utf-8-sig")
        return Image.from_bytes(data, media_type.lower())
    except ValueError as error:  # The tool did its work, so this must not read as a failure.
        return f"[Left out: {media_type} data. {error}]"
