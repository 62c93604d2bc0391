"""The dashboard and the demo's page, as Chromium and Firefox show them on a desktop and on a phone."""

import contextlib
import json
import re
import socket
from datetime import UTC

import pytest
from cryptography import x509

from harness import (
    Authority,
    browsers,
    client_context,
    free_port,
    payload,
    reply,
    request,
    response,
    run,
    wait_until,
)
from harness.browsers import DESKTOP, PHONE, BrowserError
from harness.connection import TlsConnection
from harness.pebble import DAY, problem
from test_command_line import demo
from test_monitoring import documented_limits

AES, CHACHA = "ECDHE-ECDSA-AES128-GCM-SHA256", "ECDHE-ECDSA-CHACHA20-POLY1305"
AES_256 = "ECDHE-ECDSA-AES256-GCM-SHA384"
ALARMS = "#status .bad, #status .warn, main .bad, main .warn"
LATELY = r"in the last \d+ \w+, the latest (just now|\d+ s ago)"
ENTER = "\ue007"

at_each_width = pytest.mark.parametrize("viewport", [DESKTOP, PHONE], ids=["desktop", "phone"])


@pytest.fixture(scope="module", params=[browsers.chromium, browsers.firefox], ids=["chromium", "firefox"])
def browser(request, tmp_path_factory):
    with request.param(tmp_path_factory.mktemp("browser")) as started:
        started.hasten_timers(5)
        yield started


class Page:
    """What a reader does and sees."""

    def __init__(self, browser):
        self.browser = browser

    def open(self, proxy, viewport=DESKTOP):
        self.open_url(f"http://127.0.0.1:{proxy.metrics_port}/", viewport)

    def open_url(self, url, viewport=DESKTOP):
        self.browser.resize(viewport)
        self.browser.open(url)
        self.browser.wait_for("#status", "●")

    def shows(self, patterns):
        """Waits until each selector's text matches its pattern. It must do so, and fit, at both widths."""
        __tracebackhide__ = True
        for viewport in DESKTOP, PHONE:
            self.browser.resize(viewport)
            for selector, pattern in patterns.items():
                self.browser.wait_for(selector, pattern)
            self.assert_sound()

    def assert_sound(self):
        assert self.browser.errors == []
        assert not re.search(r"NaN|undefined|null|Infinity|\[object", self.browser.text("body"))
        spilling = (
            "[...document.querySelectorAll('html, section')].filter((e) => e.scrollWidth > e.clientWidth)"
        )
        assert self.browser.evaluate(f"{spilling}.map((e) => e.innerText)") == []

    def is_calm(self):
        return self.browser.texts("#status .good") == ["● Serving"] and not self.browser.texts(ALARMS)

    def has_trouble_at_the_top(self):
        first_shown = "[...document.querySelector('main').children].find((e) => e.offsetHeight).id"
        return self.browser.evaluate(first_shown) == "trouble-section" and not self.browser.texts(
            "#status .good"
        )

    def requested(self):
        """The path and query of everything that the page has loaded, or the whole URL if it is elsewhere."""
        entries = "performance.getEntriesByType('resource')"
        return self.browser.evaluate(f"{entries}.map((each) => each.name.replace(location.href, ''))")

    def wait_for_polls(self, count):
        goal = self.requested().count("stats.json") + count
        wait_until(lambda: self.requested().count("stats.json") >= goal, "the page to ask again")


# Depending on `twostep` leaves the page before its server stops.
@pytest.fixture
def page(browser, twostep):
    yield Page(browser)
    browser.open("about:blank")


def fetch_with(proxy, ciphers, user_agent=None):
    with proxy.connect(version="1.2", ciphers=ciphers) as client:
        return client.fetch(headers={"User-Agent": user_agent} if user_agent else {})


def send_old_hello(proxy):
    command = "openssl", "s_client", "-tls1_1", "-cipher", "ALL:@SECLEVEL=0"
    run(*command, "-connect", f"127.0.0.1:{proxy.port}", check=False)


