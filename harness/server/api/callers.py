"""The application's two hooks: who may use a session, and what a turn's `deps` are."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from fastapi import Request
from starlette.concurrency import run_in_threadpool

from harness.core.protocols import SessionInfo, Store
from harness.core.threads import resolved
from harness.sessions.store import checked_id

from .bodies import SessionPage
from .errors import Failure

Authorize = Callable[[Request, str], bool | Awaitable[bool]]
MakeDeps = Callable[[Request], Any]


@dataclass(frozen=True)
class Callers:
    """Asks the application's `authorize` and `deps` functions about a request."""

    authorize: Authorize | None
    make_deps: MakeDeps | None

    async def admit(self, request: Request, id: str) -> str:
        """Return the id if the caller may use it. A refusal doesn't reveal whether it exists."""
        if not await self.may(request, checked_id(id)):
            raise Failure(403, "forbidden", f'You may not use the session id "{id}".')
        return id

    async def deps(self, request: Request) -> Any:
        return await _call(self.make_deps, request) if self.make_deps else None

    async def page(
        self, request: Request, store: Store, prefix: str, limit: int, after: str | None
    ) -> SessionPage:
        """A full page of the caller's sessions, whose `next` never names another's."""
        found: list[SessionInfo] = []
        size = limit + 1
        while True:
            batch = await run_in_threadpool(store.list, prefix, size, after)
            for info in batch:
                if await self.may(request, info.id):
                    if len(found) == limit:
                        return SessionPage(sessions=found, next=found[-1].id)
                    found.append(info)
            if len(batch) < size:
                return SessionPage(sessions=found, next=None)
            after, size = batch[-1].id, size * 2

    async def may(self, request: Request, id: str) -> bool:
        return self.authorize is None or bool(await _call(self.authorize, request, id))


def name_of(request: Request) -> str:
    """Who an approval is recorded as being from."""
    return str(getattr(request.state, "user", "api"))


async def _call(hook: Callable[..., Any], *args: Any) -> Any:
    if inspect.iscoroutinefunction(hook):
        return await hook(*args)
    return await resolved(await run_in_threadpool(hook, *args))
