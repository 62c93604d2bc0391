"""Lets proxies take turns at rows of work, and prints the figures as Markdown tables.

On two CPUs the load is the bottleneck, so the figure is the proxy's own CPU time for a unit of work.
A machine's speed drifts, so rounds are short and many, and a ratio is taken within each round.
"""

import argparse
import contextlib
import random
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass, field

from loads import Unfinished
from rig import Rig, Server, cpu_name, find_programs, kind_of

OURS = ("twostep", "engine")
Rounds = dict[str, list[float]]  # Each program's figure in each round.
Results = dict[str, Rounds]  # By the row's title.


@dataclass(frozen=True)
class Row:
    title: str
    measure: Callable[[Server], float]
    mode: str = "http"
    settings: dict[str, object] = field(default_factory=dict)  # For the configurations.
    # hitch relays bytes and reads no HTTP, so it can do only the rows that need none read.
    hitch: bool = False
    repeats: bool = True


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
                    kind.replace("engine", "twostep"), program, row.mode, tls=tls, **row.settings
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
    for title, rounds in results.items():
        cells = [cell(rounds, label) if label in rounds else "" for label in columns]
        print(f"| {title} | " + " | ".join(cells) + " |")


def median_cost(rounds: Rounds, label: str) -> str:
    median = statistics.median(rounds[label])
    return f"{median:,.{int(median < 100)}f}"


def ratios(rounds: Rounds, label: str, peer: str) -> list[float]:
    return sorted(own / theirs for own, theirs in zip(rounds[label], rounds[peer], strict=True))


def with_quartiles(ordered: list[float], digits: int = 2) -> str:
    quarter = len(ordered) // 4
    spread = f" ({ordered[quarter]:.{digits}f}-{ordered[-1 - quarter]:.{digits}f})" if quarter else ""
    return f"{statistics.median(ordered):.{digits}f}{spread}"


def ratio_to_best_peer(rounds: Rounds, label: str) -> str:
    """The median and the quartiles, against the peer of the same group that does best against `label`."""
    against_each = [
        ratios(rounds, label, peer)
        for peer in rounds
        if kind_of(peer) not in OURS and peer.partition("@")[2] == label.partition("@")[2]
    ]
    return with_quartiles(max(against_each, key=statistics.median)) if against_each else ""


def parse_command_line(usage: str, rows: dict[str, Row]) -> tuple[dict[str, str], list[Row], int]:
    """The programs by their labels, the chosen rows, and the number of rounds."""
    parser = argparse.ArgumentParser(description=usage, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("programs", nargs="+", metavar="KIND=PROGRAM")
    parser.add_argument("--row", action="append", choices=rows)
    parser.add_argument("--rounds", type=int, default=15)
    args = parser.parse_intermixed_args()
    return find_programs(parser, args.programs), [rows[name] for name in args.row or rows], args.rounds


def compare(rig: Rig, programs: dict[str, str], rows: list[Row], rounds: int) -> None:
    results = {row.title: measure(rig, row, programs, rounds) for row in rows}
    print(cpu_name())
    print_rows(list(programs), results, median_cost)
    if ours := [label for label in programs if kind_of(label) == "twostep"]:
        print("\nAs a ratio to the best peer, with quartiles:")
        print_rows(ours, results, ratio_to_best_peer)
    if any(labels and next(iter(programs)) not in labels for labels in results.values()):
        sys.exit("the first program did not finish every row")
