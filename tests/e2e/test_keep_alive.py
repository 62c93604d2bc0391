"""Which pooled connection a request gets, and what a client's connection is promised."""

import time

import pytest

from harness import Http2, echo_http, request, response, wait_until


def over_http2(connection):
    server = Http2(connection, server=True)
    while True:
        stream = server.accept()
        stream.read_request()
        stream.send_head([(":status", "200")], end=True)


def times_out_as_a_request_comes(connection):
    """Loses every race: it hangs up on any request that follows two idle seconds."""
    while True:
        idle_since = time.monotonic()
        seen = connection.read_head()
        if time.monotonic() - idle_since > 2:
            return
        connection.send(response(connection.read_body(seen).body))


@pytest.mark.parametrize("method, size", [("POST", 1), ("PUT", 100_000)])
def test_what_cannot_be_replayed_never_races_with_an_idle_timeout(twostep, backend, protocol, method, size):
    app = backend(times_out_as_a_request_comes)
    client = twostep(to=app).client(protocol)
    assert [client.fetch("/", method, body=bytes(size)).status for _ in range(3)] == [200] * 3
    assert len(app.connections) == 1
    time.sleep(2.1)
    assert client.fetch("/", method, body=bytes(size)).status == 200
    wait_until(lambda: app.connections[0].socket.fileno() < 0, "the old connection to close")


def test_a_backend_is_idle_from_when_it_wrote_and_not_from_when_a_slow_client_read(twostep, backend):
    body = bytes(16 << 20)

    def script(server):
        server.read_request()
        server.send(response(body))
        echo_http(server)

    app = backend(script)
    client = twostep(to=app).connect()
    client.send(request())
    time.sleep(2)
    assert client.read_response().body == body
    assert client.fetch("/", "POST", body=b"x").status == 200
    assert len(app.connections) == 2


@pytest.mark.parametrize(
    "version, script", [("http1", echo_http), ("http2", over_http2)], ids=["http1", "http2"]
)
def test_what_can_be_replayed_takes_an_older_connection(twostep, backend, version, script):
    app = backend(script)
    client = twostep({"upstreams": {"app": {"protocol": version}}}, to=app).connect()
    counts = []
    for method in ("GET", "GET", "POST"):
        time.sleep(1.1 if counts else 0)
        assert client.fetch("/", method).status == 200
        counts.append(len(app.connections))
    assert counts == [1, 1, 2]


def test_idle_timeout_closes_a_pooled_connection(twostep, backend):
    app = backend(echo_http)
    twostep({"upstreams": {"app": {"idle_timeout": "200ms"}}}, to=app).fetch()
    wait_until(lambda: app.connections[0].socket.fileno() < 0, "the connection to close", timeout=10)


@pytest.mark.parametrize("then", ["says close", "closes", "stops reading"])
def test_keep_alive_after_an_early_success_is_kept_or_not_promised(twostep, backend, then):
    def script(server):
        if server.read_head().method == "GET":
            return server.send(response(b"next"))
        server.send(response(b"early", 200, {"Connection": "close"} if then == "says close" else {}))
        if then == "stops reading":
            wait_until(lambda: len(app.connections) > 1, "the next request")

    app, size = backend(script), 32 << 20
    client = twostep(to=app).connect()
    client.send(request("/", "POST", {"Content-Length": size}))
    answer = client.read_response()
    assert (answer.body, answer["Connection"]) == (b"early", "close" if then == "says close" else None)
    if then != "says close":
        client.send(bytes(size))
        assert client.fetch().body == b"next"
