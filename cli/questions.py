"""The model's questions, which it asks with `ask_user`: showing one, and taking its answer."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from .conversation import Conversation
from .terminal import one_line, printable

if TYPE_CHECKING:
    from harness import PendingCall, RunSnapshot

ReadLine = Callable[[str], Awaitable[str | None]]


async def answer_questions(
    conversation: Conversation, show: Callable[[str], None], read_line: ReadLine, **options: Any
) -> RunSnapshot:
    """Put each question to the person and go on with the turn, until none waits or they back out.

    Each answer is stored before the next question is asked.
    """
    while call := next(filter(is_question, conversation.snapshot.pending), None):
        show(described_question(call))
        line: str | None = ""
        while line is not None and not line.strip():
            line = await read_line("Answer: ")
        if line is None:
            break
        await conversation.resume(results={call.id: answer_in(line.strip(), call)}, **options)
    return conversation.snapshot


def is_question(call: PendingCall) -> bool:
    return (call.kind, call.name) == ("result", "ask_user") and "question" in call.args


def described_question(call: PendingCall) -> str:
    # Behind the bar, the model's text can't pass for the program's own.
    lines = [f"  | {line}" for line in str(call.args["question"]).strip().split("\n")]
    lines += (f"  {key}. {one_line(choice, 500)}" for key, choice in _choices(call).items())
    return printable("\n".join([f"{'A sub-agent' if call.path else 'The model'} asks:", *lines]))


def answer_in(text: str, call: PendingCall) -> str:
    """A number stands for the choice that it was shown with."""
    return _choices(call).get(text, text) if is_question(call) else text


def _choices(call: PendingCall) -> dict[str, str]:
    """By what one types to pick each. If some are numbers themselves, a "c" leads it."""
    given = call.args.get("choices")
    choices = [*map(str, given)] if isinstance(given, list) else []
    has_numbers = any(choice.strip().isdecimal() for choice in choices)
    return {f"{'c' * has_numbers}{n}": choice for n, choice in enumerate(choices, 1)}
