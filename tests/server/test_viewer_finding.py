"""Searching, jumping and inspecting in the viewer, in real Chromium."""

# ruff: noqa: F811

import json

from playwright.sync_api import expect

from harness import ContextMiddleware, Runner
from harness.middleware import SlidingWindow
from harness.testing import ScriptedModel
from tests.support.browser import browser, page  # noqa: F401
from tests.support.servers import Say
from tests.support.viewer_page import (
    PHONE,
    button,
    imported,
    message_box,
    stored,
    transcript,
    visit,  # noqa: F401
)

HIGHLIGHTED = "[...CSS.highlights.get('found') ?? []].join()"


class Cooler(ContextMiddleware):
    def context(self, messages, ctx):
        ctx.request.settings["temperature"] = 0.25
        return messages


def row(page, position):
    return transcript(page).locator(f"[data-position='{position}']")


def long_session(store):
    texts = [f"m{n}" for n in range(1000)]
    texts[301], texts[700] = "Meet at the **Café Zürich**", "Which CAFE ZURICH?"
    imported(store, texts)


def test_a_search_looks_inside_all_sessions_and_opens_the_message(page, visit, store):
    long_session(store)
    imported(store, ["Something else", "ok"], "b")
    visit()
    page.get_by_label("Search sessions").fill("cafe zurich")
    links = page.get_by_label("Sessions", exact=True).get_by_role("link")
    expect(links.locator("mark")).to_have_text(["Café Zürich"])
    links.click()
    expect(row(page, 301)).to_be_in_viewport()
    expect(page.get_by_text("1 of 2")).to_be_visible()
    assert page.evaluate(HIGHLIGHTED) == "Café Zürich"


def test_a_transcript_is_searched_and_jumps_to_a_message_or_a_turn(page, visit, store):
    long_session(store)
    visit(session="a")
    expect(row(page, 999)).to_be_visible()
    find = page.get_by_label("Find in the transcript", exact=True)
    steps = [("café zurich", 301), ("café zurich", 700), ("#500", 500), ("Turn 60", 120)]
    for text, position in steps:
        find.fill(text)
        find.press("Enter")
        expect(row(page, position)).to_be_in_viewport()
    find.fill("#1000")
    expect(page.get_by_text("None found")).to_be_visible()


def test_the_first_tabs_skip_the_list(page, visit, store):
    imported(store, ["Hi", "Hello"])
    visit(session="a")
    expect(transcript(page)).to_contain_text("Hello")
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(message_box(page)).to_be_focused()
    page.get_by_role("link", name="Skip to the content").press("Enter")
    page.keyboard.press("Tab")
    expect(page.get_by_label("Find in the transcript", exact=True)).to_be_focused()


def test_a_phone_opens_on_the_session_with_the_list_behind_a_button(page, visit, store):
    imported(store, ["Hi", "Hello"])
    page.set_viewport_size(PHONE)
    visit()
    expect(message_box(page)).to_be_in_viewport()
    button(page, "Menu").click()
    page.get_by_role("link", name="Hi").click()
    expect(row(page, 1)).to_be_in_viewport()
    expect(page.get_by_label("Search sessions")).to_be_hidden()


def test_the_inspector_shows_every_side_of_a_request_and_reruns_it(
    page, visit, store, server, make_runner
):
    def weather(city: str) -> str:
        """The forecast for a city."""

    usage = {"prompt_tokens": 1200, "completion_tokens": 34, "cost": 0.0042}
    usage["prompt_tokens_details"] = {"cached_tokens": 1000}
    server.reply(Say("Sunny", usage=usage), Say("Rainy"))
    before = stored(store, make_runner(tools=[weather], middleware=[Cooler()]), ["Weather?"])
    visit(make_runner(), "a?request=0")
    expect(page.locator(".overview")).to_contain_text("1,200 in (1,000 cached) · 34 out · $0.0042")
    button(page, "Tools").click()
    page.get_by_label("Tool definitions").get_by_text("weather", exact=True).click()
    expect(page.get_by_label("Tool definitions")).to_contain_text('"city"')
    button(page, "Settings").click()
    expect(page.get_by_label("Settings")).to_contain_text("0.25")
    button(page, "Wire").click()
    body = page.get_by_label("The body that was sent").locator("pre")
    assert json.loads(body.text_content()) == server.requests[0]
    button(page, "Rerun").click()
    button(page, "Send it again").dblclick()
    expect(page.get_by_label("Rerun").locator(".content")).to_have_text(["Rainy", "Sunny"])
    assert server.requests == [server.requests[0]] * 2
    assert store.load("a").revision == before.revision


def test_the_inspector_finds_which_requests_held_a_text(page, visit, store):
    runner = Runner(ScriptedModel(then="ok"), middleware=[SlidingWindow(turns=2)])
    stored(store, runner, ["Hi", "My PIN is Émile", "Go on", "And on", "And on"])
    visit(session="a?request=4")
    find = page.get_by_label("Find in all requests", exact=True)
    find.fill("emile")
    spans = ["0: not yet there", "1–3: sent", "4: dropped by sliding_window"]  # noqa: RUF001
    expect(page.locator(".tabs .mark")).to_have_text(spans)
    expect(page.locator(".plot .found")).to_be_visible()
    find.press("Enter")
    expect(page.get_by_role("heading", name="What the model saw in request 1")).to_be_visible()
    expect(page.get_by_label("What the model saw")).to_contain_text("Émile")
    assert page.evaluate(HIGHLIGHTED) == "Émile"
