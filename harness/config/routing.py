"""Which model and endpoint a conversation goes to: at its start, on resuming, and on a change.

A session moves to another endpoint only when the user names one. A variable or a default in the
config file doesn't count, and what the session says of itself never picks a key.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from harness.core.errors import ConfigError
from harness.models.choice import (
    choose_model,
    is_safe_to_resume_with,
    model_of_provider,
    recorded_model_name,
    untrusted_model_error,
)
from harness.models.connection import (
    connection_beside,
    endpoint_of,
    is_openai_name,
    provider_named,
    split_name,
    stays_at,
)
from harness.models.providers import PROVIDERS

from .known_endpoints import note_use, was_used
from .settings import Settings
from .table import SETTINGS

if TYPE_CHECKING:
    from harness.core.requests import Request
    from harness.core.snapshot import RunSnapshot


def routed(flags: Settings, snapshot: RunSnapshot | None, *, embedded: bool) -> Settings:
    """The settings, with a model and endpoint for this session, or with None for a new one.

    `embedded` allows the local default model when there is no other.
    """
    requests = reversed(snapshot.requests if snapshot else ())
    last = next((each for each in requests if each.purpose == "turn"), None)
    return _routed_after(flags, last, embedded)


def routed_like(flags: Settings, request: Request) -> Settings:
    """The settings for sending a stored request again, by the rules for resuming its session."""
    if not (_names_a_provider(request) or flags.model or flags.provider or flags.base_url):
        raise ConfigError(
            f'That request went to "{request.model:.80}", a model of an application\'s own. '
            "Name one with --model."
        )
    return _routed_after(flags, request, embedded=True)


def _names_a_provider(request: Request) -> bool:
    return request.settings.get("provider") in tuple(PROVIDERS)


def _routed_after(flags: Settings, last: Request | None, embedded: bool) -> Settings:
    flags = replace(_with_provider_as_prefix(flags), is_routed=True)
    if last is None or not _names_a_provider(last):
        return _afresh(flags, embedded)
    if flags.base_url and (flags.model or endpoint_of(flags.base_url) != _endpoint_in(last)):
        return _afresh(flags, embedded)
    if flags.model:
        return _with_another_model(flags, flags.model, last, embedded)
    return _as_before(flags, last, embedded)


def rerouted(settings: Settings, name: str) -> Settings:
    """Another model: at the same endpoint, unless its name is a connection's or a provider's."""
    changed, now = replace(settings, model=name), settings.connection()
    prefix, rest = split_name(name)
    if not changed.named_connection and stays_at(now, name) and now:
        if settings.named_connection:
            return replace(settings, model=f"{settings.named_connection.name}/{rest}")
        if now.provider.name == "litellm" and not now.base_url:
            beside = connection_beside(now, name)
            return replace(changed, model=beside.name, api_key=beside.api_key)
        bare = prefix or now.provider.name in ("openai", "compatible")
        return changed if bare else replace(settings, model=f"{now.provider.name}/{name}")
    return _at_its_own_endpoint(replace(changed, base_url=None, api_key=None))


def remember(settings: Settings) -> None:
    """Let sessions come back to this model and endpoint without flags."""
    if settings.named_connection:
        return
    if (connection := settings.connection()) is None:
        note_use(settings.model or "", None)
    elif connection.base_url == connection.endpoint or not connection.base_url:
        note_use(f"{connection.provider.name}/{connection.model}", connection.base_url)


def _with_provider_as_prefix(flags: Settings) -> Settings:
    if not flags.provider:
        return flags
    provider = provider_named(flags.provider)
    name = flags.model or SETTINGS["model"].in_environment()
    name = name or model_of_provider(provider, _base_url(flags), flags.api_key)
    prefix, rest = split_name(name)
    model = f"{provider.name}/{rest if prefix == provider else name}"
    return replace(flags, provider=None, model=model)


def _base_url(flags: Settings) -> str | None:
    return flags.base_url or SETTINGS["base_url"].in_environment()


def _afresh(flags: Settings, embedded: bool) -> Settings:
    named = replace(flags, model=flags.model or flags.usual_model)
    if not (named.is_local or named.named_connection):
        named = replace(named, base_url=_base_url(flags))
    if named.model:
        return named
    return replace(named, model=choose_model(named.base_url, named.api_key, embedded=embedded))


def _as_before(flags: Settings, last: Request, embedded: bool) -> Settings:
    name, endpoint = recorded_model_name(last), _endpoint_in(last)
    on_the_wire = last.settings.get("model")
    # A key from a flag goes only where a flag, a variable or the key's own prefix says.
    key_is_free = flags.base_url or not flags.api_key
    if key_is_free and (
        named := flags.config.connections.get(str(last.settings.get("connection")))
    ):
        own = on_the_wire == named.model or not named.base_url or named.provider == "litellm"
        again = replace(flags, model=named.name if own else f"{named.name}/{on_the_wire}")
        if _endpoint(again) == endpoint:
            return again
    for base_url in dict.fromkeys([_base_url(flags), flags.base_url]):
        if is_safe_to_resume_with(name, endpoint, base_url, flags.api_key, embedded=embedded):
            return _unless_shadowed(replace(flags, model=name, base_url=base_url), last)
    if key_is_free and was_used(f"{last.settings['provider']}/{on_the_wire}", endpoint):
        return _unless_shadowed(replace(flags, model=name, base_url=endpoint), last)
    raise untrusted_model_error(name, last)


def _unless_shadowed(settings: Settings, last: Request) -> Settings:
    """A model that is called like a connection must not be taken for it."""
    if settings.named_connection:
        return replace(settings, model=f"{last.settings['provider']}/{settings.model}")
    return settings


def _with_another_model(flags: Settings, name: str, last: Request, embedded: bool) -> Settings:
    with suppress(ConfigError):
        if _endpoint(fresh := _afresh(flags, embedded)) == _endpoint_in(last):
            return fresh
    before = None
    with suppress(ConfigError):
        before = _as_before(replace(flags, model=None), last, embedded)
    if before and not flags.api_key:
        return rerouted(before, name)
    prefix = split_name(name)[0]
    was_at_preset = _endpoint_in(last) == PROVIDERS[last.settings["provider"]].base_url
    names_an_endpoint = flags.named_connection or (prefix and prefix.name != "compatible")
    if names_an_endpoint or (was_at_preset and is_openai_name(name)):
        return _at_its_own_endpoint(flags)
    raise ConfigError(
        f"This session was last sent to {_endpoint_in(last) or last.model}, and {name} doesn't "
        "say where it goes now. Add --base-url, or put a provider or a connection before the name."
    )


def _at_its_own_endpoint(settings: Settings) -> Settings:
    """Not where its provider's base URL variable would send it."""
    provider = split_name(settings.model or "")[0] or PROVIDERS["openai"]
    if settings.named_connection or not provider.url_from_variable:
        return settings
    return replace(settings, base_url=provider.base_url)


def _endpoint(settings: Settings) -> str | None:
    connection = settings.connection()
    return connection.endpoint if connection and connection.base_url else None


def _endpoint_in(request: Request) -> str | None:
    endpoint = str(request.settings.get("endpoint") or "")
    return endpoint if endpoint.startswith("http") else None
