"""What only HTTP/3 has (RFC 9114): turning it on, finding it, its frames and its streams' ends."""

import contextlib
import json
import re

import pytest
import yaml
from aioquic.h3.connection import ErrorCode, FrameType, Setting

from harness import (
    ROOT,
    Http2,
    echo_http,
    payload,
    pseudo_fields,
    reply,
    response,
    run_twostep,
    wait_until,
    wait_until_steady,
)
from harness.http3 import Http3, Stream, frame, headers_frame
from harness.quic import Closed, QuicConnection
from test_command_line import demo
from test_http2_backends import HTTP2, answer
from test_streams import is_refused

pytestmark = pytest.mark.http3


def check(twostep, listener):
    config = {"listeners": [{"upstream": "app", "http3": True} | listener]}
    return run_twostep("check", "-c", twostep(config, start=False).config_path)


@pytest.mark.parametrize(
    "listener",
    [{"mode": "tcp"}, {"mode": "redirect", "upstream": None}, {"address": "unix:/run/web.sock"}],
    ids=["tcp", "redirect", "unix"],
)
def test_only_an_http_listener_on_a_port_takes_it(twostep, listener):
    result = check(twostep, listener)
    assert result.returncode == 2 and "http3" in result.stderr
    assert check(twostep, listener | {"http3": None}).returncode == 0


def test_check_warns_that_no_proxy_header_comes_over_udp(twostep):
    result = check(twostep, {"proxy_protocol": {"from": ["127.0.0.1"]}})
    assert result.returncode == 0 and re.search("warning.*(http3|HTTP/3)", result.stderr)
    assert not re.search("warning.*(http3|HTTP/3)", check(twostep, {}).stderr)


@pytest.mark.parametrize("name", ["minimal", "routes", "full", "aes-only", "chacha-first"])
def test_the_shipped_examples_turn_it_on(name):
    assert yaml.safe_load((ROOT / f"config/{name}.yaml").read_text())["listeners"][0]["http3"]


def test_the_demo_serves_it(tmp_path):
    with demo(tmp_path, "--metrics", "127.0.0.1:0") as (guide, _):
        port = int(re.search(r"https://\S+:(\d+)", guide)[1])
        with QuicConnection(("127.0.0.1", port), suites=["TLS_CHACHA20_POLY1305_SHA256"]) as connection:
            assert b"TLS_CHACHA20_POLY1305_SHA256" in Http3(connection).fetch().body


def test_alt_svc_names_the_public_port_unless_the_backend_or_the_route_has_one(twostep, backend, protocol):
    app = backend(reply(lambda seen: response(headers={"Alt-Svc": "clear"} if seen.target == "/own" else {})))
    routes = [
        {"path_prefix": "/ruled", "response_headers": {"set": {"Alt-Svc": 'h3=":1"'}}},
        {"path_prefix": "/moved", "redirect": "/"},
    ]
    listeners = [
        {"upstream": "app", "routes": routes},
        {"upstream": "app", "http3": {"public_port": 443}},
        {"upstream": "app", "http3": False},
    ]
    proxy = twostep({"listeners": listeners}, to=app)
    client, ours = proxy.client(protocol), f'h3=":{proxy.port}"; ma=86400'
    expected = {"/": ours, "/moved": ours, "/own": "clear", "/ruled": 'h3=":1"'}
    assert {target: client.fetch(target)["Alt-Svc"] for target in expected} == expected
    assert proxy.client(protocol, proxy.ports[1]).fetch()["Alt-Svc"] == 'h3=":443"; ma=86400'
    assert proxy.connect(proxy.ports[2]).fetch()["Alt-Svc"] is None


def test_the_backend_the_log_and_the_metrics_name_the_version(twostep, backend):
    app = backend(echo_http)
    proxy = twostep({"log": {"access": "stdout", "format": "json"}}, to=app)
    proxy.client("h3").fetch("/logged")
    assert app.requests[0]["Via"] == "3 twostep"
    assert json.loads(proxy.wait_for_log(r"\{.*/logged.*\}")[0])["protocol"] == "HTTP/3"
    proxy.wait_for_metric("twostep_requests_total", 1, protocol="http3", code=200)


def test_websocket_stays_on_tcp(twostep, backend):
    app = backend()
    client = twostep(to=app).client("h3")
    assert not client.settings.get(Setting.ENABLE_CONNECT_PROTOCOL)
    fields = [*pseudo_fields("/chat", "CONNECT"), (":protocol", "websocket"), ("sec-websocket-version", "13")]
    with pytest.raises(Closed) as closed:
        client.open(fields, end=False).read_head()
    assert closed.value.code == ErrorCode.H3_MESSAGE_ERROR
    assert app.is_untouched()


