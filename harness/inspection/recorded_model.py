"""A model that plays a stored session back, and fails if it is asked anything else."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import unified_diff
from itertools import islice, takewhile
from operator import eq

from harness.core.errors import ConfigError, ContextOverflowError, HarnessError
from harness.core.events import Emit, TextDelta
from harness.core.messages import INSTRUCTIONS, Message
from harness.core.model import Model, Prompt, Reply
from harness.core.requests import Request
from harness.core.snapshot import CallPath, RunSnapshot
from harness.core.transcript import Transcript
from harness.models.providers import known_window

from .recorded_requests import recorded_prompt, recorded_reply
from .request_lines import RequestLines

_MOST_DIFF_LINES = 60
_OF_ONE_REQUEST = ("tool_choice", "output_schema")


class RecordMismatchError(HarnessError):
    """A run under a RecordedModel did not make the requests that are on record."""


@dataclass(frozen=True)
class _Step:
    """One request that is expected, or one reply of an imported conversation."""

    path: CallPath
    agent: RunSnapshot
    k: int | None
    position: int = 0
    """Of the reply, if no request is on record."""

    def __str__(self) -> str:
        name = f"request {self.k}"
        if self.k is None:
            name = f"the request before message {self.position}"
        return f"{name} of the sub-agent {'/'.join(self.path)}" if self.path else name

    @property
    def request(self) -> Request | None:
        return None if self.k is None else self.agent.requests[self.k]

    def prompt(self) -> Prompt:
        if self.k is not None:
            return recorded_prompt(self.agent, self.k)
        return Prompt(Transcript(self.agent.transcript[: self.position]).in_call_order())

    def reply(self) -> Reply:
        if self.k is None:
            return Reply(_as_new(self.agent.transcript[self.position]))
        request = self.agent.requests[self.k]
        if request.outcome == "overflow":
            raise ContextOverflowError(request.error)
        if (message := recorded_reply(self.agent, self.k)) is None:
            raise RecordMismatchError(f"The reply to {self} was not stored. Record it again.")
        usage = request.usage if request.usage and not request.usage.estimated else None
        if request.purpose != "turn":
            whole = replace(message, interrupted=False)
            return Reply(whole, usage, "length" if message.interrupted else "stop")
        reply = Reply(_as_new(message), usage)
        if request.turn is not None and self.agent.messages_of(request.turn)[-1] is message:
            match self.agent.turns[request.turn].stop_reason:
                case "length" | "content_filter" as ending:
                    return replace(reply, finish=ending)
        return reply


class RecordedModel(Model):
    """Gives a session's recorded replies, and raises RecordMismatchError, with a diff, at the first
    request whose messages, tools or settings differ from the record.

    Pass each of its `inputs` to `run_turn`. Give the same object to sub-agents' Runners, and to
    middleware that names a model. ISO dates and times, UUIDs and runs of 16 or more hex digits may
    differ. Failed attempts are passed over, and the first request's settings count as the model's
    own. Of an imported session only the messages are compared, and a summary that 0.1.0 wrote
    can't be played back.

    Args:
        ignore: Regular expressions for more text that may differ, such as a temporary folder.
        context_window: That of the recorded model, if its name doesn't tell.
    """

    def __init__(
        self,
        snapshot: RunSnapshot,
        *,
        ignore: Iterable[str | re.Pattern[str]] = (),
        context_window: int | None = None,
    ) -> None:
        if not isinstance(snapshot, RunSnapshot):
            raise ConfigError("RecordedModel takes a snapshot, such as FileStore(dir).load(id).")
        first = next((each for each in snapshot.requests if each.purpose == "turn"), None)
        settings = first.settings if first else {}
        self.name = first.model if first else "recorded"
        self.settings = {k: v for k, v in settings.items() if k not in _OF_ONE_REQUEST}
        self.context_window = context_window or known_window(self.name)
        self.inputs: list[list[Message]] = [*_inputs(snapshot)]
        """The caller's messages, turn by turn, to be passed to `run_turn`."""
        self._lines = RequestLines(ignore)
        self._queues = [deque(_steps(path, agent)) for path, agent in snapshot.walk()]
        self._mismatch = ""

    async def reply(self, prompt: Prompt, emit: Emit) -> Reply:
        """Give the recorded reply, or raise RecordMismatchError if the prompt differs."""
        self._raise_any_mismatch()
        try:
            reply = self._step_for(prompt).reply()
        except RecordMismatchError as error:
            self._mismatch = str(error)
            raise
        if reply.message.text:
            await emit(TextDelta(reply.message.text))
        return reply

    def assert_finished(self) -> None:
        """Raises RecordMismatchError unless every recorded request was made, and no other."""
        self._raise_any_mismatch()
        if left := [step for queue in self._queues for step in queue]:
            raise RecordMismatchError(f"The run ended before {left[0]}, with {len(left)} to go.")

    def _raise_any_mismatch(self) -> None:
        """It stands, because a parent goes on after its sub-agent's failure."""
        if self._mismatch:
            raise RecordMismatchError(self._mismatch)

    def _step_for(self, prompt: Prompt) -> _Step:
        """Sub-agents run at once, so the prompt may be the next of any of them."""
        misses = []
        for queue in filter(None, self._queues):
            recorded, given = self._compared(queue[0], prompt)
            if recorded == given:
                return queue.popleft()
            misses.append((queue[0], recorded, given))
        if not misses:
            raise RecordMismatchError("The run made a request after the last one on record.")
        step, recorded, given = max(misses, key=lambda miss: _lines_in_common(*miss[1:]))
        raise RecordMismatchError(f"The run differs from {step}:\n{_diff(recorded, given)}")

    def _compared(self, step: _Step, prompt: Prompt) -> tuple[list[str], list[str]]:
        recorded = step.prompt()
        if step.request is None:  # An import has no record of instructions, tools or settings.
            prompt = Prompt([each for each in prompt.messages if each.kind != INSTRUCTIONS])
        # The model's own settings came from the record, so only what the run set can be compared.
        keys = {k for k, value in prompt.settings.items() if self.settings.get(k) != value}
        keys.update(_OF_ONE_REQUEST)
        return self._lines.of(recorded, keys), self._lines.of(prompt, keys)


