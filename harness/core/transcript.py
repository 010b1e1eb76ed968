"""The transcript: a tuple of messages that knows how to grow cheaply."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import count
from typing import Any

from pydantic_core import core_schema

from .messages import Message, ToolCall
from .records import now

END_TURN = "end_turn"
"""The `kind` of a result whose tool returned an EndTurn."""


class Transcript(tuple[Message, ...]):
    """The messages of a session, as an immutable sequence.

    An `extended` transcript inherits what was worked out about the shorter one, so that no step has
    to read old messages again.
    """

    _ordered: tuple[int, tuple[Message, ...] | None] = (0, None)
    """How many messages have been put in call order, and those, if that moved any."""

    @classmethod
    def of(cls, messages: Iterable[Message]) -> Transcript:
        """Make a transcript of these messages, and number them from 0."""
        if isinstance(messages, cls):
            return messages
        return cls(
            message if message.position == position else replace(message, position=position)
            for position, message in enumerate(messages)
        )

    def extended(self, messages: Iterable[Message]) -> Transcript:
        """This transcript and the messages, given positions, times and call ids of their own."""
        # The set moves on, since a copy would grow with the session. This one can make it again.
        known, added = vars(self).pop("call_ids", None), []
        call_ids = _call_ids_in(self) if known is None else known
        for position, message in enumerate(messages, len(self)):
            if calls := message.tool_calls:
                calls = tuple(with_unique_ids(calls, call_ids, position))
            time = message.time or now()
            added.append(replace(message, position=position, time=time, tool_calls=calls))
        longer = Transcript(self + tuple(added))
        longer.call_ids, longer._ordered = call_ids, self._ordered
        return longer

    @cached_property
    def call_ids(self) -> set[str]:
        """The ids of all its tool calls."""
        return _call_ids_in(self)

    @property
    def open_calls(self) -> list[ToolCall]:
        """The calls of the newest reply that have no result yet."""
        answered = set()
        for message in reversed(self):
            if message.role != "tool":
                return [call for call in message.tool_calls if call.id not in answered]
            answered.add(message.tool_call_id)
        return []

    def in_call_order(self) -> tuple[Message, ...]:
        """The messages, with results in the order of their calls and not of their finishing."""
        known, moved = self._ordered
        rest = _in_call_order(new := self[known:])
        if moved or rest != new:
            moved = (moved or self[:known]) + rest
        if not self.open_calls:
            self._ordered = len(self), moved
        return moved or self

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> core_schema.CoreSchema:
        messages = handler.generate_schema(tuple[Message, ...])
        return core_schema.no_info_after_validator_function(cls.of, messages)


def ending_result(messages: Sequence[Message]) -> Message | None:
    """Of the results that these messages end with, the first in call order that ends the turn."""
    ending: dict[str | None, Message] = {}
    for message in reversed(messages):
        if message.role != "tool":
            return next((ending[c.id] for c in message.tool_calls if c.id in ending), None)
        if message.kind == END_TURN:
            ending[message.tool_call_id] = message
    return None


def with_unique_ids(
    calls: Iterable[ToolCall], taken: set[str], position: int
) -> Iterator[ToolCall]:
    """The calls, with a fresh id for each one that is empty or in `taken`, which is updated."""
    fresh = (f"call_{position}_{number}" for number in count())
    for call in calls:
        while not call.id or call.id in taken:
            call = replace(call, id=next(fresh))
        taken.add(call.id)
        yield call


def _call_ids_in(messages: Sequence[Message]) -> set[str]:
    return {call.id for message in messages for call in message.tool_calls}


def _in_call_order(messages: Sequence[Message]) -> tuple[Message, ...]:
    ordered = list(messages)
    for start, message in enumerate(messages, 1):
        if len(message.tool_calls) > 1:
            rank: dict[str | None, int] = {c.id: i for i, c in enumerate(message.tool_calls)}
            stop = start
            while stop < len(messages) and messages[stop].tool_call_id in rank:
                stop += 1
            ordered[start:stop] = sorted(messages[start:stop], key=lambda m: rank[m.tool_call_id])
    return tuple(ordered)
