"""Building a snapshot from a journal's entries, quickly and in little memory."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import islice
from typing import Any

from pydantic import TypeAdapter

from harness.core.messages import Message
from harness.core.records import plain
from harness.core.snapshot import MAX_DEPTH, RunSnapshot
from harness.core.transcript import Transcript

from .edits import apply_edit, edited_part

_BATCH = 512


@contextmanager
def collector_paused() -> Iterator[None]:
    """Reading makes many objects and no cycles. Collections on the way would free nothing, and
    would take a fifth of the time."""
    if was_enabled := gc.isenabled():  # If another reader paused it, that one resumes it.
        gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def one_deeper(depth: int) -> int:
    if depth >= MAX_DEPTH:
        raise ValueError(f"its sub-agents nest more than {MAX_DEPTH} deep")
    return depth + 1


class SnapshotBuilder:
    """Applies a journal's entries one by one, and then gives the snapshot that they lead to."""

    def __init__(self, so_far: RunSnapshot | None = None, depth: int = 0) -> None:
        so_far = so_far or RunSnapshot()
        self._messages: list[Message] = list(so_far.transcript)
        self._unread: list[dict[str, Any]] = []
        self._turns: list[Any] = list(so_far.turns)
        self._requests: list[Any] = list(so_far.requests)
        self._blobs = dict(so_far.blobs)
        self._edited = plain(edited_part(so_far), -2)
        self._revision = so_far.revision
        self._depth = depth
        self._children = so_far.children
        self._changed_children: dict[str, SnapshotBuilder] = {}

    def apply(self, entry: dict[str, Any]) -> None:
        self._revision = entry.get("revision", self._revision + 1)
        if "transcript" in entry:
            self._unread += entry.pop("transcript")
            if len(self._unread) >= _BATCH:
                self._read_messages()
        if "turns" in entry:
            _update(self._turns, entry["turns"])
        if "requests" in entry:
            _update(self._requests, entry["requests"])
        if "blobs" in entry:
            self._blobs.update(entry["blobs"])
        if "edits" in entry:
            for edit in entry["edits"]:
                apply_edit(self._edited, edit)
        if "children" in entry:
            for id, of_child in entry["children"].items():
                self._child(id).apply(of_child)

    def snapshot(self) -> RunSnapshot:
        self._read_messages()
        records = {"turns": self._turns, "requests": self._requests}
        grown = {"blobs": self._blobs, "revision": self._revision, **records}
        snapshot = RunSnapshot.model_validate(self._edited | grown | {"transcript": ()})
        children = self._children | {id: b.snapshot() for id, b in self._changed_children.items()}
        return snapshot.model_copy(
            update={"transcript": Transcript(self._messages), "children": children}
        )

    def _child(self, id: str) -> SnapshotBuilder:
        if id not in self._changed_children:
            builder = SnapshotBuilder(self._children.get(id), one_deeper(self._depth))
            self._changed_children[id] = builder
        return self._changed_children[id]

    def _read_messages(self) -> None:
        """In batches, so that a long session is never held in both forms at once."""
        self._unread.reverse()
        while self._unread:
            batch = list(islice(reversed(self._unread), _BATCH))
            del self._unread[-_BATCH:]
            for position, data in enumerate(batch, len(self._messages)):
                data["position"] = position
            self._messages += _message_lists().validate_python(batch)


def _update(records: list[Any], changes: dict[str, Any]) -> None:
    """A record stays as JSON, once it has changed, until the snapshot is made."""
    for key, fields in changes.items():
        if (index := int(key)) == len(records):
            records.append(fields)
        elif isinstance(record := records[index], dict):
            record.update(fields)
        else:
            records[index] = record.to_json() | fields


@cache
def _message_lists() -> TypeAdapter[list[Message]]:
    return TypeAdapter(list[Message])
