"""The public Runner: core's loop, with defaults and model names wired in."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Callable, Iterable, Iterator, Mapping
from copy import copy
from dataclasses import replace
from typing import Any, Self, Unpack, cast

from .core.approver import Approver
from .core.closing import Closeable
from .core.context import ContextMiddleware
from .core.errors import ConfigError, listed
from .core.events import AnyEvent
from .core.loop.caps import Caps
from .core.loop.checks import Check, checks_in
from .core.loop.instructions import Instructions, InstructionsFunction
from .core.loop.model_step import ModelStep
from .core.loop.pipeline import checked
from .core.loop.running_turn import Hooks, Oversight, RunningTurn, check_options
from .core.loop.streaming import stream_events
from .core.loop.sub_agent import SameModelAgent, SubAgent
from .core.loop.tool_execution import RESULT_CHARS, ToolLimits
from .core.loop.tool_step import ToolStep
from .core.loop.turn_loop import Messages, TurnLoop
from .core.loop.turn_loop import TurnOptions as TurnOptions
from .core.loop.waiting_calls import Approvals, Results
from .core.model import MinimalModel, Model, with_defaults
from .core.protocols import Gate, Guardrail, TokenCounter
from .core.snapshot import RunSnapshot
from .core.threads import iterate_sync, run_sync
from .core.tools import Tool, ToolOptions, tool
from .middleware.refusals import LeaveOutRefused
from .middleware.token_counting import best_counter
from .models.registry import model_beside, model_named
from .safety.guardrails import Guardrails
from .safety.policy import Policy


class ResumeOptions(Hooks, total=False):
    """What a call that finishes a turn takes."""

    results: Results | None
    """For the calls of external tools that wait, by id."""
    output: Any
    """The turn's output type, where it can't be found by its name."""


class Runner(Closeable):
    """Runs turns. It holds configuration only, so one Runner serves any number of sessions.

    Args:
        model: A name such as "gpt-4.1", or any object that meets the Model protocol.
        instructions: Text, or a sync or async function of `ctx` that gives it. It leads every
            request, is never trimmed, and is not in the transcript.
        tools: Tools, or plain functions to be made into tools.
        middleware: Shapes each request, in this order.
        input_checks: Functions of `(message, ctx)`, run on each user message before it is stored.
            One returns None or a changed message, or raises Rejected, which the caller gets.
        reply_checks: The same for the model's replies, which then stream only once they have
            passed. A rejected answer goes back to the model.
        fallbacks: Names or models, tried in order when one is out of reach after its retries.
        base_url: An OpenAI-compatible endpoint for a model given by name.
        api_key: Its key. By default it is read from the provider's variable.
        context_window: The model's window in tokens, if it isn't a well-known model.
        max_steps: Replies a turn. After them, the model is asked once to answer without tools.
        final_answer: False raises MaxStepsError at the limit, without that last request.
        max_retries: How often a request is sent again after a transient failure.
        tool_timeout: Seconds for a tool that sets no timeout of its own.
        max_parallel_calls: How many calls run at once. With sub-agents, at each depth of the tree.
        max_result_chars: Longer results are cut, with a mark.
        output_retries: How often an invalid or rejected answer is sent back to be corrected.
        token_cap: No request starts once the session has used this many tokens.
        cost_cap: The same, in US dollars.
        policy: Allows, denies or asks about each call. Without one, each tool's own guard
            decides, and a tool with none runs. A dict adjusts the defaults: see `Policy.adjusted`.
        approver: Answers the policy's questions. Without one, the turn is stored as waiting.
        guardrails: Halt a turn that goes nowhere. None switches them off.
        token_counter: Replaces tiktoken.
        trace_content: True puts messages, arguments and results in OpenTelemetry spans.
    """

    def __init__(
        self,
        model: str | MinimalModel | None = None,
        *,
        instructions: str | InstructionsFunction | None = None,
        tools: Iterable[Tool | Callable[..., Any]] = (),
        middleware: Iterable[ContextMiddleware] = (),
        input_checks: Iterable[Check] = (),
        reply_checks: Iterable[Check] = (),
        fallbacks: Iterable[str | MinimalModel] = (),
        base_url: str | None = None,
        api_key: str | None = None,
        context_window: int | None = None,
        max_steps: int = 25,
        final_answer: bool = True,
        max_retries: int = 2,
        tool_timeout: float = 30,
        max_parallel_calls: int = 64,
        max_result_chars: int = RESULT_CHARS,
        output_retries: int = 2,
        token_cap: int | None = None,
        cost_cap: float | None = None,
        policy: Gate | Mapping[str, Any] | None = None,
        approver: Approver | None = None,
        guardrails: Guardrail | None = Guardrails(),  # noqa: B008 (It is frozen.)
        token_counter: TokenCounter | None = None,
        trace_content: bool = False,
    ) -> None:
        if min(max_steps, tool_timeout, max_result_chars, context_window or 1) <= 0:
            raise ConfigError(
                "max_steps, tool_timeout, max_result_chars and context_window must be above 0."
            )
        if max_parallel_calls < 1:
            raise ConfigError("max_parallel_calls must be 1 or more.")
        self._made_models: dict[str | None, Model] = {}
        """Those that were made here from a name, and so are this Runner's to close."""
        if model is None or isinstance(model, str):
            model = self._made_models[model] = model_named(
                model, base_url=base_url, api_key=api_key, context_window=context_window
            )
            context_window = None  # The model has it now, and a local one may have lowered it.
        elif base_url or api_key:
            raise ConfigError("base_url and api_key go with a model's name, not a model object.")
        self.model = cast(Model, model)
        tools, middleware = listed("tools", tools), listed("middleware", middleware)
        self.tools = tuple(each if isinstance(each, Tool) else tool(each) for each in tools)
        self.middleware = checked(middleware)
        self.max_steps = max_steps

        async def counter() -> TokenCounter:
            return token_counter or await best_counter()

        gate = Policy.adjusted(policy) if isinstance(policy, Mapping) else policy
        oversight = Oversight(gate, approver, Caps(token_cap, cost_cap))
        limits = ToolLimits(tool_timeout, max_result_chars)
        tool_step = ToolStep(self.tools, limits, max_parallel_calls, oversight)
        if isinstance(gate, Policy):
            gate.check_names(tool_step.names_in_tree())
        self.reply_checks = checks_in("reply_checks", reply_checks)
        model_step = ModelStep(
            model=with_defaults(model),
            fallbacks=[
                self._model_named(each) if isinstance(each, str) else with_defaults(each)
                for each in listed("fallbacks", fallbacks)
            ],
            model_named=self._model_named,
            context_window=context_window,
            instructions=Instructions(instructions),
            tools=tool_step.tools,
            middleware=self.middleware,
            last_middleware=LeaveOutRefused(),
            counter=counter,
            max_retries=max_retries,
            caps=oversight.caps,
            reply_checks=self.reply_checks,
        )
        loop = TurnLoop(
            model_step,
            tool_step,
            max_steps,
            final_answer,
            output_retries,
            guardrails,
            trace_content=trace_content,
            input_checks=checks_in("input_checks", input_checks),
        )
        self._loop = loop.with_tools(
            each.under(loop) if isinstance(each, SameModelAgent) else each for each in self.tools
        )

    def with_system(self, system: str) -> Self:
        """A copy of this Runner with `system` after its instructions, and in place of the
        transcript's leading system message. The two share their models."""
        step, other = self._loop.model_step, copy(self)
        step = replace(step, instructions=replace(step.instructions, system=system))
        other._loop = replace(self._loop, model_step=step)
        return other

    def with_tools(self, more: Iterable[Tool]) -> Self:
        """This Runner with these tools after its own. The two share their models."""
        more, other = tuple(more), copy(self)
        other.tools = (*self.tools, *more)
        other._loop = self._loop.with_tools([*self._loop.tool_step.tools.values(), *more])
        return other

    def as_tool(
        self, name: str, description: str, *, output: Any = None, **options: Unpack[ToolOptions]
    ) -> Tool:
        """Make this Runner a sub-agent: a tool that takes a `task` and returns the answer.

        With `output`, the answer is JSON of that type. The sub-agent's state is kept in its
        caller's snapshot. It takes a tool's options, apart from `timeout`, `idempotent` and
        `external`.
        """
        return SubAgent.of(self._loop, name, description, output, options)

    async def run_turn(
        self, snapshot: RunSnapshot, messages: Messages, **options: Unpack[TurnOptions]
    ) -> RunSnapshot:
        """Add the messages, and run the model and its tools until there is an answer."""
        check_options(options, TurnOptions)
        key, metadata = options.pop("key", None), options.pop("metadata", None)
        output = options.pop("output", None)
        turn = RunningTurn(snapshot, **options)
        return await self._loop.begin(turn, messages, key, metadata, output)

    async def resume(
        self,
        snapshot: RunSnapshot,
        approvals: Approvals | None = None,
        *,
        results: Results | None = None,
        output: Any = None,
        **hooks: Unpack[Hooks],
    ) -> RunSnapshot:
        """Finish an unfinished or waiting turn. An idle snapshot comes back unchanged.

        `approvals` and `results` answer the calls in `snapshot.pending`, by id.
        """
        turn = RunningTurn(snapshot, **hooks)
        return await self._loop.resume(turn, approvals or {}, results or {}, output)

    async def compact(
        self, snapshot: RunSnapshot, focus: str | None = None, **hooks: Unpack[Hooks]
    ) -> RunSnapshot:
        """Run the middleware without a turn, so that AutoCompact summarises now. `focus` says what
        the summary should keep."""
        return await self._loop.compact(RunningTurn(snapshot, **hooks), focus)

    def stream_turn(
        self, snapshot: RunSnapshot, messages: Messages, **options: Unpack[TurnOptions]
    ) -> AsyncGenerator[AnyEvent, None]:
        """Run a turn and give its events. The last holds the snapshot. Closing the stream cancels
        the turn."""
        return stream_events(
            lambda hear: self.run_turn(snapshot, messages, **options | {"on_event": hear}),
            options.get("on_event"),
        )

    def stream_resume(
        self,
        snapshot: RunSnapshot,
        approvals: Approvals | None = None,
        **options: Unpack[ResumeOptions],
    ) -> AsyncGenerator[AnyEvent, None]:
        """Finish a turn as `resume` does, and give its events as `stream_turn` does."""
        return stream_events(
            lambda hear: self.resume(snapshot, approvals, **options | {"on_event": hear}),
            options.get("on_event"),
        )

    def run_turn_sync(
        self, snapshot: RunSnapshot, messages: Messages, **options: Unpack[TurnOptions]
    ) -> RunSnapshot:
        return run_sync(self.run_turn(snapshot, messages, **options))

    def resume_sync(
        self,
        snapshot: RunSnapshot,
        approvals: Approvals | None = None,
        *,
        results: Results | None = None,
        output: Any = None,
        **hooks: Unpack[Hooks],
    ) -> RunSnapshot:
        return run_sync(self.resume(snapshot, approvals, results=results, output=output, **hooks))

    def compact_sync(
        self, snapshot: RunSnapshot, focus: str | None = None, **hooks: Unpack[Hooks]
    ) -> RunSnapshot:
        return run_sync(self.compact(snapshot, focus, **hooks))

    def stream_turn_sync(
        self, snapshot: RunSnapshot, messages: Messages, **options: Unpack[TurnOptions]
    ) -> Iterator[AnyEvent]:
        return iterate_sync(self.stream_turn(snapshot, messages, **options))

    def stream_resume_sync(
        self,
        snapshot: RunSnapshot,
        approvals: Approvals | None = None,
        **options: Unpack[ResumeOptions],
    ) -> Iterator[AnyEvent]:
        return iterate_sync(self.stream_resume(snapshot, approvals, **options))

    async def aclose(self) -> None:
        """Close the models that were given by name. A later turn opens new connections."""
        for model in list(self._made_models.values()):
            await model.aclose()

    def _model_named(self, name: str) -> Model:
        """A fallback, or a model that a middleware asks for by name."""
        if name not in self._made_models:
            self._made_models[name] = model_beside(self.model, name)
        return self._made_models[name]
