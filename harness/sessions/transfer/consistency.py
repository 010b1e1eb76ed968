"""Whether a journal says something that a Runner could have written.

Checksums show only that lines weren't damaged. Anyone can write a line with a right one.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain

from harness.core.errors import SessionCorruptError
from harness.core.messages import Message, result_of
from harness.core.records import digest
from harness.core.request_record import message_in
from harness.core.snapshot import RunSnapshot
from harness.core.views import view_problem
from harness.sessions.journal.journal import Journal


def read_consistent(name: str, lines: Iterable[bytes]) -> Journal:
    """`Journal.read`, for a journal that may have been written by anything."""
    journal = Journal.read(name, lines)
    checks = (_pairing, _turns, _views, _blobs, _children)
    try:
        for path, agent in journal.snapshot.walk():
            where = f"in the sub-agent of call {'/'.join(path):.100}, " if path else ""
            for problem in chain.from_iterable(check(agent) for check in checks):
                raise ValueError(where + problem)
    except ValueError as error:
        raise SessionCorruptError(
            f'Session "{name}" contradicts itself: {error!s:.300}. Save what can be read into a '
            "copy:\n  ",
            command=f"harness sessions check {name} --salvage {name}-salvaged",
        ) from error
    return journal


def _pairing(snapshot: RunSnapshot) -> Iterator[str]:
    for message in snapshot.transcript:
        if message.tool_calls and message.role != "assistant":
            yield f"the {message.role} message at position {message.position} has tool calls"
        if message.tool_call_id and message.role != "tool":
            yield f"the {message.role} message at position {message.position} answers a call"
        if not all(call.id for call in message.tool_calls):
            yield f"a call at position {message.position} has no id"
        if message.opaque or message.unknown or message.tool_calls:
            message.to_json()  # Raises if it is nested too deeply to be written again.
    open_calls = snapshot.open_calls
    going_on = [*(result_of(call, "ok", "") for call in open_calls), Message.user("Go on")]
    if problem := view_problem(chain(snapshot.transcript, going_on)):
        yield problem
    if open_calls and snapshot.status == "idle":
        yield f'the call "{open_calls[0].id}" has no result, though no turn is running'
    for id in snapshot.calls.keys() - {call.id for call in open_calls}:
        yield f'it has state for the call "{id}", which is not open'


def _children(snapshot: RunSnapshot) -> Iterator[str]:
    open_ids = {call.id for call in snapshot.open_calls}
    for id, child in snapshot.children.items():
        if id not in snapshot.transcript.call_ids:
            yield f'it has a sub-agent for the call "{id}", which is not there'
        if len(child.turns) != 1:
            yield f'the sub-agent of the call "{id}" has {len(child.turns)} turns, not one'
        if child.status != "idle" and id not in open_ids:
            yield f'the call "{id}" has its result, though its sub-agent is unfinished'


def _turns(snapshot: RunSnapshot) -> Iterator[str]:
    previous = -1
    for number, turn in enumerate(snapshot.turns):
        if not previous < turn.start < len(snapshot.transcript):
            yield f"turn {number} starts at {turn.start}, out of order or past the last message"
        if snapshot.transcript[turn.start].role == "tool":
            yield f"turn {number} starts between a call and its result"
        if not turn.stop_reason and number + 1 < len(snapshot.turns):
            yield f"turn {number} never ended, though another follows"
        previous = turn.start


def _views(snapshot: RunSnapshot) -> Iterator[str]:
    """The faults in the requests' views. Parts are only counted: expanding them is exponential."""
    length = len(snapshot.transcript)
    most_parts = 2 * (length + len(snapshot.blobs))
    sizes: list[int] = []
    for k, request in enumerate(snapshot.requests):
        if request.turn is not None and not 0 <= request.turn < len(snapshot.turns):
            yield f"request {k} belongs to turn {request.turn}, which is not there"
        size, bases = 0, set()
        for part in request.view:
            match part:
                case str() if part in snapshot.blobs:
                    size += 1
                case (start, stop) if 0 <= start <= stop <= length:
                    size += 1
                case (base, start, stop) if 0 <= base < k and 0 <= start <= stop <= sizes[base]:
                    size += stop - start
                    bases.add(base)
                case _:
                    yield f"request {k} was sent {part!r}, which is not there"
        if size > most_parts or len(bases) > 1:
            yield f"request {k} has a view that this session can't have had"
        sizes.append(size)


def _blobs(snapshot: RunSnapshot) -> Iterator[str]:
    for name, blob in snapshot.blobs.items():
        if digest(blob) != name:
            yield f'what is stored as "{name}" has another digest'
    names = {part for each in snapshot.requests for part in each.view if isinstance(part, str)}
    for name in names:
        message_in(snapshot.blobs[name], snapshot.transcript)  # Raises if it holds none.
    for number, turn in enumerate(snapshot.turns):
        if turn.output_schema and not isinstance(snapshot.blobs.get(turn.output_schema), dict):
            yield f"turn {number} asks for an output whose schema is not there"
