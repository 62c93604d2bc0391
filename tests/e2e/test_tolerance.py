"""Oddities of real backends and clients that have one reading are put right. Ambiguous ones are refused."""

import json
import re
import time

import pytest

from harness import Truncated, reply, response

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
        assert answer.start_line in ("HTTP/1.1 200 OK", "HTTP/2 200")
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
