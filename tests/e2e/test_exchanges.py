"""Every kind of exchange, from a client of each HTTP version to an HTTP/1.1 backend."""

import pytest

from harness import Http2, chunk, echo_http, payload, reply, request, response

CHUNKED = response(None, headers={"Transfer-Encoding": "chunked"})
UPGRADE = {"Connection": "keep-alive, Upgrade", "Upgrade": "echo"}
SWITCH = response(None, 101, {"Connection": "Upgrade", "Upgrade": "echo"})


@pytest.fixture
def begin(twostep, backend, protocol):
    """`begin(...)` starts a request, and gives its exchange and the backend's end with the head unread."""

    def start(*arguments, **options):
        app = backend()
        return twostep(to=app).client(protocol).start(*arguments, **options), app.accept()

    return start


def test_events_are_not_held_back(begin):
    exchange, server = begin()
    server.send(response(None, headers={"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"}))
    assert exchange.read_head().status == 200
    for event in (b"data: 1\n\n", b":", b"data: 2\n\n"):
        server.send(chunk(event))
        assert exchange.read_exactly(len(event)) == event
    server.send(chunk(b""))
    assert exchange.read_to_end() == b""


def test_part_of_a_chunk_is_not_held_back(begin):
    exchange, server = begin()
    server.send(CHUNKED + b"100\r\nthe start")
    exchange.read_head()
    assert exchange.read_exactly(9) == b"the start"


def test_both_bodies_stream_at_once(begin):
    exchange, server = begin("/", "POST", upload=True)
    server.read_head()
    server.send(CHUNKED)
    exchange.read_head()
    for word in (b"one", b"two"):
        exchange.send(word)
        server.send(chunk(server.read_chunk().upper()))
        assert exchange.read_exactly(3) == word.upper()


def test_trailers_pass_both_ways(begin):
    exchange, server = begin("/", "POST", {"TE": "trailers"}, upload=True)
    exchange.send(b"question")
    exchange.end([("checksum", "1")])
    seen = server.read_request()
    assert (seen.body, seen.trailers, seen["TE"]) == (b"question", [("checksum", "1")], "trailers")

    server.send(CHUNKED + chunk(b"answer") + b"0\r\nchecksum: 2\r\n\r\n")
    answer = exchange.read_response()
    assert (answer.body, answer.trailers) == (b"answer", [("checksum", "2")])


def test_interim_responses_arrive_before_the_final_one_exists(begin):
    exchange, server = begin()
    for status in (102, 103, 103):
        server.send(response(None, status, {"Link": "</style.css>"}))
        interim = exchange.read_response()
        assert (interim.status, interim["Link"]) == (status, "</style.css>")
    server.send(response(b"final"))
    final = exchange.read_response()
    assert (final.body, final["Link"]) == (b"final", None)


def test_the_backend_invites_an_expected_body(begin):
    exchange, server = begin("/", "PUT", {"Expect": "100-continue", "Content-Length": 4}, upload=True)
    head = server.read_head()
    assert head["Expect"] == "100-continue"
    server.send(response(None, 100))
    assert exchange.read_response().status == 100
    exchange.send(b"body")
    exchange.end()
    server.send(response(server.read_body(head).body))
    assert exchange.read_response().body == b"body"


def test_the_backend_declines_an_expected_body(begin):
    exchange, server = begin("/", "PUT", {"Expect": "100-continue", "Content-Length": 4}, upload=True)
    server.read_head()
    server.send(response(b"no", 401))
    assert exchange.read_response().status == 401


@pytest.mark.parametrize(
    "method, status, fields",
    [
        ("HEAD", 200, {"Content-Length": "5"}),
        ("HEAD", 200, {"Transfer-Encoding": "chunked"}),
        ("HEAD", 200, {}),
        ("GET", 204, {}),
        ("GET", 204, {"Transfer-Encoding": "chunked"}),
        ("GET", 304, {}),
    ],
)
def test_responses_without_a_body(twostep, backend, protocol, method, status, fields):
    app = backend(
        reply(lambda seen: response(None, status, fields) if seen.target == "/" else response(b"next"))
    )
    client = twostep(to=app).client(protocol)
    answer = client.fetch("/", method)
    assert (answer.status, answer.body) == (status, b"")
    assert answer["Content-Length"] == fields.get("Content-Length")
    assert client.fetch("/next").body == b"next"


