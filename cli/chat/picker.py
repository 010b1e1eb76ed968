"""Choosing a stored session from a list that narrows as one types."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from typing import TYPE_CHECKING

from prompt_toolkit import Application
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.layout import BufferControl, FormattedTextControl, HSplit, Layout, Window
from prompt_toolkit.layout.processors import BeforeInput
from prompt_toolkit.output import create_output
from prompt_toolkit.utils import get_cwidth

from harness import ConfigError, HarnessError
from harness.sessions import search_sessions

from ..sessions.display import age
from ..terminal import counted, one_line
from ..wording import short_folder

if TYPE_CHECKING:
    from harness.sessions import JournalStore, RecentSession

_ROWS = 12
_FOLDER_WIDTH = 28
_PAUSE_SECONDS = 0.25
_MAX_FOUND = 100


async def pick_session(store: JournalStore, folder: str, but: str | None = None) -> str | None:
    """The id that the person chooses, or None if they back out. The folder's own come first."""
    found = await asyncio.to_thread(lambda: list(store.newest_first()))
    if not (sessions := [each for each in found if each.info.turns and each.info.id != but]):
        raise ConfigError(f"There is no {'other ' if but else ''}session to open yet.")
    return await _Picker(store, sorted(sessions, key=lambda each: each.folder != folder)).run()


class _Picker:
    """A list with one row marked, above a line for words to find in the rows or the messages."""

    def __init__(self, store: JournalStore, sessions: list[RecentSession]) -> None:
        self._store = store
        self._search: asyncio.Task[None] | None = None
        self._sessions = self._matches = sessions
        self._at = 0
        self._filter = Buffer(multiline=False, on_text_changed=lambda _: self._narrow())
        line = BufferControl(self._filter, [BeforeInput("Find: ", "bold fg:ansicyan")])
        rows = Window(FormattedTextControl(self._rows), dont_extend_height=True)
        self._app = Application[str | None](
            Layout(HSplit([rows, Window(line, height=1)])),
            key_bindings=self._keys(),
            erase_when_done=True,
            output=create_output(always_prefer_tty=True),
        )
        self._app.ttimeoutlen = 0.05

    async def run(self) -> str | None:
        return await self._app.run_async(handle_sigint=False, set_exception_handler=False)

    def _keys(self) -> KeyBindings:
        keys = KeyBindings()
        for key, rows in {"up": -1, "down": 1, "pageup": -_ROWS, "pagedown": _ROWS}.items():
            keys.add(key)(lambda _, rows=rows: self._move(rows))
        for key in ("escape", "c-c", "c-d"):
            keys.add(key, eager=True)(lambda _: self._app.exit(result=None))
        keys.add("enter")(lambda _: self._choose())
        return keys

    def _move(self, rows: int) -> None:
        self._at = max(0, min(self._at + rows, len(self._matches) - 1))

    def _choose(self) -> None:
        if self._matches:
            self._app.exit(result=self._matches[self._at].info.id)

    def _narrow(self) -> None:
        words = self._filter.text.casefold().split()
        texts = ((f"{x.info.title} {x.folder or ''} {x.info.id}", x) for x in self._sessions)
        self._matches = [x for text, x in texts if all(w in text.casefold() for w in words)]
        self._at = 0
        if self._search:
            self._search.cancel()
        if words:
            self._search = self._app.create_background_task(self._look_inside(self._filter.text))

    async def _look_inside(self, text: str) -> None:
        """Add the sessions whose messages hold the text, once the typing pauses."""
        await asyncio.sleep(_PAUSE_SECONDS)
        with suppress(HarnessError):
            found = await asyncio.to_thread(search_sessions, self._store, text, limit=_MAX_FOUND)
            ids = {x.info.id for x in found.sessions} - {x.info.id for x in self._matches}
            self._matches += [each for each in self._sessions if each.info.id in ids]
        self._app.invalidate()

    def _rows(self) -> StyleAndTextTuples:
        size = self._app.output.get_size()
        height = max(1, min(_ROWS, size.rows - 3))
        first = self._at // height * height
        page = self._matches[first : first + height]
        folders = [short_folder(each.folder or "", _FOLDER_WIDTH) for each in page]
        width = max(map(get_cwidth, folders), default=0)
        rows: StyleAndTextTuples = []
        for at, ((info, _), folder) in enumerate(zip(page, folders, strict=True), first):
            mark, style = (">", "reverse") if at == self._at else (" ", "")
            folder += " " * (width - get_cwidth(folder))
            text = f"{mark} {age(info.updated_at):>4}  {folder}  {one_line(info.title)}"
            has_room = get_cwidth(f"{text}  {info.id}") < size.columns
            rows += [(style, text), ("dim", f"  {info.id}\n" if has_room else "\n")]
        count = counted(len(self._matches), "session")
        return [*rows, ("dim", f"{count}. Up and Down choose, Enter opens, Esc goes back.")]
