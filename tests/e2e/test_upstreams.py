"""Choosing a server, noticing that one is down, and retrying only what is safe."""

import threading
from collections import Counter

import pytest

from harness import (
    echo_bytes,
    echo_http,
    free_port,
    is_readable,
    named,
    payload,
    reply,
    response,
    wait_until,
)
from harness.names import NO_ERROR, NO_SUCH_NAME

CHECKED = {"upstreams": {"app": {"health": {"type": "http", "path": "/healthz", "interval": "50ms"}}}}


def tally(client, count):
    return Counter(client.fetch().body.decode() for _ in range(count))


def dead_address():
    return f"127.0.0.1:{free_port()}"


def test_equal_servers_share_the_load(twostep, backend):
    counts = tally(twostep(to=[backend(named(name)) for name in "abc"]).connect(), 150)
    assert all(30 <= counts[name] <= 70 for name in "abc"), counts


def test_weights(twostep, backend):
    servers = [{"address": backend(named("heavy")), "weight": 3}, backend(named("light"))]
    counts = tally(twostep(to=servers).connect(), 200)
    assert 130 <= counts["heavy"] == 200 - counts["light"] <= 170


def test_a_busy_server_is_passed_over(twostep, backend):
    busy, release = [], threading.Event()

    def server(name):
        def answer(seen):
            if seen.target == "/slow":
                busy.append(name)
                release.wait()
            return response(name.encode())

        return backend(reply(answer))

    proxy = twostep(to=[server("a"), server("b")])
    proxy.client("h2").start("/slow")
    wait_until(lambda: busy, "the slow request")
    counts = tally(proxy.connect(), 10)
    release.set()
    assert counts == {"b" if busy == ["a"] else "a": 10}


def test_a_backup_serves_only_when_nothing_else_can(twostep, backend):
    primary = backend(named("primary"))
    client = twostep(to=[{"address": backend(named("backup")), "backup": True}, primary]).connect()
    assert tally(client, 10) == {"primary": 10}
    primary.stop()
    assert tally(client, 10) == {"backup": 10}


def test_a_refused_connection_moves_on_even_with_a_large_post(twostep, backend, protocol):
    dead, body = [dead_address() for _ in range(4)], payload(500_000)
    proxy = twostep(to=[*dead, backend(echo_http)])
    client = proxy.client(protocol)
    assert all(client.fetch("/", "POST", body=body).body == body for _ in range(10))
    assert proxy.metrics()("twostep_backend_failures_total", upstream="app") >= 1


def test_a_tunnel_moves_on_as_well(twostep, backend):
    proxy = twostep(
        {"listeners": [{"mode": "tcp", "upstream": "app"}]}, to=[dead_address(), backend(echo_bytes)]
    )
    for client in (proxy.connect() for _ in range(4)):
        client.send(b"hello")
        assert client.read_exactly(5) == b"hello"


def test_a_failing_server_is_left_alone_without_any_check_configured(twostep, backend):
    dead = dead_address()
    proxy = twostep(to=[dead, backend(named("live"))])
    assert tally(proxy.connect(), 100) == {"live": 100}
    assert 1 <= proxy.metrics()("twostep_backend_failures_total", server=dead) < 20
    proxy.wait_for_metric("twostep_backend_up", 0, server=dead)


def test_the_only_server_is_used_again_as_soon_as_it_is_back(twostep, backend, protocol):
    port = free_port()
    proxy = twostep(to=f"127.0.0.1:{port}")
    client = proxy.client(protocol)
    assert {client.fetch().status for _ in range(10)} <= {502, 503}
    proxy.wait_for_log(rf"(?i){port}.*refused|refused.*{port}")
    backend(named("back"), port=port)
    assert client.fetch().body == b"back"


def test_error_statuses_are_the_backends_business(twostep, backend):
    app = backend(reply(response(b"its own page", 503)))
    assert tally(twostep(to=app).connect(), 10) == {"its own page": 10}
    assert len(app.requests) == 10


