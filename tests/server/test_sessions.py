import pytest
from fastapi import FastAPI, HTTPException
from fastapi.testclient import TestClient
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from harness import Runner, ToolContext
from harness.middleware import SlidingWindow
from harness.server import create_app, session_router
from harness.testing import ScriptedModel, call
from tests.support.live_server import problem, say, served
from tests.support.own_store import OwnStore

pytestmark = pytest.mark.anyio


async def test_messages_come_by_range_with_the_turns_they_belong_to(api):
    client = await api()
    for text in "abc":
        await say(client, text)
    last = (await client.get("/a?limit=3")).json()
    assert [each["text"] for each in last["messages"]] == ["re: b", "c", "re: c"]
    assert [turn["index"] for turn in last["turns"]] == [1, 2]
    assert (last["start"], last["message_count"], last["running"]) == (3, 6, False)
    first = (await client.get("/a?start=0&limit=2")).json()
    assert [each["position"] for each in first["messages"]] == [0, 1]
    assert first["turns"] == [{"index": 0, "start": 0, "stop_reason": "answer", "warning": ""}]
    assert (await client.get("/a?start=99")).json()["messages"] == []


async def test_a_request_shows_what_the_model_saw(api):
    model = ScriptedModel(then="ok")
    client = await api(Runner(model, middleware=[SlidingWindow(turns=1)]))
    for text in "abc":
        await say(client, text)
    points = (await client.get("/a/requests")).json()["requests"]
    assert [point["turn"] for point in points] == [0, 1, 2]
    sent = [
        each["message"]["text"] for each in (await client.get("/a/requests/2")).json()["messages"]
    ]
    assert sent == [each.text for each in model.prompts[2].messages]
    assert "a" not in sent
    assert problem(await client.get("/a/requests/3")) == (404, "not_found")


async def test_a_fork_ends_at_its_turn_and_never_replaces_a_session(api, store):
    client = await api()
    for text in "ab":
        await say(client, text)
    fork = await client.post("/a/fork", json={"new_id": "b", "turn": 0})
    assert (fork.status_code, fork.json()["parent"], store.load("b").text) == (201, "a", "re: a")
    assert problem(await client.post("/a/fork", json={"new_id": "b"})) == (409, "exists")
    assert problem(await client.post("/a/fork", json={"turn": 7})) == (422, "invalid")
    assert store.load((await client.post("/a/fork")).json()["id"]).text == "re: b"


async def test_a_deleted_session_is_gone_and_no_route_brings_it_back(api, store):
    client = await api()
    await say(client, "hi")
    await client.get("/a")
    assert (await client.delete("/a")).status_code == 204
    for asked in [
        client.delete("/a"),
        *(client.get(f"/a{path}") for path in ("", "/events", "/requests", "/requests/0")),
        *(client.post(f"/a/{path}") for path in ("resume", "cancel", "fork")),
        client.post("/a/approvals", json={"approvals": {"x": True}}),
    ]:
        assert problem(await asked) == (404, "not_found")
    assert store.list() == []


async def test_damage_is_reported_even_after_the_session_was_read(api, store):
    client = await api()
    await say(client, "hello")
    await client.get("/a")
    path = store.dir / "a.jsonl"
    path.write_bytes(path.read_bytes().replace(b"hello", b"jello", 1))
    assert problem(await client.get("/a")) == (500, "session_damaged")


async def test_every_route_works_on_a_store_with_only_the_documented_calls(store):
    async with served(create_app(Runner(ScriptedModel(then="ok")), OwnStore(store))) as client:
        assert problem(await client.post("/a/resume")) == (404, "not_found")
        for _ in range(2):
            assert (await say(client, "hi", key="k")).json()["turn"] == 0
        for path in ("", "/events", "/requests", "/requests/0"):
            assert (await client.get(f"/a{path}")).status_code == 200
        for path in ("resume", "cancel"):
            assert (await client.post(f"/a/{path}")).json()["text"] == "ok"
        assert (await client.post("/a/fork", json={"new_id": "b"})).status_code == 201
        assert problem(await client.post("/a/fork", json={"new_id": "b"})) == (409, "exists")
        assert (await client.delete("/a")).status_code == 204
        assert [each["id"] for each in (await client.get(client.sessions)).json()["sessions"]] == [
            "b"
        ]


