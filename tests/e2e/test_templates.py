"""Variables in header rules."""

import re

import pytest

from harness import echo_http

VARIABLES = [
    *["client_address", "client_port", "host", "method", "path", "query", "target", "request_id"],
    *["server_name", "protocol", "tls_version", "tls_suite", "tls_fingerprint", "client_subject"],
]
EVERY_VARIABLE = {f"V-{name}": f"${{{name}}}" for name in VARIABLES}


def routed(*routes, **top):
    return {"listeners": [{"upstream": "app", "routes": list(routes)}], **top}


def sending(template, **rules):
    return {"request_headers": {"template": template, **rules}}


def test_variables_hold_what_the_client_sent_before_any_rewriting(twostep, backend, ca, protocol):
    app = backend(echo_http)
    template = EVERY_VARIABLE | {"V-note": "<${header.x-note}>"}
    route = {
        "path_prefix": "/app",
        "strip_prefix": True,
        "response_headers": {"template": template},
        **sending(template, set={"Host": "inner.test"}, remove=["X-Note"]),
    }
    proxy = twostep(routed(route, tls={"client_auth": {"ca": ca.cert}}), to=app)

    client = proxy.client(protocol, identity=ca.issue("alice", client=True))
    answer = client.fetch("/x/../app/a%20b?q=1", "PUT", headers={"x-note": "a", "X-Note": "b"})

    (sent,) = app.requests
    assert (sent.target, sent["Host"], sent.values("X-Note")) == ("/a%20b?q=1", "inner.test", [])
    got = {name.removeprefix("V-"): sent[name] for name in template}
    assert got == {name.removeprefix("V-"): answer[name] for name in template}
    assert got.pop("client_port").isdigit()
    assert re.fullmatch(
        r"[tq]13d\d{4}h[123]_[0-9a-f]{12}_[0-9a-f]{12}", fingerprint := got.pop("tls_fingerprint")
    )
    assert fingerprint.startswith("q") == (protocol == "h3")
    assert got == {
        "client_address": "127.0.0.1",
        "host": "localhost",
        "method": "PUT",
        "path": "/x/../app/a%20b",
        "query": "q=1",
        "target": "/x/../app/a%20b?q=1",
        "request_id": sent["X-Request-Id"],
        "server_name": "localhost",
        "protocol": {"http/1.1": "HTTP/1.1", "h2": "HTTP/2", "h3": "HTTP/3"}[protocol],
        "tls_version": "1.3",
        "tls_suite": sent["X-TLS-Cipher"],
        "client_subject": "CN=alice",
        "note": "<a, b>",
    }


@pytest.mark.parametrize(("source", "believed"), [("127.0.0.1", False), ("127.0.0.9", True)])
def test_only_a_trusted_proxy_names_the_client(twostep, backend, source, believed):
    app = backend(echo_http)
    template = {
        "X-Real-IP": "${client_address}",
        "X-Port": "${client_port}",
        "X-Claim": "${header.X-Forwarded-For}${header.X_Forwarded_For}${header.Client-Cert}",
    }
    proxy = twostep(routed(sending(template), trusted_proxies=["127.0.0.9"]), to=app)
    forged = dict.fromkeys(["X_Forwarded_For", "Client-Cert", "X-Real-IP", "X_Real_IP", "X-Claim"], "forged")

    with proxy.connect(source=source) as connection:
        connection.fetch(headers=forged | {"X-Forwarded-For": "203.0.113.9"})
        port = connection.socket.getsockname()[1]

    (sent,) = app.requests
    assert sent.values("X_Real_IP") == []
    assert [sent.values(name) for name in template] == (
        [["203.0.113.9"], [], ["203.0.113.9"]] if believed else [["127.0.0.1"], [str(port)], []]
    )


def test_a_server_name_cannot_start_another_header(twostep, backend):
    app = backend(echo_http)
    proxy = twostep(routed(sending({"X-Name": "${server_name}"})), to=app)

    with proxy.connect(sni=b"a\r\nx-admin: 1", ca=None) as connection:
        assert connection.fetch().status == 200

    assert (app.requests[0]["X-Name"], app.requests[0].values("X-Admin")) == ("a%0D%0Ax-admin: 1", [])


def test_a_templated_host_must_be_a_host(twostep, backend):
    app = backend(echo_http)
    proxy = twostep(routed(sending({"Host": "${header.X-Tenant}.inner.test"})), to=app)

    assert proxy.fetch(headers={"X-Tenant": "evil.test/"}).status == 400
    assert proxy.fetch(headers={"X-Tenant": "a"}).status == 200
    assert [sent["Host"] for sent in app.requests] == ["a.inner.test"]


def test_a_respelt_path_does_not_get_round_a_template(twostep, backend):
    app = backend(echo_http)
    rule = sending({"X-Client": "${client_address}"})
    proxy = twostep(routed({"path_prefix": "/admin", **rule}), to=app)
    assert proxy.fetch("/ADMIN", headers={"X-Client": "forged"}).status == 400

    proxy.reload(routed({"path_prefix": "/admin", **rule}, rule), to=app)
    assert proxy.fetch("/ADMIN", headers={"X-Client": "forged"}).status == 200
    assert [sent.values("X-Client") for sent in app.requests] == [["127.0.0.1"]]


def test_a_missing_server_name_does_not_make_the_path_a_host(twostep, backend):
    proxy = twostep(routed({"redirect": {"to": "https://${server_name}${target}"}}), to=backend(echo_http))

    assert proxy.fetch("/evil.test/")["Location"] == "https://localhost/evil.test/"
    with proxy.connect(sni=None) as connection:
        assert connection.fetch("/evil.test/")["Location"] == "/evil.test/"
