#!/usr/bin/env python3
"""Runs proxies on the same work over HTTP/3, side by side, and prints a Markdown table. Needs root.

    versus_http3.py twostep=build/twostep nginx=PROGRAM haproxy=PROGRAM h2o=PROGRAM caddy=PROGRAM

The arguments are those of versus.py, and every program must have been built with HTTP/3.
"""

import subprocess
import sys
from pathlib import Path

from http3_loads import CHACHA, Gtlsclient, build_visitor, idle_memory, new_connection_cpu
from rig import open_rig
from rounds import Row, compare, parse_command_line

sys.path.insert(0, str(Path(__file__).parents[1]))

from link import enter_new_namespace

# nginx sizes its queue of frames by the stream limit, and takes 100 full streams for a flood.
# HAProxy does better with large buffers here, and with its default ones in the other rows.
BULK = {"nginx_streams": 200, "haproxy_buffer": 65536}
ROWS = {
    "1k": Row("1 KiB, HTTP/3, µs", Gtlsclient("1k", 8000).cpu),
    "aes": Row("1 MiB, HTTP/3, AES, µs", Gtlsclient("1m", 100).cpu, settings=BULK),
    "chacha": Row("1 MiB, HTTP/3, ChaCha, µs", Gtlsclient("1m", 100, CHACHA).cpu, settings=BULK),
    "new": Row("New HTTP/3 connection, ECDSA P-256, µs", new_connection_cpu),
    "idle": Row("Idle HTTP/3 connection, KiB", idle_memory, repeats=False),
}


def main() -> None:
    programs, rows, rounds = parse_command_line(__doc__, ROWS)
    build_visitor()
    enter_new_namespace()
    # Path MTU discovery would otherwise find room for packets that no real path carries.
    subprocess.run(["ip", "link", "set", "lo", "mtu", "1500"], check=True)
    with open_rig(http3=True) as rig:
        compare(rig, programs, rows, rounds)


if __name__ == "__main__":
    main()
