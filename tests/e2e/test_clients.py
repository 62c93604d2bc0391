"""The table of clients, and the log lines and commands that explain a past choice."""

import json
import random
import re
import time
from collections import Counter

import pytest

from harness import echo_bytes, echo_http, reply, response, run_twostep, wait_until
from harness.hellos import (
    AES_128,
    AES_256,
    CHACHA,
    GREASE,
    captured_hellos,
    ja4,
    make_hello,
    random_hellos,
    suite_for,
)
from test_real_clients import needs_aes

pytestmark = needs_aes

AES_FIRST, CHACHA_FIRST = "1301 1303", "1303 1301"
RSA_ONLY = {"suites": "c030 c02f", "versions": ""}
ROOM = 1024


def only_kind(proxy):
    (kind,) = proxy.clients(1)["clients"]
    return kind


def wait_for_members(proxy, **members):
    """Waits until the only kind has these. What follows the hello is counted later than the hello."""
    __tracebackhide__ = True
    try:
        wait_until(lambda: members.items() <= only_kind(proxy).items())
    except pytest.fail.Exception:
        pytest.fail(f"{only_kind(proxy)} lacks {members}", pytrace=False)


def listed(table):
    return sum(kind["handshakes"] for kind in table["clients"])


def test_a_kind_says_what_it_offered_what_it_got_and_why(twostep):
    proxy = twostep({"listeners": [{"name": "web", "upstream": "app"}]})
    assert proxy.clients() == {
        "version": 1,
        "handshakes": 0,
        "left_out": 0,
        "tls_listeners": 1,
        "clients": [],
    }
    hello = make_hello(
        suites=f"{GREASE} 1303 c02b 1301",
        versions=f"{GREASE} 0304 0303",
        groups=f"{GREASE} 001d 0018 0017",
        signature_algorithms="0804 0403",
        protocols="http/1.1 h2",
        more={0x1A1A: b"", 23: b""},
    )
    before = int(time.time())
    assert [suite_for(proxy, hello) for _ in range(3)] == ["1303"] * 3

    table = proxy.clients(3)
    (kind,) = table.pop("clients")
    assert table == {"version": 1, "handshakes": 3, "left_out": 0, "tls_listeners": 1}
    assert before - 1 <= kind.pop("last_seen") <= time.time()
    assert "ChaCha20" in kind.pop("detail")
    del kind["rules"]
    assert kind == {
        "fingerprint": ja4(hello),
        "listener": "web",
        "user_agent": None,
        "handshakes": 3,
        "refusals": 0,
        "bytes_in": 0,
        "bytes_out": 0,
        "tls_version": "1.3",
        "suite": CHACHA,
        "cipher": "chacha20-poly1305",
        "leaning": "chacha",
        "reason": "client_prefers_chacha",
        "failure": None,
        "remedy": None,
        "client_certificates": {"good": 0, "none": 0, "bad": 0},
        "running": {"suite": CHACHA, "client_auth": "off"},
        "offer": {
            "versions": ["0304", "0303"],
            "suites": ["1303", "c02b", "1301"],
            "groups": ["001d", "0018", "0017"],
            "signature_algorithms": ["0804", "0403"],
            "extensions": ["0000", "000a", "000d", "0010", "0017", "002b", "0033"],
            "protocols": ["http/1.1", "h2"],
        },
    }


@pytest.mark.parametrize(
    "offer, failure, remedy",
    [
        (RSA_ONLY, "no_shared_cipher", "RSA certificate"),
        ({"suites": "c009", "versions": ""}, "no_shared_cipher", "ECDHE-ECDSA-AES128-SHA"),
        ({"suites": "c009", "versions": "", "legacy_version": "0302"}, "old_version", "update the client"),
        ({"signature_algorithms": "0804"}, "no_shared_signature", "RSA certificate"),
        ({"groups": "0019"}, "no_shared_key_exchange", "P-521"),
        ({"protocols": "imap"}, "no_shared_protocol", "alpn"),
    ],
    ids=["key", "suite", "version", "signature", "key exchange", "protocol"],
)
def test_a_refused_kind_says_why_and_what_would_let_it_in(twostep, offer, failure, remedy):
    proxy = twostep()
    assert suite_for(proxy, make_hello(**offer)) is None
    kind = only_kind(proxy)
    assert (kind["handshakes"], kind["refusals"], kind["failure"]) == (1, 1, failure)
    assert [kind[member] for member in ("tls_version", "suite", "cipher", "reason")] == [None] * 4
    assert remedy in kind["remedy"] and " " in kind["detail"]
    proxy.wait_for_metric("twostep_handshake_failures_total", 1, reason=failure)


