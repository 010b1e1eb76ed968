"""Client CPU a turn, beside the peers: python -m tests.benchmarks.overhead [--only Harness]"""

import argparse
import asyncio
import os
import re
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from statistics import median

from tests.benchmarks.contenders import CONTENDERS, NO_TELEMETRY, PEERS
from tests.benchmarks.turn import ANSWER, serving


async def cpu_of_a_turn(name, url, messages):
    """The mean in ms, over turns whose history averages that many messages."""
    turns = 2 if messages < 100 else 10 if messages < 10_000 else 5
    if name.startswith("Harness") and messages >= 1_000:
        turns = 50  # Enough to take in compactions and garbage collections.
    spent = []
    for _ in range(12 if messages < 100 else 3 if messages < 1_000 else 1):
        with tempfile.TemporaryDirectory() as folder:
            earlier = round(messages / 4 - (turns + 1) / 2)
            async with CONTENDERS[name](url, Path(folder), earlier) as turn:
                await turn()  # Opens the connection, and fills any caches.
                start = time.process_time()
                for _ in range(turns):
                    assert await turn() == ANSWER
                spent.append((time.process_time() - start) / turns)
    return 1000 * sum(spent) / len(spent)


@cache
def event_loop():
    """One for the process, because a peer keeps its connections between runs."""
    return asyncio.new_event_loop()


def measure(name, url, messages):
    return event_loop().run_until_complete(cpu_of_a_turn(name, url, messages))


def measure_all(names, url, sizes, passes):
    """Each in a process of its own. They take turns, so that a slow spell falls on all alike."""
    with ExitStack() as stack:
        spawn = get_context("spawn")
        processes = {name: stack.enter_context(ProcessPoolExecutor(1, spawn)) for name in names}
        spent = defaultdict(list)
        for _, size, name in product(range(passes), sizes, names):
            spent[name, size].append(processes[name].submit(measure, name, url, size).result())
    return {name: [median(spent[name, size]) for size in sizes] for name in names}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="contenders whose name matches this pattern")
    parser.add_argument("--sizes", type=int, nargs="+", default=[10, 100, 1_000, 10_000])
    parser.add_argument("--passes", type=int, default=3, help="the median is reported")
    options = parser.parse_args()
    os.environ.update(NO_TELEMETRY)
    print("| Messages of history |", *(f"{size:,} |" for size in options.sizes))
    print("|---" * (len(options.sizes) + 1) + "|")
    names = [name for name in CONTENDERS if re.search(options.only, name)]
    with serving() as url:
        rows = measure_all(names, url, options.sizes, options.passes)
    for name, row in rows.items():
        print(f"| {name} |", *(f"{ms:,.1f} |" for ms in row))
    if peers := [rows[name] for name in PEERS if name in rows]:
        fastest = [min(column) for column in zip(*peers, strict=True)]
        for name in (name for name in rows if "open" in name):
            ratios = (peer / ours for peer, ours in zip(fastest, rows[name], strict=True))
            print(f"| {name}: times less CPU |", *(f"{each:.1f} |" for each in ratios))


if __name__ == "__main__":
    main()
