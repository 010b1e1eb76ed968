"""Which skills a session has loaded, and the tools with which a model loads and reads them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from harness.core.context import Context
from harness.core.errors import ToolError
from harness.core.messages import Image, Message
from harness.core.tools import Tool, ToolContext, Verdict, tool
from harness.middleware.kinds import EDITED
from harness.middleware.transcript_scan import messages_where
from harness.safety.paths import Workspace
from harness.tools.files.reading import Page, read_page
from harness.tools.masking import masking

from .skill import SKILL_REQUEST, Skill

LOAD_SKILL = "load_skill"
READ_SKILL_FILE = "read_skill_file"


class SkillSet:
    """The skills that are on from the start, and those that the model or the user may load.

    It holds no session's state: which skills are loaded is read from the transcript.
    """

    def __init__(self, on: Iterable[Skill], loadable: Iterable[Skill]) -> None:
        self.on = tuple({skill.name: skill for skill in on}.values())
        self._loadable = {skill.name: skill for skill in loadable}
        self._skills = {skill.name: skill for skill in self.on} | self._loadable
        self.all = tuple(self._skills.values())
        self._tools = {
            name: [each if isinstance(each, Tool) else tool(each) for each in skill.tools]
            for name, skill in self._skills.items()
        }
        # Messages, because each keeps its token count.
        self._texts = {name: Message.system(_text_of(s)) for name, s in self._loadable.items()}

    def tools(self) -> list[Tool]:
        """The tools of all the skills, loaded or not."""
        tools = [each for of_skill in self._tools.values() for each in of_skill]
        if any(skill.for_model for skill in self._loadable.values()):
            tools.append(self._loader())
        if any(skill.folder for skill in self._skills.values()):
            tools.append(self._reader())
        return tools

    def unloaded_tools(self, loaded: Iterable[Skill]) -> set[str]:
        """The names of the tools that the model doesn't have while these skills are loaded."""
        active = (*self.on, *loaded)
        return self._tool_names(self._skills.values()) - self._tool_names(active)

    def loads(self, transcript: Sequence[Message]) -> dict[int, Skill]:
        """The skills that were loaded, by the position of the user's request or the result."""
        found = {}
        for message in messages_where(transcript, _is_load) if self._loadable else ():
            position = message.position or 0
            if message.role == "user":
                skill = self._named(message.kind.removeprefix(SKILL_REQUEST))
            else:
                skill = self._named(str(_arguments_behind(position, transcript).get("name")))
            if skill and skill.name in self._loadable:
                found[position] = skill
        return found

    def fitting(self, loads: Mapping[int, Skill], room: float, ctx: Context) -> list[Skill]:
        """The loaded skills whose texts fit in so many tokens. The newest have the first claim."""
        kept = set()
        for name in dict.fromkeys(skill.name for skill in reversed(list(loads.values()))):
            size = ctx.count_tokens([self._texts[name]]) if self._texts[name].text else 0
            if size <= max(room, 0):
                kept.add(name)
                room -= size
        return [skill for name, skill in self._loadable.items() if name in kept]

    def text_of(self, loaded: Skill) -> str:
        return self._texts[loaded.name].text

    def _tool_names(self, skills: Iterable[Skill]) -> set[str]:
        names = set()
        for skill in skills:
            names |= {each.name for each in self._tools[skill.name]}
            names |= {READ_SKILL_FILE} if skill.folder else set()
        return names

    def _named(self, name: str) -> Skill | None:
        return self._skills.get(name.strip().lower()) or self._skills.get(name)

    def _within_reach(self, transcript: Sequence[Message]) -> dict[str, Skill]:
        """The skills that the model may load or read: the user's own only once they are in use."""
        active = (*self.on, *self.loads(transcript).values())
        return {s.name: s for s in self.all if s.for_model or s in active}

    def _loader(self) -> Tool:
        def load_skill(name: str, ctx: ToolContext[Any]) -> str:
            names = self._within_reach(ctx.transcript)
            if not (skill := self._named(name)):
                raise ToolError(
                    f"There is no such skill. These are: {', '.join(names)}. "
                    "If one of your other tools can do the task, call that."
                )
            if skill.name not in names:
                raise ToolError("Only the user can load this skill. Ask them to, if it is needed.")
            return _confirmation(skill)

        offered = (skill for skill in self._loadable.values() if skill.for_model)
        listed = "".join(f"\n- {skill.name}: {skill.description}" for skill in offered)
        description = f"Load one of these skills, only if the task calls for it:{listed}"
        return _allowed(load_skill, LOAD_SKILL, description)

    def _reader(self) -> Tool:
        def read_skill_file(
            ctx: ToolContext[Any],
            skill: str,
            path: str = ".",
            start_line: int = 1,
            encoding: str | None = None,
            start_column: int = 1,
        ) -> str | Image:
            skills = self._within_reach(ctx.transcript)
            if not (skill in skills and (folder := skills[skill].folder)):
                raise ToolError(f"{skill!r:.80} is no skill with files.")
            try:
                found = Workspace(folder).resolve(path)
                if found.is_dir():
                    names = (each.name + "/" * each.is_dir() for each in found.iterdir())
                    return "\n".join(sorted(names))
                page = read_page(found, start_line, None, encoding, start_column)
                return page.text if isinstance(page, Page) else page
            except OSError as error:
                raise ToolError(f'"{path}" can\'t be read: {error.strerror}.') from error

        description = "Read a file, or list a folder, of a loaded skill."
        return masking(_allowed(read_skill_file, READ_SKILL_FILE, description))