@pytest.mark.parametrize("version", ["1.2", "1.3"])
def test_a_client_without_a_required_certificate_counts_as_refused(twostep, ca, version):
    proxy = twostep({"tls": {"client_auth": {"ca": ca.cert}}})
    with pytest.raises(OSError):
        proxy.connect(version=version).fetch()
    wait_for_members(proxy, handshakes=1, refusals=1, failure="client_certificate_missing")
    assert only_kind(proxy)["suite"] is not None


def test_a_hello_that_is_sent_again_with_another_key_share_counts_once(twostep, backend, protocol):
    proxy = twostep({"tls": {"key_exchanges": ["P-521"]}}, to=backend(echo_http))
    options = {"groups": ["X25519", "SECP256R1", "SECP521R1"]} if protocol == "h3" else {}
    proxy.client(protocol, **options).fetch(body=b"x")
    wait_for_members(proxy, handshakes=1, bytes_out=1)


def test_the_sentence_is_true_where_the_policy_ranks_the_favourite_lower(twostep):
    proxy = twostep()
    assert suite_for(proxy, make_hello("1302 1303")) == "1303"
    kind = only_kind(proxy)
    assert (kind["leaning"], kind["reason"]) == ("aes", "server_order")
    assert re.search(f"ranks .*{AES_256}.* lower", kind["detail"])


@pytest.mark.parametrize("corpus", [captured_hellos, lambda: random_hellos(150)], ids=["captured", "random"])
def test_fingerprints_agree_with_an_independent_implementation(twostep, corpus):
    hellos, proxy = corpus(), twostep()
    for hello in hellos:
        suite_for(proxy, hello)
    found = Counter()
    for kind in proxy.clients(len(hellos))["clients"]:
        found[kind["fingerprint"]] += kind["handshakes"]
    assert found == Counter(map(ja4, hellos))


@pytest.mark.http3
def test_so_does_that_of_a_quic_hello(twostep, stranger):
    from ja4plus import generate_ja4
    from ja4plus.utils.quic_utils import parse_quic_initial

    from harness.datagrams import newcomer

    proxy = twostep({"timeouts": {"drain": "100ms"}})
    (datagram,) = newcomer(suites=[CHACHA, AES_128]).flight()
    stranger(proxy).send(datagram)
    kind = only_kind(proxy)
    assert kind["fingerprint"] == generate_ja4(parse_quic_initial(datagram))
    assert (kind["fingerprint"][0], kind["suite"], kind["offer"]["protocols"]) == ("q", CHACHA, ["h3"])


def test_two_orders_with_one_fingerprint_are_two_kinds_and_the_heavier_comes_first(twostep):
    proxy = twostep()
    for suites in AES_FIRST, CHACHA_FIRST, CHACHA_FIRST:
        suite_for(proxy, make_hello(suites))
    first, second = proxy.clients(3)["clients"]
    assert first["fingerprint"] == second["fingerprint"]
    assert [(kind["suite"], kind["handshakes"]) for kind in (first, second)] == [(CHACHA, 2), (AES_128, 1)]

    top = json.loads(proxy.admin("/clients.json?limit=1").body)
    assert (top["clients"], top["handshakes"], top["left_out"]) == ([first], 3, 1)


def test_what_the_policy_does_not_read_makes_no_new_kind(twostep):
    proxy = twostep({"workers": 3})
    for index in range(12):
        grease = f"{index:x}a" * 2
        extensions = [(int(grease, 16), b""), (23, b""), (18, b"")]
        more = dict(random.Random(index).sample(extensions, 3))
        hello = make_hello(f"{grease} {AES_FIRST}", sni=f"site{index}.example.test", more=more)
        suite_for(proxy, hello, source=f"127.0.0.{index + 1}")
    assert [kind["handshakes"] for kind in proxy.clients(12)["clients"]] == [12]


