#!/usr/bin/env python3
"""Runs TLS proxies on the same work, side by side, on loopback, and prints a Markdown table.

    versus.py twostep=build/twostep nginx=nginx haproxy=haproxy h2o=h2o hitch=hitch caddy=caddy

Each argument is KIND=PROGRAM. The kind `engine` is twostep with `record_engine: boringssl`.
KIND@LABEL=PROGRAM puts a program in another group, and each twostep is compared within its group.
Lower is better throughout.
"""

from loads import CHACHA, H2load, idle_memory, new_connections, resumed_cpu
from rig import open_rig
from rounds import Row, compare, parse_command_line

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
    "rsa": Row("New connection, RSA-2048, µs", new_connections(80), settings={"key": "rsa"}, hitch=True),
    "rsa-burst": Row(
        "New connection in a burst, RSA-2048, µs",
        new_connections(192, 64),
        settings={"key": "rsa"},
        hitch=True,
    ),
    "resumed": Row("Resumed connection, P-256, µs", resumed_cpu, hitch=True),
    "idle": Row("Idle connection, KiB", idle_memory, hitch=True, repeats=False),
}


def main() -> None:
    programs, rows, rounds = parse_command_line(__doc__, ROWS)
    with open_rig() as rig:
        compare(rig, programs, rows, rounds)


if __name__ == "__main__":
    main()
