import pytest

from harness import FileStore, Host, SessionNotFoundError
from harness.testing import call
from tests.support.scripted_runs import echo, scripted

AFTER_APPROVAL = [
    "turn_started",
    "tool_started",
    "tool_finished",
    "request_started",
    "text_delta",
    "request_finished",
    "turn_finished",
]


@pytest.mark.parametrize("front", ["runner", "host"])
def test_a_resumed_turn_streams_and_ends_with_its_snapshot(front, tmp_path):
    runner = scripted(call("echo"), "7", tools=[echo], policy={"ask": "echo"})
    host, heard = Host(runner, FileStore(tmp_path)), []
    waiting = host.send_sync("s", "Go", output=int)
    stream, start = {
        "runner": (runner.stream_resume_sync, waiting),
        "host": (host.stream_resume_sync, "s"),
    }[front]
    events = list(stream(start, {waiting.pending[0].id: True}, on_event=heard.append))
    assert [each.type for each in events] == [each.type for each in heard] == AFTER_APPROVAL
    assert events[-1].snapshot.output == 7


def test_streaming_a_mistyped_session_creates_none(tmp_path):
    host = Host(scripted(), FileStore(tmp_path))
    with pytest.raises(SessionNotFoundError):
        list(host.stream_resume_sync("s"))
    assert not host.store.list()
