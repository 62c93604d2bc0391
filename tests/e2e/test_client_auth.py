"""Client certificates: who gets in, what the backend learns, and that nothing leads around the check."""

import base64
import itertools
import ssl

import pytest
from cryptography.hazmat.primitives.serialization import Encoding

from harness import Authority, TlsConnection, client_context, echo_http, wait_until

VERSIONS = pytest.mark.parametrize("version", ["1.2", "1.3"])
FAILURES = "twostep_handshake_failures_total"
RPC = "rpc.example.test"


@pytest.fixture(scope="module")
def staff(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("staff"), "staff")


@pytest.fixture(scope="module")
def strangers(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("strangers"), "strangers")


@pytest.fixture(scope="module")
def alice(staff):
    return staff.issue("alice", client=True)


def trusting(authority, mode="required"):
    return {"tls": {"client_auth": {"ca": authority.cert, "mode": mode}}}


def field_for(identity):
    return f":{base64.b64encode(identity.certificate.public_bytes(Encoding.DER)).decode()}:"


def assert_refused(proxy, **options):
    # In TLS 1.3 the client's handshake is over before the server has judged it.
    with pytest.raises((ssl.SSLError, ConnectionError)):
        proxy.connect(**options).fetch()


@VERSIONS
def test_the_backend_learns_the_identity_also_after_resumption(
    twostep, backend, ca, staff, alice, version, engine
):
    app = backend(echo_http)
    proxy = twostep({"tls": trusting(staff)["tls"] | {"record_engine": engine}}, to=app)
    context = client_context(ca.cert, version, identity=alice)
    first = proxy.connect(context=context)
    first.fetch(headers={"Client-Cert": ":Zm9yZ2Vk:"})
    second = proxy.connect(context=context, session=first.tls.session)
    second.fetch()
    assert second.tls.session_reused
    assert [request["Client-Cert"] for request in app.requests] == [field_for(alice)] * 2


@VERSIONS
@pytest.mark.parametrize("key_type", ["rsa", "p384", "ed25519"])
def test_any_key_under_an_intermediate_is_accepted(twostep, backend, staff, tmp_path, key_type, version):
    identity = Authority(tmp_path, "team", parent=staff).issue("bob", client=True, key_type=key_type)
    proxy = twostep(trusting(staff), to=backend(echo_http))
    assert proxy.connect(version=version, identity=identity).fetch().status == 200


def test_an_intermediate_can_be_trusted_without_its_root(twostep, backend, staff, alice, tmp_path):
    team = Authority(tmp_path, "team", parent=staff)
    proxy = twostep(trusting(team), to=backend(echo_http))
    assert proxy.connect(identity=team.issue("bob", client=True)).fetch().status == 200
    assert_refused(proxy, identity=alice)


@VERSIONS
@pytest.mark.parametrize("mode", ["required", "optional"])
def test_a_bad_certificate_is_refused_in_either_mode(twostep, backend, staff, strangers, mode, version):
    app = backend(echo_http)
    proxy = twostep(trusting(staff, mode), to=app)
    for identity in (
        strangers.issue("mallory", client=True),
        staff.issue("expired", client=True, days=(-9, -1)),
        staff.issue("early", client=True, days=(1, 9)),
        staff.issue("server"),
    ):
        assert_refused(proxy, version=version, identity=identity)
    proxy.wait_for_metric(FAILURES, 4, reason="client_certificate_invalid")
    proxy.wait_for_log("expired.*certificate has expired")
    assert app.requests == []


@VERSIONS
def test_only_optional_serves_a_client_without_one(twostep, backend, staff, version):
    app = backend(echo_http)
    strict = twostep(trusting(staff), to=app)
    assert_refused(strict, version=version)
    strict.wait_for_metric(FAILURES, 1, reason="client_certificate_missing")
    lenient = twostep(trusting(staff, "optional"), to=app)
    assert lenient.connect(version=version).fetch(headers={"Client-Cert": ":Zm9yZ2Vk:"}).status == 200
    assert [request["Client-Cert"] for request in app.requests] == [None]


