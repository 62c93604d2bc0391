"""HTTP/2 clients in front of an HTTP/1.1 backend (RFC 9113)."""

import base64
import contextlib
import hashlib
import itertools
import signal
import time

import pytest
from h2.errors import ErrorCodes
from h2.events import ConnectionTerminated

from harness import (
    Truncated,
    echo_http,
    frame,
    named,
    payload,
    pseudo_fields,
    reply,
    response,
    wait_until,
    wait_until_steady,
)

DATA, HEADERS, PRIORITY, RST_STREAM, SETTINGS, _, PING, _, WINDOW_UPDATE, CONTINUATION = range(10)
END_STREAM, END_HEADERS = 1, 4


@pytest.mark.parametrize(
    "offered, chosen",
    [
        (["http/1.1", "h2"], "h2"),
        (["http/1.1"], "http/1.1"),
        (["spdy/3", "http/1.1"], "http/1.1"),
        (None, None),
    ],
)
def test_alpn(twostep, offered, chosen):
    assert twostep().connect(alpn=offered).tls.selected_alpn_protocol() == chosen


def test_a_cbc_suite_never_gets_http2(twostep, backend):
    cbc = "ECDHE-ECDSA-AES128-SHA"
    proxy = twostep({"tls": {"ciphers": f"ECDHE-ECDSA-AES128-GCM-SHA256:{cbc}"}}, to=backend(named("app")))
    client = proxy.connect(version="1.2", ciphers=cbc, alpn=["h2", "http/1.1"])
    assert client.tls.selected_alpn_protocol() == "http/1.1"
    assert client.fetch().body == b"app"


def test_many_streams_at_once_keep_their_own_bodies(twostep, backend, engine):
    client = twostep({"tls": {"record_engine": engine}}, to=backend(echo_http)).client("h2")
    bodies = [payload(2000 + 997 * n, seed=n) for n in range(50)]
    streams = [client.start("/", "POST", upload=True) for _ in bodies]
    for part in (slice(1000), slice(1000, None)):
        for stream, body in zip(streams, bodies, strict=True):
            stream.send(body[part])
    for stream in reversed(streams):
        stream.end()
    assert [stream.read_response().body for stream in streams] == bodies


def test_a_request_becomes_http1_exactly(twostep, backend):
    app = backend(echo_http)
    fields = [("cookie", "a=1"), ("accept", "text/html"), ("cookie", "b=2"), ("accept", "*/*")]
    stream = twostep(to=app).client("h2").open(pseudo_fields("/a%20b?c", host="example.test:8443") + fields)
    assert stream.read_response().status == 200

    seen = app.requests[0]
    assert seen.start_line == "GET /a%20b?c HTTP/1.1"
    assert seen.values("Host") == ["example.test:8443"]
    assert seen.values("Cookie") == ["a=1; b=2"]
    assert seen["Accept"] == "text/html, */*"


@pytest.mark.parametrize("authority", [[], [(":authority", "localhost")]], ids=["alone", "beside authority"])
def test_a_host_field_is_sent_once(twostep, backend, authority):
    app = backend(echo_http)
    fields = [(":method", "GET"), (":scheme", "https"), (":path", "/"), *authority, ("host", "localhost")]
    assert twostep(to=app).client("h2").open(fields).read_response().status == 200
    assert app.requests[0].values("Host") == ["localhost"]


def test_a_host_field_cannot_overrule_the_authority(twostep, backend):
    app = backend(echo_http)
    with contextlib.suppress(Truncated):
        twostep(to=app).client("h2").open([*pseudo_fields(), ("host", "example.test")]).read_response()
    assert [seen["Host"] for seen in app.requests] in ([], ["localhost"])


