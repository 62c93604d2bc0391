"""`tls.leanings`: an operator says what a hello cannot."""

import pytest

from harness import client_context, echo_http, named, proxy_header, run, run_twostep
from harness.hellos import AES_128, AES_256, CHACHA, SUITE_NAMES, ja4, make_hello, suite_for
from test_access_log import wait_for_lines
from test_clients import AES_FIRST, CHACHA_FIRST, answers, only_kind
from test_ech import HIDDEN, go
from test_ech_key import PUBLIC, new_key
from test_proxy_protocol import BALANCED
from test_real_clients import needs_aes

pytestmark = needs_aes

NETWORK, INSIDE, OUTSIDE = "127.8.0.0/16", "127.8.3.4", "127.9.3.4"
FLEET = "fleet.example.test"
BY_NETWORK = {"leaning": "chacha", "networks": [NETWORK]}


def ruled(*leanings, **tls):
    return {"tls": {"leanings": list(leanings)} | tls}


def choice(app):
    """What the backend was told with the latest request."""
    return tuple(app.requests[-1][f"X-TLS-{field}"] for field in ("Cipher", "Leaning", "Reason"))


@pytest.mark.parametrize("condition", ["networks", "names", "fingerprints"])
def test_a_rule_decides_and_says_so_everywhere(twostep, backend, tmp_path, protocol, condition):
    app = backend(echo_http)
    log = {"log": {"access": tmp_path / "access", "access_fields": ["reason"]}}
    proxy = twostep(log, to=app)

    def fetch(sni, source):
        assert proxy.client(protocol, sni=sni, source=source).fetch().status == 200
        return choice(app)

    assert fetch(FLEET, INSIDE) == (AES_128, "aes", "client_prefers_aes")
    value = {"networks": NETWORK, "names": FLEET, "fingerprints": only_kind(proxy)["fingerprint"]}[condition]
    proxy.reload(log | ruled({"leaning": "chacha", condition: [value]}))
    assert fetch(FLEET, INSIDE) == (CHACHA, "chacha", "operator_rule")
    assert fetch(None, OUTSIDE) == (AES_128, "aes", "client_prefers_aes")

    labels = {"cipher": "chacha20-poly1305", "leaning": "chacha", "reason": "operator_rule"}
    assert proxy.metrics()("twostep_cipher_choices_total", **labels) == 1
    assert "operator_rule" in wait_for_lines(tmp_path / "access", 3)[1]
    (kind,) = (kind for kind in proxy.clients(3)["clients"] if kind["reason"] == "operator_rule")
    assert labels.items() <= kind.items() and "tls.leanings" in kind["detail"]


@pytest.mark.parametrize("version, suite", [("1.2", "cca9"), ("1.3", "1303")])
def test_curl_on_the_fleets_network_gets_chacha(twostep, backend, version, suite):
    app = backend(echo_http)
    proxy = twostep(ruled(BY_NETWORK), to=app)
    url = f"https://127.0.0.1:{proxy.port}/"
    proxy.curl("--tls-max", version, "--interface", INSIDE, url)
    assert choice(app) == (SUITE_NAMES[suite], "chacha", "operator_rule")
    proxy.curl("--tls-max", version, "--interface", OUTSIDE, url)
    assert choice(app)[1:] == ("aes", "client_prefers_aes")


def test_the_first_entry_whose_conditions_all_hold_counts(twostep):
    marked = {"protocols": "h2"}
    proxy = twostep(
        ruled(
            {"leaning": "aes", "networks": [NETWORK], "names": ["laptop.example.test", "*.desks.test"]},
            {"leaning": "chacha", "networks": ["10.0.0.0/8", NETWORK]},
            {"leaning": "aes", "names": [FLEET], "fingerprints": [ja4(make_hello(**marked))]},
        )
    )

    def leaning(source, sni, **offer):
        """The family that both orders get, or None if each gets its own."""
        hellos = [make_hello(suites, sni=sni, **offer) for suites in (AES_FIRST, CHACHA_FIRST)]
        got = " ".join(suite_for(proxy, hello, source=source) for hello in hellos)
        return {"1301 1301": "aes", "1303 1303": "chacha", "1301 1303": None}[got]

    for name in "laptop.example.test", "LAPTOP.Example.Test", "one.desks.test":
        assert (leaning(INSIDE, name), leaning(OUTSIDE, name)) == ("aes", None), name
    for name in "desks.test", "one.two.desks.test", "xlaptop.example.test", None:
        assert leaning(INSIDE, name) == "chacha", name
    assert leaning(INSIDE, FLEET, **marked) == "chacha"
    assert leaning(OUTSIDE, FLEET, **marked) == "aes"
    assert (leaning(OUTSIDE, FLEET), leaning(OUTSIDE, "localhost", **marked)) == (None, None)


