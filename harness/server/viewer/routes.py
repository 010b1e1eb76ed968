"""Serving the viewer's files, under a policy that lets no content run or load anything."""

from importlib.resources import files
from pathlib import PurePath
from typing import Annotated

from fastapi import APIRouter, Body, Request, Response

from harness.core.records import well_formed
from harness.server.api.errors import Failure
from harness.server.api.request_routes import json_response
from harness.server.api.route_class import route_class

from .markdown import tree_of

_MAX_BODY_BYTES = 1_000_000
_MAX_TEXTS = 200
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}
# Not `mimetypes`, which takes these from the system, where they can be wrong.
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


def viewer_router() -> APIRouter:
    """The viewer, for `app.include_router`. Give it the same prefix as `session_router`."""
    router = APIRouter(include_in_schema=False, route_class=route_class(_MAX_BODY_BYTES))
    assets = {each.name: each for each in (files("harness.server.viewer") / "static").iterdir()}

    def asset(name: str) -> Response:
        kind = _TYPES.get(PurePath(name).suffix)
        if not (kind and name in assets):
            raise Failure(404, "not_found", "The viewer has no such file.")
        return Response(assets[name].read_bytes(), media_type=kind, headers=_HEADERS)

    @router.get("/")
    def viewer_page() -> Response:
        page = asset("index.html")
        # Otherwise the browser learns of the modules one level of imports at a time.
        modules = (f"<viewer/{name}>; rel=modulepreload" for name in assets if name.endswith(".js"))
        page.headers["Link"] = ", ".join(modules)
        return page

    @router.get("/viewer/pages")
    async def viewer_pages(request: Request) -> list[str]:
        """The names of the viewer's pages. `create_app` may have added the one for runs."""
        return ["sessions", *getattr(request.app.state, "viewer_pages", ())]

    @router.get("/viewer/{name}")
    def viewer_file(name: str) -> Response:
        return asset(name)

    @router.post("/viewer/markdown")
    def viewer_markdown(texts: Annotated[list[str], Body(max_length=_MAX_TEXTS)]) -> Response:
        return json_response([tree_of(well_formed(text)) for text in texts])

    return router
