"""A session's record of its undos, and telling the model of each."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from harness.core.context import Context, ContextMiddleware
from harness.core.messages import Message
from harness.core.snapshot import RunSnapshot

_METADATA_KEY = "undone"
_MOST_NAMES = 30


class UndoNotes(ContextMiddleware):
    """Tells the model which files the user has restored, at the place where that happened."""

    id = "undo_notes"
    hides = False

    async def context(self, messages: list[Message], ctx: Context) -> list[Message]:
        for _, at, note in _undos(ctx.metadata):
            # It joins a message, so that it is trimmed with it. That is the next one, unless a
            # stopped turn went on with a reply.
            is_next = at < len(ctx.transcript) and ctx.transcript[at].role != "assistant"
            position = at if is_next else at - 1
            for index in reversed(range(len(messages))):
                if (message := messages[index]).position == position:
                    messages[index] = message.memo(note, partial(_with_note, note))
                    break
        return messages

    @staticmethod
    def carried_over(original: RunSnapshot, copy: RunSnapshot) -> RunSnapshot:
        """A copy that ends earlier, with the later undos of its changes: the files stay undone."""
        end = len(copy.transcript)
        undos = [(x, min(at, end), note) for x, at, note in _undos(original.metadata) if x < end]
        if undos == _undos(copy.metadata):
            return copy
        return copy.revised(metadata={**copy.metadata, _METADATA_KEY: [*map(list, undos)]})


def undone_positions(snapshot: RunSnapshot) -> list[range]:
    return [range(start, at) for start, at, _ in _undos(snapshot.metadata)]


def with_undo_noted(
    snapshot: RunSnapshot, start: int, restored: Sequence[str], left: Sequence[str]
) -> RunSnapshot:
    """Record that the changes from the position `start` on were taken back."""
    note = f"[The user undid your changes to: {_listed(restored)}. Those files are as before."
    note += f" These could not be restored: {_listed(left)}.]" if left else "]"
    undo = [start, len(snapshot.transcript), note if restored else ""]
    earlier = snapshot.metadata.get(_METADATA_KEY)
    undos = [*(earlier if isinstance(earlier, list) else ()), undo]
    return snapshot.revised(metadata={**snapshot.metadata, _METADATA_KEY: undos})


def _undos(metadata: Mapping[str, Any]) -> list[tuple[int, int, str]]:
    undos = []
    for each in stored if isinstance(stored := metadata.get(_METADATA_KEY), Sequence) else ():
        match each:
            case [int(start), int(at), str(note)] if at > 0:
                undos.append((start, at, note))
    return undos


def _with_note(note: str, message: Message) -> Message:
    parts = (message.text, note) if message.role == "tool" else (note, message.text)
    return message.with_text("\n\n".join(parts)) if note else message


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(names[:_MOST_NAMES]) + more
