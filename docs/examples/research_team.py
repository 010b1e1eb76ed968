"""A lead splits a question among researchers, who read this folder. Run it again after a kill,
and each of them goes on from its last step.

HARNESS_MODEL=gpt-4.1 python research_team.py "How does this project store its data?"
"""

import os
import sys

from pydantic import BaseModel

from harness import Event, FileStore, Host, Runner
from harness.events import ToolStarted
from harness.tools import file_tools


class Finding(BaseModel):
    """An answer, and the files that support it."""

    answer: str
    files: list[str]


model = os.environ.get("HARNESS_MODEL")
researcher = Runner(
    model,
    instructions="Answer the question from the files.",
    tools=[each for each in file_tools(".") if each.read_only],
)
lead = Runner(
    model,
    instructions="Split the question, have the parts researched at once, and write a report.",
    tools=[researcher.as_tool("research", "Research one question.", output=Finding)],
    token_cap=1_000_000,  # For the whole team.
)


def show(event: Event) -> None:
    if isinstance(event, ToolStarted):
        print("  " * len(event.path) + event.call.name, event.call.arguments)


if __name__ == "__main__":
    host, question = Host(lead, FileStore(".sessions")), sys.argv[1]
    report = host.send_sync("research", question, key=question, on_event=show, child_events=True)
    print(report.text)
