"""The words and layout of an explained request, for `harness sessions context` and /context."""

from __future__ import annotations

import shutil
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from .terminal import counted, one_line

if TYPE_CHECKING:
    from harness.inspection import Effect, Explanation, Prefix, SentMessage

_BAR = 40
_RANGES = 4
_EDGE = 6
_OUTCOMES = {"started": "no reply was stored", "error": "failed", "overflow": "too large"}
_CAUSES = {
    "model": "the model changed",
    "tools": "the tools changed",
    "restored": "{subject} is back as the transcript has it",
}


def explained(found: Explanation, requests: int, *, every_message: bool = False) -> str:
    """Without `every_message`, a long list of messages shows only its ends and the break."""
    sections = [
        _heading(found, requests),
        _tokens(found),
        _effects(found.effects),
        _cache(found),
        _messages(found, every_message),
    ]
    return "\n\n".join("\n".join(section) for section in sections)


def _heading(found: Explanation, requests: int) -> Iterator[str]:
    facts = [
        f"turn {found.turn}" if found.turn is not None else "",
        f"for a {found.purpose}" if found.purpose != "turn" else "",
        found.model,
        _OUTCOMES.get(found.outcome, found.outcome),
    ]
    listed = ", ".join(one_line(fact) for fact in facts if fact)
    yield f"Request {found.request} (of 0-{requests - 1}): {listed}"
    if found.error:
        yield f"  {one_line(found.error, 300)}"


def _tokens(found: Explanation) -> Iterator[str]:
    total, about = found.tokens.total, "~" if found.estimated else ""
    how = "estimated from the text's length" if found.estimated else f"counted with {found.counter}"
    yield f"Tokens: {about}{total:,}, {how}"
    width = max(10, min(_BAR, _columns() - 32))
    for kind, tokens in found.tokens.to_json().items():
        if tokens:
            bar = ("█" * round(width * tokens / total) or "▏").ljust(width, "·")
            yield f"  {kind:<12} {bar} {f'{about}{tokens:,}':>9} {tokens / total:>4.0%}"
    if usage := found.usage:
        yield (
            f"The provider reported {usage.input_tokens:,} in ({usage.cached_tokens:,} cached) "
            f"and {usage.output_tokens:,} out."
        )
    else:
        yield "The provider reported no usage."


def _effects(effects: Sequence[Effect]) -> Iterator[str]:
    yield "Middleware:" if effects else "No middleware changed this request."
    for each in effects:
        where = f" at {_positions(each.positions)}" if each.positions else ""
        yield (
            f"  {one_line(each.middleware)} {each.treatment} {counted(each.messages, 'message')}"
            f"{where}: {each.tokens_before:,} → {each.tokens_after:,} tokens"
        )


def _positions(ranges: Sequence[tuple[int, int]]) -> str:
    spans = [f"#{start}-{stop - 1}" if stop - start > 1 else f"#{start}" for start, stop in ranges]
    return ", ".join(spans if len(spans) <= _RANGES else [*spans[: _RANGES - 1], "…", spans[-1]])


def _cache(found: Explanation) -> Iterator[str]:
    if not (prefix := found.prefix):
        yield "Cached prefix: none, as there is no earlier request to share one with."
        return
    yield (
        f"Cached prefix: {counted(prefix.messages, 'message')} and {prefix.tokens:,} tokens "
        f"({prefix.tokens / (found.tokens.total or 1):.0%}) as in request {prefix.against}."
    )
    if not prefix.cause:
        yield "  It did not break: all of that request was sent again."
    elif found.purpose != "turn":
        yield "  It broke because a middleware made this request for its own use."
    else:
        yield f"  It broke because {_reason(prefix)}."


def _reason(prefix: Prefix) -> str:
    subject = "a message" if prefix.position is None else f"#{prefix.position}"
    if prefix.cause in _CAUSES:
        return _CAUSES[prefix.cause].format(subject=subject)
    by = f" by {one_line(prefix.middleware)}" if prefix.middleware else ""
    if prefix.cause == "summarised" and prefix.position is None:
        return f"a new summary was written{by}"
    return f"{subject} was {prefix.cause}{by}"


def _messages(found: Explanation, every_message: bool) -> Iterator[str]:
    count, prefix = len(found.messages), found.prefix
    broke = prefix.messages if prefix and prefix.cause else None
    shown = set(range(count))
    if not every_message and count > 3 * _EDGE:
        near_break = () if broke is None else (broke - 1, broke)
        shown &= {*range(_EDGE), *near_break, *range(count - _EDGE, count)}
    yield f"Sent: {counted(count, 'message')}, {counted(len(found.tools), 'tool')}"
    following, columns = 0, _columns()
    for index in sorted(shown):
        if index > following:
            yield f"  … {index - following:,} more"
        if index == broke:
            yield "  ── the cached prefix ends here"
        yield _message(found.messages[index], columns)
        following = index + 1


def _message(sent: SentMessage, columns: int) -> str:
    message = sent.message
    position = "+" if message.position is None else f"#{message.position}"
    speaker = "summary" if sent.kind == "summary" else message.role
    head = f"  {position:>6} {speaker:<9} {sent.tokens:>7,}  "
    mark = f"({sent.treatment} by {sent.middleware})" if sent.treatment else ""
    calls = (f"→ {call.name} {call.arguments}" for call in message.tool_calls)
    attached = ["(image)"] * len(message.images) + [f"({file.label})" for file in message.files]
    text = " ".join([mark, *attached, message.text, *calls])
    return (head + one_line(text, max(20, columns - len(head) - 1))).rstrip()


def _columns() -> int:
    return shutil.get_terminal_size((100, 24)).columns
