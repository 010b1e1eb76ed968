"""OpenAI's chat-completions API, and the many servers that speak it."""

from __future__ import annotations

from typing import Any

from harness.core.model import Prompt
from harness.models.http.streamed_model import Assembly, StreamedModel

from .reasoning import reasoner_of
from .request import encode_request, origin_of
from .stream import ChatAssembly


class ChatCompletionsModel(StreamedModel):
    """A model behind the chat-completions API."""

    _sdk_name = "openai"

    @staticmethod
    def body_of(prompt: Prompt) -> bytes:
        return encode_request(prompt)

    def _prepare(self, prompt: Prompt) -> tuple[str, bytes, Assembly]:
        origin, names = origin_of(prompt.settings), [tool.name for tool in prompt.tools]
        assembly = ChatAssembly(origin, names, reasoner_of(origin, prompt.settings))
        return f"{self.connection.base_url}/chat/completions", encode_request(prompt), assembly

    async def served_models(self) -> list[str]:
        """The names that the server lists, or none if it answers with something else."""
        options = self._request_options() | {"timeout": 10}
        try:
            async with self._new_client() as client:
                with self._sending():
                    listing = await client.get("/models", cast_to=object, options=options)
        except ValueError:  # It claimed to be JSON.
            return []
        match listing:
            case {"data": [*models]} | [*models]:
                return [
                    str(each["id"]) for each in models if isinstance(each, dict) and "id" in each
                ]
        return []

    def _request_options(self) -> dict[str, Any]:
        return super()._request_options() | {"security": {"bearer_auth": True}}

    def _key_headers(self) -> dict[str, Any]:
        key = self.connection.api_key
        return {"Authorization": f"Bearer {key}" if key else self._sdk.omit}

    def _new_client(self) -> Any:
        return self._sdk.AsyncOpenAI(base_url=self.connection.base_url, **self._client_options())
