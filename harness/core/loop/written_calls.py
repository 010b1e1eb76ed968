"""Replies that are only a tool call written as text, which a server has failed to parse.

Such a call is never run, since text that a model quotes from a page could pass for one.
"""

from __future__ import annotations

import json
import re
from contextlib import suppress
from itertools import takewhile
from typing import Any

from harness.core.errors import ModelError
from harness.core.events import Retrying

from .running_turn import RunningTurn

ATTEMPTS = 3
_KIND = "written_call"
_CORRECTION = (
    "You wrote a call to {} as text, so nothing was run. "
    "Make the call through the tool-calling interface, or answer in words."
)
_FENCED = re.compile(r"```(\w*)(.*)```", re.DOTALL)
# How chat templates open a call: Qwen and GLM, Claude, Llama, Mistral, and with special tokens.
_MARKUP = re.compile(
    r"<(?:[\w-]+:)?(?:tools?|tool_?(?:calls?|use|code)|function(?:_calls?)?|invoke)[\s>=]"
    r"|\[TOOL_(?:CALLS|REQUEST)\]|<[|\uff5c]",
    re.IGNORECASE,
)
_BEFORE_A_NAME = (
    r"""(?:(?:name|tool)["']?\s*[:=]\s*["']|function=|functions\.|call:|[>\]\uff5c]\s*\[?)"""
)
_CLOSERS = (">", "}", "]", ")", "```")
_ARGUMENT_KEYS = {"arguments", "parameters", "args", "input"}


def send_back_written_call(turn: RunningTurn) -> bool:
    """If the newest reply is only a written call to a tool on offer, tell the model so."""
    request, text = turn.snapshot.requests[-1], turn.transcript[-1].text.strip()
    if not text.endswith(_CLOSERS) or request.settings.get("tool_choice") == "none":
        return False
    fenced = _FENCED.fullmatch(text)
    is_code = bool(fenced) and not text.startswith("```tool_")
    text = fenced[2].strip() if fenced else text
    for name in (tool.name for tool in request.tools if tool.name in text):
        # A typed answer is JSON, and may well describe a call.
        if (
            _in_markup(text, name)
            or (not turn.output and _in_json(text, name))
            or (not is_code and _as_expression(text, name))
        ):
            turn.tell_model(_KIND, _CORRECTION.format(name))
            return True
    return False


async def report_written_call(turn: RunningTurn) -> None:
    """Tell listeners that a reply was sent back. Raises ModelError if too many were, in a row."""
    if turn.transcript[-1].kind != _KIND:
        return
    in_a_row = len(list(takewhile(lambda each: each.kind == _KIND, turn.messages[::-2])))
    if in_a_row % ATTEMPTS == 0:
        raise ModelError(
            f"{turn.snapshot.requests[-1].model} wrote a tool call as text {ATTEMPTS} times in a "
            "row, so nothing was run. Check that the server parses this model's calls (its chat "
            "template, or vLLM's --tool-call-parser), or use another model, and resume."
        )
    await turn.emit(Retrying("The model wrote a tool call as text, so it is asked again."))


def _in_markup(text: str, name: str) -> bool:
    if not (_MARKUP.match(text) and text.endswith(_CLOSERS)):
        return False
    return bool(re.search(rf"{_BEFORE_A_NAME}{re.escape(name)}(?![\w-])", text))


def _as_expression(text: str, name: str) -> bool:
    """Llama and Gemma write `[name(key=value)]`. DeepSeek may put JSON after the name."""
    start = rf"\[?(?:print\()?(?:functions\.|default_api\.)?{re.escape(name)}"
    return bool(re.fullmatch(rf'{start}(?:\(\s*(?:\w+\s*=.*)?\)+\]?|\s*\{{\s*".*\}})', text, re.S))


def _in_json(text: str, name: str) -> bool:
    """Only the first value is read, since several calls may follow each other."""
    with suppress(ValueError, RecursionError):
        value, end = json.JSONDecoder(strict=False).raw_decode(text)
        return text[end:].lstrip(" \n,;")[:1] in ("", "{") and _is_call(value, name)
    return False


def _is_call(value: Any, name: str) -> bool:
    match value:
        case [first, *_] | {"tool_calls": [first, *_]}:
            return _is_call(first, name)
        case {"function": dict(first)} | {"function_call": dict(first)}:
            return _is_call(first, name)
        # With a description it is the tool's definition, which a user may have asked for.
        case {"name": str(named)} | {"tool": str(named)} if "description" not in value:
            return named == name and bool(_ARGUMENT_KEYS & value.keys())
    return False
