"""A schema in the few keywords that every server knows. The others go into its descriptions."""

from __future__ import annotations

from .merging import Schema, any_of, both, described, forms_in_words, types_of, with_alternatives

_KEPT = {"type", "description", "enum", "items", "properties", "required"}
_NOT_WORTH_WORDS = {"$id", "$comment", "title", "discriminator"}
_TYPE_NAMES = {str: "string", bool: "boolean", int: "integer", float: "number"}
_ANY_VALUE = {
    "anyOf": [
        *({"type": name} for name in ("string", "number", "boolean", "object")),
        {"type": "array", "items": {"type": "string"}},
    ]
}


def plain_schema(schema: Schema) -> Schema:
    """It has one type at each place, or else `anyOf` alone. `schema` must have no references."""
    schema = dict(schema)
    while parts := schema.pop("allOf", None):
        for part in parts:
            schema = both(part, schema)
    if "const" in schema:
        schema["enum"] = [schema.pop("const")]
    branches = schema.pop("anyOf", None) or schema.pop("oneOf", None)
    if branches and schema.keys() & {"properties", "items"}:  # Copies of them could multiply.
        schema = described(with_alternatives(schema, branches), forms_in_words(branches))
        branches = None
    if not branches and len(types := types_of(schema)) > 1:
        branches = [{"type": name} for name in dict.fromkeys(types)]
    return _alternatives(schema, branches) if branches else _of_one_type(schema)


def _of_one_type(schema: Schema) -> Schema:
    values = [value for value in schema.get("enum", ()) if value is not None]
    kind = next(iter(types_of(schema)), None) or _implied_type(schema, values)
    kept: Schema = {"type": kind} if kind else _ANY_VALUE
    if kind == "object" and "properties" in schema:
        properties = {name: plain_schema(each) for name, each in schema["properties"].items()}
        kept["properties"] = properties
        if required := [name for name in schema.get("required", ()) if name in properties]:
            kept["required"] = required
    elif kind == "array":
        kept["items"] = plain_schema(schema.get("items") or {})
    rules = {key: value for key, value in schema.items() if key not in _KEPT | _NOT_WORTH_WORDS}
    if isinstance(rules.get("additionalProperties"), bool):
        del rules["additionalProperties"]
    if values:  # Gemini takes only strings in an enum.
        is_text = kind == "string" and all(isinstance(value, str) for value in values)
        (kept if is_text else rules)["enum"] = values
    return _told(kept, schema.get("description", ""), rules)


def _alternatives(shared: Schema, branches: list[Schema]) -> Schema:
    description = shared.pop("description", "")
    kinds = [each for each in branches if each.get("type") != "null"]
    # Where null is the default, leaving the argument out says the same.
    nullable = len(kinds) < len(branches) and shared.get("default", "") is not None
    rules = {"default": shared.pop("default", None), "nullable": nullable or None}
    forms = [plain_schema(both(shared, each)) for each in kinds] or [_ANY_VALUE]
    flat = [each for form in forms for each in form.get("anyOf", [form])]
    return _told(any_of(flat), description, rules)


def _implied_type(schema: Schema, values: list[object]) -> str | None:
    if values:
        return _TYPE_NAMES.get(type(values[0]))
    return "object" if "properties" in schema else "array" if "items" in schema else None


def _told(schema: Schema, description: str, rules: Schema) -> Schema:
    if "anyOf" in schema:
        first, *others = schema["anyOf"]
        return {"anyOf": [_told(first, description, rules), *others]}
    return described(schema, description, rules={k: v for k, v in rules.items() if v is not None})
