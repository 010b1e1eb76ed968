"""Files of JSON lines that are only appended to, and what a crash can leave at their end."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from pydantic_core import from_json

from .durable_files import make_folder, sync, write_whole

BLOCK = 4096
_SECTOR = 512
_NEWLINE = ord("\n")
_NULS = re.compile(rb"\0+")


def whole_lines(file: IO[bytes]) -> Iterator[bytes]:
    """The lines that were whole at the start. A writer may be replacing what follows them."""
    left = whole_size(file)
    file.seek(0)
    for line in file if left else ():
        if (left := left - len(line)) <= 0:
            yield line[: len(line) + left].removesuffix(b"\n") + b"\n"
            return
        if line[-1] == _NEWLINE:
            yield line


def whole_size(file: IO[bytes]) -> int:
    """Where the whole lines end. What follows is a write that never finished, or not yet."""
    return last_whole_line(file)[1]


def last_whole_line(file: IO[bytes]) -> tuple[bytes, int]:
    """That line, which may lack its newline, and where it ends."""
    end = file.seek(0, os.SEEK_END)
    line = _line_before(file, end)
    start = end - len(line)
    if line.endswith(b"\n"):
        if not _has_unwritten_blocks(line, start):
            return line, end
    # No line is JSON until it is complete. With one byte more, it is a line whose newline was
    # changed, which is damage for its reader to report.
    elif _is_object(written := line.rstrip(b"\0")) or _is_object(written[:-1]):
        return written, start + len(written)
    return _line_before(file, start), start


def mend_end(file: IO[bytes], aside: Path) -> int:
    """Make the file end with a newline, and give its size. Torn bytes go to the folder `aside`.

    Each change is synced, or a power cut could mix the old end with the next line.
    """
    line, size = last_whole_line(file)
    file.seek(size)
    if torn := file.read():
        set_aside([torn], aside, ".torn")
        file.truncate(size)
        sync(file.fileno())
    file.seek(size)
    if line and not line.endswith(b"\n"):
        size += file.write(b"\n")
        file.flush()
        sync(file.fileno())
    return size


def set_aside(pieces: Iterable[bytes], folder: Path, suffix: str) -> Path:
    """Keep bytes that would otherwise be destroyed, in a new file in that folder."""
    make_folder(folder)
    write_whole(path := folder / f"{time.time_ns()}{suffix}", pieces, folder / "draft")
    return path


def _line_before(file: IO[bytes], end: int) -> bytes:
    length = BLOCK
    while True:
        start = file.seek(max(0, end - length))
        data = file.read(end - start)
        if (cut := data.rfind(b"\n", 0, -1) + 1) or not start:
            return data[cut:]
        length *= 8


def _has_unwritten_blocks(line: bytes, start: int) -> bool:
    """Blocks that never reached the disk read as NULs, which JSON never holds. A run is at least
    a sector long, unless it fills up the sector in which the line before ended."""
    if b"\0" not in line:
        return False
    runs = [run.span() for run in _NULS.finditer(line)]
    if _is_object(line[runs[-1][1] :]):  # This line is whole, so the NULs were an earlier one.
        return False
    return all(
        stop - at >= _SECTOR or (at == 0 and (start + stop) % _SECTOR == 0) for at, stop in runs
    )


def _is_object(data: bytes) -> bool:
    try:
        return isinstance(from_json(data), dict)
    except ValueError:
        return False
