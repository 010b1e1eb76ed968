"""The `ask_user` tool: the turn is stored as waiting, and the user's answer is the result."""

from __future__ import annotations

from harness.core.messages import ASK_USER
from harness.core.tools import Verdict, tool


@tool(name=ASK_USER, external=True, read_only=True, guard=lambda call, ctx: Verdict("allow"))
def ask_user(question: str, choices: list[str] | None = None) -> None:
    """Ask the user something that only they can tell you, and wait for the answer.

    Args:
        question: One question, which makes sense on its own.
        choices: A few likely answers to pick from. The user may still give another.
    """
