"""The window that Ollama runs a model with, which is often a small part of the model's own.

Its OpenAI-style API can neither set nor report it. Its own API lists it for each loaded model.
"""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from harness.models.connection import Connection, origin

from .network import http_options

if TYPE_CHECKING:
    import httpx2

REMEDY = "For a larger window, start Ollama with OLLAMA_CONTEXT_LENGTH set, as to 32768."
_PORT = 11434
_LISTING_SECONDS = 5


def is_at_ollama(connection: Connection) -> bool:
    """Whether the model's name or port shows that Ollama runs it."""
    is_ollama = connection.provider.name == "ollama" or origin(connection.base_url)[2] == _PORT
    return is_ollama and not is_in_cloud(connection)


def is_in_cloud(connection: Connection) -> bool:
    """Ollama's cloud models have their full window, and refuse a prompt that is too long."""
    is_hosted = origin(connection.base_url)[1] == "ollama.com"
    return is_hosted or connection.model.endswith(("-cloud", ":cloud"))


async def window_of(connection: Connection, *, load_within: float | None = None) -> int | None:
    """The loaded model's window, or None if the server doesn't tell.

    With `load_within`, a model that isn't loaded is given that many seconds to load.
    """
    import httpx2

    key, root = connection.api_key, connection.base_url.removesuffix("/v1")
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    # If the server is down or lacks the model, the request that follows will say so.
    with suppress(httpx2.HTTPError, ValueError, LookupError, TypeError):
        async with httpx2.AsyncClient(base_url=root, headers=headers, **http_options(root)) as http:
            name, loaded = _tagged(connection.model), await _loaded(http)
            if name not in loaded and load_within:
                body = {"model": connection.model, "stream": False}
                await http.post("/api/generate", json=body, timeout=load_within)
                loaded = await _loaded(http)
            return int(loaded[name]["context_length"]) or None
    return None


async def _loaded(http: httpx2.AsyncClient) -> dict[str, dict[str, int]]:
    listing = await http.get("/api/ps", timeout=_LISTING_SECONDS)
    return {_tagged(str(each["name"])): each for each in listing.json()["models"]}


def _tagged(name: str) -> str:
    return name.lower() if ":" in name.rpartition("/")[2] else f"{name.lower()}:latest"
