"""Putting a reply together from the events of a Responses stream.

Text, usage and errors are restated as chat-completions chunks. Calls and reasoning items are taken
whole from the event that ends them, since an item's earlier forms may be partial.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from harness.core.events import Event
from harness.core.messages import ToolCall
from harness.core.model import Reply
from harness.core.records import plain
from harness.models.chat.stream import ChatAssembly
from harness.models.chat.tool_calls import PartialCall
from harness.models.errors import InStreamError

_DELTAS = {
    "response.output_text.delta": "content",
    "response.refusal.delta": "content",
    "response.reasoning.delta": "reasoning",
    "response.reasoning_text.delta": "reasoning",
    "response.reasoning_summary_text.delta": "reasoning",
}
_ENDS = ("response.completed", "response.incomplete", "response.failed")
_BEATS = (None, "ping", "keepalive", "response.keep_alive", "response.in_progress")


class ResponsesAssembly(ChatAssembly):
    """Puts a reply together from the events of the Responses API."""

    def __init__(self, origin: str) -> None:
        super().__init__(origin)
        self._items: list[Any] = []
        self._streamed: dict[str, tuple[int, PartialCall]] = {}
        """By its place among the items: each call's place among the calls, and its pieces."""
        self._begun: set[str] = set()
        self._gaps: set[str] = set()

    def add(self, chunk: Any) -> Iterator[Event]:
        self.pieces += _kind(chunk) not in _BEATS and chunk.get("delta") != ""
        match chunk:
            case {"type": str(kind), "delta": str(text)} if kind in _DELTAS:
                self._is_refusal |= bool(text) and kind == "response.refusal.delta"
                yield from self._hear(_DELTAS[kind], text)
            case {"type": "response.output_item.added", "item": {"type": "function_call"} as item}:
                index, call = len(self._streamed), PartialCall(name=str(item.get("name") or ""))
                self._streamed[str(chunk.get("output_index"))] = index, call
                yield from call.news(index)
            case {"type": "response.function_call_arguments.delta", "delta": str(text)}:
                if streamed := self._streamed.get(str(chunk.get("output_index"))):
                    index, call = streamed
                    call.pieces.append(text)
                    yield from call.news(index)
            case {"type": "response.reasoning_summary_part.done"}:
                self._gaps |= self._begun & {"reasoning"}
            case {"type": "response.output_item.done", "item": item}:
                self._items.append(item)
                if _kind(item) == "message":
                    self._gaps |= self._begun & {"content"}
            case {"type": kind, "response": dict(response)} if kind in _ENDS:
                yield from self._end(response, kind.removeprefix("response."))
            case {"object": "response"}:  # The server ignored the request to stream.
                yield from self._end(chunk, chunk.get("status"))
            case {"type": "error"} | {"error": _}:
                yield from super().add(chunk)

    def reply(self) -> Reply:
        reply = super().reply()
        calls: list[ToolCall] = []
        reasoning: list[Any] = []
        said: dict[str, Any] = {}
        for item in self._items:
            # With nothing stored, an item that holds only its id could not be looked up again.
            if _kind(item) == "reasoning" and (
                item.get("encrypted_content") or item.get("content")
            ):
                reasoning.append(item)
            elif _kind(item) == "function_call":
                calls.append(self._call(item, reasoning))
                reasoning = []
            elif _kind(item) == "message":  # Several become one, which is sent ahead of the calls.
                said = _to_send_back(item, said.get("reasoning", []) + reasoning)
                reasoning = []
        message = replace(reply.message, tool_calls=tuple(calls), opaque=self._own(said))
        return replace(reply, message=message)

    def _call(self, item: dict[str, Any], reasoning: list[Any]) -> ToolCall:
        call = ToolCall.of(
            str(item.get("call_id") or ""),
            str(item.get("name") or ""),
            plain(item.get("arguments")),
            opaque=self._own(_to_send_back(item, reasoning)),
        )
        is_whole = bool(call.args) or item.get("arguments") == "{}"
        stopped = self.finish != "stop" or item.get("status") == "incomplete"
        return replace(call, cut_off=stopped and not is_whole)

    def _hear(self, field: str, text: str) -> Iterator[Event]:
        if text:
            gap = "\n\n" if field in self._gaps else ""
            self._gaps.discard(field)
            self._begun.add(field)
            yield from self._add_delta({field: gap + text})

    def _rest_of_calls(self) -> Iterator[Event]:
        """Some servers give a call's arguments only in its whole item."""
        streamed = dict(self._streamed.values())
        items = (item for item in self._items if _kind(item) == "function_call")
        for index, whole in enumerate(self._call(item, []) for item in items):
            call = streamed.get(index) or PartialCall()
            call.name, call.pieces = whole.name, call.pieces or [whole.arguments]
            yield from call.news(index, is_last=True)

    def _end(self, response: dict[str, Any], status: object) -> Iterator[Event]:
        if status in ("failed", "cancelled") or response.get("error"):
            raise InStreamError(response.get("error") or f"The response ended as {status}")
        if isinstance(output := response.get("output"), list):
            self._items += output[len(self._items) :]
        for field, kind in (("reasoning", "reasoning"), ("content", "message")):
            if field not in self._begun:
                for item in self._items:
                    if _kind(item) == kind:
                        # Open models' reasoning is under `content`, with an empty summary.
                        parts = item.get("summary") or item.get("content")
                        yield from self._add_delta({field: parts})
        yield from self._rest_of_calls()
        self._note_usage_or_error({"usage": _as_chat_usage(response.get("usage"))})
        if response.get("incomplete_details") == {"reason": "content_filter"}:
            self.finish = "content_filter"
        else:
            self.finish = "length" if "incomplete" in (status, response.get("status")) else "stop"


def _kind(item: Any) -> Any:
    return item.get("type") if isinstance(item, dict) else None


def _to_send_back(item: dict[str, Any], reasoning: list[Any]) -> dict[str, Any]:
    """The item's fields to keep, with its reasoning: the server takes them only together."""
    fields = {
        "phase": item.get("phase"),
        "reasoning": reasoning,
        "id": reasoning and item.get("id"),
    }
    return {name: value for name, value in fields.items() if value}


def _as_chat_usage(usage: Any) -> dict[str, Any]:
    return {
        name.replace("input_", "prompt_").replace("output_", "completion_"): value
        for name, value in (usage.items() if isinstance(usage, dict) else ())
    }
