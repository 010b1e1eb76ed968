"""Which of OpenAI's two APIs a request goes to. It depends on the recorded settings alone."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from harness.models.providers import PROVIDERS
from harness.models.quirks import quirks_of
from harness.models.request_settings import given_fields

_CHAT_ONLY = {"seed", "stop", "n", "frequency_penalty", "presence_penalty", "logit_bias"}
_CHAT_ONLY |= {"logprobs", "prediction", "modalities", "audio", "web_search_options"}
_CHAT_ONLY |= {"stream_options", "function_call"}


def goes_to_responses(settings: Mapping[str, Any]) -> bool:
    if settings["provider"] == "responses" or settings.get("api") == "responses":
        return True
    return (
        quirks_of(settings).prefers_responses
        and is_at_openai(settings)
        and not _is_written_for_chat(given_fields(settings))
    )


def is_at_openai(settings: Mapping[str, Any]) -> bool:
    """At its own address, or at a regional one such as eu.api.openai.com."""
    host = urlsplit(settings["endpoint"]).netloc.lower()
    return f".{host}".endswith(f".{urlsplit(PROVIDERS['openai'].base_url or '').netloc}")


def with_responses_names(fields: dict[str, Any]) -> dict[str, Any]:
    """Fields that were given under their names in chat completions, as this API has them."""
    fields = dict(fields)
    for name in ("max_completion_tokens", "max_tokens"):
        if name in fields:
            fields["max_output_tokens"] = fields.pop(name)
    if isinstance(form := fields.pop("response_format", None), dict):
        flat = {"type": form.get("type"), **form.get("json_schema", {})}
        fields["text"] = (fields.get("text") or {}) | {"format": flat}
    for name, holder, inner in (
        ("reasoning_effort", "reasoning", "effort"),
        ("verbosity", "text", "verbosity"),
    ):
        if value := fields.pop(name, None):
            fields[holder] = (fields.get(holder) or {}) | {inner: value}
    return fields


def _is_written_for_chat(fields: Mapping[str, Any]) -> bool:
    """It has a field that the Responses API has nothing for, or takes in another shape."""
    about_tools = [fields.get("tool_choice"), *fields.get("tools", ())]
    return any(fields.get(name) is not None for name in _CHAT_ONLY) or any(
        isinstance(each, dict) and "function" in each for each in about_tools
    )
