"""The draft of a request, which middleware changes through `ctx.request`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from .model import IDENTITY_SETTINGS, MinimalModel, Model, with_defaults
from .records import plain
from .tools import Tool

_TOOL_CHOICES = ("auto", "none", "required")


class _Settings(dict[str, Any]):
    """Settings that know which of them were assigned, even to the value that they had."""

    assigned: frozenset[str] = frozenset()

    def __setitem__(self, key: str, value: Any) -> None:
        self.assigned |= {key}
        super().__setitem__(key, value)

    def update(self, *given: Any, **named: Any) -> None:
        for key, value in dict(*given, **named).items():
            self[key] = value


class RequestDraft:
    """The `model`, `tools` and `settings` of one request, for middleware to change.

    It starts from the Runner's configuration, and what it ends as is sent and recorded. `tools` may
    hold any of the Runner's, and a call to one that was not offered is never run. In `settings`,
    "tool_choice" is "auto", "none", "required" or a tool's name, and other keys are sent as fields
    of the request.
    """

    __slots__ = ("_is_fallback", "_model", "_model_named", "settings", "tools")

    def __init__(
        self,
        model: Model,
        tools: Iterable[Tool],
        model_named: Callable[[str], Model],
        *,
        is_fallback: bool = False,
    ) -> None:
        self.tools: list[Tool] = list(tools)
        """The tools on offer. Any of the Runner's may be here."""
        self.settings: dict[str, Any] = _Settings(plain(model.settings))
        """The model's own settings, such as "temperature", and others such as "tool_choice"."""
        self._model, self._model_named, self._is_fallback = model, model_named, is_fallback

    @property
    def model(self) -> Model:
        """Set it to a name or a Model. The new model brings its own settings, and those that were
        changed in this draft stay. While a fallback is being tried, setting it has no effect."""
        return self._model

    @model.setter
    def model(self, model: MinimalModel | str) -> None:
        if self._is_fallback:
            return
        new = self._model_named(model) if isinstance(model, str) else with_defaults(model)
        old, now = plain(self._model.settings), self.settings
        own = now.assigned if isinstance(now, _Settings) else frozenset()
        changed = {k: v for k, v in now.items() if k in own or k not in old or old[k] != v}
        kept = {key: value for key, value in new.settings.items() if key in now or key not in old}
        self._model, self.settings = new, _Settings(plain(kept))
        self.settings.update(changed)

    def check(self, registered: Mapping[str, Tool] | None) -> None:
        """Raise ValueError if middleware left a draft that can't be recorded or resumed.

        With no `registered` tools, as in a replay, any may be offered.
        """
        if not isinstance(self.tools, list | tuple) or not isinstance(self.settings, dict):
            raise ValueError("ctx.request.tools must be a list, and ctx.request.settings a dict")
        for tool in self.tools:
            known = {getattr(tool, "name", ""): tool} if registered is None else registered
            own = known.get(tool.name) if isinstance(tool, Tool) else None
            if own is None or own.function is not tool.function:
                raise ValueError(
                    f"ctx.request.tools holds {getattr(tool, 'name', tool)!r:.80}, which is not a "
                    "Tool of this Runner's. Give the Runner every tool, and leave out here those "
                    "that this request is not to have"
                )
        if len({tool.name for tool in self.tools}) < len(self.tools):
            raise ValueError("ctx.request.tools holds a tool twice")
        for key in IDENTITY_SETTINGS:
            if self.settings.get(key) != self._model.settings.get(key):
                raise ValueError(
                    f'ctx.request.settings["{key}"] was changed or removed, but it only describes '
                    "the model. To ask another, set ctx.request.model to a name or a Model"
                )

    def final_settings(self) -> dict[str, Any]:
        """The settings to send. Raises ValueError for a choice of a tool that is not on offer."""
        settings: dict[str, Any] = plain(self.settings)
        choice = settings.pop("tool_choice", None)
        if choice is None or not self.tools:  # Providers refuse a choice among no tools.
            return settings
        if choice not in (choices := [*_TOOL_CHOICES, *(tool.name for tool in self.tools)]):
            raise ValueError(f"tool_choice is {choice!r:.80}. Use one of: {', '.join(choices)}")
        return settings | {"tool_choice": choice}
