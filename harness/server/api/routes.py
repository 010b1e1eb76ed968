"""The API's router, and its routes under /api/sessions."""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Path, Query, Request, Response
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool

from harness.core.protocols import Store
from harness.core.snapshot import RunSnapshot
from harness.runner import Runner
from harness.sessions.approvals import check_answerable, check_decidable

from . import bodies
from .ag_ui.route import add_ag_ui_route
from .bodies import Answer, SessionState
from .callers import Authorize, Callers, MakeDeps, name_of
from .errors import busy
from .event_feed import EVENT_STREAM, LAST_ID, event_stream
from .inspector_routes import add_inspector_routes, add_rerun_route
from .live_turns import LiveTurn, LiveTurns
from .recent_sessions import add_recent_route, is_held
from .request_routes import add_request_routes, json_off_loop
from .route_class import MAX_BODY_BYTES, route_class
from .turn_host import TurnHost, host_for, runner_of

_FAILURES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": bodies.Failed, "description": "Refused."},
    "5XX": {"model": bodies.Failed, "description": "The model, the store or the server failed."},
}
_OR_EVENTS: dict[int | str, dict[str, Any]] = {200: {"content": {EVENT_STREAM: {}}}}

Child = Annotated[str, Query(description="The id of a sub-agent, to read in the session's place.")]
ChildEvents = Annotated[bool, Query(description="Stream the events of sub-agents too.")]


def session_router(
    runner: Runner | TurnHost,
    store: Store | None = None,
    *,
    system: str | None = None,
    deps: MakeDeps | None = None,
    authorize: Authorize | None = None,
    max_body_bytes: int = MAX_BODY_BYTES,
) -> APIRouter:
    """The API, for `app.include_router`. Logins, Host and Origin are left to that app.

    Args:
        runner: A Host, or a Runner to make one of, whose turns are tasks of the app's event loop.
            Or a WorkerClient, whose turns run on workers.
        store: With a Runner, the store that keeps the sessions.
        system: With a Runner, the instructions that lead each request.
        deps: Makes a turn's `deps` from the request. The turn may outlive the request.
        authorize: Given the request and a session's id, says whether the caller may use it.
            It also filters the list, and is asked about a fork's new id.
        max_body_bytes: A larger body is refused with 413.
    """
    turns = LiveTurns(host_for(runner, store, system))
    return router_for(turns, Callers(authorize, deps), max_body_bytes)


def router_for(turns: LiveTurns, callers: Callers, max_body_bytes: int) -> APIRouter:
    @asynccontextmanager
    async def lifespan(_: object) -> AsyncIterator[None]:
        turns.open()
        try:
            yield
        finally:
            await turns.stop()

    new_router = partial(
        APIRouter,
        responses=_FAILURES,
        route_class=route_class(max_body_bytes),
        generate_unique_id_function=lambda route: route.name,
    )
    api, router = (
        new_router(lifespan=lifespan),
        new_router(prefix="/api/sessions", tags=["sessions"]),
    )

    async def admitted(request: Request, id: Annotated[str, Path(examples=["demo"])]) -> str:
        return await callers.admit(request, id)

    async def loaded(id: Annotated[str, Depends(admitted)], child: Child = "") -> RunSnapshot:
        return bodies.agent_in(await turns.load(id), child)

    add_recent_route(router, turns, callers)
    _add_session_routes(router, turns, callers, Depends(admitted))
    add_request_routes(router, Depends(loaded))
    add_inspector_routes(router, Depends(loaded))
    add_rerun_route(router, Depends(loaded), partial(runner_of, turns.host))
    _add_turn_routes(router, turns, callers, Depends(admitted))
    api.include_router(router)
    add_ag_ui_route(api, turns, callers)
    return api


def _add_session_routes(
    router: APIRouter, turns: LiveTurns, callers: Callers, admitted: Any
) -> None:
    @router.get("")
    async def list_sessions(
        request: Request,
        prefix: str = "",
        limit: Annotated[int, Query(ge=1, le=1000)] = 100,
        after: str | None = None,
    ) -> bodies.SessionPage:
        """Sessions in order of id."""
        return await callers.page(request, turns.store, prefix, limit, after)

    @router.get("/{id}", response_model=SessionState)
    async def get_session(
        id: Annotated[str, admitted],
        start: Annotated[int | None, Query(description="Negative counts from the end.")] = None,
        limit: Annotated[int, Query(ge=0, le=10_000)] = 200,
        child: Child = "",
    ) -> Response:
        """A session with `limit` of its messages: from position `start`, or else the last."""
        # Asked on both sides, or a turn that began or ended meanwhile would look abandoned.
        running = await turns.is_running(id)
        snapshot = await turns.load(id)
        running = running or (snapshot.status == "unfinished" and await turns.is_running(id))

        def state() -> SessionState:
            found = SessionState.of(id, snapshot, running, start, limit, child)
            found.open_elsewhere = not running and is_held(turns.store, id, found.status)
            return found

        return await json_off_loop(state)

    @router.delete("/{id}", status_code=204)
    async def delete_session(id: Annotated[str, admitted]) -> None:
        if await turns.is_running(id):
            raise busy(id)
        await run_in_threadpool(turns.store.delete, id)

    @router.post("/{id}/fork", status_code=201)
    async def fork_session(
        request: Request, id: Annotated[str, admitted], body: bodies.NewFork | None = None
    ) -> SessionState:
        """Copy a session as it stood after a turn, or before one. The answer holds no messages."""
        body = body or bodies.NewFork()
        name = await callers.admit(request, _fork_id(id) if body.new_id is None else body.new_id)
        copy = partial(turns.store.fork, id, name, body.turn)
        fork = await run_in_threadpool(
            copy if body.before is None else partial(copy, before=body.before)
        )
        return await run_in_threadpool(SessionState.of, name, fork, False, 0, 0)


