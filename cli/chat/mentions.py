"""Files that a message names with @, which are sent with it."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import harness
from harness import ConfigError

if TYPE_CHECKING:
    from harness import File, Message

    from .typed_lines import TypedLine

MAX_CHARACTERS = 200_000
BEING_TYPED = re.compile(r'(?<![^\s(])@("[^"\n]*|[^\s"]*)\Z')
_MENTION = re.compile(r'(?<![^\s(])@(?:"([^"\n]+)"|(\S+))')


def mention_of(path: str) -> str:
    return f'@"{path}"' if " " in path else f"@{path}"


def message_from(
    line: TypedLine, folder: str, note: Callable[[str], None], skill_request: Message | None = None
) -> Message:
    """The line as a message, or else the skill's request, with the files that the line names."""
    message = skill_request or harness.Message.user(line.message_text)
    return replace(message, files=tuple(_mentioned_files(line.shown, folder, note)))


def _mentioned_files(line: str, folder: str, note: Callable[[str], None]) -> Iterator[File]:
    """An @word that names no file is just text. `note` is told of each that does."""
    names = (_file_named(each[1] or each[2], folder) for each in _MENTION.finditer(line))
    for name in filter(None, dict.fromkeys(names)):
        try:
            yield _read(name, folder)
            note(f"Attached {name}.")
        except ConfigError as error:
            note(f"Not attached: {error}")


def _file_named(word: str, folder: str) -> str | None:
    names = (word, word.rstrip(".,;:!?)"), word.removesuffix("'s"))
    return next((name for name in names if os.path.isfile(_path(name, folder))), None)


def _path(name: str, folder: str) -> str:
    return os.path.join(folder, os.path.expanduser(name))


def _read(name: str, folder: str) -> File:
    """The model gets no more of a secret this way than through its own tools."""
    from harness.safety import is_secret, masked

    path = _path(name, folder)
    if is_secret(path) or is_secret(os.path.realpath(path)):
        raise ConfigError(f"{name} is a file for secrets. Paste what the model is to see of it.")
    file = harness.File.from_file(path)
    if file.media_type != "text/plain":
        return file
    if len(file.data) > MAX_CHARACTERS:
        raise ConfigError(
            f"{name} has over {MAX_CHARACTERS:,} characters. The model can read it in parts."
        )
    return replace(file, name=name, data=masked(file.data))
