"""Making one schema of several. The result may take more than they do, and never takes less."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

Schema = dict[str, Any]


def both(first: Schema, second: Schema) -> Schema:
    """One schema with the properties of both. Where they differ otherwise, the second holds."""
    merged = first | second
    if "properties" in first and "properties" in second:
        merged["properties"] = first["properties"] | {
            name: both(first["properties"].get(name, {}), each)
            for name, each in second["properties"].items()
        }
    if "required" in first and "required" in second:
        merged["required"] = list(dict.fromkeys([*first["required"], *second["required"]]))
    return merged


def with_alternatives(shared: Schema, branches: Sequence[Schema]) -> Schema:
    """An object that takes the properties of any branch, and needs what all of them need."""
    forms: dict[str, list[Schema]] = {}
    for branch in branches:
        for name, each in branch.get("properties", {}).items():
            if not shared.get("properties", {}).get(name):  # A branch can only narrow these.
                forms.setdefault(name, []).append(each)
    required = [branch.get("required", ()) for branch in branches]
    merged = {
        "properties": {name: any_of(each) for name, each in forms.items()},
        "required": [name for name in required[0] if all(name in each for each in required)],
    }
    return both({key: value for key, value in merged.items() if value}, shared)


def forms_in_words(branches: Iterable[Schema]) -> str:
    """What `with_alternatives` leaves unsaid: which properties go together."""
    forms = "; ".join(filter(None, dict.fromkeys(map(_form, branches))))
    return f"Give one of these sets: {forms}." if forms else ""


def _form(branch: Schema) -> str:
    """A branch's properties, such as `kind="circle", radius, colour (optional)`."""
    properties, required = branch.get("properties", {}), branch.get("required", ())
    names = []
    for name in dict.fromkeys([*properties, *required]):
        each = properties.get(name, {})
        values = [each["const"]] if "const" in each else each.get("enum", ())
        fixed = f"={as_text(values[0])}" if len(values) == 1 else ""
        names.append(f"{name}{fixed}{'' if name in required else ' (optional)'}")
    return ", ".join(names)


def any_of(schemas: Iterable[Schema]) -> Schema:
    distinct = list({as_text(schema): schema for schema in schemas}.values())
    return {"anyOf": distinct} if len(distinct) > 1 else dict(*distinct)


def described(schema: Schema, *words: str, rules: Mapping[str, Any] | None = None) -> Schema:
    """The schema with more in its description: words, and keywords that it can't have itself."""
    parts = [schema.get("description"), *words, as_text(rules) if rules else ""]
    return schema | {"description": text} if (text := " ".join(filter(None, parts))) else schema


def types_of(schema: Schema) -> list[str]:
    kind = schema.get("type") or []
    return [kind] if isinstance(kind, str) else list(kind)


def as_text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
