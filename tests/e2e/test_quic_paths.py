"""Datagrams find their worker and their way back, in the largest size that the path takes."""

import contextlib
import ctypes
import os
import socket
import statistics
import tempfile
import time
from pathlib import Path

import psutil
import pytest

from harness import (
    Authority,
    Twostep,
    echo_http,
    free_port,
    payload,
    reply,
    response,
    run_twostep,
    wait_until,
)
from harness.datagrams import newcomer
from test_reload import as_root
from test_serving import needs_ipv6

pytestmark = pytest.mark.http3

BODY = payload(100_000)

# Linux's, which Python does not name.
SO_NO_CHECK, UDP_SEGMENT, UDP_GRO, PIDFD_GETFD = 11, 103, 104, 438


def test_workers_share_the_clients_and_keep_them_wherever_they_move(twostep, backend, relay):
    app = backend(echo_http)
    proxy = twostep({"workers": 4}, to=app)
    network = relay(proxy)
    clients = [proxy.client("h3", network.port) for _ in range(12)]
    assert [client.fetch().status for client in clients] == [200] * 12
    assert len(app.connections) > 1, "each worker has its own connection to the backend"

    network.rebind("127.0.0.2")
    assert [client.fetch().status for client in clients] == [200] * 12
    for client in clients:
        client.connection.migrate()
        assert client.fetch().status == 200
    assert proxy.metrics()("twostep_quic_handshakes_total") == 12


@as_root
def test_workers_need_no_privileges_and_may_outnumber_the_sockets(backend):
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        folder, app, clients = Path(name), backend(echo_http), []
        proxy = Twostep(folder, Authority(folder), {"user": "nobody", "workers": 2}, app, http3=True)
        stack.callback(proxy.stop)
        for path in folder, *folder.rglob("*"):
            path.chmod(0o755)
        proxy.start()
        for workers in (4, 1):
            clients += [proxy.client("h3") for _ in range(6)]
            proxy.reload({"user": "nobody", "workers": workers})
            for client in clients:
                client.connection.migrate()
                assert client.fetch().status == 200


def test_a_client_never_runs_out_of_connection_ids(twostep, backend):
    app = backend(echo_http)
    client, ids = twostep({"workers": 2}, to=app).client("h3"), set()
    for source in (f"127.0.0.{last}" for last in range(2, 14)):
        client.connection.migrate(source)
        wait_until(
            lambda source=source: client.fetch() and app.requests[-1]["X-Forwarded-For"] == source,
            "the new address to count",
        )
        ids.add(client.connection.endpoint.server_id)
    assert len(ids) == 12


@pytest.mark.parametrize("limits", [None, {"connections_per_address": 10}], ids=["at once", "after retry"])
@pytest.mark.parametrize(
    "wildcard, hosts",
    [("0.0.0.0", ["127.0.0.1", "127.0.0.2"]), pytest.param("", ["127.0.0.2", "::1"], marks=needs_ipv6)],
    ids=["IPv4", "both families"],
)
def test_a_wildcard_answers_from_the_address_that_was_asked(twostep, backend, wildcard, hosts, limits):
    """aioquic ignores datagrams from any other."""
    app = backend(echo_http)
    listeners = [{"address": f"{wildcard}:{free_port()}", "upstream": "app"}]
    proxy = twostep({"workers": 2, "listeners": listeners, "limits": limits}, to=app)
    for host in hosts:
        assert proxy.client("h3", host=host).fetch("/", "POST", body=BODY).body == BODY
        assert app.requests[-1]["X-Forwarded-For"] == ("::1" if host == "::1" else "127.0.0.1")


def test_a_busy_udp_port_is_named(twostep):
    proxy = twostep(start=False)
    with socket.socket(type=socket.SOCK_DGRAM) as other:
        other.bind(("127.0.0.1", proxy.ports[0]))
        result = run_twostep("run", "-c", proxy.config_path)
    assert result.returncode == 1 and "UDP" in result.stderr and "already in use" in result.stderr


def wait_for_size(client, network, sizes):
    """Downloads until the datagrams that carry most of a body have one of these sizes."""

    def usual_size():
        earlier = len(network.datagrams(False))
        assert client.fetch().body == BODY
        return statistics.median_high(map(len, network.datagrams(False)[earlier:]))

    wait_until(lambda: usual_size() in sizes, f"datagrams of {sizes.start} to {sizes.stop - 1} bytes")