def test_trailers_after_a_declared_length_do_not_spill_into_the_next_request(twostep, backend):
    app = backend(echo_http)
    client = twostep(to=app).client("h2")
    stream = client.start("/", "POST", {"Content-Length": 4}, upload=True)
    stream.send(b"body")
    stream.end([("checksum", "1")])
    assert stream.read_response().body == b"body"
    assert client.fetch("/next").status == 200
    assert app.requests[1].start_line == "GET /next HTTP/1.1"


MALFORMED = {
    **{
        f"field {field!r}": [*pseudo_fields(), field]
        for field in [
            ("name", "a\r\nsmuggled: 1"),
            ("name", "a\nb"),
            ("name", "a\0b"),
            ("name: a\r\nsmuggled", "1"),
            ("na me", "1"),
            ("Name", "1"),
            ("transfer-encoding", "chunked"),
            ("connection", "close"),
            ("upgrade", "websocket"),
            ("te", "gzip"),
            ("content-length", "5"),
            ("content-length", "-0"),
            (":path", "/again"),
        ]
    },
    **{
        f"path {path!r}": pseudo_fields(path)
        for path in ["", "/a b", "/a\tb", "/ HTTP/1.1\r\nA:", "https://a/", "*"]
    },
    **{f"method {method!r}": pseudo_fields(method=method) for method in ["", "GET /admin", "GET\r\n"]},
    **{
        f"authority {host!r}": pseudo_fields(host=host)
        for host in ["a b", "user@localhost", "localhost\r\nA: b"]
    },
    "no authority": [(":method", "GET"), (":scheme", "https"), (":path", "/")],
}


def is_refused(stream, statuses=(400,)):
    try:
        return stream.read_response().status in statuses
    except ConnectionError:
        return True


def test_malformed_requests_never_reach_the_backend(twostep, backend):
    app = backend(echo_http)
    proxy = twostep(to=app)
    assert [
        name for name, fields in MALFORMED.items() if not is_refused(proxy.client("h2").open(fields))
    ] == []
    assert app.requests == []


@pytest.mark.parametrize("rest", [b"", b"56789GET /smuggled HTTP/1.1\r\n\r\n"], ids=["short", "long"])
def test_a_body_must_match_its_declared_length(twostep, backend, rest):
    app = backend()
    stream = twostep(to=app).client("h2").start("/", "POST", {"Content-Length": 10}, upload=True)
    stream.send(b"01234")
    server = app.accept()
    server.read_until(b"01234")
    stream.send(rest)
    stream.end()
    assert is_refused(stream)
    assert len(server.wait_closed()) < 5


def test_each_stream_is_routed_by_its_own_authority(twostep, backend):
    upstreams = {name: {"servers": [backend(named(name))]} for name in "ab"}
    routes = [{"host": f"{name}.example.test", "upstream": name} for name in "ab"]
    client = twostep({"listeners": [{"routes": routes}], "upstreams": upstreams}).client(
        "h2", sni="a.example.test"
    )
    assert [client.fetch(host=f"{name}.example.test").body for name in "aba"] == [b"a", b"b", b"a"]


@pytest.mark.parametrize(
    "protocol, sni, host, status",
    [
        ("h2", "localhost", "other.test", 421),
        ("h2", "localhost", "a.b.example.test", 421),
        ("h2", "localhost", "A.Example.Test.:443", 200),
        ("h2", "other.test", "other.test", 200),
        ("h2", None, "other.test", 200),
        ("http/1.1", "localhost", "other.test", 200),
        pytest.param("h3", "localhost", "other.test", 421, marks=pytest.mark.http3),
        pytest.param("h3", "localhost", "A.Example.Test.:443", 200, marks=pytest.mark.http3),
        pytest.param("h3", None, "other.test", 200, marks=pytest.mark.http3),
    ],
)
def test_421_is_for_an_authority_that_the_certificate_does_not_cover(
    twostep, backend, protocol, sni, host, status
):
    client = twostep(to=backend(echo_http)).client(protocol, sni=sni, ca=None)
    assert client.fetch(host=host).status == status
    assert client.fetch().status == 200


