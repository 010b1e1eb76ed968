import asyncio
import json
import queue

import pytest

from harness import (
    Assistant,
    ConfigError,
    File,
    FileStore,
    Host,
    MaxStepsError,
    Message,
    OutputError,
    Rejected,
    Runner,
)
from harness.events import Notice, TextDelta
from harness.sessions import check_answerable, with_results
from harness.testing import ScriptedModel, call
from harness.tools import ask_user
from tests.support.scripted_runs import (
    EMPTY,
    Checkpoints,
    cancelled,
    echo,
    failed,
    reloaded,
    results,
    scripted,
    texts,
)

pytestmark = pytest.mark.anyio


def redact(message, ctx):
    return message.with_text(message.text.replace("SECRET", "[hidden]"))


async def forbid(message, ctx):
    if "BAD" in message.text:
        raise Rejected("Not that.")


def everything_in(folder):
    return b"".join(each.read_bytes() for each in folder.rglob("*") if each.is_file())


def shown(events):
    return json.dumps([each.to_json() for each in events])


async def test_what_checks_take_out_is_never_stored_sent_or_shown_not_even_in_the_title(tmp_path):
    thought = Message("assistant", "It is SECRET", reasoning="Say SECRET", opaque={"a": "SECRET"})
    runner, heard = scripted(thought, input_checks=[redact], reply_checks=[redact]), []
    message = Message.user("My SECRET", files=[File.from_bytes(b"Its SECRET", "a.txt")])
    done = await Host(runner, FileStore(tmp_path)).send("s", message, on_event=heard.append)
    assert done.text == "It is [hidden]"
    assert [(e.text, e.position) for e in heard if isinstance(e, TextDelta)] == [(done.text, 1)]
    assert FileStore(tmp_path).list()[0].title.startswith("My [hidden]")
    assert b"SECRET" not in everything_in(tmp_path)
    assert "SECRET" not in shown(heard) + runner.model.prompts[0].messages[0].text


async def test_a_rejected_input_reaches_the_caller_and_leaves_a_waiting_turn_as_it_was(tmp_path):
    runner = scripted(call("echo"), tools=[echo], policy={"ask": "echo"}, input_checks=[forbid])
    host = Host(runner, FileStore(tmp_path))
    waiting = await host.send("s", "Go")
    with pytest.raises(Rejected) as raised:
        await host.send("s", ["Fine", "BAD"], metadata={"seen": True})
    assert raised.value.reason == "Not that."
    assert raised.value.snapshot == host.store.load("s") == waiting
    assert (waiting.status, len(runner.model.prompts)) == ("awaiting_approval", 1)


async def test_a_check_sees_deps_metadata_and_earlier_messages_but_no_instructions():
    seen = []

    def note(message, ctx):
        seen.append((message.text, ctx.deps, ctx.metadata["plan"], texts(ctx.transcript)))

    runner = scripted("Two", input_checks=[note], reply_checks=[note])
    await runner.run_turn(EMPTY, [Message.system("Rules"), "One"], deps=7, metadata={"plan": "a"})
    assert seen == [("One", 7, "a", []), ("Two", 7, "a", ["Rules", "One"])]


async def test_messages_from_the_inbox_are_checked_too():
    inbox, runner = queue.Queue(), scripted("Done", input_checks=[redact, forbid])
    inbox.put("A SECRET")
    inbox.put("BAD")
    stopped = await failed(runner, error=Rejected, inbox=inbox)
    assert texts((await runner.resume(stopped)).transcript) == ["Go", "A [hidden]", "Done"]


async def test_a_rejected_answer_goes_back_to_the_model_and_no_listener_hears_it():
    runner, heard = scripted("BAD SECRET", "Good", reply_checks=[forbid, redact]), []
    saved = Checkpoints()
    done = await runner.run_turn(EMPTY, "Go", on_event=heard.append, checkpoint=saved.save)
    _, answer, reason = texts(done.sent(1))
    assert (done.text, answer, "Not that." in reason) == ("Good", "BAD [hidden]", True)
    assert ("BAD" in shown(heard), "reply_rejected" in shown(heard)) == (False, True)
    for each in saved[:-1]:  # Wherever a crash comes, the rejected answer is not the turn's.
        resumed = await scripted(then="Good", reply_checks=[forbid]).resume(reloaded(each))
        assert (each.text, resumed.text) == ("", "Good")


async def test_after_the_retries_the_turn_ends_with_no_answer_and_the_session_goes_on():
    runner = scripted("BAD", "BAD", "Good", reply_checks=[forbid], output_retries=1)
    ended = reloaded(await failed(runner, error=OutputError))
    assert (ended.status, ended.text, ended.answer_problem()) == ("idle", "", "halted")
    assert (await runner.run_turn(ended, "Again")).text == "Good"


async def test_the_answer_that_the_step_limit_forces_is_checked():
    runner = scripted(call("echo"), "BAD", tools=[echo], reply_checks=[forbid], max_steps=1)
    ended = await failed(runner, error=MaxStepsError)
    assert (ended.status, ended.text) == ("idle", "")


