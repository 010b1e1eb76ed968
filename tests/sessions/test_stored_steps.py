"""The events that are worked out from a store."""

from harness import Host
from harness.sessions.stored_steps import StoredSteps
from tests.support import asking_team
from tests.support.own_store import OwnStore


def test_a_sub_agent_that_ends_between_two_readings_is_still_heard_before_its_result(store):
    host = Host(asking_team.runner, store)
    (question,) = host.send_sync("s", "Paint").pending
    (paint,) = host.resume_sync("s", results={question.id: "red"}).pending
    steps = StoredSteps(OwnStore(store), "s", child_events=True)
    host.resume_sync("s", {paint.id: True})
    results = [(e.call.name, e.path) for _, e in steps.take() if e.type == "tool_finished"]
    assert results == [("paint", paint.path), ("painter", ())]
