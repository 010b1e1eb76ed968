"""What Tab offers: commands and skills after a slash, and files after an @."""

from __future__ import annotations

import heapq
import time
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document

from ..terminal import one_line
from .commands import COMMANDS
from .mentions import BEING_TYPED, mention_of

if TYPE_CHECKING:
    from ..conversation import Conversation

_MAX_PATHS = 100_000
_MAX_OFFERED = 50
_LISTING_SECONDS = 5


class ChatCompleter(Completer):
    """Skills and files are offered once the Host is open, which is just after the first prompt."""

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._paths: list[str] = []
        self._listed = ("", 0.0)
        """The folder of those paths, and when it was read."""

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterator[Completion]:
        typed = document.text_before_cursor
        if mention := BEING_TYPED.search(typed[-1000:]):
            for path in self._matching(mention[1].removeprefix('"'), event):
                if path.isprintable():
                    yield Completion(mention_of(path), -len(mention[0]), display=path)
        elif typed.startswith("/"):
            for name, help in self._commands().items():
                if name.startswith(typed):
                    yield Completion(name, -len(typed), display_meta=one_line(help))

    def _commands(self) -> dict[str, str]:
        helps = {name: command.help for name, command in COMMANDS.items()}
        for name, skill in self._conversation.skills.items() if self._is_ready else ():
            helps.setdefault(f"/{name}", f"{skill.argument_hint} {skill.description}")
        return helps

    @property
    def _is_ready(self) -> bool:
        return self._conversation.has_host

    def _matching(self, typed: str, event: CompleteEvent) -> list[str]:
        if typed.startswith(("/", "~", "./", "../")):
            folders = PathCompleter(get_paths=lambda: [self._folder], expanduser=True)
            found = islice(folders.get_completions(Document(typed), event), _MAX_OFFERED)
            return [typed + each.text + "/" * each.display_text.endswith("/") for each in found]
        wanted = typed.casefold()

        def rank(path: str) -> tuple[bool, int, str]:
            name = path.rstrip("/").rpartition("/")[2].casefold()
            return not name.startswith(wanted), path.rstrip("/").count("/"), path

        matches = (x for x in self._workspace_paths() if wanted in x.casefold())
        return heapq.nsmallest(_MAX_OFFERED, (x for x in matches if x != typed), key=rank)

    @property
    def _folder(self) -> str:
        return self._conversation.settings.folder

    def _workspace_paths(self) -> list[str]:
        folder, at = self._listed
        if self._is_ready and (folder != self._folder or time.monotonic() > at + _LISTING_SECONDS):
            from harness.tools import workspace_paths

            self._paths = list(islice(workspace_paths(self._folder), _MAX_PATHS))
            self._listed = self._folder, time.monotonic()
        return self._paths
