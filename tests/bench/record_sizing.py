#!/usr/bin/python3
"""Compares the record sizing modes between two network namespaces that it makes and removes.

    record_sizing.py latency build/twostep     when the client can decrypt the start of a response
    record_sizing.py bulk build/twostep        the proxy's CPU time and bytes for a large download

Prints Markdown tables. Needs root, and Debian's iproute2, nftables, nginx, openssl, vde-switch and
vde-wirefilter. docs/record-sizing.md explains the method.
"""

import argparse
import contextlib
import json
import os
import random
import socket
import ssl
import statistics
import struct
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from link import CLIENT, SERVER, SUMMARIES, Link, wait_until

PORTS = {mode: 8440 + index for index, mode in enumerate(["dynamic", "stepped", 1369, 4096, 16384])}
MARKS = {"first byte": 1, "14 KB": 14_000, "64 KB": 64_000}
PAGE_BYTES = 128 << 10
PAUSE = 1.5  # Seconds: longer than the steps' idle_reset and TCP's retransmission timeout.

NGINX = """
daemon off; master_process off; pid nginx.pid; events {}
http {
  access_log off; sendfile on;
  tcp_nopush on;  # Headers that came alone would make a small first record in every mode.
  client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
  uwsgi_temp_path temp; scgi_temp_path temp;
  server { listen 127.0.0.1:8080; root .; }
}
"""


class Testbed(Link):
    """This process is the client. The proxy and its origin are in a second namespace, one link away."""

    def __init__(self, stack, twostep, round_trip_ms):
        super().__init__(stack, round_trip_ms, here=CLIENT)
        self._serve(twostep)
        self.connect(16384).close()  # So that no trial waits for ARP.

    def add_file(self, name, size):
        with (self.folder / name).open("wb") as file:
            file.truncate(size)

    def connect(self, mode):
        plain = socket.create_connection((SERVER, PORTS[mode]), timeout=120)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return self.tls.wrap_socket(plain, server_hostname="localhost")

    def proxy_cpu_seconds(self):
        threads = Path(f"/proc/{self.proxy.pid}/task").iterdir()
        return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9

    def _serve(self, twostep):
        self.run("openssl ecparam -genkey -name prime256v1 -out key.pem")
        self.run("openssl req -x509 -key key.pem -subj /CN=localhost -out cert.pem")
        self.tls = ssl.create_default_context(cafile=self.folder / "cert.pem")
        config = {
            "workers": 1,
            "listeners": [
                {"address": f"{SERVER}:{port}", "upstream": "origin", "tls": {"record_size": mode}}
                for mode, port in PORTS.items()
            ],
            "tls": {"certificates": [{"cert": "cert.pem", "key": "key.pem"}]},
            "upstreams": {"origin": {"servers": ["127.0.0.1:8080"]}},
            "timeouts": {"handshake": "120s"},
            "log": {"level": "error"},
        }
        (self.folder / "twostep.yaml").write_text(json.dumps(config))
        (self.folder / "nginx.conf").write_text(NGINX)
        self.start(f"{self.in_server}nginx -e stderr -p . -c nginx.conf")
        self.proxy = self.start(self.in_server, twostep, "run", "-c", "twostep.yaml")
        sockets = Path(f"/proc/{self.proxy.pid}/net/tcp")
        ports = [f":{port:04X} " for port in (8080, *PORTS.values())]
        wait_until(lambda: all(port in sockets.read_text() for port in ports), "the servers")


