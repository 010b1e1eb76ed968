"""Tools: a function or a JSON Schema, made into something that a model can call."""

from __future__ import annotations

import inspect
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import (
    Annotated,
    Any,
    Generic,
    Literal,
    NoReturn,
    Protocol,
    TypedDict,
    TypeVar,
    Unpack,
    overload,
)

from .annotations import parameter_of_type
from .errors import ConfigError
from .messages import Message, ToolCall
from .read_only import read_only
from .records import plain, well_formed
from .requests import ToolSpec
from .schemas import FunctionSchema, schema_checker

Deps = TypeVar("Deps")


class _NeverInASchema:
    """Marks a field that the model must not fill, so that no schema can be made with it."""

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> NoReturn:
        raise TypeError("a ToolContext must be one parameter of its own, not part of another")


class ToolEffects(Protocol):
    """What the Runner does with a running tool's metadata and progress."""

    def update_metadata(self, values: dict[str, Any]) -> None: ...

    def progress(self, text: str) -> None: ...


@dataclass(frozen=True)
class ToolContext(Generic[Deps]):
    """Given to a tool's parameter of this type, which the model never sees."""

    deps: Annotated[Deps, _NeverInASchema()]
    """What was passed to the turn as `deps=`."""
    metadata: Mapping[str, Any] = field(default_factory=dict)
    """Read-only. A tool changes it with `update_metadata`."""
    transcript: Sequence[Message] = ()
    call_id: str = ""
    key: str = ""
    """Random and stored with the call, so the same on a rerun: for services that deduplicate."""
    text_as_sent: Callable[[Message], str] = field(
        default=lambda result: result.text, repr=False, compare=False, kw_only=True
    )
    """Gives what the model was sent of an earlier result, which middleware may have shortened."""
    _effects: ToolEffects | None = field(default=None, repr=False, compare=False, kw_only=True)

    def update_metadata(self, **values: Any) -> None:
        """Set these keys of the snapshot's metadata, together with this call's result.

        If the tool fails, none is set. If calls that run at once set the same key, the last to
        finish wins.
        """
        values = plain(values)
        if self._effects:
            self._effects.update_metadata(values)
        object.__setattr__(self, "metadata", read_only({**self.metadata, **values}))

    def progress(self, text: str) -> None:
        """Tell listeners how the call is going, in a ToolProgress event. It is not stored."""
        if self._effects:
            self._effects.progress(well_formed(str(text)))


@dataclass(frozen=True)
class ToolResult:
    """A tool's value, with JSON to keep as the result's `details`, which the model never sees."""

    value: Any
    details: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class EndTurn:
    """Return it from a tool to make `value` the turn's answer, with no further request.

    The turn ends once the reply's other calls have finished. The value must fit the turn's
    `output=` if it has one. If several calls return one, the first in call order counts.
    """

    value: Any


@dataclass(frozen=True)
class Verdict:
    """A guard's or a policy's decision on a call. `reason` is shown to the person who is asked, or
    to the model if the call is denied."""

    action: Literal["allow", "ask", "deny"]
    reason: str = ""


Guard = Callable[[ToolCall, ToolContext[Any]], Verdict | Awaitable[Verdict]]
Preview = Callable[[ToolCall, ToolContext[Any]], str | ToolResult | Awaitable[str | ToolResult]]


class ToolOptions(TypedDict, total=False):
    """The options of `@tool`. Tool describes each."""

    idempotent: bool
    read_only: bool
    polls: bool
    timeout: float | None
    parallel: bool
    guard: Guard | None
    preview: Preview | None
    offered: Callable[[Sequence[Message]], bool] | None
    recalls: bool
    external: bool


