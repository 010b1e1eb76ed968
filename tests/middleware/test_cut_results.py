import pytest

from harness import Image, RunSnapshot
from harness.middleware import ClearToolResults, SlidingWindow
from harness.testing import call
from harness.tools import recall
from tests.support.conversations import filler, read, scripted

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("offered", [True, False])
async def test_a_result_cut_to_the_size_limit_says_where_recall_finds_it(offered):
    tools, replies = [read, recall] if offered else [read], [[call("read", tokens=500)] * 3]
    runner = scripted(replies=replies, tools=tools, max_result_chars=300)
    results = (await runner.run_turn(RunSnapshot(), "Go")).transcript[2:5]
    assert [f"recall(position={m.position})" in m.text for m in results] == [offered] * 3
    assert {len(each.text) for each in results} == {300}


@pytest.mark.parametrize("middleware", [[], [ClearToolResults(1)], [SlidingWindow(tokens=900)]])
async def test_no_mark_or_stub_promises_all_of_a_result_too_large_to_store(middleware):
    replies = [call("read", tokens=2_600_000), call("read", tokens=1)]
    runner = scripted(*middleware, replies=replies, tools=[read, recall], max_result_chars=9_000)
    await runner.run_turn(RunSnapshot(), "Go")
    texts = [m.text for prompt in runner.model.prompts for m in prompt.messages if m.position == 2]
    assert texts and all("recall(position=2) has its start and its end." in each for each in texts)


@pytest.mark.parametrize(
    ("texts", "promise"), [([], ""), ([filler(50)], " recall(position=2) has its text.")]
)
async def test_a_stub_does_not_promise_images(texts, promise):
    def look() -> list:
        """A picture."""
        return [*texts, Image.from_bytes(b"png")]

    runner = scripted(ClearToolResults(1), replies=[call("look")] * 2, tools=[look, recall])
    snapshot = await runner.run_turn(RunSnapshot(), "Go")
    assert snapshot.sent(-1)[2].text == f"[This result of look was cleared.{promise}]"
