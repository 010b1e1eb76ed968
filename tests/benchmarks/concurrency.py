"""Many streaming sessions in one server, on Linux: python -m tests.benchmarks.concurrency"""

import argparse
import asyncio
import os
import re
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

from harness import FileStore
from tests.benchmarks import stand_in

PIECES, LONG_PIECES, LONG_TURNS = 20, 220, 10
TARGET_MB = 500
PATIENCE_SECONDS = 300


class Clients:
    """They remember each conversation, and check every stream against it."""

    def __init__(self, port):
        self.port = port
        self.conversations = defaultdict(list)

    async def turn(self, id, pieces=PIECES, hold=None):
        """Seconds to the first token. `hold` is released on that token."""
        said = self.conversations[id]
        said.append(f"{id} {len(said) // 2} {pieces} {hold is not None}")
        start, delay, text = time.perf_counter(), None, ""
        async for at, piece in self.stream(id, said):
            text += piece
            if delay is None:
                delay = at - start
                if hold is not None:
                    hold.release()
        assert text == "".join(stand_in.pieces_for(said)), f"{id} was streamed {text!r}"
        said.append(text)
        return delay

    async def stream(self, id, said):
        text, path = "", f"/api/sessions/{id}/turns"
        async for at, event in stand_in.post(self.port, path, {"message": said[-1]}):
            if event["type"] == "text_delta":
                text += event["text"]
                yield at, event["text"]
        assert (event.get("session"), event.get("status"), event.get("text")) == (id, "idle", text)


class DirectClients(Clients):
    async def stream(self, id, said):
        messages = [
            {"role": ("user", "assistant")[n % 2], "content": m} for n, m in enumerate(said)
        ]
        body = {"messages": messages}
        async for at, chunk in stand_in.post(self.port, "/v1/chat/completions", body):
            if piece := chunk["choices"][0]["delta"].get("content"):
                yield at, piece


