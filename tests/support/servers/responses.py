"""OpenAI's streamed Responses API, for a client that stores nothing on the server."""

import json
import re
import uuid

from tests.support.servers.chat_completions import HOSTED_TOOL, ChatServer, check_tool_choice
from tests.support.servers.loopback import json_object, require
from tests.support.servers.pdf_parts import check_pdf_part
from tests.support.servers.script import fragments

FIELDS = {"model", "input", "stream", "store", "include", "tools", "text", "reasoning"}
FIELDS |= {"temperature", "top_p", "max_output_tokens", "tool_choice", "parallel_tool_calls"}
ITEM_KEYS = {
    "message": {"role", "content", "status", "phase"},
    "reasoning": {"summary", "encrypted_content"},
    "function_call": {"call_id", "name", "arguments"},
    "function_call_output": {"call_id", "output"},
}


class ResponsesServer(ChatServer):
    """Keys, models, windows and errors are as in chat completions."""

    path = "/v1/responses"
    end_marker = b""

    def __init__(self, *args, **options):
        super().__init__(*args, **options)
        self.issued = {}
        """By id: each reasoning item, and the id of the item that it led to."""

    def check(self, request):
        require(request.keys() <= FIELDS, f"unknown fields {sorted(request.keys() - FIELDS)}")
        require(request.get("model") and request.get("stream") is True, "needs model and stream")
        require(request.get("store") is False, "this server stores nothing")
        items = request.get("input")
        require(isinstance(items, list) and items, "input must be a non-empty list")
        for item, following in zip(items, [*items[1:], {}], strict=True):
            self.check_item(item, following)
        self.check_pairs(items)
        self.check_tools(request)
        if output := request.get("text", {}).get("format"):
            require(output.get("name"), "text.format needs a name")
            require(output["schema"].get("type") == "object", "the schema must be an object's")

    def check_tools(self, request):
        require("tools" in request or "tool_choice" not in request, "tool_choice without tools")
        functions = [tool for tool in request.get("tools", ()) if tool != HOSTED_TOOL]
        for tool in functions:
            keys = {"type", "name", "description", "parameters", "strict"}
            require(tool.keys() == keys, f"a tool has the keys {sorted(tool)}")
            self.check_schema(tool["name"], tool["parameters"])
        check_tool_choice(request, [{"type": "function", "name": f["name"]} for f in functions])

    def check_item(self, item, following):
        kind = item.get("type")
        require(kind in ITEM_KEYS, f"unknown item type {kind!r}")
        require(item.keys() <= ITEM_KEYS[kind] | {"type", "id"}, f"{kind} has {sorted(item)}")
        if kind == "reasoning":
            issued, led_to = self.issued.get(item.get("id"), (None, None))
            require(item == issued and item.get("encrypted_content"), "unverifiable reasoning")
            require(led_to and following.get("id") == led_to, "reasoning without its next item")
        elif kind == "message":
            require(item["role"] in ("system", "developer", "user", "assistant"), "unknown role")
            self.check_content(item["content"], item["role"] == "assistant")
        elif kind == "function_call":
            require(re.fullmatch(self.tool_name_pattern, item["name"]), "bad tool name")
            require(0 < len(item["call_id"]) <= 64, "bad call_id")
            json_object(item["arguments"], "arguments")
        else:
            self.check_content(item["output"], False)

    def check_content(self, content, is_output):
        require(content, "empty content")
        needed = {"input_text": "text", "input_image": "image_url", "input_file": "file_data"}
        needed = {"output_text": "text"} if is_output else needed
        for part in () if isinstance(content, str) else content:
            require(isinstance(part.get(needed.get(part["type"])), str), f"bad {part['type']} part")
            if part["type"] == "input_file":
                check_pdf_part({key: part[key] for key in part.keys() - {"type"}})

    def check_pairs(self, items):
        seen, unanswered = set(), set()
        for item in items:
            if item["type"] == "function_call":
                require(item["call_id"] not in seen, "duplicate call_id")
                seen.add(item["call_id"])
                unanswered.add(item["call_id"])
            elif item["type"] == "function_call_output":
                require(item["call_id"] in unanswered, "an output without its call")
                unanswered.remove(item["call_id"])
        require(not unanswered, f"calls have no output: {unanswered}")

    def last_user_text(self, request):
        users = [item for item in request["input"] if item.get("role") == "user"]
        return super().last_user_text({"messages": users})

    def prompt_tokens(self, request):
        return len(json.dumps([request.get("input"), request.get("tools")])) // 4

    def stream(self, say, request):
        status = "incomplete" if say.finish in ("length", "content_filter") else "completed"
        output = []

        def streamed(item, delta, text):
            at = {"output_index": len(output), "item_id": item["id"]}
            begun = {key: item[key] for key in ("type", "id", "call_id", "name") if key in item}
            yield {"type": "response.output_item.added", **at, "item": begun}
            for index, piece in enumerate(fragments(text)):
                yield {"type": f"response.{delta}.delta", **at, "delta": piece}
                if say.hold and index == 0 and item["type"] == "message":
                    yield say.hold
            yield {"type": "response.output_item.done", **at, "item": item}
            output.append(item)

        items = []
        if say.text:
            content = [{"type": "output_text", "text": say.text, "annotations": []}]
            phase = "commentary" if say.calls else "final_answer"
            item = _item("message", role="assistant", content=content, phase=phase, status=status)
            items.append((item, "output_text", say.text))
        for call_id, name, text in (call.rendered() for call in say.calls):
            item = _item("function_call", call_id=call_id, name=name, arguments=text, status=status)
            items.append((item, "function_call_arguments", text))

        yield {"type": "response.created", "response": {"status": "in_progress", "output": []}}
        if say.reasoning:
            item = _item("reasoning", summary=[{"type": "summary_text", "text": say.reasoning}])
            if "reasoning.encrypted_content" in request.get("include", ()):
                item["encrypted_content"] = f"sealed-{uuid.uuid4().hex}"
            self.issued[item["id"]] = item, items and items[0][0]["id"]
            yield from streamed(item, "reasoning_summary_text", say.reasoning)
        if say.hold and not say.text:
            yield say.hold
        for each in items:
            yield from streamed(*each)
        response = {"object": "response", "status": status, "output": output, "error": None}
        if status == "incomplete":
            reason = "max_output_tokens" if say.finish == "length" else say.finish
            response["incomplete_details"] = {"reason": reason}
        if self.usage:
            usage = {"input_tokens": self.prompt_tokens(request), "output_tokens": len(output)}
            response["usage"] = usage | (say.usage or {})
        yield {"type": f"response.{status}", "response": response}


def _item(kind, **fields):
    return {"type": kind, "id": f"{kind[:2]}_{uuid.uuid4().hex}", **fields}
