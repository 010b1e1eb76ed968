"""Guardrails: noticing that a turn goes nowhere.

Everything is counted from the turn's latest steps, so the counts survive a resume, and a long turn
is not halted for mishaps that it got over.
"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass
from itertools import groupby, islice, takewhile

from harness.core.errors import ConfigError, GuardrailError, PolicyAbortError
from harness.core.messages import Message, ToolCall
from harness.core.tools import Tool
from harness.core.views import groups

_FEWEST_STEPS = 15
_READING = "You have made {} read-only calls in a row. If you know enough, act or answer now."


@dataclass(frozen=True)
class _Attempt:
    """A call and its result."""

    call: ToolCall
    result: Message

    @property
    def identity(self) -> tuple[str, str]:
        return self.call.memo("identity", _identity)

    @property
    def exchange(self) -> Hashable:
        """Equal for the same call with the same result."""
        return self.identity, self.result.text, self.result.images, self.result.files

    @property
    def failed(self) -> bool:
        """Neither a denial nor a crash of the process is the model's failure."""
        return self.result.outcome == "error" and not self.result.interrupted


@dataclass(frozen=True)
class Guardrails:
    """The counts, within one turn, at which it is halted. None switches one off."""

    identical_calls: int | None = 5
    """In a row, and with identical results. A tool that `polls` is exempt."""
    identical_failures: int | None = 3
    failed_steps: int | None = 3
    """Replies in a row of which every call failed."""
    tool_errors: int | None = 10
    """Replies of which at least half the calls failed: 10 of the latest 15, or 20 of 30."""
    denials: int | None = 3
    """Of the same call."""
    read_only_calls: int | None = 10
    """In a row. This one only warns the model."""

    def __post_init__(self) -> None:
        if not all(limit is None or limit >= 1 for limit in astuple(self)):
            raise ConfigError("A guardrail's count must be 1 or more. None switches it off.")

    def review(self, messages: Sequence[Message], tools: Mapping[str, Tool]) -> str | None:
        """A warning for the model, or None. Raises GuardrailError once a count is reached."""
        steps = _latest_steps(messages, self._window)
        attempts = [attempt for step in steps for attempt in step]
        denied = Counter(each.identity for each in attempts if each.result.outcome == "denied")
        for (name, _), times in denied.most_common(1):
            if self.denials and times >= self.denials:
                why = f"the same call of {name} was denied {times} times"
                raise _stop(PolicyAbortError, why, "denials")
        polling = {name for name, tool in tools.items() if tool.polls}
        latest = steps[-_half_again(self.tool_errors or 1) :]
        counts = {
            "identical_failures": (
                _longest_run(each.failed and each.exchange for each in attempts),
                "the same call failed in the same way {} times in a row",
            ),
            "identical_calls": (
                _longest_run(
                    each.result.outcome == "ok" and each.call.name not in polling and each.exchange
                    for each in attempts
                ),
                "the same call gave the same result {} times in a row",
            ),
            "failed_steps": (
                _longest_run(all(each.failed for each in step) for step in steps),
                "every call failed in {} steps in a row",
            ),
            "tool_errors": (
                sum(2 * sum(each.failed for each in step) >= len(step) for step in latest),
                f"calls failed in {{}} of the last {len(latest)} steps",
            ),
        }
        for setting, (count, why) in counts.items():
            if (limit := getattr(self, setting)) and count >= limit:
                raise _stop(GuardrailError, why.format(count), setting)
        return self._warning(messages, tools)

    @property
    def _window(self) -> int:
        """How many of the latest steps are looked at: enough to reach any of the counts."""
        runs = (self.identical_calls, self.identical_failures, self.failed_steps)
        counts = (self.tool_errors, self.denials, *runs)
        return max(_FEWEST_STEPS, *(_half_again(count or 0) for count in counts))

    def _warning(self, messages: Sequence[Message], tools: Mapping[str, Tool]) -> str | None:
        def only_reads(message: Message) -> bool:  # The last warning ends the run, like any user's.
            called = (tools.get(call.name) for call in message.tool_calls)
            reads = (tool and tool.read_only and not tool.polls for tool in called)
            return message.role != "user" and all(reads)

        reads = sum(len(each.tool_calls) for each in takewhile(only_reads, reversed(messages)))
        return _READING.format(reads) if reads >= (self.read_only_calls or reads + 1) else None


def _stop(kind: type[GuardrailError], why: str, setting: str) -> GuardrailError:
    error = kind(f"The turn was stopped: {why}. Send a message to go on.")
    # Only a traceback shows a note, so the command's users are given no advice in Python.
    error.add_note(f"Guardrails({setting}=...) sets this limit.")
    return error


def _half_again(count: int) -> int:
    return count * 3 // 2


def _latest_steps(messages: Sequence[Message], count: int) -> list[list[_Attempt]]:
    with_calls = (at for at in reversed(range(len(messages))) if messages[at].tool_calls)
    start = next(islice(with_calls, count - 1, None), 0)
    steps = []
    for reply, *results in groups(messages[start:]):
        by_id = {result.tool_call_id: result for result in results}
        if step := [_Attempt(call, by_id[call.id]) for call in reply.tool_calls]:
            steps.append(step)
    return steps


def _identity(call: ToolCall) -> tuple[str, str]:
    """Spacing and the order of arguments make no difference."""
    return call.name, json.dumps(call.args, sort_keys=True) if call.args else call.arguments


def _longest_run(keys: Iterable[Hashable]) -> int:
    """Of equal keys. A false key is in no run."""
    return max((len(list(run)) for key, run in groupby(keys) if key), default=0)
