"""Counting tokens with tiktoken, without ever waiting for its download."""

from __future__ import annotations

import hashlib
import logging
import os
import tempfile
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path

from harness.core.protocols import TokenCounter
from harness.core.threads import in_own_thread
from harness.core.tokens import Estimate

log = logging.getLogger(__name__)

_ENCODING = "o200k_base"
_TABLE_URL = f"https://openaipublic.blob.core.windows.net/encodings/{_ENCODING}.tiktoken"
_TABLE_SHA256 = "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d"
# Merging is worse than linear in the length of an unbroken run, so text is counted in slices.
_SLICE = 2_000


class Tiktoken:
    """Counts tokens with OpenAI's tokenizer."""

    name = _ENCODING

    def __init__(self) -> None:
        import tiktoken

        self._encode = tiktoken.get_encoding(_ENCODING).encode_ordinary

    def count(self, text: str) -> int:
        return sum(len(self._encode(text[at : at + _SLICE])) for at in range(0, len(text), _SLICE))


_loaded: list[TokenCounter] = []
_looked = threading.Event()


async def best_counter() -> TokenCounter:
    """tiktoken if its table is on disk. Otherwise an estimate, while the table is fetched."""
    if not _looked.is_set():
        await in_own_thread(_look)
    return _loaded[0] if _loaded else Estimate()


def counter_at_hand() -> TokenCounter:
    """A token counter for code that only reads sessions: tiktoken if its table is on disk, or else
    an estimate. It blocks while the table loads, and never downloads it."""
    if not _loaded and _table_is_cached():
        _load()
    return _loaded[0] if _loaded else Estimate()


def _look() -> None:
    if _table_is_cached():
        _load()
    elif not os.environ.get("HARNESS_OFFLINE"):
        _start_download()
    _looked.set()


@cache
def _start_download() -> None:
    # A daemon, because tiktoken's download has no timeout.
    threading.Thread(target=_load, name="harness-tiktoken", daemon=True).start()


def _load() -> None:
    try:
        _loaded.append(Tiktoken())
    except Exception as error:
        log.info("tiktoken's table can't be had, so tokens are estimated: %s", error)


def _table_is_cached() -> bool:
    """Whether tiktoken would find a sound table. It has no way to ask without downloading."""
    default = os.environ.get("DATA_GYM_CACHE_DIR", Path(tempfile.gettempdir(), "data-gym-cache"))
    folder = os.environ.get("TIKTOKEN_CACHE_DIR", default)
    with suppress(OSError):
        table = Path(folder, hashlib.sha1(_TABLE_URL.encode()).hexdigest()).read_bytes()
        return bool(folder) and hashlib.sha256(table).hexdigest() == _TABLE_SHA256
    return False
