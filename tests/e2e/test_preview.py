"""`twostep preview` says what another configuration would do to the clients that a server has seen."""

import json
from collections import Counter
from dataclasses import dataclass

import pytest

from harness import Twostep, echo_http, free_port, response, run_twostep
from harness.hellos import (
    AES_128,
    AES_256,
    CHACHA,
    SUITE_NAMES,
    captured_hellos,
    ja4,
    make_hello,
    random_hellos,
    suite_for,
)
from test_certificates import save
from test_clients import AES_FIRST, CHACHA_FIRST, RSA_ONLY
from test_leanings import BY_NETWORK, FLEET, INSIDE, OUTSIDE
from test_real_clients import needs_aes

pytestmark = needs_aes

VERDICTS = ["refused", "changed", "admitted", "unchanged", "still_refused", "unknown"]
TLS_12 = {"suites": "c02b cca9", "versions": ""}
TLS_13_ONLY = {"tls": {"min_version": "1.3"}}


def url(proxy):
    return f"http://127.0.0.1:{proxy.metrics_port}"


def preview(candidate, *arguments, **options):
    return run_twostep("preview", "-c", candidate.config_path, *arguments, **options)


def report(candidate, *arguments, **options):
    """The JSON, which must add up and agree with the exit status."""
    result = preview(candidate, "--json", *arguments, **options)
    assert result.returncode in (0, 1), result.stderr
    found = json.loads(result.stdout)
    listed = Counter(unknown=found["left_out"])
    for kind in found["clients"]:
        listed[kind["verdict"]] += kind["handshakes"]
    assert listed == counts(found) and listed.total() == found["handshakes"]
    assert result.returncode == (found["refused"] > 0)
    return found


def counts(found):
    return Counter({verdict: found[verdict] for verdict in VERDICTS if found[verdict]})


def replay(proxy, hellos, **options):
    """The suite that each hello gets on the wire, or None. Returns once the table has them all."""
    known = proxy.clients()["handshakes"]
    suites = [suite_for(proxy, hello, **options) for hello in hellos]
    proxy.clients(known + len(hellos))
    return [suite and SUITE_NAMES[suite] for suite in suites]


@pytest.fixture
def foresee(twostep):
    """`foresee(proxy, config)` gives the handshakes of each verdict."""
    return lambda proxy, config: counts(report(twostep(config, start=False), url(proxy)))


@dataclass
class Baseline:
    """A server with the default policy that has seen `hellos`, and the `suites` that it gave them."""

    proxy: Twostep
    hellos: list
    fingerprints: list
    suites: list


@pytest.fixture(scope="module", params=["captured", "random"])
def baseline(request, ca, tmp_path_factory):
    hellos = captured_hellos() if request.param == "captured" else random_hellos(150, seed=1)
    proxy = Twostep(tmp_path_factory.mktemp("baseline"), ca).start()
    try:
        yield Baseline(proxy, hellos, list(map(ja4, hellos)), replay(proxy, hellos))
    finally:
        proxy.stop()


@pytest.fixture(scope="module")
def keys(ca):
    return {kind: ca.issue(key_type=kind).config for kind in ("ecdsa", "rsa", "p384")}


POLICIES = {
    "TLS 1.3 only": {"min_version": "1.3"},
    "AES-256 first": {"ciphers": "ECDHE+AES256+AESGCM:ECDHE+AESGCM", "ciphers_tls13": f"{AES_256}:{AES_128}"},
    "ChaCha only": {"ciphers": "ECDHE+CHACHA20", "ciphers_tls13": CHACHA},
    "an RSA key": {"certificates": ["rsa"]},
    "a P-384 key": {"certificates": ["p384"]},
    "old suites": {
        "certificates": ["ecdsa", "rsa"],
        "ciphers": "[ECDHE+AESGCM|ECDHE+CHACHA20]:ECDHE+CBC:kRSA",
    },
    "X25519 only": {"key_exchanges": ["X25519"]},
    "HTTP/2 only": {"alpn": ["h2"]},
    "a rule": {"leanings": [{"leaning": "chacha"}]},
}


