#!/usr/bin/python3
"""Measures a normal client beside each greedy one, on loopback, and prints a Markdown table.

    overload.py twostep=build/twostep nginx=nginx haproxy=haproxy

Each proxy has one worker, its default limits, and the same number of descriptors. The normal client
takes turns at HTTP/1.1 and HTTP/2, on new and kept connections, and waits two seconds for an answer.
A cell holds the share of its requests that were served, their p99, and the proxy's peak resident memory.
"""

import argparse
import math
import sys
from pathlib import Path

from rig import Rig, Server, cpu_name, find_programs, kind_of, open_rig

sys.path.insert(0, str(Path(__file__).parents[2] / "e2e"))

from harness import PATIENCE, peak_memory
from harness.greed import PATTERNS, Pattern, greed_backend, start_greed

DESCRIPTORS = 2048
RATE = 200
STOCK = {"twostep": "twostep", "nginx": "stock-nginx", "haproxy": "stock-haproxy"}
HTTP2_BACKEND = {
    "upstream": ", protocol: http2",
    "nginx_pass": "grpc_pass grpc://app",  # Its only way to speak HTTP/2 to a backend.
    "haproxy_server": "proto h2",
}


def latencies(server: Server, seconds: float, addresses: int = 1) -> list[float]:
    """Seconds, and infinite for a request that failed."""
    options = {"from": "127.2.0.1", "addresses": addresses, "rate": RATE, "duration": f"{seconds}s"}
    with start_greed("normal", port=server.port, **options) as normal:
        return [float(line) for line in normal.process.stdout]


def summary(server: Server, times: list[float]) -> str:
    served = sorted(filter(math.isfinite, times))
    share = f"{math.floor(1000 * len(served) / len(times)) / 10:g}%"  # Rounded down, so 100% means all.
    p99 = f"{1e3 * served[len(served) * 99 // 100]:,.1f} ms" if served else "no p99"
    peak = peak_memory(server.pid)
    return f"{share}, {p99}, " + (f"{peak >> 20:,} MiB" if peak else "crashed")


def measure(rig: Rig, kind: str, program: str, pattern: Pattern | None, args: argparse.Namespace) -> str:
    limits = f"--nofile={DESCRIPTORS}" + (f" --data={args.memory << 20}" if args.memory else "")
    settings = HTTP2_BACKEND if pattern and pattern.backend == "http2" else {}
    with (
        greed_backend() as origin,
        rig.serve(STOCK[kind], program, limits=limits, origin=origin, **settings) as server,
    ):
        if math.inf in latencies(server, 0.05):
            raise SystemExit(f"{kind} fails with no greedy client")
        if not pattern:
            return summary(server, latencies(server, args.seconds))
        with pattern.start(server.port, DESCRIPTORS) as greed:
            if not greed.is_pressing(PATIENCE):
                raise SystemExit(f"the greedy client did not settle on {kind}")
            # Beside a crowd, one address with several connections would itself be the heaviest.
            return summary(server, latencies(server, args.seconds, 4 if pattern.crowd else 1))


def main() -> None:
    rows = {"none": None} | PATTERNS
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("programs", nargs="+", metavar="KIND=PROGRAM")
    parser.add_argument("--row", action="append", choices=rows)
    parser.add_argument("--seconds", type=float, default=2, help="how long the normal client asks")
    parser.add_argument("--memory", type=int, metavar="MIB", help="caps each proxy's data")
    args = parser.parse_intermixed_args()
    programs = find_programs(parser, args.programs)
    print(f"{cpu_name()}\n\n| Greedy client | {' | '.join(programs)} |\n|---{'|--:' * len(programs)}|")
    with open_rig() as rig:
        for name in args.row or rows:
            cells = [
                measure(rig, kind_of(label), program, rows[name], args) for label, program in programs.items()
            ]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
