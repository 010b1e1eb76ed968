"""Sessions of the Go project nep-0/harness."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from harness.core.records import plain
from harness.sessions.transfer.transcript_repair import RepairedTranscript

from .conversation import ParsedConversation, field_of, lowered
from .messages import read_list

_COMPACTION = "auto_compact"


def read(value: Mapping[str, Any]) -> ParsedConversation:
    session = lowered(value)
    messages = read_list(field_of(session, "transcript", list))
    repaired = RepairedTranscript(messages)
    states = plain(field_of(session, "middleware_state", dict))
    if (state := states.pop(_COMPACTION, None)) is not None:
        match state:
            case {"summary": ""}:  # Nothing was compacted, whatever the boundary says.
                pass
            case {"summary": str(), "through": int(through)} if 0 <= through <= len(messages):
                states[_COMPACTION] = state | {"through": repaired.boundary(through)}
            case _:
                states[f"{_COMPACTION}.set_aside.0"] = state
                repaired.repairs["summaries that don't fit the transcript set aside"] += 1
    kept = {"middleware_state": states, "metadata": plain(field_of(session, "metadata", dict))}
    snapshot = repaired.snapshot().model_copy(update=kept)
    return ParsedConversation(snapshot, repaired.repairs, str(session.get("id") or ""))
