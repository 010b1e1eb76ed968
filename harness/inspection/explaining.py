"""Explaining one request from the record alone, with no middleware or model at hand."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from harness.core.messages import Message
from harness.core.protocols import TokenCounter
from harness.core.request_record import at_position, restore
from harness.core.snapshot import RunSnapshot
from harness.core.tokens import Estimate, Meter
from harness.core.transcript import Transcript
from harness.middleware.token_counting import counter_at_hand

from .findings import Explanation, Kind, Prefix, SentMessage, Tokens
from .prefix import changed_setup, previous_turn_request, shared_prefix
from .recorded_requests import request_index
from .treatments import effects, is_summary, left_out, treatment_of


def explain_request(
    snapshot: RunSnapshot, k: int = -1, *, counter: TokenCounter | None = None
) -> Explanation:
    """What request `k` held, what middleware did to it, and where its cached prefix broke.

    `k` indexes `snapshot.requests`; ConfigError if there is no such request. Tokens are counted by
    `counter`, or by tiktoken if its table is on disk, or else estimated.
    """
    k = request_index(snapshot, k)
    request, meter = snapshot.requests[k], Meter(counter or counter_at_hand())
    against = previous_turn_request(snapshot.requests, k)
    # The earlier one first, since a view may be recorded in terms of it.
    earlier = [] if against is None else _sent(snapshot, against, meter)
    sent = _sent(snapshot, k, meter)
    missing = left_out(snapshot, request, sent)
    tokens = _by_kind(sent, meter([], request.tools), meter)

    if against is None:
        prefix = None
    elif cause := changed_setup(snapshot.requests[against], request):
        prefix = Prefix(against, 0, 0, cause, None, None)
    else:
        prefix = shared_prefix(against, earlier, sent, missing, tokens.tools)

    return Explanation(
        request=k,
        turn=request.turn,
        purpose=request.purpose,
        model=request.model,
        started_at=request.started_at,
        outcome=request.outcome,
        error=request.error,
        tools=tuple(tool.name for tool in request.tools),
        messages=tuple(sent),
        effects=tuple(effects(sent, missing, snapshot.transcript, meter)),
        tokens=tokens,
        counter=meter.counter.name,
        estimated=meter.counter.name == Estimate.name,
        usage=request.usage if request.usage and not request.usage.estimated else None,
        prefix=prefix,
    )


def _sent(snapshot: RunSnapshot, k: int, meter: Meter) -> list[SentMessage]:
    transcript, sent = Transcript.of(snapshot.transcript), []
    for message, author in restore(k, snapshot.requests, transcript, snapshot.blobs):
        original = at_position(message.position, transcript)
        treatment = treatment_of(message, original) if author else None
        shown = replace(message, uncut="") if message.uncut else message
        sent.append(SentMessage(shown, _kind(message), meter([message]), treatment, author))
    return sent


def _kind(message: Message) -> Kind:
    if is_summary(message):
        return "summary"
    match message.role:
        case "system" | "developer":
            return "instructions"
        case "tool":
            return "results"
        case role:
            return role


def _by_kind(sent: Sequence[SentMessage], tools: int, meter: Meter) -> Tokens:
    counts = Counter[str](tools=tools)
    for each in sent:
        calls = 0
        if each.message.tool_calls:
            calls = each.tokens - meter([replace(each.message, tool_calls=())])
        counts["calls"] += calls
        counts[each.kind] += each.tokens - calls
    return Tokens(*(counts[kind] for kind in Tokens.__match_args__))
