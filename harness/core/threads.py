"""Crossings between blocking code and the event loop."""

from __future__ import annotations

import asyncio
import contextvars
import inspect
import os
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Generator, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Any, TypeVar, cast

from .blocking_caller import BlockingCaller, current_caller
from .errors import HarnessError
from .loop_pool import LoopPool
from .thread_pool import OutlivingExecutor, ThreadPool

T = TypeVar("T")

started_threads: contextvars.ContextVar[list[threading.Thread] | None] = contextvars.ContextVar(
    "started_threads", default=None
)
"""Where `in_own_thread` lists its threads, for a caller that may have to give up on them."""

_waiting_tasks: contextvars.ContextVar[tuple[asyncio.Task[Any] | None, ...]] = (
    contextvars.ContextVar("waiting_tasks", default=())
)


async def resolved(value: T | Awaitable[T]) -> T:
    """What a sync or async function gave."""
    return await value if inspect.isawaitable(value) else value


def running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


async def to_the_end(work: Awaitable[T]) -> T:
    """Await work that must not stop halfway. A cancellation takes effect once it is done.

    Work that waits for something far away should ask `caller_is_cancelled`, and stop waiting.
    """
    future: asyncio.Future[T]
    if isinstance(work, Coroutine):
        future = asyncio.create_task(work, context=_context_with_this_task())
    else:
        future = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(future)
    except asyncio.CancelledError:
        while not future.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([future])
        future.result()
        raise


def caller_is_cancelled() -> bool:
    """In `to_the_end` or on a storage thread: whether a task that waits for this was cancelled."""
    return any(task and task.cancelling() for task in _waiting_tasks.get())


def _context_with_this_task() -> contextvars.Context:
    context = contextvars.copy_context()
    context.run(_waiting_tasks.set, (*_waiting_tasks.get(), asyncio.current_task()))
    return context


def in_storage_thread(function: Callable[..., T], *args: Any) -> asyncio.Future[T]:
    """Run storage work on threads of its own, which no hung tool can take up."""
    future, job = _job(partial(_context_with_this_task().run, function, *args))
    _storage_threads().start(job)
    return future


def in_own_thread(function: Callable[..., T], /, *args: Any) -> asyncio.Future[T]:
    """Run code that may never return on a daemon thread, so that it blocks no pool and no exit.

    Use it in place of `asyncio.to_thread`, whose pool hung tools can fill, and which fails once
    the main thread has returned.
    """
    future, job = _job(partial(contextvars.copy_context().run, function, *args))
    thread = threading.Thread(target=job, daemon=True)
    try:
        thread.start()
    except RuntimeError as error:
        raise HarnessError(
            f"This process can't start another thread ({error}). Look for tools that hang, give "
            "their connections a timeout, and restart it."
        ) from error
    if (started := started_threads.get()) is not None:
        started.append(thread)
    return future


def _job(function: Callable[[], T]) -> tuple[asyncio.Future[T], Callable[[], None]]:
    """A future of this loop, and what another thread runs to give it the function's outcome.

    `asyncio.wrap_future` does the same through a second future, at twice the cost.
    """
    loop = asyncio.get_running_loop()
    future: asyncio.Future[T] = loop.create_future()

    def deliver(setter: Callable[[Any], None], outcome: object) -> None:
        if not future.cancelled():
            setter(outcome)

    def job() -> None:
        if future.cancelled():
            return
        try:
            delivery = partial(deliver, future.set_result, function())
        except StopIteration:  # A future refuses it, and would never finish.
            delivery = partial(deliver, future.set_exception, RuntimeError("StopIteration"))
        except BaseException as error:
            delivery = partial(deliver, future.set_exception, error)
        with suppress(RuntimeError):  # The loop is closed, so nobody waits.
            loop.call_soon_threadsafe(delivery)

    return future, job


def keep_default_executor_working() -> None:
    """Python ends a loop's pool with the main thread, but DNS and the openai SDK still need it."""
    if threading.current_thread() is threading.main_thread():
        return
    loop = asyncio.get_running_loop()
    # asyncio has no public way to read it. A loop of another kind is left as it is.
    own = getattr(loop, "_default_executor", False)
    if own is not False and not isinstance(own, (OutlivingExecutor, ThreadPool)):
        loop.set_default_executor(OutlivingExecutor(cast(Executor | None, own)))


async def call_function(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a user's function: an async one here, a plain one on a thread of its own."""
    if inspect.iscoroutinefunction(function):
        return await function(*args, **kwargs)
    return await resolved(await in_own_thread(lambda: function(*args, **kwargs)))


async def call_in_callers_thread(function: Callable[..., T | Awaitable[T]], /, *args: Any) -> T:
    """Call a user's function where the turn was asked for.

    Under a `_sync` twin, a plain function runs on the thread that waits in the twin. Under an async
    caller it runs here, as an async function always does.
    """
    caller = current_caller.get()
    if caller and caller.loop is running_loop() and not inspect.iscoroutinefunction(function):
        return await resolved(await caller.call(lambda: function(*args)))
    value = function(*args)
    # A listener gives None for each piece of a stream, and asking what is awaitable is slow.
    return cast(T, None) if value is None else await resolved(value)


class Done:
    """What blocking work returns when its caller may or may not await it."""

    def __await__(self) -> Generator[Any, None, None]:
        yield from ()


def run_sync(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine from blocking code, on a loop that no other thread is using.

    Ctrl-C cancels it, and waits until it has stored what it must.
    """
    with _blocking_caller() as caller:
        return caller.wait_for(work)


def iterate_sync(items: AsyncGenerator[T, None]) -> Iterator[T]:
    """Read an async generator from blocking code, on one loop from its start to its end."""

    async def take() -> list[T]:
        async for item in items:
            return [item]
        return []

    with _blocking_caller() as caller:
        try:
            while taken := caller.wait_for(take()):
                yield taken[0]
        finally:
            caller.clean_up(items.aclose())


_loops = LoopPool()


@contextmanager
def _blocking_caller() -> Iterator[BlockingCaller]:
    with _loops.lend() as pooled:
        caller = BlockingCaller(pooled)
        try:
            yield caller
        finally:
            caller.leave()


@cache
def _storage_threads() -> ThreadPool:
    return ThreadPool(32, "harness-storage")


if hasattr(os, "register_at_fork"):  # Threads don't survive a fork.
    os.register_at_fork(after_in_child=_storage_threads.cache_clear)
