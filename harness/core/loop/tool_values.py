"""Turning what a tool returns into text, pictures and files for the model, whole or not at all."""

from __future__ import annotations

import dataclasses
import re
from collections import UserString
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from pydantic_core import to_json, to_jsonable_python

from harness.core.errors import ToolError
from harness.core.files import File
from harness.core.messages import Image
from harness.core.records import MAX_NESTING, plain
from harness.core.tools import EndTurn, ToolResult

MAX_ITEMS = 1_000_000
"""The most items that are taken from the iterators of one value, since one may never end."""

_ELLIPSIS = re.compile(r"\.\.\.|…")


class _Pairs(list[tuple[Any, Any]]):
    """Keys and values. They are sent as an object, or as pairs if a key comes twice."""


class Content(NamedTuple):
    """What a result is made of."""

    text: str
    images: tuple[Image, ...] = ()
    details: dict[str, Any] | None = None
    ends_turn: bool = False
    files: tuple[File, ...] = ()


class ValueReader:
    """Reads one tool's value. Iterators run the tool's code, so reading can block and fail.

    `timed_out` says when nobody waits for the value any more.
    """

    def __init__(self, timed_out: Callable[[], bool]) -> None:
        self._timed_out = timed_out
        self._items = 0
        self._images: list[Image] = []
        self._files: list[File] = []

    def read(self, value: Any) -> Content:
        """Text stays as it is, pictures and files are set apart, and the rest becomes JSON."""
        if isinstance(value, EndTurn):
            return self.read(value.value)._replace(ends_turn=True)
        if isinstance(value, ToolResult):
            return self.read(value.value)._replace(details=plain(value.details) or None)
        return Content(self._text(value), tuple(self._images), files=tuple(self._files))

    async def collect(self, items: AsyncIterator[Any]) -> list[Any]:
        return [self._counted(item) async for item in items]

    def _text(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        if value is None:
            return "Done."
        if isinstance(value, Image):
            self._images.append(value)
            return ""
        if isinstance(value, File):
            self._files.append(value)
            return ""
        if isinstance(value, Iterator):
            value = list(map(self._counted, value))
        if isinstance(value, list | tuple) and any(isinstance(x, Image | File) for x in value):
            return "\n".join(filter(None, map(self._text, value)))
        return to_json(self._as_json(value, 0)).decode()

    def _as_json(self, value: Any, depth: int) -> Any:
        def inner(part: Any) -> Any:
            return self._as_json(part, depth + 1)

        if value is None or isinstance(value, str | int | float):
            return value
        if depth > MAX_NESTING:
            raise _unsendable(f"it holds itself, or nests over {MAX_NESTING} levels deep")
        if isinstance(value, Image):
            self._images.append(value)
            return f"(picture {len(self._images)})"
        if isinstance(value, File):
            self._files.append(value)
            return f"(file {value.name})"
        if isinstance(value, Mapping):
            value = _Pairs(getattr(value, "multi_items", value.items)())  # As in a URL's query.
        if isinstance(value, _Pairs):
            pairs = [(_as_key(inner(key)), inner(each)) for key, each in value]
            return dict(pairs) if len({str(key) for key, _ in pairs}) == len(pairs) else pairs
        if isinstance(value, list | tuple | set | frozenset):
            return list(map(inner, value))
        if isinstance(value, Iterator):
            return [inner(self._counted(each)) for each in value]
        if type(value).__name__ in ("NAType", "NaTType"):  # What pandas has for a missing value.
            return None
        if isinstance(value, bytes):
            return value.decode(errors="backslashreplace")
        if dataclasses.is_dataclass(value) and not hasattr(value, "__pydantic_serializer__"):
            return {f.name: inner(getattr(value, f.name)) for f in dataclasses.fields(value)}
        try:
            return to_jsonable_python(value, fallback=lambda part: inner(_contents_of(part)))
        except ValueError as error:
            raise _unsendable(f"{error!s:.200}") from error

    def _counted(self, item: Any) -> Any:
        # Long text counts as several items, so that the limit bounds memory too.
        self._items += 1 + (len(item) // 100 if isinstance(item, str | bytes) else 0)
        if self._items > MAX_ITEMS or self._timed_out():
            raise _unsendable(f"its iterator gave more than the limit of {MAX_ITEMS:,} items")
        return item


def _contents_of(value: Any) -> Any:
    """All that an object holds, for one that JSON has no form for.

    Tables and arrays print only their corners, so they are known by their methods and never
    printed. That needs none of their libraries imported.
    """
    dtype = getattr(value, "dtype", None)
    if hasattr(value, "iloc"):  # pandas. This form keeps the index, and repeated labels.
        return (value.to_frame() if value.ndim == 1 else value).to_dict("split")
    if names := getattr(dtype, "names", None):  # A structured array, or one of its records.
        return list(value) if value.ndim else {name: value[name] for name in names}
    if getattr(dtype, "kind", None) in ("m", "M"):
        return value.astype(str).tolist()  # numpy would give times as bare counts of nanoseconds.
    if hasattr(value, "get_payload"):
        return _contents_of_email(value)
    if hasattr(value, "tag") and hasattr(value, "attrib"):
        from xml.etree.ElementTree import tostring

        return tostring(value, encoding="unicode")
    if hasattr(value, "_asdict") and hasattr(value, "_fields"):  # A row of SQLAlchemy's.
        return _Pairs(zip(value._fields, value, strict=True))
    for method in ("to_dicts", "to_pylist", "tolist", "_asdict"):  # Polars, Arrow, numpy, rows.
        if hasattr(value, method):
            return getattr(value, method)()
    if callable(getattr(value, "keys", None)) and hasattr(value, "__getitem__"):
        keys = list(value.keys())
        if isinstance(value, Sequence):  # A row, which by name gives only the first such column.
            return _Pairs(zip(keys, value, strict=True))
        return _Pairs(value.items()) if hasattr(value, "items") else dict(value)
    return _text_or_items(value)


def _contents_of_email(message: Any) -> Any:
    headers = _Pairs((name, str(value)) for name, value in message.items())
    if message.is_multipart():
        return {"headers": headers, "parts": message.get_payload()}
    if not (body := message.get_payload(decode=True)):  # As for the headers of an HTTP response.
        return headers
    charset = message.get_content_charset("utf-8")
    return {"headers": headers, "body": body.decode(charset, "backslashreplace")}


def _text_or_items(value: Any) -> Any:
    """The text that an object gives itself, unless there are signs that it leaves a part out."""
    if isinstance(value, BaseException | UserString):
        return str(value)
    prints_itself = any("__str__" in vars(each) for each in type(value).__mro__[:-1])
    if isinstance(value, Iterable):
        return _items_unless_printed(value) if prints_itself else iter(value)
    text = str(value) if prints_itself and not hasattr(value, "shape") else repr(value)
    if (text.startswith("<") and not prints_itself) or _is_shortened(text, value):
        raise _unsendable(f"an object of type {type(value).__name__} has no JSON form")
    return text


def _items_unless_printed(value: Iterable[Any]) -> Any:
    if hasattr(value, "shape") or _is_shortened(text := str(value), value):
        return iter(value)
    items = iter(value)  # Only once: a second pass might find it used up.
    first = list(islice(items, len(text) + 1))
    is_whole = len(first) <= len(text) and all(str(item) in text for item in first)
    return text if is_whole else chain(first, items)


def _is_shortened(text: str, value: Any) -> bool:
    """Whether the text has an ellipsis that is not simply part of a string that the value holds."""
    for held in getattr(value, "__dict__", {}).values():
        if isinstance(held, str) and _ELLIPSIS.search(held):
            text = text.replace(held, "")
    return bool(_ELLIPSIS.search(text))


def _as_key(key: Any) -> Any:
    return to_json(key).decode() if isinstance(key, list | dict) else key


def _unsendable(cause: str) -> ToolError:
    # The tool did its work, so the model must not take this for a reason to repeat it.
    return ToolError(f"the tool ran, but its value can't be sent: {cause}.")
