"""What a session remembers of `--system`: the last text, in its metadata."""

from __future__ import annotations

from itertools import takewhile
from typing import Any

from pydantic import BaseModel, ValidationError

from harness.core.context import Context, ContextMiddleware
from harness.core.messages import Message
from harness.core.snapshot import RunSnapshot

_KEY = "harness.system"


class StoredSystem(BaseModel, frozen=True):
    """A session's last `--system`, or None for `text` if it never had one."""

    text: str | None = None
    replaces: tuple[int, ...] = ()
    """The positions of earlier ones, which version 0.1 of the command put in the transcript."""

    @classmethod
    def of(cls, session: RunSnapshot | Context) -> StoredSystem:
        if _KEY not in session.metadata:
            return cls._in_transcript(session) if "workspace" in session.metadata else cls()
        try:
            return cls.model_validate(session.metadata[_KEY])
        except ValidationError:  # Anyone may have written the session.
            return cls()

    def updated(self, flag: str | None) -> StoredSystem:
        return self if flag is None else StoredSystem(text=flag, replaces=self.replaces)

    def metadata(self) -> dict[str, Any]:
        return {_KEY: self.model_dump(mode="json", exclude_defaults=True)}

    @classmethod
    def _in_transcript(cls, session: RunSnapshot | Context) -> StoredSystem:
        """The command wrote each at the start of a turn, directly before the user's message."""
        transcript = session.transcript
        positions = tuple(
            turn.start
            for turn in session.turns
            if [each.role for each in transcript[turn.start : turn.start + 2]] == ["system", "user"]
        )
        return cls(text=transcript[positions[-1]].text, replaces=positions) if positions else cls()


def instructions_of(snapshot: RunSnapshot) -> str | None:
    """The session's own: its last `--system`, or else those that its transcript begins with."""
    if (text := StoredSystem.of(snapshot).text) is not None:
        return text
    leading = takewhile(lambda message: message.is_instruction, snapshot.transcript)
    return "\n\n".join(message.text for message in leading) or None


class WithoutReplacedSystem(ContextMiddleware):
    """Leaves out each earlier `--system` that is in the transcript, since only the last counts."""

    id = "replaced_system"
    hides = False

    def context(self, messages: list[Message], ctx: Context) -> list[Message]:
        if not (replaced := StoredSystem.of(ctx).replaces):
            return messages
        return [
            each for each in messages if not (each.role == "system" and each.position in replaced)
        ]
