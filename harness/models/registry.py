"""Models by name."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pkgutil import resolve_name
from typing import Any, Unpack

from harness.core.model import Model, Prompt

from .connection import connect, connection_beside, split_name, stays_at
from .local.model import LocalModel
from .providers import PROVIDERS
from .remote import ModelOptions, RemoteModel


def model_named(
    name: str | None,
    *,
    base_url: str | None = None,
    api_key: str | None = None,
    notify: Callable[[str], None] | None = None,
    **options: Unpack[ModelOptions],
) -> Model:
    """The model for a name such as "gpt-4.1", "ollama/qwen3" or "local/<repository or path>".

    A local model is downloaded if need be and started now; `notify` gets lines about that.
    """
    provider, rest = split_name(name or "")
    if provider and provider.name == "local" and not base_url:
        return LocalModel(rest or None, notify, **options)
    connection = connect(name, base_url, api_key)
    model: Model = resolve_name(connection.provider.model_class)(connection, **options)
    return model


def model_beside(model: Model, name: str) -> Model:
    """A second model by name: at the first one's endpoint, unless the name says another."""
    if isinstance(model, RemoteModel):
        current = None if isinstance(model, LocalModel) else model.connection
        if stays_at(current, name):
            return type(model)(
                connection_beside(model.connection, name),
                timeout=model.timeout,
                limit_field=model.settings.get("limit_field"),
            )
    return model_named(name)


def encoder_for(settings: Mapping[str, Any]) -> Callable[[Prompt], bytes] | None:
    """What wrote the body of a request with these settings. None unless a built-in model did."""
    provider = PROVIDERS.get(str(settings.get("provider")))
    return resolve_name(provider.model_class).body_of if provider else None
