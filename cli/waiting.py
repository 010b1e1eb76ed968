"""A turn that waits for approvals or results: what waits, and the commands that answer it."""

from __future__ import annotations

import asyncio
import shlex
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

from .child_steps import listening
from .conversation import Conversation
from .exits import Exit, exit_after
from .folders import settle_folder
from .printer import Printer
from .questions import answer_questions, described_question, is_question
from .terminal import printable
from .wording import program

if TYPE_CHECKING:
    from harness import PendingCall, RunSnapshot


def ask_at_terminal(conversation: Conversation) -> None:
    """Put questions to the terminal: now about the session's folder, and later about calls.

    Without a terminal there is no approver, so that the turn waits and is not denied.
    """
    from harness import TerminalApprover

    if TerminalApprover.can_ask():
        conversation.approver = terminal = TerminalApprover()
        asyncio.run(settle_folder(conversation, Printer().note, terminal.read_line))


def run_at_terminal(conversation: Conversation, turn: Callable[..., Awaitable[Any]]) -> RunSnapshot:
    """Run a turn with only its warnings shown. If there is a terminal, its questions go there."""
    from harness import TerminalApprover

    printer = Printer()
    options = listening(printer.warn, printer.note)

    async def run() -> RunSnapshot:
        await turn(**options)
        if isinstance(terminal := conversation.approver, TerminalApprover):
            await answer_questions(conversation, _tell, terminal.read_line, **options)
        return conversation.snapshot

    return asyncio.run(run())


def _tell(text: str) -> None:
    click.echo(text, err=True)


def decide_command(verb: str, id: str, call_ids: Sequence[str], options: Sequence[str]) -> str:
    """It names its calls, so that running it twice decides no later call unseen."""
    names = [id, *call_ids]
    like_options = any(name.startswith("-") for name in names)
    words = [*options, "--", *names] if like_options else [*names, *options]
    return shlex.join([program(), "sessions", verb, *words])


def report_waiting(id: str, snapshot: RunSnapshot, options: Sequence[str]) -> Exit:
    """Show any calls that wait, and how to go on. Gives the turn's exit code."""
    lines = []
    for call in snapshot.pending:
        if call.kind == "result":
            what = "answer" if is_question(call) else "result"
            lines += [
                described_call(call),
                f"The turn waits for the {what}. To go on, run this with it in place of TEXT:",
                f"  {decide_command('answer', id, [call.id, 'TEXT'], options)}",
            ]
    if asking := [call for call in snapshot.pending if call.kind == "approval"]:
        lines += [
            *map(described_call, asking),
            'The turn waits for approval. To go on, run this, or the same with "deny":',
            f"  {decide_command('approve', id, [call.id for call in asking], options)}",
        ]
    if lines:
        click.echo(printable("\n".join(lines)), err=True)
    return exit_after(snapshot)


def described_call(call: PendingCall) -> str:
    from harness.safety import described

    return described_question(call) if is_question(call) else described(call)
