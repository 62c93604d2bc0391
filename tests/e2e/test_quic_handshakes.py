"""TLS inside QUIC follows the same policy, certificates, per-host rules and tickets as over TCP."""

import pytest

from harness import Authority, echo_http
from harness.quic import Closed
from test_certificates import save
from test_client_auth import FAILURES, RPC, field_for, trusting
from test_real_clients import needs_aes

pytestmark = pytest.mark.http3

AES_128, AES_256, CHACHA = "TLS_AES_128_GCM_SHA256", "TLS_AES_256_GCM_SHA384", "TLS_CHACHA20_POLY1305_SHA256"


def suite(proxy, **options):
    return proxy.connect_quic(**options).handshake.cipher_suite.name


def alert(proxy, **options):
    """The name of the TLS alert with which a handshake is refused."""
    with pytest.raises(Closed) as closed:
        proxy.connect_quic(**options)
    return closed.value.alert


@needs_aes
@pytest.mark.parametrize(
    "offered, chosen, reason",
    [
        ([AES_256, CHACHA, AES_128], AES_128, "client_prefers_aes"),
        ([CHACHA, AES_128, AES_256], CHACHA, "client_prefers_chacha"),
        ([AES_256], AES_256, "server_order"),
    ],
)
def test_the_clients_order_steers_the_cipher(twostep, offered, chosen, reason):
    proxy = twostep()
    assert suite(proxy, suites=offered) == chosen
    proxy.wait_for_metric("twostep_cipher_choices_total", 1, reason=reason)


@needs_aes
def test_steering_holds_through_a_hello_retry_request(twostep):
    proxy = twostep({"tls": {"key_exchanges": ["P-384"]}})
    groups = ["X25519", "SECP256R1", "SECP384R1"]
    assert suite(proxy, suites=[CHACHA, AES_128], groups=groups) == CHACHA
    assert suite(proxy, suites=[AES_256, CHACHA, AES_128], groups=groups) == AES_128
    proxy.wait_for_metric("twostep_cipher_choices_total", 2)


@pytest.mark.parametrize(
    "options, sent, reason",
    [
        ({"suites": [AES_128]}, "handshake_failure", "no_shared_cipher"),
        ({"groups": ["SECP384R1"]}, "handshake_failure", "no_shared_key_exchange"),
        ({"alpn": ["h2", "h3-29"]}, "no_application_protocol", "no_shared_protocol"),
        ({"alpn": None}, "no_application_protocol", "no_shared_protocol"),
    ],
    ids=["cipher", "key exchange", "other protocols", "no protocol"],
)
def test_a_refusal_has_its_alert_and_is_counted_by_cause(twostep, options, sent, reason):
    proxy = twostep({"tls": {"ciphers_tls13": CHACHA, "key_exchanges": ["X25519"]}})
    assert alert(proxy, **options) == sent
    proxy.wait_for_metric(FAILURES, 1, reason=reason)
    assert suite(proxy) == CHACHA
    assert proxy.metrics()(FAILURES) == 1


def test_a_client_that_distrusts_the_certificate_is_counted(twostep, tmp_path):
    proxy = twostep()
    alert(proxy, ca=Authority(tmp_path, "another").cert)
    proxy.wait_for_metric(FAILURES, 1, reason="certificate_rejected")


def test_tcp_never_agrees_on_h3(twostep):
    assert twostep().connect(alpn=["h3", "h2"]).tls.selected_alpn_protocol() == "h2"


def test_each_host_name_has_its_rules_and_another_authority_does_not_escape_them(twostep, backend):
    hosts = [{"names": ["big.example.test"], "ciphers_tls13": AES_256}]
    proxy = twostep({"tls": {"hosts": hosts}}, to=backend(echo_http))
    assert suite(proxy, sni="big.example.test", suites=[CHACHA, AES_128, AES_256]) == AES_256
    assert proxy.client("h3", sni="big.example.test").fetch(host="big.example.test").status == 200
    assert proxy.client("h3").fetch(host="big.example.test").status == 421


