"""Which certificate a client gets, and how that changes while twostep runs."""

import calendar
import json
import os
import re
import shutil
import signal
import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest
from cryptography import x509

from harness import client_context, echo_http, run, run_twostep, wait_until

EXPIRY = "twostep_certificate_expiry_timestamp_seconds"
LOADS = "twostep_certificate_directory_loads_total"


def served(proxy, sni="localhost"):
    with proxy.connect(sni=sni, ca=None) as connection:
        return x509.load_der_x509_certificate(connection.tls.getpeercert(binary_form=True))


def wait_to_serve(proxy, identity, sni="localhost"):
    wait_until(lambda: served(proxy, sni) == identity.certificate, "the new certificate")


def certificates(*identities):
    return {"tls": {"certificates": [identity.config for identity in identities]}}


def save(identity, path):
    path.write_bytes(identity.key.read_bytes() + identity.cert.read_bytes())
    return identity


def point(link, target):
    """Swaps a symbolic link in one step."""
    os.symlink(target, f"{link}.tmp")
    os.rename(f"{link}.tmp", link)


def test_choice_by_name(twostep, ca):
    first, wildcard, exact = ca.issue("first.test"), ca.issue("*.a.test"), ca.issue("www.a.test")
    expired = ca.issue("www.a.test", "old.a.test", "only.test", days=(-9, -1))
    proxy = twostep(certificates(first, expired, wildcard, exact))
    for sni, identity in {
        "www.a.test": exact,
        "WWW.A.Test": exact,
        "api.a.test": wildcard,
        "old.a.test": wildcard,
        "only.test": expired,
        "a.test": first,
        "x.y.a.test": first,
        None: first,
    }.items():
        assert served(proxy, sni) == identity.certificate, sni


@pytest.mark.parametrize(
    ("options", "signature"),
    [
        ("-tls1_3 -sigalgs rsa_pss_rsae_sha256:ecdsa_secp256r1_sha256", "ECDSA"),
        ("-tls1_3 -sigalgs rsa_pss_rsae_sha256:ecdsa_secp384r1_sha384", "RSA"),
        ("-tls1_2 -cipher ECDHE-RSA-AES128-GCM-SHA256:ECDHE-ECDSA-AES128-GCM-SHA256", "ECDSA"),
        ("-tls1_2 -cipher ECDHE-RSA-AES128-GCM-SHA256", "RSA"),
        ("-tls1_2 -sigalgs RSA+SHA256", "RSA"),
        ("-tls1_2 -curves X25519", "RSA"),
    ],
)
def test_ecdsa_goes_to_every_client_that_can_verify_it(twostep, ca, options, signature):
    proxy = twostep(certificates(ca.issue(key_type="rsa"), ca.default))
    address = f"127.0.0.1:{proxy.port}"
    output = run(
        "openssl", "s_client", "-connect", address, "-servername", "localhost", *options.split()
    ).stdout
    assert re.search(f"Peer signature type: {signature}", output, re.IGNORECASE)


@pytest.fixture
def sites(tmp_path):
    (tmp_path / "sites").mkdir()
    return tmp_path / "sites"


def test_explain_reads_the_directory_too(twostep, ca, sites):
    save(ca.issue("rsa.test", key_type="rsa"), sites / "rsa.test.pem")
    proxy = twostep({"tls": {"certificate_directory": sites}})
    context, hello = client_context(ca.cert, "1.2"), ssl.MemoryBIO()
    with pytest.raises(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), hello, server_hostname="rsa.test").do_handshake()
    explained = run_twostep("explain", "-c", proxy.config_path, "--json", "-", input=hello.read().hex())
    suite = json.loads(explained.stdout)["suite"]
    assert "_RSA_" in suite
    proxy.connect(sni="rsa.test", context=context)
    proxy.wait_for_metric("twostep_handshakes_total", 1, suite=suite)


def test_one_bad_file_in_the_directory_affects_one_site(twostep, ca, sites):
    good = save(ca.issue("good.test"), sites / "good.test.pem")
    wildcard = save(ca.issue("*.wild.test"), sites / "_.wild.test.pem")
    shutil.copy(good.cert, sites / "keyless.test.pem")
    os.mkfifo(sites / "pipe.test.pem")
    save(ca.issue("outside"), sites.parent / "outside.pem")
    proxy = twostep({"tls": {"certificate_directory": sites}})
    assert proxy.metrics()(LOADS) == 0

    for sni in ("keyless.test", "pipe.test", "absent.test", None):
        assert served(proxy, sni) == ca.default.certificate, sni
    proxy.wait_for_log(r"keyless\.test\.pem holds no private key")
    assert served(proxy, "Good.Test") == good.certificate
    assert served(proxy, "any.wild.test") == wildcard.certificate

    address = f"127.0.0.1:{proxy.port}"
    for sni in ("../outside", sites.parent / "outside"):
        assert (
            "outside"
            not in run("openssl", "s_client", "-connect", address, "-servername", sni, check=False).stdout
        )
    assert proxy.metrics()(LOADS, result="loaded") == 2