def test_a_listener_a_rule_and_a_type_of_key_each_make_a_kind(twostep, ca):
    tls = {
        "certificates": [ca.default.config, ca.issue("p384.test", key_type="p384").config],
        "hosts": [{"names": ["big.example.test"], "ciphers_tls13": AES_256}],
        "leanings": [{"leaning": "chacha", "networks": ["127.0.0.9"]}],
    }
    proxy = twostep({"listeners": [{"name": name, "upstream": "app"} for name in "ab"], "tls": tls})
    suites = "1301 1302 1303"
    for sni in "localhost", "big.example.test", "p384.test":
        suite_for(proxy, make_hello(suites, sni=sni))
    suite_for(proxy, make_hello(suites), source="127.0.0.9")
    suite_for(proxy, make_hello(suites), port=proxy.ports["b"])

    kinds = proxy.clients(5)["clients"]
    assert len({kind["fingerprint"] for kind in kinds}) == 1
    assert Counter((kind["listener"], kind["suite"]) for kind in kinds) == Counter(
        [("a", AES_128), ("a", AES_256), ("a", None), ("a", CHACHA), ("b", AES_128)]
    )


def test_it_holds_no_address_name_or_secret(twostep, backend, ca):
    name, address = "private.example.test", "127.77.66.55"
    tls = {
        "hosts": [{"names": [name], "client_auth": {"ca": ca.cert}}],
        "leanings": [{"leaning": "chacha", "networks": [address], "names": [name]}],
    }
    proxy = twostep({"listeners": [{"name": "web", "upstream": "app"}], "tls": tls}, to=backend(echo_http))
    headers = {"User-Agent": f"probe/1.0 ({name}; {address}; alice@example.test)", "Cookie": "id=biscuit"}
    client = proxy.connect(sni=name, source=address, identity=ca.issue("alice", client=True))
    assert client.fetch("/diary", host=name, headers=headers).status == 200
    wait_for_members(
        proxy,
        user_agent="probe/1.0",
        client_certificates={"good": 1, "none": 0, "bad": 0},
        reason="operator_rule",
    )
    hello = make_hello(sni="other.example.test")
    assert suite_for(proxy, hello, source=address)

    text = json.dumps(proxy.clients(2))
    words = ["private", "other", "example", "127.", "alice", "biscuit", "diary"]
    secrets = [*words, *(word.encode().hex() for word in words[:3]), hello[11:19].hex(), hello[-8:].hex()]
    assert [secret for secret in secrets if secret in text.replace("another", "")] == []


def agent_after(proxy, agent):
    """The `user_agent` of a new kind whose one request has this one."""
    known = proxy.clients()
    label = f"kind{known['handshakes']}"
    with proxy.connect(alpn=["http/1.1", label]) as client:
        assert client.fetch(headers={} if agent is None else {"User-Agent": agent}, body=b"x").status == 200

    def finished():
        kinds = proxy.clients()["clients"]
        return [kind for kind in kinds if label in kind["offer"]["protocols"] and kind["bytes_out"]]

    return wait_until(finished, "the request to be counted")[0]["user_agent"]


def test_a_user_agent_is_cut_down_to_its_products(twostep, backend):
    proxy = twostep(to=backend(echo_http))
    cases = {
        "curl/8.5.0": "curl/8.5.0",
        "Mozilla/5.0 (X11; Linux; rv:128.0) Gecko/20100101 Firefox/128.0": (
            "Mozilla/5.0 Gecko/20100101 Firefox/128.0"
        ),
        "bot/2.1 (+http://bot.test/about (user/alice) key/1) lib/3": "bot/2.1 lib/3",
        "app/1 alice@example.test 0123456789abcdef": "app/1",
        "(only a comment)": None,
        "": None,
        None: None,
    }
    assert {agent: agent_after(proxy, agent) for agent in cases} == cases


def test_a_hostile_user_agent_leaves_at_most_64_bytes_of_tokens(twostep, backend):
    proxy = twostep(to=backend(echo_http))
    token = r"[\w!#$%&'*+.^`|~-]+"
    products = " ".join(f"product{index}/1.{index}" for index in range(500))
    assert products.startswith((kept := agent_after(proxy, products)) + " ") and 50 < len(kept) <= 64
    for agent in (
        "a/" + "9" * 7000,
        '<script>alert(1)</script> <img/src="x"/onerror=alert(1)>',
        'a/1", "handshakes": 999, "b/\\',
        "caf\xe9/\xff\xc2\x9b2J\ttab/1",
        "(" * 5000 + "a/1",
        "/ // a/ /b",
    ):
        kept = agent_after(proxy, agent)
        assert kept is None or re.fullmatch(f"({token}/{token} ?)+", kept, re.ASCII), agent[:80]
        assert len(kept or "") <= 64


