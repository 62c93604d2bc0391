"""The PROXY protocol, versions 1 and 2, from a balancer and to a backend."""

import ipaddress
import socket
import ssl
import struct

import pytest

from harness import TlsConnection, client_context, echo_http, request, response, server_context

SIGNATURE = b"\r\n\r\n\0\r\nQUIT\n"
V1 = b"PROXY TCP4 192.0.2.1 192.0.2.2 1111 443\r\n"
BALANCED = {"listeners": [{"upstream": "app", "proxy_protocol": {"from": ["127.0.0.1/32"]}}]}


def v2(source="192.0.2.1", destination="192.0.2.2", command=0x21, transport=None, extra=b""):
    addresses = [ipaddress.ip_address(address) for address in (source, destination)]
    body = b"".join(address.packed for address in addresses) + struct.pack("!HH", 1111, 443) + extra
    if transport is None:
        transport = 0x11 if addresses[0].version == 4 else 0x21
    return SIGNATURE + struct.pack("!BBH", command, transport, len(body)) + body


def read_v2(server):
    """The command and family, and the rest."""
    assert server.read_exactly(12) == SIGNATURE
    command, family, size = struct.unpack("!BBH", server.read_exactly(4))
    return (command, family), server.read_exactly(size)


def parse_tlvs(data):
    values = {}
    while data:
        end = 3 + int.from_bytes(data[1:3])
        values[data[0]], data = data[3:end], data[end:]
    return values


@pytest.mark.parametrize(
    "header, client",
    [
        (V1, "192.0.2.1"),
        (b"PROXY TCP6 2001:db8::1 2001:db8::2 1111 443\r\n", "2001:db8::1"),
        (b"PROXY UNKNOWN\r\n", "127.0.0.1"),
        (v2(), "192.0.2.1"),
        (v2("2001:db8::1", "2001:db8::2"), "2001:db8::1"),
        (v2(extra=b"\x04\x04\x00" + bytes(1024)), "192.0.2.1"),
        (v2(command=0x20), "127.0.0.1"),
        (v2(command=0x20, transport=0x41), "127.0.0.1"),
        (v2(transport=0x00), "127.0.0.1"),
        (v2(transport=0x31, extra=bytes(204)), "127.0.0.1"),
    ],
    ids=[
        "v1",
        "v1 IPv6",
        "v1 unknown",
        "v2",
        "v2 IPv6",
        "v2 padded",
        "v2 local",
        "v2 local of any family",
        "v2 unspecified",
        "v2 Unix",
    ],
)
def test_a_balancer_names_the_client(twostep, backend, header, client):
    app = backend(echo_http)
    assert twostep(BALANCED, to=app).connect(preface=header).fetch().status == 200
    assert app.requests[0]["X-Forwarded-For"] == client


@pytest.mark.parametrize("header", [V1, v2()], ids=["v1", "v2"])
def test_the_header_may_come_in_pieces_and_share_a_segment_with_the_hello(twostep, backend, ca, header):
    app = backend(echo_http)
    proxy = twostep(BALANCED, to=app)
    plain = proxy.connect_plain()
    for start in range(0, len(header) - 1, 3):
        plain.send(header[:-1][start : start + 3])
        proxy.admin("/healthz")  # Gives twostep time to read the piece alone.
    plain.socket.send(header[-1:], socket.MSG_MORE)
    assert TlsConnection(plain.socket, client_context(ca.cert), "localhost").fetch().status == 200
    assert app.requests[0]["X-Forwarded-For"] == "192.0.2.1"


def test_a_balancer_must_send_a_valid_header(twostep):
    proxy = twostep(BALANCED)
    for header in [
        b"",
        V1.replace(b"1111", b"65536"),
        V1.replace(b"192.0.2.1", b"localhost"),
        V1.replace(b"TCP4", b"TCP6"),
        V1.replace(b" 443", b""),
        b"PROXY UNKNOWN " + b"x" * 100 + b"\r\n",
        V1 + V1,
        v2(command=0x11),
        v2(command=0x22),
        SIGNATURE + b"\x21\x11\x00\x04" + bytes(4),
    ]:
        with pytest.raises((ConnectionError, ssl.SSLError)):
            proxy.connect(preface=header)


@pytest.mark.parametrize("transport", [0x41, 0x13, 0x03, 0x40, 0xFF], ids=hex)
def test_an_undefined_family_or_transport_is_refused(twostep, transport):
    with pytest.raises((ConnectionError, ssl.SSLError)):
        twostep(BALANCED).connect(preface=v2(transport=transport))


def test_other_peers_connect_directly_and_cannot_send_one(twostep, backend):
    proxy = twostep(BALANCED, to=backend(echo_http))
    assert proxy.connect(source="127.0.0.2").fetch().status == 200
    with pytest.raises((ConnectionError, ssl.SSLError)):
        proxy.connect(source="127.0.0.2", preface=V1)