@pytest.mark.parametrize("workers", [1, 2])
def test_an_http_check_takes_a_server_out_and_puts_it_back(twostep, backend, workers):
    health = {"status": 200}
    flaky = backend(
        reply(lambda seen: response(b"flaky", health["status"] if seen.target == "/healthz" else 200))
    )
    proxy = twostep(CHECKED | {"workers": workers}, to=[flaky, backend(named("steady"))])
    clients = [proxy.connect() for _ in range(4)]

    for status, up, serving in [(500, 0, {"steady"}), (200, 1, {"steady", "flaky"})]:
        health["status"] = status
        proxy.wait_for_metric("twostep_backend_up", up, upstream="app", server=flaky.address)
        assert all(set(tally(client, 20)) == serving for client in clients)


def test_an_http_check_that_hangs_fails(twostep, backend):
    hung = backend()
    config = {"upstreams": {"app": {"health": {"type": "http", "interval": "100ms", "timeout": "100ms"}}}}
    proxy = twostep(config, to=hung)
    proxy.wait_for_metric("twostep_backend_up", 0, server=hung.address)
    assert len(proxy.metrics().select("twostep_backend_up")) == 1


def test_an_http_check_reads_a_body_that_comes_late(twostep, backend):
    app = backend()
    twostep(CHECKED, to=app)
    server = app.accept()
    server.read_request()
    server.send(response(None, 200, {"Content-Length": 2}))
    assert not is_readable(server.socket, 0.3)
    server.send(b"ok")
    assert server.read_to_end() == b""


@pytest.mark.parametrize("body", [b"", bytes(100_000)], ids=["stalled", "long"])
def test_an_http_check_passes_on_its_head_whatever_the_body_does(twostep, backend, body):
    app = backend(reply(response(None) + body))
    proxy = twostep({"upstreams": {"app": {"health": {"interval": "50ms", "timeout": "500ms"}}}}, to=app)
    wait_until(lambda: len(app.requests) > 3, "three checks")
    assert proxy.metrics()("twostep_backend_up") == 1


def test_a_tcp_check(twostep, backend):
    app = backend(echo_http)
    proxy = twostep({"upstreams": {"app": {"health": {"type": "tcp", "interval": "50ms"}}}}, to=app)
    proxy.wait_for_metric("twostep_backend_up", 1)
    app.stop()
    proxy.wait_for_metric("twostep_backend_up", 0)
    assert proxy.fetch().status in (502, 503)
    back = backend(echo_http, port=app.port)
    proxy.wait_for_metric("twostep_backend_up", 1)
    assert back.requests == []


def test_an_http_check_speaks_the_upstreams_protocol(twostep, nginx, tmp_path):
    site = nginx(f"access_log {tmp_path}/checks;", listen="http2")
    (site.root / "healthz").touch()
    proxy = twostep({"upstreams": {"app": CHECKED["upstreams"]["app"] | {"protocol": "http2"}}}, to=site)
    wait_until(
        lambda: (tmp_path / "checks").read_text().count('GET /healthz HTTP/2.0" 200') >= 5, "five checks"
    )
    assert proxy.metrics()("twostep_backend_up") == 1


def drops_second_request(last_words=b""):
    """A script whose keep-alive runs out just as a connection's second request arrives."""

    def script(server):
        for turn in range(2):
            server.backend.requests.append(seen := server.read_request())
            server.send(last_words if turn else response(seen.body))

    return script


@pytest.mark.parametrize(
    "method, body, last_words, status, deliveries",
    [
        ("GET", None, b"", 200, 2),
        ("DELETE", None, b"", 200, 2),
        ("PUT", b"body", b"", 200, 2),
        ("POST", b"body", b"", 502, 1),
        ("POST", b"", b"", 502, 1),
        ("PATCH", b"body", b"", 502, 1),
        ("GET", None, b"HTTP/1.1 garbage\r\n\r\n", 502, 1),
    ],
)
def test_a_stale_pooled_connection_is_retried_only_when_safe(
    twostep, backend, protocol, method, body, last_words, status, deliveries
):
    app = backend(drops_second_request(last_words))
    client = twostep(to=app).client(protocol)
    client.fetch("/warm-up")
    assert client.fetch("/", method, body=body).status == status
    assert [seen.body for seen in app.requests[1:]] == [body or b""] * deliveries


