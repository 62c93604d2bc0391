"""`max_connections` with its queue, and draining a server."""

import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import (
    Http2,
    echo_bytes,
    free_port,
    is_readable,
    named,
    reply,
    response,
    server_context,
    wait_until,
)

QUEUED = "twostep_backend_queue_length"
IN_FLIGHT = "twostep_backend_requests_in_flight"
REFUSALS = "twostep_limit_refusals_total"
TCP = {"listeners": [{"mode": "tcp", "upstream": "app"}]}


def limited(most=1, workers=3, **keys):
    return {"workers": workers, "upstreams": {"app": {"max_connections": most} | keys}}


def line_up(proxy, protocol, targets):
    """Queues a request for each target, in order and on the workers in turn."""
    exchanges = []
    for target in targets:
        exchanges.append(proxy.client(protocol).start(target))
        proxy.wait_for_metric(QUEUED, len(exchanges))
    return exchanges


def occupy(proxy, app):
    """Takes a server's only seat. Returns the client's end and the server's."""
    exchange = proxy.client("http/1.1").start("/first")
    server = app.accept()
    server.read_request()
    return exchange, server


@pytest.mark.parametrize("with_tls", [False, True])
def test_neither_requests_nor_connections_ever_exceed_the_limit(twostep, backend, ca, with_tls):
    lock, at_work, peaks = threading.Lock(), set(), []

    def answer(request):
        with lock:
            at_work.add(id(request))
            # One that twostep has closed may not have been noticed yet, but has its end waiting to be read.
            others = sum(c.socket.fileno() >= 0 and not has_ended(c) for c in list(app.connections))
            peaks.append((len(at_work), others))
        time.sleep(0.002)
        with lock:
            at_work.remove(id(request))
        return response(request.body)

    def visit(number):
        client = proxy.client("http/1.1")
        return all(client.fetch("/", "POST", body=b"%d" % number).body == b"%d" % number for _ in range(25))

    app = backend(reply(answer), tls=server_context(ca.default) if with_tls else None)
    tls = {"ca": ca.cert, "server_name": "localhost"} if with_tls else None
    proxy = twostep(limited(3, workers=4, tls=tls), to=app)
    with ThreadPoolExecutor(12) as pool:
        assert all(pool.map(visit, range(12)))
    assert [max(column) for column in zip(*peaks, strict=True)] == [3, 3]
    assert len(app.connections) < 10  # They pass from worker to worker.
    proxy.wait_for_metric(IN_FLIGHT, 0)


def has_ended(connection):
    established = 1
    try:
        return connection.socket.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 1)[0] != established
    except OSError:
        return True


def test_the_queue_is_served_in_order_and_a_full_one_refuses(twostep, backend, protocol):
    gate = threading.Event()
    app = backend(reply(lambda request: gate.wait() and response(request.target.encode())))
    proxy = twostep(limited(queue={"size": 5}), to=app)
    first = proxy.client(protocol).start("/first")
    wait_until(lambda: app.requests, "the first request")
    targets = [f"/{number}" for number in range(5)]
    waiting = line_up(proxy, protocol, targets)

    refusal = proxy.client(protocol).fetch("/late")
    gate.set()
    assert (refusal.status, refusal["Retry-After"]) == (503, "1")
    assert [each.read_response().body.decode() for each in [first, *waiting]] == ["/first", *targets]
    assert [request.target for request in app.requests] == ["/first", *targets]
    assert proxy.metrics()(REFUSALS) == proxy.metrics()(REFUSALS, limit="queue") == 1
    proxy.wait_for_log("warning .*queue is full")


def test_a_request_waits_no_longer_than_the_queues_timeout(twostep, backend, protocol):
    app = backend()
    proxy = twostep(limited(queue={"timeout": "200ms"}) | {"log": {"access": "stdout"}}, to=app)
    occupy(proxy, app)
    refusal = proxy.client(protocol).fetch()
    assert (refusal.status, refusal["Retry-After"]) == (503, "1")
    proxy.wait_for_log("status=503 outcome=overload")
    metrics = proxy.metrics()
    assert (metrics(REFUSALS, limit="queue_timeout"), metrics("twostep_backend_failures_total")) == (1, 0)


@pytest.mark.parametrize("uploads", [False, True])
@pytest.mark.parametrize("leaves", ["closes", "cancels"])
def test_a_client_that_leaves_is_taken_off_the_queue(twostep, backend, protocol, leaves, uploads):
    app = backend()
    proxy = twostep(limited(), to=app)
    first, server = occupy(proxy, app)
    client = proxy.client(protocol)
    exchange = client.start("/gone", "POST", upload=uploads)
    proxy.wait_for_metric(QUEUED, 1)
    if uploads:
        exchange.send(b"unread")
    if leaves == "cancels":
        exchange.cancel()
    elif protocol == "h3":
        client.connection.close()
    else:
        client.connection.socket.shutdown(socket.SHUT_WR)
    proxy.wait_for_metric(QUEUED, 0)

    server.send(response())
    first.read_response()
    proxy.wait_for_metric(IN_FLIGHT, 0)
    assert not is_readable(app.listener) and not is_readable(server.socket)
    proxy.wait_for_metric("twostep_requests_total", 1, code=499)


