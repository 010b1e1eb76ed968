"""Scripted and recorded models, for tests that need no network."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from .core.errors import ModelError
from .core.events import Emit, TextDelta
from .core.messages import Message, ToolCall
from .core.model import Model, Prompt, Reply
from .core.views import view_problem
from .inspection.recorded_model import RecordedModel, RecordMismatchError

__all__ = ["RecordMismatchError", "RecordedModel", "ScriptedModel", "call"]

Step = str | ToolCall | Sequence[str | ToolCall] | Message | Reply | BaseException


def call(name: str, /, **arguments: Any) -> ToolCall:
    """A tool call for a script. The Runner gives it an id."""
    return ToolCall.of("", name, arguments)


class ScriptedModel(Model):
    """Gives its replies in order, and keeps each prompt in `prompts`.

    A reply is text, a call, a list of those, an error to raise, or a function from the prompt to
    one of these. After the last, `then` is used for ever, if given.
    """

    name = "scripted"

    def __init__(
        self,
        replies: Iterable[Step | Callable[[Prompt], Step]] = (),
        *,
        then: Step | Callable[[Prompt], Step] | None = None,
    ) -> None:
        self.prompts: list[Prompt] = []
        self._replies = deque([replies] if isinstance(replies, str) else replies)
        self._then = then

    async def reply(self, prompt: Prompt, emit: Emit) -> Reply:
        """Give the script's next reply."""
        self.prompts.append(prompt)
        if problem := view_problem(prompt.messages):
            raise ModelError(f"A provider would refuse this request: {problem}.")
        step = self._replies.popleft() if self._replies else self._then
        if step is None:
            raise ModelError(f"The script has no reply for request {len(self.prompts)}. Add one.")
        reply = _as_reply(step(prompt) if callable(step) else step)
        for word in re.findall(r"\S+\s*|\s+", reply.message.text):
            await emit(TextDelta(word))
        return reply


def _as_reply(step: Step) -> Reply:
    if isinstance(step, BaseException):
        raise step
    if isinstance(step, Reply):
        return step
    if isinstance(step, Message):
        return Reply(step)
    parts = [step] if isinstance(step, str | ToolCall) else step
    text = "".join(part for part in parts if isinstance(part, str))
    return Reply(Message("assistant", text, tuple(p for p in parts if isinstance(p, ToolCall))))