def test_421_is_for_a_host_whose_client_certificate_policy_was_not_met(twostep, backend, ca, protocol):
    hosts = [{"names": ["rpc.example.test"], "client_auth": {"ca": ca.cert}}]
    app = backend(echo_http)
    proxy = twostep({"tls": {"hosts": hosts}}, to=app)
    for sni, host in itertools.product(
        ["www.example.test", None], ["rpc.example.test", "RPC.example.test.:443"]
    ):
        assert proxy.client(protocol, sni=sni).fetch(host=host).status == 421
    assert app.is_untouched()

    member = proxy.client(protocol, sni="rpc.example.test", identity=ca.issue("alice", client=True))
    assert member.fetch(host="rpc.example.test").status == 200


def test_a_stream_that_is_not_read_blocks_no_other(twostep, nginx):
    site, body = nginx(), payload(8 << 20)
    (site.root / "large").write_bytes(body)
    client = twostep(to=site).client("h2")
    stalled = [client.start("/large") for _ in range(3)]
    assert [stream.read_head().status for stream in stalled] == [200] * 3
    assert client.fetch("/large").body == body
    assert stalled[0].read_to_end() == body


def test_uploads_that_their_backend_does_not_read_block_no_other(twostep, backend):
    routes = [{"path_prefix": "/stuck", "upstream": "stuck"}]
    config = {
        "listeners": [{"upstream": "app", "routes": routes}],
        "upstreams": {"stuck": {"servers": [backend()]}},
    }
    client = twostep(config, to=backend(echo_http)).client("h2")
    stalled, sent = [client.start("/stuck", "PUT", upload=True) for _ in range(6)], []

    def fill_windows():
        client.sync()
        while stream := next((stream for stream in stalled if stream.window), None):
            sent.append(stream.window)
            stream.send(bytes(stream.window))
            assert sum(sent) < 200 << 20
            client.sync()
        return sum(sent)

    wait_until_steady(fill_windows)
    body = payload(3 << 20)
    assert client.fetch("/", "POST", body=body).body == body


def test_the_first_window_lets_an_upload_run_at_speed(twostep, backend):
    client = twostep(to=backend()).client("h2")
    stream = client.start("/", "PUT", upload=True)
    client.sync()
    assert stream.window >= 256 << 10


@pytest.mark.parametrize("record_size", ["stepped", "dynamic", 4000])
def test_data_frames_line_up_with_records(twostep, backend, engine, record_size):
    config = {"tls": {"record_size": record_size, "record_engine": engine}}
    client = twostep(config, to=backend(reply(response(bytes(200_000))))).client("h2")
    client.sync()
    client.start()

    wire, record_ends = b"", []
    while len(wire) < 200_000:
        wire += client.connection.read_some()  # OpenSSL returns one record at a time.
        record_ends.append(len(wire))
    frame_ends = [0]
    while frame_ends[-1] < len(wire):
        frame_ends.append(frame_ends[-1] + 9 + int.from_bytes(wire[frame_ends[-1] :][:3]))
    assert set(record_ends) - set(frame_ends) == set()


def test_a_client_that_half_closes_gets_its_answer(twostep, backend):
    app = backend()
    client = twostep(to=app).client("h2")
    client.sync()
    stream, server = client.start(), app.accept()
    client.connection.half_close()
    client.flush = lambda: None
    server.send(response(b"still here"))
    assert stream.read_response().body == b"still here"


def test_a_hundred_stalled_streams_cost_little(twostep, nginx):
    site = nginx()
    with (site.root / "huge").open("wb") as file:
        file.truncate(1 << 30)
    proxy = twostep(to=site)
    before, client = proxy.memory(), proxy.client("h2")
    for _ in range(100):
        client.start("/huge")
    wait_until(lambda: proxy.descriptors() > 100, "every stream to reach the backend")
    wait_until_steady(lambda: proxy.memory() >> 20)
    assert proxy.memory() - before < 100 * (256 << 10)


