"""Replies to a middleware's own requests, which were stored before the turn could use them."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import takewhile

from harness.core.messages import Message
from harness.core.requests import Request, Setup
from harness.core.snapshot import RunSnapshot


class UnusedReplies:
    """Those that an unfinished turn got after its last request. Each is given back once, so that
    a crash or a cap in the middle of a long summary costs only the piece in flight."""

    def __init__(self, snapshot: RunSnapshot) -> None:
        def is_trailing(k: int) -> bool:
            request = snapshot.requests[k]
            return request.purpose != "turn" and request.turn == len(snapshot.turns) - 1

        trailing = takewhile(is_trailing, reversed(range(len(snapshot.requests))))
        self._left = [k for k in trailing if _is_whole(snapshot.requests[k])]
        """Newest first, since a request is repeated only if its earlier reply was of no use."""
        self._snapshot = snapshot
        self.were_used = False

    def take(self, setup: Setup, messages: Sequence[Message]) -> Message | None:
        """The reply to this very request, if there is one."""
        for k in self._left:
            request = self._snapshot.requests[k]
            if request.setup == setup and self._snapshot.sent(k) == list(messages):
                self._left.remove(k)
                self.were_used = True
                return request.reply
        return None


def _is_whole(request: Request) -> bool:
    return bool(request.reply and not (request.reply.interrupted or request.reply.is_empty))
