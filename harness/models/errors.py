"""Turns a provider's errors into ours, saying whether a retry may work and what the user can do."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import Any

from harness.core.errors import ContextOverflowError, ModelError, Refusable
from harness.core.model import Prompt
from harness.core.records import now, well_formed

from .connection import Connection, is_address_of
from .http.network import connection_remedy
from .http.prompt_size import fewest_tokens
from .quirks import meanings_of

_WINDOW = re.compile(
    r'(?:"n_ctx\\?": ?|maximum (?:context|prompt|allowed input) length (?:is |of |\()|tokens > '
    r"|tokens allowed \(?|model with |context limit: \d+ \+ \d+ > |context length of only "
    r"|while limit is |exceeds the limit of |should be \[1, |input tokens exceeds |token limit: "
    r"|context size is |configured limit of |context length \()(\d[\d,]{2,10})"
)
# OpenAI and Groq give both figures. Anthropic and Gemini give only the limit.
_LIMIT_AND_REQUESTED = re.compile(
    r"(output )?tokens per [^:]{1,20}: Limit (\d+),(?: Used \d+,)? Requested ~?(\d+)", re.IGNORECASE
)
_INPUT_A_MINUTE = re.compile(
    r"of (\d[\d,]*) input tokens per minute|InputTokens\w*PerMinute[^]]*?quotaValue\W+(\d+)"
)
_LIMIT_HEADERS = ("x-ratelimit-limit-tokens", "x-ratelimit-limit-tokens-minute")
_ECHOES = ("input", "failed_generation")
_MOST_READ = 20_000
_ABOUT_FILES = re.compile(
    r"\bpdfs?\b|\b(?:input_|invalid_)?(?:file(?:_data)?|document)s?\b"
    r"|content\[\]\.type|invalid message format",
    re.IGNORECASE,
)
_ABOUT_IMAGES = re.compile(
    r"image|\bvision\b|multi-?modal|content\W* (?:must be|should be) a (?:valid )?string"
    r"|content\W*type|content parts?\b|content\W.{0,80}\b(?:array|list|sequence)\b",
    re.IGNORECASE,
)
_REFUSED_FORMS: tuple[Refusable, ...] = ("chat_api", "tool_schema", "cache_marks", "forced_tool")
_LEFT_OUT: tuple[Refusable, ...] = ("files", "images", "reasoning", "tools")
_FILTERED = " A refused message is sent again with each turn, so fork the session from before it."
_REMEDIES_FOR_SETTINGS = {
    r"\btool_choice\b": ' Leave tool_choice at "auto", and ask for the tool in a message.',
    r"\btemperature\b": " Leave the temperature unset.",
    r"\breasoning[_. ]?effort\b|does not support thinking": " Leave reasoning_effort unset.",
    # As OpenAI, Groq, Gemini and others refuse too many tools.
    r"(?i)\btools\W+(?:array too long|maximum number of items)|at most \d+ function declarations"
    r"|too many tools|more than \d+ tools|(?:maximum|number of) tools": (
        ' Offer fewer tools. For an MCP server, list those that you need in its "includeTools".'
    ),
}
_RETRY_DELAY = re.compile(r'"retryDelay": "(\d+(?:\.\d+)?)s"')
# An error inside a stream has no status, only the name of its kind.
_STATUS_OF_KIND = {
    "authentication|invalid_api_key": 401,
    "permission": 403,
    "not_found": 404,
    "rate_limit|insufficient_quota|resource_exhausted": 429,
    "invalid_request|invalid_argument|bad_?request|content_filter": 400,
    "invalid_prompt|invalid_(?:base64_)?image|image_(?:too|parse|content|file)": 400,
}


class UnreadableReplyError(Exception):
    """A body that holds no whole reply. The message says why."""


class EndlessReplyError(Exception):
    """A reply that went on past the size that the message gives."""


class InStreamError(Exception):
    """An error that the server put inside a response with status 200."""

    def __init__(self, body: Any) -> None:
        self.body = body


@contextmanager
def as_model_errors(connection: Connection, prompt: Prompt) -> Iterator[None]:
    """Turns what readers and assemblies raise into errors that name the model or its endpoint."""
    try:
        yield
    except InStreamError as error:
        raise refused(connection, None, error.body, prompt=prompt) from None
    except UnreadableReplyError as why:
        raise _incomplete(connection, str(why)) from None
    except EndlessReplyError as size:  # Not transient: another try would be paid for in full too.
        raise ModelError(
            f"The reply from {connection.endpoint} went on past {size}, so it was dropped. "
            "Set --max-output-tokens (max_output_tokens= in Python), or use another model."
        ) from None


def refused(
    connection: Connection,
    status: int | None,
    body: Any,
    headers: Mapping[str, str] | None = None,
    prompt: Prompt | None = None,
) -> ModelError:
    """The error for an HTTP failure or, with no status, for one inside a stream."""
    error = body[0] if isinstance(body, list) and body else body
    while isinstance(error, dict) and error.get("error"):
        error = error["error"]
    whole, headers = json.dumps(_without_echoes(body), default=str), headers or {}
    words = _without_key(connection, _words(error) or whole)
    status, meanings = status or _status_in(error), meanings_of(whole := whole[:_MOST_READ])
    said = f"{connection.name} at {connection.endpoint} answered {status}: {words:.500}"
    said += "" if said.endswith((".", "!", "?")) else "."
    if status == 429 or "rate_limit" in meanings:
        if for_good := _beyond_rate_limit(said, status, whole, headers, prompt):
            return for_good
        meanings.discard("overflow")
    # A server may name the output limit because the input leaves no room for it.
    if "output_limit" in meanings and not _WINDOW.search(whole):
        return ModelError(
            f"{said} Lower --max-output-tokens (max_output_tokens= in Python).", status=status
        )
    if status == 413 or ("overflow" in meanings and "images" not in meanings):
        return _overflow(said, status, whole)
    named = _attachment_named(words, connection, prompt) if status in (400, 415, 422) else None
    for what in _REFUSED_FORMS + _LEFT_OUT:  # llama.cpp and Ollama say so with a 500.
        if what in meanings or what == named:
            return ModelError(said, status=status, refuses=what)
    transient = status in (408, 409, 429) or status >= 500 or "bad_sample" in meanings
    remedy = _remedy(connection, 401 if "bad_key" in meanings else status, words)
    return ModelError(
        said + (_FILTERED if "filtered" in meanings else remedy),
        status=status,
        transient=transient and status != 501 and "no_credit" not in meanings,
        retry_after=_retry_after(headers, whole),
    )


def _without_echoes(body: Any, depth: int = 8) -> Any:
    """The error without its quotations of the request or the model, which could mislead a match."""
    if depth and isinstance(body, dict):
        return {k: _without_echoes(v, depth - 1) for k, v in body.items() if k not in _ECHOES}
    if depth and isinstance(body, list):
        return [_without_echoes(each, depth - 1) for each in body]
    return body


def _overflow(said: str, status: int, body: str) -> ModelError:
    window = _WINDOW.search(body)
    overflow = ContextOverflowError(said, status=status, window=window and _number(window[1]))
    if "token" not in body and (status == 413 or "bytes" in body):
        overflow.refuses = "images"  # They are the likely cause of too many bytes.
    return overflow


def _attachment_named(
    words: str, connection: Connection, prompt: Prompt | None
) -> Refusable | None:
    """The kind of attachment that an error mentions, if the request had one of that kind.

    Servers have too many ways to refuse a picture or a PDF for a list to hold them all.
    """
    messages, words = prompt.messages if prompt else (), words.replace(connection.model, "")
    has_files = any(each.files for each in messages)
    if has_files and _ABOUT_FILES.search(words) and "schema" not in words.lower():
        return "files"
    is_attached = has_files or any(each.images for each in messages)
    return "images" if is_attached and _ABOUT_IMAGES.search(words) else None


def _beyond_rate_limit(
    said: str, status: int, body: str, headers: Mapping[str, str], prompt: Prompt | None
) -> ModelError | None:
    """The error for a request that is larger than all of a rate limit, so that no wait helps."""
    if figures := _LIMIT_AND_REQUESTED.search(body):
        limit, size = int(figures[2]), int(figures[3])
        if figures[1] and size > limit:
            return ModelError(
                f"{said} Set --max-output-tokens (max_output_tokens= in Python) below {limit:,}.",
                status=status,
            )
    elif prompt and (limit := _tokens_a_minute(body, headers)):
        size = fewest_tokens(prompt)
    else:
        return None
    return ContextOverflowError(said, status=status, window=limit) if size > limit > 0 else None


def _tokens_a_minute(body: str, headers: Mapping[str, str]) -> int:
    """The key's limit of input tokens a minute, or 0 unless that limit refused the request."""
    if figures := _INPUT_A_MINUTE.search(body):
        limit = _number(figures[1] or figures[2])
        # Cached input doesn't count at Anthropic, so a long request may pass once the rest is back.
        left = _number(headers.get("anthropic-ratelimit-input-tokens-remaining", str(limit)))
        return limit if left >= limit else 0
    return _number(next(filter(None, map(headers.get, _LIMIT_HEADERS)), ""))