def test_cancelling_a_stream_frees_its_backend_and_spares_the_others(twostep, backend):
    app = backend()
    client = twostep(to=app).client("h2")
    (doomed, first), (spared, second) = [(client.start(), app.accept()) for _ in range(2)]
    doomed.cancel()
    assert first.wait_closed().startswith(b"GET / ")
    second.send(response(b"spared"))
    assert spared.read_response().body == b"spared"


def test_streams_past_the_limit_are_refused(twostep, backend):
    app = backend()
    client = twostep({"limits": {"streams": 4}}, to=app).client("h2")
    streams = [client.start() for _ in range(5)]  # Before the client has read the settings.
    assert streams[4].wait_reset() == ErrorCodes.REFUSED_STREAM
    assert client.h2.remote_settings.max_concurrent_streams == 4
    for _ in range(4):
        app.accept().send(response(b"served"))
    assert [stream.read_response().body for stream in streams[:4]] == [b"served"] * 4


@pytest.mark.parametrize(
    "fields",
    [[(f"name-{n}", "v" * 4000) for n in range(20)], [("name", "v" * 4000)] * 200, [("name", "v")] * 1000],
    ids=["large", "large once decompressed", "many"],
)
def test_a_head_past_the_limits_gets_431_and_spares_the_connection(twostep, backend, fields):
    app = backend(echo_http)
    client = twostep(to=app).client("h2")
    assert client.open(pseudo_fields() + fields).read_response().status == 431
    assert app.is_untouched()
    assert client.fetch().status == 200


GET_BLOCK = b"\x82\x87\x84\x01\x09localhost"  # In HPACK, GET https://localhost/
TOO_MANY_FIELDS = b"\x90" * 300
CANCEL = int(ErrorCodes.CANCEL).to_bytes(4)
FLOODS = {
    "resets": lambda: (
        frame(HEADERS, END_STREAM | END_HEADERS, n, GET_BLOCK) + frame(RST_STREAM, 0, n, CANCEL)
        for n in itertools.count(1, 2)
    ),
    "provoked resets": lambda: (
        frame(HEADERS, END_STREAM | END_HEADERS, n, GET_BLOCK)
        + frame(WINDOW_UPDATE, 0, n, b"\x7f\xff\xff\xff")
        for n in itertools.count(1, 2)
    ),
    "heads on a closed stream": lambda: itertools.chain(
        [frame(HEADERS, END_STREAM | END_HEADERS, 3, GET_BLOCK)],
        itertools.repeat(frame(HEADERS, END_HEADERS, 1) + frame(PRIORITY, 0, 1, bytes(5))),
    ),
    "refused trailers": lambda: (
        frame(HEADERS, END_HEADERS, n, GET_BLOCK)
        + frame(HEADERS, END_STREAM | END_HEADERS, n, TOO_MANY_FIELDS)
        for n in itertools.count(1, 2)
    ),
    "malformed heads": lambda: (
        frame(HEADERS, END_STREAM | END_HEADERS, n, GET_BLOCK + GET_BLOCK) for n in itertools.count(1, 2)
    ),
    "priorities": lambda: itertools.repeat(frame(PRIORITY, 0, 1, bytes(5))),
    "continuations": lambda: itertools.chain(
        [frame(HEADERS, 0, 1, GET_BLOCK)], itertools.repeat(frame(CONTINUATION, 0, 1))
    ),
    "empty data": lambda: itertools.chain(
        [frame(HEADERS, END_HEADERS, 1, GET_BLOCK)], itertools.repeat(frame(DATA, 0, 1))
    ),
    "unknown frames": lambda: itertools.repeat(frame(0xEE, data=b"ignored")),
    "empty data on a closed stream": lambda: itertools.chain(
        [frame(HEADERS, END_HEADERS, 1, GET_BLOCK) + frame(RST_STREAM, 0, 1, bytes(4))],
        itertools.repeat(frame(DATA, 0, 1)),
    ),
    "single bytes on a closed stream": lambda: itertools.chain(
        [frame(HEADERS, END_HEADERS, 1, GET_BLOCK) + frame(RST_STREAM, 0, 1, bytes(4))],
        itertools.cycle([frame(DATA, 0, 1, b"x"), frame(DATA, END_STREAM, 1)]),
    ),
    "pings": lambda: itertools.repeat(frame(PING, data=bytes(8))),
    "settings": lambda: itertools.repeat(frame(SETTINGS)),
}