@pytest.mark.parametrize("key_type", ["ecdsa", "rsa"])
def test_a_certificate_comes_from_the_directory_while_the_hello_waits(twostep, ca, tmp_path, key_type):
    (tmp_path / "sites").mkdir()
    identity = save(ca.issue("site.test", key_type=key_type), tmp_path / "sites/site.test.pem")
    proxy = twostep({"tls": {"certificates": None, "certificate_directory": tmp_path / "sites"}})
    handshake = proxy.connect_quic(sni="site.test", suites=[CHACHA, AES_128]).handshake
    assert (handshake.peer_certificates, handshake.cipher_suite.name) == ([identity.certificate], CHACHA)
    assert alert(proxy, sni="absent.test") == "unrecognized_name"


def test_a_ticket_resumes_on_any_worker_and_after_a_reload_but_invites_no_early_data(twostep, backend):
    proxy = twostep({"workers": 3}, to=backend(echo_http))
    ticket = proxy.connect_quic().ticket()
    assert ticket.max_early_data_size is None
    proxy.reload()
    for _ in range(6):
        client = proxy.client("h3", ticket=ticket)
        assert client.connection.handshake.session_resumed
        assert client.fetch().status == 200
    proxy.wait_for_metric("twostep_handshakes_total", 6, resumed="true")
    assert not twostep().connect_quic(ticket=ticket).handshake.session_resumed


def test_a_client_that_sends_early_data_all_the_same_is_served_without_it(twostep, backend):
    proxy = twostep(to=backend(echo_http))
    ticket = proxy.connect_quic().ticket()
    ticket.max_early_data_size = 0xFFFFFFFF
    client = proxy.client("h3", ticket=ticket)
    assert client.connection.handshake.session_resumed and not client.connection.handshake.early_data_accepted
    assert client.fetch().status == 200


def test_neither_a_ticket_nor_an_open_connection_keeps_a_dropped_suite(twostep, backend):
    proxy = twostep({"tls": {"ciphers_tls13": AES_128}}, to=backend(echo_http))
    old = proxy.client("h3")
    ticket = old.connection.ticket()
    proxy.reload({"tls": {"ciphers_tls13": CHACHA}})
    assert suite(proxy, ticket=ticket) == CHACHA
    assert old.fetch().status == 421


def test_the_backend_learns_a_clients_identity_also_after_resumption(twostep, backend, ca):
    app, alice = backend(echo_http), ca.issue("alice", client=True)
    proxy = twostep(trusting(ca), to=app)
    first = proxy.client("h3", identity=alice)
    first.fetch(headers={"Client-Cert": ":Zm9yZ2Vk:"})
    second = proxy.client("h3", ticket=first.connection.ticket())
    second.fetch()
    assert second.connection.handshake.session_resumed
    assert [request["Client-Cert"] for request in app.requests] == [field_for(alice)] * 2


@pytest.mark.parametrize("mode", ["required", "optional"])
def test_a_bad_certificate_is_refused_and_only_optional_does_without(twostep, backend, ca, tmp_path, mode):
    app = backend(echo_http)
    proxy = twostep(trusting(ca, mode), to=app)
    assert alert(proxy, identity=Authority(tmp_path, "others").issue("eve", client=True)) == "unknown_ca"
    assert alert(proxy, identity=ca.issue("late", client=True, days=(-9, -1))) == "certificate_expired"
    proxy.wait_for_metric(FAILURES, 2, reason="client_certificate_invalid")
    if mode == "required":
        assert alert(proxy) == "certificate_required"
        proxy.wait_for_metric(FAILURES, 1, reason="client_certificate_missing")
    else:
        assert proxy.client("h3").fetch().status == 200
        assert app.requests[0]["Client-Cert"] is None


def test_a_ticket_for_another_name_does_not_lead_to_a_guarded_host(twostep, ca):
    proxy = twostep({"tls": {"hosts": [{"names": [RPC], "client_auth": {"ca": ca.cert}}]}})
    ticket = proxy.connect_quic().ticket()
    ticket.server_name = RPC  # Or aioquic would not offer it.
    assert alert(proxy, sni=RPC, ticket=ticket) == "certificate_required"


def test_a_stricter_reload_stops_old_tickets_and_connections(twostep, backend, ca):
    proxy = twostep(to=backend(echo_http))
    old = proxy.client("h3")
    ticket = old.connection.ticket()
    proxy.reload(trusting(ca))
    assert alert(proxy, ticket=ticket) == "certificate_required"
    assert old.fetch().status == 421
