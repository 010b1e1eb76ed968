"""The record of each request to a model."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from .messages import Message
from .records import Record, digest
from .usage import Usage

Part = tuple[int, int] | str | tuple[int, int, int]
"""A piece of a view: see `request_record.py`."""


@dataclass(frozen=True, slots=True)
class ToolSpec(Record):
    """A tool as the model sees it."""

    name: str
    description: str
    parameters: dict[str, Any] = field(hash=False)


@dataclass(frozen=True, slots=True)
class Setup(Record):
    """The model, settings and tools of a request. Requests share it, so it is stored once."""

    model: str
    settings: dict[str, Any] = field(hash=False)
    tools: tuple[ToolSpec, ...] = ()

    def blobs(self) -> dict[str, Any]:
        """The tools and then the setup itself, by digest."""
        return self.memo("blobs", _setup_blobs)

    @property
    def digest(self) -> str:
        """The hash under which it is stored."""
        return next(reversed(self.blobs()))


def _setup_blobs(setup: Setup) -> dict[str, Any]:
    tools = [each.memo("json", ToolSpec.to_json) for each in setup.tools]
    data = setup.json_without("tools") | {"tools": digest(tools)}
    return {data["tools"]: tools, digest(data): data}


@dataclass(frozen=True, slots=True)
class Change(Record):
    """What one middleware did to the view."""

    middleware: str
    dropped: tuple[tuple[int, int], ...] = ()
    """Ranges of positions. Very scattered drops are given as the one range around them."""
    edited: int = 0
    added: int = 0


@dataclass(frozen=True, slots=True)
class Request(Record):
    """The record of one request to a model. `RunSnapshot.sent` gives its messages."""

    setup: Setup
    view: tuple[Part, ...]
    started_at: datetime
    turn: int | None = None
    """Its index in `RunSnapshot.turns`."""
    purpose: str = "turn"
    """`"turn"`, or `"summary"` for a request that a middleware made."""
    changes: tuple[Change, ...] = ()
    counted: tuple[str, int] | None = None
    """The token counter's name and its count of the input, to hold against `usage`."""
    outcome: str = "started"
    """`"ok"`, `"error"`, `"overflow"`, `"cancelled"`, or still `"started"` after a crash."""
    error: str = ""
    usage: Usage | None = None
    seconds: float | None = None
    first_token_seconds: float | None = None
    reply: Message | None = None
    """What a middleware's own request got, which is `interrupted` if it was cut off or filtered.
    A turn's reply is in the transcript."""

    @property
    def model(self) -> str:
        """The name of the model that was asked."""
        return self.setup.model

    @property
    def settings(self) -> dict[str, Any]:
        """The settings that were sent, such as the temperature."""
        return self.setup.settings

    @property
    def tools(self) -> tuple[ToolSpec, ...]:
        """The tools that were offered."""
        return self.setup.tools

    def to_json(self) -> dict[str, Any]:
        """Its stored form, which names the setup by digest."""
        return self.json_without("setup") | {"setup": self.setup.digest}
