#!/usr/bin/env python3
"""Runs TLS proxies on the same work, side by side, on loopback, and prints a Markdown table.

    versus.py twostep=build/twostep nginx=nginx haproxy=haproxy h2o=h2o hitch=hitch caddy=caddy

Each argument is KIND=PROGRAM. The kind `engine` is twostep with `record_engine: boringssl`.
KIND@LABEL=PROGRAM puts a program in another group, and each twostep is compared within its group.

On two CPUs the load is the bottleneck, so the figure is the proxy's own CPU time for a unit of work.
A machine's speed drifts, so rounds are short and many, and a ratio is taken within each round.
Lower is better throughout.
"""

import argparse
import contextlib
import random
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass

from loads import CHACHA, H2load, Unfinished, idle_memory, resumed_cpu
from rig import Rig, Server, cpu_name, find_programs, kind_of, open_rig

OURS = ("twostep", "engine")
Rounds = dict[str, list[float]]  # Each program's figure in each round.
Results = dict[str, Rounds]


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
    "h1-1k": Row("1 KiB, HTTP/1.1, µs", H2load("1k", 16000, "--h1 -c 64").cpu),
    "h2-1k": Row("1 KiB, HTTP/2, µs", H2load("1k", 16000, "-c 16 -m 8").cpu),
    "h1-aes": Row("1 MiB, HTTP/1.1, AES, µs", H2load("1m", 200, "--h1 -c 8").cpu),
    "h1-chacha": Row("1 MiB, HTTP/1.1, ChaCha, µs", H2load("1m", 200, "--h1 -c 8", CHACHA).cpu),
    "h2-aes": Row("1 MiB, HTTP/2, AES, µs", H2load("1m", 200, "-c 8").cpu),
    "h2-chacha": Row("1 MiB, HTTP/2, ChaCha, µs", H2load("1m", 200, "-c 8", CHACHA).cpu),
    "tcp-aes": Row("1 MiB, tcp, AES, µs", H2load("1m", 200, "--h1 -c 8").cpu, "tcp", hitch=True),
    "tcp-chacha": Row(
        "1 MiB, tcp, ChaCha, µs", H2load("1m", 200, "--h1 -c 8", CHACHA).cpu, "tcp", hitch=True
    ),
    "h1-upload": Row("1 MiB upload, HTTP/1.1, µs", H2load("1m", 96, "--h1 -c 8", upload=True).cpu),
    "h2-upload": Row("1 MiB upload, HTTP/2, µs", H2load("1m", 96, "-c 8", upload=True).cpu),
    "ecdsa": Row("New connection, ECDSA P-256, µs", new_connections(120), hitch=True),
    "rsa": Row("New connection, RSA-2048, µs", new_connections(80), key="rsa", hitch=True),
    "resumed": Row("Resumed connection, P-256, µs", resumed_cpu, hitch=True),
    "p99-calm": Row(
        "p99 at 1,000 requests/s, µs", H2load("1k", 1500, "--h1 -c 5 -r 1 --rate-period 1ms --rps 200").p99
    ),
    "p99": Row(
        "p99 at 4,000 requests/s, µs", H2load("1k", 4000, "--h1 -c 20 -r 1 --rate-period 7ms --rps 200").p99
    ),
    "idle": Row("Idle connection, KiB", idle_memory, hitch=True, repeats=False),
}


def takes_part(kind: str, row: Row) -> bool:
    if kind == "hitch":
        return row.hitch
    return row.mode == "http" or kind in (*OURS, "haproxy")


def measure(rig: Rig, row: Row, programs: dict[str, str], rounds: int) -> Rounds:
    with contextlib.ExitStack() as running:
        servers = {}
        for label, program in programs.items():
            kind = kind_of(label)
            if takes_part(kind, row):
                tls = ", record_engine: boringssl" if kind == "engine" else ""
                started = rig.serve(
                    kind.replace("engine", "twostep"), program, row.mode, key=row.key, tls=tls
                )
                servers[label] = running.enter_context(started)
        figures: Rounds = {label: [] for label in servers}
        for _ in range(1 + rounds if row.repeats else 1):
            for label in random.sample(list(figures), len(figures)):
                try:
                    figures[label].append(row.measure(servers[label]))
                except Unfinished as error:
                    print(f"{label} has no figure for {row.title}: {error}", file=sys.stderr)
                    del figures[label]
        return {label: values[-rounds:] for label, values in figures.items()}  # The first only warms up.


def print_rows(columns: list[str], results: Results, cell: Callable[[Rounds, str], str]) -> None:
    print("\n| Work | " + " | ".join(columns) + " |")
    print("|---" + "|--:" * len(columns) + "|")
    for name, rounds in results.items():
        cells = [cell(rounds, label) if label in rounds else "" for label in columns]
        print(f"| {ROWS[name].title} | " + " | ".join(cells) + " |")


def median_cost(rounds: Rounds, label: str) -> str:
    median = statistics.median(rounds[label])
    return f"{median:,.{int(median < 100)}f}"


def ratio_to_best_peer(rounds: Rounds, label: str) -> str:
    """The median and the quartiles, against the peer of the same group that does best against `label`."""
    ratios = [
        sorted(own / theirs for own, theirs in zip(rounds[label], rounds[peer], strict=True))
        for peer in rounds
        if kind_of(peer) not in OURS and peer.partition("@")[2] == label.partition("@")[2]
    ]
    if not ratios:
        return ""
    worst = max(ratios, key=statistics.median)
    quarter = len(worst) // 4
    spread = f" ({worst[quarter]:.2f}-{worst[-1 - quarter]:.2f})" if quarter else ""
    return f"{statistics.median(worst):.2f}{spread}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("programs", nargs="+", metavar="KIND=PROGRAM")
    parser.add_argument("--row", action="append", choices=ROWS)
    parser.add_argument("--rounds", type=int, default=15)
    args = parser.parse_intermixed_args()
    programs = find_programs(parser, args.programs)
    with open_rig() as rig:
        results = {name: measure(rig, ROWS[name], programs, args.rounds) for name in args.row or ROWS}
    print(cpu_name())
    print_rows(list(programs), results, median_cost)
    print("\nAs a ratio to the best peer, with quartiles:")
    print_rows([label for label in programs if kind_of(label) == "twostep"], results, ratio_to_best_peer)
    if any(labels and next(iter(programs)) not in labels for labels in results.values()):
        sys.exit("the first program did not finish every row")


if __name__ == "__main__":
    main()