def with_current_loads(
    view: list[Message],
    transcript: Sequence[Message],
    loads: Mapping[int, Skill],
    loaded: Sequence[Skill],
) -> list[Message]:
    """The view, in which each message that loaded a skill says how it stands in this request.

    A skill may no longer fit. And a stored result may hold the skill's text, which the
    instructions have already.
    """
    texts: dict[int | None, str] = {}
    for position, skill in loads.items():
        stored = transcript[position]
        if stored.role == "user":
            text = stored.text if skill in loaded else f"{stored.text}\n\n{too_long(skill)}"
        else:
            text = _confirmation(skill) if skill in loaded else too_long(skill)
        if text != stored.text:
            texts[position] = text
    if not texts:
        return view
    return [
        each.memo(text, partial(replace, text=text, uncut="", kind=EDITED))
        if (text := texts.get(each.position, ""))
        else each
        for each in view
    ]


def too_long(skill: Skill) -> str:
    return f'The skill "{skill.name}" is not loaded: the context window has no room for its text.'


def _confirmation(skill: Skill) -> str:
    where = " Follow its instructions, which are now in the system message."
    return f'The skill "{skill.name}" is loaded.{where if skill.briefing else ""}'


def _text_of(skill: Skill) -> str:
    return f'# The skill "{skill.name}"\n\n{skill.briefing}' if skill.briefing else ""


def _is_load(message: Message) -> bool:
    if message.role == "user":
        return message.kind.startswith(SKILL_REQUEST)
    return message.role == "tool" and message.name == LOAD_SKILL and message.outcome == "ok"


def _arguments_behind(position: int, transcript: Sequence[Message]) -> dict[str, Any]:
    """The arguments of the call whose result is at this position."""
    call_id = transcript[position].tool_call_id
    while position > 0 and transcript[position].role == "tool":
        position -= 1
    return next((call.args for call in transcript[position].tool_calls if call.id == call_id), {})


def _allowed(function: Callable[..., Any], name: str, description: str) -> Tool:
    return tool(
        function,
        name=name,
        description=description,
        guard=lambda call, ctx: Verdict("allow"),
        read_only=True,
        idempotent=True,
    )
