"""Nothing that is sent from the viewer is doubled or lost. In real Chromium."""

# ruff: noqa: F811

import threading

from playwright.sync_api import expect

from harness import Runner
from harness.testing import ScriptedModel
from tests.support.browser import browser, page  # noqa: F401
from tests.support.servers import Say
from tests.support.viewer_page import (
    allow_failed_requests,
    button,
    centre,
    imported,
    message_box,
    posts_of,
    send,
    settle,
    stop_the_clock,
    transcript,
    visit,  # noqa: F401
)


def test_a_double_click_on_send_does_not_stop_the_answer(page, visit, server, make_runner):
    hold = threading.Event()
    server.reply(Say("A long story", hold=hold))
    visit(make_runner())
    message_box(page).fill("Tell a story")
    posts, place = posts_of(page), centre(button(page, "Send"))
    page.mouse.click(*place)
    expect(button(page, "Stop")).to_be_visible()
    page.mouse.click(*place)
    settle(page)
    assert posts == ["turns"]
    hold.set()
    expect(page.locator(".rows")).to_contain_text("A long story")


def test_a_double_click_on_fork_makes_one_fork(page, visit, store):
    page.clock.install()
    imported(store, ["one", "ok"])
    visit(session="a")
    posts, fork = posts_of(page), button(page, "Fork after turn 0")
    expect(fork).to_be_visible()
    stop_the_clock(page)
    page.mouse.click(*centre(fork))
    expect(page.locator(".session > header")).to_contain_text("forked from a")
    expect(fork).to_be_visible()
    page.clock.run_for(400)
    page.mouse.click(*centre(fork))
    settle(page)
    assert (posts, len(store.list())) == (["fork"], 2)


def test_sending_again_after_a_lost_response_stores_the_message_once(page, visit, store):
    def lose_the_response(route):
        route.fetch()
        route.abort()

    allow_failed_requests(page)
    imported(store, ["Hi", "Hello"])
    visit(session="a")
    page.route("**/turns", lose_the_response, times=1)
    send(page, "Pay the invoice")
    expect(page.get_by_role("alert")).to_be_visible()
    page.reload()
    send(page, "Pay the invoice")
    expect(message_box(page)).to_have_value("")
    expect(button(page, "Send")).to_be_enabled()
    assert len(store.load("a").turns) == 2
    send(page, "Pay the invoice")  # Once the page knows that it arrived, it is a new message.
    expect(page.locator("[data-role=user] .content")).to_have_count(3)


def test_each_session_keeps_its_draft_and_so_does_a_new_one(page, visit, store):
    imported(store, ["First", "ok"])
    imported(store, ["Second", "ok"], "b")
    visit()
    drafts = {"New session": "For a new one", "First": "For a", "Second": "For b"}
    for name, draft in drafts.items():
        page.get_by_role("link", name=name).click()
        expect(message_box(page)).to_have_value("")
        message_box(page).fill(draft)
    page.reload()
    for name, draft in drafts.items():
        page.get_by_role("link", name=name).click()
        expect(message_box(page)).to_have_value(draft)


def test_seven_tabs_with_running_turns_all_work(page, visit, server, make_runner):
    hold = threading.Event()
    server.reply(*[Say("A long story", hold=hold)] * 7)
    url = visit(make_runner())
    tabs = [page]
    try:
        for n in range(7):
            if n:
                tabs.append(page.context.new_page())
                tabs[n].goto(url)
            send(tabs[n], f"Story {n}")
            expect(tabs[n].locator(".draft .markdown")).to_contain_text("A")
        expect(button(page, "Stop")).to_be_visible()
    finally:
        hold.set()
    for tab in tabs:
        expect(tab.locator(".rows")).to_contain_text("A long story")
        tab.close()


def test_an_address_that_cannot_be_decoded_says_what_is_wrong(page, visit, store):
    allow_failed_requests(page)
    imported(store, ["First", "ok"])
    url = visit(session="100%")
    expect(page.get_by_role("alert")).to_contain_text("100%")
    page.goto(f"{url}#//")
    expect(page.get_by_text("Start a conversation")).to_be_visible()
    page.get_by_role("link", name="First").click()
    expect(transcript(page)).to_contain_text("First")


def test_files_are_attached_and_one_that_is_refused_stays_to_be_removed(page, visit):
    allow_failed_requests(page)
    visit(Runner(model := ScriptedModel(["Read"])))
    contents = {"notes.txt": "Café at nine".encode(), "tool.exe": b"MZ\0\0\xff"}
    files = [{"name": name, "mimeType": "", "buffer": data} for name, data in contents.items()]
    with page.expect_file_chooser() as chooser:
        button(page, "Attach files").click()
    chooser.value.set_files(files)
    send(page, "When?")
    expect(page.get_by_role("alert")).to_contain_text("tool.exe")
    button(page, "Remove tool.exe").click()
    page.keyboard.press("Enter")
    expect(transcript(page)).to_contain_text("Read")
    expect(page.get_by_label("Attached files")).to_be_hidden()
    assert "Café at nine" in model.prompts[0].messages[-1].text
