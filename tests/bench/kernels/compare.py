#!/usr/bin/python3
"""Times twostep's kernels beside BoringSSL, OpenSSL and ipsec-mb, and prints Markdown tables.

Build the target kernel_bench first. All libraries take turns on one core, a fraction of a millisecond at a
time, and each figure is the fastest of its batches.
"""

import argparse
import itertools
import os
import statistics
import subprocess
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path

CIPHERS = ["aes-128-gcm", "aes-256-gcm", "chacha20-poly1305"]
OPERATIONS = ["seal", "open"]
FULL_RECORD = 16384
# BoringSSL reads this mask too. It hides AES-NI and PCLMULQDQ.
WITHOUT_AES = {"OPENSSL_ia32cap": "~0x200000200000000", "TWOSTEP_CPU_DISABLE": "aes"}


class Timer:
    """One running copy of a program built from timer.cc."""

    def __init__(self, program, environment=None):
        self.process = subprocess.Popen(
            [program],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | (environment or {}),
        )

    def ask(self, *words):
        print(*words, file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        if not answer.endswith("\n"):
            sys.exit(f"{self.process.args[0]} failed on {words}")
        return answer.split()


@dataclass
class Contender:
    label: str
    cipher: str
    timer: Timer
    implementation: str
    own: bool = False
    ns: dict = field(default_factory=dict)  # By operation and size.


def find_contenders(build, upstream):
    """For each cipher, our default kernel comes first."""
    ours = Timer(build / "time_twostep")
    peers = [("BoringSSL", ours, "boringssl")]
    if upstream:
        peers.append(("BoringSSL upstream", Timer(upstream / "time_twostep"), "boringssl"))
    for label, program in [("OpenSSL", "time_openssl"), ("ipsec-mb", "time_ipsec_mb")]:
        if (build / program).exists():
            peers.append((label, Timer(build / program), label.lower()))
        else:
            print(f"{label} is left out: {build / program} was not built", file=sys.stderr)
    for cipher in CIPHERS:
        kernels = ours.ask(cipher, "list")[:-1]
        if not kernels:
            sys.exit(f"this CPU has no kernel for {cipher}")
        yield from (Contender(f"twostep {kernel}", cipher, ours, kernel, own=True) for kernel in kernels)
        yield from (Contender(label, cipher, timer, name) for label, timer, name in peers)


def measure(contenders, cells, rounds):
    tags = {}
    for _, cell, who in itertools.product(range(rounds), cells, contenders):
        operation, size = cell
        ns, tag = who.timer.ask(who.cipher, operation, who.implementation, size)
        if tags.setdefault((who.cipher, size), tag) != tag:
            sys.exit(f"{who.label} disagrees with the others on {who.cipher} at {size} bytes")
        who.ns[cell] = min(float(ns), who.ns.get(cell, float("inf")))


def print_row(*cells):
    print("|", " | ".join(cells), "|")


def print_table(rivals, sizes):
    """Returns our speed as a multiple of the fastest peer's, for each cell."""
    ours, peers = rivals[0], [who for who in rivals if not who.own]
    cells = [[(operation, size) for operation in OPERATIONS] for size in sizes]

    def row(label, value, style):
        print_row(label, *(" / ".join(format(value(cell), style) for cell in pair) for pair in cells))

    def lead(cell, over):
        return min(who.ns[cell] for who in over) / ours.ns[cell]

    print_row(f"{ours.cipher}, ns to seal / open", *(f"{size:,} B" for size in sizes))
    print_row("---", *["---:"] * len(sizes))
    for who in rivals:
        row(who.label, who.ns.get, ",.0f")
    row("**Times BoringSSL**", lambda cell: lead(cell, peers[:1]), ".2f")
    row("**Times the fastest peer**", lambda cell: lead(cell, peers), ".2f")
    print()
    return [lead(cell, peers) for cell in ours.ns]


def print_runs(by_cipher, rounds):
    ours = [replace(rivals[0], ns={}) for rivals in by_cipher]
    sizes = [256, 1369, 4229]
    measure(ours, list(itertools.product(["seal", "run"], sizes)), rounds)
    print_row("Ten records in one call, times ten calls", *(f"{size:,} B" for size in sizes))
    print_row("---", *["---:"] * len(sizes))
    for who in ours:
        print_row(who.cipher, *(f"{who.ns['seal', size] / who.ns['run', size]:.2f}" for size in sizes))
    print()


def print_client_without_aes(build, rounds):
    timer = Timer(build / "time_twostep", WITHOUT_AES)
    clients = [Contender(cipher, cipher, timer, "boringssl") for cipher in CIPHERS]
    cell = ("open", FULL_RECORD)
    measure(clients, [cell], rounds)
    print_row("BoringSSL without AES instructions", "ms to decrypt 1 MB", "Times ChaCha's cost")
    print_row("---", "---:", "---:")
    for client in clients:
        ns = client.ns[cell]
        print_row(client.label, f"{ns / FULL_RECORD:.2f}", f"{ns / clients[-1].ns[cell]:.1f}")


def plot(by_cipher, sizes, path):
    import matplotlib.pyplot as plt  # Only --plot needs it.

    plt.rcParams["svg.fonttype"] = "none"
    figure, panels = plt.subplots(1, len(by_cipher), figsize=(11, 3.8), sharey=True, layout="constrained")
    for panel, rivals in zip(panels, by_cipher, strict=True):
        for who in [rivals[0], *(who for who in rivals if not who.own)]:
            costs = [who.ns["seal", size] / size for size in sizes]
            panel.loglog(sizes, costs, marker=".", linewidth=2.5 if who.own else 1, label=who.label)
        panel.set(title=rivals[0].cipher, xlabel="Record bytes")
        panel.set_xticks(sizes, [f"{size:,}" for size in sizes])
        panel.minorticks_off()
        panel.grid(alpha=0.3)
        panel.legend(fontsize="small")
    ticks = [0.1, 0.2, 0.5, 1, 2, 5]
    panels[0].set_yticks(ticks, map(str, ticks))
    panels[0].set_ylabel("ns per byte sealed")
    figure.savefig(path, metadata={"Date": None})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build folder")
    parser.add_argument("--upstream", type=Path, help="a second one, built with BORINGSSL_ROOT")
    parser.add_argument("--sizes", type=int, nargs="+", default=[64, 256, 1369, 4229, FULL_RECORD])
    parser.add_argument("--rounds", type=int, default=300, help="batches for each figure")
    parser.add_argument("--plot", type=Path, help="an SVG file to write; needs matplotlib")
    args = parser.parse_args()
    if not all(0 < size <= FULL_RECORD for size in args.sizes) or args.rounds < 1:
        parser.error(f"sizes run from 1 to {FULL_RECORD}, and rounds from 1")
    for build in filter(None, [args.build, args.upstream]):
        if not (build / "time_twostep").exists():
            parser.error(f"first run: cmake --build {build} --target kernel_bench")

    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    contenders = list(find_contenders(args.build, args.upstream))
    measure(contenders, list(itertools.product(OPERATIONS, args.sizes)), args.rounds)
    by_cipher = [[who for who in contenders if who.cipher == cipher] for cipher in CIPHERS]
    leads = [lead for rivals in by_cipher for lead in print_table(rivals, args.sizes)]
    mean = statistics.geometric_mean(leads)
    print(f"Times the fastest peer of each cell: geometric mean {mean:.2f}, lowest {min(leads):.2f}.\n")
    print_runs(by_cipher, args.rounds)
    if os.uname().machine == "x86_64":
        print_client_without_aes(args.build, min(args.rounds, 50))
    if args.plot:
        plot(by_cipher, args.sizes, args.plot)


if __name__ == "__main__":
    main()
