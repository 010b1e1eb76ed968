"""Sessions over HTTP: an app to serve, or a router to mount in your own."""

from importlib.util import find_spec

from harness.core.errors import missing_extra

if not all(map(find_spec, ["ag_ui", "fastapi", "uvicorn"])):
    raise missing_extra("server", "The HTTP API")

from .access import Access
from .api.routes import session_router
from .api.turn_host import TurnHost
from .app import create_app
from .serving import listen, serve_app, url_of
from .tokens import new_token, redirect_page, token_file
from .viewer.deferred_host import DeferredHost
from .viewer.routes import viewer_router

__all__ = [
    "Access",
    "DeferredHost",
    "TurnHost",
    "create_app",
    "listen",
    "new_token",
    "redirect_page",
    "serve_app",
    "session_router",
    "token_file",
    "url_of",
    "viewer_router",
]
