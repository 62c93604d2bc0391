"""A route's `compress`: what clients, caches and backends see."""

import gzip
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Http2, chunk, payload, reply, response, run, wait_until, wait_until_steady

TEXT = payload(5_000).hex().encode()
LONG_TEXT = TEXT * 40
GZIP = {"Accept-Encoding": "gzip"}
PLAIN = {"Content-Type": "text/plain"}
CHUNKED = PLAIN | {"Transfer-Encoding": "chunked"}
DECODERS = {"zstd": "zstd", "br": "brotli", "gzip": "gzip"}


def compressing(settings=True, **keys):
    return {"listeners": [{"upstream": "app", "routes": [{"compress": settings} | keys]}]}


def decoded(message):
    return run(DECODERS[message["Content-Encoding"]], "-dc", input=message.body, text=False).stdout


def gzip_decoder():
    return zlib.decompressobj(zlib.MAX_WBITS + 16)


def begin(proxy, app, protocol, headers=CHUNKED):
    """The client's and the backend's ends of an exchange whose response has just begun."""
    exchange = proxy.client(protocol).start(headers=GZIP)
    server = app.accept()
    server.read_request()
    server.send(response(None, headers=headers))
    return exchange, server


def read_decoded(exchange, decoder, size):
    text = b""
    while len(text) < size:
        data = exchange.read_some()
        assert data, "the body ended early"
        text += decoder.decompress(data)
    return text


@pytest.fixture
def site(nginx):
    server = nginx()
    (server.root / "short.css").write_bytes(TEXT)
    (server.root / "long.css").write_bytes(LONG_TEXT)
    return server


def test_each_encoding_is_decoded_by_its_own_tool_and_counted(twostep, site, protocol):
    proxy = twostep(compressing(), to=site)
    client = proxy.client(protocol)
    for encoding in DECODERS:
        sent = 0
        for path, body in (("/short.css", TEXT), ("/long.css", LONG_TEXT)):
            answer = client.fetch(path, headers={"Accept-Encoding": encoding})
            assert (answer["Content-Encoding"], answer["Vary"]) == (encoding, "Accept-Encoding")
            assert decoded(answer) == body
            assert len(answer.body) < 0.7 * len(body)
            sent += len(answer.body)
        proxy.wait_for_metric(
            "twostep_compression_input_bytes_total", len(TEXT + LONG_TEXT), encoding=encoding
        )
        proxy.wait_for_metric("twostep_compression_output_bytes_total", sent, encoding=encoding)


@pytest.mark.parametrize("version", ["--http1.0", "--http1.1", "--http2"])
def test_curl_takes_compressed_bodies(twostep, site, version):
    proxy = twostep(compressing(), to=site)
    urls = [f"{proxy.url.rstrip('/')}/{name}.css" for name in ("short", "long", "short")]
    assert proxy.curl(version, "--compressed", *urls, text=False).stdout == TEXT + LONG_TEXT + TEXT
    assert proxy.metrics()("twostep_compression_input_bytes_total") == len(TEXT + LONG_TEXT + TEXT)


def test_it_is_off_until_a_reload_turns_it_on_and_a_response_outlives_its_settings(twostep, backend):
    app = backend()
    proxy = twostep(to=app)
    exchange, server = begin(proxy, app, "h2")
    assert exchange.read_head()["Content-Encoding"] is None
    proxy.reload(compressing(), to=app)
    exchange, server = begin(proxy, app, "h2")
    assert exchange.read_head()["Content-Encoding"] == "gzip"
    proxy.reload({"listeners": [{"upstream": "app", "routes": []}]}, to=app)
    server.send(chunk(LONG_TEXT) + chunk(b""))
    assert gzip.decompress(exchange.read_to_end()) == LONG_TEXT


def test_a_request_that_declines_still_gets_vary(twostep, site):
    proxy = twostep(compressing({"encodings": ["gzip", "br"]}), to=site)
    for headers in ({}, {"Accept-Encoding": "zstd, gzip;q=0"}, GZIP | {"Cache-Control": "no-transform"}):
        answer = proxy.fetch("/short.css", headers=headers)
        assert (answer.body, answer["Vary"], answer["Accept-Ranges"]) == (TEXT, "Accept-Encoding", "bytes")
    split = {"Accept-Encoding": "*", "accept-encoding": "gzip;q=0"}
    assert proxy.fetch("/short.css", headers=split)["Content-Encoding"] == "br"


