"""A line that starts with "!": the user's own shell command."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .controller import Chat


async def run_shell_command(chat: Chat, line: str) -> None:
    """The model gets the output with the next message, unless the line starts with "!!"."""
    from harness.safety import masked
    from harness.tools import run_command

    command, conversation = line.lstrip("!").strip(), chat.conversation
    with chat.front.running(command) as on_output:
        report = await run_command(command, conversation.settings.folder, on_output)
    chat.front.show(report)
    if not line.startswith("!!"):
        conversation.attach_text("the user's terminal", f"$ {masked(command)}\n{report}")
        chat.front.note("The model gets this with your next message.")
