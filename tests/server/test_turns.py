import asyncio
import threading

import pytest

from harness import (
    ConfigError,
    FileStore,
    Host,
    ModelError,
    Policy,
    Runner,
    TurnCancelledError,
    tool,
)
from harness.config import Settings, open_host
from harness.server import DeferredHost, create_app
from harness.testing import ScriptedModel, call
from tests.support.live_server import STREAM, events_of, problem, say
from tests.support.servers import Fail, Say

pytestmark = pytest.mark.anyio


def texts(store, id="a"):
    return [message.text for message in store.load(id).transcript]


async def begin(client, held, **options):
    """A request whose turn is now in the middle of the model's reply."""
    request = asyncio.ensure_future(say(client, "hi", **options))
    await held.reached.wait()
    return request


async def test_instructions_lead_each_request_and_stay_out_of_the_transcript(api, store):
    client = await api(system="Be brief.")
    await say(client, "one")
    answer = (await say(client, "two")).json()
    assert (answer["status"], answer["text"], answer["turn"]) == ("idle", "re: two", 1)
    assert texts(store) == ["one", "re: one", "two", "re: two"]
    assert [each.text for each in store.load("a").sent(1)] == ["Be brief.", "one", "re: one", "two"]


async def test_an_apps_own_host_and_the_api_see_and_stop_each_others_turns(api, held, store):
    host = Host(Runner(held), store)
    client = await api(host)
    own = asyncio.ensure_future(host.send("a", "mine"))
    await held.reached.wait()
    assert (await client.get("/a")).json()["running"]
    assert problem(await say(client, "more")) == (409, "busy")
    assert (await client.post("/a/cancel")).json()["cancelled"]
    with pytest.raises(TurnCancelledError):
        await own

    held.reached.clear()
    theirs = await begin(client, held)
    assert await host.cancel("a")
    assert (await theirs).json()["status"] == "unfinished"


async def test_a_turn_that_began_elsewhere_is_followed_step_by_step_in_the_store(api, store):
    steps = asyncio.Queue()

    async def step(n: int) -> str:
        return await steps.get()

    script = [call("step", n=1), call("step", n=2), "Done."]
    host, types = Host(Runner(ScriptedModel(script), tools=[step]), store), []
    client = await api(host)
    async for event in host.stream("a", "Go"):
        if event.type == "tool_started":
            break
    async with asyncio.timeout(20), client.stream("GET", "/a/events") as response:
        async for event in events_of(response):
            types.append(event["type"])
            if event["type"] in ("reset", "tool_started"):
                steps.put_nowait("Go on.")
    assert (types[0], types.count("tool_finished"), types[-1]) == ("reset", 2, "turn_finished")


def test_a_store_or_instructions_that_a_host_would_ignore_are_refused(store, tmp_path):
    runner = Runner(ScriptedModel())
    with pytest.raises(ConfigError, match="Give it to the Host"):
        create_app(Host(runner, store), system="Be brief.")
    with pytest.raises(ConfigError, match="its own store"):
        create_app(Host(runner, store), FileStore(tmp_path / "other"))
    with pytest.raises(ConfigError, match="needs a store"):
        create_app(runner)


async def test_a_turn_can_be_cancelled_while_its_model_loads_which_happens_once(api, store):
    loading, loaded, loads = threading.Event(), threading.Event(), []

    def load():
        loads.append(loading.set())
        loaded.wait()
        return Host(Runner(ScriptedModel(["Hello."])), store)

    async with store.open("a"):
        pass
    client = await api(DeferredHost(load, store))
    first = asyncio.ensure_future(say(client, "one"))
    await asyncio.to_thread(loading.wait)
    assert (await client.post("/a/cancel")).json()["cancelled"]
    assert problem(await first) == (409, "cancelled")
    loaded.set()
    await say(client, "two")
    assert (texts(store), len(loads)) == (["two", "Hello."], 1)


async def test_a_key_with_another_message_does_not_resume_its_turn(api, store):
    model = ScriptedModel([ModelError("No."), "Back."])
    client = await api(Runner(model))
    await say(client, "hi", key="k")
    assert problem(await say(client, "other", key="k")) == (422, "key_reused")
    assert store.load("a").status == "unfinished"