@pytest.mark.parametrize("kind", FLOODS)
def test_a_flood_of_frames_ends_its_connection_and_no_other(twostep, backend, kind):
    proxy = twostep(to=backend(echo_http))
    bystander, flooder = proxy.client("h2"), proxy.client("h2").connection
    frames = FLOODS[kind]()
    with contextlib.suppress(ConnectionError):
        for _ in range(500):  # In batches below the stream limit, which would otherwise refuse most of them.
            flooder.send(b"".join(itertools.islice(frames, 100)))
            time.sleep(0.002)
    flooder.wait_closed()
    assert bystander.fetch().status == 200
    assert proxy.metrics()("twostep_limit_refusals_total") >= 1


def test_draining_sends_goaway_and_finishes_open_streams(twostep, backend):
    app = backend()
    proxy = twostep(to=app)
    client = proxy.client("h2")
    stream, server = client.start(), app.accept()

    proxy.signal(signal.SIGTERM)
    client.wait(lambda: client.seen(ConnectionTerminated))
    server.send(response(b"finished"))
    assert stream.read_response().body == b"finished"
    with pytest.raises(Truncated, match="closed after"):
        client.wait(lambda: False)

    goaway = client.seen(ConnectionTerminated)[-1]
    assert (goaway.error_code, goaway.last_stream_id) == (ErrorCodes.NO_ERROR, stream.id)
    client.connection.close()
    assert proxy.wait() == 0


@pytest.fixture
def websocket(twostep, backend):
    """An extended CONNECT (RFC 8441), the backend's end, and the upgrade that it became."""
    app = backend()
    client = twostep(to=app).client("h2")
    client.sync()
    assert client.h2.remote_settings.enable_connect_protocol
    fields = [*pseudo_fields("/chat", "CONNECT"), (":protocol", "websocket"), ("sec-websocket-version", "13")]
    stream, server = client.open(fields, end=False), app.accept()
    return stream, server, server.read_head()


def test_a_websocket_becomes_an_upgrade(websocket):
    stream, server, seen = websocket
    assert (seen.start_line, seen["Upgrade"], seen["Transfer-Encoding"]) == (
        "GET /chat HTTP/1.1",
        "websocket",
        None,
    )
    assert len(base64.b64decode(seen["Sec-WebSocket-Key"])) == 16

    digest = hashlib.sha1(
        f"{seen['Sec-WebSocket-Key']}258EAFA5-E914-47DA-95CA-C5AB0DC85B11".encode()
    ).digest()
    accept = {"Sec-WebSocket-Accept": base64.b64encode(digest).decode()}
    server.send(response(None, 101, {"Connection": "Upgrade", "Upgrade": "websocket"} | accept) + b"welcome")
    assert stream.read_head().status == 200
    stream.send(b"goodbye")
    stream.end()
    assert server.read_to_end() == b"goodbye"
    server.close()
    assert stream.read_to_end() == b"welcome"


def test_a_page_served_in_place_of_a_websocket_does_not_look_like_one(websocket):
    stream, server, _ = websocket
    stream.send(b"GET /smuggled HTTP/1.1\r\nHost: localhost\r\n\r\n")
    server.send(response(b"a page", headers={"Connection": "close"}))
    assert stream.read_head().status >= 400
    assert server.wait_closed() == b""
