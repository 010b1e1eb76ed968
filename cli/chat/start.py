"""From the command's options to a running chat."""

import asyncio
import os
from typing import Any

from harness import ConfigError, config

from ..conversation import Conversation, open_conversation
from ..exits import Exit
from ..options import open_store, settings_from
from .controller import Chat
from .front import Front


def start_chat(options: dict[str, Any], prompt: str = "") -> Exit:
    """Chat in one session, and then in each that /sessions chooses."""
    if options["tui"] and not (os.isatty(0) and os.isatty(1)):
        raise ConfigError("--tui needs a terminal for input and output. Leave it out here.")
    for name, is_on in config.load_config().table("chat").items():
        options = options | {name: options[name] or (is_on and os.isatty(0) and os.isatty(1))}
    if options["resume"]:
        if (picked := _picked(options)) is None:
            return Exit.DONE
        options = options | {"session": picked}
    while True:
        with open_conversation(options) as conversation:
            # Before the event loop starts, so that Ctrl-C can break into a download.
            conversation.settle_model(embedded=True)
            front = _front(conversation, options["tui"], prompt)
            front.shows_reasoning = options["show_reasoning"]
            chat = Chat(conversation, front)
            code = asyncio.run(chat.run())
        if chat.next_session is None:
            return code
        # The next session keeps its own instructions.
        own = {"session": chat.next_session, "latest": False, "system": None}
        options, prompt = options | own | {"show_reasoning": front.shows_reasoning}, ""


def _picked(options: dict[str, Any]) -> str | None:
    if options["latest"] or options["session"] is not None:
        raise ConfigError("--resume, --session and --continue exclude each other. Pass only one.")
    if not os.isatty(0):
        raise ConfigError("--resume needs a terminal. Use --continue or --session ID here.")
    from .picker import pick_session

    store = open_store(options["session_dir"])
    return asyncio.run(pick_session(store, settings_from(options).folder))


def _front(conversation: Conversation, full_screen: bool, prompt: str) -> Front:
    if os.isatty(0):
        from .terminal_front import TerminalFront

        return TerminalFront(conversation, full_screen, prompt)
    from .piped_front import PipedFront

    return PipedFront()
