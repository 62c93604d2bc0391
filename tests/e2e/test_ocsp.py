"""Stapling. `openssl ocsp` answers, and real clients read the staples."""

import base64
import os
import re
import time
from datetime import UTC, datetime, timedelta
from urllib.parse import unquote

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509 import ocsp
from cryptography.x509.oid import AuthorityInformationAccessOID

from harness import Authority, free_port, reply, response, run, run_twostep, server_context, wait_until

FETCHES = "twostep_ocsp_fetches_total"
NEW_CERTIFICATE = ("openssl", "req", "-x509", "-config", os.devnull)
PSS = ("-rsigopt", "rsa_padding_mode:pss")


class Responder:
    """An intermediate authority, its certificate `site`, and what it says about that."""

    def __init__(self, folder, root, path="/status", scheme="http"):
        self.authority = Authority(folder, "issuer", parent=root)
        self.folder = self.authority.folder
        self.port = free_port()
        url = x509.UniformResourceIdentifier(f"{scheme}://localhost:{self.port}{path}")
        access = x509.AuthorityInformationAccess(
            [x509.AccessDescription(AuthorityInformationAccessOID.OCSP, url)]
        )
        self.site = self.authority.issue(extensions=[access])

    def command(self, status="V", signer=None, site=None):
        revoked = "200101000000Z" if status == "R" else ""
        number = (site or self.site).certificate.serial_number
        serial = number.to_bytes((number.bit_length() + 7) // 8).hex().upper()
        (self.folder / "index").write_text(
            f"{status}\t491231235959Z\t{revoked}\t{serial}\tx\t/CN=x\n" * bool(status)
        )
        cert, key = signer or (self.authority.cert, self.authority.key)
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

    def answer_request(self, request):
        """`openssl ocsp -port` would listen on every interface, so requests reach it through a file."""
        in_url = unquote(request.target.rpartition("/")[2])
        der = base64.b64decode(in_url, validate=True) if request.method == "GET" else request.body
        (self.folder / "request").write_bytes(der)
        files = ("-reqin", self.folder / "request", "-respout", self.folder / "reply")
        run(*self.command(), "-ndays", "1", "-noverify", *files)
        return response((self.folder / "reply").read_bytes())

    def become_rsa(self, algorithm):
        """Gives the authority an RSA or RSA-PSS key, with which it issues `site` anew."""
        authority = self.authority
        run("openssl", "genpkey", "-algorithm", algorithm, "-out", authority.key)
        run(*NEW_CERTIFICATE, "-subj", "/CN=issuer", "-key", authority.key, "-out", authority.cert)
        signing = ("-CA", authority.cert, "-CAkey", authority.key)
        leaf = run(*NEW_CERTIFICATE, "-subj", "/CN=localhost", "-key", self.site.key, *signing).stdout
        self.site.cert.write_text(leaf + authority.cert.read_text())
        self.site.certificate = x509.load_pem_x509_certificate(leaf.encode())

    def answer_between(self, start, end):
        """A good response for these seconds from now, which openssl counts only in minutes."""
        this, following = (datetime.now(UTC) + timedelta(seconds=offset) for offset in (start, end))
        issuer, good = self.authority.certificate, ocsp.OCSPCertStatus.GOOD
        builder = ocsp.OCSPResponseBuilder().responder_id(ocsp.OCSPResponderEncoding.HASH, issuer)
        builder = builder.add_response(
            self.site.certificate, issuer, hashes.SHA1(), good, this, following, None, None
        )
        return builder.sign(self.authority.private_key, hashes.SHA256()).public_bytes(Encoding.DER)

    def delegate(self, usage="OCSPSigning", issuer=None, options=()):
        """The files of a certificate that answers for the authority, or claims to."""
        cert, key = self.folder / "delegate.pem", self.folder / "delegate.key"
        signing = ("-CA", self.authority.cert, "-CAkey", self.authority.key) if issuer is None else ()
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
        run(*NEW_CERTIFICATE, *new, *signing, *extension, *options)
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
    server = backend(reply(responder.answer_request), port=responder.port)
    proxy = twostep(responder.config())
    proxy.wait_for_metric("twostep_ocsp_stapled", 1)
    assert_curl_accepts_the_staple(proxy)
    [request] = server.requests
    assert (request.method, request["Host"]) == ("GET", f"localhost:{responder.port}")
    assert re.fullmatch("/status/([A-Za-z0-9]|%2B|%2F|%3D)+", request.target)

    server.stop()
    proxy.reload()
    assert_curl_accepts_the_staple(proxy)


@pytest.mark.parametrize(
    ("path", "method", "target"),
    [
        ("", "GET", "/M[^/]+"),
        ("/", "GET", "/M[^/]+"),
        ("/" + "a" * 140, "POST", "/a+"),
        ("/status?ca=1", "POST", r"/status\?ca=1"),
    ],
    ids=["no path", "slash", "long", "query"],
)
def test_a_request_goes_in_the_url_if_it_fits(twostep, backend, tmp_path, ca, path, method, target):
    responder = Responder(tmp_path, ca, path)
    server = backend(reply(responder.answer_request), port=responder.port)
    twostep(responder.config()).wait_for_metric("twostep_ocsp_stapled", 1)
    [request] = server.requests
    assert request.method == method and re.fullmatch(target, request.target)


@pytest.mark.parametrize("name, outcome", [("localhost", "ok"), ("other.test", "failed")])
def test_a_responder_may_be_behind_tls_if_it_verifies(twostep, backend, ca, tmp_path, name, outcome):
    responder = Responder(tmp_path, ca, scheme="https")
    backend(reply(responder.answer_request), port=responder.port, tls=server_context(ca.issue(name)))
    proxy = twostep(responder.config(), env={"SSL_CERT_FILE": str(ca.cert)})
    wait_until(lambda: proxy.metrics()(FETCHES), "a fetch")
    assert {sample.labels["result"] for sample in proxy.metrics().select(FETCHES) if sample.value} == {
        outcome
    }


REFUSALS_OF_GET = {
    "405": lambda r: response(status=405),
    "web page": lambda r: response(b"<html>OCSP responder"),
    "malformed request": lambda r: response(bytes.fromhex("30030a0101")),
    "stale copy from a cache": lambda r: response(r.answer_between(-7200, -3600)),
    "closed connection": lambda r: b"",
}


@pytest.mark.parametrize("refusal", REFUSALS_OF_GET)
def test_post_follows_a_get_that_fails(twostep, backend, responder, refusal):
    server = backend(port=responder.port)
    proxy = twostep(responder.config())
    with server.accept() as first:
        assert first.read_request().method == "GET"
        first.send(REFUSALS_OF_GET[refusal](responder))
    second = server.accept()
    request = second.read_request()
    assert (request.method, request.target) == ("POST", "/status")
    assert request["Content-Type"] == "application/ocsp-request"
    second.send(responder.answer_request(request))
    proxy.wait_for_metric(FETCHES, 1, result="ok")
    assert proxy.metrics()(FETCHES) == 1 and "no OCSP response" not in proxy.log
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


def test_a_directory_that_is_configured_again_is_stapled_again(twostep, backend, responder, tmp_path):
    (tmp_path / "localhost.pem").write_bytes(
        responder.site.cert.read_bytes() + responder.site.key.read_bytes()
    )
    config = {"tls": {"certificates": None, "certificate_directory": tmp_path}}
    proxy = twostep(config)
    with proxy.connect():  # Holds on to the directory.
        wait_until(lambda: proxy.metrics()(FETCHES, result="failed"), "a failed fetch")
        proxy.reload({})
        backend(reply(response(responder.answer("-ndays", "1"))), port=responder.port)
        proxy.reload(config)
        wait_until(lambda: staple(proxy), "a staple")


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
    server.accept().close()
    proxy.wait_for_log(
        "GET: its answer is malformed: a chunk's size line is too long.*; POST: the connection failed"
    )
    proxy.assert_memory_below(before + (4 << 20))


def test_a_failing_responder_is_retried_after_longer_and_longer_pauses(twostep, backend, responder):
    failures = [response(status=503)] * 2 + [response(bytes(100_000))] * 2  # A GET and a POST each time.
    answers = [*failures, response(responder.answer("-ndays", "1"))]
    times = []

    def answer(_):
        times.append(time.monotonic())
        return answers[len(times) - 1]

    backend(reply(answer), port=responder.port)
    proxy = twostep(responder.config())
    wait_until(lambda: len(times) == 5, "two retries")
    proxy.wait_for_metric(FETCHES, 1, result="ok")
    assert times[2] - times[1] > 0.9 and times[4] - times[3] > 1.9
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


@pytest.mark.parametrize(
    "options",
    [
        "",  # The longest salt.
        "-rsigopt rsa_pss_saltlen:digest",
        "-rsigopt rsa_pss_saltlen:0 -rmd sha512",
        "-rsigopt rsa_pss_saltlen:20 -rmd sha1",  # Every parameter is left out.
        "-rsigopt rsa_mgf1_md:sha1 -rmd sha384",
    ],
)
def test_rsa_pss_with_any_parameters_is_verified(twostep, responder, options):
    answer = responder.answer(*PSS, *options.split(), signer=responder.delegate())
    assert staple(serve_file(twostep, responder, answer))[0] == "good"


@pytest.mark.parametrize("algorithm", ["RSA", "RSA-PSS"])
@pytest.mark.parametrize("delegated", [False, True], ids=["itself", "delegate"])
def test_an_authority_that_signs_with_rsa_pss_can_revoke(twostep, responder, algorithm, delegated):
    responder.become_rsa(algorithm)
    signer = responder.delegate(options=("-sigopt", "rsa_padding_mode:pss")) if delegated else None
    proxy = serve_file(twostep, responder, responder.answer(*PSS, signer=signer))
    assert staple(proxy)[0] == "good"
    (responder.folder / "staple").write_bytes(responder.answer(*PSS, signer=signer, status="R"))
    proxy.wait_for_log("the certificate is revoked")
    proxy.wait_for_metric("twostep_ocsp_stapled", 0)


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
    "bad PSS signature": (lambda r: r.answer(*PSS, "-badsig", signer=r.delegate()), "signature"),
    "PSS by a namesake": (
        lambda r: r.answer(*PSS, signer=r.delegate(issuer="issuer", options=("-sigopt", PSS[1]))),
        "signature",
    ),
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
