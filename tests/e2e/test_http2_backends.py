"""`protocol: http2` towards backends, and gRPC through it."""

import contextlib
import queue
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from h2.errors import ErrorCodes
from hpack import NeverIndexedHeaderTuple

from harness import (
    PATIENCE,
    Http2,
    frame,
    free_port,
    payload,
    pseudo_fields,
    run,
    wait_until,
    wait_until_steady,
)

HTTP2 = {"upstreams": {"app": {"protocol": "http2"}}}
OK = [(":status", "200")]
GOAWAY = 7


def answer(stream, body):
    stream.send_head(OK)
    stream.send(body)
    stream.end()


def test_a_request_becomes_http2_exactly(twostep, backend, protocol):
    app = backend()
    client = twostep(HTTP2, to=app).client(protocol)
    exchange = client.start(
        "/a?b", "POST", {"TE": "trailers", "X-Name": "Value"}, "example.test:8", upload=True
    )
    exchange.send(b"question")
    exchange.end([("checksum", "1")])

    stream = Http2(app.accept(), server=True).accept()
    seen = stream.read_request()
    assert (seen.start_line, seen[":authority"]) == ("POST /a?b HTTP/2", "example.test:8")
    assert (seen["te"], seen["x-name"], seen["x-forwarded-for"]) == ("trailers", "Value", "127.0.0.1")
    assert (seen.body, seen.trailers) == (b"question", [("checksum", "1")])

    stream.send_head([(":status", "103")])
    stream.send_head(OK)
    stream.send(b"answer")
    stream.end([("checksum", "2")])
    assert exchange.read_response().status == 103
    final = exchange.read_response()
    assert (final.status, final.body, final.trailers) == (200, b"answer", [("checksum", "2")])


def test_a_reply_of_headers_only_stays_so(twostep, backend):
    app = backend()
    exchange = twostep(HTTP2, to=app).client("h2").start("/", "POST", upload=True)
    Http2(app.accept(), server=True).accept().send_head([*OK, ("grpc-status", "5")], end=True)
    assert exchange.read_head()["grpc-status"] == "5"
    assert exchange.headers_only


def test_clients_share_a_connection_up_to_its_stream_limit(twostep, backend):
    app = backend()
    proxy = twostep(HTTP2, to=app)
    exchanges = [proxy.client("h2").start()]
    first = Http2(app.accept(), server=True, max_streams=2)
    streams = [first.accept()]
    first.sync()

    exchanges.append(proxy.client("http/1.1").start())
    streams.append(first.accept())
    exchanges.append(proxy.client("h2").start())
    streams.append(Http2(app.accept(), server=True).accept())

    for index in (2, 1, 0):
        answer(streams[index], b"%d" % index)
        assert exchanges[index].read_response().body == b"%d" % index


def test_a_post_that_goaway_disowns_is_sent_again(twostep, backend):
    """RFC 9113 §8.7"""
    app = backend()
    exchange = twostep(HTTP2, to=app).client("h2").start("/", "POST", upload=True)
    exchange.send(b"once")
    exchange.end()
    leaving = Http2(app.accept(), server=True)
    leaving.accept().read_request()
    leaving.connection.send(frame(GOAWAY, data=bytes(8)))

    stream = Http2(app.accept(), server=True).accept()
    answer(stream, stream.read_request().body)
    assert exchange.read_response().body == b"once"


@pytest.mark.parametrize("ending", ["reset", "reset without error", "close", "short"])
def test_a_response_cut_short_never_looks_complete(twostep, backend, protocol, ending):
    app = backend()
    exchange = twostep(HTTP2, to=app).client(protocol).start()
    server = Http2(app.accept(), server=True)
    stream = server.accept()
    stream.send_head(OK + [("content-length", "10")] * (ending == "short"))
    stream.send(b"01234")
    exchange.read_head()
    assert exchange.read_exactly(5) == b"01234"
    {
        "reset": lambda: stream.cancel(ErrorCodes.INTERNAL_ERROR),
        "reset without error": lambda: stream.cancel(ErrorCodes.NO_ERROR),
        "close": server.connection.close,
        "short": stream.end,
    }[ending]()
    with pytest.raises(ConnectionError):
        exchange.read_to_end()


def test_a_response_field_cannot_split_an_http1_response(twostep, backend):
    app = backend()
    exchange = twostep(HTTP2, to=app).client("http/1.1").start()
    Http2(app.accept(), server=True).accept().send_head([*OK, ("name", "a\r\nSet-Cookie: forged")], end=True)
    result = exchange.read_response()
    assert (result.status, result["Set-Cookie"]) == (502, None)


