"""What a client asks of a worker. An order is all of a conversation that Temporal sees."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, TypeAdapter

from harness.core.errors import ConfigError
from harness.core.messages import Approval, Message
from harness.core.requests import ToolSpec

MAX_ORDER_BYTES = 1_900_000
"""Temporal refuses a payload over 2 MiB."""


class _Order(BaseModel):
    """What every order has: its session, and JSON for the worker's `deps` function."""

    session: str
    caller: Any = None

    def encode(self) -> bytes:
        encoded = self.model_dump_json().encode()
        if len(encoded) > MAX_ORDER_BYTES:
            raise ConfigError(
                f"This is {len(encoded):,} bytes, and at most {MAX_ORDER_BYTES:,} can be sent to "
                "a worker. Give images by URL, and let a tool read long texts and PDFs."
            )
        return encoded


class TurnOrder(_Order):
    """An order for `Host.send`."""

    kind: Literal["turn"] = "turn"
    messages: list[Message]
    key: str
    metadata: dict[str, Any]
    external_tools: list[ToolSpec] = []


class ResumeOrder(_Order):
    """An order for `Host.resume`."""

    kind: Literal["resume"] = "resume"
    approvals: dict[str, Approval]
    results: dict[str, Message] = {}


class DriveOrder(_Order):
    """An order for `Host.drive`, with an agent that the worker knows by name."""

    kind: Literal["drive"] = "drive"
    agent: str


Order = TurnOrder | ResumeOrder | DriveOrder
ORDERS: TypeAdapter[Order] = TypeAdapter(Annotated[Order, Field(discriminator="kind")])
