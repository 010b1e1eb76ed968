"""The two layouts of the chat: above the terminal's own scrollback, or on the whole screen."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, Protocol

import click
from prompt_toolkit import Application
from prompt_toolkit.formatted_text import StyleAndTextTuples as Row
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.layout import UIContent, UIControl, Window
from prompt_toolkit.mouse_events import MouseEvent, MouseEventType

from ..terminal import printable
from .blocks import Block, Clipped, Plain, Prose

if TYPE_CHECKING:
    from prompt_toolkit.layout.controls import GetLinePrefixCallable

_WHEEL_ROWS = 3

Unfinished = Callable[[], Block | Clipped | None]
"""Gives what is still changing: the block that streams, or the calls that run."""


class Screen(Protocol):
    """The part of the terminal that shows the messages."""

    window: Window
    keys: KeyBindings

    @property
    def scrolled(self) -> bool:
        """Whether newer text is out of sight."""

    def add(self, blocks: list[Block], app: Application[None]) -> None:
        """Called just before the application is drawn."""

    def erase_above(self, rows: int, app: Application[None]) -> None:
        """Clear the rows that the application gained when a narrower terminal wrapped it."""

    def follow(self) -> None:
        """Go to the newest text."""


class _Rows(UIControl):
    """Shows the rows that a function gives for a width and a height."""

    def __init__(
        self, rows: Callable[[int, int], list[Row]], scroll: Callable[[int], None] | None = None
    ) -> None:
        self._rows, self._scroll = rows, scroll

    def preferred_height(
        self,
        width: int,
        max_available_height: int,
        wrap_lines: bool,
        get_line_prefix: GetLinePrefixCallable | None,
    ) -> int:
        return len(self._rows(width, max_available_height // 2))

    def create_content(self, width: int, height: int) -> UIContent:
        rows = self._rows(width, height) or [[]]
        return UIContent(rows.__getitem__, len(rows), show_cursor=False)

    def mouse_handler(self, mouse_event: MouseEvent) -> None:
        steps = {MouseEventType.SCROLL_UP: -_WHEEL_ROWS, MouseEventType.SCROLL_DOWN: _WHEEL_ROWS}
        if self._scroll and mouse_event.event_type in steps:
            self._scroll(steps[mouse_event.event_type])


class _Live:
    """The streaming block's rows, laid out once for each change."""

    def __init__(self, unfinished: Unfinished) -> None:
        self._unfinished = unfinished
        self._key: object = None
        self._rows: list[Row] = []

    def rows(self, width: int) -> list[Row]:
        if (key := (block := self._unfinished(), width)) != self._key:
            self._key, self._rows = key, block.rows(width) if block else []
        return self._rows


class ScrollingScreen:
    """Finished blocks are printed once. Only the streaming one is ever redrawn."""

    scrolled = False

    def __init__(self, unfinished: Unfinished) -> None:
        live = _Live(unfinished)
        control = _Rows(lambda width, height: live.rows(width)[-max(height, 1) :])
        self.window = Window(control, dont_extend_height=True)
        self.keys = KeyBindings()

    def add(self, blocks: list[Block], app: Application[None]) -> None:
        app.renderer.erase()
        width = app.output.get_size().columns
        for block in blocks:
            if not (sys.stdout.isatty() or (isinstance(block, Plain) and block.remark)):
                click.echo(printable(block.text))
            elif isinstance(block, Prose):
                app.print_text([part for row in block.rows(width) for part in (*row, ("", "\n"))])
            else:  # The terminal wraps it, so that a long command can be copied in one piece.
                app.print_text([(block.style, printable(block.text)), ("", "\n")])

    def erase_above(self, rows: int, app: Application[None]) -> None:
        app.renderer.erase()
        app.output.cursor_up(rows)
        app.output.erase_down()

    def follow(self) -> None:
        pass


class FullScreen:
    """Lays out only the blocks in sight, so neither a long chat nor a resize slows it."""

    def __init__(self, unfinished: Unfinished) -> None:
        self._live = _Live(unfinished)
        self._blocks: list[Block] = []
        self._laid_out: dict[int, list[Row]] = {}
        self._width, self._height = 80, 24
        self._top: tuple[int, int] | None = None
        """The block and row at the top of the screen, unless it follows the newest text."""
        self.window = Window(_Rows(self._in_sight, self._scroll), ignore_content_height=True)
        self.keys = KeyBindings()
        self.keys.add("pageup")(lambda _: self._scroll(-max(self._height - 1, 1)))
        self.keys.add("pagedown")(lambda _: self._scroll(max(self._height - 1, 1)))
        self.keys.add("c-end")(lambda _: self.follow())

    @property
    def scrolled(self) -> bool:
        return self._top is not None

    def add(self, blocks: list[Block], app: Application[None]) -> None:
        self._blocks += blocks

    def erase_above(self, rows: int, app: Application[None]) -> None:
        pass

    def follow(self) -> None:
        self._top = None

    def _in_sight(self, width: int, height: int) -> list[Row]:
        if width != self._width:
            self._laid_out.clear()
        self._width, self._height = width, height
        self._scroll(0)
        places = islice(self._after(self._top or self._last_page()), height)
        return [self._rows(block)[row] for block, row in places]

    def _scroll(self, rows: int) -> None:
        last_page = self._last_page()
        top = self._top or last_page
        walk = self._before(top) if rows < 0 else self._after(top)
        top = [top, *islice(walk, -rows if rows < 0 else rows + 1)][-1]
        self._top = top if top < last_page else None

    def _last_page(self) -> tuple[int, int]:
        end = (len(self._blocks), sys.maxsize)
        return [(0, 0), *islice(self._before(end), self._height)][-1]

    def _after(self, place: tuple[int, int]) -> Iterator[tuple[int, int]]:
        """That place and those below it."""
        for block in range(place[0], len(self._blocks) + 1):
            count = len(self._rows(block))
            start = max(min(place[1], count - 1), 0) if block == place[0] else 0
            yield from ((block, row) for row in range(start, count))

    def _before(self, place: tuple[int, int]) -> Iterator[tuple[int, int]]:
        for block in range(place[0], -1, -1):
            count = len(self._rows(block))
            end = min(place[1], count) if block == place[0] else count
            yield from ((block, row) for row in reversed(range(end)))

    def _rows(self, block: int) -> list[Row]:
        if block == len(self._blocks):
            return self._live.rows(self._width)
        if block not in self._laid_out:
            self._laid_out[block] = self._blocks[block].rows(self._width)
        return self._laid_out[block]
