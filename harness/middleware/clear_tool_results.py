"""ClearToolResults: replace old tool results with short stubs, in batches."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

from pydantic import BaseModel

from harness.core.context import Context, ContextMiddleware
from harness.core.errors import ConfigError
from harness.core.messages import Message

from .clipping import hint_for
from .kinds import CLEARED
from .trimming import Trimmed
from .view_scan import scanned

_LEFT_AFTER_A_BATCH = 1 / 4


class ClearToolResults(ContextMiddleware):
    """Clears the older results when they grow too large, or when a request overflows.

    Clearing misses the prompt cache, so it is done rarely: it leaves only the newest results that
    fit a quarter of `max_tokens`, and then nothing changes until that limit is passed again. The
    calls stay, and so do pinned results and the newest group of call and results.

    Args:
        max_tokens: The most that the results not yet cleared may take. None is half the budget.
    """

    id = "clear_tool_results"
    hides = False

    class State(BaseModel):
        """How far the results have been cleared."""

        through: int = 0
        """The results before this position are cleared."""

    def __init__(self, max_tokens: int | None = None, *, id: str | None = None) -> None:
        if max_tokens is not None and max_tokens < 1:
            raise ConfigError("ClearToolResults needs max_tokens above 0.")
        self.max_tokens = max_tokens
        self.id = id or self.id

    def context(self, messages: list[Message], ctx: Context) -> list[Message]:
        """Put stubs in place of the cleared results, and first clear more if need be."""
        if ctx.for_summary:
            return messages
        state: ClearToolResults.State = ctx.state
        limit = self.max_tokens or ctx.budget / 2
        if ctx.reason == "overflow":
            state.through = _boundary(messages, 0, ctx)
        elif ctx.reason == "request" and _results(messages, ctx).tokens_left(ctx) > limit:
            state.through = _boundary(messages, limit * _LEFT_AFTER_A_BATCH, ctx)
        if state.through:
            for index, stub in _results(messages, ctx).stubs.items():
                messages[index] = stub
        return messages


class _Results(NamedTuple):
    """A view's results by their index in it, when they are cleared up to `through`."""

    through: int
    stubs: dict[int, Message]
    left: dict[int, Message]
    """The results that may yet be cleared."""

    def tokens_left(self, ctx: Context) -> int:
        return ctx.count_tokens(self.left.values())


def _results(messages: list[Message], ctx: Context) -> _Results:
    through, recall = ctx.state.through, ctx.recall_tool
    # The same stub each time keeps its token count, its encoding and its place in the record.
    key, stub = f"cleared {recall}", partial(_stub, ctx=ctx)

    def scan(found: _Results | None, start: int, stop: int) -> _Results:
        if not found or found.through > through:  # A fork may have cleared more.
            found, start = _Results(through, {}, {}), 0
        new, left = {}, {}
        for index, each in chain(found.left.items(), enumerate(messages[start:stop], start)):
            if each.role == "tool" and each.position is not None and not each.pinned:
                if each.position >= through:
                    left[index] = each
                elif _is_worth_clearing(each, short := each.memo(key, stub)):
                    new[index] = short
        # Nothing is changed in place, since a fork may be reading what was found before.
        return _Results(through, found.stubs | new if new else found.stubs, left)

    return scanned(messages, ctx, scan, name="results", settings=recall)


def _boundary(messages: list[Message], room: float, ctx: Context) -> int:
    """The position from which the results fit the room. It never moves back."""
    through: int = ctx.state.through
    kept = Trimmed(messages, ctx, through)

    def size(index: int) -> int:
        return ctx.count_tokens(m for m in kept.groups[index] if m.role == "tool" and not m.pinned)

    return max(through, kept.boundary(room, size))


def _stub(result: Message, ctx: Context) -> Message:
    what = {"error": "error", "denied": "denial"}.get(result.outcome or "", "result")
    text = f"[This {what} of {result.name or 'the tool'} was cleared.{hint_for(result, ctx)}]"
    return replace(result, text=text, uncut="", images=(), files=(), kind=CLEARED)


def _is_worth_clearing(result: Message, stub: Message) -> bool:
    is_longer = len(result.text) > len(stub.text) or bool(result.images or result.files)
    return is_longer and not result.is_users_answer
