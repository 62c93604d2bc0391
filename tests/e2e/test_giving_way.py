"""Who gives way when a limit that all clients share is reached. test_overload.py has whole floods."""

import contextlib
import resource
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from harness import (
    echo_http,
    is_readable,
    named,
    payload,
    proxy_header,
    reply,
    response,
    run,
    wait_until,
)
from harness.server import exhausts_descriptors

REFUSALS = "twostep_limit_refusals_total"
BALANCED = {"upstream": "app", "proxy_protocol": {"from": ["127.0.0.1"]}}
KIB = 1 << 10
hangs_on_request = reply(lambda request: b"" if request.target == "/hang" else response(b"served"))


def is_served(connection):
    try:
        return connection.fetch().status == 200
    except OSError:
        return False


def served(proxy, **options):
    """A connection that is idle after one request."""
    connection = proxy.connect(**options)
    assert connection.fetch().status == 200
    return connection


def first_answer(client, exchanges):
    client.wait(lambda: any(exchange.ended for exchange in exchanges))
    return next(exchange for exchange in exchanges if exchange.ended).read_response()


def test_one_address_may_take_all_the_room_until_another_needs_some(twostep, backend):
    proxy = twostep({"workers": 3, "limits": {"connections": 12}}, to=backend(echo_http))
    modest = served(proxy, source="127.0.0.2")
    greedy = [served(proxy) for _ in range(11)]
    assert proxy.metrics()(REFUSALS) == 0

    newcomers = [served(proxy, source="127.0.0.3") for _ in range(3)]
    proxy.wait_for_metric(REFUSALS, 3, limit="connections")
    assert [connection.read_to_end() for connection in greedy[:3]] == [b""] * 3
    assert all(map(is_served, [modest, *newcomers, *greedy[3:]]))
    proxy.wait_for_log("warning .*limits.connections is reached.* client=127.0.0.1")


def test_what_is_idle_goes_before_what_waits_for_an_answer(twostep, backend, protocol):
    app = backend()
    proxy = twostep({"limits": {"connections": 2}}, to=app)
    exchange, server = proxy.client(protocol).start(), app.accept()
    idle = proxy.client(protocol)
    proxy.connect(source="127.0.0.2")
    idle.connection.read_to_end()
    server.send(response(b"whole"))
    assert exchange.read_response().body == b"whole"


@pytest.mark.parametrize("pattern", ["2001:db8:1:1::{:x}", "2001:db8:1:{:x}::1"], ids=["64", "48"])
def test_a_network_is_weighed_whole_by_its_proxy_headers(twostep, backend, pattern):
    proxy = twostep(
        {"workers": 2, "listeners": [BALANCED], "limits": {"connections": 16}}, to=backend(echo_http)
    )
    modest = [served(proxy, preface=proxy_header("2001:db8:2::1")) for _ in range(3)]
    for number in range(30):
        with contextlib.suppress(OSError):
            proxy.connect(preface=proxy_header(pattern.format(number)))
    proxy.wait_for_metric(REFUSALS, 17, limit="connections")
    assert all(map(is_served, modest))


def test_a_trusted_proxy_is_not_one_client(twostep, backend):
    proxy = twostep({"limits": {"connections": 16}, "trusted_proxies": ["127.0.0.2"]}, to=backend(echo_http))
    trusted = [served(proxy, source="127.0.0.2") for _ in range(11)]
    for _ in range(8):
        served(proxy)
    proxy.wait_for_metric(REFUSALS, 3, limit="connections")
    assert all(map(is_served, trusted))


@exhausts_descriptors
def test_a_request_through_a_trusted_proxy_weighs_on_its_own_client(twostep, backend):
    app = backend(hangs_on_request)
    proxy = twostep({"trusted_proxies": ["127.0.0.1"]}, to=app, prefix=["prlimit", "--nofile=100"])
    front = proxy.client("h2")
    patient = front.start("/hang", headers={"X-Forwarded-For": "192.0.2.1"})
    greedy = [front.start("/hang", headers={"X-Forwarded-For": "192.0.2.2"}) for _ in range(90)]
    refusal = first_answer(front, greedy)
    assert (refusal.status, refusal["Retry-After"]) == (503, "1")
    assert front.fetch(headers={"X-Forwarded-For": "192.0.2.3"}).body == b"served"

    for connection in list(app.connections):
        with contextlib.suppress(OSError):
            connection.send(response(b"late"))
    assert patient.read_response().body == b"late"


