#!/usr/bin/env python3
"""Compares twostep's CPU with nginx's for templates, a login check and gzip, and prints Markdown tables.

    features.py build/twostep [--baseline OTHER_TWOSTEP]

The plain rows are the control. The baseline, such as an earlier release, takes part in those alone.
Lower is better throughout.
"""

import argparse
import gzip
import http.client
import json
import random
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass

from loads import H2load, Unfinished, body_bytes, client_context
from rig import LOOPBACK, Server, cpu_name, find_programs, open_rig
from rounds import Row, measure, median_cost, print_rows, ratios, with_quartiles

BASELINE = "twostep@baseline"
LEVEL = 5
TEXTS = {"4k.json": 4 << 10, "100k.json": 100 << 10}
SESSION = "session=0123456789abcdef0123456789abcdef"

# The origin refuses a request that lacks what the proxy had to add, so each one that succeeds shows the work.
ORIGIN = rf"""
    types {{ application/json json; }}
    location = /status {{ stub_status; }}
    location = /verify {{
      set $seen "$http_cookie $http_x_forwarded_method $http_x_forwarded_uri";
      if ($seen != "{SESSION} GET /1k?private") {{ return 401; }}
      add_header X-User alice; return 204; }}
    location = /1k {{
      set $seen "$args $http_x_real_ip $http_x_original_url $http_x_protocol";
      if ($seen ~ "^templates (?!127.0.0.1 https://127.0.0.1:\d+/1k.templates HTTP/)") {{ return 400; }}
      set $seen "$args $http_x_user";
      if ($seen ~ "^private (?!alice$)") {{ return 400; }} }}
"""


def route(keys: str) -> str:
    return f", routes: [{{upstream: app, {keys}}}]"


TEMPLATES = {
    "listener": route(
        'request_headers: {template: {X-Real-IP: "${client_address}", X-Protocol: "${protocol}", '
        'X-Original-URL: "https://${host}${target}"}}, '
        'response_headers: {template: {X-Request-Id: "${request_id}"}}'
    ),
    "nginx_location": """
      proxy_set_header X-Real-IP $remote_addr; proxy_set_header X-Protocol $server_protocol;
      proxy_set_header X-Original-URL https://$http_host$request_uri; add_header X-Request-Id $request_id;""",
}
LOGIN = {
    "listener": route("auth: {upstream: app, path: /verify, copy_headers: [X-User]}"),
    "nginx_location": """
      auth_request /verify; auth_request_set $user $upstream_http_x_user; proxy_set_header X-User $user;""",
    "nginx_server": """
    location = /verify { internal; proxy_pass http://app; proxy_http_version 1.1;
      proxy_set_header Connection ""; proxy_pass_request_body off; proxy_set_header Content-Length "";
      proxy_set_header X-Forwarded-Method $request_method; proxy_set_header X-Forwarded-Uri $request_uri;
      proxy_set_header X-Forwarded-Host $http_host; proxy_set_header X-Forwarded-Proto $scheme;
      proxy_set_header X-Forwarded-For $remote_addr; }""",
}
GZIP = {
    "listener": route(f"compress: {{encodings: [gzip], levels: {{gzip: {LEVEL}}}}}"),
    "nginx_location": f"gzip on; gzip_comp_level {LEVEL}; gzip_types application/json; gzip_vary on;",
    "nginx_buffering": "on",  # Without it, nginx flushes the encoder after each read.
}


