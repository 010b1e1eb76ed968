"""The viewer, driven in real Chromium."""

# ruff: noqa: F811

import os
import re
import subprocess
import sys
import threading

from playwright.sync_api import expect

from harness import Runner
from harness.middleware import AutoCompact, ClearToolResults, SlidingWindow
from harness.testing import ScriptedModel, call
from harness.tools import file_tools
from tests.support.browser import browser, harness_ui, page  # noqa: F401
from tests.support.servers import Fail, Say
from tests.support.viewer_page import button, imported, send, stored, transcript, visit  # noqa: F401


def test_a_reply_streams_survives_a_reload_and_is_shown_once(page, visit, server, make_runner):
    hold = threading.Event()
    server.reply(Say("Hello **brave** new world", reasoning="Greet them", hold=hold))
    visit(make_runner(), prefix="/tools/chat")
    send(page, "Hi there")
    expect(page.locator(".draft .markdown")).to_contain_text("H")
    page.get_by_role("link", name="Hi there").click()
    page.reload()
    expect(page.locator(".draft .markdown")).to_contain_text("H")
    hold.set()
    expect(button(page, "Send")).to_be_enabled()
    expect(page.locator(".markdown")).to_have_text(["Hello brave new world"])
    expect(page.locator(".markdown strong")).to_have_text("brave")
    page.get_by_text("Reasoning").click()
    expect(page.locator("details .plain")).to_have_text("Greet them")


def test_a_failed_turn_says_why_and_resumes(page, visit, server, make_runner):
    server.reply(Fail(400, "No such model"), Say("Back again"))
    visit(make_runner())
    send(page, "Hi")
    expect(page.locator(".unfinished")).to_contain_text("No such model")
    button(page, "Resume").click()
    expect(transcript(page)).to_contain_text("Back again")


def test_stop_ends_a_streaming_turn_which_can_be_resumed(page, visit, server, make_runner, store):
    server.reply(Say("A long story", hold=threading.Event()), Say("A short one"))
    visit(make_runner())
    send(page, "Tell a story")
    expect(page.locator(".draft .markdown")).to_contain_text("A")
    button(page, "Stop").click()
    expect(page.locator("main .status")).to_have_text("Unfinished")
    expect(button(page, "Stop")).to_be_hidden()
    assert [info.status for info in store.list()] == ["unfinished"]
    button(page, "Resume").click()
    expect(transcript(page)).to_contain_text("A short one")
    expect(page.get_by_role("link", name="Runs")).to_have_count(0)


