"""Lists of messages: OpenAI's, Anthropic's and ShareGPT's, alone or in an object."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from harness.core.errors import ConfigError
from harness.core.messages import Message
from harness.core.openai_format import decode_message
from harness.core.records import plain
from harness.core.snapshot import RunSnapshot

from . import responses_items, sharegpt
from .blocks import Chat, without_blocks
from .conversation import (
    ParsedConversation,
    at,
    conversation_of,
    field_of,
    has_words,
    joined_replies,
    lowered,
)

LIST_KEYS = ("messages", "conversations", "conversation")
_SYSTEM_KEYS = ("system", "system_prompt")
_TEXT_IN_OTHER_FORMATS = ("text", "parts", "message", "value")
_RESPELLED = {"toolcalls": "tool_calls", "toolcallid": "tool_call_id", "thinking": "reasoning"}
_FLAT_CALL = {"id", "type", "name", "arguments"}
_READ = {"role", "content", "name", "refusal", "reasoning", "reasoning_content"}
_READ |= {"tool_calls", "tool_call_id", "function_call"}


def from_openai(messages: Iterable[Mapping[str, Any]]) -> RunSnapshot:
    """An idle snapshot from messages in OpenAI's chat format, with a turn for each user message.

    Repeated call ids are made unique, unanswered calls are closed, late results are moved up to
    their calls, and results without a call are kept as notes.
    """
    if isinstance(messages, str | bytes | Mapping) or not isinstance(messages, Iterable):
        raise ConfigError(f"from_openai takes a list of messages, not {messages!r:.40}.")
    try:
        return conversation_of(read_list(list(messages))).snapshot
    except (ValueError, RecursionError) as error:
        raise ConfigError(str(error)) from error


def is_message(value: Any) -> bool:
    data = lowered(value) if isinstance(value, Mapping) else {}
    return "role" in data or sharegpt.is_message(data) or responses_items.is_item(data)


def read_object(value: Mapping[str, Any]) -> ParsedConversation:
    """A list of messages with fields beside it, such as the body of a request."""
    fields = lowered(value)
    key = next(key for key in LIST_KEYS if key in fields)
    messages, read = read_list(field_of(fields, key, list)), {key}
    for name in filter(fields.get, _SYSTEM_KEYS):
        with at(f'"{name}"'):
            system = read_message({"role": "system", "content": fields[name]})
        messages = messages if messages[:1] == system else system + messages
        read.add(name)
    others = {name: each for name, each in value.items() if name.lower() not in read}
    unsent = sum(map(has_words, others.values()))
    return conversation_of(messages, others, {"fields kept in the metadata, never sent": unsent})


def read_list(items: Sequence[Any], places: Sequence[str] = ()) -> list[Message]:
    """`places` says where each item is, for an error."""
    messages = []
    for index, item in enumerate(items):
        with at(places[index] if places else f"message {index + 1} of {len(items)}"):
            messages += read_message(item)
    return joined_replies(messages) if any(map(responses_items.is_item, items)) else messages


def read_message(data: Any) -> list[Message]:
    """One message, after the results that it holds. Raises ValueError, saying what is wrong."""
    if not isinstance(data, Mapping):
        return [decode_message(data)]
    data = {_RESPELLED.get(key, key): value for key, value in lowered(data).items()}
    if responses_items.is_item(data):
        data = responses_items.as_chat(data)
    elif sharegpt.is_message(data):
        data = sharegpt.as_chat(data)
    if isinstance(data.get("tool_calls"), list):
        data["tool_calls"] = list(map(_as_openai_call, data["tool_calls"]))
    data["role"] = data["role"].strip().lower() if isinstance(data.get("role"), str) else None
    return list(map(_decoded, without_blocks(data)))


def _decoded(data: Chat) -> Message:
    message = decode_message(data)
    if not message.text and (key := next(filter(data.get, _TEXT_IN_OTHER_FORMATS), None)):
        raise ValueError(f'it has "{key}" where OpenAI\'s format has "content"')
    if message.role == "tool" and data.get("is_error"):
        message = replace(message, outcome="error")
    unread = {key: plain(each) for key, each in data.items() if key not in _READ}
    if fields := {key: each for key, each in unread.items() if has_words(each)}:
        parts = message.opaque["imported"]["content"] if message.opaque else []
        message = replace(message, opaque={"imported": {"content": [*parts, fields]}})
    return message


def _as_openai_call(call: Any) -> Any:
    """The call in OpenAI's shape, also if it is flat or capitalised, as Go programs write it."""
    if not isinstance(call, Mapping):
        return call
    call = lowered(call)
    function = call if call.keys() <= _FLAT_CALL else call.get("function")
    return call | {"function": lowered(function)} if isinstance(function, Mapping) else call
