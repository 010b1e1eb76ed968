"""The recall tool: the model's way back to whatever was compacted, cleared or clipped."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from harness.core.clipping import RECALL
from harness.core.errors import ConfigError, ToolError
from harness.core.messages import Message
from harness.core.tools import ToolContext, Verdict, tool
from harness.tools.masking import masking

from .search import Hit, full_text, search, search_transcript

# Bytes follow tokens more closely than characters do. The default suits a 2,048-token window.
DEFAULT_BYTES = 1_000
MIN_BYTES = 100
MAX_BYTES = 20_000
HITS_A_PAGE = 10
MAX_HITS = 200


@masking
@tool(
    name=RECALL,
    guard=lambda call, ctx: Verdict("allow"),
    read_only=True,
    idempotent=True,
    recalls=True,
    timeout=math.inf,  # It waits for nothing, and a first search reads the whole session.
)
def recall(
    ctx: ToolContext[Any],
    query: str | None = None,
    position: int | None = None,
    offset: int = 0,
    size: int = DEFAULT_BYTES,
) -> str:
    """Search or read this whole conversation, even parts that were summarized or cut.

    Args:
        query: Key words to find.
        position: A message to read, or to search in.
        offset: Where to go on from.
        size: Bytes to return, up to 20000.
    """
    transcript, size = ctx.transcript, min(max(size, MIN_BYTES), MAX_BYTES)
    if offset < 0:
        raise ToolError("offset must be 0 or more.")
    if position is not None and not 0 <= position < len(transcript):
        raise ToolError(f"No message has that position. Use 0 to {len(transcript) - 1}.")
    if query and query.strip():
        try:
            hits = _hits(transcript, query, position, min(offset + HITS_A_PAGE + 1, MAX_HITS))
        except ConfigError as error:
            raise ToolError(str(error)) from error
        return _page_of_hits(transcript, hits, offset, size)
    if position is None:
        raise ToolError("Give a query to search for, or a position to read.")
    return _page_of_text(transcript[position], position, offset, size)


def _hits(transcript: Sequence[Message], query: str, position: int | None, limit: int) -> list[Hit]:
    if position is None:
        return search_transcript(transcript, query, limit)
    # A copy, so that the session's index is left as it is.
    alone = transcript[position].memo("searched alone", replace)
    hits = search([alone], query, limit, each_message_once=False)
    return [replace(hit, position=position) for hit in hits]


def _page_of_hits(transcript: Sequence[Message], hits: list[Hit], offset: int, size: int) -> str:
    if offset >= len(hits):
        return "No more matches." if hits else "No matches. Try other words."
    lines: list[str] = []
    for hit in hits[offset : offset + HITS_A_PAGE]:
        place = f"position={hit.position}" + (f" offset={hit.offset}" if hit.offset else "")
        line = f"[{place} {_speaker(transcript[hit.position])}] {' '.join(hit.excerpt.split())}"
        size -= len(line.encode()) + 1
        if lines and size < 0:
            break
        lines.append(line)
    if (shown := offset + len(lines)) < len(hits):
        lines.append(f"[More matches: same query, offset={shown}]")
    return "\n".join(lines)


def _page_of_text(message: Message, position: int, offset: int, size: int) -> str:
    text = full_text(message)
    if offset and offset >= len(text):
        raise ToolError(f"That message has {len(text)} characters. Use a lower offset.")
    page = text[offset : offset + size].encode()[:size].decode(errors="ignore")
    end = offset + len(page)
    about = f"{_speaker(message)}, characters {offset}-{end} of {len(text)}"
    for file in message.files:
        about += f", PDF not shown: {file.name}"
    if message.images:
        about += f", images not shown: {len(message.images)}"
    more = f"\n[More: {RECALL}(position={position}, offset={end})]" if end < len(text) else ""
    return f"[position={position} {about}]\n{page}{more}"


def _speaker(message: Message) -> str:
    return f"{message.role} {message.name:.64}" if message.name else message.role
