"""The lines of a journal: JSON objects, each sealed with a checksum chained to the one before."""

from __future__ import annotations

import codecs
import re
import zlib
from typing import Any

from pydantic_core import from_json, to_json

from harness.core.errors import SessionError
from harness.core.records import now, plain

FORMAT = "harness-session"
VERSION = 2
"""The newest format that this release reads. A session starts at 1: see versions.py."""

_SEAL = b',"crc":"%08x"}\n'
_SEAL_BYTES = len(_SEAL % 0)
_VERSION_FIELD = re.compile(rb'("version"\s*:\s*)[12]\b')


def new_header() -> dict[str, Any]:
    return {"format": FORMAT, "version": 1, "created_at": plain(now())}


def with_version(header: bytes, version: int) -> bytes:
    """The header with another version. Checksums count it as 1 whatever it is, so only one byte
    changes, which no crash can tear."""
    return _VERSION_FIELD.sub(rb"\g<1>%d" % version, header, count=1)


def seal(entry: dict[str, Any], previous: int) -> tuple[bytes, int]:
    """The entry as a line, and its checksum."""
    body = to_json(entry)[:-1]
    crc = zlib.crc32(body, previous)
    return body + _SEAL % crc, crc


def unseal(line: bytes, previous: int) -> tuple[dict[str, Any], int]:
    """The entry in a line, and its checksum. Raises ValueError if the line is damaged."""
    crc = checksum(line, previous)
    return from_json(line, cache_strings="keys"), crc


def checksum(line: bytes, previous: int) -> int:
    """Raises ValueError unless the line is sealed with it."""
    body = line[:-_SEAL_BYTES]
    if not previous and FORMAT.encode() in body[:100]:
        body = with_version(body, 1)
    crc = zlib.crc32(body, previous)
    if not line.endswith(_SEAL % crc):
        if line.endswith(b"\r\n"):
            raise ValueError("its line ending was changed to CRLF")
        raise ValueError("its checksum doesn't match, so it was changed or a line is missing")
    return crc


def check_header(line: bytes, name: str) -> int:
    """The journal's version. Raises unless this release can read it. Checked before the checksum,
    which a later format may work out differently."""
    try:
        header = from_json(line)
        known, version = header["format"] == FORMAT, int(header["version"])
    except (ValueError, KeyError, TypeError, OverflowError):
        known = False
    if line.startswith(codecs.BOM_UTF8):
        raise ValueError("a byte order mark was put before it")
    if not known:
        raise ValueError("it is not the header of a session")
    if version > VERSION:
        raise SessionError(
            f'Session "{name}" is in format version {version}, which is newer than this Harness '
            f"reads (version {VERSION}). Upgrade Harness to open it."
        )
    return version
