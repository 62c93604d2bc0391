"""Real ClientHellos, replayed on the wire, get the suite that the selection rule promises."""

import json

import pytest

from harness import cpu_has, shared_data
from harness.hellos import suite_for, unframed
from harness.raw_tls import HANDSHAKE


def in_small_records(wire):
    """The same hello in records of 50 bytes."""
    if wire[0] != HANDSHAKE:  # SSL 2's format has no fragments.
        return wire
    message, header = unframed(wire), wire[:3]
    pieces = (message[start : start + 50] for start in range(0, len(message), 50))
    return b"".join(header + len(piece).to_bytes(2) + piece for piece in pieces)


@pytest.mark.skipif(not cpu_has("aes"), reason="the expected suites are for a server with AES instructions")
@pytest.mark.parametrize("framing", [bytes, in_small_records], ids=["as captured", "in small records"])
def test_every_hello_gets_its_suite(twostep, framing):
    hellos = json.loads(shared_data("hellos.json").read_text())
    proxy = twostep()

    got = [(hello["name"], suite_for(proxy, framing(bytes.fromhex(hello["hello_hex"])))) for hello in hellos]

    assert got == [(hello["name"], hello["expect"]) for hello in hellos]
    assert {suite for _, suite in got} >= {None, "1301", "1303", "c02b", "cca9"}
