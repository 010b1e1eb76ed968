"""Files of format version 2 open for ever, in every Store. Never regenerate those in frozen/."""

import json

import pytest

from harness import Host, Runner
from harness.sessions import check_session
from harness.testing import ScriptedModel
from harness.tools import ask_user
from tests.support.journal_lines import FROZEN
from tests.support.scripted_runs import results, texts
from tests.support.stored_conversations import keep

FILE = (FROZEN / "version-2.jsonl").read_bytes()
EXPECTED = json.loads((FROZEN / "version-2.expected.json").read_bytes())


@pytest.fixture
def store(any_store, uncached_loads):
    any_store.write_journal("old", FILE.splitlines(keepends=True))
    return any_store


def holds(found, expected):
    """Whether all that is expected is there. A later version may have more fields."""
    if isinstance(expected, dict):
        return all(key in found and holds(found[key], each) for key, each in expected.items())
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(holds, found, expected))
    return found == expected


def test_the_frozen_file_uses_every_new_kind_of_record():
    keys = '"children": "files": "pinned": "end_turn" "stop_reason":"tool" "splice" "result"'
    assert [key for key in [*keys.split(), "handed_out_at"] if key.encode() not in FILE] == []


def test_the_frozen_file_loads_as_it_did_when_it_was_written(store):
    old = check_session(store, "old")
    assert holds(json.loads(old.model_dump_json()), EXPECTED["snapshot"])
    for path, agent in old.walk():
        sent = [[f"{m.role}: {m.text}" for m in agent.sent(k)] for k in range(len(agent.requests))]
        assert sent == EXPECTED["sent"]["/".join(path)]
        assert not [each for each in (*agent.transcript, *agent.calls.values()) if each.unknown]
    assert (old.answer(0), old.status) == ("You have room 7.", "awaiting_approval")


def test_the_frozen_session_takes_its_answers_and_goes_on(store):
    def book(room: str) -> str:
        return f"Booked {room}."

    clerk = Runner(ScriptedModel(["Room 9."]), tools=[book]).as_tool("clerk", "Book.")
    planner = Runner(ScriptedModel(['{"room": 9}']), tools=[clerk, ask_user])
    lead = Runner(ScriptedModel(["Done."]), tools=[planner.as_tool("plan", "Plan."), ask_user])
    booking, view = store.load("old").pending
    Host(lead, store).resume_sync("old", {booking.id: True}, results={view.id: "Yes"})

    done = check_session(store, "old")
    assert (done.text, {*texts(results(done))[-2:]}) == ("Done.", {"Friday", '{"room":9}'})
    assert {*texts(results(done.children[view.path[0]]))} == {"Yes", "Room 9."}


def test_its_header_has_the_version_by_which_earlier_releases_refuse_it(store):
    keep(store, "new", store.load("old"))
    for id in ("old", "new"):
        assert next(store.read_journal(id)).startswith(b'{"format":"harness-session","version":2,')