@exhausts_descriptors
def test_pooled_connections_give_way_before_any_client(twostep, backend):
    app, other = backend(), backend(named("other"))
    config = {
        "listeners": [{"upstream": "app", "routes": [{"path_prefix": "/other", "upstream": "other"}]}],
        "upstreams": {"other": {"servers": [other]}},
    }
    proxy = twostep(config, to=app, prefix=["prlimit", "--nofile=100"])
    client = proxy.client("h2")
    exchanges = [client.start() for _ in range(int(proxy.metrics()("twostep_descriptors_budget")) - 1)]
    for server in [app.accept() for _ in exchanges]:
        server.read_request()
        server.send(response())
    assert {exchange.read_response().status for exchange in exchanges} == {200}
    assert [proxy.connect().fetch("/other").body for _ in range(20)] == [b"other"] * 20
    assert proxy.metrics()(REFUSALS) == 0


@exhausts_descriptors
def test_tunnels_give_way_with_a_reset_at_both_ends(twostep, backend):
    app = backend()
    config = {"listeners": [{"mode": "tcp", "upstream": "app"}]}
    proxy = twostep(config, to=app, prefix=["prlimit", "--nofile=100"])
    room = int(proxy.metrics()("twostep_descriptors_budget")) // 2
    tunnels = [(proxy.connect(), app.accept()) for _ in range(room)]
    newcomer, server = proxy.connect(source="127.0.0.2"), app.accept()
    newcomer.send(b"hello")
    assert server.read_exactly(5) == b"hello"

    cut = wait_until(lambda: [ends for ends in tunnels if is_readable(ends[1].socket)], "a tunnel to be cut")
    for end in cut[0]:
        with pytest.raises(ConnectionResetError):
            end.read_some()


@exhausts_descriptors
def test_a_limit_on_open_files_that_is_lowered_later_is_shared_out_too(twostep, backend):
    proxy = twostep(to=backend(hangs_on_request))
    resource.prlimit(proxy.pid, resource.RLIMIT_NOFILE, (100, 100))
    client = proxy.client("h2")
    assert first_answer(client, [client.start("/hang") for _ in range(100)]).status == 503
    assert served(proxy, source="127.0.0.2")
    assert proxy.metrics()("twostep_descriptors_budget") < 100


@pytest.fixture
def few_ports(own_network):
    """True in a network namespace with 60 local ports. Outside, it runs the test there and gives False."""
    return own_network("echo 40000 40059 > /proc/sys/net/ipv4/ip_local_port_range")


def test_local_ports_are_shared_out(few_ports, twostep, backend):
    if not few_ports:
        return
    proxy = twostep({"workers": 2}, to=backend(hangs_on_request))
    modest, greedy = proxy.client("h2", source="127.0.0.2"), proxy.client("h2")
    assert first_answer(greedy, [greedy.start("/hang") for _ in range(90)]).status == 503
    exchanges = [modest.start() for _ in range(5)]
    assert [exchange.read_response().body for exchange in exchanges] == [b"served"] * 5
    metrics = proxy.metrics()
    assert metrics(REFUSALS) == metrics(REFUSALS, limit="ports") > 0
    assert (metrics("twostep_backend_up"), metrics("twostep_backend_failures_total")) == (1, 0)


def test_nobody_gives_way_for_ports_that_another_program_holds(few_ports, twostep, backend):
    if not few_ports:
        return
    app = backend()
    proxy = twostep(to=app)
    client = proxy.client("h2")
    patient, server = client.start(), app.accept()
    with contextlib.ExitStack() as others:
        with pytest.raises(OSError, match="assign"):
            for _ in range(100):
                others.enter_context(socket.create_connection(("127.0.0.1", app.port)))
        time.sleep(1.1)  # Long enough to count as stalled.
        assert client.fetch().status == 503
    server.send(response(b"whole"))
    assert patient.read_response().body == b"whole"


@pytest.mark.parametrize("habit", ["cancels", "logs in"])
def test_connections_that_clients_get_closed_do_not_keep_local_ports(twostep, backend, habit):
    app = backend(hangs_on_request)
    proxy = twostep({"trusted_proxies": ["127.0.0.1"]}, to=app)
    client = proxy.client("h2")
    began = time.monotonic()
    for count in range(1, 601):
        if habit == "cancels":
            exchange = client.start("/hang")
            wait_until(lambda count=count: len(app.requests) == count, "the request")
            exchange.cancel()
        else:
            client.fetch(headers={"Authorization": "NTLM x"})
    proxy.wait_for_metric("twostep_descriptors_used", 1)
    allowed = 201 + 50 * (time.monotonic() - began)
    assert len(app.connections) == 600
    assert sum(c.raddr == ("127.0.0.1", app.port) for c in psutil.net_connections("tcp4")) <= allowed