def test_responses_that_do_not_suit_pass_as_they_are(twostep, backend):
    answers = [
        response(TEXT, headers={"Content-Type": "image/png"}),
        response(TEXT),
        response(TEXT[:1023], headers=PLAIN),
        response(TEXT, headers=PLAIN | {"Content-Encoding": "br"}),
        response(TEXT, headers=PLAIN | {"Cache-Control": "no-transform"}),
        response(TEXT, headers=PLAIN | {"Content-Digest": "sha-256=:x:"}),
        response(TEXT, headers={"Content-Type": "text/event-stream"}),
        response(None, 204, PLAIN),
    ]
    proxy = twostep(compressing(), to=backend(reply(lambda request: answers[int(request.target[1:])])))
    for index, sent in enumerate(answers):
        answer = proxy.fetch(f"/{index}", headers=GZIP)
        assert (answer.body, answer["Vary"]) == (sent.partition(b"\r\n\r\n")[2], None)


def test_header_rules_come_first(twostep, backend):
    app = backend(reply(response(TEXT)))
    rules = {
        "request_headers": {"remove": ["Accept-Encoding"]},
        "response_headers": {"set": PLAIN | {"Vary": "Origin"}},
    }
    answer = twostep(compressing(**rules), to=app).fetch(headers=GZIP)
    assert (decoded(answer), answer.values("Vary")) == (TEXT, ["Origin, Accept-Encoding"])
    assert app.requests[0]["Accept-Encoding"] is None


def test_fixed_replies_are_compressed_by_route_defaults(twostep, tmp_path, protocol):
    (tmp_path / "page.html").write_bytes(LONG_TEXT)
    listener = {
        "route_defaults": {"compress": True},
        "routes": [{"respond": {"file": str(tmp_path / "page.html")}}],
    }
    assert decoded(twostep({"listeners": [listener]}).client(protocol).fetch(headers=GZIP)) == LONG_TEXT


def test_head_conditions_and_ranges(twostep, site, protocol):
    client = twostep(compressing(), to=site).client(protocol)

    def fetch(headers, method="GET"):
        return client.fetch("/long.css", method, headers=GZIP | headers)

    own_tag = fetch({"Accept-Encoding": "identity"})["ETag"]
    whole, head = fetch({}), fetch({}, "HEAD")
    tag = whole["ETag"]
    assert (tag, whole["Accept-Ranges"]) == (f'W/{own_tag[:-1]}~gzip"', None)
    for name in ("Content-Encoding", "Content-Length", "ETag", "Vary", "Accept-Ranges"):
        assert head[name] == whole[name]

    for cached in (tag, own_tag):
        same = fetch({"If-None-Match": f'"other", {cached}'})
        assert (same.status, same["ETag"], same["Vary"]) == (304, cached, "Accept-Encoding")
    assert fetch({"If-None-Match": tag, "Accept-Encoding": "br"}).status == 200
    assert fetch({"If-Match": tag}).status == 200
    assert fetch({"If-Match": 'W/"other~gzip"'}).status == 412

    part = fetch({"Range": "bytes=0-4999", "If-Range": own_tag})
    assert (part.status, part.body, part["ETag"], part["Vary"]) == (206, TEXT[:5000], own_tag, whole["Vary"])
    again = fetch({"Range": "bytes=0-4999", "If-Range": tag})
    assert (again.status, decoded(again)) == (200, LONG_TEXT)


@pytest.mark.parametrize("sized", [False, True], ids=["chunked", "sized"])
def test_nothing_waits_for_the_rest_of_a_body(twostep, backend, protocol, sized):
    app, decoder, lines = backend(), gzip_decoder(), [b"one\n", TEXT, b"three\n"]
    headers = PLAIN | {"Content-Length": len(b"".join(lines))} if sized else CHUNKED
    exchange, server = begin(twostep(compressing(), to=app), app, protocol, headers)
    assert exchange.read_head()["Content-Encoding"] == "gzip"
    for line in lines:
        server.send(line if sized else chunk(line))
        assert read_decoded(exchange, decoder, len(line)) == line
    if not sized:
        server.send(chunk(b""))
    assert decoder.decompress(exchange.read_to_end()) == b""
    assert decoder.eof


