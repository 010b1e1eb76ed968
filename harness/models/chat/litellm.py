"""Any provider that LiteLLM knows. It takes and gives chat completions, and finds keys itself."""

from __future__ import annotations

import asyncio
import hashlib
import logging
import os
from collections.abc import Awaitable, Iterator, Mapping
from contextlib import aclosing
from dataclasses import replace
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from time import monotonic
from typing import Any, Unpack

from pydantic_core import from_json, to_json

from harness.core.errors import ConfigError, ModelError, missing_extra
from harness.core.events import Emit, Event
from harness.core.model import Prompt, Reply
from harness.core.threads import in_own_thread
from harness.models import errors
from harness.models.connection import Connection, is_address_of, litellm_provider
from harness.models.errors import UnreadableReplyError
from harness.models.http.clients import headers_from_variables
from harness.models.providers import PROVIDERS
from harness.models.quirks import quirks_of
from harness.models.remote import ModelOptions, RemoteModel
from harness.models.request_settings import check_settings, given_fields

from .request import encode_request, origin_of
from .stream import ChatAssembly

_SWITCHES = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    # Otherwise it loads a .env file, and a project's folder could set endpoints and keys.
    "LITELLM_MODE": "PRODUCTION",
}
_OUR_ARGUMENTS = {
    "api_key": "Pass the key with --api-key (api_key= in Python).",
    "base_url": "Pass the address with --base-url (base_url= in Python).",
    "timeout": "Pass it with --timeout (timeout= in Python).",
    "max_retries": "Give it to the Runner.",
}
_PLACEHOLDER_KEY = "none"
# LiteLLM finds the credentials of these at a later step, and never takes OpenAI's for them.
_SIGN_IN_ALONE = {"azure_ai", "github_copilot", "chatgpt", "cometapi"}


class LiteLLMModel(RemoteModel):
    """A model that is reached through LiteLLM."""

    body_of = staticmethod(encode_request)

    def __init__(self, connection: Connection, **options: Unpack[ModelOptions]) -> None:
        if find_spec("litellm") is None:
            raise missing_extra("litellm", f'"{connection.name}"')
        super().__init__(connection, **options)
        if not connection.base_url:
            del self.settings["endpoint"]
        _check_arguments(self.settings)

    async def _request(self, prompt: Prompt, emit: Emit) -> Reply:
        _check_arguments(prompt.settings)
        litellm = await in_own_thread(_quiet_litellm)  # The import takes seconds.
        fields = from_json(encode_request(prompt)) | {
            "stream": True,
            "base_url": self.connection.base_url or None,
            "timeout": self.timeout,
            "max_retries": 0,  # The Runner retries, so that each attempt is on record.
        }
        fields |= await in_own_thread(_credentials, litellm, fields, self.connection.api_key)
        assembly = _LiteLLMAssembly(
            origin_of(prompt.settings), [tool.name for tool in prompt.tools]
        )
        quirks = quirks_of(prompt.settings)
        assembly.prefix = _drop_unbound_thinking(fields, binds=quirks.binds_thinking)
        assembly.takes_reasoning = quirks.takes_reasoning
        with errors.as_model_errors(self.connection, prompt):
            async with aclosing(await self._wait(litellm.acompletion(**fields), prompt)) as stream:
                heard_at, pieces = monotonic(), 0
                while chunk := await self._wait(
                    anext(stream, None), prompt, monotonic() - heard_at
                ):
                    for event in assembly.add(chunk.model_dump(exclude_none=True, warnings=False)):
                        await emit(event)
                    if assembly.pieces > pieces:
                        heard_at, pieces = monotonic(), assembly.pieces
            for event in assembly.end(is_marked=False):
                await emit(event)
            reply = assembly.reply()
            # LiteLLM makes up the ending that a provider leaves out.
            if not (stream.received_finish_reason or stream.intermittent_finish_reason):
                raise UnreadableReplyError("it ended early")
        # Its cost comes from a price list, and must not pass for one that was billed.
        return replace(reply, usage=reply.usage and replace(reply.usage, cost=None))

    async def _wait(self, step: Awaitable[Any], prompt: Prompt, waited: float = 0) -> Any:
        try:
            async with asyncio.timeout(self.timeout - waited):
                return await step
        except TimeoutError:
            raise errors.stalled(self.connection, self.timeout) from None
        except Exception as error:
            cause = getattr(error, "original_exception", None) or error
            raise self._failure(cause, prompt) from None

    def _failure(self, error: Exception, prompt: Prompt) -> ModelError:
        kind, status = type(error).__name__, getattr(error, "status_code", None)
        if kind == "Timeout":
            return errors.stalled(self.connection, self.timeout)
        body = {"message": str(error), "body": getattr(error, "body", None)}
        if kind == "ContextWindowExceededError":
            body["code"] = "context_length_exceeded"
        headers = getattr(error, "litellm_response_headers", None)
        return errors.refused(self.connection, status or None, body, headers, prompt)