def test_no_dynamic_table_lets_a_small_head_stand_for_a_huge_one(twostep):
    assert not twostep().client("h3").settings.get(Setting.QPACK_MAX_TABLE_CAPACITY)


def test_connect_opens_no_tunnel(twostep, backend):
    app = backend()
    stream = (
        twostep(to=app).client("h3").open([(":method", "CONNECT"), (":authority", app.address)], end=False)
    )
    assert stream.read_head().status >= 400
    assert app.is_untouched()


def test_unknown_frames_and_streams_are_ignored(twostep, backend):
    """RFC 9114 §9"""
    reserved = 0x21
    client = twostep(to=backend(echo_http)).client("h3")
    client.control.send(frame(reserved, b"ignored"))
    client.connection.open(unidirectional=True).send(bytes([reserved]) + b"ignored", end=True)
    stream = client.start("/", "POST", upload=True)
    for part in (b"one ", b"two"):
        stream.quic.send(frame(reserved, b"ignored"))
        stream.send(part)
    stream.end()
    assert stream.read_response().body == b"one two"


VIOLATIONS = {
    "a body before its head": (
        lambda client: client.connection.open().send(frame(FrameType.DATA, b"early")),
        ErrorCode.H3_FRAME_UNEXPECTED,
    ),
    "settings twice": (
        lambda client: client.control.send(frame(FrameType.SETTINGS)),
        ErrorCode.H3_FRAME_UNEXPECTED,
    ),
    "an end inside a frame": (
        lambda client: client.connection.open().send(headers_frame(pseudo_fields())[:-1], end=True),
        ErrorCode.H3_FRAME_ERROR,
    ),
    "a head far past the limits": (
        lambda client: client.connection.open().write(
            headers_frame(pseudo_fields() + [("name", "v" * 4000)] * 200)
        ),
        ErrorCode.H3_EXCESSIVE_LOAD,
    ),
    "a closed control stream": (
        lambda client: client.control.send(b"", end=True),
        ErrorCode.H3_CLOSED_CRITICAL_STREAM,
    ),
}


@pytest.mark.parametrize("kind", VIOLATIONS)
def test_a_violation_ends_its_connection_and_no_other(twostep, backend, kind):
    violate, code = VIOLATIONS[kind]
    proxy = twostep(to=backend(echo_http))
    bystander, client = proxy.client("h3"), proxy.client("h3")
    violate(client)
    assert client.connection.wait_closed().code == code
    assert bystander.fetch().status == 200
    proxy.wait_for_metric("twostep_connections", 1)


def test_a_head_may_come_a_byte_at_a_time(twostep, backend):
    app = backend(echo_http)
    stream = Stream(twostep(to=app).client("h3").connection)
    for byte in headers_frame(pseudo_fields("/slowly")):
        stream.quic.send(bytes([byte]))
    stream.end()
    assert stream.read_response().status == 200
    assert app.requests[0].target == "/slowly"


def test_a_head_that_never_ends_runs_out_of_time(twostep, backend):
    proxy = twostep({"timeouts": {"request_header": "300ms", "idle": "1h"}}, to=backend(echo_http))
    stream = Stream(proxy.client("h3").connection)
    stream.quic.send(headers_frame(pseudo_fields())[:-1])
    assert is_refused(stream, [408])


def test_one_unfinished_head_after_another_does_not_keep_a_connection(twostep, backend):
    proxy = twostep({"timeouts": {"request_header": "1s", "idle": "300ms"}}, to=backend(echo_http))
    connection, streams = proxy.client("h3").connection, []

    def replace_the_head():
        with contextlib.suppress(Closed):
            streams.append(Stream(connection))
            streams[-1].quic.send(headers_frame(pseudo_fields())[:-1])
            if len(streams) > 1:
                streams.pop(0).cancel()
        return connection.ending

    wait_until(replace_the_head, "the connection to time out")
    assert proxy.metrics()("twostep_limit_refusals_total") == 0


