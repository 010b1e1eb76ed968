"""A request's tools as its provider takes them, since one that it refuses fails every request.

What a form can't say is put into words in a description. A call's arguments are always checked
against the original, so a looser form lets nothing through.
"""

from __future__ import annotations

import re
from functools import partial, reduce
from typing import Any
from urllib.parse import unquote

from harness.core.model import Prompt
from harness.core.requests import ToolSpec
from harness.models.quirks import quirks_of

from .merging import (
    Schema,
    any_of,
    as_text,
    both,
    described,
    forms_in_words,
    types_of,
    with_alternatives,
)
from .plain import plain_schema

MAX_INLINED_NODES = 5000
"""A schema this large has no more references written out. Each may multiply its size."""
MAX_INLINED_DEPTH = 32

_DEFINITIONS = ("$defs", "definitions")
_HOLD_ONE = {"items", "additionalProperties", "contains", "propertyNames", "not"}
_HOLD_ONE |= {"if", "then", "else", "unevaluatedItems", "unevaluatedProperties"}
_HOLD_A_LIST = {"allOf", "anyOf", "oneOf", "prefixItems"}
_HOLD_BY_NAME = {"properties", "patternProperties", "dependentSchemas", *_DEFINITIONS}
_VALUE_TYPES: dict[str, Any] = {
    **dict.fromkeys(_HOLD_ONE, dict | bool),
    **dict.fromkeys([*_HOLD_A_LIST, "required", "enum"], list),
    **dict.fromkeys(_HOLD_BY_NAME, dict),
    **dict.fromkeys(["$ref", "description", "pattern"], str),
    "type": str | list,
    "maxItems": int,
}
_NOT_AT_THE_ROOT = ("not", "enum", "const", "if", "then", "else")
_SCALARS = ("string", "number", "integer", "boolean", "null")
_SIMPLE_NAME = re.compile(r"[a-zA-Z0-9_.-]{1,64}")
_UNICODE_CLASS = re.compile(r"\\[pP]\{")


def sent_tools(prompt: Prompt) -> list[ToolSpec]:
    """The prompt's tools as its model is told of them."""
    quirks = quirks_of(prompt.settings)
    form = "plain" if prompt.settings.get("plain_schemas") else quirks.schemas
    simple_names = quirks.simple_parameter_names or form == "plain"
    adapt = partial(_adapted, form=form, simple_names=simple_names)
    return [tool.memo(("sent", form, simple_names), adapt) for tool in prompt.tools]


def _adapted(tool: ToolSpec, *, form: str, simple_names: bool) -> ToolSpec:
    rewriter = _Rewriter(tool.parameters, inline=form != "usual")
    root, notes = rewriter.flattened(rewriter.rewritten(tool.parameters, ("#",)))
    root["type"] = "object"
    root.setdefault("properties", {})
    if simple_names:
        notes += _take_out_odd_names(root)
    if form == "plain":
        root = plain_schema(root)
        notes.append(root.pop("description", ""))
    return ToolSpec(tool.name, "\n".join(filter(None, [tool.description, *notes])), root)


def _take_out_odd_names(root: Schema) -> list[str]:
    """Remove the parameters whose names would be refused, and give them back as words."""
    properties = root["properties"]
    odd = {name: properties.pop(name) for name in [*properties] if not _SIMPLE_NAME.fullmatch(name)}
    if not odd:
        return []
    required = root.get("required", [])
    root["required"] = [name for name in required if name not in odd]
    root.pop("additionalProperties", None)
    needed = [f"Always give {name}." for name in required if name in odd]
    return [f"It also takes these arguments: {as_text(odd)}.", *needed]


