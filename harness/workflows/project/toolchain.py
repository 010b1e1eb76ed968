"""A project's tools and dependencies, which git doesn't track and so no worktree has."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self
from urllib.parse import unquote, urlsplit

from harness.safety import Bubblewrap
from harness.safety.environment import command_environment
from harness.workflows.git.programs import Git

from .overlays import make_overlay, site_folders
from .programs import installations, store_variables

_STARTUP = Path(__file__).with_name("startup")
_BUILT = ("_version.py", "__version__.py", "version.py", "*.so")
_PASSED_ON = ("PYENV_VERSION", "RUSTUP_TOOLCHAIN")


@dataclass(frozen=True)
class Toolchain:
    """What is installed in the user's checkout, `root`, and on the user's PATH."""

    root: Path
    environments: tuple[Path, ...]
    """Python's, with the one to use first."""
    node_modules: tuple[Path, ...]
    built: tuple[Path, ...]
    """What installing a Python package wrote into its source: its version, and extensions."""
    overlays: Mapping[Path, Path] = field(default_factory=dict, hash=False)
    """For a Python environment, the one to use in its place."""

    @classmethod
    def of(cls, root: Path) -> Self:
        """Finds a checkout's tools. Tracked files are skipped, so a clone can't choose any."""
        found = [root / name for name in Git(root).fields("ls-files", "--others", "--directory")]
        environments = [
            path
            for path in found
            if os.path.exists(path / "pyvenv.cfg") or os.path.exists(path / "conda-meta")
        ]
        active = Path(os.environ.get("VIRTUAL_ENV", "/")).resolve()
        environments.sort(key=lambda path: (path != active, len(path.parts), path.name != ".venv"))
        return cls(
            root,
            tuple(environments),
            tuple(path for path in found if path.name == "node_modules" and path.is_dir()),
            tuple(
                path
                for path in found
                if any(map(path.match, _BUILT)) and path.with_name("__init__.py").exists()
            ),
        )

    @property
    def installed(self) -> tuple[Path, ...]:
        return (*self.environments, *self.node_modules)

    def variables(self, files: Path) -> dict[str, str]:
        """For a command that works on `files`: a worktree, a copy, or the checkout itself."""
        host = command_environment()
        variables = {name: host[name] for name in _PASSED_ON if name in host}
        folders = (self._overlaid(path.parent) / path.name for path in self._search_path())
        variables["PATH"] = _joined(self._moved(path, files) for path in folders)
        # Bytecode would count as an agent's work, and can outlive an edit in the same second.
        variables["PYTHONDONTWRITEBYTECODE"] = "1"
        if self.environments:
            # Otherwise `uv run` would install the run's files into the user's environment.
            active = self._overlaid(self.environments[0])
            variables |= {"VIRTUAL_ENV": str(active), "UV_NO_SYNC": "1"}
        imported, redirection = self._redirection(files)
        if paths := _joined([*imported, *filter(None, [host.get("PYTHONPATH")])]):
            variables["PYTHONPATH"] = paths
        return variables | redirection

    def with_overlays(self, folder: Path, files: Path) -> Self:
        """The toolchain with Pythons, made in `folder`, that import `files` whatever is set."""
        on_path = [path.parent for path in self._search_path() if path.name == "bin"]
        overlays: dict[Path, Path] = {}
        for each in dict.fromkeys([*self.environments, *on_path]):
            may_hold_project = os.path.exists(each / "pyvenv.cfg") or any(self._installs_in(each))
            if may_hold_project and site_folders(each) and any(each.glob("bin/python*")):
                overlays[each] = folder / str(len(overlays))
                make_overlay(each, overlays[each], *self._redirection(files))
        return replace(self, overlays=overlays)

    def shown_in(self, sandbox: Bubblewrap, files: Path) -> Bubblewrap:
        """The sandbox with the toolchain read-only, and with `files` in the checkout's place.

        So whatever points at the checkout, as an editable install does, finds the run's files.
        """
        shown = {_STARTUP, *self.installed, *(path.resolve() for path in self.installed)}
        shown |= installations(self._search_path())
        shown = {path for path in shown if not (self._is_source(path) or self._is_private(path))}
        mounts = {path: False for path in shown if not shown.intersection(path.parents)}
        mounts |= dict(sandbox.mounts)
        variables = store_variables() | self.variables(files)
        variables["PATH"] += os.pathsep + os.defpath  # The sandbox itself needs prlimit.
        sandbox = replace(sandbox, mounts=tuple(mounts.items()), variables=variables)
        if self.root in mounts:
            return sandbox
        links = tuple(_links(self.root, files, set(mounts)))
        return replace(sandbox, emptied=(self.root,), links=links)

    def _redirection(self, files: Path) -> tuple[list[Path], dict[str, str]]:
        """The folders and variables with which Python imports the project from `files`."""
        imported = [self._moved(path, files) for path in self._installed_as_copies()]
        if files == self.root:
            return imported, {}
        variables = {"_HARNESS_CHECKOUT": str(self.root), "_HARNESS_RUN_FILES": str(files)}
        return [_STARTUP, *imported], variables

    def _overlaid(self, environment: Path) -> Path:
        return self.overlays.get(environment, environment)

    def _search_path(self) -> list[Path]:
        own = [path / "bin" for path in self.environments[:1]]
        own += [path / ".bin" for path in self.node_modules if path.parent == self.root]
        return [*own, *map(Path, command_environment()["PATH"].split(os.pathsep))]

    def _installed_as_copies(self) -> Iterator[Path]:
        """The source of what `pip install .` copied. Tests would import that stale copy."""
        for folder in self._search_path():
            for source, is_editable in self._installs_in(folder.parent):
                if not is_editable:
                    yield source / "src" if (source / "src").is_dir() else source

    def _installs_in(self, environment: Path) -> Iterator[tuple[Path, bool]]:
        """The checkout's folders that were installed there, each with whether it is editable."""
        for record in environment.glob("lib/python*/site-packages/*/direct_url.json"):
            with suppress(OSError, ValueError, KeyError):
                origin = json.loads(record.read_bytes())
                if self._is_source(source := Path(unquote(urlsplit(origin["url"]).path))):
                    yield source, bool(origin["dir_info"].get("editable"))

    def _moved(self, path: Path, files: Path) -> Path:
        return files / path.relative_to(self.root) if self._is_source(path) else path

    def _is_source(self, path: Path) -> bool:
        return path.is_relative_to(self.root) and not any(map(path.is_relative_to, self.installed))

    def _is_private(self, path: Path) -> bool:
        """Whether the folder holds the user's home or the checkout, as one on a PATH may."""
        return any(each.is_relative_to(path.resolve()) for each in (Path.home(), self.root))


def _links(place: Path, files: Path, mounts: set[Path]) -> Iterator[tuple[Path, Path]]:
    """A link in `place` to each of `files`, apart from those that a mount needs as a folder."""
    for file in files.iterdir():
        if (link := place / file.name) in mounts:
            continue
        if not any(mount.is_relative_to(link) for mount in mounts):
            yield link, file
        elif file.is_dir():
            yield from _links(link, file, mounts)


def _joined(paths: Iterable[Path | str]) -> str:
    return os.pathsep.join(dict.fromkeys(map(str, paths)))
