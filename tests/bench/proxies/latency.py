#!/usr/bin/env python3
"""Measures how much longer requests take through each proxy than straight to the origin.

    latency.py twostep=build/twostep nginx=nginx haproxy=haproxy h2o=h2o

Each argument is KIND=PROGRAM. The first program also runs as a second copy, whose ratio shows the noise.
A shared machine's speed changes from one tenth of a second to the next, so the proxies take
turns at each request.
"""

import argparse
import contextlib
import random
import socket
import statistics
import time

from loads import ask, client_context, visit
from rig import LOOPBACK, Server, cpu_name, find_programs, kind_of, open_rig

TURNS = 3000
COPY = "the same again"


def wait_for(connections: list[socket.socket]) -> float:
    """Microseconds until a request on each has been answered."""
    time.sleep(0.0002)  # So that every server has gone back to sleep.
    began = time.perf_counter_ns()
    ask(*connections)
    return (time.perf_counter_ns() - began) / 1e3


def added_latencies(servers: dict[str, Server], origin: int, together: int) -> dict[str, list[float]]:
    """For each proxy, how far its median and its 90th percentile exceed the origin's."""
    context = client_context()
    with contextlib.ExitStack() as held:
        ways = {label: [visit(server, context) for _ in range(together)] for label, server in servers.items()}
        ways[""] = [socket.create_connection((LOOPBACK, origin), 10) for _ in range(together)]
        for connections in ways.values():
            for connection in connections:
                held.enter_context(connection)
        times: dict[str, list[float]] = {label: [] for label in ways}
        for _ in range(TURNS):
            for label in random.sample(list(ways), len(ways)):
                times[label].append(wait_for(ways[label]))
    deciles = {label: statistics.quantiles(each, n=10) for label, each in times.items()}
    return {label: [deciles[label][i] - deciles[""][i] for i in (4, 8)] for label in servers}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("programs", nargs="+", metavar="KIND=PROGRAM")
    programs = find_programs(parser, parser.parse_args().programs)
    first = next(iter(programs))
    with open_rig() as rig, contextlib.ExitStack() as running:
        servers = {
            label: running.enter_context(rig.serve(kind_of(like), programs[like]))
            for label, like in ({first: first, COPY: first} | {label: label for label in programs}).items()
        }
        rows = [added_latencies(servers, rig.origin, together) for together in (1, 16)]
    print(f"{cpu_name()}\n\n| Added µs | One request: median | p90 | 16 at once: median | p90 |")
    print("|---|--:|--:|--:|--:|")
    for label in servers:
        cells = [
            f"{own:,.0f} ({own / reference:.2f})"
            for row in rows
            for own, reference in zip(row[label], row[first], strict=True)
        ]
        print(f"| {label} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
