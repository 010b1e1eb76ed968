"""The turn loop. Everything that runs a conversation comes through here."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

from harness.core.errors import (
    ConfigError,
    GuardrailError,
    HarnessError,
    MaxStepsError,
    ModelError,
    PolicyAbortError,
    SummaryError,
)
from harness.core.events import TurnFinished, TurnStarted
from harness.core.messages import Image, Message
from harness.core.model import Reply
from harness.core.protocols import Guardrail
from harness.core.records import plain, well_formed
from harness.core.snapshot import RunSnapshot, Turn
from harness.core.tools import Tool
from harness.core.transcript import ending_result

from .call_results import close_turn
from .checks import Check, checked_input, require_passed_answer, send_back_rejected
from .model_step import ModelStep
from .output import Output
from .running_turn import Hooks, Oversight, RunningTurn
from .spans import turn_span
from .tool_step import ToolStep
from .unused_replies import UnusedReplies
from .waiting_calls import Approvals, Results, check_users_answers, with_answers
from .written_calls import report_written_call, send_back_written_call

Messages = str | Message | Iterable[Message | str]

_LAST_STEP = (
    "You have reached the limit of steps for this turn, and can call no more tools. "
    "Answer now with what you have, and say what is left undone."
)
_IMAGE_SCHEMES = ("data:", "https://", "http://", "gs://", "file://")
_GO_ON = "Your answer was interrupted. Give it again, in full."


class TurnOptions(Hooks, total=False):
    """What a call that starts a turn takes."""

    key: str | None
    """A turn with this key runs once: a repeat finishes or returns it, and adds nothing."""
    metadata: Mapping[str, Any] | None
    """Merged into the snapshot's, in the same checkpoint as the messages."""
    output: Any
    """A type that pydantic knows, or a JSON Schema. The answer is validated into `.output`."""


@dataclass(frozen=True)
class TurnLoop:
    """Takes a turn from the caller's messages to an answer, one stored step at a time."""

    model_step: ModelStep
    tool_step: ToolStep
    max_steps: int
    final_answer: bool
    output_retries: int
    guardrails: Guardrail | None
    trace_content: bool = False
    input_checks: tuple[Check, ...] = ()

    def with_tools(self, tools: Iterable[Tool], oversight: Oversight | None = None) -> TurnLoop:
        """This loop with these tools in the place of its own."""
        step = self.tool_step.with_tools(tools, oversight)
        return replace(self, tool_step=step, model_step=replace(self.model_step, tools=step.tools))

    async def begin(
        self,
        turn: RunningTurn,
        messages: Messages,
        key: str | None,
        metadata: Mapping[str, Any] | None,
        output: Any,
    ) -> RunSnapshot:
        with reporting(turn):
            key = checked_key(key)
            if key is not None and any(each.key == key for each in turn.snapshot.turns):
                is_last = turn.snapshot.turns[-1].key == key
                return await (self.resume(turn, {}, {}, output) if is_last else _finish(turn))
            messages = from_caller(messages)
            if not any(each.role == "user" for each in chain(messages, turn.transcript)):
                raise ConfigError("The first turn needs a user message. Add Message.user(...).")
            turn.update(metadata=turn.snapshot.metadata | checked_metadata(metadata))
            messages = await self._checked(messages, turn)
            if not turn.transcript:
                messages = self.model_step.instructions.keeping(messages)
            if turn.snapshot.status != "idle":
                await check_users_answers(self.input_checks, turn)
                close_turn(turn, "interrupted")
            turn.update(turns=(*turn.snapshot.turns, Turn(len(turn.transcript), key)))
            turn.append(*messages)
            if output is not None:
                turn.output = Output(output)
                turn.output.ask(turn)
            return await self._run(turn)

    async def resume(
        self, turn: RunningTurn, approvals: Approvals, results: Results, output: Any
    ) -> RunSnapshot:
        with reporting(turn):
            waiting = [call.id for call in turn.snapshot.pending]
            turn.snapshot = with_answers(turn.snapshot, approvals, results)
            await check_users_answers(self.input_checks, turn, new=waiting)
            if turn.snapshot.status != "idle" or output is not None:
                turn.output = Output.of_turn(turn, output)
            if turn.snapshot.status == "idle":
                return await _finish(turn)
            self.tool_step.require_tools_of_open_calls(turn)
            if not turn.transcript:
                raise ConfigError("The unfinished turn has no messages. Send one instead.")
            turn.unused_replies = UnusedReplies(turn.snapshot)
            last = turn.transcript[-1]
            if last.role == "assistant" and last.interrupted:
                turn.tell_model("go_on", _GO_ON)  # Many providers refuse to go on from their words.
            elif last.role == "assistant" and not last.tool_calls:
                # It was kept open for a message that never left the inbox.
                self._end_with_answer(turn, "answer")
            return await self._run(turn)

    async def compact(self, turn: RunningTurn, focus: str | None) -> RunSnapshot:
        with reporting(turn), turn_span(turn, self.trace_content, "compact"):
            if turn.transcript.open_calls:
                raise ConfigError("The last turn has open tool calls. Resume it, then compact.")
            if turn.transcript:
                await self.model_step.compact(turn, focus)
            await turn.save()
            return turn.saved

    async def _run(self, turn: RunningTurn) -> RunSnapshot:
        turn.recallable = self.model_step.recallable
        with turn_span(turn, self.trace_content):
            await turn.save()
            await turn.emit(TurnStarted(turn.index))
            while not turn.is_over:
                if calls := turn.snapshot.open_calls:
                    if not await self.tool_step.settle(calls, turn):
                        break
                    continue
                if ending := ending_result(turn.messages):
                    is_valid = not turn.output or turn.output.allows(ending.uncut or ending.text)
                    turn.end("tool" if is_valid else "invalid_output")
                    break
                await self._review(turn)
                if turn.steps < self.max_steps:
                    await self._take_inbox(turn)
                    await self.model_step.ask(turn, partial(self._accept, turn))
                    require_passed_answer(turn)
                    await report_written_call(turn)
                else:
                    await self._last_step(turn)
            return await _finish(turn)

    async def _checked(self, messages: list[Message], turn: RunningTurn) -> list[Message]:
        if not self.input_checks:
            return messages
        return from_caller([await checked_input(self.input_checks, m, turn) for m in messages])

    async def _take_inbox(self, turn: RunningTurn) -> None:
        while turn.inbox is not None and not turn.inbox.empty():
            turn.append(*await self._checked(from_caller(turn.inbox.get_nowait()), turn))
            await turn.save()

    async def _review(self, turn: RunningTurn) -> None:
        if self.guardrails and turn.transcript[-1].role == "tool":
            try:
                if warning := self.guardrails.review(turn.messages, self.tool_step.tools):
                    turn.tell_model("warning", warning)
            except GuardrailError as error:
                turn.end("policy_abort" if isinstance(error, PolicyAbortError) else "guardrail")
                await turn.save()
                raise

    def _accept(self, turn: RunningTurn, reply: Reply) -> Message:
        message = reply.message
        if reply.finish != "stop" and message.tool_calls:
            *whole, last = message.tool_calls
            message = replace(message, tool_calls=(*whole, replace(last, cut_off=True)))
        message = turn.append(message)
        if send_back_rejected(turn, self.output_retries):
            return message
        if not message.tool_calls and reply.finish == "stop" and send_back_written_call(turn):
            return message
        steered = turn.inbox is not None and not turn.inbox.empty() and turn.steps < self.max_steps
        # A cut answer ends the turn even then: only the turn's end records that it was cut.
        if not message.tool_calls and not (steered and reply.finish == "stop"):
            self._end_with_answer(turn, "answer" if reply.finish == "stop" else reply.finish)
        return message

    def _end_with_answer(self, turn: RunningTurn, stop_reason: str) -> None:
        if not turn.output or turn.output.accepts(turn, self.output_retries):
            turn.end(stop_reason)

    async def _last_step(self, turn: RunningTurn) -> None:
        """Ask for an answer without tools. The turn ends, with one or with MaxStepsError."""

        def accept(reply: Reply) -> Message:
            message = turn.append(reply.message)
            if send_back_rejected(turn, retries=0):
                return message
            if message.tool_calls or not turn.output or turn.output.accepts(turn, retries=0):
                close_turn(turn, "max_steps" if reply.finish == "stop" else reply.finish)
            return message

        cause = None
        if self.final_answer:
            await self._take_inbox(turn)
            turn.tell_model("step_limit", _LAST_STEP)
            try:
                await self.model_step.ask(turn, accept, with_tools=False)
            except SummaryError:
                raise  # The answer was never asked for, so the turn stays open for it.
            except ModelError as error:
                cause = error
        if not (turn.is_over and turn.snapshot.text.strip()):
            if not turn.is_over:
                turn.end("max_steps")
            await turn.save()
            raise MaxStepsError(
                f"The model gave no answer within {self.max_steps} steps. "
                "Send a message to let it go on, or raise --max-steps (max_steps= in Python)."
            ) from cause


