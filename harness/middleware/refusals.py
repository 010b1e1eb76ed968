"""Leaving out of a request what its model refuses, so that one message can't end a session.

The request itself is changed, so the record holds what the model saw.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from pydantic import RootModel

from harness.core.context import Context, ContextMiddleware
from harness.core.events import Notice
from harness.core.messages import Message
from harness.core.model import Model
from harness.core.tools import Tool

from .refused_forms import avoid_refused_forms

_NOTICES = {
    "images": "{} can't read this session's images, so a note goes in their place. They are kept.",
    "files": "{} can't read this session's PDFs, so a note goes in their place. They are kept.",
    "reasoning": "{} refused its earlier reasoning, so that is no longer sent.",
}


class LeaveOutRefused(ContextMiddleware):
    """Leaves out the images, PDFs or earlier reasoning that a model refused, and avoids the forms
    of request that it refused. Every Runner has it.

    Only messages from before the last refusal are changed: a server may be given a projector, and
    new reasoning is valid.
    """

    id = "harness.refused"

    class State(RootModel[dict[str, Any]]):
        """By model and then by what it refused, the position before which that is left out.
        By model and effort, the forms of request that it refused."""

    async def context(self, messages: list[Message], ctx: Context) -> list[Message]:
        # Async, so that a blocking turn with no middleware of its own changes no thread here.
        if ctx.reason == "manual":
            return messages
        if not ctx.request.model.supports_images:
            _note_refusal("images", messages, ctx)
        if not ctx.request.model.supports_files:
            _note_refusal("files", messages, ctx)
        if ctx.refused in _WITHOUT:
            is_new = _note_refusal(ctx.refused, messages, ctx)
            if ctx.refused == "images" and not is_new:  # Servers say the same of a PDF's pages.
                _note_refusal("files", messages, ctx)
        for what, boundary in _boundaries(ctx).items():
            for index, each in enumerate(messages):
                if _holds(each, what) and (each.position or 0) < boundary:
                    messages[index] = each.memo(("without", what), _WITHOUT[what])
        if ctx.refused or ctx.state.root:
            avoid_refused_forms(messages, ctx, _model_key(ctx))
        return messages


class OptionalTools(ContextMiddleware):
    """Withdraws these tools from a model that takes none. It goes before other middleware.

    It is for tools that are offered unasked, which must not shut such a model out.
    """

    id = "optional_tools"
    hides = False

    def __init__(self, tools: Iterable[Tool]) -> None:
        self._names = {tool.name for tool in tools}
        # Not in the session's state, since the server may be restarted with tools switched on.
        self._refusers: set[str] = set()

    def context(self, messages: list[Message], ctx: Context) -> list[Message]:
        """Take the tools out of the request if its model takes none."""
        request, model = ctx.request, _model_key(ctx)
        others = [tool for tool in request.tools if tool.name not in self._names]
        if ctx.refused == "tools" and not others:
            self._refusers.add(model)
            text = "The server takes no tools for this model, so it goes on without them."
            ctx.emit(Notice("tools_refused", text))
        if model in self._refusers or not request.model.supports_tools:
            request.tools = others
        return messages

    def were_refused_by(self, model: Model) -> bool:
        """Whether this model has refused tools since the middleware was made."""
        return _key_of(model.name, model.settings) in self._refusers


def _model_key(ctx: Context) -> str:
    return _key_of(ctx.request.model.name, ctx.request.settings)


def _key_of(name: str, settings: Mapping[str, Any]) -> str:
    """The same model at another endpoint may take what this one refused."""
    return f"{name} {settings.get('endpoint', '')}".strip()


def _boundaries(ctx: Context) -> dict[str, int]:
    """State of another shape counts as none: the model will refuse again."""
    if not ctx.state.root or not isinstance(stored := ctx.state.root.get(_model_key(ctx)), dict):
        return {}
    return {what: stored[what] for what in _WITHOUT if isinstance(stored.get(what), int)}


def _note_refusal(what: str, messages: list[Message], ctx: Context) -> bool:
    """Leave that out from now on, if it would change anything in this view. Says if it would."""
    start, now = _boundaries(ctx).get(what, 0), len(ctx.transcript)
    if any(_holds(each, what) and start <= (each.position or 0) < now for each in messages):
        ctx.state.root[_model_key(ctx)] = _boundaries(ctx) | {what: now}
        ctx.emit(Notice(f"{what}_left_out", _NOTICES[what].format(ctx.request.model.name)))
        return True
    return False


def _holds(message: Message, what: str) -> bool:
    if what == "images":
        return bool(message.images)
    if what == "files":
        return bool(message.files)
    calls = message.tool_calls
    return message.role == "assistant" and bool(message.opaque or any(c.opaque for c in calls))


def _without_images(message: Message) -> Message:
    text = f"{message.text}\n[Images left out: this model can't read them.]".lstrip()
    return replace(message, text=text, images=(), uncut="")


def _without_files(message: Message) -> Message:
    names = ", ".join(file.name for file in message.files)
    text = f"{message.text}\n[Left out, since this model can't read it: {names}]".lstrip()
    return replace(message, text=text, files=(), uncut="")


def _without_reasoning(message: Message) -> Message:
    calls = tuple(replace(call, opaque=None) for call in message.tool_calls)
    return replace(message, reasoning="", opaque=None, tool_calls=calls)


_WITHOUT = {"images": _without_images, "files": _without_files, "reasoning": _without_reasoning}
