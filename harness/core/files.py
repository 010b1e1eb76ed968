"""Files that go with a message: PDFs, text files and pictures, each known by its content."""

from __future__ import annotations

import base64
import io
import logging
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from .errors import ConfigError
from .records import Record, well_formed

MAX_FILE_BYTES = 20_000_000
PDF = "application/pdf"
TEXT = "text/plain"
IMAGE_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
}
_PDF_SIGNATURE = rb"(?:\xef\xbb\xbf)?\s*%PDF-\d"

# pypdf logs each flaw that it reads past, which with no handler would be printed.
logging.getLogger("pypdf").addHandler(logging.NullHandler())


@dataclass(frozen=True, slots=True)
class File(Record):
    """A PDF, a text file or a picture. Make one with `from_file` or `from_bytes`.

    A message keeps only PDFs as `files`. A text file becomes part of its `text`, where every
    model, check and middleware reads it, and a picture becomes one of its `images`.
    """

    name: str
    media_type: str
    data: str = field(repr=False)
    """A text file's text, or any other's bytes in base64."""
    pages: int = 0
    """Of a PDF."""

    @classmethod
    def from_file(cls, path: str | Path) -> File:
        """Read a file. Its type comes from its content, whatever its name says."""
        return cls.from_bytes(read_start(path), Path(path).name)

    @classmethod
    def from_bytes(cls, data: bytes, name: str) -> File:
        """`name` is what the model is told that the file is called."""
        if not isinstance(data, bytes | bytearray):
            raise ConfigError(f"File.from_bytes takes bytes, not {type(data).__name__}.")
        name = " ".join(well_formed(name).split())[:200] or "file"
        if len(data) > MAX_FILE_BYTES:
            raise ConfigError(f"{name} is over the limit of {MAX_FILE_BYTES:,} bytes. Send a part.")
        if re.match(_PDF_SIGNATURE, data):
            pages = _count_pages(data, name)
            # Some servers go by the name, and refuse a PDF that it doesn't call one.
            name += "" if name.lower().endswith(".pdf") else ".pdf"
            return cls(name, PDF, base64.b64encode(data).decode(), pages)
        if media_type := image_type(data):
            return cls(name, media_type, base64.b64encode(data).decode())
        return cls(name, TEXT, _decoded(data, name))

    @property
    def url(self) -> str:
        """A PDF or a picture as a data URL."""
        return f"data:{self.media_type};base64,{self.data}"

    @property
    def label(self) -> str:
        """A PDF's name and length, to show in its place."""
        return f"{self.name}, {self.pages} page{'' if self.pages == 1 else 's'}"

    @property
    def as_text(self) -> str:
        """A text file as a model reads it: its name, and its text in a fence that it can't end."""
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("```+", self.data))])
        text = self.data.removesuffix("\n")
        return f"[File: {self.name}]\n{fence}\n{text}\n{fence}"


def read_start(path: str | Path) -> bytes:
    """A file's bytes, up to one past the limit."""
    try:
        with open(os.path.expanduser(path), "rb") as file:
            return file.read(MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise ConfigError(f"{path} can't be read: {cause}.") from error


def image_type(data: bytes) -> str | None:
    """The media type of a picture that models read, from its first bytes."""
    return next((kind for kind, start in IMAGE_SIGNATURES.items() if re.match(start, data)), None)


def _count_pages(data: bytes, name: str) -> int:
    from pypdf import PdfReader
    from pypdf.errors import FileNotDecryptedError

    try:
        return len(PdfReader(io.BytesIO(data)).pages)
    except FileNotDecryptedError as error:
        raise ConfigError(f"{name} needs a password. Save a copy that has none.") from error
    except Exception as error:  # On a damaged file, pypdf raises errors of many built-in kinds.
        raise ConfigError(f"{name} is a damaged PDF ({error!s:.100}). Save it again.") from error


def _decoded(data: bytes, name: str) -> str:
    refusal = ConfigError(
        f"{name} is not a PDF, a picture (PNG, JPEG, GIF or WebP) or text in UTF-8. "
        "Save it as one of those."
    )
    if b"\0" in data:
        raise refusal
    try:
        return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise refusal from error