def unreachable(connection: Connection, error: BaseException) -> ModelError:
    """The error for a connection that failed or broke."""
    cause = str(error.__cause__ or "") or str(error) or type(error).__name__
    remedy = connection_remedy(connection.base_url, cause)
    return ModelError(
        f"The connection to {connection.endpoint} failed: {cause.rstrip('.')}. "
        + (remedy or "Check that the server is running and that the base URL is right."),
        transient=True,
    )


def stalled(connection: Connection, seconds: float) -> ModelError:
    """The error for a reply that stayed silent for too long."""
    return ModelError(
        f"The request to {connection.endpoint} timed out: no piece of the reply came for "
        f"{seconds:g} s. If the model is just slow, raise its timeout.",
        transient=True,
    )


def _incomplete(connection: Connection, why: str) -> ModelError:
    return ModelError(
        f"The reply from {connection.endpoint} was incomplete: {_without_key(connection, why)}. "
        "If it always is, check that the base URL is that of a streaming API.",
        transient=True,
    )


def _number(digits: str) -> int:
    return int(re.sub(r"\D", "", digits) or 0)


def _words(error: Any) -> str:
    """What an error says, on one line."""
    if isinstance(error, dict):
        metadata = error.get("metadata")  # OpenRouter's own message is "Provider returned error".
        upstream = metadata.get("raw") if isinstance(metadata, dict) else None
        error = f"{error.get('message') or error.get('detail') or ''} {upstream or ''}"
    text = str(error or "")
    if text.lstrip().startswith("<"):  # A proxy's page.
        title = re.search(r"<title>([^<]+)", text, re.IGNORECASE)
        text = title[1] if title else re.sub(r"<[^<>]*>", " ", text)
    return well_formed(" ".join(text.split()))


