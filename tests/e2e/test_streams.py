"""What HTTP/2 and HTTP/3 clients have in common, in front of an HTTP/1.1 backend."""

import contextlib

import pytest

from harness import (
    Truncated,
    echo_http,
    named,
    payload,
    pseudo_fields,
    response,
    wait_until,
    wait_until_steady,
)
from harness.server import over_streams

pytestmark = over_streams


def test_many_streams_at_once_keep_their_own_bodies(twostep, backend, protocol, engine):
    client = twostep({"tls": {"record_engine": engine}}, to=backend(echo_http)).client(protocol)
    bodies = [payload(2000 + 997 * n, seed=n) for n in range(50)]
    streams = [client.start("/", "POST", upload=True) for _ in bodies]
    for part in (slice(1000), slice(1000, None)):
        for stream, body in zip(streams, bodies, strict=True):
            stream.send(body[part])
    for stream in reversed(streams):
        stream.end()
    assert [stream.read_response().body for stream in streams] == bodies


def test_a_request_becomes_http1_exactly(twostep, backend, protocol):
    app = backend(echo_http)
    fields = [("cookie", "a=1"), ("accept", "text/html"), ("cookie", "b=2"), ("accept", "*/*")]
    stream = (
        twostep(to=app).client(protocol).open(pseudo_fields("/a%20b?c", host="example.test:8443") + fields)
    )
    assert stream.read_response().status == 200

    seen = app.requests[0]
    assert seen.start_line == "GET /a%20b?c HTTP/1.1"
    assert seen.values("Host") == ["example.test:8443"]
    assert seen.values("Cookie") == ["a=1; b=2"]
    assert seen["Accept"] == "text/html, */*"


@pytest.mark.parametrize("authority", [[], [(":authority", "localhost")]], ids=["alone", "beside authority"])
def test_a_host_field_is_sent_once(twostep, backend, protocol, authority):
    app = backend(echo_http)
    fields = [(":method", "GET"), (":scheme", "https"), (":path", "/"), *authority, ("host", "localhost")]
    assert twostep(to=app).client(protocol).open(fields).read_response().status == 200
    assert app.requests[0].values("Host") == ["localhost"]


def test_a_host_field_cannot_overrule_the_authority(twostep, backend, protocol):
    app = backend(echo_http)
    with contextlib.suppress(Truncated):
        twostep(to=app).client(protocol).open([*pseudo_fields(), ("host", "example.test")]).read_response()
    assert [seen["Host"] for seen in app.requests] in ([], ["localhost"])


def test_trailers_after_a_declared_length_do_not_spill_into_the_next_request(twostep, backend, protocol):
    app = backend(echo_http)
    client = twostep(to=app).client(protocol)
    stream = client.start("/", "POST", {"Content-Length": 4}, upload=True)
    stream.send(b"body")
    stream.end([("checksum", "1")])
    assert stream.read_response().body == b"body"
    assert client.fetch("/next").status == 200
    assert app.requests[1].start_line == "GET /next HTTP/1.1"