def test_trailers_pass_but_for_digests(twostep, backend, protocol):
    ending = b"0\r\nServer-Timing: db\r\nContent-Digest: sha-256=:x:\r\n\r\n"
    app = backend(reply(response(None, headers=CHUNKED) + chunk(TEXT) + ending))
    answer = twostep(compressing(), to=app).client(protocol).fetch(headers=GZIP | {"TE": "trailers"})
    assert decoded(answer) == TEXT
    assert [name.lower() for name, _ in answer.trailers] == ["server-timing"]


def test_an_http2_backend_is_resumed_after_each_slice(twostep, backend):
    app, body = backend(), LONG_TEXT * 5
    proxy = twostep(compressing() | {"upstreams": {"app": {"protocol": "http2"}}}, to=app)
    exchange = proxy.client("http/1.1").start(headers=GZIP)
    stream = Http2(app.accept(), server=True).accept()
    stream.send_head([(":status", "200"), ("content-type", "text/plain")])
    stream.send(body)
    stream.end()
    assert decoded(exchange.read_response()) == body


def test_a_cut_response_never_looks_complete(twostep, backend, protocol):
    app = backend()
    exchange, server = begin(twostep(compressing(), to=app), app, protocol)
    server.send(chunk(TEXT))
    assert exchange.read_head()["Content-Encoding"] == "gzip"
    server.close()
    with pytest.raises(ConnectionError):
        exchange.read_to_end()


def test_a_client_that_leaves_frees_its_encoder_and_its_backend(twostep, backend, protocol):
    app = backend()
    proxy = twostep(compressing(), to=app)
    exchange, server = begin(proxy, app, protocol)
    server.send(chunk(TEXT))
    exchange.read_head()
    wait_until(lambda: proxy.metrics()("twostep_memory_used_bytes") > 256 << 10, "the encoder to count")
    exchange.cancel()
    server.wait_closed()
    wait_until(lambda: proxy.metrics()("twostep_memory_used_bytes") < 256 << 10, "the encoder to go")


def test_a_slow_reader_slows_the_backend(twostep, backend):
    app, block, blocks, sent = backend(), payload(1 << 20), 48, []
    proxy = twostep(compressing({"encodings": ["zstd"]}), to=app)
    before = proxy.memory()
    exchange = proxy.client("http/1.1").start(headers={"Accept-Encoding": "zstd"})
    server = app.accept()
    server.read_request()
    server.send(response(None, headers=PLAIN | {"Content-Length": blocks * len(block)}))

    def send():
        for index in range(blocks):
            server.send(block)
            sent.append(index)

    with ThreadPoolExecutor() as pool:
        pool.submit(send)
        stalled_at = wait_until_steady(lambda: len(sent))
        proxy.assert_memory_below(before + (6 << 20))
        assert decoded(exchange.read_response()) == block * blocks
    assert stalled_at < blocks * 3 // 4


def test_beyond_the_encoders_share_of_memory_responses_go_uncompressed(twostep, backend):
    app, count = backend(), 20
    proxy = twostep(compressing() | {"workers": 1, "limits": {"memory": "16MiB"}}, to=app)
    ends = [begin(proxy, app, "http/1.1") for _ in range(count)]
    encodings = [exchange.read_head()["Content-Encoding"] for exchange, _ in ends]
    assert encodings.count("gzip") == 14  # A quarter of the budget, at 288 KiB each.
    for (exchange, server), encoding in zip(ends, encodings, strict=True):
        server.send(chunk(TEXT) + chunk(b""))
        body = exchange.read_to_end()
        assert (gzip.decompress(body) if encoding else body) == TEXT
    proxy.wait_for_metric("twostep_compression_skipped_total", count - 14)
    assert proxy.metrics()("twostep_limit_refusals_total") == 0
