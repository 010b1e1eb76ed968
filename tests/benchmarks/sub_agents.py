"""What sub-agents cost: python -m tests.benchmarks.sub_agents [CHECKOUT]

With the folder of another checkout, a turn with no sub-agents is also compared with that code's.
The model is scripted and nothing is synced, so that only Harness's own CPU is measured.
"""

import asyncio
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import count
from pathlib import Path
from unittest import mock

from harness import FileStore, Runner
from harness.core.tokens import Estimate
from harness.testing import ScriptedModel, call

PASSES = 7


async def weather(city: str) -> str:
    """Current weather in a city."""
    return "Light rain until noon. " * 17


def agent(step, steps, tool, at_each_request=lambda: None):
    """In each turn it makes that many calls, one at a time, and then answers."""
    requests = count(1)

    def reply(prompt):
        at_each_request()
        return step if next(requests) % (steps + 1) else "A coat."

    options = {"max_steps": steps + 1, "guardrails": None, "token_counter": Estimate()}
    return Runner(ScriptedModel(then=reply), tools=[tool], **options)


def above(child):
    return agent(call("helper", task="Go"), 1, child.as_tool("helper", "Help."))


forecaster = partial(agent, call("weather", city="Paris"), tool=weather)


async def cpu_seconds(runner, folder, turns=1):
    with mock.patch("os.fsync"):
        async with FileStore(folder).open("s") as session:
            start = time.process_time()
            for _ in range(turns):
                await runner.run_turn(session.snapshot, "Go", checkpoint=session.checkpoint)
            return time.process_time() - start


def measured(runner, turns=1):
    with tempfile.TemporaryDirectory() as folder:
        return asyncio.run(cpu_seconds(runner, folder, turns))


def bytes_ratio():
    with tempfile.TemporaryDirectory() as folder:
        sizes, file = [], Path(folder, "s.jsonl")
        child = forecaster(500, at_each_request=lambda: sizes.append(file.stat().st_size))
        asyncio.run(cpu_seconds(above(child), folder))
    return (sizes[500] - sizes[499]) / (sizes[5] - sizes[4])


def plain_turns_in(checkout):
    """In a process of its own, which imports that checkout's code."""
    command, path = [sys.executable, "-P", __file__, "--plain"], {"PYTHONPATH": str(checkout)}
    return float(subprocess.check_output(command, env=os.environ | path))


def ratio(first, second):
    """The two take turns, and the lowest time of each counts."""
    firsts, seconds = zip(*((first(), second()) for _ in range(PASSES)), strict=True)
    return min(firsts) / min(seconds)


def main(other=None):
    print(f"| Bytes of a child's 500th step, over its 5th | {bytes_ratio():.2f} |")
    cost = ratio(lambda: measured(above(forecaster(50))), lambda: measured(forecaster(50)))
    print(f"| CPU of 50 steps in a child, over the same in the lead | {cost:.2f} |")
    if other:
        here = Path(__file__).parents[2]
        cost = ratio(partial(plain_turns_in, here), partial(plain_turns_in, other))
        print(f"| CPU of a turn with no children, over the other checkout's | {cost:.2f} |")


if __name__ == "__main__":
    if sys.argv[1:] == ["--plain"]:
        print(min(measured(forecaster(1), turns=40) for _ in range(4)))
    else:
        main(*sys.argv[1:])
