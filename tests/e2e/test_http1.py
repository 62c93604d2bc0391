"""HTTP/1.x framing and connection reuse, on both sides (RFC 9112)."""

import time

import pytest

from harness import chunk, echo_http, free_port, named, payload, reply, request, response

POST = b"POST / HTTP/1.1\r\nHost: localhost\r\n"
GET = b"GET / HTTP/1.1\r\nHost: localhost\r\n"
CHUNKED = b"Transfer-Encoding: chunked\r\n\r\n"
HELLO = chunk(b"hello") + chunk(b"")

BAD_HEADS = {
    "length and chunked": POST + b"Content-Length: 5\r\n" + CHUNKED + HELLO,
    "chunked and length": POST + b"Transfer-Encoding: chunked\r\nContent-Length: 5\r\n\r\n" + HELLO,
    "two lengths": POST + b"Content-Length: 5\r\nContent-Length: 4\r\n\r\nhello",
    **{
        f"length {value!r}": POST + b"Content-Length: %s\r\n\r\nhello" % value
        for value in (b"", b"+5", b"-5", b"0x5", b"5.0", b"5 5", b"5, 4", b"5,", b"five", b"%d" % (2**64 + 5))
    },
    **{
        f"coding {value!r}": POST + b"Transfer-Encoding: %s\r\n\r\n" % value + HELLO
        for value in (b"", b"identity", b"xchunked", b"chunked, gzip", b"chunked, chunked", b"\x0bchunked")
    },
    "chunked twice": POST + b"Transfer-Encoding: chunked\r\n" + CHUNKED + HELLO,
    "chunked in HTTP/1.0": b"POST / HTTP/1.0\r\nHost: localhost\r\n" + CHUNKED + HELLO,
    "space before the colon": POST + b"Content-Length : 5\r\n\r\nhello",
    "space before the first field": b"GET / HTTP/1.1\r\n Host: localhost\r\n\r\n",
    "empty name": GET + b": value\r\n\r\n",
    "no colon": GET + b"Name\r\n\r\n",
    "non-ASCII name": GET + b"N\xe4me: value\r\n\r\n",
    "NUL in a value": GET + b"Name: a\0b\r\n\r\n",
    "CR in a value": GET + b"Name: a\rContent-Length: 5\r\n\r\n",
    "LF in a value": GET + b"Name: a\nContent-Length: 5\r\n\r\n",
    "no host": b"GET / HTTP/1.1\r\n\r\n",
    "two hosts": GET + b"Host: example.test\r\n\r\n",
    **{
        f"host {host!r}": request(host=host)
        for host in ("a b", "a/b", "user@localhost", "localhost:x", "[::1")
    },
    **{
        f"target {target!r}": request(target)
        for target in ("/a b", "/a\tb", "/a\0b", "/a\x7fb", "relative", "*")
    },
    "no version": b"GET /\r\n\r\n",
    "lower-case version": b"GET / http/1.1\r\nHost: localhost\r\n\r\n",
    "bad method": b"G(T / HTTP/1.1\r\nHost: localhost\r\n\r\n",
}

BAD_CHUNKS = {
    "signed size": b"+5\r\nhello\r\n0\r\n\r\n",
    "prefixed size": b"0x5\r\nhello\r\n0\r\n\r\n",
    "no size": b"\r\nhello\r\n0\r\n\r\n",
    "size that wraps": b"10000000000000005\r\nhello\r\n0\r\n\r\n",
    "LF after the size": b"5\nhello\r\n0\r\n\r\n",
    "LF in an extension": b"5;a\nb\r\nhello\r\n0\r\n\r\n",
    "LF after the data": b"5\r\nhello\n0\r\n\r\n",
    "too much data": b"4\r\nhello\r\n0\r\n\r\n",
    "bad trailer": b"5\r\nhello\r\n0\r\nno colon\r\n\r\n",
}


def refusal(proxy, wire):
    """The status for `wire`, or None if the connection then goes on to serve another request."""
    with proxy.connect() as client:
        client.send(wire + request("/smuggled", headers={"Connection": "close"}))
        status = client.read_response().status
        return status if client.read_to_end() == b"" else None


@pytest.mark.parametrize(
    "cases",
    [BAD_HEADS, {name: POST + CHUNKED + body for name, body in BAD_CHUNKS.items()}],
    ids=["heads", "chunks"],
)
def test_malformed_requests_get_400_and_a_close(twostep, backend, cases):
    app = backend(echo_http)
    proxy = twostep(to=app)
    assert {name: status for name, wire in cases.items() if (status := refusal(proxy, wire)) != 400} == {}
    assert app.requests == []