def written(moment):
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def expiry(holder):
    return written(holder.certificate.not_valid_after_utc)


def test_an_idle_server_is_calm_until_it_stops_answering(twostep, page, browser):
    proxy = twostep({"limits": {"memory": "64MiB"}})
    page.open(proxy)
    descriptors = int(proxy.metrics()("twostep_descriptors_budget"))
    page.shows(
        {
            "#clients": "^No client has connected yet",
            "#budgets": f"^Memory 0 B of 64 MiB Descriptors 0 of {descriptors:,}$",
            "#refusals, #failures, #queues": r"^None\. None\. No request is waiting for a server\.$",
        }
    )
    assert page.is_calm() and "ACME" not in browser.text("body")
    assert set(page.requested()) == {"stats.json", "clients.json?limit=11"}

    colours = browser.evaluate(
        "['backgroundColor', 'color'].map((name) => getComputedStyle(document.body)[name])"
    )
    is_dark = browser.evaluate("matchMedia('(prefers-color-scheme: dark)').matches")
    assert [int(re.search(r"\d+", colour)[0]) < 128 for colour in colours] == [is_dark, not is_dark]

    proxy.stop()
    browser.wait_for("#status .bad", "No answer")


def test_mixed_traffic_is_shown_by_share_and_each_share_says_its_period(twostep, backend, page, browser):
    app = backend(reply(lambda seen: response(payload(100_000), int(seen.target[1:] or 200))))
    proxy = twostep(to=app)
    for ciphers, target in (f"{CHACHA}:{AES}", "/"), (f"{AES}:{CHACHA}", "/404"), (f"{AES}:{CHACHA}", "/403"):
        context = client_context(None, "1.2", ciphers=ciphers)
        context.set_ecdh_curve("prime256v1")  # Systems differ in which they list first.
        with proxy.connect(context=context) as client:
            client.fetch(target)
    with proxy.connect(context=context, session=client.tls.session) as resumed:
        resumed.fetch()
    proxy.curl("--http2", "--curves", "X25519", "-o", "/dev/null", proxy.url)
    kernel = proxy.metrics().select("twostep_kernel_info", cipher="chacha20-poly1305")[0].labels["kernel"]

    page.open(proxy)
    recent_shares = r"AES-128-GCM 80% ChaCha20-Poly1305 20% in the last \d+ \w+$"
    timing = r"[\d.]+ \w?s ≤ [\d.]+ \w?s"
    page.shows(
        {
            "#handshakeChart": recent_shares,
            "#byteChart": recent_shares,
            "#tiles": r"Handshakes [\d.]+/s in the last \d+ s .* Got ChaCha20 20% since the start",
            "#period": r"^Since the start, \d+ \w+ ago$",
            "#reasons": "^Client lists AES first 4 · 80% Client lists ChaCha20 first 1 · 20%$",
            "#costs": rf"ChaCha20-Poly1305 {kernel} ~[\d.]+ Serving ChaCha20 took .* same 100 kB.* "
            r"It saved clients an estimated \d+ µs of decryption",
            "#responseTimes": f"AES-128-GCM {timing} ChaCha20-Poly1305 {timing}",
            "#protocols": "TLS 1.2 4 · 80% TLS 1.3 1 · 20% Requests HTTP/1 4 · 80% HTTP/2 1 · 20%$",
            "#keyExchanges": "^P-256 3 · 60% X25519 1 · 20% None: .* 1 · 20%$",
            "#resumption": "TLS 1.2 25% of 4 TLS 1.3 0% of 1$",
            "#replies": "^200 success 3 · 60% 4xx client error 2 · 40% 403 × 1, 404 × 1$",  # noqa: RUF001
        }
    )
    assert sum(map(float, re.findall(r"([\d.]+)%", browser.text("#sizes")))) == pytest.approx(100, abs=1)
    assert page.is_calm()
    browser.click("#bytes-share")
    browser.wait_for("#byteChart", "^100%")