@pytest.mark.parametrize("sizes", [range(1150, 1201), range(1300, 1381), range(1400, 1473)], ids=str)
def test_datagrams_grow_to_what_the_path_carries(twostep, backend, relay, sizes):
    proxy = twostep(to=backend(reply(response(BODY))))
    network = relay(proxy, drops=lambda passage: len(passage.data) >= sizes.stop)
    wait_for_size(proxy.client("h3", network.port), network, sizes)


def test_a_move_to_a_narrower_path_starts_small_again(twostep, backend, relay):
    proxy = twostep(to=backend(reply(response(BODY))))
    network = relay(
        proxy, drops=lambda passage: passage.address[0] == "127.0.0.2" and len(passage.data) > 1250
    )
    client = proxy.client("h3", network.port)
    wait_for_size(client, network, range(1400, 1473))
    network.rebind("127.0.0.2")
    wait_for_size(client, network, range(1150, 1251))


def test_a_path_that_narrows_under_a_connection_gets_small_datagrams_again(twostep, backend, relay):
    proxy = twostep(to=backend(reply(response(BODY))))
    network = relay(proxy)
    client = proxy.client("h3", network.port)
    wait_for_size(client, network, range(1400, 1473))
    network.drops = lambda passage: len(passage.data) > 1250
    wait_for_size(client, network, range(1150, 1251))


def test_a_quiet_spell_is_not_taken_for_a_narrow_path(twostep, backend, relay):
    proxy = twostep(to=backend(reply(response(BODY))))
    network = relay(proxy)
    client = proxy.client("h3", network.port)
    wait_for_size(client, network, range(1400, 1473))
    time.sleep(1.5)
    wait_for_size(client, network, range(1400, 1473))


def test_a_device_that_refuses_large_datagrams_gets_no_fragments(own_network, twostep, backend, relay):
    if not own_network("ip link set lo mtu 1420"):
        return
    proxy = twostep(to=backend(reply(response(BODY))))
    network = relay(proxy)
    wait_for_size(proxy.client("h3", network.port), network, range(1300, 1393))
    assert max(map(len, network.datagrams(False))) <= 1392


def refuse_offload(proxy):
    """Linux does not segment for a socket that sends no checksums."""
    (udp,) = (each for each in psutil.net_connections("udp") if each.pid == proxy.pid)
    process = os.pidfd_open(proxy.pid)
    copy = ctypes.CDLL(None).syscall(PIDFD_GETFD, process, udp.fd, 0)
    os.close(process)
    if copy < 0:
        pytest.skip("reaching the proxy's socket needs leave to trace it")
    with socket.socket(fileno=copy) as sock:
        sock.setsockopt(socket.SOL_SOCKET, SO_NO_CHECK, 1)


@pytest.mark.parametrize("refused", [False, True], ids=["offloaded", "refused"])
def test_datagrams_come_and_go_in_batches_unless_that_is_refused(twostep, backend, ca, stranger, refused):
    """Loopback keeps a batch whole for a socket that asks. The three-times limit leaves no room to resend."""
    names = [f"{payload(24, seed).hex()}.test" for seed in range(200)]
    config = {"tls": {"certificates": [ca.issue("localhost", *names).config]}, "timeouts": {"drain": "10ms"}}
    proxy = twostep(config, to=backend(echo_http))
    if refused:
        refuse_offload(proxy)
    client, hello = stranger(proxy), newcomer(groups=["X25519MLKEM768", "X25519"]).flight()
    client.socket.setsockopt(socket.IPPROTO_UDP, UDP_GRO, 1)
    client.socket.setsockopt(socket.IPPROTO_UDP, UDP_SEGMENT, 1200)
    assert [len(datagram) for datagram in hello] == [1200, 1200]
    client.send(b"".join(hello))
    sizes = []
    while sum(sizes) <= 5 * 1200:
        sizes.append(len(client.receive()))
    assert (max(sizes) <= 1200) == refused
    assert proxy.client("h3").fetch("/", "POST", body=BODY).body == BODY