def _check_arguments(settings: Mapping[str, Any]) -> None:
    """Fields are LiteLLM's arguments here, and its `extra_body` replaces any part of a request."""
    fields = given_fields(settings)
    if name := min(fields.keys() & _OUR_ARGUMENTS.keys(), default=None):
        raise ConfigError(f'"{name}" can\'t be an extra field. {_OUR_ARGUMENTS[name]}')
    body = fields.get("extra_body") or {}
    check_settings({"extra": body})
    if "tools" in body:
        raise ConfigError(
            '"extra_body" would replace the Runner\'s tools. Put these in the extra field "tools".'
        )


def _credentials(litellm: Any, fields: dict[str, Any], key: str | None) -> dict[str, Any]:
    """The fields that keep LiteLLM from sending one provider's secrets to another address.

    Given no key, it sends a provider's own to any base URL, and OpenAI's to a provider that speaks
    OpenAI's API and has none set.
    """
    url = fields["base_url"] or fields.get("api_base")
    name = fields["model"].removeprefix("text-completion-")
    like_openai = litellm_provider(name) in {*litellm.openai_compatible_providers} - _SIGN_IN_ALONE
    if not key and like_openai and not url:
        key = litellm.get_llm_provider(name)[2]
    if not key and (url or like_openai):
        key = _PLACEHOLDER_KEY
    elsewhere = not is_address_of(PROVIDERS["openai"], url) if url else like_openai
    if elsewhere and (names := headers_from_variables("openai")):
        carry_the_key = {"authorization": f"Bearer {key}", "x-api-key": key}
        replaced = {each: carry_the_key.get(each.lower(), "") for each in names}
        return {"api_key": key, "extra_headers": replaced | fields.get("extra_headers", {})}
    return {"api_key": key}


def _drop_unbound_thinking(fields: dict[str, Any], *, binds: bool) -> str:
    """A model that `binds` its thinking refuses it after other tools and messages than it had.

    Returns the digest of the request, which its reply's thinking will be bound to.
    """
    so_far = hashlib.sha256(to_json(fields.get("tools")))
    for message in fields["messages"]:
        if message.pop("thinking_prefix", None) != so_far.hexdigest()[:16] and binds:
            message.pop("thinking_blocks", None)
        so_far.update(to_json(_unmarked(message)))
    return so_far.hexdigest()[:16]


def _unmarked(message: dict[str, Any]) -> dict[str, Any]:
    """The message as it is sent once the cache mark has moved on."""
    bare = {key: value for key, value in message.items() if key != "cache_control"}
    match bare.get("content"):
        case [{"type": "text", "text": text}]:
            bare["content"] = text
        case [*parts]:
            bare["content"] = list(map(_unmarked, parts))
    return bare


class _LiteLLMAssembly(ChatAssembly):
    """Puts a reply together, with the signatures that LiteLLM carries in fields of its own."""

    prefix: str
    takes_reasoning: bool

    def _add_delta(self, delta: Mapping[str, Any]) -> Iterator[Event]:
        for piece in delta.get("thinking_blocks") or ():
            self._opaque["thinking_prefix"] = self.prefix
            blocks = self._opaque.setdefault("thinking_blocks", [])
            if blocks and blocks[-1].get("type") == piece.get("type") == "thinking":
                last = blocks[-1]
                if not last.get("signature"):
                    so_far, text = last.get("thinking", ""), piece.get("thinking", "")
                    # The piece with the signature may repeat all the text.
                    repeats = piece.get("signature") and text == so_far
                    last |= piece | {"thinking": so_far if repeats else so_far + text}
                    continue
            blocks.append(piece)
        yield from super()._add_delta(delta)
        if not self.takes_reasoning:  # This is LiteLLM's name for any provider's thoughts.
            self._opaque.pop("reasoning_content", None)
        for fragment in delta.get("tool_calls") or ():
            if fields := fragment.get("provider_specific_fields"):
                for call in self._calls.calls:
                    if call.id == fragment.get("id"):
                        call.opaque["provider_specific_fields"] = fields


@cache
def _quiet_litellm() -> Any:
    for name, value in _SWITCHES.items():
        os.environ.setdefault(name, value)
    tables = os.environ.get("TIKTOKEN_CACHE_DIR")
    litellm: Any = import_module("litellm")
    # This points tiktoken at LiteLLM's own folder, which would change how we count tokens.
    import_module("litellm.litellm_core_utils.default_encoding")
    os.environ.pop("TIKTOKEN_CACHE_DIR", None)
    if tables is not None:
        os.environ["TIKTOKEN_CACHE_DIR"] = tables
    litellm.disable_token_counter = True  # It would download tables, and pass guesses for usage.
    litellm.telemetry = False
    litellm.suppress_debug_info = True
    litellm.disable_hf_tokenizer_download = True
    # An aiohttp session that outlives its event loop prints a warning.
    litellm.disable_aiohttp_transport = True
    for name in ("LiteLLM", "LiteLLM Router", "LiteLLM Proxy"):
        logger = logging.getLogger(name)
        logger.removeHandler(litellm._logging.handler)
        logger.addHandler(logging.NullHandler())
    return litellm
