"""Working out a write or an edit before it is made: for its preview, and again as it runs."""

from __future__ import annotations

import os
from collections import Counter
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

from harness.core.clipping import CUT
from harness.core.errors import ToolError
from harness.core.tools import ToolContext, ToolResult
from harness.safety.paths import Workspace
from harness.tools.undo.steps import Step, new_folders, written

from .diff import diff
from .edits import replaced, rewritten
from .history import FileHistory, Sighting
from .near_misses import path_hint
from .reading import PAGE_NOTE
from .saving import changed_error, save
from .search import Search
from .text import TextFile, codec_named, read_bytes

_KEPT_DIFF_CHARS = 20_000
_DISCARD = "To discard what it holds, delete it first."


@dataclass(frozen=True)
class PlannedWrite:
    """What one call makes of a file. `before` is None for a new file."""

    before: TextFile | None
    text: str
    data: bytes
    sighting: Sighting
    replacements: int = 0

    def noted(self, text: str, ctx: ToolContext[Any] | None) -> str | ToolResult:
        """A tool's result. Its details hold the diff, for a front to show."""
        if isinstance(result := self.sighting.noted(text, ctx), str):
            return result
        shown = diff(self.before.text if self.before else None, self.text, self.sighting.path)
        if len(shown) > _KEPT_DIFF_CHARS:
            shown = shown[:_KEPT_DIFF_CHARS].rpartition("\n")[0] + "\n\\ The rest is not kept\n"
        return ToolResult(text, {**result.details, "diff": shown})


class Target:
    """A file that is about to be changed, and what the session knows of it.

    With no `ctx` the caller is a program and not a model, so it needn't have read the file.
    """

    def __init__(self, workspace: Workspace, path: Path, ctx: ToolContext[Any] | None) -> None:
        self._workspace = workspace
        self.path, self.name = path, workspace.name_of(path)
        if path.is_dir():
            raise ToolError(f'"{self.name}" is a folder. Name a file in it.')
        self._data = read_bytes(path) if path.exists() else None
        if self._data is not None and not os.access(path, os.W_OK):
            raise ToolError(f'"{self.name}" is read-only.')
        self._history = FileHistory(self.name, ctx) if ctx else None
        found = "" if self._data is None else sha256(self._data).hexdigest()
        self.origin = self._history.before_reply(found) if self._history else found
        """The file's hash, leaving aside what calls of the same reply have done to it."""

    def write(self, content: str, encoding: str | None = None) -> PlannedWrite:
        if self._data is None or (not self._data and self._history and self._history.is_empty):
            file = TextFile.empty(self.path, encoding)
        elif self._history and self._history.is_empty:
            raise ToolError(
                f'"{self.name}" exists, and you have not read it. Read it first with read_file, '
                f"and then call again. {_DISCARD}"
            )
        else:
            file = self._open(self._data, encoding)
            if line := self._first_unread_line(file):
                raise ToolError(
                    f'You have not read all of "{self.name}". Read on with start_line={line}, '
                    "and an end_line if long results reach you cut, "
                    f"or use edit_file. {_DISCARD}"
                )
        return self._change(file, rewritten(file, content), known=True)

    def edit(
        self, old_text: str, new_text: str, replace_all: bool = False, encoding: str | None = None
    ) -> PlannedWrite:
        if self._data is None:
            hint = path_hint(self.name, Search(self._workspace).names())
            raise ToolError(f'"{self.name}": No such file.{hint or " Create it with write_file."}')
        file = self._open(self._data, encoding)
        text, count = replaced(file, old_text, new_text, replace_all)
        return self._change(file, text, known=not self._first_unread_line(file), count=count)

    def preview(self, change: PlannedWrite) -> str:
        """The diff, and what it can't show."""
        shown = diff(change.before.text if change.before else None, change.text, self.name)
        if shown and change.sighting.encoding not in (None, "utf-8"):
            shown += f"It is written as {change.sighting.encoding}.\n"
        if shown and self.path.exists() and (links := self.path.stat().st_nlink) > 1:
            shown += f"The file has {links} hard links, and all of them change.\n"
        return shown

    def assume(self, change: PlannedWrite) -> None:
        """Go on as if the change had been saved."""
        self._data = change.data
        if self._history:
            self._history.add(change.sighting)

    def save(self, change: PlannedWrite) -> list[Step]:
        """Make the change, and give the steps by which it can be taken back."""
        steps = new_folders(self._workspace, self.path.parent)
        steps.append(written(self.name, self._data, change.data))
        save(self.path, change.data, self._data)
        return steps

    def _open(self, data: bytes, encoding: str | None) -> TextFile:
        if self._history and self._history.is_outdated(sha256(data).hexdigest()):
            raise changed_error(self.name)
        read_as = self._history.encoding if self._history else None
        file = TextFile.of(self.path, data, encoding or read_as)
        if read_as and not (file.mark or data.isascii()) and codec_named(read_as) != file.named:
            raise ToolError(
                f'You read "{self.name}" as {read_as}, and a write keeps its encoding. '
                f"If it is {file.named}, read it again with that encoding."
            )
        return file

    def _first_unread_line(self, file: TextFile) -> int | None:
        return self._history.first_unread_line(file.sha256) if self._history else None

    def _change(self, file: TextFile, text: str, known: bool, count: int = 0) -> PlannedWrite:
        if self._history:
            _require_no_new_marks(file.text, text)
        data, before = file.encode(text), None if self._data is None else file
        sighting = Sighting(
            self.name,
            sha256(data).hexdigest(),
            file.named,
            last=None if known else 0,
            replaced="" if self._data is None else sha256(self._data).hexdigest(),
        )
        return PlannedWrite(before, text, data, sighting, count)


def _require_no_new_marks(before: str, after: str) -> None:
    """Text that was copied from a shortened result lacks what its mark stands for."""
    for mark in (CUT, PAGE_NOTE):
        if added := Counter(mark.findall(after)) - Counter(mark.findall(before)):
            raise ToolError(
                f'Nothing was written: "{min(added)}" is a mark that was added to a result, and '
                "is not the file's text. Leave it out, and read any lines that it stands for with "
                "start_line and end_line. Or change only a part of the file, with edit_file."
            )
