"""Real Chromium, and a server in a thread for it to visit."""

import re
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from harness.server.serving import Server, listen, url_of
from tests.support.requirements import need

# The shell is Chromium without its windows, which take over half of a test's CPU time.
NAMES = ("chromium-headless-shell", "chromium", "chromium-browser")
CHROMIUM = next(filter(None, map(shutil.which, NAMES)), None)
PATIENCE_MS = 60_000  # One wait may cover a process's start and its imports, on a busy core.

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def browser():
    need(CHROMIUM, "The viewer's tests need chromium-headless-shell or chromium on PATH.")
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """A browser page. The test fails on a call to another host, or on a console error that starts
    with nothing in `page.allowed`."""
    page = browser.new_context().new_page()
    page.allowed = []
    page.set_default_timeout(PATIENCE_MS)
    page.problems = problems = []
    page.on("console", lambda line: line.type == "error" and problems.append(line.text))
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("request", lambda sent: "//127.0.0.1:" in sent.url or problems.append(sent.url))
    yield page
    page.context.close()
    assert not [each for each in problems if not each.startswith(tuple(page.allowed))]


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


@contextmanager
def harness_ui(*flags, cwd):
    """Runs the real `harness ui`, and gives its address and its process."""
    command = [sys.executable, "-m", "harness_cli", "ui", "--port=0", "--no-browser", *flags]
    with subprocess.Popen(command, cwd=cwd, stderr=subprocess.PIPE, text=True) as process:
        try:
            said = process.stderr.readline()
            url = re.search(r"http://\S+", said)
            assert url, said + process.stderr.read()
            yield url[0], process
        finally:
            process.terminate()


@contextmanager
def in_thread(app):
    """Serves the app in a thread, and gives its address. Early connections wait in the backlog."""
    server, listener = Server(app), listen("127.0.0.1", 0)
    url, thread = url_of(listener), threading.Thread(target=server.run, args=[[listener]])
    thread.start()
    try:
        yield url
    finally:
        server.should_exit = True
        thread.join()
