"""`harness run`: one turn, for scripts."""

from __future__ import annotations

import json
import sys
from functools import partial
from itertools import groupby
from typing import Any

import click

from harness import SummaryError

from .conversation import Conversation, open_conversation
from .exits import Exit, exit_after
from .options import conversation_options
from .pipe_producer import pipe_producer
from .piped import OptionalInput, piped_text
from .printer import Printer
from .terminal import printable
from .waiting import ask_at_terminal, report_waiting, run_at_terminal
from .wording import model_in_use

PIPE_PATIENCE_SECONDS = 5
_HOW_TO_PIPE = 'Put "-" after the prompt to wait for it, or add </dev/null to leave it out.'


@click.command()
@conversation_options
@click.option("--json", "as_json", is_flag=True, help="Print the answer, session and usage.")
@click.option(
    "--file", "files", metavar="FILE", multiple=True, help="Attach a PDF, a text file or a picture."
)
@click.option("--image", "images", metavar="FILE", multiple=True, help="Attach a picture.")
@click.argument("prompt", nargs=-1)
def run(
    prompt: tuple[str, ...],
    as_json: bool,
    files: tuple[str, ...],
    images: tuple[str, ...],
    **options: Any,
) -> None:
    """Run one turn and print the answer alone on standard output.

    Piped input is added to PROMPT. On Linux, a slow program in the same pipeline is awaited. Any
    other input must begin within 5 seconds, unless there is no PROMPT, or a "-" marks its place.

    \b
      git diff | harness run "Review this change:"
    """
    printer = Printer()
    text, silent_pipe = _read(prompt, printer)
    with open_conversation(options) as conversation:
        ask_at_terminal(conversation)
        for path in files:
            conversation.attach_file(path)
        for path in images:
            conversation.attach(path)
        settings = conversation.settings
        named = settings.model or (conversation.is_empty and settings.usual_model)
        conversation.settle_model(embedded=False)
        if not named:
            printer.note(model_in_use(conversation.settings))
        try:
            snapshot = run_at_terminal(conversation, partial(conversation.send, text))
        except SummaryError:
            printer.note(f"To resume the turn, type /resume in:\n  {conversation.resume_command()}")
            raise
        late = silent_pipe is not None and silent_pipe.has_begun
        if late:
            printer.error(f"Piped input came too late, so the model never saw it. {_HOW_TO_PIPE}")
        if as_json:
            click.echo(json.dumps(_report(conversation, late)))
        elif not snapshot.pending:
            click.echo(printable(snapshot.text))
        if snapshot.pending:
            sys.exit(
                report_waiting(conversation.stored_id, snapshot, conversation.flags_from_anywhere())
            )
        sys.exit(Exit.INCOMPLETE if late else exit_after(snapshot))


def _read(words: tuple[str, ...], printer: Printer) -> tuple[str, OptionalInput | None]:
    """The prompt with its piped input, and the pipe if that is still open and has brought none."""
    if not words and sys.stdin and not sys.stdin.isatty():
        words = ("-",)
    paragraphs = [
        piped_text() if is_dash else " ".join(group)
        for is_dash, group in groupby(words, lambda word: word == "-")
    ]
    if not (paragraphs and all(map(str.strip, paragraphs))):
        raise click.UsageError("The prompt is empty. Give one, or pipe it in.")
    text = "\n\n".join(paragraphs)
    if "-" in words:
        return text, None
    pipe = OptionalInput()
    if (piped := _awaited(pipe, printer)) is None:
        printer.note(
            f"Standard input brought nothing in {PIPE_PATIENCE_SECONDS} seconds, so the prompt is "
            f"sent without it. {_HOW_TO_PIPE}"
        )
        return text, pipe
    return (f"{text}\n\n{piped}" if piped.strip() else text), None


def _awaited(pipe: OptionalInput, printer: Printer) -> str | None:
    """The piped input. Past the usual patience, it is awaited only while its producer runs."""
    piped = pipe.read(PIPE_PATIENCE_SECONDS)
    if piped is None and (producer := pipe_producer()):
        printer.note(f"Waiting for input from {printable(producer)}.")
        while piped is None and producer:
            producer = pipe_producer()
            piped = pipe.read(1)
    return piped


def _report(conversation: Conversation, input_was_late: bool) -> dict[str, Any]:
    snapshot = conversation.snapshot
    usage = snapshot.usage_of(-1)
    return {
        "text": snapshot.text,
        "session": conversation.id,
        "turn": len(snapshot.turns) - 1,
        "status": snapshot.status,
        "stop_reason": snapshot.turns[-1].stop_reason,
        "problem": "late_input" if input_was_late else snapshot.answer_problem(),
        "pending": [{"kind": call.kind} | call.to_json() for call in snapshot.pending],
        "model": conversation.settings.model,
        "usage": {"input_tokens": 0, "output_tokens": 0} | usage.to_json(),
    }