def _without_key(connection: Connection, text: str) -> str:
    """Removes the key, because some servers echo it and errors are stored."""
    key = connection.api_key
    return text.replace(key, "[key]") if key and len(key) >= 8 else text


def _status_in(error: Any) -> int:
    if not isinstance(error, dict):
        return 500
    for name in ("code", "status", "status_code"):
        if re.fullmatch(r"[45]\d\d", str(error.get(name))):
            return int(error[name])
    kind = " ".join(str(error.get(name)) for name in ("code", "type", "status")).lower()
    return next((status for sign, status in _STATUS_OF_KIND.items() if re.search(sign, kind)), 500)


def _remedy(connection: Connection, status: int, words: str) -> str:
    if status in (400, 422):
        return next(
            (cure for sign, cure in _REMEDIES_FOR_SETTINGS.items() if re.search(sign, words)), ""
        )
    if status == 407 and (remedy := connection_remedy(connection.base_url, words)):
        return f" {remedy}"
    if status in (401, 403) and not connection.api_key:
        return _how_to_send_a_key(connection)
    if status in (401, 403):
        where = f"in {connection.key_variable}" if connection.key_variable else "that you passed"
        return f" Check the API key {where}."
    return " Check the model's name and the base URL." if status == 404 else ""


def _how_to_send_a_key(connection: Connection) -> str:
    provider = connection.provider
    if not connection.base_url:
        return " Set the variable in which LiteLLM looks for this provider's key, or pass one."
    if connection.key_variable:
        return f" No API key was sent. Set {connection.key_variable}, or pass one."
    ways = (
        " No API key was sent. Pass this server's key with --api-key (api_key= in Python), "
        "or name its variable as the key_variable of a connection."
    )
    if provider.key_variable and not is_address_of(provider, connection.base_url):
        ways += f" To send {provider.key_variable} there, set {provider.url_variable} to that URL."
    return ways


def _retry_after(headers: Mapping[str, str], body: str) -> float | None:
    with suppress(KeyError, ValueError):
        return max(0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError, TypeError):
        return max(0, (parsedate_to_datetime(headers["retry-after"]) - now()).total_seconds())
    return float(delay[1]) if (delay := _RETRY_DELAY.search(body)) else None
