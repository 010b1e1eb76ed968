"""What the trimming policies share: which messages always stay, and where a cut may fall."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, takewhile

from harness.core.context import Context
from harness.core.messages import Message
from harness.core.views import groups, leading_instructions, safe_cut

from .transcript_scan import messages_where
from .view_scan import scanned

Group = list[Message]


class Trimmed:
    """A view from position `through` on, with what must stay from before it.

    These always stay: the leading instructions, the caller's newest system or developer message,
    pinned messages with their groups, the current request, the newest group of call and results,
    and what other middleware added at either end. So do the messages at the positions `also`.
    Only the messages from the cut on are read, so the cost doesn't grow with the session.
    """

    def __init__(
        self, messages: list[Message], ctx: Context, through: int, also: Iterable[int] = ()
    ) -> None:
        self._ctx = ctx
        self.head = list(takewhile(lambda m: m.is_instruction or m.position is None, messages))
        low = len(self.head)
        cut = index_of(through, messages, low, len(messages))
        turn = index_of(ctx.request_start, messages, low, cut)
        staying = {index for index in range(turn, cut) if _stays(messages[index], ctx)}
        for position in (_newest_instruction(ctx), *also):
            staying.update(_indexes_at(position, messages, low, cut))
        for index in _pinned(messages, ctx):
            staying.update(_group_around(index, messages) if low <= index < cut else ())
        self.before_cut = [messages[index] for index in sorted(staying)]
        self.groups = groups(messages[cut:])
        self._newest = self._find_newest()

    def view(self, *after_head: Message) -> list[Message]:
        return [*self.head, *after_head, *self.before_cut, *chain.from_iterable(self.groups)]

    def fixed_tokens(self) -> int:
        """The size of what may be neither dropped nor clipped."""
        return self._ctx.count_tokens(each for each in self.view() if is_fixed(each, self._ctx))

    def limit(self, max_tokens: int | None) -> int:
        """The most that the view may take. If what must stay is over that by itself, the rest
        still gets some room, or the model would never see a result."""
        ctx, fixed = self._ctx, self.fixed_tokens()
        in_window = ctx.budget if fixed < ctx.budget else fixed + ctx.budget // 8
        if max_tokens is None:
            return in_window
        allowed = max_tokens - ctx.overhead
        return min(allowed if fixed < allowed else fixed + max_tokens // 2, in_window)

    def always_stays(self, index: int) -> bool:
        return index >= self._newest or any(_stays(m, self._ctx) for m in self.groups[index])

    def boundary(self, room: float, size: Callable[[int], int]) -> int:
        """The position from which the newest groups fit the room, given the size of each."""
        first = len(self.groups)
        for index in reversed(range(len(self.groups))):
            room -= size(index)
            if room < 0 and index < self._newest:
                break
            first = index
        positions = (group[0].position for group in self.groups[first:])
        return next((position for position in positions if position is not None), 0)

    def boundary_by_tokens(self, room: float) -> int:
        return self.boundary(room, lambda index: loose_tokens(self.groups[index], self._ctx))

    def before(self, position: int) -> list[Group]:
        """The groups that a cut at this position would drop."""
        return list(takewhile(lambda group: (group[0].position or 0) < position, self.groups))

    def _find_newest(self) -> int:
        """The index of this turn's newest group with calls, or else of the last stored group."""
        last, turns = None, self._ctx.turns
        turn_start = turns[-1].start if turns else self._ctx.request_start
        for index in reversed(range(len(self.groups))):
            first = self.groups[index][0]
            if first.position is None:
                continue
            last = index if last is None else last
            if first.position < turn_start:
                break
            if first.tool_calls:
                return index
        return last or 0


def is_fixed(message: Message, ctx: Context) -> bool:
    """Whether a message that is sent must be sent word for word."""
    if message.is_instruction and (
        message.position is None or message.position < len(leading_instructions(ctx.transcript))
    ):
        return True
    return _stays(message, ctx)


def loose_tokens(messages: Iterable[Message], ctx: Context) -> int:
    """The size of those that need not be sent word for word."""
    return ctx.count_tokens(each for each in messages if not is_fixed(each, ctx))


def _stays(message: Message, ctx: Context) -> bool:
    """Whether a message of the transcript stays, though a cut has passed it."""
    if message.pinned or (message.is_instruction and message.position == _newest_instruction(ctx)):
        return True
    return ctx.is_current_request(message)


def _newest_instruction(ctx: Context) -> int:
    """The position of the caller's last system or developer message, or -1."""
    sent = messages_where(ctx.transcript, _is_callers_instruction)
    return (sent[-1].position or 0) if sent else -1


def _is_callers_instruction(message: Message) -> bool:
    return message.is_instruction and not message.injected


def _pinned(messages: list[Message], ctx: Context) -> list[int]:
    """The indexes of the pinned messages. Earlier middleware may pin any, so the view is read."""

    def scan(found: list[int] | None, start: int, stop: int) -> list[int]:
        return [*(found or ()), *(index for index in range(start, stop) if messages[index].pinned)]

    return scanned(messages, ctx, scan, name="pinned")


def _group_around(index: int, messages: Sequence[Message]) -> range:
    stop = index + 1
    while stop < len(messages) and messages[stop].role == "tool":
        stop += 1
    return range(safe_cut(messages, index), stop)


def _indexes_at(position: int, messages: Sequence[Message], low: int, high: int) -> list[int]:
    """The index in `low..high` of the message with this position, if earlier middleware left it."""

    def stored_from(index: int) -> int | None:
        return next((i for i in range(index, high) if messages[i].position is not None), None)

    def is_reached(index: int) -> bool:
        stored = stored_from(index)
        return stored is None or (messages[stored].position or 0) >= position

    found = stored_from(bisect_left(range(high), True, low, key=is_reached))
    return [found] if found is not None and messages[found].position == position else []


def index_of(position: int, messages: Sequence[Message], low: int, high: int) -> int:
    """The index in `low..high` from which messages are at or after the position, on a safe cut."""
    while high > low and ((at := messages[high - 1].position) is None or at >= position):
        high -= 1
    while high < len(messages) and messages[high].role == "tool":
        high += 1
    return high
