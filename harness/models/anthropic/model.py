"""Anthropic's Messages API, and the servers that speak it."""

from __future__ import annotations

from dataclasses import replace
from importlib.util import find_spec
from typing import Any, Unpack

from harness.core.errors import missing_extra
from harness.core.model import Prompt
from harness.models.connection import Connection
from harness.models.http.streamed_model import Assembly, StreamedModel
from harness.models.remote import ModelOptions

from .request import encode_request, origin_of
from .stream import AnthropicAssembly
from .thinking import thinking_fields


class AnthropicModel(StreamedModel):
    """A model behind Anthropic's Messages API."""

    _sdk_name = "anthropic"

    def __init__(self, connection: Connection, **options: Unpack[ModelOptions]) -> None:
        if find_spec("anthropic") is None:
            raise missing_extra("anthropic", connection.name)
        super().__init__(connection, **options)
        # Anthropic's base URLs are written both with and without the version.
        self._root = connection.base_url.removesuffix("/messages").removesuffix("/v1")
        self.settings.setdefault("max_output_tokens", self._default_limit())
        thinking_fields(self.settings)  # A setting that can't work fails now, not in a turn.

    def _default_limit(self) -> int:
        """The API demands an output limit, and refuses one above the model's own."""
        model = self.connection.model
        limit = 32_000 if "claude" in model and "claude-3" not in model else 4096
        return min(limit, int(self.context_window) // 4 or 1) if self.context_window else limit

    @staticmethod
    def body_of(prompt: Prompt) -> bytes:
        return encode_request(prompt)[0]

    def _prepare(self, prompt: Prompt) -> tuple[str, bytes, Assembly]:
        if prompt.settings.get("max_output_tokens") is None:  # A middleware took it out.
            limit = {"max_output_tokens": self._default_limit()}
            prompt = replace(prompt, settings={**prompt.settings, **limit})
        body, prefix = encode_request(prompt)
        assembly = AnthropicAssembly(origin_of(prompt.settings), prefix)
        return f"{self._root}/v1/messages", body, assembly

    def _key_headers(self) -> dict[str, Any]:
        if key := self.connection.api_key:
            return {"X-Api-Key": key}
        return {"Authorization": self._sdk.omit, "X-Api-Key": self._sdk.omit}

    def _new_client(self) -> Any:
        return self._sdk.AsyncAnthropic(
            base_url=self._root,
            open_telemetry=False,  # The request has a span of ours.
            **self._client_options(),
        )
