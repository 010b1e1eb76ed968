"""Rejects an attempt in which an agent wrote a file that git ignores. Build output is allowed.

A validator would see such a file and approve, and the commit would then lack it.
"""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path, PurePosixPath

from .changes import Baseline
from .checkouts import Checkout
from .differences import is_within, name_of
from .errors import ChangesRejectedError, quoted
from .ignored import ignored_places, is_cache, lies_in_dependency_tree
from .programs import Git
from .uncommitted import changed_ignored_files

_OUTPUT_FOLDERS = {"build", "dist", "out", "target", "obj", "coverage", ".next", ".cache"}


def reject_ignored_work(
    checkout: Checkout, baseline: Baseline, *, written: Iterable[str], commands: Collection[str]
) -> None:
    """Raises ChangesRejectedError while an ignored file holds what an agent wrote.

    `written` are the paths that its file tools wrote, and `commands` are those that it ran.
    """
    changed, targets = changed_ignored_files(checkout), _from_the_top(checkout.path, written)
    work = {path for path in changed if is_within(path, targets)}
    work |= _in_dependency_trees(checkout.path, targets)
    work |= _source_named_in(commands, checkout.path, changed)
    paths = sorted(map(name_of, work))
    if not paths:
        return
    said = (
        f"Git ignores these, so the commit would lack them: {quoted(paths)}. "
        "Change .gitignore so that it doesn't, write them elsewhere, or remove them."
    )
    if theirs := [path for path in paths if is_within(path, set(baseline.reserved))]:
        said = (
            f"Git ignores these, so they can't be committed, and they are among the user's own "
            f"files: {quoted(theirs)}. Put them back as they were (see {checkout.aside})."
        )
    raise ChangesRejectedError(said, paths=theirs or paths)


def _from_the_top(top: Path, paths: Iterable[str]) -> set[str]:
    real = [Path(os.path.realpath(top / os.path.expanduser(path))) for path in paths]
    top = top.resolve()
    return {path.relative_to(top).as_posix() for path in real if top in path.parents}


def _in_dependency_trees(top: Path, paths: set[str]) -> set[str]:
    """Files that a tool wrote in dependency trees, which are too large to search for changes."""
    inside = {
        path
        for path in paths
        if not is_cache(path) and os.path.isfile(top / path) and lies_in_dependency_tree(top, path)
    }
    places = ignored_places(top) if inside else set()
    return {path for path in inside if is_within(path, places)}


def _source_named_in(commands: Collection[str], top: Path, paths: set[str]) -> set[str]:
    """Guesses what the commands wrote: the files that they name, with a tracked file's suffix."""
    if not (commands and paths):
        return set()
    words = {word for command in commands for word in re.findall(r"[\w.@+-]+", command)}
    suffixes = {PurePosixPath(path).suffix for path in Git(top).fields("ls-files")} - {""}
    return {
        str(path)
        for path in map(PurePosixPath, paths)
        if path.name in words and path.suffix in suffixes and _OUTPUT_FOLDERS.isdisjoint(path.parts)
    }
