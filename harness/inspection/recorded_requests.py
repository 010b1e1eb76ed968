"""One stored request as a model got it, and the reply that it had."""

from __future__ import annotations

from itertools import chain

from harness.core.errors import ConfigError
from harness.core.messages import Message
from harness.core.model import Prompt
from harness.core.records import plain
from harness.core.snapshot import RunSnapshot
from harness.models.registry import encoder_for


def request_index(snapshot: RunSnapshot, k: int) -> int:
    """`k` counted from 0. Raises ConfigError if there is no such request."""
    if not (count := len(snapshot.requests)):
        raise ConfigError("This session has made no request yet. Send a message first.")
    if not -count <= k < count:
        raise ConfigError(f"There is no request {k}. Choose 0 to {count - 1}, or -1 for the last.")
    return k % count


def recorded_prompt(snapshot: RunSnapshot, k: int) -> Prompt:
    request = snapshot.requests[k]
    return Prompt(tuple(snapshot.sent(k)), request.tools, plain(request.settings))


def recorded_reply(snapshot: RunSnapshot, k: int) -> Message | None:
    """None if the request failed, or if its reply was not stored."""
    request = snapshot.requests[k]
    if request.purpose != "turn":
        return request.reply
    if request.outcome not in ("ok", "cancelled"):
        return None
    # Each message of that time was either sent or dropped, and the reply came next.
    sent = (each.position + 1 for each in snapshot.sent(k) if each.position is not None)
    dropped = (stop for change in request.changes for _, stop in change.dropped)
    position = max(chain(sent, dropped), default=0)
    for reply in snapshot.transcript[position : position + 1]:
        if reply.role == "assistant" and (request.outcome == "ok" or reply.interrupted):
            return reply
    return None


def wire_body(snapshot: RunSnapshot, k: int = -1) -> bytes:
    """The JSON body of request `k` as its provider got it. It needs no key, and sends nothing.

    Raises ConfigError if there is no such request, or if it went to no built-in model.
    """
    prompt = recorded_prompt(snapshot, k := request_index(snapshot, k))
    if not (encode := encoder_for(prompt.settings)):
        raise ConfigError(
            f'Request {k} went to "{snapshot.requests[k].model:.80}", a model of an '
            "application's own, so its body is not known. Its messages and tools are on record."
        )
    try:
        return encode(prompt)
    except (KeyError, TypeError, AttributeError) as error:
        raise ConfigError(
            f"The settings on record for request {k} are not enough to encode it ({error!r}). "
            "Its messages and tools are on record."
        ) from error
