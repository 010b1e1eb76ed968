"""The seams: what a store, a token counter, a policy and guardrails must offer."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, Protocol, Self

from .messages import Message, ToolCall
from .snapshot import RunSnapshot, Status
from .tools import Tool, ToolContext, Verdict

Checkpoint = Callable[[RunSnapshot], object]
"""Stores a snapshot. An async one is awaited, and a plain one runs in a thread."""


class TokenCounter(Protocol):
    """Counts the tokens of a text, for the budget of a request."""

    @property
    def name(self) -> str:
        """Counts are remembered under this name."""

    def count(self, text: str) -> int:
        """The number of tokens in the text."""


class Gate(Protocol):
    """Decides whether each call runs, needs an approval or is denied. Policy is one."""

    def check(
        self, call: ToolCall, own: Verdict | None, ctx: ToolContext[Any]
    ) -> Verdict | Awaitable[Verdict]:
        """Give a verdict on the call. `own` is that of the tool's guard, if it has one."""


class Guardrail(Protocol):
    """Reviews a turn each time that a reply's calls have their results, and may halt it."""

    def review(self, messages: Sequence[Message], tools: Mapping[str, Tool]) -> str | None:
        """A warning for the model, or None. Raises GuardrailError to halt the turn."""


@dataclass(frozen=True)
class SessionInfo:
    """What a listing shows of a session."""

    id: str
    title: str
    updated_at: datetime
    turns: int
    status: Status | Literal["damaged", "newer_format"]


class Session(Protocol):
    """The one writer of a stored session, from entering `with` or `async with` to leaving it."""

    @property
    def id(self) -> str:
        """The id that it is stored under."""

    @property
    def snapshot(self) -> RunSnapshot:
        """The last checkpoint."""

    def checkpoint(self, snapshot: RunSnapshot) -> Awaitable[None]:
        """Store a descendant of the last checkpoint. Await it inside an event loop; outside one,
        it is done when it returns."""

    def __enter__(self) -> Self: ...
    def __exit__(self, *exc: object) -> None: ...
    async def __aenter__(self) -> Self: ...
    async def __aexit__(self, *exc: object) -> None: ...


class Store(Protocol):
    """Keeps sessions by id, and lets one writer at a time open each."""

    def open(self, id: str, wait: float = 0) -> Session:
        """Create or load a session and lock it, waiting that many seconds for another writer."""

    def load(self, id: str) -> RunSnapshot:
        """The last checkpoint, with no lock."""

    def delete(self, id: str) -> None:
        """Delete a session for good."""

    def fork(
        self, id: str, new_id: str, turn: int | None = None, *, before: int | None = None
    ) -> RunSnapshot:
        """Copy a session: as it stands, to the end of one `turn`, or as it was `before` one."""

    def list(
        self, prefix: str = "", limit: int | None = None, after: str | None = None
    ) -> Sequence[SessionInfo]:
        """Sessions in order of id. `after` is the last id of the page before."""
