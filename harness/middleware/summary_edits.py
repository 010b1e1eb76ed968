"""Reading, editing and undoing the summary that AutoCompact keeps in a snapshot.

A change gives the snapshot's next revision, ready for `session.checkpoint`. The transcript and the
record of past requests stay as they are. `id` is the AutoCompact's, if it was given one.
"""

from __future__ import annotations

from pydantic import ValidationError

from harness.core.errors import ConfigError
from harness.core.records import plain
from harness.core.snapshot import RunSnapshot

from .auto_compact import AutoCompact, Compaction, Summary
from .clipping import Clip


def read_summary(snapshot: RunSnapshot, *, id: str = AutoCompact.id) -> Summary | None:
    """The summary that the next request starts from, or None if there is none."""
    state = _state(snapshot, id)
    return Summary(summary=state.summary, through=state.through) if state.summary else None


def edit_summary(snapshot: RunSnapshot, text: str, *, id: str = AutoCompact.id) -> RunSnapshot:
    """Put this text in the summary's place. Later summaries are written from it."""
    current = _required(snapshot, id, "edit")
    if not (text := plain(text.strip())):
        raise ConfigError(
            "An empty summary would leave the older messages out. Give a text, or undo the summary."
        )
    if text == current.summary:
        return snapshot
    return _revised(snapshot, id, summary=text, previous=Compaction(**dict(_state(snapshot, id))))


def undo_summary(snapshot: RunSnapshot, *, id: str = AutoCompact.id) -> RunSnapshot:
    """Go back to the summary before the last edit or compaction, and from that one to none.

    The messages that are no longer covered return to the view. If they don't fit, the next request
    summarises them again.
    """
    _required(snapshot, id, "undo")
    earlier = _state(snapshot, id).previous
    return _revised(snapshot, id, **dict(earlier), previous=Compaction(), clip=Clip())


def _state(snapshot: RunSnapshot, id: str) -> AutoCompact.State:
    try:
        return AutoCompact.State.model_validate(snapshot.middleware_state.get(id, {}))
    except ValidationError:  # The next request sets such a state aside, and has no summary.
        return AutoCompact.State()


def _required(snapshot: RunSnapshot, id: str, verb: str) -> Summary:
    if current := read_summary(snapshot, id=id):
        return current
    raise ConfigError(f"There is no summary to {verb}: no message is summarised now.")


def _revised(snapshot: RunSnapshot, id: str, **changes: object) -> RunSnapshot:
    state = _state(snapshot, id).model_copy(update=changes).model_dump(mode="json")
    states = snapshot.middleware_state | {id: state}
    return snapshot.revised(middleware_state=states)
