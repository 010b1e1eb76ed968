"""The changes that a session's file tools have made, to be shown or taken back."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

from harness.core.errors import ToolError
from harness.core.messages import Message
from harness.core.snapshot import RunSnapshot
from harness.safety.paths import StrPath, Workspace
from harness.tools.files.deleting import removable
from harness.tools.files.diff import diff
from harness.tools.files.saving import save
from harness.tools.files.text import TextFile, read_bytes

from .notes import undone_positions, with_undo_noted
from .steps import Kept, Step

_CHANGED_SINCE = "it has changed since"
_FOLDER_STEPS = ("folder", "no folder")
_WRITERS = ("write_file", "edit_file", "move", "delete")


@dataclass
class UndoReport:
    """What an undo did."""

    restored: list[str] = field(default_factory=list)
    left: dict[str, str] = field(default_factory=dict)
    """By path, why it was left as it is."""


class FileChanges:
    """What the file tools changed in `root` from the start of a turn on, and is not undone yet.

    A shell command's changes are not among them.
    """

    def __init__(self, snapshot: RunSnapshot, root: StrPath = ".", since_turn: int = 0) -> None:
        self._snapshot, self._workspace = snapshot, Workspace(root)
        self._start = snapshot.turns[since_turn].start if snapshot.turns else 0
        undone = undone_positions(snapshot)
        self._results = [
            (position, result, kept)
            for position, result in enumerate(snapshot.transcript[self._start :], self._start)
            if (kept := Kept.in_result(result)) and kept.steps
            if kept.root == str(self._workspace.root)
            if not any(position in span for span in undone)
        ]

    def __bool__(self) -> bool:
        return bool(self._results)

    @property
    def last_turn(self) -> int | None:
        """The number of the latest turn that has one of these changes."""
        if not self._results:
            return None
        return sum(turn.start <= self._results[-1][0] for turn in self._snapshot.turns) - 1

    @property
    def paths(self) -> list[str]:
        """The files that were changed, or the folders if that is all."""
        steps = [step for _, step in self._latest_first()]
        files = [step for step in steps if step.kind not in _FOLDER_STEPS]
        return sorted({step.path for step in files or steps})

    @property
    def has_unknown_calls(self) -> bool:
        """Whether a file tool was cut off, so that it may have made a change that is not kept."""
        snapshot = self._snapshot
        cut_off = [each.name for each in snapshot.transcript[self._start :] if each.interrupted]
        states = ((call, snapshot.calls.get(call.id)) for call in snapshot.open_calls)
        cut_off += [call.name for call, state in states if state and state.started]
        return any(name in _WRITERS for name in cut_off)

    def diff(self) -> str:
        """One unified diff a file. One that has changed since has each call's own diff instead."""
        files: dict[str, _Versions] = {}
        moves: list[Step] = []
        lines = []
        for result, step in self._latest_first():
            if step.kind == "moved":
                files = {_moved(name, step.path, step.origin): each for name, each in files.items()}
                moves.insert(0, step)
                lines.append(f"moved {step.origin} to {step.path}\n")
            elif step.kind in ("created", "changed", "deleted"):
                if step.path not in files:
                    files[step.path] = self._versions(step, moves)
                files[step.path].go_back(step, result)
        return "".join([*reversed(lines), *(files[name].diff() for name in sorted(files))])

    def undo(self) -> UndoReport:
        """Take the changes back, latest first. A file that anyone has changed since is left."""
        report = UndoReport()
        for _, step in self._latest_first():
            if step.path in report.left:
                continue
            try:
                if step.kind == "moved" and any(_is_in(name, step.path) for name in report.left):
                    raise ToolError("a file in it could not be restored")
                self._take_back(step)
            except (ToolError, OSError, ValueError) as error:
                report.left[step.path] = getattr(error, "strerror", None) or str(error).rstrip(".")
            else:
                if step.kind not in _FOLDER_STEPS:
                    report.restored.append(step.path)
                if step.kind == "moved":
                    report.restored = [_moved(x, step.path, step.origin) for x in report.restored]
        report.restored = sorted(set(report.restored) - report.left.keys())
        return report

    def noted(self, snapshot: RunSnapshot, report: UndoReport) -> RunSnapshot:
        """The snapshot with this undo on record, so that the model is told of it."""
        return with_undo_noted(snapshot, self._start, report.restored, list(report.left))

    def _latest_first(self) -> Iterator[tuple[Message, Step]]:
        for _, result, kept in reversed(self._results):
            yield from ((result, step) for step in reversed(kept.steps))

    def _versions(self, step: Step, later_moves: list[Step]) -> _Versions:
        name, data = step.path, None
        if step.kind != "deleted":
            for move in later_moves:
                name = _moved(name, move.origin, move.path)
            with suppress(ToolError, OSError):
                data = read_bytes(self._workspace.resolve(name))
        return _Versions(name, data, data)

    def _entry(self, name: str) -> Path:
        """A session may come from anyone, so its paths are checked as a tool's are."""
        given = self._workspace.root / name
        if given.is_symlink():
            return self._workspace.resolve_for_change(given.parent) / given.name
        return self._workspace.resolve_for_change(given)

    def _take_back(self, step: Step) -> None:
        path = self._entry(step.path)
        if step.not_kept:
            raise ToolError(step.not_kept)
        match step.kind:
            case "created":
                if os.path.lexists(path):
                    _as_left(path, step)
                    path.unlink()
            case "changed":
                after = _as_left(path, step)
                save(path, step.before(after), after)
            case "folder":
                with suppress(OSError):  # Whatever was put in it since stays.
                    path.rmdir()
            case "no folder":
                path.mkdir(step.mode & 0o777 | 0o700, parents=True, exist_ok=True)
            case "deleted":
                save(_free(path), step.before(b""), None, step.mode & 0o777)
            case "no link":
                _free(path).symlink_to(step.origin)
            case "moved":
                removable(self._workspace, step.path).lstat()
                if step.sha256:
                    _as_left(path, step)
                path.rename(_free(self._entry(step.origin), f"{step.origin} exists again"))


