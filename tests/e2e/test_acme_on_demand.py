"""Certificates that are ordered during the first handshake for a name."""

import functools
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Authority, is_readable, named, response, wait_until, wait_until_steady
from harness.pebble import DAY, problem
from test_explain import hello

VERDICTS = "twostep_acme_on_demand_total"
ALERT = b"\x15"
cached_hello = functools.cache(hello)


@pytest.fixture
def authority(pebble):
    return pebble()


@pytest.fixture
def config(authority, ask):
    return authority.config(on_demand={"ask": ask.url}) | {"timeouts": {"handshake": "1m"}}


def greet(proxy, name):
    """A connection that has sent a ClientHello whose SNI is those bytes, whatever they are."""
    stand_in = ("standin." * 32)[: len(name) - 1] + "z"
    connection = proxy.connect_plain()
    connection.send(cached_hello(stand_in).replace(stand_in.encode(), name))
    return connection


def test_the_first_handshake_gets_a_certificate(twostep, backend, authority, ask, config, protocol):
    ask.approved = {"a.test"}
    proxy = twostep(config, to=backend(named("app")))
    assert proxy.client(protocol, sni="A.test", ca=authority.root).fetch(host="a.test").body == b"app"
    assert [authority.served(proxy, "a.test").serial_number] == authority.issued
    assert ask.questions == authority.ordered == ["a.test"]
    proxy.wait_for_metric(VERDICTS, 1, result="approved")
    proxy.wait_for_metric("twostep_acme_orders_total", 1, kind="on_demand", result="issued")
    assert "a.test" not in proxy.metrics().text


def test_the_first_handshake_outlasts_a_failed_challenge(twostep, authority, ask):
    ask.approved = {"a.test"}
    config = authority.config(challenges=["http-01"], on_demand={"ask": f"{ask.url}?token=1"})
    proxy = twostep(config | {"timeouts": {"handshake": "1m"}})
    assert authority.served(proxy, "a.test", version="1.2")
    assert authority.challenges == ["tls-alpn-01", "http-01"]
    assert ask.server.requests[0].target == "/allowed?token=1&domain=a.test"


def test_listed_names_and_files_need_no_approval(twostep, authority, ask, config, ca):
    config["tls"]["acme"]["names"] = ["listed.test"]
    config["tls"]["certificates"] = [ca.default.config]
    proxy = twostep(config)
    authority.wait_until_served(proxy, "listed.test", replacing=ca.default.certificate, ca=None)
    assert authority.served(proxy, "www.example.test", ca=ca.cert) == ca.default.certificate
    assert not ask.questions and authority.ordered == ["listed.test"]


def test_a_hosts_rules_apply_to_the_handshake_that_waited(twostep, backend, authority, ask, config, tmp_path):
    staff, app = Authority(tmp_path), backend(named("app"))
    ask.approved = {"a.test"}
    config["tls"]["hosts"] = [{"names": ["a.test"], "client_auth": {"ca": staff.cert}}]
    proxy = twostep(config, to=app)
    with pytest.raises(OSError):
        proxy.connect(sni="a.test", ca=authority.root).fetch(host="a.test")
    assert len(authority.issued) == 1 and app.is_untouched()
    member = proxy.connect(sni="a.test", ca=authority.root, identity=staff.issue("member", client=True))
    assert member.fetch(host="a.test").body == b"app"


def test_a_denial_is_remembered_and_leaves_no_trace(twostep, authority, ask, config):
    proxy = twostep(config | {"workers": 2})
    for name in ["a.test", "A.TEST"] * 5:
        assert not authority.served(proxy, name)
    assert ask.questions == ["a.test"] and not authority.ordered
    assert not list(authority.storage.rglob("*a.test*"))
    proxy.wait_for_metric(VERDICTS, 1, result="denied")


def test_only_200_is_approval(twostep, backend, authority, ask, config):
    elsewhere = backend()
    answers = {
        "empty.test": response(None, 204),
        "moved.test": response(status=302, headers={"Location": f"http://{elsewhere.address}/"}),
        "broken.test": response(status=500),
        "nonsense.test": b"200 OK\r\n\r\n",
    }
    ask.answer = answers.get
    proxy = twostep(config)
    for name in [*answers] * 2:
        assert not authority.served(proxy, name), name
    assert set(ask.questions) == set(answers)
    ask.server.stop()
    errors = proxy.metrics()(VERDICTS, result="error")
    assert not authority.served(proxy, "down.test")
    assert proxy.metrics()(VERDICTS, result="error") == errors + 1
    assert not authority.ordered and elsewhere.is_untouched()


