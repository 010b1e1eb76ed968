"""A help desk whose model must look in the handbook before it answers.

export HARNESS_MODEL=gpt-4.1
python forced_first_tool.py "Can I send back a lamp?"
"""

import os
import sys
from typing import Literal

from harness import Context, ContextMiddleware, Message, Runner, RunSnapshot

HANDBOOK = {"returns": "Anything, within 30 days.", "shipping": "Free for orders over 50 euros."}


def look_up(topic: Literal["returns", "shipping"]) -> str:
    """Read what the handbook says about a topic."""
    return HANDBOOK[topic]


class LookUpFirst(ContextMiddleware):
    def context(self, messages: list[Message], ctx: Context) -> list[Message]:
        # Only until the turn has a result, or the model could never answer.
        if not any(each.role == "tool" for each in ctx.transcript[ctx.request_start :]):
            ctx.request.settings["tool_choice"] = "look_up"
        return messages


def main(question: str) -> None:
    model = os.environ.get("HARNESS_MODEL")
    with Runner(model, tools=[look_up], middleware=[LookUpFirst()]) as runner:
        print(runner.run_turn_sync(RunSnapshot(), question).text)


if __name__ == "__main__":
    main(sys.argv[1])
