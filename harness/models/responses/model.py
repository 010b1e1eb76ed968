"""The model that sends each request to chat completions or to the Responses API."""

from __future__ import annotations

from harness.core.model import Prompt
from harness.models.chat.model import ChatCompletionsModel
from harness.models.http.streamed_model import Assembly

from .request import encode_request, origin_of
from .routing import goes_to_responses
from .stream import ResponsesAssembly


class OpenAIStyleModel(ChatCompletionsModel):
    """A model behind chat completions or the Responses API, which share a client and errors."""

    @staticmethod
    def body_of(prompt: Prompt) -> bytes:
        if goes_to_responses(prompt.settings):
            return encode_request(prompt)
        return ChatCompletionsModel.body_of(prompt)

    def _prepare(self, prompt: Prompt) -> tuple[str, bytes, Assembly]:
        if not goes_to_responses(prompt.settings):
            return super()._prepare(prompt)
        assembly = ResponsesAssembly(origin_of(prompt.settings))
        return f"{self.connection.base_url}/responses", encode_request(prompt), assembly
