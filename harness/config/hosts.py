"""From settings to a Host. Every front of the command, and every workflow agent, begins here."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from typing import TypeVar, overload

from harness.core.approver import Approver
from harness.core.errors import ConfigError
from harness.core.model import Model
from harness.core.protocols import Store
from harness.core.snapshot import RunSnapshot
from harness.core.threads import in_own_thread, to_the_end
from harness.core.tools import Tool
from harness.host import Host, TurnSetup
from harness.middleware import OptionalTools
from harness.runner import Runner
from harness.safety import LineApprover
from harness.tools import McpTools, Skill, Toolkit, tools_on_offer

from .apps import load_runner
from .equipment import Equipment, workspace_equipment
from .folders import refuse_unagreed_move
from .routing import remember, rerouted, routed
from .saved_permissions import SavedPermissions, WithPermissions
from .settings import Settings
from .stored_system import StoredSystem, instructions_of
from .stored_workspace import with_kept_limits, with_open_turn, workspace_metadata, workspace_of

T = TypeVar("T")
Notify = Callable[[str], None]


@overload
def open_host(settings: Settings, store: Store, *, notify: Notify = ...) -> WorkspaceHost: ...
@overload
def open_host(
    settings: Settings,
    store: Store,
    *,
    app: str | None = None,
    equipment: Equipment | None = None,
    notify: Notify = ...,
) -> Host: ...
def open_host(
    settings: Settings,
    store: Store,
    *,
    app: str | None = None,
    equipment: Equipment | None = None,
    notify: Notify = lambda line: None,
) -> Host:
    """The Host that the settings describe. It blocks while a local model or MCP servers start.

    Use it in `with` or `async with`: closing it closes them too, but not the store.

    Args:
        settings: If `routed` has not chosen their model, it is chosen as for a new session.
        app: MODULE:NAME of an application's Runner. Only `system` applies to it.
        equipment: Tools, middleware and a policy in place of the workspace's.
        notify: Gets a line about each slow step, and about each server that won't start.
    """
    if app is not None:
        return _AppHost(load_runner(app), store, system=settings.system)
    if not settings.is_routed:
        settings = routed(settings, None, embedded=True)
    if equipment is None:
        return WorkspaceHost(settings, store, notify)
    runner = _runner(settings, settings.open_model(notify), equipment)
    return _ModelOwningHost(runner, store, system=settings.system)


class _AppHost(Host):
    """Runs an application's Runner, with the session's last `--system` if none is given."""

    async def setup_for(self, snapshot: RunSnapshot, *, resuming: bool) -> TurnSetup:
        system = StoredSystem.of(snapshot).updated(self.system)
        return TurnSetup(self.runner, system.text, {} if system.text is None else system.metadata())

    async def aclose(self) -> None:
        await super().aclose()
        await self.runner.aclose()


class _ModelOwningHost(Host):
    """Closes its Runner's model, which was made for it."""

    async def aclose(self) -> None:
        await super().aclose()
        await self.runner.model.aclose()


