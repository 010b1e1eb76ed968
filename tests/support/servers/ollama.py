"""Ollama, which answers a prompt that is too long after cutting it without a word.

See server/prompt.go in https://github.com/ollama/ollama, and its issue 17427.
"""

from tests.support.servers.chat_completions import ChatServer


class CuttingServer(ChatServer):
    """`cuts` counts the prompts that didn't fit `context_length`."""

    def __init__(self, context_length=4096, **options):
        super().__init__(**options)
        self.context_length = context_length
        self.cuts = 0
        self._loaded = False

    def own_api(self, path):
        self._loaded |= path == "/api/generate" or bool(self.requests)
        model = {"name": "qwen3:latest", "context_length": self.context_length}
        answers = {"/api/ps": {"models": [model] * self._loaded}, "/api/generate": {"done": True}}
        return answers.get(path)

    def usage_of(self, say, request):
        messages = list(request["messages"])
        self.cuts += self.prompt_tokens(request) > self.context_length
        while (read := self.prompt_tokens(request | {"messages": messages})) > self.context_length:
            if not (old := [each for each in messages[:-1] if each["role"] != "system"]):
                read = self.context_length // 2 + 2
                break
            messages.remove(old[0])
        return {"prompt_tokens": read, "completion_tokens": 1}