def configuration(policy, keys, fingerprints):
    """Fills in what POLICIES cannot hold. A rule is for every other fingerprint."""
    tls = dict(POLICIES[policy])
    tls["certificates"] = [keys[kind] for kind in tls.get("certificates", ["ecdsa"])]
    if "leanings" in tls:
        tls["leanings"] = [rule | {"fingerprints": fingerprints[::2]} for rule in tls["leanings"]]
    return {"listeners": [{"upstream": "app", "alpn": tls.pop("alpn", None)}], "tls": tls}


def verdict_for(was, suite):
    if was is None:
        return "admitted" if suite else "still_refused"
    return {None: "refused", was: "unchanged"}.get(suite, "changed")


def assert_foreseen(found, fingerprints, before, after):
    happened = Counter(
        (fingerprint, was, suite, verdict_for(was, suite))
        for fingerprint, was, suite in zip(fingerprints, before, after, strict=True)
    )
    foreseen = Counter()
    for kind in found["clients"]:
        foreseen[kind["fingerprint"], kind["was"], kind["suite"], kind["verdict"]] += kind["handshakes"]
    assert (foreseen - happened, happened - foreseen, found["left_out"]) == ({}, {}, 0)


@pytest.mark.parametrize("policy", POLICIES)
def test_it_agrees_exactly_with_a_server_that_has_the_policy(twostep, baseline, keys, policy):
    other = twostep(configuration(policy, keys, baseline.fingerprints))
    forward = report(other, url(baseline.proxy))
    suites = replay(other, baseline.hellos)
    assert suites != baseline.suites
    assert_foreseen(forward, baseline.fingerprints, baseline.suites, suites)
    assert_foreseen(report(baseline.proxy, url(other)), baseline.fingerprints, suites, baseline.suites)


@pytest.fixture
def seen(twostep):
    """A server that has had a hundred hellos, two of which need TLS 1.2."""
    proxy = twostep()
    replay(proxy, [make_hello("1301")] * 98 + [make_hello(**TLS_12)] * 2)
    return proxy


def test_each_verdict_is_reported_with_its_suites_and_its_cause(twostep, backend):
    proxy = twostep({"listeners": [{"name": "web", "upstream": "app"}]}, to=backend(echo_http))
    proxy.connect(version="1.2").fetch(headers={"User-Agent": "till/3.1"})
    hellos = [make_hello(CHACHA_FIRST)] * 2 + [make_hello("1301")] * 3 + [make_hello(groups="0019")] * 4
    replay(proxy, hellos + [make_hello(**RSA_ONLY)] * 10)
    tls = {"min_version": "1.3", "ciphers_tls13": AES_128, "key_exchanges": ["X25519", "P-521"]}
    candidate = twostep({"tls": tls}, start=False)

    found = report(candidate, url(proxy))
    kinds = {kind["verdict"]: kind for kind in found["clients"]}
    assert {verdict: (kind["handshakes"], kind["was"], kind["suite"]) for verdict, kind in kinds.items()} == {
        "refused": (1, SUITE_NAMES["c02b"], None),
        "changed": (2, CHACHA, AES_128),
        "unchanged": (3, AES_128, AES_128),
        "admitted": (4, None, AES_128),
        "still_refused": (10, None, None),
    }
    refused = kinds["refused"]
    assert (refused["listener"], refused["user_agent"], refused["failure"]) == (
        "web",
        "till/3.1",
        "old_version",
    )
    assert "min_version" in refused["remedy"] and refused["detail"]
    assert (kinds["changed"]["failure"], kinds["changed"]["remedy"]) == (None, None)

    text = preview(candidate, url(proxy))
    facts = [
        "5%",
        refused["fingerprint"],
        "till/3.1",
        refused["remedy"],
        "10%",
        kinds["changed"]["fingerprint"],
    ]
    assert (
        text.returncode == 1 and [fact for fact in facts if fact not in text.stdout.replace(".0%", "%")] == []
    )


