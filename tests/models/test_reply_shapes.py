"""Replies in shapes that real servers send: think tags, missing endings and empty chunks."""

import itertools
import random

import pytest

from harness import ModelError, Runner, RunSnapshot, Usage
from harness.models import model_named
from harness.models.http import event_stream
from tests.support.servers import Call, Fail, Raw, Say
from tests.support.servers.chat_completions import ChatServer, chunk
from tests.support.servers.messages import MessagesServer
from tests.support.servers.responses import ResponsesServer

APIS = {"compatible": ChatServer, "responses": ResponsesServer, "anthropic": MessagesServer}
USAGE = {"choices": [], "usage": {"prompt_tokens": 7, "completion_tokens": 2}}


def turn(api, *replies, events=None, retries=0, **options):
    with APIS[api]() as server:
        server.reply(*replies)
        model = model_named(f"{api}/m", base_url=server.url, api_key="key", **options)
        listener = None if events is None else events.append
        runner = Runner(model, max_retries=retries)
        return runner.run_turn_sync(RunSnapshot(), "Hi", on_event=listener)


def heard(events, kind):
    return "".join(each.text for each in events if each.type == kind)


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(
    ("written", "reasoning", "text"),
    [
        ("\n<think>\nIs 4 < 5?\n</think>\n\nYes.", "Is 4 < 5?", "Yes."),
        ("<think>\n\n</think>\n\nYes.", "", "Yes."),
        ("Use <think>a</think> tags.", "", "Use <think>a</think> tags."),
        ("<think> is the tag to use.", "", "<think> is the tag to use."),
        (" <thi", "", " <thi"),
    ],
)
def test_only_a_leading_think_block_is_reasoning(api, written, reasoning, text):
    answer = turn(api, written, events=(events := [])).transcript[-1]
    assert (answer.reasoning, answer.text, heard(events, "text_delta")) == (reasoning, text, text)


def test_a_think_block_is_found_wherever_the_chunks_split_it(server, make_runner):
    written, runner = " <think>a </b <</think>\n<think>b</think>", make_runner()
    for seed in range(20):
        cuts = [0, *sorted(random.Random(seed).sample(range(1, len(written)), 2 * seed)), None]
        pieces = [chunk(content=written[a:b]) for a, b in itertools.pairwise(cuts)]
        server.reply(Raw([*pieces, chunk("stop")]))
        events = []
        assert runner.run_turn_sync(RunSnapshot(), "Hi", on_event=events.append).text == (
            "<think>b</think>"
        )
        assert heard(events, "reasoning_delta") == "a </b <"


@pytest.mark.parametrize(
    "reply", [Say("<think>Well", finish="length"), Say("<think>Well", [Call("ls")])]
)
def test_an_open_think_block_before_the_limit_or_a_call_is_reasoning(reply):
    first = turn("compatible", reply).transcript[1]
    assert (first.reasoning, first.text) == ("Well", "")


@pytest.mark.parametrize(("limit", "stop_reason"), [(None, "answer"), (2, "length")])
def test_usage_and_the_end_mark_stand_in_for_a_finish_reason(limit, stop_reason):
    snapshot = turn("compatible", Raw([chunk(content="Four"), USAGE]), max_output_tokens=limit)
    assert (snapshot.text, snapshot.turns[0].stop_reason) == ("Four", stop_reason)


HALF_A_CALL = chunk(tool_calls=[{"id": "a", "function": {"name": "ls", "arguments": '{"p'}}])


@pytest.mark.parametrize(
    "reply", [Raw([chunk(content="Fo"), USAGE], done=False), Raw([HALF_A_CALL, USAGE])]
)
def test_usage_does_not_make_a_broken_reply_whole(reply):
    with pytest.raises(ModelError, match="ended early"):
        turn("compatible", reply)


def test_a_whole_message_beside_an_empty_delta_is_the_answer():
    choice = {"message": {"content": "Four"}, "delta": {"role": "assistant", "content": ""}}
    reply = Fail(200, {"choices": [choice | {"finish_reason": "stop"}]})
    assert turn("compatible", reply).text == "Four"


