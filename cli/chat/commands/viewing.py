"""Commands that show something, and leave the session as it is."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from harness import ConfigError

from ...terminal import one_line
from .registry import command

if TYPE_CHECKING:
    from ...chat.controller import Chat


@command("/history", "Show the whole conversation, with its turns' numbers.")
async def history(chat: Chat, _: str) -> None:
    snapshot = chat.conversation.snapshot
    if not snapshot.transcript:
        chat.front.show("There are no messages yet.")
    chat.front.replay(snapshot.transcript[: snapshot.turns[0].start if snapshot.turns else None])
    for turn in range(len(snapshot.turns)):
        chat.front.show(f"── turn {turn}")
        chat.front.replay(snapshot.messages_of(turn))


@command("/tools", "List the tools that the model can call.")
async def tools(chat: Chat, _: str) -> None:
    host = chat.conversation.host
    if not host.model_takes_tools:
        chat.front.show("This model can't call tools.")
    elif offered := host.tools_on_offer(chat.conversation.snapshot):
        for tool in offered:
            chat.front.show(f"{tool.name}  {one_line(tool.spec.description)}")
    else:
        chat.front.show("No tools are on.")


@command("/expand [N]", "Show all of the last tool result, or of message N.")
async def expand(chat: Chat, number: str) -> None:
    transcript = chat.conversation.snapshot.transcript
    if not number:
        if not (message := next((x for x in reversed(transcript) if x.role == "tool"), None)):
            raise ConfigError("No tool has given a result yet.")
    elif re.fullmatch(r"[0-9]{1,9}", number) and int(number) < len(transcript):
        message = transcript[int(number)]
    else:
        raise ConfigError("/expand takes the number that stands beside a cut result, or nothing.")
    calls = (call for x in reversed(transcript[: message.position]) for call in x.tool_calls)
    chat.front.expand(message, next((x for x in calls if x.id == message.tool_call_id), None))


@command("/reasoning", "Show the model's reasoning, or hide it again.")
async def reasoning(chat: Chat, _: str) -> None:
    front, snapshot = chat.front, chat.conversation.snapshot
    front.shows_reasoning = not front.shows_reasoning
    front.note(f"Reasoning is {'shown' if front.shows_reasoning else 'hidden'} from now on.")
    if front.shows_reasoning and snapshot.turns:
        for message in snapshot.messages_of(-1):
            if message.reasoning:
                front.note(message.reasoning.strip())
