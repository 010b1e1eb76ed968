"""A prompt as the body of a chat-completions request.

The transcript keeps what happened; whatever a provider would refuse is put right here, on the way
out. Only the messages that the last request didn't have are encoded.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from string import ascii_letters, digits
from typing import Any

from pydantic_core import from_json, to_json

from harness.core.messages import Message, ToolCall
from harness.core.model import Prompt
from harness.core.openai_format import encode_message
from harness.core.records import digest
from harness.models.cache_marks import CACHE_MARK, marked_indexes, wants_marks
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

from .reasoning import reasoner_of, reasoning_fields

# Google's stand-in for calls that another model made.
_NO_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}
_USER, _TOOL = b'{"role":"user"', b'{"role":"tool"'
_BRIDGE = to_json({"role": "assistant", "content": "(I have the results.)"})


def encode_request(prompt: Prompt) -> bytes:
    dialect = _Dialect(prompt.settings)
    head, messages = body_start(_fields(prompt), b"messages"), prompt.messages
    text, start = ("", 0) if dialect.quirks.any_instructions else system_text(messages)
    has_marks = dialect.quirks.cache_marks and wants_marks(prompt.settings)
    if text:
        system = to_json({"role": "system", "content": text})
        head += dialect.marked(system) if has_marks else system
    if not (has_marks or dialect.quirks.alternating_roles):
        return encode_body(head, prompt, start, dialect.key, dialect.encode_run)
    # Here a message's bytes depend on its neighbours, so only its own encoding can be kept.
    messages, key, encode = messages[start:], f"{dialect.key} alone", dialect.encode
    pieces = [each.memo(key, encode) for each in messages]
    for index in marked_indexes(messages) if has_marks else ():
        pieces[index] = dialect.marked(pieces[index])
    pieces = _as_sent(pieces, messages)
    if dialect.quirks.alternating_roles:
        pieces = _alternating(pieces)
    return b"".join((head, b"," if text and pieces else b"", b",".join(pieces), b"]}"))


def origin_of(settings: Mapping[str, Any]) -> str:
    """The key of this provider's fields in `opaque`. Each server that a user names has its own."""
    if settings["provider"] == "litellm":
        return f"litellm/{settings['model']}"
    named_by_user = settings["provider"] in ("openai", "compatible")
    return str(settings["endpoint" if named_by_user else "provider"])


def _fields(prompt: Prompt) -> dict[str, Any]:
    settings = prompt.settings
    quirks = quirks_of(settings)
    given, output = given_fields(settings), output_format(prompt)
    streams = given.get("stream", True)
    return {
        "model": settings["model"],
        "stream": True,
        "stream_options": {"include_usage": True} if streams and quirks.stream_options else None,
        "temperature": settings.get("temperature"),
        "reasoning_effort": settings.get("reasoning_effort"),
        settings.get("limit_field", quirks.limit_field): settings.get("max_output_tokens"),
        "response_format": {"type": "json_schema", "json_schema": output} if output else None,
        **given,
        **_tool_fields(prompt),
    }


def _tool_fields(prompt: Prompt) -> dict[str, Any]:
    settings, specs = prompt.settings, sent_tools(prompt)
    choice, name = settings.get("tool_choice"), forced_tool(settings)
    if not quirks_of(settings).forces_by_name and (name or choice == "none"):
        # llama.cpp ignores a tool's name, and under "none" gives a call's markup as the answer.
        specs = [spec for spec in specs if spec.name == name]
        choice = "required" if name else choice
    elif name:
        choice = {"type": "function", "function": {"name": name}}
    tools = [{"type": "function", "function": s.memo("json", type(s).to_json)} for s in specs]
    return tool_fields(settings, tools + hosted_tools(prompt), choice)


