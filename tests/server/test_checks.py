import pytest

from harness import Rejected
from tests.support.live_server import STREAM, problem, say
from tests.support.scripted_runs import scripted

pytestmark = pytest.mark.anyio


def forbid(message, ctx):
    if "BAD" in message.text:
        raise Rejected("Not that.")


async def test_a_rejected_message_is_422_with_the_reason_also_for_a_stream(api, store):
    client = await api(scripted(input_checks=[forbid]))
    for headers in ({}, STREAM):
        refused = await say(client, "BAD", headers=headers)
        assert (problem(refused), "Not that." in refused.text) == ((422, "rejected"), True)
    assert not store.list()


async def test_a_key_still_finds_its_turn_after_a_check_changed_the_message(api, store):
    client = await api(scripted("Hello", input_checks=[lambda each, ctx: each.with_text("Hi")]))
    for _ in range(2):
        answer = await say(client, "SECRET", headers={"Idempotency-Key": "k"})
        assert answer.json()["text"] == "Hello"


async def test_no_client_is_given_a_rejected_answer(api):
    client = await api(scripted(then="BAD", reply_checks=[forbid]))
    answer = (await say(client, "Go")).json()
    assert (answer["text"], answer["problem"]) == ("", "halted")
    assert "BAD" not in (await client.get("/api/sessions/a")).text
