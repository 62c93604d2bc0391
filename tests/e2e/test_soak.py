"""Mixes every cipher and protocol with reloads and backend kills. For a long run:

tests/run.sh -k soak --soak=1200 -rP
"""

import itertools
import random
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import free_port, payload

DATA = payload(4 << 20)
SUITES = {
    "aes128": "AES_128_GCM_SHA256",
    "aes256": "AES_256_GCM_SHA384",
    "chacha": "CHACHA20_POLY1305_SHA256",
}
PATHS = [*itertools.product(["http1", "http2"], ["http/1.1", "h2"]), ("tcp", None)]
CLIENTS = 4


class Soak:
    """Two nginx, each speaking both protocols and sharing one folder, behind a listener for each way in."""

    def __init__(self, twostep, nginx, http3):
        self.http3 = http3
        self.paths = PATHS + [("http1", "h3"), ("http2", "h3")] * http3
        ports = [free_port(), free_port()]
        self.sites = [nginx(f"listen 127.0.0.1:{port} http2;") for port in ports]
        self.sites[1].root.rename(self.sites[1].root.with_name("unused"))
        self.sites[1].root.symlink_to(self.sites[0].root)
        self.servers = {"http1": self.sites, "http2": [f"127.0.0.1:{port}" for port in ports]}
        self.proxy = twostep(self.config("native"))
        self.outages = 0  # Odd while a backend is down.
        self.outcomes = Counter()

    def config(self, engine):
        health = {"type": "tcp", "interval": "50ms"}
        hosts = [
            {
                "names": [f"{name}.example.test"],
                "ciphers": f"TLS_ECDHE_ECDSA_WITH_{suite}",
                "ciphers_tls13": f"TLS_{suite}",
            }
            for name, suite in SUITES.items()
        ]
        return {
            "workers": 2,
            "listeners": [
                *({"name": name, "upstream": name, "http3": self.http3} for name in self.servers),
                {"name": "tcp", "mode": "tcp", "upstream": "http1"},
            ],
            "tls": {"hosts": hosts, "record_engine": engine},
            "upstreams": {
                name: {"servers": servers, "protocol": name, "health": health}
                for name, servers in self.servers.items()
            },
        }

    def run(self, seconds):
        deadline = time.monotonic() + seconds
        with ThreadPoolExecutor(CLIENTS) as pool:
            clients = [pool.submit(self.visit_until, deadline, index) for index in range(CLIENTS)]
            for turn in itertools.count():
                self.proxy.configure(self.config("boringssl" if turn % 4 == 3 else "native"))
                self.proxy.signal(signal.SIGHUP)
                time.sleep(0.5)
                self.restart(self.sites[turn % 2])
                time.sleep(0.5)
                if any(client.done() for client in clients):
                    break
        for client in clients:
            self.outcomes += client.result()

    def restart(self, site):
        self.outages += 1
        site.stop()
        self.proxy.wait_for_metric("twostep_backend_up", 2)
        site.start()
        self.proxy.wait_for_metric("twostep_backend_up", 4)
        self.outages += 1

    def visit_until(self, deadline, index):
        chance, outcomes = random.Random(index + self.outages), Counter()
        while time.monotonic() < deadline:
            outages = self.outages
            try:
                outcomes[self.visit(chance, f"/{index}")] += 1
            except ConnectionError:
                if outages == self.outages and outages % 2 == 0:
                    raise
                outcomes["cut by a kill"] += 1
        return outcomes

    def visit(self, chance, target):
        """Stores random bodies and reads them back, on one connection."""
        listener, protocol = chance.choice(self.paths)
        options = {
            "sni": f"{chance.choice(list(SUITES))}.example.test",
            "version": "1.3" if protocol == "h3" else chance.choice(["1.2", "1.3"]),
        }
        client = self.proxy.client(protocol, self.proxy.ports[listener], **options)
        with client.connection:
            for _ in range(chance.randint(1, 5)):
                if protocol == "h3" and chance.random() < 0.2:
                    client.connection.migrate()
                body = DATA[chance.randrange(1 << 20) :][: int(2 ** chance.uniform(0, 21))]
                expect(client.fetch(target, "PUT", body=body), 201, 204)
                exchange = client.start(target)
                expect(exchange.read_head(), 200)
                received = 0
                while data := exchange.read_some():
                    assert data == body[received : received + len(data)], "a corrupt byte"
                    received += len(data)
                    if chance.random() < 0.005:
                        return "abandoned"
                assert received == len(body), "a short body that looked complete"
        return "intact"

    def at_rest(self):
        """Memory and descriptors, with no client and no pooled connection."""
        for site in self.sites:
            self.restart(site)
        self.proxy.wait_for_metric("twostep_connections", 0)
        # Health checks come and go, so take the least.
        return self.proxy.memory(), min(time.sleep(0.01) or self.proxy.descriptors() for _ in range(30))


def expect(answer, *statuses):
    if answer.status in (502, 503):
        raise ConnectionError(answer.start_line)
    assert answer.status in statuses


@pytest.mark.timeout(0)  # Each step has its own.
def test_soak(twostep, nginx, has_http3, pytestconfig):
    seconds = pytestconfig.getoption("soak")
    soak = Soak(twostep, nginx, has_http3)
    soak.run(seconds / 3)
    warm_memory, warm_descriptors = soak.at_rest()
    soak.run(seconds * 2 / 3)
    memory, descriptors = soak.at_rest()

    metrics = soak.proxy.metrics()
    print(f"{dict(soak.outcomes)}, {metrics('twostep_plaintext_bytes_total') / 2**30:.1f} GiB")
    print(f"memory {warm_memory >> 10} then {memory >> 10} KiB")
    print(f"descriptors {warm_descriptors} then {descriptors}")
    assert soak.outcomes["intact"] > soak.outcomes["cut by a kill"]
    assert (
        len({sample.labels["suite"] for sample in metrics.select("twostep_handshakes_total") if sample.value})
        == 6
    )
    assert bool(metrics("twostep_quic_handshakes_total")) == has_http3
    assert descriptors <= warm_descriptors
    soak.proxy.assert_memory_below(warm_memory + (8 << 20))
