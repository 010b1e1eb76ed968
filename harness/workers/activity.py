"""One attempt at a job. Whatever an earlier attempt stored, this one goes on from there."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from temporalio import activity

from harness.core.errors import ConfigError, HarnessError
from harness.core.events import Event, RequestFinished
from harness.core.loop.drive import Agent
from harness.core.loop.waiting_calls import ReadResult
from harness.core.snapshot import RunSnapshot
from harness.core.threads import call_function
from harness.host import CallOptions, Host

from .failures import is_transient, to_failure
from .orders import ORDERS, DriveOrder, Order, ResumeOrder, TurnOrder
from .workflow import ACTIVITY

log = logging.getLogger(__name__)

MakeDeps = Callable[[str, Any], Any]

HEARTBEAT_SECONDS = 0.5  # A cancellation arrives as a heartbeat's answer.
_LOCK_WAIT_SECONDS = 5  # Longer than the lease of a writer that died.


class _Progress:
    """How far an attempt got. Its heartbeats tell a later attempt when the model last replied."""

    def __init__(self) -> None:
        info = activity.info()
        self.revision: int | None = None
        self._attempt = info.attempt
        self._last_with_reply: int = next(iter(info.heartbeat_details), 0)

    @property
    def attempts_without_reply(self) -> int:
        return self._attempt - self._last_with_reply

    async def hear(self, event: Event) -> None:
        if isinstance(event, RequestFinished) and event.message and self.attempts_without_reply:
            self._last_with_reply = self._attempt
            activity.heartbeat(self._last_with_reply)

    async def note_checkpoint(self, snapshot: RunSnapshot) -> None:
        self.revision = snapshot.revision

    async def beat(self) -> None:
        while True:
            activity.heartbeat(self._last_with_reply)
            await asyncio.sleep(HEARTBEAT_SECONDS)


@dataclass(frozen=True)
class JobActivity:
    """The Temporal activity that hands an order to the Host, and sends heartbeats meanwhile."""

    host: Host
    agents: Mapping[str, Agent]
    make_deps: MakeDeps | None
    attempts: int

    @activity.defn(name=ACTIVITY)
    async def attempt(self, encoded: bytes) -> int:
        """Run one attempt, and return the revision at which the job left its session."""
        progress = _Progress()
        beating = asyncio.create_task(progress.beat())
        try:
            if progress.attempts_without_reply > self.attempts:
                raise HarnessError(
                    f"Workers died or froze in {self.attempts} attempts at this job. Look for a "
                    "tool that crashes its process or blocks the event loop, then resume."
                )
            return (await self._carry_out(ORDERS.validate_json(encoded), progress)).revision
        except asyncio.CancelledError:
            if (why := activity.cancellation_details()) and not why.cancel_requested:
                log.warning("%s: left to another worker", activity.info().workflow_id)
            raise
        except Exception as error:
            is_ours = isinstance(error, HarnessError)
            log.warning("%s: %s", activity.info().workflow_id, error, exc_info=not is_ours)
            again = is_transient(error) and progress.attempts_without_reply < self.attempts
            retry_number = progress.attempts_without_reply if again else None
            raise to_failure(error, retry_number, progress.revision) from None
        finally:
            beating.cancel()

    async def _carry_out(self, order: Order, progress: _Progress) -> RunSnapshot:
        options = CallOptions(
            on_event=progress.hear,
            child_events=True,
            checkpoint=progress.note_checkpoint,
            wait=_LOCK_WAIT_SECONDS,
        )
        if self.make_deps:
            options["deps"] = await call_function(self.make_deps, order.session, order.caller)
        match order:
            case TurnOrder():
                return await self.host.send(
                    order.session,
                    order.messages,
                    key=order.key,
                    metadata=order.metadata,
                    external_tools=order.external_tools,
                    **options,
                )
            case ResumeOrder():
                results = {id: ReadResult(message) for id, message in order.results.items()}
                return await self.host.resume(
                    order.session, order.approvals, results=results, **options
                )
            case DriveOrder():
                return await self.host.drive(order.session, self._agent(order.agent), **options)

    def _agent(self, name: str) -> Agent:
        if name not in self.agents:
            raise ConfigError(
                f'The worker has no agent "{name}". It has: '
                f"{', '.join(self.agents) or 'none'}. Add it with --agent NAME=MODULE:NAME."
            )
        return self.agents[name]
