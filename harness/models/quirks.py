"""How providers and models differ from the plain form of their API, and where each is reported.

To add a quirk, give `Quirks` a field whose default suits most servers, and add a row to `RULES`.
To recognise another error, add a row to `WORDINGS`.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Literal


@dataclass(frozen=True)
class Quirks:
    """What one model at one provider takes. The defaults are those of an unknown server."""

    limit_field: str = "max_tokens"
    """What chat completions call the output limit."""
    stream_options: bool = True
    """It takes the field that asks for usage."""
    any_instructions: bool = False
    """It takes system and developer messages anywhere, not just one leading system message."""
    speaker_names: bool = True
    """A message may have a `name`."""
    alternating_roles: bool = False
    """It refuses a user message after a result or after another user message."""
    images: bool = True
    """False if it is known to refuse them. Any other model is tried, and its refusal believed."""
    output_schemas: bool = False
    """It takes the schema of a turn's output as a field of the request."""
    may_cut_prompts: bool = False
    """It may drop what doesn't fit its window, and answer as if it had read it all."""

    prefers_responses: bool = False
    """At OpenAI's address, it is asked through the Responses API."""
    encrypted_reasoning: bool = True
    """The Responses API may be asked for its encrypted reasoning."""
    takes_reasoning: bool = True
    """In chat completions, its reasoning may go back as plain text."""
    needs_reasoning: bool = False
    """A message with calls must have `reasoning_content`, if only an empty one."""
    needs_signature: bool = False
    """The first call of a message must have a thought signature."""

    thinking: Literal["budget", "on_request", "unasked"] = "on_request"
    """In the Messages API: it thinks within a budget, when given an effort, or by default."""
    thinking_off: Literal["disabled", "between_tools"] | None = "disabled"
    """The type of thinking that turns it off, if any does."""
    signs_thinking: bool = False
    """It refuses thinking that has no signature."""
    binds_thinking: bool = False
    """It refuses thinking after any other tools and messages than it was written after."""
    cache_marks: bool = False
    """Through chat completions too, it caches only what a request marks."""
    marks_result_parts: bool = False
    """A cache mark on a tool's result goes on its text part, not on the message."""

    short_call_ids: bool = False
    """A call's id must be nine letters and digits."""
    forces_by_name: bool = True
    """It obeys a `tool_choice` of "none" or of a tool's name."""
    schemas: Literal["usual", "inlined", "plain"] = "usual"
    """What a tool's schema may use: most of JSON Schema, no references, or only a few keywords."""
    simple_parameter_names: bool = False
    """A parameter's name must be up to 64 letters, digits, dots, dashes and underscores."""


@dataclass(frozen=True)
class Rule:
    """Quirks of the models whose provider and lower-case name match, with their source."""

    provider: str
    """A pattern for the provider's whole name."""
    model: str
    """A pattern for any part of the model's name."""
    quirks: Mapping[str, Any]
    source: str


_ANY = ".*"
_OPENAI = "openai|responses"
_MISTRAL = "(?:mis|mix|minis|magis|devs|codes|pix)tral"
_CLAUDE_5_5_ON = r"claude-[a-z]+-(?:5[-.][5-9](?!\d)|[6-9])"
_CLAUDE_DOCS = "https://platform.claude.com/docs/en"
_CLAUDE_THINKING = f"{_CLAUDE_DOCS}/build-with-claude/thinking/reference/configuration"

