"""The default provider: Harness's own agent, with each attempt an ordinary stored session."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

from harness.config import Equipment, Settings, open_host, routed
from harness.core.errors import ConfigError
from harness.core.threads import in_own_thread
from harness.host import Host
from harness.models.connection import NO_KEY, split_name
from harness.tools import runner_parts

from .attempt_policy import AttemptPolicy
from .protocol import AgentResult, Attempt, Capability, Fingerprint
from .shell_allowance import ShellAllowance

MAX_STEPS = 200


class DefaultProvider:
    """Runs an attempt as one turn on a Host, at the model that the user's settings name."""

    def __init__(self, settings: Settings) -> None:
        self._flags = replace(settings, max_steps=settings.max_steps or MAX_STEPS)
        self._allowance = ShellAllowance.of(settings)

    @property
    def capabilities(self) -> frozenset[Capability]:
        always: set[Capability] = {"structured_output", "read_only", "write", "resume"}
        return frozenset(always | {"shell"} if self._allowance.any_command else always)

    def fingerprint(self) -> Fingerprint:
        self._allowance.check()
        if (connection := self._settings.connection()) is None:
            return Fingerprint("harness/local", None, None, self._settings.model)
        # A variable that is unset is not named, so a key that turns up later counts as a change.
        used = connection.key_variable if connection.api_key else None
        named = self._settings.named_connection
        return Fingerprint(
            f"harness/{connection.provider.name}",
            connection.endpoint,
            named.key_variable if named else used,
            connection.model,
        )

    async def run(self, attempt: Attempt) -> AgentResult:
        async with await in_own_thread(self._open_host, attempt) as host:
            # With the key, a second run finishes the turn that a killed process left.
            snapshot = await host.send(
                attempt.session_id, attempt.prompt, key="attempt", output=attempt.schema
            )
        return AgentResult.of(snapshot)

    @cached_property
    def _settings(self) -> Settings:
        return routed(self._flags, None, embedded=False)

    def _open_host(self, attempt: Attempt) -> Host:
        settings = self._with_model(attempt.model) if attempt.model else self._settings
        policy = AttemptPolicy(attempt, self._allowance)
        toolkit = policy.toolkit()
        # No tool is optional: an agent that went on without tools would judge files unseen.
        tools = filter(policy.offers, toolkit.tools)
        parts = runner_parts(
            toolkit, tools=tools, only=lambda _: False, trimming=settings.trimming()
        )
        return open_host(settings, attempt.store, equipment=Equipment(**parts, policy=policy))

    def _with_model(self, model: str) -> Settings:
        """The settings with a node's model. A repository may name it, so it picks no endpoint."""
        settings, connection = self._settings, self._settings.connection()
        if connection is None or connection.provider.name == "litellm":
            raise ConfigError(
                f'A node can\'t choose "{model}" in place of {settings.model}. Remove its model, '
                "or give it the name of one of your connections as its provider."
            )
        prefix, rest = split_name(model)
        if prefix == connection.provider and prefix.name != "compatible":
            model = rest
        if named := settings.named_connection:
            return replace(settings, model=f"{named.name}/{model}")
        return replace(
            settings,
            model=f"{connection.provider.name}/{model}",
            base_url=connection.base_url,
            api_key=connection.api_key or NO_KEY,
        )
