"""OpenAI's streamed chat completions, as strict as the strictest providers that speak it."""

import json
import math
import re

from tests.support.servers.loopback import LoopbackServer, event, json_object, require
from tests.support.servers.pdf_parts import check_pdf_part
from tests.support.servers.script import Fail, fragments
from tests.support.servers.tool_schemas import check_as_openai

HOSTED_TOOL = {"type": "web_search"}


class ChatServer(LoopbackServer):
    """For another provider's variant, override an attribute below or extend a `check_` method."""

    path = "/v1/chat/completions"
    end_marker = event("[DONE]")
    call_id_pattern = r".{1,40}"
    tool_name_pattern = r"[a-zA-Z0-9_-]{1,64}"
    reasoning_key = "reasoning_content"
    message_keys = {  # noqa: RUF012
        "system": {"name"},
        "developer": {"name"},
        "user": {"name"},
        "assistant": {"name", "refusal", "tool_calls"},
        "tool": {"tool_call_id"},
    }
    """Each role, with the keys it may have besides `role` and `content`."""
    part_keys = frozenset({"type", "text", "image_url", "file"})

    def check(self, request):
        require(_is_text(request.get("model")), "model must be a non-empty string")
        require(request.get("stream") is True, "this server only streams")
        messages = _objects(request.get("messages"), "messages")
        for index, message in enumerate(messages):
            self.check_message(message, f"messages[{index}]")
        self.check_order(messages)
        self.check_tools(request)

    def check_message(self, message, where):
        role, content = message.get("role"), message.get("content")
        require(_is_text(role) and role in self.message_keys, f"{where} has unknown role {role!r}")
        unknown = message.keys() - {"role", "content"} - self.message_keys[role]
        require(not unknown, f"{where} has unknown keys {sorted(unknown)}")
        if "tool_calls" in message:
            for call in _objects(message["tool_calls"], f"{where}.tool_calls"):
                self.check_call(call, where)
            if content in (None, ""):
                return
        require(content, f"{where} ({role}) has no content")
        if not isinstance(content, str):
            for part in _objects(content, f"{where}.content"):
                self.check_part(part, role, where)

    def check_part(self, part, role, where):
        unknown = part.keys() - self.part_keys
        require(not unknown, f"{where} has a part with unknown keys {sorted(unknown)}")
        if part.get("type") == "text":
            require(_is_text(part.get("text")), f"{where} has an empty text part")
            return
        if part.get("type") == "file":
            require(role == "user", f"{where} has a file, which only a user message may")
            check_pdf_part(part.get("file"))
            return
        require(part.get("type") == "image_url", f"{where} has a part of unknown type")
        require(role == "user", f"{where} has an image, which only a user message may")
        image = part.get("image_url")
        require(isinstance(image, dict) and image.get("url"), f"{where} has an image with no url")

    def check_call(self, call, where):
        call_id = call.get("id")
        require(_matches(self.call_id_pattern, call_id), f"{where} has bad call id {call_id!r}")
        arguments = self.check_function(call, where).get("arguments")
        require(isinstance(arguments, str), f"{where} arguments must be a string")
        json_object(arguments, f"{where} arguments")

    def check_function(self, holder, where):
        """Check and return the named function that calls and tools both hold."""
        function = holder.get("function")
        require(holder.get("type") == "function", f"{where} needs the type 'function'")
        require(isinstance(function, dict), f"{where} needs a function object")
        name = function.get("name")
        require(_matches(self.tool_name_pattern, name), f"{where} has bad tool name {name!r}")
        return function

    def check_order(self, messages):
        seen, unanswered = set(), []
        for index, message in enumerate(messages):
            if message["role"] == "tool":
                call_id = message.get("tool_call_id")
                require(call_id in unanswered, f"messages[{index}] is a result without its call")
                unanswered.remove(call_id)
                continue
            require(not unanswered, f"calls have no result: {unanswered}")
            for call in message.get("tool_calls", ()):
                require(call["id"] not in seen, f"duplicate call id {call['id']!r}")
                seen.add(call["id"])
                unanswered.append(call["id"])
        require(not unanswered, f"calls have no result: {unanswered}")
        require(any(message["role"] == "user" for message in messages), "no user message")
        require(messages[-1]["role"] != "assistant", "the last message is from the assistant")

    def check_tools(self, request):
        if "tools" not in request:
            for key in ("tool_choice", "parallel_tool_calls"):
                require(key not in request, f"{key} without tools")
            return
        tools = _objects(request["tools"], "tools")
        functions = [tool for tool in tools if tool != HOSTED_TOOL]
        names = [self.check_function(tool, "a tool")["name"] for tool in functions]
        for tool in functions:
            self.check_schema(tool["function"]["name"], tool["function"].get("parameters"))
        self.check_reasoning_with_tools(request)
        require(len(set(names)) == len(names), f"duplicate tool name in {names}")
        check_tool_choice(request, [{"type": "function", "function": {"name": n}} for n in names])

    def check_schema(self, name, schema):
        if schema is not None:
            check_as_openai(name, schema)

    def check_reasoning_with_tools(self, request):
        if version := re.match(r"gpt-(\d(?:\.\d)?)\b", model := request["model"]):
            effort = request.get("reasoning_effort", "none" if version[1] < "5.6" else "medium")
            require(
                version[1] < "5.4" or effort == "none",
                f"Function tools with reasoning_effort are not supported for {model} in /v1/chat/"
                "completions. To use function tools, use /v1/responses or set reasoning_effort "
                "to 'none'.",
            )

    def objection(self, request, headers):
        key = headers.get("Authorization", "").removeprefix("Bearer ")
        if self.api_key is not None and key != self.api_key:
            message = (
                f"Incorrect API key provided: {key[:3]}***{key[-4:]}. "
                "You can find your API key at https://platform.openai.com/account/api-keys."
            )
            return Fail(401, self.error_body(401, message, "invalid_api_key"))
        if self.models is not None and (model := request["model"]) not in self.models:
            message = f"The model `{model}` does not exist or you do not have access to it."
            return Fail(404, self.error_body(404, message, "model_not_found"))
        if self.window is not None and (tokens := self.prompt_tokens(request)) > self.window:
            message = (
                f"This model's maximum context length is {self.window} tokens. However, your "
                f"messages resulted in {tokens} tokens. Please reduce the length of the messages."
            )
            return Fail(400, self.error_body(400, message, "context_length_exceeded", "messages"))
        return None

    def error_body(self, status, message, code=None, param=None):
        kind = "server_error" if status >= 500 else "invalid_request_error"
        return {"error": {"message": message, "type": kind, "param": param, "code": code}}

    def last_user_text(self, request):
        return next(_text(m) for m in reversed(request["messages"]) if m["role"] == "user")

    def prompt_tokens(self, request):
        """The size of the text, the calls' names and arguments, and the tools' JSON."""
        texts = [json.dumps(tool) for tool in request.get("tools", ())]
        for message in request["messages"]:
            texts.append(_text(message))
            for call in message.get("tool_calls", ()):
                texts += call["function"]["name"], call["function"]["arguments"]
        return _tokens(texts)

    def stream(self, say, request):
        envelope = {
            "id": "chatcmpl-loopback",
            "object": "chat.completion.chunk",
            "created": 1_700_000_000,
            "model": request["model"],
        }

        def whole_chunk(finish=None, **delta):
            return envelope | chunk(finish, **delta)

        yield whole_chunk(role="assistant", content="")
        yield from (
            whole_chunk(**{self.reasoning_key: piece}) for piece in fragments(say.reasoning)
        )
        text = [whole_chunk(content=piece) for piece in fragments(say.text)]
        yield from text[:1]
        if say.hold:
            yield say.hold
        yield from text[1:]
        for index, call in enumerate(say.calls):
            for delta in self.call_deltas(call):
                yield whole_chunk(tool_calls=[{"index": index, **delta}])
        yield whole_chunk(finish=say.finish or ("tool_calls" if say.calls else "stop"))
        if self.usage and (request.get("stream_options") or {}).get("include_usage"):
            yield {**envelope, "choices": [], "usage": self.usage_of(say, request)}

    def call_deltas(self, call):
        call_id, name, arguments = call.rendered()
        yield {"id": call_id, "type": "function", "function": {"name": name, "arguments": ""}}
        yield from ({"function": {"arguments": piece}} for piece in fragments(arguments))

    def usage_of(self, say, request):
        calls = [text for call in say.calls for text in call.rendered()[1:]]
        usage = {
            "prompt_tokens": self.prompt_tokens(request),
            "completion_tokens": _tokens([say.reasoning, say.text, *calls]),
            **(say.usage or {}),
        }
        return {"total_tokens": usage["prompt_tokens"] + usage["completion_tokens"], **usage}


def chunk(finish=None, **delta):
    """One chunk of a hand-written stream."""
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def check_tool_choice(request, named):
    """`named` holds the choice that forces each of the request's tools."""
    choice = request.get("tool_choice", "auto")
    require(choice in ["auto", "none", "required", *named], f"invalid tool_choice {choice!r}")


def _objects(value, what):
    is_objects = isinstance(value, list) and all(isinstance(item, dict) for item in value)
    require(is_objects and value, f"{what} must be a non-empty list of objects")
    return value


def _is_text(value):
    return isinstance(value, str) and value != ""


def _matches(pattern, value):
    return isinstance(value, str) and re.fullmatch(pattern, value)


def _text(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)


def _tokens(texts):
    return math.ceil(sum(map(len, texts)) / 4)
