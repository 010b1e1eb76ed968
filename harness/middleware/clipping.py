"""Clipping: the last resort, for a view that is too large although nothing more can be dropped."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from pydantic import BaseModel

from harness.core.clipping import clip, recall_hint
from harness.core.context import Context
from harness.core.messages import Message, ToolCall
from harness.core.request_record import at_position
from harness.core.tokens import attachment_tokens

from .kinds import CLIPPED
from .trimming import is_fixed

_FEWEST_CHARS = 40
_CHARS_OF_A_TOKEN = 4


class Clip(BaseModel):
    """A limit of `chars` on the text and each call of the messages before position `through`.

    It is stored, so that they come out the same in later requests and stay in the prompt cache.
    """

    chars: int = 0
    through: int = 0

    def apply(self, view: Sequence[Message], ctx: Context) -> list[Message]:
        if not self.through:
            return list(view)
        key = ("clipped", self.chars, ctx.recall_tool)
        shorten = partial(clipped, chars=self.chars, ctx=ctx)
        return [
            each.memo(key, shorten)
            if _longest(each) > self.chars
            and (each.position or 0) < self.through
            and not is_fixed(each, ctx)
            else each
            for each in view
        ]


def clip_to_fit(view: Sequence[Message], ctx: Context, limit: float) -> Clip:
    """The mildest clip that leaves room to grow below the limit; none if the view is within it."""
    if ctx.count_tokens(view) <= limit:
        return Clip()
    loose = [each for each in view if not is_fixed(each, ctx)]
    room = 0.7 * (limit - ctx.count_tokens(each for each in view if is_fixed(each, ctx)))
    chars = int(min(max(map(_longest, loose), default=0), max(room, 0) * 8))
    while chars > _FEWEST_CHARS and ctx.count_tokens(clipped(m, chars, ctx) for m in loose) > room:
        chars = chars * 3 // 4
    return Clip(chars=max(chars, _FEWEST_CHARS), through=len(ctx.transcript))


def hint_for(message: Message, ctx: Context) -> str:
    """The words that point the model to what the transcript has of this message."""
    if not (stored := at_position(message.position, ctx.transcript)):
        return ""
    text = stored.uncut or stored.text or "".join(call.arguments for call in stored.tool_calls)
    return recall_hint(
        ctx.recall_tool, stored.position, text, images=bool(stored.images or stored.files)
    )


def clipped(message: Message, chars: int, ctx: Context) -> Message:
    if _longest(message) <= chars:
        return message
    hint = hint_for(message, ctx)
    text = _shorter(message.text, clip(message.text, chars, hint))
    calls = tuple(_clipped_call(call, chars, hint) for call in message.tool_calls)
    short = replace(message, text=text, tool_calls=calls)
    if chars < _CHARS_OF_A_TOKEN * attachment_tokens(message):
        names = ["Images"] * bool(message.images) + [file.name for file in message.files]
        text = f"{text}\n[{', '.join(names)} left out.]".strip()
        short = replace(short, text=text, images=(), files=())
    if len(message.reasoning) > chars:
        short = replace(short, reasoning="", opaque=None)
    if short == message:  # The mark would have been longer than what it saves.
        return message
    # An added message, such as a summary, is still what its author made it.
    return replace(short, uncut="", kind=message.kind if message.position is None else CLIPPED)


def _clipped_call(call: ToolCall, chars: int, hint: str) -> ToolCall:
    as_json = json.dumps({"truncated": clip(call.arguments, chars, hint)}, ensure_ascii=False)
    return replace(call, arguments=_shorter(call.arguments, as_json))


def _shorter(whole: str, marked: str) -> str:
    return min(whole, marked, key=len)


def _longest(message: Message) -> int:
    arguments = (len(call.arguments) for call in message.tool_calls)
    attached = _CHARS_OF_A_TOKEN * attachment_tokens(message)
    return max(len(message.text), len(message.reasoning), attached, *arguments)
