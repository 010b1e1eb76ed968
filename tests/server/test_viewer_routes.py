import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from harness import Host, Runner
from harness.server import DeferredHost, create_app, viewer_router
from harness.testing import ScriptedModel
from tests.support import asking_team
from tests.support.live_server import problem, say


@pytest.fixture
def client():
    app = FastAPI()
    app.include_router(viewer_router(), prefix="/chat")
    return TestClient(app)


def parsed(client, text):
    return client.post("/chat/viewer/markdown", json=[text]).json()[0]


def test_the_page_allows_nothing_inline_and_nothing_from_elsewhere(client):
    policy = client.get("/chat").headers["content-security-policy"]
    sources = {source for rule in policy.split(";") for source in rule.split()[1:]}
    assert policy.startswith("default-src 'none'")
    assert sources == {"'none'", "'self'", "data:", "'script'"}


@pytest.mark.parametrize("name", ["missing.js", "..%2Fapp.py", "%00.js"])
def test_only_the_viewers_own_files_are_served(client, name):
    assert client.get(f"/chat/viewer/{name}").status_code == 404


def test_html_in_markdown_is_text(client):
    assert parsed(client, "<b>x</b>") == [{"tag": "p", "attrs": {}, "children": ["<b>x</b>"]}]


@pytest.mark.parametrize("text", ["> " * 40 + "deep", "- " * 40 + "deep", "x" * 50_001], ids=len)
def test_text_too_deep_or_long_to_parse_is_left_as_it_is(client, text):
    assert parsed(client, text) is None


def test_too_many_texts_are_refused(client):
    assert client.post("/chat/viewer/markdown", json=["x"] * 201).status_code == 422


def client_of(store, runner, **options):
    return TestClient(create_app(runner, store, **options), "http://127.0.0.1/api/sessions")


def test_the_list_and_its_search_hold_only_the_callers_sessions(store):
    with client_of(store, Runner(ScriptedModel(then="ok"))) as client:
        for id in ("ann.1", *(f"bob.{n}" for n in range(60))):
            say(client, "The Café", id)
        client.post("/ann.1/fork", json={"new_id": "ann.2"})
    client = client_of(store, Runner(ScriptedModel()), authorize=lambda _, id: id.startswith("ann"))
    for query in ({}, {"q": "cafe"}, {"q": "ANN."}):
        page = client.get("/-/recent", params=query).json()
        rows = [(each["id"], each["parent"]) for each in page["sessions"]]
        assert (rows, page["more"]) == ([("ann.2", "ann.1"), ("ann.1", None)], False)
    everyones = client_of(store, Runner(ScriptedModel())).get("/-/recent?q=cafe").json()
    assert (len(everyones["sessions"]), everyones["more"]) == (50, True)


def test_a_match_in_a_sub_agent_leads_to_the_call_that_started_it(store):
    with client_of(store, asking_team.runner) as client:
        say(client, "Paint it")
        [found] = client.get("/-/recent?q=which colour").json()["sessions"]
    assert (found["match"]["position"], found["status"]) == (1, "awaiting_result")


def test_a_rerun_does_not_get_past_reply_checks(store):
    model = ScriptedModel(then="ok")
    with client_of(store, Runner(model, reply_checks=[lambda message, ctx: None])) as client:
        say(client, "Hi")
        assert problem(client.post("/a/requests/0/rerun")) == (422, "invalid")
    assert len(model.prompts) == 1


def test_a_rerun_sets_up_a_model_that_was_deferred(store):
    with client_of(store, Runner(ScriptedModel(["Then"]))) as client:
        say(client, "Hi")
    host = DeferredHost(lambda: Host(Runner(ScriptedModel(["Now"])), store), store)
    with client_of(store, host) as client:
        done = client.post("/a/requests/0/rerun").json()
    assert [done[each]["message"]["text"] for each in ("recorded", "new")] == ["Then", "Now"]