def test_a_client_that_leaves_resets_its_stream(twostep, backend, protocol):
    app = backend()
    exchange = twostep(HTTP2, to=app).client(protocol).start("/", "POST", upload=True)
    stream = Http2(app.accept(), server=True).accept()
    exchange.cancel()
    assert stream.wait_reset() == ErrorCodes.CANCEL
    assert not stream.ended


def test_responses_without_a_body(twostep, nginx, protocol):
    client = twostep(HTTP2, to=nginx(listen="http2")).client(protocol)
    page, head = client.fetch(), client.fetch("/", "HEAD")
    assert head["Content-Length"] == str(len(page.body))
    assert client.fetch(headers={"If-None-Match": page["ETag"]}).status == 304
    assert [client.fetch("/file", "PUT", body=b"").status for _ in range(2)] == [201, 204]
    assert client.fetch().body == page.body


def test_a_silent_stream_gives_504_and_spares_its_connection(twostep, backend):
    app = backend()
    client = twostep(HTTP2 | {"timeouts": {"upstream": "1s"}}, to=app).client("h2")
    exchange = client.start()
    server = Http2(app.accept(), server=True)
    assert server.accept().wait_reset() == ErrorCodes.CANCEL
    assert exchange.read_response().status == 504
    exchange = client.start()
    answer(server.accept(), b"next")
    assert exchange.read_response().body == b"next"


def test_a_backend_that_speaks_http1_gives_502(twostep, nginx):
    assert twostep(HTTP2, to=nginx()).fetch().status == 502


def test_stalled_clients_hold_up_no_other_on_a_shared_connection(twostep, nginx, protocol):
    site, body = nginx(listen="http2"), payload(5 << 20)
    with (site.root / "huge").open("wb") as file:
        file.truncate(1 << 30)
    proxy = twostep(HTTP2, to=site)
    before = proxy.memory()
    stalled = [proxy.client(protocol).start("/huge") for _ in range(8)]
    assert [exchange.read_head().status for exchange in stalled] == [200] * 8

    client = proxy.client(protocol)
    assert client.fetch("/file", "PUT", body=body).status == 201
    assert client.fetch("/file").body == body
    proxy.assert_memory_below(before + (48 << 20))


def test_a_backend_that_retires_its_connections_loses_no_request(twostep, nginx):
    proxy = twostep(HTTP2, to=nginx("keepalive_requests 100;", listen="http2"))
    assert (
        "status codes: 3000 2xx"
        in run("h2load", "-n3000", "-c2", "-m10", f"https://127.0.0.1:{proxy.port}/").stdout
    )


class Service(grpc.GenericRpcHandler):
    """Methods on plain bytes, which need no generated code."""

    def __init__(self):
        self.cancelled = threading.Event()

    def service(self, details):
        return {
            "/test/Reverse": grpc.unary_unary_rpc_method_handler(self.reverse),
            "/test/Shout": grpc.stream_stream_rpc_method_handler(self.shout),
            "/test/Refuse": grpc.unary_unary_rpc_method_handler(self.refuse),
            "/test/FailLate": grpc.unary_stream_rpc_method_handler(self.fail_late),
        }.get(details.method)

    def reverse(self, message, context):
        context.set_trailing_metadata([("token-bin", dict(context.invocation_metadata())["token-bin"])])
        return message[::-1]

    def shout(self, messages, context):
        context.add_callback(self.cancelled.set)
        return (message.upper() for message in messages)

    def refuse(self, _, context):
        context.abort(grpc.StatusCode.PERMISSION_DENIED, "not für you")

    def fail_late(self, message, context):
        yield message
        context.abort(grpc.StatusCode.DATA_LOSS, "after one")


@pytest.fixture
def service():
    return Service()


@pytest.fixture(params=["plain", "tls"])
def channel(request, twostep, ca, service):
    """A grpcio channel to twostep, which has a grpcio server behind it."""
    address, secure = f"127.0.0.1:{free_port()}", request.param == "tls"
    server = grpc.server(ThreadPoolExecutor(4), [service])
    if secure:
        pair = ca.default.key.read_bytes(), ca.default.cert.read_bytes()
        server.add_secure_port(address, grpc.ssl_server_credentials([pair]))
    else:
        server.add_insecure_port(address)
    upstream = {"protocol": "http2", "tls": {"ca": ca.cert, "server_name": "localhost"} if secure else None}
    proxy = twostep({"upstreams": {"app": upstream}}, to=address)

    server.start()
    credentials = grpc.ssl_channel_credentials(ca.cert.read_bytes())
    with grpc.secure_channel(
        f"ipv4:127.0.0.1:{proxy.port}", credentials, [("grpc.enable_http_proxy", 0)]
    ) as channel:
        yield channel
    server.stop(0).wait()


