"""What a person at a terminal works with: settings, the Host they describe, and one session.

A chat shows its first prompt with this in hand, so the store and the Host are opened on first use.
"""

from __future__ import annotations

import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import harness
from harness import ConfigError, config, sessions
from harness.config import Settings

from .options import settings_from
from .printer import Printer
from .store_flags import store_flags
from .wording import kept_limits, program

if TYPE_CHECKING:
    from harness import Approval, Approver, File, Image, Message, RunSnapshot
    from harness.config import SavedPermissions, WorkspaceHost
    from harness.sessions import HeldStore, JournalStore
    from harness.tools import Skill


@contextmanager
def open_conversation(options: Mapping[str, Any]) -> Iterator[Conversation]:
    """The conversation that the options describe, with its session open if they name one."""
    if options["latest"] and options["session"] is not None:
        raise ConfigError("--session and --continue exclude each other. Pass only one.")
    settings, note = settings_from(options), Printer().note
    conversation = Conversation(settings, options["session_dir"], note)
    try:
        if options["latest"]:
            conversation.open(config.latest_id(conversation.store, settings.folder))
        elif options["session"] is not None:
            conversation.open(options["session"])
        if kept := kept_limits(conversation.settings):
            note(kept)
        if settings.root and (folder := conversation.other_folder):
            note(f"This session belongs to {folder:.2000}. A turn moves it to {settings.folder}.")
        yield conversation
    finally:
        conversation.close()


