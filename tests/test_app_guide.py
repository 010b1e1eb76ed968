"""The two apps of docs/guides/apps.md answer requests as that page says."""

import json
import subprocess
import sys

import pytest
from fastapi.testclient import TestClient

from tests.support.doc_pages import ROOT, python_blocks
from tests.support.servers import Call

*FASTAPI, DJANGO = (block.content for block in python_blocks(ROOT / "docs/guides/apps.md"))

ASK_DJANGO = """
import django
from django.conf import settings
from django.core.management import call_command
from django.test import RequestFactory

settings.configure(
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "site.db"}},
    INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes"],
)
django.setup()
call_command("migrate", verbosity=0)

import views
from django.contrib.auth.models import User

request = RequestFactory().post("/chat", {"id": "m1", "text": "List my groups."})
request.user = User.objects.create(username="demo")
request.user.groups.create(name="editors")
print(views.chat(request).text)
"""


@pytest.fixture(autouse=True)
def as_a_user(isolated, server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)


def test_the_fastapi_app_answers_a_retry_once_and_streams_and_shows_the_dialogue(server):
    exec("\n".join(FASTAPI), page := {})
    server.reply(Call("list_orders"), "A lamp.", "On Friday.")
    with TestClient(page["app"]) as client:
        assert client.get("/chat").json() == []
        for _ in range(2):
            answer = client.post("/chat", json={"id": "m1", "text": "List my orders."})
            assert answer.json() == {"answer": "A lamp."}
        stream = client.post("/chat/stream", json={"id": "m2", "text": "When?"}).text
        shown = [each["text"] for each in client.get("/chat").json()]

    *deltas, end = (json.loads(each.removeprefix("data: ")) for each in stream.split("\n\n")[:-1])
    assert ("".join(each["text"] for each in deltas), end["type"]) == (shown[-1], "turn_finished")
    assert shown == ["List my orders.", "A lamp.", "When?", "On Friday."]
    assert "arrives on Friday" in server.requests[1]["messages"][-1]["content"]


def test_the_django_view_gives_the_model_the_users_own_rows(server, tmp_path):
    (tmp_path / "views.py").write_text(DJANGO, encoding="utf-8")
    server.reply(Call("list_groups"), "Editors.")
    done = subprocess.run([sys.executable, "-c", ASK_DJANGO], capture_output=True, text=True)

    assert (done.stderr, done.stdout) == ("", '{"answer": "Editors."}\n')
    instructions, *_, result = (each.get("content") for each in server.requests[-1]["messages"])
    assert (instructions, result) == ("You help demo with their account.", '["editors"]')
