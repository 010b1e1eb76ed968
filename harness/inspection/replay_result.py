"""What a replay found: each view, what the views cost, and what they kept."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import chain, islice
from typing import Any, overload

from harness.core.messages import Message
from harness.core.records import begins_with

from .retention import Retention, measure_retention, share_with_text


@dataclass(frozen=True)
class InvalidView:
    """A request that could not have been sent."""

    position: int
    """That of the assistant message which it came before."""
    problem: str
    """The error that a Runner would raise. It names the middleware."""


class ReplayedView(Sequence[Message]):
    """The messages of one replayed request. `position` is that of the reply which followed it."""

    def __init__(
        self, position: int, messages: Sequence[Message], previous: ReplayedView | None = None
    ) -> None:
        # Views share the start that they have in common, or memory would grow with the square of
        # the session's length. The last message is apart, since it may be the time of day.
        *start, self._last = messages
        self.position, self._length = position, len(start)
        self._start: list[Message] = start
        if previous is not None and begins_with(start, previous._start):
            self._start = previous._start
            self._start += start[len(self._start) :]

    def __len__(self) -> int:
        return self._length + 1

    def __iter__(self) -> Iterator[Message]:
        return chain(islice(self._start, self._length), [self._last])

    @overload
    def __getitem__(self, index: int) -> Message: ...
    @overload
    def __getitem__(self, index: slice) -> list[Message]: ...
    def __getitem__(self, index: int | slice) -> Message | list[Message]:
        if isinstance(index, slice):
            return [*self][index]
        index = range(len(self))[index]
        return self._start[index] if index < self._length else self._last

    def __repr__(self) -> str:
        return f"ReplayedView(position={self.position}, messages={len(self)})"


@dataclass(frozen=True)
class Replay:
    """What a conversation would have sent. Tokens and costs include summary requests.

    Costs are in units of a token's list price. Invalid views are left out of both, with the
    requests that middleware made for them.
    """

    requests: int
    """One before each assistant message."""
    summary_requests: int
    tokens_sent: int
    cached_tokens: int
    cost: float
    full_cost: float
    """The cost of sending everything."""
    largest_view: int
    """In tokens, tools included. Summary requests are not views."""
    invalid_views: tuple[InvalidView, ...]
    views: tuple[ReplayedView, ...] = field(default=(), repr=False, compare=False)
    """The valid ones, in order."""
    transcript: Sequence[Message] = field(default=(), repr=False, compare=False)

    @property
    def cached_share(self) -> float:
        return self.cached_tokens / self.tokens_sent if self.tokens_sent else 0.0

    @property
    def relative_cost(self) -> float:
        return self.cost / self.full_cost if self.full_cost else 1.0

    @cached_property
    def kept(self) -> Retention:
        """How much of the user's earlier words, and of the paths that calls returned to, the
        views held."""
        return measure_retention(self.transcript, ((each.position, each) for each in self.views))

    def share_with(self, text: str) -> float | None:
        """Of the views after the text first came up, the share that held it, ignoring case,
        accents and spacing. None if it came up before no view."""
        return share_with_text(text, self.transcript, [(v.position, v) for v in self.views])

    def to_json(self) -> dict[str, Any]:
        """The figures, without the views."""
        counts = {name: value for name, value in vars(self).items() if type(value) in (int, float)}
        return counts | {
            "invalid_views": [asdict(each) for each in self.invalid_views],
            "cached_share": self.cached_share,
            "relative_cost": self.relative_cost,
            "user_share": self.kept.user_share,
            "return_share": self.kept.return_share,
        }