def test_a_malformed_name_reaches_neither_ask_nor_the_disk(twostep, authority, ask, config, tmp_path):
    ask.answer = response()
    proxy = twostep(config)
    names = [b"../../escaped", b"/escaped.test", b"escaped/a.test", b"escaped..test", b".escaped.test"]
    names += [b"*.escaped.test", b"-escaped.test", b"escaped%2f.test", b"escaped.test&domain=a.test"]
    names += [b"escaped.test\r\nHost: a", b"escaped\0.test", b"escaped .test", "éscaped.test".encode()]
    names += [b"e" * 64 + b".test", b"escaped." * 31 + b"toolong", b"127.0.0.1", b"[::1]", b"....."]
    for name in names:
        assert greet(proxy, name).wait_closed()[:1] in (ALERT, b""), name
    assert not authority.served(proxy, None, ca=None)
    assert not ask.questions and not authority.ordered and not list(tmp_path.rglob("*scaped*"))


def test_the_longest_name_fits_the_storage(twostep, authority, ask, config):
    name = ".".join(["a" * 63] * 3 + ["b" * 56, "test"])
    ask.approved = {name}
    proxy = twostep(config)
    certificate = authority.served(proxy, name)
    proxy.restart()
    assert len(name) == 253 and certificate and authority.served(proxy, name) == certificate


def test_many_handshakes_for_one_name_make_one_order(twostep, authority, ask, config):
    ask.approved = {"a.test", "b.test"}
    proxy = twostep(config | {"workers": 3})
    other = authority.served(proxy, "b.test")
    hold = authority.hold("finalize")
    with ThreadPoolExecutor(20) as pool:
        handshakes = [pool.submit(authority.served, proxy, "a.test") for _ in range(20)]
        hold.wait()
        for _ in range(5):  # Some give up, and nobody else has to wait.
            greet(proxy, b"a.test").reset()
            assert authority.served(proxy, "b.test") == other
        hold.release()
    assert {handshake.result().serial_number for handshake in handshakes} == {authority.issued[1]}
    assert ask.questions == authority.ordered == ["b.test", "a.test"]


def test_an_order_goes_on_after_its_handshake_has_timed_out(twostep, authority, ask, config):
    ask.approved = {"a.test"}
    hold = authority.hold("finalize")
    proxy = twostep(config | {"timeouts": {"handshake": "1s"}})
    assert not authority.served(proxy, "a.test")
    hold.release()
    proxy.wait_for_metric("twostep_acme_orders_total", 1, result="issued")
    authority.wait_until_served(proxy, "a.test")
    assert authority.ordered == ["a.test"]


def test_a_waiting_handshake_survives_a_reload(twostep, authority, ask, config):
    ask.approved = {"a.test"}
    hold = authority.hold("finalize", acted=True)
    proxy = twostep(config)
    with ThreadPoolExecutor() as pool:
        handshake = pool.submit(authority.served, proxy, "a.test")
        hold.wait()
        proxy.reload()
        hold.release()
    assert handshake.result() and authority.ordered == ["a.test"]


def test_a_stop_does_not_wait_for_the_authority(twostep, authority, ask, config):
    ask.approved = {"a.test"}
    hold = authority.hold("finalize")
    proxy = twostep(config | {"timeouts": {"handshake": "1m", "drain": "100ms"}})
    waiting = greet(proxy, b"a.test")
    hold.wait()
    proxy.signal(signal.SIGTERM)
    assert waiting.wait_closed()[:1] in (ALERT, b"") and proxy.wait() == 0


def test_a_failed_order_is_shown_and_not_repeated_by_handshakes(twostep, authority, ask, config):
    ask.approved = {"a.test"}
    authority.intercept("new_order", problem("rateLimited", "too many", 429, {"Retry-After": DAY}))
    proxy = twostep(config)
    assert not any(authority.served(proxy, "a.test") for _ in range(5))
    assert "too many" in proxy.wait_for_acme_failure("a.test")["error"]
    assert proxy.acme_status("a.test")["on_demand"]
    proxy.restart()
    assert not authority.served(proxy, "a.test") and authority.ordered == ["a.test"]


def test_a_flood_of_unknown_names_makes_few_questions(twostep, authority, ask, config):
    ask.approved = {"a.test"}
    proxy = twostep(config)
    certificate = authority.served(proxy, "a.test")
    start = time.monotonic()
    for connection in [greet(proxy, b"%04d.flood.test" % number) for number in range(600)]:
        assert connection.wait_closed()[:1] in (ALERT, b"")
    assert len(ask.questions) - 1 <= 200 + 100 * (time.monotonic() - start)
    proxy.wait_for_metric(VERDICTS, 601)
    assert authority.served(proxy, "a.test") == certificate and authority.ordered == ["a.test"]
    assert not list(authority.storage.rglob("*flood*"))


