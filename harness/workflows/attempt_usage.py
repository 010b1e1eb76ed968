"""The usage of unfinished attempts, read from their sessions. A run stores it only at their end."""

from __future__ import annotations

from contextlib import suppress

from harness.core.errors import ConfigError, SessionError
from harness.core.protocols import Store

from .providers import reported_usage
from .state import AttemptState, RunState


def with_usage_so_far(state: RunState, sessions: Store) -> RunState:
    """The run, with the usage in the session of each attempt that is under way or was cut off."""

    def counted(attempt: AttemptState) -> AttemptState:
        if attempt.session_id and attempt.status in ("running", "interrupted"):
            with suppress(SessionError, ConfigError):  # It may not have stored a step yet.
                return attempt.but(usage=reported_usage(sessions.load(attempt.session_id)))
        return attempt

    nodes = {
        key: node.but(attempts=tuple(map(counted, node.attempts)))
        for key, node in state.nodes.items()
    }
    return state.but(nodes=nodes)
