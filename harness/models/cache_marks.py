"""Where a request to Claude is marked. Claude caches a prompt only up to a mark."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from harness.core.messages import Message

from .request_settings import given_fields

CACHE_MARK = {"cache_control": {"type": "ephemeral"}}


def wants_marks(settings: Mapping[str, Any]) -> bool:
    """Whether to add marks.

    With a `cache_control` setting the server places its own, or, if that is None, there are none.
    """
    return "cache_control" not in given_fields(settings)


def marked_indexes(messages: Sequence[Message]) -> list[int]:
    """The indexes of the messages to mark.

    One is the last message that the next request will have too. The other ended the request before,
    and is needed because the server looks back only 20 blocks from a mark.
    """
    last_reply = _last(messages, len(messages), is_reply=True)
    since = range(last_reply + 1, len(messages))
    end = next((index for index in since if _is_passing(messages[index])), len(messages))
    newest = _last(messages, end, is_reply=False)
    before = _last(messages, _last(messages, newest, is_reply=True), is_reply=False)
    return [index for index in (before, newest) if index >= 0]


def _is_passing(message: Message) -> bool:
    """Whether a middleware wrote it for this request alone. A summary has a kind, and stays."""
    return message.position is None and not message.kind


def _last(messages: Sequence[Message], stop: int, *, is_reply: bool) -> int:
    """The index of the last reply, or other message, that is sent before `stop`. -1 if none is."""
    for index in reversed(range(stop)):
        message = messages[index]
        is_sent = message.role == "tool" or not message.is_empty
        if is_sent and (message.role == "assistant") == is_reply:
            return index
    return -1