def test_figures_are_rounded_as_people_would(twostep, backend, page, browser):
    proxy = twostep(to=backend(reply(response(payload(999_900)))))
    proxy.fetch()
    page.open(proxy)
    page.shows({".kind": " 1 MB out, 0 B in"})
    expected = {
        "rate(1 / 10.01)": "0.1/s",
        "rate(80 / 10.01)": "8/s",
        "rate(999.6)": "1K/s",
        "bytes(999400)": "999 kB",
        "byteRate(999.7)": "1 kB/s",
        "memory(1023.9 * 1024)": "1 MiB",
        "memory(1011 * 1024)": "1011 KiB",
        "duration(0.9999)": "1 s",
        "roughly(3599)": "1 h",
        "percent(99999, 100000)": ">99.9%",
    }
    assert {call: browser.evaluate(call).replace("\xa0", " ") for call in expected} == expected


def test_a_failed_handshake_is_a_sentence_with_what_to_do(twostep, page):
    proxy = twostep()
    assert proxy.connect_plain().fetch().status == 400
    send_old_hello(proxy)
    page.open(proxy)
    page.shows(
        {
            "#failures": r"(?=.*The client sent plain HTTP to a TLS port\. 1 [^.]*https://)"
            r"(?=.*The client's newest TLS version is below min_version\. 1 [^.]*min_version)",
            "#tiles": "Failed handshakes 100%",
        }
    )


def test_health_probes_raise_no_alarm(twostep, page):
    proxy = twostep()
    for _ in range(20):
        proxy.connect_plain().close()
    page.open(proxy)
    page.shows({"#failures": r"^None\. Harmless.* 20 ", "#tiles": r"Failed handshakes \D since"})
    assert page.is_calm()


def test_a_visit_to_the_demo_raises_no_alarm(tmp_path, page, browser):
    with demo(tmp_path, "--metrics", "127.0.0.1:0") as (guide, _):
        site, dashboard = (re.search(rf"{name} +(\S+)", guide)[1] for name in ("Site", "Dashboard"))
        with pytest.raises(BrowserError, match="CERT"):
            browser.open(site)
        with browser.trusting_anyone():
            browser.open(site)
            page.shows({"section": r"This connection uses \S+ Your client lists \S+ first"})
        page.open_url(dashboard)
        page.shows(
            {
                "#failures": r"^None\. Harmless.* rejected the self-signed certificate",
                "#tiles": "Failed handshakes 0%",
                "#clients": r"(Chrome|Firefox)/\d+",
            }
        )
        assert page.is_calm()


def test_rejecting_a_certificate_from_an_authority_is_a_failure(twostep, page, browser):
    proxy = twostep()
    with pytest.raises(BrowserError, match=r"CERT|ISSUER"):
        browser.open(f"https://127.0.0.1:{proxy.port}/")
    page.open(proxy)
    page.shows({"#failures": "^The client rejected", "#tiles": "Failed handshakes 100%"})


def test_the_reason_is_true_where_the_policy_ranks_a_clients_favourite_lower(tmp_path, page, browser):
    with demo(tmp_path, "--metrics", "127.0.0.1:0") as (guide, _):
        port = int(re.search(r"https://\S+:(\d+)", guide)[1])

        def visit(ciphers):
            context = client_context(None, "1.2", ciphers=ciphers)
            with TlsConnection(socket.create_connection(("127.0.0.1", port)), context) as client:
                return client.fetch(headers={"Accept": "text/html"}).body

        assert b"offers neither in a suite" in visit(AES_256)
        assert b"offers it in no suite" in visit(f"ECDHE-RSA-CHACHA20-POLY1305:{AES}")
        # No browser can be told to offer these, so it is shown the page that another client got.
        (tmp_path / "demo.html").write_bytes(visit(f"{AES_256}:{CHACHA}"))
        browser.open((tmp_path / "demo.html").as_uri())
        page.shows({"section": "uses ChaCha20-Poly1305 .* the policy ranks AES-256 lower than ChaCha20"})

        page.open_url(re.search(r"Dashboard +(\S+)", guide)[1])
        page.shows(
            {
                "#reasons": "^The policy's ranking 3 · 100% .* ranks AES-256 lower",
                ".kind .got": r"ChaCha20-Poly1305 TLS 1.2 [^.]*ranks [^.]*lower",
            }
        )


