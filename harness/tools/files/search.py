"""Listing and searching a workspace, within limits of time and output."""

from __future__ import annotations

import io
import marshal
import os
import re
import stat
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import translate
from itertools import accumulate, chain, groupby, islice
from operator import attrgetter, itemgetter
from pathlib import Path

from harness.core.errors import ToolError
from harness.safety.paths import StrPath, Workspace, is_secret
from harness.safety.secrets import secrets_in, with_masks

from .ignore_rules import IgnoreRules, rules_above
from .reading import MAX_OUTPUT_CHARS, MAX_SECONDS
from .text import MAX_TEXT_BYTES, STRAY_BYTE, TextFile, codec_named, escaped, escapes_note

MAX_PATTERN_CHARS = 2000

# Skipped even where no .gitignore names them.
_ALWAYS_SKIPPED = {
    *(".git", ".hg", ".svn", "node_modules", "venv", ".venv", ".tox", ".nox", ".next"),
    *("__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache"),
}
_MAX_NAMES = 20_000
_BATCH_CHARS = 4_000_000
_LINE_CHARS = 300
_MAX_HITS = MAX_OUTPUT_CHARS // 4  # More than fit in a result.


def workspace_paths(root: StrPath = ".") -> Iterator[str]:
    """The paths that a search sees, as far as its time limit allows. A folder's ends in "/"."""
    workspace = Workspace(root)
    with suppress(_OutOfTime):
        for name in Search(workspace)._walk(workspace.root):
            yield name + "/" * os.path.isdir(os.path.join(workspace.root, name))


_Folder = tuple[Path, IgnoreRules | None]
"""A folder to look in, with the rules that reach it from above."""


