"""An MCP result, as the text, pictures and PDFs that a model reads."""

from __future__ import annotations

import base64
import json
from typing import Any

from mcp import types

from harness.core.errors import ConfigError, ToolError
from harness.core.files import IMAGE_SIGNATURES, TEXT, File, image_type
from harness.core.messages import Image


def content_of(result: types.CallToolResult) -> str | list[str | Image | File]:
    """Raises ToolError if the server marked the result as one."""
    parts = [_part(block) for block in result.content]
    texts = [each.text for each in result.content if isinstance(each, types.TextContent)]
    structured = result.structured_content
    if structured is not None and not _repeats(structured, texts):
        parts.append(json.dumps(structured, ensure_ascii=False))
    text = "\n".join(part for part in parts if isinstance(part, str) and part)
    files = [part for part in parts if not isinstance(part, str)]
    if result.is_error:
        text = text or "The tool failed, and its server gave no reason."
        raise ToolError(text + "\n[Left out: a file, as an error holds only text.]" * len(files))
    return [text, *files] if files else text or "(No content.)"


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


def _part(block: types.ContentBlock) -> str | Image | File:
    match block:
        case types.TextContent():
            return block.text
        case types.ImageContent() | types.AudioContent():
            return _binary(block.data, block.mime_type, block.type)
        case types.ResourceLink():
            return f"[Resource {block.name}: {block.uri}] {block.description or ''}".rstrip()
    resource = block.resource
    if isinstance(resource, types.TextResourceContents):
        return f"[Resource {resource.uri}]\n{resource.text}"
    name = resource.uri.rpartition("/")[2]
    content = _binary(resource.blob, resource.mime_type or "binary", name)
    return f"[Resource {resource.uri}]\n{content}" if isinstance(content, str) else content


def _binary(encoded: str, media_type: str, name: str) -> str | Image | File:
    """A picture, a PDF or text. Its content decides first: servers often name the wrong type."""
    try:
        data = base64.b64decode(encoded)
        if (kind := image_type(data) or media_type.lower()) in IMAGE_SIGNATURES:
            return Image.from_bytes(data, kind)
        file = File.from_bytes(data, name)
    except (ValueError, ConfigError) as error:  # The tool did its work, so this is no failure.
        return f"[Left out: {media_type} data. {error}]"
    return file.data if file.media_type == TEXT else file
