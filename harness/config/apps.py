"""Finding an application's Runner from a name such as "shop.agent:runner"."""

from __future__ import annotations

import os
import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from operator import attrgetter
from typing import Any

from harness.core.context import ContextMiddleware
from harness.core.errors import ConfigError
from harness.core.loop.drive import Agent
from harness.core.loop.pipeline import checked
from harness.runner import Runner


def load_object(app: str, kind: type | None = None) -> Any:
    """Import `module:name`, looking in the current folder first. An error suggests a `kind`."""
    module_name, _, name = app.partition(":")
    if not all(part.isidentifier() for part in [*module_name.split("."), *name.split(".")]):
        raise ConfigError(f'"{app}" is not MODULE:NAME. For shop/bot.py, write shop.bot:runner.')
    if module_name.endswith(".py"):
        raise ConfigError(f"Name the module and not its file: {module_name[:-3]}:{name}")
    if os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())
    with _blaming(app):
        module = import_module(module_name)
    try:
        return attrgetter(name)(module)
    except AttributeError as error:
        others = [key for key, value in vars(module).items() if kind and isinstance(value, kind)]
        wanted = f"a {kind.__name__}" if kind else "it"
        remedy = f"Try {module_name}:{others[0]}." if others else f"Define {wanted} there."
        raise ConfigError(f'{module_name} has no "{name}". {remedy}') from error


def load_agents(pairs: Iterable[str]) -> dict[str, Agent]:
    """Each is `NAME=module:name`, of an agent, or of a class or function that makes one."""
    agents = {}
    for pair in pairs:
        name, _, app = (part.strip() for part in pair.partition("="))
        if not (name and app) or name in agents:
            raise ConfigError(f'"{pair}" must be NAME=MODULE:NAME, with a NAME of its own.')
        found = load_object(app)
        with _blaming(app):
            is_maker = isinstance(found, type) or (callable(found) and not hasattr(found, "decide"))
            agents[name] = found() if is_maker else found
    return agents


def load_middleware(app: str) -> list[ContextMiddleware]:
    """`module:name` of a middleware or a list of them, or of a class or function that makes one."""
    found = load_object(app, ContextMiddleware)
    with _blaming(app):
        is_maker = isinstance(found, type) or (callable(found) and not hasattr(found, "context"))
        found = found() if is_maker else found
    return list(checked(found if isinstance(found, list | tuple) else [found]))


def load_runner(app: str) -> Runner:
    """`module:name` of a Runner, an object with one as `runner`, or a function giving either."""
    found = load_object(app, Runner)
    with _blaming(app):
        found = found() if callable(found) else found
        runner = found if isinstance(found, Runner) else getattr(found, "runner", None)
    if not isinstance(runner, Runner):
        raise ConfigError(
            f"{app} is of type {type(found).__name__}. Name a Runner, or a function that makes one."
        )
    return runner


@contextmanager
def _blaming(app: str) -> Iterator[None]:
    """Turn a failure of the application's code into one line that says where it happened."""
    try:
        yield
    except (Exception, SystemExit) as error:
        missing = error.name if isinstance(error, ModuleNotFoundError) else None
        if missing and f"{app.partition(':')[0]}.".startswith(f"{missing}."):
            raise ConfigError(
                f'There is no module "{missing}" here or installed. '
                "Run the command in the application's folder, or set PYTHONPATH."
            ) from error
        last = traceback.extract_tb(error.__traceback__)[-1]
        is_theirs = last.filename != __file__ and not isinstance(error, SyntaxError)
        where = f" ({last.filename}, line {last.lineno})" if is_theirs else ""
        raise ConfigError(f"Loading {app} raised {type(error).__name__}: {error}{where}") from error
