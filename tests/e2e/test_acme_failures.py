"""An authority that is down, talks nonsense or refuses."""

import json
import time
from email.utils import formatdate

import pytest

from harness import Authority, named, response, wait_until_steady
from harness.pebble import DAY, SIGNED_STEPS, problem


@pytest.fixture
def due(twostep, backend, pebble):
    """An authority, a proxy with a certificate, that certificate, and the Hold that keeps it from renewal."""
    authority = pebble()
    renewal = authority.hold_renewal()
    proxy = twostep(authority.config("a.test"), to=backend(named("app")))
    certificate = authority.wait_until_served(proxy, "a.test")
    renewal.wait()
    return authority, proxy, certificate, renewal


def test_a_bad_nonce_at_every_step_is_no_failure(twostep, pebble):
    rejected = set()

    def reject_once(call):
        if call.step not in SIGNED_STEPS or call.step in rejected:
            return call.forward()
        rejected.add(call.step)
        return problem("badNonce", "stale", headers={"Replay-Nonce": "unknown-to-Pebble"})

    authority = pebble()
    authority.intercept("*", reject_once)
    proxy = twostep(authority.config("a.test"))
    authority.wait_until_served(proxy, "a.test")
    assert rejected == set(SIGNED_STEPS) and "cannot get a certificate" not in proxy.log


def test_a_quarter_of_all_nonces_may_be_rejected(twostep, pebble):
    authority, names = pebble(bad_nonces=25), [f"{letter}.test" for letter in "abcdefgh"]
    proxy = twostep(authority.config(*names))
    for name in names:
        authority.wait_until_served(proxy, name)
    assert any(call.reply and b"badNonce" in call.reply.body for call in authority.calls)
    assert (authority.accounts, len(authority.issued)) == (1, len(names))


def test_endless_bad_nonces_end_in_a_failure(twostep, pebble):
    authority = pebble(bad_nonces=100)
    proxy = twostep(authority.config("a.test"))
    assert "anti-replay nonce" in proxy.wait_for_acme_failure("a.test")["error"]


def test_twostep_starts_while_the_authority_is_down(twostep, pebble):
    authority = pebble()
    authority.go_down()
    proxy = twostep(authority.config("a.test"))
    failure = proxy.wait_for_acme_failure("a.test")
    assert "refused" in failure["error"] and failure["cause"]
    proxy.wait_for_metric("twostep_acme_failing", 1, name="a.test")
    authority.come_up()
    authority.wait_until_served(proxy, "a.test")
    proxy.wait_for_metric("twostep_acme_failing", 0, name="a.test")
    assert proxy.acme_status("a.test")["failure"] is None


def test_the_old_certificate_serves_while_retries_back_off(due):
    authority, proxy, old, renewal = due
    authority.intercept("new_order", problem("serverInternal", "Down for maintenance", 503), times=2)
    last_try = authority.hold("finalize")
    renewal.release()
    last_try.wait()
    assert "Down for maintenance" in proxy.wait_for_acme_failure("a.test", 2)["error"]
    assert authority.served(proxy, "a.test") == old
    assert proxy.connect(sni="a.test", ca=authority.root).fetch(host="a.test").body == b"app"
    metrics = proxy.metrics()
    assert metrics("twostep_acme_failing") == metrics("twostep_acme_certificate_valid") == 1
    assert metrics("twostep_acme_orders_total", result="failed") == 2

    last_try.release()
    authority.wait_until_served(proxy, "a.test", replacing=old)
    first, _, third = (call.time for call in authority.seen("new_order")[1:])
    assert third - first >= 2  # One second and then two, counted from whole seconds.


def lose_reply(call):
    call.forward()


