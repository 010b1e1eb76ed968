"""The server's CPU a turn and a streamed piece, beside another checkout of Harness, on Linux.

python -m tests.benchmarks.server_cpu FOLDER, where FOLDER holds its `harness` and `harness_cli`
"""

import asyncio
import sys
import tempfile
from contextlib import ExitStack
from statistics import median

from tests.benchmarks import stand_in
from tests.benchmarks.concurrency import LONG_PIECES, PIECES, Clients, paced, running, serving

ROUNDS, SESSIONS, RATE = 3, 40, 10
MEASURES = ("a turn, all at once", f"a turn, {RATE} a second", "for each further piece")


async def one_round(server, clients):
    ids = [f"s{number}" for number in range(2 * SESSIONS)]
    _, saturated = await server.cost(paced(clients, ids, 0))
    _, steady = await server.cost(paced(clients, ids[:SESSIONS], 1 / RATE))
    _, long = await server.cost(paced(clients, ids[-10:], 1 / RATE, LONG_PIECES))
    return saturated, steady, (long - steady) / (LONG_PIECES - PIECES)


async def measure(servers):
    """The two take turns, so that a slow spell falls on both alike."""
    sides = [(server, Clients(port)) for server, port in servers]
    for _, clients in sides:
        await clients.turn("warm-up")
    rounds = [[await one_round(*side) for side in sides] for _ in range(ROUNDS)]
    print("| Server CPU | Ratio | |\n|---|---|---|")
    for index, name in enumerate(MEASURES):
        pairs = [(ours[index], theirs[index]) for ours, theirs in rounds]
        ours, theirs = map(median, zip(*pairs, strict=True))
        ratio = median(one / other for one, other in pairs)
        print(f"| {name} | {ratio:.2f} | {ours:.2f} ms over {theirs:.2f} ms |")


def main(other):
    with ExitStack() as stack:
        model = stack.enter_context(running(sys.executable, stand_in.__file__))
        port, servers = int(model.stdout.readline()), []
        for variables in {}, {"PYTHONPATH": other}:
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            servers.append(stack.enter_context(serving(port, folder, **variables)))
        asyncio.run(measure(servers))


if __name__ == "__main__":
    main(*sys.argv[1:])