def test_grpc_unary_calls(channel):
    for message in (b"", b"abc", payload(3_000_000)):
        result, call = channel.unary_unary("/test/Reverse").with_call(
            message, PATIENCE, [("token-bin", b"\0\xff")]
        )
        assert result == message[::-1]
        assert dict(call.trailing_metadata())["token-bin"] == b"\0\xff"


def test_grpc_streams_take_turns(channel):
    outbox = queue.Queue()
    call = channel.stream_stream("/test/Shout")(iter(outbox.get, None), PATIENCE)
    for word in (b"one", b"two", b"three"):
        outbox.put(word)
        assert next(call) == word.upper()
    outbox.put(None)
    assert (list(call), call.code()) == ([], grpc.StatusCode.OK)


def test_grpc_failures_keep_their_status(channel):
    with pytest.raises(grpc.RpcError) as refusal:
        channel.unary_unary("/test/Refuse")(b"", PATIENCE)
    assert (refusal.value.code(), refusal.value.details()) == (
        grpc.StatusCode.PERMISSION_DENIED,
        "not für you",
    )

    call = channel.unary_stream("/test/FailLate")(b"first", PATIENCE)
    assert next(call) == b"first"
    with pytest.raises(grpc.RpcError):
        next(call)
    assert call.code() == grpc.StatusCode.DATA_LOSS

    outbox = queue.Queue()  # The server refuses this call while the client is still sending.
    call = channel.stream_stream("/test/Absent")(iter(outbox.get, None), PATIENCE)
    assert call.code() == grpc.StatusCode.UNIMPLEMENTED
    outbox.put(None)


def test_grpc_cancellation_reaches_the_server(channel, service):
    outbox = queue.Queue()
    call = channel.stream_stream("/test/Shout")(iter(outbox.get, None))
    outbox.put(b"started")
    assert next(call) == b"STARTED"
    call.cancel()
    assert service.cancelled.wait(PATIENCE)
    outbox.put(None)


def test_a_connection_that_has_gone_silent_is_not_used_again(twostep, backend):
    app = backend()
    client = twostep(HTTP2, to=app).client("h2")
    exchange = client.start()
    silent = Http2(app.accept(), server=True)
    answer(silent.accept(), b"first")
    exchange.read_response()
    silent.sync()

    exchange = client.start()
    silent.accept()
    exchange.cancel()
    exchange = client.start()
    answer(Http2(app.accept(), server=True).accept(), b"second")
    assert exchange.read_response().body == b"second"


def test_cancelled_requests_keep_their_connection(twostep, backend):
    def answer_only_the_last(connection):
        server = Http2(connection, server=True)
        while True:
            stream = server.accept()
            app.requests.append(stream.read_head())
            if app.requests[-1].target == "/last":
                answer(stream, b"kept")

    app = backend(answer_only_the_last)
    client = twostep(HTTP2, to=app).client("h2")
    for count in range(1, 301):
        exchange = client.start()
        wait_until(lambda count=count: len(app.requests) == count, "the request")
        exchange.cancel()
    assert client.fetch("/last").body == b"kept"
    assert len(app.connections) == 1


@pytest.mark.parametrize("second_begins", ["before", "after"])
def test_an_upload_that_is_not_read_holds_up_no_other(twostep, backend, second_begins):
    """Like Go's, this server has 1 MiB for all streams together, and returns only what is read."""

    def serve(connection):
        server = Http2(connection, server=True, shared_window=1 << 20)
        servers.append(server)
        while True:
            stream = server.accept()
            if (head := stream.read_head()).target == "/read":
                answer(stream, stream.read_body(head).body)

    servers = []
    proxy = twostep(HTTP2, to=backend(serve))
    second = proxy.client("h2")
    if second_begins == "before":
        exchange = second.start("/read", "POST", upload=True)
        wait_until(lambda: servers and servers[0].streams, "the request")
    proxy.client("h2").start("/ignore", "POST", upload=True).send(bytes(1 << 20))
    wait_until(lambda: servers and servers[0].h2.inbound_flow_control_window <= 1 << 17, "the window to fill")
    wait_until_steady(lambda: servers[0].h2.inbound_flow_control_window)

    if second_begins == "after":
        exchange = second.start("/read", "POST", upload=True)
    exchange.send(b"hello")
    exchange.end()
    assert exchange.read_response().body == b"hello"


