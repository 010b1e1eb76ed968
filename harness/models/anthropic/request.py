"""A prompt as the body of a request to Anthropic's Messages API.

Each message is encoded once, as its content blocks, and the body is joined from those bytes.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pydantic_core import to_json

from harness.core.errors import ConfigError
from harness.core.files import File
from harness.core.messages import Image, Message, ToolCall
from harness.core.model import Prompt
from harness.core.records import digest
from harness.core.requests import ToolSpec
from harness.models.cache_marks import CACHE_MARK, marked_indexes, wants_marks
from harness.models.http.request_parts import (
    NO_TEXT,
    as_users_text,
    body_start,
    system_text,
    valid_name,
)
from harness.models.quirks import quirks_of
from harness.models.request_settings import forced_tool, given_fields, hosted_tools, tool_fields
from harness.models.schemas.tools import sent_tools

from .thinking import SignedReply, thinking_fields

_Block = dict[str, Any]
_MARKED_END = b"," + to_json(CACHE_MARK)[1:]
_FILLER = to_json({"type": "text", "text": "(continue)"})


class EncodedRequest(NamedTuple):
    """A request's body, and what its reply must be stored with."""

    body: bytes
    prefix: str
    """A digest of all that the reply's thinking will be bound to."""


class _Piece(NamedTuple):
    """A message's blocks, with commas between them."""

    role: bytes
    blocks: bytes
    prefix: str | None = None
    """After this prefix and no other, `with_thinking` is sent in place of `blocks`."""
    with_thinking: bytes = b""
    is_marked: bool = False


def encode_request(prompt: Prompt) -> EncodedRequest:
    system, start = system_text(prompt.messages)
    head = {
        "tools": [tool.memo("messages", _tool) for tool in sent_tools(prompt)]
        + hosted_tools(prompt),
        "system": _text(system),
    }
    dialect = _Dialect(prompt.settings, has_tools=bool(prompt.tools))
    key, encode, messages = dialect.key, dialect.encode, prompt.messages[start:]
    pieces, unmarked_head = [each.memo(key, encode) for each in messages], to_json(head)
    if wants_marks(prompt.settings):
        if blocks := head["system"] or head["tools"]:  # These outlive a trimmed history.
            blocks[-1] = blocks[-1] | CACHE_MARK
        for index in marked_indexes(messages):
            pieces[index] = pieces[index]._replace(is_marked=True)
    turns, prefix = _turns(pieces, unmarked_head)
    parts = [body_start(_fields(prompt.settings, head), b"messages")]
    for role, content in turns:
        parts += b'{"role":"', role, b'","content":[', b",".join(content), b"]},"
    parts[-1] = b"]}]}"
    return EncodedRequest(b"".join(parts), prefix)


def origin_of(settings: Mapping[str, Any]) -> str:
    """The key of this server's signatures in `opaque`. One endpoint may speak several APIs."""
    return f"{settings['endpoint']}/messages"


def _fields(settings: Mapping[str, Any], head: Mapping[str, list[_Block]]) -> dict[str, Any]:
    fields = {
        "model": settings["model"],
        "stream": True,
        settings.get("limit_field", "max_tokens"): settings["max_output_tokens"],
        "temperature": settings.get("temperature"),
        **thinking_fields(settings),
        "system": head["system"] or None,
        **given_fields(settings),
        **tool_fields(settings, head["tools"], _tool_choice(settings)),
    }
    choice = fields["tool_choice"] or {"type": "auto"}
    if not isinstance(choice, dict):
        raise ConfigError('In this API, the extra field "tool_choice" is like {"type": "any"}.')
    if fields.pop("parallel_tool_calls", None) is False and choice.get("type") != "none":
        fields["tool_choice"] = choice | {"disable_parallel_tool_use": True}
    has_budget = "budget_tokens" in (fields.get("thinking") or {})
    if has_budget and choice.get("type") in ("any", "tool") and "claude" in settings["model"]:
        fields["thinking"] = None  # It can't be made to call a tool while it thinks in this way.
    return fields


def _tool_choice(settings: Mapping[str, Any]) -> _Block | None:
    if name := forced_tool(settings):
        return {"type": "tool", "name": name}
    choice = settings.get("tool_choice")
    return {"type": "any" if choice == "required" else choice} if choice else None


