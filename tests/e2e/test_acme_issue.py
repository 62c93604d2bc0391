"""A first certificate by ACME: challenges, kinds of name, accounts and profiles."""

import contextlib
import json
import socket
from datetime import timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec

from harness import Authority, client_context, echo_bytes, named, payload, wait_until, wait_until_steady
from harness.pebble import DAY, base64url

CHALLENGES = "/.well-known/acme-challenge/"


def names_in(certificate):
    extension = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName)
    return {str(name.value) for name in extension.value}


def token_of(authority):
    challenges = json.loads(authority.seen("authorization")[-1].reply.body)["challenges"]
    return next(each["token"] for each in challenges if each["type"] == "http-01")


def test_a_site_starts_bare_and_serves_once_it_has_a_certificate(twostep, backend, pebble, protocol):
    authority = pebble()
    hold = authority.hold("certificate")
    proxy = twostep(authority.config("a.test", email="ops@example.test"), to=backend(named("app")))
    hold.wait()
    assert not authority.served(proxy, "a.test")
    assert proxy.acme_status("a.test")["expires"] is None
    assert proxy.metrics()("twostep_acme_certificate_valid", name="a.test") == 0

    hold.release()
    certificate = authority.wait_until_served(proxy, "a.test")
    assert proxy.client(protocol, sni="a.test", ca=authority.root).fetch(host="a.test").body == b"app"
    assert authority.challenges == ["tls-alpn-01"] and authority.issued == [certificate.serial_number]
    assert authority.seen("new_account")[0].payload["contact"] == ["mailto:ops@example.test"]

    proxy.wait_for_log(r'info certificate issued name="?a\.test')
    proxy.wait_for_metric("twostep_acme_orders_total", 1, kind="listed", result="issued")
    proxy.wait_for_metric("twostep_acme_certificate_valid", 1, name="a.test")
    expiry = certificate.not_valid_after_utc.timestamp()
    proxy.wait_for_metric("twostep_certificate_expiry_timestamp_seconds", expiry, name="a.test")
    status = proxy.acme_status("a.test")
    assert (status["expires"], status["failure"], status["on_demand"]) == (expiry, None, False)


def test_http_01_takes_over_when_tls_alpn_01_fails(twostep, pebble):
    authority = pebble()
    proxy = twostep(authority.config("a.test", challenges=["http-01"]))
    authority.wait_until_served(proxy, "a.test")
    assert authority.challenges == ["tls-alpn-01", "http-01"]
    proxy.wait_for_metric("twostep_acme_failing", 0, name="a.test")


def test_http_01_is_first_where_tls_alpn_01_is_not_offered(twostep, pebble):
    authority = pebble()
    authority.offer_only("dns-01", "http-01")
    authority.wait_until_served(twostep(authority.config("a.test")), "a.test")
    assert authority.challenges == ["http-01"]


def test_tls_alpn_01_takes_over_when_http_01_fails(twostep, pebble):
    authority = pebble()
    authority.offer_only("http-01")
    config = authority.config("a.test", challenges=["tls-alpn-01"])
    config["listeners"].append({"mode": "redirect"})
    hold = authority.hold("challenge")
    proxy = twostep(config)
    hold.wait()
    authority.restore("authorization")
    hold.release()
    authority.wait_until_served(proxy, "a.test")
    assert authority.challenges == ["http-01", "tls-alpn-01"]


def test_an_authority_that_offers_only_dns_01_is_a_failure(twostep, pebble):
    authority = pebble()
    authority.offer_only("dns-01")
    failure = twostep(authority.config("a.test")).wait_for_acme_failure("a.test")
    assert "challenge" in failure["error"] and not authority.challenges


def test_a_challenge_never_reaches_the_backend_of_a_tcp_listener(twostep, backend, pebble):
    authority, app = pebble(), backend(echo_bytes)
    config = authority.config("a.test", challenges=["tls-alpn-01"])
    config["listeners"][0]["mode"] = "tcp"
    hold = authority.hold("challenge")
    proxy = twostep(config, to=app)
    hold.wait()
    validator = proxy.connect(sni="a.test", ca=None, alpn=["acme-tls/1"])
    assert validator.tls.selected_alpn_protocol() == "acme-tls/1"
    with contextlib.suppress(OSError):
        validator.send(b"smuggled")
    assert validator.wait_closed() == b""

    hold.release()
    proxy.wait_for_metric("twostep_acme_certificate_valid", 1)
    assert app.is_untouched()
    authority.wait_until_served(proxy, "a.test")
    client = proxy.connect(sni="a.test", ca=authority.root)
    client.send(b"hello")
    assert client.read_exactly(5) == b"hello"


