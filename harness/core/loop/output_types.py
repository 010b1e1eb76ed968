"""Finding a turn's output type again when it is resumed, so that its validators still run."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any


def type_name(kind: Any) -> str:
    """A class as "module:name", which `type_named` finds. Any other type as it is written."""
    return f"{kind.__module__}:{kind.__qualname__}" if isinstance(kind, type) else repr(kind)


def type_named(name: str) -> type | None:
    """The class, if this process has it. A stored name never causes an import, nor any call."""
    module, _, path = name.partition(":")
    found: Any = sys.modules.get(module)
    for part in path.split("."):
        found = getattr(found, "__dict__", {}).get(part)
    return found if isinstance(found, type) else None


def has_validators(core_schema: Any) -> bool:
    """Whether pydantic runs code for the type, which a JSON Schema can't stand in for."""
    if isinstance(core_schema, list | tuple):
        return any(map(has_validators, core_schema))
    if not isinstance(core_schema, Mapping):
        return False
    kind = core_schema.get("type")
    if not isinstance(kind, str):  # Fields by name.
        return any(map(has_validators, core_schema.values()))
    if kind.startswith("function-") or core_schema.get("post_init"):
        return True
    parts = (core_schema[key] for key in core_schema.keys() - {"serialization", "metadata"})
    return bool(core_schema.get("custom_init")) or any(map(has_validators, parts))
