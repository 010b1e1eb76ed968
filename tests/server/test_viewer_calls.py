"""Calls that wait for an approval or an answer, and sub-agents, in real Chromium."""

# ruff: noqa: F811

import pytest
from playwright.sync_api import expect

from harness import Runner
from harness.models import model_named
from harness.testing import ScriptedModel, call
from harness.tools import file_tools
from tests.support import asking_team
from tests.support.browser import browser, page  # noqa: F401
from tests.support.viewer_page import (
    LAPTOP,
    PHONE,
    allow_failed_requests,
    button,
    centre,
    message_box,
    posts_of,
    send,
    settle,
    status,
    stop_the_clock,
    stored,
    transcript,
    visit,  # noqa: F401
)


@pytest.fixture
def two_writes(page, visit, store, tmp_path):
    """Opens a session in which one.txt and two.txt wait to be written. Gives its model."""

    def start(content="text\n"):
        calls = [call("write_file", path=name, content=content) for name in ("one.txt", "two.txt")]
        model = ScriptedModel([calls], then="Done")
        runner = Runner(model, tools=file_tools(tmp_path), policy={})
        stored(store, runner, ["Write both"])
        visit(runner, "a")
        return model

    return start


def card(page):
    return page.get_by_label("Approval for write_file").first


def test_a_double_click_on_approve_approves_one_call(page, two_writes, tmp_path):
    page.clock.install()
    two_writes()
    button(card(page), "Approve").hover()
    expect(button(card(page), "Approve")).to_be_enabled()
    posts, place = posts_of(page), centre(button(card(page), "Approve"))
    stop_the_clock(page)
    page.mouse.click(*place)
    expect(card(page)).to_contain_text("two.txt")
    expect(status(page)).to_have_text("Needs approval")
    page.clock.run_for(400)
    page.mouse.click(*centre(button(card(page), "Approve")))
    settle(page)
    assert posts == ["approvals"]
    assert [path.name for path in tmp_path.glob("*.txt")] == ["one.txt"]
    page.clock.resume()
    button(page, "Approve").click()
    expect(transcript(page)).to_contain_text("Done")


