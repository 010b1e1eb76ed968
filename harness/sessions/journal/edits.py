"""The part of a snapshot that changes freely, and its changes as a list of edits."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from pydantic_core import to_json

from harness.core.snapshot import RunSnapshot

from .differences import list_differences, text_differences

Edit = list[Any]
"""`["set", path, value]`, `["append", path, items]`, `["remove", path]` or
`["splice", path, start, stop, text or items]`."""

_Path = list[str | int]

MIN_SAVING = 1024
"""Text or a list is written whole unless editing it saves this many bytes. So a small value stays
easy to read in the file, and leaves its session at format version 1."""


def edited_part(snapshot: RunSnapshot) -> dict[str, Any]:
    """The fields that can change freely. The others only grow."""
    return {
        "calls": {id: state.to_json() for id, state in snapshot.calls.items()},
        "middleware_state": snapshot.middleware_state,
        "metadata": snapshot.metadata,
        "parent": snapshot.parent,
        **(snapshot.model_extra or {}),
    }


def edits_between(old: dict[str, Any], new: dict[str, Any], *at: str | int) -> Iterator[Edit]:
    staying = _staying_keys(old, new)
    for key in old:
        if key not in staying:
            yield ["remove", [*at, key]]
    for key, value in new.items():
        if key not in staying:
            yield ["set", [*at, key], value]
        elif not _same(old[key], value):
            yield from _edits_to(old[key], value, [*at, key])


def apply_edit(data: Any, edit: Edit) -> None:
    action, path = edit[0], edit[1]
    for parent in path[:-1]:
        data = data[parent]
    key = path[-1]
    if action == "set":
        data[key] = edit[2]
    elif action == "append":
        data[key].extend(edit[2])
    elif action == "remove":
        del data[key]
    elif action == "splice":
        _splice(data, key, *edit[2:])
    else:
        raise ValueError(f"{action!r} is not an edit")


def _splice(data: Any, key: str | int, start: int, stop: int, inserted: Any) -> None:
    value = data[key]
    if type(value) is not type(inserted) or not 0 <= start <= stop <= len(value):
        raise ValueError(f"{key!r} has no range {start} to {stop} that can take this splice")
    if isinstance(value, list):
        value[start:stop] = inserted
    elif start == len(value):
        data[key] = None  # Text that nothing else refers to grows in place, and is not copied.
        value += inserted
    else:
        value = value[:start] + inserted + value[stop:]
    data[key] = value


def _edits_to(before: Any, value: Any, path: _Path) -> list[Edit]:
    """The edits that turn a value into another that differs from it."""
    whole: list[Edit] = [["set", path, value]]
    if not before or type(before) is not type(value):
        return whole
    if isinstance(value, dict):
        return [*edits_between(before, value, *path)]
    if isinstance(value, list) and _same(value[: len(before)], before):
        return [["append", path, value[len(before) :]]]
    if not isinstance(value, (str, list)) or (size := len(to_json(value))) < MIN_SAVING:
        return whole
    edits = [*(_text_edits if isinstance(value, str) else _list_edits)(before, value, path)]
    return edits if len(to_json(edits)) + MIN_SAVING <= size else whole


def _text_edits(before: str, text: Any, path: _Path) -> Iterator[Edit]:
    for old_start, old_stop, start, stop in text_differences(before, text):
        yield ["splice", path, start, start + old_stop - old_start, text[start:stop]]


def _list_edits(before: list[Any], items: Any, path: _Path) -> Iterator[Edit]:
    old, new = [*map(to_json, before)], [*map(to_json, items)]
    for old_start, old_stop, start, stop in list_differences(old, new):
        # Items that stand where others stood are most often those same items, edited.
        for was, index in zip(range(old_start, old_stop), range(start, stop), strict=False):
            if old[was] != new[index]:
                yield from _edits_to(before[was], items[index], [*path, index])
        if (old_end := start + old_stop - old_start) != stop:
            yield ["splice", path, min(old_end, stop), old_end, items[old_end:stop]]


def _staying_keys(old: dict[str, Any], new: dict[str, Any]) -> set[str]:
    """Edits leave old keys where they are, and put new ones last. So a key that has moved, or
    that follows a new one, is removed and set again."""
    remaining = iter(old)
    return set(takewhile(lambda key: key in remaining, new))


def _same(one: Any, other: Any) -> bool:
    """Compared as JSON, because Python takes 1, 1.0 and True to be equal."""
    return to_json(one) == to_json(other)
