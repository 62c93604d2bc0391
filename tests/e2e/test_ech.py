"""Encrypted Client Hello, with Go's client over TCP and QUIC, and with BoringSSL's."""

import base64
import json
import socket
import subprocess

import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from harness import PATIENCE, Connection, build_go, named, run
from test_ech_key import PUBLIC, ech_key, new_key
from test_explain import explain, hello, verdict

HIDDEN = "hidden.test"
HELLOS = "twostep_ech_hellos_total"
AES_128, AES_256, CHACHA = "TLS_AES_128_GCM_SHA256", "TLS_AES_256_GCM_SHA384", "TLS_CHACHA20_POLY1305_SHA256"


@pytest.fixture(params=["tcp", pytest.param("quic", marks=pytest.mark.http3)])
def transport(request):
    return request.param


@pytest.fixture
def key_file(tmp_path):
    return tmp_path / "ech.key"


@pytest.fixture
def published(key_file):
    """The `ech` value of the key that the proxy has."""
    return new_key(key_file)


@pytest.fixture
def stale(tmp_path):
    """The same for a key that it lacks."""
    return new_key(tmp_path / "stale.key")


@pytest.fixture
def serve(twostep, backend, ca, key_file, published):
    """`serve(listeners=None, **tls)` gives a proxy at which PUBLIC and HIDDEN are two separate sites."""

    def create(listeners=None, start=True, **tls):
        routes = [{"host": HIDDEN, "upstream": "hidden"}, {"host": PUBLIC, "upstream": "public"}]
        certificates = [ca.issue(PUBLIC).config, ca.issue(HIDDEN).config]
        config = {
            "listeners": [{"routes": routes} | listener for listener in listeners or [{}]],
            "upstreams": {name: {"servers": [backend(named(name))]} for name in ("hidden", "public")},
            "tls": {"ech": {"key_file": key_file}, "certificates": certificates} | tls,
            "timeouts": {"drain": "100ms"},  # Go may exit before it has said farewell over QUIC.
        }
        return twostep(config, start=start)

    return create


def go(proxy, ech, transport="tcp", *options, name=HIDDEN, port=None):
    """A report on each connection that Go makes."""
    options = ["-ca", proxy.ca.cert, "-ech", ech, *["-quic"] * (transport == "quic"), *options]
    output = run(build_go("quicgo/ech"), *options, f"https://{name}:{port or proxy.port}/").stdout
    return [json.loads(line) for line in output.splitlines()]


def outcomes(reports):
    return [report["outcome"] for report in reports]


def bssl_command(proxy, ech, *options, name=HIDDEN, port=None):
    if ech:
        configs = proxy.folder / "configs.bin"
        configs.write_bytes(base64.b64decode(ech))
        options = ["-ech-config-list", configs, *options]
    address = f"127.0.0.1:{port or proxy.port}"
    return [
        "bssl-tool",
        "client",
        "-connect",
        address,
        "-server-name",
        name,
        "-root-certs",
        proxy.ca.cert,
        *options,
    ]


def bssl(proxy, ech, *options, name=HIDDEN):
    """What bssl-tool says of a connection on which it makes one request, and the response."""
    command = bssl_command(proxy, ech, *options, name=name)
    # Its input stays open, because it would take the end for a reason to hang up.
    ours, its = socket.socketpair()
    with ours, its:
        ours.sendall(f"GET / HTTP/1.1\r\nHost: {name}\r\nConnection: close\r\n\r\n".encode())
        result = subprocess.run(command, stdin=its, capture_output=True, text=True, timeout=PATIENCE)
    return result.stderr + result.stdout


def counts(proxy):
    metrics = proxy.metrics()
    return {sample.labels["result"]: sample.value for sample in metrics.select(HELLOS) if sample.value}


def test_the_inner_name_picks_the_certificate_and_the_route(serve, published, transport, engine):
    proxy = serve(record_engine=engine)
    (report,) = go(proxy, published, transport)
    assert (report["outcome"], report["certificate"], report["body"]) == ("accepted", HIDDEN, "hidden")
    assert counts(proxy) == {"accepted": 1}


def test_go_retries_with_the_newest_key_alone(serve, key_file, stale, transport):
    newest = ech_key(key_file, "--rotate")
    proxy = serve()
    rejected, retried = go(proxy, stale, transport)
    assert (rejected["outcome"], rejected["retry"]) == ("rejected", newest)
    assert (retried["outcome"], retried["body"]) == ("accepted", "hidden")
    assert counts(proxy) == {"rejected": 1, "accepted": 1}
    if transport == "tcp":
        proxy.wait_for_metric("twostep_record_failures_total", 1)
    else:
        proxy.wait_for_metric("twostep_handshake_failures_total", 1, reason="client_alert")


