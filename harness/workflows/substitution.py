"""Fills in `${{ references }}`. There is one pass, so substituted text is never expanded.

The values come from a scope, which is a plain mapping:

    inputs   `Workflow.bind_inputs(given)`
    run      {"slug", "branch", "base", "verification"}; base is the commit that it started from
    nodes    {id: {"status": "succeeded" | "skipped", "output": ...}}; a skipped output is None,
             and so is any field of it. Inside a foreach, also the steps of the current item
    item     inside a foreach; `index` counts the items from 0
    output   in a guard: the answer being judged
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from pydantic import JsonValue

from harness.core.errors import ConfigError

from .definition.spec import Condition, Guard

Scope = Mapping[str, Any]

MARK = re.compile(r"(?P<escaped>\$\$\{\{)|\$\{\{(?:\s*(?P<path>[\w-]+(?:\.[\w-]+)*)\s*\}\})?")
"""An escaped opening, a reference, or (with neither group) an opening that is no reference."""


def marks(template: str) -> Iterator[re.Match[str]]:
    """The references in a template, well formed or not."""
    return (mark for mark in MARK.finditer(template) if not mark["escaped"])


def lone_reference(template: str) -> str | None:
    """The reference's path, if the template holds nothing else."""
    mark = MARK.fullmatch(template.strip())
    return mark["path"] if mark else None


def substitute(template: JsonValue, scope: Scope) -> JsonValue:
    """A lone reference keeps its type. Lists and objects are substituted throughout."""
    if isinstance(template, list):
        return [substitute(each, scope) for each in template]
    if isinstance(template, dict):
        return {key: substitute(each, scope) for key, each in template.items()}
    if not isinstance(template, str):
        return template
    path = lone_reference(template)
    return _look_up(path, scope) if path else substitute_text(template, scope)


def substitute_text(template: str, scope: Scope) -> str:
    def replacement(mark: re.Match[str]) -> str:
        return _as_text(_look_up(mark["path"], scope)) if mark["path"] else "${{"

    return MARK.sub(replacement, template)


def substitute_argv(command: Iterable[str], scope: Scope) -> list[str]:
    """One argument for each template, but a lone reference to a list gives one for each item."""
    argv: list[str] = []
    for template in command:
        value = substitute(template, scope)
        arguments = [_as_text(each) for each in (value if isinstance(value, list) else [value])]
        if any("\0" in argument for argument in arguments):
            raise ConfigError(f"{template!r} holds a NUL character, which no argument can.")
        argv += arguments
    return argv


def holds(condition: Condition, scope: Scope) -> bool:
    value = substitute(condition.value, scope)
    if condition.empty is not None:
        return (value in (None, "", [], {})) == condition.empty
    found = any(_same(value, substitute(each, scope)) for each in compared_with(condition))
    return found if condition.not_equals is None else not found


def compared_with(condition: Condition) -> tuple[JsonValue, ...]:
    single = (condition.equals, condition.not_equals)
    return condition.one_of or tuple(each for each in single if each is not None)


def rejection(guards: Iterable[Guard], scope: Scope) -> str | None:
    """The feedback of the guards that fail, or None if all hold."""
    failed = [_feedback(guard, scope) for guard in guards if not holds(guard, scope)]
    return "\n\n".join(failed) if failed else None


def _feedback(guard: Guard, scope: Scope) -> str:
    if guard.feedback and (feedback := substitute_text(guard.feedback, scope).strip()):
        return feedback
    test = guard.model_dump_json(exclude={"value", "feedback"}, exclude_none=True)
    name = lone_reference(guard.value) or guard.value
    return f"{name} is {substitute_text(guard.value, scope)}, which fails the guard {test}."


def _same(one: JsonValue, other: JsonValue) -> bool:
    # To Python, True equals 1.
    return one == other and isinstance(one, bool) == isinstance(other, bool)


def _as_text(value: JsonValue) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _look_up(path: str, scope: Scope) -> JsonValue:
    keys = path.split(".")
    # Past these keys the data is an answer's or an input's own, where a field may be left out.
    required = 2 if keys[0] in ("inputs", "nodes", "run") else 1
    value: Any = scope
    for depth, key in enumerate(keys):
        if isinstance(value, Mapping) and key in value:
            value = value[key]
        elif isinstance(value, list | tuple) and key.isdecimal() and int(key) < len(value):
            value = value[int(key)]
        elif depth < required:
            raise ConfigError(f"${{{{ {path} }}}} has no value here.")
        else:
            return None
    found: JsonValue = value
    return found
