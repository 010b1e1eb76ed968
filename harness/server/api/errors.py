"""Errors as the API gives them: a status, a code for programs and a message for people."""

from __future__ import annotations

import logging
from collections.abc import Mapping

from starlette.responses import JSONResponse

from harness.core import errors
from harness.core.records import well_formed
from harness.sessions.approvals import AlreadyDecidedError

log = logging.getLogger(__name__)

# The first that matches is used.
_KINDS: list[tuple[type[Exception], int, str]] = [
    (errors.SessionNotFoundError, 404, "not_found"),
    (errors.SessionBusyError, 409, "busy"),
    (errors.SessionExistsError, 409, "exists"),
    (errors.SessionCorruptError, 500, "session_damaged"),
    (errors.SessionError, 503, "store_failed"),
    (errors.ContextOverflowError, 502, "context_overflow"),
    (errors.ModelError, 502, "model_failed"),
    (errors.UsageCapError, 402, "usage_cap"),
    (AlreadyDecidedError, 409, "decided"),
    (errors.Rejected, 422, "rejected"),
    (errors.ConfigError, 422, "invalid"),
    (errors.HarnessError, 500, "turn_failed"),
]


class Failure(errors.HarnessError):
    """An error with the HTTP status and the code that the API answers it with."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(well_formed(message))
        self.status, self.code = status, code

    @classmethod
    def of(cls, error: Exception) -> Failure:
        if isinstance(error, Failure):
            return error
        for kind, status, code in _KINDS:
            if isinstance(error, kind):
                return cls(status, code, str(error))
        # Its words are the application's, and may hold what a client must not see.
        log.error("A request failed", exc_info=error)
        return cls(500, "internal", "The server failed. Its log has the cause.")

    def to_json(self) -> dict[str, dict[str, str]]:
        return {"error": {"code": self.code, "message": str(self)}}

    def response(self, headers: Mapping[str, str] | None = None) -> JSONResponse:
        return JSONResponse(self.to_json(), self.status, headers)


def busy(id: str) -> errors.SessionBusyError:
    return errors.SessionBusyError(
        f'A turn is running in session "{id}". Wait for it at /events, or stop it with /cancel.'
    )


def cancelled_at_start() -> Failure:
    return Failure(409, "cancelled", "The turn was cancelled at its start.")


def key_reused() -> Failure:
    return Failure(
        422,
        "key_reused",
        "This Idempotency-Key, or AG-UI message id, came with another message. Use a new one.",
    )


def shutting_down() -> Failure:
    return Failure(
        503,
        "shutting_down",
        "The server is shutting down. Once it is back, resume the turn or repeat its "
        "Idempotency-Key.",
    )
