"""Settling a reply's tool calls: each is refused, left to wait, or run, and gets one result."""

from __future__ import annotations

import asyncio
import secrets
from collections.abc import Iterable, Mapping
from contextlib import closing, nullcontext
from dataclasses import replace
from functools import partial

from harness.core.clipping import recall_hint
from harness.core.errors import ConfigError
from harness.core.events import ResultRequested, ToolStarted
from harness.core.messages import Message, ToolCall
from harness.core.records import now
from harness.core.requests import Request
from harness.core.tools import Tool, recall_tool_among

from .admission import Ready, admit, still_as_approved
from .approvals import ask
from .call_results import finish, store_result
from .concurrency import Slots, batches, together
from .running_turn import Ancestor, Oversight, RunningTurn
from .spans import tool_span
from .sub_agent import SubAgent
from .tool_effects import CallEffects
from .tool_execution import CallInterrupted, ToolLimits, clipped, execute


class ToolStep:
    """Judges and runs the calls of a reply, and gives each exactly one result."""

    def __init__(
        self, tools: Iterable[Tool], limits: ToolLimits, at_once: int, oversight: Oversight
    ) -> None:
        self.tools: dict[str, Tool] = {}
        for tool in tools:
            if self.tools.setdefault(tool.name, tool) is not tool:
                raise ConfigError(f'Two tools are named "{tool.name}". Rename one with name=.')
        self._limits = limits
        self._at_once = at_once
        self._oversight = oversight

    def with_tools(self, tools: Iterable[Tool], oversight: Oversight | None) -> ToolStep:
        return ToolStep(tools, self._limits, self._at_once, oversight or self._oversight)

    @property
    def sub_agents(self) -> list[SubAgent]:
        return [each for each in self.tools.values() if isinstance(each, SubAgent)]

    def names_in_tree(self) -> list[str]:
        """The names of its tools, and of those of its sub-agents at any depth."""
        below = (name for each in self.sub_agents for name in each.loop.tool_step.names_in_tree())
        return list(dict.fromkeys([*self.tools, *below]))

    async def settle(self, calls: list[ToolCall], turn: RunningTurn) -> bool:
        """Take the open calls a step further. False if all that are left wait for the caller."""
        tools, has_run, is_held_up = await self._offered(turn), False, False
        for batch in batches(calls, tools):
            # Judged only now, since the calls before them may have changed what they would do.
            ready = [each for call in batch if (each := await self._admit(call, tools, turn))]
            if ready and not is_held_up:
                await self._run_together(ready, turn)
                has_run = True
            # Later batches are still asked about, but they must not overtake a call that waits.
            is_held_up = is_held_up or any(call in batch for call in turn.snapshot.open_calls)
        # Questions come one at a time, and only on a pass in which nothing ran, so that each is
        # about the world as it now is.
        return has_run or not turn.snapshot.pending or await self._ask_approver(turn)

    def require_tools_of_open_calls(self, turn: RunningTurn) -> None:
        """A tool that the model made up isn't missing: that call gets its usual error."""
        missing = {call.name for call in turn.transcript.open_calls} - self.tools.keys()
        if request := _answered_request(turn):
            missing &= {spec.name for spec in request.tools}
        if missing:
            raise ConfigError(
                f"The unfinished turn calls {', '.join(sorted(missing))}, which this agent lacks. "
                "Resume it with those tools, or send a new message to close the calls."
            )

    async def _offered(self, turn: RunningTurn) -> dict[str, Tool]:
        """The tools that the reply's request offered. That is on record, so a restart keeps it."""
        if request := _answered_request(turn):
            return {s.name: self.tools[s.name] for s in request.tools if s.name in self.tools}
        # An imported conversation has no requests.
        return {tool.name: tool for tool in await turn.offered(self.tools.values())}

    async def _admit(
        self, call: ToolCall, tools: Mapping[str, Tool], turn: RunningTurn
    ) -> Ready | None:
        state = turn.call_state(call.id)
        if state.result:
            await finish(call, self._clipped(state.result, turn), turn)
        elif not (state.awaits_result or call.id in turn.waiting_children):
            return await admit(call, tools, self._oversight.gate, turn)
        return None

    async def _ask_approver(self, turn: RunningTurn) -> bool:
        """Put one of this agent's own calls to the outermost approver. False if it can't be."""
        chain = (*turn.ancestors, Ancestor(turn, self._oversight))
        owner, oversight = next((a for a in chain if a.oversight.approver is not None), chain[-1])
        call = next((c for c in turn.snapshot.open_calls if turn.call_state(c.id).waiting), None)
        if oversight.approver is None or call is None:
            return False
        # An approver knows its session by the transcript, so it is given its own agent's.
        ctx = replace(owner.context_of(call), key=turn.call_state(call.id).key or "")
        async with turn.slots.question if turn.slots else nullcontext():
            approval = await ask(oversight.approver, turn.pending_call(call), ctx)
        turn.note_call(call.id, approval=approval)
        await turn.save()
        return True

    async def _run_together(self, admitted: list[Ready], turn: RunningTurn) -> None:
        if not turn.slots and any(isinstance(each.tool, SubAgent) for each in admitted):
            turn.slots = Slots(self._at_once)
        if turn.slots or len(admitted) > self._at_once:
            await self._run_as_slots_allow(admitted, turn)
        else:
            await together([self._run(each, turn) for each in await _start(admitted, turn)])

    async def _run_as_slots_allow(self, admitted: list[Ready], turn: RunningTurn) -> None:
        """A call starts only once it has its slot, so a crash leaves the rest safe to run."""
        own, stops = asyncio.Semaphore(self._at_once), list[Exception]()

        async def run(ready: Ready) -> None:
            in_tree = turn.slots.hold(ready.tool, len(turn.path)) if turn.slots else nullcontext()
            try:
                async with own, in_tree:
                    if not stops and await _start([ready], turn):
                        await self._run(ready, turn)
            except Exception as error:
                if error is turn.callers_error:
                    raise
                # Cancelling the siblings would waste their requests, and leave effects unknown.
                stops.append(error)

        await together([run(each) for each in admitted])
        if stops:
            raise stops[0]

    async def _run(self, ready: Ready, turn: RunningTurn) -> None:
        await turn.emit(ToolStarted(ready.call))
        if isinstance(ready.tool, SubAgent):
            await self._delegate(ready.call, ready.tool, ready.arguments["task"], turn)
        else:
            await self._execute(ready, turn)

    async def _delegate(self, call: ToolCall, to: SubAgent, task: str, turn: RunningTurn) -> None:
        with tool_span(call) as note:
            if not (ended := await to.run(call, task, turn, self._oversight)):
                turn.waiting_children.add(call.id)
                return
            note(result := self._clipped(ended, turn))
        await finish(call, result, turn)

    async def _execute(self, ready: Ready, turn: RunningTurn) -> None:
        call, tool, arguments = ready.call, ready.tool, ready.arguments
        with closing(CallEffects(call, turn.emit)) as effects:
            if tool.context_parameter:
                ctx = turn.context_of(call, effects)
                if tool.recalls and turn.recallable:
                    ctx = replace(ctx, transcript=await turn.recallable(turn))
                arguments = arguments | {tool.context_parameter: ctx}
            with tool_span(call) as note:
                hint = partial(self._hint, turn)
                try:
                    note(result := await execute(tool, call, arguments, self._limits, hint))
                except CallInterrupted as interruption:
                    await store_result(call, interruption.result, turn)
                    raise asyncio.CancelledError from None
            if effects.metadata and result.outcome == "ok":
                turn.update(metadata=turn.snapshot.metadata | effects.metadata)
            # The result is stored first, so that no slow or failing listener can lose it.
            finished = await store_result(call, result, turn)
            await effects.flush()
        await turn.emit(finished)

    def _clipped(self, result: Message, turn: RunningTurn) -> Message:
        return clipped(result, self._limits.result_chars, partial(self._hint, turn))

    def _hint(self, turn: RunningTurn, stored: str) -> str:
        # Nothing is awaited between this and the append, so no sibling can take the position.
        return recall_hint(recall_tool_among(self.tools.values()), len(turn.transcript), stored)


async def _start(admitted: list[Ready], turn: RunningTurn) -> list[Ready]:
    """Hand out the external calls, and give those that are to run here."""
    batch = [each for each in admitted if await still_as_approved(each, turn)]
    # The start is stored first: after a crash, "started" and "never ran" need different answers.
    for each in batch:
        if each.tool.external:
            turn.note_call(each.call.id, handed_out_at=now())
        elif not turn.call_state(each.call.id).started:
            turn.note_call(each.call.id, key=secrets.token_hex(16))
    await turn.save()
    for each in batch:
        if each.tool.external:
            await turn.emit(ResultRequested(turn.pending_call(each.call)))
    return [each for each in batch if not each.tool.external]


def _answered_request(turn: RunningTurn) -> Request | None:
    """The request that the newest reply answered. None can follow it while calls are open."""
    last = next((r for r in reversed(turn.snapshot.requests) if r.purpose == "turn"), None)
    return last if last and last.turn == turn.index else None