FORBIDDEN_BYTES = [
    ("name", "a\r\nsmuggled: 1"),
    ("name", "a\nb"),
    ("name", "a\0b"),
    ("name: a\r\nsmuggled", "1"),
    ("na me", "1"),
]
MALFORMED = {
    **{
        f"field {field!r}": [*pseudo_fields(), field]
        for field in [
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


def test_malformed_requests_never_reach_the_backend(twostep, backend, protocol):
    app = backend(echo_http)
    proxy = twostep(to=app)
    assert [
        name for name, fields in MALFORMED.items() if not is_refused(proxy.client(protocol).open(fields))
    ] == []
    assert app.requests == []


def test_a_field_with_a_forbidden_byte_never_reaches_the_backend(twostep, backend, protocol):
    """nghttp3 drops such a field without a word, so over HTTP/3 the rest of its request may be served."""
    app = backend(echo_http)
    proxy = twostep(to=app)
    proxy.client(protocol).open(pseudo_fields()).read_response()
    served = sum(
        not is_refused(proxy.client(protocol).open([*pseudo_fields(), bad])) for bad in FORBIDDEN_BYTES
    )
    assert served == 0 or protocol == "h3"
    plain, *others = ([name for name, _ in seen.headers] for seen in app.requests)
    assert others == [plain] * served


@pytest.mark.parametrize("rest", [b"", b"56789GET /smuggled HTTP/1.1\r\n\r\n"], ids=["short", "long"])
def test_a_body_must_match_its_declared_length(twostep, backend, protocol, rest):
    app = backend()
    stream = twostep(to=app).client(protocol).start("/", "POST", {"Content-Length": 10}, upload=True)
    stream.send(b"01234")
    server = app.accept()
    server.read_until(b"01234")
    stream.send(rest)
    stream.end()
    assert is_refused(stream)
    assert len(server.wait_closed()) < 5


def test_each_stream_is_routed_by_its_own_authority(twostep, backend, protocol):
    upstreams = {name: {"servers": [backend(named(name))]} for name in "ab"}
    routes = [{"host": f"{name}.example.test", "upstream": name} for name in "ab"]
    client = twostep({"listeners": [{"routes": routes}], "upstreams": upstreams}).client(
        protocol, sni="a.example.test"
    )
    assert [client.fetch(host=f"{name}.example.test").body for name in "aba"] == [b"a", b"b", b"a"]


@pytest.mark.parametrize(
    "sni, host, status",
    [
        ("localhost", "other.test", 421),
        ("localhost", "a.b.example.test", 421),
        ("localhost", "A.Example.Test.:443", 200),
        ("other.test", "other.test", 200),
        (None, "other.test", 200),
    ],
)
def test_421_is_for_an_authority_that_the_certificate_does_not_cover(
    twostep, backend, protocol, sni, host, status
):
    client = twostep(to=backend(echo_http)).client(protocol, sni=sni, ca=None)
    assert client.fetch(host=host).status == status
    assert client.fetch().status == 200


def test_a_stream_that_is_not_read_blocks_no_other(twostep, nginx, protocol):
    site, body = nginx(), payload(8 << 20)
    (site.root / "large").write_bytes(body)
    client = twostep(to=site).client(protocol)
    stalled = [client.start("/large") for _ in range(3)]
    assert [stream.read_head().status for stream in stalled] == [200] * 3
    assert client.fetch("/large").body == body
    assert stalled[0].read_to_end() == body


def test_a_hundred_stalled_streams_cost_little(twostep, nginx, protocol):
    site = nginx()
    with (site.root / "huge").open("wb") as file:
        file.truncate(1 << 30)
    proxy = twostep(to=site)
    before, client = proxy.memory(), proxy.client(protocol)
    for _ in range(100):
        client.start("/huge")
    wait_until(lambda: proxy.descriptors() > 100, "every stream to reach the backend")
    wait_until_steady(lambda: proxy.memory() >> 20)
    proxy.assert_memory_below(before + 100 * (256 << 10))
    assert proxy.metrics()("twostep_buffer_bytes") < 100 * (200 << 10)


def test_cancelling_a_stream_frees_its_backend_and_spares_the_others(twostep, backend, protocol):
    app = backend()
    client = twostep(to=app).client(protocol)
    (doomed, first), (spared, second) = [(client.start(), app.accept()) for _ in range(2)]
    doomed.cancel()
    assert first.wait_closed().startswith(b"GET / ")
    second.send(response(b"spared"))
    assert spared.read_response().body == b"spared"


@pytest.mark.parametrize(
    "fields",
    [[(f"name-{n}", "v" * 4000) for n in range(20)], [("name", "v" * 4000)] * 200, [("name", "v")] * 1000],
    ids=["large", "large once decompressed", "many"],
)
def test_a_head_past_the_limits_gets_431_and_spares_the_connection(twostep, backend, protocol, fields):
    if protocol == "h3" and len(fields) == 200:
        pytest.skip("without QPACK's dynamic table, it is as large on the wire")
    app = backend(echo_http)
    client = twostep(to=app).client(protocol)
    assert client.open(pseudo_fields() + fields).read_response().status == 431
    assert app.is_untouched()
    assert client.fetch().status == 200
