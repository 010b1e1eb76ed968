"""Lists and objects that a model sent as JSON text, inside a call's arguments."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic_core import from_json

from .messages import ToolCall
from .requests import Request

_Schema = Mapping[str, Any]
_MAY_HOLD_JSON = re.compile(r'"(?:\s|\\[nrt])*[\[{]')


def with_text_decoded(call: ToolCall, requests: Sequence[Request]) -> ToolCall:
    """The call, with JSON text decoded wherever its tool takes a list or object and no text.

    The schema is the one on record, so a policy, a person and the tool all get the same arguments.
    """
    if not _MAY_HOLD_JSON.search(call.arguments):
        return call
    tools = next((each.tools for each in reversed(requests) if each.purpose == "turn"), ())
    schema = next((tool.parameters for tool in tools if tool.name == call.name), {})
    with suppress(ValueError, RecursionError):
        given = from_json(call.arguments, allow_inf_nan=False)
        if (decoded := _decoded(given, [{"type": "object", **schema}], schema)) != given:
            return replace(call, arguments=json.dumps(decoded, ensure_ascii=False))
    return call


def _decoded(value: Any, schemas: Iterable[Any], root: _Schema) -> Any:
    is_json = isinstance(value, str) and value.lstrip().startswith(("[", "{"))
    if not (is_json or isinstance(value, list | dict)):
        return value
    forms = [form for schema in schemas for form in _forms(schema, root)]
    if is_json:
        types = {name for form in forms for name in _types(form)}
        if "string" not in types and types & {"array", "object"}:
            with suppress(ValueError):
                value = from_json(value, allow_inf_nan=False)
    if isinstance(value, dict):
        return {k: _decoded(v, (_of_key(f, k) for f in forms), root) for k, v in value.items()}
    if isinstance(value, list):
        return [_decoded(v, (_of_item(f, i) for f in forms), root) for i, v in enumerate(value)]
    return value


def _forms(schema: Any, root: _Schema) -> Iterator[_Schema]:
    """A schema, with those that it refers to or combines."""
    if isinstance(schema, dict):
        yield schema
        if str(schema.get("$ref")).startswith("#"):
            target: Any = root
            for step in schema["$ref"].split("/")[1:]:
                target = target.get(step) if isinstance(target, dict) else None
            yield from _forms(target, root)
        for combinator in ("anyOf", "oneOf", "allOf"):
            for branch in schema.get(combinator, ()):
                yield from _forms(branch, root)


def _types(schema: _Schema) -> list[str]:
    named = schema.get("type", [])
    return [named] if isinstance(named, str) else named


def _of_key(schema: _Schema, key: str) -> Any:
    return schema.get("properties", {}).get(key, schema.get("additionalProperties"))


def _of_item(schema: _Schema, index: int) -> Any:
    leading = schema.get("prefixItems", ())
    return leading[index] if index < len(leading) else schema.get("items")
