"""Replaying a stored conversation through middleware, with no model calls."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Awaitable, Callable, Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, TypedDict, Unpack

from harness.core.context import ContextMiddleware
from harness.core.errors import ConfigError, HarnessError
from harness.core.events import Emit
from harness.core.loop.pipeline import Pipeline, checked
from harness.core.loop.running_turn import RunningTurn
from harness.core.messages import Message
from harness.core.model import MinimalModel, Prompt, Reply, with_defaults
from harness.core.protocols import TokenCounter
from harness.core.request_draft import RequestDraft
from harness.core.requests import ToolSpec
from harness.core.snapshot import RunSnapshot
from harness.core.threads import call_function, run_sync
from harness.core.tokens import Meter, input_room
from harness.core.tools import Tool
from harness.core.views import View
from harness.middleware import AutoCompact

from .prompt_cache import PromptCache
from .recorded_steps import recorded_instructions, recorded_tools, steps
from .replay_result import InvalidView, Replay, ReplayedView

MAX_SUMMARY_TOKENS = 100_000

Complete = Callable[[list[Message]], Message | str | Awaitable[Message | str]]


class ReplayOptions(TypedDict, total=False):
    """The options of `replay` and `replay_sync`."""

    summary_tokens: int
    """The size of the stand-in for each summary. 1,000 by default."""
    context_window: int | None
    """The window that budgets come from. By default, that of a model which isn't well known."""
    token_counter: TokenCounter | None
    """By default four characters are a token, so that every machine gives the same figures."""
    deps: Any
    complete: Complete | None
    """A sync or async function that stands in for `ctx.complete`: from messages to the reply."""


async def replay(
    snapshot: RunSnapshot,
    middleware: Iterable[ContextMiddleware] = (),
    **options: Unpack[ReplayOptions],
) -> Replay:
    """Shape and price one request before each assistant message, from fresh middleware state."""
    return await _Replayer(snapshot, checked(middleware), **options).run()


def replay_sync(
    snapshot: RunSnapshot,
    middleware: Iterable[ContextMiddleware] = (),
    **options: Unpack[ReplayOptions],
) -> Replay:
    return run_sync(replay(snapshot, middleware, **options))


class _FourCharacters:
    """Counts a token for every four characters."""

    name = "four_characters"

    def count(self, text: str) -> int:
        return math.ceil(len(text) / 4)


@dataclass
class _StandIn:
    """A model that answers with filler of a fixed size."""

    counter: TokenCounter
    tokens: int
    name: str = "stand-in"
    replies: int = 0

    async def reply(self, prompt: Prompt, emit: Emit | None = None) -> Reply:
        self.replies += 1
        # Each is unlike the last, as real summaries are, or it would seem to be cached.
        text = f"{self.replies} " + "and so on " * self.tokens
        length = bisect_left(range(len(text)), self.tokens, key=partial(self._size, text))
        return Reply(Message("assistant", text[:length]))

    def _size(self, text: str, length: int) -> int:
        return self.counter.count(text[:length])


class _OwnRequest(NamedTuple):
    """A request that a middleware made, such as for a summary."""

    messages: Sequence[Message]
    tools: Sequence[ToolSpec]
    model: str | None


@dataclass
class _Replayer:
    """One replay, with a simulated cache for the shaped requests and one for the whole ones."""

    snapshot: RunSnapshot
    middleware: Sequence[ContextMiddleware]
    summary_tokens: int = 1_000
    context_window: int | None = None
    token_counter: TokenCounter | None = None
    deps: Any = None
    complete: Complete | None = None
    _views: list[ReplayedView] = field(default_factory=list)
    _invalid: list[InvalidView] = field(default_factory=list)
    _unbilled: list[_OwnRequest] = field(default_factory=list)
    """What middleware asked while it shaped this view, which may yet turn out invalid."""

    def __post_init__(self) -> None:
        if not 0 < self.summary_tokens <= MAX_SUMMARY_TOKENS:
            raise ConfigError(f"summary_tokens must be from 1 to {MAX_SUMMARY_TOKENS:,}.")
        if self.context_window is not None and self.context_window < 1:
            raise ConfigError("context_window must be above 0.")
        if not (self.complete is None or callable(self.complete)):
            raise ConfigError(f"complete is a function of messages, not {self.complete!r:.60}.")
        self._meter = Meter(self.token_counter or _FourCharacters())
        self._model = _StandIn(self._meter.counter, self.summary_tokens)
        self._shaped, self._whole = PromptCache(self._meter), PromptCache(self._meter)

    async def run(self) -> Replay:
        middleware = [_without_summarizing_function(each) for each in self.middleware]
        snapshot, ids = self.snapshot, {each.id for each in middleware}
        turn = RunningTurn(RunSnapshot(metadata=snapshot.metadata), deps=self.deps)
        summaries = largest = 0
        for k in steps(snapshot, turn):
            self._unbilled.clear()
            pipeline = self._pipeline(turn, recorded_tools(snapshot, k))
            all_tools = _specs(pipeline.request)
            whole = await pipeline.first_view(recorded_instructions(snapshot, k, ids))
            try:
                view = await pipeline.run(middleware, whole)
            except HarnessError as error:
                self._invalid.append(InvalidView(len(turn.transcript), str(error)))
                continue
            for each in self._unbilled:
                self._shaped.send(*each)
            summaries += len(self._unbilled)
            previous = self._views[-1] if self._views else None
            self._views.append(ReplayedView(len(turn.transcript), view.messages, previous))
            largest = max(largest, self._shaped.send(view.messages, _specs(pipeline.request)))
            self._whole.send(whole.messages, all_tools)
        return Replay(
            requests=len(self._views) + len(self._invalid),
            summary_requests=summaries,
            tokens_sent=self._shaped.tokens,
            cached_tokens=self._shaped.cached_tokens,
            cost=self._shaped.cost,
            full_cost=self._whole.cost,
            largest_view=largest,
            invalid_views=tuple(self._invalid),
            views=tuple(self._views),
            transcript=snapshot.transcript,
        )

    def _pipeline(self, turn: RunningTurn, tools: Sequence[Tool]) -> Pipeline:
        model, room = with_defaults(self._model), input_room(self.context_window, {})
        draft = RequestDraft(model, tools, lambda name: model)
        send = partial(self._complete, draft)
        return Pipeline(turn, draft, None, self._meter.counter, lambda: room, send)

    async def _complete(
        self, draft: RequestDraft, view: View, model: MinimalModel | str | None, with_tools: bool
    ) -> Message:
        tools = _specs(draft) if with_tools else ()
        name = model if model is None or isinstance(model, str) else model.name
        self._unbilled.append(_OwnRequest(tuple(view.messages), tools, name))
        if self.complete is None:
            return (await self._model.reply(Prompt(view.messages))).message
        reply = await call_function(self.complete, list(view.messages))
        if not isinstance(reply, Message | str):
            raise TypeError(f"complete= must return text or a Message, not {reply!r:.60}")
        return Message("assistant", reply) if isinstance(reply, str) else reply


def _specs(draft: RequestDraft) -> tuple[ToolSpec, ...]:
    return tuple(tool.spec for tool in draft.tools)


def _without_summarizing_function(middleware: ContextMiddleware) -> ContextMiddleware:
    """Such a function may call a model, so it is priced as another model and never run."""
    if isinstance(middleware, AutoCompact) and callable(middleware.summarizer):
        middleware = copy(middleware)
        middleware.summarizer = f"{middleware.id}.summarizer"
    return middleware