def test_mistrals_count_of_cached_tokens_is_read():
    reply = Say("Four", usage={"num_cached_tokens": 1})
    assert turn("compatible", reply).usage.cached_tokens == 1


def test_responses_reasoning_under_content_is_read():
    thought = {"type": "reasoning", "summary": [], "content": [{"text": "Hm"}]}
    said = {"type": "message", "content": [{"type": "output_text", "text": "Four"}]}
    reply = Fail(200, {"object": "response", "status": "completed", "output": [thought, said]})
    answer = turn("responses", reply).transcript[-1]
    assert (answer.reasoning, answer.text) == ("Hm", "Four")


def test_a_last_output_count_of_zero_replaces_the_first_but_an_input_count_does_not():
    first, last = {"input_tokens": 9, "output_tokens": 4}, {"input_tokens": 0, "output_tokens": 0}
    start = {"type": "message_start", "message": {"usage": first}}
    end = {"type": "message_delta", "delta": {"stop_reason": "refusal"}, "usage": last}
    assert turn("anthropic", Raw([start, end])).requests[0].usage == Usage(9, 0)


BLOCK = {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}


@pytest.mark.parametrize(
    ("api", "first", "beat"),
    [
        ("compatible", {}, chunk(role="assistant", content="")),
        ("compatible", {}, {"choices": []}),
        ("compatible", HALF_A_CALL, chunk(tool_calls=[{"id": "a", "function": {"arguments": ""}}])),
        ("responses", {}, {"type": "response.output_text.delta", "delta": ""}),
        ("responses", {}, {"type": "response.in_progress", "response": {}}),
        ("anthropic", BLOCK, {"type": "content_block_delta", "index": 0, "delta": {"text": ""}}),
    ],
)
def test_empty_chunks_do_not_hold_a_request_open(api, first, beat):
    with pytest.raises(ModelError, match="timed out"):
        turn(api, Raw(itertools.chain([first], itertools.repeat(beat))), timeout=0.1)


def test_an_endless_reply_is_not_asked_for_again(monkeypatch):
    monkeypatch.setattr(event_stream, "MAX_BODY_BYTES", 10_000)
    with pytest.raises(ModelError, match=r"went on past.*max_output_tokens") as caught:
        turn("compatible", Raw(itertools.repeat(chunk(content="again "))), retries=2)
    assert len(caught.value.snapshot.requests) == 1


@pytest.mark.parametrize(
    ("written", "reasoning", "text"),
    [
        ("Is it J?\nYes.\n</think>\n\nJ.", "Is it J?\nYes.", "J."),
        ("I should be brief.</think>391", "I should be brief.", "391"),
        ("End it with </think> there.", "", None),
        ("End it so:\n```\n</think>\n```", "", None),
        ("Write <think>\nand then.\n</think>\nSee?", "", None),
        ("The closing tag is\n</think>", "", None),
    ],
)
def test_a_think_block_that_the_chat_template_opened_is_reasoning(written, reasoning, text):
    answer = turn("compatible", written).transcript[-1]
    assert (answer.reasoning, answer.text) == (reasoning, text or written)


def test_perplexitys_cost_is_read():
    reply = Say("Four", usage={"cost": {"request_cost": 0.005, "total_cost": 0.00501}})
    assert turn("compatible", reply).usage.cost == 0.00501


def test_a_whole_reply_inside_the_first_event_is_read():
    call = {"type": "tool_use", "id": "a", "name": "ls", "input": {"path": "."}}
    start = {"type": "message_start", "message": {"content": [call], "stop_reason": "tool_use"}}
    (made,) = turn("anthropic", Raw([start]), "Done").transcript[1].tool_calls
    assert (made.name, made.args) == ("ls", {"path": "."})


def test_a_reply_that_starts_again_midway_is_not_joined_to_its_first_try():
    start, end = {"type": "message_start", "message": {}}, {"stop_reason": "end_turn"}
    text = BLOCK | {"content_block": {"type": "text", "text": "Fo"}}
    spliced = Raw([start, text, start, text, {"type": "message_delta", "delta": end}])
    with pytest.raises(ModelError, match="started again"):
        turn("anthropic", spliced)
