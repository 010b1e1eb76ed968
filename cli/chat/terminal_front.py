"""The front for a terminal: one input line that stays open while turns run, under a screen."""

from __future__ import annotations

import asyncio
import signal
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING

from prompt_toolkit import Application
from prompt_toolkit.application import in_terminal
from prompt_toolkit.filters import Condition, has_focus
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.key_binding import KeyBindings, merge_key_bindings
from prompt_toolkit.layout import BufferControl, FormattedTextControl, HSplit, Layout, Window
from prompt_toolkit.layout.dimension import Dimension
from prompt_toolkit.layout.menus import CompletionsMenu
from prompt_toolkit.output import create_output
from prompt_toolkit.renderer import CPR_Support
from prompt_toolkit.utils import get_cwidth
from prompt_toolkit.widgets import SearchToolbar

from ..calls import call_line, diff_of, is_folded, result_lines
from ..printer import PROMPT, Printer
from ..terminal import Line, Style, one_line
from .blocks import Block, BlockSplitter, Clipped, Plain, Prose, toolkit_style
from .commands import COMMANDS
from .history import SessionHistory
from .input_line import InputLine
from .mentions import message_from
from .running_calls import RunningCall, RunningCalls
from .screens import FullScreen, Screen, ScrollingScreen
from .status import Status
from .typed_lines import TypedLine, TypedLines

if TYPE_CHECKING:
    from harness import Approver, Event, Message, ToolCall

    from ..conversation import Conversation

_DIFF_STYLES = {"  | +": "fg:ansigreen", "  | -": "fg:ansired"}
_WAITING_SHOWN = 3
_LIVE_REASONING = 2000
_YES = ("", "y", "yes")


@dataclass
class _Question:
    """A prompt that waits for the next line."""

    prompt: str
    answer: asyncio.Future[str | None]
    has_the_line: bool = False
    """Only once it is drawn over an empty line: text begun before was meant for something else."""


