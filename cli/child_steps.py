"""What a terminal shows of sub-agents while they work."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .calls import call_line
from .wording import warning_for

if TYPE_CHECKING:
    from harness.events import AnyEvent


def listening(
    hear: Callable[[AnyEvent], None], note: Callable[[str], None], *, with_calls: bool = False
) -> dict[str, Any]:
    """A run's options, by which `hear` gets the session's own events, and `note` an indented line
    for each warning of a sub-agent. Their text is not shown, since several may write at once."""

    def on_event(event: AnyEvent) -> None:
        indent = "  " * len(event.path)
        if not event.path:
            hear(event)
        elif event.type == "tool_started" and with_calls:
            note(indent + call_line(event.call))
        elif event.type != "turn_finished" and (warning := warning_for(event)):
            note(indent + warning)

    return {"on_event": on_event, "child_events": True}