def test_a_large_put_is_retried_whole_or_not_at_all(twostep, backend):
    app, body = backend(drops_second_request()), payload(3_000_000)
    client = twostep(to=app).connect()
    client.fetch("/warm-up")
    answer = client.fetch("/", "PUT", body=body)
    assert answer.status == 502 or answer.body == body


def test_a_request_that_may_have_been_processed_is_retried_once(twostep, backend):
    servers = [backend(lambda server: server.read_request()) for _ in range(5)]
    assert twostep(to=servers).fetch("/", "DELETE").status == 502
    assert sum(len(server.connections) for server in servers) == 2


@pytest.mark.parametrize("farewell", [b"", response(b"", 408)], ids=["silently", "with 408"])
def test_a_pooled_connection_that_the_backend_closed_is_dropped(twostep, backend, farewell):
    app = backend()
    client = twostep(to=app).client("http/1.1")
    for _ in range(2):
        exchange, server = client.start("/", "POST", {"Content-Length": 0}), app.accept()
        server.read_request()
        server.send(response(b"served"))
        assert exchange.read_response().body == b"served"
        if farewell:
            server.send(farewell)
        else:
            server.half_close()
        server.wait_closed()


def test_unix_sockets_on_both_sides(twostep, backend, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unix")  # A test's own folder has too long a name for a socket.
    listeners = [{"address": f"unix:{folder}/front", "upstream": "app"}]
    proxy = twostep({"listeners": listeners}, to=backend(named("app"), path=folder / "back"))
    assert proxy.curl("--unix-socket", folder / "front", "https://localhost/").stdout == "app"


def test_a_host_name_works_from_the_first_request(twostep, backend):
    assert twostep(to=f"localhost:{backend(named('app')).port}").fetch().body == b"app"


def test_names_are_refreshed_and_each_address_is_a_server(resolving):
    proxy, names = resolving
    client = proxy.connect()
    assert tally(client, 10) == {"2": 10}
    for lasts in ({"2", "3"}, {"3"}):
        names.addresses = [f"127.0.0.{last}" for last in lasts]
        wait_until(lambda lasts=lasts: set(tally(client, 20)) == lasts, f"answers from {lasts}")


def test_the_last_good_answer_is_kept(resolving):
    proxy, names = resolving
    assert proxy.fetch().body == b"2"
    names.addresses = []
    names.wait_for_queries(24)
    assert proxy.fetch().body == b"2"


@pytest.mark.parametrize("error", [NO_SUCH_NAME, NO_ERROR])
def test_a_name_that_stops_existing_loses_its_addresses_until_it_is_back(resolving, error):
    proxy, names = resolving
    names.error, names.addresses = error, []
    proxy.wait_for_log("no longer exists")
    assert "any earlier answer stays in use" in proxy.log.partition("no longer exists")[0]
    assert proxy.fetch().status == 503
    names.addresses = ["127.0.0.3"]
    wait_until(lambda: proxy.fetch().body == b"3", "the name to be back")


def test_a_silent_name_server_holds_up_no_request(resolving):
    proxy, names = resolving
    client = proxy.connect()
    assert client.fetch().body == b"2"
    names.silent = True
    names.wait_for_queries(1)
    before = names.queries
    assert tally(client, 5) == {"2": 5}
    assert names.queries - before <= 1  # The lookup, for A and AAAA, has not yet timed out and begun again.


def test_a_server_that_keeps_dying_in_its_bodies_is_taken_out(twostep, backend):
    app = backend()
    proxy = twostep(to=app)
    for _ in range(3):
        exchange = proxy.client("http/1.1").start()
        with app.accept() as server:
            server.read_request()
            server.send(response(b"0123456789")[:-5])
        with pytest.raises(ConnectionError):
            exchange.read_response()
    assert proxy.metrics()("twostep_backend_up") == 0