@pytest.mark.parametrize(
    "wire, statuses",
    [
        (POST + b"Transfer-Encoding: gzip, chunked\r\n\r\n" + HELLO, {400, 501}),
        (b"GET / HTTP/2.0\r\nHost: localhost\r\n\r\n", {400, 505}),
        (request("localhost:443", "CONNECT"), {400, 405, 501}),
        (request("/" + "a" * 70_000), {414}),
        (request(headers={"Name": "a" * 70_000}), {431}),
        (request(headers={f"Name-{n}": n for n in range(1000)}), {431}),
    ],
    ids=["unknown coding", "unknown version", "CONNECT", "long target", "long field", "many fields"],
)
def test_unsupported_requests_are_refused(twostep, backend, wire, statuses):
    app = backend(echo_http)
    assert refusal(twostep(to=app), wire) in statuses
    assert app.is_untouched()


@pytest.mark.parametrize(
    "wire",
    [
        POST + b"Content-Length: 5\r\nContent-Length: 5\r\n\r\nhello",
        POST + b"Name: a\r\n Transfer-Encoding: chunked\r\nContent-Length: 5\r\n\r\nhello",
    ],
    ids=["equal lengths", "folded line"],
)
def test_what_may_be_refused_or_repaired_is_never_forwarded_as_it_is(twostep, backend, wire):
    app = backend(echo_http)
    client = twostep(to=app).connect()
    client.send(wire)
    status = client.read_response().status
    seen = [
        (r.values("Content-Length"), r.body, [n for n, _ in r.headers if n[0] == " "]) for r in app.requests
    ]
    assert (status, seen) in [(400, []), (200, [(["5"], b"hello", [])])]


@pytest.mark.parametrize(
    "wire",
    [
        b"\r\n" + POST + b"Content-Length: 5\r\n\r\nhello",
        POST + b"content-length:\t005 \r\n\r\nhello",
        POST + b"TRANSFER-ENCODING: Chunked\r\n\r\n" + HELLO,
        POST + CHUNKED + b'002;name="a;b"\r\nhe\r\n3;flag\r\nllo\r\n000\r\n\r\n',
        POST + b"Connection: Content-Length\r\nContent-Length: 5\r\n\r\nhello",
        POST + b"Connection: Transfer-Encoding\r\n" + CHUNKED + HELLO,
        GET + b"Content-Length: 5\r\n\r\nhello",
    ],
    ids=["empty line first", "padding", "case", "extensions", "hop length", "hop coding", "GET with a body"],
)
def test_unusual_but_valid_framing_is_written_anew(twostep, backend, wire):
    app = backend(echo_http)
    client = twostep(to=app).connect()
    client.send(wire + request("/next"))
    assert [client.read_response().body for _ in range(2)] == [b"hello", b""]
    assert (app.requests[0]["Content-Length"], app.requests[0]["Transfer-Encoding"]) in [
        ("5", None),
        (None, "chunked"),
    ]


def test_methods_and_targets_pass_unchanged(twostep, backend):
    app = backend(echo_http)
    client = twostep(to=app).connect()
    lines = [("PROPFIND", "/a%20b/%C3%A4;v=1?q=%2F..%2F&r=a+b?"), ("X-CUSTOM", "/a//b/"), ("OPTIONS", "*")]
    assert [client.fetch(target, method).status for method, target in lines] == [200] * 3
    assert [(seen.method, seen.target) for seen in app.requests] == lines


def test_an_absolute_target_overrides_the_host_field(twostep, backend):
    app = backend(echo_http)
    assert twostep(to=app).fetch("https://example.test?q=1", host="other.test").status == 200
    assert (app.requests[0].target, app.requests[0]["Host"]) == ("/?q=1", "example.test")


def test_a_request_may_arrive_a_byte_at_a_time(twostep, backend, engine):
    client = twostep({"tls": {"record_engine": engine}}, to=backend(echo_http)).connect()
    for byte in POST + CHUNKED + HELLO:
        client.send(bytes([byte]))
    assert client.read_response().body == b"hello"


def test_pipelined_requests_are_answered_in_order(twostep, backend, engine):
    client = twostep({"tls": {"record_engine": engine}}, to=backend(echo_http)).connect()
    bodies = [payload(size, seed=size) for size in range(0, 3000, 10)]
    client.send(b"".join(request("/", "POST", body=body) for body in bodies))
    assert [client.read_response().body for _ in bodies] == bodies


