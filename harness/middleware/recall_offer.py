"""RecallOffer: offer the recall tool only when there is something to recall."""

from __future__ import annotations

from collections.abc import Sequence

from harness.core.context import Context, ContextMiddleware
from harness.core.messages import Message
from harness.core.request_record import at_position
from harness.core.tools import Tool

from .kinds import CLEARED, CLIPPED, EDITED


class RecallOffer(ContextMiddleware):
    """Withdraws a tool that reads the transcript while the request holds all of the transcript.

    A small model otherwise calls it in place of a search of files. This goes last, so that earlier
    middleware leaves room for the tool and points to it.
    """

    id = "recall_offer"

    def __init__(self, tool: Tool) -> None:
        self.tool = tool

    def context(self, messages: list[Message], ctx: Context) -> list[Message]:
        """Take the tool out of the request if nothing is out of view."""
        if _shows_everything(messages, ctx.transcript):
            ctx.request.tools = [each for each in ctx.request.tools if each.name != self.tool.name]
        return messages


def _shows_everything(view: Sequence[Message], transcript: Sequence[Message]) -> bool:
    # The instructions may stand in the place of a leading system message.
    shown: set[int | None] = {0} if transcript and transcript[0].role == "system" else set()
    for message in view:
        if original := at_position(message.position, transcript):
            if original.uncut or (message is not original and _lost_content(message, original)):
                return False
            shown.add(message.position)
    return len(shown) == len(transcript)


def _lost_content(message: Message, original: Message) -> bool:
    """An application's own middleware may label nothing, so a shorter text counts too."""
    if message.kind in (CLEARED, CLIPPED):
        return True
    return message.kind != EDITED and len(message.text) < len(original.text)
