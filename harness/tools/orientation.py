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
    (None, "Questions are usually about these files. Look with your tools, and never guess."),
    ("grep", "To find which file has some text, call grep with one word."),
    ("read_file", "To see what a file says, call read_file."),
    ("edit_file", "To change text in a file, read it, and then call edit_file."),
    ("move", "To rename or move a file, call move."),
    ("write_file", "To make a new file, call write_file."),
    (None, "If a call fails, do what its error says and call again."),
    (None, "Say that something is done only after a tool has done it."),
)


class Orientation(BaseModel):
    """What a session was told of its folder. It is kept, so that the prompt cache stays valid."""

    folder: str
    day: date
    files: str

    @classmethod
    def of(cls, workspace: Workspace) -> Orientation:
        return cls(folder=_quoted(str(workspace.root)), day=date.today(), files=_listing(workspace))

    def is_for(self, workspace: Workspace) -> bool:
        return self.folder == _quoted(str(workspace.root))

    @property
    def is_todays(self) -> bool:
        return self.day == date.today()

    def text(self, tools: Container[str], *, with_files: bool) -> str:
        system = platform.system().replace("Darwin", "macOS")
        advice = "".join(f"- {line}\n" for tool, line in _HOW_TO_WORK if not tool or tool in tools)
        files = f" At the start they were: {self.files}" if with_files else ""
        return (
            f"You work on the files in the user's project. "
            f"(It is at {self.folder} on {system}, and the date is {self.day}.)\n\n{advice}\n"
            f"Paths are relative to the project.{files}"
        )


def _listing(workspace: Workspace) -> str:
    """On one line of JSON, because whoever wrote the repository chose these names."""
    names: list[str] = []
    with suppress(OSError):
        names = Search(workspace).outline(MAX_LISTED)
    shown = [
        masked(name)
        for name in names[:MAX_LISTED]
        if len(name) <= _MAX_NAME_CHARS and not injection_warning(name, "a name")
    ]
    more = f" and {len(names) - len(shown):,} more" if len(shown) < len(names) else ""
    return f"[{', '.join(map(_quoted, shown))}]{more}"


def _quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=not name.isprintable())
