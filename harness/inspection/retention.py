"""What a policy kept: two measures of how much of the past its requests still held."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import dropwhile

from harness.core.messages import Message
from harness.core.text_search import Query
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
        # Most of what is held is in its own place, which spares a search of a long request.
        read, whole = position, cache(partial(text_of, view))
        if earlier := [(at, opening) for at, opening in openings[:-1] if opening]:
            sent = {each.position: each.text for each in view}
            held = sum(text in sent.get(at, "") or text in whole() for at, text in earlier)
            total += Retention(requests=1, user_shares=held / len(earlier))
        returns = [name for name in _names(transcript[position]) if name in names]
        total += Retention(returns=len(returns), returns_found=sum(n in whole() for n in returns))
    return total


def share_with_text(
    text: str, transcript: Sequence[Message], views: Sequence[tuple[int, Sequence[Message]]]
) -> float | None:
    """Of the views after the text first came up, the share that held it. None if there are none."""
    query = Query(text)
    known: dict[int, bool] = {}  # By identity, since views hold the same messages again and again.

    def has_it(message: Message) -> bool:
        if id(message) not in known:
            known[id(message)] = query.is_sent_in(message)
        return known[id(message)]

    said = (at for at, each in enumerate(transcript) if has_it(each) or query.is_in(each.uncut))
    first = next(said, len(transcript))
    held = [(position, any(map(has_it, view))) for position, view in views]
    since = [*dropwhile(lambda each: each[0] <= first and not each[1], held)]
    return sum(is_held for _, is_held in since) / len(since) if since else None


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
