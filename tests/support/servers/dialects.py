"""Providers that speak chat completions with rules of their own."""

from itertools import pairwise

from tests.support.servers.chat_completions import ChatServer
from tests.support.servers.loopback import require
from tests.support.servers.script import Fail


def _allowing(*keys):
    return ChatServer.message_keys | {"assistant": ChatServer.message_keys["assistant"] | {*keys}}


class TemplateServer(ChatServer):
    """A chat template with one place for instructions: a system message at the start."""

    def check_order(self, messages):
        super().check_order(messages)
        roles = [message["role"] for message in messages]
        require("developer" not in roles, "no developer role")
        require("system" not in roles[1:], "a system message must be first")


class GroqServer(TemplateServer):
    tokens_a_minute = None

    def objection(self, request, headers):
        limit, size = self.tokens_a_minute, self.prompt_tokens(request)
        if limit and size > limit:
            words = f"Request too large on tokens per minute (TPM): Limit {limit}, Requested {size}"
            return Fail(413, self.error_body(413, words, "rate_limit_exceeded"))
        return super().objection(request, headers)

    def check_message(self, message, where):
        super().check_message(message, where)
        require("name" not in message, f"{where}.name is not supported")


class MistralServer(GroqServer):
    call_id_pattern = r"[a-zA-Z0-9]{9}"

    def check(self, request):
        super().check(request)
        require("stream_options" not in request, "stream_options: extra inputs are not permitted")
        for before, after in pairwise(message["role"] for message in request["messages"]):
            require(after != "user" or before not in ("tool", "user"), f"user after {before}")

    def stream(self, say, request):
        return super().stream(say, request | {"stream_options": {"include_usage": True}})


class DeepSeekServer(TemplateServer):
    """In thinking mode."""

    message_keys = _allowing("reasoning_content")

    def check_message(self, message, where):
        super().check_message(message, where)
        if "tool_calls" in message:
            require("reasoning_content" in message, f"{where} is missing reasoning_content")


class GeminiServer(TemplateServer):
    message_keys = _allowing("extra_content")
    reasoning_key = "reasoning"

    def check_message(self, message, where):
        super().check_message(message, where)
        for call in message.get("tool_calls", ())[:1]:
            google = call.get("extra_content", {}).get("google", {})
            require(google.get("thought_signature"), f"{where} is missing a thought_signature")


class OpenRouterServer(ChatServer):
    message_keys = _allowing("reasoning_details")
    reasoning_key = "reasoning"
