"""Sending a reply's reasoning back to the model that wrote it, in the form that it came in.

The text is stored once, as the message's `reasoning`, so its `opaque` holds only the form.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

from harness.core.messages import Message
from harness.models.quirks import quirks_of

ReasoningForm = Literal["field", "part", "tags"]
"""A field called `reasoning`, a thinking part of the content, or <think> tags in the text."""


def reasoner_of(origin: str, settings: Mapping[str, Any]) -> str | None:
    """The key in `opaque` of this model's reasoning, or None if it takes none back."""
    return f"{origin} {settings['model']}" if quirks_of(settings).takes_reasoning else None


def reasoning_fields(message: Message, reasoner: str | None) -> dict[str, Any]:
    """The fields of an encoded reply that give its reasoning back."""
    if not (reasoner and message.opaque and message.reasoning):
        return {}
    match message.opaque.get(reasoner):
        case {"reasoning": "field"}:
            return {"reasoning": message.reasoning}
        case {"reasoning": "part"}:
            thinking = {"type": "thinking", "thinking": _parts(message.reasoning)}
            return {"content": [thinking, *_parts(message.text)]}
        # The template sees these as text, so it can't drop them from a finished answer itself.
        case {"reasoning": "tags"} if message.tool_calls:
            return {"content": f"<think>\n{message.reasoning}\n</think>\n\n{message.text}"}
    return {}


def _parts(text: str) -> list[dict[str, str]]:
    return [{"type": "text", "text": text}] if text else []
