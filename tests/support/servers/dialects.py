"""Providers that speak chat completions with rules of their own."""

from itertools import pairwise

from tests.support.servers.chat_completions import ChatServer
from tests.support.servers.loopback import require
from tests.support.servers.script import Fail
from tests.support.servers.tool_schemas import check_as_gemini


def _allowing(*keys):
    return ChatServer.message_keys | {"assistant": ChatServer.message_keys["assistant"] | {*keys}}


class TemplateServer(ChatServer):
    """A chat template with one place for instructions: a system message at the start."""

    def check_order(self, messages):
        super().check_order(messages)
        roles = [message["role"] for message in messages]
        require("developer" not in roles, "no developer role")
        require("system" not in roles[1:], "a system message must be first")


class ReasoningFieldServer(TemplateServer):
    """Gives and takes reasoning as `reasoning`, as Ollama and vLLM do."""

    message_keys = _allowing("reasoning")
    reasoning_key = "reasoning"


class GroqServer(ReasoningFieldServer):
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
    message_keys = ChatServer.message_keys

    def check_part(self, part, role, where):
        is_thinking = role == "assistant" and part.get("type") == "thinking"
        for each in part["thinking"] if is_thinking else [part]:
            super().check_part(each, role, where)

    def check(self, request):
        super().check(request)
        require("stream_options" not in request, "stream_options: extra inputs are not permitted")
        for before, after in pairwise(message["role"] for message in request["messages"]):
            require(after != "user" or before not in ("tool", "user"), f"user after {before}")

    def stream(self, say, request):
        for each in super().stream(say, request | {"stream_options": {"include_usage": True}}):
            match each:
                case {"choices": [{"delta": {"reasoning": text}} as choice]}:
                    part = {"type": "thinking", "thinking": [{"type": "text", "text": text}]}
                    choice["delta"] = {"content": [part]}
            yield each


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

    def check_schema(self, name, schema):
        check_as_gemini(schema)


class OpenRouterServer(ChatServer):
    """Takes a cache mark on any part, and on no message."""

    message_keys = _allowing("reasoning", "reasoning_details")
    part_keys = ChatServer.part_keys | {"cache_control"}
    reasoning_key = "reasoning"


class LiteLLMProxyServer(TemplateServer):
    """Passes the parts of a result on as they are, and Claude refuses a mark on one of those."""

    message_keys = ChatServer.message_keys | {"tool": {"tool_call_id", "cache_control"}}
    part_keys = OpenRouterServer.part_keys

    def check_part(self, part, role, where):
        super().check_part(part, role, where)
        require(role != "tool" or "cache_control" not in part, "cache_control inside a result")
