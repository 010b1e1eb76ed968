"""Putting a reply together from the events of a Messages stream."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

from harness.core.events import Event, ReasoningDelta, TextDelta
from harness.core.messages import Message, ToolCall
from harness.core.model import Reply
from harness.core.records import plain, well_formed
from harness.core.usage import Usage
from harness.models.chat.stream import Finish
from harness.models.chat.think_block import ThinkBlock
from harness.models.chat.tool_calls import PartialCall
from harness.models.errors import InStreamError, UnreadableReplyError

from .thinking import SignedReply, content_digest

_FINISHES: dict[str, Finish] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "pause_turn": "length",  # The server's own tools ran out of steps: the answer is not whole.
    "server_timeout": "length",
    "compaction": "length",
    "refusal": "content_filter",
}


@dataclass(eq=False)
class _Block:
    """One content block of a reply, with the pieces that have come so far."""

    kind: str
    start: Mapping[str, Any]
    pieces: list[str] = field(default_factory=list)
    signature: str = ""

    @property
    def text(self) -> str:
        return well_formed("".join(self.pieces))

    @cached_property
    def partial_call(self) -> PartialCall:
        """A call's block as a call. The two share their pieces."""
        id, name = (str(self.start.get(key) or "") for key in ("id", "name"))
        return PartialCall(id, name, self.pieces)

    def take_whole_input(self) -> None:
        """A server that streams no arguments gives them at the block's start."""
        if not self.pieces and (given := self.start.get("input")):
            self.pieces.append(json.dumps(given, ensure_ascii=False))

    def call(self, *, may_be_cut: bool) -> ToolCall:
        call = self.partial_call
        cut_off = may_be_cut and not call.is_whole
        return ToolCall.of(call.id, call.name, call.arguments, cut_off=cut_off)

    def entry(self) -> dict[str, Any]:
        """Its place in `SignedReply.layout`."""
        match self.kind:
            case "text":
                return {"type": "text", "length": len(self.text)}
            case "thinking":
                return {"type": "thinking", "length": len(self.text), "signature": self.signature}
            case "tool_use":
                return {"type": "tool_use"}
        return dict(self.start)


