"""Errors on their way from a worker, through Temporal, to a client."""

from __future__ import annotations

from datetime import timedelta

from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from harness.core import errors
from harness.core.answers import AnswerProblem
from harness.core.clipping import clip
from harness.core.records import well_formed

_MAX_MESSAGE_CHARS = 2000
_MAX_DELAY_SECONDS = 30
_DETAILS = ("status", "transient", "line", "problem")


class JobCancelledError(errors.TurnCancelledError):
    """The job was cancelled. A turn that it had begun can be resumed."""


class PoolUnavailableError(errors.SessionError):
    """Temporal can't be reached, or no worker answers."""


_KINDS: dict[str, type[errors.HarnessError]] = {
    name: kind
    for name, kind in (vars(errors) | {"JobCancelledError": JobCancelledError}).items()
    if isinstance(kind, type) and issubclass(kind, errors.HarnessError)
}


def is_transient(error: Exception) -> bool:
    """Whether trying again later can help."""
    if isinstance(error, errors.ModelError):
        return error.transient
    lasting = errors.SessionCorruptError | errors.SessionNotFoundError
    return isinstance(error, errors.SessionError) and not isinstance(error, lasting)


def to_failure(
    error: Exception, retry_number: int | None = None, revision: int | None = None
) -> ApplicationError:
    """The error for Temporal, which tries again only if there is a `retry_number`.

    `revision` is where the job left its session, so that the client can load that snapshot.
    """
    if not isinstance(error, errors.HarnessError):
        # Its words are the application's, and may hold what a client must not see.
        name = type(error).__name__
        error = errors.HarnessError(f"The worker failed with {name}. Its log has the cause.")
    backoff = min(2 ** ((retry_number or 0) - 2), _MAX_DELAY_SECONDS)
    details = {name: value for name in _DETAILS if (value := getattr(error, name, None))}
    return ApplicationError(
        well_formed(clip(str(error), _MAX_MESSAGE_CHARS)),
        details | {"revision": revision},
        type=next(kind.__name__ for kind in type(error).__mro__ if kind in _KINDS.values()),
        non_retryable=retry_number is None,
        next_retry_delay=timedelta(seconds=getattr(error, "retry_after", None) or backoff),
        category=ApplicationErrorCategory.BENIGN,  # Or the SDK logs a traceback of each.
    )


def from_failure(failure: BaseException) -> tuple[errors.HarnessError, int | None]:
    """The error that a worker raised, or else what Temporal says, and the revision if known."""
    cause: BaseException | None = failure
    while cause is not None:
        if isinstance(cause, ApplicationError) and cause.type in _KINDS:
            error = _KINDS[cause.type](cause.message)
            vars(error).update(*cause.details)
            if isinstance(error, errors.IncompleteAnswerError) and error.problem:
                error.problem = AnswerProblem(error.problem)
            return error, vars(error).pop("revision", None)
        failure, cause = cause, cause.__cause__
    return errors.HarnessError(f"Temporal ended the job: {failure}. Resume the session."), None
