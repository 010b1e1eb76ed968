"""What should not be committed unless a workflow's `allow_paths` says so."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from pydantic import BaseModel

from harness.safety.paths import is_secret
from harness.safety.secrets import secrets_in

from .errors import ChangesRejectedError, listing
from .programs import Git, as_bytes

MAX_FILES = 1000
MAX_FILE_BYTES = 5_000_000
MAX_TOTAL_BYTES = 25_000_000

DEPENDENCY_FOLDERS = {
    *("node_modules", "bower_components", "jspm_packages", ".pnpm-store", "vendor", "Pods"),
    *(".venv", "venv", "site-packages", "__pypackages__", "__pycache__", ".tox", ".nox"),
    *(".gradle", ".terraform"),
}
# What the common hook managers run at a commit.
_HOOK_FILES = (".husky", ".pre-commit-config.yaml", "lefthook.yml", ".lefthook.yml", ".lefthook")


class Objection(BaseModel, frozen=True):
    """Why a path would be rejected, and the pattern that let it through, if one did."""

    path: str
    reason: str
    allowed_by: str | None = None


def screen(
    git: Git, files: Mapping[str, Path], allow_paths: Sequence[str]
) -> tuple[Objection, ...]:
    """Judges added and changed files, and returns what only `allow_paths` let through."""
    sizes = {path: file.lstat().st_size for path, file in files.items()}
    patterns = {path: _allowing(path, allow_paths) for path in sizes}
    hooks = (*_HOOK_FILES, git("rev-parse", "--git-path", "hooks"))
    findings = {
        Objection(path=objection[0], reason=objection[1], allowed_by=patterns[path])
        for path, size in sizes.items()
        if (objection := _objection(path, size, hooks) or _new_secret(git, path, files[path]))
    }
    if excess := _excess(list(sizes.values())):
        findings |= {Objection(path=p, reason=excess, allowed_by=p) for p in patterns.values() if p}
    ordered = tuple(sorted(findings, key=lambda f: (f.path, f.reason, f.allowed_by or "")))
    if rejected := [finding for finding in ordered if not finding.allowed_by]:
        raise ChangesRejectedError(
            f"These may not be committed: {listing([f'{f.path!r} ({f.reason})' for f in rejected])}"
            ". Remove them, have git ignore what a program made, or list them in "
            "workspace.allow_paths.",
            paths=[finding.path for finding in rejected],
        )
    counted = [path for path in sizes if not patterns[path]]
    if excess := _excess([sizes[path] for path in counted]):
        raise ChangesRejectedError(
            f"This is {excess}. Split it, or list generated files in workspace.allow_paths.",
            paths=counted,
        )
    return ordered


def _objection(path: str, size: int, hooks: Sequence[str]) -> tuple[str, str] | None:
    """The path to report, and why it is rejected. A dependency tree is reported by its folder."""
    parts = PurePosixPath(path).parts
    for depth, folder in enumerate(parts[:-1], start=1):
        if folder in DEPENDENCY_FOLDERS:
            return "/".join(parts[:depth]) + "/", "a dependency tree or cache"
    if is_secret(path):
        return path, "named like a credential"
    if any(PurePosixPath(path).is_relative_to(each) for each in hooks):
        return path, "a commit hook, which would run outside any sandbox"
    if size > MAX_FILE_BYTES:
        return path, f"larger than {MAX_FILE_BYTES:,} bytes"
    return None


def _new_secret(git: Git, path: str, file: Path) -> tuple[str, str] | None:
    """A secret that the file adds. One that the repository already has doesn't count."""
    if file.is_symlink() or not file.is_file():
        return None
    text = file.read_bytes().decode(errors="replace")
    # Docs and tests are full of URLs with made-up passwords. A variable's is known by its value.
    found = {text[s.start : s.end]: s.label for s in secrets_in(text) if s.label != "password"}
    for value, label in found.items():
        if not git("grep", "-lF", "-f", "-", "HEAD", "--", stdin=as_bytes(value), ok=(0, 1)):
            return path, f"holds a secret: {label}"
    return None


def _excess(sizes: Sequence[int]) -> str | None:
    if len(sizes) > MAX_FILES:
        return f"a change of more than {MAX_FILES:,} files"
    if sum(sizes) > MAX_TOTAL_BYTES:
        return f"a change of more than {MAX_TOTAL_BYTES:,} bytes"
    return None


def _allowing(path: str, allow_paths: Sequence[str]) -> str | None:
    for pattern in allow_paths:
        glob = pattern.removeprefix("./").strip("/")
        # A leading **/ also means no folder at all.
        for form in (glob, glob.removeprefix("**/")):
            if path == form or fnmatchcase(path, form) or fnmatchcase(path, f"{form}/*"):
                return pattern
    return None
