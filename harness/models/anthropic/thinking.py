"""Claude's thinking: how to ask for it, and how its signed blocks are kept and sent back.

Recent models bind a block to the tools, instructions and messages before it, and refuse it after
any others. So a reply is stored with a digest of its request, to compare later ones with.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from harness.core.errors import ConfigError
from harness.core.messages import Message
from harness.core.records import digest
from harness.models.quirks import quirks_of

_BUDGETS = {"low": 2048, "medium": 8192, "high": 16_000, "xhigh": 24_000, "max": 32_000}
_MIN_BUDGET = 1024


def thinking_fields(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The request's fields for the reasoning effort in the settings."""
    effort, quirks = settings.get("reasoning_effort"), quirks_of(settings)
    # Newer models show none of their thinking, or of their remarks between calls, unless asked.
    shown: dict[str, Any] = {"thinking": {"type": "adaptive", "display": "summarized"}}
    if effort is None:
        return shown if quirks.thinking == "unasked" else {}
    if effort == "none" and quirks.thinking_off:
        return {"thinking": {"type": quirks.thinking_off}}
    if settings.get("temperature") not in (None, 1) and "claude" in settings["model"]:
        raise ConfigError(
            f"{settings['model']} takes no temperature when it thinks. "
            "Leave the temperature or the reasoning effort unset."
        )
    effort = "low" if effort in ("none", "minimal") else effort
    if quirks.thinking != "budget":
        return shown | {"output_config": {"effort": effort}}
    if effort not in _BUDGETS:
        known = ", ".join(_BUDGETS)
        raise ConfigError(f"Unknown reasoning effort {effort!r:.40}. Use none, {known}.")
    limit = settings["max_output_tokens"]
    if limit <= _MIN_BUDGET:
        raise ConfigError(
            f"{settings['model']} needs over {_MIN_BUDGET} output tokens to think. "
            "Raise --max-output-tokens (max_output_tokens= in Python), or set no reasoning effort."
        )
    budget = max(_MIN_BUDGET, min(_BUDGETS[effort], limit * 3 // 4))  # The rest is the answer's.
    return {"thinking": {"type": "enabled", "budget_tokens": budget}}


@dataclass(frozen=True)
class SignedReply:
    """A reply's thinking and the order of its blocks, kept in the message's `opaque`."""

    prefix: str
    """The digest of the request."""
    content: str
    """The digest of the reply, which middleware may rewrite."""
    layout: Sequence[dict[str, Any]]
    """The blocks in order. Words are stored once, in the message, so a block has their `length`."""

    @classmethod
    def of(cls, message: Message, origin: str) -> SignedReply | None:
        """The message's signed form, if it is from this origin and still says what it said."""
        match (message.opaque or {}).get(origin):
            case {"prefix": prefix, "content": content, "layout": layout}:
                return cls(prefix, content, layout) if content == content_digest(message) else None
        return None

    def blocks(
        self, message: Message, calls: Sequence[dict[str, Any]], *, signed_only: bool
    ) -> list[dict[str, Any]]:
        """The reply as it came. Servers of other models give thinking with no signature."""
        unused = {"text": message.text, "thinking": message.reasoning}
        next_calls, blocks = iter(calls), []
        for entry in self.layout:
            block, kind = dict(entry), entry["type"]
            if kind in unused:
                length = block.pop("length")
                block[kind], unused[kind] = unused[kind][:length], unused[kind][length:]
                is_sent = block[kind].strip() and (kind == "text" or not signed_only)
                if not (is_sent or block.get("signature")):
                    continue
            blocks.append(next(next_calls) if kind == "tool_use" else block)
        return blocks


def content_digest(message: Message) -> str:
    calls = [(call.name, call.arguments) for call in message.tool_calls]
    return digest([message.text, message.reasoning, calls])
