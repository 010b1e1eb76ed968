import json
from contextlib import aclosing

import pytest

from harness import ConfigError, Runner, RunSnapshot
from harness.inspection import wire_body
from harness.middleware import RuntimeMetadata, SlidingWindow
from harness.models import model_named
from tests.support.conversations import read, scripted
from tests.support.servers import Call, ChatServer, dialects
from tests.support.servers.messages import MessagesServer
from tests.support.servers.responses import ResponsesServer

SERVERS = {
    "gpt-4.1": ChatServer,
    "anthropic/claude-sonnet-5-5": MessagesServer,
    "mistral/mistral-small": dialects.MistralServer,
    "responses/gpt-5": ResponsesServer,
}


@pytest.mark.anyio
@pytest.mark.parametrize("name", SERVERS)
async def test_each_stored_request_gives_the_body_that_its_server_got(name, store):
    with SERVERS[name]() as server:
        server.reply(Call("read", {"tokens": 3}))
        model = model_named(name, base_url=server.url, api_key="key", extra={"top_p": 0.5})
        middleware = [SlidingWindow(turns=1), RuntimeMetadata()]
        runner = Runner(model, instructions="Be brief.", tools=[read], middleware=middleware)
        async with aclosing(model), store.open("s") as session:
            for text in ("One", "Twö", "Three"):
                await runner.run_turn(session.snapshot, text, checkpoint=session.checkpoint)
    snapshot = type(store)(store.dir).load("s")
    assert [json.loads(wire_body(snapshot, k)) for k in range(4)] == server.requests
    assert b"Text of that size." in wire_body(snapshot)


def test_a_model_of_the_applications_own_has_no_known_body():
    with pytest.raises(ConfigError, match="body is not known"):
        wire_body(scripted().run_turn_sync(RunSnapshot(), "Hi"))
