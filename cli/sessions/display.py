"""The words and layout of `harness sessions`."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from itertools import groupby
from textwrap import indent
from typing import TYPE_CHECKING

from pydantic_core import to_json

from harness import Message, RunSnapshot
from harness.sessions import RecentSession, SalvageReport, image_label, speaker_label

from ..terminal import counted, one_line, printable

if TYPE_CHECKING:
    from rich.table import Table

_FOLDER_CHARS = 32
_UNITS = {"d": 86_400, "h": 3_600, "m": 60, "s": 1}


def as_json(items: Sequence[object]) -> str:
    return to_json(items, indent=2, ensure_ascii=True).decode()


def listing(sessions: Sequence[RecentSession]) -> list[str]:
    rows = [["ID", "AGE", "TURNS", "STATUS", "FOLDER", "TITLE"]]
    for info, folder in sessions:
        facts = [info.id, age(info.updated_at), f"{info.turns:5}", info.status]
        rows.append([*facts, short_folder(folder) or "-", one_line(info.title, 50)])
    return columns(rows)


def short_folder(folder: str | None) -> str:
    """The end of the path, with ~ for the home folder."""
    text, home = folder or "", os.path.expanduser("~")
    if f"{text}{os.sep}".startswith(f"{home}{os.sep}"):
        text = "~" + text.removeprefix(home)
    text = one_line(text, len(text) * 8 + 1)
    return text if len(text) <= _FOLDER_CHARS else "…" + text[1 - _FOLDER_CHARS :]


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """Padded here, since a rich table takes most of a millisecond a row and this can be long."""
    from rich.cells import cell_len

    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(cell: str, width: int) -> str:
        return cell + " " * (width - cell_len(cell))

    return ["  ".join(map(padded, row, widths)).rstrip() for row in rows]


def table_lines(table: Table) -> list[str]:
    from rich.console import Console

    table.box, table.pad_edge = None, False
    # Wide enough for any row: an id that was cut short or folded couldn't be copied.
    console = Console(markup=False, emoji=False, highlight=False, width=1000)
    return ["".join(cell.text for cell in row).rstrip() for row in console.render_lines(table)]


def session(id: str, snapshot: RunSnapshot, only: int | None, child: str = "") -> Iterator[str]:
    """`child` is the id of the sub-agent whose snapshot this is, if it is one's."""
    parent = f', forked from "{one_line(snapshot.parent)}"' if snapshot.parent else ""
    name = f'Sub-agent {one_line(child, 1000)} of session "{id}"' if child else f'Session "{id}"'
    yield f"{name}: {size(snapshot)}, {snapshot.status}{parent}"
    numbers = range(len(snapshot.turns))
    if only is None:
        before_turns = snapshot.transcript[: snapshot.turns[0].start if numbers else None]
        yield from map(_message, before_turns)
    for number in numbers if only is None else [numbers[only]]:
        yield f"\nTurn {number} ({one_line(snapshot.turns[number].stop_reason or snapshot.status)})"
        yield from map(_message, snapshot.messages_of(number))
    below = f"{child}/" if child else ""
    shown = snapshot.transcript if only is None else snapshot.messages_of(only)
    for call in (call for message in shown for call in message.tool_calls):
        if agent := snapshot.children.get(call.id):
            flag = f"--child {shlex.quote(one_line(below + call.id, 1000))}"
            yield f"Sub-agent {one_line(call.name)}: {size(agent)}, {agent.status}. See {flag}"
    waiting = {call.id for call in snapshot.pending}
    for call in snapshot.open_calls:
        if call.id not in waiting:
            yield f"No result yet: {one_line(call.name)} [{one_line(below + call.id, 1000)}]"
    for each in snapshot.pending:
        what = "approval" if each.kind == "approval" else "a result"
        yield f"Waiting for {what}: {one_line(each.name)} [{one_line(below + each.id, 1000)}]"


def sound(id: str, snapshot: RunSnapshot) -> str:
    return f'Session "{id}" is sound: {size(snapshot)}, {snapshot.status}.'


def salvaged(id: str, new_id: str, report: SalvageReport) -> Iterator[str]:
    yield f'Salvaged "{id}" as "{new_id}". The original is unchanged.'
    if report.sound_through:
        yield f"Kept whole: up to line {report.sound_through}, {counted(report.kept, 'message')}."
    yield f"Recovered from the rest: {counted(report.recovered, 'message')}."
    if report.unreadable:
        yield f"Lost, as unreadable: {_lines(report.unreadable)}."
    if report.unverified:
        yield f"Read, but changed or after a line that is missing: {_lines(report.unverified)}."
    if report.left_behind:
        yield from ("Left behind in the rest:", *counts(report.left_behind))
    if report.repairs:
        yield from ("Mended:", *counts(report.repairs))


def size(snapshot: RunSnapshot) -> str:
    return f"{counted(len(snapshot.turns), 'turn')}, {counted(len(snapshot.transcript), 'message')}"


def counts(numbers: Mapping[str, int]) -> list[str]:
    return [f"  {one_line(what)}: {number:,}" for what, number in numbers.items()]


def _message(message: Message) -> str:
    """Text is indented under its heading, so that it can't pass for another message."""
    name = f" {one_line(message.name)}" if message.name else ""
    call_id = f" [{one_line(message.tool_call_id)}]" if message.tool_call_id else ""
    body = [message.text] if message.text else []
    body += [f"(image: {one_line(image_label(image))})" for image in message.images]
    body += [f"(file: {one_line(file.label)})" for file in message.files]
    lines = [f"  {speaker_label(message)}{name}{call_id}:", *map(indented, body)]
    for call in message.tool_calls:
        lines += f"  call {one_line(call.name)} [{one_line(call.id)}]:", indented(call.arguments)
    return "\n".join(lines)


def indented(text: str) -> str:
    return indent(printable(text), "    ")


def age(time: datetime) -> str:
    seconds = int((datetime.now(UTC) - time).total_seconds())
    return next((f"{seconds // n}{unit}" for unit, n in _UNITS.items() if seconds >= n), "now")


def _lines(numbers: Sequence[int]) -> str:
    """As in "lines 3, 7-9"."""
    runs = ([n for _, n in run] for _, run in groupby(enumerate(numbers), lambda p: p[1] - p[0]))
    listed = ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)
    return f"line{'s' if numbers[1:] else ''} {listed}"
