"""The one codec for messages in OpenAI's chat format."""

from __future__ import annotations

import base64
import json
from collections.abc import Mapping
from typing import Any, get_args

from .files import File
from .messages import Image, Message, Role, ToolCall
from .records import plain, well_formed

_ROLES: dict[str, Any] = {role: role for role in get_args(Role)} | {"function": "tool"}


def encode_message(message: Message) -> dict[str, Any]:
    data: dict[str, Any] = {"role": message.role, "content": message.text}
    if message.images or message.files:
        text = [{"type": "text", "text": message.text}] if message.text.strip() else []
        data["content"] = [
            *text,
            *map(encode_image, message.images),
            *map(_encode_file, message.files),
        ]
    if message.tool_calls:
        data["content"] = message.text or None
        data["tool_calls"] = [encode_call(call) for call in message.tool_calls]
    if message.role == "tool":
        data["tool_call_id"] = message.tool_call_id
    elif message.name:
        data["name"] = message.name
    return data


def encode_image(image: Image) -> dict[str, Any]:
    detail = {"detail": image.detail} if image.detail else {}
    return {"type": "image_url", "image_url": {"url": image.url, **detail}}


def _encode_file(file: File) -> dict[str, Any]:
    return {"type": "file", "file": {"filename": file.name, "file_data": file.url}}


def encode_call(call: ToolCall) -> dict[str, Any]:
    function = {"name": call.name, "arguments": call.arguments}
    return {"id": call.id, "type": "function", "function": function}


def decode_message(data: Any) -> Message:
    """Raises ValueError, saying what is wrong."""
    if not isinstance(data, Mapping):
        raise ValueError(f'expected an object with a "role", not {data!r:.40}')
    role = _ROLES.get(str(data.get("role")).strip().lower())
    if role is None:
        raise ValueError(f"the role is {data.get('role')!r:.40}, not one of {', '.join(_ROLES)}")
    content = data.get("content")
    if role == "tool" and not _is_content(content):  # Logs often hold a tool's value, not its text.
        content = json.dumps(plain(content), ensure_ascii=False)
    text, images, files, other_parts = _decode_content(
        data.get("refusal") if content in (None, "") else content
    )
    calls = _decode_calls(data)
    if calls and role != "assistant":
        raise ValueError(f"a {role} message has tool calls")
    return Message(
        role,
        text,
        calls,
        tool_call_id=_text(data, "tool_call_id") if role == "tool" else None,
        name=_text(data, "name") or None,
        outcome="ok" if role == "tool" else None,
        images=images,
        files=files,
        reasoning=_text(data, "reasoning_content") or _text(data, "reasoning"),
        opaque={"imported": {"content": plain(other_parts)}} if other_parts else None,
    )


def _is_content(content: Any) -> bool:
    if isinstance(content, list):
        return all(isinstance(p, str) or (isinstance(p, Mapping) and "type" in p) for p in content)
    return content is None or isinstance(content, str)


def _decode_content(content: Any) -> tuple[str, tuple[Image, ...], tuple[File, ...], list[Any]]:
    """The text, the images, the files, and parts of other kinds, which are kept but never sent."""
    if not _is_content(content):
        raise ValueError(
            f'"content" must be text or a list of parts with a "type", not {content!r:.40}'
        )
    texts, images, files, others = [], [], [], []
    for part in [content] if isinstance(content, str) else content or ():
        if isinstance(part, str):
            texts.append(part)
        elif part["type"] in ("text", "input_text", "output_text", "refusal"):
            texts.append(_text(part, "text") or _text(part, "refusal"))
        elif part["type"] == "image_url":
            images.append(_decode_image(part.get("image_url")))
        elif part["type"] == "file" and (file := _decode_file(part.get("file"))):
            files.append(file)
        else:
            others.append(part)
    return "\n".join(texts), tuple(images), tuple(files), others


def _decode_image(image: Any) -> Image:
    image = image if isinstance(image, Mapping) else {"url": image}
    if not (url := _text(image, "url")):
        raise ValueError('an image has no "url"')
    return Image(url, _text(image, "detail") or None)


def _decode_file(file: Any) -> File | None:
    """None for one that can't be sent, such as one that names an upload and holds no data."""
    if not isinstance(file, Mapping) or not file.get("file_data"):
        return None
    try:
        data = base64.b64decode(_text(file, "file_data").rpartition(",")[2], validate=True)
        return File.from_bytes(data, _text(file, "filename"))
    except ValueError:
        return None


def _decode_calls(data: Mapping[str, Any]) -> tuple[ToolCall, ...]:
    calls = data.get("tool_calls") or []
    if not isinstance(calls, list | tuple):
        raise ValueError(f'"tool_calls" must be a list, not {calls!r:.40}')
    if data.get("function_call"):
        calls = [*calls, {"function": data["function_call"]}]
    return tuple(map(_decode_call, calls))


def _decode_call(call: Any) -> ToolCall:
    match call:
        case {"function": {"name": str(name)} as function}:
            return ToolCall.of(_text(call, "id"), name, plain(function.get("arguments")))
    raise ValueError(f'a tool call needs a "function" with a "name", unlike {call!r:.60}')


def _text(data: Mapping[str, Any], key: str) -> str:
    value = data.get(key)
    if isinstance(value, Mapping | list):
        raise ValueError(f'"{key}" must be text, not {value!r:.40}')
    return "" if value is None else well_formed(str(value))
