"""Writing a rolling summary, in pieces that fit the summariser."""

from __future__ import annotations

from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from harness.core.answers import AnswerProblem
from harness.core.clipping import clip
from harness.core.context import Context
from harness.core.errors import ContextOverflowError, IncompleteAnswerError, ModelError
from harness.core.messages import Message
from harness.core.model import MinimalModel, with_defaults
from harness.core.threads import call_function
from harness.core.tokens import input_room

from .clipping import clipped
from .kept_history import without_history
from .kinds import SUMMARY
from .trimming import Group

Summarizer = MinimalModel | str | Callable[[list[Message]], str | Awaitable[str]]

_OVERFLOW_RETRIES = 6
_FEWEST_CHARS = 100
_SHORTER_RETRIES = 2
_FEWEST_WORDS = 10
# It is no form to fill in, and forbids nothing: a small model copies both into its summary, and
# then obeys them. Facts come first, since the end of a summary is what gets cut short.
_PROMPT = """\
Summarize the conversation above, with any earlier summary in it, for the assistant who will go \
on from here without seeing it. Reply with the summary alone, in the user's language, in at most \
{words} words. Use the headings Facts, Goal (with any rules that the user set), Decisions (what \
was settled or done, and why) and Remaining (only what is still open). Begin with Facts: a list \
of the names, numbers, paths and identifiers that the user and the tool results gave, exactly as \
written."""


@lru_cache(maxsize=256)  # The same object each time keeps its token count and its encoding.
def summary_message(summary: str, recall: str | None, history: str = "") -> Message:
    hint = f"; the {recall} tool finds the details" if recall else ""
    text = f"[Summary of the earlier conversation{hint}]\n{summary}"
    return Message("user", f"{text}\n\n{history}" if history else text, injected=True, kind=SUMMARY)


def summary_within(summary: str, tokens: float, ctx: Context, history: str = "") -> list[Message]:
    """The summary, clipped to that size, and then the history, as a message. Or nothing, if there
    is no summary."""
    if not summary:
        return []
    recall, chars = ctx.recall_tool, len(summary)
    while (
        chars > 200 and ctx.count_tokens([summary_message(clip(summary, chars), recall)]) > tokens
    ):
        chars = chars * 3 // 4
    return [summary_message(clip(summary, chars), recall, history)]


@dataclass
class SummaryWriter:
    """Writes one summary for a view of `limit` tokens. After a reply that is cut off, filtered or
    empty, it asks for a shorter one."""

    summarizer: Summarizer | None
    limit: int
    ctx: Context
    _failures: int = 0

    async def write(self, prefix: Sequence[Message], summary: str, history: Sequence[Group]) -> str:
        """The summary, brought up to date with the history. Raises if the summariser fails.

        `prefix` is the view as far as the end of the history, or empty if that can't stand for it.
        """
        cached = prefix and self.summarizer is None and self.ctx.reason != "overflow"
        written = await self._from_cache(prefix) if cached else None
        return written or await self._in_pieces(summary, history)

    async def _from_cache(self, prefix: Sequence[Message]) -> str | None:
        """Asks with the turn's instructions and tools, so that the provider reads the prefix from
        its cache. None if that request is too long, or brings no whole summary."""
        ctx, messages = self.ctx, [*prefix, self._ask()]
        if ctx.count_tokens(prefix) > self.limit or ctx.count_tokens(messages) > ctx.budget:
            return None
        try:
            reply = await ctx.complete(messages, tools=True)
            return None if reply.tool_calls else _text_of(reply)
        except ContextOverflowError:
            return None
        except IncompleteAnswerError as error:
            self._ask_for_less(error)
            return None

    async def _in_pieces(self, summary: str, history: Sequence[Group]) -> str:
        ctx, limit = self.ctx, self.limit
        window = ctx.budget + ctx.overhead
        if not (isinstance(self.summarizer, str | None) or callable(self.summarizer)):
            model = with_defaults(self.summarizer)
            window = input_room(model.context_window, model.settings)
        left, overflows = deque(history), 0
        while left:
            earlier = summary_within(summary, min(limit, window) / 3, ctx)
            fixed = ctx.count_tokens([*earlier, self._ask()])
            taken, piece = _next_piece(left, min(limit, window - fixed), ctx)
            try:
                summary = await self._summary_of([*earlier, *piece])
            except ContextOverflowError:
                if (overflows := overflows + 1) > _OVERFLOW_RETRIES:
                    raise
                window = fixed + ctx.count_tokens(piece) // 2
            except IncompleteAnswerError as error:
                self._ask_for_less(error)
            else:
                for _ in range(taken):
                    left.popleft()
        return summary

    async def _summary_of(self, messages: list[Message]) -> str:
        if not callable(self.summarizer):
            return _text_of(await self.ctx.complete([*messages, self._ask()], self.summarizer))
        text = await call_function(self.summarizer, messages)
        if not isinstance(text, str) or not text.strip():
            raise ModelError("The summariser returned no text.")
        return text.strip()

    def _ask(self) -> Message:
        words = max(40, min(self.limit // 8, 1_500)) // 4**self._failures
        prompt = _PROMPT.format(words=max(words, _FEWEST_WORDS))
        focus = f"\nAbove all, keep: {self.ctx.focus}" if self.ctx.focus else ""
        return Message("user", prompt + focus, injected=True)

    def _ask_for_less(self, error: IncompleteAnswerError) -> None:
        self._failures += 1
        if self._failures > _SHORTER_RETRIES:
            cause = error.problem.description if error.problem else error
            raise ModelError(f"{cause} Asking for a shorter one did not help.") from error


def _text_of(reply: Message) -> str:
    if not (text := without_history(reply.text).strip()):
        raise IncompleteAnswerError(AnswerProblem.EMPTY.description, problem=AnswerProblem.EMPTY)
    return text


def _next_piece(left: deque[Group], room: int, ctx: Context) -> tuple[int, list[Message]]:
    """How many groups fit the room, and their messages. One that can't fit alone is clipped."""
    piece: list[Message] = []
    taken = used = 0
    for group in left:
        used += ctx.count_tokens(group)
        if piece and used > room:
            break
        piece += group
        taken += 1
    chars = max(room * 6, _FEWEST_CHARS)
    while chars >= _FEWEST_CHARS and ctx.count_tokens(piece) > room:
        piece = [clipped(each, chars, ctx) for each in left[0]]
        chars = chars * 3 // 4
    return taken, piece