async def test_a_turn_goes_on_when_its_client_leaves_and_can_be_rejoined(api, held, store):
    client = await api(Runner(held))
    async with client.stream("POST", "/a/turns", json={"message": "hi"}, headers=STREAM) as first:
        async for event in events_of(first):
            if event["type"] == "text_delta":
                break
    assert (await client.get("/a")).json()["running"]
    async with client.stream("GET", "/a/events", headers={"Last-Event-ID": event["id"]}) as again:
        held.release.set()
        rest = [each async for each in events_of(again)]
    assert [each["type"] for each in rest] == ["text_delta", "request_finished", "turn_finished"]
    assert (event["text"], rest[0]["text"], rest[-1]["text"]) == ("Hello ", "world", "Hello world")
    assert texts(store) == ["hi", "Hello world"]


async def test_joining_after_the_end_gives_the_outcome_once(api):
    client = await api()
    await say(client, "hi")
    [last] = [each async for each in events_of(await client.get("/a/events"))]
    assert (last["type"], last["text"]) == ("turn_finished", "re: hi")
    assert (await client.get("/a/events", headers={"Last-Event-ID": last["id"]})).status_code == 204


async def test_a_busy_session_is_409_for_turns_streams_resumes_and_deletes(api, held, store):
    client = await api(Runner(held))
    first = await begin(client, held)
    for asked in (
        say(client, "more"),
        say(client, "more", key="new", headers=STREAM),
        client.post("/a/resume"),
        client.delete("/a"),
    ):
        assert problem(await asked) == (409, "busy")
    held.release.set()
    await first
    async with store.open("a"):
        assert problem(await say(client, "more", headers=STREAM)) == (409, "busy")
    assert texts(store) == ["hi", "Hello world"]


async def test_a_repeated_key_gives_the_first_answer_after_a_restart(api, store):
    client = await api()
    first = await say(client, "one", key="k")
    await say(client, "two")
    await client.stop()
    client = await api(Runner(ScriptedModel()))
    assert (await say(client, "one", key="k")).json() == first.json()
    streamed = [e async for e in events_of(await say(client, "one", key="k", headers=STREAM))]
    assert streamed[-1]["text"] == "re: one"
    assert problem(await say(client, "other", key="k")) == (422, "key_reused")
    assert texts(store) == ["one", "re: one", "two", "re: two"]


async def test_a_repeated_key_joins_its_running_turn(api, held):
    client = await api(Runner(held))
    first = await begin(client, held, key="k")
    assert problem(await say(client, "other", key="k")) == (422, "key_reused")
    headers = STREAM | {"Idempotency-Key": "k"}
    async with client.stream("POST", "/a/turns", json={"message": "hi"}, headers=headers) as again:
        held.release.set()
        events = [each async for each in events_of(again)]
    assert events[-1]["text"] == (await first).json()["text"] == "Hello world"
    assert held.requests == 1


async def test_an_old_key_is_answered_while_a_later_turn_runs(api, held):
    first = await say(await api(), "one", key="k")
    client = await api(Runner(held))
    later = await begin(client, held)
    assert (await say(client, "one", key="k")).json() == first.json()
    held.release.set()
    await later


async def test_a_halted_turn_has_the_same_answer_each_time(api):
    runner = Runner(ScriptedModel(then=call("missing")), max_steps=1, final_answer=False)
    client = await api(runner)
    first = await say(client, "hi", key="k")
    assert (first.status_code, first.json()["stop_reason"]) == (200, "max_steps")
    assert (await say(client, "hi", key="k")).json() == first.json()


async def test_a_model_failure_is_named_and_the_turn_can_be_resumed(api, server, store):
    server.reply(Fail(400, "No such model."), Fail(400, "No such model."), Say("Back."))
    async with Runner("test-model", base_url=server.url) as runner:
        client = await api(runner)
        failed = await say(client, "hi")
        assert problem(failed) == (502, "model_failed")
        assert "No such model." in failed.json()["error"]["message"]
        assert "No such model." in (await client.get("/a")).json()["error"]
        events = [e async for e in events_of(await client.post("/a/resume", headers=STREAM))]
        assert (events[-1]["type"], events[-1]["error"]["code"]) == ("turn_failed", "model_failed")
        assert (await client.post("/a/resume")).json()["text"] == "Back."
    assert texts(store) == ["hi", "Back."]


async def test_cancel_stops_the_turn_and_resume_finishes_it(api, held):
    client = await api(Runner(held))
    first = await begin(client, held)
    cancelled = (await client.post("/a/cancel")).json()
    assert (cancelled["cancelled"], cancelled["status"]) == (True, "unfinished")
    assert (await first).json()["status"] == "unfinished"
    assert not (await client.post("/a/cancel")).json()["cancelled"]
    held.release.set()
    assert (await client.post("/a/resume")).json()["text"] == "Hello world"