@pytest.mark.parametrize("version", ["1.2", "1.3"])
def test_a_challenge_is_no_way_around_client_certificates(twostep, backend, pebble, tmp_path, version):
    authority, staff, app = pebble(), Authority(tmp_path), backend(named("app"))
    config = authority.config("a.test", challenges=["tls-alpn-01"])
    config["tls"]["client_auth"] = {"ca": staff.cert, "mode": "required"}
    hold = authority.hold("challenge")
    proxy = twostep(config, to=app)
    hold.wait()
    context = client_context(None, version, alpn=["acme-tls/1"])
    validator = proxy.connect(sni="a.test", context=context)
    with pytest.raises(OSError):
        validator.fetch(host="a.test")

    hold.release()
    member = staff.issue("member", client=True)
    authority.wait_until_served(proxy, "a.test", identity=member)
    for alpn in ["acme-tls/1"], ["acme-tls/1", "http/1.1"], ["http/1.1"]:
        context.set_alpn_protocols(alpn)
        with pytest.raises(OSError):
            proxy.connect(sni="a.test", context=context, session=validator.tls.session).fetch(host="a.test")
    assert app.is_untouched()
    assert proxy.connect(sni="a.test", ca=authority.root, identity=member).fetch(host="a.test").body == b"app"


def test_a_challenge_is_answered_only_for_its_name_and_while_it_lasts(twostep, pebble):
    def is_answered(name):
        return authority.served(proxy, name, ca=None, alpn=["acme-tls/1"]) is not None

    authority = pebble()
    hold = authority.hold("challenge")
    proxy = twostep(authority.config("a.test"))
    hold.wait()
    assert is_answered("a.test") and not is_answered("b.test")
    assert not authority.served(proxy, "a.test", ca=None, alpn=["h2"])
    hold.release()
    authority.wait_until_served(proxy, "a.test")
    wait_until(lambda: not is_answered("a.test"), "the challenge to be withdrawn")


def test_a_webroot_works_beside_the_built_in_challenges(twostep, pebble, tmp_path):
    file = tmp_path / CHALLENGES[1:] / "certbots"
    file.parent.mkdir(parents=True)
    file.write_text("certbots.thumbprint")
    authority = pebble()
    config = authority.config("a.test", challenges=["http-01"])
    config["listeners"][1]["acme_webroot"] = tmp_path
    hold = authority.hold("finalize")
    proxy = twostep(config)
    hold.wait()

    def fetch(target):
        return proxy.connect_plain(authority.http_port).fetch(target, host="a.test")

    assert fetch(CHALLENGES + "certbots").body == b"certbots.thumbprint"
    assert [fetch(target).status for target in (CHALLENGES + "unknown", "/")] == [404, 308]
    hold.release()
    authority.wait_until_served(proxy, "a.test")
    wait_until(lambda: fetch(CHALLENGES + token_of(authority)).status == 404, "the challenge to be withdrawn")


def test_each_name_has_its_own_key_and_waits_for_no_other(twostep, pebble):
    authority = pebble(blocked=["a.test"])
    names = ["b.test", "xn--bcher-kva.test", "deep.c.test"]
    proxy = twostep(authority.config("a.test", *names))
    certificates = [authority.wait_until_served(proxy, name) for name in names]
    assert [names_in(certificate) for certificate in certificates] == [{name} for name in names]
    keys = [certificate.public_key() for certificate in certificates]
    assert all(isinstance(key.curve, ec.SECP256R1) for key in keys)
    assert len({key.public_numbers() for key in keys}) == 3 and authority.accounts == 1
    assert authority.served(proxy, "B.Test") == certificates[0]
    assert not authority.served(proxy, "a.test", ca=None)


@pytest.mark.parametrize("challenge", ["tls-alpn-01", "http-01"])
@pytest.mark.parametrize("addresses", [["127.0.0.1"], ["127.0.0.1", "::1"]], ids=["ipv4", "both"])
def test_addresses_share_a_certificate_that_needs_no_sni(twostep, pebble, challenge, addresses):
    authority = pebble()
    config = authority.config(*addresses, challenges=[challenge])
    if "::1" in addresses:
        try:
            socket.create_server(("::1", 0), family=socket.AF_INET6).close()
        except OSError:
            pytest.skip("loopback has no IPv6 address")
        validated = config["listeners"][-1]
        config["listeners"].append(
            validated | {"address": validated["address"].replace("127.0.0.1", "[::1]")}
        )
    proxy = twostep(config)
    certificate = authority.wait_until_served(proxy, "127.0.0.1")  # Python sends no address as SNI.
    assert names_in(certificate) == set(addresses) and authority.challenges[-1] == challenge
    assert len(authority.issued) == 1


