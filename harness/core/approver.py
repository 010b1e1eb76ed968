"""Approver: who is asked when a policy wants a person's decision on a call.

It imports nothing heavy, because a chat makes its approver before the first prompt.
"""

from __future__ import annotations

from collections.abc import Awaitable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .messages import Approval
    from .snapshot import PendingCall
    from .tools import ToolContext


class Approver:
    """Decides on the calls that need an approval. This one denies them all.

    Override `approve`, as a plain or an async method.
    """

    timeout: float | None = None
    """Seconds after which the Runner stops waiting, and denies the call."""

    def approve(
        self, call: PendingCall, ctx: ToolContext[Any]
    ) -> bool | Approval | Awaitable[bool | Approval]:
        """Decide on one call. Return True, False, or an Approval with a reason."""
        from .messages import Approval

        return Approval(False, "it needs an approval, and nobody is there to give one")
