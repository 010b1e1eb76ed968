"""`harness sessions approve`, `deny` and `answer`: answering the calls of a turn that waits."""

from __future__ import annotations

import sys
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from harness import Approval, ConfigError, RunSnapshot, ToolError
from harness.config import Settings, open_host, workspace_of
from harness.sessions import (
    HeldStore,
    answers_for,
    check_answerable,
    check_decidable,
    with_approvals,
    with_results,
)

from ..child_steps import listening
from ..conversation import open_conversation
from ..exits import Exit
from ..options import conversation_options, open_store, session_ids
from ..piped import piped_text
from ..printer import Printer
from ..questions import answer_in
from ..store_flags import store_flags
from ..terminal import printable
from ..waiting import (
    ask_at_terminal,
    decide_command,
    described_call,
    report_waiting,
    run_at_terminal,
)

if TYPE_CHECKING:
    from harness.sessions import JournalStore

_GOES_ON = """\
The turn goes on if its tools are at hand: an application's with --app, or the command's own, in
the workspace that the turn began in. Otherwise the decision is only recorded.
"""
_app_option = click.option(
    "--app", metavar="MODULE:NAME", help="The Runner that has the session's tools."
)


@dataclass(frozen=True)
class _Decision:
    """What the user typed: the verb, the session, and the approval or the result for each call."""

    verb: str
    id: str
    answers: dict[str, Approval] = field(default_factory=dict)
    results: dict[str, str | ToolError] = field(default_factory=dict)


def _command(verb: str) -> click.Command:
    summary = f"{verb.capitalize()} the calls that wait in a session: those named, or all."

    @click.command(verb, help=f"{summary}\n\n{_GOES_ON}")
    @click.argument("id", shell_complete=session_ids)
    @click.argument("call_ids", metavar="[CALL_ID]...", nargs=-1)
    @click.option("--reason", metavar="TEXT", default="", help="The model is told a denial's.")
    @_app_option
    @conversation_options
    def decide(
        id: str, call_ids: tuple[str, ...], reason: str, app: str | None, **options: Any
    ) -> None:
        store = _store_of(id, options)
        snapshot = store.load(id)
        answer = Approval(verb == "approve", reason, by="user")
        decision = _Decision(verb, id, answers_for(snapshot, answer, call_ids))
        if snapshot.status == "idle" or not decision.answers:
            Printer().note(f'Nothing waits for approval in "{id}".')
        else:
            sys.exit(_go_on(decision, store, snapshot, app, options))

    return decide


approve, deny = _command("approve"), _command("deny")


@click.command(
    help=f"""Answer the model's question, or give an external tool's result.

CALL_ID is needed if several calls wait. A TEXT of "-" is read from standard input.

{_GOES_ON}"""
)
@click.argument("id", shell_complete=session_ids)
@click.argument("words", metavar="[CALL_ID] TEXT", nargs=-1)
@click.option("--error", is_flag=True, help="The call failed, and TEXT says why.")
@_app_option
@conversation_options
def answer(id: str, words: tuple[str, ...], error: bool, app: str | None, **options: Any) -> None:
    store = _store_of(id, options)
    snapshot = store.load(id)
    waiting = {call.id: call for call in snapshot.pending if call.kind == "result"}
    if len(words) not in (1, 2) or words[-1] in waiting:
        raise click.UsageError("Give the answer as one argument, in quotes if it has spaces.")
    if len(words) == 1 and len(waiting) != 1:
        those = f"Name one of them before the answer: {', '.join(waiting)}." if waiting else ""
        raise ConfigError(
            f'{len(waiting) or "No"} calls wait for a result in "{id}". {those}'.strip()
        )
    call_id = words[0] if len(words) == 2 else min(waiting)
    text = piped_text() if words[-1] == "-" else words[-1]
    if call_id in waiting and not error:
        text = answer_in(text, waiting[call_id])
    decision = _Decision("answer", id, results={call_id: ToolError(text) if error else text})
    check_answerable(snapshot, decision.results)
    sys.exit(_go_on(decision, store, snapshot, app, options))


