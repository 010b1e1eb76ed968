"""A prompt as the body of a Responses request. A message becomes a run of items."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic_core import to_json

from harness.core.messages import Message, ToolCall
from harness.core.model import Prompt
from harness.core.records import digest
from harness.models.connection import is_openai_name
from harness.models.http.request_body import encode_body
from harness.models.http.request_parts import (
    NO_TEXT,
    as_users_text,
    body_start,
    system_text,
    valid_name,
)
from harness.models.output_format import output_format
from harness.models.quirks import quirks_of
from harness.models.request_settings import forced_tool, given_fields, hosted_tools, tool_fields
from harness.models.schemas.tools import sent_tools

from .routing import is_at_openai, with_responses_names

_Item = dict[str, Any]


def encode_request(prompt: Prompt) -> bytes:
    dialect = _Dialect(prompt.settings)
    head = body_start(_fields(prompt), b"input")
    text, start = ("", 0) if dialect.any_instructions else system_text(prompt.messages)
    if text:
        head += to_json(_message("system", text))
    return encode_body(head, prompt, start, dialect.key, dialect.encode_run)


def origin_of(settings: Mapping[str, Any]) -> str:
    """The key of this server's items in `opaque`. Its chat completions would refuse them."""
    return f"{settings['endpoint']}/responses"


def _fields(prompt: Prompt) -> dict[str, Any]:
    settings = prompt.settings
    effort, output = settings.get("reasoning_effort"), output_format(prompt)
    reasons = quirks_of(settings).encrypted_reasoning
    # Settings that don't name this API were written for chat completions.
    is_named, given = settings["provider"] == "responses", given_fields(settings)
    limit_field = settings.get("limit_field") if is_named else None
    fields = {
        "model": settings["model"],
        "stream": True,
        "store": False,
        "include": ["reasoning.encrypted_content"] if reasons else None,
        "temperature": settings.get("temperature"),
        "reasoning": {"effort": effort} if effort else None,
        "text": {"format": {"type": "json_schema", **output}} if output else None,
        limit_field or "max_output_tokens": settings.get("max_output_tokens"),
    }
    for name, value in (given if is_named else with_responses_names(given)).items():
        ours = fields.get(name)  # Asking for summaries must not undo the reasoning effort.
        fields[name] = ours | value if isinstance(ours, dict) and isinstance(value, dict) else value
    return fields | _tool_fields(prompt)


def _tool_fields(prompt: Prompt) -> dict[str, Any]:
    # Left to itself, this API makes a tool strict, and so its optional parameters required.
    tools = [
        {"type": "function", **tool.memo("json", type(tool).to_json), "strict": False}
        for tool in sent_tools(prompt)
    ]
    name = forced_tool(prompt.settings)
    choice = {"type": "function", "name": name} if name else prompt.settings.get("tool_choice")
    return tool_fields(prompt.settings, tools + hosted_tools(prompt), choice)


class _Dialect:
    """Encodes messages by the rules of one server and model."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.origin = origin_of(settings)
        self.any_instructions = is_at_openai(settings) or is_openai_name(settings["model"])
        self.key = f"responses {self.origin} {self.any_instructions}"
        """Dialects with the same key encode a message alike."""

    def encode_run(self, messages: Sequence[Message]) -> bytes:
        return b"".join(b"," + to_json(item) for each in messages for item in self._items(each))

    def _items(self, message: Message) -> list[_Item]:
        if message.role == "tool":
            output = _content(message) or NO_TEXT
            call_id = _call_id(message.tool_call_id or "")
            return [{"type": "function_call_output", "call_id": call_id, "output": output}]
        if message.role == "assistant":
            return self._said(message) + [i for c in message.tool_calls for i in self._called(c)]
        if message.is_empty:
            return []
        if message.is_instruction and not self.any_instructions:
            return [_message("user", as_users_text(message))]
        return [_message(message.role, _content(message))]

    def _said(self, message: Message) -> list[_Item]:
        if not message.text.strip():
            return []  # Reasoning that led to no item is refused.
        part = {"type": "output_text", "text": message.text, "annotations": []}
        item = _message("assistant", [part]) | {"status": "completed"}
        return self._with_reasoning(item, message.opaque)

    def _called(self, call: ToolCall) -> list[_Item]:
        item = {
            "type": "function_call",
            "call_id": _call_id(call.id),
            "name": valid_name(call.name),
            "arguments": call.arguments if call.args else "{}",
        }
        return self._with_reasoning(item, call.opaque)

    def _with_reasoning(self, item: _Item, opaque: Mapping[str, Any] | None) -> list[_Item]:
        own = dict((opaque or {}).get(self.origin, {}))
        reasoning = own.pop("reasoning", [])
        return [*reasoning, item | own]


def _message(role: str, content: str | list[_Item]) -> _Item:
    return {"type": "message", "role": role, "content": content}


def _content(message: Message) -> str | list[_Item]:
    text = message.text if message.text.strip() else ""
    if not (message.images or message.files):
        return text
    parts = [{"type": "input_text", "text": text}] if text else []
    parts += [
        {"type": "input_file", "filename": file.name, "file_data": file.url}
        for file in message.files
    ]
    return parts + [
        {"type": "input_image", "image_url": image.url, "detail": image.detail or "auto"}
        for image in message.images
    ]


def _call_id(id: str) -> str:
    return id if len(id) <= 64 else digest(id)