def from_caller(messages: Messages) -> list[Message]:
    """The messages as a list, if a caller may send them."""
    several = isinstance(messages, Iterable) and not isinstance(messages, str | Mapping)
    given: Any = messages if several else [messages or ""]
    checked = [Message.user(each) if isinstance(each, str) else each for each in given]
    for message in checked:
        if not isinstance(message, Message):
            raise ConfigError(f"{message!r:.80} is no Message. Make one with Message.user(...).")
        if message.role not in ("system", "developer", "user") or message.tool_calls:
            raise ConfigError(
                "Only the Runner writes assistant and tool messages. Send system, developer or "
                "user ones, or bring in a history with harness.sessions.from_openai."
            )
        for image in message.images:
            if not (isinstance(image, Image) and str(image.url).startswith(_IMAGE_SCHEMES)):
                raise ConfigError(
                    f"{image!r:.80} is no image that a model can fetch. "
                    "Use Image.from_file(path), Image.from_bytes(data) or Image(https_url)."
                )
    if not checked or any(message.is_empty for message in checked):
        raise ConfigError("The message is empty. Send some text, or resume the turn instead.")
    return checked


def checked_key(key: str | None) -> str | None:
    if not isinstance(key, str | None):
        raise ConfigError(f"A turn's key must be text, not {key!r:.80}. Pass str(key).")
    return key and well_formed(key)


def checked_metadata(metadata: Mapping[str, Any] | None) -> dict[str, Any]:
    if not isinstance(metadata, Mapping | None):
        raise ConfigError(f"Metadata must be a dict, not {metadata!r:.80}.")
    return dict(plain(metadata or {}))


async def _finish(turn: RunningTurn) -> RunSnapshot:
    await turn.save()
    snapshot = turn.output.delivered(turn.saved) if turn.output and turn.is_over else turn.saved
    await turn.emit(TurnFinished(snapshot))
    return snapshot


@contextmanager
def reporting(turn: RunningTurn) -> Iterator[None]:
    """Give an error the last checkpoint, so that the caller can go on from it."""
    try:
        yield
    except HarnessError as error:
        error.snapshot = turn.saved
        raise
