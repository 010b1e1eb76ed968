"""The command that shows what the model saw."""

from __future__ import annotations

import asyncio
import re
from typing import TYPE_CHECKING

from .registry import command

if TYPE_CHECKING:
    from ...chat.controller import Chat


@command(
    "/context [K|TEXT]", "Explain what the last request held, or request K, or which had TEXT."
)
async def context(chat: Chat, argument: str) -> None:
    from harness.inspection import explain_request, find_text

    from ...context_display import explained
    from ...trace_display import traced

    snapshot, argument = chat.conversation.snapshot, argument.strip() or "-1"
    if re.fullmatch(r"-?[0-9]{1,9}", argument):
        found = await asyncio.to_thread(explain_request, snapshot, int(argument))
        chat.front.show(explained(found, len(snapshot.requests)))
    else:
        # Quotes or the command's flag tell a number to look for from that of a request.
        text = re.sub(r"^--find(\s+|$)", "", argument)
        text = text[1:-1] if re.fullmatch(r"([\"']).+\1", text) else text
        chat.front.show(traced(await asyncio.to_thread(find_text, snapshot, text)))
