"""The error tree.

HarnessError
├── ConfigError               a setting or an argument is wrong or missing
├── ModelError                a request failed
│   ├── ContextOverflowError  it did not fit the model's window
│   └── SummaryError          it needed a summary, and none could be written
├── ToolError                 a tool failed, in words meant for the model
├── MiddlewareError           a middleware raised, or returned an invalid view
├── MaxStepsError             the step limit came, and no answer
├── IncompleteAnswerError     the answer was cut off or filtered
├── OutputError               no answer was valid as the output asked for
├── UsageCapError             the session reached its token or cost cap
├── TurnCancelledError        a Host was told to cancel the turn
├── GuardrailError            a guardrail halted the turn
│   └── PolicyAbortError      the model kept making a call that was denied
└── SessionError
    ├── SessionNotFoundError
    ├── SessionExistsError    the id is taken
    ├── SessionBusyError      another writer has the session
    └── SessionCorruptError   the stored session is damaged
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal, TypeVar

if TYPE_CHECKING:
    from .answers import AnswerProblem
    from .snapshot import RunSnapshot

T = TypeVar("T")
Refusable = Literal[
    "images", "files", "reasoning", "tools", "chat_api", "tool_schema", "cache_marks", "forced_tool"
]


class HarnessError(Exception):
    """The base of all errors. One raised from a turn has the last checkpoint as `snapshot`."""

    snapshot: RunSnapshot | None = None


class ConfigError(HarnessError, ValueError):
    """A setting or an argument is wrong or missing."""


class Rejected(HarnessError):
    """Raised by a check. For an input the caller gets it, and for an answer the model is told."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = str(reason)


class ModelError(HarnessError):
    """A request failed. The Runner retries a `transient` one, after `retry_after` seconds.

    If the model `refuses` a part of the request, such as its images, middleware may leave that out.
    If it refuses the API, a schema, cache marks or a forced call, it is asked in another way.
    """

    def __init__(
        self,
        message: str,
        *,
        status: int | None = None,
        transient: bool = False,
        retry_after: float | None = None,
        refuses: Refusable | None = None,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.transient = transient
        self.retry_after = retry_after
        self.refuses = refuses


class ContextOverflowError(ModelError):
    """A request did not fit. `window` is the model's size in tokens, if the provider gave it."""

    def __init__(
        self, message: str, *, status: int | None = None, window: int | None = None
    ) -> None:
        super().__init__(message, status=status)
        self.window = window


class SummaryError(ModelError):
    """Older messages had to be summarised, and no whole summary came. The turn can be resumed."""


class ToolError(HarnessError):
    """Raise it in a tool to give the model these words as an error result."""


class MiddlewareError(HarnessError):
    """A middleware raised, or returned a view that no provider would take."""


class MaxStepsError(HarnessError):
    """The turn reached its step limit without an answer."""


class IncompleteAnswerError(HarnessError):
    """An answer is not whole. `text` is what there is of it, and `problem` says what happened."""

    def __init__(
        self, message: str, *, text: str = "", problem: AnswerProblem | None = None
    ) -> None:
        super().__init__(message)
        self.text = text
        self.problem = problem


class OutputError(HarnessError):
    """The model's answers were not valid as the output that was asked for."""


class UsageCapError(HarnessError):
    """The session has reached its token or cost cap. Its turn can be resumed under a higher one."""


class TurnCancelledError(HarnessError):
    """A Host was told to cancel the turn, which can be resumed."""


class GuardrailError(HarnessError):
    """A guardrail halted the turn."""


class PolicyAbortError(GuardrailError):
    """The model kept making a call that was denied."""


class SessionError(HarnessError):
    """A session could not be read or written.

    `command` is a `harness` command that helps, if there is one. The message ends with it.
    """

    def __init__(self, message: str = "", *, command: str = "") -> None:
        super().__init__(message + command)
        self.command = command


class SessionNotFoundError(SessionError):
    """The store has no session of that id."""


class SessionExistsError(SessionError):
    """The store already has a session of that id."""


class SessionBusyError(SessionError):
    """Another writer has the session."""


class SessionCorruptError(SessionError):
    """The stored session is damaged at `line`, counted from 1."""

    def __init__(self, message: str, *, line: int | None = None, command: str = "") -> None:
        super().__init__(message, command=command)
        self.line = line


def listed(option: str, given: Iterable[T]) -> list[T]:
    """The items of an option that takes several. One item on its own is an error."""
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise ConfigError(f"{option} takes a list. Put even one in brackets: {option}=[...]")
    return list(given)


def missing_extra(extra: str, needed_for: str) -> ConfigError:
    """The error for a feature whose optional packages aren't installed."""
    return ConfigError(
        f'{needed_for} needs the "{extra}" extra. In a clone of Harness: pip install ".[{extra}]"'
    )
