"""The providers that a model's name can start with: their endpoints and keys."""

from __future__ import annotations

import os
from dataclasses import dataclass
from fnmatch import fnmatchcase


@dataclass(frozen=True)
class Provider:
    """A service or kind of server that runs models."""

    name: str
    base_url: str | None = None
    key_variable: str | None = None
    default_model: str | None = None
    key_prefixes: tuple[str, ...] = ()
    """How its keys, and no other provider's, begin."""
    model_class: str = "harness.models.responses.model:OpenAIStyleModel"
    """What speaks its API, as `module:name`. It is imported on first use."""

    @property
    def url_variable(self) -> str | None:
        """The variable that gives it another address, to which its key variable may go."""
        return self.key_variable and self.key_variable.replace("_API_KEY", "_BASE_URL")

    @property
    def url_from_variable(self) -> str | None:
        return os.environ.get(self.url_variable or "", "").strip() or None


PROVIDERS = {
    each.name: each
    for each in (
        Provider(
            "openai",
            "https://api.openai.com/v1",
            "OPENAI_API_KEY",
            "gpt-5.4-mini",
            key_prefixes=("sk-proj-", "sk-svcacct-"),
        ),
        Provider(
            "anthropic",
            "https://api.anthropic.com/v1",
            "ANTHROPIC_API_KEY",
            "claude-sonnet-5-5",
            key_prefixes=("sk-ant-",),
            model_class="harness.models.anthropic.model:AnthropicModel",
        ),
        Provider("deepseek", "https://api.deepseek.com/v1", "DEEPSEEK_API_KEY", "deepseek-flash"),
        Provider(
            "gemini",
            "https://generativelanguage.googleapis.com/v1beta/openai",
            "GEMINI_API_KEY",
            "gemini-flash-latest",
            key_prefixes=("AIza",),
        ),
        Provider(
            "mistral",
            "https://api.mistral.ai/v1",
            "MISTRAL_API_KEY",
            "mistral-small-latest",
        ),
        Provider(
            "groq",
            "https://api.groq.com/openai/v1",
            "GROQ_API_KEY",
            "openai/gpt-oss-120b",
            key_prefixes=("gsk_",),
        ),
        Provider(
            "openrouter",
            "https://openrouter.ai/api/v1",
            "OPENROUTER_API_KEY",
            key_prefixes=("sk-or-",),
        ),
        Provider("ollama", "http://localhost:11434/v1"),
        Provider("local"),
        Provider("responses", "https://api.openai.com/v1", "OPENAI_API_KEY"),
        Provider("litellm", model_class="harness.models.chat.litellm:LiteLLMModel"),
        # Any other server that speaks OpenAI's API, at a base URL that the user gives.
        Provider("compatible", key_variable="OPENAI_API_KEY"),
    )
}

# The first pattern that matches gives the window. Where input has a limit of its own, it is that.
# Where a name covers several sizes it has the smaller, since a view that is too small still works.
_WINDOWS = {
    "gpt-3.5*": 16_385,
    "gpt-4": 8_192,
    "gpt-4-0613": 8_192,
    "gpt-4.1*": 1_047_576,
    "gpt-4o*": 128_000,
    "gpt-4-turbo*": 128_000,
    "gpt-5*-chat*": 128_000,
    "gpt-5.3-codex-spark*": 128_000,
    "gpt-5.[4-6]-mini*": 272_000,
    "gpt-5.[4-6]-nano*": 272_000,
    "gpt-5.[4-6]-cyber*": 272_000,
    "gpt-5.[4-6]*": 922_000,
    "gpt-5*": 272_000,
    "gpt-6*": 922_000,
    "gpt-oss*": 131_072,
    "o1-mini*": 128_000,
    "o1-preview*": 128_000,
    "o[134]*": 200_000,
    "claude-opus-4[-.][6-8]*": 1_000_000,
    "claude-sonnet-4[-.]6*": 1_000_000,
    "claude-opus-5*": 1_000_000,
    "claude-sonnet-5*": 1_000_000,
    "claude-haiku-5*": 1_000_000,
    "claude-fable*": 1_000_000,
    "claude-mythos*": 1_000_000,
    "claude*": 200_000,
    "deepseek-v4*": 1_000_000,
    "deepseek-flash*": 1_000_000,
    "deepseek*": 128_000,
    "gemini*": 1_048_576,
    "mistral-small-latest": 262_144,
    "mistral-medium-latest": 262_144,
    "mistral-large-latest": 262_144,
    "mistral-large*": 128_000,
    "mistral-medium*": 128_000,
    "ministral*": 128_000,
    "codestral-latest": 128_000,
    "devstral*": 128_000,
    "llama-3.[123]*": 131_072,
    "llama-4*": 131_072,
    "grok-4*": 256_000,
    "grok-code*": 256_000,
}


def known_window(model: str) -> int | None:
    name = model.rpartition("/")[2].lower()
    return next((size for pattern, size in _WINDOWS.items() if fnmatchcase(name, pattern)), None)
