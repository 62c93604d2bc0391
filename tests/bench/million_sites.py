#!/usr/bin/env python3
"""Measures `certificate_directory` with a million names, beside a twostep that has one certificate.

    TWOSTEP=build/twostep tests/bench/million_sites.py [--key rsa] [--sites N]

The files are hard links, which costs twostep the same as distinct files but spares the disk. They are made
in a temporary folder and removed afterwards. Handshakes are full TLS 1.3 ones on P-256, and their cost is
the CPU time of the whole twostep process, compared round by round.
"""

import argparse
import contextlib
import os
import random
import signal
import socket
import ssl
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "e2e"))

from harness import Authority, Twostep, client_context, peak_memory

LINKS_PER_FILE = 50_000  # ext4 allows 65,000.
CACHED_NAMES = 2_000
BATCH = 100
HANDSHAKE_RECORD = b"\x16"


def name(number):
    return f"s{number}.sites.test"


def fill(folder, pem, count):
    folder.mkdir()
    for number in range(count):
        path = f"{folder}/{name(number)}.pem"
        if number % LINKS_PER_FILE == 0:
            original = path
            Path(path).write_bytes(pem)
        else:
            os.link(original, path)


def cpu_us(proxy):
    tasks = Path(f"/proc/{proxy.pid}/task").glob("*/schedstat")
    return sum(int(task.read_text().split()[0]) for task in tasks) / 1e3


def peak_mib(proxy):
    return peak_memory(proxy.pid) / (1 << 20)


def visit(proxy, context, numbers):
    """Returns the CPU time of one handshake in microseconds. With no default, a site that is missed fails."""
    before = cpu_us(proxy)
    for number in numbers:
        with socket.create_connection(("127.0.0.1", proxy.port), 10) as plain:
            context.wrap_socket(plain, server_hostname=name(number)).close()
    return (cpu_us(proxy) - before) / len(numbers)


def knock(proxy, context, numbers):
    """Has twostep load each site and sign with its key, but spares the slow client its half of the work."""
    hellos = {}
    for number in numbers:
        wanted = name(number)
        stand_in = "x" * len(wanted)
        if stand_in not in hellos:
            sent = ssl.MemoryBIO()
            with contextlib.suppress(ssl.SSLWantReadError):
                context.wrap_bio(ssl.MemoryBIO(), sent, server_hostname=stand_in).do_handshake()
            hellos[stand_in] = sent.read()
        with socket.create_connection(("127.0.0.1", proxy.port), 10) as plain:
            plain.sendall(hellos[stand_in].replace(stand_in.encode(), wanted.encode()))
            if not plain.recv(65536).startswith(HANDSHAKE_RECORD):
                raise SystemExit(f"{wanted} was refused")


@contextlib.contextmanager
def running(folder, ca, tls):
    folder.mkdir()
    proxy = Twostep(folder, ca, {"tls": tls})
    began = time.monotonic()
    try:
        proxy.start()
        proxy.start_seconds = time.monotonic() - began
        yield proxy
    finally:
        proxy.stop()


def compare(single, many, context, sites, rounds):
    """Each kind of visit: its median cost, and its median ratio to the single site's in the same round."""
    cached = range(min(CACHED_NAMES, sites))
    knock(many, context, cached)
    kinds = {
        "one configured certificate": lambda: visit(single, context, random.choices(cached, k=BATCH)),
        f"one of {len(cached):,} cached names": lambda: visit(many, context, random.choices(cached, k=BATCH)),
        "a name at random": lambda: visit(many, context, random.choices(range(sites), k=BATCH)),
    }
    runs = [[measure() for measure in kinds.values()] for _ in range(rounds)]
    for column, kind in enumerate(kinds):
        cost = statistics.median(run[column] for run in runs)
        ratio = statistics.median(run[column] / run[0] for run in runs)
        print(f"handshake, {kind}: {cost:.0f} us, {ratio:.3f}x", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sites", type=int, default=1_000_000)
    parser.add_argument("--key", choices=["ecdsa", "rsa"], default="ecdsa")
    parser.add_argument("--visits", type=int, default=15_000, help="at random, before memory is read")
    parser.add_argument(
        "--rounds", type=int, default=30, help="of timing; 80 or more would evict cached names"
    )
    options = parser.parse_args()
    random.seed(1)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the files are removed.

    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        root = Authority(folder)
        site = Authority(folder, "issuer", parent=root).issue("*.sites.test", key_type=options.key)
        fill(folder / "sites", site.key.read_bytes() + site.cert.read_bytes(), options.sites)
        context = client_context(None, "1.3")  # Verifying would only slow the client.
        context.set_ecdh_curve("prime256v1")  # Some systems offer P-384 first, whose cost hides all else.

        single = stack.enter_context(running(folder / "single", root, {"certificates": [site.config]}))
        directory = {"certificates": None, "certificate_directory": folder / "sites"}
        many = stack.enter_context(running(folder / "many", root, directory))
        print(f"ready with {options.sites:,} sites: {many.start_seconds:.3f} s", flush=True)
        if options.rounds:
            compare(single, many, context, options.sites, options.rounds)
        if options.visits:
            knock(many, context, random.choices(range(options.sites), k=options.visits))
            print(f"peak memory after {options.visits:,} more visits at random: {peak_mib(many):.0f} MiB")


if __name__ == "__main__":
    main()
