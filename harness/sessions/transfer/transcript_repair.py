"""Turning messages that were recorded elsewhere into a transcript that any provider takes."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from harness.core.messages import Message, ToolCall, result_of
from harness.core.snapshot import RunSnapshot, Turn
from harness.core.transcript import Transcript, ending_result, with_unique_ids

_NO_RESULT = (
    "Error: no result of this call is on record. Whether it ran, and its effect, are unknown."
)


@dataclass(slots=True)
class _Group:
    """A message and, if it has calls, their results."""

    message: Message
    last_index: int
    """The index, among the given messages, of the last that is in this group."""
    results: list[Message] = field(default_factory=list)
    open: dict[str, ToolCall] = field(default_factory=dict)


_Calls = list[tuple[_Group, str]]
"""A stack of calls by their new ids. The newest reply's first call is on top."""


class RepairedTranscript:
    """The messages, with every call under an id of its own and followed by exactly one result.

    Attributes:
        repairs: How often each kind of repair was made, by its description.
    """

    def __init__(self, messages: Iterable[Message]) -> None:
        self.repairs: Counter[str] = Counter()
        self._groups: list[_Group] = []
        self._newest: _Group | None = None
        self._taken: set[str] = set()
        self._by_id: dict[str, _Calls] = defaultdict(list)
        self._newest_by_name: dict[str | None, _Calls] = {}
        for index, message in enumerate(messages):
            if message.role == "tool":
                self._add_result(message, index)
            else:
                self._add(message, index)
        self.transcript = Transcript.of(self._closed())

    def snapshot(self) -> RunSnapshot:
        """An idle session, with a turn for each user message."""
        asked = any(map(_is_request, self.transcript))
        turns = turns_from(0, self.transcript) if asked else ()
        return RunSnapshot().model_copy(update={"transcript": self.transcript, "turns": turns})

    def boundary(self, index: int) -> int:
        """Where to cut the repaired transcript to keep only messages from before this old index."""
        position = 0
        for group in self._groups:
            if group.last_index >= index:
                break
            position += 1 + len(group.message.tool_calls)
        return position

    def _add(self, message: Message, index: int) -> None:
        self._newest = group = _Group(message, index)
        self._groups.append(group)
        self._newest_by_name = defaultdict(list)
        if not message.tool_calls:
            return
        calls = tuple(with_unique_ids(message.tool_calls, self._taken, index))
        group.message = replace(message, tool_calls=calls)
        group.open = {call.id: call for call in calls}
        for given, call in zip(reversed(message.tool_calls), reversed(calls), strict=True):
            if given.id != call.id:
                self.repairs["repeated or empty call ids replaced"] += 1
            self._by_id[given.id].append((group, call.id))
            self._newest_by_name[call.name].append((group, call.id))
            self._newest_by_name[None].append((group, call.id))

    def _add_result(self, result: Message, index: int) -> None:
        if result.tool_call_id:
            calls = self._by_id[result.tool_call_id]
        else:  # Without an id, only its name and its place can tell whose it is.
            calls = self._newest_by_name.get(result.name, [])
        while calls:
            group, id = calls.pop()
            if call := group.open.pop(id, None):
                group.results.append(replace(result, tool_call_id=id, name=call.name))
                group.last_index = index
                if group is not self._newest:
                    self.repairs["late results moved up to their calls"] += 1
                return
        self.repairs["results without a call kept as notes"] += 1
        self._groups.append(_Group(_as_note(result), index))

    def _closed(self) -> Iterator[Message]:
        for group in self._groups:
            yield group.message
            yield from group.results
            for call in group.open.values():
                self.repairs["unanswered calls closed"] += 1
                yield result_of(call, "error", _NO_RESULT, interrupted=True)


def turns_from(start: int, transcript: Sequence[Message], asked: bool = False) -> tuple[Turn, ...]:
    """Ended turns that cover the transcript from the position `start`.

    Each user message begins a turn, which includes the instructions just before it. The first one
    joins the turn at `start`, unless `asked` says that this turn already has its request.
    """
    starts, after_conversation = [start], start
    for position, message in enumerate(transcript[start:], start):
        if _is_request(message):
            if asked and after_conversation > start:
                starts.append(after_conversation)
            asked = True
        if not message.is_instruction:
            after_conversation = position + 1
    return tuple(
        Turn(start, stop_reason=_stop_reason(transcript[start:stop]))
        for start, stop in pairwise([*starts, len(transcript)])
    )


def _is_request(message: Message) -> bool:
    return message.role == "user" and not message.injected


def _stop_reason(messages: Sequence[Message]) -> str:
    if ending_result(messages):
        return "tool"
    spoken = (m for m in reversed(messages) if not (m.is_instruction or m.injected))
    last = next(spoken, None)
    answered = last and last.role == "assistant" and not (last.is_empty or last.interrupted)
    return "answer" if answered else "interrupted"


def _as_note(result: Message) -> Message:
    """Providers refuse a result without its call, so it goes on as text that says what it is."""
    tool = f'the tool "{result.name}"' if result.name else "a tool"
    return Message(
        "user",
        f"[Output of {tool}, for a call that is not on record. The user did not write it.]\n"
        + result.text,
        uncut=result.uncut,
        images=result.images,
        files=result.files,
        opaque=result.opaque,
        injected=True,
        time=result.time,
    )
