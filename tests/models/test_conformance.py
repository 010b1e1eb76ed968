"""What every model does, whatever its protocol. A new one joins with a line in `MODELS`."""

import asyncio
import threading
from contextlib import aclosing
from functools import partial

import pytest

from harness import ContextOverflowError, File, Message, ModelError, Runner, RunSnapshot
from harness.core.events import ReasoningDelta, Retrying, TextDelta, ToolCallDelta
from harness.core.messages import Image
from harness.models import model_named
from harness.sessions import from_openai
from tests.support.pdfs import pdf
from tests.support.servers import Call, ChatServer, Fail, Raw, Say, dialects
from tests.support.servers.messages import MessagesServer
from tests.support.servers.responses import ResponsesServer

pytestmark = pytest.mark.anyio

# The factory takes `base_url`, `api_key` and the model options.
MODELS = {
    "openai": (partial(model_named, "gpt-4.1"), ChatServer),
    "anthropic": (partial(model_named, "anthropic/claude-sonnet-5-5"), MessagesServer),
    "compatible": (partial(model_named, "some-model"), dialects.TemplateServer),
    "deepseek": (partial(model_named, "deepseek/deepseek-reasoner"), dialects.DeepSeekServer),
    "gemini": (partial(model_named, "gemini/gemini-3-flash"), dialects.GeminiServer),
    "mistral": (partial(model_named, "mistral/mistral-small"), dialects.MistralServer),
    "responses": (partial(model_named, "responses/gpt-5"), ResponsesServer),
    "litellm": (partial(model_named, "litellm/openai/some-model"), dialects.TemplateServer),
}
KEY = "the-right-key"
NOW = {"Retry-After": "0"}


