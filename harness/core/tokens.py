"""Sizes in tokens: of messages, of tools, and of what a model has room for."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pydantic_core import to_json

from .errors import ContextOverflowError
from .messages import Message
from .protocols import TokenCounter
from .requests import Request, ToolSpec

DEFAULT_WINDOW = 128_000
_FRAMING = 4  # The role and the separators around a message or a call.
_IMAGE = 1_200  # Providers charge about 300 to 1,600, by size.
_PDF_PAGE = 2_000  # Providers read a page twice: as text, and as a picture.


class Estimate:
    """A cautious count that needs no tables: real text has about four bytes a token."""

    name = "estimate"

    def count(self, text: str) -> int:
        return math.ceil(len(text.encode()) / 3)


class Meter:
    """Counts each message once, and corrects by what the provider last reported."""

    def __init__(
        self, counter: TokenCounter, model: str = "", past: Sequence[Request] = ()
    ) -> None:
        self.counter = counter
        self._key = ("tokens", counter.name)
        self._scale = _correction(counter.name, model, past)

    def __call__(self, messages: Iterable[Message], tools: Iterable[ToolSpec] = ()) -> int:
        return math.ceil(self.uncorrected(messages, tools) * self._scale)

    def uncorrected(self, messages: Iterable[Message], tools: Iterable[ToolSpec] = ()) -> int:
        key, count_message, count_tool = self._key, self._count_message, self._count_tool
        in_tools = sum(tool.memo(key, count_tool) for tool in tools)
        return in_tools + sum([message.memo(key, count_message) for message in messages])

    def _count_message(self, message: Message) -> int:
        count = self.counter.count
        calls = sum(_FRAMING + count(c.name) + count(c.arguments) for c in message.tool_calls)
        sent_back = count(message.reasoning) if message.opaque else 0
        return _FRAMING + count(message.text) + calls + sent_back + attachment_tokens(message)

    def _count_tool(self, tool: ToolSpec) -> int:
        return _FRAMING + self.counter.count(to_json(tool.to_json()).decode())


def attachment_tokens(message: Message) -> int:
    """About what a message's pictures and PDFs take."""
    return _IMAGE * len(message.images) + _PDF_PAGE * sum(file.pages for file in message.files)


def _correction(counter: str, model: str, past: Sequence[Request]) -> float:
    """The provider's count over ours, in the newest request that can tell."""
    for request in reversed(past[-8:]):
        if request.model != model or not request.usage or request.usage.estimated:
            continue
        name, counted = request.counted or ("", 0)
        reported = min(request.usage.input_tokens, 3 * counted)
        # A short request is mostly the chat template, and a very low figure means a cut prompt.
        if name == counter and counted >= 200 and 2 * reported >= counted:
            # In steps, so that a clipped message comes out the same each time and stays cached.
            return math.ceil(20 * reported / counted) / 20
    return 1


def input_room(window: int | None, settings: Mapping[str, Any]) -> int:
    """A model's window, less what these settings reserve for its answer."""
    limit = settings.get("max_output_tokens")
    if window is None:
        return DEFAULT_WINDOW - 8_192
    if limit and limit >= window:
        raise ContextOverflowError(
            f"The output limit of {limit:,} tokens leaves no room in a window of {window:,}, and "
            "no compaction can cure that. "
            "Lower --max-output-tokens (max_output_tokens= in Python).",
            window=window,
        )
    return int(window - (limit or min(window // 4, 16_384)))
