"""From a model's name and the environment to one endpoint and the one key that may go there."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from urllib.parse import urlsplit

from harness.core.api_keys import note_key
from harness.core.errors import ConfigError

from .providers import PROVIDERS, Provider

NO_KEY = ""
"""As an `api_key`: take none from the environment, except at a provider's own address."""


@dataclass(frozen=True)
class Connection:
    """One model, the endpoint that serves it, and the key that is sent there."""

    provider: Provider
    model: str
    """The name on the wire."""
    base_url: str = field(repr=False)
    api_key: str | None = field(default=None, repr=False)
    key_variable: str | None = None
    """Where the key came from, or would have."""

    def __post_init__(self) -> None:
        if self.api_key:
            note_key(self.api_key, holder=self)

    @property
    def name(self) -> str:
        """The name that picks this model again."""
        bare = self.provider.name in ("openai", "compatible")
        return self.model if bare else f"{self.provider.name}/{self.model}"

    @property
    def endpoint(self) -> str:
        """The base URL without any credentials in it, fit to be shown and stored."""
        if not self.base_url:
            return "its provider"
        url = urlsplit(self.base_url)
        return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}".rstrip("/")


def split_name(name: str) -> tuple[Provider | None, str]:
    """The provider that a name starts with, if it is a known one, and the rest."""
    prefix, slash, rest = name.strip().partition("/")
    provider = PROVIDERS.get(prefix.lower()) if slash else None
    return provider, rest if provider else name.strip()


def provider_named(name: str) -> Provider:
    if provider := PROVIDERS.get(name.strip().lower()):
        return provider
    raise ConfigError(f'"{name:.20}" is not a known provider. Use one of {", ".join(PROVIDERS)}.')


def is_openai_name(model: str) -> bool:
    return bool(re.match(r"gpt-\d|o\d", model))


def stays_at(current: Connection | None, name: str) -> bool:
    """Whether a second model's name is served where the current model is, and with its key.

    `current` is None for a local model, whose server has no other. Raises ConfigError if the name
    then doesn't say where it is, since a private session would go to OpenAI by default.
    """
    prefix, _ = split_name(name)
    if current is None:
        if not (prefix or is_openai_name(name)):
            raise ConfigError(
                f'Say where "{name}" is: put its provider or connection and "/" first.'
            )
        return False
    provider = current.provider
    if prefix:
        return prefix in (provider, PROVIDERS["compatible"])
    if provider.name in ("openai", "responses") or not is_openai_name(name):
        return True
    # A server of the user's that speaks OpenAI's API may be a gateway to OpenAI's models.
    return provider.name != "anthropic" and _preset_at(current.base_url) != provider


def connection_beside(current: Connection, name: str) -> Connection:
    """The connection to another model at the same endpoint."""
    prefix, model = split_name(name)
    provider = current.provider
    if provider.name == "litellm" and not current.base_url:
        same = litellm_provider(model) == litellm_provider(current.model)
        return replace(current, model=model, api_key=current.api_key if same else None)
    if provider.name in ("openai", "compatible") and not prefix:
        provider = _provider_for(model, current.base_url)
    return replace(current, provider=provider, model=model)


def litellm_provider(model: str) -> str:
    """The part of a name under `litellm/` by which LiteLLM picks an address."""
    return model.partition("/")[0]


def endpoint_of(base_url: str) -> str:
    """A base URL as it is shown and stored. Raises ConfigError if it is no URL."""
    _check_url(base_url := base_url.strip())
    base_url = base_url.rstrip("/").removesuffix("/chat/completions")
    return Connection(PROVIDERS["compatible"], "", base_url).endpoint


