"""What providers refuse in a tool's schema. The sources are in harness/models/quirks.py."""

import re

from tests.support.servers.loopback import require

COMBINATORS = {"anyOf", "oneOf", "allOf"}
GEMINIS_KEYWORDS = {"type", "description", "enum", "items", "properties", "required", "anyOf"}


def subschemas(schema):
    """The schema, and each schema inside it."""
    if not isinstance(schema, dict):
        return
    yield schema
    inner = [schema.get(key) for key in ("items", "additionalProperties", "not")]
    inner += [each for key in (*COMBINATORS, "prefixItems") for each in schema.get(key, ())]
    for key in ("properties", "$defs", "definitions"):
        inner += schema.get(key, {}).values()
    for each in inner:
        yield from subschemas(each)


def check_as_openai(name, schema):
    invalid = f"Invalid schema for function '{name}':"
    require(
        schema.get("type") == "object" and not schema.keys() & {*COMBINATORS, "enum", "not"},
        f"{invalid} schema must have type 'object' and not have 'oneOf'/'anyOf'/'allOf'/'enum'/"
        "'not' at the top level.",
    )
    require("properties" in schema, f"{invalid} object schema missing properties.")
    for each in subschemas(schema):
        is_array = "array" in each.get("type", ())
        require(not is_array or "items" in each, f"{invalid} array schema missing items.")
        require(r"\p{" not in each.get("pattern", ""), f"{invalid} its pattern is not a 'regex'.")


def check_as_anthropic(schema):
    where = "tools.0.custom.input_schema"
    require(schema.get("type") == "object", f"{where}.type: Field required")
    require(
        not schema.keys() & COMBINATORS,
        f"{where}: input_schema does not support oneOf, allOf, or anyOf at the top level",
    )
    pattern = "^[a-zA-Z0-9_.-]{1,64}$"
    require(
        all(re.match(pattern, name) for name in schema.get("properties", ())),
        f"{where}.properties: Property keys should match pattern '{pattern}'",
    )


def check_as_gemini(schema):
    where = "at 'tools[0].function_declarations[0].parameters'"
    for each in subschemas(schema):
        unknown = min(each.keys() - GEMINIS_KEYWORDS, default=None)
        require(not unknown, f'Invalid JSON payload received. Unknown name "{unknown}" {where}')
        has_one_type = isinstance(each.get("type"), str) and "anyOf" not in each
        require(has_one_type or each.keys() == {"anyOf"}, f"one type, or anyOf alone, {where}")
        require(all(isinstance(v, str) for v in each.get("enum", ())), f"enum of strings {where}")
        require({*each.get("required", ())} <= {*each.get("properties", ())}, f"required {where}")
