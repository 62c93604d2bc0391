"""Only a backend's own failures count against it, and every change in its health is logged."""

import time

import pytest

from harness import Http2, chunk, echo_bytes, echo_http, free_port, reply, request, response, wait_until
from harness.server import exhausts_descriptors, over_tcp

LOGGED = {"log": {"access": "stdout"}}
IMPATIENT = LOGGED | {"timeouts": {"upstream": "300ms"}}
UPGRADE = {"Connection": "Upgrade", "Upgrade": "websocket"}


def assert_blameless(proxy):
    metrics = proxy.metrics()
    assert {sample.value for sample in metrics.select("twostep_backend_up")} == {1}
    assert metrics("twostep_backend_failures_total") == 0
    assert "backend is down" not in proxy.log


@pytest.mark.parametrize("kind", ["text/event-stream", "application/x-ndjson"])
def test_quiet_streams_leave_their_server_in(twostep, backend, protocol, kind):
    head = response(None, 200, {"Content-Type": kind, "Transfer-Encoding": "chunked"})
    proxy = twostep(IMPATIENT, to=backend(reply(head + chunk(b"data: 1\n\n"))))
    for exchange in [proxy.client(protocol).start() for _ in range(3)]:
        with pytest.raises(ConnectionError):
            exchange.read_response()
    assert proxy.metrics()("twostep_backend_up") == 1


def test_a_client_that_leaves_a_long_poll_is_not_the_backends_failure(twostep, backend):
    proxy = twostep(LOGGED | {"timeouts": {"upstream": "2s"}}, to=backend(reply(b"")))
    for _ in range(3):
        assert proxy.curl("--http1.1", "-m", "0.5", proxy.url, check=False).returncode == 28
    proxy.wait_for_log("status=499 outcome=client_left", 3)
    assert "blame=client" in proxy.log
    assert_blameless(proxy)


def test_a_client_that_waits_in_vain_is_the_backends_failure(twostep, backend):
    proxy = twostep(IMPATIENT, to=backend(reply(b"")))
    assert [proxy.fetch().status for _ in range(3)] == [504] * 3
    proxy.wait_for_log("backend is down .*timeouts.upstream")
    assert proxy.metrics()("twostep_backend_failures_total", reason="timeout") == 3


def test_slow_uploads_that_a_backend_gives_up_on_leave_it_in(twostep, backend, protocol):
    app = backend()
    proxy = twostep(to=app)
    uploads = [proxy.client(protocol).start("/", "POST", upload=True) for _ in range(3)]
    servers = [app.accept() for _ in uploads]
    for _ in range(4):
        time.sleep(0.35)
        for upload in uploads:
            upload.send(b"x")
    for server in servers:
        server.close()
    assert [upload.read_response().status for upload in uploads] == [502] * 3
    assert_blameless(proxy)


@exhausts_descriptors
@pytest.mark.parametrize("health", [None, {"type": "tcp", "interval": "50ms"}, {"interval": "50ms"}])
def test_running_out_of_descriptors_marks_no_server_down(twostep, backend, health):
    config = {"upstreams": {"app": {"health": health}}}
    proxy = twostep(config, to=backend(echo_http))
    early = proxy.client("h2")
    with proxy.without_descriptors():
        time.sleep(0.5)  # Ten checks.
        assert early.fetch().status == 503
    proxy.wait_for_log("warning .*open files")
    assert_blameless(proxy)


@pytest.mark.parametrize("mode", ["http", "tcp"])
def test_a_server_that_refused_connections_is_probed_until_it_is_back(twostep, backend, mode):
    port = free_port()
    proxy = twostep({"listeners": [{"mode": mode, "upstream": "app"}]}, to=f"127.0.0.1:{port}")
    proxy.connect().send(request())
    proxy.wait_for_log("backend is down .*refused")
    assert proxy.metrics()("twostep_backend_up") == 0

    app = backend(echo_http, port=port)
    proxy.wait_for_metric("twostep_backend_up", 1)
    proxy.wait_for_log("backend is up")
    time.sleep(1.5)
    assert (len(app.connections), app.requests) == (1, [])
    assert proxy.log.count("backend is ") == 2


def test_a_server_that_failed_requests_must_answer_a_probe(twostep, backend):
    working = []
    app = backend(reply(lambda _: response(b"", 405) if working else b"garbage\r\n\r\n"))
    proxy = twostep(to=app)
    assert [proxy.fetch().status for _ in range(3)] == [502] * 3
    wait_until(lambda: len(app.requests) > 4, "two probes")
    assert proxy.metrics()("twostep_backend_up") == 0
    working.append(True)
    proxy.wait_for_metric("twostep_backend_up", 1)
    assert {seen.start_line for seen in app.requests[3:]} == {"OPTIONS * HTTP/1.1"}


def test_the_log_has_the_host_that_the_client_sent(twostep, backend, protocol):
    route = {"request_headers": {"set": {"Host": "inner.test"}}}
    proxy = twostep(LOGGED | {"listeners": [{"upstream": "app", "routes": [route]}]}, to=backend(echo_http))
    proxy.client(protocol).fetch()
    assert proxy.wait_for_log(r" host=(\S+)") == ["localhost"]


@over_tcp
@pytest.mark.parametrize("leave", ["half_close", "close", "reset"])
@pytest.mark.parametrize("work", ["upload", "websocket"])
def test_a_client_that_goes_in_mid_request_has_left(twostep, backend, protocol, work, leave):
    def script(server):
        if server.read_head()["Upgrade"]:
            server.send(response(None, 101, UPGRADE))
            echo_bytes(server)
        server.wait_closed()

    app = backend(script)
    proxy = twostep(LOGGED, to=app)
    client = proxy.client(protocol)
    if work == "upload":
        client.start("/", "POST", upload=True).send(b"x")
        wait_until(lambda: app.connections, "the request")
    elif isinstance(client, Http2):
        client.sync()
        fields = {
            ":method": "CONNECT",
            ":protocol": "websocket",
            ":scheme": "https",
            ":authority": "localhost",
        }
        assert client.open([*fields.items(), (":path", "/")], end=False).read_head().status == 200
    else:
        assert client.fetch(headers=UPGRADE).status == 101
    getattr(client.connection, leave)()
    tunnel_closed = work == "websocket" and protocol != "h2" and leave != "reset"
    assert proxy.wait_for_log(r"outcome=(\w+)") == ["complete" if tunnel_closed else "client_left"]