class Conversation:
    """Holds one session at a time, locked also between its turns, which the Host runs."""

    def __init__(
        self, settings: Settings, store_location: str | None, notify: Callable[[str], None]
    ) -> None:
        self.settings = settings
        self.id: str | None = None
        """None until a session is opened or a message is sent."""
        self.approver: Approver | None = None
        """Who answers the policy's questions. With None, the turn is stored as waiting."""
        self._store_location, self._notify = store_location, notify
        self._host: WorkspaceHost | None = None
        self._images: list[Image] = []
        self._files: list[File] = []

    @cached_property
    def store(self) -> JournalStore:
        return sessions.open_store(self._store_location)

    @property
    def host(self) -> WorkspaceHost:
        host = self._host or self._open_host()
        host.approver = self.approver
        if self.approver and (
            seconds := self.settings.config.table("tools").get("approval_timeout")
        ):
            self.approver.timeout = seconds
        return host

    @property
    def has_host(self) -> bool:
        """Whether the Host is open, so that using it takes no time."""
        return self._host is not None

    @property
    def skills(self) -> dict[str, Skill]:
        """The skills that the user may ask for, by name."""
        return (self._host or self._open_host()).skills

    @property
    def snapshot(self) -> RunSnapshot:
        return harness.RunSnapshot() if self.id is None else self._held.load(self.id)

    @property
    def is_empty(self) -> bool:
        return self.id is None or not self.snapshot.transcript

    @property
    def stored_id(self) -> str:
        """The session's id, for something that needs a session with messages."""
        if self.id is None or self.is_empty:
            raise ConfigError("This session has no messages yet. Send one first.")
        return self.id

    @property
    def other_folder(self) -> str | None:
        """The session's folder, if the settings would root its tools in a different one."""
        return None if self.id is None else config.other_folder(self.snapshot, self.settings)

    def resume_command(self) -> str:
        """The command that opens this session with today's settings, and has no secret in it."""
        flags = ["--session", self.stored_id, *store_flags(self.store), *self.settings.as_flags()]
        return shlex.join([program(), *flags])

    def flags_from_anywhere(self) -> list[str]:
        """The flags that go on with this conversation from any folder, without `--session ID`."""
        return [*store_flags(self.store), *self.settings.with_full_paths().as_flags()]

    def settle_model(self, *, embedded: bool) -> None:
        """Choose a model if none is named. `embedded` allows the local one if there is no other."""
        snapshot = None if self.id is None else self.snapshot
        self.settings = settings = config.routed(self.settings, snapshot, embedded=embedded)
        # What is slow to start, or may be refused, must not wait for the first message.
        if settings.connection() is None or settings.mcp or settings.skills or settings.sandbox:
            self._open_host()

    async def change_model(self, name: str, notify: Callable[[str], None]) -> None:
        await self.host.change_model(name, notify)
        self.settings = self.host.settings

    @property
    def permissions(self) -> SavedPermissions:
        return config.SavedPermissions(self.settings)

    def accept_edits(self, accepts: bool) -> None:
        self._change(replace(self.settings, accept_edits=accepts))

    def work_in(self, folder: str) -> None:
        """Root the tools in this folder, as --root does."""
        self._change(replace(self.settings, root=folder))

    def return_to_workspace(self) -> str | None:
        """An unfinished turn goes on in its own folder and sandbox. If that is a move, says so."""
        if not (flags := config.open_turn_flags(self.settings, self.snapshot)):
            return None
        self._change(config.with_open_turn(self.settings, self.snapshot))
        return f"Going on as this turn began, with {flags}"

    def attach(self, path: str) -> None:
        """Send this picture with the next message."""
        self._images.append(harness.Image.from_file(path))

    def attach_file(self, path: str) -> None:
        """Send this PDF, text file or picture with the next message."""
        self._files.append(harness.File.from_file(path))

    def attach_text(self, name: str, text: str) -> None:
        """Send this text with the next message, as a file of that name."""
        self._files.append(harness.File(name, "text/plain", text))

    async def send(self, message: str | Message, **options: Any) -> RunSnapshot:
        if isinstance(message, str):
            message = harness.Message.user(message)
        images, files = (*message.images, *self._images), (*message.files, *self._files)
        message = replace(message, images=images, files=files)
        self._images, self._files = [], []
        self.id = self._held.hold() if self.id is None else self.id
        return await self.host.send(self.id, message, **options)

    async def resume(
        self, approvals: Mapping[str, Approval] | None = None, **options: Any
    ) -> RunSnapshot:
        return await self.host.resume(self.stored_id, approvals, **options)

    def open(self, id: str) -> None:
        """Move to a session, and take on its sandbox and caps unless a flag sets them."""
        self.id = self._held.hold(id)
        self._change(config.with_kept_limits(self.settings, self.snapshot))

    def fork(self, name: str | None = None, turn: int | None = None) -> None:
        """Move to a copy of the session, as it stands or as it stood at the end of `turn`."""
        name, belongs_here = name or sessions.new_session_id(), not self.other_folder
        self.store.fork(self.stored_id, name, turn)
        self.open(name)
        if belongs_here and self.other_folder:  # The copy ends before the session moved here.
            self.work_in(self.settings.folder)

    def undo_turn(self) -> None:
        """Move to a copy without the last turn. The instructions stay, even if it was the first."""
        snapshot = self._held.load(self.stored_id)
        if len(snapshot.turns) > 1:
            return self.fork(turn=-2)
        if self.settings.system is None:
            self._change(replace(self.settings, system=config.instructions_of(snapshot)))
        return self.clear()

    def clear(self) -> None:
        """Leave the session as it is. The next message starts a new one."""
        if self.id is not None:
            self.id = None
            self._held.close()

    def close(self) -> None:
        try:
            self.clear()
        finally:
            if self._host:
                self._host.close()

    @cached_property
    def _held(self) -> HeldStore:
        return sessions.HeldStore(self.store)

    def _open_host(self) -> WorkspaceHost:
        self._host = config.open_host(self.settings, self._held, notify=self._notify)
        self._host.uses_permissions = True
        self._host.finishes_any_calls = True  # The person is shown them first.
        self.settings = self._host.settings
        return self._host

    def _change(self, settings: Settings) -> None:
        if self._host:
            self._host.reconfigure(settings)
        self.settings = settings
