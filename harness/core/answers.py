"""What keeps a turn's answer from being a success. Every front asks here, so they all agree."""

from __future__ import annotations

from collections.abc import Iterable
from enum import StrEnum
from typing import TYPE_CHECKING, Literal

from .errors import IncompleteAnswerError
from .messages import Message

if TYPE_CHECKING:
    from .snapshot import RunSnapshot

_Attached = Literal["images", "files"]


class AnswerProblem(StrEnum):
    """Why a turn's answer is incomplete or doubtful. If several apply, the first is given."""

    CUT = "cut"
    FILTERED = "filtered"
    STEP_LIMIT = "step_limit"
    HALTED = "halted"
    EMPTY = "empty"
    IMAGE_LEFT_OUT = "image_left_out"
    FILE_LEFT_OUT = "file_left_out"

    @property
    def description(self) -> str:
        """The problem in a sentence, to show to a person."""
        return _DESCRIPTIONS[self]

    @property
    def breaks_text(self) -> bool:
        """Whether the text stops short of what the model meant to write."""
        return self in _REMEDIES


_DESCRIPTIONS = {
    AnswerProblem.CUT: "The answer was cut off at the model's output limit.",
    AnswerProblem.FILTERED: "The answer was stopped by the provider's content filter.",
    AnswerProblem.STEP_LIMIT: "The turn reached its limit of steps, so work may be left undone.",
    AnswerProblem.HALTED: "The turn was halted before it had a valid answer.",
    AnswerProblem.EMPTY: "The model's answer is empty.",
    AnswerProblem.IMAGE_LEFT_OUT: "The model answered without seeing a picture of this turn.",
    AnswerProblem.FILE_LEFT_OUT: "The model answered without seeing a PDF of this turn.",
}
_STOP_REASONS = {
    "length": AnswerProblem.CUT,
    "content_filter": AnswerProblem.FILTERED,
    "max_steps": AnswerProblem.STEP_LIMIT,
}
_REMEDIES = {
    AnswerProblem.CUT: "Raise max_output_tokens, or ask for less.",
    AnswerProblem.FILTERED: "Reword the request, or use another model.",
}


def problem_of(snapshot: RunSnapshot, turn: int) -> AnswerProblem | None:
    """It is read from the snapshot alone, so it is the same after a restart."""
    stop_reason = snapshot.turns[turn].stop_reason
    if stop_reason is None:
        return None
    if stop_reason not in ("answer", "tool"):
        return _STOP_REASONS.get(stop_reason, AnswerProblem.HALTED)
    if not snapshot.answer(turn).strip():
        return AnswerProblem.EMPTY
    if _misses(snapshot, turn, "images"):
        return AnswerProblem.IMAGE_LEFT_OUT
    return AnswerProblem.FILE_LEFT_OUT if _misses(snapshot, turn, "files") else None


def require_whole_text(finish: str | None, text: str, snapshot: RunSnapshot) -> None:
    """Raise IncompleteAnswerError if a reply or a turn that ended this way is cut or filtered."""
    if (problem := _STOP_REASONS.get(finish or "")) and problem.breaks_text:
        error = IncompleteAnswerError(
            f"{problem.description} {_REMEDIES[problem]}", text=text, problem=problem
        )
        error.snapshot = snapshot
        raise error


def require_whole_answer(snapshot: RunSnapshot) -> None:
    """Raise IncompleteAnswerError if the last turn's answer is cut or filtered."""
    if snapshot.turns:
        require_whole_text(snapshot.turns[-1].stop_reason, snapshot.text, snapshot)


def _misses(snapshot: RunSnapshot, turn: int, what: _Attached) -> bool:
    """What the caller attached must be in the request that was answered. A tool's need only have
    been in some request, since old results are cleared once the model has read them."""
    messages = snapshot.messages_of(turn)
    if not (unseen := _holding(what, messages)):
        return False
    callers = _holding(what, (each for each in messages if each.role != "tool"))
    answered = [
        k
        for k, request in enumerate(snapshot.requests)
        if (request.turn, request.purpose, request.outcome) == (turn, "turn", "ok")
    ]
    for k in reversed(answered):
        unseen -= _holding(what, snapshot.sent(k))
        if not unseen or unseen & callers:
            break
    # An imported turn has no requests on record, so nothing is known against it.
    return bool(answered and unseen)


def _holding(what: _Attached, messages: Iterable[Message]) -> set[int | None]:
    return {each.position for each in messages if getattr(each, what)}
