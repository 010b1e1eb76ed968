"""One page of a file, in memory that is bounded whatever the file's size."""

from __future__ import annotations

import io
import re
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TextIO

from harness.core.errors import ToolError
from harness.core.messages import MAX_IMAGE_BYTES, Image
from harness.safety.secrets import MARGIN, masked

from .text import (
    MAX_TEXT_BYTES,
    STRAY_BYTE,
    TextFile,
    encoding_of,
    escaped,
    escapes_note,
    open_regular,
)

MAX_OUTPUT_CHARS = 15_000
MAX_SECONDS = 10.0
PAGE_NOTE = re.compile(
    r"\[(?:Read on with start_line=\d+(?:, start_column=\d+)?|Line \d+ is cut)\.\]"
    r"|\[Bytes that are not valid [\w-]+ are shown as"
)
"""The notes that a page adds to the file's own text."""

_PIECE_CHARS = MAX_OUTPUT_CHARS + MARGIN
_IMAGES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
}


@dataclass(frozen=True)
class Page:
    """Some lines of a text file, as the model is shown them."""

    text: str
    last: int | None
    """The last line that is shown whole, or None if the page reaches the end of the file."""
    file: TextFile | None = None
    """None for a file that is too big to change."""


def read_page(
    path: Path, first: int, last: int | None, named: str | None = None, column: int = 1
) -> Page | Image:
    if first < 1 or (last is not None and last < first):
        raise ToolError("Lines count from 1, and end_line can't be before start_line.")
    if column < 1:
        raise ToolError("Columns count from 1.")
    with open_regular(path) as stream:
        start = stream.read(MAX_TEXT_BYTES + 1)
        for media_type, signature in _IMAGES.items():
            if re.match(signature, start):
                if path.stat().st_size > MAX_IMAGE_BYTES:
                    raise ToolError(f"The image is over the limit of {MAX_IMAGE_BYTES:,} bytes.")
                return Image.from_bytes(start + stream.read(MAX_IMAGE_BYTES), media_type)
        if len(start) <= MAX_TEXT_BYTES:
            file = TextFile.of(path, start, named)
            # Masked as a whole, because a page may start in the middle of a private key.
            lines = io.StringIO(masked(file.text), newline=None)
            return replace(_page(lines, first, last, column, file.encoding), file=file)
        encoding, mark = encoding_of(path, start, named)
        stream.seek(len(mark))
        try:
            with io.TextIOWrapper(stream, encoding, "surrogateescape") as text:
                return _page(text, first, last, column, encoding)
        except UnicodeError:
            raise ToolError(f'"{path.name}" is not valid {encoding}.') from None


def _page(text: TextIO, first: int, last: int | None, column: int, encoding: str) -> Page:
    piece = _start_of_line(text, first)
    if column > 1 or len(escaped(piece)) > MAX_OUTPUT_CHARS:
        shown, notes = _part_of_line(text, piece, first, column)
        return _with_notes(shown, notes, first - 1, encoding)
    number, lines, room, notes = first, list[str](), MAX_OUTPUT_CHARS, list[str]()
    while piece and (last is None or number <= last):
        if (room := room - len(escaped(piece))) < 0:
            notes = [f"[Read on with start_line={number}.]"]
            break
        lines.append(piece)
        number += piece.endswith("\n")
        piece = text.readline(_PIECE_CHARS)
    shown = "".join(lines) or "[The file is empty.]"
    return _with_notes(shown, notes, number - 1 if piece else None, encoding)


def _start_of_line(text: TextIO, wanted: int) -> str:
    """Reads up to that line, and gives its first piece."""
    deadline, number = time.monotonic() + MAX_SECONDS, 1
    while (piece := text.readline(_PIECE_CHARS)) and number < wanted:
        if time.monotonic() > deadline:
            raise ToolError(f"Line {wanted:,} is too far in: {MAX_SECONDS:g} s reached {number:,}.")
        number += piece.endswith("\n")
    if not piece and wanted > 1:
        raise ToolError(f"The file ends before line {wanted:,}.")
    return piece


def _part_of_line(text: TextIO, piece: str, number: int, column: int) -> tuple[str, list[str]]:
    """A page of one line, and the notes that lead on from it. `piece` is the line's start."""
    start = column - 1
    # A margin is kept on each side, so that a secret is known even where the page splits it.
    while len(piece) < start + _PIECE_CHARS and not piece.endswith("\n"):
        if not (more := text.readline(_PIECE_CHARS)):
            break
        passed = max(0, min(start, len(piece)) - MARGIN)
        piece, start = piece[passed:] + more, start - passed
    if start >= len(piece):
        raise ToolError(f"Line {number:,} ends before column {column:,}.")
    fits = MAX_OUTPUT_CHARS // 4 if STRAY_BYTE.search(piece) else MAX_OUTPUT_CHARS
    shown = masked(piece, start, start + fits)
    if start + fits < len(piece):
        onward = f"[Read on with start_line={number}, start_column={column + fits}.]"
        return f"{shown}\n[Line {number} is cut.]\n", [onward]
    return shown, [f"[Read on with start_line={number + 1}.]"] if text.read(1) else []


def _with_notes(shown: str, notes: list[str], last: int | None, encoding: str) -> Page:
    if STRAY_BYTE.search(shown):
        notes = ["\n" * (not shown.endswith("\n")) + escapes_note(encoding), *notes]
    return Page(escaped(shown) + "\n".join(notes), last)