async def test_shutdown_tells_the_client_and_its_key_finishes_the_turn_later(api, held, store):
    client = await api(Runner(held))
    first = await begin(client, held, key="k")
    await client.stop()
    assert problem(await first) == (503, "shutting_down")
    assert store.load("a").status == "unfinished"
    held.release.set()
    assert (await say(await api(Runner(held)), "hi", key="k")).json()["text"] == "Hello world"
    assert texts(store).count("hi") == 1


async def test_a_waiting_call_runs_once_when_it_is_approved(api):
    paid = []

    @tool(preview=lambda call, ctx: "-5 EUR")
    def pay() -> str:
        """Pay."""
        paid.append(5)
        return "paid"

    client = await api(Runner(ScriptedModel([call("pay"), "Done."]), tools=[pay], policy=Policy()))
    events = [each async for each in events_of(await say(client, "pay", headers=STREAM))]
    assert [each["type"] for each in events[-2:]] == ["approval_requested", "turn_finished"]
    [waiting] = (await client.get("/a")).json()["pending"]
    assert (events[-1]["status"], waiting["preview"], paid) == ("awaiting_approval", "-5 EUR", [])

    def decide(answers):
        return client.post("/a/approvals", json={"approvals": answers})

    assert problem(await decide({"unknown": True})) == (422, "invalid")
    assert problem(await decide({waiting["id"]: "no"})) == (422, "invalid")
    for answer in (True, {"allow": True}):
        assert (await decide({waiting["id"]: answer})).json()["text"] == "Done."
    assert problem(await decide({waiting["id"]: False})) == (409, "decided")
    assert paid == [5]


async def test_a_body_past_the_limit_is_413_with_or_without_a_length(api, store):
    async def chunks():
        yield b'{"message": "'
        for _ in range(3):
            yield b"x" * 400
        yield b'"}'

    client = await api(max_body_bytes=1000)
    assert problem(await say(client, "x" * 1000)) == (413, "too_large")
    chunked = await client.post("/a/turns", content=chunks())
    assert "content-length" not in chunked.request.headers
    assert problem(chunked) == (413, "too_large")
    assert store.list() == []


@pytest.mark.parametrize(
    "body",
    [b"", b"{", b"[]", b'{"message": " "}', b'{"message": 1}', b"\xff", b"[" * 100_000],
    ids=range(7),
)
async def test_a_bad_body_is_refused_and_leaves_no_session(api, store, body):
    client = await api()
    headers = {"Content-Type": "application/json"}
    status, _ = problem(await client.post("/a/turns", content=body, headers=headers))
    assert (status in (400, 422), store.list()) == (True, [])


async def test_half_a_surrogate_pair_is_mended_and_its_key_still_matches(api):
    client = await api()
    headers = {"Content-Type": "application/json", "Idempotency-Key": "k"}
    for _ in range(2):
        sent = await client.post("/a/turns", content=rb'{"message": "x\ud83d"}', headers=headers)
        assert (sent.json()["turn"], sent.json()["text"]) == (0, "re: x\ufffd")


async def test_sessions_stream_together_without_a_thread_each(api, held, store):
    client, before = await api(Runner(held)), threading.active_count()
    ids = [f"s{n}" for n in range(80)]
    requests = [asyncio.ensure_future(say(client, id, id, headers=STREAM)) for id in ids]
    while held.requests < len(ids):
        held.reached.clear()
        await held.reached.wait()
    assert threading.active_count() - before < 40
    held.release.set()
    for id, response in zip(ids, await asyncio.gather(*requests), strict=True):
        assert [each async for each in events_of(response)][-1]["session"] == id
        assert texts(store, id) == [id, "Hello world"]


async def test_the_chats_tools_are_dropped_for_a_model_that_takes_none(api, server, store):
    server.reply(Fail(400, "This model does not support tools"), Say("Hello."))
    async with open_host(Settings(model="m", base_url=server.url), store) as host:
        assert (await say(await api(host), "hi")).json()["text"] == "Hello."
    assert [bool(request.tools) for request in store.load("a").requests] == [True, False]


async def test_the_chats_tools_never_answer_an_applications_call(api, server, store):
    def write_file() -> str:
        """An application's own."""

    theirs = Runner(ScriptedModel([call("write_file")]), tools=[write_file], policy=Policy())
    [waiting] = (await say(await api(theirs), "hi")).json()["pending"]
    client = await api(open_host(Settings(model="m", base_url=server.url), store))
    refused = await client.post("/a/approvals", json={"approvals": {waiting["id"]: True}})
    assert "--app" in refused.json()["error"]["message"]
    assert store.load("a").status == "awaiting_approval"