def test_a_running_servers_own_file_changes_nothing(seen):
    before = seen.clients()
    assert counts(report(seen, url(seen))) == {"unchanged": 100}
    assert seen.clients() == before


def test_an_empty_table_passes(twostep, foresee):
    proxy = twostep()
    assert foresee(proxy, TLS_13_ONLY) == {}
    result = preview(proxy, url(proxy), check=True)
    assert result.stdout and "nan" not in result.stdout


def test_max_refused_is_a_percentage_of_the_handshakes(twostep, seen):
    candidate = twostep(TLS_13_ONLY, start=False)
    statuses = {"0": 1, "1.99": 1, "2": 0, "100": 0, "-1": 2, "101": 2, "nan": 2, "few": 2}
    got = {limit: preview(candidate, f"--max-refused={limit}", url(seen)).returncode for limit in statuses}
    assert got == statuses


def test_sources_add_up(twostep, seen, tmp_path):
    edge = twostep()
    replay(edge, [make_hello(**TLS_12)] * 5)
    saved = tmp_path / "edge.json"
    saved.write_bytes(edge.admin("/clients.json").body)
    candidate = twostep(TLS_13_ONLY, start=False)
    for source in url(edge), f"{url(edge)}/", f"{url(edge)}/clients.json", saved, "-":
        found = report(candidate, url(seen), source, input=saved.read_text())
        assert counts(found) == {"unchanged": 98, "refused": 7}, source


def test_what_the_table_left_out_is_unknown_and_never_fails_the_command(twostep, seen):
    top = seen.admin("/clients.json?limit=1").body.decode()
    found = report(twostep(TLS_13_ONLY, start=False), "-", input=top)
    assert (counts(found), found["left_out"]) == ({"unchanged": 98, "unknown": 2}, 2)


def test_a_kind_is_tried_on_the_listener_of_its_name_or_the_one_given(twostep):
    def listeners(*names):
        tls = {"strict": {"min_version": "1.3"}}
        return {"listeners": [{"name": name, "upstream": "app", "tls": tls.get(name)} for name in names]}

    proxy = twostep({"listeners": [{"name": name, "upstream": "app"} for name in ("web", "strict")]})
    replay(proxy, [make_hello(**TLS_12)])
    replay(proxy, [make_hello(**TLS_12)] * 2, port=proxy.ports["strict"])

    def outcome(names, *arguments):
        return counts(report(twostep(listeners(*names), start=False), *arguments, url(proxy)))

    assert outcome(["strict", "web"]) == {"unchanged": 1, "refused": 2}
    assert outcome(["strict"], "--listener", "strict") == {"refused": 3}
    gone = preview(twostep(listeners("web"), start=False), url(proxy))
    assert gone.returncode == 2 and "strict" in gone.stderr
    assert outcome(["strict", "new"], "--listener", "new") == {"unchanged": 1, "refused": 2}
    for arguments in [], ["--listener", "absent"]:
        result = preview(twostep(listeners("strict", "new"), start=False), *arguments, url(proxy))
        assert result.returncode == 2 and "new" in result.stderr


def test_what_depends_on_a_name_or_an_address_is_unknown(twostep, foresee, ca):
    proxy = twostep()
    replay(proxy, [make_hello(AES_FIRST)] + [make_hello(CHACHA_FIRST)] * 2 + [make_hello(**TLS_12)] * 4)

    for rule in BY_NETWORK, {"leaning": "chacha", "names": [FLEET]}:
        assert foresee(proxy, {"tls": {"leanings": [rule]}}) == {"unknown": 5, "unchanged": 2}
    hosts = [{"names": [FLEET], "min_version": "1.3"}]
    assert foresee(proxy, {"tls": {"hosts": hosts}}) == {"unknown": 4, "unchanged": 3}
    certificates = [ca.default.config, ca.issue("p384.test", key_type="p384").config]
    assert foresee(proxy, {"tls": {"certificates": certificates}}) == {"unknown": 7}