NONSENSE = {
    "a_web_page": ("directory", response(b"<html>Sign in to the Wi-Fi</html>")),
    "no_http": ("nonce", b"\0\1\2\r\n\r\n"),
    "no_location": ("new_account", response(b'{"status": "valid"}', 201)),
    "no_status": ("new_order", lambda call: call.forward(lambda order: order.pop("status"))),
    "deep_nesting": ("new_order", response(b"[" * 50_000, 201)),
    "wrong_types": ("authorization", response(b'{"status": 1, "identifier": [], "challenges": {}}')),
    "hanging_up": ("challenge", None),
    "a_lost_reply": ("finalize", lose_reply),
    "too_long": ("order", response(b" " * (8 << 20))),
    "no_certificate": ("certificate", response(b"-----BEGIN CERTIFICATE-----\nAAAA\n")),
}


@pytest.mark.parametrize(("step", "answer"), NONSENSE.values(), ids=NONSENSE)
def test_nonsense_is_a_failure_that_passes(twostep, pebble, step, answer):
    authority = pebble()
    authority.intercept(step, answer)
    proxy = twostep(authority.config("a.test"))
    assert proxy.wait_for_acme_failure("a.test")["error"]
    authority.restore(step)
    authority.wait_until_served(proxy, "a.test")
    assert (authority.accounts, len(authority.issued)) == (1, 1)


def test_a_certificate_for_another_key_replaces_nothing(due, ca):
    authority, proxy, old, renewal = due
    stored = authority.stored("certificates/a.test.pem").read_bytes()
    authority.intercept("certificate", response(ca.issue("a.test").cert.read_bytes()))
    renewal.release()
    assert "key" in proxy.wait_for_acme_failure("a.test")["error"]
    assert authority.served(proxy, "a.test") == old
    assert authority.stored("certificates/a.test.pem").read_bytes() == stored


def test_a_token_is_never_a_path(twostep, pebble, tmp_path):
    def set_tokens(authorization):
        for challenge in authorization["challenges"]:
            challenge["token"] = "../../../escaped"

    authority = pebble()
    authority.intercept("authorization", lambda call: call.forward(set_tokens))
    twostep(authority.config("a.test")).wait_for_acme_failure("a.test")
    assert authority.count("challenge") == 0 and not list(tmp_path.rglob("*escaped*"))


def test_nothing_is_sent_in_the_clear(twostep, backend, pebble):
    authority, plain = pebble(), backend()
    downgrade = {"newAccount": f"http://{plain.address}/"}
    authority.intercept("directory", lambda call: call.forward(lambda directory: directory.update(downgrade)))
    twostep(authority.config("a.test")).wait_for_acme_failure("a.test")
    assert plain.is_untouched()


def test_an_authority_with_an_untrusted_certificate_hears_nothing(twostep, pebble, tmp_path):
    authority = pebble()
    proxy = twostep(authority.config("a.test", ca=Authority(tmp_path).cert))
    failure = proxy.wait_for_acme_failure("a.test")
    assert "certificate" in failure["error"] and not authority.calls


def test_a_refusal_is_reported_in_the_authoritys_words(twostep, pebble):
    authority = pebble(blocked=["a.test"])
    proxy = twostep(authority.config("a.test"))
    failure = proxy.wait_for_acme_failure("a.test")
    [call] = authority.seen("new_order")
    assert json.loads(call.reply.body)["detail"] in failure["error"] and failure["cause"]
    assert failure["retry"] >= call.time + 9
    proxy.wait_for_log(r'error cannot get a certificate name="?a\.test.* error=.*forbidden.* cause=.* retry=')
    proxy.wait_for_metric("twostep_acme_orders_total", 1, kind="listed", result="failed")
    proxy.wait_for_metric("twostep_acme_failing", 1, name="a.test")


def test_the_authoritys_words_stay_text(twostep, pebble):
    authority = pebble()
    authority.intercept("new_order", problem("unauthorized", 'no"\nforged \x1b[2J' + "x" * 20_000, 403))
    proxy = twostep(authority.config("a.test"))
    assert "forged" in proxy.wait_for_acme_failure("a.test")["error"]
    [line] = proxy.wait_for_log("cannot get a certificate.*\n")
    assert "forged" in line and "\x1b" not in line and len(line) < 5000


