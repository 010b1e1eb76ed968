"""The front for standard input that is no terminal: a message a line, and no questions."""

import asyncio
from collections.abc import Callable
from contextlib import nullcontext

from ..piped import in_background, piped_lines
from ..printer import Printer
from .typed_lines import TypedLine


class PipedFront(Printer):
    """Reads a message a line, and prints as it goes."""

    interactive = False
    inbox = None
    approver = None

    def __init__(self) -> None:
        super().__init__()
        self._lines = piped_lines()

    def attached(self, interrupt: Callable[[], None]) -> nullcontext[None]:
        # Ctrl-C is left to end the program: stopping one turn would only start the next line's.
        return nullcontext()

    def stepped_aside(self) -> nullcontext[None]:
        return nullcontext()

    def running(self, title: str) -> nullcontext[Callable[[str], None]]:
        return nullcontext(lambda output: None)

    def show_stopped(self) -> None:
        pass

    async def warm_up(self) -> None:
        pass

    async def read(self) -> TypedLine | None:
        line = await asyncio.wrap_future(in_background(lambda: next(self._lines, None)))
        return None if line is None else TypedLine(line.rstrip(), line.rstrip())

    async def confirm(self, question: str) -> bool:
        return False

    async def ask(self, prompt: str) -> str | None:
        return None
