"""Shows a run as it goes: a line on standard error for each event, and its questions."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Sequence
from textwrap import indent

import click

from harness.safety import drop_typeahead
from harness.workflows import Question, RunEvent

from ..printer import Printer
from ..terminal import one_line, printable
from .display import WITHOUT_SHELL, duration, excerpt, flag_words, left_out, question_lines


class Progress:
    """Prints a run's events, and remembers its slug for the case of Ctrl-C."""

    def __init__(self) -> None:
        self._starts: dict[str | None, RunEvent] = {}
        self._task = ""
        self.slug: str | None = None

    def show(self, event: RunEvent) -> None:
        self.slug = event.slug
        if event.type in ("run_started", "run_resumed"):
            _introduce(event)
        elif event.type in ("attempt_started", "attempt_resumed"):
            self._starts[event.node] = event
            self._name_task(event)
        if words := self._words(event):
            node = f"{event.node}: " if event.node else ""
            Printer().note(f"{event.at.astimezone():%H:%M:%S} {node}{words}")

    def _name_task(self, event: RunEvent) -> None:
        if isinstance(item := event.data.get("item"), dict):
            task = f"Task {item['number']} of {item['count']}: {one_line(str(item['title']), 200)}"
            if task != self._task:
                self._task = task
                Printer().note(f"{event.at.astimezone():%H:%M:%S} {task}")

    def _words(self, event: RunEvent) -> str | None:
        kind, _, what = event.type.partition("_")
        match event.type:
            case "attempt_started" | "attempt_resumed":
                return what if event.attempt == 1 else f"{what}, attempt {event.attempt}"
            case _ if kind == "attempt":
                start = self._starts.get(event.node)
                took = f" after {duration(event.at - start.at)}" if start else ""
                return f"{what}{took}\n{indent(excerpt(event.text), '    ')}".rstrip()
            case "node_skipped":
                return "skipped"
            case "changes_captured":
                paths = event.data["paths"]
                assert isinstance(paths, list)
                allowed = " (some only by allow_paths)" if event.data["allowed"] else ""
                return f"changed {one_line(', '.join(map(str, paths)), 200) or 'nothing'}{allowed}"
            case "checks_tried" if event.text:
                why = indent(excerpt(event.text), "    ")
                return f"The checks fail already. Nothing is committed until they pass.\n{why}"
            case "checks_tried":
                return "The checks pass so far."
            case "committed":
                return f"committed {event.text:.12}"
            case "delivered":
                return f"delivered {event.text}"
            case "checkout_opened" if isinstance(count := event.data["left_out"], int) and count:
                return f"Working in {event.text}\n{left_out(count)}"
            case "checkout_opened":
                return f"Working in {event.text}"
            case "checkout_kept":
                return f"The worktree was kept: {event.text}"
            case "question_expired":
                return event.text or f"no answer in time, so it is {event.data['answer']}"
            case "checkout_released" | "answer_refused":
                return event.text
        return None


def _introduce(event: RunEvent) -> None:
    verb, flags = event.type.removeprefix("run_").capitalize(), event.data["flags"]
    assert isinstance(flags, dict)
    kept = f", with {shlex.join(flag_words(flags))}" if flags and verb == "Resumed" else ""
    Printer().note(f'{verb} run "{event.slug}" of {event.data["workflow"]}{kept}.')
    if event.data["without_shell"]:
        Printer().note(WITHOUT_SHELL)


async def ask_at_terminal(question: Question) -> str | None:
    """Asks the question, and gives the answer, or None to park the run."""
    Printer().show_diff(question.diff, remark=True)
    text = "\n".join([*question_lines(question), "Ctrl-D parks the run, to answer later."])
    return await read_answer(text, question.choices)


async def read_answer(text: str, allowed: Sequence[str]) -> str | None:
    """Shows the text, and gives a line that was typed after it. None for Ctrl-D or Ctrl-C."""
    from prompt_toolkit import PromptSession
    from prompt_toolkit.input.typeahead import clear_typeahead
    from prompt_toolkit.output import create_output
    from prompt_toolkit.validation import Validator

    choices = {choice.casefold() for choice in allowed}
    validator = Validator.from_callable(
        lambda text: text.strip().casefold() in choices if choices else bool(text.strip()),
        "Type one of the choices." if choices else "Type an answer.",
        move_cursor_to_end=True,
    )
    session = PromptSession[str](
        output=create_output(sys.stderr), validator=validator, validate_while_typing=False
    )
    drop_typeahead()
    clear_typeahead(session.input)  # What an earlier prompt read beyond its own answer.
    click.echo(printable(text), err=True)
    try:
        return (await session.prompt_async("Answer: ")).strip()
    except (EOFError, KeyboardInterrupt):
        return None