def connect(name: str | None, base_url: str | None, api_key: str | None) -> Connection:
    """The connection for a model's name. Raises ConfigError for a bad URL or a missing key."""
    provider, model = split_name(name or "")
    base_url = base_url or (provider or PROVIDERS["openai"]).url_from_variable
    if base_url:
        _check_url(base_url := base_url.strip())
        base_url = base_url.rstrip("/").removesuffix("/chat/completions")
        names_an_api = provider and (
            provider.name in ("responses", "litellm")
            # Other providers offer Anthropic's API too, and have their users set this variable.
            or (provider.name == "anthropic" and _is_in_variable(provider, base_url))
        )
        if provider and not names_an_api and (host := _preset_at(base_url)) and host != provider:
            # At OpenRouter or Groq, "openai/" is part of a model's name.
            model = model if provider.name == "compatible" else (name or "").strip()
            provider = host
    provider = provider or _provider_for(model, base_url)
    if not model:
        raise ConfigError('No model is named. Give one, such as "gpt-4.1" or "ollama/qwen3".')
    url = base_url or provider.base_url or ""
    if not url and provider.name != "litellm":  # It knows its providers' addresses.
        raise ConfigError(f'"{name}" needs a base URL.')
    # A preset's address gets that preset's key, whatever the model's name says.
    preset = _preset_at(url)
    owner = preset or provider
    given = api_key or (api_key == NO_KEY and not preset)
    variable = owner.key_variable if is_address_of(owner, url) and not given else None
    key = (api_key or os.environ.get(variable or "", "")).strip() or None
    if key is None and preset and variable:
        raise ConfigError(
            f'"{name}" needs an API key. Set {variable}, pass a key, '
            "or give the base URL of a server that needs none."
        )
    if key and not re.fullmatch(r"[!-~]+", key):
        raise ConfigError(
            f"{variable or 'The API key'} has a character that no key has. Copy it again."
        )
    if preset and (issuer := _issuer(key)) and issuer != preset:
        raise ConfigError(
            f"{variable or 'The API key'} is a key for {issuer.name}, so it is not sent to "
            f'{preset.name}. Name a model that starts with "{issuer.name}/", or use another key.'
        )
    return Connection(provider, model, url, key, variable)


def default_model(base_url: str | None = None, api_key: str | None = None) -> str | None:
    """A current model of the first provider that there is a key for."""
    base_url = base_url or PROVIDERS["openai"].url_from_variable
    if base_url:
        _check_url(base_url := base_url.strip())
    candidates = [_preset_at(base_url) or PROVIDERS["openai"]] if base_url else PROVIDERS.values()
    if not base_url and (issuer := _issuer(api_key)):
        candidates = [issuer]
    for provider in candidates:
        if provider.default_model and (api_key or os.environ.get(provider.key_variable or "")):
            return Connection(provider, provider.default_model, "").name
    return None


def is_address_of(provider: Provider, url: str) -> bool:
    """Whether secrets from the provider's variables may go to this base URL."""
    at_home = provider.base_url and origin(provider.base_url) == origin(url)
    return bool(at_home) or _is_in_variable(provider, url)


def origin(url: str) -> tuple[str, str, int]:
    """A URL's scheme, host and port."""
    parts = urlsplit(url)
    port = parts.port or (443 if parts.scheme == "https" else 80)
    return parts.scheme, (parts.hostname or "").rstrip("."), port


def _is_in_variable(provider: Provider, url: str) -> bool:
    """The path counts too: at a gateway, another path can be another customer's."""

    def address(url: str) -> object:
        path = urlsplit(url).path.rstrip("/")
        return origin(url), re.sub(r"(/v1)?(/chat/completions|/messages)?$", "", path)

    if named := provider.url_from_variable:
        with suppress(ValueError):  # The variable holds no URL.
            return address(named) == address(url)
    return False


def _provider_for(model: str, base_url: str | None) -> Provider:
    """The provider of a name with no known prefix."""
    if base_url:
        dialect = "openai" if is_openai_name(model) else "compatible"
        return _preset_at(base_url) or PROVIDERS[dialect]
    if "/" in model:
        known = ", ".join(name for name in PROVIDERS if name != "compatible")
        raise ConfigError(
            f'"{model.partition("/")[0]}" is not a known provider. '
            f"Use one of {known}, or give the server's base URL."
        )
    return PROVIDERS["openai"]


def _issuer(key: str | None) -> Provider | None:
    key = (key or "").strip()
    return next((p for p in PROVIDERS.values() if key.startswith(p.key_prefixes)), None)


def _preset_at(url: str) -> Provider | None:
    return next((p for p in PROVIDERS.values() if p.base_url and _at(p.base_url) == _at(url)), None)


def is_on_this_machine(url: str) -> bool:
    return urlsplit(url).hostname in ("localhost", "127.0.0.1", "::1", "0.0.0.0")


def _at(url: str) -> str:
    """What identifies a URL's server: its host, or its port if it is on this machine."""
    parts = urlsplit(url)
    port = parts.port  # Raises ValueError if it is no number.
    return f"localhost:{port}" if is_on_this_machine(url) else (parts.hostname or "").rstrip(".")


def _check_url(url: str) -> None:
    try:
        valid = urlsplit(url).scheme in ("http", "https") and _at(url) and url.isprintable()
    except ValueError:
        valid = False
    if not valid:
        raise ConfigError("The base URL is not a URL. Write it like http://localhost:8080/v1.")
