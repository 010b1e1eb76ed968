"""What a setting may hold: a pydantic schema, and the same in words.

The schemas are plain data, and only pydantic's core is loaded to check one. The whole of pydantic
would hold up the chat's first prompt for everyone who has a config file.
"""

from __future__ import annotations

import json
from functools import cached_property
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pydantic_core import CoreSchema, SchemaValidator


class ValueRule:
    """A schema, and the words that follow "must be" when a value breaks it.

    Pydantic's own messages are not shown: they repeat the value, which may be a key.
    """

    def __init__(self, words: str, schema: CoreSchema) -> None:
        self.words, self.schema = words, schema

    def allows(self, value: object) -> bool:
        return self._validator.isinstance_python(value, strict=True)

    def parse(self, text: str) -> Any:
        """The value that a flag's or variable's text means. Raises ValueError with `words`."""
        try:
            return self._validator.validate_python(text)
        except ValueError:
            raise ValueError(self.words) from None

    @property
    def words_for_toml(self) -> str:
        """The same, with a warning against the usual mistake in a file."""
        is_bare = self.schema["type"] in ("int", "float", "bool")
        return f"{self.words}, with no quotes" if is_bare else self.words

    @cached_property
    def _validator(self) -> SchemaValidator:
        from pydantic_core import SchemaValidator

        return SchemaValidator(self.schema)


def one_of(*choices: str) -> ValueRule:
    """One of these words, in any letter case."""
    words = " or ".join(f'"{each}"' for each in choices)
    lowered: CoreSchema = {"type": "str", "to_lower": True}
    listed: CoreSchema = {"type": "literal", "expected": list(choices)}
    return ValueRule(words, {"type": "chain", "steps": [lowered, listed]})


def _as_json(table: dict[str, Any]) -> str:
    try:
        return json.dumps(table, allow_nan=False)
    except (TypeError, RecursionError) as error:
        raise ValueError(error) from None


TEXT = ValueRule("text in quotes", {"type": "str", "strip_whitespace": True, "min_length": 1})
COUNT = ValueRule("a whole number above 0", {"type": "int", "gt": 0})
COUNT_OR_OFF = ValueRule(
    "a whole number above 0, or false",
    {"type": "union", "choices": [COUNT.schema, {"type": "literal", "expected": [False]}]},
)
PORT = ValueRule("a whole number up to 65535", {"type": "int", "ge": 0, "le": 65535})
WINDOW_SIZE = ValueRule("a whole number, 256 or more", {"type": "int", "ge": 256})
AMOUNT = ValueRule("a number above 0", {"type": "float", "gt": 0, "allow_inf_nan": False})
ZERO_OR_MORE = ValueRule("0 or more", {"type": "float", "ge": 0, "allow_inf_nan": False})
SWITCH = ValueRule("true or false", {"type": "bool"})
TABLE = ValueRule("a table", {"type": "dict"})
JSON_TABLE = ValueRule(
    "a table of JSON values",
    {
        "type": "function-after",
        "schema": TABLE.schema,
        "function": {"type": "no-info", "function": _as_json},
    },
)
VARIABLE = ValueRule(
    'the name of an environment variable in capitals, such as "WORK_API_KEY", and not the key',
    {"type": "str", "pattern": "^[A-Z_][A-Z0-9_]*$"},
)
NAMES = ValueRule(
    'a list of names in quotes, such as ["pytest", "ruff"]',
    {"type": "list", "items_schema": TEXT.schema},
)
COMMANDS = ValueRule(
    'a command in quotes, such as "pytest -q", or a list of them',
    {"type": "union", "choices": [TEXT.schema, NAMES.schema]},
)
