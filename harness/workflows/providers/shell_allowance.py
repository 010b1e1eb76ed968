"""Where the user lets a run's commands run: in a sandbox, or on this machine."""

from __future__ import annotations

import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from harness.config import Settings
from harness.safety import Bubblewrap, Docker, Sandbox
from harness.safety.environment import command_environment
from harness.workflows.project import Toolchain


@dataclass(frozen=True)
class ShellAllowance:
    """Whether and where the user lets unsafe commands run. A repository has no say in it."""

    sandbox: Sandbox | None = None
    unsafe: bool = False
    readable: tuple[Path, ...] = ()
    installs: tuple[str, ...] = ()

    @classmethod
    def of(cls, settings: Settings) -> Self:
        """Reads it from the flags if either is given, and otherwise from the config file."""
        table = settings.config.table("workflows")
        if not (settings.sandbox or settings.allow_unsafe_shell):
            unsafe = table.get("allow_unsafe_shell", False)
            settings = replace(settings, sandbox=table.get("sandbox"), allow_unsafe_shell=unsafe)
        return cls(
            # The chat's sandbox in the file is no word that a run may use any command.
            settings.chosen_sandbox() if settings.sandbox else None,
            settings.allow_unsafe_shell,
            tuple(Path(each).expanduser().absolute() for each in table.get("readable", ())),
            tuple(settings.config.table("shell").get("allowed_installs", ())),
        )

    @property
    def any_command(self) -> bool:
        return self.unsafe or self.sandbox is not None

    def check(self) -> None:
        """Raises ConfigError for a sandbox that can't start."""
        if self.sandbox:
            self.sandbox.check()

    def sandbox_for(
        self, folders: Mapping[Path, bool], toolchain: Toolchain | None, seconds: int = 0
    ) -> Sandbox | None:
        """The sandbox for work in the first of `folders`, each with whether it may be changed.

        The repository is read-only. Docker has its image's programs in place of the toolchain.
        """
        if not isinstance(sandbox := self.sandbox, Bubblewrap | Docker):
            return sandbox
        files = next(iter(folders))
        repositories = _git_data(files) + (_git_data(toolchain.root) if toolchain else [])
        mounts = dict.fromkeys([*self.readable, *repositories], False) | dict(folders)
        sandbox = replace(
            sandbox, mounts=tuple(mounts.items()), cpu_seconds=max(sandbox.cpu_seconds, seconds)
        )
        if toolchain and isinstance(sandbox, Bubblewrap):
            return toolchain.shown_in(sandbox, files)
        return sandbox


def _git_data(folder: Path) -> list[Path]:
    """The folders that git needs for a checkout. A worktree's repository lies outside it."""
    found = subprocess.run(
        ["git", "rev-parse", "--path-format=absolute", "--git-common-dir"],
        cwd=folder,
        env=command_environment(distrust=folder),
        capture_output=True,
        text=True,
        check=False,
    )
    places = [*map(Path, found.stdout.splitlines()), folder / ".git"]
    return [each.resolve() for each in places if each.exists()]