def test_each_kind_of_client_says_who_it_is_and_what_it_got(twostep, backend, page, browser):
    leanings = [{"leaning": "chacha", "names": ["fleet.example.test"]}]
    proxy = twostep({"tls": {"leanings": leanings}}, to=backend(reply(response(payload(5000)))))
    for _ in range(3):
        with proxy.connect(sni="fleet.example.test") as board:
            board.fetch("/", "POST", headers={"User-Agent": "sensor/2.1 (board 7)"}, body=payload(100))
    # Those characters of a token that mean something in HTML, and some that no token may hold.
    fetch_with(proxy, AES, "a&amp'`/1 <img/src=x/onerror=alert(1)> " + "w" * 40 + "/1")
    with pytest.raises(OSError):
        fetch_with(proxy, "ECDHE-ECDSA-AES128-SHA")
    kinds = json.loads(proxy.admin("/clients.json").body)["clients"]
    fleet = kinds[0]
    (odd,) = (kind for kind in kinds if kind["cipher"] == "aes-128-gcm")
    (refused,) = (kind for kind in kinds if kind["refusals"])
    assert "a&amp'`/1" in odd["user_agent"]

    def as_sentence(fragment):
        return re.escape(f"{fragment[0].upper()}{fragment[1:]}.")

    page.open(proxy)
    page.shows(
        {
            ".kind:first-child": f"^sensor/2.1 {fleet['fingerprint']} ChaCha20-Poly1305 TLS 1.3 "
            f"{as_sentence(fleet['detail'])} 60% 3 handshakes 15 kB out, 300 B in",
            ".kind": re.escape(f"{odd['user_agent']} {odd['fingerprint']} AES-128-GCM TLS 1.2"),
            ".kind:has(.bad)": f"^No User-Agent seen {refused['fingerprint']} Refused "
            f"{as_sentence(refused['detail'])} {as_sentence(refused['remedy'])} 20% 1 handshake ",
            "#clients > p": r"^3 kinds\. Nothing was left out\.$",
            "#reasons": "^A rule in tls.leanings 3 · 75%",
        }
    )
    assert browser.evaluate("document.images.length") == 0


def test_the_two_kinds_of_a_client_that_resumes_are_told_apart(twostep, backend, page):
    proxy = twostep(to=backend(reply(response())))
    with proxy.connect() as first:
        first.fetch()
    for _ in range(2):
        proxy.connect(context=first.tls.context, session=first.tls.session).fetch()
    page.open(proxy)
    page.shows({".kind .got > :first-child": r"^\S+ TLS 1.3, resuming \S+ TLS 1.3$"})


def greet(proxy, protocols):
    """Sends a hello with this list for ALPN, which makes it a kind of its own."""
    with contextlib.suppress(OSError):
        proxy.connect(context=client_context(None, alpn=protocols)).close()


@at_each_width
def test_every_kind_of_client_can_be_reached(twostep, page, browser, viewport):
    proxy = twostep()
    for index in [*range(12)] * 2:
        greet(proxy, ["http/1.1", f"p{index}"])
    greet(proxy, ["imap"])
    greet(proxy, ["http/1.1", *(letter * 250 for letter in "abcde")])  # Too large for the table.

    page.open(proxy, viewport)
    browser.wait_for("#clients > p", r"^These are the 10 heaviest kinds, with 76.9% of 26 handshakes\.$")
    assert len(browser.texts(".kind")) == 10 and "clients.json" not in page.requested()
    browser.click("#only-refused")
    browser.wait_for("#clients", r"^No User-Agent seen \S+ Refused .* 1 of 13 kinds")
    fingerprint = browser.text(".kind .copyable")
    browser.click("#only-refused")

    browser.click("#clients button")
    browser.wait_for(
        "#clients > p", r"^13 kinds\. 3.8% of 26 handshakes belong to kinds that the table left out"
    )
    assert len(browser.texts(".kind")) == 13
    browser.click("#client-search")
    browser.press(fingerprint[:10])
    wait_until(lambda: browser.texts(".kind .copyable") == [fingerprint], "the search")
    page.assert_sound()


