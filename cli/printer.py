"""Scrolling output: what was asked for on stdout, and remarks about it on stderr."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

from .calls import call_line, result_lines, whole_call, whole_result
from .diffs import diff_lines
from .terminal import Line, Style, counted, printable
from .wording import warning_for

if TYPE_CHECKING:
    from harness import Event, Message, ToolCall

PROMPT = "> "
_RECAP_LINES = 30
_RECAP_CHARACTERS = 1500


class Printer:
    """All text passes `printable` here, so callers needn't think of it."""

    shows_reasoning = False

    def __init__(self) -> None:
        self._mid_line = False
        self._held = ""
        self._streamed = False
        self._thinking = False
        self._reasoning = ""
        """The line of reasoning that is still arriving."""

    def show(self, text: str) -> None:
        self._line(text)

    def show_diff(self, diff: str, *, remark: bool = False) -> None:
        """Show a unified diff in colour."""
        self._show_lines(diff_lines(diff) if diff else [], remark)

    def note(self, text: str) -> None:
        self._line(text, "dim", remark=True)

    def error(self, text: str) -> None:
        self._line(f"Error: {text}", "red", remark=True)

    def expand(self, message: Message, call: ToolCall | None = None) -> None:
        """Show all of a stored message, and of the call that it is the result of."""
        if message.role == "tool":
            self._show_lines(whole_call(call) if call else [])
            self._show_lines(whole_result(message))
            return
        if message.reasoning:
            self._line(message.reasoning.strip(), "dim")
        self._show_text(message, message.text)

    def replay(self, messages: Iterable[Message], *, brief: bool = False) -> None:
        """Stored messages, much as they looked when they were new. `brief` cuts long ones."""
        calls: dict[str | None, ToolCall] = {}
        for message in messages:
            if message.role == "tool":
                if call := calls.pop(message.tool_call_id, None):
                    self._line(call_line(call), "cyan")
                self._show_lines(result_lines(call, message))
                continue
            if message.reasoning and self.shows_reasoning:
                self._line(message.reasoning.strip(), "dim")
            text = _start_of(message.text) if brief else message.text
            self._show_text(message, text)
            if rest := message.text[len(text) :].strip():
                more = counted(rest.count("\n") + 1, "line")
                self._line(f"… {more} more (/expand {message.position})", "dim")
            calls |= {call.id: call for call in message.tool_calls}
        self._show_lines(Line(call_line(call), "cyan") for call in calls.values())

    def hear(self, event: Event) -> None:
        """Show a turn as it runs."""
        from harness import events

        match event:
            case events.RequestStarted():
                self._streamed = self._thinking = False
            case events.ReasoningDelta(text):
                self._think(text)
            case events.TextDelta(text):
                self._end_reasoning()
                self._streamed = True
                self._stream(text)
            case events.Retrying() if self._streamed:
                self.note("That answer broke off, and doesn't count. Asking again…")
            case events.RequestFinished():
                self.end_line()
            case events.ToolFinished(call, result):
                self._line(call_line(call), "cyan", remark=True)
                self._show_lines(self._result_lines(call, result), remark=True)
            case events.Compacted(tokens_before=before, tokens_after=after):
                self.note(f"Summarised older messages: {before:,} tokens are now {after:,}.")
            case _:
                self.warn(event)

    def warn(self, event: Event) -> None:
        """Show only what even a script's author should know of."""
        if warning := warning_for(event):
            self._line(warning, "yellow", remark=True)

    def end_line(self) -> None:
        """Finish whatever is streaming."""
        self._end_reasoning()
        self._end_stream()

    def _show_text(self, message: Message, text: str) -> None:
        if message.is_instruction or message.injected:
            self._line(f"({message.role}) {text}", "dim")
        elif message.role == "user":
            self._line(PROMPT + text.replace("\n", "\n  "), "bold")
        elif text:
            self._answer(text + (" [interrupted]" if message.interrupted else ""))

    def _think(self, text: str) -> None:
        if not self._thinking:
            self._thinking = True
            self.note("Thinking…")
        if self.shows_reasoning:
            self._end_stream()
            *lines, self._reasoning = (self._reasoning + text).split("\n")
            for line in lines:
                self._write(line.removesuffix("\r"), "dim", remark=True)

    def _end_reasoning(self) -> None:
        if self._reasoning:
            self._write(self._reasoning, "dim", remark=True)
            self._reasoning = ""

    def _result_lines(self, call: ToolCall, result: Message) -> list[Line]:
        return result_lines(call, result)

    def _answer(self, text: str) -> None:
        self._line(text)

    def _stream(self, text: str) -> None:
        text = self._held + text
        self._held = "\r" if text.endswith("\r") else ""  # It may be the first half of CRLF.
        if text := text.removesuffix("\r"):
            click.echo(printable(text), nl=False)
            self._mid_line = not text.endswith("\n")

    def _end_stream(self) -> None:
        if self._mid_line:
            click.echo()
        self._mid_line, self._held = False, ""

    def _show_lines(self, lines: Iterable[Line], remark: bool = False) -> None:
        for text, style in lines:
            self._line(text.removesuffix("\r"), style, remark)

    def _line(self, text: str, style: Style = "", remark: bool = False) -> None:
        self.end_line()
        self._write(text, style, remark)

    def _write(self, text: str, style: Style, remark: bool) -> None:
        color = None if style in ("", "dim", "bold") else style
        dim, bold = style == "dim" or None, style == "bold" or None
        click.secho(printable(text), err=remark, fg=color, dim=dim, bold=bold)


def _start_of(text: str) -> str:
    return "\n".join(text[:_RECAP_CHARACTERS].split("\n")[:_RECAP_LINES])
