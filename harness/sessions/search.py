"""Finding sessions by what was said in them."""

from __future__ import annotations

from dataclasses import dataclass

from harness.core.errors import SessionError, SessionNotFoundError
from harness.core.messages import Message, Role
from harness.core.protocols import SessionInfo, Store
from harness.core.snapshot import CallPath, RunSnapshot
from harness.core.text_search import Excerpt, Query

from .listing import folder_in
from .store import JournalStore, checked_limit

MATCHES_KEPT = 3


@dataclass(frozen=True)
class MessageMatch:
    """A message that has the text."""

    path: CallPath
    """The calls that lead to the sub-agent whose message it is. The lead's is empty."""
    position: int
    role: Role
    excerpt: Excerpt


@dataclass(frozen=True)
class SessionMatch:
    """A session that has the text."""

    info: SessionInfo
    folder: str | None
    count: int
    """How many of its messages have it."""
    matches: tuple[MessageMatch, ...]
    """Up to three of those. What was said comes before tools' results."""


@dataclass(frozen=True)
class SearchResult:
    """The sessions that have a text, newest first."""

    sessions: tuple[SessionMatch, ...]
    unreadable: tuple[str, ...]
    """The ids of those that may have it, but are damaged or in a newer format."""
    has_more: bool
    """Whether the limit left out a session that has it."""


def search_sessions(
    store: Store, text: str, *, prefix: str = "", limit: int | None = None
) -> SearchResult:
    """Look inside the sessions whose ids begin with `prefix`, ignoring case, accents and spacing.

    Messages, calls and whole results count, sub-agents' too. It blocks, and takes no lock.
    """
    query, limit = Query(text), checked_limit(limit)
    found: list[SessionMatch] = []
    unreadable: list[str] = []
    for info in sorted(store.list(prefix), key=lambda info: info.updated_at, reverse=True):
        try:
            match = search_session(store, info, query)
        except SessionNotFoundError:  # It was removed after it was listed.
            continue
        except SessionError:
            unreadable.append(info.id)
            continue
        if match and len(found) == limit:
            return SearchResult(tuple(found), tuple(unreadable), has_more=True)
        if match:
            found.append(match)
    return SearchResult(tuple(found), tuple(unreadable), has_more=False)


def search_session(store: Store, info: SessionInfo, query: Query) -> SessionMatch | None:
    lines: list[bytes] = []
    if isinstance(store, JournalStore):
        lines = [*store.read_journal(info.id)]
        # Most sessions lack it, and their lines tell that far sooner than loading them would.
        if not any(map(query.may_be_in_json, lines)):
            return None
    if not (messages := _messages_with(query, store.load(info.id))):
        return None
    first = sorted(messages, key=lambda each: each[2].role == "tool")[:MATCHES_KEPT]
    matches = tuple(
        MessageMatch(path, position, message.role, excerpt)
        for path, position, message in first
        if (excerpt := query.excerpt(message))
    )
    return SessionMatch(info, folder_in(lines), len(messages), matches)


def _messages_with(query: Query, snapshot: RunSnapshot) -> list[tuple[CallPath, int, Message]]:
    return [
        (path, position, message)
        for path, agent in snapshot.walk()
        for position, message in enumerate(agent.transcript)
        if query.is_sent_in(message) or query.is_in(message.uncut)
    ]
