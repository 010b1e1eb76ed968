"""What a checkpoint changes in a snapshot, and in those of its sub-agents, as an entry."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress, count
from operator import is_not
from typing import Any, NamedTuple

from pydantic_core import from_json, to_json

from harness.core.records import Record, begins_with, plain
from harness.core.snapshot import RunSnapshot

from .edits import edited_part, edits_between

Entry = dict[str, Any]


class NoDescendantError(Exception):
    """A snapshot has lost or changed something that is stored and can only grow."""


class Stored(NamedTuple):
    """A snapshot as the journal has it."""

    snapshot: RunSnapshot
    edited: dict[str, Any]
    """A copy, so that a dict that the caller changed in place is still seen to have changed."""
    children: dict[str, Stored]

    @classmethod
    def of(cls, snapshot: RunSnapshot) -> Stored:
        children = {id: cls.of(child) for id, child in snapshot.children.items()}
        return cls(snapshot, plain(edited_part(snapshot), -2), children)

    def untouched(self) -> Stored:
        """The same, without what a caller changed in place in the snapshot, or attached to it."""
        old, children = self.snapshot, {id: c.untouched() for id, c in self.children.items()}
        grown = {
            "transcript": old.transcript,
            "turns": tuple(
                replace(t, typed_answer=None) if t.typed_answer else t for t in old.turns
            ),
            "requests": old.requests,
            "blobs": dict(old.blobs),
            "children": {id: child.snapshot for id, child in children.items()},
            "revision": old.revision,
        }
        snapshot = RunSnapshot.model_validate(from_json(to_json(self.edited)))
        return Stored(snapshot.model_copy(update=grown), self.edited, children)

    def changes_to(self, new: RunSnapshot) -> tuple[Entry | None, Stored]:
        """The entry that leads to this descendant, if it differs, and what is then stored."""
        old, edited = self.snapshot, self.edited
        turns, requests = _changed_records(old, new)
        if to_json(part := edited_part(new), fallback=repr) != to_json(edited):
            edited = plain(part, -2)
        of_children, children = self._changes_to_children(new)
        entry: Entry = {
            "transcript": [
                m.json_without("position") for m in new.transcript[len(old.transcript) :]
            ],
            "turns": _changed_fields(old.turns, new.turns, turns),
            "requests": _changed_fields(old.requests, new.requests, requests),
            "blobs": _added(old.blobs, new.blobs),
            "edits": [] if edited is self.edited else list(edits_between(self.edited, edited)),
            "children": of_children,
        }
        entry = {key: value for key, value in entry.items() if value}
        if not entry and new.revision == old.revision:
            return None, self
        if new.revision != old.revision + 1:
            entry["revision"] = new.revision
        return entry, Stored(new, edited, children)

    def _changes_to_children(self, new: RunSnapshot) -> tuple[dict[str, Entry], dict[str, Stored]]:
        if new.children is self.snapshot.children:
            return {}, self.children
        if not self.children.keys() <= new.children.keys():
            raise NoDescendantError
        entries, children = {}, dict(self.children)
        for id, child in new.children.items():
            if id not in children or children[id].snapshot is not child:
                before = children.get(id) or Stored.of(RunSnapshot())
                entry, children[id] = before.changes_to(child)
                if entry is not None:
                    entries[id] = entry
        return entries, children


def _changed_records(old: RunSnapshot, new: RunSnapshot) -> tuple[list[int], list[int]]:
    """The indexes of the turns and requests that changed. Only open ones may."""
    turns = _differing(old.turns, new.turns)
    requests = _differing(old.requests, new.requests)
    if (
        new.revision < old.revision
        # One step on from the checkpoint before: it may start a call that has started here.
        or (0 < new.revision == old.revision and _progress(new) != _progress(old))
        or not begins_with(new.transcript, old.transcript)
        or len(new.turns) < len(old.turns)
        or len(new.requests) < len(old.requests)
        or any(old.turns[index].stop_reason for index in turns)
        or any(old.requests[index].outcome != "started" for index in requests)
    ):
        raise NoDescendantError
    return turns, requests


def _progress(snapshot: RunSnapshot) -> list[object]:
    """What only the Runner changes, and never without a new revision."""
    return [(path, s.transcript, s.turns, s.requests, s.calls) for path, s in snapshot.walk()]


def _differing(old: Sequence[Record], new: Sequence[Record]) -> list[int]:
    if old is new or begins_with(new, old):
        return []
    # Usually only the last differs, and a tuple's own comparison shows that fastest.
    skip = len(old) - 1 if old and begins_with(new, old[:-1]) else 0
    others = compress(count(skip), map(is_not, old[skip:], new[skip:]))
    return [index for index in others if old[index] != new[index]]


def _changed_fields(
    old: Sequence[Record], new: Sequence[Record], changed: list[int]
) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    if old is new:
        return fields
    for index in changed:
        before, after = old[index].to_json(), new[index].to_json()
        fields[str(index)] = {
            k: after.get(k) for k in before | after if before.get(k) != after.get(k)
        }
    return fields | {str(index): new[index].to_json() for index in range(len(old), len(new))}


def _added(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    return {} if old is new else {name: new[name] for name in sorted(new.keys() - old.keys())}
