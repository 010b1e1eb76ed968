"""How many tokens a conversation takes as it stands, for the status bar."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from harness import Message, Request, RunSnapshot

_CHARACTERS_A_TOKEN = 4


class Size(NamedTuple):
    """A number of tokens."""

    tokens: int
    is_estimate: bool = False


class ContextSize:
    """Works the size out once for each snapshot."""

    def __init__(self) -> None:
        self._snapshot: RunSnapshot | None = None
        self._size = Size(0)

    def of(self, snapshot: RunSnapshot) -> Size:
        if snapshot is not self._snapshot:
            self._snapshot, self._size = snapshot, _size_of(snapshot)
        return self._size

    def compacted(self, snapshot: RunSnapshot, message_tokens: int) -> None:
        """Take the compaction's own count, which is better than an estimate."""
        last = next((x for x in reversed(snapshot.requests) if x.purpose == "turn"), None)
        tools = _tools_length(last) // _CHARACTERS_A_TOKEN if last else 0
        self._snapshot, self._size = snapshot, Size(message_tokens + tools, is_estimate=True)


def _size_of(snapshot: RunSnapshot) -> Size:
    """The last request and its reply, scaled if the summary has changed since."""
    requests = snapshot.requests
    for k in reversed(range(len(requests))):
        if requests[k].purpose == "turn" and (tokens := _tokens(requests[k])):
            is_summarised = any(each.purpose == "summary" for each in requests)
            share = _share_left(snapshot, k) if is_summarised else 1
            return Size(round(tokens * share), is_estimate=share != 1)
    return Size(0)


def _tokens(request: Request) -> int:
    """By the provider's count, once there is one."""
    reported = request.usage and request.usage.input_tokens + request.usage.output_tokens
    return reported or (request.counted[1] if request.counted else 0)


def _share_left(snapshot: RunSnapshot, k: int) -> float:
    """The text that the next request starts from, over that of request `k` and what followed."""
    from harness.middleware import read_summary

    summary, sent = read_summary(snapshot), snapshot.sent(k)
    before = next((each.text for each in sent if each.kind == "summary"), "")
    if (summary and summary.summary in before) or not (summary or before):
        return 1
    as_sent = {each.position: each for each in sent if each.position is not None}
    since = snapshot.transcript[max(as_sent, default=-1) + 1 :]
    kept = snapshot.transcript[summary.through if summary else 0 :]
    fixed = _tools_length(snapshot.requests[k])
    now = _length(each for each in sent if each.kind == "instructions")
    now += _length(as_sent.get(each.position or 0, each) for each in kept)
    now += len(summary.summary) if summary else 0
    return (fixed + now) / (fixed + _length([*sent, *since]) or 1)


def _tools_length(request: Request) -> int:
    return sum(len(f"{each.name}{each.description}{each.parameters}") for each in request.tools)


def _length(messages: Iterable[Message]) -> int:
    return sum(len(x.text) + sum(len(call.arguments) for call in x.tool_calls) for x in messages)
