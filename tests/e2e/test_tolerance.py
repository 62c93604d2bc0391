"""Oddities of real backends and clients that have one reading are put right. Ambiguous ones are refused."""

import contextlib
import json
import re
import time

import pytest
from h2.errors import ErrorCodes

from harness import Http2, Truncated, echo_http, pseudo_fields, reply, response

OK = b"HTTP/1.1 200 OK\r\n"
HELLO = b"Content-Length: 5\r\n\r\nhello"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"

ODD_FRAMING = {
    "spaces after a chunk size": CHUNKED + b"2   \r\nhe\r\n3\t\r\nllo\r\n0 \r\n\r\n",
    "spaces before a chunk size": CHUNKED + b"   5\r\nhello\r\n\t0\r\n\r\n",
    "chunk sizes that end in LF": CHUNKED + b"5;a=b\nhello\r\n0\r\n\r\n",
    "chunks that end in LF": CHUNKED + b"5\r\nhello\n0\r\n\r\n",
    "a last line that ends in LF": CHUNKED + b"5\r\nhello\r\n0\r\n\n",
    "LF throughout": (CHUNKED + b"5\r\nhello\r\n0\r\nSum: 1\r\n\r\n").replace(b"\r", b""),
    "spaces before the status": b"HTTP/1.1  200 OK\r\n" + HELLO,
    "spaces before the reason": b"HTTP/1.1 200   OK\r\n" + HELLO,
    "tabs in the status line": b"HTTP/1.1\t200\tOK\r\n" + HELLO,
    "a control byte in the reason": b"HTTP/1.1 200 OK\x01\r\n" + HELLO,
    "blank lines first": b"\r\n\n" + OK + HELLO,
    "identity with a length": OK + b"Transfer-Encoding: Identity\r\n" + HELLO,
    "identity before chunked": OK + b"Transfer-Encoding: identity, chunked\r\n\r\n5\r\nhello\r\n0\r\n\r\n",
    "a list of one length": OK + b"Content-Length: 5, 5\r\n\r\nhello",
    "one length twice": OK + b"Content-Length: 5\r\n" + HELLO,
}


@pytest.mark.parametrize("kind", ODD_FRAMING)
def test_odd_framing_is_relayed_clean_and_ends_the_backends_connection(twostep, backend, protocol, kind):
    app = backend(reply(ODD_FRAMING[kind]))
    client = twostep(to=app).client(protocol)
    for _ in range(2):
        answer = client.fetch()
        assert answer.start_line in ("HTTP/1.1 200 OK", "HTTP/2 200", "HTTP/3 200")
        assert answer.body == b"hello"
        assert (answer["Content-Length"], answer["Transfer-Encoding"]) in [
            ("5", None),
            (None, "chunked" if protocol == "http/1.1" else None),
        ]
    assert len(app.connections) == 2


def test_odd_framing_may_arrive_a_byte_at_a_time(twostep, backend):
    def script(server):
        for byte in ODD_FRAMING[server.read_request()["Case"]]:
            server.send(bytes([byte]))
            time.sleep(0.0005)  # Lets twostep read each byte alone. Nothing depends on it.

    client = twostep(to=backend(script)).connect()
    assert {client.fetch(headers={"Case": kind}).body for kind in ODD_FRAMING} == {b"hello"}


def test_identity_without_a_length_ends_with_the_connection(twostep, backend, protocol):
    app = backend()
    exchange, server = twostep(to=app).client(protocol).start(), app.accept()
    server.read_request()
    server.send(OK + b"Transfer-Encoding: identity\r\n\r\nhello")
    server.close()
    assert exchange.read_response().body == b"hello"


def test_an_odd_interim_response_ends_the_backends_connection(twostep, backend):
    app = backend()
    exchange, server = twostep(to=app).client("http/1.1").start(), app.accept()
    server.read_request()
    server.send(b"HTTP/1.1  103 Early Hints\r\nLink : </a>\r\n\r\n" + OK + HELLO)
    assert exchange.read_response()["Link"] == "</a>"
    assert exchange.read_response().body == b"hello"
    assert server.wait_closed() == b""


ODD_FIELDS = {
    "a space before the colon": (b"X-Frame : deny", "deny"),
    "tabs before the colon": (b"X-Frame\t \t:deny", "deny"),
    "control bytes": (b"X-Frame: \x1fa\x01b\x7fc\x0b", "a b c"),
    "folded lines": (b"X-Frame:\r\n  a,\r\n\tb: c", "a, b: c"),
}


@pytest.mark.parametrize("kind", ODD_FIELDS)
def test_an_odd_field_is_relayed_clean_in_heads_and_trailers(twostep, backend, protocol, kind):
    line, value = ODD_FIELDS[kind]
    body = b"5\r\nhello\r\n0\r\n" + line + b"\r\n\r\n"
    app = backend(reply(OK + line + b"\r\nTransfer-Encoding: chunked\r\n\r\n" + body))
    client = twostep(to=app).client(protocol)
    for _ in range(2):
        answer = client.fetch()
        assert (answer.body, answer["X-Frame"]) == (b"hello", value)
        assert [(name.lower(), text) for name, text in answer.trailers] == [("x-frame", value)]
    assert len(app.connections) == 1


