"""Real ClientHellos, replayed on the wire, get the suite that the selection rule promises."""

import json

import pytest

from harness import cpu_has, shared_data

HANDSHAKE, SERVER_HELLO = 22, 2


def in_small_records(wire):
    """The same hello in records of 50 bytes."""
    if wire[0] != HANDSHAKE:  # SSL 2's format has no fragments.
        return wire
    message, header = b"", wire[:3]
    while wire:
        end = 5 + int.from_bytes(wire[3:5])
        message, wire = message + wire[5:end], wire[end:]
    pieces = (message[start : start + 50] for start in range(0, len(message), 50))
    return b"".join(header + len(piece).to_bytes(2) + piece for piece in pieces)


def suite_for(proxy, hello):
    """The suite of the ServerHello or HelloRetryRequest in hex, or None for a refusal."""
    with proxy.connect_plain() as connection:
        connection.send(hello)
        try:
            header = connection.read_exactly(5)
        except ConnectionError:
            return None
        message = connection.read_exactly(int.from_bytes(header[3:]))
    if header[0] != HANDSHAKE:
        return None
    assert message[0] == SERVER_HELLO
    session_id = 4 + 2 + 32
    return message[session_id + 1 + message[session_id] :][:2].hex()


@pytest.mark.skipif(not cpu_has("aes"), reason="the expected suites are for a server with AES instructions")
@pytest.mark.parametrize("framing", [bytes, in_small_records], ids=["as captured", "in small records"])
def test_every_hello_gets_its_suite(twostep, framing):
    hellos = json.loads(shared_data("hellos.json").read_text())
    proxy = twostep()

    got = [(hello["name"], suite_for(proxy, framing(bytes.fromhex(hello["hello_hex"])))) for hello in hellos]

    assert got == [(hello["name"], hello["expect"]) for hello in hellos]
    assert {suite for _, suite in got} >= {None, "1301", "1303", "c02b", "cca9"}
