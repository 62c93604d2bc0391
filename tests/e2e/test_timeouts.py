"""Each timeout ends a peer that makes no progress, and spares one that does."""

import socket
import time

import pytest

from harness import chunk, echo_http, free_port, reply, request, response

SHORT = "300ms"
IMPATIENT = {"timeouts": {"idle": "1s", "upstream": "1s"}}
LARGE = 16 << 20


def drip(count=25):
    """Yields one byte every tenth of a second, so for well over twice a timeout of one second."""
    for _ in range(count):
        time.sleep(0.1)
        yield b"x"


def drip_until_closed(connection):
    with pytest.raises(ConnectionError):
        for byte in drip(150):
            connection.send(byte)


def test_a_silent_client_is_closed_after_the_handshake_timeout(twostep):
    proxy = twostep({"timeouts": {"handshake": SHORT}})
    start = time.monotonic()
    assert proxy.connect_plain().wait_closed() == b""
    assert time.monotonic() - start > 0.25
    proxy.wait_for_metric("twostep_handshake_failures_total", 1)


def test_the_handshake_timeout_is_a_total(twostep):
    client = twostep({"timeouts": {"handshake": SHORT}}).connect_plain()
    client.send(b"\x16\x03\x01\x10\x00")
    drip_until_closed(client)


@pytest.mark.parametrize("earlier_requests", [0, 1])
def test_the_header_timeout_is_a_total(twostep, backend, earlier_requests):
    client = twostep({"timeouts": {"request_header": "1s"}}, to=backend(echo_http)).connect()
    client.send(request() * earlier_requests + b"GET / HTTP/1.1\r\nHost: localhost\r\nName: ")
    for _ in range(earlier_requests):
        assert client.read_response().status == 200
    client.socket.settimeout(0.1)
    for _ in range(150):
        try:
            assert client.read_response().status == 408
            return
        except TimeoutError:
            client.send(b"x")
    pytest.fail("a head that never ends was not cut off")


def test_an_idle_connection_ends_with_close_notify(twostep, backend, protocol, engine):
    config = {"timeouts": {"idle": "1s"}, "tls": {"record_engine": engine}}
    client = twostep(config, to=backend(echo_http)).client(protocol)
    assert client.fetch().status == 200
    assert b"HTTP" not in client.connection.read_to_end()


def test_a_stalled_upload_frees_the_backend(twostep, backend, protocol):
    app = backend()
    client = twostep({"timeouts": {"idle": "1s"}}, to=app).client(protocol)
    client.start("/", "POST", {"Content-Length": 10}, upload=True).send(b"half!")
    assert app.accept().wait_closed().endswith(b"half!")


def test_a_client_that_stops_reading_frees_the_backend(twostep, backend, protocol):
    app = backend()
    twostep({"timeouts": {"idle": "1s"}}, to=app).client(protocol).start()
    server = app.accept()
    server.send(response(None, headers={"Content-Length": 1 << 30}))
    with pytest.raises(ConnectionError):
        for _ in range(1024):
            server.send(bytes(1 << 20))


def test_a_silent_backend_gives_504(twostep, backend, protocol):
    app = backend()
    proxy = twostep({"timeouts": {"upstream": SHORT}}, to=app)
    assert proxy.client(protocol).fetch().status == 504
    assert app.accept().wait_closed().count(b"GET /") == 1
    proxy.wait_for_log(r"(?i)time(d )?out")


def test_a_backend_that_stalls_in_the_body_cuts_it_short(twostep, backend, protocol):
    app = backend()
    exchange = twostep({"timeouts": {"upstream": "1s"}}, to=app).client(protocol).start()
    app.accept().send(response(b"0123456789")[:-5])
    assert exchange.read_head().status == 200
    with pytest.raises(ConnectionError):
        exchange.read_to_end()


@pytest.fixture
def black_hole():
    """An address that ignores attempts to connect, because its queue is full."""
    address = ("127.0.0.1", free_port())
    with socket.create_server(address, backlog=0), socket.create_connection(address):
        yield f"127.0.0.1:{address[1]}"


def test_a_backend_that_never_accepts_gives_504(twostep, black_hole):
    assert twostep({"timeouts": {"connect": SHORT}}, to=black_hole).fetch().status == 504


def test_a_backend_that_never_accepts_is_passed_over(twostep, backend, black_hole):
    client = twostep({"timeouts": {"connect": "1s"}}, to=[black_hole, backend(echo_http)]).connect()
    assert [client.fetch("/", "POST", body=b"sent").body for _ in range(2)] == [b"sent"] * 2


