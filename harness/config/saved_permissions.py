"""The permissions that the user has given for a project, kept in the user's own folder."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from dataclasses import asdict
from hashlib import sha256
from pathlib import Path, PurePath
from typing import Any

from platformdirs import user_state_path

from harness.core.errors import ConfigError, ToolError
from harness.core.messages import ToolCall
from harness.core.protocols import Gate
from harness.core.snapshot import PendingCall
from harness.core.threads import call_function, in_own_thread
from harness.core.tools import ToolContext, Verdict
from harness.safety.paths import Workspace
from harness.safety.permissions import Permission, Permissions
from harness.safety.shell.decision import prefixes_in
from harness.tools.files.outside import outside_folder

from .seal import is_sealed, seal_of
from .settings import Settings

_EDITED_PATHS = {
    "write_file": ("path",),
    "edit_file": ("path",),
    "mkdir": ("path",),
    "move": ("source", "destination"),
}
_READERS = ("read_file", "list_files", "find_files", "grep")


class SavedPermissions(Permissions):
    """One sealed file for each permission, so that no repository and no tool can forge one.

    What was allowed inside a sandbox is not allowed outside it, so each sandbox has its own.
    """

    lasts = True

    def __init__(self, settings: Settings) -> None:
        self._workspace = Workspace(settings.folder)
        self._installs = settings.config.table("shell").get("allowed_installs", ())
        self._project = [settings.folder, settings.sandbox_name]
        self._folder = user_state_path("harness", appauthor=False) / "permissions"
        self._folder /= _name_for(self._project)

    def all(self) -> list[Permission]:
        return sorted(filter(None, map(self._read, self._folder.glob("*.json"))), key=str)

    def add(self, permission: Permission) -> None:
        record = {"project": self._project, "permission": asdict(permission)}
        with suppress(OSError):  # Then the user is asked again.
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._path(permission).write_text(json.dumps(record | {"seal": seal_of(record)}))

    def remove(self, permission: Permission) -> None:
        try:
            self._path(permission).unlink(missing_ok=True)
        except OSError as error:
            raise ConfigError(f"{error.filename} can't be removed: {error.strerror}.") from error

    def needed_for(self, call: ToolCall | PendingCall) -> list[Permission]:
        if call.name == "shell":
            command = str(call.args.get("command"))
            if prefixes := prefixes_in(command, self._workspace.root, self._installs):
                return [Permission("shell", prefix=each) for each in prefixes]
        path = str(call.args.get("path", "."))
        if call.name in _READERS and (folder := outside_folder(self._workspace, path)):
            return [Permission("read_file", folder=str(folder))]
        return super().needed_for(call)

    def _path(self, permission: Permission) -> Path:
        return self._folder / f"{_name_for(asdict(permission))}.json"

    def _read(self, path: Path) -> Permission | None:
        with suppress(OSError, ValueError, RecursionError):
            match json.loads(path.read_bytes()):
                case {"permission": fields, "seal": seal}:
                    if is_sealed({"project": self._project, "permission": fields}, seal):
                        return Permission(**fields | {"prefix": tuple(fields["prefix"])})
        return None


class WithPermissions:
    """A policy that does not ask about what the user has allowed already. Its denials stand."""

    def __init__(self, policy: Gate, settings: Settings, permissions: Permissions | None) -> None:
        self._policy, self._settings, self._permissions = policy, settings, permissions

    async def check(self, call: ToolCall, own: Verdict | None, ctx: ToolContext[Any]) -> Verdict:
        verdict: Verdict = await call_function(self._policy.check, call, own, ctx)
        if verdict.action == "ask" and await in_own_thread(self._is_allowed, call, ctx):
            return Verdict("allow")
        return verdict

    def _is_allowed(self, call: ToolCall, ctx: ToolContext[Any]) -> bool:
        if self._settings.accept_edits and _is_plain_edit(call, Workspace(self._settings.folder)):
            return True
        return self._permissions is not None and not self._permissions.lacking(call, ctx)


def _is_plain_edit(call: ToolCall, workspace: Workspace) -> bool:
    """Hidden files, such as .bashrc and .github/workflows, are what other programs run."""
    try:
        given = [str(call.args.get(name)) for name in _EDITED_PATHS.get(call.name, ())]
        paths = [*map(workspace.resolve, given), *(workspace.root / each for each in given)]
    except ToolError:
        return False
    names = (PurePath(os.path.normpath(workspace.name_of(each))) for each in paths)
    return bool(paths) and not any(part[0] == "." for name in names for part in name.parts)


def _name_for(value: object) -> str:
    return sha256(json.dumps(value).encode()).hexdigest()[:32]
