"""Importing a file: its format is told from its content, and all of it is stored or none."""

from __future__ import annotations

import codecs
import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from io import BytesIO
from pathlib import PurePath
from typing import IO, Any

from harness.core.errors import ConfigError, SessionCorruptError
from harness.core.records import MAX_NESTING
from harness.core.snapshot import CallState, RunSnapshot
from harness.sessions.journal.journal import Journal
from harness.sessions.journal.lines import FORMAT
from harness.sessions.json_lines import whole_size
from harness.sessions.store import JournalStore, checked_id, is_id, taken

from .consistency import read_consistent
from .formats.conversation import ParsedConversation
from .formats.detection import read_conversations, read_session_file

MAX_BYTES = 256_000_000
MAX_UNREADABLE_LINES = 100

_JOURNAL = re.compile(rb'\s*\{[^{}]{0,200}"format"\s*:\s*"%b"' % FORMAT.encode())
_NOT_BLANK = re.compile(r"\S")
_TOO_DEEP = f"it nests more than {MAX_NESTING} levels deep"


@dataclass(frozen=True)
class ImportedSession:
    """A session that an import stored."""

    id: str
    snapshot: RunSnapshot
    repairs: Counter[str]
    """How often each kind of repair was made, by its description."""


@dataclass(frozen=True)
class _Draft:
    """A session that is ready to be stored."""

    id: str
    lines: list[bytes]
    repairs: Counter[str]


def import_file(
    store: JournalStore, file: IO[bytes], name: str, id: str | None = None
) -> list[ImportedSession]:
    """Store each conversation in the file called `name` as a new session. Several are numbered."""
    if id is not None:
        checked_id(id)
    try:
        data = _as_utf8(file)
        if _JOURNAL.match(data):
            drafts = [_from_journal(id or _id_from(name), data)]
        else:
            conversations = _conversations(data)
            ids = _ids(conversations, id, name)
            drafts = list(map(_from_conversation, ids, conversations))
    except ConfigError as error:
        raise ConfigError(f"{name}: {str(error).rstrip('.')}. Nothing was imported.") from error
    return _store_all(store, drafts)


def _store_all(store: JournalStore, drafts: list[_Draft]) -> list[ImportedSession]:
    for draft in drafts:
        if checked_id(draft.id) in store:
            raise taken(draft.id)
    imported = []
    with ExitStack() as undo:
        for draft in drafts:
            snapshot = store.write_journal(draft.id, draft.lines)
            undo.callback(store.delete, draft.id)
            imported.append(ImportedSession(draft.id, snapshot, draft.repairs))
        undo.pop_all()
    return imported


def _as_utf8(file: IO[bytes]) -> bytes:
    data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise ConfigError(f"it is over {MAX_BYTES // 1_000_000} MB. Split it")
    if data.startswith(b"PK\x03\x04"):
        raise ConfigError("it is a ZIP file. Unpack it, and import its conversations.json")
    encoding = json.detect_encoding(data)
    if encoding.startswith("utf-8"):
        return data.removeprefix(codecs.BOM_UTF8)
    try:
        return data.decode(encoding).encode()
    except UnicodeError as error:
        raise ConfigError("it is not text. Save it as JSON, in UTF-8") from error


def _from_journal(id: str, data: bytes) -> _Draft:
    numbered = {n: line for n, raw in enumerate(data.splitlines(), 1) if (line := raw.strip())}
    lines = [line + b"\n" for line in numbered.values()]
    repairs: Counter[str] = Counter()
    is_cut = not data.endswith(b"\n") or whole_size(BytesIO(data)) < len(data)
    if len(lines) > 1 and is_cut and not _is_json(lines[-1]):
        lines.pop()
        repairs["unfinished last lines left out"] += 1
    try:
        journal = read_consistent(id, lines)
    except SessionCorruptError as error:
        where = f"line {list(numbered)[error.line - 1]}: " if error.line else ""
        raise ConfigError(
            f"{where}{error.__cause__!s:.300}. To save what can be read, copy it into the "
            "sessions folder and use: harness sessions check ID --salvage NEW_ID"
        ) from error

    if withdrawal := journal.record(_distrusted(journal.snapshot, repairs)):
        lines.append(withdrawal)
    return _Draft(id, lines, repairs)


