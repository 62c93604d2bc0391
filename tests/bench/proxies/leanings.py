#!/usr/bin/env python3
"""Measures what a `tls.leanings` rule saves curl and costs twostep on a download, and prints Markdown tables.

    leanings.py build/twostep

curl lists AES first on any CPU. It downloads from a twostep without a rule, and from one whose rule gives
it ChaCha20, both with its AES instructions and with OpenSSL told to do without them. The four take turns.
Needs x86-64, nginx, and a curl on the same OpenSSL as the `openssl` command.
"""

import argparse
import contextlib
import os
import random
import re
import resource
import statistics
import subprocess
import sys
from dataclasses import dataclass

from loads import AES, CHACHA
from rig import Server, cpu_name, find_programs, open_rig
from rounds import with_quartiles

SIZE = 128 << 20
RULE = ", leanings: [{leaning: chacha, networks: [127.0.0.0/8]}]"

# The first two words of OPENSSL_ia32cap: AES-NI and PCLMULQDQ, then VAES and VPCLMULQDQ.
AES_BITS = (1 << 57 | 1 << 33, 1 << 41 | 1 << 42)
MASKED, UNMASKED = "curl without AES instructions", "curl with them"
PLAIN_ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "OPENSSL_ia32cap"}
ENVIRONMENTS = {
    MASKED: PLAIN_ENVIRONMENT | {"OPENSSL_ia32cap": ":".join(f"~{bits:#x}" for bits in AES_BITS)},
    UNMASKED: PLAIN_ENVIRONMENT,
}
# If the mask does not make a download under AES-GCM this many times as costly, curl has ignored it.
LEAST_SLOWDOWN = 2


@dataclass(frozen=True)
class Cost:
    """Milliseconds of CPU for one download, user and system time together."""

    curl: float
    twostep: float


Costs = dict[tuple[str, str], list[Cost]]  # In each round, by the client and its suite.


def output(client: str, *command: str) -> str:
    return subprocess.run(
        command, env=ENVIRONMENTS[client], capture_output=True, text=True, check=True
    ).stdout


def uses_aes_instructions(client: str) -> bool:
    """Whether OpenSSL has any of them left, by its own account."""
    words = re.search(r"OPENSSL_ia32cap=(0x\w+):(0x\w+)", output(client, "openssl", "info", "-cpusettings"))
    if not words:
        sys.exit("the mask is for OpenSSL on x86-64")
    return any(int(word, 16) & bits for word, bits in zip(words.groups(), AES_BITS, strict=True))


def children_cpu_ms() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (usage.ru_utime + usage.ru_stime) * 1e3


def download(client: str, suite: str, server: Server) -> Cost:
    command = (
        f"curl -qsvf --noproxy * --http1.1 --max-time 60 --cacert {server.folder}/ecdsa.crt -o /dev/null "
        f"-w %{{size_download}} --resolve localhost:{server.port}:{server.address} "
        f"https://localhost:{server.port}/download"
    )
    curl_before, twostep_before = children_cpu_ms(), server.cpu_us()
    done = subprocess.run(command.split(), env=ENVIRONMENTS[client], capture_output=True, text=True)
    cost = Cost(children_cpu_ms() - curl_before, (server.cpu_us() - twostep_before) / 1e3)
    if done.returncode or done.stdout != str(SIZE) or f"using TLSv1.3 / {suite}" not in done.stderr:
        sys.exit(f"{client} did not get the whole file under {suite}:\n{done.stderr}")
    return cost


def measure(program: str, rounds: int) -> Costs:
    with open_rig() as rig, contextlib.ExitStack() as running:
        with (rig.folder / "download").open("wb") as file:
            file.truncate(SIZE)  # A hole takes no memory, and as long to encrypt as anything else.
        servers = {
            suite: running.enter_context(rig.serve("twostep", program, tls=rule))
            for suite, rule in ((AES, ""), (CHACHA, RULE))
        }
        costs: Costs = {(client, suite): [] for client in ENVIRONMENTS for suite in servers}
        for _ in range(1 + rounds):
            for client, suite in random.sample(list(costs), len(costs)):
                costs[client, suite].append(download(client, suite, servers[suite]))
    return {case: values[1:] for case, values in costs.items()}  # The first only warms up.


def print_table(costs: Costs) -> None:
    print(f"\n| CPU for {SIZE >> 20} MiB | No rule: AES-128-GCM, ms | Rule: ChaCha20, ms | Ratio |")
    print("|---|--:|--:|--:|")
    for party in "curl", "twostep":
        for client in ENVIRONMENTS:
            plain, ruled = (
                [getattr(cost, party) for cost in costs[client, suite]] for suite in (AES, CHACHA)
            )
            ratios = sorted(new / old for new, old in zip(ruled, plain, strict=True))
            cells = [
                with_quartiles(sorted(plain), 0),
                with_quartiles(sorted(ruled), 0),
                with_quartiles(ratios),
            ]
            print(f"| {client if party == 'curl' else f'twostep, for {client}'} | {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("twostep")
    parser.add_argument("--rounds", type=int, default=21)
    args = parser.parse_args()
    program = find_programs(parser, [f"twostep={args.twostep}"])["twostep"]
    if uses_aes_instructions(MASKED) or not uses_aes_instructions(UNMASKED):
        sys.exit("OpenSSL must have AES instructions without the mask, and none with it")

    costs = measure(program, args.rounds)
    masked_aes, masked_chacha = costs[MASKED, AES], costs[MASKED, CHACHA]
    slowdown = statistics.median(
        masked.curl / unmasked.curl for masked, unmasked in zip(masked_aes, costs[UNMASKED, AES], strict=True)
    )
    if slowdown < LEAST_SLOWDOWN:
        sys.exit(f"the mask did not reach curl: it made AES only {slowdown:.2f} times as costly")

    print(cpu_name(), output(UNMASKED, "curl", "--version").partition("\n")[0], sep="\n")
    print_table(costs)
    saved = sorted(
        (aes.curl - chacha.curl) * 1e6 / SIZE for aes, chacha in zip(masked_aes, masked_chacha, strict=True)
    )
    print(f"\nThe mask makes a download under AES-GCM {slowdown:.1f} times as costly.")
    print(f"With the mask, ChaCha20 saves {with_quartiles(saved)} ns a byte.")


if __name__ == "__main__":
    main()
