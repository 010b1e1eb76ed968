"""`sessions ls` and `--continue` over 20,000 sessions, beside another checkout of Harness.

python -m tests.benchmarks.listing FOLDER, where FOLDER holds the other `harness` and `harness_cli`
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import FileStore, Runner
from harness.testing import ScriptedModel

SESSIONS = 20_000
TURNS = 5
ROUNDS = 3


def journal_of(root, folder):
    """The file of a session whose tools worked in that folder."""
    folder.mkdir()
    runner = Runner(ScriptedModel(then="An answer of some length. " * 20))
    metadata = {"workspace": {"root": str(folder), "skills": None, "sandbox": None}}
    with (store := FileStore(root / "samples")).open(folder.name) as session:
        for turn in range(TURNS):
            hooks = {"checkpoint": session.checkpoint, "metadata": metadata}
            runner.run_turn_sync(session.snapshot, f"Question {turn} of this session?", **hooks)
    return b"".join(store.read_journal(folder.name))


def fill(root):
    """The oldest session belongs to the folder "old", and all others to "new"."""
    old, new = journal_of(root, root / "old"), journal_of(root, root / "new")
    (root / "store").mkdir()
    for number in range(SESSIONS):
        (path := root / "store" / f"s{number}.jsonl").write_bytes(new if number else old)
        os.utime(path, (changed := time.time() - 60 * (SESSIONS - number), changed))


def cpu_of(arguments, root, folder, checkout):
    """Of the whole command, start-up included. A chat with no input opens its session and ends."""
    settings = {"HARNESS_STORE": str(root / "store"), "HARNESS_MODEL": "gpt-4.1"}
    own = {"XDG_STATE_HOME": str(root), "XDG_CONFIG_HOME": str(root), "OPENAI_API_KEY": "unused"}
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(
        [Path(sys.executable).with_name("harness"), *arguments],
        cwd=root / folder,
        env=os.environ | settings | own | {"PYTHONPATH": checkout},
        input=b"",
        capture_output=True,
        check=True,
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main(other):
    with tempfile.TemporaryDirectory() as name:
        fill(root := Path(name).resolve())
        for label, arguments, folder in [
            ("`sessions ls`", ["sessions", "ls"], "new"),
            ("`sessions ls --json`", ["sessions", "ls", "--json"], "new"),
            ("`--continue`, to the newest session", ["--continue"], "new"),
            ("`--continue`, to the oldest", ["--continue"], "old"),
            ("`--session ID`, which is the start-up alone", ["--session", "s1"], "new"),
        ]:
            checkouts = (os.path.abspath(other), "")
            rounds = [
                [cpu_of(arguments, root, folder, c) for c in checkouts] for _ in range(ROUNDS)
            ]
            theirs, ours = map(min, zip(*rounds, strict=True))
            print(f"| {label} | {theirs:.2f} | {ours:.2f} | {theirs / ours:.1f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
