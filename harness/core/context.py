"""The middleware protocol, and what a middleware is given to work with."""

from __future__ import annotations

from collections.abc import Awaitable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, Protocol

from typing_extensions import TypeVar

from .errors import Refusable
from .events import Event
from .messages import Message
from .model import MinimalModel
from .request_draft import RequestDraft
from .snapshot import Turn
from .tokens import Meter
from .tools import recall_tool_among

State = TypeVar("State", default=Any)
Reason = Literal["request", "overflow", "manual"]


class ContextServices(Protocol):
    """What the pipeline does for one middleware's Context."""

    def meter(self) -> Meter:
        """Counts tokens for the draft's model as it now is."""

    def room(self) -> int:
        """The tokens that a request to that model may take in all."""

    @property
    def for_summary(self) -> bool: ...

    def emit(self, event: Event) -> None: ...

    async def view_for_summary(self) -> list[Message]: ...

    async def complete(
        self, author: str, view: Sequence[Message], model: MinimalModel | str | None, tools: bool
    ) -> Message: ...


@dataclass(slots=True)
class Context(Generic[State]):
    """What a middleware is given beside the messages: the session, the budget and the request.

    Annotate it as `Context[State]`, and a type checker knows the fields of `state`. Setting an
    attribute that it doesn't have raises, so that a slip such as `ctx.model = ...` is seen.
    """

    state: State
    """An instance of the middleware's `State`, or None. Changes are saved if `context` returns."""
    request: RequestDraft
    """The model, tools and settings that will be sent. Change them here."""
    transcript: Sequence[Message]
    """The whole session, whatever earlier middleware dropped."""
    turns: Sequence[Turn]
    deps: Any
    metadata: Mapping[str, Any]
    """A copy of the snapshot's metadata."""
    reason: Reason
    """Why the middleware runs: for a "request", after an "overflow", or "manual" in
    `Runner.compact`, whose view is not sent."""
    focus: str | None
    """What a manual compaction was asked to keep."""
    refused: Refusable | None
    """What the model has just refused, such as "images" or "tools". If middleware now changes the
    request, it is sent again."""
    scratch: dict[str, Any]
    """This middleware's own, until the turn ends or stops. Never stored."""
    _author: str = field(repr=False)
    _reserved: int = field(repr=False)
    _services: ContextServices = field(repr=False)
    _request_start: int | None = field(default=None, repr=False)

    @property
    def middleware_id(self) -> str:
        """The `id` of the middleware that was given this context."""
        return self._author

    @property
    def for_summary(self) -> bool:
        """Whether this pass is for `view_for_summary` or recall. Hide what you always hide, but
        don't make room. The state, the draft and the events of such a pass are discarded."""
        return self._services.for_summary

    async def view_for_summary(self) -> list[Message]:
        """The view that this middleware was given, with cleared results in place of their stubs.

        Earlier middleware runs again from the one that cleared them, so a result is redacted as
        it would be in a request.
        """
        return await self._services.view_for_summary()

    @property
    def tools(self) -> list[str]:
        """The names of the tools that the model is offered."""
        return [tool.name for tool in self.request.tools]

    @property
    def recall_tool(self) -> str | None:
        """The name of the tool on offer that can read what is cut or left out, if there is one."""
        return recall_tool_among(self.request.tools)

    @property
    def overhead(self) -> int:
        """The tokens of the tools' schemas, and those that later middleware reserves."""
        return self._services.meter()([], (t.spec for t in self.request.tools)) + self._reserved

    @property
    def budget(self) -> int:
        """The tokens that the messages may take: the window, less the answer and `overhead`."""
        return max(self._services.room() - self.overhead, 1)

    def count_tokens(self, messages: Iterable[Message]) -> int:
        """The size of these messages in tokens, to compare with `budget`."""
        return self._services.meter()(messages)

    @property
    def request_start(self) -> int:
        """The position of the current turn, or of the last user message if this turn has none."""
        if self._request_start is None:
            asked = (each for each in reversed(self.transcript) if each.role == "user")
            last = next((each.position or 0 for each in asked if not each.injected), 0)
            self._request_start = min(last, self.turns[-1].start) if self.turns else last
        return self._request_start

    def is_current_request(self, message: Message) -> bool:
        """Whether the caller sent this message in the current turn, or it is the user message
        that a turn with none goes on from."""
        if message.position is None or message.injected or message.role in ("assistant", "tool"):
            return False
        in_turn = bool(self.turns) and message.position >= self.turns[-1].start
        return in_turn or message.position == self.request_start

    def emit(self, event: Event) -> None:
        """Send an event to the turn's listeners."""
        self._services.emit(event)

    async def complete(
        self,
        messages: Sequence[Message] | str,
        model: MinimalModel | str | None = None,
        *,
        tools: bool = False,
    ) -> Message:
        """Ask a model for a reply to these messages, without middleware.

        The request is counted and recorded, so a resumed turn doesn't make it again. `tools=True`
        offers the turn's tools, so that the provider's prompt cache applies, but calls are never
        run. A reply that is cut off or filtered raises IncompleteAnswerError.
        """
        view = [Message.user(messages)] if isinstance(messages, str) else list(messages)
        return await self._services.complete(self._author, view, model, tools)


class ContextMiddleware:
    """Shapes a request: its messages, and through `ctx.request` its model, tools and settings.

    It never changes the transcript, and holds configuration only. What it remembers of a session
    goes in a nested pydantic class named `State`, with a default for each field. Stored state that
    no longer validates is set aside and reset, with a Notice. The state of a middleware that is no
    longer configured is kept.
    """

    id: str
    """The key of its state. The class's name by default."""
    reserved_tokens: int = 0
    """The most that it adds to a view. Earlier middleware gets that much less budget."""
    hides: bool | None = None
    """Whether what it takes out is secret, so that recall doesn't give it back. False for one that
    only makes room. By default it hides if a later one says False, as built-in trimming does."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if not hasattr(cls, "id"):
            cls.id = cls.__name__

    def context(
        self, messages: list[Message], ctx: Context
    ) -> Sequence[Message] | Awaitable[Sequence[Message]]:
        """Return the messages to send in place of `messages`. It may be async."""
        return messages
