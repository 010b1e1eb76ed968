"""A workspace's own instructions to the model."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path

from harness.core.errors import ToolError
from harness.safety.injection.scan import injection_warning
from harness.safety.paths import StrPath, Workspace
from harness.safety.secrets import masked

from .files.text import STRAY_BYTE, TextFile, escaped

INHERITED_FILES = ("AGENTS.md", "CLAUDE.md")
FILES = (*INHERITED_FILES, "SOUL.md", "USER.md", "MEMORY.md")
MAX_FILE_CHARS = 40_000


@dataclass(frozen=True)
class InstructionFiles:
    """What a workspace's instruction files say, and what is wrong with them."""

    text: str
    """For the model. Empty if the workspace has no instructions."""
    warnings: tuple[str, ...]
    """For the person: files that the scan flagged, that were cut, or that were left out."""


def read_instructions(root: StrPath = ".") -> InstructionFiles:
    """The instruction files of `root` and of its repository's folders above it, as they are now."""
    folder = Workspace(root).root
    repository = Workspace(_repository_top(folder))
    above = [each for each in reversed(folder.parents) if each.is_relative_to(repository.root)]
    places = [(each, name) for each in above for name in INHERITED_FILES]
    sections: dict[str, str] = {}
    warnings = []
    for place, file in [*places, *((folder, name) for name in FILES)]:
        name = Path(os.path.relpath(place / file, folder)).as_posix()
        try:
            if not (spelled := _spelling(file, place)):
                continue
            path = repository.resolve((place / spelled).relative_to(repository.root))
            text = re.sub("\r\n?", "\n", masked(TextFile.read(path).text)).strip()
        except (ToolError, OSError) as error:
            warnings.append(f"{name} was left out: {error}")
            continue
        if not text or (written := text) in sections:  # CLAUDE.md is often a copy or a link.
            continue
        if STRAY_BYTE.search(text):
            note = f"{name} has bytes that are not UTF-8, which are given as \\xNN escapes."
            text = f"{escaped(text)}\n\n[{note}]"
            warnings.append(f"{note} Save it as UTF-8.")
        if len(text) > MAX_FILE_CHARS:
            cut = f"{name} was cut at {MAX_FILE_CHARS:,} of its {len(text):,} characters."
            text = f"{text[:MAX_FILE_CHARS]}\n\n[{cut}]"
            warnings.append(f"{cut} Shorten it.")
        if warning := injection_warning(text, name):
            warnings.append(warning)
        sections[written] = f"# From {name}\n\n{text}"
    return InstructionFiles("\n\n".join(sections.values()), tuple(warnings))


def _repository_top(folder: Path) -> Path:
    """Another user's repository doesn't count, as anybody could make one of /tmp."""
    for each in (folder, *folder.parents):
        if os.path.exists(git := each / ".git"):
            return each if git.lstat().st_uid == folder.stat().st_uid else folder
    return folder


def _spelling(name: str, root: Path) -> str | None:
    """In any letter case, so that a workspace reads the same on every file system."""
    if os.path.lexists(root / name):
        return name
    return min((each for each in os.listdir(root) if each.lower() == name.lower()), default=None)
