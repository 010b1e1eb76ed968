"""The middleware pipeline: from the transcript and a draft to the request that is sent."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_json

from harness.core.context import Context, ContextMiddleware, Reason
from harness.core.errors import ConfigError, HarnessError, MiddlewareError, Refusable
from harness.core.events import Event, Notice
from harness.core.messages import CLEARED, INSTRUCTIONS, Message
from harness.core.model import MinimalModel
from harness.core.protocols import TokenCounter
from harness.core.records import plain
from harness.core.request_draft import RequestDraft
from harness.core.schemas import explain
from harness.core.threads import call_in_callers_thread
from harness.core.tokens import Meter
from harness.core.tools import Tool
from harness.core.views import View, view_problem

from .instructions import Instructions, led_by_instructions
from .running_turn import RunningTurn
from .view_changes import ViewChanges


def checked(middleware: Iterable[ContextMiddleware]) -> tuple[ContextMiddleware, ...]:
    middleware = tuple(middleware)
    for each in middleware:
        if isinstance(each, type) or not hasattr(each, "id") or not hasattr(each, "context"):
            raise ConfigError(f"{each!r} is no middleware. Pass a ContextMiddleware instance.")
    for id, times in Counter(each.id for each in middleware).items():
        if times > 1:
            raise ConfigError(f'Two middleware have the id "{id}". Give one another with id=.')
    return middleware


@dataclass
class Pipeline:
    """One pass of the middleware, over one request. It changes `request` in place."""

    turn: RunningTurn
    request: RequestDraft
    registered: Mapping[str, Tool] | None
    """The Runner's tools, which are all that the request may offer. A replay has no Runner."""
    counter: TokenCounter
    room: Callable[[], int]
    send: Callable[[View, MinimalModel | str | None, bool], Awaitable[Message]]
    """Makes a middleware's own request, with or without the tools."""
    reason: Reason = "request"
    focus: str | None = None
    refused: Refusable | None = None
    for_summary: bool = False
    _events: list[Event] = field(default_factory=list)
    _given: list[tuple[ContextMiddleware, list[Message], int]] = field(default_factory=list)
    """Each middleware that has begun, with its view and the tokens that later ones reserve."""
    _authors: dict[int, str] = field(default_factory=dict)
    _stages: list[tuple[str, Sequence[Message]]] = field(default_factory=list)
    _meters: dict[str, Meter] = field(default_factory=dict)

    async def first_view(self, instructions: Instructions) -> View:
        """The view that the first middleware is given."""
        with self._blaming("The instructions function"):
            text = await instructions.text(lambda: self._context(INSTRUCTIONS, None, 0))
        return instructions.first_view(text, self.turn.transcript)

    async def run(self, middleware: Sequence[ContextMiddleware], start: View) -> View:
        changes = ViewChanges(self.turn.snapshot, start, self._authors, self._blame_invalid_view)
        messages, states = list(start.messages), self.turn.snapshot.middleware_state
        self._authors |= start.authors
        try:
            for later, each in enumerate(middleware, 1):
                reserved = sum(getattr(one, "reserved_tokens", 0) for one in middleware[later:])
                if (shaped := await self.apply(each, messages, reserved)) != messages:
                    self._stages.append((each.id, shaped))
                    changes.note(each.id, messages, shaped)
                    messages = shaped
            # Earlier stages can be far longer, so they are checked only to find who is at fault.
            if self._stages and view_problem(messages):
                self._blame_invalid_view()
        except MiddlewareError:
            self.turn.update(middleware_state=states)
            raise
        await self._flush()
        if not changes.found:
            return start
        return View(messages, 0, (*start.changes, *changes.found), self._authors)

    def meter(self) -> Meter:
        if (name := self.request.model.name) not in self._meters:
            self._meters[name] = Meter(self.counter, name, self.turn.snapshot.requests)
        return self._meters[name]

    def emit(self, event: Event) -> None:
        """Listeners hear of it once the state that it reports is stored."""
        if not self.for_summary:
            self._events.append(event)

    async def view_for_summary(self) -> list[Message]:
        """The running middleware's view, shaped again from the last stage that had no stub."""
        given = self._given
        stubs = (any(each.kind == CLEARED for each in view) for _, view, _ in given[1:])
        first = next(compress(range(len(given)), stubs), len(given) - 1)
        draft = copy.copy(self.request)
        draft.tools, draft.settings = draft.tools.copy(), copy.deepcopy(draft.settings)
        aside, messages = replace(self, request=draft, for_summary=True), given[first][1]
        for later, (each, _, reserved) in enumerate(given[first:-1], first):
            aside._given = given[:later]
            messages = await aside.apply(each, messages, reserved)
        return messages.copy()

    async def complete(
        self, author: str, view: Sequence[Message], model: MinimalModel | str | None, tools: bool
    ) -> Message:
        if problem := view_problem(view):
            raise ConfigError(f"complete() was given an invalid view: {problem}")
        await self._flush()
        authors = {id(message): author for message in view} | self._authors
        return await self.send(View(view, authors=authors), model, tools)

    async def apply(
        self, each: ContextMiddleware, messages: list[Message], reserved: int = 0
    ) -> list[Message]:
        """One middleware's view of these messages."""
        self._given.append((each, messages, reserved))
        with self._blaming(f'The middleware "{each.id}"'):
            ctx = self._context(each.id, self._state(each), reserved)
            shaped = await call_in_callers_thread(each.context, given := messages.copy(), ctx)
            if not isinstance(shaped, list | tuple):
                raise TypeError(f"context() must return a list of messages, not {shaped!r:.60}")
            if ctx.request is not self.request:
                raise TypeError("ctx.request can't be replaced. Set its model, tools or settings")
            self.request.check(self.registered)
            if ctx.state is not None and not self.for_summary:
                self._keep(each.id, plain(ctx.state.model_dump(mode="json", by_alias=True)))
            return led_by_instructions(given if shaped is given else list(shaped), messages)

    @contextmanager
    def _blaming(self, culprit: str) -> Iterator[None]:
        """Turn what the application's code raises into a MiddlewareError that names it."""
        try:
            yield
        except Exception as error:
            if self.turn.callers_error is None:
                if isinstance(error, HarnessError) and not isinstance(error, ConfigError):
                    raise
                self._blame_invalid_view()
                raise MiddlewareError(f"{culprit} raised {error!r}") from error
        # A middleware that catches everything must not hide a failed checkpoint.
        if callers_error := self.turn.callers_error:
            raise callers_error from callers_error.__cause__

    def _context(self, author: str, state: Any, reserved: int) -> Context:
        snapshot = self.turn.snapshot
        return Context(
            state,
            self.request,
            snapshot.transcript,
            snapshot.turns,
            self.turn.deps,
            copy.deepcopy(snapshot.metadata) if snapshot.metadata else {},
            self.reason,
            self.focus,
            self.refused,
            self.turn.scratch.setdefault(author, {}),
            author,
            reserved,
            self,
        )

    def _state(self, each: ContextMiddleware) -> Any:
        state_type = getattr(each, "State", None)
        if state_type is None:
            return None
        stored = self.turn.snapshot.middleware_state.get(each.id, {})
        try:
            return state_type.model_validate_json(to_json(stored))
        except ValidationError as error:
            aside = f"{each.id}.set_aside.{self.turn.snapshot.revision}"
            self._keep(aside, stored)
            self._keep(each.id, {})
            text = (
                f'The state of "{each.id}" was reset ({explain(error)}). It is kept as "{aside}".'
            )
            self._events.append(Notice("state_reset", text))
            return state_type.model_validate({})

    def _keep(self, key: str, state: Any) -> None:
        states = self.turn.snapshot.middleware_state
        if to_json(states.get(key, {})) != to_json(state):
            self.turn.update(middleware_state=states | {key: state})

    def _blame_invalid_view(self) -> None:
        """Raise for the first middleware whose view is invalid, if there is one."""
        for author, messages in self._stages:
            if problem := view_problem(messages):
                raise MiddlewareError(
                    f'The middleware "{author}" returned an invalid view: {problem}. '
                    "Keep or drop whole groups: see harness.middleware.groups and safe_cut."
                )

    async def _flush(self) -> None:
        if self._events:
            await self.turn.save()
        while self._events:
            await self.turn.emit(self._events.pop(0))
