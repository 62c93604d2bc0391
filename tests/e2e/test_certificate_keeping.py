"""What keeps ACME going when an authority, the storage or the number of sites is unusual."""

import os
import shutil

import pytest

from harness import reply, response, server_context, wait_until

PATIENT = {"timeouts": {"handshake": "1m"}}


def test_the_other_challenge_follows_one_whose_authorization_stays_pending(twostep, pebble):
    def like_step_ca(authorization):
        if authorization["status"] == "invalid":
            authorization["status"] = authorization["challenges"][0]["status"] = "pending"

    authority = pebble()
    authority.intercept("authorization", lambda call: call.forward(like_step_ca))
    proxy = twostep(authority.config("a.test", challenges=["http-01"]))
    authority.wait_until_served(proxy, "a.test")
    assert authority.challenges == ["tls-alpn-01", "http-01"]


def test_a_new_redirect_listener_ends_the_wait_for_one(twostep, pebble):
    authority = pebble()
    authority.offer_only("http-01")
    proxy = twostep(authority.config("a.test", challenges=["tls-alpn-01"]))
    retry = proxy.wait_for_acme_failure("a.test")["retry"]
    record = authority.stored("orders/a.test.json")
    record.write_text(record.read_text().replace(f'"retry":{retry}', f'"retry":{retry + 3600}'))
    proxy.reload(authority.config("a.test"))
    authority.wait_until_served(proxy, "a.test")


def test_an_order_that_was_cut_off_leaves_no_challenge_open(twostep, pebble):
    authority = pebble()
    hold = authority.hold("finalize")
    proxy = twostep(authority.config("a.test"))
    hold.wait()
    proxy.kill()
    hold.drop()
    authority.wait_until_served(proxy.start(), "a.test")
    assert not list(authority.stored("challenges").iterdir())


def test_a_damaged_file_does_not_make_a_handshake_ask_over_and_over(twostep, pebble, ask):
    authority = pebble()
    ask.approved = {"a.test"}
    proxy = twostep(authority.config(on_demand={"ask": ask.url}) | {"timeouts": {"handshake": "10s"}})
    wait_until(lambda: authority.served(proxy, "a.test"), "a certificate")
    authority.stored("certificates/gone.test.pem").write_text("damaged")
    assert authority.served(proxy, "gone.test") is None
    assert ask.questions == ["a.test", "gone.test"]


def test_sites_that_wait_for_advice_hold_up_no_new_one(twostep, pebble, ask, ca):
    authority = pebble()
    ask.approved = {"first.test", "new.test"}
    proxy = twostep(authority.config(on_demand={"ask": ask.url}) | PATIENT)
    assert authority.served(proxy, "first.test")
    # More than the places that a new site may take.
    names = [f"site{number}.many.test" for number in range(520)]
    identity = ca.issue("*.many.test")
    authority.hold("directory", times=8)
    for name in names:
        authority.plant(name, identity)
        assert authority.served(proxy, name, ca=None)
    authority.wait_for("directory", 9)
    assert authority.served(proxy, "new.test")


def test_questions_do_not_each_read_the_systems_authorities(twostep, pebble, backend, ca, tmp_path):
    authority = pebble()
    server = backend(reply(lambda _: response(status=403)), tls=server_context(ca.default))
    bundle = shutil.copy(ca.cert, tmp_path / "system.pem")
    config = authority.config(on_demand={"ask": f"https://{server.address}/"}) | PATIENT
    proxy = twostep(config, env={"SSL_CERT_FILE": str(bundle)})
    assert authority.served(proxy, "a.test") is None
    bundle.unlink()
    assert authority.served(proxy, "b.test") is None
    proxy.wait_for_metric("twostep_acme_on_demand_total", 2, result="denied")


def test_addresses_have_one_label_in_whatever_order_they_are_issued(twostep, pebble, ca):
    authority = pebble()
    authority.intercept("directory", response(status=500))
    proxy = twostep(authority.config("127.0.0.1", "127.0.0.2"))
    proxy.wait_for_acme_failure("127.0.0.1")
    [record] = authority.stored("orders").iterdir()
    authority.plant(record.stem, ca.issue("127.0.0.2", "127.0.0.1"))
    proxy.wait_for_metric("twostep_acme_certificate_valid", 1, name="127.0.0.1")
    assert proxy.metrics()("twostep_certificate_expiry_timestamp_seconds", name="127.0.0.1") > 0


def test_a_validation_is_no_cipher_choice(twostep, pebble):
    proxy = twostep(pebble().config("a.test"))
    proxy.wait_for_metric("twostep_acme_certificate_valid", 1)
    assert proxy.metrics()("twostep_cipher_choices_total") == 0


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_root_is_warned_off_another_users_storage(twostep, pebble):
    authority = pebble()
    authority.storage.mkdir()
    shutil.chown(authority.storage, "nobody")
    twostep(authority.config("a.test")).wait_for_log("the storage is another user's")
