"""Streams as servers other than OpenAI's write them."""

import json
import random
import threading
from contextlib import suppress

import pytest

from harness import ContextOverflowError, Message, ModelError
from harness.core.events import TextDelta
from harness.core.model import Prompt
from harness.core.requests import ToolSpec
from harness.core.usage import Usage
from harness.models import model_named
from harness.models.chat.stream import ChatAssembly
from harness.models.errors import InStreamError, UnreadableReplyError
from harness.models.http.event_stream import EventReader
from tests.support.servers import Fail, Raw
from tests.support.servers.chat_completions import chunk
from tests.support.servers.loopback import event

pytestmark = pytest.mark.anyio

NAMES = ("ls", "pwd", "get_weather")
A, B = '{"p":"a"}', '{"p":"b"}'


def piece(index=None, id=None, name=None, arguments=None):
    function = {"name": name, "arguments": arguments}
    return chunk(tool_calls=[{"index": index, "id": id, "function": function}])


HI, STOP = chunk(content="Hi"), chunk("stop")


@pytest.fixture
def deltas():
    return []


@pytest.fixture
def ask(server, deltas):
    async def hear(event):
        if isinstance(event, TextDelta):
            deltas.append(event.text)

    async def ask(reply, **options):
        server.reply(Raw(reply) if isinstance(reply, list) else reply)
        model = model_named("m", base_url=server.url, **options)
        tools = tuple(ToolSpec(name, "", {}) for name in NAMES)
        try:
            return await model.reply(Prompt([Message.user("Hi")], tools, model.settings), hear)
        finally:
            await model.aclose()

    return ask


TWO, ONE, WEATHER = [("ls", A), ("ls", B)], [("ls", A)], [("get_weather", A)]
START, END = A[:5], A[5:]
CALLS = {
    "same index": ([(0, "a", "ls", A), (0, "b", "ls", B)], TWO),
    "no index": ([(None, "a", "ls", START), (None, None, None, END), (None, "b", "ls", B)], TWO),
    "no index or id": ([(None, "", "ls", A), (None, "", "ls", B)], TWO),
    "same id": ([(0, "a", "ls", A), (1, "a", "ls", B)], TWO),
    "same id and index": ([(0, "a", "ls", A), (0, "a", "ls", B)], TWO),
    "interleaved": ([(0, "a", "ls", START), (1, "b", "ls", B), (0, None, None, END)], TWO),
    "interleaved by id": ([(0, "a", "ls", START), (0, "b", "ls", B), (0, "a", None, END)], TWO),
    "bare names": ([(0, "", "ls"), (0, "", "pwd")], [("ls", "{}"), ("pwd", "{}")]),
    "name repeated": ([(0, "a", "ls", START), (0, "a", "ls", END), (0, "a", "ls", "")], ONE),
    "name split": ([(0, "a", "get_"), (0, None, "weather", A)], WEATHER),
    "name growing": ([(0, "a", "get_"), (0, "a", "get_weather", A)], WEATHER),
    "name last": ([(0, "a", None, START), (0, None, "ls", END)], ONE),
    "id late": ([(0, None, "ls", START), (0, "a", None, END)], ONE),
    "id changing": ([(0, "a", "ls", START), (0, "b", None, END)], ONE),
    "id null in words": ([(0, "a", "ls", START), (0, "null", "", END)], ONE),
    "index counting fragments": ([(0, "a", "ls", START), (1, None, None, END)], ONE),
    "call repeated whole": ([(0, "a", "ls", START), (0, "", "", END), (0, "a", "ls", A)], ONE),
    "placeholder arguments": ([(0, "a", "ls", {}), (0, None, None, A)], ONE),
    "empty fragment": ([(0, "a", "ls", A), (1, "", "", "")], ONE),
    "object": ([(0, "a", "ls", {"p": "é"})], [("ls", '{"p": "é"}')]),
    "null": ([(0, "a", "ls", "null")], [("ls", "{}")]),
}


@pytest.mark.parametrize(("fragments", "expected"), CALLS.values(), ids=CALLS)
async def test_calls_are_told_apart(ask, fragments, expected):
    reply = await ask([*(piece(*each) for each in fragments), STOP])
    assert [(call.name, call.arguments) for call in reply.message.tool_calls] == expected


async def test_every_unfinished_call_is_cut_off_at_the_limit(ask):
    calls = [piece(0, "a", "ls", A), piece(1, "b", "ls", ""), piece(2, "c", "ls", START)]
    reply = await ask([*calls, chunk("length"), STOP])
    assert [call.cut_off for call in reply.message.tool_calls] == [False, True, True]


