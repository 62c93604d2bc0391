#!/usr/bin/env python3
"""Measures how twostep's costs grow with connections, routes, sizes and competing work.

growth.py build/twostep
"""

import argparse
import contextlib
import functools
import itertools
import resource
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator

from loads import H2load, ask, client_context, visit
from rig import LOAD_CPU, PROXY_CPU, Rig, Server, cpu_name, open_rig

ROUNDS = 9
SMALL = H2load("1k", 10000, "--h1 -c 64")
STEADY = H2load("1k", 2000, "--h1 -c 5 -r 1 --rate-period 1ms --rps 200")


def medians(*measures: Callable[[], float]) -> list[float]:
    """Of interleaved rounds."""
    rounds = [[measure() for measure in measures] for _ in range(ROUNDS)]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def report(title: str, figures: list[float], unit: str) -> None:
    print(f"| {title} | {', '.join(f'{figure:.1f}' for figure in figures)} {unit} |", flush=True)


def connections(rig: Rig, program: str) -> None:
    most = min(18000, resource.getrlimit(resource.RLIMIT_NOFILE)[0] * 3 // 4)  # twostep keeps a reserve.
    context = client_context()
    patient = "timeouts: {idle: 1h}"  # Opening them all can take minutes.
    with (
        rig.serve("twostep", program, more=patient) as few,
        rig.serve("twostep", program, more=patient) as many,
    ):
        SMALL.run(many)
        before = many.memory_kib()
        with contextlib.ExitStack() as held:

            def taking_turns(server: Server, count: int) -> Callable[[], float]:
                turns = itertools.cycle([held.enter_context(visit(server, context)) for _ in range(count)])

                def cpu() -> float:
                    start = server.cpu_us()
                    for connection in itertools.islice(turns, 6000):
                        ask(connection)
                    return (server.cpu_us() - start) / 6000

                return cpu

            costs = medians(taking_turns(few, 100), taking_turns(many, most))
            peak = many.memory_kib()
        time.sleep(3)  # twostep looks for memory to give back every second.
        after = many.memory_kib()
    report(f"A request on each of 100, and of {most:,}, connections in turn", costs, "µs")
    report(f"Memory before, with and after those {most:,}", [k / 1024 for k in (before, peak, after)], "MiB")


def many_routes(count: int) -> str:
    hosts = [f"{{host: site{n}.example.test, upstream: app}}" for n in range(count // 2)]
    paths = [f"{{path_prefix: /{n}k, upstream: app}}" for n in range(count // 2)]
    return f", routes: [{', '.join(hosts + paths)}]"


def routes(rig: Rig, program: str) -> None:
    def serve(count: int) -> contextlib.AbstractContextManager[Server]:
        return rig.serve("twostep", program, listener=many_routes(count))

    with serve(10) as few, serve(10000) as many:
        costs = medians(lambda: SMALL.cpu(few), lambda: SMALL.cpu(many))
    report("A request with 10, and with 10,000, routes", costs, "µs")


def rate_limit(rig: Rig, program: str) -> None:
    def serve(keys: str) -> contextlib.AbstractContextManager[Server]:
        return rig.serve(
            "twostep", program, listener=f", routes: [{{path_prefix: /1k, upstream: app{keys}}}]"
        )

    with serve("") as free, serve(", rate_limit: {requests: 1000000, per: 1s}") as limited:
        rounds = [(SMALL.cpu(free), SMALL.cpu(limited)) for _ in range(3 * ROUNDS)]
    costs = [statistics.median(column) for column in zip(*rounds, strict=True)]
    report("A request without, and with, a rate limit", costs, "µs")
    # The machine drifts by more than the difference, so that is taken within each round.
    added = statistics.median(100 * (after / before - 1) for before, after in rounds)
    report("What the rate limit adds", [added], "%")


def workers(rig: Rig, program: str) -> None:
    def serve(count: int) -> contextlib.AbstractContextManager[Server]:
        return rig.serve(
            "twostep", program, cpus=f"{PROXY_CPU},{LOAD_CPU}", workers=count, more="log: {access: /dev/null}"
        )

    with serve(1) as one, serve(2) as two:
        costs = medians(lambda: SMALL.cpu(one), lambda: SMALL.cpu(two))
    report("A logged request with one, and with two, workers", costs, "µs")


def sizes(rig: Rig, program: str) -> None:
    def with_fields(count: int, size: int) -> H2load:
        return H2load("1k", 5000, "--h1 -c 16" + "".join(f" -H x-{n}:{'v' * size}" for n in range(count)))

    pairs = {
        "A request with 20, and with 200, more fields": (with_fields(20, 10), with_fields(200, 10)),
        "A request with 2, and with 20, KB of fields": (with_fields(4, 500), with_fields(4, 5000)),
        "A request among 12, and among 120, streams": [
            H2load("1k", 12000, f"-c 2 -m {n}") for n in (12, 120)
        ],
    }
    with rig.serve("twostep", program) as server:
        for title, loads in pairs.items():
            report(title, medians(*(functools.partial(load.cpu, server) for load in loads)), "µs")


def hellos(rig: Rig, program: str) -> None:
    def cpu(server: Server, size: int) -> float:
        context = client_context()
        context.set_alpn_protocols([f"{n:04}" for n in range(size // 5)] + ["http/1.1"])
        start = server.cpu_us()
        for _ in range(60):
            visit(server, context).close()
        return (server.cpu_us() - start) / 60

    with rig.serve("twostep", program) as server:
        costs = medians(lambda: cpu(server, 1200), lambda: cpu(server, 12000))
    report("A connection with 1.2, and with 12, KB of protocols in its hello", costs, "µs")


def loading(rig: Rig, program: str) -> None:
    def cost(count: int) -> tuple[float, float]:
        with rig.serve("twostep", program, listener=many_routes(count)) as server:
            visit(server, client_context()).close()
            return server.cpu_us() / 1e3, server.memory_kib() / 1024

    times, memories = zip(cost(1000), cost(10000), strict=True)
    report("Starting with 1,000, and with 10,000, routes", list(times), "ms")
    report("Memory with those routes", list(memories), "MiB")


@contextlib.contextmanager
def running(load: H2load, server: Server) -> Iterator[None]:
    with subprocess.Popen(load.command(server), stdout=subprocess.DEVNULL) as process:
        try:
            yield
            if process.poll() is not None:
                raise SystemExit("the competing load ended too soon")
        finally:
            process.kill()


def fairness(rig: Rig, program: str) -> None:
    # RSA, so that the proxy and not the load is what the bursts saturate.
    rivals = {
        "one bulk download": H2load("1m", 100000, "--h1 -c 1"),
        "bursts of 200 RSA handshakes": H2load("1k", 4000, "--h1 -c 4000 -r 200 --rate-period 300ms"),
    }
    with rig.serve("twostep", program, key="rsa") as server:
        for title, rival in rivals.items():

            def beside(rival: H2load = rival) -> float:
                with running(rival, server):
                    return STEADY.p99(server)

            alone, shared = medians(lambda: STEADY.p99(server), beside)
            report(f"p99 of small requests alone, and beside {title}", [alone / 1e3, shared / 1e3], "ms")


def main() -> None:
    every = (connections, routes, rate_limit, workers, sizes, hellos, loading, fairness)
    parts = {part.__name__: part for part in every}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("program")
    parser.add_argument("--part", action="append", choices=parts)
    args = parser.parse_args()
    print(f"{cpu_name()}\n\n| Measure | Result |\n|---|--:|")
    with open_rig() as rig:
        for name in args.part or parts:
            parts[name](rig, args.program)


if __name__ == "__main__":
    main()
