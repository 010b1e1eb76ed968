"""Runs git and gh: with no shell, no terminal and a time limit."""

from __future__ import annotations

import os
import signal
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .errors import GitError

TIMEOUT_SECONDS = 1800
MAX_COMPLAINT_CHARS = 4000

# Set when Harness is started from a hook, and they would point git at another checkout.
_LOCATIONS = {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"}
_UNATTENDED = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_EDITOR": ":",
    "GIT_OPTIONAL_LOCKS": "0",
    "GH_PROMPT_DISABLED": "1",
}


def run(
    argv: Sequence[str],
    folder: Path,
    *,
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    ok: Sequence[int] = (0,),
) -> str:
    """The program's output, less its last newline. An exit code outside `ok` is a GitError."""
    inherited = {name: value for name, value in os.environ.items() if name not in _LOCATIONS}
    name = " ".join(argv[:2])
    try:
        process = subprocess.Popen(
            argv,
            cwd=folder,
            env={**inherited, **_UNATTENDED, **(env or {})},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            # If our process group is killed, git still ends its step and removes its lock files.
            start_new_session=True,
        )
    except OSError as error:
        remedy = f" Install {argv[0]}." if error.filename == argv[0] else ""
        raise GitError(f"Can't run {name}: {error}.{remedy}") from error
    try:
        output, complaint = process.communicate(stdin, timeout=TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired:
        raise GitError(f"{name} was stopped after {TIMEOUT_SECONDS} seconds.") from None
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGTERM)
    if process.returncode not in ok:
        said = (complaint or output).decode(errors="replace").strip()[-MAX_COMPLAINT_CHARS:]
        raise GitError(f"{name} failed in {folder}: {said or f'exit code {process.returncode}'}")
    return os.fsdecode(output).removesuffix("\n")


@dataclass(frozen=True)
class Git:
    """git in the checkout whose top is `folder`, with its own index or the one given."""

    folder: Path
    index: Path | None = None

    def __call__(self, *args: str, stdin: bytes = b"", ok: Sequence[int] = (0,)) -> str:
        # Without a ceiling, a worktree that lost its .git would pass for the user's checkout.
        env = {"GIT_CEILING_DIRECTORIES": str(self.folder.parent)}
        if self.index:
            env["GIT_INDEX_FILE"] = str(self.index)
        return run(["git", *args], self.folder, stdin=stdin, env=env, ok=ok)

    def fields(self, command: str, *args: str) -> list[str]:
        return self(command, "-z", *args).split("\0")[:-1]

    def update_index(self, *options: str, entries: Iterable[str]) -> None:
        lines = b"".join(os.fsencode(entry) + b"\0" for entry in entries)
        self("update-index", "-z", *options, stdin=lines)

    def commit_at(self, revision: str) -> str | None:
        return self("rev-parse", "-q", "--verify", f"{revision}^{{commit}}", ok=(0, 1)) or None

    def branch(self) -> str | None:
        return self("symbolic-ref", "-q", "HEAD", ok=(0, 1)).removeprefix("refs/heads/") or None

    def own_file(self, name: str) -> Path:
        return self.folder / self("rev-parse", "--git-path", name)


def as_bytes(text: str) -> bytes:
    """Encodes a model's text for git, without NULs or lone surrogates."""
    return text.replace("\0", "").encode(errors="replace")
