"""MCP files, as Claude Code, Claude Desktop, Cursor, VS Code and their like write them."""

from __future__ import annotations

import io
import json
import os
import re
import shlex
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
)

from harness.core.errors import ConfigError, missing_extra
from harness.core.schemas import explain

from .servers import McpServer
from .variables import Variables

MAX_FILE_BYTES = 10_000_000
# The programs that count in seconds allow no more, so a larger number is another's milliseconds.
_MOST_SECONDS = 3600
_TYPES = ("stdio", "local", "http", "streamablehttp", "remote", "sse")
_URL_KEYS = ("url", "serverUrl", "httpUrl")
_EDITORS_FOLDERS = (".vscode", ".cursor")

_GIVEN_TWICE = object()
"""Stands for the value of a repeated key, which is a fault only where that key is used."""


def read_servers(
    path: str | Path, root: Path, on_failure: Callable[[str], None]
) -> Iterator[McpServer]:
    """The servers of a file that are switched on. One that is wrong is a line to `on_failure`."""
    file = Path(os.path.abspath(os.path.expanduser(path)))
    document = _document(file, f"MCP file {path}")
    project = _project_of(file)
    entries = _entries(document, project or root)
    if entries is None:
        form = '{"mcpServers": {"NAME": {"command": "..."}}}'
        raise ConfigError(f"The MCP file {path} must have the form {form}, with that key once.")
    plugin = file.parent.parent if file.parent.name == ".claude-plugin" else file.parent
    variables = Variables(project or root, plugin, _defaults_of_inputs(document))
    for name, entry in entries.items():
        try:
            server = _server(name, entry, variables, project)
        except (ConfigError, ValueError) as error:
            on_failure(f"In the MCP file {path}: {error}")
        else:
            if server:
                yield server


def _text_of(file: Path, title: str) -> str:
    try:
        with open(file, "rb") as opened:
            data = opened.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise ConfigError(f"The {title} has over {MAX_FILE_BYTES:,} bytes.")
        return re.sub(r"\r\n?", "\n", data.decode(json.detect_encoding(data)))
    except OSError as error:
        raise ConfigError(f"Can't read the {title}: {error.strerror}.") from error
    except UnicodeError as error:
        raise ConfigError(f"The {title} is not UTF-8. Save it as that.") from error


def _document(file: Path, title: str) -> Any:
    try:
        import jsonc  # type: ignore[import-untyped]
    except ImportError as error:
        raise missing_extra("mcp", "An MCP file") from error
    if not (text := _text_of(file, title)).strip():
        raise ConfigError(f"The {title} is empty.")
    # The library removes one character of a line's end with a comment, so with two an error has
    # the right line. The last comment closes any open one, or a string, which it is slow to refuse.
    text = text.replace("\n", "\r\n") + '\r\n/*"*/'
    try:
        return jsonc.loads(text, object_pairs_hook=_marking_repeats)
    except (json.JSONDecodeError, RecursionError) as error:
        raise ConfigError(f"The {title} is not JSON: {error}.") from error


def _marking_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        found[key] = _GIVEN_TWICE if key in found and found[key] != value else value
    return found


def _project_of(file: Path) -> Path | None:
    """The project whose editor keeps this file. One in the home folder serves every project."""
    project = file.parent.parent
    return project if file.parent.name in _EDITORS_FOLDERS and project != Path.home() else None


def _at(document: Any, *keys: str) -> Any:
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document


def _entries(document: Any, workspace: Path) -> dict[str, Any] | None:
    places = [
        ("mcp", "servers"),  # VS Code's settings.json
        ("servers",),
        ("mcpServers",),
        ("projects", str(workspace), "mcpServers"),  # Claude Code's ~/.claude.json
    ]
    found = [each for place in places if isinstance(each := _at(document, *place), dict)]
    if found:
        entries = {name: entry for each in found for name, entry in each.items()}
        return {name: entry for name, entry in entries.items() if not _is_comment(name, entry)}
    if not isinstance(document, dict) or "mcpServers" in document:
        return None
    # A plugin's file has its servers at the top.
    bare = {name: entry for name, entry in document.items() if isinstance(entry, dict)}
    return bare if any(each.keys() & {"command", *_URL_KEYS} for each in bare.values()) else None


def _is_comment(name: str, entry: Any) -> bool:
    return name.startswith(("//", "_", "$", "#")) and not isinstance(entry, dict)


def _defaults_of_inputs(document: Any) -> dict[str, str]:
    inputs = _at(document, "inputs") or _at(document, "mcp", "inputs")
    return {
        str(_at(each, "id")): default
        for each in (inputs if isinstance(inputs, list) else ())
        if isinstance(default := _at(each, "default"), str)
    }


