"""Metadata as a tool sees it: JSON that refuses changes, since they would be lost in silence."""

from __future__ import annotations

from typing import Any, NoReturn


def _refuse(*_: object, **__: object) -> NoReturn:
    raise TypeError("ctx.metadata is read-only. Change it with ctx.update_metadata(name=value).")


class _ReadOnlyDict(dict[str, Any]):
    """A dict in every other way, so that it can be dumped. Its copies can be changed."""

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class _ReadOnlyList(list[Any]):
    """The same for a list."""

    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse
    append = clear = extend = insert = pop = remove = reverse = sort = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


def read_only(value: Any) -> Any:
    """A deep copy of a JSON value, in which nothing can be changed."""
    if isinstance(value, dict):
        return _ReadOnlyDict({key: read_only(each) for key, each in value.items()})
    return _ReadOnlyList(map(read_only, value)) if isinstance(value, list) else value
