"""What the status bar says: the folder, branch, model, sandbox, step, context and time."""

from __future__ import annotations

import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from prompt_toolkit.utils import get_cwidth

from ..terminal import one_line
from ..wording import short_folder
from .context_size import ContextSize

if TYPE_CHECKING:
    from harness import Event

    from ..conversation import Conversation

_NAME_WIDTHS = (40, 24, 16, 10)


class Status:
    """Follows the events of each turn, and gives the text of the bar."""

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._context_size = ContextSize()
        self._step = 0
        self._session: str | None = None
        """The one that the step and the time are of."""
        self._started = 0.0
        self._ended: float | None = None

    def hear(self, event: Event) -> None:
        from harness import events

        if event.path:
            return
        if isinstance(event, events.TurnStarted):
            self._started, self._ended = time.monotonic(), None
            self._session, self._step = self._conversation.id, self._steps_so_far()
        elif isinstance(event, events.RequestStarted) and event.request.purpose == "turn":
            self._step = self._steps_so_far() + 1
        elif isinstance(event, events.Compacted):
            self._context_size.compacted(self._conversation.snapshot, event.tokens_after)

    def stop_clock(self) -> None:
        self._ended = self._ended or time.monotonic()

    def text(self, width: int) -> str:
        """In a narrow window the names are shortened, so that the figures stay in sight."""
        settings, figures = self._conversation.settings, self._figures()
        folder, sandbox = settings.folder, settings.sandbox_name or "no sandbox"
        if settings.no_approval or settings.accept_edits:
            sandbox += " · asks nothing" if settings.no_approval else " · accepts edits"
        branch = _branch_of(Path(folder))
        for room in _NAME_WIDTHS:
            place = short_folder(folder, room) + (f" ({one_line(branch, room)})" if branch else "")
            text = " · ".join([place, sandbox, one_line(settings.model or "", room), *figures])
            if get_cwidth(text) <= width:
                return text
        return " · ".join([*figures, sandbox, place])

    def _figures(self) -> list[str]:
        conversation = self._conversation
        if not self._session or self._session != conversation.id:
            return [self._context()]
        limit = conversation.host.runner.max_steps
        minutes, seconds = divmod(int((self._ended or time.monotonic()) - self._started), 60)
        step = min(self._step, limit)  # The answer that the limit forces is no step.
        return [f"step {step}/{limit}", self._context(), f"{minutes}:{seconds:02}"]

    def _steps_so_far(self) -> int:
        messages = self._conversation.snapshot.messages_of(-1)
        return sum(each.role == "assistant" and not each.interrupted for each in messages)

    def _context(self) -> str:
        conversation = self._conversation
        if conversation.is_empty:
            return "context 0"
        used, is_estimate = self._context_size.of(conversation.snapshot)
        window = conversation.has_host and conversation.host.runner.model.context_window
        share = f" ({used / window:.0%})" if window and used else ""
        return f"context {'~' if is_estimate else ''}{used:,}{share}"


def _branch_of(folder: Path) -> str:
    """The branch, or a detached commit. Read from git's file, since the bar is drawn so often."""
    with suppress(OSError, ValueError):
        for git in (each / ".git" for each in (folder, *folder.parents)):
            if git.is_file():  # In a worktree or a submodule, it names the real one.
                git = git.parent / _first_line(git).removeprefix("gitdir: ")
            if (git / "HEAD").is_file():
                head = _first_line(git / "HEAD")
                name = head.partition("ref: refs/heads/")[2] or head[:7]
                return "" if name == ".invalid" else name  # A reftable keeps the name elsewhere.
    return ""


def _first_line(path: Path) -> str:
    with path.open(encoding="utf-8") as file:
        return file.readline(4096).strip()
