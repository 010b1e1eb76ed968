"""AG-UI's reference client against the server. It refuses a stream that breaks the protocol."""

import asyncio
import json
import shutil
from contextlib import AsyncExitStack
from pathlib import Path

import pytest

from harness import FileStore, Host, Message, ModelError, Reply, Runner
from harness.events import ReasoningDelta, TextDelta
from harness.server import create_app
from harness.testing import ScriptedModel, call
from tests.support.live_server import served
from tests.support.requirements import need

pytestmark = pytest.mark.anyio

FOLDER = Path(__file__).with_name("ag_ui_client")
PICK = {"name": "pick_colour", "description": "Show a picker.", "parameters": {"type": "object"}}


@pytest.fixture
async def run():
    """`await run(server, **parameters)` is one run of the same agent object."""
    remedy = f"run: npm install --no-package-lock --prefix {FOLDER}"
    need(shutil.which("node") and (FOLDER / "node_modules").is_dir(), remedy)
    pipe = asyncio.subprocess.PIPE
    node = await asyncio.create_subprocess_exec(
        "node", FOLDER / "client.mjs", stdin=pipe, stdout=pipe, limit=10**7
    )

    async def run(server, **parameters):
        node.stdin.write(
            f"{json.dumps({'url': f'{server.root}/api/ag-ui'} | parameters)}\n".encode()
        )
        done = json.loads(await node.stdout.readline())
        assert done["error"] is None
        return done

    yield run
    node.stdin.close()
    await node.wait()


def user(id, text):
    return [{"id": id, "role": "user", "content": text}]


def said(done):
    return [(each["role"], each.get("content", "")) for each in done["messages"]]


def deltas(done):
    return [each["delta"] for each in done["events"] if each["type"] == "TEXT_MESSAGE_CONTENT"]


async def test_a_conversation_streams_uses_a_clients_tool_and_an_approval_across_restarts(
    run, store
):
    painted = []

    def paint(colour: str) -> str:
        painted.append(colour)
        return "painted"

    def decide(prompt):
        last = prompt.messages[-1]
        if last.name == "pick_colour":
            return call("paint", colour=last.text)
        return call("pick_colour") if last.text == "Paint it" else f"You said {last.text}"

    async with AsyncExitStack() as servers:

        async def restart():
            await servers.aclose()
            runner = Runner(ScriptedModel(then=decide), tools=[paint], policy={})
            return await servers.enter_async_context(
                served(create_app(runner, FileStore(store.dir)))
            )

        server = await restart()
        assert deltas(await run(server, add=user("u1", "hello"))) == ["You ", "said ", "hello"]

        picking = await run(server, add=user("u2", "Paint it"), tools=[PICK])
        (id,) = picking["events"][-1]["outcome"]["pendingToolCallIds"]
        assert picking["messages"][-1]["toolCalls"][0]["id"] == id

        result = {"id": "t1", "role": "tool", "toolCallId": id, "content": "blue"}
        (asked,) = (await run(await restart(), add=[result], tools=[PICK]))["interrupts"]
        assert (asked["metadata"]["arguments"], painted) == ({"colour": "blue"}, [])

        yes = {"interruptId": asked["id"], "status": "resolved", "payload": {"approved": True}}
        done = await run(await restart(), resume=[yes], tools=[PICK])

    assert (painted, done["interrupts"]) == (["blue"], [])
    assert said(done) == [(each.role, each.text) for each in store.load("a").transcript]
    assert [text for _, text in said(done)] == [
        *("hello", "You said hello", "Paint it"),
        *("", "blue", "", "painted", "You said painted"),
    ]


async def test_a_client_that_joins_late_has_the_whole_conversation_in_order(run, api, store):
    await Host(Runner(ScriptedModel("re: one")), store).send("a", "one")
    done = await run(await api(), add=user("u2", "two"))
    assert [text for _, text in said(done)] == ["one", "re: one", "two", "re: two"]


async def test_an_answer_that_broke_off_is_taken_back(run, api):
    class Stumbling:
        name, has_stumbled = "stumbling", False

        async def reply(self, prompt, emit):
            await emit(ReasoningDelta("Hm."))
            await emit(TextDelta("Right" if self.has_stumbled else "Wrong"))
            if not self.has_stumbled:
                self.has_stumbled = True
                raise ModelError("Overloaded.", transient=True, retry_after=0)
            return Reply(Message("assistant", "Right"))

    done = await run(await api(Runner(Stumbling())), add=user("u1", "Go"))
    kinds = [each.get("delta", each["type"]) for each in done["events"]]
    assert kinds.index("Wrong") < kinds.index("MESSAGES_SNAPSHOT") < kinds.index("Right")
    assert [text for role, text in said(done) if role == "assistant"] == ["Right"]
