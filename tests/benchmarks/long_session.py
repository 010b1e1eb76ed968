"""A turn's CPU and memory as a session ages: python -m tests.benchmarks.long_session

Both sessions are really lived, turn by turn, with ClearToolResults and AutoCompact. They then take
turns at the benchmark's server, for long enough to include their share of compactions.
"""

import argparse
import asyncio
import gc
import os
import tempfile
import time
from pathlib import Path
from unittest import mock

from harness import FileStore, Runner
from harness.middleware import AutoCompact, ClearToolResults
from tests.benchmarks.contenders import NO_TELEMETRY, live_through
from tests.benchmarks.turn import MODEL, QUESTION, serving, weather

YOUNG, MEASURED, MOST_CPU, MOST_MEMORY = 100, 100, 1.5, 5


def resident_bytes():
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


async def measure(url, store, turns, tokens):
    middleware = [ClearToolResults(tokens // 4), AutoCompact(tokens)]
    runner = Runner(MODEL, base_url=url, tools=[weather], middleware=middleware)

    async def turn_in(session):
        start = time.process_time()
        options = {"checkpoint": session.checkpoint, "on_event": lambda event: None}
        await runner.run_turn(session.snapshot, QUESTION, **options)
        return time.process_time() - start

    # The measured turns lie on both sides of each age.
    await live_through(store, "young", YOUNG - MEASURED // 2, middleware)
    async with runner, store.open("young") as young:
        await turn_in(young)  # Imports and the first connection are no part of either figure.
        before = resident_bytes()
        with mock.patch("os.fsync", lambda _: None):
            await live_through(store, "old", turns - MEASURED // 2, middleware)
        async with store.open("old") as old:
            await turn_in(old)
            pairs = [(await turn_in(young), await turn_in(old)) for _ in range(MEASURED)]
            memory = resident_bytes() - before
    early, late = (1_000 * sum(times) / MEASURED for times in zip(*pairs, strict=True))
    size = (store.dir / "old.jsonl").stat().st_size
    print("| Measure | Ratio | Target | |\n|---|---|---|---|")
    print(
        f"| CPU of turn {turns:,} over turn {YOUNG} | {late / early:.2f} | {MOST_CPU} "
        f"| {late:.1f} ms over {early:.1f} ms |"
    )
    print(
        f"| Memory over the file | {memory / size:.1f} | {MOST_MEMORY} "
        f"| {memory / 1e6:.0f} MB over {size / 1e6:.1f} MB |"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=4_000)
    parser.add_argument("--tokens", type=int, default=16_000, help="AutoCompact's max_tokens")
    args = parser.parse_args()
    os.environ.update(NO_TELEMETRY)
    with serving() as url, tempfile.TemporaryDirectory() as folder:
        asyncio.run(measure(url, FileStore(folder), args.turns, args.tokens))
