"""Slash commands. A new one is a function under `@command`, in a module that is imported here."""

from . import changes, context, general, model, permissions, sessions, summaries, usage, viewing  # noqa: F401
from .registry import COMMANDS, is_command, run_command

__all__ = ["COMMANDS", "is_command", "run_command"]
