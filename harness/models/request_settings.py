"""The settings of one request: whose they are, and which of them are sent as they stand.

An encoder translates the settings that Harness has a name for. Any other key, like each key of
`extra`, is a field of the request, so that nothing is recorded and then dropped.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from harness.core.errors import ConfigError
from harness.core.model import IDENTITY_SETTINGS, Prompt

_OPTIONS = {"temperature", "max_output_tokens", "reasoning_effort", "limit_field", "extra"}
_FORMS = {"api", "plain_schemas"}
_TRANSLATED = {*IDENTITY_SETTINGS, *_OPTIONS, *_FORMS, "connection", "output_schema", "tool_choice"}
_SAMPLING = {"temperature", "top_p", "top_k", "seed", "frequency_penalty", "presence_penalty"}
_FOR_ANY_MODEL = {"output_schema", "tool_choice", "parallel_tool_calls", "stop", *_SAMPLING}

_PASS_MESSAGES = "Send messages in a turn, or change them in a middleware."
_PASS_INSTRUCTIONS = "Give instructions with instructions=, or --system in the command."
_RECORDED_FIELDS = {
    "model": "Name the model that you want.",
    "messages": _PASS_MESSAGES,
    "input": _PASS_MESSAGES,
    "system": _PASS_INSTRUCTIONS,
    "instructions": _PASS_INSTRUCTIONS,
    "functions": "Give the Runner its tools.",
}


def settings_for(own: Mapping[str, Any], given: Mapping[str, Any]) -> Mapping[str, Any]:
    """What a model with the settings `own` sends when a prompt has the settings `given`.

    They differ when a model of the user's delegates to this one. Another model's limits and
    fields, and the labels that the user's model puts on record, mean nothing here.
    """
    if all(given.get(key) == own.get(key) for key in IDENTITY_SETTINGS):
        return given
    shared = _FOR_ANY_MODEL | _FORMS
    if "provider" not in given:
        shared |= _OPTIONS
    if given.get("cache_control", True) is None:
        own = {**own, "cache_control": None}
    if own.get("reasoning_effort") not in (None, "none"):  # Reasoning models refuse these.
        shared = shared - _SAMPLING
    return {**own, **{key: value for key, value in given.items() if key in shared}}


def check_settings(settings: Mapping[str, Any]) -> None:
    """Raises ConfigError if a request with these settings would differ from its record."""
    if not isinstance(extra := settings.get("extra") or {}, Mapping):
        raise ConfigError(f"extra must be a dict of request fields, not {extra!r:.40}.")
    if name := min(settings.keys() & {"timeout", "context_window"}, default=None):
        raise ConfigError(f"{name} is no setting of a request. Pass it to model_named.")
    fields = {*given_fields(settings), settings.get("limit_field", "")}
    if name := min(fields & _RECORDED_FIELDS.keys(), default=None):
        raise ConfigError(
            f'"{name}" can\'t be an extra field: the request would differ from its record. '
            + _RECORDED_FIELDS[name]
        )
    for source in (extra, settings):
        tools = source.get("tools", [])
        if not (isinstance(tools, list) and all(isinstance(tool, dict) for tool in tools)):
            raise ConfigError(
                'The extra field "tools" is added to the Runner\'s tools, so it must be a list '
                'such as [{"type": "web_search"}].'
            )


def given_fields(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The fields that are sent as they stand: those of `extra`, and settings we have no name for.

    A setting beats the same key in `extra`, since a middleware may have made it for this request.
    """
    extra = settings.get("extra") or {}
    translated = settings.keys() & _OPTIONS
    fields = {name: value for name, value in extra.items() if name not in translated}
    return fields | {name: value for name, value in settings.items() if name not in _TRANSLATED}


def hosted_tools(prompt: Prompt) -> list[dict[str, Any]]:
    """The tools that the settings add to the Runner's, in the API's own terms."""
    settings = prompt.settings
    hosted = [*(settings.get("extra") or {}).get("tools", ()), *settings.get("tools", ())]
    for tool in hosted:
        described = tool["function"] if isinstance(tool.get("function"), dict) else tool
        if any(spec.name == described.get("name") for spec in prompt.tools):
            raise ConfigError(
                f'The Runner and the extra field "tools" both have a tool called '
                f"{described['name']}. Remove or rename one."
            )
    return hosted


def tool_fields(
    settings: Mapping[str, Any], tools: list[dict[str, Any]], choice: object
) -> dict[str, Any]:
    """The fields about tools, to be put after the given ones. A field of None is not sent."""
    if not tools:  # As in a request for a summary. Servers refuse these without any tools.
        return dict.fromkeys(("tools", "tool_choice", "parallel_tool_calls"))
    return {"tools": tools, "tool_choice": choice or given_fields(settings).get("tool_choice")}


def forced_tool(settings: Mapping[str, Any]) -> str | None:
    """The name of the tool that `tool_choice` names, if it names one."""
    choice: str | None = settings.get("tool_choice")
    return None if choice in ("auto", "none", "required") else choice
