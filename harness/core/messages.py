"""What a transcript is made of."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from pydantic_core import from_json

from .errors import ConfigError, listed
from .files import IMAGE_SIGNATURES, MAX_FILE_BYTES, PDF, TEXT, File, image_type, read_start
from .records import Record, well_formed

Role = Literal["system", "developer", "user", "assistant", "tool"]
Outcome = Literal["ok", "error", "denied"]

INSTRUCTIONS = "instructions"
"""The `kind` of the message that leads every request."""
CHANGED_BY_CHECK = "changed_by_check"
"""The `kind` of a caller's message or answer that an input check changed."""
REJECTED = "rejected"
"""The `kind` of an answer that a reply check rejected. Only the model is shown it again."""
CLEARED = "cleared"
"""The `kind` of a tool result whose content was replaced by a stub, to make room."""
CLIPPED = "clipped"
"""The `kind` of a message that lost its middle, its images or its reasoning, to fit a budget."""

ASK_USER = "ask_user"
"""The name of the tool whose result is the user's own words."""

MAX_IMAGE_BYTES = MAX_FILE_BYTES


@dataclass(frozen=True, slots=True)
class Image(Record):
    """A picture, as an https URL or a data URL."""

    url: str
    detail: str | None = None

    @classmethod
    def from_bytes(cls, data: bytes, media_type: str = "image/png") -> Image:
        """Make a picture from the content of a file of this media type."""
        if media_type not in IMAGE_SIGNATURES:
            raise ConfigError(f"Models don't read {media_type}. Use PNG, JPEG, GIF or WebP.")
        if len(data) > MAX_IMAGE_BYTES:
            raise ConfigError(f"An image may have {MAX_IMAGE_BYTES:,} bytes. Scale it down.")
        return cls(f"data:{media_type};base64,{base64.b64encode(data).decode()}")

    @classmethod
    def from_file(cls, path: str | Path) -> Image:
        """Read a picture. Its type comes from its content, since models refuse a wrong label."""
        data = read_start(path)
        if media_type := image_type(data):
            return cls.from_bytes(data, media_type)
        raise ConfigError(f"{path} is not a PNG, JPEG, GIF or WebP image. Convert it to one.")


@dataclass(frozen=True, slots=True)
class ToolCall(Record):
    """A model's request to run a tool. `arguments` is its raw text, valid JSON or not."""

    id: str
    name: str
    arguments: str = "{}"
    cut_off: bool = False
    opaque: dict[str, Any] | None = field(default=None, hash=False)

    @classmethod
    def of(cls, id: str, name: str, arguments: Any = None, **rest: Any) -> ToolCall:
        """A call whose arguments come as text, as an object, or not at all."""
        if arguments is not None and not isinstance(arguments, str):
            arguments = json.dumps(arguments, ensure_ascii=False)
        text = arguments if arguments and arguments.strip() else "{}"
        return cls(well_formed(id), well_formed(name), well_formed(text), **rest)

    def parse(self) -> dict[str, Any]:
        """The arguments as a dict. Raises ValueError unless they are a JSON object."""
        parsed = from_json(self.arguments, allow_inf_nan=False)
        if not isinstance(parsed, dict):
            raise ValueError("expected an object in braces")
        return parsed

    @property
    def args(self) -> dict[str, Any]:
        """The arguments as a dict, empty if they are malformed."""
        try:
            return self.parse()
        except ValueError:
            return {}


@dataclass(frozen=True, slots=True)
class Approval(Record):
    """A decision on a call. The `reason` of a denial is passed to the model."""

    allow: bool
    reason: str = ""
    by: str = ""


@dataclass(frozen=True, slots=True)
class Message(Record):
    """One message. Callers make them with `system`, `developer` and `user`."""

    role: Role
    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    name: str | None = None
    """The tool that gave a result, or the speaker's name."""
    outcome: Outcome | None = None
    approval: Approval | None = None
    uncut: str = field(default="", repr=False)
    """The whole of a result whose `text` was cut to the size limit. Never sent."""
    details: dict[str, Any] | None = field(default=None, hash=False)
    """What a tool keeps with its result, for its later calls or the application. Never sent."""
    images: tuple[Image, ...] = ()
    reasoning: str = ""
    opaque: dict[str, Any] | None = field(default=None, hash=False)
    """By provider: fields that go back to that provider alone, unchanged."""
    injected: bool = False
    """Written by the Runner or a middleware, not by the caller."""
    kind: str = ""
    """What the Runner or a middleware wrote this as, such as "instructions". Never sent."""
    pinned: bool = False
    """No built-in middleware drops, clears or clips it."""
    interrupted: bool = False
    """Whether it was stopped before its end."""
    time: datetime | None = None
    position: int | None = None
    """Its index in the transcript, or None for a message that is not in it."""
    files: tuple[File, ...] = ()
    """PDFs. A text file that is given here goes into `text`, and a picture into `images`."""

    def __post_init__(self) -> None:
        if not isinstance(self.text, str):
            raise ConfigError(f"A message's text must be a str, not {type(self.text).__name__}.")
        if self.files:
            self._sort_files()
        if not self.text.isascii():
            object.__setattr__(self, "text", well_formed(self.text))

    def _sort_files(self) -> None:
        texts, images, pdfs = [self.text], [*self.images], []
        for file in self.files:
            if not isinstance(file, File):
                raise ConfigError(f"files takes File.from_file(path), not {file!r:.60}.")
            if file.media_type == TEXT:
                texts.append(file.as_text)
            elif file.media_type == PDF:
                pdfs.append(file)
            else:
                images.append(Image(file.url))
        object.__setattr__(self, "text", "\n\n".join(filter(None, texts)))
        object.__setattr__(self, "images", tuple(images))
        object.__setattr__(self, "files", tuple(pdfs))

    def __str__(self) -> str:
        return self.text

    @classmethod
    def system(cls, text: str) -> Message:
        """Make a system message, which holds instructions."""
        return cls("system", text)

    @classmethod
    def developer(cls, text: str) -> Message:
        """Make a developer message, which is OpenAI's newer role for instructions."""
        return cls("developer", text)

    @classmethod
    def user(
        cls, text: str, *, images: Iterable[Image] = (), files: Iterable[File] = ()
    ) -> Message:
        """Make a user's message, with any pictures and files."""
        return cls("user", text, images=tuple(images), files=tuple(listed("files", files)))

    def with_text(self, text: str) -> Message:
        """The same message, at the same position, with other text."""
        return replace(self, text=text, uncut="")

    def pin(self) -> Message:
        """The same message, pinned: built-in middleware keeps it in the view, word for word.

        A pin is stored with a message that you send. One that a middleware sets lasts for that
        request. The calls and results that belong with a pinned message stay too, but may be
        cleared or clipped.
        """
        return self if self.pinned else self.memo("pinned", lambda _: replace(self, pinned=True))

    @property
    def is_instruction(self) -> bool:
        """Whether it is a system or developer message."""
        return self.role in ("system", "developer")

    @property
    def is_users_answer(self) -> bool:
        """Whether it is what the user answered to a call of `ask_user`."""
        return self.name == ASK_USER and self.outcome == "ok"

    @property
    def is_empty(self) -> bool:
        """Whether it has no text, calls, pictures or files."""
        return not (self.tool_calls or self.images or self.files or self.text.strip())


def result_of(call: ToolCall, outcome: Outcome, text: str, **rest: Any) -> Message:
    return Message("tool", text, tool_call_id=call.id, name=call.name, outcome=outcome, **rest)
