"""The words for what became of a text, for `harness sessions context --find` and /context."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from .sessions.display import columns
from .terminal import counted, one_line

if TYPE_CHECKING:
    from harness.inspection import TextSpan, TextTrace

_EDGE = 5
_REASONS = {
    "message": "in #{position}",
    "summary": "in the summary message from {middleware}",
    "instructions": "in the instructions",
    "added": "in a message that {middleware} added",
    "tools": "in a tool's definition",
    "not_yet": "it had not come up yet",
    "cut": "#{position} was too long, and the part that has it was cut",
    "withdrawn": "the instructions, summary or tools that had it have changed",
    "summarised": "{middleware} summarised #{position}, and the summary lacks it",
    "dropped": "{middleware} dropped #{position}",
    "cleared": "{middleware} cleared the result #{position}",
    "clipped": "{middleware} clipped it out of #{position}",
    "edited": "{middleware} edited it out of #{position}",
}


def traced(trace: TextTrace, *, show_all: bool = False) -> str:
    """Without `show_all`, a long list shows only its ends."""
    return "\n".join(_lines(trace, show_all))


def _lines(trace: TextTrace, show_all: bool) -> Iterator[str]:
    quoted = f'"{one_line(trace.text)}"'
    if not (trace.sources or any(span.held for span in trace.spans)):
        yield f"{quoted} is in no message and no request."
        return
    yield f"{quoted} is in {counted(len(trace.sources), 'message')} of the transcript."
    sources = [[f"#{s.position}", s.role, one_line(str(s.excerpt), 80)] for s in trace.sources]
    yield from _listed(sources, show_all)
    if not trace.spans:
        yield "\nNo request is on record yet."
        return
    yield f"\nThe last request {'had' if trace.spans[-1].held else 'did not have'} it."
    yield from _listed([_row(span) for span in trace.spans], show_all)


def _row(span: TextSpan) -> list[str]:
    one = span.first == span.last
    by = one_line(span.middleware or "a middleware")
    return [
        f"Request {span.first}" if one else f"Requests {span.first}-{span.last}",
        "yes" if span.held else "no",
        _REASONS[span.reason].format(middleware=by, position=span.position),
    ]


def _listed(rows: list[list[str]], show_all: bool) -> list[str]:
    lines = columns(rows)
    if not show_all and len(lines) > 3 * _EDGE:
        lines[_EDGE:-_EDGE] = [f"… {len(lines) - 2 * _EDGE:,} more"]
    return [f"  {line}" for line in lines]
