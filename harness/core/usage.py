"""What requests used, and what they cost."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .records import Record

if TYPE_CHECKING:
    from .model import Model

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Usage(Record):
    """Tokens and their cost. `input_tokens` includes those read from or written to the cache, and
    `output_tokens` includes the reasoning ones."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    estimated: bool = False
    """Some tokens were counted here, because the provider reported none."""
    cost: float | None = None
    """In US dollars."""
    cost_estimated: bool = False
    """Some of the cost comes from a price list, not from the provider."""
    cost_partial: bool = False
    """The cost leaves out requests whose price is unknown."""

    @property
    def total_tokens(self) -> int:
        """The input and output tokens together."""
        return self.input_tokens + self.output_tokens

    def __add__(self, other: Usage) -> Usage:
        return total_of((self, other))


def total_of(usages: Sequence[Usage]) -> Usage:
    """Their sum, without making a record for each step of it."""
    costs = [each.cost for each in usages if each.cost is not None]
    gaps = (each.cost_partial or (each.cost is None and each.total_tokens) for each in usages)
    return Usage(
        sum(each.input_tokens for each in usages),
        sum(each.output_tokens for each in usages),
        sum(each.cached_tokens for each in usages),
        sum(each.cache_write_tokens for each in usages),
        sum(each.reasoning_tokens for each in usages),
        estimated=any(each.estimated for each in usages),
        cost=sum(costs) if costs else None,
        cost_estimated=any(each.cost_estimated for each in usages),
        cost_partial=bool(costs) and any(gaps),
    )


def with_cost(usage: Usage, model: Model) -> Usage:
    """The usage with the cost that the model puts on it, if the provider reported none."""
    if usage.cost is None:
        try:
            usage = model.priced(usage)
        except Exception:  # The reply is paid for, and must not be lost over its price.
            log.warning("The cost of a request could not be estimated", exc_info=True)
    return usage
