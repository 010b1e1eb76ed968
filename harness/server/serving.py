"""Running the app on uvicorn, so that a shutdown leaves its turns resumable."""

from __future__ import annotations

import gc
import signal
import socket
import sys
import threading
from contextlib import suppress

import uvicorn
from fastapi import FastAPI

from harness.core.errors import ConfigError
from harness.middleware.token_counting import counter_at_hand

from .api.live_turns import LiveTurns

_BACKLOG = 4096
_OPEN_FILES = 65_536
_GRACE_SECONDS = 5
_OBJECTS_BETWEEN_COLLECTIONS = 20_000


class Server(uvicorn.Server):
    """A uvicorn server for an app from `create_app`, which stops its turns before it stops."""

    def __init__(self, app: FastAPI) -> None:
        config = uvicorn.Config(
            app,
            http="h11",  # With its other parser, uvicorn takes headers of any length.
            ws="none",
            log_level="warning",
            backlog=_BACKLOG,
            timeout_graceful_shutdown=_GRACE_SECONDS,
            # Named here, or the environment could let any client claim a loopback address.
            forwarded_allow_ips=["127.0.0.1", "::1"],
        )
        super().__init__(config)
        self._turns: LiveTurns = app.state.live_turns

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # First, because uvicorn waits for open responses, and those wait for their turns.
        await self._turns.stop()
        await super().shutdown(sockets)


def listen(host: str, port: int) -> socket.socket:
    """Open the socket that the server listens on. Port 0 is any free one."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except (OSError, TypeError) as error:
        raise ConfigError(
            f"Can't listen on {host}, port {port}: {error}. Choose another --host or --port."
        ) from error
    # Connections inherit it. Without it, each small event waits for the last one's receipt.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def serve_app(app: FastAPI, listener: socket.socket) -> None:
    """Serve until SIGINT or SIGTERM."""
    _allow_many_files()
    # Loading the tokenizer's table is most of what the first opened request would wait for.
    threading.Thread(target=counter_at_hand, daemon=True).start()
    # uvicorn raises the signal again at its end, and the default would skip the caller's clean-up.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    # The collector would take a tenth of the CPU, mostly on modules and on turns still under way.
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    Server(app).run([listener])


def _allow_many_files() -> None:
    """Raise the limit on open files, which is often 1,024. Each streaming session takes four."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
        if 0 <= soft < wanted:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
