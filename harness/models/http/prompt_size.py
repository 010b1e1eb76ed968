"""A lower bound on a prompt's tokens for any tokeniser, to compare with a server's count."""

from __future__ import annotations

import re

from harness.core.messages import Message
from harness.core.model import Prompt

# Tokenisers split text about here before they look anything up, so each match is a token at least.
_PIECES = re.compile(
    r"[\u3040-\u9fff\uac00-\ud7af]{1,3}|(?:[^\w\s]|_)?[^\W\d_]{1,24}|\d{1,3}|[^\w\s]{1,80}"
)


def fewest_tokens(prompt: Prompt) -> int:
    """A count of the prompt's messages that a real tokeniser is unlikely to go below."""
    return sum([message.memo("fewest_tokens", _in_message) for message in prompt.messages])


def fewest_in_tools(prompt: Prompt) -> int:
    return sum(_in_text(tool.description) for tool in prompt.tools)


def _in_message(message: Message) -> int:
    return _in_text(message.text) + sum(_in_text(call.arguments) for call in message.tool_calls)


def _in_text(text: str) -> int:
    return min(_PIECES.subn("", text)[1], len(text.encode()) // 4)
