"""Signing with RSA keys of two primes and of three, by whichever kernel this CPU has."""

import json
from concurrent.futures import ThreadPoolExecutor, wait

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from harness import run, run_twostep
from harness.backends import echo_http
from test_certificate_files import LOCK, Site, check

NAMES = "-subj /CN=localhost -addext subjectAltName=DNS:localhost"


@pytest.fixture
def site(tmp_path, ca):
    """Has a three-prime `key`, and a self-signed `cert` for it."""
    site = Site(tmp_path, ca.default)
    site.openssl(f"genrsa -primes 3 -out key 2048; req -x509 -key key {NAMES} -out cert")
    return site


def shake_hands(proxy, *options):
    """OpenSSL's account of a handshake, which it breaks off if the signature is wrong."""
    return run("openssl", "s_client", "-connect", f"127.0.0.1:{proxy.port}", *options, input="").stdout


def assert_no_faults(proxy):
    assert [sample.value for sample in proxy.metrics().select("twostep_rsa_faults_total")] == [0]


@pytest.mark.parametrize(
    "command", ["pkey", "pkey -outform DER", "rsa -traditional", f"rsa -traditional -aes256 {LOCK}"]
)
def test_a_three_prime_key_loads(twostep, site, command):
    site.openssl(f"{command} -in key -out made")
    proxy = twostep(site.config(cert="cert", key="made", passphrase_file="pass"))
    assert "Peer signature type: RSA-PSS" in shake_hands(proxy)
    assert_no_faults(proxy)


@pytest.mark.parametrize("kernel", ["auto", "boringssl"])
def test_a_three_prime_key_serves_every_kind_of_handshake(twostep, site, kernel):
    config = site.config(cert="cert", key="key") | {"kernels": {"rsa": kernel}}
    config["tls"]["ciphers"] = "ALL"
    proxy = twostep(config)
    assert "Peer signing digest: SHA512" in shake_hands(proxy, "-sigalgs", "rsa_pss_rsae_sha512")
    assert "Peer signature type: RSA\n" in shake_hands(proxy, "-tls1_2", "-sigalgs", "RSA+SHA384").replace(
        "rsa_pkcs1_sha384", "RSA"
    )
    assert "Cipher is AES128-GCM-SHA256" in shake_hands(proxy, "-tls1_2", "-cipher", "AES128-GCM-SHA256")
    assert_no_faults(proxy)
    assert proxy.metrics()("twostep_rsa_kernel_info") == 1
    assert kernel == "auto" or proxy.metrics()("twostep_rsa_kernel_info", kernel=kernel) == 1


@pytest.mark.parametrize("place", [-1, -100, 300], ids=["coefficient", "exponent", "d"])
def test_a_three_prime_key_with_a_wrong_number_is_refused(twostep, site, place):
    site.openssl("rsa -in key -traditional -outform DER -out made")
    damaged = bytearray((site.folder / "made").read_bytes())
    damaged[place] ^= 2
    site.write(made=bytes(damaged))
    assert "multi-prime" in check(twostep, site.config(cert="cert", key="made"), status=2).stderr


def test_a_key_whose_factors_are_not_prime_does_not_turn_the_kernel_off(twostep, site):
    """Such a key passes every check that is cheap enough for loading, and no signature of its is right."""
    p = rsa.generate_private_key(65537, 1024).public_key().public_numbers().n
    q = rsa.generate_private_key(65537, 2048).private_numbers().p
    while (p - 1) % 65537 == 0:
        p += 2
    d = pow(65537, -1, (p - 1) * (q - 1))
    numbers = rsa.RSAPrivateNumbers(
        p, q, d, d % (p - 1), d % (q - 1), pow(q, -1, p), rsa.RSAPublicNumbers(65537, p * q)
    )
    key = numbers.private_key(unsafe_skip_rsa_key_validation=True)
    formats = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    site.write(unsound=key.private_bytes(*formats))
    site.openssl("pkey -in unsound -pubout -out public")
    site.openssl("x509 -new -subj /CN=localhost -key key -force_pubkey public -out made")
    proxy = twostep(site.config(cert="made", key="unsound"))
    run("openssl", "s_client", "-connect", f"127.0.0.1:{proxy.port}", input="", check=False)
    proxy.wait_for_log("reason=internal_error")
    assert_no_faults(proxy)


def test_a_burst_of_handshakes_is_served(twostep, backend, ca, protocol):
    """The server stands still while they arrive, so that their signatures are due in one turn."""
    identity = ca.issue(key_type="rsa")
    config = {"workers": 1, "tls": {"certificates": [{"cert": identity.cert, "key": identity.key}]}}
    proxy = twostep(config, to=backend(echo_http))
    with ThreadPoolExecutor(9) as pool:
        with proxy.frozen():
            replies = [pool.submit(lambda: proxy.client(protocol).fetch().status) for _ in range(9)]
            assert not wait(replies, timeout=0.2).done
        assert [reply.result() for reply in replies] == [200] * 9
    assert_no_faults(proxy)


def test_speed_times_each_size_and_number_of_primes():
    rows = json.loads(run_twostep("speed", "--rsa", "--json", check=True, timeout=300).stdout)
    timed = {(row["bits"], row["primes"]) for row in rows if row["kernel"] == "boringssl" and row["us"] > 0}
    assert timed == {(bits, primes) for bits in (2048, 3072, 4096) for primes in (2, 3)}