def _add_turn_routes(router: APIRouter, turns: LiveTurns, callers: Callers, admitted: Any) -> None:
    @router.post("/{id}/turns", response_model=Answer, responses=_OR_EVENTS)
    async def run_turn(
        request: Request,
        id: Annotated[str, admitted],
        body: bodies.NewTurn,
        idempotency_key: Annotated[str | None, Header(min_length=1, max_length=255)] = None,
        child_events: ChildEvents = False,
    ) -> Answer | Response:
        """Send a message, to a new session if there is none of this id."""
        message = await run_in_threadpool(body.read) if body.files else body.read()
        turn = await turns.send(id, message, idempotency_key, await callers.deps(request))
        return await _reply(request, turn, child_events)

    @router.post("/{id}/approvals", response_model=Answer, responses=_OR_EVENTS)
    async def decide_calls(
        request: Request,
        id: Annotated[str, admitted],
        body: bodies.Decisions,
        child_events: ChildEvents = False,
    ) -> Answer | Response:
        """Allow or deny waiting calls, and go on with the turn."""
        approvals = body.made_by(name_of(request))
        await run_in_threadpool(check_decidable, await turns.load(id), approvals)
        turn = await turns.resume(id, approvals, {}, await callers.deps(request))
        return await _reply(request, turn, child_events)

    @router.post("/{id}/results", response_model=Answer, responses=_OR_EVENTS)
    async def give_results(
        request: Request,
        id: Annotated[str, admitted],
        body: bodies.CallResults,
        child_events: ChildEvents = False,
    ) -> Answer | Response:
        """Answer waiting calls of external tools, such as `ask_user`, and go on with the turn."""
        results = body.read()
        await run_in_threadpool(check_answerable, await turns.load(id), results)
        turn = await turns.resume(id, {}, results, await callers.deps(request))
        return await _reply(request, turn, child_events)

    @router.post("/{id}/resume", response_model=Answer, responses=_OR_EVENTS)
    async def resume_turn(
        request: Request, id: Annotated[str, admitted], child_events: ChildEvents = False
    ) -> Answer | Response:
        """Finish a turn that failed, or was cancelled or cut off."""
        turn = await turns.resume(id, {}, {}, await callers.deps(request))
        return await _reply(request, turn, child_events)

    @router.post("/{id}/cancel")
    async def cancel_turn(id: Annotated[str, admitted]) -> bodies.Cancelled:
        """Stop the running turn. It can be resumed."""
        cancelled = await turns.cancel(id)
        answer = Answer.of(id, await turns.load(id))
        return bodies.Cancelled(**dict(answer), cancelled=cancelled)

    @router.get(
        "/{id}/events",
        response_class=StreamingResponse,
        responses=_OR_EVENTS | {204: {"description": "The client has had the last event."}},
    )
    async def follow_turn(
        id: Annotated[str, admitted],
        last_event_id: Annotated[str | None, Header()] = None,
        child_events: ChildEvents = False,
    ) -> Response:
        """Join the running turn's events. If none runs, one event says how the last one stands."""
        if not await turns.is_running(id):
            await turns.load(id)  # A session that does not exist is 404.
            if last_event_id == LAST_ID:  # This is what stops an EventSource from reconnecting.
                return Response(status_code=204)
        return event_stream(turns.events(id, last_event_id, child_events))


def _fork_id(id: str) -> str:
    """A fork's default id. It keeps the original's start, which often names the owner."""
    return f"{id[:190]}-{secrets.token_hex(4)}"


async def _reply(request: Request, turn: LiveTurn, child_events: bool) -> Answer | Response:
    if EVENT_STREAM not in request.headers.get("accept", "").lower():
        return await turn.answer()
    await turn.begun()
    return event_stream(turn.feed.read(request.headers.get("last-event-id"), child_events))
