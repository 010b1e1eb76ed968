"""A tree of sub-agents under real kills, and across processes, in every Store."""

import random
import signal
import time
from dataclasses import replace
from itertools import count

import pytest

from harness import FileStore, UsageCapError
from harness.sessions import check_session
from tests.support import crashing_team
from tests.support.crashing_team import ANSWER, TreeCrash, respond, run_tree, runs_in, step_of
from tests.support.servers.script import spelled_out
from tests.support.stored_conversations import child

LEASE = 0.1
REQUESTS = 14
EACH_TOOL_ONCE = {f"{task}:{name}": 1 for task in "abcd" for name in ("look", "send")}


@pytest.fixture
def store(any_store):
    return any_store


@pytest.fixture
def lead_with(server):
    server.respond, runners = respond, []

    def make(*arguments, **options):
        runners.extend(crashing_team.team(server.url, *arguments, **options))
        return runners[-3]

    yield make
    for each in runners:
        each.close()


@pytest.mark.timeout(600)
def test_a_tree_killed_at_any_checkpoint_ends_as_an_unbroken_one(
    store, server, lead_with, tmp_path
):
    lead = lead_with()
    assert run_tree(lead, store, "whole", tmp_path / "whole").text == ANSWER
    assert (runs_in(tmp_path / "whole"), len(server.requests)) == (EACH_TOOL_ONCE, REQUESTS)
    # Each kill in Postgres waits for a lease.
    for revision in count(1, 1 if isinstance(store, FileStore) else 3):
        id, log = f"s{revision}", tmp_path / f"log{revision}"
        with child(crashing_team.die_at, server.url, store, id, log, revision) as (process, _):
            process.join()
        if process.exitcode == 0:
            break
        assert process.exitcode == -signal.SIGKILL
        crash = TreeCrash(store, id, log, server)
        assert crash.snapshot.revision == revision
        crash.check(end := run_tree(lead, store, id, log))
        assert end == check_session(store, id)
    assert revision > 25


@pytest.mark.timeout(600)
def test_a_tree_killed_at_random_moments_ends_as_an_unbroken_one(
    store, server, lead_with, tmp_path
):
    """Each session is killed three times, so recoveries are killed too."""
    chance, lead = random.Random(1), lead_with()
    for number in range(6 if isinstance(store, FileStore) else 3):
        id, log, crashes = f"s{number}", tmp_path / f"log{number}", []
        for _ in range(3):
            with child(crashing_team.run_until_killed, server.url, store, id, log) as (_, pipe):
                for _ in range(chance.randint(1, 16)):
                    if not pipe.recv():
                        break
                time.sleep(chance.uniform(0, 0.008))
            crashes.append(TreeCrash(store, id, log, server))
        end = run_tree(lead, store, id, log)
        for crash in crashes:
            crash.check(end)
        assert end == check_session(store, id)


def test_a_grandchilds_call_is_approved_from_another_process(store, server, lead_with, tmp_path):
    log = tmp_path / "log"
    waiting = run_tree(lead_with({"send": "ask", "look": "allow"}), store, "s", log)
    [asked] = waiting.pending
    assert (asked.id, asked.path, runs_in(log)["d:send"]) == ("to_c/to_d/send", ("to_c", "to_d"), 0)
    assert [each.status for each in store.list()] == ["awaiting_approval"]
    for _ in range(2):
        with child(crashing_team.approve, server.url, store, "s", log, asked.id) as (_, pipe):
            assert pipe.recv() == ANSWER
    assert (runs_in(log), len(server.requests)) == (EACH_TOOL_ONCE, REQUESTS)


def test_a_cap_stops_the_whole_tree_which_goes_on_under_a_higher_one(
    store, server, lead_with, tmp_path
):
    log, usage = tmp_path / "log", {"prompt_tokens": 90, "completion_tokens": 10}
    server.respond = lambda request: replace(spelled_out(respond(request)), usage=usage)
    with pytest.raises(UsageCapError):
        run_tree(lead_with(token_cap=500), store, "s", log)
    # Three requests can be under way when the cap is reached. They are finished, and counted.
    assert 500 <= store.load("s").usage.total_tokens == 100 * len(server.requests) <= 700

    end = run_tree(lead_with(token_cap=5000), store, "s", log)
    assert (end.text, end.usage.total_tokens, runs_in(log)) == (ANSWER, 1400, EACH_TOOL_ONCE)
    assert len({*map(step_of, server.requests)}) == len(server.requests) == REQUESTS
