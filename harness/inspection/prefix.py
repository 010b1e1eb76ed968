"""Where a request parts from the one before it, and so from the provider's prompt cache."""

from __future__ import annotations

from collections.abc import Sequence
from operator import attrgetter

from harness.core.requests import Request

from .findings import Cause, Prefix, SentMessage
from .treatments import LeftOut

_as_sent = attrgetter(
    "role", "text", "tool_calls", "tool_call_id", "name", "images", "files", "reasoning", "opaque"
)


def previous_turn_request(requests: Sequence[Request], k: int) -> int | None:
    """Failed ones are passed over: a retry shares everything with a request that cached nothing."""
    for index in reversed(range(k)):
        request = requests[index]
        if request.purpose == "turn" and request.outcome not in ("error", "overflow"):
            return index
    return None


def changed_setup(earlier: Request, request: Request) -> Cause | None:
    """A cache belongs to one model, and tools come before all messages in it."""
    if earlier.model != request.model:
        return "model"
    return "tools" if earlier.tools != request.tools else None


def shared_prefix(
    against: int,
    earlier: Sequence[SentMessage],
    sent: Sequence[SentMessage],
    missing: LeftOut,
    tool_tokens: int,
) -> Prefix:
    shared, tokens = 0, tool_tokens
    for old, new in zip(earlier, sent, strict=False):
        if _as_sent(old.message) != _as_sent(new.message):
            break
        shared, tokens = shared + 1, tokens + new.tokens
    if shared == len(earlier):
        return Prefix(against, shared, tokens, None, None, None)
    at_break = sent[shared] if shared < len(sent) else None
    return Prefix(against, shared, tokens, *_why(earlier[shared], at_break, missing))


def _why(
    old: SentMessage, new: SentMessage | None, missing: LeftOut
) -> tuple[Cause, str | None, int | None]:
    """Why `new` stands where `old` stood: the cause, the middleware and the position."""
    position = old.message.position
    if position is not None and position in missing:
        middleware, treatment = missing[position]
        return treatment, middleware, position
    if new and new.kind == "summary":
        return "summarised", new.middleware, None
    if old.treatment == "added":
        replaced = new and new.treatment == "added" and new.middleware == old.middleware
        return "edited" if replaced else "withdrawn", old.middleware, None
    if new is None:
        return "dropped", None, position
    if new.treatment:
        return new.treatment, new.middleware, new.message.position
    return "restored", old.middleware, new.message.position
