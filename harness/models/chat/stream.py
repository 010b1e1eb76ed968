"""Putting a reply together from the chunks of a chat-completions stream.

Any field may be missing, null or of another type than OpenAI's.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, Literal

from harness.core.events import Event, ReasoningDelta, TextDelta
from harness.core.messages import Message, ToolCall
from harness.core.model import Reply
from harness.core.records import plain, well_formed
from harness.core.usage import Usage
from harness.models.errors import InStreamError, UnreadableReplyError

from .reasoning import ReasoningForm
from .think_block import ThinkBlock, split_at_lone_close
from .tool_calls import CallAssembly

Finish = Literal["stop", "length", "content_filter"]
_LENGTH = ("length", "max_tokens", "model_length", "model_context_window_exceeded")
_FILTERED = ("content_filter", "safety", "recitation", "prohibited", "sensitive", "refusal")
_FAILED = ("error", "abort", "cancel", "failed", "insufficient_system", "malformed_function_call")
_CARRY_REASONING = {"reasoning_content", "reasoning_details"}
# As DeepSeek, Moonshot and Mistral name the count.
_CACHED = ("prompt_cache_hit_tokens", "cached_tokens", "num_cached_tokens")


class ChatAssembly:
    """Puts a reply together from the chunks of a streamed chat completion."""

    def __init__(
        self, origin: str, tool_names: Collection[str] = (), reasoner: str | None = None
    ) -> None:
        self.finish: Finish | None = None
        self.pieces = 0
        self._origin, self._reasoner = origin, reasoner
        self._reasoning_form: ReasoningForm = "tags"
        self._think = ThinkBlock()
        self._text: list[str] = []
        self._half_character = ""
        self._is_refusal = False
        self._reasoning: list[str] = []
        self._details: list[tuple[dict[str, Any], list[str]]] = []
        self._opaque: dict[str, Any] = {}
        self._calls = CallAssembly(tool_names)
        self._usage: Usage | None = None

    def add(self, chunk: Any) -> Iterable[Event]:
        """Take in a chunk, and give what listeners should hear of it."""
        if text := _text_alone(chunk):
            return self._add_text(text)
        return self._add_chunk(chunk)

    def end(self, *, is_marked: bool, limit: int | None = None) -> Iterable[Event]:
        # Snowflake, and Novita behind OpenRouter, end a whole reply with no finish reason.
        if self.finish is None and is_marked and self._usage:
            if limit and self._usage.output_tokens >= limit:
                self.finish = "length"
            elif all(call.is_whole or not call.arguments for call in self._calls.calls):
                self.finish = "stop"
        if not (self._reasoning or self._think.reasoning):
            thought, answer = split_at_lone_close("".join(self._text))
            if thought:
                self._reasoning, self._text = [thought], [answer]
        text = self._think.end(is_answer=self.finish == "stop" and not self._calls.calls)
        if not self.finish:
            return ()
        return [*(self._add_text(text) if text else ()), *self._calls.news(is_last=True)]

    def reply(self) -> Reply:
        if self.finish is None:
            raise UnreadableReplyError("it ended early")
        calls = tuple(
            ToolCall.of(
                call.id,
                call.name,
                call.arguments,
                cut_off=self.finish != "stop" and not call.is_whole,
                opaque=self._own(call.opaque),
            )
            for call in self._calls.calls
            if call.id or call.name or call.pieces
        )
        if self._details:
            self._opaque["reasoning_details"] = [
                block | {_text_field(block): "".join(pieces)} if pieces else block
                for block, pieces in self._details
            ]
        reasoning = well_formed("".join(self._reasoning) or self._think.reasoning)
        opaque = self._own(self._opaque)
        if reasoning and self._reasoner and not self._opaque.keys() & _CARRY_REASONING:
            opaque = (opaque or {}) | {self._reasoner: {"reasoning": self._reasoning_form}}
        message = Message(
            "assistant",
            "".join(self._text),
            calls,
            reasoning=reasoning,
            opaque=opaque,
        )
        # OpenAI ends a refusal as it ends an answer.
        return Reply(message, self._usage, "content_filter" if self._is_refusal else self.finish)

    def _add_chunk(self, chunk: Any) -> Iterator[Event]:
        for each in _objects(chunk):
            self._note_usage_or_error(each)
            if "choices" not in each and _is_flat_error(each):
                raise InStreamError(each)
            if "x_groq" in each:
                self._note_usage_or_error(_object(each["x_groq"]))
            for choice in _objects(each.get("choices")):
                if choice.get("index") in (None, 0, "0"):
                    yield from self._add_choice(choice)

    def _note_usage_or_error(self, holder: Mapping[str, Any]) -> None:
        if error := holder.get("error"):
            raise InStreamError(error)
        if usage := holder.get("usage"):
            self._usage = _usage(_object(usage)) or self._usage

    def _add_choice(self, choice: Mapping[str, Any]) -> Iterator[Event]:
        self._note_usage_or_error(choice)
        reason = choice.get("finish_reason")
        yield from self._add_delta(_object(choice.get("delta")))
        if (whole := _object(choice.get("message"))) and not self._has_begun:
            # The server ignored the request to stream. Perplexity adds an empty delta.
            if self._reasoning:
                whole = {key: whole[key] for key in whole if not key.startswith("reasoning")}
            calls = [c | {"index": i} for i, c in enumerate(_objects(whole.get("tool_calls")))]
            yield from self._add_delta(whole | {"tool_calls": calls})
            reason = reason or ("delta" not in choice and "stop")
        if reason:
            self._note_finish(str(reason).lower())

    @property
    def _has_begun(self) -> bool:
        return bool(self._text or self._calls.calls or self._think.reasoning)

    def _add_delta(self, delta: Mapping[str, Any]) -> Iterator[Event]:
        thought = ""
        if details := delta.get("reasoning_details"):
            thought = "".join(map(self._add_detail, _objects(details)))
        if reasoning := delta.get("reasoning_content"):
            self._opaque["reasoning_content"] = True
        if reasoning := reasoning or delta.get("reasoning"):
            thought = _text(reasoning) or thought
        text = delta.get("content")
        if not isinstance(text, str):
            thought += "".join(_text(part.get("thinking")) for part in _objects(text))
            self._is_refusal |= any(part.get("refusal") for part in _objects(text))
            text = _text(text)
        if thought:
            self.pieces += 1
            self._reasoning.append(thought)
            self._reasoning_form = "field" if reasoning else "part"
            yield ReasoningDelta(well_formed(thought))
        if refusal := _text(delta.get("refusal")):
            self._is_refusal = True
        if text := text + refusal:
            yield from self._add_text(text)
        if extra := delta.get("extra_content"):
            self._opaque["extra_content"] = extra
        if fragments := delta.get("tool_calls"):
            for fragment in _objects(fragments):
                self.pieces += self._calls.add(fragment)
                yield from self._calls.news()
        elif function := delta.get("function_call"):
            self.pieces += self._calls.add({"function": function})
            yield from self._calls.news()

    def _add_text(self, text: str) -> Iterable[Event]:
        self.pieces += 1
        if not self._think.is_past:
            thought, text = self._think.add(text)
            heard = [ReasoningDelta(well_formed(thought))] if thought else []
            return [*heard, *(self._add_text(text) if text else ())]
        self._text.append(text)
        text, self._half_character = self._half_character + text, ""
        if "\ud800" <= text[-1] <= "\udbff":  # An emoji, split between two chunks.
            text, self._half_character = text[:-1], text[-1]
        return (TextDelta(well_formed(text)),) if text else ()

    def _add_detail(self, detail: dict[str, Any]) -> str:
        """OpenRouter streams a reasoning block in pieces, and wants it back whole."""
        field = _text_field(detail)
        text = _text(detail.get(field))
        self.pieces += bool(detail.get("data") or detail.get("signature"))
        block, pieces = self._details[-1] if self._details else ({}, [])
        if (
            detail.get("type") in ("reasoning.text", "reasoning.summary")
            and all(block.get(key) == detail.get(key) for key in ("type", "index"))
            and not (text and block.get("signature"))
        ):
            block |= {key: value for key, value in detail.items() if value}
        else:
            self._details.append((detail, pieces := []))
        if text:
            pieces.append(text)
        return text

    def _note_finish(self, reason: str) -> None:
        if any(sign in reason for sign in _FAILED):
            self.finish = None
            raise UnreadableReplyError(f"the server stopped it with the reason {reason!r:.80}")
        if reason in _LENGTH:
            self.finish = "length"
        elif reason.startswith(_FILTERED):
            self.finish = "content_filter"
        else:  # The chunk with the usage may say "stop" after "length".
            self.finish = self.finish or "stop"

    def _own(self, fields: dict[str, Any]) -> dict[str, Any] | None:
        return {self._origin: plain(fields)} if fields else None


def _text_alone(chunk: Any) -> str:
    """A short cut for most chunks: the text of one that brings nothing else."""
    try:
        (choice,) = chunk["choices"]
        delta = choice["delta"]
        text = delta["content"]
    except (LookupError, TypeError, ValueError):
        return ""
    brings_more = (
        len(delta) > 1 + ("role" in delta)
        or choice.get("index")
        or choice.get("finish_reason")
        or choice.get("usage")
        or choice.get("error")
        or chunk.get("usage")
        or chunk.get("error")
        or chunk.get("x_groq")
    )
    return text if isinstance(text, str) and not brings_more else ""


def _is_flat_error(chunk: Mapping[str, Any]) -> bool:
    if "error" in (chunk.get("object"), chunk.get("type")):
        return True
    return "detail" in chunk or ("message" in chunk and "code" in chunk)


def _text_field(detail: Mapping[str, Any]) -> str:
    return "summary" if detail.get("type") == "reasoning.summary" else "text"


def _usage(data: Mapping[str, Any]) -> Usage | None:
    if not (prompt := _count(data.get("prompt_tokens"))):
        return None
    inputs = _object(data.get("prompt_tokens_details"))
    outputs = _object(data.get("completion_tokens_details"))
    cached = inputs.get("cached_tokens") or next(filter(None, map(data.get, _CACHED)), 0)
    completion = _count(data.get("completion_tokens"))
    # Gemini counts thinking in the total alone.
    unlisted = max(0, _count(data.get("total_tokens")) - prompt - completion)
    return Usage(
        input_tokens=prompt,
        output_tokens=completion + unlisted,
        cached_tokens=_count(cached),
        cache_write_tokens=_count(inputs.get("cache_write_tokens")),
        reasoning_tokens=_count(outputs.get("reasoning_tokens")) or unlisted,
        cost=_cost(data),
    )


def _cost(usage: Mapping[str, Any]) -> float | None:
    # Perplexity lists parts.
    charges = [_object(usage.get("cost")).get("total_cost", usage.get("cost"))]
    if usage.get("is_byok"):  # OpenRouter gives only its own fee when the user's key pays the rest.
        charges.append(_object(usage.get("cost_details")).get("upstream_inference_cost"))
    known = [each for each in charges if isinstance(each, int | float) and 0 <= each < 1e9]
    return float(sum(known)) if len(known) == len(charges) else None


def _count(value: Any) -> int:
    try:
        return number if 0 < (number := int(value)) < 2**53 else 0
    except (TypeError, ValueError, OverflowError):
        return 0


def _text(value: Any) -> str:
    """The text of a string, a part or a list of parts. A token of digits may come as a number."""
    if isinstance(value, list):
        return "".join(map(_text, value))
    if isinstance(value, dict):
        return _text(value.get("text") or value.get("refusal"))
    return str(value) if type(value) in (str, int, float) else ""


def _object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _objects(value: Any) -> list[dict[str, Any]]:
    if isinstance(value, list):
        return [each for each in value if isinstance(each, dict)]
    return [value] if isinstance(value, dict) else []
