"""What the chat needs of its input and display."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from harness import Approver, Event, Inbox, Message, ToolCall

    from .typed_lines import TypedLine


class Front(Protocol):
    """Text comes as it is. A front makes it printable."""

    interactive: bool
    """Whether a person is there to read errors and answer questions."""

    shows_reasoning: bool

    @property
    def inbox(self) -> Inbox | None:
        """What is typed during a turn. Whatever the turn leaves there, `read` gives next."""

    @property
    def approver(self) -> Approver | None:
        """None if there is nobody to ask."""

    def attached(self, interrupt: Callable[[], None]) -> AbstractAsyncContextManager[object]:
        """Entered while the chat runs. Calling `interrupt` stops the turn or command under way."""

    def stepped_aside(self) -> AbstractAsyncContextManager[object]:
        """Entered while another program, such as an editor, has the terminal."""

    async def warm_up(self) -> None:
        """Load what is slow to import, and show what has waited for it."""

    async def read(self) -> TypedLine | None:
        """The next message or command, or None to leave."""

    async def confirm(self, question: str) -> bool:
        """False if there is nobody to ask. An answer in other words is the next line."""

    async def ask(self, prompt: str) -> str | None:
        """A line in answer, or None if the person backs out or there is nobody to ask."""

    def running(self, title: str) -> AbstractContextManager[Callable[[str], None]]:
        """Entered while a command of the user's runs. It gives what takes each piece of output."""

    def hear(self, event: Event) -> None:
        """Show a step of the running turn."""

    def show_stopped(self) -> None:
        """Show the calls that were running when the work ended, with their output so far."""

    def replay(self, messages: Iterable[Message], *, brief: bool = False) -> None:
        """Show stored messages. `brief` cuts long ones."""

    def expand(self, message: Message, call: ToolCall | None = None) -> None:
        """Show all of a stored message, and of the call that it is the result of."""

    def show_diff(self, diff: str) -> None:
        """Show a unified diff in colour."""

    def show(self, text: str) -> None:
        """Show what a command was asked for."""

    def note(self, text: str) -> None:
        """Show a remark of the chat's own."""

    def error(self, text: str) -> None: ...
