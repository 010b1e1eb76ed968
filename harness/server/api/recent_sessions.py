"""The viewer's list of sessions: latest first, with how each stands, and searched on request."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import Any

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool

from harness.core.errors import SessionError
from harness.core.protocols import SessionInfo, Store
from harness.core.text_search import Query
from harness.sessions.search import search_session
from harness.sessions.store import JournalStore

from .callers import Callers
from .live_turns import LiveTurns
from .request_routes import json_response

Row = dict[str, Any]

_MOST_LISTED = 200
_MOST_FOUND = 50
_BATCH = 50
_PARENTS_KEPT = 5000


def add_recent_route(router: APIRouter, turns: LiveTurns, callers: Callers) -> None:
    store = turns.store

    @lru_cache(_PARENTS_KEPT)
    def parent_of(id: str, title: str) -> str | None:
        """The session that this was forked from. `title` keeps a reused id out of the cache."""
        if isinstance(store, JournalStore):
            return store.parent_of(id)
        with suppress(SessionError):
            return store.load(id).parent
        return None

    def row_of(info: SessionInfo) -> Row:
        held = is_held(store, info.id, info.status)
        return vars(info) | {"parent": parent_of(info.id, info.title), "open_elsewhere": held}

    # No session's id starts with a hyphen.
    @router.get("/-/recent", response_model=Row, tags=["viewer"])
    async def recent_sessions(request: Request, q: str = "") -> Response:
        """The latest sessions. With `q`, those that have it in their id or their messages."""
        query, most = (Query(q), _MOST_FOUND) if q else (None, _MOST_LISTED)
        rows: list[Row] = []
        were_running = turns.followed()  # Or a turn that ends meanwhile would look abandoned.
        async for batch in _callers_latest(request, callers, store):
            rows += await run_in_threadpool(_rows_of, batch, row_of, store, query)
            if len(rows) > most or await request.is_disconnected():
                break
        for row in rows[:most]:
            # Asking workers about every idle session would cost a call each.
            row["running"] = row["status"] != "idle" and (
                row["id"] in were_running or await turns.is_running(row["id"])
            )
        return json_response({"sessions": rows[:most], "more": len(rows) > most})


def is_held(store: Store, id: str, status: str) -> bool:
    """Whether a writer has the session, and its turn is not over."""
    return status != "idle" and isinstance(store, JournalStore) and store.is_open(id)


async def _callers_latest(
    request: Request, callers: Callers, store: Store
) -> AsyncIterator[list[SessionInfo]]:
    """The caller's sessions, latest first. They come in batches, so the list can stop early."""
    infos = await run_in_threadpool(_by_last_change, store)
    while batch := await run_in_threadpool(lambda: [*islice(infos, _BATCH)]):
        yield [info for info in batch if await callers.may(request, info.id)]


def _by_last_change(store: Store) -> Iterator[SessionInfo]:
    if isinstance(store, JournalStore):
        return store.by_last_change()
    return iter(sorted(store.list(), key=lambda info: info.updated_at, reverse=True))


def _rows_of(
    infos: list[SessionInfo],
    row_of: Callable[[SessionInfo], Row],
    store: Store,
    query: Query | None,
) -> list[Row]:
    matches = ((info, query and _match_in(store, info, query)) for info in infos)
    return [
        row_of(info) | {"match": match}
        for info, match in matches
        if not query or match or query.is_in(info.id)
    ]


def _match_in(store: Store, info: SessionInfo, query: Query) -> Row | None:
    """A session's first match. One in a sub-agent has the position of the call that began it."""
    with suppress(SessionError):  # The list without a search shows which sessions are damaged.
        if (found := search_session(store, info, query)) and found.matches:
            match = found.matches[0]
            position = match.position
            if match.path:
                messages = enumerate(store.load(info.id).transcript)
                calls = {call.id: at for at, each in messages for call in each.tool_calls}
                position = calls.get(match.path[0], 0)
            return {"position": position, "excerpt": match.excerpt}
    return None
