"""A provider's prompt cache, simulated, and the bill that follows from it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from harness.core.messages import Message
from harness.core.requests import ToolSpec
from harness.core.tokens import Meter

CACHED_PRICE = 0.1
UNCACHED_PRICE = 1.25
SHORTEST_CACHED = 1_024


@dataclass(frozen=True)
class _Prefix:
    """The start of a request, as a hash and a size."""

    key: int
    tokens: int


class PromptCache:
    """A provider's cache, and the bill for the requests sent through it.

    A request is cached as far as an earlier one had the same model, tools and first messages.
    """

    def __init__(self, meter: Meter) -> None:
        self.tokens = self.cached_tokens = 0
        self._meter = meter
        self._seen: set[int] = set()
        self._last: tuple[Message, ...] = ()
        self._last_root: _Prefix | None = None
        self._last_whole = _Prefix(0, 0)

    @property
    def cost(self) -> float:
        uncached = self.tokens - self.cached_tokens
        return self.cached_tokens * CACHED_PRICE + uncached * UNCACHED_PRICE

    def send(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec], model: str | None = None
    ) -> int:
        """Add a request to the bill, and return its size."""
        messages = tuple(messages)
        prefix = root = _Prefix(hash((model, repr(tuple(tools)))), self._meter([], tools))
        start = 0
        # Most requests only add to the one before, and a long one shouldn't be walked again.
        if root == self._last_root and messages[: len(self._last)] == self._last:
            prefix, start = self._last_whole, len(self._last)
        cached = prefix.tokens if prefix.key in self._seen else 0
        self._seen.add(prefix.key)
        for message in messages[start:]:
            key = hash((prefix.key, _as_sent(message)))
            prefix = _Prefix(key, prefix.tokens + self._meter([message]))
            if key in self._seen:
                cached = prefix.tokens
            self._seen.add(key)
        self._last, self._last_root, self._last_whole = messages, root, prefix
        self.tokens += prefix.tokens
        self.cached_tokens += cached if cached >= SHORTEST_CACHED else 0
        return prefix.tokens


def _as_sent(message: Message) -> tuple[object, ...]:
    attached = message.images, message.files
    return message.role, message.text, message.tool_calls, message.tool_call_id, attached
