"""An SDK's clients: enough for the requests under way, on each event loop."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_REQUESTS_A_CLIENT = 50
"""An SDK's pool looks over all its connections for each request, and queues those past 1,000."""


class ClientPool:
    """One model's SDK clients, each lent to a limited number of requests at a time."""

    def __init__(self) -> None:
        self._of_loop: dict[asyncio.AbstractEventLoop, dict[Any, int]] = {}
        """Each loop's clients, with how many requests each has under way."""

    @contextmanager
    def lend(self, new_client: Callable[[], Any]) -> Iterator[Any]:
        """A client with room for one request. Connections belong to the loop that opened them."""
        loop = asyncio.get_running_loop()
        if loop not in self._of_loop:
            for closed in [each for each in list(self._of_loop) if each.is_closed()]:
                self._of_loop.pop(closed, None)
            self._of_loop[loop] = {}
        clients = self._of_loop[loop]
        with_room = (each for each, count in clients.items() if count < _REQUESTS_A_CLIENT)
        client = next(with_room, None) or new_client()
        clients[client] = clients.get(client, 0) + 1
        try:
            yield client
        finally:
            clients[client] -= 1

    async def aclose(self) -> None:
        while self._of_loop:
            loop, clients = self._of_loop.popitem()
            for client in list(clients):
                if loop is asyncio.get_running_loop():
                    await client.close()
                elif loop.is_running():  # Not awaited: that loop may be the one that waits for us.
                    asyncio.run_coroutine_threadsafe(client.close(), loop)


def headers_from_variables(sdk_name: str) -> list[str]:
    """The names of the headers that an SDK fills from its maker's variables, for any address."""
    lines = os.environ.get(f"{sdk_name.upper()}_CUSTOM_HEADERS", "").splitlines()
    names = [line.partition(":")[0].strip() for line in lines if ":" in line]
    if sdk_name == "openai":
        own = {"OPENAI_ORG_ID": "OpenAI-Organization", "OPENAI_PROJECT_ID": "OpenAI-Project"}
        names += [header for variable, header in own.items() if variable in os.environ]
    return names
