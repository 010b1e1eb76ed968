"""Two agents share a conversation, and pass it to each other. Whose turn it is lasts a restart.

HARNESS_MODEL=gpt-4.1 python handoff.py "I was charged twice for order 7"
"""

import os
import sys
from typing import Literal

from harness import Context, ContextMiddleware, FileStore, Host, Message, Runner, ToolContext, tool


@tool
def transfer(to: Literal["reception", "billing"], ctx: ToolContext[None]) -> str:
    """Pass the conversation to a colleague."""
    ctx.update_metadata(agent=to)
    return f"You are now {to}."


@tool
def refund(order: int) -> str:
    """Refund an order."""
    return f"Order {order} is refunded."


INSTRUCTIONS = {
    "reception": "Greet the customer. Transfer questions about money to billing.",
    "billing": "Settle questions about money. Transfer any other to reception.",
}
TOOLS = {"reception": [transfer], "billing": [transfer, refund]}


def agent(ctx: Context) -> str:
    return str(ctx.metadata.get("agent", "reception"))


class OwnTools(ContextMiddleware):
    """Offers the tools of the agent that has the conversation."""

    def context(self, messages: list[Message], ctx: Context) -> list[Message]:
        ctx.request.tools = TOOLS[agent(ctx)]
        return messages


runner = Runner(
    os.environ.get("HARNESS_MODEL"),
    instructions=lambda ctx: INSTRUCTIONS[agent(ctx)],
    tools=[transfer, refund],
    middleware=[OwnTools()],
)

if __name__ == "__main__":
    print(Host(runner, FileStore(".sessions")).send_sync("support", sys.argv[1]).text)
