"""What the viewer's browser tests do on its page, and to the store behind it."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from fastapi import FastAPI
from playwright.sync_api import expect

from harness import Runner
from harness.server import create_app
from harness.sessions import from_openai
from harness.testing import ScriptedModel
from tests.support.browser import in_thread

LAPTOP = {"width": 1366, "height": 650}
PHONE = {"width": 375, "height": 667}


@pytest.fixture
def visit(page, store):
    """`visit(runner, session)` serves the store, opens that session, and gives the address."""
    with ExitStack() as stack:

        def visit(runner=None, session="", prefix=""):
            app = create_app(runner or Runner(ScriptedModel(then="ok")), store)
            if prefix:
                inner, app = app, FastAPI()
                app.mount(prefix, inner)
                app.state.live_turns = inner.state.live_turns
            url = stack.enter_context(in_thread(app))
            page.goto(f"{url}{prefix}#/sessions/{session}")
            return url

        yield visit
        page.close()


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def message_box(page):
    return page.get_by_label("Message", exact=True)


def transcript(page):
    return page.get_by_label("Transcript", exact=True)


def status(page):
    return page.locator("main .status").first


def send(page, text):
    expect(button(page, "Send")).to_be_enabled()
    message_box(page).fill(text)
    page.keyboard.press("Enter")


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def posts_of(page):
    """A list that gets the last word of the address of each POST to the API from now on."""
    posts = []

    def note(request):
        if request.method == "POST" and "/api/" in request.url:
            posts.append(request.url.rpartition("/")[2])

    page.on("request", note)
    return posts


def stop_the_clock(page):
    """The page's timers then fire only by `page.clock.run_for`. Its clock must be installed."""
    page.clock.pause_at(page.evaluate("Date.now() / 1000") + 20)


def settle(page):
    """Returns once the test has heard of each request that the page has begun."""
    page.evaluate("fetch('viewer/pages').then(() => {})")


def allow_failed_requests(page):
    page.allowed.append("Failed to load resource")


def off_loop(function, *args):
    with ThreadPoolExecutor(1) as pool:  # Playwright's loop runs in the test's thread.
        return pool.submit(function, *args).result()


def stored(store, runner, texts, id="a"):
    def run():
        with store.open(id) as session:
            for text in texts:
                runner.run_turn_sync(session.snapshot, text, checkpoint=session.checkpoint)
            return session.snapshot

    return off_loop(run)


def store_snapshot(store, snapshot, id="a"):
    with store.open(id) as session:
        off_loop(session.checkpoint, snapshot)


def imported(store, texts, id="a"):
    """A session in which the user and the assistant take turns to say these."""
    roles = ("user", "assistant")
    messages = [{"role": roles[n % 2], "content": text} for n, text in enumerate(texts)]
    store_snapshot(store, from_openai(messages), id)
