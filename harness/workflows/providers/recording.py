"""Writes what another program does into an ordinary session, as it happens."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import Any

from harness.core.loop.call_results import close_turn
from harness.core.loop.output import Output
from harness.core.loop.running_turn import RunningTurn
from harness.core.messages import Message, Outcome, ToolCall
from harness.core.protocols import Session
from harness.core.records import digest, now
from harness.core.requests import Request, Setup
from harness.core.snapshot import Turn
from harness.core.usage import Usage

from .protocol import AgentResult, Attempt, Fingerprint

_AGAIN = "An earlier try at this was interrupted, so some of the work may be done already."


class Recording:
    """Records one start of a program as one turn with one request: its prompt and its usage."""

    def __init__(self, session: Session, attempt: Attempt) -> None:
        self._turn = RunningTurn(session.snapshot, checkpoint=session.checkpoint)
        self._attempt = attempt
        self._output = None if attempt.schema is None else Output(attempt.schema)
        self._waiting: list[Message] = []
        self._reasoning: list[str] = []

    @property
    def is_over(self) -> bool:
        return bool(self._turn.snapshot.turns) and self._turn.is_over

    async def begin(self, where: Fingerprint) -> str:
        """Stores the prompt, and returns the text to give the program."""
        turn, prompt = self._turn, self._attempt.prompt
        if turn.snapshot.turns:
            close_turn(turn, "interrupted")
            prompt = f"{prompt}\n\n{_AGAIN}"
        start, setup = len(turn.transcript), Setup(where.model or where.type, asdict(where))
        blobs, schema = turn.snapshot.blobs | setup.blobs(), None
        if self._output:
            blobs[schema := digest(self._output.schema)] = self._output.schema
        request = Request(setup, ((start, start + 1),), now(), turn.index + 1)
        turn.update(
            turns=(*turn.snapshot.turns, Turn(start, output_schema=schema)),
            requests=(*turn.snapshot.requests, request),
            blobs=blobs,
        )
        turn.append(Message.user(prompt))
        await turn.save()
        return prompt

    def thought(self, text: str) -> None:
        self._reasoning.append(text)

    async def said(self, text: str) -> None:
        if text.strip():
            await self._add(self._reply(text))

    async def called(self, id: str, name: str, arguments: Any) -> None:
        await self._add(self._reply("", ToolCall.of(id, name, arguments)))

    async def returned(self, id: str, text: str, outcome: Outcome) -> None:
        await self._add(Message("tool", text, tool_call_id=id, outcome=outcome))

    async def used(self, usage: Usage) -> None:
        """Stores the usage, which is the total since the program started."""
        self._amend_request(usage=usage)
        await self._turn.save()

    async def answered(self, text: str) -> None:
        turn = self._turn
        self._close_calls()
        last = turn.transcript[-1]
        if last.role != "assistant" or last.text != text:
            turn.append(self._reply(text))
        if not self._output or self._output.accepts(turn, retries=0):
            turn.end("answer")
        await self._close_request("ok")

    async def failed(self, error: str) -> None:
        self._close_calls()
        await self._close_request("error", error[:1000])

    def result(self) -> AgentResult:
        snapshot = self._turn.snapshot
        return AgentResult.of(self._output.delivered(snapshot) if self._output else snapshot)

    def _reply(self, text: str, *calls: ToolCall) -> Message:
        reasoning, self._reasoning = "\n".join(self._reasoning), []
        return Message("assistant", text, calls, reasoning=reasoning)

    async def _add(self, message: Message) -> None:
        self._waiting.append(message)
        self._append_what_fits()
        await self._turn.save()

    def _append_what_fits(self) -> None:
        """Appends waiting messages in a valid order, since a program talks while a call runs."""
        turn = self._turn
        while True:
            names = {call.id: call.name for call in turn.transcript.open_calls}
            fitting = (
                each
                for each in self._waiting
                if (each.tool_call_id in names if names else each.role == "assistant")
            )
            if (message := next(fitting, None)) is None:
                return
            self._waiting.remove(message)
            stored = turn.append(replace(message, name=names.get(message.tool_call_id or "")))
            for call in stored.tool_calls:
                # Marked as started, since after a kill its effect is unknown.
                turn.note_call(call.id, key=call.id)

    def _close_calls(self) -> None:
        while self._turn.transcript.open_calls:
            close_turn(self._turn, "interrupted")
            self._turn.amend(stop_reason=None)
            self._append_what_fits()

    async def _close_request(self, outcome: str, error: str = "") -> None:
        elapsed = now() - self._turn.snapshot.requests[-1].started_at
        self._amend_request(outcome=outcome, error=error, seconds=elapsed.total_seconds())
        await self._turn.save()

    def _amend_request(self, **fields: Any) -> None:
        *earlier, last = self._turn.snapshot.requests
        self._turn.update(requests=(*earlier, replace(last, **fields)))