def test_a_large_table_is_read_seldom(twostep, page, browser):
    proxy = twostep()
    context = client_context(None)
    for index in range(300):
        context.set_alpn_protocols(["imap", f"{index:0250}", "x" * 250])
        with pytest.raises(OSError):
            proxy.connect(context=context)
    page.open(proxy)
    browser.click("#clients button")
    browser.wait_for("#clients > p", "^300 kinds")
    page.wait_for_polls(2)
    assert page.requested().count("clients.json") == 1


def test_bad_certificates_are_trouble_and_their_dates_can_be_read(twostep, ca, tmp_path, page, browser):
    issuer = Authority(tmp_path, "lapsed issuer", parent=ca, days=(-9, -2))
    early, soon = ca.issue("early.test", days=(3, 90)), ca.issue("soon.test", days=(-1, 10))
    identities = ca.default, issuer.issue("chain.test"), early, soon
    page.open(twostep({"tls": {"certificates": [each.config for each in identities]}}))
    begins = written(early.certificate.not_valid_before_utc)
    page.shows(
        {
            "#status .bad": "3 problems",
            "#trouble .bad": "^The certificate for chain.test has expired "
            "The certificate for early.test is not valid yet$",
            "#trouble .warn": "^The certificate for soon.test expires in 9 days$",
            "#trouble": f"{expiry(issuer)}.* {begins}.* {expiry(soon)}. See {soon.cert}$",
            "#certificates": f"^chain.test .* has expired {expiry(issuer)} early.test .* {begins} "
            f"soon.test .* {expiry(soon)} localhost .* expires in 89 days {expiry(ca.default)}$",
        }
    )
    assert page.has_trouble_at_the_top()


def test_a_certificate_of_a_directory_goes_by_its_name(twostep, ca, tmp_path, page):
    for name, days in ("shop.test", 3), ("blog.test", 60):
        identity = ca.issue(name, days=(-1, days))
        (tmp_path / f"{name}.pem").write_bytes(identity.cert.read_bytes() + identity.key.read_bytes())
    proxy = twostep({"tls": {"certificate_directory": tmp_path}})
    for name in "blog.test", "shop.test":
        proxy.connect(sni=name)
    page.open(proxy)
    page.shows(
        {"#trouble": "^The certificate for shop.test expires in 2 days", "#certificates": "^shop.test "}
    )


def test_a_missing_staple_and_an_old_revocation_list_are_trouble(twostep, ca, tmp_path, page):
    responder = x509.UniformResourceIdentifier(f"http://127.0.0.1:{free_port()}")
    access = x509.AuthorityInformationAccess([x509.AccessDescription(x509.OID_OCSP, responder)])
    identity = Authority(tmp_path, "issuer", parent=ca).issue("a.test", extensions=[access])
    (tmp_path / "old.crl").write_bytes(ca.revoke(days=(-9, -2)))
    client_auth = {"ca": ca.cert, "crl": tmp_path / "old.crl"}
    page.open(twostep({"tls": {"certificates": [identity.config], "client_auth": client_auth}}))
    page.shows({"#trouble .warn": "a.test has no OCSP staple The revocation list of .*test CA has expired$"})


def test_stopped_backends_are_trouble(twostep, backend, page):
    apps = [backend(reply(response())) for _ in range(2)]
    proxy = twostep(to=apps)
    assert proxy.fetch().status == 200
    page.open(proxy)
    assert page.is_calm()
    for app in apps:
        app.stop()
    assert all(proxy.fetch().status >= 500 for _ in range(3))
    page.shows(
        {
            "#status .bad": "2 problems",
            "#trouble": "^Upstream app has no working server Its 2 servers are all down.* "
            f"75% of recent replies were 5xx 3 of 4 {LATELY}",
            "#replies": "server error 3 · 75%",
        }
    )
    assert page.has_trouble_at_the_top()


