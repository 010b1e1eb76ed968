"""The interface through which the API runs turns, in this process or on workers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, TypedDict, Unpack, runtime_checkable

from harness.core.errors import ConfigError
from harness.core.events import Listener
from harness.core.loop.waiting_calls import Results
from harness.core.messages import Approval, Message
from harness.core.protocols import Store
from harness.core.requests import ToolSpec
from harness.core.snapshot import RunSnapshot
from harness.host import Host, as_host
from harness.runner import Runner


class FollowedCall(TypedDict, total=False):
    """The options that the API gives each call."""

    deps: Any
    on_event: Listener | None
    child_events: bool
    wait: float


class TurnHost(Protocol):
    """The calls that a `Host` and a `WorkerClient` share. All else is read from the store.

    At shutdown, the tasks that await `send` and `resume` are cancelled. That stops a Host's turns,
    and leaves those on workers running.
    """

    @property
    def store(self) -> Store: ...

    async def send(
        self,
        id: str,
        messages: Message,
        *,
        key: str | None,
        external_tools: Sequence[ToolSpec],
        **options: Unpack[FollowedCall],
    ) -> RunSnapshot: ...

    async def resume(
        self,
        id: str,
        approvals: Mapping[str, Approval],
        *,
        results: Results,
        **options: Unpack[FollowedCall],
    ) -> RunSnapshot: ...

    async def cancel(self, id: str) -> bool: ...

    async def is_running(self, id: str) -> bool: ...


def host_for(runner: Runner | TurnHost, store: Store | None, system: str | None) -> TurnHost:
    """The host that the arguments of `session_router` describe."""
    if system is not None and not isinstance(runner, Runner):
        raise ConfigError(
            "`system` goes with a Runner. Give it to the Host, or for workers use: "
            "harness worker --system TEXT"
        )
    return as_host(runner, store, system) if isinstance(runner, Runner | Host) else runner


@runtime_checkable
class OpensHost(Protocol):
    """Stands for a Host that is set up when it is first needed."""

    async def opened(self) -> Host: ...


async def runner_of(host: TurnHost) -> Runner:
    """The Runner whose model this process can call."""
    if isinstance(host, OpensHost):
        host = await host.opened()
    if not isinstance(host, Host):
        raise ConfigError(
            "This server's turns run on workers, so it has no model to ask. "
            "Use: harness sessions rerun"
        )
    return host.runner
