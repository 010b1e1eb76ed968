"""Reasoning that a server leaves at the start of the answer's text, between <think> tags."""

from __future__ import annotations

from typing import Literal

_OPEN, _CLOSE = "<think>", "</think>"


def split_at_lone_close(text: str) -> tuple[str, str]:
    """The reasoning and the answer of a whole text, for a template that opens the block itself.

    Nothing tells such reasoning from an answer until the tag comes, so it has streamed as text.
    """
    thought, _, answer = text.partition(_CLOSE)
    is_mention = _OPEN in thought or thought.count("`") % 2 or not thought.endswith(("\n", "."))
    if is_mention or not answer.strip():
        return "", text
    return thought.strip(), answer.lstrip()


class ThinkBlock:
    """Sorts the first pieces of a streamed text into reasoning and answer.

    A piece that may be part of a tag is held until the next one settles it.
    """

    def __init__(self) -> None:
        self.is_past = False
        """The answer has begun, so no later piece needs sorting."""
        self._place: Literal["before", "inside", "after"] = "before"
        self._held = ""
        self._thoughts: list[str] = []
        self._so_far: list[str] = []

    @property
    def reasoning(self) -> str:
        return "".join(self._thoughts).rstrip()

    def add(self, piece: str) -> tuple[str, str]:
        """The reasoning and the answer's text that this piece brings."""
        self._so_far.append(piece)
        text, self._held = self._held + piece, ""
        if self._place == "before":
            return self._before(text)
        return self._inside(text) if self._place == "inside" else self._after(text)

    def end(self, *, is_answer: bool) -> str:
        """The text that is still owed. An answer that never closes the tag only mentions it."""
        if self.is_past:
            return ""
        self.is_past = True
        if self._place == "before":
            return self._held
        if self._place == "inside" and is_answer:
            self._thoughts.clear()
            return "".join(self._so_far)
        self._thoughts.append(self._held)
        return ""

    def _before(self, text: str) -> tuple[str, str]:
        start = text.lstrip()
        if start.startswith(_OPEN):
            self._place = "inside"
            return self._inside(start.removeprefix(_OPEN))
        if _OPEN.startswith(start):
            self._held = text
            return "", ""
        self.is_past = True
        return "", text

    def _inside(self, text: str) -> tuple[str, str]:
        thought, closed, rest = text.partition(_CLOSE)
        if closed:
            self._place = "after"
        elif (last := text.rfind("<")) >= 0 and _CLOSE.startswith(text[last:]):
            thought, self._held = text[:last], text[last:]
        if thought := thought if self._thoughts else thought.lstrip():
            self._thoughts.append(thought)
        return thought, self._after(rest)[1]

    def _after(self, text: str) -> tuple[str, str]:
        answer = text.lstrip()
        self.is_past = bool(answer)
        return "", answer
