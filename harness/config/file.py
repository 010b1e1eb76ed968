"""The user's config file: defaults, named connections, and the tables of some features."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from platformdirs import user_config_path

from harness.core.errors import ConfigError
from harness.models.providers import PROVIDERS

from .connections import NamedConnection
from .table import SETTINGS
from .validation import (
    AMOUNT,
    COMMANDS,
    COUNT,
    COUNT_OR_OFF,
    NAMES,
    PORT,
    SWITCH,
    TABLE,
    TEXT,
    VARIABLE,
    ValueRule,
    one_of,
)

MAX_BYTES = 1_000_000
_GUARDRAILS = "identical_calls identical_failures failed_steps tool_errors denials read_only_calls"

TABLES: dict[str, dict[str, ValueRule]] = {
    "shell": {"allowed_installs": NAMES, "timeout": AMOUNT},
    "policy": dict.fromkeys(["allow", "ask", "deny"], NAMES),
    "tools": {"timeout": AMOUNT, "approval_timeout": AMOUNT},
    "guardrails": dict.fromkeys(_GUARDRAILS.split(), COUNT_OR_OFF),
    "sandbox_limits": dict.fromkeys(["cpu_seconds", "memory_mb", "file_mb", "processes"], COUNT),
    "bubblewrap": {"readable": NAMES},
    "server": {"host": TEXT, "port": PORT, "ui_port": PORT},
    "chat": {"tui": SWITCH, "show_reasoning": SWITCH},
    "docker": {"image": TEXT},
    "web": {"search": one_of("duckduckgo", "brave")},
    "memory": {"enabled": SWITCH, "path": TEXT},
    "workflows": {
        "check": COMMANDS,
        "sandbox": TEXT,
        "allow_unsafe_shell": SWITCH,
        "readable": NAMES,
    },
}
"""A feature's table and its keys. See `Config.table`."""

_DEFAULTS = {
    name: each.file_rule or each.rule or TEXT for name, each in SETTINGS.items() if each.in_file
}
_MODEL_OPTIONS = {name: rule for name, rule in _DEFAULTS.items() if SETTINGS[name].for_model}
_CONNECTION = {
    "provider": TEXT,
    "base_url": TEXT,
    "key_variable": VARIABLE,
    "model": TEXT,
    **_MODEL_OPTIONS,
}
_SECRET = re.compile(r"(.*[_-])?(api[_-]?key|secret|password|authorization)|key|(\w+_)?token", re.I)
_OTHER_TOOLS_NAMES = {
    "type": "provider",
    "endpoint": "base_url",
    "api_base": "base_url",
    "api_key_env": "key_variable",
    "env_key": "key_variable",
    "max_tokens": "max_output_tokens",
}


@dataclass(frozen=True)
class Config:
    """The contents of a config file, all checked."""

    path: Path | None = None
    defaults: Mapping[str, Any] = field(default_factory=dict)
    connections: Mapping[str, NamedConnection] = field(default_factory=dict)
    tables: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    def connection(self, name: str) -> NamedConnection:
        """The connection of this name, or a ConfigError that lists the others."""
        if found := self.connections.get(name.lower()):
            return found
        others = ", ".join(self.connections) or "none"
        raise ConfigError(f"There is no [connections.{name}] in {self.path}. It has: {others}.")

    def table(self, name: str) -> Mapping[str, Any]:
        """A feature's checked table, empty if the file has none."""
        return self.tables.get(name, {})


def load_config(path: str | Path | None = None) -> Config:
    """Read `path`, or HARNESS_CONFIG, or the user's own file. No project folder is searched."""
    named = path or os.environ.get("HARNESS_CONFIG")
    path = Path(named or user_config_path("harness", appauthor=False) / "config.toml")
    try:
        with open(os.path.expanduser(path), "rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise ConfigError(f"It has over {MAX_BYTES:,} bytes. Is it the right file?")
        return _config_from(data.decode("utf-8-sig"), path)
    except OSError as error:
        if isinstance(error, FileNotFoundError) and not named:
            return Config(path)
        raise ConfigError(f"{path} can't be read: {error.strerror}.") from error
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path} is not valid TOML: {error}.") from None


def beside(config_path: Path | None, path: str) -> Path:
    """A path in the file starts from the file's folder, or each workspace could supply its own."""
    return (config_path or Path()).expanduser().absolute().parent / os.path.expanduser(path)


def _config_from(text: str, path: Path) -> Config:
    import tomllib

    data = tomllib.loads(text)
    _check(data, _DEFAULTS | dict.fromkeys(["connections", *TABLES], TABLE), "")
    if "window" in data and "compact_tokens" in data:
        raise ConfigError("window and compact_tokens exclude each other. Keep only one.")
    if "skills" in data:
        data["skills"] = SETTINGS["skills"].parse(",".join(data["skills"]), "skills")
    if "sandbox" in data:
        data["sandbox"] = data["sandbox"].lower()
    if "mcp" in data:
        data["mcp"] = tuple(str(beside(path, each)) for each in data["mcp"])
    tables = {name: data.pop(name) for name in TABLES if name in data}
    for name, table in tables.items():
        _check(table, TABLES[name], f"{name}.")
    connections: dict[str, NamedConnection] = {}
    for name, table in data.pop("connections", {}).items():
        if name.lower() in connections:
            raise ConfigError(f"Two connections are called {name.lower()}. Rename one.")
        connections[name.lower()] = _connection_from(name.lower(), table)
    return Config(path, data, connections, tables)


def _connection_from(name: str, table: Any) -> NamedConnection:
    where = f"connections.{name}"
    if not isinstance(table, dict):
        raise ConfigError(f"{where} must be a table. Start each with a line [connections.NAME].")
    if not re.fullmatch(r"[\w.-]+", name) or name in PROVIDERS:
        raise ConfigError(
            f"Rename [{where}]: a name has letters, digits, dots and dashes, and is no provider's."
        )
    _check(table, _CONNECTION, f"{where}.")
    options = {key: table.pop(key) for key in _MODEL_OPTIONS if key in table}
    try:
        return NamedConnection.checked(name, options, **table)
    except ConfigError as error:
        raise ConfigError(f"[{where}]: {error}") from None


def _check(table: Mapping[str, Any], rules: Mapping[str, ValueRule], where: str) -> None:
    """No message repeats a value, since it may be a key in the wrong place."""
    for key, value in table.items():
        if key not in rules:
            _refuse_secret(key, where)
            raise ConfigError(f"{where}{key} is not a setting. {_remedy(key, rules, where)}")
        if not rules[key].allows(value):
            raise ConfigError(f"{where}{key} must be {rules[key].words_for_toml}.")
    for key in table.get("extra", ()):
        _refuse_secret(key, f"{where}extra.")


def _refuse_secret(key: str, where: str) -> None:
    if _SECRET.fullmatch(key):
        raise ConfigError(
            f"{where}{key} would keep a key in this file. Remove it, put the key in an environment "
            'variable, and name that in a [connections.NAME] table: key_variable = "WORK_API_KEY"'
        )


def _remedy(key: str, rules: Mapping[str, ValueRule], where: str) -> str:
    from difflib import get_close_matches

    meant = _OTHER_TOOLS_NAMES.get(key.lower(), key.lower())
    if not where and meant in _CONNECTION and meant not in rules:
        return f'Put {meant} in a [connections.NAME] table, and set model = "NAME" at the top.'
    if where and meant in _DEFAULTS and meant not in rules:
        return "Move it to the top of the file, above every table."
    if close := get_close_matches(meant, list(rules), n=1):
        return f"Did you mean {close[0]}?"
    return f"These are: {', '.join(rules)}."
