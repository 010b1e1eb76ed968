"""The file tools: what the model is told of each, and what each may touch."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Any

from harness.core.errors import ToolError
from harness.core.messages import Image, ToolCall
from harness.core.threads import call_function, in_own_thread
from harness.core.tools import Guard, Tool, ToolContext, ToolResult, Verdict, tool
from harness.safety.paths import OutsideWorkspaceError, StrPath, Workspace
from harness.tools.masking import masking
from harness.tools.undo.steps import deleted, moved, new_folders, with_steps

from .changes import PlannedWrite, Target
from .deleting import Deletion, removable
from .history import Sighting, calls_ahead
from .near_misses import path_hint
from .outside import also_outside
from .path_tool import path_tool
from .reading import Page, read_page
from .search import Search

# Packages bring test keys and certificates, and can be installed again.
_INSTALLED = {"node_modules", "site-packages"}


def file_tools(root: StrPath = ".", *, asks_to_read_outside: bool = False) -> list[Tool]:
    """Tools that read, search and change the files under `root`.

    With `asks_to_read_outside`, a read elsewhere is left to the policy, and not refused.
    """
    workspace = Workspace(root)
    reading = also_outside(_reading, workspace) if asks_to_read_outside else _reading(workspace)
    tools = [*reading, *_writing(workspace), *_rearranging(workspace)]
    return [masking(_with_path_hints(workspace, each)) for each in tools]


def _reading(workspace: Workspace) -> list[Tool]:
    def read_file(
        path: str,
        start_line: int = 1,
        end_line: int | None = None,
        encoding: str | None = None,
        start_column: int = 1,
        ctx: ToolContext[Any] | None = None,
    ) -> str | Image | ToolResult:
        """Read a file to see what it says. Give only the path, unless the file is long."""
        if os.path.isdir(path):
            raise ToolError(
                f'"{workspace.name_of(Path(path))}" is a folder. Call grep to search its files '
                "for a word, or list_files to see their names."
            )
        # Models count from 0 too, and write 0 or -1 for "to the end".
        start_line, end_line = start_line or 1, None if end_line in (0, -1) else end_line
        page = read_page(Path(path), start_line, end_line, encoding, start_column)
        if not isinstance(page, Page):
            return page
        if not (file := page.file):
            return page.text
        name = workspace.name_of(Path(path))
        return Sighting(name, file.sha256, file.named, start_line, page.last).noted(page.text, ctx)

    def list_files(path: str = ".") -> str:
        """List the names in one folder."""
        return Search(workspace).list_folder(Path(path))

    def find_files(pattern: str, path: str = ".", include_ignored: bool = False) -> str:
        """Find files by name, at any depth, with a glob such as *.py or src/**/test_*."""
        return Search(workspace, include_ignored).find(Path(path), pattern)

    def grep(
        pattern: str,
        path: str = ".",
        glob: str = "*",
        ignore_case: bool = False,
        encoding: str | None = None,
        include_ignored: bool = False,
    ) -> str:
        """Search the text of all files for a word or Python regular expression, and show where."""
        search = Search(workspace, include_ignored)
        return search.grep(Path(path), pattern, glob, ignore_case, encoding)

    reader = path_tool(workspace.root, reads="path", read_only=True, idempotent=True)
    return [reader(_worded(workspace, each)) for each in (read_file, list_files, find_files, grep)]


def _writing(workspace: Workspace) -> list[Tool]:
    def write_file(
        path: str, content: str, encoding: str | None = None, ctx: ToolContext[Any] | None = None
    ) -> str | ToolResult:
        """Create a new file and its folders, or replace all of a file that you have read."""
        target = Target(workspace, Path(path), ctx)
        steps = target.save(change := target.write(content, encoding))
        result = change.noted(f"Wrote {len(change.data):,} bytes to {target.name}.", ctx)
        return with_steps(result, steps, workspace, ctx)

    def edit_file(
        path: str,
        old_text: str,
        new_text: str,
        replace_all: bool = False,
        encoding: str | None = None,
        ctx: ToolContext[Any] | None = None,
    ) -> str | ToolResult:
        """Change part of a file. old_text is exact text that occurs once, unless replace_all."""
        target = Target(workspace, Path(path), ctx)
        steps = target.save(change := target.edit(old_text, new_text, replace_all, encoding))
        result = change.noted(f"Replaced {change.replacements} in {target.name}.", ctx)
        return with_steps(result, steps, workspace, ctx)

    def mkdir(path: str, ctx: ToolContext[Any] | None = None) -> str | ToolResult:
        """Create a folder and its parents."""
        steps = new_folders(workspace, Path(path))
        Path(path).mkdir(parents=True, exist_ok=True)
        return with_steps(f"{workspace.name_of(Path(path))}/ exists now.", steps, workspace, ctx)

    def planned(call: ToolCall, target: Target) -> PlannedWrite:
        if "old_text" in call.args:  # Not by name: a program may have renamed the tool.
            return target.edit(**_without_path(edit.validate(call)))
        return target.write(**_without_path(write.validate(call)))

    def preview(call: ToolCall, ctx: ToolContext[Any]) -> ToolResult:
        target = Target(workspace, workspace.resolve(call.args["path"]), ctx)
        # A reply's calls can be approved together, so each is shown as it will be in its turn.
        for earlier in calls_ahead(ctx):
            with suppress(ToolError, ValueError):
                is_change = earlier.name in (write.name, edit.name)
                if is_change and workspace.resolve(str(earlier.args.get("path"))) == target.path:
                    target.assume(planned(earlier, target))
        change = planned(call, target)
        # An edit does the same whether or not the calls before it are approved. A write doesn't.
        lost = change.replacements or change.sighting.replaced
        basis = {"path": target.name, "origin": target.origin, "lost": lost}
        return ToolResult(target.preview(change), basis)

    def writer(function: Callable[..., Any], **options: Any) -> Tool:
        return path_tool(workspace.root, writes="path", **options)(_worded(workspace, function))

    write, edit = (
        writer(each, preview=_worded(workspace, preview)) for each in (write_file, edit_file)
    )
    return [write, edit, writer(mkdir, idempotent=True)]


def _without_path(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if name != "path"}


def _rearranging(workspace: Workspace) -> list[Tool]:
    """These act on a link itself, so they can't take their paths resolved."""

    def movable(source: str, destination: str) -> tuple[Path, Path]:
        old, new = removable(workspace, source), workspace.resolve_for_change(destination)
        old.lstat()
        if new.is_dir() and new != old and not os.path.lexists(inside := new / old.name):
            raise ToolError(
                f'"{destination}" exists, and is a folder. To move into it, call again with '
                f'source "{source}" and destination "{workspace.name_of(inside)}".'
            )
        if os.path.lexists(new) or os.path.islink(workspace.root / destination):
            raise ToolError(f'"{destination}" exists. Give the whole new path, or delete it first.')
        if new.is_relative_to(old):
            raise ToolError(f'"{source}" can\'t be moved into itself.')
        return old, new

    def move(
        source: str, destination: str, ctx: ToolContext[Any] | None = None
    ) -> str | ToolResult:
        """Move or rename a file or folder. The destination is its new path, and must be free."""
        old, new = movable(source, destination)
        steps = new_folders(workspace, new.parent)
        steps.append(moved(workspace, old, new))
        new.parent.mkdir(parents=True, exist_ok=True)
        old.rename(new)
        return with_steps(f"Moved {source} to {destination}.", steps, workspace, ctx)

    def delete(
        path: str, recursive: bool = False, ctx: ToolContext[Any] | None = None
    ) -> str | ToolResult:
        """Delete a file, link or empty folder. A folder with content needs recursive."""
        entry = removable(workspace, path, unchecked=_INSTALLED)
        steps = deleted(workspace, entry)
        Deletion(workspace, entry, ctx).run(recursive)
        return with_steps(f"Deleted {path}.", steps, workspace, ctx)

    def preview_move(call: ToolCall, _: ToolContext[Any]) -> str:
        movable(call.args["source"], call.args["destination"])
        return ""  # Nothing is lost by a move, so its arguments say it all.

    def preview_delete(call: ToolCall, ctx: ToolContext[Any]) -> ToolResult:
        given = deleter.validate(call)
        entry = removable(workspace, given["path"], unchecked=_INSTALLED)
        return Deletion(workspace, entry, ctx).preview(given["recursive"])

    def guard_move(call: ToolCall, _: ToolContext[Any]) -> Verdict:
        source, destination = call.args["source"], call.args["destination"]
        removable(workspace, source)
        workspace.resolve_for_change(destination)
        return Verdict("ask", f"moves {source} to {destination}")

    def guard_delete(call: ToolCall, _: ToolContext[Any]) -> Verdict:
        entry = removable(workspace, call.args["path"], unchecked=_INSTALLED)
        content = " and all that it holds" if entry.is_dir() and not entry.is_symlink() else ""
        return Verdict("ask", f"deletes {workspace.name_of(entry)}{content}")

    def alone(function: Callable[..., Any], guard: Guard, preview: Callable[..., Any]) -> Tool:
        function, preview = _worded(workspace, function), _worded(workspace, preview)
        return tool(function, guard=guard, preview=preview, parallel=False)

    deleter = alone(delete, guard_delete, preview_delete)
    return [alone(move, guard_move, preview_move), deleter]


def _with_path_hints(workspace: Workspace, file_tool: Tool) -> Tool:
    """The same tool. Where it refuses a path outside the workspace, it says what is inside."""

    async def guard(call: ToolCall, ctx: ToolContext[Any]) -> Verdict:
        assert file_tool.guard
        try:
            verdict: Verdict = await call_function(file_tool.guard, call, ctx)
        except OutsideWorkspaceError as error:
            hint = await in_own_thread(path_hint, error.path, Search(workspace).names())
            raise ToolError(f"{error}{hint or ' Give a path relative to that.'}") from error
        return verdict

    return replace(file_tool, guard=guard)


def _worded(workspace: Workspace, function: Callable[..., Any]) -> Callable[..., Any]:
    """The same function, with the system's refusals as plain words for the model."""

    @wraps(function)
    def run(*positional: Any, **arguments: Any) -> Any:
        try:
            return function(*positional, **arguments)
        except OSError as error:
            words = f"{error.strerror or error}."
            with suppress(TypeError):
                name = workspace.name_of(Path(error.filename))
                words = f'"{name}": {words}'
                if isinstance(error, FileNotFoundError):
                    words += path_hint(name, Search(workspace).names())
            raise ToolError(words) from error

    return run
