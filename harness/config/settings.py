"""The user's settings: the values that were given, with the config file behind them.

A chat shows its first prompt with these in hand, so the heavy imports wait until they are needed.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

from harness.core.errors import ConfigError
from harness.models.connection import Connection, connect, split_name

from .caps import CAPS, default_caps
from .connections import NamedConnection
from .file import Config, beside
from .setting import NONE
from .table import SETTINGS, Cap, SettingValues

if TYPE_CHECKING:
    from harness.core.context import ContextMiddleware
    from harness.core.model import Model
    from harness.safety import Sandbox


@dataclass(frozen=True, kw_only=True)
class Settings(SettingValues):
    """A value for each of the command's flags, and what follows from them. See `open_host`."""

    config: Config = field(default_factory=Config, repr=False)
    kept: frozenset[str] = frozenset()
    """The names of the settings that came from a session, and not from a flag."""
    is_routed: bool = False
    """Whether `routed` has settled the model and its endpoint."""

    def __post_init__(self) -> None:
        for name, setting in SETTINGS.items():
            value = getattr(self, name)
            if setting.rule and value is not None and not setting.allows(value):
                raise ConfigError(f"{setting.flag} must be {setting.rule.words}.")
        if self.window and self.compact_tokens:
            raise ConfigError("--window and --compact-tokens exclude each other. Pass only one.")
        if self.skills and NONE in self.skills and len(self.skills) > 1:
            raise ConfigError("--skills none goes with no other skill. Pass one or the other.")

    def with_config(self, config: Config) -> Self:
        """Put the config file behind these settings.

        Its values fill the gaps now, except those that a connection or a session may outrank.
        """
        gaps = {
            name
            for name in config.defaults.keys() & SETTINGS
            if getattr(self, name) is None or getattr(self, name) is False
            if not (SETTINGS[name].for_model or SETTINGS[name].remembered)
        }
        if self.window or self.compact_tokens:
            gaps -= {"window", "compact_tokens"}
        filled = {name: config.defaults[name] for name in gaps}
        filled["mcp"] = tuple(dict.fromkeys([*config.defaults.get("mcp", ()), *self.mcp]))
        return replace(self, config=config, **filled)

    def as_flags(self) -> list[str]:
        """The words of a command line that give these settings again, with no secret in them."""
        shown = replace(self, base_url=self._endpoint_to_name())
        return [
            word
            for name, setting in SETTINGS.items()
            if setting.printed
            for word in setting.as_flags(getattr(shown, name))
        ]

    def with_full_paths(self) -> Self:
        """The same settings, for a command that is run from any folder."""
        files = tuple(os.path.abspath(os.path.expanduser(file)) for file in self.mcp)
        return replace(self, root=self.folder, mcp=files)

    @property
    def folder(self) -> str:
        """The folder that the tools work in, as a full path with no links in it."""
        return os.path.realpath(os.path.expanduser(self.root or "."))

    @property
    def sandbox_name(self) -> str | None:
        """The flag's or the session's, or else the config file's."""
        name: str | None = self.sandbox or self.config.defaults.get("sandbox")
        return None if name == NONE else name

    @property
    def may_have_shell(self) -> bool:
        """With --no-approval, the shell needs a sandbox or the user's explicit word."""
        return bool(self.sandbox_name or self.allow_unsafe_shell or not self.no_approval)

    @property
    def caps(self) -> dict[str, Cap]:
        """The caps in force: the flags', or else those of the variables and the config file."""
        given = {name: cap for name in CAPS if (cap := getattr(self, name))}
        return default_caps(self.config) | given

    @property
    def usual_model(self) -> str | None:
        """The variable's model, or the file's, which is not meant for a server named elsewhere."""
        in_file: str | None = self.config.defaults.get("model")
        is_connection = self._connection_in(in_file)
        elsewhere = is_connection and (self.base_url or SETTINGS["base_url"].in_environment())
        return SETTINGS["model"].in_environment() or (None if elsewhere else in_file)

    @property
    def named_connection(self) -> NamedConnection | None:
        """The one that `model` names, as "work" or "work/another-model"."""
        return self._connection_in(self.model)

    @property
    def is_local(self) -> bool:
        """Whether the model is one that Harness itself runs."""
        if named := self.named_connection:
            return named.provider == "local" and not (self.base_url or named.base_url)
        provider, _ = split_name(self.model or "")
        return provider is not None and provider.name == "local" and not self.base_url

    def connection(self) -> Connection | None:
        """Where requests go, or None for a local model. Raises ConfigError for a missing key."""
        return None if self.is_local else connect(*self._address())

    def open_model(self, notify: Callable[[str], None] | None = None) -> Model:
        """A new model. A local one is started now, and `notify` gets lines about that."""
        from harness.models import model_named

        name, base_url, api_key = self._address()
        options = self._model_options()
        model = model_named(name, base_url=base_url, api_key=api_key, notify=notify, **options)
        if named := self.named_connection:
            # Each request then records it, which is how a resumed session finds it again.
            model.settings = {**model.settings, "connection": named.name}
        return model

    def limits(self) -> dict[str, Any]:
        """The Runner's arguments for the step limit, the caps, the tool timeout and guardrails."""
        from harness.safety import Guardrails

        counts = {name: count or None for name, count in self.config.table("guardrails").items()}
        limits = {
            "max_steps": self.max_steps,
            "tool_timeout": self.config.table("tools").get("timeout"),
            "guardrails": Guardrails(**counts) if counts else None,
            **self.caps,
        }
        return {name: value for name, value in limits.items() if value not in (None, NONE)}

    def trimming(self) -> list[ContextMiddleware]:
        """The middleware that keeps a long conversation within the window."""
        from harness.middleware import AutoCompact, ClearToolResults, SlidingWindow

        if self.window:
            return [SlidingWindow(self.window)]
        if self.compact_tokens:
            return [AutoCompact(self.compact_tokens)]
        return [ClearToolResults(), AutoCompact()]

    def chosen_sandbox(self) -> Sandbox | None:
        from harness.safety import sandbox_named

        if not (name := self.sandbox_name):
            return None
        options = {**self.config.table("sandbox_limits"), **self.config.table(name.lower())}
        if "readable" in options:
            options["readable"] = [beside(self.config.path, each) for each in options["readable"]]
        if name == "docker" and "image" not in options:
            raise ConfigError(
                f"--sandbox docker needs an image. In {self.config.path}, add a table [docker] "
                'with image = "NAME@sha256:DIGEST".'
            )
        return sandbox_named(name, **options)

    def _connection_in(self, name: str | None) -> NamedConnection | None:
        return self.config.connections.get((name or "").partition("/")[0].strip().lower())

    def _address(self) -> tuple[str | None, str | None, str | None]:
        if named := self.named_connection:
            return named.address((self.model or "").partition("/")[2], self.base_url, self.api_key)
        return self.model, self.base_url, self.api_key

    def _endpoint_to_name(self) -> str | None:
        """The endpoint, without any password, unless the model's name already leads there."""
        if (connection := self.connection()) is None:
            return None
        is_implied = self.named_connection or connection.base_url == connection.provider.base_url
        return None if is_implied and not self.base_url else connection.endpoint

    def _model_options(self) -> dict[str, Any]:
        """Flags beat the connection's, which beat the file's defaults: `extra` field by field."""
        named = self.named_connection
        names = [name for name, setting in SETTINGS.items() if setting.for_model]
        options: dict[str, Any] = {}
        extra: dict[str, Any] = {}
        for layer in (self.config.defaults, named.options if named else {}, vars(self)):
            options |= {name: layer[name] for name in names if layer.get(name) is not None}
            extra |= layer.get("extra") or {}
        return options | {"extra": extra or None}