def test_the_length_in_a_304_is_not_a_body(twostep, backend):
    client = twostep(to=backend(reply(response(None, 304, {"Content-Length": 5})))).connect()
    assert [client.fetch().status for _ in range(2)] == [304, 304]


def test_an_error_page_for_head_has_no_body(twostep, protocol):
    client = twostep({"listeners": [{"upstream": None}]}).client(protocol)
    assert [client.fetch("/", "HEAD").start_line.split()[:2] for _ in range(2)] == [
        [{"http/1.1": "HTTP/1.1", "h2": "HTTP/2", "h3": "HTTP/3"}[protocol], "404"]
    ] * 2


@pytest.mark.parametrize("then", ["waits", "closes"])
def test_an_early_answer_reaches_a_client_that_is_still_uploading(twostep, backend, protocol, then):
    def script(server):
        server.read_head()
        server.send(response(b"too large", 413))
        if then == "waits":
            server.wait_closed()

    client = twostep(to=backend(script)).client(protocol)
    exchange = client.start("/", "PUT", {"Content-Length": 100 << 20}, upload=True)
    exchange.send(bytes(1 << 20))
    answer = exchange.read_response()
    assert (answer.status, answer.body) == (413, b"too large")


def test_the_rest_of_an_unwanted_body_is_never_read_as_a_request(twostep, backend):
    def script(server):
        while True:
            targets.append(server.read_head().target)
            server.send(response(b"", 403))

    targets, body = [], request("/smuggled")
    client = twostep(to=backend(script)).connect()
    client.send(request("/", "POST", {"Content-Length": len(body)}))
    assert client.read_response().status == 403
    client.send(body + request("/next", headers={"Connection": "close"}))
    assert client.wait_closed().count(b"HTTP/1.1 ") <= 1
    assert "/smuggled" not in targets


@pytest.mark.parametrize(
    "start, ending",
    [
        (response(b"0123456789")[:-5], "close"),
        (CHUNKED + chunk(b"01234"), "close"),
        (CHUNKED + chunk(b"01234"), "bad chunk"),
        (response(None) + b"01234", "reset"),
    ],
    ids=["length", "chunked", "bad chunk", "until close"],
)
def test_a_response_cut_short_never_looks_complete(begin, start, ending):
    exchange, server = begin()
    server.read_request()
    server.send(start)
    exchange.read_head()
    assert exchange.read_exactly(5) == b"01234"
    {"close": server.close, "reset": server.reset, "bad chunk": lambda: server.send(b"zz\r\n")}[ending]()
    with pytest.raises(ConnectionError):
        exchange.read_to_end()


def test_an_http10_client_can_tell_a_cut_by_the_missing_close_notify(twostep, backend, engine):
    app = backend()
    client = twostep({"tls": {"record_engine": engine}}, to=app).connect()
    client.send(b"GET / HTTP/1.0\r\n\r\n")
    with app.accept() as server:
        server.read_request()
        server.send(CHUNKED + chunk(b"01234"))
        client.read_until(b"01234")
    with pytest.raises(ConnectionError):
        client.read_to_end()


@pytest.mark.parametrize("headers", [{"Content-Length": 10}, {}], ids=["length", "chunked"])
def test_an_upload_cut_short_never_looks_complete(begin, headers):
    exchange, server = begin("/", "PUT", headers, upload=True)
    head = server.read_head()
    exchange.send(b"01234")
    exchange.cancel()
    with pytest.raises(ConnectionError):
        server.read_body(head)


def test_close_notify_does_not_complete_an_upload(twostep, backend):
    app = backend()
    client = twostep(to=app).client("http/1.1")
    client.start("/", "PUT", upload=True).send(b"01234")
    server = app.accept()
    head = server.read_head()
    client.connection.half_close()
    with pytest.raises(ConnectionError):
        server.read_body(head)