async def test_rejected_words_beside_a_call_are_dropped_and_the_call_runs():
    runner = scripted(["BAD", call("echo")], "Done", tools=[echo], reply_checks=[forbid])
    done = await runner.run_turn(EMPTY, "Go")
    assert (texts(results(done)), "BAD" in done.model_dump_json()) == (["echo"], False)


async def test_a_typed_answer_is_made_from_the_checked_text():
    runner = scripted('["BAD"]', '["SECRET"]', reply_checks=[forbid, redact])
    assert (await runner.run_turn(EMPTY, "Go", output=list[str])).output == ["[hidden]"]


async def test_a_cancelled_reply_keeps_no_unchecked_text():
    class Stalling:
        name = "stalling"

        async def reply(self, prompt, emit):
            await emit(TextDelta("SECRET"))
            await emit(Notice("stalled", ""))
            await asyncio.Event().wait()

    runner = Runner(Stalling(), reply_checks=[redact])
    stopped = await cancelled(runner, lambda event: event.type == "notice")
    assert texts(stopped.transcript) == ["Go"]


async def test_a_check_that_fails_lets_nothing_through_and_the_request_is_still_counted():
    saved = Checkpoints()
    runner = scripted("SECRET", reply_checks=[lambda message, ctx: 1 / 0])
    with pytest.raises(ZeroDivisionError):
        await runner.run_turn(EMPTY, "Go", checkpoint=saved.save)
    assert (texts(saved[-1].transcript), saved[-1].usage.output_tokens > 0) == (["Go"], True)
    assert (await scripted("Good").resume(saved[-1])).text == "Good"


@pytest.mark.parametrize("option", ["input_checks", "reply_checks"])
@pytest.mark.parametrize("value", [False, "text", Message.system("Other")])
async def test_a_check_that_returns_anything_else_is_an_error(option, value):
    with pytest.raises(ConfigError, match="raise Rejected"):
        await scripted("Hi", **{option: [lambda message, ctx: value]}).run_turn(EMPTY, "Go")


async def test_an_assistant_and_a_sub_agent_run_their_checks(tmp_path):
    assistant = Assistant(ScriptedModel(["A SECRET"]), root=tmp_path, reply_checks=[redact])
    assert await assistant.run("Go") == "A [hidden]"
    child = scripted(input_checks=[forbid]).as_tool("ask", "Ask.")
    done = await scripted(call("ask", task="BAD"), "Done", tools=[child]).run_turn(EMPTY, "Go")
    assert [(each.outcome, "Not that." in each.text) for each in results(done)] == [("error", True)]


def without_pin(message, ctx):
    if "password" in message.text:
        raise Rejected("No passwords.")
    return message.with_text(message.text.replace("7391", "[PIN]"))


async def asked_by_a_sub_agent(tmp_path):
    def repeat(prompt):
        return " ".join(each.text for each in prompt.messages)

    child = Runner(ScriptedModel([call("ask_user", question="PIN?"), repeat]), tools=[ask_user])
    model = ScriptedModel([call("clerk", task="Ask.")], then=repeat)
    lead = Runner(model, tools=[child.as_tool("clerk", "Asks.")], input_checks=[without_pin])
    host = Host(lead, FileStore(tmp_path))
    [question] = (await host.send("a", "Help")).pending
    return host, question.id


async def test_the_answer_to_a_question_passes_the_input_checks_before_it_is_stored(tmp_path):
    host, id = await asked_by_a_sub_agent(tmp_path)
    with pytest.raises(Rejected):
        await host.resume("a", results={id: "My password is swordfish"})
    done = await host.resume("a", results={id: "It is 7391"})
    assert "It is [PIN]" in done.text
    stored = (tmp_path / "a.jsonl").read_text()
    assert "It is 7391" not in stored and "swordfish" not in stored
    check_answerable(done, {id: "It is 7391"})  # A client's repeat is no other answer.


@pytest.mark.parametrize(
    ("answer", "told"), [("It is 7391", "It is [PIN]"), ("A password", "No passwords.")]
)
async def test_an_answer_that_was_stored_without_its_runner_is_checked_before_it_is_sent(
    tmp_path, answer, told
):
    host, id = await asked_by_a_sub_agent(tmp_path)
    await host.revise("a", lambda snapshot: with_results(snapshot, {id: answer}))
    done = await host.resume("a")
    assert told in done.text and answer not in done.text


async def test_earlier_releases_refuse_a_session_whose_rejected_answer_they_would_show(tmp_path):
    store = FileStore(tmp_path)
    runner = Runner(ScriptedModel(["Your password is x.", "No."]), reply_checks=[without_pin])
    await Host(runner, store).send("a", "Help")
    assert json.loads(next(iter(store.read_journal("a"))))["version"] == 2


async def test_a_parent_is_told_that_its_sub_agents_check_rejected_the_task():
    child = Runner(ScriptedModel(), input_checks=[without_pin])
    with pytest.raises(ConfigError, match="as_tool"):
        Runner(ScriptedModel(), tools=[child])
    model = ScriptedModel([call("clerk", task="Get the password."), "I can't."])
    done = await Runner(model, tools=[child.as_tool("clerk", "Asks.")]).run_turn(EMPTY, "Help")
    assert "A check rejected the task: No passwords." in results(done)[0].text