def test_the_user_agent_is_the_one_that_most_connections_begin_with(twostep, backend):
    proxy = twostep(to=backend(echo_http))
    for agent in "early/1", "usual/1", "usual/1", "usual/1", "usual/1", "late/1":
        with proxy.connect() as client:
            for sent in agent, "later/1", "later/1":
                client.fetch(headers={"User-Agent": sent}, body=b"x")
    wait_for_members(proxy, handshakes=6, bytes_out=18, user_agent="usual/1")


def test_a_hostile_protocol_stays_text(twostep):
    proxy = twostep()
    assert suite_for(proxy, make_hello(protocols='h2 \x1b[2J"\\\xff\x00'))
    assert proxy.admin("/clients.json").body.decode().replace("\n", "").isprintable()
    assert len(only_kind(proxy)["offer"]["protocols"]) == 2


def test_bodies_are_counted_while_the_connection_is_open(twostep, backend, protocol):
    proxy = twostep(to=backend(reply(response(bytes(7000)))))
    client = proxy.client(protocol)
    for _ in range(2):
        client.fetch("/", "POST", headers={"User-Agent": "app/1.2"}, body=bytes(3000))
    wait_for_members(proxy, handshakes=1, bytes_in=6000, bytes_out=14000, user_agent="app/1.2")
    assert only_kind(proxy)["fingerprint"][0] == ("q" if protocol == "h3" else "t")


def test_a_tunnels_bytes_are_counted(twostep, backend):
    proxy = twostep({"listeners": [{"mode": "tcp", "upstream": "app"}]}, to=backend(echo_bytes))
    with proxy.connect() as client:
        client.send(bytes(4321))
        client.half_close()
        client.read_to_end()
    wait_for_members(proxy, bytes_in=4321, bytes_out=4321, user_agent=None)


def test_it_survives_a_reload_and_shows_the_latest_outcome_but_not_a_restart(twostep, backend):
    proxy = twostep(to=backend(echo_http))
    old = proxy.connect(version="1.2")
    proxy.reload({"timeouts": {"handshake": "9s"}})
    old.fetch(body=bytes(10))
    wait_for_members(proxy, handshakes=1, refusals=0, bytes_in=10, tls_version="1.2")
    proxy.reload({"tls": {"min_version": "1.3"}})
    with pytest.raises(OSError):
        proxy.connect(version="1.2")
    wait_for_members(proxy, handshakes=2, refusals=1, bytes_in=10, suite=None, failure="old_version")
    proxy.restart()
    assert proxy.clients()["clients"] == []


def test_a_flood_of_random_hellos_displaces_no_heavy_kind(twostep):
    proxy = twostep({"log": {"level": "error"}})
    heavy = [make_hello(f"1301 {code:04x}") for code in range(0xE000, 0xE010)]
    latecomer = make_hello(CHACHA_FIRST)
    flood = [make_hello(f"{code:04x}") for code in random.Random(0).sample(range(0x2000, 0x5000), 2 * ROOM)]
    sent = heavy * 3 + flood[:-300]
    for start in range(-300, 0, 30):  # It first comes when the table is full.
        sent += [latecomer, *flood[start:][:30]]
    for hello in sent:
        suite_for(proxy, hello)

    table = proxy.clients(len(sent))
    assert table["handshakes"] == len(sent) == listed(table) + table["left_out"]
    assert ROOM / 2 < len(table["clients"]) <= ROOM
    top = {kind["fingerprint"]: kind["handshakes"] for kind in table["clients"][: len(heavy) + 1]}
    assert top == {ja4(latecomer): 10} | {ja4(hello): 3 for hello in heavy}


def test_a_huge_offer_is_left_out_and_what_is_no_hello_is_not_counted(twostep):
    proxy = twostep()
    assert suite_for(proxy, b"SSH-2.0-OpenSSH_9.2\r\n") is None
    assert suite_for(proxy, make_hello("1301 " + "".join(f"{0xE000 + n:x}" for n in range(600)))) == "1301"
    assert proxy.clients(1) == {
        "version": 1,
        "handshakes": 1,
        "left_out": 1,
        "tls_listeners": 1,
        "clients": [],
    }


def log_lines(proxy, hello, count=1):
    """The JSON log's lines that have the hello's fingerprint."""
    return [json.loads(line) for line in proxy.wait_for_log(rf"(?m)^.*{ja4(hello)}.*\n", count)]


