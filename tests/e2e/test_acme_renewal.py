"""When certificates from ACME are renewed, and that no client notices."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from cryptography import x509

from harness import response, run, wait_until, wait_until_steady
from harness.pebble import DAY, base64url, problem, renew_now, window

RENEWAL = "twostep_acme_renewal_timestamp_seconds"


def identifier(certificate):
    """As in RFC 9773 §4.1."""
    issuer = certificate.extensions.get_extension_for_class(x509.AuthorityKeyIdentifier).value.key_identifier
    serial = certificate.serial_number
    return f"{base64url(issuer)}.{base64url(serial.to_bytes(serial.bit_length() // 8 + 1))}"


def hide_ari(authority):
    authority.intercept(
        "directory", lambda call: call.forward(lambda directory: directory.pop("renewalInfo"))
    )


def wait_for_renewal_time(proxy, start, end):
    __tracebackhide__ = True
    wait_until(lambda: start <= (proxy.acme_status("a.test")["renews"] or 0) <= end, "the time of renewal")
    wait_until(lambda: start <= proxy.metrics()(RENEWAL, name="a.test") <= end, "its metric")


def test_no_request_fails_across_three_renewals(twostep, nginx, pebble):
    authority = pebble()
    renewal = authority.hold_renewal()
    proxy = twostep(authority.config("a.test") | {"workers": 2}, to=nginx())
    certificates = [authority.wait_until_served(proxy, "a.test")]
    kept_alive = proxy.client("h2", sni="a.test", ca=authority.root)
    finished = threading.Event()

    def load(*flags):
        target = ["--connect-to", f"127.0.0.1:{proxy.port}", "https://a.test/"]
        while not finished.is_set():
            assert "200 succeeded, 0 failed" in run("h2load", "-n200", "-c4", *flags, *target).stdout

    def visit():  # h2load verifies no certificate.
        while not finished.wait(0.005):
            with proxy.connect(sni="a.test", ca=authority.root) as connection:
                assert connection.fetch(host="a.test").status == 200

    with ThreadPoolExecutor() as pool:
        clients = [pool.submit(load, "--h1"), pool.submit(load, "-m4"), pool.submit(visit)]
        try:
            wait_until(lambda: proxy.metrics()("twostep_handshakes_total") > 20)
            for _ in range(3):
                renewal.wait()
                due, renewal = renewal, authority.hold_renewal()
                due.release()
                certificates.append(authority.wait_until_served(proxy, "a.test", replacing=certificates[-1]))
                assert kept_alive.fetch(host="a.test").status == 200
        finally:
            finished.set()
    for client in clients:
        client.result()
    assert [certificate.serial_number for certificate in certificates] == authority.issued
    assert len({certificate.public_key().public_numbers() for certificate in certificates}) == 4


def test_the_authority_can_bring_a_renewal_forward(twostep, pebble):
    authority, start = pebble(), int(time.time()) + 40 * DAY
    authority.intercept("renewal_info", window(start, start + DAY, retry_after=5))
    proxy = twostep(authority.config("a.test"))
    old = authority.wait_until_served(proxy, "a.test")
    wait_for_renewal_time(proxy, start, start + DAY)

    authority.intercept("renewal_info", renew_now, times=1)
    new = authority.wait_until_served(proxy, "a.test", replacing=old)
    first, second, third = authority.wait_for("renewal_info", 3)
    assert second.time - first.time >= 4  # Times are kept in whole seconds.
    asked = [call.request.target.rpartition("/")[2] for call in (first, second, third)]
    assert asked == [identifier(old), identifier(old), identifier(new)]
    assert [call.payload.get("replaces") for call in authority.seen("new_order")] == [None, identifier(old)]
    assert "is a replacement of" in authority.log
    ideal = new.not_valid_after_utc.timestamp() - 30 * DAY  # Pebble's own window is a day either side.
    wait_for_renewal_time(proxy, ideal - DAY - 1, ideal + DAY + 1)


def test_a_renewal_goes_ahead_though_the_authority_thinks_it_done(twostep, pebble):
    def refuse_replacements(call):
        return problem("alreadyReplaced", "no", 409) if "replaces" in call.payload else call.forward()

    authority = pebble()
    authority.intercept("new_order", refuse_replacements)
    renewal = authority.hold_renewal()
    proxy = twostep(authority.config("a.test"))
    old = authority.wait_until_served(proxy, "a.test")
    renewal.release()
    authority.wait_until_served(proxy, "a.test", replacing=old)
    assert ["replaces" in call.payload for call in authority.seen("new_order")] == [False, True, False]


def test_a_valid_authorization_is_not_proved_again(twostep, pebble):
    authority = pebble(reuse=True)
    renewal = authority.hold_renewal()
    proxy = twostep(authority.config("a.test"))
    old = authority.wait_until_served(proxy, "a.test")
    renewal.release()
    authority.wait_until_served(proxy, "a.test", replacing=old)
    assert authority.count("challenge") == 1


def test_an_authority_that_always_wants_renewal_gets_four_orders(twostep, pebble):
    authority = pebble()
    authority.intercept("renewal_info", renew_now)
    proxy = twostep(authority.config("a.test"))
    proxy.wait_for_metric("twostep_acme_orders_total", 4, result="issued")
    proxy.restart()
    assert authority.wait_until_served(proxy, "a.test").serial_number == authority.issued[-1]
    assert wait_until_steady(lambda: authority.count("new_order"), 1) == 4


@pytest.mark.parametrize(("days", "left"), [(90, 30), (6, 3)])
def test_without_ari_renewal_follows_the_remaining_life(twostep, pebble, days, left):
    authority = pebble(profiles={"default": days * DAY})
    hide_ari(authority)
    proxy = twostep(authority.config("a.test"))
    due = authority.wait_until_served(proxy, "a.test").not_valid_after_utc.timestamp() - left * DAY
    wait_for_renewal_time(proxy, due - 2, due + 2)
    assert authority.count("renewal_info") == 0


def test_without_ari_a_certificate_is_renewed_when_the_time_comes(twostep, pebble):
    authority = pebble(profiles={"default": 7})
    hide_ari(authority)
    proxy = twostep(authority.config("a.test"))
    old = authority.wait_until_served(proxy, "a.test", ca=None)  # A slow machine may find it expired.
    authority.wait_until_served(proxy, "a.test", replacing=old, ca=None)
    renewal = authority.seen("new_order")[1]
    assert renewal.time >= old.not_valid_before_utc.timestamp() + 3 and "replaces" not in renewal.payload


@pytest.mark.parametrize(
    "answer",
    [problem("serverInternal", "no", 500), response(b"{}"), window(2000, 1000), window(4e9, 4e9 + DAY)],
    ids=["error", "empty", "backwards", "after_expiry"],
)
def test_useless_renewal_information_neither_hastens_nor_loses_a_renewal(twostep, pebble, answer):
    authority = pebble()
    authority.intercept("renewal_info", answer)
    proxy = twostep(authority.config("a.test"))
    expiry = authority.wait_until_served(proxy, "a.test").not_valid_after_utc.timestamp()
    authority.wait_for("renewal_info")
    wait_until_steady(lambda: len(authority.calls))
    assert expiry - 31 * DAY < proxy.acme_status("a.test")["renews"] < expiry - DAY
    assert len(authority.issued) == 1 and proxy.acme_status("a.test")["failure"] is None


def test_a_certificate_that_expired_while_twostep_was_stopped_is_replaced(twostep, pebble, ca):
    authority, expired = pebble(), ca.issue("a.test", days=(-91, -1))
    proxy = twostep(authority.config("a.test"))
    authority.wait_until_served(proxy, "a.test")
    proxy.stop()
    authority.plant("a.test", expired)
    hold = authority.hold("new_order")
    proxy.start()
    hold.wait()
    assert proxy.metrics()("twostep_acme_certificate_valid", name="a.test") == 0
    hold.release()
    authority.wait_until_served(proxy, "a.test", replacing=expired.certificate, ca=None)
    assert authority.served(proxy, "a.test").serial_number == authority.issued[1]