def test_many_unread_uploads_of_one_client_leave_window_for_another(twostep, backend):
    app = backend()
    proxy = twostep(HTTP2, to=app)
    exchange = proxy.client("h2", source="127.0.0.2").start("/read", "POST", upload=True)
    server = Http2(app.accept(), server=True, shared_window=1 << 20)
    wanted = server.accept()
    greedy = proxy.client("h2")
    hogs = [greedy.start("/ignore", "POST", upload=True) for _ in range(20)]
    for _ in hogs:
        server.accept()
    for hog in hogs:
        hog.send(bytes(200_000))
        greedy.sync()
        server.sync()
    assert 0 < server.h2.inbound_flow_control_window <= 1 << 17
    exchange.send(b"hello")
    assert wanted.read_exactly(5) == b"hello"


def test_tiny_messages_that_cross_a_cancellation_are_no_flood(twostep, backend):
    app = backend()
    client = twostep(HTTP2, to=app).client("h2")
    cancelled, other = client.start(), client.start()
    server = Http2(app.accept(), server=True)
    chatty, wanted = server.accept(), server.accept()
    chatty.send_head(OK)
    cancelled.read_head()
    cancelled.cancel()
    chatty.wait_reset()
    server.connection.send(frame(0, 0, chatty.id, bytes(20)) * 10_000)
    answer(wanted, b"unharmed")
    assert other.read_response().body == b"unharmed"


def test_a_flood_of_unknown_frames_from_a_backend_ends_its_connection(twostep, backend):
    app = backend()
    exchange = twostep(HTTP2, to=app).client("h2").start()
    server = Http2(app.accept(), server=True)
    server.accept()
    server.connection.send(frame(0xEE) * 6000)
    assert exchange.read_response().status == 502


def test_a_burst_is_spread_over_connections_once_a_low_stream_limit_is_known(twostep, backend):
    settings, headers, rst_stream = 4, 1, 3
    taken = queue.Queue()

    def take_two_streams(connection):
        connection.send(frame(settings, data=b"\0\3" + (2).to_bytes(4)))
        connection.read_exactly(24)
        with contextlib.suppress(ConnectionError):
            while True:
                head = connection.read_exactly(9)
                connection.read_exactly(int.from_bytes(head[:3]))
                if head[3] == headers and (stream := int.from_bytes(head[5:])) <= 3:
                    taken.put((connection, stream))
                elif head[3] == headers:
                    connection.send(frame(rst_stream, 0, stream, int(ErrorCodes.REFUSED_STREAM).to_bytes(4)))

    client = twostep(HTTP2, to=backend(take_two_streams)).client("h2")
    exchanges = [client.start() for _ in range(30)]
    for connection, stream in [taken.get(timeout=PATIENCE) for _ in exchanges]:
        connection.send(frame(headers, 5, stream, b"\x88"))  # In HPACK, status 200.
    assert [exchange.read_response().status for exchange in exchanges] == [200] * 30


def test_stalled_streams_of_one_client_hold_few_wide_windows(twostep, nginx):
    site = nginx(listen="http2")
    (site.root / "large").write_bytes(bytes(3 << 20))  # So that each can arrive whole, and free its place.
    proxy = twostep(HTTP2, to=site)
    before, client = proxy.memory(), Http2(proxy.connect(alpn=["h2"]), window=128 << 10)
    for _ in range(40):
        client.start("/large").read_head()
        wait_until_steady(lambda: proxy.memory() >> 20, interval=0.03)
    proxy.assert_memory_below(before + (48 << 20))


def test_a_connection_that_stops_reading_is_closed(twostep, backend):
    app = backend()
    proxy = twostep(HTTP2 | {"timeouts": {"upstream": "300ms"}}, to=app)
    client = proxy.client("http/1.1")
    first = client.start()
    deaf = Http2(app.accept(), server=True, window=1 << 30)
    answer(deaf.accept(), b"ok")
    first.read_response()
    with_both = proxy.descriptors()

    upload = client.start("/", "POST", upload=True)
    with contextlib.suppress(ConnectionError):
        for _ in range(64):
            upload.send(bytes(1 << 20))
    client.connection.close()
    wait_until(lambda: proxy.descriptors() == with_both - 2, "the backend's connection to close")


def test_a_field_that_must_not_be_indexed_stays_so_in_both_directions(twostep, backend):
    """RFC 7541 §7.1.3"""
    app = backend()
    secrets = [NeverIndexedHeaderTuple(name, "a secret of some length=1") for name in ("x-key", "cookie")]
    exchange = twostep(HTTP2, to=app).client("h2").open([*pseudo_fields(), *secrets, ("x-plain", "1")])
    stream = Http2(app.accept(), server=True).accept()
    stream.send_head([*OK, *secrets], end=True)
    for seen in stream.read_head(), exchange.read_head():
        assert [field for field in seen.headers if isinstance(field, NeverIndexedHeaderTuple)] == secrets