def test_steady_transfers_outlast_every_timeout(twostep, backend, protocol):
    app = backend()
    timeouts = dict.fromkeys(["handshake", "request_header", "connect", "idle", "upstream", "tunnel"], "1s")
    exchange = twostep({"timeouts": timeouts}, to=app).client(protocol).start("/", "POST", upload=True)
    for byte in drip():
        exchange.send(byte)
    exchange.end()
    server = app.accept()
    assert server.read_request().body == b"x" * 25

    server.send(response(None, headers={"Content-Length": 25}))
    for byte in drip():
        server.send(byte)
    assert exchange.read_response().body == b"x" * 25


def shrink_buffer(sock):
    """A large receive buffer would hide slow reading from TCP."""
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 200_000)


def sip(reader, size):
    """Reads at 2 MB a second for three seconds, too slowly to empty the sender's buffer, then the rest."""
    for _ in range(30):
        time.sleep(0.1)
        size -= len(reader.read_exactly(200_000))
    reader.read_exactly(size)


def test_a_client_that_reads_slowly_is_making_progress(twostep, backend, protocol):
    client = twostep(IMPATIENT, to=backend(reply(response(bytes(LARGE))))).client(protocol)
    if protocol != "h3":
        shrink_buffer(client.connection.socket)
    exchange = client.start()
    exchange.read_head()
    sip(exchange, LARGE)
    assert exchange.read_to_end() == b""


def test_a_backend_that_reads_slowly_is_making_progress(twostep, backend, protocol):
    def script(server):
        server.read_head()
        sip(server, LARGE)
        server.send(response(b"read"))

    app = backend(script)
    shrink_buffer(app.listener)
    exchange = (
        twostep(IMPATIENT, to=app).client(protocol).start("/", "PUT", {"Content-Length": LARGE}, upload=True)
    )
    for _ in range(LARGE >> 16):
        exchange.send(bytes(1 << 16))
    exchange.end()
    assert exchange.read_response().body == b"read"


def test_waiting_for_the_backend_is_not_idleness(twostep, backend, protocol):
    app = backend()
    exchange = twostep({"timeouts": {"idle": "1s", "request_header": "1s"}}, to=app).client(protocol).start()
    server = app.accept()
    time.sleep(2)
    server.send(response(b"worth the wait"))
    assert exchange.read_response().body == b"worth the wait"


def test_a_tunnel_lives_while_bytes_flow_either_way(twostep, backend):
    app = backend()
    config = {"listeners": [{"mode": "tcp", "upstream": "app"}], "timeouts": {"tunnel": "1s", "idle": "50ms"}}
    client, server = twostep(config, to=app).connect(), app.accept()
    for sender, receiver in [(client, server), (server, client)]:
        for byte in drip(15):
            sender.send(byte)
            assert receiver.read_some() == byte
    assert client.wait_closed() == server.wait_closed() == b""


def test_the_most_specific_timeout_wins(twostep, backend):
    routes = [{"path_prefix": "/patient", "upstream": "app", "timeouts": {"upstream": "1m"}}]
    listener = {"upstream": "app", "routes": routes, "timeouts": {"upstream": SHORT}}
    app = backend()
    proxy = twostep({"listeners": [listener], "timeouts": {"upstream": "1h"}}, to=app)

    patient = proxy.client("http/1.1").start("/patient")
    server = app.accept()
    assert proxy.fetch("/other").status == 504
    server.send(response(b"late"))
    assert patient.read_response().body == b"late"


def test_a_unix_backend_that_reads_slowly_but_steadily_is_waited_for(twostep, backend, tmp_path_factory):
    size = 4 << 20

    def read_slowly(connection):
        connection.read_head()
        for _ in range(size >> 16):
            connection.read_exactly(1 << 16)
            time.sleep(0.06)
        connection.send(response())

    app = backend(read_slowly, path=tmp_path_factory.mktemp("unix") / "s")
    client = twostep({"timeouts": {"upstream": "2s"}}, to=app).client("h2")
    assert client.fetch("/", "POST", body=bytes(size)).status == 200


@pytest.mark.parametrize(
    "kind, timeouts, survives",
    [
        ("text/event-stream; charset=utf-8", {"tunnel": SHORT}, False),
        ("application/grpc+proto", {"tunnel": SHORT}, False),
        ("text/plain", {"tunnel": SHORT}, True),
        ("text/event-stream", {"upstream": SHORT}, False),
        ("text/event-stream", {"upstream": "1m", "tunnel": SHORT}, True),
        ("text/event-stream", {"upstream": "1s", "stream": "1m"}, True),
    ],
)
def test_a_quiet_stream_runs_under_tunnel_unless_upstream_is_set(
    twostep, backend, protocol, kind, timeouts, survives
):
    def script(server):
        server.read_request()
        server.send(response(None, 200, {"Content-Type": kind, "Transfer-Encoding": "chunked"}))
        time.sleep(1.5)
        server.send(chunk(b"late") + chunk(b""))

    client = twostep({"timeouts": timeouts}, to=backend(script)).client(protocol)
    if survives:
        assert client.fetch().body == b"late"
    else:
        with pytest.raises(ConnectionError):
            client.fetch()