@pytest.mark.parametrize(
    "policy, suites, expected",
    [
        (f"{AES_128}:{CHACHA}", CHACHA_FIRST, "1301"),
        (f"[{AES_128}|{AES_256}]", CHACHA_FIRST, "1301"),
        (f"{AES_256}:[{AES_128}|{CHACHA}]", "1303 1301 1302", "1302"),
        (f"[{AES_128}|{CHACHA}]", "1301", "1301"),
        (AES_128, "1303", None),
    ],
    ids=["ranked lower", "left out", "a later group", "not offered", "refused"],
)
def test_a_rule_acts_only_inside_the_policys_groups(twostep, policy, suites, expected):
    proxy = twostep(ruled(BY_NETWORK, ciphers_tls13=policy))
    assert suite_for(proxy, make_hello(suites), source=INSIDE) == expected
    assert only_kind(proxy)["reason"] != "operator_rule"


def test_a_rule_acts_inside_the_groups_of_a_host(twostep):
    hosts = [{"names": [FLEET], "ciphers_tls13": f"[{AES_256}|{CHACHA}]"}]
    proxy = twostep(ruled(BY_NETWORK, ciphers_tls13=AES_128, hosts=hosts))
    cases = [(FLEET, INSIDE), (FLEET, OUTSIDE), ("localhost", INSIDE)]
    got = [suite_for(proxy, make_hello("1301 1302 1303", sni=sni), source=source) for sni, source in cases]
    assert got == ["1303", "1302", "1301"]


def test_the_address_is_that_of_a_proxy_header_and_never_a_forwarded_one(twostep, backend):
    app = backend(echo_http)
    rule = {"leaning": "chacha", "networks": ["192.0.2.0/24", "2001:db8::/32", "127.0.0.1"]}
    proxy = twostep(BALANCED | ruled(rule), to=app)
    for address, suite in ("192.0.2.1", CHACHA), ("2001:db8::1", CHACHA), ("198.51.100.1", AES_128):
        proxy.connect(preface=proxy_header(address)).fetch(headers={"X-Forwarded-For": "192.0.2.1"})
        assert choice(app)[0] == suite, address


@pytest.mark.parametrize("transport", ["tcp", pytest.param("quic", marks=pytest.mark.http3)])
def test_under_ech_the_inner_name_counts_and_go_resumes(twostep, backend, ca, tmp_path, transport):
    published = new_key(tmp_path / "ech.key")
    tls = {"ech": {"key_file": tmp_path / "ech.key"}, "certificates": [ca.issue(PUBLIC, HIDDEN).config]}
    drain = {"timeouts": {"drain": "100ms"}}  # Go may exit before it has said farewell over QUIC.
    proxy = twostep(drain | ruled({"leaning": "chacha", "names": [PUBLIC]}, **tls), to=backend(named("app")))
    assert [report["suite"] for report in go(proxy, published, transport)] == [AES_128]

    rule = {"leaning": "chacha", "names": [HIDDEN], "fingerprints": [only_kind(proxy)["fingerprint"]]}
    proxy.reload(drain | ruled(rule, **tls))
    reports = go(proxy, published, transport, "-resume")
    assert [(report["suite"], report["resumed"]) for report in reports] == [(CHACHA, False), (CHACHA, True)]


# Each client makes a full handshake and then offers its ticket.


def openssl_resumes(proxy, version):
    context, session = client_context(proxy.ca.cert, version), None
    for _ in range(2):
        with proxy.connect(context=context, session=session) as client:
            client.fetch()
            session = client.tls.session


def gnutls_resumes(proxy, version):
    options = ["--resume", "--waitresumption", f"--priority=NORMAL:-VERS-ALL:+VERS-TLS{version}"]
    run("gnutls-cli", *options, "--x509cafile", proxy.ca.cert, "-p", proxy.port, "localhost")


def aioquic_resumes(proxy, _):
    proxy.connect_quic(ticket=proxy.connect_quic().ticket())