class Search:
    """One call's look through the workspace. What it leaves out, it says."""

    def __init__(self, workspace: Workspace, include_ignored: bool = False) -> None:
        self._workspace = workspace
        self._include_ignored = include_ignored
        self._met_ignored = False
        self._deadline = time.monotonic() + MAX_SECONDS
        self._too_big: set[str] = set()
        self._met_stray_bytes = False

    def list_folder(self, folder: Path) -> str:
        return self._report(map(self._described, sorted(folder.iterdir())), "The folder is empty.")

    def outline(self, most: int) -> list[str]:
        """The top-level entries, and those of each further level that fits whole in `most`."""
        root = self._workspace.root
        names: list[str] = []
        folders: list[_Folder] = [(root, IgnoreRules())]
        with suppress(_OutOfTime):
            while folders:
                entries = (entry for each in folders for entry in self._entries(*each))
                level = list(islice(entries, most + 1 if names else _MAX_NAMES))
                if names and len(names) + len(level) > most:
                    break
                names += (name + "/" * bool(inner) for name, inner in level)
                folders = [inner for _, inner in level if inner]
        parents = {name.rstrip("/").rpartition("/")[0] + "/" for name in names}
        return sorted(set(names) - parents)

    def names(self) -> Iterator[str]:
        """The workspace's paths, or as many as can be had quickly."""
        with suppress(_OutOfTime):
            yield from islice(self._walk(self._workspace.root), _MAX_NAMES)

    def find(self, start: Path, glob: str) -> str:
        root = self._workspace.root
        names = (name + "/" * _is_folder(root / name) for name in self._matching(start, glob))
        is_word = re.fullmatch(r"[\w ]+", glob)
        hint = " This searches only names. To search the files' text, call grep." if is_word else ""
        return self._report(names, f"No file matches.{hint}")

    def grep(
        self, start: Path, pattern: str, glob: str, ignore_case: bool, encoding: str | None
    ) -> str:
        codec, nothing = codec_named(encoding or "utf-8"), "No line matches."
        if start != self._workspace.root or glob != "*":
            nothing += " To search all files, call again with only the pattern."
        report = self._report(
            self._readings(start, _bounded(pattern), glob, ignore_case, encoding),
            nothing,
        )
        return f"{report}\n{escapes_note(codec)}" if self._met_stray_bytes else report

    def _readings(
        self, start: Path, pattern: str, glob: str, ignore_case: bool, encoding: str | None
    ) -> Iterator[str]:
        """The hits for the pattern. If it has none, those for what else it may have meant."""
        for note, reading, flags in _readings_of(pattern, ignore_case):
            batches = self._batches(self._matching(start, glob), encoding)
            hits = (hit for batch in batches for hit in self._hits(reading, flags, batch))
            if first := next(hits, None):
                yield from chain([note] if note else [], [first], hits)
                return
            if time.monotonic() > self._deadline - MAX_SECONDS * 3 / 4:
                break  # Another pass might run out of time, and then "none" would be in doubt.
        if problem := _problem_with(pattern):
            raise ToolError(f"The pattern is not a valid regular expression: {problem}.")

    def _described(self, path: Path) -> str:
        if self._workspace.withholds(path):
            return f"{path.name} (withheld)"
        if path.is_symlink():
            return f"{path.name} (link)"
        return path.name + "/" * path.is_dir()

    def _matching(self, start: Path, glob: str) -> Iterator[str]:
        """Names from the root. As text, since Path objects would take most of a search's time."""
        matches = re.compile("|".join(map(translate, _alternatives(_bounded(glob))))).match
        start.stat()  # A missing folder is an error, not an empty result.
        top = self._workspace.name_of(start)
        for name in self._walk(start) if start.is_dir() else [top]:
            forms = (name.rpartition("/")[2], name.removeprefix(f"{top}/"), name)
            if any(map(matches, forms if "/" in glob else forms[:1])):
                yield name

    def _walk(self, start: Path) -> Iterator[str]:
        # A search that starts in an ignored folder is meant to see what is there.
        rules = None if self._include_ignored else rules_above(start, self._workspace.root)
        folders: list[_Folder] = [(start, rules)]
        while folders:
            below = []
            for name, inner in self._entries(*folders.pop()):
                yield name
                below += [inner] if inner else []
            folders += reversed(below)

    def _entries(
        self, folder: Path, rules: IgnoreRules | None
    ) -> Iterator[tuple[str, _Folder | None]]:
        """The names in one folder that a search sees, each with the way in if it is a folder."""
        prefix = f"{self._workspace.name_of(folder)}/".removeprefix("./")
        rules = rules and rules.entering(folder, prefix)
        with suppress(OSError):
            for entry in sorted(os.scandir(folder), key=attrgetter("name")):
                if time.monotonic() > self._deadline:
                    raise _OutOfTime
                name, is_folder = prefix + entry.name, entry.is_dir(follow_symlinks=False)
                withheld = is_secret(name) and self._workspace.withholds(Path(entry))
                if withheld or entry.name in _ALWAYS_SKIPPED:
                    continue
                if rules and rules.ignores(name, is_folder):
                    self._met_ignored = True
                    continue
                yield name, (Path(entry), rules) if is_folder else None

    def _batches(
        self, names: Iterable[str], encoding: str | None
    ) -> Iterator[list[tuple[str, str]]]:
        batch, size, flushed = list[tuple[str, str]](), 0, time.monotonic()
        for name in names:
            with suppress(OSError, ToolError):
                status = (path := self._workspace.root / name).lstat()
                if not stat.S_ISREG(status.st_mode):
                    continue
                if status.st_size > MAX_TEXT_BYTES:
                    self._too_big.add(name)
                    continue
                batch.append((name, text := TextFile.read(path, encoding).text))
                size += len(text)
            if size > _BATCH_CHARS or time.monotonic() > flushed + 1:
                yield batch
                batch, size, flushed = [], 0, time.monotonic()
        if batch:
            yield batch

    def _hits(self, pattern: str, flags: int, batch: list[tuple[str, str]]) -> Iterator[str]:
        if not pattern.isascii():  # It can't match in a file that has another encoding.
            self._met_stray_bytes |= any(STRAY_BYTE.search(text) for _, text in batch)
        seconds = max(0.1, self._deadline - time.monotonic())
        command = [sys.executable, "-I", "-S", str(Path(__file__).with_name("matcher.py"))]
        job = marshal.dumps((pattern, flags, [text for _, text in batch], _MAX_HITS, seconds))
        try:
            done = subprocess.run(
                command, input=job, capture_output=True, timeout=seconds, check=True
            )
        except subprocess.TimeoutExpired as late:
            yield from self._lines(late.stdout or b"", batch)
            raise _OutOfTime from None
        yield from self._lines(done.stdout, batch)

    def _lines(self, matches: bytes, batch: list[tuple[str, str]]) -> Iterator[str]:
        """Masked within the whole file, since one line of a private key doesn't look like one."""
        places = ([*map(int, line.split())] for line in matches.split(b"\n")[:-1])
        for index, in_file in groupby(places, key=itemgetter(0)):
            name, text = batch[index]
            lines, secrets = io.StringIO(text, newline="").readlines(), secrets_in(text)
            offsets = [0, *accumulate(map(len, lines))]
            for _, number, column in in_file:
                length, offset = len(lines[number - 1].rstrip("\r\n")), offsets[number - 1]
                start = max(0, min(column - _LINE_CHARS // 3, length - _LINE_CHARS))
                end = min(start + _LINE_CHARS, length)
                shown = with_masks(text, secrets, offset + start, offset + end)
                self._met_stray_bytes |= bool(STRAY_BYTE.search(shown))
                shown = "..." * (start > 0) + escaped(shown) + "..." * (end < length)
                yield f"{name}:{number}:{shown}"

    def _report(self, found: Iterable[str], nothing: str) -> str:
        lines, room = [], MAX_OUTPUT_CHARS
        try:
            for line in found:
                if (room := room - len(line) - 1) < 0:
                    lines.append("[There are more. Narrow the search.]")
                    break
                lines.append(line)
        except _OutOfTime:
            lines.append(f"[Stopped after {MAX_SECONDS:g} s. Try a simpler pattern or one folder.]")
        if not lines:
            lines.append(nothing)
            if self._met_ignored:
                lines.append("[What .gitignore names was left out. include_ignored searches it.]")
        if big := self._too_big:
            lines.append(f"[Too big to search: {min(big)}, and {len(big) - 1} more.]")
        return "\n".join(lines)


class _OutOfTime(Exception):
    """The search has reached its time limit."""


def _readings_of(pattern: str, ignore_case: bool) -> Iterator[tuple[str, str, int]]:
    """A note for the model, a regular expression and its flags, from the strictest reading on."""
    flags, plain = int(re.IGNORECASE) if ignore_case else 0, re.escape(pattern)
    if _problem_with(pattern):
        pattern = plain
    yield "", pattern, flags
    if pattern != plain and re.search(r"(?<!\\)[(\[]", pattern):
        yield "[Found only as plain text:]", plain, flags
    if not ignore_case:
        yield "[Found only in another letter case:]", pattern, re.IGNORECASE.value


def _problem_with(pattern: str) -> str:
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        return str(error)
    return ""


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _bounded(pattern: str) -> str:
    if len(pattern) > MAX_PATTERN_CHARS:
        raise ToolError(f"A pattern may have {MAX_PATTERN_CHARS:,} characters. Shorten it.")
    return pattern


def _alternatives(glob: str) -> set[str]:
    """What fnmatch lacks: one {a,b}, a **/ that stands for no folder, and names such as [id]."""
    globs = [glob.removeprefix("./")]
    if braces := re.fullmatch(r"([^{]*)\{([^}]*)\}(.*)", globs[0]):
        globs = [braces[1] + choice + braces[3] for choice in braces[2].split(",")]
    globs += [each.replace("**/", "") for each in globs]
    return {*globs, *(each.replace("[", "[[]") for each in map(_unescaped, globs))}


def _unescaped(glob: str) -> str:
    return re.sub(r"\\([][()])", r"\1", glob)