def test_a_client_that_wants_no_more_of_a_download_frees_the_backend(twostep, backend):
    app = backend()
    client = twostep(to=app).client("h3", window=20_000)
    stream, server = client.start(), app.accept()
    server.read_request()
    server.send(response(bytes(200_000))[:100_000])
    stream.read_head()
    stream.quic.stop(ErrorCode.H3_REQUEST_CANCELLED)
    assert server.wait_closed() == b""
    stream.quic.wait_reset()

    stream = client.start()
    app.accept().send(response(b"next"))
    assert stream.read_response().body == b"next"


@pytest.mark.parametrize("leave", ["close", "reset"])
def test_a_client_that_goes_in_mid_upload_has_left(twostep, backend, leave):
    app = backend()
    proxy = twostep({"log": {"access": "stdout"}}, to=app)
    client = proxy.client("h3")
    client.start("/", "POST", upload=True).send(b"x")
    with app.accept():
        getattr(client.connection, leave)()
        assert proxy.wait_for_log(r"outcome=(\w+)") == ["client_left"]


def test_an_early_answer_asks_the_client_to_stop_without_an_error(twostep, backend):
    """RFC 9114 §4.1"""
    config = {"listeners": [{"upstream": "app", "routes": [{"path_prefix": "/", "max_body": "1KiB"}]}]}
    client = twostep(config, to=backend()).client("h3")
    stream = client.start("/", "PUT", {"Content-Length": 1 << 30}, upload=True)
    assert stream.read_response().status == 413
    assert stream.quic.wait_stopped() == ErrorCode.H3_NO_ERROR


def test_streams_past_the_limit_wait_for_a_place(twostep, backend):
    app = backend()
    client = twostep({"limits": {"streams": 4}}, to=app).client("h3")
    exchanges = [(client.start(), app.accept()) for _ in range(4)]
    client.connection.ping()
    assert client.connection.stream_limit == 4

    (answered, server), (cancelled, _) = exchanges[:2]
    server.send(response(b"served"))
    assert answered.read_response().body == b"served"
    cancelled.cancel()
    wait_until(lambda: client.connection.stream_limit == 6, "two more places")


def test_streams_that_end_in_any_way_give_their_places_back(twostep, backend):
    client = twostep({"limits": {"streams": 2}}, to=backend(echo_http)).client("h3")
    for _ in range(3):
        Stream(client.connection).cancel()
        for sent in (headers_frame(pseudo_fields())[:5], headers_frame(pseudo_fields("/", "POST"))):
            stream = Stream(client.connection)
            stream.quic.send(sent)
            stream.cancel()
        assert client.fetch().status == 200


def test_a_flood_of_cancelled_requests_ends_its_connection_and_no_other(twostep, backend):
    proxy = twostep(to=backend(echo_http))
    bystander, flooder = proxy.client("h3"), proxy.client("h3")
    head = headers_frame(pseudo_fields())  # Without an end, so that none costs the backend a thread.
    with pytest.raises(Closed) as closed:
        for _ in range(200):
            flooder.connection.flood(head, ErrorCode.H3_REQUEST_CANCELLED, 50)
    assert closed.value.code == ErrorCode.H3_EXCESSIVE_LOAD
    assert bystander.fetch().status == 200
    assert proxy.metrics()("twostep_limit_refusals_total", limit="http3_resets") == 1


def test_a_slow_reader_holds_back_an_http2_backend(twostep, backend):
    app, body = backend(), payload(16 << 20)
    exchange = twostep(HTTP2, to=app).client("h3", window=50_000).start()
    server = Http2(app.accept(), server=True)
    stream, sent = server.accept(), []
    stream.send_head([(":status", "200")])

    def fill_window():
        server.sync()
        while size := stream.window:
            assert sum(sent) + size < len(body), "twostep took all that it was offered"
            stream.send(body[sum(sent) :][:size])
            sent.append(size)
            server.sync()
        return sum(sent)

    held = wait_until_steady(fill_window)
    exchange.read_head()
    assert exchange.read_exactly(held) == body[:held]
    stream.send(b"the end")
    stream.end()
    assert exchange.read_to_end() == b"the end"


def test_an_http2_backend_that_reads_slowly_holds_back_an_upload(twostep, backend):
    app, body = backend(), payload(8 << 20)
    exchange = twostep(HTTP2, to=app).client("h3").start("/", "PUT", upload=True)
    stream = Http2(app.accept(), server=True, window=50_000).accept()
    exchange.quic.write(frame(FrameType.DATA, body), end=True)
    assert wait_until_steady(lambda: exchange.quic.sent) < len(body)
    assert stream.read_request().body == body
    answer(stream, b"stored")
    assert exchange.read_response().body == b"stored"
