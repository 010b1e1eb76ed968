"""A lead whose sub-agent asks the user a question, and then needs an approval."""

from harness import Policy, Runner
from harness.testing import ScriptedModel, call
from harness.tools import ask_user


def paint(colour: str) -> str:
    """Paint the wall."""
    return f"painted {colour}"


def _painter(prompt):
    last = prompt.messages[-1]
    if last.role == "user":
        return call("ask_user", question="Which colour?", choices=["red", "blue"])
    return call("paint", colour=last.text) if last.name == "ask_user" else last.text


def _lead(prompt):
    last = prompt.messages[-1]
    return call("painter", task=last.text) if last.role == "user" else f"The wall: {last.text}"


painter = Runner(ScriptedModel(then=_painter), tools=[ask_user, paint])
runner = Runner(
    ScriptedModel(then=_lead),
    tools=[painter.as_tool("painter", "Paints.")],
    policy=Policy(allow=["painter", "ask_user"]),
)
