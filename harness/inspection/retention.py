"""What a policy kept: two measures of how much of the past its requests still held."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from harness.core.messages import Message
from harness.middleware.ledger import entries_of

OPENING_CHARS = 200
"""A message of the user's counts as held if this much of its start is in the request."""


@dataclass(frozen=True)
class Retention:
    """How much of the past a conversation's requests held. Those of several can be added."""

    requests: int = 0
    """The requests that came after the user's second message."""
    user_shares: float = 0
    """The sum over those requests of the share of the user's earlier messages that each held."""
    returns: int = 0
    """The calls on a path, address or id that a call in an earlier reply was on."""
    returns_found: int = 0
    """Those whose request held that name."""

    @property
    def user_share(self) -> float:
        """The share of the user's earlier messages that a request held, on average."""
        return self.user_shares / self.requests if self.requests else 1.0

    @property
    def return_share(self) -> float:
        """The share of the calls that returned to a path and found it in their request."""
        return self.returns_found / self.returns if self.returns else 1.0

    def __add__(self, other: Retention) -> Retention:
        return Retention(
            self.requests + other.requests,
            self.user_shares + other.user_shares,
            self.returns + other.returns,
            self.returns_found + other.returns_found,
        )


def measure_retention(
    transcript: Sequence[Message], views: Iterable[tuple[int, Sequence[Message]]]
) -> Retention:
    """Measure the views. Each comes with the position of the reply that it led to, in order."""
    total, read = Retention(), 0
    openings: list[tuple[int, str]] = []
    names: set[str] = set()
    for position, view in views:
        for at, each in enumerate(transcript[read:position], read):
            if each.role == "user" and not each.injected:
                openings.append((at, each.text[:OPENING_CHARS]))
            names.update(_names(each))
        read, text = position, text_of(view)
        if earlier := [(at, opening) for at, opening in openings[:-1] if opening]:
            # Most are in their own place, which spares a search of a long request.
            sent = {each.position: each.text for each in view}
            held = sum(opening in sent.get(at, "") or opening in text for at, opening in earlier)
            total += Retention(requests=1, user_shares=held / len(earlier))
        returns = [name for name in _names(transcript[position]) if name in names]
        total += Retention(returns=len(returns), returns_found=sum(n in text for n in returns))
    return total


def text_of(view: Iterable[Message]) -> str:
    """All that the messages say, as one text to search."""
    parts: list[str] = []
    for each in view:
        parts.append(each.text)
        if each.tool_calls:  # Names are given as they are too, since JSON may have escaped them.
            parts += (*(call.arguments for call in each.tool_calls), *_names(each))
    return "\n".join(parts)


def _names(message: Message) -> Iterator[str]:
    return (each.subject for each in entries_of(message) if each.is_name)
