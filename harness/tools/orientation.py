"""The default instructions: where the model is, what is there, and how to work."""

from __future__ import annotations

import json
import platform
from collections.abc import Container
from contextlib import suppress
from datetime import date

from pydantic import BaseModel

from harness.safety.injection.scan import injection_warning
from harness.safety.paths import Workspace
from harness.safety.secrets import masked

from .files.search import Search

MAX_LISTED = 60
_MAX_NAME_CHARS = 100

# Each with the tool that it needs, if any.
_HOW_TO_WORK = (
    (
        None,
        "To answer a question about the files, read or search them. "
        "Don't guess, and don't ask for them.",
    ),
    ("edit_file", "Read a file before you change it, and change only what was asked for."),
    ("move", "To rename a file, call move."),
    (None, "If a call fails, do what its error says and try again."),
    (None, "Say that something is done only after a tool has done it."),
)


class Orientation(BaseModel):
    """What a session was told of its folder. It is kept, so that the prompt cache stays valid."""

    folder: str
    day: date
    files: str

    @classmethod
    def of(cls, workspace: Workspace) -> Orientation:
        return cls(folder=quoted(str(workspace.root)), day=date.today(), files=_listing(workspace))

    def is_for(self, workspace: Workspace) -> bool:
        return self.folder == quoted(str(workspace.root))

    @property
    def is_todays(self) -> bool:
        return self.day == date.today()

    def text(self, tools: Container[str], *, with_files: bool) -> str:
        system = platform.system().replace("Darwin", "macOS")
        advice = "".join(f"- {line}\n" for tool, line in _HOW_TO_WORK if not tool or tool in tools)
        files = f" At the start it held: {self.files}" if with_files else ""
        # A small model copies a path from here into its file calls, and garbles it. So until the
        # shell is loaded, only that skill's description has the folder's path.
        where = f" Folder: {self.folder}" if "shell" in tools else ""
        return (
            f"You work on the files in the user's folder, with your tools.\n{advice}\n"
            f"Date: {self.day}. System: {system}.{where}\n"
            f"Paths are relative to the folder.{files}"
        )


def _listing(workspace: Workspace) -> str:
    """On one line of JSON, because whoever wrote the repository chose these names."""
    names: list[str] = []
    with suppress(OSError):
        names = Search(workspace).outline(MAX_LISTED)
    shown = [name for name in names[:MAX_LISTED] if len(name) <= _MAX_NAME_CHARS]
    shown = [name for name in shown if not injection_warning(name, "a name")]
    more = f" and {len(names) - len(shown):,} more" if len(shown) < len(names) else ""
    return masked(f"[{', '.join(map(quoted, shown))}]{more}")


def quoted(name: str) -> str:
    """As JSON, so that no character of a name can begin a line of the instructions."""
    return json.dumps(name, ensure_ascii=not name.isprintable())
