"""`twostep explain`, on hellos that real clients make."""

import contextlib
import json
import re
import socket
import ssl
import subprocess

import pytest

from harness import BINARY, PATIENCE, TlsConnection, client_context, echo_http, run_twostep

CHACHA_FIRST = "ECDHE-ECDSA-CHACHA20-POLY1305:ECDHE-ECDSA-AES128-GCM-SHA256"


def hello(sni="localhost", **options):
    """The first flight of an OpenSSL client."""
    outgoing = ssl.MemoryBIO()
    tls = client_context(None, **options).wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname=sni)
    with contextlib.suppress(ssl.SSLWantReadError):
        tls.do_handshake()
    return outgoing.read()


def explain(proxy, capture, *arguments):
    return run_twostep("explain", "-c", proxy.config_path, *arguments, "-", input=capture, text=False)


def verdict(proxy, capture, *arguments):
    result = explain(proxy, capture, "--json", *arguments)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize(
    ("options", "version", "leaning", "reason"),
    [
        ({}, "1.3", "aes", "client_prefers_aes"),
        ({"version": "1.2", "ciphers": CHACHA_FIRST}, "1.2", "chacha", "client_prefers_chacha"),
        ({"version": "1.2", "ciphers": "ECDHE+AES256"}, "1.2", "aes", "server_order"),
    ],
)
def test_it_agrees_with_the_server(twostep, backend, ca, options, version, leaning, reason):
    app = backend(echo_http)
    proxy = twostep({"tls": {"certificates": [ca.issue(key_type="rsa").config, ca.default.config]}}, to=app)
    proxy.connect(**options).fetch()
    answer = verdict(proxy, hello(**options))
    assert (answer["version"], answer["leaning"], answer["reason"]) == (version, leaning, reason)
    assert answer["suite"] == app.requests[0]["X-TLS-Cipher"]
    assert "ECDSA" in answer["certificate"]
    proxy.wait_for_metric("twostep_cipher_choices_total", 1, leaning=leaning, reason=reason)


def test_a_refusal_is_an_answer(twostep):
    proxy = twostep({"tls": {"hosts": [{"names": ["new.example.test"], "min_version": "1.3"}]}}, start=False)
    answer = verdict(proxy, hello(version="1.2", ciphers="ECDHE+aRSA+AESGCM"))
    assert (answer["suite"], answer["reason"], answer["version"]) == (None, "no_shared_cipher", "1.2")
    answer = verdict(proxy, hello("new.example.test", version="1.2"))
    assert (answer["suite"], answer["failure"], answer["version"]) == (None, "old_version", None)


def test_raw_hex_and_dumps_read_alike(twostep, tmp_path):
    proxy = twostep(start=False)
    records = hello()
    expected = explain(proxy, records).stdout
    assert re.search(rb"^Suite +TLS_AES_128_GCM_SHA256$", expected, re.MULTILINE)
    dump = subprocess.run(["od", "-Ax", "-tx1z", "-v"], input=records, capture_output=True, check=True).stdout
    for capture in (
        records.hex().encode(),
        records.hex(":").upper().encode() + b"\r\n",
        dump,
        records + b"more",
    ):
        assert explain(proxy, capture).stdout == expected
    (tmp_path / "hello").write_bytes(records)
    assert run_twostep("explain", "-c", proxy.config_path, tmp_path / "hello").stdout == expected.decode()


@pytest.mark.parametrize(
    ("capture", "cause"),
    [
        (b"", b"empty"),
        (hello()[:-1], b"ends too early"),
        (b"GET / HTTP/1.1", b"not hex"),
        (b"0" * 2**21, b"limit"),
    ],
    ids=["empty", "cut", "text", "huge"],
)
def test_what_is_no_hello_is_an_error(twostep, capture, cause):
    result = explain(twostep(start=False), capture, "--json")
    assert (result.returncode, result.stdout) == (2, b"")
    assert cause in result.stderr


def test_a_hostile_name_stays_text(twostep):
    proxy = twostep(start=False)
    capture = hello("abcdef.test").replace(b"abcdef", b'\x1b[2J\n"')
    assert b"\x1b" not in explain(proxy, capture).stdout
    assert verdict(proxy, capture)["server_name"].endswith(".test")


def test_it_takes_the_policy_of_the_named_listener(twostep):
    strict = {"name": "strict", "upstream": "app", "tls": {"ciphers_tls13": "TLS_AES_256_GCM_SHA384"}}
    proxy = twostep({"listeners": [{"name": "web", "upstream": "app"}, strict]}, start=False)
    assert verdict(proxy, hello())["suite"] == "TLS_AES_128_GCM_SHA256"
    assert verdict(proxy, hello(), "--listener", "strict")["suite"] == "TLS_AES_256_GCM_SHA384"
    assert b"choose from web, strict" in explain(proxy, hello(), "--listener", "other").stderr


@contextlib.contextmanager
def listening(proxy):
    """Runs `explain --json --listen`, and gives its port and its process."""
    command = [BINARY, "explain", "-c", proxy.config_path, "--json", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield int(re.search(r":(\d+)", process.stderr.readline())[1]), process
            process.terminate()
            assert process.wait(PATIENCE) == 0
        finally:
            process.kill()


def test_listening_explains_each_client(twostep, ca):
    with listening(twostep(start=False)) as (port, process):
        address = ("127.0.0.1", port)
        with socket.create_connection(address):  # A silent client holds up nobody.
            for options in ({}, {"version": "1.2", "ciphers": CHACHA_FIRST}):
                context = client_context(ca.cert, **options)
                TlsConnection(socket.create_connection(address), context, "localhost").close()
        process.terminate()
        output, _ = process.communicate(timeout=PATIENCE)
    assert [json.loads(line)["leaning"] for line in output.splitlines()] == ["aes", "chacha"]
