"""`Runs`: starting, resuming, reading and cleaning the workflow runs of one repository."""

from __future__ import annotations

import os
import re
import secrets
import shutil
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal

from pydantic import JsonValue

from harness.config import Settings, load_config
from harness.core.errors import ConfigError, HarnessError
from harness.core.threads import run_sync

from . import git, index
from .active_run import ActiveRun, QuestionHandler, RunListener, blocking
from .attempt_usage import with_usage_so_far
from .cleanup import clean_run
from .definition.added_checks import with_checks
from .definition.loader import trust_workflow
from .definition.spec import ChecksNode, PullRequestNode, Workflow, WorkspaceSpec
from .engine import run_until_stopped
from .kept_flags import kept_flags, with_flags
from .nodes.human import settle_if_expired, take_answer
from .run_folder import RunBusyError, RunError, RunFolder
from .run_providers import (
    check_workflow,
    providers_for,
    unchanged_provider,
    validators_without_shell,
)
from .state import Checks, RunState, agents_ahead, now
from .substitution import marks
from .verification import GivenChecks, chosen_checks, refuse_what_cannot_run, try_checks
from .visit import Visit


class Runs:
    """The workflow runs of the repository that holds `root`.

    A run that fails, parks or is cancelled is returned with that status. An error that stops it
    from starting or resuming is raised. Each async method has a `_sync` twin.

    Args:
        settings: The equivalent of the command's flags. By default the user's config file is read.
            A run keeps them, apart from secrets, and any that are given later replace them.
        checks: The shell commands that a change must pass, or False for none. A run keeps them too.
        on_event: A sync or async function that gets each event, once it is stored.
        ask: A sync or async function that gets a question and returns its answer. Without it, or
            if it returns None, the run parks.
    """

    def __init__(
        self,
        root: str | os.PathLike[str] = ".",
        settings: Settings | None = None,
        *,
        checks: GivenChecks = None,
        on_event: RunListener | None = None,
        ask: QuestionHandler | None = None,
    ) -> None:
        self.root = git.repository_root(root).resolve()
        self._given_settings, self._on_event, self._ask = settings, on_event, ask
        self._given_checks = checks

    async def start(
        self,
        task: str = "",
        *,
        workflow: str | os.PathLike[str] = "feature-dev",
        slug: str | None = None,
        inputs: Mapping[str, JsonValue] | None = None,
        isolation: Literal["worktree", "inline"] | None = None,
        allow_paths: Sequence[str] = (),
    ) -> RunState:
        """Starts a run, and goes on until it parks or ends.

        `isolation` replaces the workflow's own, and `allow_paths` are added to its own. They are
        files, folders or globs from the repository's top, in which * also crosses folders.
        """
        loaded = self._workflow(workflow, to_run=True)
        workspace = WorkspaceSpec(
            isolation=isolation or loaded.workspace.isolation,
            allow_paths=(*loaded.workspace.allow_paths, *allow_paths),
        )
        loaded = loaded.model_copy(update={"workspace": workspace})
        given = {**({"task": task} if task else {}), **(inputs or {})}
        return await self._start(loaded, given, slug or _new_slug(task or loaded.name))

    async def fix_pull_request(
        self, number: int, task: str = "", *, workflow: str = "review-fix", slug: str | None = None
    ) -> RunState:
        """Starts a run that addresses a pull request's review, from its remote head."""
        loaded = self._workflow(workflow, to_run=True)
        review = await blocking(git.read_review, self.root, number)
        known: dict[str, JsonValue] = {
            "number": number,
            "title": review.title,
            "comments": [comment.model_dump(exclude_none=True) for comment in review.comments],
        }
        given = {name: value for name, value in known.items() if name in loaded.inputs}
        given["task"] = task or f"Address the review of pull request #{number}"
        slug = slug or _new_slug(f"pr {number}")
        return await self._start(loaded, given, slug, review.pull_request)

    async def resume(self, slug: str) -> RunState:
        """Carries on a run that was interrupted, failed or parked. Any other is unchanged."""
        async with self._holding(slug) as run:
            status = run.state.status
            can_answer = self._ask or (self._given_checks is not None and _asks_for_a_check(run))
            if status in ("succeeded", "cancelled") or (status == "parked" and not can_answer):
                return run.state
            return await _resumed(run, self._reconnect(run))

    async def answer(self, slug: str, answer: JsonValue) -> RunState:
        """Answers the run's question, and carries it on."""
        async with self._holding(slug) as run:
            if not (question := run.state.question):
                raise RunError(_why_no_question(run.state))
            settings = self._reconnect(run)
            await take_answer(run, question, answer)
            return await _resumed(run, settings)

    def start_sync(self, task: str = "", **options: Any) -> RunState:
        return run_sync(self.start(task, **options))

    def fix_pull_request_sync(self, number: int, task: str = "", **options: Any) -> RunState:
        return run_sync(self.fix_pull_request(number, task, **options))

    def resume_sync(self, slug: str) -> RunState:
        return run_sync(self.resume(slug))

    def answer_sync(self, slug: str, answer: JsonValue) -> RunState:
        return run_sync(self.answer(slug, answer))

    def check(self, workflow: str | os.PathLike[str]) -> Workflow:
        """The workflow of that name or file, checked against the user's providers."""
        return self._workflow(workflow, to_run=False)

    def trust(self, workflow: str | os.PathLike[str]) -> Sequence[Path]:
        """Trusts the repository's files that the workflow uses, as they are now.

        Returns those that were not trusted yet. Until then, `start` raises UntrustedError.
        """
        return trust_workflow(_name_or_path(workflow), self.root)

    def load(self, slug: str) -> RunState:
        """Reads a run, without running any node.

        A run whose process died is marked as interrupted, and an expired question is settled. A run
        that was cloned, moved or edited is returned as it is stored.
        """
        folder = self.folder(slug)
        return with_usage_so_far(self._settled(folder), folder.sessions)

    def list(self) -> list[RunState]:
        """Every run that can be read, as `load` gives it, newest first."""
        states = []
        for folder in RunFolder.all_in(self.root):
            with suppress(RunError):
                states.append(self.load(folder.slug))
        return sorted(states, key=lambda state: state.created_at, reverse=True)

    def clean(
        self, slug: str, *, force: bool = False, kill: bool = False, prune: bool = False
    ) -> None:
        """Removes the run's worktree and lease, and cancels it if it has not ended. Commits stay.

        `prune` also deletes its state, log and transcripts, and `kill` first stops its process.
        Without `force`, work that no commit holds is a RunError, and nothing is removed.
        """
        clean_run(self.folder(slug), force=force, kill=kill, prune=prune)

    def folder(self, slug: str) -> RunFolder:
        """The run's files: its audit log, its agents' sessions and its lock."""
        return RunFolder(self.root, slug)

    @property
    def _settings(self) -> Settings:
        return self._given_settings or Settings(config=load_config())

    def _settled(self, folder: RunFolder) -> RunState:
        if not _may_be_stale(state := folder.read()):
            return state
        if not folder.is_trusted():
            return state.but(status="interrupted") if state.status == "running" else state
        with suppress(RunBusyError), folder.locked(wait=0):
            return run_sync(self._take_over(folder)).state
        return state

    def _workflow(self, workflow: str | os.PathLike[str], *, to_run: bool) -> Workflow:
        return check_workflow(_name_or_path(workflow), self.root, self._settings, to_run=to_run)

    async def _start(
        self,
        workflow: Workflow,
        inputs: Mapping[str, JsonValue],
        slug: str,
        fixing: git.PullRequest | None = None,
    ) -> RunState:
        folder = self.folder(slug)
        _check_unused(folder)
        flags = kept_flags(self._settings)
        providers = providers_for(workflow, settings := with_flags(self._settings, flags))
        if chosen_checks(self._given_checks, settings).commands:
            workflow = with_checks(workflow)
        state = RunState(
            slug=slug,
            workflow=workflow,
            inputs=workflow.bind_inputs(inputs),
            connections={name: each.fingerprint() for name, each in providers.items()},
            flags=flags,
            checks=self._checks(workflow, settings),
            checkout=await blocking(_plan_checkout, folder, workflow, fixing),
            pull_request=fixing,
        )
        await blocking(refuse_what_cannot_run, state, settings, can_ask=bool(self._ask))
        index.add(self.root)
        folder.create()
        with folder.held():
            _check_unused(folder)
            run = ActiveRun(
                folder, state, self._on_event, self._ask, providers.__getitem__, settings
            )
            await run.record(
                "run_started", state, text=state.task, data=_start_details(state, settings)
            )
            try:
                await _prepare(run)
            except RunError:
                raise
            except HarnessError:  # It never began, so it leaves nothing to resume or clean.
                await blocking(git.release_checkout, state.checkout, force=True)
                shutil.rmtree(folder.path)
                raise
            return await run_until_stopped(run)

    def _reconnect(self, run: ActiveRun) -> Settings:
        """Gives the run its flags, checks and providers, or raises if they can't work."""
        state = run.state = run.state.but(flags=kept_flags(self._settings, run.state.flags))
        settings = with_flags(self._settings, state.flags)
        checks = self._checks(state.workflow, settings, state.checks)
        run.state, run.settings = state.but(checks=checks), settings
        refuse_what_cannot_run(run.state, settings, can_ask=True)
        run.provider_named = cache(partial(unchanged_provider, state, settings))
        for node in agents_ahead(state.workflow, state.nodes):
            run.provider_named(state.workflow.provider_of(node))
        return settings

    def _checks(
        self, workflow: Workflow, settings: Settings, earlier: Checks | None = None
    ) -> Checks:
        if any(isinstance(node, ChecksNode) for node in workflow.walk()):
            return chosen_checks(self._given_checks, settings, earlier)
        if self._given_checks:
            why = "was started without checks" if earlier else "commits nothing"
            raise ConfigError(f'Workflow "{workflow.name}" {why}, so --check would have no effect.')
        return Checks()

    @asynccontextmanager
    async def _holding(self, slug: str) -> AsyncIterator[ActiveRun]:
        folder = self.folder(slug)
        folder.read_trusted()  # Before anything is written there.
        with folder.held():
            yield await self._take_over(folder)

    async def _take_over(self, folder: RunFolder) -> ActiveRun:
        """Does what fell due while no process held the run, such as a question's expiry."""
        run = ActiveRun(folder, folder.read_trusted(), self._on_event, self._ask)
        await run.take_over()
        await settle_if_expired(run)
        await run.release_checkout()
        return run