def fetch(connection, name, size):
    """Milliseconds from the request until each of MARKS, counted from the status line, could be decrypted."""
    start = time.perf_counter()
    connection.sendall(f"GET /{name} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
    head, received, total, times = b"", 0, None, {}
    while received != total:
        data = connection.recv(1 << 14)
        assert data, "the response was cut short"
        received += len(data)
        if total is None and b"\r\n\r\n" in (head := head + data):
            assert head.startswith(b"HTTP/1.1 200"), head
            total = head.index(b"\r\n\r\n") + 4 + size
        if len(times) < len(MARKS):
            elapsed = (time.perf_counter() - start) * 1000
            times = {mark: elapsed for mark, position in MARKS.items() if received >= position} | times
    return times


def latency_trial(bed, mode):
    time.sleep(random.random())  # Keeps the trials from bunching.
    with bed.connect(mode) as connection:
        new = fetch(connection, "page", PAGE_BYTES)
        time.sleep(PAUSE)
        return {"New": new, "After a pause": fetch(connection, "page", PAGE_BYTES)}


def report_latency(bed, options):
    bed.add_file("page", PAGE_BYTES)
    modes = list(PORTS) * options.trials
    samples = defaultdict(list)
    with ThreadPoolExecutor(options.parallel) as pool:
        for mode, trial in zip(modes, pool.map(lambda mode: latency_trial(bed, mode), modes), strict=True):
            for state, times in trial.items():
                for mark, elapsed in times.items():
                    samples[mode, f"{state}: {mark}"].append(elapsed)

    rows = dict.fromkeys(row for _, row in samples)
    for corner, cell in SUMMARIES.items():
        print_table(corner, {row: [cell(samples[mode, row]) for mode in PORTS] for row in rows})


def tcp_bytes_received(connection):
    info = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 136)
    return struct.unpack_from("Q", info, 128)[0]  # tcpi_bytes_received


def report_bulk(bed, options):
    size = options.mebibytes << 20
    bed.add_file("bulk", size)
    cpu, extra = defaultdict(list), defaultdict(list)
    for _ in range(options.rounds):
        for mode in random.sample(list(PORTS), len(PORTS)):
            with bed.connect(mode) as connection:
                cpu_before, bytes_before = bed.proxy_cpu_seconds(), tcp_bytes_received(connection)
                fetch(connection, "bulk", size)
                cpu[mode].append((bed.proxy_cpu_seconds() - cpu_before) * 1e6 / options.mebibytes)
                extra[mode].append((tcp_bytes_received(connection) - bytes_before) / size - 1)

    ratios = {mode: [own / full for own, full in zip(cpu[mode], cpu[16384], strict=True)] for mode in PORTS}
    rows = {
        "CPU, µs per MiB": [f"{statistics.median(cpu[mode]):.0f}" for mode in PORTS],
        "CPU against 16384": [f"{statistics.median(ratios[mode]):.2f}" for mode in PORTS],
        "Bytes added": [f"{statistics.median(extra[mode]):.2%}" for mode in PORTS],
    }
    print_table("Median", rows)


def print_table(corner, rows):
    for cells in [corner, *map(str, PORTS)], ["---"] * (len(PORTS) + 1), *([k, *v] for k, v in rows.items()):
        print("|", " | ".join(cells), "|")
    print(flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=["latency", "bulk"])
    parser.add_argument("twostep", type=os.path.abspath)
    parser.add_argument("--round-trip", type=int, default=100, help="ms; 0 is a plain veth pair")
    parser.add_argument("--loss", type=float, nargs="+", default=[0, 2], help="percent")
    parser.add_argument("--congestion", nargs="+", default=["cubic", "bbr"])
    parser.add_argument("--trials", type=int, default=200, help="latency: for each mode and path")
    parser.add_argument("--parallel", type=int, default=8, help="latency: trials at a time")
    parser.add_argument("--rounds", type=int, default=5, help="bulk: downloads for each mode and path")
    parser.add_argument("--mebibytes", type=int, default=32, help="bulk: the size of a download")
    options = parser.parse_args()

    with contextlib.ExitStack() as stack:
        bed = Testbed(stack, options.twostep, options.round_trip)
        for congestion in options.congestion:
            for loss in options.loss:
                print(f"{congestion}, {options.round_trip} ms round trip, {loss:g}% loss\n")
                bed.set_path(loss, congestion)
                (report_latency if options.measure == "latency" else report_bulk)(bed, options)


if __name__ == "__main__":
    main()