def test_an_unfinished_header_has_the_handshake_timeout(twostep):
    plain = twostep(BALANCED | {"timeouts": {"handshake": "200ms"}}).connect_plain()
    plain.send(V1[:10])
    assert plain.wait_closed() == b""


def test_trust_and_address_rules_judge_the_named_client(twostep, backend):
    app = backend(echo_http)
    routes = [{"path_prefix": "/", "upstream": "app", "allow": ["192.0.2.1/32"]}]
    config = {
        "listeners": [BALANCED["listeners"][0] | {"routes": routes}],
        "trusted_proxies": ["127.0.0.1/32"],
    }
    proxy = twostep(config, to=app)
    assert proxy.connect(preface=v2("192.0.2.9")).fetch().status == 403
    assert proxy.connect(preface=V1).fetch(headers={"X-Forwarded-For": "198.51.100.1"}).status == 200
    assert app.requests[0]["X-Forwarded-For"] == "192.0.2.1"


@pytest.mark.parametrize("mode", ["http", "tcp"])
def test_version_1_goes_out_first(twostep, backend, mode):
    app = backend()
    config = {
        "listeners": [{"mode": mode, "upstream": "app"}],
        "upstreams": {"app": {"proxy_protocol": "v1"}},
    }
    proxy = twostep(config, to=app)
    client = proxy.connect(source="127.0.0.9")
    client.send(request())
    line = f"PROXY TCP4 127.0.0.9 127.0.0.1 {client.socket.getsockname()[1]} {proxy.port}\r\nGET / "
    assert app.accept().read_until(b"GET / ").decode() == line


def test_version_2_passes_on_the_balancers_addresses_and_adds_tls_details(twostep, backend):
    app = backend()
    config = BALANCED | {
        "upstreams": {"app": {"proxy_protocol": "v2"}},
        "tls": {"ciphers_tls13": "TLS_AES_256_GCM_SHA384"},
    }
    twostep(config, to=app).client("h2", preface=V1, sni="example.test").start()

    kind, body = read_v2(app.accept())
    assert (kind, body[:12]) == ((0x21, 0x11), v2()[16:])
    tlvs = parse_tlvs(body[12:])
    assert (tlvs[0x01], tlvs[0x02]) == (b"h2", b"example.test")
    assert tlvs[0x20][0] == 0x01  # TLS, and no client certificate.
    assert tlvs[0x20][1:5] != bytes(4)  # Zero would say that one was verified.
    details = parse_tlvs(tlvs[0x20][5:])
    assert (details[0x21], details[0x23]) == (b"TLSv1.3", b"TLS_AES_256_GCM_SHA384")


def test_version_2_carries_the_most_specific_common_name(twostep, backend, ca):
    app = backend()
    config = {
        "listeners": [{"mode": "tcp", "upstream": "app"}],
        "upstreams": {"app": {"proxy_protocol": "v2"}},
        "tls": {"client_auth": {"ca": ca.cert}},
    }
    identity = ca.issue(client=True, subject="CN=Alice,CN=Users,DC=test")
    twostep(config, to=app).connect(identity=identity).send(b"hello")
    _, body = read_v2(app.accept())
    assert parse_tlvs(parse_tlvs(body[12:])[0x20][5:])[0x22] == b"Alice"


def test_the_header_precedes_tls_to_the_backend(twostep, backend, ca):
    def script(server):
        line = b""
        while not line.endswith(b"\n"):
            line += server.socket.recv(1)
        secure = TlsConnection(server.socket, server_context(ca.default))
        secure.read_request()
        secure.send(response(line))
        secure.wait_closed()

    proxy = twostep(
        {"upstreams": {"app": {"proxy_protocol": "v1", "tls": {"ca": ca.cert}}}}, to=backend(script)
    )
    assert proxy.fetch().body.startswith(b"PROXY TCP4 127.0.0.1 ")


@pytest.mark.parametrize("backend_protocol", ["http1", "http2"])
def test_a_connection_is_never_lent_to_another_client(twostep, nginx, protocol, backend_protocol):
    listen = "proxy_protocol" + " http2" * (backend_protocol == "http2")
    site = nginx("return 200 $proxy_protocol_addr:$proxy_protocol_port;", listen)
    proxy = twostep({"upstreams": {"app": {"proxy_protocol": "v2", "protocol": backend_protocol}}}, to=site)
    for _ in range(3):
        clients = [
            proxy.client(protocol, source=source) for source in ("127.0.0.2", "127.0.0.2", "127.0.0.3")
        ]
        for client in clients * 2:
            assert client.fetch().body.decode() == "{}:{}".format(*client.connection.socket.getsockname())
        for client in clients:
            client.connection.close()


def test_health_checks_send_a_header_too(twostep, backend):
    app = backend()
    twostep(
        {"upstreams": {"app": {"proxy_protocol": "v2", "health": {"type": "http", "interval": "50ms"}}}},
        to=app,
    )
    server = app.accept()
    read_v2(server)
    assert server.read_head().method == "GET"
