"""Commits a ChangeSet. The branch moves last, in one step, and only to what was validated."""

from __future__ import annotations

import os
from contextlib import suppress

from .changes import ChangeSet, differing, verified_scan, verify
from .checkouts import Checkout, tip_of
from .differences import DELETED, name_of, named, scratch_index, staged
from .errors import ChangesDriftedError, ChangesRejectedError, GitError, quoted
from .programs import Git, as_bytes

TRAILER = "Harness-ChangeSet"


def commit(checkout: Checkout, changes: ChangeSet, message: str) -> str | None:
    """The id of the ChangeSet's commit, made now or earlier. None if it has no changes.

    The repository's hooks run, and its signing setting holds. A hook that fails is a
    ChangesRejectedError, and one that alters files (a formatter) a ChangesDriftedError:
    nothing is committed then. The message gains a Harness-ChangeSet trailer.
    """
    if earlier := _earlier_commit(checkout, changes):
        return earlier
    contents = verified_scan(checkout, changes)
    if not contents:
        return None
    if not as_bytes(message).strip():
        raise GitError("The commit message is empty. Give one.")
    parent = changes.baseline.head
    with scratch_index(checkout.path, parent) as git:
        _stage(git, contents)
        text = _run_hooks(git, message)
        if paths := differing(named(staged(git, parent)), changes.contents):
            raise ChangesDriftedError(
                f"A commit hook changed what was validated: {quoted(paths)}. "
                "Run the project's formatters before validation.",
                paths=paths,
            )
        verify(checkout, changes)
        made = _write_commit(git, parent, text, changes.id)
    git = Git(checkout.path)
    # The index goes first, so that nothing is left to do once the commit can be found.
    _stage(git, contents)
    git("update-ref", "-m", f"commit: run {checkout.slug}", "HEAD", made, parent)
    with suppress(GitError):  # As in `git commit`, this hook can't undo anything.
        git("hook", "run", "--ignore-missing", "post-commit")
    return made


def diff_of(checkout: Checkout, changes: ChangeSet) -> str:
    """What committing the ChangeSet would change, as a unified diff."""
    parent = changes.baseline.head
    with scratch_index(checkout.path, parent) as git:
        _stage(git, verified_scan(checkout, changes))
        diff = git("-c", "core.quotePath=false", "diff-index", "--cached", "-p", "-M", parent, "--")
    return os.fsencode(diff).decode(errors="backslashreplace")


def committed_paths(checkout: Checkout) -> list[str]:
    """The paths that the run's commits changed, taken together."""
    ends = checkout.start, tip_of(checkout)
    paths = Git(checkout.root).fields("diff-tree", "-r", "--name-only", *ends, "--")
    return [name_of(path) for path in paths]


def _stage(git: Git, contents: dict[str, str]) -> None:
    deleted = [path for path, content in contents.items() if content == DELETED]
    present = [path for path, content in contents.items() if content != DELETED]
    git.update_index("--force-remove", "--stdin", entries=deleted)
    git.update_index("--add", "--replace", "--stdin", entries=present)


def _run_hooks(git: Git, message: str) -> bytes:
    """Runs the hooks that come before a commit, and returns the message as they leave it."""
    file = git.own_file("HARNESS_EDITMSG")
    file.write_bytes(as_bytes(message).strip() + b"\n")
    hooks = {
        "pre-commit": [],
        "prepare-commit-msg": [str(file), "message"],
        "commit-msg": [str(file)],
    }
    try:
        for hook, arguments in hooks.items():
            git("hook", "run", "--ignore-missing", hook, "--", *arguments)
        return file.read_bytes()
    except GitError as error:
        raise ChangesRejectedError(f"The {hook} hook refused the commit. {error}") from error
    finally:
        file.unlink(missing_ok=True)


def _write_commit(git: Git, parent: str, message: bytes, change_id: str) -> str:
    trailer = f"--trailer={TRAILER}: {change_id}"
    text = git("interpret-trailers", "--no-divider", "--if-exists=add", trailer, stdin=message)
    signs = git("config", "--type=bool", "--default=false", "commit.gpgSign") == "true"
    options = ["-p", parent, *(["-S"] if signs else [])]
    return git("commit-tree", *options, git("write-tree"), stdin=as_bytes(text + "\n"))


def _earlier_commit(checkout: Checkout, changes: ChangeSet) -> str | None:
    """Finds an earlier commit by trailer and by content, since an amended one keeps its message."""
    parent = changes.baseline.head
    span = f"{parent}..{tip_of(checkout)}"
    for found in Git(checkout.root)("rev-list", "-F", f"--grep={changes.id}", span, "--").split():
        with scratch_index(checkout.root, found) as git:
            if named(staged(git, parent)) == changes.contents:
                return found
    return None
