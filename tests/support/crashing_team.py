"""A tree to crash: a lead with three parallel sub-agents, the last of which has one of its own."""

import os
import time
from collections import Counter

from harness import Host, Runner, ToolContext, tool
from harness.core.tokens import Estimate
from tests.support.crash_scenarios import note, notes
from tests.support.servers import Call

ANSWER = "lead(a(fact a), b(fact b), c(fact c, d(fact d)))"


def work(ctx, name):
    note(ctx.deps, "ran", f"{ctx.transcript[0].text}:{name}")
    time.sleep(0.002)  # The tool's work, so that agents overlap and finish out of order.


@tool(idempotent=True)
def look(ctx: ToolContext) -> str:
    """Look something up."""
    work(ctx, "look")
    return f"fact {ctx.transcript[0].text}"


@tool
def send(ctx: ToolContext) -> None:
    """Send a letter."""
    work(ctx, "send")


def step_of(request):
    """The agent that asks, by its task, and how many replies it has had."""
    messages = request["messages"]
    return messages[0]["content"], sum(each["role"] == "assistant" for each in messages)


def respond(request):
    """Every agent gets the same call ids, as from a server that counts them from the start."""
    task, step = step_of(request)
    if task == "lead":
        steps = [[Call("helper", {"task": each}, f"to_{each}") for each in "abc"]]
    else:
        deeper = [Call("helper", {"task": "d"}, "to_d")] if task == "c" else []
        steps = [[Call("look", id="look"), *deeper], [Call("send", id="send")]]
    if step < len(steps):
        return steps[step]
    # A letter that a crash cut off has an unknown effect, so the answer doesn't speak of letters.
    results = [m for m in request["messages"] if m.get("tool_call_id") not in (None, "send")]
    return f"{task}({', '.join(each['content'] for each in results)})"


def team(url, deepest_policy=None, **options):
    """The three Runners, from the lead down."""

    def agent(*tools, **options):
        return Runner("test-model", base_url=url, tools=tools, token_counter=Estimate(), **options)

    deepest = agent(look, send, policy=deepest_policy)
    middle = agent(look, send, deepest.as_tool("helper", "Help."))
    return agent(middle.as_tool("helper", "Help."), **options), middle, deepest


def run_tree(lead, store, id, log, after=None):
    """Take the session from wherever it stands to the end."""
    return Host(lead, store).send_sync(id, "lead", key="once", deps=log, checkpoint=after)


def run_until_killed(pipe, url, store, id, log):
    run_tree(team(url)[0], store, id, log, lambda snapshot: pipe.send(snapshot.revision))
    pipe.send(None)
    pipe.recv()


def die_at(pipe, url, store, id, log, revision):
    def after(snapshot):
        if snapshot.revision == revision:
            os.kill(os.getpid(), 9)

    run_tree(team(url)[0], store, id, log, after)


def approve(pipe, url, store, id, log, call_id):
    lead = team(url, {"send": "ask", "look": "allow"})[0]
    pipe.send(Host(lead, store).resume_sync(id, {call_id: True}, deps=log).text)


def runs_in(log):
    return Counter(name for (name,) in notes(log, "ran"))


class TreeCrash:
    """What a crash left, to hold against the session once it has been finished."""

    def __init__(self, store, id, log, server):
        self.log, self.server = log, server
        self.snapshot, self.runs, self.sent = store.load(id), runs_in(log), len(server.requests)
        self.agents = {agent.transcript[0].text: agent for _, agent in self.snapshot.walk()}

    def check(self, end):
        assert (end.status, end.text) == ("idle", ANSWER)
        runs, sent_since = runs_in(self.log), {*map(step_of, self.server.requests[self.sent :])}
        ended = {agent.transcript[0].text: agent for _, agent in end.walk()}
        assert [agent.status for agent in ended.values()] == ["idle"] * 5
        assert all(runs[f"{task}:send"] <= 1 <= runs[f"{task}:look"] for task in "abcd")
        for task, agent in self.agents.items():
            assert ended[task].transcript[: len(agent.transcript)] == agent.transcript
            replies = sum(each.role == "assistant" for each in agent.transcript)
            assert not sent_since & {(task, step) for step in range(replies)}
            for name in (f"{task}:{m.name}" for m in agent.transcript if m.role == "tool"):
                assert runs[name] == self.runs[name]
