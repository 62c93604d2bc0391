"""A peer that breaks the record protocol, or stretches it, against both engines and every AEAD suite.

Where the engines answer differently, docs/record-layer.md says why.
"""

import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass

import pytest

from harness import echo_bytes, payload
from harness.raw_tls import (
    ALERT,
    BAD_RECORD_MAC,
    CHANGE_CIPHER_SPEC,
    CLIENT_HELLO,
    CLOSE_NOTIFY,
    DATA,
    DECODE_ERROR,
    DECRYPT_ERROR,
    FATAL,
    HANDSHAKE,
    HANDSHAKE_FAILURE,
    ILLEGAL_PARAMETER,
    INTERNAL_ERROR,
    KEY_UPDATE,
    NEW_SESSION_TICKET,
    NO_RENEGOTIATION,
    PROTOCOL_VERSION,
    RECORD_OVERFLOW,
    SUITES,
    UNEXPECTED_MESSAGE,
    USER_CANCELED,
    WARNING,
    RawTls,
    header,
    message,
    plain_record,
)

TLS13, TLS12 = SUITES[:3], SUITES[3:]
FULL = 1 << 14
UPDATE = message(KEY_UPDATE, b"\0")
SAME = object()


@dataclass
class Fault:
    """What the peer sends, and the fatal alert with which each engine answers, if any."""

    suites: list
    make: Callable
    native: int | None
    boringssl: int | None = SAME


def flipped(record, position):
    changed = bytearray(record)
    changed[position] ^= 1
    return bytes(changed)


def cut(record, length):
    return header(record[0], length) + record[5 : 5 + length]


def repeated(count, make):
    return b"".join(make() for _ in range(count))


FAULTS = {
    "flipped first byte": Fault(SUITES, lambda p: flipped(p.seal(b"forged"), 5), BAD_RECORD_MAC),
    "flipped content": Fault(SUITES, lambda p: flipped(p.seal(bytes(FULL)), 9000), BAD_RECORD_MAC),
    "flipped tag": Fault(SUITES, lambda p: flipped(p.seal(b"forged"), -1), BAD_RECORD_MAC),
    "flipped type 1.2": Fault(TLS12, lambda p: flipped(p.seal(b"forged"), 0), BAD_RECORD_MAC),
    "flipped version 1.2": Fault(TLS12, lambda p: flipped(p.seal(b"forged"), 2), PROTOCOL_VERSION),
    "flipped version 1.3": Fault(TLS13, lambda p: flipped(p.seal(b"x"), 2), BAD_RECORD_MAC, PROTOCOL_VERSION),
    "truncated content": Fault(SUITES, lambda p: cut(p.seal(bytes(100)), 99), BAD_RECORD_MAC),
    "truncated tag": Fault(SUITES, lambda p: cut(p.seal(b"forged"), 15), BAD_RECORD_MAC),
    "truncated nonce": Fault(SUITES, lambda p: cut(p.seal(b"forged"), 7), BAD_RECORD_MAC),
    "header alone": Fault(SUITES, lambda p: header(DATA, 0), BAD_RECORD_MAC),
    "replayed": Fault(SUITES, lambda p: p.greeting, BAD_RECORD_MAC),
    "reordered": Fault(SUITES, lambda p: b"".join(reversed([p.seal(b"1"), p.seal(b"2")])), BAD_RECORD_MAC),
    "oversized content": Fault(SUITES, lambda p: p.seal(bytes(FULL + 1)), RECORD_OVERFLOW),
    "oversized padding": Fault(TLS13, lambda p: p.seal(b"x", padding=FULL), RECORD_OVERFLOW),
    "oversized header": Fault(SUITES, lambda p: header(DATA, FULL + 2049), RECORD_OVERFLOW),
    "oversized 1.3": Fault(
        TLS13, lambda p: plain_record(DATA, bytes(FULL + 257)), RECORD_OVERFLOW, BAD_RECORD_MAC
    ),
    "only padding": Fault(TLS13, lambda p: p.seal(b"", 0, padding=FULL), UNEXPECTED_MESSAGE, DECRYPT_ERROR),
    "empty flood": Fault(SUITES, lambda p: repeated(33, lambda: p.seal(b"")), UNEXPECTED_MESSAGE),
    "empty alert": Fault(SUITES, lambda p: p.seal(b"", ALERT), UNEXPECTED_MESSAGE, DECODE_ERROR),
    "empty handshakes": Fault(
        TLS13, lambda p: repeated(33, lambda: p.seal(b"", HANDSHAKE)), UNEXPECTED_MESSAGE
    ),
    "unknown type": Fault(SUITES, lambda p: p.seal(b"forged", 99), UNEXPECTED_MESSAGE),
    "heartbeat": Fault(SUITES, lambda p: p.seal(b"\x01\x40\x00", 24), UNEXPECTED_MESSAGE),
    "wrong outer type": Fault(
        TLS13, lambda p: p.seal(b"x", outer_kind=HANDSHAKE), UNEXPECTED_MESSAGE, DECODE_ERROR
    ),
    "protected CCS": Fault(SUITES, lambda p: p.seal(b"\x01", CHANGE_CIPHER_SPEC), UNEXPECTED_MESSAGE),
    "plain CCS": Fault(
        TLS13, lambda p: plain_record(CHANGE_CIPHER_SPEC, b"\x01"), UNEXPECTED_MESSAGE, BAD_RECORD_MAC
    ),
    "plain alert 1.3": Fault(
        TLS13, lambda p: plain_record(ALERT, b"\x01\0"), UNEXPECTED_MESSAGE, BAD_RECORD_MAC
    ),
    "plain alert 1.2": Fault(TLS12, lambda p: plain_record(ALERT, b"\x01\0"), BAD_RECORD_MAC),
    "half an alert": Fault(SUITES, lambda p: p.seal(b"\x01", ALERT), DECODE_ERROR),
    "two alerts": Fault(SUITES, lambda p: p.seal(b"\x01\x5a\x01\0", ALERT), DECODE_ERROR),
    "alert level": Fault(SUITES, lambda p: p.alert(3, CLOSE_NOTIFY), ILLEGAL_PARAMETER),
    "fatal alert": Fault(SUITES, lambda p: p.alert(FATAL, INTERNAL_ERROR), None),
    "error as warning": Fault(TLS13, lambda p: p.alert(WARNING, INTERNAL_ERROR), None, DECODE_ERROR),
    "warning flood": Fault(
        SUITES, lambda p: repeated(5, lambda: p.alert(WARNING, USER_CANCELED)), UNEXPECTED_MESSAGE
    ),
    "renegotiation 1.2": Fault(
        TLS12, lambda p: p.seal(p.hello()[5:], HANDSHAKE), HANDSHAKE_FAILURE, NO_RENEGOTIATION
    ),
    "renegotiation 1.3": Fault(
        TLS13, lambda p: p.seal(message(CLIENT_HELLO, b""), HANDSHAKE), UNEXPECTED_MESSAGE
    ),
    "client's ticket": Fault(
        TLS13, lambda p: p.seal(message(NEW_SESSION_TICKET, b""), HANDSHAKE), UNEXPECTED_MESSAGE
    ),
    "KeyUpdate in 1.2": Fault(
        TLS12, lambda p: p.seal(UPDATE, HANDSHAKE), HANDSHAKE_FAILURE, NO_RENEGOTIATION
    ),
    "KeyUpdate flood": Fault(TLS13, lambda p: repeated(33, lambda: p.key_update(1)), UNEXPECTED_MESSAGE),
    "KeyUpdate request": Fault(TLS13, lambda p: p.key_update(2), ILLEGAL_PARAMETER, DECODE_ERROR),
    "KeyUpdate length": Fault(TLS13, lambda p: p.seal(message(KEY_UPDATE, b"\0\0"), HANDSHAKE), DECODE_ERROR),
    "KeyUpdates in one record": Fault(TLS13, lambda p: p.seal(UPDATE * 2, HANDSHAKE), UNEXPECTED_MESSAGE),
    "data in a KeyUpdate": Fault(TLS13, lambda p: p.seal(UPDATE[:2], HANDSHAKE), UNEXPECTED_MESSAGE),
    "old key after KeyUpdate": Fault(TLS13, lambda p: p.seal(UPDATE, HANDSHAKE), BAD_RECORD_MAC),
}

