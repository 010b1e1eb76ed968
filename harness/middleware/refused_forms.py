"""Asking in another way when a server refuses the form of a request.

The request's settings are changed, so the record says how it was sent.
"""

from __future__ import annotations

from typing import Any

from harness.core.context import Context
from harness.core.events import Notice
from harness.core.messages import Message

_SETTINGS: dict[str, dict[str, Any]] = {
    "chat_api": {"api": "responses"},
    "tool_schema": {"plain_schemas": True},
    "cache_marks": {"cache_control": None},
    "forced_tool": {},
}
_NOTICES = {
    "tool_schema": "{} refused a tool's schema, so schemas are now sent in a simpler form.",
    "cache_marks": "{} refused cache marks, so its prompts are no longer marked for caching.",
    "forced_tool": "{} can't be made to call a tool, so it is asked to in a message.",
}


def avoid_refused_forms(messages: list[Message], ctx: Context, model_key: str) -> None:
    """Change the request for each refusal that this session has had from the model."""
    request = ctx.request
    # What a model refuses depends on whether it reasons, so another effort starts afresh.
    key = f"{model_key} effort={request.settings.get('reasoning_effort')}"
    stored = ctx.state.root.get(key)
    refused = [what for what in _SETTINGS if isinstance(stored, list) and what in stored]
    if ctx.refused and ctx.refused not in refused and _can_avoid(ctx):
        refused = ctx.state.root[key] = [*refused, ctx.refused]
        if text := _NOTICES.get(ctx.refused):
            ctx.emit(Notice(f"{ctx.refused}_refused", text.format(request.model.name)))
    for what in refused:
        request.settings.update(_SETTINGS[what])
    if "forced_tool" in refused and (wanted := _forced_call(ctx)):
        request.settings["tool_choice"] = "auto"
        messages.append(Message("system", f"Reply with a call to {wanted}.", injected=True))


def _can_avoid(ctx: Context) -> bool:
    if ctx.refused == "forced_tool":
        return bool(_forced_call(ctx))
    if ctx.refused == "tool_schema":
        return bool(ctx.request.tools)
    return ctx.refused in _SETTINGS


def _forced_call(ctx: Context) -> str | None:
    """What the request makes the model call, in words."""
    choice, tools = ctx.request.settings.get("tool_choice"), ctx.request.tools
    if tools and choice == "required":
        return "one of your tools"
    return next((f"the tool {tool.name}" for tool in tools if tool.name == choice), None)
