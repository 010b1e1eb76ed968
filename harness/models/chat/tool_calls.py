"""Putting tool calls together from their streamed fragments.

OpenAI gives each call an index, and sends its id and name once. Other servers reuse or omit the
index, omit, repeat or change the id, and repeat or split the name.
"""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from harness.core.events import ToolCallDelta
from harness.core.records import well_formed


@dataclass
class PartialCall:
    """A tool call whose arguments are still arriving in pieces."""

    id: str = ""
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    opaque: dict[str, Any] = field(default_factory=dict)
    _told: int | None = None
    """How many of the pieces listeners have heard. None until they have heard of the call."""

    def news(self, index: int, *, is_last: bool = False) -> Iterator[ToolCallDelta]:
        """The part of the call not yet reported, unless a later piece may still change it."""
        text = "".join(self.pieces[self._told :])
        is_placeholder = len(self.pieces) == 1 and text in ("{}", "null")
        in_mid_character = "\ud800" <= text[-1:] <= "\udbff"
        if not is_last and (not self.name or is_placeholder or in_mid_character):
            return
        if text or self._told is None:
            self._told = len(self.pieces)
            text = self.arguments if is_placeholder else text
            yield ToolCallDelta(index, well_formed(self.name), well_formed(text))

    @property
    def arguments(self) -> str:
        text = "".join(self.pieces)
        return "" if text == "null" else text

    @property
    def is_whole(self) -> bool:
        if not self.pieces or self.pieces[-1].rstrip()[-1:] not in ("}", ""):
            return False
        try:
            json.loads(self.arguments)
        except (ValueError, RecursionError):
            return False
        return True


class CallAssembly:
    """Sorts the streamed fragments of a reply into its tool calls."""

    def __init__(self, tool_names: Collection[str]) -> None:
        self.calls: list[PartialCall] = []
        self._tool_names = tool_names
        self._at_index: dict[str | None, PartialCall] = {}
        self._with_id: dict[str, PartialCall] = {}

    def add(self, fragment: Mapping[str, Any]) -> bool:
        """Take in a fragment. False if it was empty, or only named its call again."""
        function = fragment.get("function")
        function = function if isinstance(function, dict) else {}
        index = None if fragment.get("index") is None else str(fragment["index"])
        id = "" if fragment.get("id") in (None, "null") else str(fragment["id"])
        name, arguments = str(function.get("name") or ""), function.get("arguments")
        if not isinstance(arguments, str):
            arguments = "" if arguments is None else json.dumps(arguments, ensure_ascii=False)
        extra = fragment.get("extra_content")
        if not (id or name or arguments or extra):
            return False
        call = self._continued(index, id, name, arguments)
        is_news = call is None or bool(arguments)
        if call is None:
            self.calls.append(call := PartialCall())
        self._at_index[index] = self._at_index[None] = call
        if id:
            call.id, self._with_id[id] = call.id or id, call
        if extra:
            call.opaque["extra_content"] = extra
        if name:
            if _says_again(call, id, name, arguments):
                return False
            call.name = self._longer_name(call.name, name)
        if arguments:
            if call.pieces == ["{}"] and arguments.strip():  # It was a placeholder.
                call.pieces.clear()
            call.pieces.append(arguments)
        return is_news

    def news(self, *, is_last: bool = False) -> Iterator[ToolCallDelta]:
        for index, call in enumerate(self.calls):
            if is_last or call is self._at_index[None]:  # That one took the latest fragment.
                yield from call.news(index, is_last=is_last)

    def _continued(
        self, index: str | None, id: str, name: str, arguments: str
    ) -> PartialCall | None:
        """The call that a fragment belongs to, or None if it opens one."""
        call = self._at_index.get(index)
        if call is None:
            if name or id:
                return None if name else self._with_id.get(id)
            last = self._at_index.get(None)
            return last if last and not (arguments and last.is_whole) else None
        if id and call.id and id != call.id:
            if id not in self._with_id:
                goes_on = arguments and not name and call.name and not call.is_whole
                return call if goes_on else None
            call = self._with_id[id]
        return None if name and self._is_another(call, id, name, arguments) else call

    def _is_another(self, call: PartialCall, id: str, name: str, arguments: str) -> bool:
        """Whether a named fragment opens a call, though neither id nor index says so."""
        if not call.name or _says_again(call, id, name, arguments):
            return False
        if name == call.name:
            fills_placeholder = id and call.pieces == ["{}"]
            return arguments.lstrip().startswith("{") and call.is_whole and not fills_placeholder
        if call.is_whole or (id and not call.id and call.name in self._tool_names):
            return True
        both_known = call.name in self._tool_names and name in self._tool_names
        return both_known and not self._starts_a_name(call.name + name)

    def _longer_name(self, known: str, piece: str) -> str:
        if piece.startswith(known) and not self._starts_a_name(known + piece):
            return piece  # The name again, or all of it so far.
        return known if piece == known and known in self._tool_names else known + piece

    def _starts_a_name(self, text: str) -> bool:
        return any(name.startswith(text) for name in self._tool_names)


def _says_again(call: PartialCall, id: str, name: str, arguments: str) -> bool:
    """Some servers end a call by repeating the whole of it, which must not run it twice."""
    return (
        bool(id)
        and name == call.name
        and arguments.startswith("{")
        and call.is_whole
        and arguments == call.arguments
    )