def test_heads_just_below_the_limit(twostep, backend, protocol):
    fields = {f"name-{n}": payload(3000, n).hex() for n in range(10)}
    app = backend(reply(response(headers=fields)))
    answer = twostep(to=app).client(protocol).fetch(headers=fields)
    assert all(answer[name] == app.requests[0][name] == value for name, value in fields.items())


def test_large_bodies_of_unknown_length(twostep, backend, protocol):
    body = payload(4_000_001)
    pieces = [body[start : start + 70_001] for start in range(0, len(body), 70_001)]
    app = backend(reply(CHUNKED + b"".join(map(chunk, pieces)) + chunk(b"")))
    exchange = twostep(to=app).client(protocol).start("/", "POST", upload=True)
    for piece in pieces:
        exchange.send(piece)
    exchange.end()
    assert exchange.read_response().body == app.requests[0].body == body


def test_an_upgrade_becomes_a_tunnel_and_loses_no_early_byte(twostep, backend, engine):
    app = backend()
    client = twostep({"tls": {"record_engine": engine}}, to=app).connect()
    client.send(request(headers=UPGRADE) + b"early from the client")
    server = app.accept()
    seen = server.read_head()
    assert (seen["Upgrade"], seen["Connection"].lower()) == ("echo", "upgrade")

    server.send(SWITCH + b"early from the server")
    answer = client.read_response()
    assert (answer.status, answer["Upgrade"], answer["Connection"].lower()) == (101, "echo", "upgrade")
    client.half_close()
    assert server.read_to_end() == b"early from the client"
    server.send(b", and late")
    server.close()
    assert client.read_to_end() == b"early from the server, and late"


def test_a_reset_ends_an_upgraded_connection_without_close_notify(twostep, backend):
    app = backend()
    exchange, server = twostep(to=app).client("http/1.1").start(headers=UPGRADE), app.accept()
    server.send(SWITCH)
    assert exchange.read_head().status == 101
    server.reset()
    with pytest.raises(ConnectionError):
        exchange.read_to_end()


def test_a_declined_upgrade_opens_no_tunnel(twostep, backend):
    app = backend(echo_http)
    client = twostep(to=app).connect()
    client.send(request(headers=UPGRADE) + request(headers={"X-Forwarded-For": "192.0.2.1"}))
    assert [client.read_response().status for _ in range(2)] == [200, 200]
    assert app.requests[1]["X-Forwarded-For"] == "127.0.0.1"


def test_an_upgrade_to_h2c_cannot_tunnel_past_the_routes(twostep, backend):
    app = backend(echo_http)
    twostep(to=app).fetch(
        headers={"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": ""}
    )
    assert [seen for seen in app.requests if seen["Upgrade"]] == []


def test_an_upgraded_connection_has_the_tunnel_timeout(twostep, backend):
    app = backend(reply(SWITCH))
    client = twostep({"timeouts": {"tunnel": "500ms"}}, to=app).connect()
    assert client.fetch(headers=UPGRADE).status == 101
    assert client.wait_closed() == b""


@pytest.mark.parametrize("size", [1000, 20_000, 300_000])
def test_a_backend_connection_is_reused_after_a_response_of_any_size(twostep, backend, protocol, size):
    app = backend()
    client = twostep(to=app).client(protocol)
    server = None
    for _ in range(3):
        exchange = client.start()
        server = server or app.accept()
        server.read_request()
        server.send(response(bytes(size)))
        assert len(exchange.read_response().body) == size


def test_interim_responses_do_not_pile_up(twostep, backend, protocol):
    app = backend()
    exchange = twostep(to=app).client(protocol).start()
    app.accept().send(b"HTTP/1.1 103 Early Hints\r\n\r\n" * 100 + response())
    assert [exchange.read_response().status for _ in range(17)] == [103] * 16 + [200]


def test_a_body_that_exactly_fills_the_window_ends(twostep, backend):
    app = backend()
    client = Http2(twostep(to=app).connect(alpn=["h2"]), window=20_000)
    stream = client.start()
    app.accept().send(response(bytes(20_000)))
    client.wait(lambda: stream.ended or stream.reset_code is not None)
    assert stream.ended
