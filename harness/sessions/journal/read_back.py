"""A line is read back before it is stored: one that can't be read would cost the whole session.

Records are dataclasses, which take any value from a caller, a tool or a model.
"""

from __future__ import annotations

from functools import cache
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import from_json

from harness.core.messages import Message
from harness.core.requests import Request
from harness.core.snapshot import RunSnapshot, Turn

from .changes import Entry, Stored
from .reading import one_deeper


def check_readable(line: bytes, stored: Stored) -> None:
    """Raises ValueError unless the line, which leads to what is then stored, will load."""
    _check_entry(from_json(line), stored, 0)


def _check_entry(entry: Entry, stored: Stored, depth: int) -> None:
    snapshot = stored.snapshot
    turns = [{"start": 0} | fields for fields in entry.get("turns", {}).values()]
    requests = []
    for index, fields in entry.get("requests", {}).items():
        request = snapshot.requests[int(index)]
        if not request.setup.blobs().keys() <= snapshot.blobs.keys():
            raise ValueError(f"the setup of request {index} is not among the blobs")
        setup = request.setup.to_json() if "blobs" in entry else request.setup
        requests.append({"view": (), "started_at": request.started_at} | fields | {"setup": setup})
    _records().validate_python((entry.get("transcript", ()), turns, requests, snapshot.revision))
    if "edits" in entry:
        RunSnapshot.model_validate(stored.edited)
    for id, of_child in entry.get("children", {}).items():
        _check_entry(of_child, stored.children[id], one_deeper(depth))


@cache
def _records() -> TypeAdapter[Any]:
    return TypeAdapter(tuple[list[Message], list[Turn], list[Request], int])