def test_a_hello_without_a_name_can_meet_no_rule_for_names(twostep, foresee):
    proxy = twostep()
    replay(proxy, [make_hello(sni=None)])
    hosts = [{"names": [FLEET], "ciphers_tls13": AES_256}]
    tls = {"hosts": hosts, "leanings": [{"leaning": "chacha", "names": [FLEET]}]}
    assert foresee(proxy, {"tls": tls}) == {"unchanged": 1}


def test_conditions_that_the_server_already_has_leave_no_doubt(twostep, foresee):
    def config(min_version, leaning, name=FLEET):
        hosts = [{"names": [name], "min_version": min_version}]
        return {"tls": {"hosts": hosts, "leanings": [BY_NETWORK | {"leaning": leaning}]}}

    proxy = twostep(config("1.2", "chacha"))
    replay(proxy, [make_hello(**TLS_12, sni=FLEET)], source=OUTSIDE)
    replay(proxy, [make_hello(**TLS_12)] * 2, source=INSIDE)
    replay(proxy, [make_hello(**TLS_12)] * 4, source=OUTSIDE)
    assert foresee(proxy, config("1.2", "chacha")) == {"unchanged": 7}
    assert foresee(proxy, config("1.3", "aes")) == {"refused": 1, "changed": 2, "unchanged": 4}
    assert foresee(proxy, config("1.3", "chacha", "other.example.test")) == {"unknown": 7}


def test_a_rule_that_moves_ahead_of_another_brings_doubt_to_those_that_it_might_catch(twostep, foresee):
    rules = [BY_NETWORK, {"leaning": "aes", "names": [FLEET]}]
    proxy = twostep({"tls": {"leanings": rules}})
    replay(proxy, [make_hello(sni=FLEET)], source=INSIDE)
    assert foresee(proxy, {"tls": {"leanings": rules[::-1]}}) == {"unknown": 1}


def test_a_name_that_had_a_certificate_in_a_directory_still_has_one(twostep, foresee, ca, tmp_path):
    (tmp_path / "sites").mkdir()
    save(ca.issue(FLEET), tmp_path / "sites" / f"{FLEET}.pem")
    tls = {"certificates": None, "certificate_directory": tmp_path / "sites"}
    proxy = twostep({"tls": tls})
    assert replay(proxy, [make_hello(sni=FLEET), make_hello(), make_hello()]) == [AES_128, None, None]
    assert foresee(proxy, {"tls": tls}) == {"unchanged": 1, "still_refused": 2}
    assert foresee(proxy, {"tls": tls | {"ciphers_tls13": CHACHA}})["changed"] == 1
    assert foresee(proxy, {}) == {"unchanged": 1, "admitted": 2}


def test_those_who_showed_no_certificate_are_refused_where_one_is_required(twostep, backend, foresee, ca):
    def asking(mode):
        return {"tls": {"client_auth": {"ca": ca.cert, "mode": mode}}}

    proxy = twostep(asking("optional"), to=backend(echo_http))
    proxy.connect(version="1.3", identity=ca.issue("alice", client=True)).fetch()
    for version in "1.2", "1.3":
        proxy.connect(version=version).fetch()
    assert foresee(proxy, asking("required")) == {"unchanged": 1, "refused": 2}
    assert foresee(proxy, asking("optional")) == foresee(proxy, {}) == {"unchanged": 3}


def test_a_policy_that_was_rolled_back_fails_its_preview(twostep, foresee):
    strict = {"tls": {"min_version": "1.3"}}
    proxy = twostep(strict)
    assert replay(proxy, [make_hello(**TLS_12)]) == [None]
    proxy.reload({})
    assert foresee(proxy, strict) == {"refused": 1}


