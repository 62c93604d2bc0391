"""Stapling. `openssl ocsp` answers, and real clients read the staples."""

import os
import re
import time
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509 import ocsp
from cryptography.x509.oid import AuthorityInformationAccessOID

from harness import Authority, free_port, reply, response, run, run_twostep, wait_until

FETCHES = "twostep_ocsp_fetches_total"


class Responder:
    """An intermediate authority, its certificate `site`, and what it says about that."""

    def __init__(self, folder, root):
        self.authority = Authority(folder, "issuer", parent=root)
        self.folder = self.authority.folder
        self.port = free_port()
        url = x509.UniformResourceIdentifier(f"http://localhost:{self.port}/status")
        access = x509.AuthorityInformationAccess(
            [x509.AccessDescription(AuthorityInformationAccessOID.OCSP, url)]
        )
        self.site = self.authority.issue(extensions=[access])
        key = self.authority.private_key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        (self.folder / "ca.key").write_bytes(key)

    def command(self, status="V", signer=None, site=None):
        revoked = "200101000000Z" if status == "R" else ""
        number = (site or self.site).certificate.serial_number
        serial = number.to_bytes((number.bit_length() + 7) // 8).hex().upper()
        (self.folder / "index").write_text(
            f"{status}\t491231235959Z\t{revoked}\t{serial}\tx\t/CN=x\n" * bool(status)
        )
        cert, key = signer or (self.authority.cert, self.folder / "ca.key")
        index = ("-index", self.folder / "index", "-CA", self.authority.cert)
        return ["openssl", "ocsp", *index, "-rsigner", cert, "-rkey", key]

    def answer(self, *options, site=None, **how):
        subject = (
            "-issuer",
            self.authority.cert,
            "-cert",
            (site or self.site).cert,
            "-no_nonce",
            "-noverify",
        )
        run(*self.command(site=site, **how), *options, *subject, "-respout", self.folder / "answer")
        return (self.folder / "answer").read_bytes()

    def answer_between(self, start, end):
        """A good response for these seconds from now, which openssl counts only in minutes."""
        this, following = (datetime.now(UTC) + timedelta(seconds=offset) for offset in (start, end))
        issuer, good = self.authority.certificate, ocsp.OCSPCertStatus.GOOD
        builder = ocsp.OCSPResponseBuilder().responder_id(ocsp.OCSPResponderEncoding.HASH, issuer)
        builder = builder.add_response(
            self.site.certificate, issuer, hashes.SHA1(), good, this, following, None, None
        )
        return builder.sign(self.authority.private_key, hashes.SHA256()).public_bytes(Encoding.DER)

    def delegate(self, usage="OCSPSigning", issuer=None):
        """The files of a certificate that answers for the authority, or claims to."""
        cert, key = self.folder / "delegate.pem", self.folder / "delegate.key"
        signing = ("-CA", self.authority.cert, "-CAkey", self.folder / "ca.key") if issuer is None else ()
        extension = ("-addext", f"extendedKeyUsage={usage}") if usage else ()
        new = (
            "-newkey",
            "rsa:2048",
            "-nodes",
            "-subj",
            f"/CN={issuer or 'delegate'}",
            "-out",
            cert,
            "-keyout",
            key,
        )
        run("openssl", "req", "-x509", "-config", os.devnull, *new, *signing, *extension)
        return cert, key

    def config(self, **files):
        return {"tls": {"certificates": [self.site.config | files]}}


@pytest.fixture
def responder(tmp_path, ca):
    return Responder(tmp_path, ca)


def staple(proxy, version="-tls1_3"):
    """The stapled response's thisUpdate and status, or None."""
    address = f"127.0.0.1:{proxy.port}"
    output = run(
        "openssl", "s_client", "-connect", address, "-servername", "localhost", "-status", version
    ).stdout
    if "OCSP response: no response sent" in output:
        return None
    return re.search(r"Cert Status: (\w+)\s+This Update: (.*)", output).groups()


def assert_curl_accepts_the_staple(proxy):
    for version in (["--tlsv1.3"], ["--tls-max", "1.2"]):
        assert proxy.curl("--cert-status", *version, proxy.url, check=False).returncode == 0


def test_a_staple_is_fetched_and_kept_over_a_reload(twostep, backend, responder):
    # `openssl ocsp -port` would listen on every interface, so requests reach it through a file.
    def ask_openssl(request):
        (responder.folder / "request").write_bytes(request.body)
        files = ("-reqin", responder.folder / "request", "-respout", responder.folder / "reply")
        run(*responder.command(), "-ndays", "1", "-noverify", *files)
        return response((responder.folder / "reply").read_bytes())

    server = backend(reply(ask_openssl), port=responder.port)
    proxy = twostep(responder.config())
    proxy.wait_for_metric("twostep_ocsp_stapled", 1)
    assert_curl_accepts_the_staple(proxy)
    [request] = server.requests
    assert (request.method, request.target) == ("POST", "/status")
    assert (request["Host"], request["Content-Type"]) == (
        f"localhost:{responder.port}",
        "application/ocsp-request",
    )

    server.stop()
    proxy.reload()
    assert_curl_accepts_the_staple(proxy)


def test_a_site_in_the_directory_is_stapled_even_after_a_reload(twostep, backend, responder, tmp_path):
    server = backend(reply(response(responder.answer("-ndays", "1"))), port=responder.port)
    (tmp_path / "localhost.pem").write_bytes(
        responder.site.cert.read_bytes() + responder.site.key.read_bytes()
    )
    config = {"tls": {"certificates": None, "certificate_directory": tmp_path}}
    proxy = twostep(config)
    wait_until(lambda: staple(proxy), "a staple")
    server.stop()
    proxy.reload(config)
    assert_curl_accepts_the_staple(proxy)


def test_a_staple_is_refreshed_until_the_certificate_is_revoked(twostep, backend, responder):
    revocation = []
    backend(
        reply(lambda _: response(revocation[0] if revocation else responder.answer_between(-600, 4))),
        port=responder.port,
    )
    proxy = twostep(responder.config())
    first = wait_until(lambda: staple(proxy), "a staple")
    assert 600 <= wait_until(lambda: proxy.metrics()("twostep_ocsp_staple_age_seconds")) <= 605
    wait_until(lambda: staple(proxy) not in (first, None), "a newer staple")
    revocation.append(responder.answer("-ndays", "1", status="R"))
    proxy.wait_for_log("revoked")
    assert staple(proxy) is None


def test_an_older_response_does_not_undo_a_revocation(twostep, backend, responder):
    older, answers = responder.answer_between(-600, 3600), [responder.answer("-ndays", "1", status="R")]
    backend(reply(lambda _: response(answers.pop() if answers else older)), port=responder.port)
    proxy = twostep(responder.config())
    proxy.wait_for_log("(?s)revoked.*superseded")
    assert staple(proxy) is None

    answers.append(responder.answer_between(1, 3600))  # As when a hold is lifted.
    wait_until(lambda: staple(proxy), "the newer staple")


def test_a_staple_is_withdrawn_when_it_goes_stale(twostep, backend, responder):
    server = backend(reply(lambda _: response(responder.answer_between(0, 4))), port=responder.port)
    proxy = twostep(responder.config())
    wait_until(lambda: staple(proxy), "a staple")
    server.stop()
    proxy.wait_for_metric("twostep_ocsp_stapled", 0)
    assert staple(proxy) is None and staple(proxy, "-tls1_2") is None
    assert not proxy.metrics().select("twostep_ocsp_staple_age_seconds")


def test_a_silent_responder_holds_up_neither_handshakes_nor_the_exit(twostep, backend, responder):
    server = backend(port=responder.port)
    proxy = twostep(responder.config())
    server.accept().read_request()
    assert staple(proxy) is None
    assert proxy.metrics()(FETCHES) == 0  # The fetch is still waiting.


def test_an_endless_chunk_size_from_a_responder_does_not_pile_up(twostep, backend, responder):
    server = backend(port=responder.port)
    proxy = twostep(responder.config())
    fetch = server.accept()
    fetch.read_request()
    before = proxy.memory()
    with pytest.raises(ConnectionError):
        fetch.send(response(None, headers={"Transfer-Encoding": "chunked"}) + b"0" * (32 << 20))
    proxy.wait_for_log("its answer is too long")
    proxy.assert_memory_below(before + (4 << 20))


def test_a_failing_responder_is_retried_after_longer_and_longer_pauses(twostep, backend, responder):
    answers = [response(status=503), response(bytes(100_000)), response(responder.answer("-ndays", "1"))]
    times = []

    def answer(_):
        times.append(time.monotonic())
        return answers[len(times) - 1]

    backend(reply(answer), port=responder.port)
    proxy = twostep(responder.config())
    wait_until(lambda: len(times) == 3, "two retries")
    proxy.wait_for_metric(FETCHES, 1, result="ok")
    assert times[1] - times[0] > 0.9 and times[2] - times[1] > 1.9
    assert_curl_accepts_the_staple(proxy)


def test_a_certificate_without_a_responder_is_normal(twostep):
    proxy = twostep()
    assert staple(proxy) is None
    assert "OCSP" not in proxy.log and not proxy.metrics().select("twostep_ocsp_stapled")


def serve_file(twostep, responder, contents):
    (responder.folder / "staple").write_bytes(contents)
    return twostep(responder.config(ocsp_file=responder.folder / "staple"))


GOOD = {
    "from a delegate": lambda r: r.answer("-ndays", "1", signer=r.delegate()),
    "named by SHA-256": lambda r: r.answer("-ndays", "1", "-sha256", "-resp_key_id", "-resp_no_certs"),
    "without a next update": lambda r: r.answer(),
}


@pytest.mark.parametrize("kind", GOOD)
def test_ocsp_file(twostep, responder, kind):
    proxy = serve_file(twostep, responder, GOOD[kind](responder))
    assert staple(proxy)[0] == staple(proxy, "-tls1_2")[0] == "good"


def test_check_warns_if_an_ocsp_file_cannot_be_verified(twostep, responder):
    (responder.folder / "staple").write_bytes(responder.answer("-ndays", "1"))
    path = twostep(responder.config(ocsp_file=responder.folder / "staple"), start=False).config_path
    warning = f"cannot be checked; append the issuer's certificate to {responder.site.cert}"
    assert warning not in run_twostep("check", "-c", path, check=True).stderr
    responder.site.cert.write_bytes(responder.site.certificate.public_bytes(Encoding.PEM))
    assert warning in run_twostep("check", "-c", path, check=True).stderr


BAD = {
    "stale": (lambda r: r.answer_between(-7200, -3600), "went stale"),
    "early": (lambda r: r.answer_between(3600, 7200), "in the future"),
    "mismatched": (lambda r: r.answer(site=r.authority.issue()), "another certificate"),
    "revoked": (lambda r: r.answer(status="R"), "revoked"),
    "unknown": (lambda r: r.answer(status=""), "does not know"),
    "bad signature": (lambda r: r.answer("-badsig"), "signature"),
    "signed by the site": (lambda r: r.answer(signer=(r.site.cert, r.site.key)), "signature"),
    "signed without the usage": (lambda r: r.answer(signer=r.delegate(usage=None)), "signature"),
    "signed by a namesake": (lambda r: r.answer(signer=r.delegate(issuer="issuer")), "signature"),
    "cut short": (lambda r: r.answer()[:-1], "not an OCSP response"),
    "try later": (lambda r: bytes.fromhex("30030a0103"), "declined"),
}


@pytest.mark.parametrize("kind", BAD)
def test_a_bad_response_is_never_stapled(twostep, responder, kind):
    make, cause = BAD[kind]
    proxy = serve_file(twostep, responder, make(responder))
    proxy.wait_for_log(f"is not stapled: .*{cause}")
    assert staple(proxy) is None


def test_a_rewritten_ocsp_file_is_taken_up_unless_it_is_unusable(twostep, responder):
    proxy = serve_file(twostep, responder, responder.answer_between(-7200, -3600))
    (responder.folder / "staple").write_bytes(responder.answer("-ndays", "1"))
    proxy.wait_for_metric("twostep_ocsp_stapled", 1)
    assert_curl_accepts_the_staple(proxy)

    (responder.folder / "staple").write_bytes(b"<html>Bad Gateway")
    proxy.wait_for_log("(?s)not an OCSP response.*certificate reloaded")
    assert_curl_accepts_the_staple(proxy)

    (responder.folder / "staple").write_bytes(responder.answer(status="R"))
    proxy.wait_for_metric("twostep_ocsp_stapled", 0)
    assert proxy.metrics()(FETCHES) == 0