async def _resumed(run: ActiveRun, settings: Settings) -> RunState:
    if run.state.checkout.pull_request:
        await blocking(git.verify_remote_head, run.state.checkout)
    state = run.state.but(status="running", reason=None)
    await run.record("run_resumed", state, data=_start_details(state, settings))
    try:
        await _prepare(run)
    except ConfigError as error:
        await run.record("run_failed", run.state.but(status="failed", reason=str(error)))
        raise
    return await run_until_stopped(run)


async def _prepare(run: ActiveRun) -> None:
    await run.open_checkout()
    if (checks := run.state.checks).commands and not checks.tried:
        await try_checks(run, checks.commands)


def _start_details(state: RunState, settings: Settings) -> dict[str, JsonValue]:
    """The data of a run_started or run_resumed event."""
    unable = validators_without_shell(state.workflow, settings, state.nodes)
    return {"workflow": state.workflow.name, "flags": state.flags, "without_shell": [*unable]}


def _plan_checkout(
    folder: RunFolder, workflow: Workflow, fixing: git.PullRequest | None
) -> git.Checkout:
    """Plans the checkout, and raises what would stop a delivery before any model is paid."""
    checkout = git.plan_checkout(
        folder.root, folder.slug, isolation=workflow.workspace.isolation, pull_request=fixing
    )
    for node in workflow.nodes:
        if not fixing and isinstance(node, PullRequestNode):
            if not any(marks(node.base or "")):
                git.check_delivery(checkout, base=node.base)
            checkout = git.without_unpushed(checkout, base=node.base)
    return checkout


def _name_or_path(workflow: str | os.PathLike[str]) -> str | Path:
    return workflow if isinstance(workflow, str) else Path(workflow)


def _check_unused(folder: RunFolder) -> None:
    if not folder.is_unused():
        raise RunError(f'There is a run "{folder.slug}" already. Resume it, or use another slug.')


def _asks_for_a_check(run: ActiveRun) -> bool:
    question = run.state.question
    return question is not None and Visit.at(run, question.node).node.type == "confirm_check"


def _may_be_stale(state: RunState) -> bool:
    expired = state.question is not None and state.question.expires_at <= now()
    return expired or state.status == "running" or state.checkout_status == "releasing"


def _why_no_question(state: RunState) -> str:
    if state.status == "ready":
        return (
            f'The question of run "{state.slug}" has expired or been answered. '
            f"Carry it on with: harness flow resume {state.slug}"
        )
    return f'Run "{state.slug}" waits for no answer ({state.status}). {state.reason or ""}'.strip()


def _new_slug(task: str) -> str:
    words = "-".join(re.findall(r"[a-z0-9]+", task[:200].lower())[:5])[:40].rstrip("-")
    return f"{words or 'run'}-{secrets.token_hex(2)}"
