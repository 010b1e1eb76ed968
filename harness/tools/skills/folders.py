"""Skills written as folders, each with a SKILL.md: YAML front matter, and then instructions."""

from __future__ import annotations

import os
import re
import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from harness.core.errors import ConfigError, ToolError
from harness.safety.paths import StrPath, Workspace
from harness.safety.secrets import masked
from harness.tools.files.text import STRAY_BYTE, TextFile

from .skill import Skill

MAX_SKILLS = 200
MAX_BYTES = 2_000_000
MAX_FRONT_MATTER_CHARS = 30_000

_LONGEST_FIRST_LINE = 300

_PARTS = re.compile(
    r"\s*(?><!--.*?-->\s*)*---[ \t]*\n(.*?)^---[ \t]*$(.*)", re.DOTALL | re.MULTILINE
)
_FIELD = re.compile(r"^([\w-]+)[ \t]*:", re.MULTILINE)
_OUR_FIELD = re.compile(r"^(name|description|disable.model.invocation):", re.I | re.MULTILINE)


def read_skill(folder: StrPath) -> Skill:
    """The skill that a folder with a SKILL.md holds. Raises ConfigError, naming the fault."""
    home = Workspace(folder)
    file = _skill_file(home.root) or home.root / "SKILL.md"
    try:
        return _parsed(_text_of(home.resolve(file)), Path(folder).absolute().name, home.root)
    except OSError as error:
        raise ConfigError(f"{file} can't be read: {error.strerror}.") from error
    except (ConfigError, ToolError) as error:
        raise ConfigError(f"{file}: {error}") from None


def skills_in(
    parent: Path, warn: Callable[[str], None], within: Workspace | None = None
) -> Iterator[Skill]:
    """The skills in the folders of `parent`. One that can't be read is a line to `warn`."""
    folders = sorted(each for each in parent.glob("*/") if _skill_file(each))
    if len(folders) > MAX_SKILLS:
        warn(f"{parent} has over {MAX_SKILLS} skills. Only the first {MAX_SKILLS} are used.")
    for folder in folders[:MAX_SKILLS]:
        try:
            if within:
                within.resolve(folder)
            yield read_skill(folder)
        except (ConfigError, ToolError) as error:
            warn(f"A skill is left out. {error}")


def _skill_file(folder: Path) -> Path | None:
    files = folder.glob("[Ss][Kk][Ii][Ll][Ll].[Mm][Dd]")
    return min(filter(os.path.isfile, files), default=None)


def _text_of(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise ConfigError(f"It has over {MAX_BYTES:,} bytes. Move the details to other files.")
    if STRAY_BYTE.search(text := TextFile.read(path).text):
        raise ConfigError("It is not valid UTF-8. Save it as UTF-8.")
    return re.sub(r"\r\n?", "\n", text)


def _parsed(text: str, usual_name: str, folder: Path) -> Skill:
    if parts := _PARTS.match(text):
        fields, body = _front_matter(parts[1]), parts[2].strip()
    elif _OUR_FIELD.search(text):
        raise ConfigError('Start it with "name:" and "description:" between two lines of ---.')
    else:
        fields, body = {}, text.strip()
    first_line = body.partition("\n")[0].lstrip("# ")[:_LONGEST_FIRST_LINE]
    if not (description := fields.get("description") or first_line):
        raise ConfigError('It needs a "description:" in its front matter, or instructions.')
    return Skill(
        re.sub(r"[^\w.-]+", "-", (fields.get("name") or usual_name).lower()).strip(".-"),
        f"{description} {fields.get('when-to-use', '')}".strip(),
        masked(body.replace("${CLAUDE_SKILL_DIR}", str(folder))),
        folder=folder,
        for_model=not _switch(fields, "disable-model-invocation", False),
        for_user=_switch(fields, "user-invocable", True),
        argument_hint=fields.get("argument-hint", ""),
    )


def _switch(fields: dict[str, str], name: str, default: bool) -> bool:
    try:
        return TypeAdapter(bool).validate_python(fields.get(name) or default)
    except ValidationError:
        raise ConfigError(f'Its "{name}:" must be true or false.') from None


def _front_matter(text: str) -> dict[str, str]:
    """Each field as one line of text.

    People write `description: Use for: trains`, which isn't YAML, and other programs take it. So
    a field that YAML doesn't read as text stands as it was written.
    """
    if len(text) > MAX_FRONT_MATTER_CHARS:
        raise ConfigError(f"Shorten its front matter to {MAX_FRONT_MATTER_CHARS:,} characters.")
    text = textwrap.dedent(text.replace("\N{NO-BREAK SPACE}", " "))
    _, *pieces = _FIELD.split(text)
    fields = {}
    for key, written in zip(pieces[::2], pieces[1::2], strict=True):
        as_written = re.sub(r"(?m)^#.*", "", written)
        fields[key] = _yaml_texts(f"{key}: {written}").get(key, as_written)
    fields |= _yaml_texts(text)
    return {key.lower().replace("_", "-"): " ".join(x.split()) for key, x in fields.items()}


def _yaml_texts(text: str) -> dict[str, str]:
    import yaml

    try:
        # This loader makes only text, lists and dicts, so a skill may be called "no" or "2048".
        fields = yaml.load(text, yaml.BaseLoader)
    except yaml.reader.ReaderError:
        raise ConfigError("Its front matter has a control character. Remove it.") from None
    except (yaml.YAMLError, RecursionError):
        return {}
    pairs = fields.items() if isinstance(fields, dict) else ()
    return {key: value for key, value in pairs if isinstance(value, str)}
