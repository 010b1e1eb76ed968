"""The routes behind the viewer's inspector and its searches, wherever the session is stored."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from starlette.concurrency import run_in_threadpool

from harness.core import text_search
from harness.core.errors import ConfigError
from harness.core.event_json import message_json
from harness.core.snapshot import RunSnapshot
from harness.core.usage import Usage
from harness.inspection import RerunReply, find_text, rerun, wire_body
from harness.runner import Runner

from .bodies import TokenUsage
from .request_routes import json_off_loop, json_response, request_in

_FOR_VIEWER: dict[str, Any] = {"response_model": dict[str, Any], "tags": ["viewer"]}
_Text = Annotated[str, Query(description="Case, accents and spacing are ignored.")]


def add_inspector_routes(router: APIRouter, loaded: Any) -> None:
    """`loaded` is the dependency that gives the snapshot of session `id`. These only read."""

    @router.get("/{id}/matches", **_FOR_VIEWER)
    async def find_messages(
        snapshot: Annotated[RunSnapshot, loaded], q: _Text, turn: int | None = None
    ) -> Response:
        """The positions of the messages that have a text, and of the first message of `turn`."""
        query = text_search.Query(q)
        is_turn = turn is not None and 0 <= turn < len(snapshot.turns)
        start = snapshot.turns[turn or 0].start if is_turn else None
        return await json_off_loop(
            lambda: {"positions": _positions_of(query, snapshot), "turn_start": start}
        )

    @router.get("/{id}/trace", **_FOR_VIEWER)
    async def find_in_requests(snapshot: Annotated[RunSnapshot, loaded], q: _Text) -> Response:
        """Which requests held a text, and what took it out of the others."""
        return await json_off_loop(lambda: {"spans": _spans_of(q, snapshot)})

    @router.get("/{id}/requests/{k}/details", **_FOR_VIEWER)
    async def get_request_details(snapshot: Annotated[RunSnapshot, loaded], k: int) -> Response:
        """The tool definitions and settings of request `k`, and what it used."""
        request = request_in(snapshot, k)
        return json_response(
            {
                "tools": [tool.to_json() for tool in request.tools],
                "settings": request.settings,
                "usage": _usage(request.usage),
                "seconds": request.seconds,
            }
        )

    @router.get("/{id}/requests/{k}/wire", **_FOR_VIEWER)
    async def get_request_body(snapshot: Annotated[RunSnapshot, loaded], k: int) -> Response:
        """The body of request `k`, as its provider got it."""
        request_in(snapshot, k)
        body = await run_in_threadpool(wire_body, snapshot, k)
        return Response(body, media_type="application/json")


def add_rerun_route(
    router: APIRouter, loaded: Any, runner_here: Callable[[], Awaitable[Runner]]
) -> None:
    """The caller chooses neither the model nor the instructions, just as with a turn."""

    @router.post("/{id}/requests/{k}/rerun", **_FOR_VIEWER)
    async def rerun_request(snapshot: Annotated[RunSnapshot, loaded], k: int) -> Response:
        """Send request `k` to this server's model again. Nothing is stored, and no tool is run."""
        request_in(snapshot, k)
        if (runner := await runner_here()).reply_checks:
            raise ConfigError(
                "This server checks its replies, and a rerun's would go unchecked. "
                "Fork the session and send the message again."
            )
        done = await rerun(snapshot, k, runner.model)
        replies = {"recorded": _reply(done.recorded), "new": _reply(done.new)}
        return json_response(replies | {"finish": done.finish})


def _positions_of(query: text_search.Query, snapshot: RunSnapshot) -> list[int]:
    return [
        position
        for position, message in enumerate(snapshot.transcript)
        if query.is_sent_in(message) or query.is_in(message.uncut)
    ]


def _spans_of(text: str, snapshot: RunSnapshot) -> list[dict[str, Any]]:
    """The spans of `find_text`, each with its `requests`, leaving out those of middleware."""
    spans: list[dict[str, Any]] = find_text(snapshot, text).to_json()["spans"]
    for span in spans:
        within = range(span["first"], span["last"] + 1)
        span["requests"] = [k for k in within if snapshot.requests[k].purpose == "turn"]
    return spans


def _reply(reply: RerunReply) -> dict[str, Any]:
    message = reply.message and message_json(reply.message)
    return {"model": reply.model, "message": message, "usage": _usage(reply.usage)}


def _usage(usage: Usage | None) -> TokenUsage | None:
    return TokenUsage.model_validate(usage) if usage else None