# A later row overrides an earlier one. A row for any provider holds whoever serves the model.
RULES = (
    Rule(
        "openai",
        _ANY,
        {"limit_field": "max_completion_tokens", "any_instructions": True},
        "The openai package: types/chat/completion_create_params.py",
    ),
    Rule(
        _OPENAI,
        r"^(?:gpt-4o(?!-2024-05)|gpt-4\.1|gpt-[5-9]|o[3-9])(?!.*(?:-chat|audio|search|5\.\d-pro))",
        {"output_schemas": True},
        "The litellm package: supports_response_schema in its list of models",
    ),
    Rule(
        "openai",
        r"^(?!o1-mini|o1-preview|.*-(?:chat|search|audio))(?:ft:)?(?:gpt-[5-9]|o[1-9]|codex-)",
        {"prefers_responses": True},
        "https://github.com/openai/openai-openapi/issues/541",
    ),
    Rule(
        "openai|gemini|litellm",
        _ANY,
        {"takes_reasoning": False},
        "The openai package: types/chat/chat_completion_assistant_message_param.py",
    ),
    Rule(
        "litellm",
        "^(?:deepseek|hosted_vllm|mistral|moonshot|ollama_chat)/",
        {"takes_reasoning": True},
        "The litellm package: reasoning_content in llms/*/chat/transformation.py",
    ),
    Rule(
        _ANY,
        "claude",
        {"cache_marks": True},
        "https://www.openrouter.ai/docs/guides/best-practices/prompt-caching",
    ),
    Rule(
        "openrouter",
        "claude",
        {"marks_result_parts": True},
        "https://github.com/NousResearch/hermes-agent (agent/prompt_caching.py)",
    ),
    Rule(
        _ANY,
        "claude",
        {"signs_thinking": True, "takes_reasoning": False},
        f"{_CLAUDE_DOCS}/build-with-claude/thinking/reference/tool-use",
    ),
    Rule(
        _ANY,
        rf"{_CLAUDE_5_5_ON}|claude-(?:fable|mythos)-5[-.]\d(?!\d)|claude-[a-z]+-latest",
        {"binds_thinking": True},
        f"{_CLAUDE_DOCS}/build-with-claude/preserved-thinking",
    ),
    Rule(
        _ANY,
        "claude",
        {"simple_parameter_names": True},
        "https://github.com/anthropics/claude-code/issues/79418",
    ),
    Rule(
        _ANY,
        r"^(?:(?:ft:)?(?:chat)?gpt-[34]|gpt-5-chat)",
        {"encrypted_reasoning": False},
        "The litellm package: supports_reasoning in its list of models",
    ),
    Rule(
        _ANY,
        r"claude-(?:3|[a-z]+-4(?:[-.][0-5](?!\d)|-\d{8}|@|$))",
        {"thinking": "budget"},
        f"{_CLAUDE_DOCS}/models/sonnet-5-5/migration-guide",
    ),
    Rule(_ANY, "claude-(?:[a-z]+-[5-9]|fable|mythos)", {"thinking": "unasked"}, _CLAUDE_THINKING),
    Rule(
        _ANY, f"{_CLAUDE_5_5_ON}|claude-(?:fable|mythos)", {"thinking_off": None}, _CLAUDE_THINKING
    ),
    Rule(_ANY, "claude-haiku-5[-.]5", {"thinking_off": "disabled"}, _CLAUDE_THINKING),
    Rule(
        _ANY,
        "claude-sonnet-5[-.]5",
        {"thinking_off": "between_tools"},
        f"{_CLAUDE_DOCS}/models/sonnet-5-5/whats-new-sonnet-5-5",
    ),
    Rule(
        "deepseek",
        "^(?!deepseek-chat$)",
        {"needs_reasoning": True},
        "The litellm package: llms/deepseek/chat/transformation.py",
    ),
    Rule(
        "deepseek",
        "^deepseek-(?:chat|reasoner)$",
        {"images": False},
        "The litellm package: supports_vision in its list of models",
    ),
    Rule(
        "gemini",
        "^(?!gemini-2)",
        {"needs_signature": True},
        "The litellm package: litellm_core_utils/prompt_templates/factory.py",
    ),
    Rule(
        _ANY, "gemini", {"schemas": "plain"}, "https://github.com/promptfoo/promptfoo/issues/6902"
    ),
    Rule(
        _ANY,
        "gemma-?[23]",
        {"alternating_roles": True},
        "https://huggingface.co/trl-internal-testing/tiny-GemmaForCausalLM (chat_template.jinja)",
    ),
    Rule(
        "groq",
        _ANY,
        {"limit_field": "max_completion_tokens", "speaker_names": False},
        "https://console.groq.com/docs/openai",
    ),
    Rule(
        "ollama",
        _ANY,
        {"schemas": "inlined"},
        "https://github.com/ollama/ollama (ToolProperty in api/types.go has no $ref)",
    ),
    Rule(
        _ANY,
        "kimi|moonshot",
        {"schemas": "plain"},
        "https://github.com/MoonshotAI/kimi-cli/issues/2531",
    ),
    Rule(
        "litellm",
        _ANY,
        {"speaker_names": False},
        "https://console.groq.com/docs/openai, which is one of the providers behind it",
    ),
    Rule(
        "local",
        _ANY,
        {"images": False, "forces_by_name": False, "output_schemas": True},
        "Seen with llama.cpp, which Harness starts without a projector for images",
    ),
    Rule(
        "mistral",
        _ANY,
        {"speaker_names": False, "stream_options": False},
        "The litellm package: llms/mistral/chat/transformation.py",
    ),
    *(
        Rule(
            provider,
            model,
            {"may_cut_prompts": True},
            "https://github.com/ollama/ollama/issues/3839",
        )
        for provider, model in (("ollama|compatible", _ANY), ("litellm", "^ollama"))
    ),
    *(
        Rule(
            provider,
            model,
            {"short_call_ids": True, "alternating_roles": True},
            "https://github.com/anomalyco/opencode/issues/1680",
        )
        for provider, model in (("mistral", _ANY), (_ANY, _MISTRAL))
    ),
)


