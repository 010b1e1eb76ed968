"""Input and reply checks, which pass, change or reject a message before it is stored."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic

from typing_extensions import TypeVar

from harness.core.errors import ConfigError, OutputError, Rejected, listed
from harness.core.events import Delta, Notice, ReasoningDelta, TextDelta, ToolCallDelta
from harness.core.messages import CHANGED_BY_CHECK, REJECTED, Message
from harness.core.read_only import read_only
from harness.core.records import well_formed
from harness.core.threads import call_in_callers_thread

from .running_turn import RunningTurn

Deps = TypeVar("Deps", default=Any)

_REJECTION = "rejection"


@dataclass(frozen=True)
class CheckContext(Generic[Deps]):
    """What a check is given beside the message."""

    deps: Deps
    metadata: Mapping[str, Any]
    transcript: Sequence[Message]
    """The messages that came before."""


Check = Callable[[Message, CheckContext[Any]], Message | Awaitable[Message | None] | None]


def checks_in(option: str, given: Iterable[Check]) -> tuple[Check, ...]:
    checks = tuple(listed(option, given))
    for each in checks:
        if not callable(each):
            raise ConfigError(f"{option} takes functions of (message, ctx), not {each!r:.60}.")
    return checks


async def checked_input(checks: Sequence[Check], message: Message, turn: RunningTurn) -> Message:
    """A caller's message as the checks leave it. Raises Rejected."""
    if message.role != "user":  # Instructions are the application's own words.
        return message
    passed = message
    for check in checks:
        passed = await _through(check, passed, turn)
    return message if passed == message else replace(passed, kind=CHANGED_BY_CHECK)


async def checked_reply(checks: Sequence[Check], message: Message, turn: RunningTurn) -> Message:
    """A reply as the checks leave it. An answer that one rejects is marked so."""
    if message.tool_calls and not message.text.strip():
        return message
    passed, reasons = message, []
    for check in checks:
        try:
            passed = await _through(check, passed, turn)
        except Rejected as rejection:  # The rest still run, since one of them may redact.
            reasons.append(well_formed(rejection.reason))
    if reasons:
        await turn.emit(Notice("reply_rejected", "A check rejected what the model wrote."))
        if passed.tool_calls:  # Its words are no answer, and its calls are for the policy to judge.
            passed = passed.with_text("")
        else:
            passed = replace(passed, kind=REJECTED, details={"reason": " ".join(reasons)})
    if (passed.text, passed.reasoning) == (message.text, message.reasoning):
        return passed
    # Reasoning tends to repeat what was taken out, and a provider's signature covers the old words.
    reasoning = "" if passed.reasoning == message.reasoning else passed.reasoning
    return replace(passed, reasoning=reasoning, opaque=None)


def deltas_of(message: Message) -> Iterator[Delta]:
    """What listeners hear of a reply that has passed, in place of the deltas that were held."""
    if message.reasoning:
        yield ReasoningDelta(message.reasoning, position=message.position)
    if message.text:
        yield TextDelta(message.text, position=message.position)
    for index, call in enumerate(message.tool_calls):
        yield ToolCallDelta(index, call.name, call.arguments, position=message.position)


def send_back_rejected(turn: RunningTurn, retries: int) -> bool:
    """If the newest answer was rejected, tell the model why. With no retry left, end the turn."""
    answer = turn.transcript[-1]
    if answer.kind != REJECTED or not answer.details:
        return False
    is_last = sum(each.kind == _REJECTION for each in turn.messages) >= retries
    # Also after the last one, so that no reader takes the turn's last message for its answer.
    text = f"That answer was rejected, and the user has not seen it: {answer.details['reason']}"
    turn.tell_model(_REJECTION, text if is_last else f"{text}\nAnswer again.")
    if is_last:
        turn.end("invalid_output")
    return True


def require_passed_answer(turn: RunningTurn) -> None:
    """Raise OutputError if the turn has ended because its checks passed no answer."""
    if turn.is_over and turn.transcript[-1].kind == _REJECTION:
        raise OutputError(
            "The reply checks passed no answer. Say in the instructions what they require, or "
            "raise output_retries."
        )


async def _through(check: Check, message: Message, turn: RunningTurn) -> Message:
    ctx = CheckContext(turn.deps, read_only(turn.snapshot.metadata), turn.transcript)
    result = await call_in_callers_thread(check, message, ctx)
    if result is None:
        return message
    if isinstance(result, Message) and result.role == message.role:
        return result
    # A check that returns False means to reject, so no other value may pass for approval.
    kind = f"{result.role} message" if isinstance(result, Message) else type(result).__name__
    raise ConfigError(
        f"The check {getattr(check, '__name__', check)} returned a {kind}. Return None or "
        "message.with_text(...), or raise Rejected(reason)."
    )