# Each head, and how the log quotes it.
AMBIGUOUS = {
    "NUL": (OK + b"X-Name: a\0b", r"X-Name: a\x00b"),
    "a bare CR": (OK + b'X-Name: "a"\rSet-Cookie: b', r"X-Name: \"a\"\x0dSet-Cookie: b"),
    "NUL in a folded line": (OK + b"X-Name: a\r\n b\0", r" b\x00"),
    "a CR in the reason": (b"HTTP/1.1 200 O\rK", r"HTTP/1.1 200 O\x0dK"),
    "a space in a name": (OK + b"X Name: \xff", r"X Name: \xff"),
    "no colon": (OK + b"Warning from a script", "Warning from a script"),
    "an indented first field": (OK + b" X-Name: a", " X-Name: a"),
    "a space before a length's colon": (OK + b"Content-Length : 5", "Content-Length : 5"),
    "a tab before a coding's colon": (
        OK + b"transfer-encoding\t: chunked",
        r"transfer-encoding\x09: chunked",
    ),
    "a control byte in a coding": (OK + b"Transfer-Encoding: \x0bchunked", r"Transfer-Encoding: \x0bchunked"),
    "a folded length": (OK + b"Content-Length: 1\r\n 0", "Content-Length: 1"),
    "an indented length": (OK + b"X-Name: a\r\n Content-Length: 5", " Content-Length: 5"),
    "a list of two lengths": (OK + b"Content-Length: 5, 6", "Content-Length: 5, 6"),
    "identity last": (OK + b"Transfer-Encoding: chunked, identity", "Transfer-Encoding: chunked, identity"),
    "another protocol": (b"SSH-2.0-OpenSSH_9.2", "SSH-2.0-OpenSSH_9.2"),
    "a long line": (OK + b"X-Name: " + b"a" * 5000 + b"\0", "X-Name: " + "a" * 109 + "..."),
}


@pytest.mark.parametrize("kind", AMBIGUOUS)
def test_an_ambiguous_head_gives_502_and_the_log_quotes_its_line(twostep, backend, kind):
    head, quoted = AMBIGUOUS[kind]
    proxy = twostep(to=backend(reply(head + b"\r\n\r\n")))
    assert proxy.fetch().status == 502
    proxy.wait_for_log(f'backend failed .*: {re.escape(quoted)}"')


def test_a_json_log_escapes_the_quoted_line(twostep, backend):
    proxy = twostep({"log": {"format": "json"}}, to=backend(reply(response(headers={"X-Name": '"\0\xff'}))))
    assert proxy.fetch().status == 502
    (line,) = proxy.wait_for_log(".*backend failed.*\n")
    assert json.loads(line)["cause"].endswith('X-Name: "\0\ufffd')


def test_endless_blank_lines_give_502(twostep, backend):
    assert twostep(to=backend(reply(b"\r\n" * 1000))).fetch().status == 502


@pytest.mark.parametrize(
    "rest, cause",
    [
        (b"1 0\r\n", "size is malformed: 1 0"),
        (b"1\r\r\n", r"size is malformed: 1\x0d"),
        (b"2\r\nabc\r\n", "longer than its size: c"),
        (b"2\r\na\r\n0\r\n\r\n", "does not end in CRLF"),
        (b"0\r\nSum: \0\r\n\r\n", r"malformed: Sum: \x00"),
    ],
)
def test_an_ambiguous_chunk_cuts_the_body_short(twostep, backend, rest, cause):
    proxy = twostep(to=backend(reply(CHUNKED + rest)))
    with pytest.raises((Truncated, ConnectionResetError)):
        proxy.fetch()
    proxy.wait_for_log(re.escape(cause))


HTTP2 = {"upstreams": {"app": {"protocol": "http2"}}}


def test_an_http2_backends_values_are_put_right(twostep, backend, protocol):
    app = backend()
    exchange = twostep(HTTP2, to=app).client(protocol).start()
    stream = Http2(app.accept(), server=True).accept()
    stream.send_head([(":status", "200"), ("x-padded", " a\t"), ("x-control", "a\x01b\x7f")])
    stream.send(b"hello")
    stream.end([("sum", "1\x02 ")])
    answer = exchange.read_response()
    assert (answer["X-Padded"], answer["X-Control"], answer.trailers) == ("a", "a b", [("sum", "1")])


