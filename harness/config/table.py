"""The table of settings. A new setting is one row here.

The command's flags, their variables, the config file's keys and the printed resume command all come
from it. `harness --help` reads it, so it imports nothing heavy.
"""

# ruff: noqa: RUF009 (Each call of `_row` gives a field, as `field` does.)

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from .setting import NONE, Setting
from .validation import (
    AMOUNT,
    COUNT,
    JSON_TABLE,
    NAMES,
    SWITCH,
    TEXT,
    WINDOW_SIZE,
    ZERO_OR_MORE,
    one_of,
)

Cap = float | Literal["none"]


def _row(metavar: str | None, help: str, *, default: object = None, **columns: Any) -> Any:
    """A field of SettingValues. The columns are those of Setting."""
    row = {"metavar": metavar, "help": help, **columns}
    return field(default=default, repr=False, metadata=row)  # Some values are secret.


def _folder(text: str) -> str:
    if not os.path.isdir(text):
        problem = "is a file" if os.path.exists(text) else "does not exist"
        raise ValueError(f"a folder, and {text} {problem}")
    return os.path.realpath(text)


def _skill_names(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(text.lower().replace(",", " ").split())) or (NONE,)


def _request_fields(texts: Iterable[str]) -> dict[str, Any] | None:
    return dict(map(_request_field, texts)) or None


def _request_field(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not (name.strip() and equals):
        raise ValueError("FIELD=VALUE, such as --extra top_p=0.9")
    try:
        return name.strip(), json.loads(value)
    except (ValueError, RecursionError):
        if value.lstrip().startswith(("{", "[")):
            raise ValueError(f"valid JSON after {name}=. Check its quotes") from None
        return name.strip(), value


def _field_texts(extra: Mapping[str, Any]) -> list[str]:
    return [f"{name}={json.dumps(value)}" for name, value in extra.items()]


_SANDBOX = one_of("bubblewrap", "docker", NONE)
_TUNING = {"has_variable": True, "in_file": True, "for_model": True, "for_workflows": True}
_CAP = {
    "has_variable": True,
    "in_file": True,
    "remembered": True,
    "for_workflows": True,
    "is_cap": True,
}


# Settings, its subclass, has the methods. Generating them here too would slow `harness --help`.
@dataclass(frozen=True, kw_only=True, init=False, eq=False, repr=False)
class SettingValues:
    """A value for each setting. None means that it was not given."""

    model: str | None = _row(
        "NAME",
        "Such as gpt-4.1, ollama/qwen3, local/OWNER/REPO or a connection's name.",
        short_flag="-m",
        has_variable=True,
        in_file=True,
        remembered=True,
        for_workflows=True,
    )
    provider: str | None = _row("NAME", "The same as NAME/ before the model.", for_workflows=True)
    base_url: str | None = _row(
        "URL",
        "An OpenAI-compatible server.",
        has_variable=True,
        remembered=True,
        for_workflows=True,
    )
    api_key: str | None = _row(
        "KEY", "In place of the provider's key variable.", printed=False, for_workflows=True
    )
    system: str | None = _row(
        "TEXT",
        "Instructions for the model. A session keeps them until you pass others.",
        in_file=True,
        remembered=True,
        printed=False,
    )
    window: int | None = _row("N", "Send at most N earlier messages.", rule=COUNT, in_file=True)
    compact_tokens: int | None = _row(
        "N", "Summarise old messages to keep requests within N tokens.", rule=COUNT, in_file=True
    )
    context_window: int | None = _row(
        "N",
        "The model's window in tokens. Known for common models.",
        rule=WINDOW_SIZE,
        in_file=True,
        for_model=True,
        for_workflows=True,
    )
    max_steps: int | None = _row(
        "N", "Model replies allowed in a turn.", rule=COUNT, in_file=True, for_workflows=True
    )
    temperature: float | None = _row("T", "The sampling temperature.", rule=ZERO_OR_MORE, **_TUNING)
    max_output_tokens: int | None = _row(
        "N", "The most tokens in one reply.", rule=COUNT, **_TUNING
    )
    reasoning_effort: str | None = _row(
        "LEVEL", "Such as low, medium or high.", rule=TEXT, **_TUNING
    )
    timeout: float | None = _row(
        "SECONDS", "How long a reply may be silent.", rule=AMOUNT, **_TUNING
    )
    extra: Mapping[str, Any] | None = _row(
        "FIELD=VALUE",
        "One more field in each request. VALUE is JSON, or else text.",
        rule=JSON_TABLE,
        repeatable=True,
        in_file=True,
        for_model=True,
        from_text=_request_fields,
        to_texts=_field_texts,
    )
    token_cap: Cap | None = _row(
        "N|none",
        "Stop once the session has used N tokens. A session keeps it until you pass another.",
        rule=COUNT,
        **_CAP,
    )
    cost_cap: Cap | None = _row(
        "USD|none",
        "Stop once the session has cost this much. A session keeps it until you pass another.",
        rule=AMOUNT,
        **_CAP,
    )
    skills: tuple[str, ...] | None = _row(
        "A,B",
        "On from the start: files, shell, web, memory, sub-agent, ask-user or your own. The model "
        "can load most others, unless this is none.  [default: files]",
        in_file=True,
        file_rule=NAMES,
        from_text=_skill_names,
        to_texts=lambda names: [",".join(names)],
    )
    root: str | None = _row(
        "DIR", "The folder that tools work in.  [default: .]", from_text=_folder
    )
    sandbox: str | None = _row(
        "[bubblewrap|docker|none]",
        "Where shell commands run. A session keeps it until you pass none.",
        remembered=True,
        for_workflows=True,
        in_file=True,
        file_rule=_SANDBOX,
        from_text=_SANDBOX.parse,
    )
    accept_edits: bool = _row(
        None,
        "Change files unasked, except hidden ones. Deleting and commands still ask.",
        default=False,
        in_file=True,
        file_rule=SWITCH,
    )
    no_approval: bool = _row(
        None, "Ask nothing. The shell then needs --sandbox or --allow-unsafe-shell.", default=False
    )
    allow_unsafe_shell: bool = _row(
        None,
        "With --no-approval, run shell commands on this machine unasked.",
        default=False,
        for_workflows=True,
    )
    mcp: tuple[str, ...] = _row(
        "FILE",
        'Use the tools of the servers in an "mcpServers" JSON file.',
        default=(),
        repeatable=True,
        in_file=True,
        file_rule=NAMES,
        to_texts=list,
    )


SETTINGS = {each.name: Setting(each.name, **each.metadata) for each in fields(SettingValues)}
"""The rows by name, in the order of the help."""
