"""What twostep adds to a message's fields, what it removes, and what it leaves alone (RFC 9110 §7.6)."""

import email.utils

import pytest

from harness import echo_http, reply, response

FORGED_TLS = {
    "X-TLS-Version": "forged",
    "x-tls-cipher": "forged",
    "X-TLS-Anything": "forged",
    "Client-Cert": ":forged:",
    "Client-Cert-Chain": ":forged:",
}
FORWARDED = {
    "X-Forwarded-For": "192.0.2.1",
    "X-Forwarded-Proto": "http",
    "X-Forwarded-Host": "forged.test",
    "X-Forwarded-Port": "81",
    "Forwarded": "for=192.0.2.1",
    "X-Real-IP": "192.0.2.1",
}


@pytest.fixture
def forward(twostep, backend, protocol):
    """`forward(headers, config)` gives the request as the backend saw it."""

    def send(headers=None, config=None, **options):
        app = backend(echo_http)
        assert twostep(config, to=app).client(protocol).fetch(headers=headers, **options).status == 200
        return app.requests[0]

    return send


@pytest.mark.parametrize(
    "version, suite", [("1.2", "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384"), ("1.3", "TLS_AES_256_GCM_SHA384")]
)
def test_the_backend_learns_about_the_client(twostep, backend, protocol, version, suite):
    if (protocol, version) == ("h3", "1.2"):
        pytest.skip("QUIC has only TLS 1.3")
    app = backend(echo_http)
    policy = {"ciphers": "ECDHE-ECDSA-AES256-GCM-SHA384", "ciphers_tls13": "TLS_AES_256_GCM_SHA384"}
    twostep({"tls": policy}, to=app).client(protocol, version=version, source="127.0.0.9").fetch(
        host="LocalHost:8"
    )

    seen = app.requests[0]
    assert seen["Host"] == seen["X-Forwarded-Host"] == "LocalHost:8"
    assert seen["X-Forwarded-For"] == "127.0.0.9"
    assert seen["X-Forwarded-Proto"] == "https"
    assert seen["X-TLS-Version"].endswith(version)
    assert seen["X-TLS-Cipher"] == suite


def test_request_ids_are_unique_across_workers(twostep, backend, protocol):
    app = backend(echo_http)
    proxy = twostep({"workers": 2}, to=app)
    for client in [proxy.client(protocol) for _ in range(4)] * 5:
        client.fetch()
    assert len({seen["X-Request-Id"] for seen in app.requests}) == 20


def test_a_client_cannot_forge_what_the_backend_trusts(forward):
    seen = forward(FORGED_TLS | FORWARDED)
    assert [field for field in seen.headers if "forged" in field[1] or "192.0.2.1" in field[1]] == []
    assert seen["X-Forwarded-Proto"] == "https"
    assert seen["X-Forwarded-Port"] != "81"


def test_a_trusted_proxy_is_believed_about_the_client_but_not_about_tls(forward):
    seen = forward(FORGED_TLS | FORWARDED, {"trusted_proxies": ["127.0.0.0/8"]})
    assert {name: seen[name] for name in FORWARDED} == FORWARDED | {"X-Forwarded-For": "192.0.2.1, 127.0.0.1"}
    assert [name for name in FORGED_TLS if "forged" in (seen[name] or "")] == []


def test_trailers_cannot_forge_it_either(twostep, backend, protocol):
    app = backend(echo_http)
    upload = twostep(to=app).client(protocol).start("/", "POST", upload=True)
    upload.send(b"body")
    upload.end([("client-cert", ":forged:"), ("x-forwarded-for", "192.0.2.1"), ("checksum", "1")])
    assert upload.read_response().status == 200
    assert app.requests[0].trailers == [("checksum", "1")]


def test_other_fields_pass_unchanged(forward):
    fields = {
        "Authorization": "Basic dTpw",
        "X-Empty": "",
        "X-Odd_Name.1": 'a,  "b"\t\xe4',
        "Cookie": "c" * 16_000,
    }
    seen = forward(fields)
    assert {name: seen[name] for name in fields} == fields


def test_a_request_without_a_body_gains_none(forward):
    seen = forward()
    assert (seen["Content-Length"], seen["Transfer-Encoding"]) == (None, None)


def test_an_empty_post_keeps_its_length(forward):
    assert forward(method="POST", body=b"")["Content-Length"] == "0"


def test_hop_by_hop_request_fields_stop_here(twostep, backend):
    app = backend(echo_http)
    hop = {
        "X-Hop": "1",
        "Keep-Alive": "timeout=5",
        "Proxy-Connection": "keep-alive",
        "TE": "gzip",
        "Upgrade": "x",
    }
    twostep(to=app).fetch(headers=hop | {"Connection": "keep-alive , x-HOP"})
    assert [name for name in hop if app.requests[0][name]] == []
    assert "hop" not in (app.requests[0]["Connection"] or "").lower()


def test_naming_a_field_in_connection_does_not_remove_ours(twostep, backend):
    app = backend(echo_http)
    ours = ["Host", "X-Forwarded-For", "X-Forwarded-Proto", "X-TLS-Cipher", "X-Request-Id"]
    twostep(to=app).fetch(headers={"Connection": ", ".join(ours)})
    assert all(app.requests[0][name] for name in ours)


def test_hop_by_hop_response_fields_stop_here(twostep, backend, protocol):
    hop = {
        "Connection": "X-Hop",
        "X-Hop": "1",
        "Keep-Alive": "timeout=5",
        "Proxy-Connection": "x",
        "Upgrade": "h2c",
    }
    answer = twostep(to=backend(reply(response(headers=hop)))).client(protocol).fetch()
    assert answer.status == 200
    assert [name for name in hop if answer[name]] == []


def test_repeated_response_fields_stay_apart_and_in_order(twostep, backend, protocol):
    wire = b"HTTP/1.1 200 OK\r\nSet-Cookie: b=1\r\nContent-Length: 0\r\nSet-Cookie: a=2, 3\r\n\r\n"
    assert twostep(to=backend(reply(wire))).client(protocol).fetch().values("Set-Cookie") == ["b=1", "a=2, 3"]


def test_a_response_gets_a_date_only_if_it_has_none(twostep, backend, protocol):
    """RFC 9110 §6.6.1"""
    date = "Sun, 06 Nov 1994 08:49:37 GMT"
    app = backend(reply(lambda seen: response(headers={"Date": date} if seen.target == "/dated" else {})))
    client = twostep(to=app).client(protocol)
    assert client.fetch("/dated")["Date"] == date
    assert email.utils.parsedate_to_datetime(client.fetch()["Date"]).year > 2020


def test_max_forwards_counts_down_and_stops_at_zero(twostep, backend, protocol):
    """RFC 9110 §7.6.2"""
    app = backend(echo_http)
    client = twostep(to=app).client(protocol)
    for method, hops in [("OPTIONS", 0), ("TRACE", 0), ("OPTIONS", 3), ("GET", 0)]:
        client.fetch("/", method, headers={"Max-Forwards": hops})
    assert [(seen.method, seen["Max-Forwards"]) for seen in app.requests] == [("OPTIONS", "2"), ("GET", "0")]
