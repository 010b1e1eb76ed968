"""The chat itself: each line is a turn or a command. Input and display belong to the front."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from harness import HarnessError, MaxStepsError, config, sessions
from harness.sessions import input_history

from ..child_steps import listening
from ..conversation import Conversation
from ..exits import Exit
from ..folders import belongs_elsewhere, settle_folder
from ..printer import Printer
from ..questions import answer_questions, is_question
from ..store_flags import error_text
from ..terminal import counted
from ..waiting import report_waiting
from ..wording import in_flight, model_in_use
from .commands import run_command
from .front import Front
from .mentions import message_from
from .typed_lines import TypedLine
from .user_commands import run_shell_command

if TYPE_CHECKING:
    from harness import Message

_RECAP_TURNS = 3
_RECAP_MESSAGES = 12
_GO_ON = "/resume finishes that turn; a new message moves on."


class Chat:
    """Takes lines from a front, and runs each as a turn or a command of the conversation."""

    def __init__(self, conversation: Conversation, front: Front) -> None:
        self.conversation = conversation
        self.front = front
        self.next_session: str | None = None
        """The session that the person left this chat for."""
        self._leaving = False
        self._failed = False
        self._incomplete = False
        self._left_waiting = False
        self._work: asyncio.Task[None] | None = None

    async def run(self) -> Exit:
        try:
            async with self.front.attached(self.interrupt):
                await self._greet()
                await self._converse()
        finally:
            self._say_how_to_return()
        if self._left_waiting:
            return Exit.AWAITING_APPROVAL
        if self.front.interactive:
            return Exit.DONE
        if self._failed:
            return Exit.FAILED
        return Exit.INCOMPLETE if self._incomplete else Exit.DONE

    def interrupt(self) -> None:
        """Stop the turn or command under way, if there is one."""
        if self._work:
            self._work.cancel()

    def leave(self, for_session: str | None = None) -> None:
        self._leaving, self.next_session = True, for_session

    async def send(self, message: str | Message) -> None:
        await self._settle_folder()
        await self._turn(partial(self.conversation.send, message))

    async def send_line(self, line: TypedLine, skill_request: Message | None = None) -> None:
        """Piped text may be anyone's, so only a person's @ reads a file."""
        if self.front.interactive:
            folder = self.conversation.settings.folder
            await self.send(message_from(line, folder, self.front.note, skill_request))
        else:
            await self.send(skill_request or line.message_text)

    async def resume(self) -> None:
        if moved := self.conversation.return_to_workspace():
            self.front.note(moved)
        await self._turn(self.conversation.resume)

    def recap(self) -> None:
        """Show the last exchanges."""
        snapshot = self.conversation.snapshot
        start = snapshot.turns[-_RECAP_TURNS:][0].start if snapshot.turns else 0
        start = max(start, len(snapshot.transcript) - _RECAP_MESSAGES)
        while start and snapshot.transcript[start].role == "tool":  # A result needs its call.
            start -= 1
        turn = max((each.start for each in snapshot.turns if each.start <= start), default=start)
        if turn < start:  # Calls mean little without what was asked.
            self.front.replay(snapshot.transcript[turn : turn + 1], brief=True)
        if start:
            self.front.note("(/history shows what came before.)")
        self.front.replay(snapshot.transcript[start:], brief=True)

    async def _greet(self) -> None:
        conversation, front = self.conversation, self.front
        front.note(model_in_use(conversation.settings))
        if front.interactive:
            front.note("/help lists the commands. Esc stops an answer, and Ctrl-D leaves.")
        if conversation.is_empty:
            if conversation.id:
                front.note(f'Starting session "{conversation.id}".')
            return
        front.note(f'Resuming session "{conversation.id}".')
        if front.interactive:
            self.recap()
        if front.interactive and conversation.snapshot.status == "idle":
            await self._attempt(self._settle_folder())
        elif conversation.other_folder and not conversation.settings.root:
            # Nothing to ask yet: an unfinished turn goes on in its own folder.
            front.note(belongs_elsewhere(conversation))
        if front.interactive and self._can_answer_what_waits():
            await self._attempt(self.resume())
        elif conversation.snapshot.status != "idle":
            front.note(in_flight(conversation.snapshot))
            snapshot = conversation.snapshot
            if snapshot.open_calls and not conversation.host.has_tools_to_resume(snapshot):
                front.note("This chat lacks the tools to finish it. A new message moves on.")
            elif await front.confirm("Finish it now?"):
                await self._attempt(self.resume())
            else:
                front.note(_GO_ON)

    def _can_answer_what_waits(self) -> bool:
        pending = self.conversation.snapshot.pending
        return any(call.kind == "approval" or is_question(call) for call in pending)

    async def _settle_folder(self) -> None:
        if self.front.interactive:
            await settle_folder(self.conversation, self.front.note, self.front.ask)

    async def _converse(self) -> None:
        warming = asyncio.create_task(self._warm_up())  # It starts once the prompt is drawn.
        while not self._leaving and (line := await self.front.read()) is not None:
            if line.text.strip():
                await self._attempt(self._take(line, warming))
        await warming  # It may be opening the Host, which is closed next.

    async def _warm_up(self) -> None:
        """Do now, while nobody is waiting, what would hold up the first turn."""
        if self.front.interactive:
            await self.front.warm_up()
            await asyncio.to_thread(_load_what_a_turn_needs)
            await asyncio.to_thread(self._open_host)
            await asyncio.to_thread(self._tidy_input_history)

    def _open_host(self) -> None:
        with suppress(HarnessError):  # The first turn tries again, and reports it.
            _ = self.conversation.host

    def _tidy_input_history(self) -> None:
        """Drop the lines of sessions that are no longer in the store, if that can be told."""
        with suppress(OSError, HarnessError):
            store = self.conversation.store
            input_history.remove_lines_of_missing_sessions(store.location, store.__contains__)

    async def _take(self, line: TypedLine, warming: asyncio.Task[None]) -> None:
        await asyncio.shield(warming)  # Two threads that import at once can see half a module.
        if line.is_command:
            await run_command(self, line)
        elif line.is_shell_command and self.front.interactive:
            await run_shell_command(self, line.text)
        else:
            await self.send_line(line)

    async def _attempt(self, work: Coroutine[Any, Any, None]) -> None:
        """Run a turn or a command. The chat outlives its failure or interruption."""
        self._work = asyncio.create_task(work)
        self._work.add_done_callback(lambda _: self.front.show_stopped())
        try:
            await self._work
        except HarnessError as error:
            self._failed = True
            self.front.error(error_text(error, lambda: self.conversation.store))
            if self.front.interactive and error.snapshot and error.snapshot.status != "idle":
                self.front.note(_GO_ON)
        except asyncio.CancelledError:
            if (this := asyncio.current_task()) and this.cancelling():
                raise
            unfinished = (
                not self.conversation.is_empty and self.conversation.snapshot.status != "idle"
            )
            self.front.note(f"Stopped. {_GO_ON}" if unfinished else "Stopped.")

    async def _turn(self, run: Callable[..., Awaitable[object]]) -> None:
        """Run a turn, and at its step limit offer another."""
        while True:
            try:
                await self._run_turn(run)
            except MaxStepsError:
                if not self.front.interactive:
                    raise
            if not await self._goes_on_past_the_limit():
                return
            run = partial(self.conversation.send, "Go on.")

    async def _goes_on_past_the_limit(self) -> bool:
        conversation = self.conversation
        if conversation.snapshot.turns[-1].stop_reason != "max_steps":
            return False
        steps = counted(conversation.host.runner.max_steps, "step")
        return await self.front.confirm(f"The turn has used its {steps}. Go on?")

    async def _run_turn(self, run: Callable[..., Awaitable[object]]) -> None:
        self.conversation.approver = self.front.approver
        front = self.front
        options = listening(front.hear, front.note, with_calls=True) | {"inbox": front.inbox}
        await run(**options)
        if front.interactive:
            await answer_questions(self.conversation, front.show, front.ask, **options)
        if self.conversation.snapshot.answer_problem():
            self._incomplete = True
        self._leave_if_waiting()

    def _leave_if_waiting(self) -> None:
        """With nobody to ask, the next line would deny the calls that wait."""
        conversation = self.conversation
        if conversation.snapshot.pending and self.front.interactive:
            self.front.note(f"The turn still waits. {_GO_ON}")
        elif conversation.snapshot.pending:
            flags = conversation.flags_from_anywhere()
            report_waiting(conversation.stored_id, conversation.snapshot, flags)
            self.front.note("The chat stops here. Any lines after this one were not sent.")
            self._left_waiting = self._leaving = True

    def _say_how_to_return(self) -> None:
        """Not through the front, whose screen is gone by now."""
        if not self.conversation.is_empty:
            key = " and your --api-key" if self.conversation.settings.api_key else ""
            Printer().note(
                f"Resume with this command{key}:\n  {self.conversation.resume_command()}"
            )


def _load_what_a_turn_needs() -> None:
    _ = config.open_host, sessions.HeldStore, sessions.open_store  # Each is imported on first use.
    import_module("openai")