def _steps(path: CallPath, agent: RunSnapshot) -> Iterator[_Step]:
    for position in _imported_replies(agent):
        yield _Step(path, agent, None, position)
    for k, request in enumerate(agent.requests):
        was_cut_short = request.outcome == "cancelled" and recorded_reply(agent, k)
        if request.outcome in ("ok", "overflow") or was_cut_short:
            yield _Step(path, agent, k)


def _imported_replies(agent: RunSnapshot) -> list[int]:
    """The positions of the replies from before the first turn with a request on record."""
    first = next((each.turn for each in agent.requests if each.purpose == "turn"), None)
    imported = agent.transcript[: None if first is None else agent.turns[first].start]
    return [at for at, each in enumerate(imported) if each.role == "assistant"]


def _inputs(snapshot: RunSnapshot) -> Iterator[list[Message]]:
    """Each run of the caller's messages. What came before the first turn goes with that turn."""
    run: list[Message] = []
    starts = {turn.start for turn in snapshot.turns[1:]}
    for position, message in enumerate(snapshot.transcript):
        is_callers = message.role not in ("assistant", "tool") and not message.injected
        if run and (position in starts or not is_callers):
            yield run
            run = []
        if is_callers:
            run.append(_as_new(message))
    if run:
        yield run


def _as_new(message: Message) -> Message:
    return replace(message, position=None, time=None, kind="")


def _lines_in_common(recorded: Sequence[str], given: Sequence[str]) -> int:
    """At their start."""
    return sum(takewhile(bool, map(eq, recorded, given)))


def _diff(recorded: Sequence[str], given: Sequence[str]) -> str:
    lines = unified_diff(recorded, given, "recorded", "this run", lineterm="", n=2)
    shown = [*islice(lines, _MOST_DIFF_LINES)]
    return "\n".join([*shown, *(["…"] if next(lines, None) else [])])
