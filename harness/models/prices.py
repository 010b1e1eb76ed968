"""What a request cost when its provider didn't say, from the price list in genai-prices."""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from harness.core.usage import Usage

from .connection import is_on_this_machine

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

log = logging.getLogger(__name__)

# LiteLLM's prefixes, where the price list has another name for the provider.
_LISTED_AS = {
    "bedrock": "aws",
    "fireworks_ai": "fireworks",
    "gemini": "google",
    "moonshot": "moonshotai",
    "together_ai": "together",
    "vertex_ai": "google",
    "xai": "x-ai",
}


def priced(usage: Usage, settings: Mapping[str, Any]) -> Usage:
    """The usage with a cost, if a model with these settings has a known price."""
    model, endpoint = settings["model"], settings.get("endpoint") or ""
    if _runs_here(settings["provider"], endpoint, model):
        return replace(usage, cost=0.0)
    by_litellm = settings["provider"] == "litellm" and not endpoint
    if not (listing := _listing_by_prefix(model) if by_litellm else _listing_at(endpoint, model)):
        return usage
    import genai_prices

    # The list refuses parts that are larger than their whole, which some servers report.
    cached = min(usage.cached_tokens, usage.input_tokens)
    tokens = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        cache_read_tokens=cached,
        cache_write_tokens=min(usage.cache_write_tokens, usage.input_tokens - cached),
        output_tokens=usage.output_tokens,
        output_reasoning_tokens=min(usage.reasoning_tokens, usage.output_tokens),
    )
    provider, listed = listing
    tier = (settings.get("extra") or {}).get("service_tier")
    context = {"service_tier": tier} if isinstance(tier, str) else None
    price = listed.calc_price(tokens, provider, price_context=context)
    return replace(usage, cost=float(price.total_price), cost_estimated=True)


def _runs_here(provider: str, endpoint: str, model: str) -> bool:
    """Whether the model is known to run here. Another local server may be a paid one's proxy."""
    if provider == "ollama":
        return is_on_this_machine(endpoint) and not model.endswith((":cloud", "-cloud"))
    return provider == "local" and (not endpoint or is_on_this_machine(endpoint))


@lru_cache(maxsize=256)
def _listing_at(endpoint: str, model: str) -> tuple[Provider, ModelInfo] | None:
    """The model's prices at this endpoint. A gateway may charge anything for "gpt-4.1"."""
    if not endpoint.startswith("https://") or is_on_this_machine(endpoint):
        return None
    end_of_host = len(f"https://{urlsplit(endpoint).hostname}")
    for provider in _providers():
        # Many of the patterns would also take api.openai.com.gateway.example.
        match = re.match(provider.api_pattern, endpoint.lower())
        if match and match.end() >= end_of_host:
            return _listing(provider, model)
    return None


@lru_cache(maxsize=256)
def _listing_by_prefix(name: str) -> tuple[Provider, ModelInfo] | None:
    """LiteLLM goes to the provider in the name, unless a variable sends it elsewhere."""
    prefix, _, model = name.partition("/")
    for suffix in ("API_BASE", "BASE_URL"):
        if endpoint := os.environ.get(f"{prefix.upper()}_{suffix}"):
            return _listing_at(endpoint, model)
    wanted = _LISTED_AS.get(prefix, prefix)
    return next((_listing(each, model) for each in _providers() if each.id == wanted), None)


def _listing(provider: Provider, model: str) -> tuple[Provider, ModelInfo] | None:
    listed = provider.find_model(model.lower(), all_providers=_providers())
    return (provider, listed) if listed else None


def _providers() -> list[Provider]:
    try:
        from genai_prices.data import providers
    except ImportError:
        log.info('Costs are not estimated, because the "prices" extra is not installed.')
        return []
    return providers