class Process:
    def __init__(self, pid):
        self._folder = Path(f"/proc/{pid}")

    def cpu(self):
        fields = (self._folder / "stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def status(self, name):
        return int(re.search(rf"{name}:\s+(\d+)", (self._folder / "status").read_text())[1])

    def megabytes(self, name):
        return self.status(name) * 1024 / 1e6

    def open_files(self):
        return len(os.listdir(self._folder / "fd"))

    async def cost(self, turns):
        """Each turn's delay, and this process's milliseconds of CPU a turn."""
        before = self.cpu()
        delays = await turns
        return delays, (self.cpu() - before) * 1_000 / len(delays)


async def held_burst(clients, ids, model_port, meanwhile=lambda: None):
    """No reply goes on until every client has its first token."""
    begun = asyncio.Semaphore(0)
    async with asyncio.timeout(PATIENCE_SECONDS), asyncio.TaskGroup() as group:
        turns = [group.create_task(clients.turn(id, hold=begun)) for id in ids]
        for _ in ids:
            await begun.acquire()
        meanwhile()
        [held] = [event["held"] async for _, event in stand_in.post(model_port, "/release", {})]
        assert held == len(ids), f"The model had {held} replies open"
    return [turn.result() for turn in turns]


async def paced(clients, ids, interval, pieces=PIECES):
    """Turns start on the clock, whether or not earlier ones have ended."""

    async def later(number, id):
        await asyncio.sleep(number * interval)
        return await clients.turn(id, pieces)

    return await asyncio.gather(*(later(number, id) for number, id in enumerate(ids)))


def check_stored(store, conversations):
    assert {info.id for info in store.list()} == conversations.keys()
    for id, said in conversations.items():
        snapshot = store.load(id)
        stored = [each.text for each in snapshot.transcript if not each.is_instruction]
        assert (snapshot.status, stored) == ("idle", said), f"{id} holds {stored}"
        assert len(snapshot.requests) == len(said) // 2, f"{id} had a request retried"


def stored_size(store):
    """Bytes and lines."""
    journals = [path.read_bytes() for path in store.dir.glob("*.jsonl")]
    return sum(map(len, journals)), sum(each.count(b"\n") for each in journals)


def added(served, direct):
    def at(share, delays):
        return sorted(delays)[int(share * len(delays))] * 1_000

    return ", ".join(f"{at(share, served) - at(share, direct):,.0f} ms" for share in (0.5, 0.99))


def row(measure, figure):
    print(f"| {measure} | {figure} |", flush=True)


async def measure(server, port, model, model_port, store, sessions, rate, seconds):
    clients, direct = Clients(port), DirectClients(model_port)
    count, ids = f"{sessions:,}", [f"s{number}" for number in range(sessions)]
    await clients.turn("warm-up")
    at_rest = server.megabytes("VmRSS")
    print("| Measure | Figure |\n|---|---|")
    row("Memory at rest", f"{at_rest:.0f} MB")

    def while_held():
        each = (server.megabytes("VmRSS") - at_rest) * 1_000 / sessions
        row("Memory for each streaming session", f"{each:.0f} kB")
        held = f"{server.open_files():,} files, {server.status('Threads')} threads"
        row(f"Open with {count} mid-stream", held)

    delays, cpu = await server.cost(held_burst(clients, ids, model_port, while_held))
    baseline = await held_burst(direct, ids, model_port)
    row(f"Added to the first token, {count} at once (p50, p99)", added(delays, baseline))
    row("Server CPU a turn, in that burst of new sessions", f"{cpu:.1f} ms")

    first, others = stored_size(store), model.cpu() + time.process_time()
    start = time.perf_counter()
    _, cpu = await server.cost(paced(clients, ids, 0))
    row("Turns a second, saturated", f"{sessions / (time.perf_counter() - start):.0f}")
    row("Server CPU a turn, saturated", f"{cpu:.1f} ms")
    others = (model.cpu() + time.process_time() - others) * 1_000 / sessions
    row("Clients' and stand-in's CPU a turn, saturated", f"{others:.1f} ms")
    second = stored_size(store)

    some = ids[: int(rate * seconds)]
    delays, cpu = await server.cost(paced(clients, some, 1 / rate))
    baseline = await paced(direct, some, 1 / rate)
    row(f"Added to the first token, {rate:g} turns a second (p50, p99)", added(delays, baseline))
    row("Server CPU a turn, at that rate", f"{cpu:.1f} ms")
    _, long = await server.cost(paced(clients, ids[-LONG_TURNS:], 1 / rate, LONG_PIECES))
    row("Server CPU for each further piece", f"{(long - cpu) / (LONG_PIECES - PIECES):.2f} ms")

    size, lines = ((after - before) / sessions for before, after in zip(first, second, strict=True))
    row("Stored for a session's first turn", f"{first[0] / (sessions + 1) / 1_000:.1f} kB")
    row("Stored for a later turn", f"{size / 1_000:.1f} kB in {lines:.0f} checkpoints")
    peak = server.megabytes("VmHWM")
    row(f"Peak memory (target: under {TARGET_MB} MB)", f"{peak:.0f} MB")
    check_stored(store, clients.conversations)
    turns = sum(map(len, clients.conversations.values())) // 2
    row("Lost or mixed", f"none of {turns:,} turns")
    return peak


@contextmanager
def running(*command, **options):
    with subprocess.Popen(command, text=True, stdout=subprocess.PIPE, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def serving(model_port, folder, **variables):
    command = shutil.which("harness", path=Path(sys.executable).parent)
    words = f"serve --port 0 --model stand-in --base-url http://127.0.0.1:{model_port}/v1".split()
    env = {name: value for name, value in os.environ.items() if not name.startswith("HARNESS_")}
    env |= {f"XDG_{kind}_HOME": folder for kind in ("CONFIG", "DATA", "STATE")}
    env |= {"HARNESS_OFFLINE": "1", **variables}
    words += ["--session-dir", "sessions", "--trust-loopback"]
    with running(command, *words, cwd=folder, env=env, stderr=subprocess.STDOUT) as server:
        for line in server.stdout:
            if line.startswith("Serving on"):
                yield Process(server.pid), int(line.rpartition(":")[2])
                return
            print(line, end="", file=sys.stderr)
        raise SystemExit("The server did not start.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, default=1_000)
    parser.add_argument("--rate", type=float, default=10, help="steady turns a second")
    parser.add_argument("--seconds", type=float, default=30, help="of the steady rate")
    options = vars(parser.parse_args())
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with (
        tempfile.TemporaryDirectory() as folder,
        running(sys.executable, stand_in.__file__) as model,
        serving(model_port := int(model.stdout.readline()), folder) as (server, port),
    ):
        store = FileStore(Path(folder, "sessions"))
        peak = asyncio.run(measure(server, port, Process(model.pid), model_port, store, **options))
    if peak >= TARGET_MB:
        raise SystemExit("The server took more memory than its target.")


if __name__ == "__main__":
    main()
