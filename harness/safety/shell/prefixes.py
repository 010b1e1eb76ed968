"""The first words of a command that say what it does, for a permission to cover."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from . import dangers, wrappers
from .readers import READERS

Prefix = tuple[str, ...]

_RUNS_ANOTHER = re.compile(
    r"(uv|poetry|pipx|pdm|hatch|pipenv|pixi|conda) run|(npm|pnpm|yarn|bundle) exec|npx|bunx|uvx"
    r"|(pnpm|yarn) dlx|bun x|uv tool run"
)
# The next word says what these do.
_NEEDS_A_THIRD_WORD = re.compile(
    r"(npm|pnpm|yarn|bun|deno) (run|task)|uv (pip|tool)|(go|coverage) run|java -jar"
    r"|(docker|podman) (compose|container|image|volume|network|system)|(gh|aws) \w.*"
)
# Their commands nest to any depth, or their arguments are code.
_HAS_NO_PREFIX = re.compile(
    r"(gcloud|az|psql|mysql|mariadb|sqlite3|duckdb|sqlcmd|mongosh|redis-cli|gdb|lldb|patch|unzip"
    r"|gh api|deno eval|(docker|podman|kubectl)( compose| container)? (run|exec))( |$)"
)
_HAS_SUBCOMMANDS = re.compile(
    r"git|gh|npm|pnpm|yarn|bun|deno|cargo|go|make|just|rake|mix|bundle|swift|dotnet|mvnw?|gradlew?"
    r"|pip[\d.]*|uv|poetry|conda|docker|podman|kubectl|helm|terraform|aws|apt(-get)?|brew"
)
_ABOUT_ITSELF = ("-h", "--help", "--version")
_WORD = re.compile(r"[a-z][\w:-]*")
# What these do depends on their paths or their script, which a prefix would leave open.
_BY_THEIR_ARGUMENTS = {*READERS, "find", "test", "[", "printf", "cp", "mv", "ln", "tee", "dd"}
_BY_THEIR_ARGUMENTS |= {"touch", "mkdir", "tar", "rsync", "install", "eval", "source", "."}
_BY_THEIR_ARGUMENTS |= {"export", "alias", "trap", "set", "declare", *wrappers.WRAPPERS}
_GIT_CHANGES = {"add", "commit", "switch", "merge", "mv", "stash", "tag", "cherry-pick", "revert"}


def prefix_of(words: Sequence[str], folder: Path) -> Prefix | None:
    """Such as `pytest`, `npm run lint` or `python -m mypy`. None if only the whole command says
    what it does, as with `python -c`."""
    if not words or words[0].startswith("-"):
        return None
    name, second = os.path.basename(words[0]).lower(), "".join(words[1:2])
    if name in _BY_THEIR_ARGUMENTS or dangers.named_danger(name, list(words[1:]), ""):
        return None
    if _HAS_NO_PREFIX.match(" ".join([name, *words[1:3]])) or second in _ABOUT_ITSELF:
        return None
    for length in (1, 2, 3):
        if _RUNS_ANOTHER.fullmatch(" ".join([name, *words[1:length]])):
            inner = prefix_of(words[length:], folder)
            return inner and (*words[:length], *inner)
    if name in wrappers.SHELLS or dangers.INTERPRETERS.fullmatch(name):
        script = _up_to(3 if second == "-m" and name.startswith("python") else 2, words)
        return script and _with_subcommand(script, words, folder)
    if _NEEDS_A_THIRD_WORD.fullmatch(f"{name} {second}"):
        return _up_to(4 if words[2:3] == ["-m"] else 3, words)
    if _HAS_SUBCOMMANDS.fullmatch(name):
        return _up_to(2, words) if name != "git" or second in _GIT_CHANGES else None
    return _with_subcommand((words[0],), words, folder)


def _with_subcommand(program: Prefix, words: Sequence[str], folder: Path) -> Prefix:
    """As in `manage.py test`: a plain word that names no file is taken for one."""
    word = "".join(words[len(program) : len(program) + 1])
    is_subcommand = _WORD.fullmatch(word) and not os.path.lexists(folder / word)
    return (*program, word) if is_subcommand else program


def _up_to(length: int, words: Sequence[str]) -> Prefix | None:
    """The first words, if the last of them is a name and not an option."""
    last = "".join(words[length - 1 : length])
    return tuple(words[:length]) if last and not last.startswith(("-", "/dev/")) else None
