"""What a reload or an upgrade must not forget."""

import contextlib
import ssl
import time
from collections import Counter

import pytest

from harness import (
    Http2,
    TlsConnection,
    echo_http,
    is_readable,
    named,
    reply,
    response,
    server_context,
    wait_until,
    wait_until_steady,
)


def reload_until(proxy, condition, upstream, changing):
    """Reloads again and again, perhaps with a change to the upstream each time."""
    deadline = time.monotonic() + 10
    for count in range(1, 1000):
        if condition():
            return
        assert time.monotonic() < deadline
        proxy.reload({"upstreams": {"app": upstream | {"idle_timeout": f"{count if changing else 30}s"}}})
        time.sleep(0.05)


@pytest.mark.parametrize("changing", [False, True], ids=["same", "changing"])
def test_frequent_reloads_do_not_hide_a_hung_server(twostep, backend, changing):
    checked = {"health": {"interval": "100ms", "timeout": "700ms"}}
    proxy = twostep({"upstreams": {"app": checked}}, to=backend(reply(b"")))
    reload_until(proxy, lambda: proxy.metrics()("twostep_backend_up") == 0, checked, changing)


@pytest.mark.parametrize("changing", [False, True], ids=["same", "changing"])
def test_frequent_reloads_do_not_hide_a_changed_address(resolving, changing):
    proxy, names = resolving
    slow = {"resolve_interval": "700ms"}
    proxy.reload({"upstreams": {"app": slow}})
    wait_until_steady(lambda: names.queries, 0.2)
    names.addresses = ["127.0.0.3"]
    reload_until(proxy, lambda: proxy.fetch().body == b"3", slow, changing)


def test_requests_in_progress_still_count_after_a_reload(twostep, backend):
    first, second = backend(reply(b"")), backend(reply(b""))
    proxy = twostep(to=first)
    clients = [proxy.client("h2") for _ in range(2)]
    for _ in range(100):
        clients[0].start()
    wait_until(lambda: len(first.requests) == 100, "the first hundred")
    proxy.reload({}, to=[first, second])
    for _ in range(100):
        clients[1].start()
    wait_until(lambda: len(first.requests + second.requests) == 200, "the second hundred")
    assert (len(first.requests), len(second.requests)) == (100, 100)


def test_an_upstream_that_is_left_alone_keeps_its_connections_and_sessions(twostep, backend, ca):
    answer = reply(lambda seen: response(headers={"Connection": "close"} if seen.target == "/last" else {}))
    app = backend(answer, tls=server_context(ca.issue("127.0.0.1")))
    config = {"upstreams": {"app": {"tls": {"ca": ca.cert}}}}
    proxy = twostep(config, to=app)
    proxy.fetch()
    proxy.reload(config | {"timeouts": {"idle": "1m"}})
    proxy.fetch("/last")
    proxy.fetch()
    assert [connection.tls.session_reused for connection in app.connections] == [False, True]

    proxy.reload({"upstreams": {"app": {"tls": {"ca": ca.cert, "server_name": "other.test"}}}})
    assert proxy.fetch().status == 502


def test_a_refused_reload_leaves_the_certificate_directory_alone(twostep, ca, tmp_path):
    config = {"tls": {"certificate_directory": tmp_path}}
    proxy = twostep(config)

    def misses_after_a_visit():
        with contextlib.suppress(ssl.SSLError):
            proxy.connect(sni="absent")
        return proxy.metrics()("twostep_certificate_directory_loads_total", result="missing")

    started, before = time.monotonic(), misses_after_a_visit()
    proxy.reload(config | {"workers": "many"}, succeeds=False)
    after = misses_after_a_visit()
    if time.monotonic() - started > 1.9:
        pytest.skip("this machine took longer than a miss is remembered")
    assert after == before == 1


@pytest.mark.parametrize("health", [{"interval": "1s"}, None], ids=["checked", "passive"])
def test_an_upgrade_hands_over_which_servers_are_down(twostep, backend, upgrade, health):
    sick = backend(reply(response(b"sick", 500) if health else b"garbage\r\n\r\n"))
    proxy = twostep({"upstreams": {"app": {"health": health}}}, to=[sick, backend(named("well"))])
    wait_until(lambda: proxy.fetch() and proxy.metrics()("twostep_backend_up", server=sick.address) == 0)
    assert upgrade(proxy)
    assert proxy.wait() == 0
    assert proxy.metrics()("twostep_backend_up", server=sick.address) == 0
    if health:
        assert Counter(proxy.fetch().body for _ in range(10)) == {b"well": 10}


def test_an_open_connection_takes_a_new_header_count(twostep, backend, protocol):
    proxy = twostep(to=backend(echo_http))
    client, many = proxy.client(protocol), {f"x-{number}": "1" for number in range(50)}
    assert client.fetch(headers=many).status == 200
    proxy.reload({"limits": {"header_count": 30}})
    assert client.fetch(headers=many).status == 431


@pytest.mark.parametrize("first", ["/patient", "/hasty"])
def test_routes_that_share_a_connecting_backend_keep_their_own_timeouts(twostep, backend, ca, first):
    app = backend()  # It stays silent in the handshake until it is accepted.
    timeouts = {"/patient": "60s", "/hasty": "300ms"}
    routes = [{"path_prefix": path, "timeouts": {"connect": timeout}} for path, timeout in timeouts.items()]
    upstream = {"protocol": "http2", "tls": {"ca": ca.cert}}
    proxy = twostep(
        {"listeners": [{"upstream": "app", "routes": routes}], "upstreams": {"app": upstream}}, to=app
    )
    client = proxy.client("h2")
    streams = {path: client.start(path) for path in sorted(timeouts, key=lambda path: path != first)}
    assert streams["/hasty"].read_response().status == 504

    context = server_context(ca.issue("127.0.0.1"), alpn=["h2"])
    stream = Http2(TlsConnection(app.accept().socket, context), server=True).accept()
    assert stream.read_request().target == "/patient"
    stream.send_head([(":status", "200")], end=True)
    assert streams["/patient"].read_response().status == 200


def test_a_steady_flow_of_requests_does_not_keep_a_stuck_connection_attempt_going(twostep, backend, ca):
    app = backend()
    upstream = {"protocol": "http2", "tls": {"ca": ca.cert}}
    client = twostep({"timeouts": {"connect": "500ms"}, "upstreams": {"app": upstream}}, to=app).client("h2")
    client.start()
    with app.accept():
        for _ in range(30):
            if is_readable(app.listener, 0.1):
                return
            client.start()
    pytest.fail("no second connection was tried")
