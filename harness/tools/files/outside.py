"""Reading outside the workspace, which a person must approve."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Any

from harness.core.messages import ToolCall
from harness.core.threads import call_function
from harness.core.tools import Tool, ToolContext, Verdict
from harness.safety.paths import Workspace

_NOT_FILES = ("/proc", "/sys", "/dev")


class _OutsideFolder(Workspace):
    """Its files go by their full paths, so a secret is also known by the folders above it."""

    def name_of(self, path: Path) -> str:
        return path.as_posix()


def outside_folder(workspace: Workspace, path: str) -> Path | None:
    """The folder that a path names or lies in, if the path is there and plainly leads outside.

    A link in the workspace doesn't count, since it may change between the question and the read.
    """
    try:
        given = Path(os.path.normpath(workspace.root / os.path.expanduser(path)))
        real = Path(os.path.realpath(workspace.root / os.path.expanduser(path), strict=True))
    except (OSError, ValueError):
        return None
    if given.is_relative_to(workspace.root) or real.is_relative_to(workspace.root):
        return None
    folder = real if real.is_dir() else real.parent
    return None if folder == folder.parent or any(map(real.is_relative_to, _NOT_FILES)) else folder


def also_outside(readers: Callable[[Workspace], list[Tool]], workspace: Workspace) -> list[Tool]:
    """The workspace's readers. For a path outside it, each asks where it would have refused."""

    def widened(index: int, inside: Tool) -> Tool:
        def reader_for(path: str) -> tuple[Tool, str]:
            if folder := outside_folder(workspace, path):
                full = str(workspace.root / os.path.expanduser(path))
                return readers(_OutsideFolder(folder))[index], full
            return inside, path

        async def guard(call: ToolCall, ctx: ToolContext[Any]) -> Verdict:
            arguments = inside.validate(call)
            reader, path = await call_function(reader_for, arguments.get("path", "."))
            assert reader.guard
            moved = ToolCall.of(call.id, call.name, call.args | {"path": path})
            verdict: Verdict = await call_function(reader.guard, moved, ctx)
            if reader is inside:
                return verdict
            return Verdict("ask", f"reads {os.path.realpath(path)}, outside the workspace")

        @wraps(inside.function)
        def run(**arguments: Any) -> Any:
            reader, path = reader_for(arguments.get("path", "."))
            return reader.function(**arguments | {"path": path})

        return replace(inside, function=run, guard=guard)

    return [widened(*each) for each in enumerate(readers(workspace))]
