"""Anthropic's streamed Messages API, with signed thinking that is bound to its conversation."""

import hashlib
import json
import math
import re

from tests.support.servers.loopback import LoopbackServer, require
from tests.support.servers.pdf_parts import check_pdf
from tests.support.servers.script import Fail, fragments
from tests.support.servers.tool_schemas import check_as_anthropic

FIELDS = {"model", "messages", "max_tokens", "stream", "system", "tools", "tool_choice"}
FIELDS |= {"temperature", "top_p", "thinking", "output_config", "metadata", "cache_control"}
# Each kind of block, with the keys that it needs.
BLOCKS = {
    "text": {"text"},
    "image": {"source"},
    "document": {"source", "title"},
    "tool_use": {"id", "name", "input"},
    "tool_result": {"tool_use_id", "content"},
    "thinking": {"thinking", "signature"},
    "redacted_thinking": {"data"},
}
THINKING = ("thinking", "redacted_thinking")
CONTENT = ("text", "image", "document")
KINDS = {"user": (*CONTENT, "tool_result"), "assistant": ("text", "tool_use", *THINKING)}
ERRORS = {
    400: "invalid_request_error",
    401: "authentication_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}
ALWAYS_THINKS = "(sonnet|opus)-5-5"
NAME = r"[a-zA-Z0-9_-]{1,64}"


def named(type, **fields):
    """One event, which has its type as its name too."""
    return f"event: {type}\ndata: {json.dumps({'type': type, **fields})}\n\n".encode()


class MessagesServer(LoopbackServer):
    """Checks each request as Anthropic documents it, and signs the thinking that it sends."""

    path = "/v1/messages"
    redacts = False
    """A redacted block follows each block of thinking, between the text and the calls."""

    def check(self, request):
        require(request.keys() <= FIELDS, f"extra inputs: {sorted(request.keys() - FIELDS)}")
        require(request.get("model"), "model: field required")
        require(request.get("stream") is True, "this server only streams")
        require(type(request.get("max_tokens")) is int, "max_tokens: field required")
        require(json.dumps(request).count('"cache_control": {') <= 4, "over 4 cache marks")
        for block in request.get("system", ()):
            self.check_block(block, ("text",))
        for tool in request.get("tools", ()):
            require(re.fullmatch(NAME, tool.get("name", "")), "bad tool name")
            if "type" not in tool:  # A hosted tool has a type, and no schema.
                check_as_anthropic(tool.get("input_schema", {}))
        if "tool_choice" in request:
            self.check_tool_choice(request)
        require(request.get("messages"), "at least one message is required")
        for message in request["messages"]:
            require(message.keys() == {"role", "content"}, f"extra inputs in {sorted(message)}")
            require(message["role"] in KINDS, f"unexpected role {message['role']!r}")
            require(message["content"], "all messages must have non-empty content")
            for block in message["content"]:
                self.check_block(block, KINDS[message["role"]])
        self.check_order(request)
        self.check_thinking(request)

    def check_tool_choice(self, request):
        require(request.get("tools"), "tool_choice may only be given with tools")
        require(isinstance(choice := request["tool_choice"], dict), "tool_choice must be an object")
        named = [{"type": "tool", "name": tool["name"]} for tool in request["tools"]]
        calling = [{"type": "auto"}, {"type": "any"}, *named]
        serial = [each | {"disable_parallel_tool_use": True} for each in calling]
        require(choice in [{"type": "none"}, *calling, *serial], f"invalid tool_choice {choice}")
        require(
            choice["type"] in ("auto", "none")
            or "budget_tokens" not in request.get("thinking", {}),
            "Thinking may not be enabled when tool_choice forces tool use.",
        )
        require(
            choice["type"] in ("auto", "none") or not re.search(ALWAYS_THINKS, request["model"]),
            'tool_choice: type "tool" and "any" are not supported for this model.',
        )

    def check_block(self, block, kinds):
        require((kind := block.get("type")) in kinds, f"a {kind} block is not allowed here")
        optional = {"type"} if kind in THINKING else {"type", "cache_control"}
        optional |= {"is_error"} if kind == "tool_result" else set()
        require(block.keys() - optional == BLOCKS[kind], f"{kind} has the keys {sorted(block)}")
        if kind == "text":
            require(block["text"].strip(), "text blocks must contain non-whitespace text")
        elif kind == "image" and (source := block["source"])["type"] != "url":
            require(re.fullmatch("image/(png|jpeg|gif|webp)", source["media_type"]), "media_type")
            require(re.fullmatch(r"[a-zA-Z0-9+/]+=*", source["data"]), "invalid base64 data")
        elif kind == "document":
            source = dict(block["source"])
            check_pdf(source.pop("data", ""))
            require(source == {"type": "base64", "media_type": "application/pdf"}, "bad source")
            require(1 <= len(block["title"]) <= 500, "a title has 1 to 500 characters")
        elif kind == "tool_use":
            require(re.fullmatch(NAME, block["id"]), f"bad tool_use id {block['id']!r}")
            require(re.fullmatch(NAME, block["name"]), f"bad tool name {block['name']!r}")
            require(isinstance(block["input"], dict), "tool_use.input must be a dictionary")
        elif kind == "tool_result":
            require(block["content"] or not block.get("is_error"), "an error must have content")
            for inner in () if isinstance(block["content"], str) else block["content"]:
                require("cache_control" not in inner, "cache_control may not be inside a result")
                self.check_block(inner, ("text",) if block.get("is_error") else CONTENT)

    def check_order(self, request):
        messages, seen, waiting = request["messages"], [], []
        require(messages[0]["role"] == "user", "the first message must be the user's")
        require(messages[-1]["role"] == "user", "this model does not support prefill")
        for message in messages:
            answered = [block.get("tool_use_id", "") for block in message["content"]]
            require(sorted(answered[: len(waiting)]) == sorted(waiting), "results must come first")
            require(not any(answered[len(waiting) :]), "a tool_result has no tool_use before it")
            waiting = [block["id"] for block in message["content"] if block["type"] == "tool_use"]
            seen += waiting
        require(len(seen) == len(set(seen)), "tool_use ids must be unique")
        require(not seen or request.get("tools"), "a request with tool blocks must define tools")

    def check_thinking(self, request):
        thinking = request.get("thinking", {})
        budgeted = "-4-5" in request["model"]
        wrong = "adaptive" if budgeted else "enabled"
        require(thinking.get("type") != wrong, f"thinking.type.{wrong} is not supported")
        require(
            thinking.get("type") != "disabled" or not re.search(ALWAYS_THINKS, request["model"]),
            '"thinking.type.disabled" is not supported for this model.',
        )
        if thinking.get("type") == "enabled":
            require(1024 <= thinking["budget_tokens"] < request["max_tokens"], "bad budget_tokens")
        for index, message in enumerate(request["messages"]):
            for block in message["content"]:
                if block["type"] in THINKING:
                    before = request | {"messages": request["messages"][:index]}
                    signature = sign(before, block.get("thinking"))
                    require(
                        block.get("signature", block.get("data")) == signature,
                        "Invalid `signature`. The block is bound to a different conversation.",
                    )

    def objection(self, request, headers):
        key = headers.get("X-Api-Key") or headers.get("Authorization", "").removeprefix("Bearer ")
        require(headers.get("anthropic-version"), "anthropic-version: header is required")
        if self.api_key is not None and key != self.api_key:
            return Fail(401, "invalid x-api-key")
        if self.models is not None and request["model"] not in self.models:
            return Fail(404, f"model: {request['model']}")
        if self.window is not None and (tokens := self.prompt_tokens(request)) > self.window:
            return Fail(400, f"prompt is too long: {tokens} tokens > {self.window} maximum")
        return None

    def error_body(self, status, message):
        error = {"type": ERRORS.get(status, "api_error"), "message": message}
        return {"type": "error", "error": error}

    def last_user_text(self, request):
        users = [message for message in request["messages"] if message["role"] == "user"]
        return [b["text"] for m in users for b in m["content"] if b["type"] == "text"][-1]

    def prompt_tokens(self, request):
        return math.ceil(len(conversation(request)) / 4)

    def stream(self, say, request):
        usage = {"input_tokens": self.prompt_tokens(request), "output_tokens": 1}
        start = {"id": "msg_loopback", "type": "message", "role": "assistant", "content": []}
        yield named("message_start", message=start | ({"usage": usage} if self.usage else {}))
        yield named("ping")
        hold = [say.hold] if say.hold else []
        for index, (block, deltas) in enumerate(self.blocks(say, request)):
            if block["type"] == "tool_use" and hold:
                yield hold.pop()
            yield named("content_block_start", index=index, content_block=block)
            for delta in deltas:
                yield named("content_block_delta", index=index, delta=delta)
                if block["type"] == "text" and hold:
                    yield hold.pop()
            yield named("content_block_stop", index=index)
        yield from hold
        reason = {"length": "max_tokens", "content_filter": "refusal"}.get(say.finish, say.finish)
        delta = {"stop_reason": reason or ("tool_use" if say.calls else "end_turn")}
        usage = {"output_tokens": len(say.reasoning + say.text) // 4 + 1, **(say.usage or {})}
        yield named("message_delta", delta=delta, **({"usage": usage} if self.usage else {}))
        yield named("message_stop")

    def blocks(self, say, request):
        """Each block as it starts, with its deltas."""

        def deltas(type, key, text):
            return [{"type": type, key: piece} for piece in fragments(text)]

        if say.reasoning:
            signature = {"type": "signature_delta", "signature": sign(request, say.reasoning)}
            thoughts = deltas("thinking_delta", "thinking", say.reasoning)
            yield {"type": "thinking", "thinking": "", "signature": ""}, [*thoughts, signature]
        if say.text:
            yield {"type": "text", "text": ""}, deltas("text_delta", "text", say.text)
        if say.reasoning and self.redacts:
            yield {"type": "redacted_thinking", "data": sign(request, None)}, []
        for call in say.calls:
            id, name, arguments = call.rendered()
            block = {"type": "tool_use", "id": id, "name": name, "input": {}}
            yield block, deltas("input_json_delta", "partial_json", arguments)


def conversation(request):
    """All that the model reads, which cache marks are no part of."""
    text = json.dumps([request.get(part) for part in ("tools", "system", "messages")])
    return text.replace(', "cache_control": {"type": "ephemeral"}', "")


def sign(request, thinking):
    bound_to = conversation(request) if "-5-5" in request["model"] else ""
    return hashlib.sha256(f"{bound_to} {thinking}".encode()).hexdigest()