def test_pings_do_not_make_an_idle_connection_look_busy(twostep, backend):
    app = backend()
    proxy = twostep({"limits": {"connections": 32}}, to=app)
    crowd = [proxy.client("h2", source=f"127.1.0.{last}") for last in range(1, 32)]
    exchange, server = proxy.client("h2").start(), app.accept()
    for client in crowd:
        client.sync()
    proxy.connect(source="127.0.0.2")
    crowd[0].connection.read_to_end()
    server.send(response(b"whole"))
    assert exchange.read_response().body == b"whole"


def test_a_response_that_the_kernel_has_taken_whole_is_counted(twostep, backend):
    proxy = twostep(to=backend(reply(response(bytes(900 * KIB)))))
    exchange = proxy.client("http/1.1").start()
    wait_until(lambda: proxy.metrics()("twostep_socket_memory_bytes") > 100 * KIB, "it to be counted")
    exchange.read_response()
    proxy.wait_for_metric("twostep_socket_memory_bytes", 0)


def test_a_cgroups_memory_is_shared_out_though_the_kernel_holds_it(twostep, nginx, tmp_path):
    (tmp_path / "cgroup").mkdir()
    (tmp_path / "cgroup/memory.max").write_text(f"{64 << 20}\n")
    prefix = [
        "unshare",
        "--mount",
        "sh",
        "-c",
        'mount --bind "$0" /sys/fs/cgroup && exec "$@"',
        tmp_path / "cgroup",
    ]
    if run(*prefix, "grep", "^0::", "/proc/self/cgroup", check=False).returncode != 0:
        pytest.skip("a cgroup of the test's own needs root and a mount namespace")
    site = nginx()
    with (site.root / "huge").open("wb") as file:
        file.truncate(1 << 30)
    # This much would never be reached, so only the kernel's part can be.
    proxy = twostep({"limits": {"memory": "60MiB"}}, to=site, prefix=prefix)
    modest = proxy.client("http/1.1", source="127.0.0.2").start("/huge")
    modest.read_head()
    greedy = []

    def stall_one_more():
        with contextlib.suppress(OSError):
            greedy.append(proxy.client("http/1.1"))
            greedy[-1].start("/huge").read_head()
        return proxy.metrics()(REFUSALS, limit="socket_memory")

    wait_until(stall_one_more, "the limit to be reached")
    wait_until(lambda: proxy.metrics()("twostep_socket_memory_bytes") <= 32 << 20, "the excess to be freed")
    assert modest.read_exactly(32 << 20) == bytes(32 << 20)
    modest.cancel()
    for client in greedy:
        client.connection.reset()
    proxy.wait_for_metric("twostep_socket_memory_bytes", 0)


def test_a_reset_is_noticed_while_an_upload_is_paused(twostep, backend):
    proxy = twostep(to=backend())
    client = proxy.client("http/1.1")
    upload = client.start("/", "PUT", upload=True)
    client.connection.socket.settimeout(0.3)
    with pytest.raises(TimeoutError):
        for _ in range(1000):
            upload.send(bytes(1000 * KIB))
    upload.cancel()
    proxy.wait_for_metric("twostep_descriptors_used", 0)


def test_idle_connections_alone_do_not_shrink_windows(twostep):
    proxy = twostep({"limits": {"memory": "2MiB"}})
    clients = [proxy.client("h2") for _ in range(40)]
    wait_until(lambda: proxy.metrics()("twostep_memory_used_bytes") > 1200 * KIB, "them to be counted")
    clients[-1].sync()
    assert clients[-1].h2.remote_settings.initial_window_size == 256 * KIB


def test_windows_shrink_while_memory_is_short_and_transfers_go_on(twostep, backend):
    app = backend()
    proxy = twostep({"limits": {"memory": "8MiB"}, "upstreams": {"app": {"max_connections": 1}}}, to=app)
    client = proxy.client("h2")
    upload, server = client.start("/", "PUT", upload=True), app.accept()
    client.sync()
    assert client.h2.remote_settings.initial_window_size == 256 * KIB

    hoarder = proxy.client("h2")
    hoarder.sync()
    for _ in range(100):  # These wait in the queue, so their bodies stay in twostep.
        if hoarder.h2.remote_settings.initial_window_size < 256 * KIB:
            break
        hoarder.start("/", "PUT", upload=True).send(bytes(60 * KIB))
        hoarder.sync()
    client.sync()
    client.sync()
    assert client.h2.remote_settings.initial_window_size == 32 * KIB

    body = payload(3000 * KIB)
    with ThreadPoolExecutor() as pool:
        received = pool.submit(server.read_request)
        upload.send(body)
        upload.end()
        assert received.result().body == body
    assert proxy.metrics()(REFUSALS) == 0

    hoarder.connection.reset()
    wait_until(
        lambda: client.sync() or client.h2.remote_settings.initial_window_size == 256 * KIB, "wide windows"
    )
