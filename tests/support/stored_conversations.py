"""Small conversations for the tests of stores."""

import multiprocessing
from contextlib import contextmanager

from pydantic import BaseModel

from harness import ContextMiddleware, Runner, RunSnapshot
from harness.core.tokens import Estimate
from harness.testing import ScriptedModel, call

# Children are forked from one process that has no threads and has done the slow imports.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(
    [
        "pytest",
        "anyio._backends._asyncio",
        "httpcore2",
        "httptools",
        "truststore",
        "tests.support.preloaded_imports",
    ]
)


class Counting(ContextMiddleware):
    """A middleware that counts requests, so that a session has middleware state to store."""

    id = "counting"

    class State(BaseModel):
        """The number of requests so far."""

        requests: int = 0

    def context(self, messages, ctx):
        ctx.state.requests += 1
        return messages


def echo(**options):
    return Runner(ScriptedModel(then=lambda prompt: f"Re: {prompt.messages[-1].text}"), **options)


def talk(store, id, *texts, runner=None):
    """A stored turn for each text, which also goes into the metadata."""
    runner = runner or echo(middleware=[Counting()])
    with store.open(id) as session:
        for text in texts:
            runner.run_turn_sync(
                session.snapshot, text, checkpoint=session.checkpoint, metadata={"last": text}
            )
        return session.snapshot


def checkpoints_of(runner, *texts):
    """Every checkpoint of these turns, with no store."""
    seen = [RunSnapshot()]
    for text in texts:
        runner.run_turn_sync(seen[-1], text, checkpoint=seen.append, metadata={"last": text})
    return seen[1:]


def paying(payments):
    """A Runner that answers each user message with one call of a tool that has an effect."""

    def pay() -> str:
        """Pay."""
        payments.append("paid")
        return "Paid."

    def reply(prompt):
        return call("pay") if prompt.messages[-1].role == "user" else "Done."

    model = ScriptedModel(then=reply)
    return Runner(model, tools=[pay], middleware=[Counting()], token_counter=Estimate())


def keep(store, id, *snapshots):
    with store.open(id) as session:
        for snapshot in snapshots:
            session.checkpoint(snapshot)


def changed(snapshot, **fields):
    return snapshot.model_copy(update=fields)


def texts(snapshot):
    return [message.text for message in snapshot.transcript]


@contextmanager
def child(target, *args):
    """Runs `target(pipe, *args)` in another process, which is killed on leaving."""
    ours, theirs = processes.Pipe()
    process = processes.Process(target=target, args=(theirs, *args))
    process.start()
    theirs.close()
    with ours:
        try:
            yield process, ours
        finally:
            if process.is_alive():  # The id of one that has ended may be another's by now.
                process.kill()
            process.join()


def hold(pipe, store, id):
    with store.open(id):
        pipe.send("open")
        pipe.recv()
