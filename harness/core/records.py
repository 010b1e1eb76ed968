"""Frozen records and their JSON form.

Records are slotted dataclasses, not pydantic models, because a long session holds hundreds of
thousands of them. Their JSON leaves out defaults, and keeps fields that this release doesn't know.
"""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime
from functools import cache
from typing import Any, Self, TypeVar, cast

from pydantic_core import core_schema, to_json

from .errors import ConfigError

T = TypeVar("T")

# The JSON reader stops at 200 levels, and whatever is written must open again.
MAX_NESTING = 100


class _Memoised:
    """Holds derived values outside the dataclass fields, so that no copy inherits them."""

    __slots__ = ("_memo",)
    _memo: dict[Hashable, Any]

    def memo(self, key: Hashable, compute: Callable[[Self], T]) -> T:
        """`compute(self)`, worked out once for each key."""
        try:
            known = self._memo
        except AttributeError:
            known = {}
            object.__setattr__(self, "_memo", known)
        value: T | None = known.get(key)
        if value is None:
            value = known[key] = compute(self)
        return value

    def forget(self, key: Hashable) -> Any:
        """Drop a memo and return it, or None."""
        return getattr(self, "_memo", {}).pop(key, None)


@dataclass(frozen=True, slots=True)
class Record(_Memoised):
    """The base of what a session stores."""

    unknown: dict[str, Any] | None = field(default=None, kw_only=True, repr=False, hash=False)

    def to_json(self) -> dict[str, Any]:
        """Its stored form, in JSON's own types."""
        return self.json_without(None)

    def json_without(self, omitted: str | None) -> dict[str, Any]:
        data = {}
        for name, default in _defaults(cast(Any, type(self))).items():
            value = getattr(self, name)
            if value is not default and name != omitted and value != default:
                data[name] = value if type(value) is int else plain(value)
        return self.unknown | data if self.unknown else data

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> core_schema.CoreSchema:
        known = frozenset(_defaults(cast(Any, cls)))

        def set_unknown_aside(data: Any) -> Any:
            if not isinstance(data, dict) or known.issuperset(data):
                return data
            unknown = {name: data[name] for name in data if name not in known}
            return {name: data[name] for name in known.intersection(data)} | {"unknown": unknown}

        return core_schema.no_info_before_validator_function(
            set_unknown_aside,
            handler(source),
            serialization=core_schema.plain_serializer_function_ser_schema(cls.to_json),
        )


@cache
def _defaults(cls: Any) -> dict[str, Any]:
    stored = (each for each in fields(cls) if each.metadata.get("stored", True))
    return {each.name: each.default for each in stored if each.name != "unknown"}


def begins_with(longer: Any, start: Any) -> bool:
    """Whether a list or tuple of records begins with another of the same type.

    Unlike a slice, ordering copies nothing. It raises at the first records that differ.
    """
    try:
        return longer is start or bool(start <= longer)
    except TypeError:
        return False


def plain(value: Any, depth: int = 0) -> Any:
    """A deep copy made of JSON's own types, or an error that says what JSON can't hold."""
    if isinstance(value, str):
        return value if value.isascii() else well_formed(value)
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    if isinstance(value, Record):
        return value.to_json()
    if isinstance(value, datetime):
        return value.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    if depth > MAX_NESTING:
        raise ConfigError(f"Stored data may nest {MAX_NESTING} levels deep. Flatten it.")
    if isinstance(value, (list, tuple)):
        return [plain(each, depth + 1) for each in value]
    if isinstance(value, (dict, Mapping)):  # Asking the abstract class first is far slower.
        return {well_formed(str(key)): plain(each, depth + 1) for key, each in value.items()}
    raise ConfigError(
        f"{value!r:.80} can't be stored as JSON. "
        "Use text, finite numbers, booleans, None, lists and dicts."
    )


def well_formed(text: str) -> str:
    """The text with surrogate pairs joined and lone ones replaced, so that UTF-8 can hold it."""
    if text.isascii():
        return text
    try:
        text.encode()
    except UnicodeEncodeError:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text


def digest(data: Any) -> str:
    """The name under which a piece of JSON is stored once."""
    return hashlib.blake2b(to_json(data), digest_size=8).hexdigest()


def now() -> datetime:
    """The time, to the millisecond that storage keeps."""
    time = datetime.now(UTC)
    return time.replace(microsecond=time.microsecond // 1000 * 1000)
