"""The skill with which a model has a sub-agent do its reading, in a context of the agent's own."""

from __future__ import annotations

from collections.abc import Iterable

from harness.core.loop.sub_agent import SameModelAgent
from harness.core.tools import Tool, Verdict
from harness.middleware import AutoCompact, ClearToolResults, RecallOffer

from .recall.tool import recall
from .skills.skill import Skill

SUB_AGENT = "sub-agent"

_DESCRIPTION = (
    "Give a task to a sub-agent that reads and searches, and get only its answer. It can change "
    "nothing. Use it when a question takes much reading, or several times for several questions."
)
_INSTRUCTIONS = (
    "Another agent has given you a task. Use your tools to find out what it asks. Paths are "
    "relative to the workspace. You can change nothing, and can ask no questions. Then answer "
    "briefly with what you found and where, and say what you could not find out."
)


def delegation_skill(skills: Iterable[Skill]) -> Skill:
    """Its sub-agent has the read-only tools of these skills."""
    reading = [
        each
        for skill in skills
        for each in skill.tools
        if isinstance(each, Tool) and each.read_only
    ]
    delegate = SameModelAgent.of(
        "delegate_reading",
        _DESCRIPTION,
        instructions=_INSTRUCTIONS,
        tools=[*reading, recall],
        middleware=[ClearToolResults(), AutoCompact(), RecallOffer(recall)],
        read_only=True,
        guard=lambda call, ctx: Verdict("allow"),  # Each of its own calls passes the policy.
    )
    return Skill(SUB_AGENT, "Delegate long reading or searching.", tools=[delegate])
