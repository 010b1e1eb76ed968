"""A tree of agents with approvals and compaction, through simulated power cuts and real kills.

For the long runs: SOAK_CRASHES=100000 SOAK_KILLS=5000 pytest -s tests/sessions/test_power_cuts.py
"""

import os
import random
import signal
import time
from collections import Counter

import pytest

from harness import FileStore, SessionCorruptError
from tests.support import tree_scenario
from tests.support.crash_scenarios import notes
from tests.support.crash_simulation import simulate
from tests.support.stored_conversations import child, keep

CRASHES = int(os.environ.get("SOAK_CRASHES", 400))
KILLS = int(os.environ.get("SOAK_KILLS", 12))
SEED = int(os.environ.get("SOAK_SEED", 1))


@pytest.mark.timeout(120 + CRASHES // 10)
def test_no_power_cut_loses_a_step_or_repeats_a_call(tmp_path):
    tally = simulate(tmp_path / "disk", SEED, CRASHES, crashes_a_life=min(CRASHES // 20, 50))
    print(dict(tally))
    assert tally["torn"] and tally["without a newline"] and tally["kills"]


@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    "sync",
    [
        "append",
        "mark",
        "write_whole",
        "write_whole's folder",
        "make_folder's folder",
        "delete's folder",
        "read",
        *(["mend_end"] if CRASHES > 10_000 else []),  # It takes thousands of crashes to show.
    ],
)
def test_the_simulation_fails_without_a_sync(tmp_path, sync):
    with pytest.raises((AssertionError, SessionCorruptError)):
        simulate(tmp_path / "disk", SEED, 50_000, crashes_a_life=50, without=sync)


@pytest.mark.timeout(120 + KILLS)
def test_no_kill_of_a_tree_loses_a_step_or_repeats_a_call(store, tmp_path):
    """Each session is killed until it ends, so recoveries are killed too. A kill comes up to 12
    checkpoints in, and then up to 2 ms later."""
    chance, tally = random.Random(SEED), Counter()
    while tally["kills"] < KILLS:
        id, crashes = f"s{tally['sessions']}", []
        log = tmp_path / id
        keep(store, id)
        while True:
            with child(tree_scenario.run_until_killed, store, id, log) as (process, pipe):
                has_ended = any(pipe.recv() for _ in range(chance.randint(1, 12)))
                time.sleep(chance.uniform(0, 0.002))
            assert process.exitcode == -signal.SIGKILL
            stored = FileStore(store.dir).load(id)
            runs = [" ".join(words) for words in notes(log, "ran")]
            assert all(stored.revision >= int(number) for (number,) in notes(log, "acknowledged"))
            if has_ended:
                break
            crashes.append((stored, tree_scenario.check_crash(stored, runs)))
            tally.update(["kills"] if stored.status != "idle" else [])
        tree_scenario.check_end(stored, runs, crashes)
        tally["sessions"] += 1
    print(dict(tally))
