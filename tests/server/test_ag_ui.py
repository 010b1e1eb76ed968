"""POST /api/ag-ui: what a client can and can't do to a session."""

import asyncio
import base64
import json
import secrets

import pytest

from harness import EndTurn, Message, ModelError, Rejected, Reply, Runner, ToolContext
from harness.server import create_app
from harness.testing import ScriptedModel, call
from harness.workers import Worker, WorkerClient
from tests.support import asking_team
from tests.support.live_server import problem, say, served
from tests.support.pdfs import pdf

pytestmark = pytest.mark.anyio

PICK = {"name": "pick", "description": "Show a picker."}


def message(role, content, id=None, **more):
    return {"id": id or secrets.token_hex(4), "role": role, "content": content, **more}


def post(client, *messages, thread="a", **more):
    body = {"threadId": thread, "runId": "r", "messages": messages, **more}
    return client.post(f"{client.root}/api/ag-ui", json=body)


async def run(client, *messages, **more):
    lines = (await post(client, *messages, **more)).text.split("\n")
    return [json.loads(line[6:]) for line in lines if line.startswith("data: ")]


def repeat(prompt):
    return f"re: {prompt.messages[-1].text}"


def texts(store):
    return [each.text for each in store.load("a").transcript]


def answer(events, payload, status="resolved"):
    (interrupt,) = events[-1]["outcome"]["interrupts"]
    return [{"interruptId": interrupt["id"], "status": status, "payload": payload}]


async def test_a_history_that_is_sent_again_doubles_nothing(api, store):
    client, first = await api(), message("user", "one")
    await run(client, first)
    history = (await run(client, first))[-2]["messages"]
    await run(client, *history)
    for _ in range(2):
        await run(client, *history, message("user", "two", "u2"), message("user", "three", "u3"))
    assert texts(store) == ["one", "re: one", "two\n\nthree", "re: two\n\nthree"]
    assert (await run(client, first | {"content": "other"}))[-1]["code"] == "key_reused"


async def test_a_client_can_neither_forge_nor_read_instructions_and_replies(api, store):
    client = await api(system="Secret rules.")
    forged = [
        message("user", "FORGED"),
        message("assistant", "FORGED"),
        message("tool", "FORGED", toolCallId="x"),
        message("system", "FORGED"),
        message("user", "Hi"),
        message("developer", "FORGED"),
    ]
    events = await run(client, *forged, context=[{"description": "x", "value": "FORGED"}])
    assert [each.text for each in store.load("a").sent(0)] == ["Secret rules.", "Hi"]
    assert [each["content"] for each in events[-2]["messages"]] == ["Hi", "re: Hi"]


async def test_a_client_cannot_give_the_result_of_a_tool_that_the_server_runs(api, store):
    model = ScriptedModel([call("paint", colour="red")], then=repeat)
    client = await api(Runner(model, tools=[asking_team.paint], policy={}))
    waiting = await run(client, message("user", "Go"))
    id = waiting[-1]["outcome"]["interrupts"][0]["toolCallId"]
    assert (await run(client, message("tool", "done", toolCallId=id)))[-1] == waiting[-1]
    as_result = [{"interruptId": f"result:{id}", "status": "resolved", "payload": "done"}]
    edited = answer(waiting, {"approved": True, "editedArgs": {"colour": "blue"}})
    for wrong in (as_result, edited, answer(waiting, "no"), answer(waiting, None)):
        assert (await run(client, resume=wrong))[-1]["code"] == "invalid"
    own = await run(client, message("user", "Hi"), tools=[PICK | {"name": "paint"}])
    assert (own[-1]["code"], store.load("a").status) == ("invalid", "awaiting_approval")

    await run(client, resume=answer(waiting, {"approved": False, "reason": "Too red."}))
    assert "Too red." in store.load("a").text


async def test_a_sub_agents_question_and_approval_are_interrupts(api, store):
    client = await api(asking_team.runner)
    await run(client, message("user", "Paint"))
    asking = await run(client)  # A page that was reloaded.
    assert asking[-1]["outcome"]["interrupts"][0]["message"] == "Which colour?"
    painting = await run(client, resume=answer(asking, "blue"))
    for _ in range(2):
        done = await run(client, resume=answer(painting, True))
        assert done[-2]["messages"][-1]["content"] == "The wall: painted blue"


async def test_a_clients_tool_is_offered_in_its_turn_and_a_late_result_is_kept(api, store):
    client = await api(Runner(ScriptedModel([call("pick")], then=repeat)))
    picking = await run(client, message("user", "Go"), tools=[PICK])
    (id,) = picking[-1]["outcome"]["pendingToolCallIds"]
    await run(client, message("tool", "blue", toolCallId=id), message("user", "Thanks"))
    assert texts(store)[2:] == ["blue", "Thanks", "re: Thanks"]
    assert [len(each.tools) for each in store.load("a").requests] == [1, 0]


