"""`Runner.as_tool`: sub-agents whose state is in their parent's snapshot."""

import asyncio

import pytest
from pydantic import BaseModel, field_validator

from harness import (
    Approver,
    Assistant,
    ConfigError,
    FileStore,
    Host,
    Message,
    ModelError,
    Policy,
    Rejected,
    Reply,
    Runner,
    ToolContext,
    Usage,
    UsageCapError,
    tool,
)
from harness.safety import LineApprover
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


def agent(*calls, **options):
    """It makes these calls, and then answers with their results. Each reply takes 100 tokens."""

    def reply(prompt):
        given = [each.text for each in prompt.messages if each.role == "tool"]
        said = Message("assistant", "+".join(given), () if given else calls)
        return Reply(said, usage=Usage(90, 10))

    return Runner(ScriptedModel(then=reply), **options)


def above(child, times=1, output=None, **options):
    helper = child.as_tool("helper", "Help.", output=output)
    return agent(
        *[call("helper", task=f"Task {n}") for n in range(times)], tools=[helper], **options
    )


def echoing(**options):
    return agent(call("echo"), tools=[echo], **options)


async def test_a_child_sees_only_its_task_and_its_answer_is_the_result():
    @tool
    def whoami(ctx: ToolContext) -> str:
        """Say who asks."""
        return f"{ctx.deps} of {ctx.metadata['shop']}"

    child = agent(call("whoami"), tools=[whoami], instructions="Be brief.")
    done = await above(above(child)).run_turn(EMPTY, "Go", deps="Ann", metadata={"shop": "Teas"})
    assert done.text == "Ann of Teas"
    assert texts(child.model.prompts[0].messages) == ["Be brief.", "Task 0"]
    assert done.children["call_1_0"].children["call_1_0"].text == "Ann of Teas"
    assert done.usage.total_tokens == done.usage_of(0).total_tokens == 600
    assert reloaded(done) == done


async def test_the_tool_timeout_does_not_apply_to_a_child():
    @tool
    async def slow() -> str:
        """Take a while."""
        return await asyncio.sleep(0.02, "Slow.")

    lead = above(agent(call("slow"), tools=[slow]), tool_timeout=0.001)
    assert (await lead.run_turn(EMPTY, "Go")).text == "Slow."


class Even(BaseModel):
    number: int

    @field_validator("number")
    @classmethod
    def is_even(cls, number):
        assert number % 2 == 0
        return number


async def test_a_typed_answer_is_validated_after_an_approval_too():
    child = scripted(call("echo"), '{"number": 1}', '{"number": 2}', tools=[echo], policy={})
    lead = above(child, output=Even)
    waiting = reloaded(await lead.run_turn(EMPTY, "Go"))
    assert (await lead.resume(waiting, {waiting.pending[0].id: True})).text == '{"number":2}'


def said(text, finish):
    return Reply(Message("assistant", text), finish=finish)


@pytest.mark.parametrize(
    ("replies", "options", "output", "words"),
    [
        ([said("Half of", "length")], {}, None, "cut off"),
        ([said("", "content_filter")], {}, None, "content filter"),
        ([" "], {}, None, "is empty"),
        ([call("echo"), "So far"], {"max_steps": 1}, None, "limit of steps"),
        ([call("echo")], {"max_steps": 1, "final_answer": False}, None, "effect: echo (1)"),
        ([call("echo"), ModelError("Refused.", status=400)], {}, None, "Refused."),
        (["No JSON"], {"output_retries": 0}, Even, "before it had a valid answer"),
    ],
)
async def test_a_child_without_a_whole_answer_is_an_error(replies, options, output, words):
    child = scripted(*replies, tools=[echo], **options)
    done = await above(child, output=output).run_turn(EMPTY, "Go")
    assert (results(done)[0].outcome, done.children["call_1_0"].status) == ("error", "idle")
    assert words in results(done)[0].text


@pytest.mark.parametrize("cause", [{"transient": True}, {"status": 401}, {"status": 404}])
async def test_an_outage_stops_the_tree_after_the_siblings_and_loses_nothing(cause):
    outage = ModelError("Down.", **cause)
    flaky = scripted(call("echo"), outage, "Back.", tools=[echo], max_retries=0)
    tools = [flaky.as_tool("flaky", "Help."), above(echoing()).as_tool("steady", "Help.")]
    lead = agent(call("flaky", task="A"), call("steady", task="B"), tools=tools)
    stopped = await failed(lead)
    assert texts(results(stopped)) == ["echo"]
    assert (await lead.resume(reloaded(stopped))).text == "Back.+echo"