@pytest.mark.parametrize("version", ["1.2", "1.3"])
def test_a_client_that_half_closes_gets_every_answer(twostep, backend, engine, version):
    body = payload(500_000)
    client = twostep({"tls": {"record_engine": engine}}, to=backend(reply(response(body)))).connect(
        version=version
    )
    client.send(request() * 2)
    client.half_close()
    assert [client.read_response().body for _ in range(2)] == [body, body]
    assert client.read_to_end() == b""


def test_connection_close_sends_everything_and_then_close_notify(twostep, backend, engine):
    body = payload(5_000_000)
    app = backend(reply(response(body)))
    client = twostep({"tls": {"record_engine": engine}}, to=app).connect()
    client.send(request(headers={"Connection": "close"}))
    head = client.read_head()
    client.send(request("/ignored"))  # Left unread, this would turn the close into a reset.
    assert head["Connection"] == "close"
    assert client.read_to_end() == body
    assert len(app.requests) == 1


def test_an_http10_client_gets_no_chunks_and_no_interim_response(twostep, backend):
    app = backend(reply(response(None, 103) + b"HTTP/1.1 200 OK\r\n" + CHUNKED + HELLO))
    client = twostep(to=app).connect()
    client.send(b"GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n")
    answer = client.read_response()
    assert (answer.status, answer["Transfer-Encoding"], answer.body) == (200, None, b"hello")
    assert app.requests[0]["Host"] is not None


def test_http10_keeps_a_connection_only_on_request(twostep, backend):
    client = twostep(to=backend(named("app"))).connect()
    client.send(b"GET / HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\n")
    assert client.read_response()["Connection"].lower() == "keep-alive"
    client.send(b"GET / HTTP/1.0\r\n\r\n")
    assert client.read_response().body == b"app"
    assert client.read_to_end() == b""


def test_clients_share_a_pooled_backend_connection(twostep, backend):
    app = backend(named("app"))
    proxy = twostep(to=app)
    assert [proxy.fetch(headers={"Connection": "close"}).body for _ in range(5)] == [b"app"] * 5
    assert len(app.connections) == 1


@pytest.mark.parametrize(
    "answer",
    [
        response(b"first", headers={"Connection": "close"}),
        b"HTTP/1.0 200 OK\r\nContent-Length: 5\r\n\r\nfirst",
        response(b"first") + response(b"poison"),
    ],
    ids=["close", "HTTP/1.0", "surplus bytes"],
)
def test_a_backend_connection_that_is_not_clean_is_not_reused(twostep, backend, answer):
    app = backend()
    client = twostep(to=app).connect()
    for wire, body in [(answer, b"first"), (response(b"second"), b"second")]:
        client.send(request())
        server = app.accept()
        server.read_request()
        server.send(wire)
        assert client.read_response().body == body


def test_a_response_that_ends_by_closing_leaves_the_client_connected(twostep, backend, protocol):
    def script(server):
        server.read_request()
        server.send(b"HTTP/1.0 200 OK\r\n\r\nuntil the close")

    client = twostep(to=backend(script)).client(protocol)
    assert [client.fetch().body for _ in range(2)] == [b"until the close"] * 2


@pytest.mark.parametrize("status_line", [b"HTTP/1.1 200 ", b"HTTP/1.1 200", b"HTTP/1.1 200 Tr\xe8s bien"])
def test_any_reason_phrase_will_do(twostep, backend, status_line):
    assert twostep(to=backend(reply(status_line + b"\r\nContent-Length: 2\r\n\r\nok"))).fetch().body == b"ok"


def test_ipv6_on_both_sides(twostep):
    port, inner = free_port(), free_port()
    listeners = [
        {"address": f"[::1]:{port}", "upstream": "app"},
        {"address": f"[::1]:{inner}", "mode": "redirect"},
    ]
    proxy = twostep({"listeners": listeners}, to=f"[::1]:{inner}")
    assert proxy.curl("-w", "%{http_code}", "-o", "/dev/null", f"https://[::1]:{port}/").stdout == "308"


@pytest.mark.parametrize("version", ["1.2", "1.3"])
def test_a_connection_works_again_after_it_has_rested(twostep, backend, version):
    connection = twostep(to=backend(echo_http)).connect(version=version)
    assert connection.fetch("/", "POST", body=b"before").body == b"before"
    time.sleep(0.5)  # Long enough for its key schedules to be freed.
    assert connection.fetch("/", "POST", body=b"after").body == b"after"


def test_a_host_that_the_certificate_does_not_cover_is_served(twostep, backend):
    assert twostep(to=backend(echo_http)).client("http/1.1").fetch(host="other.test").status == 200
