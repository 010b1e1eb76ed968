"""A turn's events in the protocol's terms."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ag_ui import core as ag

from harness.core import events
from harness.core.messages import Message
from harness.core.records import well_formed

from .messages import id_at


class RunEvents:
    """Translates events, and begins and ends each of the protocol's messages around its pieces."""

    def __init__(self, answered: Collection[str]) -> None:
        self._answered = answered
        """The calls whose results came from the client, which needs no copy of them."""
        self._text: str | None = None
        self._reasoning: str | None = None
        """The ids of the messages that are open."""

    def of(self, event: events.Event) -> Iterator[ag.BaseEvent]:
        match event:
            case events.ReasoningDelta(text) if text:
                yield from self._think(f"{id_at(event.position)}-reasoning", text)
            case events.TextDelta(text) if text:
                yield from self._say(id_at(event.position), text)
            case events.RequestFinished(message=Message() as reply):
                if reply.text and not self._text:  # From a worker, a reply comes whole.
                    yield from self._say(id_at(reply.position), reply.text)
                yield from self.close()
                yield from _calls_of(reply)
            case events.RequestFinished() | events.Retrying():
                yield from self.close()
            case events.ToolFinished(call, result) if call.id not in self._answered:
                yield ag.ToolCallResultEvent(
                    message_id=id_at(result.position), tool_call_id=call.id, content=result.text
                )
            case events.Notice() | events.ToolProgress():
                yield custom_event(event)

    def close(self) -> Iterator[ag.BaseEvent]:
        if self._reasoning:
            yield ag.ReasoningMessageEndEvent(message_id=self._reasoning)
            yield ag.ReasoningEndEvent(message_id=self._reasoning)
        if self._text:
            yield ag.TextMessageEndEvent(message_id=self._text)
        self._text = self._reasoning = None

    def _say(self, id: str, text: str) -> Iterator[ag.BaseEvent]:
        if self._text != id:
            yield from self.close()
            self._text = id
            yield ag.TextMessageStartEvent(message_id=id, role="assistant")
        yield ag.TextMessageContentEvent(message_id=id, delta=well_formed(text))

    def _think(self, id: str, text: str) -> Iterator[ag.BaseEvent]:
        if not self._reasoning:
            self._reasoning = id
            yield ag.ReasoningStartEvent(message_id=id)
            yield ag.ReasoningMessageStartEvent(message_id=id, role="reasoning")
        yield ag.ReasoningMessageContentEvent(message_id=id, delta=well_formed(text))


def custom_event(event: events.Event) -> ag.CustomEvent:
    """Wraps an event that the protocol has no kind for."""
    return ag.CustomEvent(name=event.type, value=event.to_json())


def _calls_of(reply: Message) -> Iterator[ag.BaseEvent]:
    """The reply's tool calls. They are sent whole, since an id is final only once it is stored."""
    for call in reply.tool_calls:
        yield ag.ToolCallStartEvent(
            tool_call_id=call.id, tool_call_name=call.name, parent_message_id=id_at(reply.position)
        )
        yield ag.ToolCallArgsEvent(tool_call_id=call.id, delta=call.arguments)
        yield ag.ToolCallEndEvent(tool_call_id=call.id)