@dataclass
class _Versions:
    """A file as it is now, and as it was before the steps that have been gone through."""

    name: str
    now: bytes | None
    earlier: bytes | None
    diffs_of_calls: list[str] = field(default_factory=list)
    is_traced: bool = True

    def go_back(self, step: Step, result: Message) -> None:
        own = (result.details or {}).get("diff") or f"{step.kind} {step.path}\n"
        self.diffs_of_calls.insert(0, str(own))
        found = "" if self.earlier is None else sha256(self.earlier).hexdigest()
        try:
            self.earlier = None if step.kind == "created" else step.before(self.earlier or b"")
        except ValueError:
            self.is_traced = False
        self.is_traced &= found == step.sha256 and not step.not_kept

    def diff(self) -> str:
        if not self.is_traced:
            return "".join(self.diffs_of_calls)
        if self.earlier == self.now:
            return ""
        kind = "created" if self.earlier is None else "deleted" if self.now is None else "changed"
        with suppress(ToolError):  # It is not text.
            before = None if self.earlier is None else self._text(self.earlier)
            if shown := diff(before, self._text(self.now or b""), self.name):
                return shown.replace(f"+++ b/{self.name}", "+++ /dev/null", self.now is None)
        return f"{kind} {self.name}\n"

    def _text(self, data: bytes) -> str:
        return TextFile.of(Path(self.name), data, None).text


def _moved(name: str, source: str, destination: str) -> str:
    return destination + name.removeprefix(source) if _is_in(name, source) else name


def _is_in(name: str, entry: str) -> bool:
    return f"{name}/".startswith(f"{entry}/")


def _as_left(path: Path, step: Step) -> bytes:
    data = read_bytes(path) if path.is_file() and not path.is_symlink() else None
    if data is None or sha256(data).hexdigest() != step.sha256:
        raise ToolError(_CHANGED_SINCE)
    return data


def _free(path: Path, otherwise: str = "it exists again") -> Path:
    if os.path.lexists(path):
        raise ToolError(otherwise)
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
