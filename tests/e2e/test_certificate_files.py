"""Certificates and keys as the tools write them and as people then treat them."""

import base64
import re
import ssl
import textwrap

import pytest

from harness import Authority, run, run_twostep

PASSPHRASE = "correct hörse "
LOCK = "-passout file:pass"
PKCS12 = "pkcs12 -export -in cert -inkey key"


@pytest.fixture(scope="module")
def issuers(ca, tmp_path_factory):
    """Two intermediates below the trusted root, the lower one first."""
    upper = Authority(tmp_path_factory.mktemp("issuers"), "upper", parent=ca)
    return Authority(upper.folder, "lower", parent=upper), upper


@pytest.fixture(scope="module")
def identities(issuers):
    return {key_type: issuers[0].issue(key_type=key_type) for key_type in ("ecdsa", "rsa", "p384", "ed25519")}


class Site:
    """A folder with the files `cert`, `key` and `pass`, in which to make others."""

    def __init__(self, folder, identity):
        self.folder = folder
        self.cert, self.key = identity.cert.read_text(), identity.key.read_text()
        self.write(cert=self.cert, key=self.key, **{"pass": PASSPHRASE + "\n"})

    def write(self, **files):
        for name, contents in files.items():
            (self.folder / name).write_bytes(contents.encode() if isinstance(contents, str) else contents)

    def openssl(self, commands):
        for command in commands.split(";"):
            run("openssl", *command.split(), cwd=self.folder)

    def config(self, **names):
        return {"tls": {"certificates": [{key: name and self.folder / name for key, name in names.items()}]}}


def blocks(pem):
    return re.findall(r"-----BEGIN CERTIFICATE-----\n.*?-----END CERTIFICATE-----\n", pem, re.S)


def chain_served(proxy):
    address = f"127.0.0.1:{proxy.port}"
    verify = ("-CAfile", proxy.ca.cert, "-verify_return_error")
    return blocks(run("openssl", "s_client", "-connect", address, "-showcerts", *verify).stdout)


def check(twostep, config, status=0):
    result = run_twostep("check", "-c", twostep(config, start=False).config_path)
    assert result.returncode == status, result.stderr
    return result


@pytest.mark.parametrize(
    ("key_type", "command"),
    [
        ("rsa", "rsa -in key -traditional"),
        ("rsa", "rsa -in key -traditional -outform DER"),
        ("rsa", f"rsa -in key -traditional -aes256 {LOCK}"),
        ("ecdsa", "ec -in key"),
        ("ecdsa", "ec -in key -outform DER"),
        ("ecdsa", f"ec -in key -des3 {LOCK}"),
        ("ecdsa", "pkcs8 -topk8 -in key -nocrypt -outform DER"),
        ("ecdsa", f"pkcs8 -topk8 -in key {LOCK}"),
        ("ecdsa", f"pkcs8 -topk8 -in key -outform DER {LOCK}"),
        ("p384", "pkey -in key -text"),
        ("ed25519", "pkey -in key"),
    ],
)
def test_key_formats(twostep, tmp_path, identities, key_type, command):
    site = Site(tmp_path, identities[key_type])
    site.openssl(f"{command} -out made")
    proxy = twostep(site.config(cert="cert", key="made", passphrase_file="pass"))
    assert chain_served(proxy) == blocks(site.cert)


@pytest.mark.parametrize(
    ("command", "files"),
    [
        (f"{PKCS12} {LOCK}", {"passphrase_file": "pass"}),
        (f"{PKCS12} {LOCK} -legacy", {"passphrase_file": "pass"}),
        (f"{PKCS12} -passout pass:", {}),
        (f"{PKCS12} -passout pass: -out p12; pkcs12 -in p12 -passin pass: -nodes", {}),
        ("crl2pkcs7 -nocrl -certfile cert", {"key": "key"}),
        ("crl2pkcs7 -nocrl -certfile cert -outform DER", {"key": "key"}),
    ],
)
def test_bundle_formats(twostep, tmp_path, identities, command, files):
    site = Site(tmp_path, identities["ecdsa"])
    site.openssl(f"{command} -out made")
    assert chain_served(twostep(site.config(cert="made", **files))) == blocks(site.cert)


