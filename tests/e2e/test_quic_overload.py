"""QUIC connections are in the limits that all clients share, and give back all that they held."""

import contextlib
import itertools

import pytest
from aioquic.h3.connection import FrameType

from harness import echo_http, reply, response, wait_until
from harness.http3 import frame

pytestmark = pytest.mark.http3

REFUSALS = "twostep_limit_refusals_total"
USED = "twostep_memory_used_bytes"
KIB = 1 << 10
HOARD = frame(FrameType.DATA, bytes(30 * KIB))

# Each makes twostep hold one more stream's bytes.
HABITS = {
    "uploads that wait": lambda client: client.start("/", "PUT", upload=True).quic.send(HOARD),
    "bytes after a gap": lambda client: client.start("/", "PUT", upload=True).quic.send_after_gap(HOARD),
    "unread downloads": lambda client: client.start("/large").read_head(),
}


def assert_nothing_held(proxy):
    for gauge in ("twostep_connections", "twostep_buffer_bytes", USED):
        proxy.wait_for_metric(gauge, 0)


@pytest.mark.parametrize("habit", HABITS)
def test_a_hoarder_gives_way_at_the_memory_budget_and_all_comes_back(twostep, backend, habit):
    routes = [{"path_prefix": "/large", "upstream": "large"}, {"path_prefix": "/echo", "upstream": "echo"}]
    config = {
        "listeners": [{"upstream": "app", "routes": routes}],
        "limits": {"memory": "2MiB", "streams": 1000},
        "upstreams": {
            "app": {"max_connections": 1},
            "large": {"servers": [backend(reply(response(bytes(500 * KIB))))]},
            "echo": {"servers": [backend(echo_http)]},
        },
    }
    proxy = twostep(config, to=backend())
    modest = proxy.client("h3", source="127.0.0.2")
    with contextlib.suppress(ConnectionError):
        for _ in range(10):
            hoarder = proxy.client("h3", window=KIB)
            for _ in range(20):
                HABITS[habit](hoarder)
    wait_until(lambda: proxy.metrics()(REFUSALS, limit="memory"), "the hoarder to give way")
    assert modest.fetch("/echo", "POST", body=b"served").body == b"served"
    proxy.hang_up()
    assert_nothing_held(proxy)


def test_quic_and_tcp_share_the_limit_on_connections(twostep, backend):
    proxy = twostep({"workers": 2, "limits": {"connections": 6}}, to=backend(echo_http))
    modest = proxy.client("h3", source="127.0.0.2")
    greedy = [proxy.client("h3") for _ in range(5)]
    assert proxy.metrics()(REFUSALS) == 0

    newcomers = [proxy.client(protocol, source="127.0.0.3") for protocol in ("h2", "h3")]
    proxy.wait_for_metric(REFUSALS, 2, limit="connections")
    wait_until(lambda: sum(bool(client.connection.ending) for client in greedy) == 2, "two to give way")
    assert [client.fetch().status for client in (modest, *newcomers)] == [200] * 3


@pytest.mark.parametrize("manner", ["close", "reset", "vanish"])
def test_clients_that_go_at_any_stage_leave_nothing_behind(twostep, backend, manner):
    app = backend()
    proxy = twostep({"timeouts": {"idle": "1s", "upstream": "1s"} if manner == "vanish" else None}, to=app)
    servers = []

    def stages():
        client = proxy.client("h3", window=10 * KIB)
        yield client
        exchange = client.start("/", "POST", upload=True)
        servers.append(app.accept())
        head = servers[-1].read_head()
        exchange.send(b"half")
        yield client
        exchange.end()
        servers[-1].read_body(head)
        yield client
        servers[-1].send(response(bytes(200 * KIB))[: 100 * KIB])
        exchange.read_head()
        yield client

    for last in range(4):
        getattr(next(itertools.islice(stages(), last, None)).connection, manner)()
    assert [server.wait_closed().count(b"\r\n0\r\n") for server in servers] == [0] * 3
    assert_nothing_held(proxy)