def test_a_server_is_not_checked_until_it_has_answered(twostep, backend, page, browser):
    app = backend(reply(response()))
    proxy = twostep(to=app)
    page.open(proxy)
    page.shows({"#backends": f"app {app.address} not checked 0$"})
    assert browser.texts("#backends .good") == []
    proxy.fetch()
    page.shows({"#backends .good": "^up$"})


@at_each_width
def test_every_server_can_be_seen_and_those_that_are_down_come_first(
    twostep, backend, page, browser, viewport
):
    def config(down):
        servers = [app, *(f"127.0.0.1:{free_port()}" for _ in range(down))]
        return {"upstreams": {"app": {"servers": servers, "health": {"type": "tcp", "interval": "100ms"}}}}

    app = backend(reply(response()))
    proxy = twostep(config(down=8))
    proxy.wait_for_metric("twostep_backend_up", 1)
    page.open(proxy, viewport)
    browser.wait_for("#backends", rf"^Server State In flight( app \S+ down 0){{8}} app {app.address} up 0$")
    browser.wait_for("#trouble", "^Upstream app has 8 of 9 servers down$")

    proxy.reload(config(down=12))
    browser.wait_for("#backends", r"flight( app \S+ down 0){10} Show all 13$")
    browser.evaluate("document.querySelector('#backends button').focus()")
    browser.press(ENTER)
    browser.wait_for("#backends", rf"flight( app \S+ down 0){{12}} app {app.address} up 0 Show fewer$")
    assert browser.evaluate("document.activeElement.innerText") == "Show fewer"
    page.assert_sound()


@at_each_width
def test_a_selection_outlasts_changes_around_it(twostep, backend, page, browser, viewport):
    apps = {app.address: app for app in (backend(reply(response())) for _ in range(3))}
    health = {"type": "tcp", "interval": "100ms"}
    proxy = twostep({"upstreams": {"app": {"servers": list(apps), "health": health}}})
    proxy.fetch()
    page.open(proxy, viewport)
    browser.wait_for("#backends", r"( app \S+ up 0){3}")

    def selection():
        return browser.evaluate("getSelection().toString()").strip()

    browser.click(".kind .copyable")
    assert selection() == browser.text(".kind .copyable")
    browser.click("#backends tr:last-child .copyable")
    address = selection()
    apps[address].stop()
    browser.wait_for("#backends", f"In flight app {address} down")
    assert selection() == address


def test_an_upstream_that_fills_up_and_is_replaced(twostep, backend, page, browser):
    app = backend()
    config = {"upstreams": {"app": {"max_connections": 1, "queue": {"size": 1, "timeout": "5m"}}}}
    proxy = twostep(config, to=app)
    with proxy.connect() as served, proxy.connect() as waiting:
        served.send(request())
        server = app.accept()
        server.read_request()
        waiting.send(request())
        proxy.wait_for_metric("twostep_backend_queue_length", 1)
        assert proxy.fetch().status == 503
        page.open(proxy)
        page.shows(
            {
                "#trouble": f"The limit queue was hit An upstream's queue was full.* 1 refusal {LATELY}",
                "#refusals": r"^An upstream's queue was full\..* 1 queue$",
                "#queues": "^Upstream Waiting app 1$",
                "#budgets": r"^Memory [1-9].* Descriptors [1-9]",
            }
        )
        assert page.has_trouble_at_the_top()

        waiting.reset()
        proxy.wait_for_metric("twostep_backend_queue_length", 0)
        successor = backend()
        proxy.reload(config, to=successor)
        browser.wait_for("#backends", f"app {app.address} removed 1 app {successor.address} not checked 0$")
        server.send(response())
        assert served.read_response().status == 200
    wait_until(lambda: app.address not in browser.text("#backends"), "the removed server to go")


