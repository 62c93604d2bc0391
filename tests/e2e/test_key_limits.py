"""Long transfers with `limits.records_per_key` lowered."""

import pytest

from harness import payload
from harness.raw_tls import FATAL, INTERNAL_ERROR, SUITES, RawTls
from test_real_clients import BODY, curl, gnutls, go, openssl, suite_name

LIMIT = 8


def limited(engine, records, **tls):
    return {"limits": {"records_per_key": records}, "tls": {"record_engine": engine, **tls}}


@pytest.mark.parametrize("cipher", ["aes-128-gcm", "aes-256-gcm", "chacha20-poly1305"])
def test_real_clients_follow_many_key_updates(twostep, nginx, engine, cipher):
    tls = {"ciphers_tls13": suite_name(cipher, "1.3"), "record_size": 16384}
    site = nginx()
    # GnuTLS hangs up on more than eight KeyUpdates in a second.
    for clients, records in ((curl, openssl, go), 4), ((gnutls,), 50):
        proxy = twostep(limited(engine, records, **tls), to=site)
        for client in clients:
            before = proxy.metrics()("twostep_spent_keys_total")
            assert client(proxy, "1.3") == BODY
            assert proxy.metrics()("twostep_spent_keys_total") - before >= len(BODY) // 16384 // records


@pytest.fixture
def download(twostep, backend, engine):
    """`download(suite, data)` gives a peer that has checked every nonce, and what it read of `data`."""
    app = backend()
    listeners = [{"mode": "tcp", "upstream": "app"}]
    proxy = twostep(limited(engine, LIMIT, record_size=100) | {"listeners": listeners}, to=app)

    def run(suite, data):
        peer = RawTls(proxy.connect_plain(), suite).handshake()
        with app.accept() as server:
            server.send(data)
        return peer, peer.read_to_end()

    return run


@pytest.mark.parametrize("suite", SUITES[:3], ids=str)
def test_tls13_never_exceeds_the_limit_or_returns_to_a_key(download, suite):
    data = payload(30_000)
    peer, received = download(suite, data)
    assert received == data
    assert len(peer.retired_readers) >= 300 // LIMIT
    assert {keys.sequence for keys in peer.retired_readers} == {LIMIT}
    assert len({keys.key for keys in [*peer.retired_readers, peer.reader]}) == len(peer.retired_readers) + 1


@pytest.mark.parametrize("suite", SUITES[3:], ids=str)
def test_tls12_ends_at_the_limit_without_looking_complete(download, suite):
    data = payload(3000)
    peer, received = download(suite, data)
    assert received and data.startswith(received)
    assert (peer.reader.sequence, peer.alerts) == (LIMIT, [(FATAL, INTERNAL_ERROR)])
