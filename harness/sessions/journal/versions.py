"""Which entries need format version 2.

A session stays at version 1, which earlier releases read, until it holds something that they
would misread. A field that they can safely ignore doesn't belong here.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from harness.core.messages import REJECTED
from harness.core.transcript import END_TURN

NEW_KEYS = frozenset({"children"})
NEW_MESSAGE_FIELDS = frozenset({"files", "pinned"})
NEW_MESSAGE_KINDS = frozenset({END_TURN, REJECTED})
NEW_STOP_REASONS = frozenset({"tool"})
NEW_EDITS = frozenset({"splice"})
NEW_CALL_FIELDS = frozenset({"handed_out_at", "result"})


def version_needed(entry: dict[str, Any]) -> int:
    """The oldest format version whose readers understand the entry."""
    if not NEW_KEYS.isdisjoint(entry):
        return 2
    for message in entry.get("transcript", ()):
        if not NEW_MESSAGE_FIELDS.isdisjoint(message) or message.get("kind") in NEW_MESSAGE_KINDS:
            return 2
    for turn in entry.get("turns", {}).values():
        if turn.get("stop_reason") in NEW_STOP_REASONS:
            return 2
    for blob in entry.get("blobs", {}).values():
        if isinstance(blob, dict) and not NEW_MESSAGE_FIELDS.isdisjoint(blob.get("message", ())):
            return 2
    for edit in entry.get("edits", ()):
        if edit[0] in NEW_EDITS or not NEW_CALL_FIELDS.isdisjoint(_call_fields_set_by(edit)):
            return 2
    return 1


def _call_fields_set_by(edit: list[Any]) -> Iterable[str]:
    match edit:
        case ["set", ["calls"], calls]:
            return [field for call in calls.values() for field in call]
        case ["set", ["calls", _], call]:
            return list(call)
        case ["set", ["calls", _, field, *_], _]:
            return [field]
    return ()