Meaning = Literal[
    "overflow",
    "output_limit",
    "rate_limit",
    "files",
    "images",
    "reasoning",
    "tools",
    "chat_api",
    "tool_schema",
    "cache_marks",
    "forced_tool",
    "bad_key",
    "no_credit",
    "bad_sample",
    "filtered",
]


@dataclass(frozen=True)
class Wording:
    """Words in an error that tell what it means, whoever passes it on."""

    means: Meaning
    pattern: str
    """For any part of the error's JSON, in any letter case."""
    source: str


_LITELLM_ERRORS = "The litellm package: litellm_core_utils/exception_mapping_utils.py"

WORDINGS = (
    Wording(
        "overflow",
        "context[_ ](?:length|window)[_ ]exceed|prompt (?:is )?too long|request_too_large"
        "|maximum (?:context|prompt|model) length|exceeds the maximum number of tokens"
        "|exceeds the (?:context window|available context size|maximum allowed input length)"
        "|(?:greater than|longer than|exceeds) the (?:model's )?context length"
        "|input is too long|too large for model with|exceeded model token limit"
        "|reduce the length of the messages|prompt exceeds max length|range of input length"
        r"|prompt token count of \d+ exceeds|the configured context size is",
        "https://github.com/earendil-works/pi/blob/main/packages/ai/src/utils/overflow.ts",
    ),
    Wording(
        "overflow",
        "exceed context limit|maximum context limit|input tokens exceed|maximum input length is"
        r"|.inputs. tokens \+ .max_new_tokens. must be|current length is \d+ while limit is"
        "|input too long|too many (?:input )?tokens(?!,? (?:please wait|per))"
        "|input text length should not exceed",
        _LITELLM_ERRORS,
    ),
    Wording(
        "overflow",
        "too_many_prompt_tokens|.inputs. must have less than",
        "Perplexity, and Hugging Face's TGI",
    ),
    Wording(
        "overflow",
        r"\b(?:prompt|input|conversation|context|messages?|content|request|payload|total|tokens?)"
        r"(?:[ _](?:length|size|tokens?|window|count|text|body|entity|limit))*"
        r"(?:\W{1,3}\d[\d,]*(?: tokens)?\)?)?(?:\W+string)?[ _](?:(?:is|are|was|has) )?"
        r"(?:too[ _](?:long|large|big)|exceed|(?:longer|larger|greater) than)"
        r"|exceed\w* (?:the |this |its )?(?:model's )?(?:max\w* )?(?:context|input|prompt|message)"
        "|more than max tokens allowed|maximum sequence length",
        "What the wordings above have in common, for servers that aren't listed",
    ),
    Wording(
        "overflow",
        "exceed_context_size_error|context size has been exceeded|context length of only",
        "llama.cpp and LM Studio",
    ),
    Wording(
        "output_limit",
        r"maximum allowed number of output tokens|max_(?:completion_)?tokens is too large"
        r"|max_(?:completion_|output_)?tokens\W+(?:\(?\d+\W+)?(?:value|must be less|exceeds)"
        r"|range of max_tokens|(?:max|maximum|output|completion) tokens (?:\w+ ){0,2}exceeds? the",
        "Anthropic, OpenAI, DeepSeek, Groq, DashScope and Bedrock",
    ),
    Wording(
        "rate_limit",
        "rate[_ ]limit|throttl|too many requests|per min|quota",
        "Groq, which may answer 413, and Bedrock and Gemini behind gateways",
    ),
    Wording(
        "files",
        "unknown part type: (?:input_)?file",
        "https://github.com/langchain-ai/openwiki/issues/63, about vLLM",
    ),
    Wording(
        "images",
        "image input is not (?:supported|enabled)|not support (?:image|vision|multimodal)"
        "|not a multimodal model|unknown variant .image_url|missing data required for image input"
        "|image_url is only supported by|no endpoints found that support image|at most 0 image"
        "|only supports one image",
        "llama.cpp, Ollama, vLLM, DeepSeek, OpenAI and OpenRouter, for a model that reads none",
    ),
    Wording(
        "images",
        "invalid_(?:base64_)?image|image_(?:parse_error|too_large)|image exceeds|image dimensions"
        r"|(?:could not|unable to) process (?:input )?image|unsupported image|\.image\.source\."
        "|image media type not supported|unable to download the file|too many images"
        "|too much media|failed to (?:load|decode|process) (?:the )?image|image: unknown format",
        "OpenAI, Anthropic, Gemini and Ollama, for a picture that is damaged, too large or gone",
    ),
    Wording(
        "reasoning",
        "invalid_encrypted_content|encrypted content .{0,200}could not be verified"
        "|invalid .signature. in .thinking. block|could not decrypt"
        "|corrupted thought signature|thought signature is not valid"
        "|thinking. blocks in the latest assistant message cannot be modified"
        "|without its required (?:following|.reasoning.) item|item with id .rs_",
        "OpenAI, xAI, Anthropic and Gemini, for reasoning that they gave and won't take back",
    ),
    Wording(
        "reasoning",
        r"\breasoning(?:_content|_details)?\W+(?:is unsupported|extra inputs are not permitted)",
        "Groq, Cerebras and Fireworks, for a field of a message that they don't know",
    ),
    Wording(
        "tools",
        "not support (?:tools|function calling)|no endpoints found that support tool use"
        r"|(?:tools|tool calling|function calling)\W* is not (?:supported|enabled)"
        "|--enable-auto-tool-choice|tools param requires --jinja",
        "Ollama, DeepSeek, OpenRouter, OpenAI, Groq, vLLM and llama.cpp",
    ),
    Wording(
        "chat_api",
        r"\b(?:use|need|requires?|supported (?:in|on|by))s? (?:the )?\W{0,2}"
        r"(?:v1/responses|responses (?:api|endpoint))",
        "https://github.com/pipecat-ai/pipecat/issues/4043",
    ),
    Wording(
        "tool_schema",
        r"invalid schema for function|\.input_schema\b|function_?declarations\[\d+\]\.parameters"
        r"|function\.parameters|flavored json schema|invalid (?:tool|function) schema",
        "OpenAI, Anthropic, Gemini and Moonshot: https://github.com/langfuse/langfuse/issues/14770",
    ),
    Wording(
        "tool_schema",
        "json schema conversion failed|(?:error parsing|failed to parse) grammar",
        "https://github.com/ggml-org/llama.cpp/issues/26930",
    ),
    Wording("cache_marks", r"\bcache_control\b", "Any gateway that names the field it refuses"),
    Wording(
        "forced_tool",
        r"tool_choice: type \W+tool\W+ and \W+any\W+ are not supported|tool_choice forces tool use"
        r"|not support this tool_choice|tool_choice\b.{0,30} incompatible with thinking",
        f"{_CLAUDE_DOCS}/models/sonnet-5-5/migration-guide, and other models that think",
    ),
    Wording(
        "forced_tool",
        "tool_choice parameter does not support being set to required",
        "Qwen at Alibaba: pydantic/pydantic-ai, tests/models/cassettes/test_openrouter",
    ),
    Wording(
        "bad_key",
        "API key not valid|valid API key|API_KEY_INVALID|incorrect API key",
        "Gemini and xAI, which answer 400",
    ),
    Wording(
        "no_credit",
        "insufficient[_ ](?:quota|balance|credits)|billing_hard_limit|credit balance"
        "|exceeded_current_quota",
        "OpenAI, DeepSeek, OpenRouter, Anthropic and Moonshot",
    ),
    Wording(
        "bad_sample",
        "tool_use_failed|output_parse_failed",
        "Groq, which answers 400 when it can't parse what the model wrote",
    ),
    Wording(
        "filtered",
        "content_policy_violation|ResponsibleAIPolicyViolation|content management policy",
        _LITELLM_ERRORS,
    ),
)


def quirks_of(settings: Mapping[str, Any]) -> Quirks:
    """The quirks of the model that a request with these settings goes to."""
    return _quirks(settings["provider"], settings["model"].lower())


def meanings_of(error: str) -> set[Meaning]:
    """What the words of a provider's error are known to mean."""
    return {each.means for each in WORDINGS if re.search(each.pattern, error, re.IGNORECASE)}


@lru_cache(maxsize=256)
def _quirks(provider: str, model: str) -> Quirks:
    quirks = Quirks()
    for rule in RULES:
        if re.fullmatch(rule.provider, provider) and re.search(rule.model, model):
            quirks = replace(quirks, **rule.quirks)
    return quirks


# Seen on the llama.cpp that the `local` extra installs.
HANGS_UP_UNANNOUNCED = {b"llama.cpp"}
"""The `Server` headers of those that promise to keep a connection, and close it after a stream.
A request that is sent on it at once can cross that, and fail."""
