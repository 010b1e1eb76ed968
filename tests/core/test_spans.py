import json
import subprocess
import sys

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from harness import ModelError, Runner
from harness.middleware import AutoCompact
from harness.models import model_named
from harness.testing import call
from tests.support.scripted_runs import EMPTY, echo, scripted
from tests.support.servers import Call, Fail, Say
from tests.support.servers.responses import ResponsesServer


@pytest.fixture
def spans(monkeypatch):
    """Gives the finished spans, or those of one name."""
    exporter, provider = InMemorySpanExporter(), TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    # set_tracer_provider works only once in a process.
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    return lambda name="": [s for s in exporter.get_finished_spans() if s.name.startswith(name)]


def own_span(name):
    return trace.get_tracer("app").start_as_current_span(name)


def blocking() -> str:
    """Work on a thread."""
    with own_span("in blocking"):
        return "secret"


async def awaiting() -> str:
    """Work on the loop."""
    with own_span("in awaiting"):
        return "secret"


def failing(text: str) -> str:
    """Fail."""
    raise ValueError(text)


@pytest.mark.anyio
@pytest.mark.parametrize("way", ["async", "sync", "stream_sync"])
async def test_spans_nest_from_the_callers_down_to_a_tools_own(spans, make_runner, server, way):
    server.reply([Call("blocking"), Call("awaiting")], "Done")
    runner = make_runner(tools=[blocking, awaiting])
    with own_span("app"):
        if way == "async":
            await runner.run_turn(EMPTY, "Go")
        elif way == "sync":
            runner.run_turn_sync(EMPTY, "Go")
        else:
            list(runner.stream_turn_sync(EMPTY, "Go"))
    names = {span.context.span_id: span.name for span in spans()}
    assert sorted((s.name, names[s.parent.span_id]) for s in spans() if s.parent) == [
        ("chat test-model", "invoke_agent"),
        ("chat test-model", "invoke_agent"),
        ("execute_tool awaiting", "invoke_agent"),
        ("execute_tool blocking", "invoke_agent"),
        ("in awaiting", "execute_tool awaiting"),
        ("in blocking", "execute_tool blocking"),
        ("invoke_agent", "app"),
    ]


def test_the_responses_api_is_named_as_openai(spans):
    with ResponsesServer() as server:
        server.reply("Hi")
        with Runner(model_named("responses/gpt-5", base_url=server.url)) as runner:
            runner.run_turn_sync(EMPTY, "Go")
    assert spans("chat")[0].attributes["gen_ai.provider.name"] == "openai"


def test_a_retried_request_is_one_span_with_its_usage(spans, make_runner, server):
    usage = {"prompt_tokens": 90, "prompt_tokens_details": {"cached_tokens": 60}, "cost": 0.5}
    server.reply(Fail(429, "Wait", {"retry-after": "0"}), Say("Hi", usage=usage))
    make_runner("gpt-4.1").run_turn_sync(EMPTY, "Go")
    [span] = spans("chat")
    assert span.kind == trace.SpanKind.CLIENT and span.status.is_ok
    assert dict(span.attributes).items() >= {
        ("gen_ai.operation.name", "chat"),
        ("gen_ai.provider.name", "openai"),
        ("gen_ai.request.model", "gpt-4.1"),
        ("gen_ai.response.finish_reasons", ("stop",)),
        ("gen_ai.usage.input_tokens", 90),
        ("gen_ai.usage.cache_read.input_tokens", 60),
        ("server.address", "127.0.0.1"),
        ("harness.cost", 0.5),
    }
    assert spans("invoke_agent")[0].attributes["harness.turn.end"] == "answer"


def test_errors_are_recorded_and_no_text_is(spans, make_runner, server):
    calls = [Call("failing", {"text": "secret"}), Call("blocking")]
    server.reply(Say("secret", calls), Fail(400, "Bad input: secret"))
    with pytest.raises(ModelError, match="secret"):
        make_runner(tools=[failing, blocking]).run_turn_sync(EMPTY, "secret")
    assert {s.name: s.attributes["error.type"] for s in spans() if not s.status.is_ok} == {
        "execute_tool failing": "tool_error",
        "chat test-model": "ModelError",
        "invoke_agent": "ModelError",
    }
    assert not any("secret" in span.to_json() for span in spans())


def test_text_is_recorded_when_asked_for(spans):
    runner = scripted(call("echo", text="a"), "Done", tools=[echo], trace_content=True)
    runner.run_turn_sync(EMPTY, "Go")
    request, tool = spans("chat")[-1].attributes, spans("execute_tool")[0].attributes
    id = tool["gen_ai.tool.call.id"]
    asked = {"type": "tool_call", "id": id, "name": "echo", "arguments": {"text": "a"}}
    assert json.loads(request["gen_ai.input.messages"]) == [
        {"role": "user", "parts": [{"type": "text", "content": "Go"}]},
        {"role": "assistant", "parts": [asked]},
        {"role": "tool", "parts": [{"type": "tool_call_response", "id": id, "response": "a"}]},
    ]
    assert json.loads(request["gen_ai.output.messages"])[0]["parts"][0]["content"] == "Done"
    assert json.loads(tool["gen_ai.tool.call.arguments"]) == {"text": "a"}
    assert tool["gen_ai.tool.call.result"] == "a"


def test_a_runner_inside_a_tool_keeps_its_own_setting(spans):
    def delegate() -> None:
        """Ask another Runner."""
        scripted("secret").run_turn_sync(EMPTY, "secret")

    runner = scripted(call("delegate"), "Done", tools=[delegate], trace_content=True)
    runner.run_turn_sync(EMPTY, "Go")
    assert spans("invoke_agent")[0].parent.span_id == spans("execute_tool")[0].context.span_id
    assert not any("secret" in span.to_json() for span in spans())


def test_a_summary_is_a_request_inside_the_compaction(spans):
    runner = scripted(then="Short.", middleware=[AutoCompact(4000, keep_recent=1)])
    runner.compact_sync(runner.run_turn_sync(runner.run_turn_sync(EMPTY, "One " * 99), "Two"))
    summary = spans("chat")[-1]
    assert summary.attributes["harness.request.purpose"] == "summary"
    assert summary.parent.span_id == spans("compact")[0].context.span_id


def test_a_plain_program_loads_neither_extra_and_nothing_is_printed(server):
    server.reply(Fail(500, "Oops", {"retry-after": "0"}), [Call("fail")], "Done")
    program = f"""
import sys
from harness import Runner, RunSnapshot
def fail():
    "Fail."
    1 / 0
runner = Runner("gpt-4.1", base_url={server.url!r}, tools=[fail])
assert runner.run_turn_sync(RunSnapshot(), "Go").text == "Done"
assert not sys.modules.keys() & {{"opentelemetry", "genai_prices"}}
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