def test_a_change_shows_its_diff_and_runs_only_if_approved(page, visit, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("old\n")
    first, second = (call("write_file", path="notes.txt", content=t) for t in ("bad\n", "new\n"))
    model = ScriptedModel([call("read_file", path="notes.txt"), first, second, "Written"])
    visit(Runner(model, tools=file_tools(tmp_path), policy={}))
    send(page, "Change it")
    expect(page.locator(".diff .removed")).to_have_text("-old")
    page.get_by_label("Reason", exact=True).fill("Not that word")
    button(page, "Deny").click()
    expect(page.locator(".diff .added")).to_have_text("+new")
    assert notes.read_text() == "old\n"
    assert "Not that word" in model.prompts[2].messages[-1].text
    button(page, "Approve").click()
    expect(transcript(page)).to_contain_text("Written")
    assert notes.read_text() == "new\n"


def test_markup_stays_text_and_only_web_and_mail_links_are_links(page, visit):
    tag = "<script>document.title = 'ran'</script><img src=x onerror=alert(1)>"
    links = "[a](javascript:alert(1)) [b](/api/sessions) [c](mailto:c@example.com)"
    visit(Runner(ScriptedModel([f"{tag}\n\n{links} ![d](https://example.com/d.png)"])))
    send(page, tag)
    expect(page.locator(".rows .content")).to_contain_text([tag, tag])
    expect(page.get_by_label("Sessions", exact=True)).to_contain_text("<script>")
    expect(page.locator(".rows a")).to_have_text(["c", "[image: d]"])
    page.get_by_role("slider").click()
    expect(page.get_by_label("What the model saw")).to_contain_text(tag)
    expect(page.locator("body script, main img")).to_have_count(0)


def test_a_fork_opens_with_the_turns_up_to_the_chosen_one(page, visit, store):
    stored(store, Runner(ScriptedModel(then="ok")), ["one", "two", "three"])
    visit(session="a")
    button(page, "Fork after turn 1").click()
    expect(page.locator(".facts")).to_contain_text("forked from a")
    expect(page.locator("[data-role=user] .content")).to_have_text(["one", "two"])
    assert len(store.list()) == 2


def test_a_click_counts_though_the_list_is_drawn_again_under_it(page, visit, store):
    stored(store, Runner(ScriptedModel(["From before"])), ["Hi"])
    visit()
    page.get_by_role("link", name="Hi").hover()
    store.fork("a", "ab")
    os.utime(store.dir / "ab.jsonl", (0, 0))  # The oldest, so that nothing moves.
    page.mouse.down()
    expect(page.get_by_role("link", name="Hi")).to_have_count(2)
    page.mouse.up()
    expect(transcript(page)).to_contain_text("From before")


def test_the_keyboard_finds_a_compaction_and_opens_what_the_model_saw(page, visit, store):
    compact = AutoCompact(600, keep_recent=2, summarizer=lambda *_: "They counted.")
    runner = Runner(ScriptedModel(then="word " * 100), middleware=[compact])
    snapshot = stored(store, runner, [f"Question {n}" for n in range(8)])
    k = next(k for k in range(8) if any("They counted." in m.text for m in snapshot.sent(k)))
    visit(session="a")
    expect(page.locator(".plot .compaction")).to_be_visible()
    for key in ("Home", "PageDown", "Enter"):
        page.get_by_role("slider").press(key)
    seen = page.get_by_label("What the model saw").locator(".content")
    expect(seen).to_have_text([each.text for each in snapshot.sent(k)])
    expect(transcript(page).locator("[data-position='1'] .mark")).to_contain_text("summarised by")
    expect(transcript(page).locator(f"[data-position='{2 * k}'] .mark")).to_have_text("sent")
    expect(transcript(page).locator("[data-position='15'] .mark")).to_have_text("came later")
    page.keyboard.press("Escape")
    expect(seen).to_have_count(0)


def test_dropped_and_cleared_messages_are_marked_and_still_whole(page, visit, store, tmp_path):
    (tmp_path / "log.txt").write_text("a line of the log\n" * 200 + "THE END")
    model = ScriptedModel(["ok", *[call("read_file", path="log.txt"), "Read"] * 3])
    middleware = [ClearToolResults(1000), SlidingWindow(turns=2)]
    runner = Runner(model, tools=file_tools(tmp_path), middleware=middleware)
    stored(store, runner, ["Hi", "Read", "Again", "Once more"])
    visit(session="a?request=6")
    expect(transcript(page).locator("[data-position='0'] .mark")).to_contain_text("dropped by")
    cleared = transcript(page).locator("[data-treatment=cleared]").first
    cleared.locator("summary").click()
    expect(cleared.locator("pre")).to_contain_text("THE END")


def test_a_long_transcript_scrolls_through_with_few_rows_in_the_page(page, visit, store):
    imported(store, [f"m{n}" for n in range(1000)])
    visit(session="a")
    expect(page.get_by_text("m999", exact=True)).to_be_in_viewport()
    button(page, "Start").click()
    for last in range(59, 360, 60):
        expect(page.locator(f"[data-position='{last}']")).to_be_attached()
        transcript(page).evaluate("list => list.scrollTop = list.scrollHeight")
    expect(page.locator(".rows .content")).to_have_text([f"m{n}" for n in range(180, 420)])


def test_the_chosen_theme_outlasts_a_reload(page, visit):
    visit()
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
    page.get_by_label("Switch between light and dark").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(22, 24, 29)")


def test_harness_ui_opens_a_browser_and_reads_with_no_model(page, store, tmp_path, monkeypatch):
    stored(store, Runner(ScriptedModel(["From before"])), ["Hi"])
    monkeypatch.setenv("BROWSER", "echo")
    flags = ["--port=0", f"--session-dir={tmp_path / 'sessions'}", "-sa", "--model=openai/gpt-4.1"]
    command = [sys.executable, "-m", "harness_cli", "ui", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            page.goto(argument := process.stdout.readline())
            expect(transcript(page)).to_contain_text("From before")
            # Other accounts can read a browser's arguments, and their ports get its cookies.
            assert page.problems.pop() == argument.strip()
            assert argument.startswith("file://")
            assert ("token" in page.url, page.context.cookies()) == (False, [])
            page.reload()
            expect(transcript(page)).to_contain_text("From before")
            send(page, "Keep these words")
            expect(page.get_by_role("alert")).to_contain_text("OPENAI_API_KEY")
            expect(page.get_by_label("Message", exact=True)).to_have_value("Keep these words")
            assert re.search("status of [45]", page.problems.pop())
            page.close()
        finally:
            process.terminate()


def test_a_browser_without_the_token_is_told_where_to_get_it(page, store, tmp_path):
    stored(store, Runner(ScriptedModel(["From before"])), ["Private words"])
    with harness_ui(f"--session-dir={store.dir}", cwd=tmp_path) as (url, _):
        page.goto(url.partition("?")[0])
        expect(page.locator("nav.sessions")).to_contain_text("Open the address that it printed")
        page.goto(url)
        expect(page.locator("nav.sessions")).to_contain_text("Private words")
        page.close()
    page.problems[:] = [each for each in page.problems if "status of 401" not in each]


def test_a_chat_through_harness_ui_is_answered_and_stored(page, server, store, tmp_path):
    server.reply(Say("Hello from the model"))
    flags = [f"--session-dir={store.dir}", "--model=test-model", f"--base-url={server.url}"]
    with harness_ui(*flags, cwd=tmp_path) as (url, _):
        page.goto(url)
        send(page, "Hi")
        expect(page.locator(".rows")).to_contain_text("Hello from the model")
        expect(button(page, "Send")).to_be_enabled()
        page.get_by_role("link", name="Runs").click()
        expect(page.get_by_label("Runs")).to_have_text("No runs yet.")
        page.close()
    assert [store.load(info.id).text for info in store.list()] == ["Hello from the model"]
