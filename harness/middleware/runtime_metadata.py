"""RuntimeMetadata: tell the model facts that are no part of the conversation."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime
from functools import lru_cache

from harness.core.context import Context, ContextMiddleware
from harness.core.errors import ConfigError
from harness.core.messages import Message
from harness.core.threads import call_in_callers_thread
from harness.core.tokens import Estimate, Meter
from harness.core.views import leading_instructions

Facts = Mapping[str, object]

_STABLE, _CHANGING = "[Environment]", "[Right now]"
_TOKENS_OF_A_FUNCTION = 32


class RuntimeMetadata(ContextMiddleware):
    """Adds facts to each request, by name, and never to the transcript.

    A fact is a value, or a sync or async function of `ctx` that is called for each request. One
    that is None is left out.

    Args:
        stable: These follow the leading instructions, so a change in one misses the prompt cache.
        changing: These go at the very end, where a change costs nothing.
        time: Whether the local time is among the changing facts.
        reserved_tokens: The room that earlier middleware leaves for the facts. By default, the
            size of the values, and 32 tokens for each function.
    """

    id = "runtime_metadata"

    def __init__(
        self,
        stable: Facts | None = None,
        changing: Facts | None = None,
        *,
        time: bool = True,
        reserved_tokens: int | None = None,
        id: str | None = None,
    ) -> None:
        for facts in (stable, changing):
            if not isinstance(facts, Mapping | None):
                raise ConfigError(
                    f'RuntimeMetadata takes a dict such as {{"os": "Linux"}}, not {facts!r:.60}.'
                )
        if reserved_tokens is not None and reserved_tokens < 0:
            raise ConfigError("RuntimeMetadata needs reserved_tokens of 0 or more.")
        self.stable = dict(stable or {})
        self.changing = {**({"time": _local_time} if time else {}), **(changing or {})}
        if reserved_tokens is None:
            reserved_tokens = _room(_STABLE, self.stable) + _room(_CHANGING, self.changing)
        self.reserved_tokens = reserved_tokens
        self.id = id or self.id

    async def context(self, messages: list[Message], ctx: Context) -> list[Message]:
        """Add the facts to the messages."""
        if ctx.reason == "manual":  # This view is not sent, and the facts may need a turn's deps.
            return messages
        stable = _told(_STABLE, await _values(self.stable, ctx))
        changing = _told(_CHANGING, await _values(self.changing, ctx))
        start = len(leading_instructions(messages))
        return [*messages[:start], *stable, *messages[start:], *changing]


def _local_time(ctx: Context) -> str:
    now = datetime.now().astimezone()
    return f"{now:%A} {now.isoformat(timespec='minutes')}"


async def _values(facts: Facts, ctx: Context) -> Facts:
    return {
        name: await call_in_callers_thread(fact, ctx) if callable(fact) else fact
        for name, fact in facts.items()
    }


def _room(heading: str, facts: Facts) -> int:
    known = {name: "" if callable(fact) else fact for name, fact in facts.items()}
    functions = sum(map(callable, facts.values()))
    return Meter(Estimate())(_told(heading, known)) + _TOKENS_OF_A_FUNCTION * functions


def _told(heading: str, values: Facts) -> list[Message]:
    """The values as one message, or nothing if there are none."""
    facts = [f"{name}: {value}" for name, value in values.items() if value is not None]
    # Indented, a value's further lines can't pass for other facts.
    lines = ["\n  ".join(fact.splitlines()) for fact in facts]
    return [_message("\n".join([heading, *lines]))] if lines else []


@lru_cache(maxsize=256)  # The same object each time keeps its token count and its encoding.
def _message(text: str) -> Message:
    return Message("system", text, injected=True)
