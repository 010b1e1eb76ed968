"""Copies of what no commit holds: a worktree's before it goes, or inline the user's own."""

from __future__ import annotations

import filecmp
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from .checkouts import RUNS, Checkout, release_checkout
from .differences import name_of, scan
from .errors import quoted
from .ignored import ignored_files

MAX_IGNORED_FILES = 10_000
MAX_IGNORED_BYTES = 200_000_000

Stamp = list[int]
"""A file's size and time of change. It tells of a change even where there is no copy."""


def set_aside(checkout: Checkout) -> None:
    """Copies the files that no commit holds, apart from ignored caches and dependency trees.

    Inline, the ignored ones may be a data set, so only those within the limits are copied.
    """
    for name in scan(checkout.path, "HEAD"):
        _copy(checkout, name)
    ignored = ignored_files(checkout.path, outside=RUNS)
    if checkout.isolation == "worktree":
        for name in ignored:
            _copy(checkout, name)
        return
    stamps = {name: stamp for name in ignored if (stamp := _stamp(checkout.path / name))}
    for name in _within_limits(stamps):
        with suppress(PermissionError, FileNotFoundError):  # Another program's, or just removed.
            _copy(checkout, name)
    _stamps_file(checkout).write_text(json.dumps(stamps))


def changed_ignored_files(checkout: Checkout) -> set[str]:
    """The ignored files that are new or changed since the run began."""
    stamps = _stamps(checkout)
    return {
        name
        for name in ignored_files(checkout.path, outside=RUNS)
        if _has_changed(checkout, name, stamps.get(name))
    }


def only_copies(checkout: Checkout) -> list[str]:
    """The files set aside whose content is nowhere else. Inline, the original may be unchanged."""
    return [name for name in _copies(checkout) if not _has_the_same_copy(checkout, name)]


def release_keeping_work(checkout: Checkout, *, may_resume: bool) -> str:
    """Releases the checkout after copying any uncommitted work, and returns a note for the user."""
    if checkout.isolation == "inline":
        said = _what_changed(checkout)
        if not may_resume:
            _drop_needless_copies(checkout)
        return said
    if release_checkout(checkout):
        return ""
    set_aside(checkout)
    release_checkout(checkout, force=True)
    kept = _copies(checkout)
    return f"Files that were not committed are in {checkout.aside}: {_named(kept)}." if kept else ""


def _what_changed(checkout: Checkout) -> str:
    said = []
    if kept := only_copies(checkout):
        said.append(
            f"These files of yours changed during the run: {_named(kept)}. "
            f"Copies from before it are in {checkout.aside}."
        )
    changed = {name for name, was in _stamps(checkout).items() if _has_changed(checkout, name, was)}
    if uncopied := changed.difference(kept):
        said.append(
            "These ignored files changed during the run, and there was no room for a copy of "
            f"them: {_named(uncopied)}."
        )
    return " ".join(said)


def _drop_needless_copies(checkout: Checkout) -> None:
    # The stamps go first: without its copy, a file that was only touched would seem changed.
    _stamps_file(checkout).unlink(missing_ok=True)
    for name in _copies(checkout):
        if _has_the_same_copy(checkout, name):
            (checkout.aside / name).unlink()
    for folder, _, _ in os.walk(checkout.aside, topdown=False):
        with suppress(OSError):
            os.rmdir(folder)


def _within_limits(stamps: Mapping[str, Stamp]) -> Iterator[str]:
    """The files that fit the limits, those near the top first, since people keep theirs there."""
    files, room = MAX_IGNORED_FILES, MAX_IGNORED_BYTES
    for name in sorted(stamps, key=lambda name: (name.count("/"), stamps[name][0], name)):
        if files and (size := stamps[name][0]) <= room:
            files, room = files - 1, room - size
            yield name


def _copy(checkout: Checkout, name: str) -> None:
    source, copy = checkout.path / name, checkout.aside / name
    if name.endswith("/"):
        if checkout.isolation == "worktree":  # Inline, a nested repository stays where it is.
            shutil.copytree(source, copy, symlinks=True, dirs_exist_ok=True)
    elif source.is_symlink() or source.is_file():
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.unlink(missing_ok=True)
        shutil.copy2(source, copy, follow_symlinks=False)


def _copies(checkout: Checkout) -> list[str]:
    found = (path for path in checkout.aside.rglob("*") if path.is_symlink() or path.is_file())
    return [path.relative_to(checkout.aside).as_posix() for path in found]


def _has_changed(checkout: Checkout, name: str, before: Stamp | None) -> bool:
    return _stamp(checkout.path / name) != before and not _has_the_same_copy(checkout, name)


def _has_the_same_copy(checkout: Checkout, name: str) -> bool:
    if checkout.isolation == "worktree":  # Its originals go with it.
        return False
    original, copy = checkout.path / name, checkout.aside / name
    try:
        if original.is_symlink() or copy.is_symlink():
            return original.readlink() == copy.readlink()
        filecmp.clear_cache()  # It would trust a size and a time that it has seen before.
        return filecmp.cmp(original, copy, shallow=False)
    except OSError:
        return False


def _stamp(path: Path) -> Stamp | None:
    with suppress(OSError):
        status = path.lstat()
        return [status.st_size, status.st_ctime_ns]
    return None


def _stamps(checkout: Checkout) -> dict[str, Stamp]:
    file = _stamps_file(checkout)
    return dict(json.loads(file.read_text())) if file.exists() else {}


def _stamps_file(checkout: Checkout) -> Path:
    return checkout.run_folder / "ignored.json"


def _named(names: Iterable[str]) -> str:
    return quoted(sorted(map(name_of, names)))
