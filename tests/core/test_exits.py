"""Threads that outlive the main one, streams left unread, and tools that never return."""

import subprocess
import sys
import threading
from unittest.mock import Mock

import pytest

from harness import FileStore, Runner, RunSnapshot
from harness.testing import ScriptedModel, call

OUTLIVING = """
import asyncio, sys, threading
from harness import FileStore, Host, Runner
from harness.testing import ScriptedModel, call

class NeedsThePool(ScriptedModel):
    async def reply(self, prompt, emit):
        started.set()
        threading.main_thread().join()
        await asyncio.to_thread(int)  # As DNS and the openai SDK do.
        return await super().reply(prompt, emit)

started = threading.Event()
def charge() -> str:
    return "receipt"

host = Host(Runner(NeedsThePool([call("charge"), "Paid."]), tools=[charge]), FileStore(sys.argv[1]))
threading.Thread(target=lambda: {send}).start()
started.wait()
"""

ABANDONING = """
import sys, threading
from harness import FileStore, Host, Runner, RunSnapshot
from harness.testing import ScriptedModel

listening = threading.Event()
def listen(event):
    if event.type == "request_finished":
        listening.set()
        threading.Event().wait()

runner = Runner(ScriptedModel(then="One two"))
unread = runner.stream_turn_sync(RunSnapshot(), "Hi")
next(unread)
stuck = Host(runner, FileStore(sys.argv[1])).stream_sync("s", "Hi", on_event=listen)
next(stuck)
listening.wait()
"""


def run_program(source, folder):
    command = [sys.executable, "-c", source, folder]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("send", ["host.send_sync('s', 'Go')", "asyncio.run(host.send('s', 'Go'))"])
def test_a_turn_on_a_thread_that_outlives_the_main_one_finishes(tmp_path, send):
    run_program(OUTLIVING.format(send=send), tmp_path)
    assert FileStore(tmp_path).load("s").text == "Paid."


def test_abandoned_streams_let_the_process_exit_even_with_a_stuck_listener(tmp_path):
    run_program(ABANDONING, tmp_path)
    assert FileStore(tmp_path).load("s").transcript[0].text == "Hi"


def test_a_tool_that_keeps_hanging_is_paused_and_others_still_run(monkeypatch):
    release, threads, clock = threading.Event(), [], Mock()
    clock.monotonic.return_value = 0
    monkeypatch.setattr("harness.core.loop.hung_calls.time", clock)

    def hang(n: int) -> str:
        if n >= 0:
            threads.append(threading.current_thread())
            release.wait()
        return "back"

    def healthy() -> str:
        return "fine"

    def results(calls, timeout):
        model = ScriptedModel([calls, "Done"])
        runner = Runner(model, tools=[hang, healthy], tool_timeout=timeout, guardrails=None)
        end = runner.run_turn_sync(RunSnapshot(), "Go")
        return [message.text for message in end.transcript if message.role == "tool"]

    try:
        for _ in range(10):
            results([call("hang", n=n) for n in range(8)], 0.05)
        assert 64 <= len(threads) < 72
        refused, other = results([call("hang", n=0), call("healthy")], 30)
        assert ("hang was not run" in refused, other) == (True, "fine")

        clock.monotonic.return_value = 31
        assert "timed out" in results([call("hang", n=0)], 0.05)[0]
        assert "was not run" in results([call("hang", n=0)], 0.05)[0]

        clock.monotonic.return_value = 62
        assert [results([call("hang", n=-1)], 30) for _ in range(2)] == [["back"]] * 2
        results([call("hang", n=0)], 0.05)
    finally:
        release.set()
    for thread in threads:
        thread.join()
    assert results([call("hang", n=0)], 30) == ["back"]