def test_bssl_is_rejected_under_the_public_name_and_accepted_with_the_retry_configuration(serve, stale):
    proxy = serve()
    # It says this only of a server that has proved the public name.
    assert "ECH_REJECTED" in bssl(proxy, stale)
    assert counts(proxy) == {"rejected": 1}
    # bssl-tool does not show what it was sent, so Go fetches the same.
    output = bssl(proxy, go(proxy, stale)[0]["retry"])
    assert "Encrypted ClientHello: yes" in output and f"CN = {HIDDEN}" in output and output.endswith("hidden")


def test_grease_and_plain_hellos_are_served_by_their_own_name(serve):
    proxy = serve()
    assert proxy.connect(sni=HIDDEN, version="1.2").fetch(host=HIDDEN).body == b"hidden"
    assert not proxy.metrics().select(HELLOS)
    output = bssl(proxy, None, "-ech-grease")
    assert "Encrypted ClientHello: no" in output and output.endswith("hidden")
    assert counts(proxy) == {"grease": 1}
    # Nothing tells this one from a stale key.
    assert bssl(proxy, None, "-ech-grease", name=PUBLIC).endswith("public")
    assert counts(proxy) == {"grease": 1, "rejected": 1}


@pytest.mark.parametrize("suite", [AES_128, AES_256, CHACHA])
def test_the_inner_names_suite_holds_through_a_hello_retry_and_a_resumption(
    serve, published, transport, suite
):
    others = [each for each in (AES_128, AES_256, CHACHA) if each != suite]
    proxy = serve(
        ciphers_tls13=others, hosts=[{"names": [HIDDEN], "ciphers_tls13": [suite]}], key_exchanges=["P-384"]
    )
    reports = go(proxy, published, transport, "-resume")
    assert [(each["outcome"], each["suite"], each["hello_retry"], each["resumed"]) for each in reports] == [
        ("accepted", suite, True, False),
        ("accepted", suite, True, True),
    ]
    assert counts(proxy) == {"accepted": 2}


def test_a_handshake_may_wait_for_the_certificate_of_either_name(serve, ca, tmp_path, stale, transport):
    sites = tmp_path / "sites"
    sites.mkdir()
    for name in (PUBLIC, HIDDEN):
        identity = ca.issue(name)
        (sites / f"{name}.pem").write_text(identity.cert.read_text() + identity.key.read_text())
    proxy = serve(certificates=[], certificate_directory=sites, ciphers_tls13=[AES_256])
    rejected, retried = go(proxy, stale, transport)
    assert (rejected["outcome"], retried["certificate"], retried["suite"]) == ("rejected", HIDDEN, AES_256)
    assert counts(proxy) == {"rejected": 1, "accepted": 1}


def test_the_inner_name_decides_on_client_certificates(serve, ca, published, transport):
    proxy = serve(hosts=[{"names": [HIDDEN], "client_auth": {"ca": ca.cert}}])
    assert go(proxy, published, transport)[0]["status"] == 0
    proxy.wait_for_metric("twostep_handshake_failures_total", 1, reason="client_certificate_missing")
    alice = ca.issue("alice", client=True)
    assert go(proxy, published, transport, "-cert", alice.cert, "-key", alice.key)[0]["body"] == "hidden"
    assert go(proxy, published, transport, "-host", HIDDEN, name=PUBLIC)[0]["status"] == 421


def test_a_request_for_the_outer_name_is_misdirected(serve, published, transport):
    assert go(serve(), published, transport, "-host", PUBLIC)[0]["status"] == 421


def test_a_public_name_that_requires_certificates_allows_a_retry_and_nothing_more(
    serve, ca, stale, transport
):
    proxy = serve(hosts=[{"names": [PUBLIC], "client_auth": {"ca": ca.cert}}])
    assert outcomes(go(proxy, stale, transport)) == ["rejected", "accepted"]
    output = bssl(proxy, None, "-ech-grease", name=PUBLIC)
    assert f"CN = {PUBLIC}" in output and "HTTP/1.1" not in output


def test_a_tunnel_follows_the_inner_name(serve, published):
    proxy = serve([{"mode": "tcp"}])
    assert [go(proxy, published, name=name)[0]["body"] for name in (HIDDEN, PUBLIC)] == ["hidden", "public"]


