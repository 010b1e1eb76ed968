"""Policy: which calls run, which wait for a person, and which are refused."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import Any, Literal, cast

from harness.core.errors import ConfigError
from harness.core.messages import ToolCall
from harness.core.threads import call_in_callers_thread
from harness.core.tools import Tool, ToolContext, Verdict

Action = Literal["allow", "ask", "deny"]
Rule = str | Tool | Callable[..., bool | Awaitable[bool]]
"""A tool, its name or a pattern such as "github_*", or a function of `(call)` or `(call, ctx)`."""
Rules = Rule | Iterable[Rule]

_STRICTEST_FIRST: tuple[Action, ...] = ("deny", "ask", "allow")


class Policy:
    """Rules that allow, ask about or deny tool calls. The strictest one that matches decides.

    When a tool's guard asks, only a rule that allows it by name or pattern lets it run unasked.

    Args:
        default: For a call that no rule matches. "tool" leaves it to the tool's own guard, by which
            the built-in reads are allowed, and asks if it has none.
    """

    def __init__(
        self,
        allow: Rules = (),
        ask: Rules = (),
        deny: Rules = (),
        default: Action | Literal["tool"] = "ask",
    ) -> None:
        if default not in (*_STRICTEST_FIRST, "tool"):
            raise ConfigError(f"A policy's default is allow, ask, deny or tool, not {default!r}.")
        self.allow, self.ask, self.deny = _checked(allow), _checked(ask), _checked(deny)
        self.default = default

    @classmethod
    def adjusted(cls, changes: Mapping[str, Any]) -> Policy:
        """The defaults, changed by `{"write_file": "allow"}` or by `{"allow": ["write_file"]}`."""
        rules: dict[str, list[Rule]] = {action: [] for action in _STRICTEST_FIRST}
        for key, value in changes.items():
            if key in rules:
                rules[key] += _checked(value)
            elif key != "default":
                if value not in _STRICTEST_FIRST:
                    raise ConfigError(f'The rule for "{key}" is {value!r}. Use allow, ask or deny.')
                rules[value].append(key)
        return cls(rules["allow"], rules["ask"], rules["deny"], changes.get("default", "tool"))

    async def check(self, call: ToolCall, own: Verdict | None, ctx: ToolContext[Any]) -> Verdict:
        """Give the rules' verdict on the call. `own` is that of the tool's guard, if any."""
        guard_asks = own is not None and own.action == "ask"
        danger = own.reason if own and guard_asks else ""
        for action in _STRICTEST_FIRST:
            for rule in getattr(self, action):
                # Whoever wrote a function may not have known of this tool, or of its guard.
                may_decide = isinstance(rule, str) or action != "allow" or not guard_asks
                if may_decide and await _matches(rule, call, ctx):
                    return _verdict(action, call, danger, _described(rule))
        if self.default == "tool" and own and own.action == "allow":
            return own
        asks = self.default == "tool" or (self.default == "allow" and guard_asks)
        return _verdict("ask" if asks else cast(Action, self.default), call, danger, None)

    def check_names(self, tools: Collection[str]) -> None:
        """Report each rule that matches none of these tools.

        One policy may serve Runners with different tools, so that is only a warning. But a
        misspelt "deny" or "ask" would let its tool run, so that raises ConfigError.
        """
        for action in _STRICTEST_FIRST:
            for rule in getattr(self, action):
                if not isinstance(rule, str) or rule == "*":
                    continue
                if any(fnmatchcase(name, rule) for name in tools):
                    continue
                problem = f'The policy\'s rule to {action} "{rule}" matches no tool.'
                meant = _meant_by(rule, tools)
                remedy = f'Did you mean "{meant}"?' if meant else "Correct it, or remove it."
                if meant and action != "allow":
                    raise ConfigError(f"{problem} {remedy}")
                known = ", ".join(tools) or "none"
                warnings.warn(f"{problem} {remedy} The tools are: {known}.", stacklevel=3)


def _meant_by(rule: str, tools: Collection[str]) -> str | None:
    by_lower_case = {name.lower(): name for name in tools}
    close = [name for name in by_lower_case if fnmatchcase(name, rule.lower())]
    close += get_close_matches(rule.lower(), by_lower_case, n=1, cutoff=0.85)
    return by_lower_case[close[0]] if close else None


def _verdict(action: Action, call: ToolCall, danger: str, described: str | None) -> Verdict:
    if action == "deny":
        return Verdict(action, described or f"the policy forbids this use of {call.name}")
    if action == "ask":
        return Verdict(action, danger or described or f"the policy asks before {call.name} runs")
    return Verdict(action)


def _checked(rules: Rules) -> tuple[Rule, ...]:
    given = rules if isinstance(rules, Iterable) and not isinstance(rules, str) else [rules]
    checked = tuple(rule.name if isinstance(rule, Tool) else rule for rule in given)
    for rule in checked:
        if not (isinstance(rule, str) or callable(rule)):
            raise ConfigError(f"{rule!r:.80} is no rule. Give a tool's name, or a function.")
    return checked


async def _matches(rule: Rule, call: ToolCall, ctx: ToolContext[Any]) -> bool:
    if isinstance(rule, str):
        return fnmatchcase(call.name, rule)
    required = [p for p in inspect.signature(rule).parameters.values() if p.default is p.empty]
    arguments = (call, ctx) if len(required) > 1 else (call,)
    return bool(await call_in_callers_thread(rule, *arguments))


def _described(rule: Rule) -> str | None:
    """A function's docstring is its reason."""
    return inspect.getdoc(rule) if inspect.isroutine(rule) else None
