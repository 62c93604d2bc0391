"""TLS towards backends."""

import ssl

import pytest

from harness import (
    Authority,
    Connection,
    TlsConnection,
    echo_bytes,
    echo_http,
    payload,
    response,
    server_context,
)

NAME = "app.internal"


def with_tls(tls):
    return {"upstreams": {"app": {"tls": tls}}}


@pytest.fixture
def trusting(ca):
    return {"ca": ca.cert, "server_name": NAME}


def test_the_name_is_sent_and_bodies_pass(twostep, backend, ca, trusting, protocol):
    names, body = [], payload(2_000_000)
    context = server_context(ca.issue(NAME), alpn=["h2", "http/1.1"])
    context.sni_callback = lambda _, name, __: names.append(name)
    client = twostep(with_tls(trusting), to=backend(echo_http, tls=context)).client(protocol)
    assert all(client.fetch("/", "POST", body=body).body == body for _ in range(2))
    assert set(names) == {NAME}


@pytest.mark.parametrize("host, sni", [("localhost", "localhost"), ("127.0.0.1", None)])
def test_without_a_server_name_the_address_is_verified(twostep, backend, ca, host, sni):
    for identity, status in [(ca.issue(host), 200), (ca.issue(NAME), 502)]:
        names, context = [], server_context(identity)
        context.sni_callback = lambda _, name, __, names=names: names.append(name)
        app = backend(echo_http, tls=context)
        assert twostep(with_tls({"ca": ca.cert}), to=f"{host}:{app.port}").fetch().status == status
        assert set(names) == {sni}


@pytest.mark.parametrize(
    "fault", ["other name", "other CA", "expired", "client's certificate", "system roots"]
)
def test_a_certificate_that_does_not_verify_gives_502(twostep, backend, ca, trusting, tmp_path, fault):
    identity = {
        "other name": lambda: ca.issue("other.internal"),
        "other CA": lambda: Authority(tmp_path).issue(NAME),
        "expired": lambda: ca.issue(NAME, days=(-9, -1)),
        "client's certificate": lambda: ca.issue(NAME, client=True),
        "system roots": lambda: ca.default,
    }[fault]()
    app = backend(echo_http, tls=server_context(identity))
    proxy = twostep(with_tls(True if fault == "system roots" else trusting), to=app)
    assert proxy.fetch().status == 502
    assert app.requests == []
    proxy.wait_for_log("(?i)certificate")


def test_a_plain_backend_gives_502(twostep, nginx, trusting):
    assert twostep(with_tls(trusting), to=nginx()).fetch().status == 502


@pytest.mark.parametrize("version", ["TLSv1_2", "TLSv1_3"])
def test_later_connections_resume(twostep, backend, ca, trusting, version):
    def script(server):
        server.read_request()
        server.send(
            response(b"resumed" if server.tls.session_reused else b"full", headers={"Connection": "close"})
        )
        server.half_close()

    context = server_context(ca.issue(NAME))
    context.maximum_version = ssl.TLSVersion[version]
    client = twostep(with_tls(trusting), to=backend(script, tls=context)).connect()
    assert [client.fetch().body for _ in range(3)] == [b"full", b"resumed", b"resumed"]


def test_a_client_certificate(twostep, backend, ca, trusting):
    app = backend(echo_http, tls=server_context(ca.issue(NAME), client_ca=ca.cert))
    assert twostep(with_tls(trusting), to=app).fetch().status == 502
    assert twostep(with_tls(trusting | ca.issue("proxy", client=True).config), to=app).fetch().status == 200
    assert app.connections[-1].tls.getpeercert()["subjectAltName"] == (("DNS", "proxy"),)


def test_a_renewed_client_certificate_is_taken_up_and_ends_resumption(twostep, backend, ca, trusting):
    def script(server):
        server.read_request()
        name = server.tls.getpeercert()["subjectAltName"][0][1]
        server.send(response(f"{name} {server.tls.session_reused}".encode(), headers={"Connection": "close"}))
        server.half_close()

    old, new = (ca.issue(name, client=True) for name in ("old", "new"))
    app = backend(script, tls=server_context(ca.issue(NAME), client_ca=ca.cert))
    proxy = twostep(with_tls(trusting | old.config), to=app)
    assert [proxy.fetch().body for _ in range(2)] == [b"old False", b"old True"]
    new.key.replace(old.key)
    new.cert.replace(old.cert)
    proxy.wait_for_log("certificate reloaded")
    assert [proxy.fetch().body for _ in range(2)] == [b"new False", b"new True"]


def test_a_body_that_ends_without_close_notify_is_cut_short(twostep, backend, ca, trusting):
    """RFC 9112 §9.8"""
    app = backend(tls=server_context(ca.issue(NAME)))
    exchange = twostep(with_tls(trusting), to=app).client("h2").start()
    with app.accept() as server:
        server.read_request()
        server.send(response(None) + b"01234")
        exchange.read_head()
    with pytest.raises(ConnectionError):
        exchange.read_to_end()


def test_a_tunnel_is_encrypted_again(twostep, backend, ca, trusting):
    config = with_tls(trusting) | {"listeners": [{"mode": "tcp", "upstream": "app"}]}
    client = twostep(config, to=backend(echo_bytes, tls=server_context(ca.issue(NAME)))).connect()
    client.send(b"hello")
    assert client.read_exactly(5) == b"hello"


@pytest.mark.parametrize("manner", ["alert", "hangs up"])
def test_the_log_names_the_suite_that_an_old_backend_needs(twostep, backend, ca, trusting, manner):
    context = server_context(ca.issue(NAME, key_type="rsa"))
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.set_ciphers("AES128-GCM-SHA256")

    def script(plain):
        if manner == "alert":
            server = Connection(context.wrap_socket(plain.socket, server_side=True))
        else:
            server = TlsConnection(plain.socket, context)
        with server:
            server.read_request()
            server.send(response())

    proxy = twostep(with_tls(trusting), to=backend(script))
    assert proxy.fetch().status == 502
    (suite,) = proxy.wait_for_log(r"backend failed .* tls.ciphers, such as ([\w-]+)")
    proxy.reload(with_tls(trusting | {"ciphers": f"ECDHE+AESGCM:{suite}"}))
    assert proxy.fetch().status == 200


def test_the_log_names_the_key_for_a_backend_that_omits_close_notify(
    twostep, backend, ca, trusting, protocol
):
    def script(server):
        server.read_request()
        server.send(response(None) + b"whole")

    proxy = twostep(with_tls(trusting), to=backend(script, tls=server_context(ca.issue(NAME))))
    with pytest.raises(ConnectionError):
        proxy.client(protocol).fetch()
    proxy.wait_for_log("tls.require_close_notify: false")
    proxy.reload(with_tls(trusting | {"require_close_notify": False}))
    assert proxy.client(protocol).fetch().body == b"whole"