@pytest.mark.parametrize(
    "client, version",
    [
        *((client, version) for client in (openssl_resumes, gnutls_resumes) for version in ("1.2", "1.3")),
        pytest.param(aioquic_resumes, "1.3", marks=pytest.mark.http3),
    ],
)
def test_a_session_resumes_under_a_rule_for_either_of_its_fingerprints(twostep, backend, client, version):
    proxy = twostep(to=backend(echo_http))
    client(proxy, version)
    fingerprints = {kind["fingerprint"] for kind in proxy.clients(2)["clients"]}
    assert len(fingerprints) == 2 or version == "1.2"
    for count, fingerprint in enumerate(fingerprints, 1):
        proxy.reload(ruled({"leaning": "chacha", "fingerprints": [fingerprint]}))
        client(proxy, version)
        for resumed in "false", "true":
            proxy.wait_for_metric(
                "twostep_handshakes_total", count, cipher="chacha20-poly1305", resumed=resumed
            )


def test_a_fingerprint_overlooks_only_the_extensions_of_resumption(twostep):
    proxy = twostep(ruled({"leaning": "chacha", "fingerprints": [ja4(make_hello(more={21: bytes(9)}))]}))
    for more in {}, {21: b""}, {35: b""}, {21: bytes(99), 35: b""}:
        assert suite_for(proxy, make_hello(more=more)) == "1303", more
    for offer in {"more": {23: b""}}, {"protocols": "h2"}, {"suites": "1301 1302 1303"}, {"sni": None}:
        assert suite_for(proxy, make_hello(**offer)) == "1301", offer


@pytest.mark.parametrize("version", ["1.2", "1.3"])
def test_a_client_that_moves_into_a_rules_network_makes_one_full_handshake(twostep, backend, ca, version):
    proxy = twostep(ruled(BY_NETWORK), to=backend(echo_http))
    context, session, seen = client_context(ca.cert, version), None, []
    for source in OUTSIDE, INSIDE, INSIDE, OUTSIDE:
        with proxy.connect(context=context, session=session, source=source) as client:
            assert client.fetch().status == 200
            session = client.tls.session
            seen.append(("CHACHA" in client.tls.cipher()[0], client.tls.session_reused))
    assert seen == [(False, False), (True, False), (True, True), (False, False)]


def test_explain_follows_the_rules_and_takes_an_address(twostep):
    proxy = twostep(ruled({"leaning": "chacha", "names": [FLEET]}, BY_NETWORK), start=False)

    def verdict(sni, *arguments):
        (answer,) = answers(proxy, *arguments, "-", input=make_hello(sni=sni).hex())
        assert ("tls.leanings" in answer["detail"]) == (answer["reason"] == "operator_rule")
        return answer["suite"], answer["leaning"], answer["reason"]

    steered, left = (CHACHA, "chacha", "operator_rule"), (AES_128, "aes", "client_prefers_aes")
    assert verdict(FLEET) == verdict("localhost", "--address", INSIDE) == steered
    assert verdict("localhost") == verdict("localhost", "--address", OUTSIDE) == left
    command = ["explain", "-c", proxy.config_path, "--address", "the.fleet", "-"]
    result = run_twostep(*command, input=make_hello().hex())
    assert result.returncode == 2 and "the.fleet" in result.stderr


def test_explain_knows_which_rule_a_kind_in_the_table_met(twostep):
    proxy = twostep(ruled(BY_NETWORK))
    for source in INSIDE, INSIDE, OUTSIDE:
        suite_for(proxy, make_hello(), source=source)
    proxy.clients(3)
    reasons = [answer["reason"] for answer in answers(proxy, ja4(make_hello()))]
    assert reasons == ["operator_rule", "client_prefers_aes"]


@pytest.mark.parametrize(
    "rule, complaint",
    [
        ({"leaning": "chacha"}, "no condition"),
        ({"networks": [NETWORK]}, "leaning"),
        ({"leaning": "none", "networks": [NETWORK]}, "aes or chacha"),
        ({"leaning": "aes", "networks": []}, "at least one"),
        ({"leaning": "aes", "networks": ["10.0.0.0/33"]}, "10.0.0.0/33"),
        ({"leaning": "aes", "names": ["a.*.test"]}, "a.*.test"),
        ({"leaning": "aes", "fingerprints": ["e7d705a3286e19ea42f587b344ee6865"]}, "JA4"),
    ],
)
def test_a_rule_that_cannot_work_is_an_error(twostep, rule, complaint):
    result = run_twostep("check", "-c", twostep(ruled(rule), start=False).config_path)
    assert result.returncode != 0 and complaint in result.stderr
