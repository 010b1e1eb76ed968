"""The model's step: shape a request, send it, and shape it again if the model won't take it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count

from pydantic_core import to_json

from harness.core.answers import require_whole_text
from harness.core.context import ContextMiddleware, Reason
from harness.core.errors import (
    ContextOverflowError,
    MiddlewareError,
    ModelError,
    Refusable,
    SummaryError,
)
from harness.core.events import Retrying
from harness.core.messages import Message
from harness.core.model import MinimalModel, Model, Reply
from harness.core.protocols import TokenCounter
from harness.core.request_draft import RequestDraft
from harness.core.requests import Setup
from harness.core.tokens import Estimate, Meter, input_room
from harness.core.tools import Tool
from harness.core.views import View

from .caps import Caps
from .checks import Check
from .hiding import let_through, those_that_hide
from .instructions import Instructions
from .model_request import Accept, ModelRequest
from .pipeline import Pipeline
from .retries import with_fallbacks
from .running_turn import RunningTurn

OVERFLOW_RETRIES = 4


@dataclass(frozen=True)
class _Shaped:
    """A request as the middleware left it."""

    model: Model
    setup: Setup
    view: View


_Shape = Callable[[Reason, Refusable | None], Awaitable[_Shaped]]


@dataclass(frozen=True)
class ModelStep:
    """Makes a turn's requests to the model, and those that its middleware asks for."""

    model: Model
    fallbacks: Sequence[Model]
    model_named: Callable[[str], Model]
    context_window: int | None
    """That of `model`, if the Runner was given one."""
    instructions: Instructions
    tools: Mapping[str, Tool]
    middleware: Sequence[ContextMiddleware]
    last_middleware: ContextMiddleware
    """It comes after the others, and also shapes the requests that they make themselves."""
    counter: Callable[[], Awaitable[TokenCounter]]
    max_retries: int
    caps: Caps
    reply_checks: tuple[Check, ...] = ()
    _setups: list[Setup] = field(default_factory=list)

    async def ask(self, turn: RunningTurn, accept: Accept, *, with_tools: bool = True) -> Reply:
        """Get the turn's next reply. `accept` adds it to the transcript."""

        async def ask_model(fallback: Model | None) -> Reply:
            shape = partial(self._shape, turn, fallback, with_tools, None)
            request = await _first_shape(turn, shape)
            for retries in count():
                try:
                    return await self._send(turn, request, shape, "turn", accept)
                except ContextOverflowError as error:
                    request = await self._shrink(turn, request, shape, error, retries)
            raise AssertionError

        return await with_fallbacks(ask_model, self.fallbacks, turn.emit)

    async def compact(self, turn: RunningTurn, focus: str | None) -> None:
        """Run the middleware for its effect on its own state. Nothing is sent."""
        await self._shape(turn, None, True, focus, "manual", None)

    async def recallable(self, turn: RunningTurn) -> Sequence[Message]:
        """The transcript without what middleware hides, for a tool that reads it for the model."""
        if not (hiding := those_that_hide(self.middleware)):
            return turn.transcript
        draft = RequestDraft(self.model, await turn.offered(self.tools.values()), self.model_named)
        pipeline = await self._pipeline(turn, draft, "request", None, None)
        pipeline.for_summary = True
        start = await pipeline.first_view(self.instructions)
        return await let_through(hiding, pipeline, start.messages)

    async def _shape(
        self,
        turn: RunningTurn,
        fallback: Model | None,
        with_tools: bool,
        focus: str | None,
        reason: Reason,
        refused: Refusable | None,
    ) -> _Shaped:
        draft = RequestDraft(
            fallback or self.model,
            await turn.offered(self.tools.values()) if with_tools else (),
            self.model_named,
            is_fallback=fallback is not None,
        )
        if self.middleware:
            await draft.model.learn_window()
        if turn.output:
            draft.settings["output_schema"] = turn.output.schema
        pipeline = await self._pipeline(turn, draft, reason, focus, refused)
        start = await pipeline.first_view(self.instructions)
        view = await pipeline.run([*self.middleware, self.last_middleware], start)
        if not with_tools:
            draft.tools = []
        return _Shaped(draft.model, self._setup(draft), view)

    async def _complete(
        self,
        turn: RunningTurn,
        request: RequestDraft,
        view: View,
        model: MinimalModel | str | None,
        with_tools: bool,
    ) -> Message:
        """A middleware's own request, such as for a summary, made while it shapes `request`."""
        tools = _as_last_offered(request.tools, turn) if with_tools else ()

        async def shape(
            fallback: Model | None, reason: Reason, refused: Refusable | None
        ) -> _Shaped:
            draft = RequestDraft(fallback or request.model, tools, self.model_named)
            if model:
                draft.model = model
            pipeline = await self._pipeline(turn, draft, reason, None, refused)
            sent = await pipeline.run([self.last_middleware], view)
            return _Shaped(draft.model, self._setup(draft), sent)

        async def ask_model(fallback: Model | None) -> Reply:
            first, unused = await shape(fallback, "request", None), turn.unused_replies
            if unused and (stored := unused.take(first.setup, first.view.messages)):
                return Reply(stored)
            return await self._send(turn, first, partial(shape, fallback), "summary")

        # A model that the middleware chose itself, perhaps for its privacy, gets no stand-in.
        reply = await with_fallbacks(ask_model, () if model else self.fallbacks, turn.emit)
        require_whole_text(reply.finish, reply.message.text, turn.saved)
        return reply.message

    async def _send(
        self,
        turn: RunningTurn,
        request: _Shaped,
        shape: _Shape,
        purpose: str,
        accept: Accept | None = None,
    ) -> Reply:
        """Send the request. If the model refuses a part of it, middleware may leave that out."""
        counter, refusals = await self._counter(), set()
        checks = self.reply_checks if accept else ()
        while True:
            self.caps.check(turn, request.model)
            try:
                return await ModelRequest(
                    turn, request.model, request.setup, request.view, counter, purpose, checks
                ).send(self.max_retries, accept)
            except ModelError as error:
                if not error.refuses or error.refuses in refusals:
                    raise
                refusals.add(error.refuses)
                refused, request = request, await shape("request", error.refuses)
                if _are_alike(refused, request):
                    raise
                await turn.emit(Retrying(str(error)))

    async def _shrink(
        self,
        turn: RunningTurn,
        request: _Shaped,
        shape: _Shape,
        error: ContextOverflowError,
        retries: int,
    ) -> _Shaped:
        """A smaller request, or the overflow raised again with its remedy."""
        room = input_room(error.window, request.setup.settings) if error.window else None
        if self.middleware and retries < OVERFLOW_RETRIES:
            meter = Meter(await self.counter(), request.model.name, turn.snapshot.requests)
            size = meter(request.view.messages, request.setup.tools)
            turn.ceilings[request.model.name] = max(1, min(size * 2 // 3, room or size))
            await turn.emit(Retrying("The request was too long, so its view is made smaller."))
            again = await shape("overflow", None)
            is_smaller = meter(again.view.messages, again.setup.tools) < size
            if is_smaller or again.model.name != request.model.name:
                return again
        remedy = (
            "Trimming can't make it small enough: shorten the message or the instructions, "
            "offer fewer tools, or lower the output limit."
            if self.middleware
            else "Add a middleware that shrinks the view, such as AutoCompact, and resume."
        )
        raise ContextOverflowError(
            f"{error} The session is intact. {remedy}", status=error.status, window=error.window
        ) from error

    async def _pipeline(
        self,
        turn: RunningTurn,
        draft: RequestDraft,
        reason: Reason,
        focus: str | None,
        refused: Refusable | None,
    ) -> Pipeline:
        def room() -> int:
            model = draft.model
            given = self.context_window if model.name == self.model.name else None
            tokens = input_room(given or model.context_window, draft.settings)
            return min(tokens, turn.ceilings.get(model.name, tokens))

        counter, complete = await self._counter(), partial(self._complete, turn, draft)
        return Pipeline(
            turn, draft, self.tools, counter or Estimate(), room, complete, reason, focus, refused
        )

    async def _counter(self) -> TokenCounter | None:
        """With no middleware nothing is sized, so no table of tokens is loaded."""
        return await self.counter() if self.middleware else None

    def _setup(self, draft: RequestDraft) -> Setup:
        """An equal setup used lately, if there is one: it has its digests worked out."""
        try:
            settings = draft.final_settings()
        except ValueError as error:
            raise MiddlewareError(f"The middleware left an invalid request: {error}.") from error
        setup = Setup(draft.model.name, settings, tuple(tool.spec for tool in draft.tools))
        for known in self._setups:
            # Equal dicts may differ in order, and a model writes a schema's fields in theirs.
            if known == setup and to_json(known.settings) == to_json(settings):
                return known
        self._setups[:] = [setup, *self._setups[:7]]
        return setup


async def _first_shape(turn: RunningTurn, shape: _Shape) -> _Shaped:
    try:
        return await shape("request", None)
    except (MiddlewareError, SummaryError):
        if not (turn.unused_replies and turn.unused_replies.were_used):
            raise
    finally:
        turn.unused_replies = None
    return await shape("request", None)  # A stored reply may be what stopped the turn before.


def _as_last_offered(tools: Sequence[Tool], turn: RunningTurn) -> Sequence[Tool]:
    """Those that the last request had too: later middleware may withdraw some, and only what was
    sent is in the provider's cache."""
    last = next((r for r in reversed(turn.snapshot.requests) if r.purpose == "turn"), None)
    names = {spec.name for spec in last.tools} if last else None
    return [tool for tool in tools if names is None or tool.name in names]


def _are_alike(one: _Shaped, other: _Shaped) -> bool:
    return one.setup == other.setup and list(one.view.messages) == list(other.view.messages)