@VERSIONS
def test_another_name_does_not_lead_to_a_guarded_host(twostep, backend, ca, staff, strangers, alice, version):
    app = backend(echo_http)
    hosts = [
        {"names": [RPC], "client_auth": {"ca": staff.cert}},
        {"names": ["guests.example.test"], "client_auth": {"ca": strangers.cert}},
    ]
    proxy = twostep({"tls": {"hosts": hosts}}, to=app)
    context = client_context(ca.cert, version)
    public = proxy.connect(context=context)
    assert public.fetch("/public").status == 200
    assert_refused(proxy, sni=RPC, context=context, session=public.tls.session)

    for host in (RPC, "RPC.example.test.", f"{RPC}:443"):
        assert proxy.connect(version=version).fetch(host=host).status == 421
    assert proxy.connect(version=version).fetch(f"https://{RPC}/").status == 421
    assert proxy.connect(version=version, sni=None).fetch(host=RPC).status == 421
    guest = strangers.issue("guest", client=True)
    assert (
        proxy.connect(version=version, sni="guests.example.test", identity=guest).fetch(host=RPC).status
        == 421
    )

    assert proxy.connect(version=version, sni=RPC, identity=alice).fetch("/rpc", host=RPC).status == 200
    assert [request.target for request in app.requests] == ["/public", "/rpc"]


@VERSIONS
@pytest.mark.parametrize("change", ["turned_on", "ca_swapped"])
def test_a_stricter_reload_stops_old_tickets_and_connections(
    twostep, backend, ca, staff, strangers, alice, change, version
):
    app = backend(echo_http)
    proxy = twostep(trusting(staff) if change == "ca_swapped" else {}, to=app)
    context = client_context(ca.cert, version, identity=alice)
    old = proxy.connect(context=context)
    assert old.fetch().status == 200

    proxy.reload(trusting(strangers))
    assert_refused(proxy, context=context, session=old.tls.session)
    assert old.fetch().status == 421
    assert len(app.requests) == 1


def test_a_reload_that_keeps_the_authority_keeps_its_clients(twostep, backend, ca, staff, alice):
    app = backend(echo_http)
    proxy = twostep(trusting(staff), to=app)
    context = client_context(ca.cert, identity=alice)
    old = proxy.connect(context=context)
    old.fetch()

    proxy.reload(trusting(staff))
    assert proxy.connect(context=context, session=old.tls.session).tls.session_reused
    assert old.fetch().status == 200
    assert app.requests[1]["Client-Cert"] == field_for(alice)


def test_curl_presents_one_over_http2(twostep, backend, staff, alice):
    app = backend(echo_http)
    proxy = twostep(trusting(staff), to=app)
    result = proxy.curl(
        "--http2", "-w", "%{http_version}", "--cert", alice.cert, "--key", alice.key, proxy.url
    )
    assert result.stdout.endswith("2")
    assert app.requests[0]["Client-Cert"] == field_for(alice)


def test_a_host_that_asks_for_no_certificate_is_not_told_of_one(twostep, backend, staff, alice):
    app = backend(echo_http)
    proxy = twostep({"tls": {"hosts": [{"names": [RPC], "client_auth": {"ca": staff.cert}}]}}, to=app)
    connection = proxy.connect(sni=RPC, identity=alice)
    connection.fetch(host=RPC)
    connection.fetch(host="localhost")
    assert [request.values("Client-Cert") for request in app.requests] == [[field_for(alice)], []]


def test_a_handshake_begun_before_a_stricter_reload_opens_no_tunnel(twostep, backend, ca, staff):
    app, tcp = backend(), {"listeners": [{"mode": "tcp", "upstream": "app"}]}
    proxy = twostep(tcp, to=app)
    accepted = proxy.metrics()("twostep_accepts_total")
    early = proxy.connect_plain()
    wait_until(lambda: proxy.metrics()("twostep_accepts_total") > accepted, "the connection to be accepted")
    proxy.reload(tcp | trusting(staff))
    with pytest.raises((ssl.SSLError, ConnectionError)):
        TlsConnection(early.socket, client_context(ca.cert), "localhost").read_exactly(1)
    assert app.is_untouched()


def test_a_refusal_is_logged_with_the_most_specific_common_name(twostep, staff, strangers):
    proxy = twostep(trusting(staff))
    assert_refused(proxy, identity=strangers.issue(client=True, subject="CN=Alice,CN=Users,DC=test"))
    assert proxy.wait_for_log("Alice|Users") == ["Alice"]


def test_421_is_for_a_host_whose_client_certificate_policy_was_not_met(twostep, backend, ca, protocol):
    hosts = [{"names": ["rpc.example.test"], "client_auth": {"ca": ca.cert}}]
    app = backend(echo_http)
    proxy = twostep({"tls": {"hosts": hosts}}, to=app)
    for sni, host in itertools.product(
        ["www.example.test", None], ["rpc.example.test", "RPC.example.test.:443"]
    ):
        assert proxy.client(protocol, sni=sni).fetch(host=host).status == 421
    assert app.is_untouched()

    member = proxy.client(protocol, sni="rpc.example.test", identity=ca.issue("alice", client=True))
    assert member.fetch(host="rpc.example.test").status == 200
