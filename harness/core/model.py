"""The Model protocol: all that the Runner reads of a language model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, Literal, Protocol, cast

from .errors import ConfigError
from .events import Emit
from .messages import Message
from .requests import ToolSpec
from .usage import Usage

IDENTITY_SETTINGS = ("provider", "endpoint", "model")
"""The settings that say which model a request goes to. Only the model itself sets them."""


@dataclass(frozen=True)
class Prompt:
    """What a model is asked: messages, tools and settings. All are recorded before it is sent."""

    messages: Sequence[Message]
    tools: tuple[ToolSpec, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    scratch: dict[object, Any] = field(default_factory=dict, compare=False, repr=False)
    """Where a model may leave work for the session's next request to reuse. It is never stored."""


@dataclass(frozen=True)
class Reply:
    """A model's answer to one prompt, and why it ended."""

    message: Message
    usage: Usage | None = None
    finish: Literal["stop", "length", "content_filter"] = "stop"


class Model(Protocol):
    """A language model. Only `name` and `reply` have no default."""

    name: str
    settings: Mapping[str, Any] = MappingProxyType({})
    """JSON that is recorded with each request, and handed back in the prompt."""
    context_window: int | None = None
    supports_images: bool = True
    supports_files: bool = True
    """Whether it reads the PDFs in a message's `files`."""
    supports_tools: bool = True

    async def reply(self, prompt: Prompt, emit: Emit) -> Reply:
        """Make one attempt, emitting deltas as they come. Raise ModelError if it fails."""

    async def learn_window(self) -> None:
        """Set `context_window`, if only the server knows it. Called before a request is sized."""
        return

    def priced(self, usage: Usage) -> Usage:
        """The usage with a cost. It is asked only when the provider reported none."""
        return usage

    async def aclose(self) -> None:
        """Release its connections."""
        return


class MinimalModel(Protocol):
    """The least that a model needs. A Runner fills in the rest with Model's defaults."""

    @property
    def name(self) -> str:
        """The name that is recorded with each request."""

    async def reply(self, prompt: Prompt, emit: Emit) -> Reply:
        """Make one attempt at a reply. Raise ModelError if it fails."""


def with_defaults(model: MinimalModel) -> Model:
    """The object as a whole Model. Raises ConfigError if it is none."""
    if Model in type(model).__mro__ or isinstance(model, _WithDefaults):
        return cast(Model, model)
    if not hasattr(model, "reply") or not hasattr(model, "name"):
        raise ConfigError(f"{model!r:.80} is no model. Pass a name, or see the Model protocol.")
    return cast(Model, _WithDefaults(model))


@dataclass(frozen=True)
class _WithDefaults:
    """Stands for an object that doesn't subclass Model, and fills in the members that it lacks."""

    model: MinimalModel

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or hasattr(self.model, name) or name not in vars(Model):
            return getattr(object.__getattribute__(self, "model"), name)
        default = vars(Model)[name]
        return default.__get__(self) if callable(default) else default
