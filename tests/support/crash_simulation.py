"""Power cuts and kills on a simulated disk, over the real FileStore and Runner.

A life is a process that takes the scenario from where it stands to its end, on a recorded disk.
Many crashes are drawn from each life and checked, and one of them is where the next life starts.
"""

import random
from collections import Counter
from dataclasses import dataclass, field, replace
from unittest import mock

from harness import FileStore, RunSnapshot
from tests.support.simulated_disk import DiskState, recording
from tests.support.tree_scenario import check_crash, check_end, finish, tree_runner

LIVES = 4
_MARK = b'"version":2'


@dataclass(frozen=True)
class Moment:
    """The disk at some point, and what the world outside it knew by then."""

    disk: DiskState = field(default_factory=DiskState.empty)
    acknowledged: RunSnapshot | None = None
    """The last that a checkpoint returned for, or that `open` gave."""
    writing: RunSnapshot | None = None
    runs: tuple[str, ...] = ()
    has_copy: bool | None = False
    """None while a fork is being made or deleted."""


def simulate(folder, seed, crashes, crashes_a_life, without=None):
    """Raises at the first promise that is broken. Gives counts of what happened."""
    chance, tally = random.Random(seed), Counter()
    with tree_runner() as runner:
        while tally["crashes"] < crashes:
            moment, history = Moment(), []
            for _ in range(LIVES):
                moments = _live(runner, folder, moment, history, without)
                tally["lives"] += 1
                moment, stored = _crash(folder, moments, crashes_a_life, chance, tally)
                history.append((stored, check_crash(stored, moment.runs)))
    return tally


def _crash(folder, moments, times, chance, tally):
    """Check that many power cuts. Gives a crash for the next life, and what must outlast it."""
    cuts, torn = [], []
    for _ in range(times):
        moment, torn_before = _drawn(moments, chance), tally["torn"]
        moment = replace(moment, disk=moment.disk.after_power_cut(chance))
        cuts.append((moment, _check(folder, moment, tally)))
        torn += cuts[-1:] * (tally["torn"] - torn_before)
    if chance.random() < 0.3:  # A kill, which leaves unsynced data for a later cut to lose.
        tally["kills"] += 1
        moment = _drawn(moments, chance)
        _check(folder, moment, tally)
        return moment, moment.acknowledged or RunSnapshot()
    return chance.choice(chance.choice([cuts, torn or cuts]))


def _drawn(moments, chance):
    """Nearly all moments are between two appends, so the others get a third of the draws."""
    any_kind = chance.choice(list(moments.values()))
    usual = moments.get(("append", "append"), any_kind)
    return chance.choice(chance.choice([any_kind, usual, usual]))


def _store_in(folder):
    return FileStore(f"{folder}/data/sessions")


def _live(runner, folder, start, history, without):
    """Gives its moments, by the sites of the two syncs that each lies between."""
    now, moments, sites, store = start, {}, [None], _store_in(folder)

    def note(disk, site):
        moments.setdefault((sites[-1], site), []).append(replace(now, disk=disk))
        sites.append(site)

    def know(**facts):
        nonlocal now
        now = replace(now, **facts)

    def checkpoint(snapshot):
        know(writing=snapshot)
        session.checkpoint(snapshot)
        know(acknowledged=snapshot)

    with recording(folder, start.disk, note, without):
        with store.open("s") as session:
            know(acknowledged=session.snapshot)
            end = finish(runner, session, checkpoint, lambda label: know(runs=(*now.runs, label)))
        for _ in range(2):
            had_copy = "copy" in store
            know(has_copy=None)
            store.delete("copy") if had_copy else store.fork("s", "copy")
            know(has_copy=not had_copy)
    check_end(end, now.runs, history)
    return moments


def _check(folder, moment, tally):
    """Start a new store on what the crash left. Gives the snapshot that it finds."""
    moment.disk.write_to(folder)
    store = _store_in(folder)
    listed = {info.id: info for info in store.list()}
    assert "s" in listed or moment.acknowledged is None, "the session is gone"
    assert moment.has_copy in (None, "copy" in listed), "a fork or a deletion was undone"
    if "copy" in listed:
        assert store.load("copy").transcript == moment.acknowledged.transcript
    with mock.patch("os.fsync", lambda descriptor: None), store.open("s") as session:
        stored = session.snapshot
        assert stored in (moment.acknowledged or RunSnapshot(), moment.writing), "a step is lost"
        assert "s" not in listed or listed["s"].status == stored.status
        check_crash(stored, moment.runs)
        header, _, rest = (left := (store.dir / "s.jsonl").read_bytes()).partition(b"\n")
        assert _MARK in header or _MARK not in rest, "a released reader would misread it"
        session.checkpoint(stored.revised())
    assert store.load("s").revision == stored.revision + 1
    lines = (store.dir / "s.jsonl").read_bytes().splitlines(keepends=True)
    torn = b"".join(each.read_bytes() for each in sorted(store.dir.glob(".aside/s/*.torn")))
    kept = b"".join(lines[:-1])
    assert left.startswith(kept[:-1]) and torn.endswith(left[len(kept) :]), "bytes were destroyed"
    tally["torn"] += len(left) > len(kept)
    tally["without a newline"] += not left.startswith(kept)
    tally["crashes"] += 1
    return stored
