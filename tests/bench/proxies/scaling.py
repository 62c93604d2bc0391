#!/usr/bin/env python3
"""Measures the parts of a new connection that workers cannot do side by side, and works out what they allow.

scaling.py build/twostep
"""

import argparse
import contextlib
import os
import re
import signal
import socket
import statistics
import subprocess
import time
from collections import Counter
from pathlib import Path

from loads import client_context, new_connections, visit
from rig import Rig, cpu_name, open_rig

ROUNDS = 9
WORKERS = 64
BACKLOG = 3000
HANDOVER_US = 0.1  # An assumption: about what a cache line takes between two dies of a large server.
# Atomic instructions, by the function that has them. No two of these kinds write to one object.
KINDS = {
    "private": "malloc|_int_free|asynccancel",  # glibc's, on the thread's own memory.
    "Locks": "pthread_",
    "BoringSSL's reference counts": "CRYPTO_refcount",
    "twostep's reference counts and quotas": "",
}


def connection_cost(rig: Rig, program: str) -> float:
    with rig.serve("twostep", program) as server:
        return statistics.median(new_connections(192, 64)(server) for _ in range(ROUNDS))


def accepting_cost(rig: Rig, program: str) -> float:
    """What the first worker spends on each connection of a backlog."""
    with rig.serve("twostep", program, workers=WORKERS) as server:
        visit(server, client_context()).close()
        tasks = Path(f"/proc/{server.pid}/task")
        first = next(task for task in tasks.iterdir() if (task / "comm").read_text() == "worker-0\n")

        def cpu_us() -> float:
            return int((first / "schedstat").read_text().split()[0]) / 1e3

        def one_round() -> float:
            with contextlib.ExitStack() as held:
                os.kill(server.pid, signal.SIGSTOP)
                for _ in range(BACKLOG):
                    held.enter_context(socket.create_connection((server.address, server.port), 10))
                before = cpu_us()
                os.kill(server.pid, signal.SIGCONT)
                visit(server, client_context()).close()  # It is the last in the queue.
                cost = (cpu_us() - before) / BACKLOG
            time.sleep(0.3)  # For them to close.
            return cost

        return statistics.median(one_round() for _ in range(ROUNDS))


def shared_writes(rig: Rig, program: str, count: int = 100) -> Counter[str]:
    """The atomic instructions of a connection. Workers write what they share with one, or under a lock."""
    profile, wrapper = rig.folder / "profile", rig.folder / "callgrind"
    wrapper.write_text(
        "#!/bin/sh\nexec valgrind --tool=callgrind --collect-bus=yes --compress-strings=no "
        f'--callgrind-out-file={profile} {program} "$@"\n'
    )
    wrapper.chmod(0o755)
    with rig.serve("twostep", str(wrapper), workers=2) as server:
        for order in ("--zero", "--dump"):  # The first round only warms up.
            for _ in range(count):
                visit(server, client_context()).close()
            subprocess.run(["callgrind_control", order, str(server.pid)], check=True, capture_output=True)
    # A line has a position, instructions and bus events. The one after `calls=` holds a callee's.
    own_costs = re.sub(r"(?m)^calls=.*\n.*\n", "", Path(f"{profile}.1").read_text())
    writes: Counter[str] = Counter()
    for function in own_costs.split("\nfn=")[1:]:
        name, _, lines = function.partition("\n")
        kind = next(kind for kind, pattern in KINDS.items() if re.search(pattern, name))
        writes[kind] += sum(map(int, re.findall(r"(?m)^[-+*\d]+ \d+ (\d+)", lines))) / count
    del writes["private"]
    return writes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("program")
    program = parser.parse_args().program
    with open_rig() as rig:
        whole, accepting = connection_cost(rig, program), accepting_cost(rig, program)
        writes = shared_writes(rig, program)
    print(f"{cpu_name()}\n\n| For each connection | Measured | Ceiling, times one worker |\n|---|--:|--:|")
    print(f"| All the work, in a burst | {whole:.0f} µs | |")
    print(f"| The accepting worker's, among {WORKERS} | {accepting:.1f} µs | {whole / accepting:.0f} |")
    for kind, count in writes.most_common():
        print(f"| {kind} | {count:.0f} writes | {whole / (count * HANDOVER_US):.0f} |")


if __name__ == "__main__":
    main()