def _store_of(id: str, options: dict[str, Any]) -> JournalStore:
    if options["latest"] or options["session"] not in (None, id):
        raise click.UsageError("ID names the session. Leave out --session and --continue.")
    return open_store(options["session_dir"])


def _go_on(
    decision: _Decision,
    store: JournalStore,
    snapshot: RunSnapshot,
    app: str | None,
    options: dict[str, Any],
) -> Exit:
    if app is not None:
        return _go_on_in_app(decision, store, app, options["system"])
    return _go_on_here(decision, store, snapshot, options)


def _go_on_in_app(decision: _Decision, store: JournalStore, app: str, system: str | None) -> Exit:
    held, printer = HeldStore(store), Printer()
    with open_host(Settings(system=system), held, app=app) as host, closing(held):
        _announce(decision, held.load(held.hold(decision.id)))
        snapshot = host.resume_sync(
            decision.id,
            decision.answers,
            results=decision.results,
            **listening(printer.warn, printer.note),
        )
    return _finish(decision, snapshot, ["--app", app, *store_flags(store)])


def _go_on_here(
    decision: _Decision, store: JournalStore, snapshot: RunSnapshot, options: dict[str, Any]
) -> Exit:
    # An application's tool may share a name with one of ours, so names alone don't settle it.
    if options["root"] or workspace_of(snapshot):
        with open_conversation(options | {"session": decision.id}) as conversation:
            if moved := conversation.return_to_workspace():
                Printer().note(moved)
            conversation.settle_model(embedded=False)
            if conversation.host.has_tools_to_resume(conversation.snapshot):
                ask_at_terminal(conversation)
                _announce(decision, conversation.snapshot)
                resume = partial(conversation.resume, decision.answers, results=decision.results)
                snapshot = run_at_terminal(conversation, resume)
                return _finish(decision, snapshot, conversation.flags_from_anywhere())
    return _record(decision, store)


def _record(decision: _Decision, store: JournalStore) -> Exit:
    with store.open(decision.id) as session:
        _announce(decision, session.snapshot)
        decided = with_results(with_approvals(session.snapshot, decision.answers), decision.results)
        if decided is not session.snapshot:
            session.checkpoint(decided)
    named, flags = [*decision.answers], store_flags(store)
    for call_id, result in decision.results.items():
        named += [call_id, str(result)]
        flags += ["--error"] * isinstance(result, ToolError)
    again = decide_command(decision.verb, decision.id, named, [*flags, "--app", "MODULE:NAME"])
    _tell(
        "The decision is recorded, and nothing has run: the session's tools are not at hand.",
        "The turn goes on when its application resumes it, or with:",
        f"  {again}",
        "For the tools of MCP servers, give --mcp FILE in the place of --app.",
        *(f"Still waiting: {call.id} ({call.name})" for call in decided.pending),
    )
    return Exit.DONE


def _announce(decision: _Decision, snapshot: RunSnapshot) -> None:
    """Call this with the session locked, so that what is shown is what is decided."""
    check_decidable(snapshot, decision.answers)
    check_answerable(snapshot, decision.results)
    kind = "result" if decision.results else "approval"
    waiting = {call.id: call for call in snapshot.pending if call.kind == kind}
    done = {id: "approved" if each.allow else "denied" for id, each in decision.answers.items()}
    for call_id, past in (done | dict.fromkeys(decision.results, "answered")).items():
        if call_id in waiting:
            _tell(described_call(waiting[call_id]), f"{past.capitalize()}: {call_id}")
        else:
            _tell(f"Already {past}: {call_id}")


def _finish(decision: _Decision, snapshot: RunSnapshot, options: list[str]) -> Exit:
    if not snapshot.pending:
        click.echo(printable(snapshot.text))
    return report_waiting(decision.id, snapshot, options)


def _tell(*lines: str) -> None:
    click.echo(printable("\n".join(lines)), err=True)