def test_trouble_is_forgotten_after_five_minutes(twostep, backend, page, browser):
    routes = [{"upstream": "app", "max_body": 1}]
    proxy = twostep({"listeners": [{"routes": routes}]}, to=backend(reply(response(b"", 503))))
    assert [proxy.fetch().status, proxy.fetch("/", "POST", body=b"long").status] == [503, 413]
    page.open(proxy)
    page.shows({"#trouble .bad": "5xx", "#trouble .warn": "^The limit max_body was hit$"})
    wait_until(lambda: browser.evaluate("latest.history.at(-1).refusals.max_body"), "the history to have it")
    later = "new Stats({ ...latest, time: latest.time + 300 })"
    assert browser.evaluate(f"findProblems({later})") == []


def test_every_limit_is_explained_and_is_of_the_manuals_kind(twostep, page, browser):
    page.open(twostep())
    limits = documented_limits()
    of_clients = {name for name, kind in limits.items() if kind == "One client"}
    assert set(browser.evaluate("Object.keys(CLIENT_LIMITS)")) == of_clients
    assert set(browser.evaluate("Object.keys(CAPACITY_LIMITS)")) == limits.keys() - of_clients


def test_a_failed_reload_is_trouble_until_one_works(twostep, page):
    proxy = twostep()
    proxy.reload({"workers": "many"}, succeeds=False)
    page.open(proxy)
    page.shows({"#status .warn": "1 problem", "#trouble": "^The last reload failed"})
    assert page.has_trouble_at_the_top()
    proxy.reload({})
    wait_until(page.is_calm, "the trouble to go")


def test_a_panel_that_fails_hides_no_other(twostep, page, browser):
    proxy = twostep()
    page.open(proxy)
    browser.evaluate("void (PANELS.build = (stats) => stats.renamed.member)")
    browser.wait_for("#build", "could not be drawn")
    proxy.reload({"workers": "many"}, succeeds=False)
    browser.wait_for("#trouble", "^The last reload failed")


def test_a_name_goes_from_waiting_through_failure_to_its_certificate(twostep, pebble, page, browser):
    authority = pebble(profiles={"default": 6 * DAY})
    hold = authority.hold("new_order")
    page.open(twostep(authority.config("a.test")))
    page.shows({"#trouble": r"^a.test has no certificate yet It is being ordered\.$"})
    assert page.has_trouble_at_the_top()

    words = "<img src=x onerror=alert(1)> &amp; " + "w" * 150
    authority.intercept("new_order", problem("rateLimited", words, 429, {"Retry-After": "7200"}))
    hold.drop()
    page.shows(
        {"#trouble": rf"Attempt \d failed: .*{re.escape(words)}.* Likely cause: .+ next try is in 2 h"}
    )
    assert browser.evaluate("document.images.length") == 0

    authority.restore("new_order")
    next(authority.storage.glob("*/orders/a.test.json")).unlink()
    date = r"[\d-]+ [\d:]+ UTC"
    page.shows(
        {
            "#managed": rf"^Name Expires Renews a.test in 5 days {date} in \d days {date}$",
            "#certificates": r"^None that you must renew\.$",
        }
    )
    wait_until(page.is_calm, "the trouble to go")


def test_unserved_names_come_before_failed_renewals_and_those_on_demand(twostep, page, browser):
    def entry(name, expires, on_demand=False, failed=True):
        failure = {"count": 2, "error": "No.", "cause": "", "retry": 1060} if failed else None
        return {"name": name, "on_demand": on_demand, "expires": expires, "renews": 900, "failure": failure}

    names = [entry("guest", None, on_demand=True), entry("well", 9000, failed=False)]
    names += [entry("late", 1000 + 3 * DAY), entry("gone", 999)]
    page.open(twostep())
    stats = json.dumps({"time": 1000, "acme": names})
    assert browser.evaluate(f"acmeProblems({stats}).map((each) => each.title)") == [
        "gone has expired",
        "late is not renewed, and expires in 3 days",
        "guest (on demand) is not renewed",
    ]
