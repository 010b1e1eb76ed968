import json

import pytest
from pydantic import ValidationError

from harness import (
    ConfigError,
    ContextMiddleware,
    Image,
    Message,
    Reply,
    RunSnapshot,
    ToolCall,
    Usage,
)
from harness.testing import call
from tests.support.scripted_runs import EMPTY, echo, reloaded, scripted

pytestmark = pytest.mark.anyio


async def rich_snapshot():
    calls = (ToolCall("a", "echo", opaque={"p": {"signature": "s"}}), ToolCall("b", "echo", "{"))
    thought = Message("assistant", "", calls, reasoning="Hm", opaque={"p": [1, None]})
    asked = Message.user("é \0 \u2028 \ud83d", images=[Image.from_bytes(b"png")])
    runner = scripted(thought, "Done", tools=[echo])
    return await runner.run_turn(EMPTY, asked, key="k", metadata={"n": [1.5, None, 2**70]})


async def test_a_snapshot_round_trips_through_json_and_through_a_dict():
    snapshot = await rich_snapshot()
    assert reloaded(snapshot) == snapshot
    assert RunSnapshot.model_validate(snapshot.model_dump()) == snapshot
    assert reloaded(EMPTY) == EMPTY
    assert [each.args for each in snapshot.transcript[1].tool_calls] == [{}, {}]


async def test_fields_of_a_later_release_survive_a_turn():
    data = json.loads((await rich_snapshot()).model_dump_json())
    for record in (data, data["transcript"][0], data["turns"][0], data["requests"][0]):
        record["later"] = 1
    snapshot = await scripted("More").run_turn(RunSnapshot.model_validate(data), "Go")
    data = json.loads(snapshot.model_dump_json())
    for record in (data, data["transcript"][0], data["turns"][0], data["requests"][0]):
        assert record["later"] == 1


async def test_a_snapshot_that_lacks_its_setups_is_invalid():
    with pytest.raises(ValidationError, match="setup is missing"):
        RunSnapshot.model_validate((await rich_snapshot()).model_dump(exclude={"blobs"}))


async def test_snapshots_and_messages_are_frozen():
    snapshot = await rich_snapshot()
    with pytest.raises(ValidationError):
        snapshot.revision = 0
    with pytest.raises(AttributeError):
        snapshot.transcript[0].text = ""
    edited = snapshot.transcript[-1].with_text("Other")
    assert (str(edited), edited.position) == ("Other", 4)


class Patchwork(ContextMiddleware):
    """Edits every other result and adds a note, so that a view has many pieces."""

    id = "patchwork"

    def context(self, messages, ctx):
        edited = [m.with_text("cleared") if m.text == "old" else m for m in messages]
        return [*edited[:1], Message.user(f"Note {len(messages) // 9}"), *edited[1:]]


@pytest.mark.parametrize("middleware", [[], [Patchwork()]])
async def test_sent_gives_each_request_as_the_model_got_it_in_any_order(middleware):
    step = [call("echo", text="old"), call("echo"), call("unknown")]
    runner = scripted(*[step] * 8, "Done", tools=[echo], middleware=middleware)
    snapshot = reloaded(await runner.run_turn(EMPTY, "Go"))
    for k in (-1, 3, 4, 0, 8, 7, 1, 2, 6, 5):
        assert snapshot.sent(k) == list(runner.model.prompts[k].messages)
    with pytest.raises(IndexError):
        snapshot.sent(9)


async def test_a_request_records_its_model_settings_and_tools():
    runner = scripted("Hello", tools=[echo])
    runner.model.settings = {"temperature": 0}
    (request,) = reloaded(await runner.run_turn(EMPTY, "Hi")).requests
    assert (request.model, request.settings) == ("scripted", {"temperature": 0})
    assert (request.purpose, [spec.name for spec in request.tools]) == ("turn", ["echo"])
    assert 0 <= request.first_token_seconds <= request.seconds


async def test_usage_adds_up_and_says_what_was_estimated_or_left_out():
    runner = scripted(Reply(Message("assistant", "One"), Usage(10, 2, cost=0.5)), "Two")
    snapshot = await runner.run_turn(await runner.run_turn(EMPTY, "1"), "2")
    assert snapshot.usage_of(0) == Usage(10, 2, cost=0.5)
    assert snapshot.usage.total_tokens == 12 + snapshot.usage_of(-1).total_tokens > 12
    assert (snapshot.usage.estimated, snapshot.usage.cost_partial) == (True, True)


@pytest.mark.parametrize("name", ["a.GIF", "mislabelled.png", "no-suffix"])
def test_an_image_file_becomes_a_data_url_of_the_type_that_it_holds(tmp_path, name):
    (tmp_path / name).write_bytes(b"GIF89a")
    assert Image.from_file(tmp_path / name).url == "data:image/gif;base64,R0lGODlh"


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Image.from_file(__file__), "not a PNG"),
        (lambda: Image.from_file("missing.png"), "can't be read: No such file"),
        (lambda: Image.from_bytes(bytes(20_000_001)), "Scale it down"),
        (lambda: Message.user(None), "must be a str"),
    ],
)
def test_bad_content_is_refused(make, words):
    with pytest.raises(ConfigError, match=words):
        make()
