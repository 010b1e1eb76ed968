"""Keeping what middleware hides from the two ways around it: recall, and a built-in sub-agent."""

from __future__ import annotations

from collections.abc import Sequence

from harness.core.context import Context, ContextMiddleware
from harness.core.messages import CLEARED, CLIPPED, Message
from harness.core.threads import call_in_callers_thread

from .pipeline import Pipeline


def those_that_hide(middleware: Sequence[ContextMiddleware]) -> list[ContextMiddleware]:
    """Those that say so. One that doesn't say is taken to hide if a later one only makes room."""
    said = [getattr(each, "hides", None) for each in middleware]
    return [
        each
        for index, (each, hides) in enumerate(zip(middleware, said, strict=True))
        if hides or (hides is None and False in said[index:])
    ]


async def let_through(
    hiding: Sequence[ContextMiddleware], pipeline: Pipeline, start: Sequence[Message]
) -> list[Message]:
    """The transcript as this middleware shows it, with an empty message for each that it drops."""
    transcript = pipeline.turn.transcript
    # A view may have no call without a result, so it stops before the reply that is being run.
    reply = next(each for each in reversed(transcript) if each.role == "assistant")
    view = [_whole(each) for each in start if (each.position or 0) < (reply.position or 0)]
    for each in hiding:
        given = {message.position: message for message in view}
        view = [
            given.get(message.position, message) if message.kind in (CLEARED, CLIPPED) else message
            for message in await pipeline.apply(each, view)
        ]
    shown = {each.position: each for each in (*view, reply)}
    return [shown.get(m.position) or Message(m.role, position=m.position) for m in transcript]


def _whole(message: Message) -> Message:
    """A result with the part that was cut, since recall gives that too."""
    return message.memo("whole", lambda m: m.with_text(m.uncut)) if message.uncut else message


class Inherited(ContextMiddleware):
    """A parent's middleware in a sub-agent. Its choice of tools is the parent's, and is undone."""

    def __init__(self, own: ContextMiddleware) -> None:
        self._own, self.id = own, own.id
        self.State = getattr(own, "State", None)
        self.hides = getattr(own, "hides", None)
        self.reserved_tokens = getattr(own, "reserved_tokens", 0)

    async def context(self, messages: list[Message], ctx: Context) -> Sequence[Message]:
        tools = ctx.request.tools.copy()
        shaped: Sequence[Message] = await call_in_callers_thread(self._own.context, messages, ctx)
        ctx.request.tools = tools
        ctx.request.settings.pop("tool_choice", None)
        return shaped


def behind_parents(
    parents: Sequence[ContextMiddleware], own: Sequence[ContextMiddleware]
) -> list[ContextMiddleware]:
    """A sub-agent's middleware, after each of its parent's that may hide something."""
    ids = {each.id for each in own}
    may_hide = (each for each in parents if getattr(each, "hides", None) is not False)
    return [*(Inherited(each) for each in may_hide if each.id not in ids), *own]