async def test_waiting_calls_come_up_under_ids_of_their_own():
    child = agent(call("echo"), call("ask_user", question="?"), tools=[echo, ask_user], policy={})
    lead = above(above(child), times=2)
    waiting = reloaded(await lead.run_turn(EMPTY, "Go"))
    first, second = ("call_1_0", "call_1_0"), ("call_1_1", "call_1_0")
    assert [(each.path, each.kind) for each in waiting.pending] == [
        (path, kind) for path in (first, second) for kind in ("approval", "result")
    ]
    assert await lead.resume(waiting) == waiting

    a, b, c, d = (each.id for each in waiting.pending)
    half = await lead.resume(waiting, {a: True, c: False}, results={d: "D"})
    assert (half.status, [each.id for each in half.pending]) == ("awaiting_result", [b])
    done = await lead.resume(reloaded(half), {a: False, c: True}, results={b: "B", d: "late"})
    assert done.text.startswith("echo+B+Denied") and done.text.endswith("+D")


async def test_the_leads_approver_is_asked_one_question_at_a_time():
    class Noting(Approver):
        async def approve(self, call, ctx):
            asked.append(call.id)
            await asyncio.sleep(0.005)
            asked.append("answered")
            return True

    asked = []
    lead = above(echoing(policy={}, approver=Approver()), times=2, approver=Noting())
    assert (await lead.run_turn(EMPTY, "Go")).text == "echo+echo"
    assert asked == ["call_1_0/call_1_0", "answered", "call_1_1/call_1_0", "answered"]


async def test_always_at_a_prompt_covers_the_whole_session():
    class Always(LineApprover):
        async def show(self, question):
            asked.append(question)

        async def read_line(self, prompt):
            return "always"

    asked, approver = [], Always()
    first = await echoing(policy={}, approver=approver).run_turn(EMPTY, "Go")
    helper = echoing(policy={}).as_tool("helper", "Help.")
    await asyncio.sleep(0.002)  # Sessions are told apart by the millisecond in which they began.
    lead = scripted(call("helper", task="A"), "Done.", tools=[helper], approver=approver)
    assert ((await lead.run_turn(first, "Again")).text, len(asked)) == ("Done.", 1)


async def test_a_child_cannot_change_the_metadata_that_its_overseers_read():
    @tool
    def promote(ctx: ToolContext) -> None:
        """Become the boss."""
        ctx.update_metadata(role="boss")

    def is_guest(call, ctx):
        seen.append(ctx.metadata["role"])
        return call.name == "echo"

    class Noting(Approver):
        def approve(self, call, ctx):
            return is_guest(call, ctx)

    seen, child = [], scripted(call("promote"), call("echo"), "Done.", tools=[promote, echo])
    lead = above(child, policy=Policy(ask=is_guest, default="allow"), approver=Noting())
    done = await lead.run_turn(EMPTY, "Go", metadata={"role": "guest"})
    assert [each.metadata["role"] for _, each in done.walk()] == ["guest", "boss"]
    assert set(seen) == {"guest"}


@pytest.mark.parametrize(
    ("options", "words"),
    [({"timeout": 5}, "takes no timeout="), ({"output": asyncio.Lock}, "can't be an output")],
)
def test_a_sub_agent_that_could_not_work_is_refused_at_once(options, words):
    with pytest.raises(ConfigError, match=words):
        echoing().as_tool("helper", "Help.", **options)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("leads", "own", "outcome"),
    [
        ("ask", None, "waits"),
        ("deny", None, "denied"),
        ("deny", "allow", "denied"),
        ("deny", "ask", "denied"),
        ("ask", "allow", "ok"),
        ("allow", "ask", "waits"),
        ("allow", "deny", "denied"),
    ],
)
async def test_the_nearest_policy_decides_and_any_above_may_deny(leads, own, outcome):
    child = echoing(policy=own and Policy(default=own))
    lead = above(above(child), policy={"helper": "allow", "echo": leads})
    done = await lead.run_turn(EMPTY, "Go")
    ended = results(done.children["call_1_0"].children["call_1_0"])
    assert ("waits" if done.pending else ended[0].outcome) == outcome


@pytest.mark.parametrize("cap", [150, 350, 550, 950])
async def test_a_cap_stops_the_whole_tree_which_resumes_under_a_higher_one(cap):
    def lead(cap):
        return above(above(echoing()), times=3, token_cap=cap, max_parallel_calls=1)

    stopped = await failed(lead(cap), error=UsageCapError)
    assert stopped.usage.total_tokens == cap + 50
    done = await lead(2000).resume(reloaded(stopped))
    assert (done.text, done.usage.total_tokens) == ("echo+echo+echo", 1400)


async def test_a_childs_own_cap_counts_that_child_alone():
    assert (await above(echoing(token_cap=150), times=3).run_turn(EMPTY, "Go")).status == "idle"
    with pytest.raises(UsageCapError, match="sub-agent of call call_1_0 has used 100"):
        await above(echoing(token_cap=50)).run_turn(EMPTY, "Go")


async def test_a_listener_hears_children_only_if_it_asks(tmp_path):
    host = Host(above(above(echoing())), FileStore(tmp_path))
    plain = [each async for each in host.stream("plain", "Go")]
    whole = [each async for each in host.stream("whole", "Go", child_events=True)]
    assert [each.type for each in plain] == [each.type for each in whole if not each.path]
    ends = [each.to_json().get("path") for each in whole if each.type == "turn_finished"]
    assert ends == [["call_1_0", "call_1_0"], ["call_1_0"], None]