def test_a_refusal_is_logged_with_the_fingerprint_the_offer_and_the_remedy(twostep):
    proxy = twostep({"log": {"format": "json"}})
    hello = make_hello(**RSA_ONLY)
    suite_for(proxy, hello)
    (line,) = log_lines(proxy, hello)
    assert (line["fingerprint"], line["reason"]) == (ja4(hello), "no_shared_cipher")
    assert line["remedy"] == only_kind(proxy)["remedy"]
    assert re.search("(c030|RSA.*256.GCM).*(c02f|RSA.*128.GCM)", line["offer"])


def test_refusals_are_logged_ten_times_a_second_at_most(twostep):
    proxy = twostep({"log": {"format": "json"}})
    hello, start = make_hello(**RSA_ONLY), time.monotonic()
    sent = 0

    def has_told_of_the_rest():
        nonlocal sent
        for _ in range(20):
            suite_for(proxy, hello)
        sent += 20
        return "left_out" in proxy.log

    wait_until(has_told_of_the_rest, "a line that says how many were left out")
    assert len(log_lines(proxy, hello)) <= 10 * (time.monotonic() - start + 1)
    assert proxy.clients(sent)["clients"][0]["refusals"] == sent


def test_each_choice_is_logged_at_debug_and_none_above(twostep):
    proxy = twostep({"log": {"format": "json"}})
    quiet, hello = make_hello(sni=None), make_hello(CHACHA_FIRST)
    assert suite_for(proxy, quiet)
    proxy.wait_for_metric("twostep_connections", 0)
    proxy.reload({"log": {"format": "text", "level": "debug"}})
    assert ja4(quiet) not in proxy.log
    for _ in range(25):  # More than a limit on the rate would let through.
        suite_for(proxy, hello)
    choice = rf"(?m)^(?=.*debug)(?=.*{ja4(hello)})(?=.*{CHACHA})(?=.*client_prefers_chacha)"
    assert len(proxy.wait_for_log(choice, 25)) == 25


def explain(proxy, *arguments, **options):
    return run_twostep("explain", "-c", proxy.config_path, *arguments, **options)


def answers(proxy, *arguments, **options):
    lines = explain(proxy, "--json", *arguments, check=True, **options).stdout.splitlines()
    return [json.loads(line) for line in lines]


def test_explain_takes_a_fingerprint_and_tells_of_each_kind_that_has_it(twostep):
    proxy = twostep()
    hellos = [
        make_hello(CHACHA_FIRST),
        make_hello(CHACHA_FIRST),
        make_hello(AES_FIRST),
        make_hello(**RSA_ONLY),
    ]
    for hello in hellos:
        suite_for(proxy, hello)
    proxy.clients(4)

    members = ["version", "offered", "policy", "leaning", "suite", "reason", "failure", "detail"]
    from_table = answers(proxy, ja4(hellos[0])) + answers(proxy, ja4(hellos[3]))
    from_hellos = [answers(proxy, "-", input=hello.hex())[0] for hello in hellos[1:]]
    assert [answer["suite"] for answer in from_table] == [CHACHA, AES_128, None]
    for ours, theirs in zip(from_table, from_hellos, strict=True):
        assert [ours[member] for member in members] == [theirs[member] for member in members]
    text = explain(proxy, ja4(hellos[3]), check=True).stdout
    assert "no_shared_cipher" in text and "RSA certificate" in text


def test_explain_reads_the_table_from_any_source(twostep, tmp_path):
    proxy, hello = twostep(), make_hello("1301 1302")
    suite_for(proxy, hello)
    table = json.dumps(proxy.clients(1))
    (tmp_path / "saved.json").write_text(table)
    other = twostep({"tls": {"ciphers_tls13": AES_256}, "metrics": None}, start=False)
    for source in f"http://127.0.0.1:{proxy.metrics_port}", tmp_path / "saved.json", "-":
        (answer,) = answers(other, ja4(hello), "--clients", source, input=table)
        assert answer["suite"] == AES_256

    def error(config, fingerprint):
        result = explain(config, fingerprint)
        assert (result.returncode, result.stdout) == (2, "")
        return result.stderr

    assert "--clients" in error(other, ja4(hello))
    assert (stranger := ja4(make_hello())) in error(proxy, stranger)
    proxy.stop()
    assert str(proxy.metrics_port) in error(proxy, ja4(hello))
