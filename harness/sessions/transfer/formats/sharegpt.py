"""ShareGPT's messages, which say "from" and "value", as training sets have them."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from .blocks import Chat, call_of

_ROLES = {
    "human": "user",
    **dict.fromkeys(("gpt", "chatgpt", "bing", "bard", "model"), "assistant"),
    **dict.fromkeys(("observation", "function_response", "function-response"), "tool"),
}
_THOUGHT_AND_CALL = re.compile(r"\s*<think>(.*?)</think>(.*)", re.DOTALL)


def is_message(data: Mapping[str, Any]) -> bool:
    role = str(data.get("role")).lower()
    return "from" in data if "role" not in data else role in (*_ROLES, "function_call")


def as_chat(message: Mapping[str, Any]) -> Chat:
    rest = dict(message)
    speaker = str(rest.pop("role" if "role" in rest else "from")).strip().lower()
    value = rest.pop("value", None) or rest.pop("content", None)
    if speaker != "function_call":
        return rest | {"role": _ROLES.get(speaker, speaker), "content": value}
    if isinstance(value, str) and (parts := _THOUGHT_AND_CALL.match(value)):
        rest["reasoning"], value = parts[1].strip(), parts[2].strip()
    with suppress(ValueError, TypeError, KeyError):
        called = json.loads(value) if isinstance(value, str) else value
        calls = [
            call_of("", each["name"], each.get("arguments"))
            for each in (called if isinstance(called, list) else [called])
        ]
        return rest | {"role": "assistant", "tool_calls": calls}
    return rest | {"role": "assistant", "content": value}  # The model wrote no valid call.