def _scalar(value: Any) -> Any:
    if value is _GIVEN_TWICE:
        raise ValueError("it is given twice. Remove one")
    return json.dumps(value) if isinstance(value, bool) else value


def _expanded(text: str, info: ValidationInfo) -> str:
    assert isinstance(info.context, Variables)
    return info.context.expand(text)


def _in_seconds(timeout: float) -> float:
    return timeout / 1000 if timeout > _MOST_SECONDS else timeout


def _tool_names(value: Any) -> Any:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _without_nulls(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {key: each for key, each in value.items() if each is not None}


_Text = Annotated[str, BeforeValidator(_scalar), AfterValidator(_expanded)]
_Texts = Annotated[dict[_Text, _Text], BeforeValidator(_without_nulls)]
_Seconds = Annotated[float, AfterValidator(_in_seconds)]
_Names = Annotated[list[_Text], BeforeValidator(_tool_names)]


class _Entry(BaseModel, coerce_numbers_to_str=True, hide_input_in_errors=True):
    """One server in an MCP file. Other keys are ignored, since other programs add their own."""

    type: str = "stdio"
    command: _Text | None = None
    args: list[_Text] = []
    env: _Texts = {}
    env_file: _Text | None = Field(None, alias="envFile")
    cwd: _Text | None = None
    url: _Text | None = Field(None, validation_alias=AliasChoices(*_URL_KEYS))
    headers: _Texts = {}
    include_tools: _Names | None = Field(
        None, validation_alias=AliasChoices("includeTools", "enabledTools", "tools")
    )
    exclude_tools: _Names = Field(
        [], validation_alias=AliasChoices("excludeTools", "disabledTools")
    )
    timeout: _Seconds | None = None
    start_timeout: _Seconds = Field(McpServer.start_timeout, alias="startTimeout")
    trust_hints: bool = Field(False, alias="trustHints")

    @field_validator("*", mode="before")
    @classmethod
    def _given_once(cls, value: Any) -> Any:
        return _scalar(value) if value is _GIVEN_TWICE else value


class _Switch(BaseModel):
    """The two keys with which an MCP file can switch a server off."""

    disabled: bool = False
    enabled: bool = True


def _server(name: str, given: Any, variables: Variables, cwd: Path | None) -> McpServer | None:
    this = f'The server "{name}"'
    if given is _GIVEN_TWICE:
        raise ValueError(f"{this} is given twice. Rename or remove one.")
    if not isinstance(given, dict):
        raise ValueError(f'{this} must be an object with a "command" or a "url".')
    given = _without_nulls(given)
    if _describes_tools(given.get("tools")):
        del given["tools"]
    try:
        switch = _Switch.model_validate(given)
        if switch.disabled or not switch.enabled:
            return None
        entry = _Entry.model_validate(given, context=variables)
    except ValidationError as error:
        problems = explain(error).replace("Value error, ", "")
        raise ValueError(f"{this} is wrong at {problems}.") from error
    kind = re.sub(r"[-_\s]", "", entry.type.lower())
    if kind not in _TYPES:
        raise ValueError(f'{this} has the type "{entry.type}". Use "stdio", "http" or "sse".')
    if entry.env_file:
        file = variables.workspace / os.path.expanduser(entry.env_file)
        entry.env = _variables_in(file, f'envFile {file} of "{name}"', variables) | entry.env
    if entry.command and not entry.args:
        entry.command, *entry.args = _words(entry.command)
    # As in "Bearer ${TOKEN:-}", or a token that was pasted with its line's end.
    entry.headers = {header: value.strip() for header, value in entry.headers.items()}
    if cwd:
        entry.cwd = str(cwd / os.path.expanduser(entry.cwd or ""))
    return McpServer(name, sse=kind == "sse", **entry.model_dump(exclude={"type", "env_file"}))


def _describes_tools(tools: Any) -> bool:
    """Whether "tools" holds notes on the server's tools, as in some files, and not a choice."""
    if isinstance(tools, list):
        return any(isinstance(each, dict) for each in tools)
    return isinstance(tools, dict | bool)


def _words(command: str) -> list[str]:
    """Cursor takes a whole line as the command. A path with a space in it stays in one piece."""
    with suppress(ValueError):
        if (words := shlex.split(command)) and shutil.which(words[0]):
            return words
    return [command]


def _variables_in(file: Path, title: str, variables: Variables) -> dict[str, str]:
    from dotenv import dotenv_values

    found: dict[str, str] = {}
    written = dotenv_values(stream=io.StringIO(_text_of(file, title)), interpolate=False)
    for name, value in _without_nulls(written).items():
        try:
            found[name] = replace(variables, environment={**os.environ, **found}).expand(value)
        except ValueError as error:
            raise ValueError(f"The {title} is wrong at {name}: {error}.") from error
    return found