@pytest.mark.parametrize(
    "field, quoted",
    [
        (("x-name", "a\0b"), r"x-name: a\x00b"),
        (("x-name", "a\r\nb: c"), r"x-name: a\x0d\x0ab: c"),
        (("content-length", "0\x01"), r"content-length: 0\x01"),
        (("content-length", "0 "), "content-length"),
        (("connection", "close"), "connection"),
    ],
)
def test_an_http2_backends_ambiguous_field_gives_502_and_is_logged(twostep, backend, field, quoted):
    app = backend()
    proxy = twostep(HTTP2, to=app)
    exchange = proxy.client("h2").start()
    Http2(app.accept(), server=True).accept().send_head([(":status", "200"), field], end=True)
    assert exchange.read_response().status == 502
    proxy.wait_for_log(f"backend failed .*{re.escape(quoted)}")


def test_curl_may_pad_a_value_over_http2(twostep, backend):
    proxy = twostep(to=backend(reply(lambda seen: response(seen["User-Agent"].encode()))))
    assert proxy.curl("--http2", "-A", "app/1.0 ", proxy.url).stdout == "app/1.0"


def test_padded_http2_values_are_trimmed_in_heads_and_trailers(twostep, backend):
    app = backend()
    fields = [("x-name", "\t a b "), ("x-blank", " "), ("cookie", "a=1 "), ("cookie", " b=2")]
    stream = twostep(HTTP2, to=app).client("h2").open(pseudo_fields("/", "POST") + fields, end=False)
    stream.end([("sum", " 1 ")])
    seen = Http2(app.accept(), server=True).accept().read_request()
    assert (seen["x-name"], seen["x-blank"], seen["cookie"]) == ("a b", "", "a=1; b=2")
    assert seen.trailers == [("sum", "1")]


@pytest.mark.parametrize("fields", [[("name", "v ")] * 1000, [("name", "v" + " " * 4000)] * 20])
def test_padded_http2_values_count_against_the_limits(twostep, fields):
    assert twostep().client("h2").open(pseudo_fields() + fields).read_response().status == 431


@pytest.fixture
def logged(twostep, backend):
    """A proxy whose access log goes with its other log, and its backend."""
    app = backend(echo_http)
    return twostep({"log": {"access": "stdout"}}, to=app), app


def test_other_malformed_http2_requests_are_reset_and_logged(logged):
    proxy, app = logged
    heads = [
        pseudo_fields("/ "),
        pseudo_fields(method="GET "),
        pseudo_fields(host="localhost "),
        pseudo_fields()[1:],
        *(
            [*pseudo_fields(), field]
            for field in [
                ("host", "localhost "),
                ("content-length", "0 "),
                ("te", "trailers "),
                ("connection", " close"),
                ("transfer-encoding", "chunked "),
                ("name", "a\x01 "),
                ("name ", "a"),
            ]
        ),
    ]
    client = proxy.client("h2")
    assert {client.open(head).wait_reset() for head in heads} == {ErrorCodes.PROTOCOL_ERROR}
    assert len(proxy.wait_for_log("status=400 outcome=bad_request", len(heads))) == len(heads)
    assert app.is_untouched()
    assert client.fetch().status == 200


@pytest.mark.parametrize("length, trailers", [(5, []), (4, [("sum", "\0")])], ids=["short body", "trailers"])
def test_a_malformed_end_of_an_http2_request_is_reset_and_logged(logged, length, trailers):
    proxy, _ = logged
    client = proxy.client("h2")
    stream = client.start("/", "POST", {"Content-Length": length}, upload=True)
    with one_write(client):  # Or the backend could answer the whole body before the trailers come.
        stream.send(b"body")
        stream.end(trailers)
    assert stream.wait_reset() == ErrorCodes.PROTOCOL_ERROR
    proxy.wait_for_log("outcome=bad_request")


@contextlib.contextmanager
def one_write(client):
    client.flush = lambda: None
    yield
    del client.flush
    client.flush()


@pytest.mark.parametrize("method, length", [("GET", None), ("DELETE", None), ("POST", "0")])
def test_an_http2_request_ended_by_empty_data_has_no_body(twostep, backend, method, length):
    app = backend(echo_http)
    client = twostep(to=app).client("h2")
    with one_write(client):
        streams = [client.start("/", method, upload=True) for _ in range(2)]
        for stream in streams:
            stream.end()
    assert [stream.read_response().status for stream in streams] == [200] * 2
    assert [(seen["Transfer-Encoding"], seen["Content-Length"]) for seen in app.requests] == [
        (None, length)
    ] * 2


def test_an_http2_body_or_trailers_in_the_same_write_still_pass(twostep, backend):
    app = backend(echo_http)
    client = twostep(to=app).client("h2")
    for body, trailers in [(b"body", []), (b"", [("sum", "1")])]:
        with one_write(client):
            client.start("/cancelled", "POST", upload=True).cancel()
            stream = client.start("/", "POST", upload=True)
            stream.send(body)
            stream.end(trailers)
        assert stream.read_response().body == body
        assert app.requests[-1].trailers == trailers


def test_an_http2_head_alone_reaches_the_backend(twostep, backend):
    app = backend()
    twostep(to=app).client("h2").start("/", "POST", upload=True)
    assert app.accept().read_head()["Transfer-Encoding"] == "chunked"