def test_a_directory_alone_refuses_unknown_names(twostep, sites):
    proxy = twostep({"tls": {"certificates": None, "certificate_directory": sites}})
    with pytest.raises(ssl.SSLError, match=r"(?i)unrecognized.name"):
        served(proxy, "absent.test")


def test_directory_files_come_change_and_go(twostep, ca, sites):
    proxy = twostep({"tls": {"certificate_directory": sites}})
    assert served(proxy, "a.test") == ca.default.certificate
    for _ in range(2):
        wait_to_serve(proxy, save(ca.issue("a.test"), sites / "a.test.pem"), "a.test")
    (sites / "a.test.pem").unlink()
    wait_to_serve(proxy, ca.default, "a.test")


def test_a_reload_keeps_the_directory_but_sees_its_changes_at_once(twostep, ca, sites):
    names = "kept.test", "changed.test", "removed.test", "added.test"
    kept, *_ = [save(ca.issue(name), sites / f"{name}.pem") for name in names[:3]]
    config = {"tls": {"certificate_directory": sites}}
    proxy = twostep(config)
    for name in names:
        served(proxy, name)

    changed, added = (save(ca.issue(name), sites / f"{name}.pem") for name in ("changed.test", "added.test"))
    (sites / "removed.test.pem").unlink()
    proxy.reload(config)
    expected = [identity.certificate for identity in (kept, changed, ca.default, added)]
    assert [served(proxy, name) for name in names] == expected
    assert proxy.metrics()(LOADS, result="loaded") == 4  # No site was loaded twice.


def test_listeners_that_name_one_directory_share_it(twostep, ca, sites):
    site = save(ca.issue("a.test"), sites / "a.test.pem")
    listeners = [{"upstream": "app", "tls": {"certificate_directory": sites}} for _ in range(2)]
    proxy = twostep({"listeners": listeners})
    assert served(proxy, "a.test") == site.certificate
    proxy.connect(proxy.ports[1], sni="a.test")
    assert proxy.metrics()(LOADS, result="loaded") == 1


def test_more_sites_than_the_cache_holds(twostep, ca, sites):
    identities = {f"s{n}.test": save(ca.issue(f"s{n}.test"), sites / f"s{n}.test.pem") for n in range(40)}
    proxy = twostep({"workers": 2, "tls": {"certificate_directory": sites, "certificate_cache": 8}})
    names = list(identities) * 4
    with ThreadPoolExecutor(12) as pool:
        found = list(pool.map(lambda name: served(proxy, name), names))
    assert found == [identities[name].certificate for name in names]
    assert proxy.metrics()("twostep_certificate_directory_cached") == 8


def test_a_renewal_waits_for_the_matching_key(twostep, backend, ca):
    old, new = ca.issue("old.test", "localhost"), ca.issue("new.test", "localhost", days=(-1, 200))
    proxy = twostep(certificates(old), to=backend(echo_http))
    earlier = proxy.connect()

    shutil.copy(new.cert, old.cert)
    proxy.wait_for_log("old certificate still serves.*does not match")
    assert served(proxy) == old.certificate
    shutil.copy(new.key, old.key)
    wait_to_serve(proxy, new)

    assert earlier.fetch("/").status == 200
    [series] = proxy.metrics().select(EXPIRY)
    assert series.labels == {"file": str(old.cert), "name": "new.test", "key_type": "ECDSA P-256"}
    assert series.value == calendar.timegm(new.certificate.not_valid_after_utc.timetuple())


@pytest.mark.parametrize("tool", ["certbot", "kubernetes"])
def test_swapped_links_are_followed(twostep, ca, tmp_path, tool):
    def publish(identity):
        for file in (identity.cert, identity.key):
            os.utime(file, (0, 0))  # So that dates cannot tell the versions apart.
        if tool == "kubernetes":
            point(tmp_path / "..data", identity.cert.parent)
        for file in (identity.cert, identity.key):
            if tool == "certbot":
                point(tmp_path / file.name, file)
            elif not (tmp_path / file.name).is_symlink():
                point(tmp_path / file.name, f"..data/{file.name}")
        return identity

    publish(ca.issue())
    proxy = twostep({"tls": {"certificates": [{"cert": tmp_path / "cert.pem", "key": tmp_path / "key.pem"}]}})
    wait_to_serve(proxy, publish(ca.issue()))


def test_a_reload_drops_the_series_of_a_removed_certificate(twostep, ca):
    kept, removed = ca.issue("kept.test"), ca.issue("removed.test")
    proxy = twostep(certificates(kept, removed))
    assert len(proxy.metrics().select(EXPIRY)) == 2
    proxy.configure(certificates(kept))
    proxy.signal(signal.SIGHUP)
    wait_until(lambda: [series.labels["name"] for series in proxy.metrics().select(EXPIRY)] == ["kept.test"])
