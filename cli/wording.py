"""Sentences about models, calls and sessions, the same on every front."""

from __future__ import annotations

import os
import re
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from harness.config import SETTINGS

from .calls import call_line
from .terminal import one_line

if TYPE_CHECKING:
    from harness import Event, RunSnapshot, ToolCall
    from harness.config import Settings

_LONG_WAIT = 3
_FOR_PYTHON = re.compile(r" \((?:[^()]|\([^()]*\))* in Python\)")
_ANSWER_REMEDIES = {
    "cut": "--max-output-tokens raises it.",
    "step_limit": "--max-steps raises the limit.",
    "file_left_out": "Choose one that reads PDFs with --model, or attach the text.",
    "image_left_out": "Choose one that reads pictures with --model.",
}


def model_in_use(settings: Settings) -> str:
    return f"Using {model_and_place(settings)}. Choose another with --model."


def model_and_place(settings: Settings) -> str:
    connection = settings.connection()
    where = f"at {connection.endpoint}" if connection else "on this machine"
    return f"{settings.model} {where}"


def without_python(text: str) -> str:
    """The library's messages give a remedy that needs code in brackets, as "(… in Python)"."""
    return _FOR_PYTHON.sub("", text)


def short_folder(folder: str, width: int) -> str:
    """With ~ for the home folder, and without its start if it is still too long."""
    home = os.path.expanduser("~").rstrip(os.sep)
    if home and (folder + os.sep).startswith(home + os.sep):
        folder = "~" + folder.removeprefix(home)
    folder = one_line(folder[-1000:], 8000)
    return folder if len(folder) <= width else "…" + folder[1 - width :]


def warning_for(event: Event) -> str | None:
    from harness import events

    match event:
        case events.Notice(text=text):
            return without_python(text)
        case events.Retrying(reason, delay) if delay >= _LONG_WAIT:
            return f"{without_python(reason)} Trying again in {delay:.0f} s."
        case events.TurnFinished(snapshot) if problem := snapshot.answer_problem():
            return f"{problem.description} {_ANSWER_REMEDIES.get(problem, '')}".rstrip()
    return None


def in_flight(snapshot: RunSnapshot) -> str:
    """What an unfinished turn was doing when it stopped."""
    if not snapshot.open_calls:
        request = snapshot.requests[-1] if snapshot.requests else None
        if request and request.error and request.turn == len(snapshot.turns) - 1:
            why = without_python(request.error)
            return f"The last turn is unfinished: its request failed. {why}"
        if snapshot.transcript[-1].interrupted:
            return "The last turn is unfinished: the answer was interrupted."
        return "The last turn is unfinished: the model had not answered yet."
    lines = ["The last turn is unfinished. These calls have no result:"]
    lines += (f"  {call_line(call)} ({_standing(call, snapshot)})" for call in snapshot.open_calls)
    return "\n".join(lines)


def _standing(call: ToolCall, snapshot: RunSnapshot) -> str:
    state = snapshot.calls.get(call.id)
    if state and state.waiting:
        return "waits for approval"
    if state and state.handed_out_at:
        return "waits for its result" if state.awaits_result else "its result was given"
    if child := snapshot.children.get(call.id):
        return f"its sub-agent {'waits' if child.pending else 'goes on from its last step'}"
    return "started; its effect is unknown" if state and state.started else "not started"


def kept_limits(settings: Settings) -> str | None:
    """Says which limits a session brought with it, and how to lift them."""
    kept = {each.flag: getattr(settings, x) for x, each in SETTINGS.items() if x in settings.kept}
    if not (limits := {flag: value for flag, value in kept.items() if value != "none"}):
        return None
    values = " ".join(f"{flag} {value}" for flag, value in limits.items())
    lifted = " ".join(f"{flag} none" for flag in limits)
    return f"This session keeps {values}. To change that, pass another value, or {lifted}."


def program() -> str:
    """As it was typed, such as .venv/bin/harness, unless the bare name finds it."""
    typed = sys.argv[0]
    return (
        typed if Path(typed).stem == "harness" and shutil.which("harness") != typed else "harness"
    )
