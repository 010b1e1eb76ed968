"""What the viewer says of a session is true, whatever fails. In real Chromium."""

# ruff: noqa: F811

import re
import subprocess
import sys
import threading

import pytest
from playwright.sync_api import expect

from harness import GuardrailError, Message, Reply, Runner, RunSnapshot, Usage
from harness.middleware import AutoCompact
from harness.testing import ScriptedModel, call
from tests.support.browser import browser, harness_ui, page  # noqa: F401
from tests.support.servers import Say
from tests.support.viewer_page import (
    allow_failed_requests,
    button,
    message_box,
    off_loop,
    send,
    status,
    store_snapshot,
    stored,
    transcript,
    visit,  # noqa: F401
)

ECHO = Runner(ScriptedModel(then=lambda prompt: f"re: {prompt.messages[-1].text}"))


def listed(page, title):
    return page.get_by_label("Sessions", exact=True).get_by_role("link", name=title)


def test_a_send_that_fails_is_not_running_and_keeps_its_text(page, visit, store):
    allow_failed_requests(page)
    stored(store, ECHO, ["Hi"])
    visit(session="a")
    expect(transcript(page)).to_contain_text("re: Hi")
    page.route("**/turns", lambda route: route.abort())
    page.route("**/api/sessions/a?*", lambda route: route.abort())
    send(page, "Again")
    expect(status(page)).to_have_text("Not connected")
    expect(button(page, "Stop")).to_be_hidden()
    expect(message_box(page)).to_have_value("Again")


def test_a_turn_whose_server_was_killed_is_not_running_and_its_request_was_cut_off(
    page, visit, server, store, tmp_path
):
    allow_failed_requests(page)
    server.reply(Say("A long story", hold=threading.Event()))
    flags = [f"--session-dir={store.dir}", "--model=test-model", f"--base-url={server.url}", "-sa"]
    with harness_ui(*flags, cwd=tmp_path) as (url, process):
        page.goto(url)
        send(page, "Tell a story")
        expect(page.locator(".draft .markdown")).to_contain_text("A")
        expect(page.locator(".readout")).to_contain_text("under way")
        process.kill()
        expect(status(page)).to_have_text("Not connected")
        expect(page.get_by_role("alert")).to_contain_text("can't be reached")
        expect(page.get_by_text("Running", exact=True)).to_have_count(0)
    visit(session="a?request=0")
    expect(status(page)).to_have_text("Unfinished")
    expect(page.locator(".plot .unanswered")).to_be_visible()
    expect(page.locator(".overview")).to_contain_text("was cut off before its reply")


@pytest.mark.parametrize("failing", ["a?limit=0", "a/requests*", "a?start=*"])
def test_updates_go_on_after_a_502(page, visit, store, failing):
    allow_failed_requests(page)
    page.clock.install()
    stored(store, ECHO, ["Hi"])
    visit(session="a")
    expect(transcript(page)).to_contain_text("re: Hi")
    pattern = re.compile(re.escape(f"/api/sessions/{failing}").replace(r"\*", ".*"))
    page.route(pattern, lambda route: route.fulfill(status=502))
    stored(store, ECHO, ["Again"])
    page.clock.fast_forward(3000)
    expect(page.get_by_role("alert")).to_contain_text("502")
    page.unroute(pattern)
    page.clock.fast_forward(3000)
    expect(transcript(page)).to_contain_text("re: Again")
    expect(page.locator(".readout")).to_contain_text("Request 1")
    expect(page.get_by_role("alert")).to_be_hidden()


def test_the_list_follows_other_sessions_and_marks_forks(page, visit, server, make_runner, store):
    hold = threading.Event()
    server.reply(Say("A long story", hold=hold))
    page.clock.install()
    visit(make_runner())
    send(page, "Tell a story")
    expect(page.locator(".draft .markdown")).to_contain_text("A")
    page.get_by_role("link", name="New session").click()
    expect(listed(page, "Tell a story").locator(".status")).to_have_text("Running")
    hold.set()
    stored(store, ECHO, ["From a terminal"])
    store.fork("a", "b")
    page.clock.fast_forward(3000)
    expect(listed(page, "Tell a story").locator(".status")).to_have_text("")
    expect(listed(page, "From a terminal")).to_have_count(2)
    expect(page.get_by_title("Forked from a")).to_have_text("Fork")


def test_a_turn_in_another_process_is_not_offered_for_resuming(page, visit, server, store):
    server.reply(Say("A long story", hold=threading.Event()))
    allow_failed_requests(page)
    flags = [f"--session-dir={store.dir}", "--model=test-model", f"--base-url={server.url}", "-sa"]
    command = [sys.executable, "-m", "harness_cli", "run", *flags, "Tell a story"]
    options = {"cwd": store.dir.parent, "stdin": subprocess.DEVNULL}
    with subprocess.Popen(command, **options) as process:
        try:
            visit(session="a")
            expect(status(page)).to_have_text("Open elsewhere")
            expect(listed(page, "Tell a story")).to_contain_text("Open elsewhere")
            expect(button(page, "Resume")).to_have_count(0)
        finally:
            process.kill()
    expect(button(page, "Resume")).to_be_visible()


