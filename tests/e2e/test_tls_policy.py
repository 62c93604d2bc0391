"""Cipher lists, key exchanges and rules for each host name, against OpenSSL's clients."""

import re
import ssl

import pytest
import yaml

from harness import ROOT, client_context, echo_http, run, run_twostep

VERSIONS = pytest.mark.parametrize("version", ["1.2", "1.3"])
FAILURES = "twostep_handshake_failures_total"


def s_client(proxy, *arguments):
    """What `openssl s_client` reports of one handshake."""
    address = f"127.0.0.1:{proxy.port}"
    result = run("openssl", "s_client", "-connect", address, *arguments, input="", check=False)
    return result.stdout + result.stderr


def test_a_list_without_groups_is_strict_order_in_both_versions(twostep):
    ciphers = (
        "tls_chacha20_poly1305_sha256, TLS_AES_128_GCM_SHA256, ECDHE+CHACHA20 ECDHE+AESGCM:!aNULL:@SECLEVEL=2"
    )
    proxy = twostep({"tls": {"ciphers": ciphers}})
    assert proxy.connect(version="1.3").tls.cipher()[0] == "TLS_CHACHA20_POLY1305_SHA256"
    assert proxy.connect(version="1.2").tls.cipher()[0] == "ECDHE-ECDSA-CHACHA20-POLY1305"
    assert "alert handshake failure" in s_client(proxy, "-tls1_3", "-ciphersuites", "TLS_AES_256_GCM_SHA384")
    proxy.wait_for_metric("twostep_cipher_choices_total", 2, leaning="aes", reason="server_order")
    proxy.wait_for_metric(FAILURES, 1, reason="no_shared_cipher")


def test_a_server_without_aes_chooses_chacha(twostep):
    proxy = twostep(env={"TWOSTEP_CPU_DISABLE": "aes"})
    assert proxy.connect().tls.cipher()[0] == "TLS_CHACHA20_POLY1305_SHA256"
    proxy.wait_for_metric("twostep_cipher_choices_total", 1, leaning="aes", reason="server_lacks_aes")


def test_cbc_is_served_when_listed_but_never_with_http2(twostep, backend):
    proxy = twostep({"tls": {"ciphers": "ECDHE"}}, to=backend(echo_http))
    connection = proxy.connect(version="1.2", ciphers="ECDHE-ECDSA-AES128-SHA", alpn=["h2", "http/1.1"])
    assert connection.tls.selected_alpn_protocol() == "http/1.1"
    assert connection.fetch().status == 200
    proxy.wait_for_metric("twostep_handshakes_total", 1, cipher="aes-cbc")


@pytest.mark.parametrize("alpn", [None, ["http/1.0"], ["imap", "http/1.1"]])
def test_http_is_served_with_old_or_no_alpn(twostep, backend, alpn):
    assert twostep(to=backend(echo_http)).connect(alpn=alpn).fetch().status == 200


@pytest.mark.parametrize(
    ("arguments", "signature"),
    [
        ("-tls1_3 -sigalgs rsa_pss_rsae_sha256:ecdsa_secp256r1_sha256", "ECDSA"),
        ("-tls1_3 -sigalgs ecdsa_secp384r1_sha384:rsa_pss_rsae_sha256", "RSA"),
        ("-tls1_2 -cipher ECDHE-RSA-AES128-GCM-SHA256:ECDHE-ECDSA-AES128-GCM-SHA256", "ECDSA"),
        ("-tls1_2 -groups X25519:P-384", "RSA"),
        ("-tls1_2 -sigalgs RSA+SHA256", "RSA"),
    ],
)
def test_ecdsa_goes_to_every_client_that_can_verify_it(twostep, ca, arguments, signature):
    proxy = twostep({"tls": {"certificates": [ca.issue(key_type="rsa").config, ca.default.config]}})
    assert re.search(f"Peer signature type: {signature}", s_client(proxy, *arguments.split()), re.IGNORECASE)


@VERSIONS
@pytest.mark.parametrize("key_type", ["p384", "ed25519"])
def test_other_kinds_of_key_serve(twostep, backend, ca, key_type, version):
    proxy = twostep({"tls": {"certificates": [ca.issue(key_type=key_type).config]}}, to=backend(echo_http))
    assert proxy.connect(version=version).fetch().status == 200


def test_only_the_listed_key_exchanges_are_used(twostep):
    proxy = twostep({"tls": {"key_exchanges": ["secp384r1"]}})
    retried = s_client(proxy, "-groups", "X25519:P-384")
    assert "secp384r1" in retried and "Cipher is TLS_AES_128_GCM_SHA256" in retried
    assert "alert handshake failure" in s_client(proxy, "-groups", "X25519")
    proxy.wait_for_metric(FAILURES, 1, reason="no_shared_key_exchange")


def check_settings(twostep, **settings):
    """The `tls` section that results, and the warnings."""
    result = run_twostep("check", "-c", twostep({"tls": settings}, start=False).config_path, check=True)
    return yaml.safe_load(result.stdout)["tls"], result.stderr


