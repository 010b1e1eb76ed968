"""Caps on what a session may use."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from harness.core.errors import ConfigError, UsageCapError
from harness.core.model import Model
from harness.core.requests import Request
from harness.core.usage import with_cost

from .running_turn import RunningTurn

_GO_ON = "Nothing is lost: raise {} and resume."


@dataclass(frozen=True)
class Caps:
    """They count the whole session, so that neither a restart nor a new turn resets them."""

    tokens: int | None = None
    cost: float | None = None

    def __post_init__(self) -> None:
        if not all(cap is None or cap > 0 for cap in (self.tokens, self.cost)):
            raise ConfigError("token_cap and cost_cap must be above 0, or None for no cap.")

    def check(self, turn: RunningTurn, model: Model) -> None:
        """Raise UsageCapError if no further request may go to this model. An agent's caps count
        all of its sub-agents, and hold for each of them."""
        for ancestor in turn.ancestors:
            ancestor.oversight.caps._check_tree_of(ancestor.turn, model)
        self._check_tree_of(turn, model)

    def _check_tree_of(self, turn: RunningTurn, model: Model) -> None:
        if not (self.tokens or self.cost):
            return
        requests = turn.snapshot.requests_in_tree()
        who = f"The sub-agent of call {'/'.join(turn.path)}" if turn.path else "This session"
        if self.tokens:
            used = sum(each.usage.total_tokens for each in requests if each.usage)
            if used >= self.tokens:
                raise UsageCapError(
                    f"{who} has used {used:,} tokens, and its cap is {self.tokens:,}. "
                    + _GO_ON.format("the token cap")
                )
        if self.cost:
            spent = sum(each.usage.cost or 0 for each in requests if each.usage)
            if spent >= self.cost:
                raise UsageCapError(
                    f"{who} has cost ${spent:.4f}, and its cap is ${self.cost:g}. "
                    + _GO_ON.format("the cost cap")
                )
            _require_price(requests, model)


def _require_price(requests: Sequence[Request], model: Model) -> None:
    """A cap that silently counted nothing would be worse than none."""
    answered = (r for r in reversed(requests) if r.outcome == "ok" and r.model == model.name)
    last = next(answered, None)
    # It is priced anew, because the price list may have been installed since.
    if last and last.usage and with_cost(last.usage, model).cost is None:
        raise UsageCapError(
            f"The cost cap can't be kept, because the price of {model.name} is unknown. "
            'The "prices" extra knows most models at their own providers. In a clone of Harness: '
            'pip install ".[prices]". Or use a token cap instead. Then resume.'
        )