def test_a_file_wins_for_its_names(twostep, pebble, ca):
    authority, identity = pebble(), ca.issue("a.test", "*.shop.test")
    config = authority.config("a.test", "www.shop.test", "b.test")
    config["tls"]["certificates"] = [identity.config]
    proxy = twostep(config)
    wait_until(lambda: authority.served(proxy, "b.test", ca=None) not in (None, identity.certificate))
    assert authority.served(proxy, "b.test") and authority.ordered == ["b.test"]
    for name in "a.test", "www.shop.test":
        assert authority.served(proxy, name, ca=ca.cert) == identity.certificate

    later = ca.issue("b.test")
    config["tls"]["certificates"].append(later.config)
    proxy.reload(config)
    assert authority.served(proxy, "b.test", ca=ca.cert) == later.certificate


def test_a_listener_can_do_without_acme(twostep, pebble, ca):
    authority = pebble()
    config = authority.config("a.test")
    private = {"acme": "off", "certificates": [ca.default.config]}
    config["listeners"].append({"name": "private", "upstream": "app", "tls": private})
    proxy = twostep(config)
    authority.wait_until_served(proxy, "a.test")
    assert authority.served(proxy, "a.test", port=proxy.ports["private"], ca=None) == ca.default.certificate


def test_listeners_can_have_different_authorities(twostep, pebble):
    first, second = pebble(), pebble()
    listeners = [
        {"address": f"127.0.0.1:{each.tls_port}", "upstream": "app"}
        | {"tls": {"acme": each.acme("a.test", storage=first.storage)}}
        for each in (first, second)
    ]
    proxy = twostep({"listeners": listeners, "tls": None})
    for each in first, second:
        assert [each.wait_until_served(proxy, "a.test", port=each.tls_port).serial_number] == each.issued


def test_an_external_account_needs_its_key(twostep, pebble, tmp_path):
    key, key_file = payload(32), tmp_path / "eab.key"
    authority = pebble(external_accounts={"kid-1": key})
    proxy = twostep(authority.config("a.test"))
    failure = proxy.wait_for_acme_failure("a.test")
    assert "external_account" in failure["error"] + failure["cause"]

    key_file.touch(0o600)
    key_file.write_text(base64url(payload(32, seed=1)))
    config = authority.config("a.test", external_account={"id": "kid-1", "key_file": key_file})
    proxy.reload(config)
    proxy.wait_for_log("cannot get a certificate.*external account binding JWS verification error")
    assert authority.accounts == 0

    key_file.write_bytes(f"\ufeff{base64url(key)}=\r\n".encode())  # As an editor on Windows saves it.
    proxy.reload()
    authority.wait_until_served(proxy, "a.test")
    assert base64url(key) not in proxy.log


def test_the_account_follows_a_changed_email(twostep, pebble):
    authority = pebble()
    proxy = twostep(authority.config("a.test", email="old@example.test"))
    authority.wait_until_served(proxy, "a.test")
    proxy.reload(authority.config("a.test", "b.test", email="new@example.test"))
    authority.wait_until_served(proxy, "b.test")
    [update] = authority.seen("account")
    assert json.loads(update.reply.body)["contact"] == ["mailto:new@example.test"] and authority.accounts == 1


def test_a_profile_is_chosen_by_name(twostep, pebble):
    authority = pebble(profiles={"classic": 90 * DAY, "shortlived": 6 * DAY})
    proxy = twostep(authority.config("a.test", profile="short"))
    failure = proxy.wait_for_acme_failure("a.test")
    assert "profile" in failure["error"] + failure["cause"]

    proxy.reload(authority.config("a.test", profile="shortlived"))
    certificate = authority.wait_until_served(proxy, "a.test")
    assert certificate.not_valid_after_utc - certificate.not_valid_before_utc == timedelta(6, -1)
    assert authority.seen("new_order")[-1].payload["profile"] == "shortlived"


def test_first_orders_keep_their_pace_across_a_restart(twostep, pebble):
    authority = pebble()
    pace = {"requests": 1, "per": "1h", "burst": 2}
    proxy = twostep(authority.config("a.test", "b.test", "c.test", orders=pace))
    proxy.wait_for_metric("twostep_acme_certificate_valid", 2)
    proxy.restart()
    proxy.wait_for_metric("twostep_acme_certificate_valid", 2)
    assert wait_until_steady(lambda: authority.count("new_order")) == 2
