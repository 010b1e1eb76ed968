"""Checking a stored session, and saving what can be read of a damaged one into a copy."""

from __future__ import annotations

import codecs
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import from_json

from harness.core.errors import SessionCorruptError
from harness.core.loop.call_results import ended_child
from harness.core.messages import Message
from harness.core.snapshot import RunSnapshot
from harness.core.transcript import Transcript
from harness.sessions.journal.journal import Journal
from harness.sessions.journal.lines import unseal
from harness.sessions.store import JournalStore, checked_id, taken

from .consistency import read_consistent
from .transcript_repair import RepairedTranscript, turns_from

_STATED_CHECKSUM = re.compile(rb'"crc":"([0-9a-f]{8})"\}\n\Z')


@dataclass
class SalvageReport:
    """What went into the copy and what didn't. Lines have their numbers in the original."""

    sound_through: int = 0
    """The last line of the part that was kept whole."""
    kept: int = 0
    """The messages in that part."""
    recovered: int = 0
    """The messages from later lines."""
    unreadable: list[int] = field(default_factory=list)
    """Lines of which nothing was recovered."""
    unverified: list[int] = field(default_factory=list)
    """Lines that were read but fail their checksum: changed, or after a line that is missing."""
    left_behind: Counter[str] = field(default_factory=Counter)
    """What later lines held besides messages."""
    repairs: Counter[str] = field(default_factory=Counter)


def check_session(store: JournalStore, id: str) -> RunSnapshot:
    """The session, if every line is intact and consistent. Raises SessionCorruptError if not."""
    return read_consistent(id, store.read_journal(id)).snapshot


def salvage_session(store: JournalStore, id: str, new_id: str) -> SalvageReport:
    """Copy the sound lines as they are, and add the messages of those after the damage."""
    if checked_id(new_id) in store:
        raise taken(new_id)
    numbered = _tidied([*store.read_journal(id)])
    lines = [line for _, line in numbered]
    sound = lines[: _count_sound(id, lines)]
    report = SalvageReport(sound_through=numbered[len(sound) - 1][0] if sound else 0)
    messages = _read_on(numbered, len(sound), report)

    sound = sound or [Journal.start(new_id)[1]]
    journal = Journal.read(id, sound)
    before = journal.snapshot
    repaired = RepairedTranscript([*before.transcript, *messages])
    report.kept, report.recovered = len(before.transcript), len(messages)
    report.repairs = repaired.repairs
    snapshot = _continued(before, repaired.transcript[report.kept :], id)
    store.write_journal(new_id, [*sound, journal.record(snapshot) or b""])
    return report


def _tidied(lines: Sequence[bytes]) -> list[tuple[int, bytes]]:
    """The numbered lines without what editors and crashes put between them: a BOM, CRLF, blank
    lines, NULs and repeats. The checksums then tell whether that was all."""
    numbers: dict[bytes, int] = {}
    for number, line in enumerate(lines, 1):
        if line := line.removeprefix(codecs.BOM_UTF8).strip(b"\0 \t\r\n"):
            numbers.setdefault(line + b"\n", number)
    return [(number, line) for line, number in numbers.items()]


def _count_sound(id: str, lines: Sequence[bytes]) -> int:
    def damage(count: int) -> SessionCorruptError | None:
        try:
            read_consistent(id, lines[:count])
        except SessionCorruptError as error:
            return error
        return None

    if not (error := damage(len(lines))):
        return len(lines)
    if error.line and (error.line == 1 or not damage(error.line - 1)):
        return error.line - 1
    # A contradiction has no line number, so search for the line that brings it in.
    return bisect_left(range(1, len(lines) + 1), True, key=lambda n: damage(n) is not None)


def _read_on(
    numbered: Sequence[tuple[int, bytes]], start: int, report: SalvageReport
) -> list[Message]:
    reader = TypeAdapter(list[Message])
    messages: list[Message] = []
    for index, (number, line) in enumerate(numbered[start:], start):
        try:
            entry = from_json(re.sub("\0+", "\ufffd", line.decode(errors="replace")))
            found = reader.validate_python(entry.get("transcript", []))
            for message in found:
                message.to_json()  # Raises if it can't be written again.
            report.left_behind += _besides_messages(entry)
        except (ValueError, TypeError, AttributeError, LookupError):
            report.unreadable.append(number)
            continue
        messages += map(_in_its_role, found)
        if not _follows(numbered[index - 1][1] if index else None, line):
            report.unverified.append(number)
    return messages


def _in_its_role(message: Message) -> Message:
    return replace(
        message,
        tool_calls=message.tool_calls if message.role == "assistant" else (),
        tool_call_id=message.tool_call_id if message.role == "tool" else None,
    )


def _follows(previous: bytes | None, line: bytes) -> bool:
    stated = _STATED_CHECKSUM.search((previous or b"")[-32:])
    with suppress(ValueError):
        unseal(line, int(stated[1], 16) if stated else 0)
        return True
    return False


def _besides_messages(entry: dict[str, Any]) -> Counter[str]:
    edited = (edit[1][0] for edit in entry.get("edits", ()))
    held = Counter(f"changes to {name}" for name in edited if name != "calls")
    held["records of requests"] = sum("view" in each for each in entry.get("requests", {}).values())
    held["keys of turns"] = sum("key" in each for each in entry.get("turns", {}).values())
    held["steps of sub-agents"] = len(entry.get("children", ()))
    return held


def _continued(before: RunSnapshot, added: Sequence[Message], parent: str) -> RunSnapshot:
    """The snapshot with more messages, idle. Those before the next request end its open turn."""
    transcript, turns = Transcript.of([*before.transcript, *added]), before.turns
    if before.status != "idle":
        # The open turn may hold several user messages already, and stays one turn.
        rest, *later = turns_from(len(before.transcript) - 1, transcript, asked=True)
        turns = (*turns[:-1], replace(turns[-1], stop_reason=rest.stop_reason), *later)
    elif added:
        unasked = added[0].role == "assistant"
        turns += turns_from(len(before.transcript), transcript, asked=unasked)
    children = {id: ended_child(child) for id, child in before.children.items()}
    return before.revised(
        transcript=transcript, turns=turns, calls={}, children=children, parent=parent
    )