# What a peer may send. Each returns records that carry b"ok".
ODDITIES = {
    "empty records": (SUITES, lambda p: repeated(32, lambda: p.seal(b"")) + p.seal(b"ok")),
    "warnings": (SUITES, lambda p: repeated(4, lambda: p.alert(WARNING, USER_CANCELED)) + p.seal(b"ok")),
    "full padding": (TLS13, lambda p: p.seal(b"", padding=FULL) + p.seal(b"ok", padding=FULL - 2)),
    "KeyUpdates": (TLS13, lambda p: repeated(32, p.key_update) + p.seal(b"ok")),
    "split KeyUpdate": (
        TLS13,
        lambda p: p.key_update(cuts=(1, 2, 3, 4)) + p.key_update(cuts=(2,)) + p.seal(b"ok"),
    ),
}


@pytest.fixture
def tunnel(twostep, engine):
    """`tunnel(backend)` gives a proxy in tcp mode, where a backend gets exactly what was decrypted."""
    config = {"listeners": [{"mode": "tcp", "upstream": "app"}], "tls": {"record_engine": engine}}
    return lambda backend: twostep(config, to=backend)


def test_a_fault_gets_its_alert_and_nothing_after_it_reaches_the_backend(tunnel, backend, engine):
    app = backend()
    proxy = tunnel(app)
    seen, expected = {}, {}
    for name, fault in FAULTS.items():
        alert = fault.native if engine == "native" or fault.boringssl is SAME else fault.boringssl
        for suite in fault.suites:
            peer = RawTls(proxy.connect_plain(), suite).handshake()
            peer.greeting = peer.seal(b"hello")
            peer.send(peer.greeting)
            with app.accept() as server, peer.connection:
                assert server.read_exactly(5) == b"hello"
                peer.send(fault.make(peer) + peer.seal(b"after"))
                seen[name, str(suite)] = (peer.read_to_end(), peer.alerts, server.wait_closed())
            warnings = [(WARNING, NO_RENEGOTIATION)] if alert == HANDSHAKE_FAILURE else []
            expected[name, str(suite)] = (b"", [*warnings, (FATAL, alert)] if alert else [], b"")
    assert seen == expected
    proxy.wait_for_metric("twostep_engine_connections_total", len(seen), engine=engine)
    proxy.wait_for_metric("twostep_record_failures_total", len(seen))
    proxy.wait_for_metric("twostep_connections", 0)