class _Dialect:
    """Encodes messages by the rules of one provider and model."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.quirks = quirks_of(settings)
        self.origin = origin_of(settings)
        self.reasoner = reasoner_of(self.origin, settings)
        self.key = f"chat {self.origin} {settings['provider']} {settings['model']}"
        """Dialects with the same key encode a message alike."""

    def encode_run(self, messages: Sequence[Message]) -> bytes:
        return b",".join([b"", *_as_sent(list(map(self.encode, messages)), messages)])

    def encode(self, message: Message) -> bytes:
        """The message's JSON, or nothing for one that must not be sent."""
        if message.role == "tool":
            text = message.text if message.text.strip() else NO_TEXT
            call_id = self._call_id(message.tool_call_id or "")
            return to_json({"role": "tool", "content": text, "tool_call_id": call_id})
        if message.is_empty:
            return b""
        if (message.images or message.files) and message.role != "user":
            text = message.text or ("(an image)" if message.images else "(a file)")
            message = replace(message, text=text, images=(), files=())
        data = encode_message(message)
        if data.pop("name", None) and message.name and self.quirks.speaker_names:
            data["name"] = valid_name(message.name)
        if message.is_instruction and not self.quirks.any_instructions:
            data |= {"role": "user", "content": as_users_text(message)}
        if message.tool_calls:
            data["tool_calls"] = [self._call(call) for call in message.tool_calls]
            if self.quirks.needs_signature:  # Gemini signs only the first call of a reply.
                data["tool_calls"][0].setdefault("extra_content", _NO_SIGNATURE)
            if self.quirks.needs_reasoning:
                data["reasoning_content"] = ""
        if message.opaque:
            data |= self._own(message.opaque) | reasoning_fields(message, self.reasoner)
            if data.get("reasoning_content") is True:  # The text is stored once, as `reasoning`.
                data["reasoning_content"] = message.reasoning
        return to_json(data)

    def marked(self, piece: bytes) -> bytes:
        """An encoded message, with a cache mark at its end."""
        data = from_json(piece)
        if data["role"] == "tool" and not self.quirks.marks_result_parts:
            return to_json(data | CACHE_MARK)
        *parts, last = _as_parts(data["content"])
        return to_json(data | {"content": [*parts, last | CACHE_MARK]})

    def _call(self, call: ToolCall) -> dict[str, Any]:
        arguments = call.arguments if call.args else "{}"
        function = {"name": valid_name(call.name), "arguments": arguments}
        data = {"id": self._call_id(call.id), "type": "function", "function": function}
        return data | self._own(call.opaque) if call.opaque else data

    def _call_id(self, id: str) -> str:
        if not self.quirks.short_call_ids:
            return id if len(id) <= 40 else digest(id)
        if re.fullmatch(r"[a-zA-Z0-9]{9}", id):
            return id
        number, symbols = int(digest(id), 16), digits + ascii_letters
        return "".join(symbols[number // 62**place % 62] for place in range(9))

    def _own(self, opaque: Mapping[str, Any] | None) -> dict[str, Any]:
        return dict((opaque or {}).get(self.origin, {}))


def _as_sent(pieces: list[bytes], messages: Sequence[Message]) -> list[bytes]:
    """The items of the request's list of messages, made from each message's encoded piece."""
    _add_attachments_of_results(pieces, messages)
    return list(filter(None, pieces))


def _add_attachments_of_results(pieces: list[bytes], messages: Sequence[Message]) -> None:
    """Only user messages may hold images and PDFs, so those of results follow the last result."""
    added = 0
    for index in [at for at, each in enumerate(messages) if each.images or each.files]:
        result = messages[index]
        if result.role == "tool":
            while index + 1 < len(messages) and messages[index + 1].role == "tool":
                index += 1
            added += 1
            pieces.insert(index + added, _attachments_of(result))


def _attachments_of(result: Message) -> bytes:
    note = f"[{'Files' if result.files else 'Images'} from the tool {result.name}]"
    carrier = Message.user(note, images=result.images, files=result.files)
    return to_json(encode_message(carrier))


def _alternating(pieces: list[bytes]) -> list[bytes]:
    """Makes roles alternate, for templates that take a user message only after a reply."""
    kept = pieces[:1]
    for piece in pieces[1:]:
        if piece.startswith(_USER):
            if kept[-1].startswith(_TOOL):
                kept.append(_BRIDGE)
            elif kept[-1].startswith(_USER):
                piece = _joined(from_json(kept.pop())["content"], from_json(piece)["content"])
        kept.append(piece)
    return kept


def _joined(*contents: Any) -> bytes:
    if all(isinstance(each, str) for each in contents):
        return to_json({"role": "user", "content": "\n\n".join(contents)})
    return to_json({"role": "user", "content": [p for each in contents for p in _as_parts(each)]})


def _as_parts(content: str | list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content
