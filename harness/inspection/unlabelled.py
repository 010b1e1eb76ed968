"""Telling from its form what a message is, when the record doesn't say.

Version 1 sessions were stored without `Message.kind`, and an application's own middleware need not
set it. Nothing else in the package reads a message's wording.
"""

from __future__ import annotations

from harness.core.messages import INSTRUCTIONS, Message
from harness.core.tokens import attachment_tokens
from harness.middleware.kinds import CLEARED, CLIPPED, EDITED, SUMMARY

# As they stand in stored sessions, so these must not follow a change in what is written today.
_SUMMARY_HEADING = "[Summary of the earlier conversation"
_CLIP_MARK = "[... truncated: the middle of"
_TOOLKIT = "toolkit"


def kind_of_added(text: str) -> str:
    """The kind of a message that is not in the transcript, or "" if it has none."""
    return SUMMARY if text.startswith(_SUMMARY_HEADING) else ""


def kind_of_first(message: Message, author: str | None) -> str:
    """The kind of a request's first message, or "" if it has none."""
    return INSTRUCTIONS if message.role == "system" and author == _TOOLKIT else ""


def kind_of_changed(message: Message, original: Message) -> str:
    """The kind of a message that differs from the transcript's."""
    lost_attachments = attachment_tokens(message) < attachment_tokens(original)
    if _clip_marks(message) - _clip_marks(original) or lost_attachments:
        return CLIPPED
    is_shorter = len(message.text) < len(original.text)
    starts_alike = original.text.startswith(message.text[:8] or "\0")
    ends_alike = original.text.endswith(message.text[-8:] or "\0")
    is_stub = message.role == "tool" and is_shorter and not (starts_alike or ends_alike)
    return CLEARED if is_stub else EDITED


def _clip_marks(message: Message) -> set[str]:
    """Each with the length that it states, since a result may have been cut once already."""
    texts = [message.text, *(call.arguments for call in message.tool_calls)]
    return {rest[:16] for text in texts for rest in text.split(_CLIP_MARK)[1:]}
