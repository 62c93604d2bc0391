"""`twostep explain`, on the Initial packets of QUIC clients."""

import contextlib
import json

import pytest

from harness import echo_http
from harness.datagrams import Stranger, newcomer
from test_explain import explain, listening, verdict
from test_quic_handshakes import AES_128, AES_256, CHACHA

pytestmark = pytest.mark.http3

IN_TWO_DATAGRAMS = ["X25519MLKEM768", "X25519"]


@pytest.mark.parametrize(
    "options",
    [
        {"suites": [AES_256, CHACHA, AES_128]},
        {"suites": [CHACHA, AES_128]},
        {"suites": [CHACHA, AES_256], "sni": "big.example.test"},
    ],
    ids=["aes", "chacha", "a host's rule"],
)
def test_it_agrees_with_the_server(twostep, backend, options):
    app, hosts = backend(echo_http), [{"names": ["big.example.test"], "ciphers_tls13": AES_256}]
    proxy = twostep({"tls": {"hosts": hosts}}, to=app)
    proxy.client("h3", **options).fetch(host=options.get("sni", "localhost"))
    answer = verdict(proxy, b"".join(newcomer(**options).flight()))
    assert (answer["version"], answer["suite"]) == ("1.3", app.requests[0]["X-TLS-Cipher"])
    proxy.wait_for_metric(
        "twostep_cipher_choices_total", 1, leaning=answer["leaning"], reason=answer["reason"]
    )


def test_a_hello_may_span_datagrams_in_any_order_but_must_be_whole(twostep):
    proxy = twostep(start=False)
    first, second = newcomer(groups=IN_TWO_DATAGRAMS, suites=[CHACHA], sni="a.example.test").flight()
    for capture in (first + second, second + first, (first + first + second).hex().encode()):
        answer = verdict(proxy, capture)
        assert (answer["server_name"], answer["suite"]) == ("a.example.test", CHACHA)
    for capture in (first, second, first + second[:100], first[:50] + bytes(8) + first[58:] + second):
        result = explain(proxy, capture)
        assert (result.returncode, result.stdout) == (2, b"")


def test_listening_explains_quic_clients_too(twostep):
    with listening(twostep(start=False)) as (port, process), contextlib.closing(Stranger(port)) as client:
        for suite in (CHACHA, AES_256):
            client.send(*newcomer(groups=IN_TWO_DATAGRAMS, suites=[suite]).flight())
            assert json.loads(process.stdout.readline())["suite"] == suite
