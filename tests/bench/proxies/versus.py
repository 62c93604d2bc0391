#!/usr/bin/env python3
"""Runs TLS proxies on the same work, side by side, on loopback, and prints a Markdown table.

    versus.py twostep=build/twostep nginx=nginx haproxy=haproxy h2o=h2o hitch=hitch caddy=caddy

Each argument is KIND=PROGRAM; write KIND@LABEL=PROGRAM to run two builds of one kind. The kind
`engine` is twostep with `record_engine: boringssl`. On two CPUs the load is the bottleneck, so the
figure is the proxy's own CPU time for a unit of work, as the median of interleaved rounds.
Lower is better throughout.
"""

import argparse
import contextlib
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass

from loads import CHACHA, H2load, Unfinished, idle_memory, resumed_cpu
from rig import Rig, Server, cpu_name, find_program, open_rig

Results = dict[str, dict[str, float]]


@dataclass(frozen=True)
class Row:
    title: str
    measure: Callable[[Server], float]
    mode: str = "http"
    key: str = "ecdsa"
    # hitch relays bytes and reads no HTTP, so it can do only the rows that need none read.
    hitch: bool = False
    repeats: bool = True


def new_connections(count: int) -> Callable[[Server], float]:
    return H2load("1k", count, f"--h1 -c {count} -r 10 --rate-period 20ms").cpu


ROWS = {
    "h1-1k": Row("1 KiB, HTTP/1.1, µs", H2load("1k", 20000, "--h1 -c 64").cpu),
    "h2-1k": Row("1 KiB, HTTP/2, µs", H2load("1k", 20000, "-c 16 -m 8").cpu),
    "h1-aes": Row("1 MiB, HTTP/1.1, AES, µs", H2load("1m", 600, "--h1 -c 8").cpu),
    "h1-chacha": Row("1 MiB, HTTP/1.1, ChaCha, µs", H2load("1m", 400, "--h1 -c 8", CHACHA).cpu),
    "h2-aes": Row("1 MiB, HTTP/2, AES, µs", H2load("1m", 600, "-c 8").cpu),
    "h2-chacha": Row("1 MiB, HTTP/2, ChaCha, µs", H2load("1m", 400, "-c 8", CHACHA).cpu),
    "tcp-aes": Row("1 MiB, tcp, AES, µs", H2load("1m", 600, "--h1 -c 8").cpu, "tcp", hitch=True),
    "tcp-chacha": Row(
        "1 MiB, tcp, ChaCha, µs", H2load("1m", 400, "--h1 -c 8", CHACHA).cpu, "tcp", hitch=True
    ),
    "h1-upload": Row("1 MiB upload, HTTP/1.1, µs", H2load("1m", 240, "--h1 -c 8", upload=True).cpu),
    "h2-upload": Row("1 MiB upload, HTTP/2, µs", H2load("1m", 240, "-c 8", upload=True).cpu),
    "ecdsa": Row("New connection, ECDSA P-256, µs", new_connections(500), hitch=True),
    "rsa": Row("New connection, RSA-2048, µs", new_connections(300), key="rsa", hitch=True),
    "resumed": Row("Resumed connection, P-256, µs", resumed_cpu, hitch=True),
    "p99": Row(
        "p99 at 4,000 requests/s, µs", H2load("1k", 6000, "--h1 -c 20 -r 1 --rate-period 7ms --rps 200").p99
    ),
    "idle": Row("Idle connection, KiB", idle_memory, hitch=True, repeats=False),
}


def takes_part(kind: str, row: Row) -> bool:
    if kind == "hitch":
        return row.hitch
    return row.mode == "http" or kind in ("twostep", "engine", "haproxy")


def measure(rig: Rig, row: Row, programs: dict[str, str], rounds: int) -> dict[str, float]:
    with contextlib.ExitStack() as running:
        servers = {}
        for label, program in programs.items():
            kind = label.split("@")[0]
            if takes_part(kind, row):
                tls = ", record_engine: boringssl" if kind == "engine" else ""
                started = rig.serve(
                    kind.replace("engine", "twostep"), program, row.mode, key=row.key, tls=tls
                )
                servers[label] = running.enter_context(started)
        figures: dict[str, list[float]] = {label: [] for label in servers}
        for _ in range(rounds if row.repeats else 1):
            for label in list(figures):
                try:
                    figures[label].append(row.measure(servers[label]))
                except Unfinished as error:
                    print(f"{label} has no figure for {row.title}: {error}", file=sys.stderr)
                    del figures[label]
        return {label: statistics.median(values) for label, values in figures.items()}


def print_table(results: Results, labels: list[str]) -> None:
    print("| Work | " + " | ".join(labels) + " |")
    print("|---" + "|--:" * len(labels) + "|")
    for name, row in results.items():
        cells = [f"{row[label]:,.{int(row[label] < 100)}f}" if label in row else "" for label in labels]
        print(f"| {ROWS[name].title} | " + " | ".join(cells) + " |")


def print_ratios(results: Results, first: str) -> None:
    print(f"\n| Work | {first} to the best peer | Which is |\n|---|--:|---|")
    for name, row in results.items():
        peers = [label for label in row if label.split("@")[0] not in ("twostep", "engine")]
        if peers and first in row:
            best = min(peers, key=row.__getitem__)
            print(f"| {ROWS[name].title} | {row[first] / row[best]:.2f} | {best} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("programs", nargs="+", metavar="KIND=PROGRAM")
    parser.add_argument("--row", action="append", choices=ROWS)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_intermixed_args()
    programs = {}
    for argument in args.programs:
        label, _, name = argument.partition("=")
        programs[label] = find_program(name) or parser.error(f"cannot find the program in {argument}")
    with open_rig() as rig:
        results = {name: measure(rig, ROWS[name], programs, args.rounds) for name in args.row or ROWS}
    print(cpu_name() + "\n")
    print_table(results, list(programs))
    print_ratios(results, next(iter(programs)))
    if any(labels and next(iter(programs)) not in labels for labels in results.values()):
        sys.exit("the first program did not finish every row")


if __name__ == "__main__":
    main()
