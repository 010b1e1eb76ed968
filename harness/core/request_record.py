"""How a view is written down, so that the record grows with the session and not with its square.

A view is a list of parts:

- `(start, stop)`: that range of the transcript, with results in call order;
- a digest: a blob with a message that a middleware added, or the fields that it changed in one;
- `(request, start, stop)`: that run of an earlier request's parts, which have no runs in them
  once expanded. Used only for views in many pieces, such as those with many cleared results.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter

from .errors import SessionCorruptError
from .messages import Message
from .records import digest
from .requests import Part, Request
from .transcript import Transcript
from .views import View

T = TypeVar("T")

_FEW_PARTS = 8
_MOST_ADDED = 20_000


def describe(
    view: View, transcript: Transcript, requests: Sequence[Request]
) -> tuple[tuple[Part, ...], dict[str, Any]]:
    """The parts of a view that follows `requests`, and the blobs that they name."""
    ordered = transcript.in_call_order()
    parts: list[Part] = []
    blobs: dict[str, Any] = {}
    stop = -1
    for message in view.messages[: len(view.messages) - view.untouched]:
        if 0 <= stop < len(ordered) and ordered[stop] is message:
            stop += 1
            parts[-1] = (cast(int, parts[-1][0]), stop)
        elif (index := _index(message, transcript, ordered)) is not None:
            parts.append((index, stop := index + 1))
        else:
            name, blobs[name] = _blob(message, view.authors.get(id(message)), transcript)
            parts.append(name)
            stop = -1
    if view.untouched:
        parts.append((len(ordered) - view.untouched, len(ordered)))
    if len(parts) > _FEW_PARTS:
        with suppress(ValueError):  # A damaged record of the last request needn't stop this one.
            parts = _as_runs(parts, requests, _longest_view(transcript))
    return tuple(parts), blobs


def restore(
    k: int, requests: Sequence[Request], transcript: Transcript, blobs: Mapping[str, Any]
) -> list[tuple[Message, str | None]]:
    """The messages of request `k`, each with the middleware that wrote it, if any did."""
    k = range(len(requests))[k]
    ordered, most = transcript.in_call_order(), _longest_view(transcript)
    restored: list[tuple[Message, str | None]] = []
    with reading_request(k):
        for part in _expanded(k, requests, most):
            if isinstance(part, str):
                restored.append((message_in(blobs.get(part), transcript), blobs[part].get("by")))
            else:
                room = most - len(restored)
                restored += [(each, None) for each in _slice(ordered, part[0], part[1], room)]
    return restored


def parts_of(k: int, requests: Sequence[Request], transcript: Transcript) -> list[Part]:
    """The ranges and digests of request `k`. Raises ValueError if its record is damaged."""
    return _expanded(k, requests, _longest_view(transcript))


@contextmanager
def reading_request(k: int) -> Iterator[None]:
    """Turns the ValueError of a damaged record into an error for the user."""
    try:
        yield
    except ValueError as error:
        raise SessionCorruptError(
            f"The record of request {k} is damaged: {error}. The transcript can still be used. "
            "To check the whole session: harness sessions check ID"
        ) from error


def message_in(blob: Any, transcript: Sequence[Message]) -> Message:
    """Raises ValueError if the blob holds none."""
    try:
        data = blob["message"]
        if original := at_position(data.get("position"), transcript):
            data = {k: v for k, v in (original.to_json() | data).items() if v is not None}
        return _messages().validate_python(data)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise ValueError("a request was sent something that is not a message") from error


def at_position(position: int | None, transcript: Sequence[Message]) -> Message | None:
    if position is not None and 0 <= position < len(transcript):
        return transcript[position]
    return None


def _index(message: Message, transcript: Transcript, ordered: Sequence[Message]) -> int | None:
    """Where an unchanged message stands in call order: at its position, or among its siblings."""
    original = at_position(message.position, transcript)
    if original is None or (original is not message and original != message):
        return None
    index = cast(int, message.position)
    if ordered[index] is not original:
        while ordered[index].role == "tool":
            index -= 1
        index = ordered.index(original, index)
    return index


def _blob(message: Message, author: str | None, transcript: Transcript) -> tuple[str, Any]:
    def write(message: Message) -> tuple[str, Any]:
        data = message.to_json()
        if original := at_position(message.position, transcript):
            before = original.to_json()
            changed = {
                key: data.get(key) for key in before | data if data.get(key) != before.get(key)
            }
            data = changed | {"position": message.position}
        blob = {"by": author, "message": data}
        return digest(blob), blob

    return message.memo(("blob", author), write)


def _as_runs(parts: list[Part], requests: Sequence[Request], most: int) -> list[Part]:
    """The parts, with those that the last turn request had too given as runs of its parts."""
    k = next((k for k in reversed(range(len(requests))) if requests[k].purpose == "turn"), None)
    if k is None:
        return parts
    earlier = {part: index for index, part in enumerate(_expanded(k, requests, most))}
    runs: list[Part] = []
    start = stop = -1
    for part in parts:
        index = earlier.get(part)
        if index is None:
            runs.append(part)
            stop = -1
        elif index == stop:
            runs[-1] = (k, start, stop := stop + 1)
        else:
            runs.append((k, start := index, stop := index + 1))
    return runs


def _expanded(k: int, requests: Sequence[Request], most: int) -> list[Part]:
    """The parts of request `k` with its runs written out."""
    chain, parts = [k], cast(list[Part] | None, requests[k].forget("parts"))
    while parts is None:
        base = next((p[0] for p in requests[chain[-1]].view if _is_run(p)), None)
        if base is None:
            parts = list(requests[chain[-1]].view)
        elif 0 <= cast(int, base) < chain[-1]:
            chain.append(cast(int, base))
            # The memo moves along the chain: one on each request would take quadratic memory.
            parts = requests[chain[-1]].forget("parts")
        else:
            raise ValueError(f"request {chain[-1]} refers to one that is not before it")
    for index in reversed(chain[:-1]):
        earlier, parts = parts, []
        for part in cast(Sequence[Any], requests[index].view):
            room = most - len(parts)
            parts += _slice(earlier, part[1], part[2], room) if _is_run(part) else [part]
    return requests[k].memo("parts", lambda _: parts)


def _longest_view(transcript: Transcript) -> int:
    """Runs of runs can double with each request, so a small record could fill any memory."""
    return 2 * len(transcript) + _MOST_ADDED


def _slice(items: Sequence[T], start: int, stop: int, room: int) -> Sequence[T]:
    if not 0 <= start <= stop <= len(items):
        raise ValueError("its view refers to messages that are not there")
    if stop - start > room:
        raise ValueError("its view is longer than this session can have had")
    return items[start:stop]


def _is_run(part: Part) -> bool:
    return isinstance(part, tuple) and len(part) == 3


@cache
def _messages() -> TypeAdapter[Message]:
    return TypeAdapter(Message)
