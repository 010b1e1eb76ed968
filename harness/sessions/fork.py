"""Forks: a journal's lines up to the end of a turn, and one more that names the parent."""

from __future__ import annotations

from collections.abc import Sequence

from pydantic_core import from_json

from harness.core.errors import ConfigError
from harness.core.loop.call_results import close_turn
from harness.core.loop.running_turn import RunningTurn
from harness.core.snapshot import RunSnapshot

from .journal.journal import Journal


def fork_lines(
    name: str, lines: Sequence[bytes], turn: int | None, before: int | None = None
) -> list[bytes]:
    """Lines are copied as they are, so the fork keeps its history and any unknown fields."""
    journal = Journal.read(name, lines)
    snapshot = journal.snapshot
    if turn is not None and before is not None:
        raise ConfigError("A fork ends with a turn or before one. Pass turn= or before=, not both.")
    if (named := turn if before is None else before) is not None:
        if not -len(snapshot.turns) <= named < len(snapshot.turns):
            raise ConfigError(
                f'Session "{name}" has no turn {named}. It has {len(snapshot.turns)}, from 0.'
            )
        named %= len(snapshot.turns)
        kept, field = (named + 1, "stop_reason") if before is None else (named, "start")
        found = (n for n, line in enumerate(lines[1:], 2) if _sets(line, named, field))
        journal = Journal.read(name, lines := lines[: next(found, len(lines))])
        snapshot = journal.snapshot
        if len(snapshot.turns) > kept:  # That line also begins later turns.
            journal = Journal.read(name, lines := lines[:-1])
            snapshot = _cut_back(snapshot, kept - 1, journal.snapshot) if kept else journal.snapshot
    fork = RunningTurn(snapshot)
    if snapshot.status != "idle":
        close_turn(fork, "interrupted")
    return [*lines, journal.record(fork.snapshot.revised(parent=name)) or b""]


def _sets(line: bytes, turn: int, field: str) -> bool:
    return field in from_json(line).get("turns", {}).get(str(turn), {})


def _cut_back(snapshot: RunSnapshot, turn: int, before: RunSnapshot) -> RunSnapshot:
    """The snapshot without the turns after this one. Middleware state may speak of those, so it
    comes from the checkpoint before."""
    cut = snapshot.up_to_turn(turn)
    named = {part for each in cut.requests for part in (*each.setup.blobs(), *each.view)}
    named |= {each.output_schema for each in cut.turns if each.output_schema}
    return cut.model_copy(
        update={
            "blobs": {name: blob for name, blob in snapshot.blobs.items() if name in named},
            "middleware_state": before.middleware_state,
            "metadata": (before if before.turns else snapshot).metadata,
        }
    )