def _turns(pieces: Sequence[_Piece], head: bytes) -> tuple[list[tuple[bytes, list[bytes]]], str]:
    """Alternating turns that begin and end with the user's, and the digest of them all."""
    pieces = [piece for piece in pieces if piece.blocks]
    if not pieces or pieces[0].role != b"user":
        pieces.insert(0, _Piece(b"user", _FILLER))
    if pieces[-1].role != b"user":
        pieces.append(_Piece(b"user", _FILLER))
    turns: list[tuple[bytes, list[bytes]]] = []
    so_far, speaker = hashlib.sha256(head), None
    for role, blocks, prefix, with_thinking, is_marked in pieces:
        if prefix and prefix == so_far.hexdigest()[:16]:
            blocks = with_thinking
        if role != speaker:
            turns.append((speaker := role, []))
            so_far.update(role)
        turns[-1][1].append(blocks[:-1] + _MARKED_END if is_marked else blocks)
        so_far.update(blocks)
    return turns, so_far.hexdigest()[:16]


class _Dialect:
    """Encodes messages as content blocks for one server."""

    def __init__(self, settings: Mapping[str, Any], *, has_tools: bool) -> None:
        self.origin = origin_of(settings)
        self.quirks = quirks_of(settings)
        self.has_tools = has_tools
        """Without tools, servers refuse or drop tool blocks, so calls are told as text."""
        self.key = f"messages {self.origin} {settings['model']} {has_tools}"
        """Dialects with the same key encode a message alike."""

    def encode(self, message: Message) -> _Piece:
        if message.role == "assistant":
            return self._reply(message)
        if message.role == "tool":
            return _Piece(b"user", _joined(self._result(message)))
        is_instruction = message.is_instruction and message.text.strip()
        text = as_users_text(message) if is_instruction else message.text
        return _Piece(b"user", _joined([*_attachments(message), *_text(text)]))

    def _reply(self, message: Message) -> _Piece:
        calls = [self._call(call) for call in message.tool_calls]
        blocks = _joined(_text(message.text) + calls)
        signed = SignedReply.of(message, self.origin)
        if signed is None or (calls and not self.has_tools):
            return _Piece(b"assistant", blocks)
        whole = _joined(signed.blocks(message, calls, signed_only=self.quirks.signs_thinking))
        if self.quirks.binds_thinking:
            return _Piece(b"assistant", blocks, signed.prefix, whole)
        return _Piece(b"assistant", blocks and whole)  # Thinking that led to nothing is refused.

    def _call(self, call: ToolCall) -> _Block:
        id = _call_id(call.id)
        if not self.has_tools:
            return {"type": "text", "text": f"[Call {id}: {call.name} {call.arguments}]"}
        return {"type": "tool_use", "id": id, "name": valid_name(call.name), "input": call.args}

    def _result(self, result: Message) -> list[_Block]:
        id = _call_id(result.tool_call_id or "")
        failed = result.outcome in ("error", "denied")
        text, attached = _text(result.text) or _text(NO_TEXT), _attachments(result)
        if not self.has_tools:
            return _text(f"[Result of {id}] {text[0]['text']}") + attached
        block = {"type": "tool_result", "tool_use_id": id, "content": text + attached}
        # A result that is marked as an error may hold only text.
        return [block | {"is_error": True} if failed and not attached else block]


def _tool(tool: ToolSpec) -> _Block:
    described = {"description": tool.description} if tool.description else {}
    return {"name": tool.name, **described, "input_schema": tool.parameters}


def _text(text: str) -> list[_Block]:
    return [{"type": "text", "text": text}] if text.strip() else []


def _attachments(message: Message) -> list[_Block]:
    return [*map(_document, message.files), *map(_image, message.images)]


def _document(file: File) -> _Block:
    source = {"type": "base64", "media_type": file.media_type, "data": file.data}
    return {"type": "document", "source": source, "title": file.name}


def _image(image: Image) -> _Block:
    if not image.url.startswith("data:"):
        return {"type": "image", "source": {"type": "url", "url": image.url}}
    header, _, data = image.url.removeprefix("data:").partition(",")
    media_type = header.partition(";")[0].lower().replace("image/jpg", "image/jpeg")
    return {"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}}


def _call_id(id: str) -> str:
    return id if re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", id) else f"toolu_{digest(id)}"


def _joined(blocks: list[_Block]) -> bytes:
    return to_json(blocks)[1:-1]
