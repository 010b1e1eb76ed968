"""Detects from a reply's usage that the server silently cut the prompt."""

from __future__ import annotations

from harness.core.errors import ContextOverflowError
from harness.core.model import Prompt
from harness.core.usage import Usage
from harness.models.connection import Connection

from . import ollama
from .prompt_size import fewest_in_tools, fewest_tokens

_SMALLEST_WINDOW = 1000
_REMEDY = (
    "Raise the server's context length, or set --context-window (context_window= in Python) to it."
)


class CutPromptCheck:
    """Compares the tokens that one server says it read with what it was sent."""

    def __init__(self, connection: Connection, may_cut_prompts: bool) -> None:
        self._connection = connection
        self._may_cut_prompts = may_cut_prompts and not ollama.is_in_cloud(connection)
        self._is_ollama = ollama.is_at_ollama(connection)
        self._may_be_ollama = bool(connection.base_url)

    async def window(self, load_within: float | None = None) -> int | None:
        """Ollama's window. It is asked each time, since a restart is what makes it larger."""
        if not self._is_ollama:
            return None
        return await ollama.window_of(self._connection, load_within=load_within)

    async def require_whole(self, prompt: Prompt, usage: Usage) -> None:
        """Raise ContextOverflowError if the server answered only a part of the prompt."""
        read, window = usage.input_tokens, None
        if self._is_ollama:
            was_cut = _ollama_cut(prompt, read, window := await self.window())
        elif not (self._may_cut_prompts and _read_far_less(prompt, usage)):
            return
        elif window := await self._window_if_ollama():
            was_cut = _ollama_cut(prompt, read, window)
        else:  # Some gateways just count badly. A server that cuts reads about a power of two.
            was_cut = read > 0.85 * 2 ** (read - 8).bit_length()
        if was_cut:
            to = f"its window of {window:,}" if window else f"{read:,}"
            remedy = ollama.REMEDY if self._is_ollama else _REMEDY
            raise ContextOverflowError(
                f"{self._connection.name} at {self._connection.endpoint} cut the prompt to {to} "
                f"tokens, so its reply was dropped. {remedy}",
                window=window or read,
            )

    async def _window_if_ollama(self) -> int | None:
        """Ask once whether a server at some other address is Ollama."""
        window = await ollama.window_of(self._connection) if self._may_be_ollama else None
        self._is_ollama, self._may_be_ollama = bool(window), False
        return window


def _ollama_cut(prompt: Prompt, read: int, window: int | None) -> bool:
    """Whether Ollama cut the prompt. It drops old messages, and halves an oversized last one."""
    least = fewest_tokens(prompt)
    if window is None:
        return _SMALLEST_WINDOW < read < 0.8 * least
    # Some templates leave the tools out of some requests, so they are not held against the count.
    with_tools = least + fewest_in_tools(prompt)
    return least > window or (2 * with_tools > window and read < 0.9 * least)


def _read_far_less(prompt: Prompt, usage: Usage) -> bool:
    read = usage.input_tokens + usage.cached_tokens  # Some servers count the two apart.
    if usage.input_tokens <= _SMALLEST_WINDOW:
        return False
    # Most requests are spared the slower count.
    characters = sum([len(message.text) for message in prompt.messages])
    return read < characters / 6 and read < 0.6 * fewest_tokens(prompt)
