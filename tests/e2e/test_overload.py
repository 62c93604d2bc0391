"""Whatever greedy clients take, a normal one is served, within the memory budget."""

import pytest

from harness import peak_memory, wait_until
from harness.greed import PATTERNS, greed_backend
from harness.server import CAPPED, MEMORY_CAP, SANITIZED

BUDGET = MEMORY_CAP // 4
DESCRIPTORS = 1024
WORKERS = 2
# What the peak may add to the budget and the resting size, as docs/overload.md states it.
OVERHEAD = BUDGET // 2 + WORKERS * (8 << 20)
# What may stay resident afterwards.
RESIDUE = 8 << 20
LEAST_ROUNDS = 5
SOURCE = "127.2.0.1"
PROTOCOLS = ("http/1.1", "h2")


class NormalClient:
    """Asks in both protocols, on new and kept connections, of the crowded upstream and of another.

    Beside a crowd it keeps none: where all addresses weigh the same, any idle connection may be closed.
    """

    def __init__(self, proxy, beside_crowd):
        self.proxy = proxy
        self.kept = [] if beside_crowd else [proxy.client(protocol, source=SOURCE) for protocol in PROTOCOLS]

    def assert_served(self):
        for client in self.kept:
            self._ask(client)
        for protocol in PROTOCOLS:
            client = self.proxy.client(protocol, source=SOURCE)
            with client.connection:
                self._ask(client)
        assert self.proxy.admin("/healthz").status == 200

    def leave(self):
        for client in self.kept:
            client.connection.close()

    @staticmethod
    def _ask(client):
        for target, method, body in [("/", "GET", None), ("/", "POST", b"hello"), ("/other", "GET", None)]:
            answer = client.fetch(target, method, body=body)
            assert (answer.status, answer.body) == (200, b"served"), f"{method} {target}"


@pytest.fixture
def capped_proxy(twostep, pattern):
    with greed_backend() as port, greed_backend() as other_port:
        config = {
            "workers": WORKERS,
            "timeouts": {"handshake": "1h"},  # Or waiting it out would pass for being served.
            "listeners": [{"upstream": "app", "routes": [{"path_prefix": "/other", "upstream": "other"}]}],
            "upstreams": {
                "app": {"protocol": pattern.backend},
                "other": {"servers": [f"127.0.0.1:{other_port}"]},
            },
            # Under a sanitizer there is no cap for the budget to follow.
            "limits": {"memory": f"{BUDGET >> 20}MiB"} if SANITIZED else None,
        }
        yield twostep(config, to=f"127.0.0.1:{port}", prefix=[*CAPPED, "prlimit", f"--nofile={DESCRIPTORS}"])


def refusals(proxy):
    metrics = proxy.metrics()
    return sum(metrics("twostep_limit_refusals_total", limit=limit) for limit in ("memory", "descriptors"))


@pytest.mark.parametrize("pattern", PATTERNS.values(), ids=PATTERNS)
def test_a_normal_client_is_served_beside_greedy_ones(capped_proxy, pattern):
    proxy = capped_proxy
    normal = NormalClient(proxy, pattern.crowd)
    normal.assert_served()
    at_rest = proxy.memory()

    def serve_until(condition, what):
        wait_until(lambda: normal.assert_served() or condition(), what)

    with pattern.start(proxy.port, DESCRIPTORS) as greed:
        serve_until(greed.is_pressing, "the greedy client to ask for everything")
        serve_until(lambda: refusals(proxy) > 0, "a limit to be reached")
        proxy.reload()
        after_reload = refusals(proxy)
        for _ in range(LEAST_ROUNDS):
            normal.assert_served()
        serve_until(lambda: refusals(proxy) > after_reload, "the limit to be reached again")
    normal.leave()

    assert proxy.metrics()("twostep_memory_budget_bytes") == BUDGET
    assert SANITIZED or peak_memory(proxy.pid) <= at_rest + BUDGET + OVERHEAD
    proxy.wait_for_metric("twostep_buffer_bytes", 0)
    proxy.wait_for_metric("twostep_memory_used_bytes", 0)
    wait_until(lambda: SANITIZED or proxy.memory() < at_rest + RESIDUE, "the memory to be given back")
