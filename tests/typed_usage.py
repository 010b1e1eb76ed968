"""What a user's type checker must infer. `.ci/run` has mypy and basedpyright read this file."""

from typing import assert_type

from pydantic import BaseModel

from harness import CheckContext, Context, ContextMiddleware, Host, Message, Runner, RunSnapshot
from harness.events import Event, ToolCallDelta


async def streams_narrow_by_type(runner: Runner, host: Host) -> None:
    async for event in runner.stream_turn(RunSnapshot(), "Hi"):
        if event.type == "text_delta":
            assert_type(event.text, str)
        elif event.type == "turn_finished":
            assert_type(event.snapshot, RunSnapshot)
    for event in host.stream_resume_sync("s"):
        if event.type == "tool_call_delta":
            assert_type(event, ToolCallDelta)


def listeners_narrow_too_or_take_any_event(runner: Runner) -> None:
    def log(event: Event) -> None:
        print(event.type)

    runner.resume_sync(RunSnapshot(), on_event=log)
    runner.resume_sync(RunSnapshot(), on_event=lambda e: e.type == "notice" and print(e.code))


class Counter(ContextMiddleware):
    class State(BaseModel):
        requests: int = 0

    def context(self, messages: list[Message], ctx: Context[State]) -> list[Message]:
        assert_type(ctx.state.requests, int)
        return messages


def checks_know_their_deps(message: Message, ctx: CheckContext[int]) -> None:
    assert_type(ctx.deps, int)
