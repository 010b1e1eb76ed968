"""The JSON that clients get for events, messages and answers. It is not the stored form."""

from __future__ import annotations

from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any, cast

from pydantic_core import from_json, to_json

from .messages import REJECTED, Message
from .records import Record, well_formed
from .requests import Request
from .snapshot import RunSnapshot
from .usage import Usage


def fields_json(event: object) -> dict[str, Any]:
    """The fields of any event, also of a class that a middleware defines."""
    names = _field_names(cast(Any, type(event))) if is_dataclass(event) else vars(event)
    return {name: _json_of(getattr(event, name)) for name in names}


def message_json(message: Message) -> dict[str, Any]:
    """Without the provider's opaque fields and the bytes of PDFs, which are large."""
    if message.kind == REJECTED:
        return {"role": message.role, "text": "", "kind": REJECTED, "position": message.position}
    data = message.json_without("opaque")
    for file in data.get("files", ()):
        del file["data"]
    return {"text": ""} | data | {"position": message.position}


def answer_json(snapshot: RunSnapshot, turn: int | None = None) -> dict[str, Any]:
    """How one turn stands: the last, unless one is named."""
    last = len(snapshot.turns) - 1 if snapshot.turns else None
    turn = last if turn is None else turn
    problem = None if turn is None else snapshot.answer_problem(turn)
    return {
        "turn": turn,
        "status": snapshot.status if turn == last else "idle",
        "text": "" if turn is None else snapshot.answer(turn),
        "stop_reason": None if turn is None else snapshot.turns[turn].stop_reason,
        "problem": problem and problem.value,
        "pending": [*map(_with_defaults, snapshot.pending if turn == last else ())],
        "usage": _with_defaults(Usage() if turn is None else snapshot.usage_of(turn)),
    }


@cache
def _field_names(cls: Any) -> list[str]:
    return [each.name for each in fields(cls)]


def _with_defaults(record: Record) -> dict[str, Any]:
    data = fields_json(record)
    return {name: data[name] for name in data if name not in ("unknown", "opaque", "cut_off")}


def _json_of(value: Any) -> Any:
    match value:
        case None | int():
            return value
        case str():
            return well_formed(value)
        case Message():
            return message_json(value.with_text(value.text))  # The uncut text is in the store.
        case Request():
            return value.to_json() | {"model": value.model}
        case Record():
            return value.to_json()
    return from_json(to_json(value, fallback=str, inf_nan_mode="null"))