def test_a_record_that_the_connection_cuts_short_is_not_delivered(tunnel, backend):
    app = backend()
    proxy = tunnel(app)
    for suite in SUITES:
        peer = RawTls(proxy.connect_plain(), suite).handshake()
        peer.send(peer.seal(b"whole"))
        with app.accept() as server:
            assert server.read_exactly(5) == b"whole"
            peer.send(peer.seal(b"cut short")[:-1])
            peer.connection.half_close()
            assert server.wait_closed() == b""


def test_oddities_are_tolerated_as_long_as_data_comes_between_them(tunnel, backend):
    proxy = tunnel(backend(echo_bytes))
    for name, (suites, make) in ODDITIES.items():
        for suite in suites:
            peer = RawTls(proxy.connect_plain(), suite).handshake()
            peer.send(make(peer) + make(peer) + make(peer))
            assert (peer.read(6), peer.retired_readers) == (b"okokok", []), (name, suite)


def test_requested_key_updates_get_one_answer_before_the_next_data(tunnel, backend):
    proxy = tunnel(backend(echo_bytes))
    for suite, cuts in itertools.product(TLS13, [(), (4,)]):
        peer = RawTls(proxy.connect_plain(), suite).handshake()
        for turn in range(1, 4):
            peer.send(peer.key_update(1, cuts) + peer.key_update(1, cuts) + peer.seal(b"ping"))
            assert peer.read(4) == b"ping"
            assert len(peer.retired_readers) == turn


def test_data_in_the_segment_of_finished_arrives(tunnel, backend):
    """In TLS 1.2 this is False Start."""
    proxy = tunnel(backend(echo_bytes))
    for suite in SUITES:
        peer = RawTls(proxy.connect_plain(), suite)
        peer.send(peer.hello())
        peer.send(
            peer.finished() + peer.seal(b"first ") + peer.seal(b"second") + peer.alert(WARNING, CLOSE_NOTIFY)
        )
        peer.confirm()
        assert (peer.read_to_end(), peer.alerts) == (b"first second", [(WARNING, CLOSE_NOTIFY)])


def test_handshake_bytes_in_the_record_of_finished_are_refused(tunnel, backend):
    app = backend()
    proxy = tunnel(app)
    for suite in SUITES:
        peer = RawTls(proxy.connect_plain(), suite)
        peer.send(peer.hello())
        peer.send(peer.finished(trailing=UPDATE[:2]) + peer.seal(b"after"))
        peer.connection.wait_closed()
    assert app.is_untouched()


def test_rejected_early_data_is_skipped(tunnel, backend):
    proxy = tunnel(backend(echo_bytes))
    for suite in TLS13:
        peer = RawTls(proxy.connect_plain(), suite)
        peer.send(peer.hello(early_data=True) + plain_record(DATA, payload(1000)) * 3)
        peer.send(peer.finished() + peer.seal(b"again"))
        assert peer.read(5) == b"again"
        peer.send(plain_record(DATA, payload(1000)))  # The time for skipping is over.
        assert (peer.read_to_end(), peer.alerts) == (b"", [(FATAL, BAD_RECORD_MAC)])


def test_one_byte_at_a_time(tunnel, backend):
    proxy = tunnel(backend(echo_bytes))
    for suite in SUITES:
        connection = proxy.connect_plain()
        peer = RawTls(connection, suite)

        def trickle(data, connection=connection):
            for byte in data:
                connection.send(bytes([byte]))
                time.sleep(0.0002)  # Lets the server read each byte alone. Nothing depends on it.

        peer.send = trickle
        peer.handshake()
        update = peer.key_update(1) if suite in TLS13 else b""
        peer.send(update + peer.seal(b"slowly") + peer.alert(WARNING, CLOSE_NOTIFY))
        assert (peer.read_to_end(), peer.alerts) == (b"slowly", [(WARNING, CLOSE_NOTIFY)])


def test_what_follows_close_notify_is_ignored_and_the_answer_still_comes(tunnel, backend):
    app = backend()
    proxy = tunnel(app)
    for suite in SUITES:
        peer = RawTls(proxy.connect_plain(), suite).handshake()
        peer.send(peer.seal(b"question") + peer.alert(WARNING, CLOSE_NOTIFY) + peer.seal(b"after"))
        with app.accept() as server:
            assert server.read_to_end() == b"question"
            server.send(b"answer")
        assert (peer.read_to_end(), peer.alerts) == (b"answer", [(WARNING, CLOSE_NOTIFY)])