@pytest.mark.parametrize("is_noticed", [False, True], ids=["at once", "later"])
def test_a_message_to_a_removed_session_starts_a_new_one(page, visit, store, is_noticed):
    allow_failed_requests(page)
    page.clock.install()
    stored(store, ECHO, ["one", "two"])
    visit(ECHO, "a")
    expect(transcript(page)).to_contain_text("re: two")
    store.delete("a")
    if is_noticed:
        page.clock.fast_forward(3000)
        expect(page.get_by_role("alert")).to_contain_text("This session was removed")
        expect(transcript(page)).to_be_hidden()
    send(page, "three")
    expect(page.locator(".rows .content")).to_have_text(["three", "re: three"])


def test_every_answer_that_stops_short_says_so_where_it_stands(page, visit, store):
    def look() -> str:
        """Look."""
        return "nothing"

    short = [
        Reply(Message("assistant", "Half"), finish=why) for why in ("length", "content_filter")
    ]
    runner = Runner(ScriptedModel(short, then=call("look")), tools=[look])
    stored(store, runner, ["one", "two"])
    with pytest.raises(GuardrailError):
        stored(store, runner, ["three"])
    visit(ECHO, "a")
    warnings = [re.compile(each) for each in ("cut off", "content filter", "guardrail")]
    expect(transcript(page).locator(".shortfall")).to_have_text(warnings)
    send(page, "four")
    expect(transcript(page)).to_contain_text("re: four")
    expect(page.locator(".rows .shortfall")).to_have_text(warnings)
    expect(page.locator(".shortfall")).to_have_count(3)


def test_a_result_that_was_cut_shows_what_was_sent_apart_from_the_whole(page, visit, store):
    def dump() -> str:
        """Dump."""
        return "start " * 9000 + "THE MIDDLE" + " end" * 9000

    stored(store, Runner(ScriptedModel([call("dump"), "Read"]), tools=[dump]), ["Dump it"])
    visit(session="a?request=1")
    result = transcript(page).locator("[data-role=tool]")
    expect(result.locator(".mark")).to_have_text("sent in part")
    result.get_by_text("cut for the model").click()
    expect(result.locator("pre")).to_contain_text("end end")
    expect(result).not_to_contain_text("THE MIDDLE")
    result.get_by_text("The whole result, never sent").click()
    expect(result).to_contain_text("THE MIDDLE")


def test_a_cost_is_never_rounded_to_nothing_and_says_how_sure_it_is(page, visit, store):
    costs = {
        "small": ([Usage(10, 2, cost=0.00013)], " · $0.00013"),
        "large": ([Usage(10, 2, cost=1234.5)], " · $1,234.50"),
        "listed": ([Usage(10, 2, cost=0.02, cost_estimated=True)], " · ~$0.020"),
        "partial": ([Usage(10, 2, cost=0.25), Usage(10, 2)], " · at least $0.25"),
    }
    for id, (usages, _) in costs.items():
        replies = [Reply(Message("assistant", "ok"), usage=usage) for usage in usages]
        stored(store, Runner(ScriptedModel(replies)), ["Hi"] * len(replies), id)
    url = visit()
    for id, (_, shown) in costs.items():
        page.goto(f"{url}#/sessions/{id}")
        expect(page.locator(".session > header")).to_contain_text(f"tokens{shown}")


def test_a_click_on_a_compactions_mark_opens_that_request_on_a_long_chart(page, visit, store):
    def converse():
        compact = AutoCompact(3000, summarizer=lambda sent: f"Up to {sent[-1].position}")
        runner, snapshot = Runner(ScriptedModel(then="word " * 20), middleware=[compact]), None
        for n in range(240):
            snapshot = runner.run_turn_sync(snapshot or RunSnapshot(), f"Question {n}")
        return snapshot

    store_snapshot(store, off_loop(converse))
    page.set_viewport_size({"width": 375, "height": 900})
    visit(session="a")
    expect(page.locator(".plot .compaction")).to_be_visible()
    # The marks are drawn anew when the plot gets its size, so only the plot can be held on to.
    (plot := page.locator(".plot")).scroll_into_view_if_needed()
    box = plot.evaluate("p => p.querySelector('.compaction').getBoundingClientRect().toJSON()")
    for x in (box["x"] + 1, box["x"] + box["width"] - 1):
        before = page.url
        page.mouse.click(x, box["y"] + 1)
        expect(page).not_to_have_url(before)
        expect(page.locator(".readout")).to_contain_text("after a compaction")
        expect(page.locator(".overview")).to_contain_text("summarised")