TREATMENTS = {
    "notepad": lambda pem: pem.replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell": lambda pem: pem.replace("\n", "\r\n").encode("utf-16"),
    "indented": lambda pem: textwrap.indent(pem, " \t\N{NO-BREAK SPACE}"),
    "cat without final newlines": lambda pem: pem.replace("-----\n-----", "----------").rstrip(),
    "one line": lambda pem: pem.replace("\n", " "),
    "among other things": lambda pem: (
        "Grüße: your certificate\n-----BEGIN DH PARAMETERS-----\nAAAA\n-----END DH PARAMETERS-----\n"
        f"{textwrap.indent(pem[:200], '# ')}\n{pem}-- \nSent from my phone"
    ),
    "der": lambda pem: b"".join(map(base64.b64decode, re.findall(r"BEGIN.*\n([^-]+)", pem))),
}


@pytest.mark.parametrize("treatment", TREATMENTS)
def test_one_file_however_it_was_saved(twostep, tmp_path, identities, treatment):
    site = Site(tmp_path, identities["ecdsa"])
    site.write(both=TREATMENTS[treatment](site.key + site.cert))
    proxy = twostep(site.config(cert="both"))
    assert chain_served(proxy) == blocks(site.cert)
    assert str(tmp_path / "both") not in "".join(re.findall("(?i)warn.*", proxy.log))


def test_an_encrypted_key_and_its_passphrase_from_notepad(twostep, tmp_path, identities):
    site = Site(tmp_path, identities["ecdsa"])
    site.openssl(f"ec -in key -aes128 {LOCK} -out locked")
    save = TREATMENTS["notepad"]
    site.write(locked=save((tmp_path / "locked").read_text()), phrase=save(PASSPHRASE + "\n"))
    check(twostep, site.config(cert="cert", key="locked", passphrase_file="phrase"))


def test_the_chain_is_ordered_and_no_longer_than_it_must_be(twostep, tmp_path, ca, identities, issuers):
    site = Site(tmp_path, identities["ecdsa"])
    leaf, lower, upper = blocks(site.cert)
    namesake = Authority(tmp_path, "lower", parent=issuers[1]).cert.read_text()  # With another key.
    site.write(cert=ca.cert.read_text() + namesake + upper + leaf + upper + leaf, key=lower + site.key)
    proxy = twostep(site.config(cert="cert", key="key"))
    assert chain_served(proxy) == [leaf, lower, upper]
    proxy.wait_for_log("is not part of the chain")


NEW_CERT = "req -x509 -key made -subj /CN=a.test -out cert"


@pytest.mark.parametrize(
    ("commands", "files", "cause"),
    [
        ("genpkey -algorithm ED25519 -out made", {}, "does not match the certificate"),
        ("pkey -in key -pubout -out made", {}, "a public key but no private key"),
        ("x509 -in cert -out made", {"cert": "made", "key": None}, "no private key"),
        ("pkey -in key -out made", {"cert": "made"}, "no certificate, only a private key"),
        ("req -new -key key -subj /CN=a -out made", {"cert": "made", "key": "key"}, "signing request"),
        ("req -new -key key -subj /CN=a -outform DER -out made", {"cert": "made"}, "signing request"),
        ("x509 -in cert -noout -text -out made", {"cert": "made", "key": "key"}, "no certificate"),
        (f"genrsa -primes 3 -aes128 {LOCK} -out made 1024", {"passphrase_file": "pass"}, "multi-prime"),
        (f"genpkey -algorithm RSA-PSS -pkeyopt rsa_keygen_bits:1024 -out made; {NEW_CERT}", {}, "RSA-PSS"),
        (f"ecparam -name secp256k1 -genkey -out made; {NEW_CERT}", {}, "a curve other than"),
        (f"ecparam -name secp224r1 -genkey -out made; {NEW_CERT}", {}, "a curve other than"),
        (f"pkcs8 -topk8 -in key {LOCK} -out made", {}, "is encrypted; .* passphrase_file"),
        (f"ec -in key -aes128 {LOCK} -out made", {}, "is encrypted; .* passphrase_file"),
        (f"{PKCS12} {LOCK} -out made", {"cert": "made"}, "is encrypted; .* passphrase_file"),
        (
            "pkcs8 -topk8 -in key -passout pass:other -out made",
            {"passphrase_file": "pass"},
            "this passphrase",
        ),
        ("ec -in key -aes128 -passout pass:other -out made", {"passphrase_file": "pass"}, "this passphrase"),
        (f"{PKCS12} -passout pass:other -out made", {"passphrase_file": "pass"}, "this passphrase"),
    ],
)
def test_what_cannot_be_used_is_named_with_its_cause(twostep, tmp_path, identities, commands, files, cause):
    site = Site(tmp_path, identities["ecdsa"])
    site.openssl(commands)
    error = check(twostep, site.config(**{"cert": "cert", "key": "made"} | files), status=2).stderr
    assert str(tmp_path / "made") in error
    assert re.search(cause, error), error