def test_a_listener_may_have_its_own_keys_or_none(serve, published, stale, tmp_path):
    proxy = serve([{"tls": {"ech": "off"}}, {"tls": {"ech": {"key_file": tmp_path / "stale.key"}}}])
    (report,) = go(proxy, published)
    assert (report["outcome"], report["retry"]) == ("rejected", None)
    assert not proxy.metrics().select(HELLOS)
    assert outcomes(go(proxy, stale, port=proxy.ports[1])) == ["accepted"]


def test_rotation_needs_no_signal_and_keeps_one_old_key(serve, key_file, published, transport):
    proxy = serve([{}, {}])
    second = ech_key(key_file, "--rotate")
    proxy.wait_for_log("ECH keys reloaded")
    assert outcomes(go(proxy, published, transport) + go(proxy, second, transport)) == ["accepted"] * 2

    proxy.reload()
    third = ech_key(key_file, "--rotate")
    proxy.wait_for_log("ECH keys reloaded", 2)
    for port in (proxy.ports[0], proxy.ports[1]):
        assert outcomes(go(proxy, second, transport, port=port)) == ["accepted"]
        assert go(proxy, published, transport, port=port)[0]["retry"] == third


def test_a_broken_file_leaves_the_old_keys_in_use_and_is_logged_once(serve, ca, key_file, published, stale):
    witness = ca.issue("witness.test")
    proxy = serve(certificates=[ca.issue(PUBLIC).config, ca.issue(HIDDEN).config, witness.config])
    broken = key_file.with_name("broken.key")
    broken.write_text(key_file.read_text()[:-30])
    broken.replace(key_file)
    proxy.wait_for_log("cannot reload a file.*cut short")
    # Once this has been noticed twice, the key file has been looked at again too.
    for count in (1, 2):
        witness.cert.touch()
        proxy.wait_for_log("certificate reloaded", count)
    assert proxy.log.count("cannot reload a file") == 1
    proxy.reload(succeeds=False)
    assert outcomes(go(proxy, published)) == ["accepted"]

    key_file.with_name("stale.key").replace(key_file)
    proxy.wait_for_log("ECH keys reloaded")
    assert outcomes(go(proxy, stale)) == ["accepted"]


def pem(label, contents):
    return f"-----BEGIN {label}-----\n{base64.encodebytes(contents).decode()}-----END {label}-----\n"


def test_a_key_that_another_program_made_serves_and_rotates(serve, key_file, tmp_path):
    outputs = ["-out-ech-config-list", "list", "-out-ech-config", "config", "-out-private-key", "private"]
    run("bssl-tool", "generate-ech", *outputs, "-public-name", PUBLIC, "-config-id", 7, cwd=tmp_path)
    key = X25519PrivateKey.from_private_bytes((tmp_path / "private").read_bytes())
    configs = (tmp_path / "list").read_bytes()
    private = key.private_bytes(Encoding.DER, PrivateFormat.PKCS8, NoEncryption())
    key_file.write_text(pem("PRIVATE KEY", private) + pem("ECHCONFIG", configs))
    theirs = ech_key(key_file, "--show")
    assert base64.b64decode(theirs) == configs
    ours = ech_key(key_file, "--rotate")
    proxy = serve()
    assert outcomes(go(proxy, theirs) + go(proxy, ours)) == ["accepted"] * 2


def captured_hello(proxy, ech, *options):
    """The first record that bssl-tool sends."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE)
        command = bssl_command(proxy, ech, *options, port=server.getsockname()[1])
        with subprocess.Popen(command, stderr=subprocess.DEVNULL), Connection(server.accept()[0]) as client:
            header = client.read_exactly(5)
            return header + client.read_exactly(int.from_bytes(header[3:]))


def test_explain_says_which_hello_decides(serve, published, stale):
    hosts = [{"names": [HIDDEN], "ciphers_tls13": [AES_256]}]
    proxy = serve([{}, {"name": "plain", "tls": {"ech": "off"}}], start=False, hosts=hosts)
    encrypted = captured_hello(proxy, published)
    assert PUBLIC.encode() in encrypted and HIDDEN.encode() not in encrypted

    def explained(capture, *arguments):
        answer = verdict(proxy, capture, *arguments)
        return answer["ech"], answer["server_name"], answer["suite"] == AES_256

    assert explained(encrypted) == ("accepted", HIDDEN, True)
    assert explained(encrypted, "--listener", "plain") == ("ignored", PUBLIC, False)
    assert explained(captured_hello(proxy, stale)) == ("rejected", PUBLIC, False)
    assert explained(captured_hello(proxy, None, "-ech-grease")) == ("grease", HIDDEN, True)
    assert explained(hello(HIDDEN)) == (None, HIDDEN, True)
    assert b"ECH            accepted\n" in explain(proxy, encrypted).stdout
