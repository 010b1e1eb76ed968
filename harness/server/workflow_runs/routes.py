"""The routes under /api/runs. They only read, and a request's words never become a path."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, Query, Response
from starlette.concurrency import run_in_threadpool

from harness.core.snapshot import RunSnapshot
from harness.server.api.bodies import SessionState, agent_in
from harness.server.api.errors import Failure
from harness.server.api.inspector_routes import add_inspector_routes
from harness.server.api.request_routes import add_request_routes, json_off_loop, json_response
from harness.server.api.route_class import route_class
from harness.sessions.file_store import FileStore
from harness.workflows import git, index
from harness.workflows.attempt_usage import with_usage_so_far
from harness.workflows.locations import current_repository
from harness.workflows.run_folder import RunError, RunFolder
from harness.workflows.state import RunState

from .bodies import detail_of, summary_of

_MOST_LISTED = 200
_RUNS_KEPT = 4


def add_runs_page(app: FastAPI) -> None:
    """Add the Runs page to an app from `create_app`, whose access rules then cover it."""
    router = APIRouter(prefix="/api/runs", include_in_schema=False, route_class=route_class(0))

    here = cache(_repository_here)
    store_in = lru_cache(_RUNS_KEPT)(FileStore)  # A store keeps the journals that it has parsed.

    def folders() -> list[RunFolder]:
        roots = dict.fromkeys([here(), *index.repositories()])
        return [folder for root in roots if root for folder in RunFolder.all_in(root)]

    def found(run: str) -> RunFolder:
        for folder in folders():
            if _id_of(folder) == run and folder.exists():
                return folder
        raise Failure(404, "not_found", "There is no such run. List them with: harness flow ls")

    @router.get("")
    def list_runs() -> Response:
        runs = []
        for folder in folders():
            with suppress(RunError):
                runs.append(summary_of(_id_of(folder), folder.root, _read_only_state(folder)))
        runs.sort(key=lambda run: run["created_at"], reverse=True)
        return json_response({"runs": runs[:_MOST_LISTED], "count": len(runs)})

    @router.get("/{run}")
    def get_run(run: str, folder: Annotated[RunFolder, Depends(found)]) -> Response:
        try:
            state = with_usage_so_far(_read_only_state(folder), store_in(folder.sessions.dir))
            return json_response(detail_of(run, folder, state))
        except RunError as error:
            raise Failure(500, "run_damaged", str(error)) from error

    router.include_router(_attempts_router(found, store_in), prefix="/{run}/sessions")
    app.include_router(router)
    app.state.viewer_pages = ["runs"]


def _attempts_router(
    found: Callable[[str], RunFolder], store_in: Callable[[Path], FileStore]
) -> APIRouter:
    router = APIRouter(route_class=route_class(0))

    def is_running(id: str, folder: Annotated[RunFolder, Depends(found)]) -> bool:
        run, sessions = _read_only_state(folder), folder.sessions.dir
        if sessions.is_symlink():
            raise RunError(f"{sessions} leads elsewhere through a link. Remove the link.")
        for _, attempt in run.attempts():
            if attempt.session_id == id:
                return run.status == attempt.status == "running"
        raise Failure(404, "not_found", "No attempt of this run has that session.")

    async def stored(
        id: str,
        folder: Annotated[RunFolder, Depends(found)],
        _: Annotated[bool, Depends(is_running)],
    ) -> RunSnapshot:
        # An attempt names its session before the provider has stored a step of it.
        if not await run_in_threadpool(folder.sessions.__contains__, id):
            return RunSnapshot()
        return await run_in_threadpool(store_in(folder.sessions.dir).load, id)

    def loaded(snapshot: Annotated[RunSnapshot, Depends(stored)], child: str = "") -> RunSnapshot:
        return agent_in(snapshot, child)

    @router.get("/{id}")
    async def get_attempt(
        id: str,
        running: Annotated[bool, Depends(is_running)],
        snapshot: Annotated[RunSnapshot, Depends(stored)],
        start: int | None = None,
        limit: Annotated[int, Query(ge=0, le=10_000)] = 200,
        child: str = "",
    ) -> Response:
        return await json_off_loop(
            lambda: SessionState.of(id, snapshot, running, start, limit, child)
        )

    add_request_routes(router, Depends(loaded))
    add_inspector_routes(router, Depends(loaded))
    return router


def _repository_here() -> Path | None:
    with suppress(git.GitError):  # Runs can be read without git.
        return current_repository()
    return None


def _id_of(folder: RunFolder) -> str:
    """A run's id, which has a digest of its repository because two may use one slug."""
    return f"{folder.slug}.{hashlib.sha256(os.fsencode(folder.root)).hexdigest()[:8]}"


def _read_only_state(folder: RunFolder) -> RunState:
    """Read a run. Unlike `Runs.load`, this stores nothing, even if its question has expired."""
    run = folder.read()
    if run.status != "running" or (folder.is_trusted() and folder.holder()):
        return run
    run = folder.read()  # Its process may have ended it since.
    return run.but(status="interrupted") if run.status == "running" else run