def text(size: int) -> bytes:
    """The start of an API's list of records, the same in every run."""
    chance = random.Random(size)
    words = ["".join(chance.choices("etaoinshrdlucmfw", k=chance.randint(2, 9))) for _ in range(300)]
    records = [
        {"id": chance.getrandbits(32), "author": chance.choice(words), "public": chance.random() < 0.5,
         "content": " ".join(chance.choices(words, k=12))}
        for _ in range(size // 64)
    ]  # fmt: skip
    return json.dumps(records).encode()[:size]


def fetch(
    connection: http.client.HTTPConnection, target: str, headers: dict[str, str] | None = None
) -> tuple[http.client.HTTPResponse, bytes]:
    try:
        connection.request("GET", target, headers=headers or {})
        answer = connection.getresponse()
        return answer, answer.read()
    finally:
        connection.close()


def connect(server: Server) -> http.client.HTTPSConnection:
    return http.client.HTTPSConnection(server.address, server.port, timeout=10, context=client_context())


def origin_counts(server: Server) -> tuple[int, int]:
    """The connections and the requests that the origin has had, this one included."""
    _, status = fetch(http.client.HTTPConnection(LOOPBACK, server.origin, timeout=10), "/status")
    connections, _, requests = map(int, status.splitlines()[2].split())
    return connections, requests


@dataclass(frozen=True)
class Plain(H2load):
    query = ""
    trips = 1  # To the origin, for each request.

    def command(self, server: Server) -> list[str]:
        *words, url = super().command(server)
        return [*words, url + self.query]

    def probe(self, server: Server) -> None:
        """Checks, with a request of its own, what h2load does not show."""

    def checked_cpu(self, server: Server) -> float:
        self.probe(server)
        before = origin_counts(server)
        cost = self.cpu(server)
        connections, requests = (
            new - old - 1 for new, old in zip(origin_counts(server), before, strict=True)
        )
        if requests != self.trips * self.requests or connections > self.requests // 10:
            raise Unfinished(f"the origin had {requests} requests on {connections} new connections")
        return cost


class Templated(Plain):
    query = "?templates"

    def probe(self, server: Server) -> None:
        answer, _ = fetch(connect(server), f"/{self.file}{self.query}")
        if not re.fullmatch("[0-9a-f]{32}", answer.getheader("X-Request-Id", "")):
            raise Unfinished("a response lacks its templated header")


class LoggedIn(Plain):
    query = "?private"
    trips = 2

    def command(self, server: Server) -> list[str]:
        return [*super().command(server), "-H", f"cookie: {SESSION}"]

    def probe(self, server: Server) -> None:
        answer, _ = fetch(connect(server), f"/{self.file}{self.query}", {"X-User": "alice"})
        if answer.status != 401:
            raise Unfinished(f"a request without a session got {answer.status}")


class Gzipped(Plain):
    def command(self, server: Server) -> list[str]:
        return [*super().command(server), "-H", "accept-encoding: gzip"]

    def probe(self, server: Server) -> None:
        answer, body = fetch(connect(server), f"/{self.file}", {"Accept-Encoding": "gzip"})
        original = (server.folder / self.file).read_bytes()
        if answer.getheader("Content-Encoding") != "gzip" or gzip.decompress(body) != original:
            raise Unfinished("a response is not the file in gzip")

    def check_bodies(self, server: Server, report: str) -> None:
        # Sizes vary a little with the library, and with how the body arrived.
        expected = self.requests * len(gzip.compress((server.folder / self.file).read_bytes(), LEVEL))
        if abs(body_bytes(report) / expected - 1) > 0.05:
            raise Unfinished(f"the bodies are not of about {expected} bytes in all:\n{report}")

    def size(self, server: Server) -> float:
        return body_bytes(self.run(server)) / self.requests


def in_both_protocols(
    name: str, title: str, load: Callable[..., Plain], file: str, requests: int, settings: dict[str, object]
) -> dict[str, Row]:
    versions = {"h1": ("HTTP/1.1", "--h1 -c 32"), "h2": ("HTTP/2", "-c 8 -m 4")}
    return {
        f"{short}-{name}": Row(
            f"{title}, {version}, µs", load(file, requests, flags).checked_cpu, settings=settings
        )
        for short, (version, flags) in versions.items()
    }


def compressed_size(title: str, file: str) -> Row:
    return Row(
        f"{title} after gzip, bytes", Gzipped(file, 64, "--h1 -c 8").size, settings=GZIP, repeats=False
    )


ROWS = {
    **in_both_protocols("plain", "1 KiB, plain route", Plain, "1k", 8000, {}),
    **in_both_protocols("templates", "1 KiB, four templates", Templated, "1k", 8000, TEMPLATES),
    **in_both_protocols("login", "1 KiB, login check", LoggedIn, "1k", 4800, LOGIN),
    **in_both_protocols("gzip-4k", "4 KiB, gzip", Gzipped, "4k.json", 3200, GZIP),
    **in_both_protocols("gzip-100k", "100 KiB, gzip", Gzipped, "100k.json", 384, GZIP),
    "size-4k": compressed_size("4 KiB", "4k.json"),
    "size-100k": compressed_size("100 KiB", "100k.json"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("twostep")
    parser.add_argument("--nginx", default="nginx", metavar="PROGRAM")
    parser.add_argument("--baseline", metavar="PROGRAM")
    parser.add_argument("--row", action="append", choices=ROWS)
    parser.add_argument("--rounds", type=int, default=15)
    args = parser.parse_args()
    rivals = find_programs(parser, [f"twostep={args.twostep}", f"nginx={args.nginx}"])
    everyone = rivals | find_programs(parser, [f"{BASELINE}={args.baseline}"] if args.baseline else [])

    results = {}
    with open_rig(locations=ORIGIN) as rig:
        for file, size in TEXTS.items():
            (rig.folder / file).write_bytes(text(size))
        for row in (ROWS[name] for name in args.row or ROWS):
            programs = rivals if row.settings else everyone
            results[row.title] = measure(rig, row, programs, args.rounds)
            if results[row.title].keys() != programs.keys():
                sys.exit(f"not every program finished {row.title}")

    print(cpu_name())
    print_rows(list(everyone), results, median_cost)
    print("\ntwostep as a ratio to each of the others, with quartiles:")
    print_rows(
        list(everyone)[1:], results, lambda rounds, peer: with_quartiles(ratios(rounds, "twostep", peer))
    )


if __name__ == "__main__":
    main()
