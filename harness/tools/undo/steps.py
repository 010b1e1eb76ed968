"""What a file tool keeps with its result, so that its change can be taken back."""

from __future__ import annotations

import os
import stat
import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from hashlib import sha256
from itertools import accumulate, takewhile
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from harness.core.errors import ToolError
from harness.core.messages import Message
from harness.core.tools import ToolContext, ToolResult
from harness.safety.paths import Workspace
from harness.safety.secrets import secrets_in
from harness.tools.files.diff import MAX_DIFF_LINES, same_lines
from harness.tools.files.text import MAX_TEXT_BYTES, read_bytes

MAX_DELETED_ENTRIES = 2000
_DETAILS_KEY = "undo"
_SECRET = "it held a secret, and those are never stored"
_TOO_MUCH = f"it held over {MAX_TEXT_BYTES // 1_000_000} MB or {MAX_DELETED_ENTRIES:,} files"


class Step(BaseModel, frozen=True):
    """One change to one path."""

    kind: Literal["created", "changed", "deleted", "moved", "folder", "no folder", "no link"]
    path: str
    sha256: str = ""
    """Of what the step left in the file."""
    pieces: list[tuple[int, int, str]] = []
    """Spans of what it left, each with the packed bytes that were in their place."""
    mode: int = 0
    origin: str = ""
    """Where a moved path was, or where a deleted link led."""
    not_kept: str = ""
    """Why the step can't be taken back."""

    def before(self, after: bytes) -> bytes:
        """Raises ValueError if the record is damaged."""
        parts: list[bytes] = []
        end, room = 0, MAX_TEXT_BYTES
        for start, stop, packed in self.pieces:
            try:
                old = (stream := zlib.decompressobj()).decompress(b64decode(packed), room + 1)
            except zlib.error as error:
                raise ValueError(error) from error
            if (room := room - len(old)) < 0 or not stream.eof:
                raise ValueError("it is cut or too long")
            parts += after[end:start], old
            end = stop
        return b"".join([*parts, after[end:]])


class Kept(BaseModel):
    """The steps of one call, in order, and the workspace that their paths start from."""

    root: str
    steps: list[Step]

    @classmethod
    def in_result(cls, result: Message) -> Kept | None:
        """A user's own tools have details too, so the key alone doesn't make one."""
        if result.details and _DETAILS_KEY in result.details:
            with suppress(ValidationError):
                return cls.model_validate(result.details[_DETAILS_KEY])
        return None


def with_steps(
    result: str | ToolResult,
    steps: Iterable[Step],
    workspace: Workspace,
    ctx: ToolContext[Any] | None,
) -> str | ToolResult:
    """A tool's result. One that is called as a plain function has no session to keep them in."""
    if not ctx:
        return result
    kept = Kept(root=str(workspace.root), steps=list(steps)).model_dump(exclude_defaults=True)
    result = result if isinstance(result, ToolResult) else ToolResult(result)
    return ToolResult(result.value, {**result.details, _DETAILS_KEY: kept})


def new_folders(workspace: Workspace, folder: Path) -> list[Step]:
    """The steps of making a folder and its parents. Call it before they are made."""
    missing = takewhile(lambda each: not each.exists(), [folder, *folder.parents])
    return [Step(kind="folder", path=workspace.name_of(each)) for each in missing][::-1]


def written(name: str, before: bytes | None, after: bytes) -> Step:
    digest = sha256(after).hexdigest()
    if before is None:
        return Step(kind="created", path=name, sha256=digest)
    return Step(kind="changed", path=name, sha256=digest, **_keeping(before, after))


def moved(workspace: Workspace, old: Path, new: Path) -> Step:
    """The step of a move. Call it before that is done."""
    digest = ""
    with suppress(ToolError, OSError):  # Then it is moved back whatever it holds, as a folder is.
        if old.is_file() and not old.is_symlink():
            digest = sha256(read_bytes(old)).hexdigest()
    origin = workspace.name_of(old)
    return Step(kind="moved", path=workspace.name_of(new), origin=origin, sha256=digest)


def deleted(workspace: Workspace, entry: Path) -> list[Step]:
    """The steps of deleting a file, link or folder. Call it before that is done."""
    steps: list[Step] = []
    size = 0
    try:
        for path in _innermost_first(entry):
            status, name = path.lstat(), workspace.name_of(path)
            mode, size = stat.S_IMODE(status.st_mode), size + status.st_size * path.is_file()
            if len(steps) >= MAX_DELETED_ENTRIES or size > MAX_TEXT_BYTES:
                return [Step(kind="deleted", path=workspace.name_of(entry), not_kept=_TOO_MUCH)]
            if path.is_symlink():
                steps.append(Step(kind="no link", path=name, origin=os.readlink(path)))
            elif path.is_dir():
                steps.append(Step(kind="no folder", path=name, mode=mode))
            elif path.is_file():
                kept = _keeping(path.read_bytes(), b"")
                steps.append(Step(kind="deleted", path=name, mode=mode, **kept))
    except OSError:
        return [Step(kind="deleted", path=workspace.name_of(entry), not_kept="it was not readable")]
    return steps


def _innermost_first(entry: Path) -> Iterator[Path]:
    if not entry.is_symlink():
        for folder, folders, files in os.walk(entry, topdown=False):
            yield from (Path(folder, name) for name in files + folders)
    yield entry


def _keeping(before: bytes, after: bytes) -> dict[str, Any]:
    pieces = list(_differences(before, after))
    whole, kept = _as_text(before), _as_text(b"\n".join(old for _, _, old in pieces))
    secret_lines = (
        line for each in secrets_in(whole) for line in whole[each.start : each.end].split()
    )
    if any(line in kept for line in secret_lines):
        return {"not_kept": _SECRET}
    return {"pieces": [(a, b, b64encode(zlib.compress(old)).decode()) for a, b, old in pieces]}


def _as_text(data: bytes) -> str:
    """Enough to find secrets by, in any encoding: UTF-16 has a NUL beside each ASCII letter."""
    return data.replace(b"\0", b"").decode(errors="replace")


def _differences(before: bytes, after: bytes) -> Iterator[tuple[int, int, bytes]]:
    """The spans of `after` that were different before, and what they held. Whole lines."""
    old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    offsets = [0, *accumulate(map(len, new))]
    head = same_lines(old, new)
    tail = same_lines(old[head:][::-1], new[head:][::-1])
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    if min(len(old), len(new)) > MAX_DIFF_LINES:  # Comparing them could take minutes.
        yield offsets[head], offsets[head + len(new)], b"".join(old)
        return
    for what, old_start, old_stop, start, stop in SequenceMatcher(None, old, new).get_opcodes():
        if what != "equal":
            yield offsets[head + start], offsets[head + stop], b"".join(old[old_start:old_stop])
