"""The model asks the user a question. No process has to wait: run it again to give the answer.

HARNESS_MODEL=gpt-4.1 python question_to_the_user.py "Plan a weekend away"
HARNESS_MODEL=gpt-4.1 python question_to_the_user.py "From Oslo"
"""

import os
import sys

from harness import FileStore, Host, Runner
from harness.tools import ask_user

runner = Runner(
    os.environ.get("HARNESS_MODEL"),
    instructions="You plan trips. Ask for what you need to know.",
    tools=[ask_user],
)
store = FileStore(".sessions")
host = Host(runner, store)


def handle(text: str) -> str:
    """The user's words answer the open question if there is one, and start a turn if not."""
    if "trip" in store and (questions := store.load("trip").pending):
        snapshot = host.resume_sync("trip", results={questions[0].id: text})
    else:
        snapshot = host.send_sync("trip", text)
    return snapshot.pending[0].args["question"] if snapshot.pending else snapshot.text


if __name__ == "__main__":
    print(handle(sys.argv[1]))
