"""What every route shares: a bound on the body, and errors as JSON.

It is a route class and not middleware, so that it comes along when the router is mounted.
"""

from __future__ import annotations

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope, Send

from harness.core.errors import HarnessError

from .errors import Failure

MAX_BODY_BYTES = 28_000_000
"""Room for the largest file, in base64."""


def route_class(max_body_bytes: int) -> type[APIRoute]:
    class Route(APIRoute):
        """A route that limits the request's body, and answers errors in the API's JSON."""

        def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
            handle = super().get_route_handler()

            async def handle_within_bounds(request: Request) -> Response:
                try:
                    return await handle(await _with_body_read(request, max_body_bytes))
                except RequestValidationError as error:
                    return _invalid(error).response()
                except HarnessError as error:
                    return Failure.of(error).response()
                except ClientDisconnect:
                    return Response(status_code=400)

            return handle_within_bounds

    return Route


async def _with_body_read(request: Request, limit: int) -> Request:
    """Read the body under Starlette's limit, whose own refusal is plain text and not our JSON."""
    read = request

    async def read_body(_: Scope, limited: Receive, __: Send) -> None:
        nonlocal read
        read = Request(request.scope, limited)
        await read.body()

    async def refuse(_: Message) -> None:
        raise Failure(413, "too_large", f"A body may have {limit:,} bytes. Send less.")

    # A scope of its own, or this limit would replace that of the app around the router.
    scope = {"type": "http", "headers": request.scope["headers"]}
    await RequestBodyLimitMiddleware(read_body, limit)(scope, request.receive, refuse)
    return read


def _invalid(error: RequestValidationError) -> Failure:
    if isinstance(error.body, bytes):
        return Failure(415, "not_json", "Send the body with Content-Type: application/json.")
    causes = (
        f"{'.'.join(map(str, each['loc'])):.100}: {each['msg']}" for each in error.errors()[:5]
    )
    return Failure(422, "invalid", "; ".join(causes))