@pytest.mark.parametrize("size", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_approve_is_seen_together_with_the_title_and_the_diff(page, two_writes, size):
    page.set_viewport_size(size)
    two_writes("".join(f"line {n}\n" for n in range(300)))
    approve = button(card(page), "Approve")
    expect(approve).to_be_enabled()
    for part in (
        approve,
        card(page).get_by_role("heading"),
        card(page).get_by_text("+line 3").first,
    ):
        expect(part).to_be_in_viewport(ratio=1)
    card(page).get_by_text("+line 299").scroll_into_view_if_needed()
    for part in (approve, card(page).get_by_role("heading")):
        expect(part).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.querySelector('main').scrollWidth") <= size["width"]
    button(page, "Last request").click()
    expect(page.get_by_label("What the model saw")).to_contain_text("Write both")


def test_a_card_that_is_partly_out_of_sight_cannot_be_answered(page, two_writes):
    page.set_viewport_size({"width": 1366, "height": 260})
    two_writes()
    expect(card(page)).to_be_attached()
    expect(button(card(page), "Approve")).to_be_disabled()
    card(page).get_by_label("Reason").focus()
    expect(button(card(page), "Approve")).to_be_enabled()
    expect(card(page).get_by_role("heading")).to_be_in_viewport(ratio=1)
    page.locator("main").evaluate("main => main.scrollTop = 0")
    expect(button(card(page), "Approve")).to_be_disabled()


def test_a_reason_outlasts_another_calls_decision_and_enter_denies(page, two_writes, tmp_path):
    model = two_writes()
    card(page).get_by_label("Reason").fill("Not this one")
    button(page, "Next call").click()
    expect(card(page)).to_contain_text("two.txt")
    button(page, "Approve").click()
    expect(card(page).get_by_label("Reason")).to_have_value("Not this one")
    expect(status(page)).to_have_text("Needs approval")
    card(page).get_by_label("Reason").press("Enter")
    expect(transcript(page)).to_contain_text("Done")
    assert [path.name for path in tmp_path.glob("*.txt")] == ["two.txt"]
    assert any("Not this one" in each.text for each in model.prompts[-1].messages)


def test_a_message_denies_what_waits_only_after_a_warning(page, two_writes, store):
    two_writes()
    expect(card(page)).to_be_visible()
    send(page, "Never mind")
    expect(page.get_by_text("Sending a message denies 2 waiting calls.")).to_be_visible()
    button(page, "Keep waiting").click()
    expect(message_box(page)).to_have_value("Never mind")
    assert len(store.load("a").pending) == 2
    page.keyboard.press("Enter")
    button(page, "Deny and send").click()
    expect(transcript(page)).to_contain_text("Done")
    expect(transcript(page)).to_contain_text("This turn was left unfinished.")


def test_a_message_warns_of_a_call_that_another_tab_has_just_left_waiting(
    page, visit, store, tmp_path
):
    model = ScriptedModel(["Hello", call("write_file", path="one.txt", content="")], then="Done")
    runner = Runner(model, tools=file_tools(tmp_path), policy={})
    stored(store, runner, ["Hi"])
    page.clock.install()
    visit(runner, "a")
    expect(transcript(page)).to_contain_text("Hello")
    stop_the_clock(page)
    settle(page)
    stored(store, runner, ["Write it"])
    send(page, "Thanks")
    expect(page.get_by_text("Sending a message denies 1 waiting call.")).to_be_visible()
    assert store.load("a").pending


def test_a_decision_that_fails_leaves_the_call_waiting_with_its_reason(page, two_writes):
    allow_failed_requests(page)
    two_writes()
    page.route("**/approvals", lambda route: route.fulfill(status=502), times=1)
    card(page).get_by_label("Reason").fill("Too soon")
    button(card(page), "Deny").click()
    expect(page.get_by_role("alert")).to_contain_text("502")
    expect(status(page)).to_have_text("Needs approval")
    expect(card(page).get_by_label("Reason")).to_have_value("Too soon")
    button(card(page), "Deny").click()
    expect(card(page)).to_contain_text("two.txt")


@pytest.mark.parametrize("colour", ["blue", "teal"], ids=["a choice", "other words"])
def test_a_sub_agents_question_is_answered_and_it_opens_in_place(page, visit, colour):
    visit(asking_team.runner)
    send(page, "Paint it")
    question = page.get_by_label("Question from ask_user")
    expect(question).to_contain_text("Which colour?")
    expect(status(page)).to_have_text("Needs an answer")
    if colour == "blue":
        button(question, "blue").click()
    else:
        question.get_by_label("Answer").fill(colour)
        page.keyboard.press("Enter")
    expect(page.get_by_label("Approval for paint")).to_contain_text("from a sub-agent")
    button(page, "Approve").click()
    expect(transcript(page)).to_contain_text(f"The wall: painted {colour}")

    child, address = page.locator(".sub-agent"), page.url
    expect(child).to_contain_text("6 messages · 3 requests")
    child.locator("summary").click()
    expect(transcript(child)).to_contain_text("Which colour?")
    child.get_by_role("slider").press("Enter")
    expect(child.get_by_role("heading", name="What the model saw in request 2")).to_be_visible()
    expect(child.get_by_label("What the model saw")).to_contain_text(f"painted {colour}")
    assert page.url == address


def test_the_real_local_model_asks_to_write_a_file_and_writes_it_once_approved(
    page, visit, llama, tmp_path
):
    [write] = [each for each in file_tools(tmp_path) if each.name == "write_file"]
    connection = {"base_url": llama.base_url, "api_key": llama.api_key}
    visit(Runner(model_named("granite", **connection, temperature=0), tools=[write], policy={}))
    send(page, "Create a file called hello.txt containing the text hello world")
    expect(page.locator(".diff .added")).to_have_text("+hello world", timeout=400_000)
    assert not (tmp_path / "hello.txt").exists()
    button(page, "Approve").click()
    answer = page.locator(".rows [data-role=assistant] .markdown").last
    expect(answer).to_contain_text("hello", timeout=150_000)
    assert (tmp_path / "hello.txt").read_text().strip() == "hello world"