@pytest.mark.parametrize(
    ("pasted", "ignored"),
    [
        ("X25519:prime256v1:secp384r1", []),
        ("X25519:prime256v1:secp384r1;", []),
        ("x25519, P-256 P-384", []),
        (["X25519:secp256r1", "P-384"], []),
        ("*X25519/?P-256:P-384:?future", ["future"]),
        ("X25519:X448:prime256v1:secp384r1:ffdhe2048", ["X448", "ffdhe2048"]),
    ],
    ids=str,
)
def test_key_exchanges_may_be_pasted_from_other_servers(twostep, pasted, ignored):
    settings, warnings = check_settings(twostep, key_exchanges=pasted)
    assert settings["key_exchanges"] == ["X25519", "P-256", "P-384"]
    assert re.findall(r'ignoring "(\w+)"', warnings) == ignored


@pytest.mark.parametrize("word", ["auto", "DEFAULT"])
def test_other_servers_words_for_the_default_key_exchanges(twostep, word):
    assert check_settings(twostep, key_exchanges=word)[0] == check_settings(twostep)[0]


@pytest.mark.parametrize(
    ("pasted", "oldest", "warns"),
    [("TLSv1.3 TLSv1.2;", "1.2", False), (["TLSv1.3"], "1.3", False), ("TLSv1 TLSv1.1 TLSv1.2", "1.2", True)],
    ids=str,
)
def test_a_list_of_versions_stands_for_its_oldest(twostep, pasted, oldest, warns):
    settings, warnings = check_settings(twostep, min_version=pasted)
    assert (settings["min_version"], "before TLS 1.2" in warnings) == (oldest, warns)


def test_host_names_may_be_pasted_on_one_line(twostep):
    settings, _ = check_settings(twostep, hosts=[{"names": "a.test *.a.test;", "min_version": "1.3"}])
    assert settings["hosts"][0]["names"] == ["a.test", "*.a.test"]


def test_each_host_name_has_its_rules_and_another_host_field_does_not_escape_them(twostep, backend):
    hosts = [
        {"names": ["new.example.test"], "min_version": "1.3"},
        {"names": ["*.example.test"], "ciphers_tls13": "TLS_AES_256_GCM_SHA384"},
    ]
    proxy = twostep({"tls": {"hosts": hosts}}, to=backend(echo_http))
    with pytest.raises(ssl.SSLError, match="PROTOCOL_VERSION"):
        proxy.connect(sni="NEW.example.test", version="1.2")
    assert proxy.connect(sni="new.example.test").tls.cipher()[0] == "TLS_AES_128_GCM_SHA256"
    assert proxy.connect(sni="big.example.test").tls.cipher()[0] == "TLS_AES_256_GCM_SHA384"

    assert proxy.connect(version="1.3").fetch(host="new.example.test").status == 200
    assert proxy.connect(version="1.2").fetch(host="new.example.test").status == 421
    assert proxy.connect(version="1.3").fetch(host="big.example.test").status == 421


@VERSIONS
def test_neither_a_ticket_nor_an_open_connection_keeps_a_dropped_suite(twostep, backend, ca, version):
    proxy = twostep(to=backend(echo_http))
    context = client_context(ca.cert, version)
    old = proxy.connect(context=context)
    assert old.fetch().status == 200
    assert proxy.connect(context=context, session=old.tls.session).tls.session_reused

    proxy.reload({"tls": {"ciphers": "CHACHA20", "ciphers_tls13": "CHACHA20"}})
    assert "CHACHA20" in proxy.connect(context=context, session=old.tls.session).tls.cipher()[0]
    assert old.fetch().status == 421


def test_failures_are_counted_by_cause(twostep):
    proxy = twostep()
    answer = proxy.connect_plain().fetch()
    assert answer.status == 400 and b"https://" in answer.body
    proxy.connect_plain().close()
    proxy.connect_plain().send(b"PROXY TCP4 192.0.2.1 192.0.2.2 1 2\r\n")
    s_client(proxy, "-tls1_1", "-cipher", "ALL:@SECLEVEL=0")
    s_client(proxy, "-alpn", "imap")
    for reason in ("plain_http", "no_hello", "unexpected_proxy_header", "old_version", "no_shared_protocol"):
        proxy.wait_for_metric(FAILURES, 1, reason=reason)
    for version in ("-tls1_2", "-tls1_3"):
        s_client(proxy, version, "-verify_return_error")
    proxy.wait_for_metric(FAILURES, 2, reason="certificate_rejected")
    assert proxy.metrics()(FAILURES) == 7

    manual = (ROOT / "docs/cipher-selection.md").read_text()
    assert [
        s.labels for s in proxy.metrics().select(FAILURES) if f"`{s.labels['reason']}`" not in manual
    ] == []


@pytest.mark.parametrize("page", ["cipher-selection.md", "client-certificates.md"])
def test_the_manuals_examples_load_and_their_lists_draw_no_warning(twostep, ca, page):
    examples = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    assert examples
    for example in examples:
        proxy = twostep(yaml.safe_load(example), start=False)
        (proxy.folder / "clients.pem").write_bytes(ca.cert.read_bytes())
        (proxy.folder / "clients.crl").write_bytes(ca.revoke())
        result = run_twostep("check", "-c", proxy.config_path)
        assert result.returncode == 0, result.stderr
        assert [line for line in result.stderr.splitlines() if "without its issuer" not in line] == []
