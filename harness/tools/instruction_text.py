"""Joining texts into a request's one system message, and keeping each within its share of room."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from harness.core.clipping import clip
from harness.core.context import Context
from harness.core.messages import INSTRUCTIONS, Message


def instructed(messages: list[Message], parts: Sequence[str]) -> list[Message]:
    """Some chat templates take only one system message, so the parts join one that is there."""
    if not any(parts):
        return messages
    if messages and messages[0].role == "system":
        return [_message_of(messages[0].text, *parts), *messages[1:]]
    return [_message_of(*parts), *messages]


def fits(text: str, share: float, ctx: Context) -> bool:
    """Whether the text takes at most this share of the request's budget."""
    return ctx.count_tokens([_message_of(text)]) <= ctx.budget * share


def cut_to_fit(text: str, share: float, ctx: Context) -> str:
    """By halves, so that the cut, and with it the cached prefix, is the same in each request."""
    size = len(text)
    while size and not fits(clip(text, size), share, ctx):
        size //= 2
    return clip(text, size)


@lru_cache(maxsize=256)  # The same object each time keeps its token count and its encoding.
def _message_of(*parts: str) -> Message:
    return Message("system", "\n\n".join(filter(None, parts)), injected=True, kind=INSTRUCTIONS)