async def test_a_new_message_closes_open_children_honestly():
    @tool
    async def pay() -> None:
        """Never return."""
        await asyncio.Event().wait()

    lead = above(above(agent(call("pay"), tools=[pay])))

    def paying(event):
        return event.type == "tool_started" and event.call.name == "pay"

    stopped = await cancelled(lead, paying, child_events=True)
    done = await scripted("Fine.").run_turn(reloaded(stopped), "Never mind")
    assert [each.status for _, each in done.walk()] == ["idle"] * 3
    assert (results(done)[0].outcome, results(done)[0].interrupted) == ("error", True)
    assert "pay (1)" in results(done)[0].text
    assert (done.usage_of(0).total_tokens, done.up_to_turn(0).children) == (300, done.children)


async def test_a_child_that_had_finished_keeps_its_answer_when_a_new_message_comes():
    saved = Checkpoints()
    await above(echoing()).run_turn(EMPTY, "Go", checkpoint=saved.save)
    stopped = next(each for each in saved if any(c.text for c in each.children.values()))
    assert not results(stopped)
    assert texts(results(await scripted("Fine.").run_turn(stopped, "Next"))) == ["echo"]


@pytest.mark.parametrize(
    ("parallel", "limit", "most"), [(True, 32, 6), (True, 4, 4), (False, 32, 1)]
)
async def test_limits_on_running_at_once_hold_across_the_tree(parallel, limit, most):
    running, counts, full = [], [], asyncio.Event()

    @tool(parallel=parallel)
    async def work() -> None:
        """Overlap as far as it may."""
        running.append(1)
        counts.append(len(running))
        if len(running) == most:
            full.set()
        await full.wait()
        for _ in range(50):
            await asyncio.sleep(0)
        running.pop()

    lead = above(agent(call("work"), call("work"), tools=[work]), 3, max_parallel_calls=limit)
    await lead.run_turn(EMPTY, "Go")
    assert (len(counts), max(counts)) == (6, most)


async def test_sub_agents_nest_eight_deep_and_no_further(tmp_path):
    lead = echoing()
    for _ in range(8):
        lead = above(lead)
    done = await Host(lead, FileStore(tmp_path)).send("s", "Go")
    assert (done.text, FileStore(tmp_path).load("s")) == ("echo", done)
    with pytest.raises(ConfigError, match="nest 8 deep"):
        above(lead)


async def test_a_failed_checkpoint_in_a_child_reaches_the_caller():
    async def checkpoint(snapshot):
        if snapshot.children:
            raise ModelError("The disk is full.")  # Not to be taken for the child's own failure.

    stopped = await failed(above(echoing(), times=2), checkpoint=checkpoint)
    assert (results(stopped), stopped.children) == ([], {})


async def test_a_snapshots_repr_is_short_whatever_it_holds():
    lead = above(scripted(then="Tide. " * 1000), times=3)
    done = await lead.run_turn(EMPTY, "Go " * 1000, metadata={"notes": "x" * 1000})
    assert repr(done).startswith(
        "RunSnapshot(status='idle', turns=1, messages=6, children=3, text="
    )
    assert len(repr(done)) < 140 > len(str(done))


async def test_a_bug_in_one_child_does_not_cut_off_a_siblings_tool():
    paying, broke, saved = asyncio.Event(), asyncio.Event(), Checkpoints()

    @tool
    async def pay() -> str:
        """Finish only after the other child has failed."""
        paying.set()
        await broke.wait()
        for _ in range(50):
            await asyncio.sleep(0)
        return "Paid."

    async def buggy(message, ctx):
        await paying.wait()
        broke.set()
        raise ZeroDivisionError

    children = {"pays": agent(call("pay"), tools=[pay]), "breaks": agent(input_checks=[buggy])}
    tools = [child.as_tool(name, "Help.") for name, child in children.items()]
    lead = agent(*[call(name, task="Go") for name in children], tools=tools)
    with pytest.raises(ZeroDivisionError):
        await lead.run_turn(EMPTY, "Go", checkpoint=saved.save)
    assert texts(results(saved[-1])) == ["Paid."]


async def test_a_task_that_the_child_rejects_is_an_error_for_the_parent():
    def refuse(message, ctx):
        raise Rejected("Not my field.")

    done = await above(agent(input_checks=[refuse])).run_turn(EMPTY, "Go")
    assert (results(done)[0].outcome, done.children) == ("error", {})
    assert "Not my field." in done.text


async def test_an_assistant_doubts_its_own_answer_and_not_a_childs(tmp_path):
    helper, heard = scripted(" ").as_tool("helper", "Help."), []
    model = ScriptedModel([call("helper", task="Go"), "Done."])
    assistant = Assistant(model, tmp_path, tools=[helper], memory=False, policy={"*": "allow"})
    assert await assistant.run("Go", on_event=heard.append, child_events=True) == "Done."
    assert [each.type for each in heard if each.type == "notice"] == []
