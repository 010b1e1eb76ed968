"""SlidingWindow: send only the newest part of the conversation."""

from __future__ import annotations

from pydantic import BaseModel

from harness.core.context import Context, ContextMiddleware
from harness.core.errors import ConfigError
from harness.core.messages import Message

from .clipping import Clip, clip_to_fit
from .trimming import Trimmed, loose_tokens


class SlidingWindow(ContextMiddleware):
    """Keeps the newest messages, turns or tokens, within the model's window.

    The leading instructions, pinned messages, the current request and the newest group of call and
    results always stay. `messages` and `turns` count what is sent besides those; `tokens` counts
    the whole request, tools included.

    Args:
        cut_to: The share of the window that is left after a cut. A cut misses the prompt cache,
            so a token window cuts to half. The others cut just enough, unless told otherwise.
    """

    id = "sliding_window"
    hides = False

    class State(BaseModel):
        """Where the window begins, and the clip of the messages in it."""

        window: str = ""
        """The settings that the cut was made for."""
        through: int = 0
        clip: Clip = Clip()

    def __init__(
        self,
        messages: int | None = None,
        *,
        turns: int | None = None,
        tokens: int | None = None,
        cut_to: float | None = None,
        id: str | None = None,
    ) -> None:
        sizes = [size for size in (messages, turns, tokens) if size is not None]
        if len(sizes) != 1 or sizes[0] < 1:
            raise ConfigError("SlidingWindow takes one of messages, turns and tokens, at least 1.")
        if cut_to is not None and not 0 < cut_to <= 1:
            raise ConfigError("cut_to is a share of the window: above 0, and at most 1.")
        self.messages, self.turns, self.tokens, self.cut_to = messages, turns, tokens, cut_to
        self.id = id or self.id

    def context(self, messages: list[Message], ctx: Context) -> list[Message]:
        """Drop the messages that are outside the window."""
        if ctx.for_summary:
            return messages
        state: SlidingWindow.State = ctx.state
        if state.window != (window := f"{self.messages}/{self.turns}/{self.tokens}"):
            state.window, state.through, state.clip = window, 0, Clip()
        state.through = max(state.through, self._cut_by_count(messages, ctx))
        kept = Trimmed(messages, ctx, state.through)
        view = state.clip.apply(kept.view(), ctx)
        limit = kept.limit(self.tokens)
        if ctx.count_tokens(view) <= limit:
            return view
        room = (limit - kept.fixed_tokens() - loose_tokens(kept.head, ctx)) * (self.cut_to or 0.5)
        state.through = max(state.through, kept.boundary_by_tokens(room))
        view = Trimmed(messages, ctx, state.through).view()
        state.clip = clip_to_fit(view, ctx, limit)
        return state.clip.apply(view, ctx)

    def _cut_by_count(self, messages: list[Message], ctx: Context) -> int:
        share = self.cut_to or 1
        if self.turns and len(ctx.turns) > self.turns + 1:
            oldest_allowed = ctx.turns[-self.turns - 1].start
            if ctx.state.through < oldest_allowed:
                return ctx.turns[-int(self.turns * share) - 1].start
        if self.messages:
            kept = Trimmed(messages, ctx, ctx.state.through)
            added = sum(m.position is None and not m.is_instruction for m in kept.head)
            sizes = [
                0 if kept.always_stays(index) and group[0].position is not None else len(group)
                for index, group in enumerate(kept.groups)
            ]
            if added + sum(sizes) > self.messages:
                return kept.boundary(max(0, self.messages * share - added), sizes.__getitem__)
        return 0