def owns(request, id):
    return id.endswith(f".{request.headers['x-user']}")


async def test_pages_are_full_and_name_only_the_callers_sessions(api, store):
    for n in range(20):
        async with store.open(f"{n:02}.{'ann' if n % 5 == 0 else 'bob'}"):
            pass
    client = await api(authorize=owns)
    client.headers["x-user"] = "ann"
    first = (await client.get(f"{client.sessions}?limit=2")).json()
    second = (await client.get(f"{client.sessions}?limit=2&after={first['next']}")).json()
    assert [each["id"] for each in first["sessions"]] == ["00.ann", "05.ann"]
    assert [each["id"] for each in second["sessions"]] == ["10.ann", "15.ann"]
    assert (first["next"], second["next"]) == ("05.ann", None)


async def test_authorize_covers_every_route_and_a_forks_new_id(api, store):
    client = await api(authorize=owns)
    client.headers["x-user"] = "ann"
    await say(client, "mine", "s.ann")
    assert problem(await client.post("/s.ann/fork", json={"new_id": "t.bob"})) == (403, "forbidden")
    client.headers["x-user"] = "bob"
    paths = (await client.get(f"{client.root}/openapi.json")).json()["paths"]
    routes = [(method, path) for path in paths for method in paths[path] if "{id}" in path]
    assert len(routes) == 16
    for method, path in routes:
        response = await client.request(method, client.root + path.format(id="s.ann", k=0), json={})
        assert problem(response) == (403, "forbidden")
    assert [(info.id, info.turns) for info in store.list()] == [("s.ann", 1)]


async def test_a_fork_with_no_name_stays_with_the_owner_of_its_prefix(api):
    client = await api(authorize=lambda request, id: id.startswith("ann."))
    await say(client, "mine", longest := "ann." + "x" * 196)
    fork = await client.post(f"/{longest}/fork")
    assert (fork.status_code, fork.json()["parent"]) == (201, longest)


def test_a_mounted_router_brings_its_deps_errors_and_limit(store):
    def whoami(ctx: ToolContext[str]) -> str:
        """Name the user."""
        return ctx.deps

    async def authorize(request, id):
        if "x-user" not in request.headers:
            raise HTTPException(401)
        return True

    model = ScriptedModel([call("whoami"), lambda prompt: prompt.messages[-1].text])
    router = session_router(
        Runner(model, tools=[whoami]),
        store,
        deps=lambda request: request.headers["x-user"],
        authorize=authorize,
        max_body_bytes=50,
    )
    app = FastAPI()
    app.include_router(router, prefix="/v1")
    with TestClient(app, base_url="http://localhost/v1/api/sessions") as client:
        assert say(client, "Who am I?").status_code == 401
        client.headers["x-user"] = "ann"
        assert say(client, "Who am I?").json()["text"] == "ann"
        assert problem(say(client, "x" * 50)) == (413, "too_large")
        assert problem(client.get("/missing")) == (404, "not_found")


def test_a_mounted_router_keeps_its_json_limit_and_does_not_loosen_the_apps(store):
    app = FastAPI()
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=500)
    for limit in (50, 5000):
        router = session_router(Runner(ScriptedModel(then="ok")), store, max_body_bytes=limit)
        app.include_router(router, prefix=f"/{limit}")
    with TestClient(app) as client:

        def send(limit, size):
            return client.post(f"/{limit}/api/sessions/a/turns", json={"message": "x" * size})

        assert problem(send(50, 100)) == (413, "too_large")
        assert [send(5000, size).status_code for size in (100, 1000)] == [200, 413]
