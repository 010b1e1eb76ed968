"""Permissions: what a person has allowed "always", and which calls that covers."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from harness.core.messages import Message, ToolCall
    from harness.core.snapshot import PendingCall
    from harness.core.tools import ToolContext


@dataclass(frozen=True)
class Permission:
    """Lets some calls of one tool run unasked. With nothing but `tool`, all of them."""

    tool: str
    command: str | None = None
    """Only this shell command."""
    prefix: tuple[str, ...] = ()
    """Only the shell commands that start with these words."""
    folder: str | None = None
    """Only the reads in this folder, which is outside the workspace."""
    session: str | None = None
    """Only in the session that began at this time. None is every session of the project."""

    def covers(self, needed: Permission) -> bool:
        return (
            (self.tool, self.command) == (needed.tool, needed.command)
            and self.session in (None, needed.session)
            and self.prefix == needed.prefix[: len(self.prefix) or None]
            and f"{needed.folder}/".startswith(f"{self.folder}/")
        )

    def __str__(self) -> str:
        if self.folder:
            return f"reading anything under {self.folder}"
        if self.prefix:
            return f"`{' '.join(self.prefix)} …`"
        return self.tool if self.command is None else f"`{self.command}`"


class Permissions:
    """Keeps permissions in memory, each for one session and for one tool or one exact command."""

    lasts = False
    """Whether they outlive the process, so that one can be given for a whole project."""

    def __init__(self) -> None:
        self._given: list[Permission] = []

    def all(self) -> list[Permission]:
        return self._given

    def add(self, permission: Permission) -> None:
        self._given.append(permission)

    def for_session(self, transcript: Sequence[Message]) -> list[Permission]:
        """Those that hold in the session that has this transcript."""
        return [each for each in self.all() if each.session in (None, _session_key(transcript))]

    def needed_for(self, call: ToolCall | PendingCall) -> list[Permission]:
        """What would let this call run unasked, if all of it were given."""
        if call.name == "shell":
            return [Permission("shell", str(call.args.get("command", call.arguments)))]
        return [Permission(call.name)]

    def lacking(self, call: ToolCall | PendingCall, ctx: ToolContext[Any]) -> list[Permission]:
        """Those that the call needs and nobody has given, for its session."""
        session, given = _session_key(ctx.transcript), self.all()
        needed = (replace(each, session=session) for each in self.needed_for(call))
        return [each for each in needed if not any(rule.covers(each) for rule in given)]

    def give(self, permissions: Iterable[Permission], *, for_project: bool) -> None:
        for each in permissions:
            if for_project or each.session:  # A session that can't be told from others gets none.
                self.add(replace(each, session=None) if for_project else each)


def _session_key(transcript: Sequence[Message]) -> str:
    """When the session began, which a fork shares. Empty if its messages have no times."""
    return next((message.time.isoformat() for message in transcript if message.time), "")
