"""Sub-agents in a stored session: their cost, and their way through each kind of copy."""

import json
from itertools import count

import pytest

from harness import FileStore, Host, Message, Runner, SessionCorruptError, tool
from harness.sessions import (
    check_session,
    export_session,
    import_file,
    salvage_session,
    with_approvals,
)
from harness.testing import ScriptedModel, call
from tests.support.scripted_runs import echo, results
from tests.support.stored_conversations import keep


@pytest.fixture
def store(any_store, uncached_loads):
    return any_store


def answering_after(step, **options):
    def reply(prompt):
        return step if prompt.messages[-1].role == "user" else prompt.messages[-1].text

    return Runner(ScriptedModel(then=reply), **options)


@pytest.fixture
def payments():
    return []


@pytest.fixture
def host(store, payments):
    """Its session "s" has one whole turn, and one in which a grandchild waits for approval."""

    @tool(preview=lambda call, ctx: "Pays 5 euros.")
    def pay() -> str:
        """Pay."""
        payments.append(5)
        return "Paid."

    runner = answering_after(call("pay"), tools=[pay], policy={})
    for task in ("Pay the bill", "Settle up"):
        runner = answering_after(call("helper", task=task), tools=[runner.as_tool("helper", "Do.")])
    host = Host(runner, store)
    host.resume_sync("s", {host.send_sync("s", "One").pending[0].id: True})
    host.send_sync("s", "Two")
    payments.clear()
    return host


def imported(store, id, tmp_path, format="harness"):
    (path := tmp_path / "exported").write_bytes(export_session(store, id, format))
    with path.open("rb") as file:
        import_file(store, file, path.name, "imported")
    return check_session(store, "imported")


def test_a_fork_has_the_sub_agents_of_its_turns_and_closes_those_that_are_open(
    host, store, payments
):
    first = store.load("s").up_to_turn(0)
    assert store.fork("s", "a", 0).children == store.fork("s", "b", before=1).children
    assert (check_session(store, "b").children, store.load("b").usage) == (
        first.children,
        first.usage,
    )

    whole = store.fork("s", "c")
    assert [agent.status for _, agent in whole.walk()] == ["idle"] * 5
    assert host.resume_sync("c", {store.load("s").pending[0].id: True}) == check_session(store, "c")
    assert (payments, results(whole)[-1].outcome) == ([], "error")


def test_an_imported_tree_is_whole_but_its_open_approvals_are_asked_for_again(
    host, store, payments, tmp_path
):
    original = store.load("s")
    [asked] = original.pending
    keep(store, "s", with_approvals(original, {asked.id: True}))
    copy = imported(store, "s", tmp_path)
    assert [(path, agent.transcript, agent.requests) for path, agent in copy.walk()] == [
        (path, agent.transcript, agent.requests) for path, agent in original.walk()
    ]
    assert ([each.id for each in host.resume_sync("imported").pending], payments) == (
        [asked.id],
        [],
    )
    assert (host.resume_sync("imported", {asked.id: True}).text, payments) == ("Paid.", [5])


def test_other_formats_show_what_they_can_of_sub_agents(host, store, tmp_path):
    page = export_session(store, "s", "markdown").decode()
    assert "# Sub-agent of call `call_1_0/call_1_0`" in page and "Pay the bill" in page
    copy = imported(store, "s", tmp_path, "openai")
    assert (results(copy)[0].text, copy.children) == ("Paid.", {})


def test_a_salvaged_copy_is_sound_wherever_the_damage_is(host, store, tmp_path):
    lines, broken = [*store.read_journal("s")], FileStore(tmp_path / "broken")
    broken.dir.mkdir()
    for hit in range(1, len(lines)):
        (broken.dir / "s.jsonl").write_bytes(b"".join([*lines[:hit], b"?\n", *lines[hit + 1 :]]))
        report = salvage_session(broken, "s", f"copy{hit}")
        copy = check_session(broken, f"copy{hit}")
        later = sum(b'"children"' in line for line in lines[hit + 1 :])
        assert report.left_behind["steps of sub-agents"] == later
        assert {agent.status for _, agent in copy.walk()} == {"idle"}
    assert copy.children["call_1_0"] == store.load("s").children["call_1_0"]


def test_check_finds_a_contradiction_inside_a_sub_agent(host, store):
    lead, stray = store.load("s"), Message("tool", "?", tool_call_id="nobody")
    child = lead.children["call_1_0"]
    bad = child.revised(transcript=child.transcript.extended([stray]))
    keep(store, "bad", lead.revised(children=lead.children | {"call_1_0": bad}))
    with pytest.raises(SessionCorruptError, match="in the sub-agent of call call_1_0"):
        check_session(store, "bad")


def test_a_childs_500th_step_writes_no_more_than_its_5th(file_store):
    steps, sizes = count(1), {}

    def reply(prompt):
        sizes[step := next(steps)] = (file_store.dir / "s.jsonl").stat().st_size
        return call("echo", text=f"Step {step:03} of the work.") if step <= 500 else "Done."

    worker = Runner(ScriptedModel(then=reply), tools=[echo], max_steps=501)
    lead = answering_after(call("helper", task="Work"), tools=[worker.as_tool("helper", "Work.")])
    assert Host(lead, file_store).send_sync("s", "Go").text == "Done."
    assert sizes[501] - sizes[500] <= 1.1 * (sizes[6] - sizes[5])


def test_a_change_in_place_to_a_loaded_child_does_not_reach_the_next_load(file_store):
    lead = answering_after(
        call("helper", task="Go"), tools=[answering_after("Hi").as_tool("helper", "Do.")]
    )
    Host(lead, file_store).send_sync("s", "Go")
    file_store.load("s").children["call_1_0"].requests[0].settings["temperature"] = 2
    assert file_store.load("s").children["call_1_0"].requests[0].settings == {}


def test_a_session_becomes_version_2_with_its_first_sub_agent(store):
    helper = answering_after("Hi").as_tool("helper", "Do.")
    for step, version in (("No need.", 1), (call("helper", task="Go"), 2)):
        Host(answering_after(step, tools=[helper]), store).send_sync("s", "Go")
        assert json.loads(next(store.read_journal("s")))["version"] == version