def _distrusted(snapshot: RunSnapshot, repairs: Counter[str]) -> RunSnapshot:
    """The snapshot without stored approvals and previews, which a file could have forged."""
    calls = dict(snapshot.calls)
    for id, state in snapshot.calls.items():
        # A yes that came in a file is nobody's here: today's policy must see the call again.
        if state.approval and state.approval.allow:
            calls[id] = CallState(state.key, handed_out_at=state.handed_out_at, result=state.result)
            repairs["approvals of open calls withdrawn"] += 1
        # A file's own account of a call could show one change while the arguments make another.
        elif state.waiting:
            calls[id] = CallState(state.key, state.asked_at, "it came with an imported session")
            repairs["previews of waiting calls dropped"] += 1
    children = {id: _distrusted(child, repairs) for id, child in snapshot.children.items()}
    if (calls, children) == (snapshot.calls, snapshot.children):
        return snapshot
    return snapshot.revised(calls=calls, children=children)


def _is_json(line: bytes) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return False
    return True


def _from_conversation(id: str, conversation: ParsedConversation) -> _Draft:
    journal, header = Journal.start(id)
    line = journal.record(conversation.snapshot.revised())
    return _Draft(id, [header, line] if line else [header], conversation.repairs)


def _conversations(data: bytes) -> list[ParsedConversation]:
    try:
        try:
            values = list(_json_values(data))
        except ConfigError:
            if conversation := _damaged_session_file(data):
                return [conversation]
            raise
        if not values:
            raise ConfigError("it is empty")
        return read_conversations(values)
    except RecursionError as error:  # In JSON that a text holds, such as a call's arguments.
        raise ConfigError(_TOO_DEEP) from error
    except ValueError as error:
        raise ConfigError(str(error)) from error


def _damaged_session_file(data: bytes) -> ParsedConversation | None:
    """A program that was killed, or is still writing, leaves a line unfinished."""
    if not data.lstrip().startswith(b'{"'):
        return None
    values, unreadable = [], 0
    for number, line in enumerate(data.split(b"\n"), 1):
        try:
            values += [(f"line {number}", value) for _, value in _json_values(line)]
        except ConfigError:
            unreadable += 1
        if unreadable > MAX_UNREADABLE_LINES:
            return None
    if conversation := read_session_file(values):
        conversation.repairs["unreadable lines left out"] = unreadable
    return conversation


def _json_values(data: bytes) -> Iterator[tuple[str, Any]]:
    """Each JSON value with the line that it starts on: one in JSON, and many in JSON Lines."""
    try:
        text = data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"line {line}: it is not UTF-8. Save it as JSON, in UTF-8") from error
    decoder = json.JSONDecoder(parse_constant=lambda _: None)
    line, start, end = 1, 0, 0
    while found := _NOT_BLANK.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        with _at(f"line {line}"):
            value, end = decoder.raw_decode(text, start)
            _check_nesting(value)
        yield f"line {line}", value


def _check_nesting(value: Any) -> None:
    level = [value]
    for _ in range(MAX_NESTING + 1):
        level = [each for each in level if isinstance(each, list | dict)]
        if not level:
            return
        level = [x for each in level for x in (each.values() if isinstance(each, dict) else each)]
    raise ValueError(_TOO_DEEP)


@contextmanager
def _at(where: str) -> Iterator[None]:
    try:
        yield
    except json.JSONDecodeError as error:
        raise ConfigError(
            f"line {error.lineno}, column {error.colno}: it is not valid JSON ({error.msg})"
        ) from error
    except RecursionError as error:
        raise ConfigError(f"{where}: {_TOO_DEEP}") from error
    except ValueError as error:
        raise ConfigError(f"{where}: {error}") from error


def _ids(conversations: list[ParsedConversation], id: str | None, name: str) -> list[str]:
    if len(conversations) == 1:
        own = conversations[0].id
        return [id or (own if own and is_id(own) else _id_from(name))]
    return [f"{id or _id_from(name)}-{n}" for n in range(1, len(conversations) + 1)]


def _id_from(name: str) -> str:
    return re.sub(r"[^\w.@+=-]+", "-", PurePath(name).stem)[:48].strip(".@+=-") or "imported"