class TerminalFront(Printer):
    """Queues what is typed, and draws messages, questions and the status bar."""

    interactive = True

    def __init__(self, conversation: Conversation, full_screen: bool, prompt: str) -> None:
        super().__init__()
        self.inbox = TypedLines(
            self._taken, lambda line: message_from(line, conversation.settings.folder, self.note)
        )
        self._first_line = TypedLine(prompt, prompt) if prompt else None
        self._history = SessionHistory(conversation)
        self._status = Status(conversation)
        self._splitter = BlockSplitter()
        self._running = RunningCalls()
        self._folded: list[tuple[Message, ToolCall]] = []
        """The results that Ctrl-O has still to expand."""
        self._previewed = ""
        self._bar_width = 0
        self._new: list[Block] = []
        self._is_starting = True
        """Markdown is slow to import, so the first prompt is drawn ahead of the recap."""
        self._question: _Question | None = None
        self._reading = False
        self._interrupt: Callable[[], None] = lambda: None
        self._input = InputLine(conversation, self._history)
        self._buffer = self._input.buffer
        layout = FullScreen if full_screen else ScrollingScreen
        self._screen: Screen = layout(self._unfinished)
        self._app = Application[None](
            self._layout(),
            key_bindings=merge_key_bindings([self._keys(), self._input.keys(), self._screen.keys]),
            full_screen=full_screen,
            mouse_support=full_screen,
            enable_page_navigation_bindings=False,
            erase_when_done=True,
            min_redraw_interval=0.04,
            refresh_interval=1,
            before_render=lambda _: self._before_drawing(),
            output=create_output(always_prefer_tty=True),
        )
        self._app.ttimeoutlen = 0.05  # How long an Esc may be the start of another key.
        # A report of the cursor's row comes after the greeting has moved it, and making room from
        # that row would scroll the greeting out of sight.
        self._app.renderer.cpr_support = CPR_Support.NOT_SUPPORTED

    @cached_property
    def approver(self) -> Approver:
        from .approver import ChatApprover

        return ChatApprover(self._show_question, self.ask)

    @asynccontextmanager
    async def attached(self, interrupt: Callable[[], None]) -> AsyncIterator[None]:
        loop, self._interrupt = asyncio.get_running_loop(), interrupt
        before = signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(interrupt))
        running = asyncio.create_task(self._run())
        try:
            yield
        finally:
            await asyncio.sleep(0)  # It must have started before it can be told to end.
            if self._app.is_running and not self._app.is_done:
                self._app.exit()
            await running
            signal.signal(signal.SIGINT, before)

    def stepped_aside(self) -> AbstractAsyncContextManager[None]:
        return in_terminal()

    @contextmanager
    def running(self, title: str) -> Iterator[Callable[[str], None]]:
        self._running[title] = call = RunningCall(f"→ {one_line(title, 200)}")
        self._app.invalidate()

        def on_output(text: str) -> None:
            call.add(text)
            self._app.invalidate()

        yield on_output
        del self._running[title]  # One that is stopped stays, so that its output is kept.

    async def warm_up(self) -> None:
        await asyncio.to_thread(import_module, ".markdown", __package__)
        self._is_starting = False
        self._app.invalidate()

    async def read(self) -> TypedLine | None:
        if self._first_line:  # Not before now: a turn that the greeting finishes would take it.
            self.inbox.waiting.appendleft(self._first_line)
            self._first_line = None
        self._status.stop_clock()
        self._reading = True
        self.note("")
        try:
            return await self.inbox.next()
        finally:
            self._reading = False

    async def confirm(self, question: str) -> bool:
        answer = await self.ask(f"{one_line(question)} [Y/n] ")
        word = "n" if answer is None else answer.strip().rstrip(".!").lower()
        if answer and word not in (*_YES, "n", "no"):
            self.inbox.put(TypedLine(answer, answer))
        return word in _YES

    async def ask(self, prompt: str) -> str | None:
        """A line begun after the question is shown, or None if the person backs out."""
        self._is_starting = False
        self._question = _Question(prompt, asyncio.get_running_loop().create_future())
        self._app.invalidate()
        try:
            return await self._question.answer
        finally:
            self._question = None
            self._app.invalidate()

    def _show_question(self, text: str) -> None:
        heading, *lines = text.split("\n")
        self._previewed = "\n".join(line.removeprefix("  | ") for line in lines)
        self.end_line()
        self._screen.follow()
        self._add(Plain(heading, "bold fg:ansiyellow"))
        self._add(*(Plain(line, _DIFF_STYLES.get(line[:5], "")) for line in lines))

    def hear(self, event: Event) -> None:
        self._is_starting = False
        self._history.store_taken()  # The first message of a chat has a session only now.
        self._status.hear(event)
        self._follow_calls(event)
        super().hear(event)
        self._app.invalidate()

    def show_stopped(self) -> None:
        for call in self._running.values():
            self._show_lines(call.lines(), remark=True)
        self._running.clear()

    def _follow_calls(self, event: Event) -> None:
        from harness import events

        match event:
            case events.ToolCallDelta(index, name) if name:
                self.end_line()
                self._running.setdefault(index, RunningCall(f"→ {one_line(name)} …"))
            case events.RequestFinished() | events.Retrying():
                self._running.clear()
            case events.ToolStarted(call):
                self._running[call.id] = RunningCall(call_line(call))
            case events.ToolProgress(call, text) if call.id in self._running:
                self._running[call.id].add(text)
            case events.ToolFinished(call, result):
                self._running.pop(call.id, None)
                if is_folded(call, result):
                    self._folded.append((result, call))

    def _unfinished(self) -> Block | Clipped | None:
        if self._reasoning:
            return Plain(self._reasoning[-_LIVE_REASONING:], "dim")
        return self._splitter.unfinished or Clipped(tuple(self._running.lines()))

    def _result_lines(self, call: ToolCall, result: Message) -> list[Line]:
        """A diff that was approved a moment ago is not shown twice."""
        return result_lines(call, result, with_diff=diff_of(result) not in self._previewed)

    def _expand_last(self) -> None:
        if self._folded:
            self._screen.follow()
            self.expand(*self._folded.pop())
        else:
            self.note("No result is left to expand. /expand N shows an earlier one.")

    def _toggle_reasoning(self) -> None:
        self.shows_reasoning = not self.shows_reasoning
        self.note(f"Reasoning is {'shown' if self.shows_reasoning else 'hidden'} from now on.")

    def _end_stream(self) -> None:
        self._add(*self._splitter.finish())

    def _stream(self, text: str) -> None:
        self._add(*self._splitter.feed(text))

    def _answer(self, text: str) -> None:
        self.end_line()
        self._stream(text)
        self.end_line()

    def _write(self, text: str, style: Style, remark: bool) -> None:
        self._add(Plain(text, toolkit_style(style), remark))

    def _add(self, *blocks: Block) -> None:
        self._new += blocks
        self._app.invalidate()

    def _taken(self, line: TypedLine) -> None:
        self._history.taken(line.text)
        self._echo(line.shown)

    def _echo(self, line: str, prompt: str = PROMPT) -> None:
        self._line(prompt + line.replace("\n", "\n  "), "bold", remark=True)

    async def _run(self) -> None:
        try:
            with suppress(EOFError):  # The terminal is gone.
                await self._app.run_async(handle_sigint=False, set_exception_handler=False)
        finally:
            self.inbox.close()
            self._interrupt()

    def _before_drawing(self) -> None:
        if wrapped := max(self._bar_width - 1, 0) // max(self._app.output.get_size().columns, 1):
            self._screen.erase_above(wrapped, self._app)
        self._bar_width = 0
        waits = self._is_starting and any(isinstance(each, Prose) for each in self._new)
        if self._new and not waits:
            blocks, self._new = self._new, []
            self._screen.add(blocks, self._app)
        if self._question and not self._question.has_the_line and not self._buffer.text:
            from harness.safety import drop_typeahead  # Not before the first prompt.

            drop_typeahead()
            self._question.has_the_line = True

    def _layout(self) -> Layout:
        search = SearchToolbar()
        line = Window(
            BufferControl(self._buffer, search_buffer_control=search.control, preview_search=True),
            height=Dimension(min=1, max=10),
            dont_extend_height=True,
            wrap_lines=True,
            get_line_prefix=self._prefix,
        )
        bar = Window(FormattedTextControl(self._bar), dont_extend_height=True)
        return Layout(HSplit([self._screen.window, bar, line, search, CompletionsMenu(8)]), line)

    def _prefix(self, line: int, wraps: int) -> StyleAndTextTuples:
        if line or wraps:
            return [("", " " * len(PROMPT))]
        if question := self._asking():
            return [("bold fg:ansiyellow", question.prompt)]
        is_idle = self._reading or self._is_starting
        return [("bold fg:ansicyan", PROMPT if is_idle else f"steer{PROMPT}")]

    def _bar(self) -> StyleAndTextTuples:
        waiting = list(self.inbox.waiting)[-_WAITING_SHOWN:]
        notes = [f"Queued: {one_line(line.shown)}" for line in waiting]
        if self._question and not self._question.has_the_line:
            notes.append("A question waits. Send or clear this line first.")
        if self._screen.scrolled:
            notes.append("There is more below: Page Down, or Ctrl-End.")
        columns = self._app.output.get_size().columns
        status = self._status.text(columns - 2)
        self._bar_width = min(get_cwidth(status) + 2, columns)
        return [*(("fg:ansiyellow", f"{x}\n") for x in notes), ("reverse", f" {status} ")]

    def _asking(self) -> _Question | None:
        question = self._question
        return (
            question if question and question.has_the_line and not question.answer.done() else None
        )

    def _keys(self) -> KeyBindings:
        keys, typing = KeyBindings(), has_focus(self._buffer)
        empty = Condition(lambda: not self._buffer.text)
        keys.add("enter", filter=typing)(lambda _: self._enter())
        # Alt and a key come as Esc and that key, so only an Esc with nothing behind it is one.
        alone = Condition(lambda: not self._app.key_processor.input_queue)
        has_use = Condition(lambda: bool(self._buffer.complete_state or not self._reading))
        keys.add("escape", filter=typing & alone & has_use, eager=True)(lambda _: self._escape())
        keys.add("c-o")(lambda _: self._expand_last())
        keys.add("c-t")(lambda _: self._toggle_reasoning())
        keys.add("c-c", filter=typing)(lambda _: self._stop())
        keys.add("c-d", filter=typing & empty)(lambda _: self._leave())
        keys.add("c-z")(lambda _: self._app.suspend_to_background())
        return keys

    def _enter(self) -> None:
        question = self._asking()
        is_command = self._buffer.text.rstrip().partition(" ")[0] in COMMANDS
        line = self._input.take(remember=is_command or not question)
        self._screen.follow()
        if question and not is_command:
            self._echo(line.shown, question.prompt)
            question.answer.set_result(line.text)
            return
        if question:  # /exit is no denial in words.
            self._back_out()
        if line.text:
            self.inbox.put(line)

    def _escape(self) -> None:
        if self._buffer.complete_state:
            self._buffer.cancel_completion()
        else:
            self._back_out()

    def _stop(self) -> None:
        if not self._reading:
            self._back_out()
        elif self._buffer.text:
            self._line(PROMPT + self._buffer.text, "dim", remark=True)
            self._buffer.reset()
        else:
            self.note("Ctrl-D or /exit leaves.")

    def _leave(self) -> None:
        self.inbox.close()
        if self._question:
            self._back_out()

    def _back_out(self) -> None:
        """Stop the turn. A call that was asked about stays waiting, neither allowed nor denied."""
        if self._asking():
            self._buffer.reset()
        self._interrupt()
        # The interruption comes first, so that a turn never sees this as its answer.
        asyncio.get_running_loop().call_soon(self._dismiss, self._question)

    def _dismiss(self, question: _Question | None) -> None:
        if question and not question.answer.done():
            question.answer.set_result(None)
