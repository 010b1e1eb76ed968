"""Deleting a file or folder, and showing first what would be lost."""

from __future__ import annotations

import os
import shutil
from collections.abc import Container, Iterator
from hashlib import sha256
from pathlib import Path
from typing import Any

from harness.core.errors import ToolError
from harness.core.tools import ToolContext, ToolResult
from harness.safety.paths import Workspace

from .history import FileHistory, calls_ahead
from .saving import changed_error
from .text import MAX_TEXT_BYTES, read_bytes

_LISTED_FILES = 40


class Deletion:
    """One call's removal of a file, link or folder."""

    def __init__(self, workspace: Workspace, entry: Path, ctx: ToolContext[Any] | None) -> None:
        self._workspace, self._entry, self._ctx = workspace, entry, ctx
        self._name = workspace.name_of(entry)
        self._is_folder = entry.is_dir() and not entry.is_symlink()

    def run(self, recursive: bool) -> None:
        if not self._is_folder:
            self._version(self._entry)
            self._entry.unlink()
        elif recursive or not any(self._entry.iterdir()):
            shutil.rmtree(self._entry)
        else:
            raise self._not_empty()

    def preview(self, recursive: bool) -> ToolResult:
        """The files that would go. Its details change when any of them does."""
        if not self._is_folder:
            return ToolResult("", {self._name: self._version(self._entry)})
        files = {self._workspace.name_of(path): _stamp(path) for path in sorted(self._files())}
        if files and not recursive:
            raise self._not_empty()
        lines = [f"-{name}" for name in list(files)[:_LISTED_FILES]]
        if len(files) > _LISTED_FILES:
            lines.append(f"and {len(files) - _LISTED_FILES:,} more files")
        return ToolResult("\n".join(lines), {"files": ascii(files)})

    def _files(self) -> Iterator[Path]:
        """All but those that an earlier call of the reply is about to take away."""
        ahead = calls_ahead(self._ctx) if self._ctx else []
        arguments = {"move": "source", "delete": "path"}
        gone = {
            Path(os.path.normpath(self._workspace.root / str(call.args.get(arguments[call.name]))))
            for call in ahead
            if call.name in arguments
        }
        for folder, folders, files in os.walk(self._entry):
            folders[:] = [name for name in folders if Path(folder, name) not in gone]
            yield from {Path(folder, name) for name in files} - gone

    def _version(self, path: Path) -> str:
        """Raises ToolError if the file has changed since the session read it."""
        is_readable = not path.is_symlink() and path.is_file() and os.access(path, os.R_OK)
        if not (self._ctx and is_readable and path.stat().st_size <= MAX_TEXT_BYTES):
            return _stamp(path)
        history, found = FileHistory(self._name, self._ctx), sha256(read_bytes(path)).hexdigest()
        if history.is_outdated(found):
            raise changed_error(self._name)
        return history.before_reply(found)

    def _not_empty(self) -> ToolError:
        return ToolError(f'"{self._name}" is not empty. Set recursive to delete all that it holds.')


def removable(workspace: Workspace, path: str, unchecked: Container[str] = ()) -> Path:
    """The entry that the path names, if it and all that it holds may leave their place."""
    entry, given = workspace.resolve_for_change(path), workspace.root / os.path.expanduser(path)
    if os.path.islink(given):
        return workspace.resolve_for_change(given.parent) / given.name
    if entry == workspace.root:
        raise ToolError("The workspace itself can't be moved or deleted.")
    for folder, folders, files in os.walk(entry):
        if os.path.basename(folder) in unchecked:
            folders.clear()
            continue
        for inner in (Path(folder, name) for name in folders + files):
            if workspace.withholds(inner) or inner.name.casefold() == ".git":
                raise ToolError(
                    f'"{path}" holds {workspace.name_of(inner)}, which is a secret or belongs to '
                    "git. Handle its other files one by one, or leave it to the user."
                )
    return entry


def _stamp(path: Path) -> str:
    status = path.lstat()
    return f"{status.st_size} {status.st_mtime_ns}"
