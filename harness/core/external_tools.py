"""External tools that a caller brings for one turn, such as those of a page in a browser."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from .errors import ConfigError, listed
from .records import plain
from .requests import ToolSpec
from .snapshot import RunSnapshot
from .tools import Tool, Verdict

MAX_EXTERNAL_TOOLS = 512

_KEY = "harness.external_tools"


def checked_specs(specs: Iterable[ToolSpec]) -> list[ToolSpec]:
    if len(specs := listed("external_tools", specs)) > MAX_EXTERNAL_TOOLS:
        raise ConfigError(f"A turn may bring {MAX_EXTERNAL_TOOLS} external tools. Send fewer.")
    for spec in specs:
        if not isinstance(spec, ToolSpec):
            raise ConfigError(f"{spec!r:.80} is no ToolSpec(name, description, parameters).")
        if (
            not isinstance(spec.parameters, dict)
            or spec.parameters.get("type", "object") != "object"
        ):
            raise ConfigError(
                f'The schema of the tool "{spec.name:.80}" must have "type": "object".'
            )
    return [ToolSpec(*plain([each.name, each.description, each.parameters])) for each in specs]


def metadata_for(specs: Sequence[ToolSpec], snapshot: RunSnapshot) -> dict[str, Any]:
    """What to store with a new turn, so that any process can resume it with the same tools."""
    stored = [[each.name, each.description, each.parameters] for each in specs]
    return {_KEY: stored} if stored or _KEY in snapshot.metadata else {}


def stored_specs(snapshot: RunSnapshot) -> list[ToolSpec]:
    """Those that the last turn began with."""
    try:
        return checked_specs([ToolSpec(*each) for each in snapshot.metadata.get(_KEY, ())])
    except TypeError as error:
        raise ConfigError(f'The metadata "{_KEY}" was changed. Send a new message.') from error


def tools_beside(own: Sequence[Tool], specs: Iterable[ToolSpec]) -> list[Tool]:
    """The tools to add to a Runner's own. An external one of its own keeps its name."""
    has_already = {each.name for each in own if each.external}
    tools = [_external(spec) for spec in specs if spec.name not in has_already]
    taken = {each.name for each in own}
    for each in tools:
        if each.name in taken:
            raise ConfigError(f'Two tools are named "{each.name}". Rename the external one.')
        taken.add(each.name)
    return tools


def _external(spec: ToolSpec) -> Tool:
    return Tool(
        spec.name,
        spec.description,
        {"type": "object", "properties": {}} | spec.parameters,
        function=lambda **arguments: None,
        # The schema is only passed on: one from a stranger could hold a pattern that never ends.
        validate=lambda call: call.parse(),
        guard=lambda call, ctx: Verdict("allow"),
        external=True,
    )