class _Rewriter:
    """Copies one tool's schema without what most providers refuse."""

    def __init__(self, root: Schema, *, inline: bool) -> None:
        self._root, self._inline = root, inline
        self._nodes = 0

    def rewritten(self, node: Any, within: tuple[str, ...]) -> Schema:
        """A copy of the node. `within` has the keyword or the reference of each level above."""
        if not isinstance(node, dict):
            return {"not": {}} if node is False else {}
        self._nodes += 1
        schema = {
            key: self._value(key, value, (*within, key))
            for key, value in node.items()
            if isinstance(value, _VALUE_TYPES.get(key, object))
            # Providers hold every schema to the 2020-12 draft, whichever it names.
            and not (key == "$schema" or (key in _DEFINITIONS and self._inline))
        }
        if "$ref" in schema and (self._inline or not self._is_definition(schema["$ref"])):
            schema = self._written_out(schema, within)
        if _UNICODE_CLASS.search(schema.get("pattern", "")):  # OpenAI can't compile one.
            schema = described(schema, rules={"pattern": schema.pop("pattern")})
        is_array = "array" in types_of(schema) or schema.keys() & {"items", "prefixItems"}
        if is_array and not isinstance(schema.get("items"), dict):
            _give_items(schema)
        return schema

    def flattened(self, schema: Schema, within: tuple[str, ...] = ()) -> tuple[Schema, list[str]]:
        """One object with the properties of all its combinators, and what that leaves unsaid."""
        while reference := schema.get("$ref"):
            schema, within = self._written_out(schema, within), (*within, reference)
        notes: list[str] = []
        for part in schema.pop("allOf", ()):
            flat, said = self.flattened(part, within)
            flat.pop("additionalProperties", None)  # It would shut out the other parts' properties.
            schema, notes = both(flat, schema), notes + said
        for key in ("anyOf", "oneOf"):
            if branches := [self.flattened(each, within)[0] for each in schema.pop(key, ())]:
                schema = with_alternatives(schema, branches)
                notes.append(forms_in_words(branches))
        if rules := {key: schema.pop(key) for key in _NOT_AT_THE_ROOT if key in schema}:
            notes.append(f"The arguments must also meet this schema: {as_text(rules)}.")
        return schema, notes

    def _value(self, key: str, value: Any, within: tuple[str, ...]) -> Any:
        if key in _HOLD_A_LIST:
            return [self.rewritten(each, within) for each in value]
        if key in _HOLD_BY_NAME:
            return {name: self.rewritten(each, within) for name, each in value.items()}
        is_schema = key in _HOLD_ONE and isinstance(value, dict)
        return self.rewritten(value, within) if is_schema else value

    def _is_definition(self, reference: str) -> bool:
        """Other places may move, and other documents are out of a server's reach."""
        is_named = re.fullmatch(r"#/(?:\$defs|definitions)/[^/]+", reference)
        return bool(is_named) and self._target(reference) is not None

    def _target(self, reference: str) -> Any:
        def step(node: Any, name: str) -> Any:
            name = unquote(name).replace("~1", "/").replace("~0", "~")
            return node[int(name) if isinstance(node, list) else name]

        document, *path = reference.split("/")
        try:
            return reduce(step, path, self._root) if document == "#" else None
        except (LookupError, TypeError, ValueError):
            return None

    def _written_out(self, schema: Schema, within: tuple[str, ...]) -> Schema:
        reference = schema.pop("$ref")
        target = self._target(reference)
        if not isinstance(target, dict):
            return schema
        is_too_large = self._nodes > MAX_INLINED_NODES or len(within) > MAX_INLINED_DEPTH
        if reference in within or is_too_large:
            name = reference.rpartition("/")[2].strip("#") or "the arguments"
            kind = {"type": target["type"]} if "type" in target else {}
            return described(kind | schema, f"In the same form as {name}.")
        target = {key: value for key, value in target.items() if key not in _DEFINITIONS}
        return both(self.rewritten(target, (*within, reference)), schema)


def _give_items(array: Schema) -> None:
    """OpenAI refuses an array without `items`, even a tuple."""
    places = array.get("prefixItems", ())
    if array.get("items") is False:
        array.setdefault("maxItems", len(places))
    has_more = array.get("maxItems", len(places) + 1) > len(places)
    # By type alone, since a copy of each place would double with each tuple in a tuple.
    kinds = [{"type": each["type"]} for each in places if each.get("type") in _SCALARS]
    array["items"] = {} if has_more or len(kinds) < len(places) else any_of(kinds)
