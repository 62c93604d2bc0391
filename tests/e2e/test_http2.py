"""HTTP/2 clients in front of an HTTP/1.1 backend (RFC 9113). See also test_streams.py."""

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


def test_streams_past_the_limit_are_refused(twostep, backend):
    app = backend()
    client = twostep({"limits": {"streams": 4}}, to=app).client("h2")
    streams = [client.start() for _ in range(5)]  # Before the client has read the settings.
    assert streams[4].wait_reset() == ErrorCodes.REFUSED_STREAM
    assert client.h2.remote_settings.max_concurrent_streams == 4
    for _ in range(4):
        app.accept().send(response(b"served"))
    assert [stream.read_response().body for stream in streams[:4]] == [b"served"] * 4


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
