"""OpenTelemetry spans for turns, requests and tools, in the GenAI semantic conventions."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from harness.core.messages import Message, ToolCall
from harness.core.model import Reply
from harness.core.requests import Request, Setup
from harness.core.usage import Usage

from .running_turn import RunningTurn

if TYPE_CHECKING:
    from opentelemetry.trace import Span, Tracer, TracerProvider

_PROVIDER_NAMES = {
    "gemini": "gcp.gemini",
    "mistral": "mistral_ai",
    "compatible": "openai",
    "responses": "openai",
}

_with_content = ContextVar("with_content", default=False)


@contextmanager
def turn_span(turn: RunningTurn, content: bool, operation: str = "invoke_agent") -> Iterator[None]:
    """`content` says whether the spans inside this one may hold text."""
    with _recording_content(content), _span(operation) as span:
        try:
            yield
        finally:
            if span and operation == "invoke_agent":
                end = turn.snapshot.turns[-1].stop_reason or turn.snapshot.status
                _set(span, {"harness.turn.index": turn.index, "harness.turn.end": end})


@contextmanager
def request_span(
    setup: Setup, messages: Sequence[Message], purpose: str
) -> Iterator[Callable[[Reply, Request], None]]:
    """One span for a request and its retries. Yields the function that notes the reply."""

    def note(reply: Reply, request: Request) -> None:
        if span:
            finish = "tool_call" if reply.message.tool_calls else "stop"
            finish = finish if reply.finish == "stop" else reply.finish
            _set(span, _usage(request.usage or Usage()))
            _set(span, {"gen_ai.response.time_to_first_chunk": request.first_token_seconds})
            span.set_attribute("gen_ai.response.finish_reasons", [finish])
            if _with_content.get():
                output = _message(reply.message) | {"finish_reason": finish}
                span.set_attribute("gen_ai.output.messages", _json([output]))

    model = str(setup.settings.get("model") or setup.model)
    with _span("chat", model, lambda: _request(setup, model, purpose)) as span:
        if span and _with_content.get():
            span.set_attribute("gen_ai.input.messages", _json([*map(_message, messages)]))
        yield note


@contextmanager
def tool_span(call: ToolCall) -> Iterator[Callable[[Message], None]]:
    """Yields the function that notes the result."""

    def note(result: Message) -> None:
        if span and result.outcome != "ok":
            _fail(span, "tool_error", result.text)
        elif span and _with_content.get():
            span.set_attribute("gen_ai.tool.call.result", result.text)

    def attributes() -> dict[str, Any]:
        return {
            "gen_ai.tool.name": call.name,
            "gen_ai.tool.type": "function",
            "gen_ai.tool.call.id": call.id,
            "gen_ai.tool.call.arguments": call.arguments if _with_content.get() else None,
        }

    with _span("execute_tool", call.name, attributes) as span:
        yield note


@contextmanager
def _span(
    operation: str, subject: str = "", attributes: Callable[[], dict[str, Any]] = dict
) -> Iterator[Span | None]:
    """The new current span, or None if nothing would record it."""
    if not (tracer := _tracer()):
        yield None
        return
    from opentelemetry.trace import SpanKind

    with tracer.start_as_current_span(
        f"{operation} {subject}".strip(),
        kind=SpanKind.CLIENT if operation == "chat" else SpanKind.INTERNAL,
        attributes=_given(attributes() | {"gen_ai.operation.name": operation}),
        # Both would record the error's words, which often quote a message.
        record_exception=False,
        set_status_on_exception=False,
    ) as span:
        try:
            yield span if span.is_recording() else None
        except BaseException as error:
            _fail(span, type(error).__name__, str(error))
            raise


@contextmanager
def _recording_content(content: bool) -> Iterator[None]:
    token = _with_content.set(content)
    try:
        yield
    finally:
        _with_content.reset(token)


def _tracer() -> Tracer | None:
    # An application that hasn't imported OpenTelemetry has no provider, and pays for no import.
    if "opentelemetry.trace" not in sys.modules:
        return None
    from opentelemetry import trace

    provider = trace.get_tracer_provider()
    unset = isinstance(provider, trace.ProxyTracerProvider | trace.NoOpTracerProvider)
    return None if unset else _tracer_of(provider)


@lru_cache(maxsize=1)
def _tracer_of(provider: TracerProvider) -> Tracer:
    return provider.get_tracer("harness")


def _fail(span: Span, kind: str, words: str) -> None:
    from opentelemetry.trace import StatusCode

    span.set_attribute("error.type", kind)
    span.set_status(StatusCode.ERROR, words[:1000] if words and _with_content.get() else None)


def _request(setup: Setup, model: str, purpose: str) -> dict[str, Any]:
    settings = setup.settings
    provider = str(settings.get("provider", "custom"))
    url = urlsplit(str(settings.get("endpoint") or ""))
    return {
        "gen_ai.provider.name": _PROVIDER_NAMES.get(provider, provider),
        "gen_ai.request.model": model,
        "gen_ai.request.temperature": settings.get("temperature"),
        "gen_ai.request.max_tokens": settings.get("max_output_tokens"),
        "gen_ai.request.reasoning.level": settings.get("reasoning_effort"),
        "gen_ai.output.type": "json" if "output_schema" in settings else None,
        "server.address": url.hostname,
        "server.port": url.hostname and (url.port or (443 if url.scheme == "https" else 80)),
        "harness.request.purpose": purpose,
    }


def _usage(usage: Usage) -> dict[str, Any]:
    cost = {"harness.cost": usage.cost, "harness.cost.estimated": usage.cost_estimated or None}
    if usage.estimated:  # The conventions' counts are the provider's own.
        return cost
    return cost | {
        "gen_ai.usage.input_tokens": usage.input_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens or None,
        "gen_ai.usage.cache_write.input_tokens": usage.cache_write_tokens or None,
        "gen_ai.usage.reasoning.output_tokens": usage.reasoning_tokens or None,
    }


def _message(message: Message) -> dict[str, Any]:
    if message.role == "tool":
        result = {"id": message.tool_call_id, "response": message.text}
        return {"role": "tool", "parts": [{"type": "tool_call_response", **result}]}
    texts = {"reasoning": message.reasoning, "text": message.text}
    parts: list[dict[str, Any]] = [
        {"type": k, "content": text} for k, text in texts.items() if text
    ]
    parts += (
        {"type": "tool_call", "id": call.id, "name": call.name, "arguments": call.args}
        for call in message.tool_calls
    )
    return {"role": message.role, "parts": parts}


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _set(span: Span, attributes: dict[str, Any]) -> None:
    span.set_attributes(_given(attributes))


def _given(attributes: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in attributes.items() if value is not None}
