#!/usr/bin/env python3
"""Times a first visit over a slow, lossy link, with HTTP/3 beside HTTP/2, and prints Markdown tables.

    first_byte.py twostep=build/twostep nginx=PROGRAM haproxy=PROGRAM h2o=PROGRAM caddy=PROGRAM

Each trial opens a connection with a full handshake and fetches 128 KiB. Times count from the first
packet, and the first byte is the response's head. Needs root, and the packages that ../link.py names.
"""

import argparse
import contextlib
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from http3_loads import build_visitor, visitors
from loads import Unfinished
from rig import Server, find_programs, kind_of, open_rig

sys.path.insert(0, str(Path(__file__).parents[1]))

from link import SERVER, SUMMARIES, Link

VERSIONS = 2, 3
MARKS = "First byte", "Last byte"
Samples = dict[str, list[float]]  # Milliseconds, by the title of their column.


def measure(link: Link, server: Server, trials: int) -> Samples:
    def visit(version: int) -> list[tuple[float, ...]]:
        with visitors(server, "128k", trials, f"-http {version} -pause 40ms", link.in_client) as times:
            return times

    with ThreadPoolExecutor() as pool:
        times = dict(zip(VERSIONS, pool.map(visit, VERSIONS), strict=True))
    return {
        f"{mark}, HTTP/{version}": [trial[index] for trial in times[version]]
        for index, mark in enumerate(MARKS)
        for version in VERSIONS
    }


def print_tables(results: dict[str, Samples]) -> None:
    columns = next(iter(results.values()))
    for corner, summary in SUMMARIES.items():
        print(f"\n| {corner} | " + " | ".join(columns) + " |")
        print("|---" + "|--:" * len(columns) + "|")
        for title, samples in results.items():
            print(f"| {title} | " + " | ".join(map(summary, samples.values())) + " |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("programs", nargs="+", metavar="KIND=PROGRAM")
    parser.add_argument("--round-trip", type=int, default=100, help="ms")
    parser.add_argument("--loss", type=float, nargs="+", default=[0, 2], help="percent, in each direction")
    parser.add_argument("--trials", type=int, default=200, help="for each program, version and loss")
    args = parser.parse_intermixed_args()
    programs = find_programs(parser, args.programs)
    build_visitor()

    results = {}
    with contextlib.ExitStack() as stack:
        link = Link(stack, args.round_trip, here=SERVER)
        rig = stack.enter_context(open_rig(SERVER, http3=True))
        for loss in args.loss:
            link.set_path(loss, "cubic")
            for label, program in programs.items():
                title = f"{label}, {loss:g}% loss"
                with rig.serve(kind_of(label), program) as server:
                    try:
                        measure(link, server, 1)  # So that no trial waits for ARP or a cold start.
                        results[title] = measure(link, server, args.trials)
                    except Unfinished as error:
                        print(f"There is no figure for {title}: {error}", file=sys.stderr)
    if results:
        print_tables(results)
    if len(results) < len(args.loss) * len(programs):
        sys.exit("not every program finished")


if __name__ == "__main__":
    main()