class AnthropicAssembly:
    """Puts a reply together from the events of the Messages API."""

    def __init__(self, origin: str, prefix: str) -> None:
        self.finish: Finish | None = None
        self.pieces = 0
        self._origin, self._prefix = origin, prefix
        self._think = ThinkBlock()
        self._blocks: list[_Block] = []
        self._calls: list[_Block] = []
        self._at_index: dict[str, _Block] = {}
        self._counts: dict[str, int] = {}

    def add(self, chunk: Any) -> Iterator[Event]:
        """Take in an event, and yield what listeners should hear of it. New kinds are skipped."""
        match chunk:
            case {"error": error} if error:
                raise InStreamError(error)
            case {"type": "message_start", "message": {"content": [_, *_], "stop_reason": str()}}:
                yield from self._add_whole(chunk["message"])  # As when Claude's code calls a tool.
            case {"type": "message_start", "message": dict(message)}:
                # A gateway may try again inside one stream, and the two halves make no whole.
                if self._blocks and not self.finish:
                    raise UnreadableReplyError("it started again midway")
                self._note_usage(message.get("usage"))
            case {"type": "content_block_start", "content_block": dict(start)}:
                yield from self._open(chunk.get("index"), start)
            case {"type": "content_block_delta", "delta": dict(delta)}:
                if (block := self._at_index.get(str(chunk.get("index")))) is None:
                    raise UnreadableReplyError("a piece of it belonged to no block")
                yield from self._extend(block, delta)
            case {"type": "message_delta", "delta": dict(delta)}:
                self._note_end(delta.get("stop_reason"), chunk.get("usage"))
            case {"type": "message", "content": [*_]}:  # The server did not stream.
                yield from self._add_whole(chunk)

    def end(self, *, is_marked: bool, limit: int | None = None) -> Iterable[Event]:
        if text := self._think.end(is_answer=self.finish == "stop" and not self._calls):
            first = next(block for block in self._blocks if block.kind == "text")
            yield from self._extend(first, {"text": text})
        for index, block in enumerate(self._calls if self.finish else ()):
            block.take_whole_input()
            yield from block.partial_call.news(index, is_last=True)

    def reply(self) -> Reply:
        if self.finish is None:
            raise UnreadableReplyError("it ended early")
        kinds = ("text", "thinking", "redacted_thinking", "tool_use")
        blocks = [block for block in self._blocks if block.kind in kinds]
        calls = [
            block.call(may_be_cut=self.finish != "stop" and block is blocks[-1])
            for block in blocks
            if block.kind == "tool_use"
        ]
        if self.finish == "content_filter":  # No call of a refused reply may run.
            calls = [replace(call, cut_off=True) for call in calls]
        message = Message(
            "assistant",
            "".join(block.text for block in blocks if block.kind == "text"),
            tuple(calls),
            reasoning="".join(block.text for block in blocks if block.kind == "thinking")
            or well_formed(self._think.reasoning),
        )
        if any(block.kind in ("thinking", "redacted_thinking") for block in blocks):
            signed = SignedReply(self._prefix, content_digest(message), [b.entry() for b in blocks])
            message = replace(message, opaque={self._origin: plain(asdict(signed))})
        return Reply(message, self._usage(), self.finish)

    def _add_whole(self, message: Mapping[str, Any]) -> Iterator[Event]:
        for start in message["content"]:
            yield from self._open(None, start) if isinstance(start, dict) else ()
        self._note_end(message.get("stop_reason"), message.get("usage"))

    def _open(self, index: object, start: Mapping[str, Any]) -> Iterator[Event]:
        block = self._at_index[str(index)] = _Block(str(start.get("type")), start)
        self._blocks.append(block)
        if block.kind == "tool_use":
            self._calls.append(block)
        self.pieces += 1
        return self._extend(block, start)

    def _extend(self, block: _Block, delta: Mapping[str, Any]) -> Iterator[Event]:
        block.signature += str(delta.get("signature") or "")
        piece = delta.get("partial_json" if block.kind == "tool_use" else block.kind)
        # A tool that runs on the server streams its input too.
        self.pieces += bool(piece or delta.get("partial_json") or delta.get("signature"))
        if piece and block.kind == "text" and not self._think.is_past:
            thought, piece = self._think.add(str(piece))
            if thought:
                yield ReasoningDelta(well_formed(thought))
        if piece:
            block.pieces.append(piece := str(piece))
            if block.kind == "text":
                yield TextDelta(well_formed(piece))
            elif block.kind == "thinking":
                yield ReasoningDelta(well_formed(piece))
        if block.kind == "tool_use":
            yield from block.partial_call.news(self._calls.index(block))

    def _note_end(self, reason: object, usage: object) -> None:
        if reason == "schema_enforcement_failed":  # Its calls must not run.
            raise UnreadableReplyError("it didn't match its schema")
        if reason:
            self.finish = _FINISHES.get(str(reason), "stop")
        self._note_usage(usage)

    def _note_usage(self, usage: object) -> None:
        """Each count is the total so far, and a later event may leave it out."""
        if isinstance(usage, dict):
            self._counts |= {k: n for k, n in usage.items() if type(n) is int and 0 < n < 2**53}
            if usage.get("output_tokens") == 0:  # The first event's count is only a placeholder.
                self._counts["output_tokens"] = 0
            self._note_usage(usage.get("output_tokens_details"))

    def _usage(self) -> Usage | None:
        count = self._counts.get
        read, written = count("cache_read_input_tokens", 0), count("cache_creation_input_tokens", 0)
        # Anthropic's own `input_tokens` is only what came after the last cache mark.
        if not (inputs := count("input_tokens", 0) + read + written):
            return None
        return Usage(inputs, count("output_tokens", 0), read, written, count("thinking_tokens", 0))
