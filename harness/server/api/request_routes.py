"""The routes that say what a session's requests held, wherever that session is stored."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Response
from pydantic_core import to_json
from starlette.concurrency import run_in_threadpool

from harness.core.requests import Request
from harness.core.snapshot import RunSnapshot
from harness.inspection import explain_request, request_timeline

from . import bodies
from .errors import Failure


def add_request_routes(router: APIRouter, loaded: Any) -> None:
    """`loaded` is the dependency that gives the snapshot of session `id`."""

    @router.get("/{id}/requests", response_model=bodies.Timeline)
    async def list_requests(snapshot: Annotated[RunSnapshot, loaded]) -> Response:
        """The size, cached share and purpose of every request, and where compactions came."""
        return await json_off_loop(
            lambda: {"requests": [point.to_json() for point in request_timeline(snapshot)]}
        )

    @router.get("/{id}/requests/{k}", response_model=dict[str, Any])
    async def get_request(snapshot: Annotated[RunSnapshot, loaded], k: int) -> Response:
        """What the model saw in request `k`, and what middleware did. -1 is the last."""
        request_in(snapshot, k)
        return await json_off_loop(lambda: explain_request(snapshot, k).to_json())


def request_in(snapshot: RunSnapshot, k: int) -> Request:
    if not -(count := len(snapshot.requests)) <= k < count:
        raise Failure(404, "not_found", f"There is no such request. It has {count}, from 0.")
    return snapshot.requests[k]


async def json_off_loop(build: Callable[[], object]) -> Response:
    return await run_in_threadpool(lambda: json_response(build()))


def json_response(body: object) -> Response:
    """Encode with pydantic, because FastAPI's own encoder is too slow for a long session."""
    return Response(to_json(body), media_type="application/json")