@pytest.mark.parametrize("magic", ["feedfeed", "cececece"], ids=["JKS", "JCEKS"])
def test_a_java_keystore_is_recognised(twostep, tmp_path, identities, magic):
    site = Site(tmp_path, identities["ecdsa"])
    site.write(store=bytes.fromhex(f"{magic} 00000002 00000000"))
    assert "keytool -importkeystore" in check(twostep, site.config(cert="store"), status=2).stderr
    error = check(twostep, {"tls": {"client_auth": {"ca": tmp_path / "store"}}}, status=2).stderr
    assert "keytool -list -rfc" in error and "passphrase_file" not in error


def test_pkcs12_in_pem_loads(twostep, tmp_path, identities):
    site = Site(tmp_path, identities["ecdsa"])
    inputs = ("--load-certificate", "cert", "--load-privkey", "key", "--p12-name", "site")
    lock = ("--pkcs-cipher", "3des-pkcs12", "--password", "secret")
    site.write(made=run("certtool", "--to-p12", *inputs, *lock, cwd=tmp_path).stdout, phrase="secret")
    assert chain_served(twostep(site.config(cert="made", passphrase_file="phrase"))) == blocks(site.cert)


def test_a_file_is_not_said_to_hold_what_the_other_one_does(twostep, tmp_path, identities):
    site = Site(tmp_path, identities["ecdsa"])
    site.write(empty="")
    error = check(twostep, site.config(cert="empty", key="key"), status=2).stderr
    assert "empty holds no certificate;" in error


@pytest.mark.parametrize(
    ("subject", "names"),
    [("CN=a.test,CN=Computers,DC=test", "a.test"), ("CN=a.test,CN=b.test", "a.test, b.test")],
)
def test_without_alternative_names_the_last_common_name_leads(twostep, issuers, subject, names):
    result = check(
        twostep, {"tls": {"certificates": [issuers[0].issue(subject=subject, days=(-9, 1)).config]}}
    )
    assert f"# {names} (ECDSA" in result.stdout
    assert 'the certificate "a.test"' in result.stderr


def test_check_lists_names_key_types_and_expiry(twostep, identities):
    result = check(twostep, {"tls": {"certificates": [identities["rsa"].config, identities["p384"].config]}})
    expiry = identities["rsa"].certificate.not_valid_after_utc
    for fact in ("*.example.test", "RSA 2048", "ECDSA P-384", f"{expiry:%Y-%m-%d %H:%M}"):
        assert fact in result.stdout
    assert "cert.pem" not in result.stderr


@pytest.mark.parametrize(
    ("days", "warning"), [((-80, 5), "expires soon"), ((-9, -1), "expired on"), ((2, 90), "not valid until")]
)
def test_check_warns_about_dates(twostep, issuers, days, warning):
    assert warning in check(twostep, {"tls": {"certificates": [issuers[0].issue(days=days).config]}}).stderr


def test_check_warns_about_a_missing_intermediate(twostep, tmp_path, identities):
    site = Site(tmp_path, identities["ecdsa"])
    site.write(cert=ssl.PEM_cert_to_DER_cert(blocks(site.cert)[0]))
    warnings = check(twostep, site.config(cert="cert", key="key")).stderr
    assert re.search('issuer "lower".* intermediate may be missing', warnings)
