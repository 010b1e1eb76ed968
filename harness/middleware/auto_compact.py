"""AutoCompact: replace the older part of the conversation with a rolling summary."""

from __future__ import annotations

from itertools import chain

from pydantic import BaseModel

from harness.core.context import Context, ContextMiddleware
from harness.core.errors import ConfigError, ModelError, SummaryError, UsageCapError
from harness.core.events import Compacted
from harness.core.messages import Message

from .clipping import Clip, clip_to_fit
from .kept_history import KeptHistory
from .kinds import CLEARED
from .summary_prompt import Summarizer, SummaryWriter, summary_within
from .trimming import Group, Trimmed, loose_tokens

_MOST_KEPT_SHARE = 0.4
_WAYS_ON = (
    "Resume the turn to try again, perhaps with a higher --max-output-tokens or another --model "
    "(max_output_tokens= and summarizer= in Python). To go on without the older messages, use "
    "--window (SlidingWindow in Python)."
)


class Summary(BaseModel):
    """The text that is sent in the place of older messages."""

    summary: str = ""
    through: int = 0
    """It stands for the messages before this position."""


class Compaction(Summary):
    """A summary, and what is kept word for word beside it."""

    history: KeptHistory = KeptHistory()


class AutoCompact(ContextMiddleware):
    """Summarises when a request would pass its budget, and reuses the summary until one does again.

    The leading instructions, pinned messages and the current request stay word for word. If no
    whole summary can be written, the turn stops with SummaryError.

    Args:
        max_tokens: The most that a request may hold, tools included. None is the model's window,
            less the room for its answer.
        keep_recent: How many of the newest messages stay as they are, as far as they fit.
        summarizer: A model, a model's name, or a sync or async function from messages to text.
            The first of those messages is the summary so far. By default, the Runner's model.
        kept_share: The most of the room, up to 0.4, that goes to the user's earlier words and a
            ledger of what tools were called on. They follow the summary, and need no model.
    """

    id = "auto_compact"
    hides = False

    class State(Compaction):
        """The last compaction, the one before it, and the clip of the newer messages."""

        clip: Clip = Clip()
        previous: Compaction = Compaction()

    def __init__(
        self,
        max_tokens: int | None = None,
        keep_recent: int = 8,
        summarizer: Summarizer | None = None,
        *,
        kept_share: float = 0.25,
        id: str | None = None,
    ) -> None:
        if keep_recent < 0 or (max_tokens is not None and max_tokens < 1):
            raise ConfigError("AutoCompact needs max_tokens above 0, and keep_recent of 0 or more.")
        if not 0 <= kept_share <= _MOST_KEPT_SHARE:
            raise ConfigError(f"kept_share is a share of the room, from 0 to {_MOST_KEPT_SHARE}.")
        named = summarizer is None or isinstance(summarizer, str)
        if not (named or callable(summarizer) or hasattr(summarizer, "reply")):
            raise ConfigError(
                f"{summarizer!r:.80} is no summarizer. Pass a model, its name, or a function."
            )
        self.max_tokens, self.keep_recent, self.summarizer = max_tokens, keep_recent, summarizer
        self.kept_share, self.id = kept_share, id or self.id

    async def context(self, messages: list[Message], ctx: Context) -> list[Message]:
        """Put the summary in place of the older messages, and first write a new one if need be."""
        if ctx.for_summary:
            return messages
        state: AutoCompact.State = ctx.state
        kept, whole = self._view(messages, state, ctx)
        limit = kept.limit(self.max_tokens)
        view = state.clip.apply(whole, ctx)
        size = ctx.count_tokens(view)
        if size <= limit and ctx.reason != "manual":
            return view

        room = limit - kept.fixed_tokens()
        through = max(state.through, self._boundary(kept, room, ctx))
        old = kept.before(through)
        history = KeptHistory.within(room * self.kept_share, messages, through, ctx)
        after = Compaction(summary=state.summary, through=through, history=history)
        gain = self._gain(messages, old, after, ctx)
        if gain <= (0 if ctx.reason == "manual" else limit / 8):
            # A summary would gain next to nothing: it is the newest messages that are too large.
            clip = clip_to_fit(whole, ctx, limit)
            if ctx.count_tokens(view := clip.apply(whole, ctx)) <= limit:
                state.clip = clip
                return view
            # Instructions that leave hardly any room would bring a summary at every step. The
            # view may then pass max_tokens by what a summary would gain, if the window has room.
            if not gain or (room < limit / 8 and ctx.count_tokens(view) <= ctx.budget):
                return view

        if old:
            recent = sum(map(len, kept.groups[len(old) :]))
            after.summary = await self._summarize(whole[: len(whole) - recent], old, limit, ctx)
            state.previous = Compaction(**dict(state))
        _, whole = self._view(messages, after, ctx)
        state.summary, state.through, state.history = after.summary, through, history
        state.clip = clip_to_fit(whole, ctx, limit)
        view = state.clip.apply(whole, ctx)
        ctx.emit(Compacted(self.id, through, size, ctx.count_tokens(view)))
        return view

    def _view(
        self, messages: list[Message], compaction: Compaction, ctx: Context
    ) -> tuple[Trimmed, list[Message]]:
        """What the compaction leaves of the messages, and the view with its summary."""
        kept = Trimmed(messages, ctx, compaction.through, compaction.history.request)
        share = min(self.max_tokens or ctx.budget, ctx.budget) / 3
        history = compaction.history.text(messages, ctx)
        return kept, kept.view(*summary_within(compaction.summary, share, ctx, history))

    def _boundary(self, kept: Trimmed, room: int, ctx: Context) -> int:
        """Where the recent messages begin. To cut deeply, they take at most 2/5 of the room, and at
        most half of it together with the kept history."""
        keep = self.keep_recent
        if ctx.reason == "manual":
            keep = min(keep, sum(map(len, kept.groups)) // 2)
        by_count = kept.boundary(keep, lambda index: len(kept.groups[index]))
        return max(by_count, kept.boundary_by_tokens(room * min(0.4, 0.5 - self.kept_share)))

    def _gain(
        self, messages: list[Message], old: list[Group], after: Compaction, ctx: Context
    ) -> int:
        """The tokens that a compaction would free, if the summary stayed the size it is."""
        gain = loose_tokens(chain.from_iterable(old), ctx)
        if ctx.reason == "manual":
            return gain
        # The history may have been chosen for a larger budget, or beside a long request.
        before, then = (self._view(messages, each, ctx)[1] for each in (ctx.state, after))
        return max(gain, ctx.count_tokens(before) - ctx.count_tokens(then))

    async def _summarize(
        self, prefix: list[Message], old: list[Group], limit: int, ctx: Context
    ) -> str:
        if any(each.kind == CLEARED for each in chain.from_iterable(old)):
            prefix, old = [], await _with_results(old, ctx)  # The cache has only their stubs.
        writer = SummaryWriter(self.summarizer, limit, ctx)
        try:
            return await writer.write(prefix, ctx.state.summary, old)
        except UsageCapError:
            raise
        except Exception as error:
            failed = error if isinstance(error, ModelError) else ModelError(repr(error))
            ways_on = "Try again, or with another model." if ctx.reason == "manual" else _WAYS_ON
            raise SummaryError(
                f"The older messages could not be summarised. {str(failed).rstrip('.')}. "
                f"The session is intact. {ways_on}",
                status=failed.status,
                transient=failed.transient,
                retry_after=failed.retry_after,
            ) from error


async def _with_results(old: list[Group], ctx: Context) -> list[Group]:
    """The groups, with each result that was cleared as it would have been sent."""
    results = {m.tool_call_id: m for m in await ctx.view_for_summary() if m.role == "tool"}
    return [
        [results.get(each.tool_call_id, each) if each.kind == CLEARED else each for each in group]
        for group in old
    ]
