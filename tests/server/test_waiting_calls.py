"""Results, and the calls, events and requests of sub-agents, in a server and through workers."""

import secrets
from contextlib import AsyncExitStack

import pytest

from harness import Runner
from harness.server import create_app
from harness.sessions import PostgresStore
from harness.testing import ScriptedModel, call
from harness.tools import ask_user
from harness.workers import Worker, WorkerClient
from tests.support import asking_team
from tests.support.live_server import STREAM, events_of, problem, say, served

pytestmark = pytest.mark.anyio


@pytest.fixture(params=["host", "workers on Postgres"])
async def team(request, api):
    if request.param == "host":
        yield await api(asking_team.runner)
        return
    address, url = map(request.getfixturevalue, ["temporal_address", "postgres_url"])
    queue = f"test-{secrets.token_hex(4)}"
    async with AsyncExitStack() as stack:
        store = stack.enter_context(PostgresStore(url))
        worker = Worker(address, asking_team.runner, store, queue=queue, grace=0)
        await stack.enter_async_context(worker)
        app = create_app(WorkerClient(address, store, queue=queue))
        yield await stack.enter_async_context(served(app))


@pytest.fixture
async def asked(api):
    """A client, and the id of the question that waits in its session."""
    model = ScriptedModel([call("ask_user", question="Why?")], then=lambda p: p.messages[-1].text)
    client = await api(Runner(model, tools=[ask_user]))
    return client, (await say(client, "Go")).json()["pending"][0]["id"]


async def streamed(client, route, body, **params):
    async with client.stream("POST", route, json=body, headers=STREAM, params=params) as response:
        return [event async for event in events_of(response)]


async def test_a_sub_agents_question_and_approval_are_answered_in_its_session(team):
    waiting = (await say(team, "Paint")).json()
    (question,) = waiting["pending"]
    assert (waiting["status"], question["kind"]) == ("awaiting_result", "result")
    assert question["id"].startswith(f"{question['path'][0]}/")

    waiting = (await team.post("/a/results", json={"results": {question["id"]: "blue"}})).json()
    (paint,) = waiting["pending"]
    assert (waiting["status"], paint["kind"]) == ("awaiting_approval", "approval")
    done = await team.post("/a/approvals", json={"approvals": {paint["id"]: True}})
    assert done.json()["text"] == "The wall: painted blue"


async def test_only_a_client_that_asks_gets_the_events_of_sub_agents(team):
    events = await streamed(team, "/a/turns", {"message": "Paint"})
    assert not any("path" in event for event in events)
    assert "tool_started" in [event["type"] for event in events]

    answer = {"results": {events[-1]["pending"][0]["id"]: "red"}}
    events = await streamed(team, "/a/results", answer, child_events=True)
    (asked,) = [event for event in events if event["type"] == "approval_requested"]
    assert (asked["path"], asked["call"]["id"]) == tuple(
        events[-1]["pending"][0][name] for name in ("path", "id")
    )

    decision = {"approvals": {asked["call"]["id"]: True}}
    events = await streamed(team, "/a/approvals", decision, child_events=True)
    ends = [e for e in events if e["type"] in ("tool_finished", "turn_finished")]
    assert [(e["type"], "path" in e, e.get("result", e)["text"]) for e in ends] == [
        ("tool_finished", True, "painted red"),
        ("turn_finished", True, "painted red"),
        ("tool_finished", False, "painted red"),
        ("turn_finished", False, "The wall: painted red"),
    ]


async def test_a_sub_agent_and_its_requests_are_read_by_its_id(api):
    client = await api(asking_team.runner)
    await say(client, "Paint")
    session = (await client.get("/a")).json()
    (child,) = session["children"]
    assert child["call_id"] == session["messages"][1]["tool_calls"][0]["id"]

    named = {"child": child["id"]}
    state = (await client.get("/a", params=named)).json()
    assert state["messages"][1]["tool_calls"][0]["name"] == "ask_user"
    assert (state["status"], state["pending"]) == ("awaiting_result", session["pending"])
    assert "ask_user" in (await client.get("/a/requests/0", params=named)).text
    assert "ask_user" not in (await client.get("/a/requests/0")).text
    for route in ("/a", "/a/requests"):
        assert problem(await client.get(route, params={"child": "x"})) == (404, "not_found")


async def test_the_first_result_stands_and_only_its_repeat_succeeds(asked):
    client, id = asked
    for _ in range(2):
        answer = await client.post("/a/results", json={"results": {id: {"n": 1}}})
        assert answer.json()["text"] == '{"n":1}'
    assert problem(await client.post("/a/results", json={"results": {id: "x"}})) == (409, "decided")


async def test_a_call_can_be_answered_with_an_error(asked):
    client, id = asked
    answer = await client.post("/a/results", json={"errors": {id: "The user left."}})
    assert answer.json()["text"] == "Error: The user left."


async def test_a_wrong_answer_is_refused_and_the_call_still_waits(asked):
    client, id = asked
    for body in ({}, {"results": {"x": 1}}, {"results": {id: 1}, "errors": {id: "no"}}):
        assert problem(await client.post("/a/results", json=body)) == (422, "invalid")
    approval = await client.post("/a/approvals", json={"approvals": {id: True}})
    assert problem(approval) == (422, "invalid")
    assert (await client.get("/a")).json()["status"] == "awaiting_result"


async def test_a_fork_can_end_before_a_turn(api):
    client = await api()
    for text in ("one", "two"):
        await say(client, text)
    forks = [await client.post("/a/fork", json={"before": turn}) for turn in (0, 1)]
    assert [fork.json()["turn_count"] for fork in forks] == [0, 1]
