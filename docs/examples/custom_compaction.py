"""A middleware that has the model fold earlier turns into notes. It reads a message a line.

export HARNESS_MODEL=gpt-4.1
python custom_compaction.py
"""

import os
import sys

from pydantic import BaseModel

from harness import Context, ContextMiddleware, FileStore, Message, Runner, SummaryError
from harness.events import Compacted
from harness.middleware import leading_instructions

TAKE_NOTES = Message.user("Write short notes of every fact and decision so far.")


class Notes(ContextMiddleware):
    id = "notes"

    class State(BaseModel):
        notes: str = ""
        through: int = 0  # The notes stand for the messages before this position.

    def __init__(self, max_tokens: int) -> None:
        self.max_tokens = max_tokens

    async def context(self, messages: list[Message], ctx: Context[State]) -> list[Message]:
        instructions = leading_instructions(messages)
        rest = messages[len(instructions) :]
        before = ctx.count_tokens(self.view(rest, ctx.state))
        if before > min(self.max_tokens, ctx.budget) or ctx.reason == "manual":
            # A cut at the start of a turn never parts a tool call from its result.
            old = [m for m in rest if m.position in range(ctx.state.through, ctx.request_start)]
            if old:
                reply = await ctx.complete([*self.view(old, ctx.state), TAKE_NOTES])
                if not reply.text.strip():  # A cut or filtered reply has raised already.
                    raise SummaryError("The model wrote no notes. Resume the turn to try again.")
                ctx.state.notes, ctx.state.through = reply.text, ctx.request_start
                after = ctx.count_tokens(self.view(rest, ctx.state))
                ctx.emit(Compacted(self.id, ctx.state.through, before, after))
        return [*instructions, *self.view(rest, ctx.state)]

    def view(self, messages: list[Message], state: State) -> list[Message]:
        """The notes, and the messages that they don't stand for."""
        notes = [Message.user(f"Notes so far:\n{state.notes}")] if state.notes else []
        return notes + [m for m in messages if m.position not in range(state.through)]


def main() -> None:
    with (
        Runner(os.environ.get("HARNESS_MODEL"), middleware=[Notes(max_tokens=500)]) as runner,
        FileStore(".sessions").open("notes") as session,
    ):
        for line in filter(None, map(str.strip, sys.stdin)):
            print(runner.run_turn_sync(session.snapshot, line, checkpoint=session.checkpoint).text)


if __name__ == "__main__":
    main()
