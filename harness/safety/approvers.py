"""Approvers: putting a call to a person, and reading the answer."""

from __future__ import annotations

import asyncio
import json
import os
import sys
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any

from harness.core.approver import Approver
from harness.core.errors import ConfigError
from harness.core.printing import printable

from .permissions import Permission, Permissions
from .typeahead import drop_typeahead

if TYPE_CHECKING:
    from harness.core.messages import Approval
    from harness.core.snapshot import PendingCall
    from harness.core.tools import ToolContext

_YES, _NO, _ALWAYS = ("y", "yes"), ("n", "no"), ("a", "always")
_FOR_PROJECT = ("p", "project")


class LineApprover(Approver, ABC):
    """Asks in text and takes a line in answer. A front supplies `show` and `read_line`."""

    def __init__(self, timeout: float | None = 3600) -> None:
        if timeout is not None and not 0 < timeout < float("inf"):
            raise ConfigError("An approver's timeout is seconds above 0, or None for no limit.")
        self.timeout = timeout
        self.permissions = Permissions()
        """What "always" covers, and where that is kept."""
        self._floor = threading.Lock()

    @abstractmethod
    async def show(self, question: str) -> None:
        """Show all of this text. It is already safe to print."""

    @abstractmethod
    async def read_line(self, prompt: str) -> str | None:
        """A line typed from now on, or None at the end of input. A timeout cancels this."""

    async def approve(self, call: PendingCall, ctx: ToolContext[Any]) -> Approval:
        began, permissions = time.monotonic(), self.permissions
        if not (lacking := permissions.lacking(call, ctx)):
            return _approval(True, "always, for this session")
        async with asyncio.timeout(self.timeout), _holding(self._floor):
            left = self.timeout and self.timeout - (time.monotonic() - began)
            await self.show(question_about(call, left, lacking, for_project=permissions.lasts))
            line: str | None = ""
            while line is not None and not line.strip():
                line = await self.read_line("Allow? ")
        if line is None:
            return _approval(False, "the input ended before anyone answered", by="")
        word = line.strip().rstrip(".!").lower()
        for_project = permissions.lasts and word in _FOR_PROJECT
        if not (for_project or word in _ALWAYS):
            return _approval(word in _YES, "" if word in _YES + _NO else line.strip())
        permissions.give(lacking, for_project=for_project)
        return _approval(True, f"always, for this {'project' if for_project else 'session'}")


class TerminalApprover(LineApprover):
    """Asks on standard error and reads standard input. Unless both are a terminal, it denies."""

    _terminal = threading.Lock()

    def __init__(self, timeout: float | None = 3600) -> None:
        super().__init__(timeout)
        self._floor = self._terminal

    @staticmethod
    def can_ask() -> bool:
        """Whether there is a terminal at which to ask."""
        return os.name == "posix" and os.isatty(0) and os.isatty(2)

    async def approve(self, call: PendingCall, ctx: ToolContext[Any]) -> Approval:
        """Ask at the terminal, or deny the call if there is none."""
        if not self.can_ask():
            return _approval(False, "it needs an approval, and there is no terminal to ask at", "")
        return await super().approve(call, ctx)

    async def show(self, question: str) -> None:
        """Print the question on standard error."""
        sys.stdout.flush()
        _write(f"\n{question}\n")

    async def read_line(self, prompt: str) -> str | None:
        """Read the answer from standard input."""
        drop_typeahead()
        _write(prompt)
        line = b""
        try:
            while not line.endswith((b"\n", b"\r")):
                await _readable(0)
                if not (typed := os.read(0, 4096)):
                    _write("\n")
                    return None
                line += typed
        except asyncio.CancelledError:
            drop_typeahead()  # Half an answer must not reach the next reader.
            _write("\nNo answer was given. The call was not run.\n")
            raise
        return line.decode(errors="replace")


def described(call: PendingCall) -> str:
    """Why the call waits, and all that it would do, safe to print."""
    from harness.core.loop.approvals import MAX_PREVIEW_CHARS

    parts = [call.preview.removesuffix("\n")] if call.preview.strip() else []
    if not parts or len(call.preview) >= MAX_PREVIEW_CHARS:  # A preview is cut to that length.
        parts += [_argument(*each) for each in call.args.items()] or ["(no arguments)"]
    # Behind the bar, the model's text can't pass for a part of the question.
    body = (f"  | {line}" for line in "\n".join(parts).split("\n"))
    who = f"A sub-agent's {call.name}" if call.path else call.name
    needs = "approval" if call.kind == "approval" else "a result"
    reason = call.reason.removeprefix(f"{call.name} ")
    heading = f"{who} needs {needs}: {reason}".removesuffix(": ")
    return printable("\n".join([heading.replace("\n", " "), *body]), exact=True)


def question_about(
    call: PendingCall, seconds_left: float | None, always: Sequence[Permission], for_project: bool
) -> str:
    subjects = ("this command" if each.command else str(each) for each in always)
    subject = printable(" and ".join(subjects), exact=True).replace("\n", "\\n")
    lines = [
        described(call),
        f"y: yes   n: no   a: always allow {subject} in this session"
        + "   p: in this project" * for_project,
        "Other words deny it, and are passed to the model.",
    ]
    if seconds_left is not None:
        minutes = round(seconds_left / 60)
        lines[-1] += f" {minutes} min left." if minutes > 1 else f" {seconds_left:.0f} s left."
    return "\n".join(lines)


def _argument(name: str, value: Any) -> str:
    if isinstance(value, str) and "\n" in value:
        return f"{name}:\n  " + value.replace("\n", "\n  ")
    is_plain = isinstance(value, str) and value and value == value.strip()
    return f"{name}: {value if is_plain else json.dumps(value, ensure_ascii=False)}"


def _approval(allow: bool, reason: str, by: str = "user") -> Approval:
    from harness.core.messages import Approval  # A chat has an approver before its first prompt.

    return Approval(allow, reason, by)


@asynccontextmanager
async def _holding(lock: threading.Lock) -> AsyncIterator[None]:
    """One question at a time, though sessions may run on several event loops."""
    while not lock.acquire(blocking=False):
        await asyncio.sleep(0.05)
    try:
        yield
    finally:
        lock.release()


async def _readable(descriptor: int) -> None:
    """Wait on the event loop, since a thread that reads can't be stopped."""
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(descriptor, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(descriptor)


def _write(text: str) -> None:
    print(text, end="", file=sys.stderr, flush=True)