@dataclass(frozen=True, eq=False)
class Tool:
    """A function that a model may call. Make one with `@tool` or `Tool.from_schema`.

    Calling a Tool yourself calls the plain function.
    """

    name: str
    """1 to 64 letters, digits, `_` or `-`."""
    description: str
    parameters: dict[str, Any]
    function: Callable[..., Any]
    validate: Callable[[ToolCall], dict[str, Any]]
    """The function's keyword arguments for a call. Raises ValueError, saying what is wrong."""
    context_parameter: str | None = None
    idempotent: bool = False
    """Safe to run again if a crash left its effect unknown."""
    read_only: bool = False
    """It changes nothing. Guardrails count such calls, but nothing enforces it."""
    timeout: float | None = None
    """In seconds. None leaves it to the Runner, and `math.inf` sets no limit."""
    parallel: bool = True
    """False makes it run alone, in call order."""
    guard: Guard | None = None
    """Its own verdict on a call. A denial always stands, and so does "ask", unless the policy
    allows this tool by name or pattern."""
    preview: Preview | None = None
    """What a call would do, such as a diff, for the person who is asked. An approval holds only
    while this stays the same, or, if it is a ToolResult, while its details do. A ToolError ends
    the call with no question."""
    offered: Callable[[Sequence[Message]], bool] | None = None
    """Given the transcript, whether the model has this tool yet. By default it has."""
    polls: bool = False
    """It is called until something changes, so guardrails don't count its repeats as a loop."""
    recalls: bool = False
    """It reads a message of the transcript by `position`, so the mark of a cut points to it."""
    external: bool = False
    """Its function is never run. The turn waits until `resume` is given the call's result."""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", self.name):
            raise ConfigError(
                f'Providers refuse the tool name "{self.name}". '
                "Pass name= with 1 to 64 letters, digits, _ or -."
            )
        if self.timeout is not None and not self.timeout > 0:
            raise ConfigError(
                f'The timeout of "{self.name}" must be above 0, or math.inf for none.'
            )
        if inspect.isgeneratorfunction(self.function) or inspect.isasyncgenfunction(self.function):
            raise ConfigError(f'The tool "{self.name}" yields. Make it return its whole result.')

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    @cached_property
    def spec(self) -> ToolSpec:
        """The name, description and schema that the model is sent."""
        return ToolSpec(self.name, self.description, plain(self.parameters))

    @classmethod
    def from_schema(
        cls,
        name: str,
        description: str,
        parameters: dict[str, Any],
        handler: Callable[..., Any],
        **options: Unpack[ToolOptions],
    ) -> Tool:
        """A tool whose arguments are checked against a JSON Schema (Draft 2020-12), and passed
        to the sync or async handler by keyword."""
        check = schema_checker(parameters, f'The schema of the tool "{name}"')
        if parameters.get("type", "object") != "object":
            raise ConfigError(f'The schema of the tool "{name}" must have "type": "object".')
        return cls(
            name,
            description,
            {"type": "object", "properties": {}} | parameters,
            handler,
            lambda call: check(call.parse()),
            _context_parameter(handler),
            **options,
        )


@overload
def tool(
    function: Callable[..., Any],
    /,
    *,
    name: str | None = None,
    description: str | None = None,
    **options: Unpack[ToolOptions],
) -> Tool: ...
@overload
def tool(
    *, name: str | None = None, description: str | None = None, **options: Unpack[ToolOptions]
) -> Callable[[Callable[..., Any]], Tool]: ...
def tool(
    function: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    description: str | None = None,
    **options: Unpack[ToolOptions],
) -> Tool | Callable[[Callable[..., Any]], Tool]:
    """Make a sync or async function a tool, described by its type hints and docstring."""
    if function is None:
        return partial(tool, name=name, description=description, **options)
    context = _context_parameter(function)
    schema = FunctionSchema(function, without=context)
    return Tool(
        name or schema.name,
        description or schema.description,
        schema.parameters,
        function,
        lambda call: schema.validate(call.arguments),
        context,
        **options,
    )


def recall_tool_among(tools: Iterable[Tool]) -> str | None:
    """The name of the tool that can read what was cut, if there is one."""
    return next((each.name for each in tools if each.recalls), None)


def _context_parameter(function: Callable[..., Any]) -> str | None:
    if not callable(function):
        remedy = " Pass its as_tool(name, description)." if hasattr(function, "as_tool") else ""
        raise ConfigError(f"{function!r:.80} is no function, so it can't be a tool.{remedy}")
    return parameter_of_type(function, ToolContext)