class Rig:
    """A model, its server, and a tool that notes its runs."""

    def __init__(self, factory, server):
        self.factory, self.server = factory, server
        self.ran, self.events, self.result = [], [], "done"

    async def turn(self, messages="Hi", snapshot=None, *, retries=2, on_event=None, **options):
        def note(text: str = ""):
            """Take a note."""
            self.ran.append(text)
            return self.result

        model = self.factory(**{"base_url": self.server.url, "api_key": KEY} | options)
        async with aclosing(model), Runner(model, tools=[note], max_retries=retries) as runner:
            hear = on_event or self.events.append
            return await runner.run_turn(snapshot or RunSnapshot(), messages, on_event=hear)

    def heard(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def cut_short(self, say, **how):
        """The events of an answer, up to its first fragment of text or else its calls."""
        say = Say(say.text, say.calls, hold=threading.Event())
        events = list(self.server.stream(say, {"model": "m", "messages": []}))
        return Raw(events[: events.index(say.hold)], done=False, **how)


@pytest.fixture(params=MODELS)
def rig(request):
    factory, server_class = MODELS[request.param]
    with server_class(api_key=KEY) as server:
        yield Rig(factory, server)
    assert not server.refusals


def results(snapshot):
    return [message for message in snapshot.transcript if message.role == "tool"]


async def test_text_and_reasoning_stream_and_usage_is_the_providers(rig):
    rig.server.reply(Say("Grüße 🙂 there", reasoning="Let me think"))
    snapshot = await rig.turn()
    assert snapshot.text == "".join(e.text for e in rig.heard(TextDelta)) == "Grüße 🙂 there"
    assert "".join(e.text for e in rig.heard(ReasoningDelta)) == "Let me think"
    assert snapshot.transcript[-1].reasoning == "Let me think"
    assert snapshot.usage.input_tokens == rig.server.prompt_tokens(rig.server.requests[0])
    assert not snapshot.usage.estimated


async def test_missing_usage_is_estimated_and_marked(rig):
    rig.server.usage = False
    usage = (await rig.turn()).usage
    assert usage.estimated
    assert usage.input_tokens > 0


async def test_calls_run_and_their_results_go_back_on_the_same_connection(rig):
    rig.result = "the result"
    rig.server.reply([Call("note", {"text": "a"}), Call("note", "")], "Done")
    assert (await rig.turn()).text == "Done"
    assert sorted(rig.ran) == ["", "a"]
    assert rig.server.bodies[1].count(b"the result") == 2
    assert rig.server.connections == 1


async def test_each_calls_arguments_stream_in_pieces_under_its_name_and_place(rig):
    calls = [Call("note", {"text": "Grüße 🙂 " * 9}), Call("note", {}), Call("note", {"text": "b"})]
    rig.server.reply(Say("First", calls), "Done")
    reply = (await rig.turn()).transcript[1]
    pieces = [[e for e in rig.heard(ToolCallDelta) if e.index == n] for n in range(3)]
    joined = ["".join(each.arguments for each in call) or "{}" for call in pieces]
    assert joined == [call.arguments for call in reply.tool_calls]
    assert {(e.name, e.position) for e in rig.heard(ToolCallDelta)} == {("note", 1)}
    assert len(pieces[0]) > 2
    assert pieces[1]


@pytest.mark.parametrize("id", ["", "note:0", "x" * 90])
async def test_odd_and_repeated_call_ids_become_unique_and_valid(rig, id):
    rig.server.reply([Call("note", id=id)] * 2, Call("note", id=id), "Done")
    assert len({each.tool_call_id for each in results(await rig.turn())}) == len(rig.ran) == 3


async def test_bad_arguments_and_names_are_stored_raw_and_replayed_valid(rig):
    rig.server.reply([Call("note", '{"text": x}'), Call("fs.read file")], "Sorry")
    snapshot = await rig.turn()
    assert snapshot.transcript[1].tool_calls[0].arguments == '{"text": x}'
    assert [each.outcome for each in results(snapshot)] == ["error", "error"]
    assert (snapshot.text, rig.ran) == ("Sorry", [])


async def test_call_cut_off_by_the_output_limit_is_not_run(rig):
    rig.server.reply(Say(calls=[Call("note", '{"text":"ab')], finish="length"), "Sorry")
    assert "cut off" in results(await rig.turn())[0].text
    assert not rig.ran


@pytest.mark.parametrize("drop", [False, True])
async def test_stream_that_ends_early_is_transient_and_stores_no_answer(rig, drop):
    rig.server.reply(rig.cut_short(Say("Half an answer"), drop=drop))
    with pytest.raises(ModelError) as caught:
        await rig.turn(retries=0)
    assert caught.value.transient
    assert rig.heard(TextDelta)
    assert [message.role for message in caught.value.snapshot.transcript] == ["user"]


async def test_stalled_stream_times_out(rig):
    rig.server.reply(Say("One two", hold=threading.Event()))
    with pytest.raises(ModelError, match="timed out") as caught:
        await rig.turn(retries=0, timeout=0.1)
    assert caught.value.transient


async def test_session_goes_on_after_an_empty_reply_and_an_empty_result(rig):
    rig.result = ""
    rig.server.reply(Call("note"), Say(""), Say(" \n"), "Here")
    snapshot = await rig.turn("Again", await rig.turn())
    assert (await rig.turn("And again", snapshot)).text == "Here"


async def test_session_goes_on_after_a_cancel_before_the_first_token(rig):
    rig.server.reply(Say(hold=threading.Event()), "Here")
    saved = []
    async with Runner(rig.factory(base_url=rig.server.url, api_key=KEY)) as runner:
        turn = asyncio.create_task(runner.run_turn(RunSnapshot(), "Hi", checkpoint=saved.append))
        await asyncio.to_thread(rig.server.wait_for, 1)
        turn.cancel()
        await asyncio.wait([turn])
    assert (await rig.turn("Again", saved[-1])).text == "Here"


async def test_instructions_anywhere_reach_the_model(rig):
    first = [Message.system("Rule 1"), Message.developer("Rule 2"), Message.user("Hi")]
    await rig.turn([Message.system("Rule 3"), Message.user("More")], await rig.turn(first))
    assert all(b"Rule %d" % n in rig.server.bodies[-1] for n in (1, 2, 3))


async def test_half_an_emoji_and_a_nul_in_a_result_make_a_valid_request(rig):
    rig.result = "half \ud83d and \x00"
    rig.server.reply(Call("note"), "Fine")
    assert (await rig.turn()).text == "Fine"


async def test_images_of_results_reach_a_model_that_reads_them(rig):
    rig.result = Image.from_bytes(b"picture")
    rig.server.reply([Call("note")] * 2, Call("note"), "Seen")
    assert (await rig.turn()).text == "Seen"
    text_only = isinstance(rig.server, dialects.DeepSeekServer)
    assert rig.server.bodies[-1].count(b"Images left out" if text_only else b"cGljdHVyZQ==") == 3


async def test_pdfs_of_the_user_and_of_tools_reach_a_model_that_reads_them(rig):
    rig.result = report = File.from_bytes(pdf(), "report")
    rig.server.reply([Call("note")] * 2, "Seen")
    done = await rig.turn(Message.user("", files=[report, File.from_bytes(b"Words", "a.txt")]))
    text_only = isinstance(rig.server, dialects.DeepSeekServer)
    assert done.answer_problem() == ("file_left_out" if text_only else None)
    assert rig.server.bodies[-1].count(report.data.encode()) == (0 if text_only else 3)
    assert b"Words" in rig.server.bodies[-1]


@pytest.mark.parametrize(
    "words",
    [
        "Unsupported chat content part type: 'file'. Supported types: text, image_url.",
        "Unknown part type: file",
        "A maximum of 100 PDF pages may be provided.",
    ],
)
async def test_a_pdf_that_the_server_refuses_is_left_out_and_reported(rig, words):
    if not isinstance(rig.server, dialects.DeepSeekServer):  # It is never sent one.
        rig.server.reply(Fail(400, words))
    rig.server.reply("I can't see it")
    done = await rig.turn(Message.user("Read", files=[File.from_bytes(pdf(), "a.pdf")]))
    assert (done.text, done.answer_problem()) == ("I can't see it", "file_left_out")


@pytest.mark.parametrize("words", ["Bad name: read_file", "Invalid schema: 'file' has no type"])
async def test_a_refusal_of_something_else_does_not_cost_the_session_its_pdf(rig, words):
    rig.server.reply(Fail(400, words))
    with pytest.raises(ModelError, match=words):
        await rig.turn(Message.user("Read", files=[File.from_bytes(pdf(), "a.pdf")]))


async def test_history_from_another_provider_is_accepted(rig):
    call = {"id": "functions.note:0", "function": {"name": "note", "arguments": "{}"}}
    history = [
        {"role": "user", "content": "Hi", "name": "Dr. Who"},
        {"role": "assistant", "tool_calls": [call], "reasoning_content": "private"},
        {"role": "tool", "tool_call_id": call["id"], "content": "ok"},
    ]
    assert (await rig.turn("Go on", from_openai(history))).text == "You said: Go on"
    assert b"private" not in rig.server.bodies[0]


async def test_busy_server_is_retried_when_it_says(rig):
    rig.server.reply(*(Fail(status, "Busy", NOW) for status in (429, 500, 529)), "Here")
    assert (await rig.turn(retries=3)).text == "Here"
    assert [event.delay for event in rig.heard(Retrying)] == [0, 0, 0]


async def test_wrong_key_fails_at_once(rig):
    with pytest.raises(ModelError, match="Check the API key"):
        await rig.turn(api_key="another-key")
    assert len(rig.server.requests) == 1


async def test_unknown_model_fails_at_once(rig):
    rig.server.models = []
    with pytest.raises(ModelError, match="Check the model's name"):
        await rig.turn()
    assert len(rig.server.requests) == 1


async def test_overflow_is_recognised_with_its_window(rig):
    rig.server.window = 500
    with pytest.raises(ContextOverflowError) as caught:
        await rig.turn("word " * 1000)
    assert caught.value.window == 500


async def test_listeners_error_is_not_taken_for_the_servers(rig):
    def listen(event):
        if isinstance(event, TextDelta):
            raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        await rig.turn(on_event=listen)
