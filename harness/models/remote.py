"""What models behind an HTTP API share: a connection, settings and prices."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import replace
from typing import Any, TypedDict, Unpack

from harness.core.errors import ConfigError
from harness.core.events import Emit
from harness.core.model import Model, Prompt, Reply
from harness.core.records import plain
from harness.core.usage import Usage, with_cost

from .connection import Connection
from .http.cut_prompts import CutPromptCheck
from .prices import priced
from .providers import known_window
from .quirks import quirks_of
from .request_settings import check_settings, settings_for


class ModelOptions(TypedDict, total=False):
    """The settings of a model that `model_named` takes. One that is None is left unset."""

    temperature: float | None
    max_output_tokens: int | None
    reasoning_effort: str | None
    limit_field: str | None
    """What the server calls the output limit, if not what its provider does."""
    extra: dict[str, Any] | None
    """More fields for each request. They are stored with it, so put no secret here."""
    timeout: float | None
    """Seconds of silence after which a request fails. Keep-alives don't count."""
    context_window: int | None


class RemoteModel(Model):
    """A built-in model, which is reached over HTTP. A subclass speaks one API."""

    def __init__(self, connection: Connection, **options: Unpack[ModelOptions]) -> None:
        if unknown := options.keys() - ModelOptions.__annotations__.keys():
            raise ConfigError(f"Unknown setting {min(unknown)}. Pass request fields in extra=.")
        for name in ("max_output_tokens", "timeout", "context_window"):
            value = options.get(name)
            if value is not None and not (isinstance(value, int | float) and value > 0):
                raise ConfigError(f"{name} must be a number above 0, not {value!r:.40}.")
        self.connection = connection
        self.name = connection.name
        self.timeout = options.pop("timeout", None) or 600
        self._given_window = options.pop("context_window", None)
        self.context_window = self._given_window or known_window(connection.model)
        self.settings: dict[str, Any] = {
            "provider": connection.provider.name,
            "endpoint": connection.endpoint,
            "model": connection.model,
            **plain({name: value for name, value in options.items() if value is not None}),
        }
        self.supports_images = quirks_of(self.settings).images
        self.supports_files = self.supports_images  # A PDF's pages are read as pictures too.
        check_settings(self.settings)
        self._cut_check = CutPromptCheck(connection, quirks_of(self.settings).may_cut_prompts)

    async def learn_window(self) -> None:
        if window := await self._cut_check.window(load_within=self.timeout):
            self.context_window = min(window, self._given_window or window)

    async def reply(self, prompt: Prompt, emit: Emit) -> Reply:
        settings = settings_for(self.settings, prompt.settings)
        check_settings(settings)
        if settings is prompt.settings:
            return await self._checked_request(prompt, emit)
        reply = await self._checked_request(replace(prompt, settings=settings), emit)
        # The model that delegated to this one doesn't know its prices.
        return replace(reply, usage=reply.usage and with_cost(reply.usage, self))

    async def _checked_request(self, prompt: Prompt, emit: Emit) -> Reply:
        reply = await self._request(prompt, emit)
        if reply.usage:
            await self._cut_check.require_whole(prompt, reply.usage)
        return reply

    @staticmethod
    @abstractmethod
    def body_of(prompt: Prompt) -> bytes:
        """The body that is sent for a prompt. It depends on nothing else, so a record gives it."""

    @abstractmethod
    async def _request(self, prompt: Prompt, emit: Emit) -> Reply:
        """Send a prompt whose settings are this model's."""

    def priced(self, usage: Usage) -> Usage:
        return priced(usage, self.settings)
