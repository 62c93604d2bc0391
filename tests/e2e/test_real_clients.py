"""Four independent TLS stacks move large bodies through twostep to nginx and back."""

import subprocess
import tempfile
import time

import pytest

from harness import build_go, cpu_has, payload, request, run

BODY = payload(2_100_017)
SUITES = {
    "aes-128-gcm": "AES_128_GCM_SHA256",
    "aes-256-gcm": "AES_256_GCM_SHA384",
    "chacha20-poly1305": "CHACHA20_POLY1305_SHA256",
}
ROUND_TRIP = request("/file", "PUT", body=BODY) + request("/file", headers={"Connection": "close"})

each_version = pytest.mark.parametrize("version", ["1.2", "1.3"])
needs_aes = pytest.mark.skipif(not cpu_has("aes"), reason="without AES instructions every client gets ChaCha")


def suite_name(cipher, version):
    return {"1.2": "TLS_ECDHE_ECDSA_WITH_", "1.3": "TLS_"}[version] + SUITES[cipher]


# Each client uploads BODY and returns what it then downloads, on one connection.


def curl(proxy, version, *options):
    common = ["--fail", "--tls-max", version, *options, f"{proxy.url}/file"]
    upload = ["--upload-file", "-", "--output", "/dev/null", *common]
    download = ["--noproxy", "*", "--cacert", proxy.ca.cert, *common]
    return proxy.curl(*upload, "--next", *download, input=BODY, text=False).stdout


def curl_http1(proxy, version):
    return curl(proxy, version, "--http1.1")


def openssl(proxy, version):
    options = ["-quiet", "-verify_return_error", "-CAfile", proxy.ca.cert, "-tls" + version.replace(".", "_")]
    return pipe_through("openssl", "s_client", *options, f"127.0.0.1:{proxy.port}")


def gnutls(proxy, version):
    options = ["--logfile=/dev/null", f"--priority=NORMAL:-VERS-ALL:+VERS-TLS{version}"]
    return pipe_through("gnutls-cli", *options, "--x509cafile", proxy.ca.cert, "-p", proxy.port, "localhost")


def pipe_through(*command):
    with tempfile.TemporaryFile() as requests:
        requests.write(ROUND_TRIP)
        requests.seek(0)
        client = subprocess.Popen(map(str, command), stdin=requests, stdout=subprocess.PIPE, pipesize=1 << 20)
    responses = b""
    with client:
        while data := client.stdout.read1(1 << 20):
            responses += data
            time.sleep(
                0.02
            )  # gnutls-cli writes each byte alone; waking for each would take ten times as long.
    assert client.returncode == 0
    return responses.partition(b"HTTP/1.1 200 OK")[2].partition(b"\r\n\r\n")[2]


def run_go(proxy, version, env=None):
    command = [build_go("goclient"), "-ca", proxy.ca.cert, "-tls", version, f"{proxy.url}/file"]
    return run(*command, input=BODY, text=False, env=env)


def go(proxy, version):
    return run_go(proxy, version).stdout


def assert_only_traffic(proxy, cipher, version):
    proxy.wait_for_metric("twostep_connections", 0)
    metrics = proxy.metrics()
    labels = {"version": version, "suite": suite_name(cipher, version), "cipher": cipher}
    assert metrics("twostep_handshakes_total", **labels) == metrics("twostep_handshakes_total") == 1
    for direction in ("in", "out"):
        moved = metrics("twostep_plaintext_bytes_total", cipher=cipher, direction=direction)
        assert moved == metrics("twostep_plaintext_bytes_total", direction=direction)
        assert len(BODY) < moved < 1.02 * len(BODY)
        assert metrics("twostep_records_total", cipher=cipher, direction=direction) >= len(BODY) / 2**14


@each_version
@pytest.mark.parametrize("cipher", SUITES)
@pytest.mark.parametrize(
    "client, engine",
    [*((client, "native") for client in (curl, curl_http1, openssl, gnutls, go)), (curl, "boringssl")],
)
def test_bodies_arrive_intact(twostep, nginx, client, engine, cipher, version):
    site = nginx()
    policy = {"ciphers": suite_name(cipher, "1.2"), "ciphers_tls13": suite_name(cipher, "1.3")}
    proxy = twostep({"tls": policy | {"record_engine": engine}}, to=site)

    assert client(proxy, version) == BODY
    assert (site.root / "file").read_bytes() == BODY
    assert_only_traffic(proxy, cipher, version)


@needs_aes
@each_version
@pytest.mark.parametrize(
    "godebug, cipher, leaning", [("", "aes-128-gcm", "aes"), ("cpu.aes=off", "chacha20-poly1305", "chacha")]
)
def test_go_gets_the_cipher_that_its_cpu_runs_fastest(twostep, nginx, version, godebug, cipher, leaning):
    proxy = twostep(to=nginx())
    result = run_go(proxy, version, {"GODEBUG": godebug})

    assert result.stdout == BODY
    assert result.stderr.decode().strip() == suite_name(cipher, version)
    assert_only_traffic(proxy, cipher, version)
    choice = {"cipher": cipher, "leaning": leaning, "reason": f"client_prefers_{leaning}"}
    assert proxy.metrics()("twostep_cipher_choices_total", **choice) == 1


@needs_aes
@each_version
def test_curl_gets_aes_although_it_lists_chacha_before_aes_128(twostep, nginx, version):
    proxy = twostep(to=nginx())
    assert curl(proxy, version) == BODY
    assert_only_traffic(proxy, "aes-128-gcm", version)


@pytest.mark.skipif(not cpu_has("aes", "pclmulqdq", "avx2"), reason="this CPU falls back to BoringSSL")
def test_every_cipher_runs_on_an_own_kernel(twostep):
    samples = twostep().metrics().select("twostep_kernel_info")
    kernels = {sample.labels["cipher"]: sample.labels["kernel"] for sample in samples}
    assert all(kernels[cipher] != "boringssl" for cipher in SUITES), kernels


@each_version
@pytest.mark.parametrize("client", [curl, gnutls, go])
def test_an_rsa_certificate_serves_as_well(twostep, nginx, ca, client, version):
    proxy = twostep({"tls": {"certificates": [ca.issue(key_type="rsa").config]}}, to=nginx())
    assert client(proxy, version) == BODY