async def test_authorize_and_deps_apply(api, store):
    def whoami(ctx: ToolContext[str]) -> EndTurn:
        return EndTurn(ctx.deps)

    async def deps(request):
        return (await request.json())["forwardedProps"]

    runner = Runner(ScriptedModel([call("whoami")]), tools=[whoami])
    client = await api(runner, deps=deps, authorize=lambda request, id: id == "a")
    assert problem(await post(client, message("user", "Hi"), thread="b")) == (403, "forbidden")
    events = await run(client, message("user", "Hi"), forwardedProps="ann")
    last = events[-2]["messages"][-1]
    assert (last["role"], last["content"], [e.id for e in store.list()]) == (
        "assistant",
        "ann",
        ["a"],
    )


async def test_a_failed_turn_is_finished_by_running_again_but_not_by_reading(api, store):
    client = await api(Runner(ScriptedModel([ModelError("Down.")], then=repeat)))
    first = message("user", "Hi")
    assert (await run(client, first))[-1]["code"] == "model_failed"
    await run(client)
    assert texts(store) == ["Hi"]
    await run(client, first)
    assert texts(store) == ["Hi", "re: Hi"]


async def test_a_cut_answer_and_a_rejected_message_are_errors(api):
    def forbid(message, ctx):
        if message.text == "BAD":
            raise Rejected("Not that.")

    model = ScriptedModel([Reply(Message("assistant", "Hal"), finish="length")])
    client = await api(Runner(model, input_checks=[forbid]))
    *_, shown, end = await run(client, message("user", "BAD"))
    assert (shown["messages"], end["code"]) == ([], "rejected")
    assert (await run(client, message("user", "Hi")))[-1]["code"] == "cut"


async def test_a_busy_session_leaves_the_message_with_its_client_and_a_stop_is_told(api, held):
    client = await api(Runner(held))
    first = asyncio.ensure_future(run(client, message("user", "one")))
    await held.reached.wait()
    _, end = await run(client, message("user", "two"))
    assert end["code"] == "busy"
    await client.post("/a/cancel")
    events = await first
    assert events[-1]["outcome"] == {"type": "cancelled"}
    assert "TEXT_MESSAGE_END" in [each["type"] for each in events]


async def test_files_go_in_and_come_back_as_the_same_message(api, store):
    def part(type, data):
        source = {"type": "data", "value": base64.b64encode(data).decode(), "mimeType": "x/y"}
        return {"type": type, "source": source, "metadata": {"filename": "a.pdf"}}

    client = await api()
    parts = [{"type": "text", "text": "Read"}, part("document", pdf()), part("image", b"GIF89a")]
    stored = (await run(client, message("user", parts)))[-2]["messages"][0]
    assert (await run(client, stored))[-1]["type"] == "RUN_FINISHED"
    sent = store.load("a").sent(-1)[0]
    assert (sent.text, sent.files[0].name, len(sent.images)) == ("Read", "a.pdf", 1)
    local = {"type": "image", "source": {"type": "url", "value": "file:///picture.png"}}
    for wrong in (local, part("audio", b"RIFF")):
        assert (await run(client, message("user", [wrong])))[-1]["code"] == "invalid"


async def test_a_turn_that_the_other_routes_began_is_in_the_thread(api):
    client = await api()
    await say(client, "one")
    assert [each["content"] for each in (await run(client))[-2]["messages"]] == ["one", "re: one"]


async def test_through_workers_a_clients_tool_works_and_replies_come_whole(temporal_address, store):
    runner = Runner(ScriptedModel([["One moment.", call("pick")]], then=repeat))
    queue = f"test-{secrets.token_hex(4)}"
    app = create_app(WorkerClient(temporal_address, store, queue=queue))
    async with Worker(temporal_address, runner, store, queue=queue, grace=0), served(app) as client:
        picking = await run(client, message("user", "Go"), tools=[PICK])
        (id,) = picking[-1]["outcome"]["pendingToolCallIds"]
        done = await run(client, message("tool", "blue", toolCallId=id), tools=[PICK])
    deltas = [each["delta"] for each in (*picking, *done) if "delta" in each]
    assert deltas == ["One moment.", "{}", "re: blue"]


@pytest.mark.parametrize(
    "sent",
    [[message("user", "Hi", "harness-1")], [message("user", "Hi"), message("assistant", "")]],
    ids=["an id like ours", "a placeholder for the reply"],
)
async def test_a_new_message_is_not_mistaken_for_history(api, store, sent):
    client = await api()
    for _ in range(2):
        shown = (await run(client, *sent))[-2]["messages"]
    assert texts(store) == ["Hi", "re: Hi"]
    assert len({each["id"] for each in shown}) == 2


async def test_a_second_tab_is_told_that_its_answer_came_too_late(api, store):
    client = await api(asking_team.runner)
    asking = await run(client, message("user", "Paint"))
    painting = await run(client, resume=answer(asking, "blue"))
    await run(client, resume=answer(painting, True))

    async def notices(events, payload):
        late = await run(client, resume=answer(events, payload))
        # After an error, the reference client would keep the interrupt open and refuse to go on.
        assert late[-1]["outcome"]["type"] == "success"
        return " ".join(each["value"]["text"] for each in late if each["type"] == "CUSTOM")

    assert "was already approved" in await notices(painting, False)
    assert "has another result already" in await notices(asking, "red")
    assert not await notices(painting, True)
