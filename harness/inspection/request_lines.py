"""A request as lines of text for a diff, without what differs from one run to the next."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache

from harness.core.errors import ConfigError
from harness.core.messages import Message
from harness.core.model import Prompt
from harness.core.records import digest

_LINE_CHARS = 200
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?(?:Z|UTC|[+-]\d\d:?\d\d))?"
_WEEKDAY = r"(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day,? "
_TIME = re.compile(rf"\b(?:{_WEEKDAY})?\d{{4}}-\d\d-\d\d(?:[T ]{_CLOCK})?|\b\d\d:\d\d:\d\d[.\d]*")
# Digits alone are a number, such as a card's, and no id.
_ID = re.compile(
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?<![0-9a-f])(?=\d*[a-f])[0-9a-f]{16,}",
    re.IGNORECASE,
)


class RequestLines:
    """Writes requests out, with marks for times, generated ids and the patterns in `ignore`."""

    def __init__(self, ignore: Iterable[str | re.Pattern[str]]) -> None:
        patterns = [ignore] if isinstance(ignore, str | re.Pattern) else ignore
        try:
            self._marks = [(re.compile(each), "<ignored>") for each in patterns]
        except re.error as error:
            raise ConfigError(f"ignore takes regular expressions: {error}.") from None
        self._marks += [(_TIME, "<time>"), (_ID, "<id>")]
        self._lines_of = lru_cache(maxsize=20_000)(self._marked_lines)  # Requests repeat texts.

    def of(self, prompt: Prompt, settings: Collection[str]) -> list[str]:
        """Messages come first, since they tell one agent's request from another's."""
        lines = [line for message in prompt.messages for line in self._message(message)]
        for tool in prompt.tools:
            lines += [f"tool {tool.name}:", *self._lines_of(tool.description)]
            lines += self._lines_of(json.dumps(tool.parameters, indent=1, ensure_ascii=False))
        for key in sorted(prompt.settings.keys() & settings):
            lines += [f"setting {key}:", *self._lines_of(json.dumps(prompt.settings[key]))]
        return lines

    def _message(self, message: Message) -> Iterator[str]:
        yield f"{message.role} {message.name}:" if message.name else f"{message.role}:"
        yield from self._lines_of(message.text)
        for call in message.tool_calls:
            yield f"call {call.name}:"
            yield from self._lines_of(call.arguments)
        for attached in (*message.images, *message.files):
            yield f"attached {attached.memo(digest, lambda each: digest(each.to_json()))}"

    def _marked_lines(self, text: str) -> tuple[str, ...]:
        """A long line is folded, so that a diff shows the part that differs."""
        for pattern, mark in self._marks:
            text = pattern.sub(mark, text)
        return tuple(
            f"{'  ' if at == 0 else '  ↪ '}{line[at : at + _LINE_CHARS]}"
            for line in (text.split("\n") if text else ())
            for at in range(0, len(line) or 1, _LINE_CHARS)
        )