@pytest.mark.http3
def test_quic_clients_are_previewed_too(twostep, foresee):
    proxy = twostep()
    proxy.connect_quic(suites=[CHACHA, AES_128])
    assert foresee(proxy, {}) == {"unchanged": 1}
    assert foresee(proxy, {"tls": {"ciphers_tls13": AES_128}}) == {"changed": 1}
    assert foresee(proxy, {"tls": {"ciphers_tls13": AES_256}}) == {"refused": 1}
    assert foresee(proxy, {"listeners": [{"upstream": "app", "http3": False}]}) == {"refused": 1}


def test_it_contacts_no_authority_or_backend_and_writes_nothing(twostep, backend, tmp_path):
    proxy, authority, app = twostep(), backend(), backend()
    replay(proxy, [make_hello(), make_hello(**RSA_ONLY)])
    acme = {
        "accept_terms": True,
        "directory": f"https://{authority.address}/dir",
        "names": ["example.test"],
        "storage": tmp_path / "storage",
    }
    config = {
        "tls": {"certificates": None, "acme": acme},
        "upstreams": {"app": {"health": {"type": "tcp"}}},
        "log": {"access": tmp_path / "access"},
    }
    candidate = twostep(config, to=app, start=False)
    files = set(tmp_path.rglob("*"))
    assert counts(report(candidate, url(proxy))) == {"unchanged": 1, "still_refused": 1}
    assert authority.is_untouched() and app.is_untouched()
    assert set(tmp_path.rglob("*")) == files


def assert_unusable(candidate, *sources, culprit, **options):
    result = preview(candidate, "--json", *sources, **options)
    assert (result.returncode, result.stdout) == (2, ""), (sources, options)
    assert str(culprit) in result.stderr


def test_a_file_or_source_that_cannot_be_used_is_an_error(twostep, backend, tmp_path):
    proxy = twostep()
    table = proxy.admin("/clients.json").body
    answers = [response(table, 404), response(b"<html>"), response(table)[:-9], b"SSH-2.0-OpenSSH_9.2\r\n"]
    servers = [f"http://{backend(answer_once(answer)).address}" for answer in answers]
    for source in tmp_path / "absent.json", tmp_path, f"http://127.0.0.1:{free_port()}", *servers:
        assert_unusable(proxy, url(proxy), source, culprit=source)
    assert preview(proxy).returncode == 2
    assert_unusable(twostep({"tls": {"ciphers": "RC5"}}, start=False), url(proxy), culprit="RC5")


def answer_once(answer):
    def script(connection):
        connection.read_request()
        connection.send(answer)

    return script


def test_a_damaged_table_is_an_error(twostep, tmp_path):
    proxy = twostep()
    replay(proxy, [make_hello()])
    table = proxy.clients()
    (kind,) = table["clients"]
    changes = [
        {"handshakes": -1},
        {"handshakes": "1"},
        {"handshakes": 2},
        {"offer": None},
        {"listener": 7},
    ]
    changes += [{"offer": kind["offer"] | {"suites": suites}} for suites in ("1301", ["xyz"], ["13011"], [1])]
    documents = [[], {}, table | {"version": 2}, table | {"clients": 1}, table | {"clients": [1]}]
    documents += [table | {"clients": [kind | change]} for change in changes]
    for index, text in enumerate(["", json.dumps(table)[:-1], "[" * 100_000, *map(json.dumps, documents)]):
        (path := tmp_path / f"{index}.json").write_text(text)
        assert_unusable(proxy, path, culprit=path)


def test_a_tables_text_cannot_command_the_terminal(twostep):
    proxy = twostep()
    replay(proxy, [make_hello(**TLS_12)])
    table = proxy.clients()
    table["clients"][0] |= {"user_agent": "a/1\x1b[2J\x9b\r", "listener": "web\x1b[2J"}
    result = preview(twostep(TLS_13_ONLY, start=False), "-", input=json.dumps(table))
    assert result.returncode != 0 and (result.stdout + result.stderr).replace("\n", "").isprintable()
