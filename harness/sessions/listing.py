"""What a listing shows of a session, found without loading it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from io import BytesIO
from typing import IO, Any, NamedTuple

from pydantic_core import from_json

from harness.core.errors import SessionError
from harness.core.protocols import SessionInfo

from .durable_files import open_descriptor, open_journal
from .journal.lines import check_header
from .json_lines import BLOCK, last_whole_line

PARENT_MARKER = b'["set",["parent"],'
WORKSPACE_MARKER = b'"workspace"'
_TITLE = re.compile(rb'\{"title":("(?:[^"\\]++|\\.)*+")')
_NOW = re.compile(rb'"now":"(\d+) (idle|unfinished|awaiting_approval|awaiting_result)"[^\n]*\n?\Z')
_TITLE_READS = 64
_SMALL_BYTES = 120_000
_EPOCH = datetime.fromtimestamp(0, UTC)


class RecentSession(NamedTuple):
    """A session's listing, and the folder that its tools last worked in, if it has one."""

    info: SessionInfo
    folder: str | None


def listing_of(id: str, path: str, content: bytes | None = None) -> SessionInfo | None:
    """None if the file is gone. Damage between the ends shows only when the session is loaded."""
    updated = _EPOCH
    try:
        updated = datetime.fromtimestamp(os.lstat(path).st_mtime, UTC)
        # Not mmap: a writer that drops a torn tail meanwhile would kill this process with SIGBUS.
        with BytesIO(content) if content else open_journal(path, "rb", 2 * BLOCK) as file:
            title, turns, status = _read(file)
        return SessionInfo(id, title, updated, turns, status)
    except FileNotFoundError:
        return None
    except SessionError:
        return SessionInfo(id, "", updated, 0, "newer_format")
    except (OSError, ValueError):
        return SessionInfo(id, "", updated, 0, "damaged")


def paths_newest_first(paths: Iterable[str]) -> list[str]:
    """In order of their last change, and then of name, found without opening any."""

    def changed(path: str) -> int:
        try:
            return os.lstat(path).st_mtime_ns
        except OSError:
            return 0

    return sorted(sorted(paths), key=changed, reverse=True)


def content_if_small(path: str) -> bytes | None:
    """The whole file, unless it is large or can't be read."""
    try:
        descriptor = open_descriptor(path)  # A file object would cost more than the reading.
        try:
            content = os.read(descriptor, _SMALL_BYTES)
        finally:
            os.close(descriptor)
    except OSError:
        return None
    return content if len(content) < _SMALL_BYTES else None


def folder_in(pieces: Iterable[bytes]) -> str | None:
    """The root of the workspace in a journal's metadata. None too if that can't be read.

    Each piece is any number of whole lines. Only lines that name a workspace are parsed.
    """
    root = None
    with suppress(ValueError, TypeError, AttributeError):
        for line in _lines_with(WORKSPACE_MARKER, pieces):
            for edit in from_json(line).get("edits", ()):
                match edit:
                    case ["set", ["metadata"], {"workspace": {"skills": _} as workspace}] | [
                        "set",
                        ["metadata", "workspace"],
                        {"skills": _} as workspace,
                    ]:
                        root = workspace.get("root")
                    case ["set", ["metadata", "workspace", "root"], moved_to] if root:
                        root = moved_to
                    case ["remove", ["metadata", "workspace"]]:
                        root = None
        return root if isinstance(root, str) else None
    return None


def parent_in(pieces: Iterable[bytes]) -> str | None:
    """The last parent that a journal names, since a fork of a fork holds the earlier one too."""
    parent = None
    with suppress(ValueError, TypeError, AttributeError):
        for line in _lines_with(PARENT_MARKER, pieces):
            for edit in from_json(line).get("edits", ()):
                match edit:
                    case ["set", ["parent"], str(name)]:
                        parent = name
    return parent


def _lines_with(marker: bytes, pieces: Iterable[bytes]) -> Iterator[bytes]:
    for piece in pieces:
        stop = 0
        while (at := piece.find(marker, stop)) >= 0:
            stop = piece.find(b"\n", at) + 1 or len(piece)
            yield piece[piece.rfind(b"\n", 0, at) + 1 : stop]


def listed_in(lines: Sequence[bytes]) -> tuple[str | None, int | None, str | None]:
    """The title, count of turns and status that these lines set. None for what they leave."""
    title = next((str(from_json(found[1])) for x in lines if (found := _TITLE.match(x))), None)
    now = _NOW.match(lines[-1], lines[-1].rfind(b'"now":"'))
    return (title, int(now[1]), now[2].decode()) if now else (title, None, None)


def _read(file: IO[bytes]) -> tuple[str, int, Any]:
    check_header(header := file.readline(BLOCK), "")
    title, (line, end) = _title(file), last_whole_line(file)
    if end == len(header):
        return "", 0, "idle"
    if not (now := _NOW.match(line, line.rfind(b'"now":"'))):
        raise ValueError("no checkpoint at the end")
    return title, int(now[1]), now[2].decode()


def _title(file: IO[bytes]) -> str:
    """Finds the title, which starts the line with the first user text."""
    at_line_start = True
    for _ in range(_TITLE_READS):
        piece = file.readline(BLOCK)
        if at_line_start and (title := _TITLE.match(piece)):
            return str(from_json(title[1]))
        at_line_start = piece.endswith(b"\n")
    return ""