def test_waiting_handshakes_are_bounded(twostep, authority, ask, config):
    ask.approved = {"a.test"}
    hold = authority.hold("new_order", answer=lambda _: problem("rejectedIdentifier", "no"))
    proxy = twostep(config)
    connections = [greet(proxy, b"a.test") for _ in range(4096 + 50)]
    hold.wait()
    proxy.wait_for_metric(VERDICTS, 50, result="limited")
    wait_until(lambda: sum(is_readable(each.socket) for each in connections) == 50, "the rest to be refused")
    hold.release()
    assert all(connection.wait_closed()[:1] in (ALERT, b"") for connection in connections)
    ask.approved = {"b.test"}
    assert authority.served(proxy, "b.test")  # The places are free again.


def test_eight_orders_run_at_once_and_the_rest_take_turns(twostep, authority, ask, config):
    ask.approved = {f"{number}.shop.test" for number in range(12)}
    hold = authority.hold("new_order", times=None)
    proxy = twostep(config)
    with ThreadPoolExecutor(12) as pool:
        handshakes = [pool.submit(authority.served, proxy, name) for name in ask.approved]
        authority.wait_for("new_order", 8)
        assert wait_until_steady(lambda: authority.count("new_order")) == 8
        hold.release()
    assert {handshake.result().serial_number for handshake in handshakes} == set(authority.issued)
    assert len(authority.issued) == 12 and authority.accounts == 1


def test_a_stored_certificate_loads_lazily_and_needs_nobody(twostep, authority, ask, config, ca):
    ask.approved = {"a.test"}
    proxy = twostep(config)
    certificate = authority.served(proxy, "a.test")
    proxy.stop()
    stored = authority.stored("certificates/a.test.pem")
    contents = stored.read_bytes()
    authority.plant("a.test", ca.issue("a.test"))  # What it would serve, had it read the folder at start-up.
    authority.go_down()
    proxy.start()
    stored.write_bytes(contents)
    assert authority.served(proxy, "a.test") == certificate and ask.questions == ["a.test"]


@pytest.mark.parametrize("approved", [True, False], ids=["approved", "denied"])
@pytest.mark.parametrize("days_left", [10, -1], ids=["due", "expired"])
def test_a_renewal_asks_again(twostep, authority, ask, config, ca, days_left, approved):
    ask.approved = {"a.test"}
    proxy = twostep(config)
    assert authority.served(proxy, "a.test")
    proxy.stop()
    old = ca.issue("a.test", days=(days_left - 90, days_left))
    authority.plant("a.test", old)
    ask.answer = response(status=200 if approved else 404)

    first = authority.served(proxy.start(), "a.test", ca=None)
    if days_left > 0:
        assert first == old.certificate  # Only an expired one makes the handshake wait.
    proxy.wait_for_metric(VERDICTS, 1, result="approved" if approved else "denied")
    if approved:
        new = authority.wait_until_served(proxy, "a.test", replacing=old.certificate, ca=None)
        assert new.serial_number == authority.issued[1] and (days_left > 0 or first == new)
    else:
        assert authority.served(proxy, "a.test", ca=None) == first and authority.ordered == ["a.test"]
    assert ask.questions == ["a.test"] * 2


def test_the_authority_can_bring_an_on_demand_renewal_forward(twostep, authority, ask, config):
    ask.approved = {"a.test"}
    renewal = authority.hold_renewal()
    proxy = twostep(config)
    old = authority.served(proxy, "a.test")
    renewal.release()
    authority.wait_until_served(proxy, "a.test", replacing=old)
    assert ask.questions == ["a.test"] * 2 and "replaces" in authority.seen("new_order")[1].payload


def test_handshakes_on_two_instances_make_one_order(twostep, authority, ask, config):
    ask.approved = {"a.test"}
    hold = authority.hold("new_order")
    proxies = twostep(config | {"listeners": [{"upstream": "app"}]}), twostep(config)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(authority.served, proxies[0], "a.test")
        hold.wait()
        second = pool.submit(authority.served, proxies[1], "a.test")
        wait_until(lambda: proxies[1].metrics()("twostep_accepts_total") == 1)
        hold.release()
    assert first.result() and first.result() == second.result() and authority.ordered == ["a.test"]
