"""Searching a transcript."""

from __future__ import annotations

import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from harness.core.clipping import RECALL
from harness.core.errors import ConfigError
from harness.core.messages import Message, ToolCall
from harness.core.records import well_formed

from .index import EXCERPT_CHARS, PASSAGE_CHARS, Index
from .words import phrases_of

MAX_QUERY_CHARS = 2_000

_finding_index = threading.Lock()


@dataclass(frozen=True)
class Hit:
    """A message that matches, with the `excerpt` that starts `offset` characters into it."""

    position: int
    offset: int
    excerpt: str


def search_transcript(transcript: Sequence[Message], query: str, limit: int = 10) -> list[Hit]:
    """The messages that match the query's words, best first, by position in the sequence given."""
    return search(transcript, query, limit, each_message_once=True)


def search(
    transcript: Sequence[Message], query: str, limit: int, *, each_message_once: bool
) -> list[Hit]:
    if limit < 0:
        raise ConfigError(f"A search can't be limited to {limit} hits. Pass 0 or more.")
    if len(query) > MAX_QUERY_CHARS:
        raise ConfigError(f"A query may have {MAX_QUERY_CHARS:,} characters. Use a few key words.")
    query = well_formed(query).strip()
    if not (query and transcript):
        return []
    texts = [*map(_searched_text, transcript)]
    phrases, verbatim = phrases_of(query), re.compile(re.escape(query), re.IGNORECASE)
    whole = re.compile(rf"(?<!\w){verbatim.pattern}(?!\w)", re.IGNORECASE)
    index = _index_of(transcript)

    def hit(position: int, start: int, exact: re.Pattern[str]) -> Hit:
        text = texts[position]
        if match := exact.search(text, start, start + PASSAGE_CHARS):
            start = max(0, match.start() - max(0, EXCERPT_CHARS - len(query)) // 2)
        elif phrases:
            start += index.best_excerpt(text[start : start + PASSAGE_CHARS], phrases)
        return Hit(position, start, text[start : start + EXCERPT_CHARS])

    with index.lock:
        index.update(texts)
        ranked = index.passages(phrases) if phrases else None
        places, exact = (ranked, whole) if ranked else (_occurrences(texts, verbatim), verbatim)
        if each_message_once:
            places = _first_of_each(places)
        return [hit(position, start, exact) for position, start in islice(places, limit)]


def full_text(message: Message) -> str:
    """All that a message says, uncut, and then its calls. Offsets count in this."""
    calls = sorted(message.tool_calls, key=lambda call: call.name == RECALL)
    return _joined(message, calls)


def _searched_text(message: Message) -> str:
    """The start of `full_text`: recall's own traffic only repeats queries and other messages."""
    if message.role == "tool" and message.name == RECALL:
        return ""
    if message.tool_calls:
        return message.memo("searched", _without_recalls)
    return message.uncut or message.text


def _without_recalls(message: Message) -> str:
    return _joined(message, [call for call in message.tool_calls if call.name != RECALL])


def _joined(message: Message, calls: Sequence[ToolCall]) -> str:
    parts = [message.uncut or message.text, *(f"{call.name}({call.arguments})" for call in calls)]
    return "\n".join(filter(None, parts))


def _index_of(transcript: Sequence[Message]) -> Index:
    """The index rides on the newest message searched, so it is freed with its session."""
    with _finding_index:
        earlier = (message.forget(Index) for message in reversed(transcript))
        index: Index = next(filter(None, earlier), None) or Index()
        return transcript[-1].memo(Index, lambda _: index)


def _occurrences(texts: list[str], pattern: re.Pattern[str]) -> Iterator[tuple[int, int]]:
    """For what is no word, such as a symbol or a piece of a hash."""
    for position, text in enumerate(texts):
        start = 0
        while match := pattern.search(text, start):
            yield position, match.start()
            start = match.end() + EXCERPT_CHARS // 2


def _first_of_each(places: Iterable[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    seen = set()
    for position, start in places:
        if position not in seen:
            seen.add(position)
            yield position, start