def test_failed_validations_stay_within_the_authoritys_limit(twostep, pebble):
    authority = pebble()
    config = authority.config("a.test", challenges=[])
    config["listeners"].append({"mode": "redirect"})
    proxy = twostep(config)
    failure = proxy.wait_for_acme_failure("a.test", 2)
    assert "connection refused" in failure["error"] and "80" in failure["cause"]
    assert failure["retry"] >= authority.seen("challenge")[1].time + 59
    proxy.restart()
    proxy.reload()
    assert proxy.wait_for_acme_failure("a.test") == failure
    assert wait_until_steady(lambda: authority.challenges) == ["tls-alpn-01", "http-01"]


@pytest.mark.parametrize("form", ["seconds", "date"])
def test_a_rate_limit_outlasts_a_restart_and_new_settings(due, form):
    authority, proxy, old, renewal = due
    end = int(time.time()) + DAY
    retry_after = {"Retry-After": DAY if form == "seconds" else formatdate(end, usegmt=True)}
    authority.intercept(
        "new_order", problem("rateLimited", "too many certificates", 429, retry_after), times=1
    )
    renewal.release()
    failure = proxy.wait_for_acme_failure("a.test")
    assert "too many certificates" in failure["error"] and failure["cause"] and failure["retry"] >= end

    proxy.kill()
    proxy.start()
    assert proxy.wait_for_acme_failure("a.test") == failure
    proxy.reload(authority.config("a.test", email="ops@example.test"))
    assert wait_until_steady(lambda: authority.count("new_order"), 1) == 2
    assert authority.served(proxy, "a.test") == old and proxy.metrics()("twostep_acme_failing") == 1


def test_deleting_the_order_file_retries_at_once(twostep, pebble):
    authority = pebble()
    authority.intercept("new_order", problem("rateLimited", "later", 429, {"Retry-After": DAY}), times=1)
    proxy = twostep(authority.config("a.test"))
    proxy.wait_for_acme_failure("a.test")
    authority.stored("orders/a.test.json").unlink()
    authority.wait_until_served(proxy, "a.test")


@pytest.mark.parametrize("step", ["new_order", "authorization", "order"])
def test_retry_after_sets_the_time_of_the_next_request(twostep, pebble, step):
    def be_slow(call):
        if step == "new_order":
            return problem("serverInternal", "busy", 503, {"Retry-After": 3})
        status = {"status": "pending" if step == "authorization" else "processing"}
        return call.forward(lambda document: document.update(status), {"Retry-After": 3})

    authority = pebble()
    previous = {"new_order": "new_account", "authorization": "challenge", "order": "finalize"}[step]
    hold = authority.hold(previous)
    proxy = twostep(authority.config("a.test"))
    hold.wait()
    earlier = authority.count(step)
    authority.intercept(step, be_slow, times=1)
    hold.release()
    authority.wait_until_served(proxy, "a.test")
    slow, following = authority.seen(step)[earlier:][:2]
    assert following.time - slow.time >= 3


def test_an_authority_that_has_forgotten_the_account_gets_a_new_one(due):
    authority, proxy, old, renewal = due
    authority.forget_everything()
    renewal.release()
    authority.wait_until_served(proxy, "a.test", replacing=old)
    assert authority.accounts == 2


def test_an_order_that_the_authority_has_forgotten_is_placed_again(twostep, pebble):
    authority = pebble()
    hold = authority.hold("finalize")
    proxy = twostep(authority.config("a.test"))
    hold.wait()
    proxy.kill()
    hold.drop()
    authority.forget_everything()
    authority.wait_until_served(proxy.start(), "a.test")
    assert len(authority.issued) == 1


def test_a_silent_authority_holds_up_no_reload_or_stop(twostep, pebble):
    authority = pebble()
    hold = authority.hold("directory", times=None)
    proxy = twostep(authority.config("a.test"))
    hold.wait()
    proxy.reload()
    proxy.stop()
    assert "cannot get a certificate" not in proxy.log