def test_a_body_waits_with_its_request(twostep, backend, protocol):
    app = backend()
    proxy = twostep(limited(workers=1), to=app)
    _, server = occupy(proxy, app)
    exchange = proxy.client(protocol).start("/", "PUT", upload=True)
    exchange.send(b"all of it")
    exchange.end()
    proxy.wait_for_metric(QUEUED, 1)
    server.send(response())
    assert server.read_request().body == b"all of it"


def test_an_idle_connection_on_another_worker_is_no_reason_to_refuse(twostep, backend):
    proxy = twostep(limited(queue="off"), to=backend(named("served")))
    for _ in range(6):
        assert proxy.fetch().body == b"served"
        proxy.wait_for_metric(IN_FLIGHT, 0)


def test_each_server_has_its_own_seats_and_a_dead_one_costs_no_turn(twostep, backend):
    apps = [backend(), backend()]
    proxy = twostep(limited(), to=[f"127.0.0.1:{free_port()}", *apps])
    for _ in range(3):
        proxy.client("h2").start()
    assert all(app.accept().read_request() for app in apps)
    proxy.wait_for_metric(QUEUED, 1)
    proxy.wait_for_metric(IN_FLIGHT, 2)


def test_an_http2_stream_counts_as_a_connection(twostep, backend):
    app = backend()
    proxy = twostep(limited(2, workers=1, protocol="http2"), to=app)
    client = proxy.client("h2")
    for target in "abc":
        client.start(f"/{target}")
    server = Http2(app.accept(), server=True)
    first, _ = server.accept(), server.accept()
    proxy.wait_for_metric(QUEUED, 1)
    first.send_head([(":status", "204")], end=True)
    assert server.accept().read_head().target == "/c"


def test_tunnels_queue_too(twostep, backend):
    app = backend(echo_bytes)
    proxy = twostep(limited(queue={"size": 2}) | TCP, to=app)
    tunnels = []
    for name in (b"first", b"leaves", b"waits"):
        tunnels.append(proxy.connect())
        tunnels[-1].send(name)
        proxy.wait_for_metric(IN_FLIGHT, 1)
        proxy.wait_for_metric(QUEUED, len(tunnels) - 1)
    first, leaves, waits = tunnels
    assert proxy.connect().wait_closed() == b""
    assert proxy.metrics()(REFUSALS, limit="queue") == 1

    leaves.socket.shutdown(socket.SHUT_WR)
    proxy.wait_for_metric(QUEUED, 1)
    assert first.read_exactly(5) == b"first"
    first.close()
    assert waits.read_exactly(5) == b"waits"
    assert len(app.connections) == 2


@pytest.mark.parametrize("most", [2, "off"])
def test_a_reload_keeps_the_queue_and_can_make_room_in_it(twostep, backend, most):
    app = backend()
    proxy = twostep(limited(), to=app)
    occupy(proxy, app)
    line_up(proxy, "h2", ["/second"])
    proxy.reload(limited(idle_timeout="9s"))
    assert not is_readable(app.listener, 0.2)
    proxy.reload(limited(most))
    assert app.accept().read_request().target == "/second"


def test_a_server_is_drained_as_the_manual_says(twostep, backend, protocol):
    old, new = backend(), backend(named("new"))
    proxy = twostep(limited(), to=old)
    slow, server = occupy(proxy, old)
    [queued] = line_up(proxy, protocol, ["/"])

    proxy.reload(limited(), to=[{"address": old.address, "weight": 0}, new])
    assert queued.read_response().body == b"new"
    assert {proxy.fetch().body for _ in range(6)} == {b"new"}
    assert proxy.metrics()(IN_FLIGHT, server=old.address) == 1

    server.send(response(b"old"))
    assert slow.read_response().body == b"old"
    proxy.wait_for_metric(IN_FLIGHT, 0)
    assert len(proxy.metrics().select(IN_FLIGHT)) == 2
    assert server.wait_closed() == b""


def test_a_removed_servers_gauge_stays_until_its_last_request_ends(twostep, backend):
    old = backend()
    proxy = twostep(to=old)
    _, server = occupy(proxy, old)
    proxy.reload({}, to=backend())
    assert proxy.metrics()(IN_FLIGHT, upstream="app", server=old.address) == 1
    server.send(response())
    wait_until(lambda: not proxy.metrics().select(IN_FLIGHT, server=old.address), "the series to go")
