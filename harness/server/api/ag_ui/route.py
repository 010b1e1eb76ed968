"""POST /api/ag-ui: one run of the protocol, as a turn that is sent or resumed."""

from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from typing import Any

from ag_ui import core as ag
from ag_ui.encoder import EventEncoder
from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool

from harness.core.errors import HarnessError
from harness.core.events import Retrying
from harness.core.loop.waiting_calls import with_answers
from harness.core.records import well_formed
from harness.core.snapshot import RunSnapshot

from ..bodies import Answer
from ..callers import Callers, name_of
from ..errors import Failure
from ..event_feed import EVENT_STREAM, HEARTBEAT, event_stream
from ..live_turns import LiveTurn, LiveTurns
from .messages import stored_messages
from .run_events import RunEvents, custom_event
from .run_input import RunInput, interrupt_for


def add_ag_ui_route(router: APIRouter, turns: LiveTurns, callers: Callers) -> None:
    @router.post(
        "/api/ag-ui",
        tags=["ag-ui"],
        response_class=StreamingResponse,
        responses={200: {"content": {EVENT_STREAM: {}}}},
    )
    async def run_agent(request: Request, body: ag.RunAgentInput) -> Response:
        """One run of the AG-UI protocol. Its `threadId` is the session's id."""
        id = await callers.admit(request, body.thread_id)
        run = _Run(turns, id, body, name_of(request), await callers.deps(request))
        return event_stream(_encoded(run.events()))


@dataclass(frozen=True)
class _Run:
    """One AG-UI request. It streams a turn, and ends by giving the client the stored messages."""

    turns: LiveTurns
    id: str
    body: ag.RunAgentInput
    who: str
    deps: Any

    async def events(self) -> AsyncIterator[ag.BaseEvent | None]:
        """The run's events. None means that it is time for a heartbeat."""
        yield ag.RunStartedEvent(thread_id=self.id, run_id=well_formed(self.body.run_id))
        outcome: Answer | Failure | None = None
        try:
            snapshot = await self.turns.load_or_new(self.id)
            given = await run_in_threadpool(RunInput.of, self.body, snapshot, self.who)
            for notice in await run_in_threadpool(list, given.late_answers(snapshot)):
                yield custom_event(notice)
            if turn := await self._turn_for(given, snapshot):
                async for event in self._events_of(turn):
                    yield event
                outcome = await turn.answer()
        except Exception as error:
            outcome = Failure.of(error)
        try:
            snapshot = await self.turns.load_or_new(self.id)
            # A message that only came at the wrong moment stays with the client, to be sent again.
            if not (isinstance(outcome, Failure) and outcome.status in (409, 503)):
                for event in await run_in_threadpool(list, self._messages_of(snapshot)):
                    yield event
            yield self._end(snapshot, outcome)
        except HarnessError as error:
            yield self._end(RunSnapshot(), Failure.of(error))

    async def _turn_for(self, given: RunInput, snapshot: RunSnapshot) -> LiveTurn | None:
        """Start, resume or join the turn that the input calls for. None if there is none."""
        turns, id = self.turns, self.id
        is_answered = with_answers(snapshot, given.approvals, given.results) is not snapshot
        if given.message:
            if is_answered:  # The new message will close the calls, with these answers.
                await turns.record(id, given.approvals, given.results)
            return await turns.send(id, given.message, given.key, self.deps, given.tools)
        if running := not is_answered and turns.running(id):
            return running
        # A client with no history only wants to read it, which must not undo a cancellation.
        if is_answered or (snapshot.status == "unfinished" and self.body.messages):
            return await turns.resume(id, given.approvals, given.results, self.deps)
        return None

    async def _events_of(self, turn: LiveTurn) -> AsyncIterator[ag.BaseEvent | None]:
        translated = RunEvents(
            {m.tool_call_id for m in self.body.messages if isinstance(m, ag.ToolMessage)}
        )
        async for event in turn.own_events():
            if event is None:
                yield None
                continue
            for each in translated.of(event):
                yield each
            if isinstance(event, Retrying):  # Only this takes back the text that broke off.
                for each in self._messages_of(await self.turns.load(self.id)):
                    yield each
        for each in translated.close():
            yield each

    def _messages_of(self, snapshot: RunSnapshot) -> Iterator[ag.BaseEvent]:
        messages, had = stored_messages(snapshot), {each.id for each in self.body.messages}
        has = [each.id in had for each in messages if each.role != "tool"]
        # A client keeps the order of what it has, and would put older messages after those.
        if has != sorted(has, reverse=True):
            yield ag.MessagesSnapshotEvent(messages=[])
        yield ag.MessagesSnapshotEvent(messages=messages)

    def _end(self, snapshot: RunSnapshot, outcome: Answer | Failure | None) -> ag.BaseEvent:
        if isinstance(outcome, Failure):
            return ag.RunErrorEvent(message=str(outcome), code=outcome.code)
        if outcome and outcome.problem:
            return ag.RunErrorEvent(message=outcome.problem.description, code=outcome.problem.value)
        own = {tool.name for tool in self.body.tools or ()}
        pending = snapshot.pending
        for_client = [c for c in pending if c.kind == "result" and c.name in own and not c.path]
        end: ag.RunFinishedOutcome
        if interrupts := [interrupt_for(call) for call in pending if call not in for_client]:
            end = ag.RunFinishedInterruptOutcome(interrupts=interrupts)
        elif outcome and outcome.status == "unfinished":
            end = ag.RunFinishedCancelledOutcome()
        else:
            end = ag.RunFinishedSuccessOutcome(
                pending_tool_call_ids=[call.id for call in for_client] or None
            )
        return ag.RunFinishedEvent(
            thread_id=self.id, run_id=well_formed(self.body.run_id), outcome=end
        )


async def _encoded(events: AsyncIterator[ag.BaseEvent | None]) -> AsyncIterator[bytes]:
    encoder = EventEncoder()
    async for event in events:
        yield encoder.encode(event).encode() if event else HEARTBEAT