class WorkspaceHost(_ModelOwningHost):
    """Runs the command's own tools, within what each session remembers of its settings."""

    approver: Approver | None = None
    """Answers the policy's questions. With None, the turn is stored as waiting."""
    uses_permissions = False
    """Whether what the user has "always" allowed runs unasked. It is off for a server."""
    finishes_any_calls = False
    """Whether open calls that an application left may go to our tools of the same names."""

    def __init__(self, settings: Settings, store: Store, notify: Notify) -> None:
        self._equipment: dict[object, Equipment] = {}
        with ExitStack() as servers:
            mcp = McpTools(*settings.mcp, on_failure=notify, root=settings.folder)
            self._mcp_tools = tuple(servers.enter_context(mcp)) if settings.mcp else ()
            self._equipment_for(settings)  # A mistake in it must not wait for a download.
            self.settings, model = self._start_model(settings, notify)
            super().__init__(self._runner_for(self.settings, model), store)
            self._servers = servers.pop_all()

    def reconfigure(self, settings: Settings) -> None:
        """Go on with the same model under other settings. If they are refused, nothing changes."""
        self.settings, self.runner = settings, self._runner_for(settings, self.runner.model)

    async def change_model(self, name: str, notify: Notify) -> None:
        """Go on with another model or connection. If that can't be had, the current one stays."""
        wanted = replace(rerouted(self.settings, name), context_window=None)
        settings, model = await in_own_thread(lambda: self._start_model(wanted, notify))
        before = self.runner.model
        self.settings, self.runner = settings, self._runner_for(settings, model)
        await before.aclose()

    @property
    def model_takes_tools(self) -> bool:
        model = self.runner.model
        return model.supports_tools and not self._middleware(OptionalTools).were_refused_by(model)

    @property
    def skills(self) -> dict[str, Skill]:
        """The skills that a user may ask for, by name."""
        return self._middleware(Toolkit).skills

    def tools_on_offer(self, snapshot: RunSnapshot) -> list[Tool]:
        """The tools that this session has now, for a model that takes any."""
        return tools_on_offer(self.runner.tools, self._middleware(Toolkit), snapshot)

    def has_tools_to_resume(self, snapshot: RunSnapshot) -> bool:
        """Whether there is a tool of the same name for each open call that has been looked at."""
        names = {tool.name for tool in self.runner.tools}
        return all(call.name in names for call in snapshot.open_calls if call.id in snapshot.calls)

    async def setup_for(self, snapshot: RunSnapshot, *, resuming: bool) -> TurnSetup:
        # In a thread, because another workspace means reading files and trying a sandbox.
        return await in_own_thread(lambda: self._setup(snapshot, resuming))

    async def aclose(self) -> None:
        try:
            await super().aclose()
        finally:
            await to_the_end(self._close_tools())

    async def _close_tools(self) -> None:
        for equipment in self._equipment.values():
            for each in equipment.middleware:
                if isinstance(each, Toolkit):
                    await each.aclose()
        await in_own_thread(self._servers.close)

    def _setup(self, snapshot: RunSnapshot, resuming: bool) -> TurnSetup:
        settings = self.settings
        if resuming:
            self._refuse_calls_of_an_application(snapshot)
            settings = with_open_turn(settings, snapshot)
        else:
            refuse_unagreed_move(snapshot, settings)
        settings = with_kept_limits(settings, snapshot)
        system = StoredSystem.of(snapshot).updated(settings.system)
        has_none = system.text is None and instructions_of(snapshot) is None
        return TurnSetup(
            self._runner_for(settings, self.runner.model),
            settings.config.defaults.get("system") if has_none else system.text,
            workspace_metadata(settings) | system.metadata(),
        )

    def _refuse_calls_of_an_application(self, snapshot: RunSnapshot) -> None:
        if snapshot.open_calls and not (workspace_of(snapshot) or self.finishes_any_calls):
            raise ConfigError(
                "The open calls of this session are for an application's tools. "
                "Run them with --app MODULE:NAME"
            )

    def _middleware(self, kind: type[T]) -> T:
        return next(each for each in self.runner.middleware if isinstance(each, kind))

    def _runner_for(self, settings: Settings, model: Model) -> Runner:
        equipment = self._equipment_for(settings)
        permissions = SavedPermissions(settings) if self.uses_permissions else None
        if permissions and isinstance(self.approver, LineApprover):
            self.approver.permissions = permissions
        policy = WithPermissions(equipment.policy, settings, permissions)
        return _runner(settings, model, equipment._replace(policy=policy), self.approver)

    def _equipment_for(self, settings: Settings) -> Equipment:
        """It is made once for each workspace, so that a turn reads no instruction file again."""
        key = (settings.folder, settings.skills, settings.sandbox_name)
        if key not in self._equipment:
            self._equipment[key] = workspace_equipment(settings, self._mcp_tools)
        return self._equipment[key]

    def _start_model(self, settings: Settings, notify: Notify) -> tuple[Settings, Model]:
        """The model, and the settings with the name that a local one turned out to have."""
        if settings.is_local:
            notify("Starting the local model…")
        model = settings.open_model(notify)
        if settings.is_local and not settings.named_connection:
            settings = replace(settings, model=model.name)
        if (window := model.context_window or 0) < (settings.context_window or 0):
            notify(f"This model's window is {window:,} tokens at most, so that is used.")
        if self._mcp_tools and not model.supports_tools:
            notify("This model can't call tools, so the MCP servers are not used.")
        remember(settings)
        return settings, model


def _runner(
    settings: Settings, model: Model, equipment: Equipment, approver: Approver | None = None
) -> Runner:
    return Runner(
        model,
        tools=equipment.tools,
        middleware=equipment.middleware,
        policy=equipment.policy,
        approver=approver,
        **settings.limits(),
    )