WHOLE = {"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}]}
NULLS = {"choices": [None, {"delta": None}], "usage": None, "error": None}
SAYS_HI = {
    "no choices": [{"choices": []}, {}, HI, {"choices": None}, STOP],
    "nulls": [NULLS, chunk(content=None, tool_calls=None, refusal=None), HI, STOP],
    "not objects": ["null", "42", "[]", '"ping"', HI, STOP],
    "keep-alives": [b": wait\n\n", b"event: ping\n\n", b"data:\n\n", "ping", HI, STOP],
    "parts": [chunk(content=[{"type": "text", "text": "H"}, "i"]), STOP],
    "refusal": [chunk(refusal="Hi"), STOP],
    "second choice": [{"choices": [{"index": 1, "delta": {"content": "No"}}]}, HI, STOP],
    "BOM and CRLF": [b"\xef\xbb\xbf" + event(HI).replace(b"\n", b"\r\n"), STOP],
    "event of two lines": [event(HI).replace(b"[", b"\ndata: ["), STOP],
    "unterminated": Raw([HI, event(STOP).strip()], done=False),
    "dropped before the usage": Raw([HI, STOP], drop=True),
    "left open after the end": Raw([HI, STOP, "[DONE]", threading.Event()]),
    "message repeated at the end": [HI, WHOLE],
    "not streamed": Fail(200, json.dumps(WHOLE, indent=2).encode()),
    "not streamed, labelled as events": Raw([json.dumps(WHOLE).encode()], done=False),
}


@pytest.mark.parametrize("stream", SAYS_HI.values(), ids=SAYS_HI)
async def test_answer_is_read(ask, deltas, stream):
    assert (await ask(stream)).message.text == "".join(deltas) == "Hi"


@pytest.mark.parametrize(
    "delta", [{"refusal": "No"}, {"content": [{"type": "refusal", "refusal": "No"}]}]
)
async def test_refusal_finishes_as_filtered(ask, delta):
    reply = await ask([chunk(**delta), STOP])
    assert (reply.message.text, reply.finish) == ("No", "content_filter")


async def test_refusal_that_breaks_off_is_no_reply(ask):
    with pytest.raises(ModelError):
        await ask(Raw([chunk(refusal="No")], done=False))


async def test_emoji_split_between_chunks_is_heard_whole(ask, deltas):
    reply = await ask([chunk(content="a\ud83d"), chunk(content="\ude42"), STOP])
    assert (reply.message.text, deltas) == ("a🙂", ["a", "🙂"])


async def test_thinking_parts_are_reasoning(ask):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm"}]}
    message = (await ask([chunk(content=[thinking]), HI, STOP])).message
    assert (message.reasoning, message.text) == ("Hm", "Hi")


FAILS = {
    "error": ([HI, {"error": {"message": "Busy", "code": 503}}], "503: Busy", True),
    "bad request": ([HI, {"error": {"message": "No", "type": "invalid_request"}}], "400", False),
    "flat error": ([HI, {"object": "error", "message": "No", "code": 400}], "400: No", False),
    "error event": ([HI, b"event: error\ndata: Broken\n\n"], "Broken", True),
    "error in a choice": ([{"choices": [{"error": {"code": 402}}]}], "402", False),
    "error in a list": ([HI, '[{"error": {"code": 429}}]'], "429", True),
    "error as the body": (Fail(200, {"error": {"code": 401}}), "401", False),
    "finish reason": ([HI, chunk("error"), STOP], "reason 'error'", True),
    "no finish reason": ([piece(0, "a", "ls", A)], "ended early", True),
    "damaged chunk": ([HI, '{"choices": [{"del', STOP], "not valid JSON", True),
    "page": (Fail(200, b"<html>Sign in</html>"), "Sign in.*base URL", True),
}


@pytest.mark.parametrize(("stream", "words", "transient"), FAILS.values(), ids=FAILS)
async def test_failure_inside_a_200_is_classified(ask, stream, words, transient):
    with pytest.raises(ModelError, match=words) as caught:
        await ask(stream)
    assert caught.value.transient is transient


async def test_overflow_inside_a_200_is_an_overflow(ask):
    with pytest.raises(ContextOverflowError):
        await ask([{"error": {"code": "context_length_exceeded"}}])


async def test_keep_alives_do_not_hold_a_request_open(ask):
    with pytest.raises(ModelError, match="timed out"):
        await ask(Raw(iter(lambda: b": wait\n\n", None)), timeout=0.1)


UPSTREAM = {"cost_details": {"upstream_inference_cost": 2}}


@pytest.mark.parametrize(
    ("reported", "expected"),
    [
        ({"prompt_cache_hit_tokens": 6}, Usage(10, 2, cached_tokens=6)),
        ({"total_tokens": 17}, Usage(10, 7, reasoning_tokens=5)),
        ({"cost": 0.25}, Usage(10, 2, cost=0.25)),
        ({"cost": 0.25, "is_byok": True, **UPSTREAM}, Usage(10, 2, cost=2.25)),
        ({"cost": 2, "is_byok": False, **UPSTREAM}, Usage(10, 2, cost=2)),
        ({"prompt_tokens_details": {"cache_write_tokens": 3}}, Usage(10, 2, cache_write_tokens=3)),
        ({"completion_tokens": "many", "prompt_tokens_details": 1, "cost": {}}, Usage(10)),
    ],
)
async def test_usage_is_read_in_each_providers_terms(ask, reported, expected):
    usage = {"prompt_tokens": 10, "completion_tokens": 2} | reported
    assert (await ask([HI, STOP, {"usage": usage}])).usage == expected
    assert (await ask([HI, STOP | {"x_groq": {"usage": usage}}])).usage == expected


async def test_a_chunk_of_text_may_also_bring_the_ending_the_usage_or_an_error(ask):
    usage = {"usage": {"prompt_tokens": 7, "completion_tokens": 2}}
    reply = await ask([HI | usage, chunk("length", content="!")])
    assert (reply.message.text, reply.usage, reply.finish) == ("Hi!", Usage(7, 2), "length")
    with pytest.raises(ModelError, match="Not now"):
        await ask([HI | {"error": "Not now"}, STOP])


def split(text, rng):
    cuts = sorted(rng.sample(range(1, len(text)), min(len(text) - 1, rng.randrange(8))))
    return [text[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]


def assemble(chunks, rng):
    ending = rng.choice([b"\n", b"\r\n", b"\r"])
    lines = (f"data: {json.dumps(each, ensure_ascii=False)}\n\n: wait\n" for each in chunks)
    reader, assembly = EventReader(), ChatAssembly("fuzz", NAMES)
    reads = split("".join(lines).encode().replace(b"\n", ending), rng)
    parsed = [*(each for read in reads for each in reader.feed(read)), *reader.finish()]
    events = [event for each in parsed for event in assembly.add(each)]
    heard = [event.text for event in events if event.type != "tool_call_delta"]
    return assembly.reply().message, "".join(heard)


def random_stream(rng):
    """Text and calls, and their chunks in the manner of some server."""
    text = "".join(rng.choices('a é🙂\n\u2028{}"', k=12))
    calls = [(rng.choice(NAMES), json.dumps({"p": {"q": text[n:]}})) for n in range(3)]
    keyed_by, naming = rng.choice(["index", "id", "order"]), rng.choice(["once", "always", "split"])
    queues = [[chunk(content=each) for each in split(text, rng)]]
    for n, (name, arguments) in enumerate(calls):
        index, id = n if keyed_by == "index" else rng.choice([0, None]), f"call_{n}"
        index = None if keyed_by == "id" else index
        again = id if keyed_by == "id" else None
        first, *rest = split(name, rng) if naming == "split" else [name]
        queue = [piece(index, id, first), *(piece(index, again, each) for each in rest)]
        queue += [
            piece(index, again, name if naming == "always" else None, each)
            for each in split(arguments, rng)
        ]
        queues.append(queue)
    chunks = []
    while queues := [queue for queue in queues if queue]:
        chunks.append((queues[0] if keyed_by == "order" else rng.choice(queues)).pop(0))
    return text, calls, [*chunks, STOP]


def test_any_fragmentation_gives_the_same_reply():
    for seed in range(400):
        text, calls, chunks = random_stream(rng := random.Random(seed))
        message, heard = assemble(chunks, rng)
        assert message.text == heard == text, seed
        found = sorted(message.tool_calls, key=lambda call: call.id)
        assert [(call.name, call.arguments) for call in found] == calls, seed


def damaged(value, rng):
    if rng.random() < 0.04:
        return rng.choice([None, True, -1, 1.5, float("nan"), "", "x", [], [[]], {}, {"a": []}])
    if isinstance(value, dict):
        return {key: damaged(each, rng) for key, each in value.items()}
    return [damaged(each, rng) for each in value] if isinstance(value, list) else value


def test_fields_of_any_type_give_a_storable_reply_or_a_known_failure():
    details = chunk(reasoning="a", reasoning_details=[{"type": "reasoning.text", "text": "a"}])
    usage = {"usage": {"prompt_tokens": 1, "prompt_tokens_details": {}, "cost": 1}}
    replies = 0
    for seed in range(400):
        chunks = [details, details, *random_stream(rng := random.Random(seed))[2], usage]
        with suppress(UnreadableReplyError, InStreamError):
            message, _ = assemble([damaged(each, rng) for each in chunks], rng)
            assert json.dumps(message.to_json(), allow_nan=False, ensure_ascii=False).encode()
            replies += 1
    assert replies > 200
