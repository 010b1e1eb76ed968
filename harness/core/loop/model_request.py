"""Sending a request to a model. Each attempt is stored before it leaves, and timed."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

from harness.core.errors import ContextOverflowError, HarnessError, ModelError
from harness.core.events import Delta, Event, RequestFinished, RequestStarted, TextDelta
from harness.core.messages import REJECTED, Message
from harness.core.model import Model, Prompt, Reply
from harness.core.protocols import TokenCounter
from harness.core.records import now, plain
from harness.core.request_record import describe
from harness.core.requests import Request, Setup
from harness.core.tokens import Estimate, Meter
from harness.core.usage import Usage, with_cost
from harness.core.views import View

from .checks import Check, checked_reply, deltas_of
from .retries import wait_to_retry
from .running_turn import RunningTurn
from .spans import request_span

Accept = Callable[[Reply], Message]
"""Adds a reply to the turn, in the checkpoint that closes its request."""


@dataclass
class ModelRequest:
    """One shaped request, through all its attempts."""

    turn: RunningTurn
    model: Model
    setup: Setup
    view: View
    counter: TokenCounter | None = None
    """Given if the view was sized with it, to be held against the provider's count."""
    purpose: str = "turn"
    checks: tuple[Check, ...] = ()
    """What the reply must pass before any of it is stored or heard."""
    _index: int = field(init=False)
    _sent_at: float = field(init=False)
    _first_token_seconds: float | None = field(init=False)
    _streamed: list[str] = field(init=False)

    async def send(self, max_retries: int, accept: Accept | None = None) -> Reply:
        with request_span(self.setup, self.view.messages, self.purpose) as note:
            for retries in count():
                self._open()
                try:
                    await self.turn.save()
                    await self.turn.emit(RequestStarted(self._index, self._request))
                    reply = await self._attempt()
                    break
                except asyncio.CancelledError:
                    await self._keep_partial_text()
                    raise
                except Exception as error:
                    overflow = isinstance(error, ContextOverflowError)
                    self._close("overflow" if overflow else "error", error=f"{error!s:.1000}")
                    await self._announce()
                    await wait_to_retry(error, retries, max_retries, self.turn.emit)
            usage = reply.usage or self._estimate(reply.message)
            self._close("ok", usage=with_cost(usage, self.model), reply=self._to_record(reply))
            if self.checks:
                reply = await self._checked(reply)
            note(reply, self._request)
        await self._announce(accept(reply) if accept else None)
        return reply

    def _open(self) -> None:
        turn, before = self.turn, self.turn.snapshot
        parts, blobs = describe(self.view, before.transcript, before.requests)
        counted = None
        if self.counter:
            size = Meter(self.counter).uncorrected(self.view.messages, self.setup.tools)
            counted = (self.counter.name, size)
        index = turn.index if before.turns else None
        request = Request(self.setup, parts, now(), index, self.purpose, self.view.changes, counted)
        blobs |= self.setup.blobs()
        if not blobs.keys() <= before.blobs.keys():
            turn.update(blobs=before.blobs | blobs)
        turn.update(requests=(*before.requests, request))
        self._index, self._first_token_seconds, self._streamed = len(before.requests), None, []
        self._sent_at = time.monotonic()

    @property
    def _request(self) -> Request:
        return self.turn.snapshot.requests[self._index]

    def _to_record(self, reply: Reply) -> Message | None:
        if self.purpose == "turn":
            return None
        text, calls = reply.message.text, reply.message.tool_calls
        return Message("assistant", text, calls, interrupted=reply.finish != "stop")

    async def _checked(self, reply: Reply) -> Reply:
        try:
            return replace(
                reply, message=await checked_reply(self.checks, reply.message, self.turn)
            )
        except BaseException as error:
            # The reply is paid for, and dropped. An error's words might quote it.
            self._close("error", error=f"A reply check ended with {type(error).__name__}.")
            await self.turn.save()
            raise

    async def _attempt(self) -> Reply:
        self._sent_at = time.monotonic()
        # A session's first request stays as long as the session does, and no message refers to it.
        first = self.turn.snapshot.requests[0]
        scratch: Any = first.memo(Prompt, lambda _: {}) if self.purpose == "turn" else {}
        prompt = Prompt(self.view.messages, self.setup.tools, plain(self.setup.settings), scratch)
        try:
            return await self.model.reply(prompt, self._hear)
        except Exception as error:
            if isinstance(error, HarnessError) or error is self.turn.callers_error:
                raise
            raise ModelError(f"{self.model.name} failed: {error!r}") from error

    async def _hear(self, event: Event) -> None:
        if self._first_token_seconds is None:
            self._first_token_seconds = self._elapsed()
        if self.purpose == "turn":
            if isinstance(event, Delta):
                # In place, since a copy of each delta would cost more than the rest of its way.
                object.__setattr__(event, "position", len(self.turn.transcript))
            if isinstance(event, TextDelta):
                self._streamed.append(event.text)
            if not (self.checks and isinstance(event, Delta)):
                await self.turn.emit(event)

    async def _keep_partial_text(self) -> None:
        partial = Message("assistant", "".join(self._streamed), interrupted=True)
        usage = None if partial.is_empty else with_cost(self._estimate(partial), self.model)
        self._close("cancelled", usage=usage)
        if not (partial.is_empty or self.checks):
            self.turn.append(partial)
        await self.turn.save()

    def _close(self, outcome: str, **fields: Any) -> None:
        requests = list(self.turn.snapshot.requests)
        requests[self._index] = replace(
            requests[self._index],
            outcome=outcome,
            seconds=self._elapsed(),
            first_token_seconds=self._first_token_seconds,
            **fields,
        )
        self.turn.update(requests=tuple(requests))

    async def _announce(self, message: Message | None = None) -> None:
        await self.turn.save()
        if message and message.kind == REJECTED:
            message = None
        for delta in deltas_of(message) if message and self.checks else ():
            await self.turn.emit(delta)
        await self.turn.emit(RequestFinished(self._index, self._request, message))

    def _estimate(self, reply: Message) -> Usage:
        meter = Meter(self.counter or Estimate())
        return Usage(meter(self.view.messages, self.setup.tools), meter([reply]), estimated=True)

    def _elapsed(self) -> float:
        return round(time.monotonic() - self._sent_at, 3)
