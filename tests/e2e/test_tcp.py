"""`mode: tcp` carries any protocol, and passes on how each direction ended."""

import socket

import pytest

from harness import Truncated, echo_bytes, payload, server_context

BODY = payload(1_000_003)


@pytest.fixture
def tunnel(twostep, backend, engine):
    """Both ends of one connection through twostep."""
    app = backend()
    proxy = twostep(
        {"listeners": [{"mode": "tcp", "upstream": "app"}], "tls": {"record_engine": engine}}, to=app
    )
    return proxy.connect(), app.accept()


def test_the_server_may_speak_first(tunnel):
    client, server = tunnel
    server.send(b"220 ready\r\n")
    assert client.read_until(b"\n") == b"220 ready\r\n"
    client.send(bytes(range(256)))
    assert server.read_exactly(256) == bytes(range(256))


def test_a_client_that_has_finished_sending_still_gets_the_answer(tunnel):
    client, server = tunnel
    client.send(b"question")
    client.half_close()
    assert server.read_to_end() == b"question"
    server.send(BODY)
    server.close()
    assert client.read_to_end() == BODY


def test_a_server_that_has_finished_sending_still_gets_the_rest(tunnel):
    client, server = tunnel
    server.send(b"that is all")
    server.half_close()
    assert client.read_to_end() == b"that is all"
    client.send(BODY)
    client.half_close()
    assert server.read_to_end() == BODY


def test_a_reset_by_the_server_is_not_passed_on_as_close_notify(tunnel):
    client, server = tunnel
    server.send(b"partial")
    assert client.read_exactly(7) == b"partial"
    server.reset()
    with pytest.raises(ConnectionError):
        client.read_to_end()


def test_a_reset_by_the_client_is_not_passed_on_as_an_orderly_close(tunnel):
    client, server = tunnel
    client.send(b"partial")
    assert server.read_exactly(7) == b"partial"
    client.reset()
    with pytest.raises(ConnectionResetError):
        server.read_to_end()


@pytest.mark.parametrize("version", ["1.2", "1.3"])
def test_writes_of_every_awkward_size_come_back(twostep, backend, engine, version):
    config = {"listeners": [{"mode": "tcp", "upstream": "app"}], "tls": {"record_engine": engine}}
    client = twostep(config, to=backend(echo_bytes)).connect(version=version)
    for size in (1, 15, 16, 17, 1369, 1370, 16383, 16384, 16385, 65536, 300_000):
        client.send(BODY[:size])
        assert client.read_exactly(size) == BODY[:size]


@pytest.mark.parametrize("configured, expected", [(None, None), (["postgresql"], "postgresql")])
def test_alpn_is_only_what_is_configured(twostep, backend, configured, expected):
    proxy = twostep({"listeners": [{"mode": "tcp", "upstream": "app", "alpn": configured}]}, to=backend())
    assert proxy.connect(alpn=["h2", "http/1.1", "postgresql"]).tls.selected_alpn_protocol() == expected


def test_a_dead_backend_closes_the_client_without_a_word(twostep):
    proxy = twostep({"listeners": [{"mode": "tcp", "upstream": "app"}]})
    assert proxy.connect().wait_closed() == b""
    proxy.wait_for_log("(?i)refused")


def test_routes_go_by_server_name(twostep, backend):
    names = ["exact", "wild"]
    upstreams = {name: {"servers": [backend(lambda c, name=name: c.send(name.encode()))]} for name in names}
    routes = [
        {"host": "*.example.test", "upstream": "wild"},
        {"host": "db.example.test", "upstream": "exact"},
    ]
    proxy = twostep({"listeners": [{"mode": "tcp", "routes": routes}], "upstreams": upstreams})

    assert proxy.connect(sni="db.example.test").read_to_end() == b"exact"
    assert proxy.connect(sni="DB.Example.TEST").read_to_end() == b"exact"
    assert proxy.connect(sni="mq.example.test").read_to_end() == b"wild"
    assert proxy.connect(sni="localhost").wait_closed() == b""
    assert proxy.connect(sni=None).wait_closed() == b""


def test_address_rules_keep_a_client_from_the_backend(twostep, backend):
    app = backend(echo_bytes)
    routes = [{"host": "localhost", "upstream": "app", "allow": ["127.0.0.2/32"]}]
    proxy = twostep({"listeners": [{"mode": "tcp", "routes": routes}]}, to=app)

    assert proxy.connect().wait_closed() == b""
    assert app.is_untouched()
    allowed = proxy.connect(source="127.0.0.2")
    allowed.send(b"hello")
    assert allowed.read_exactly(5) == b"hello"


def test_an_end_without_close_notify_is_passed_on_without_one(twostep, backend, ca):
    app = backend(tls=server_context(ca.default))
    config = {
        "listeners": [{"mode": "tcp", "upstream": "app"}],
        "upstreams": {"app": {"tls": {"verify": False}}},
    }
    client = twostep(config, to=app).connect()
    server = app.accept()
    server.send(b"half")
    server.socket.shutdown(socket.SHUT_WR)
    assert client.read_exactly(4) == b"half"
    with pytest.raises(Truncated):
        client.read_to_end()
